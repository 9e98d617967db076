/*
 * A training run.
 *
 *     train.c        a trainer from its beginning to its end; train_options.c checks its options
 *     crew.c         which models are trained together; see crew.h
 *     cross_validate.c  a job for each fold, and their scores together
 *     round.c        one round
 *     sweep.c        making several models' passes at once
 *     loss.c         the outputs and the formula
 *     scales.c       the scales of the fixed-point sums
 *     labels.c       the starting margins
 *     metadata.c     what the objectives ask of labels, bounds, groups and base margins
 *     stored.c       gradients that are made once a round; lambdarank.c has those of ranking
 *     plan.c         what the budget is spent on; needs.c says what would be of use
 *     outfit.c       what a trainer takes under any budget
 *     walk.c         walking the rows
 *     passes.c       preparing them: margins, routing, and the round's sample
 *     columns.c      column sampling
 *     numbering.c    the features of a model that is trained on a view
 *     levels.c       growing the round's trees a level at a time, from histograms
 *     screen.c       ruling out rare features before they are given histograms
 *     small_nodes.c  gathering small nodes, which subtree.c finishes in memory
 *     shortfalls.c   telling why a training could not fit its rows
 *     valid.c        metrics on the validation set
 *     checkpoint.c   the model's record, early stopping, and saving
 *     resume.c       going on from a model file
 *     init_model.c   training on from another run's model
 *     agreement.c    what several ranks settle first; exchange.c adds up their sums
 *     device_*       the same passes and searches on a device; see device_trainer.h
 *
 * A trainer goes by steps, each of which names the next. A step that needs a pass only begins it,
 * and the next is taken once a sweep has made it, along with the passes of other trainers.
 *
 * Sums are integers, so which of these ways a split is found by never changes the split.
 */
#ifndef PGW_BOOST_TRAINER_H
#define PGW_BOOST_TRAINER_H

#include "math/exact_sum.h"
#include "metric/metric.h"
#include "objective/likelihoods.h"
#include "tree/choice.h"
#include "tree/sapling.h"
#include "tree/search.h"

#include <pagewood/trace.h>
#include <pagewood/view.h>

#include <pthread.h>
#include <sys/param.h>

#ifndef MIB
#define MIB (UINT64_C(1) << 20)
#endif

/* One output's tree of the round. */
typedef struct pgw_grower {
    pgw_sapling sapling;
    pgw_routes routes;
    uint64_t seed;
    pgw_choice choice;
    bool *features; /* that it comes to; NULL for all */
    pgw_choice levels[PGW_DEPTH_MAX];
    uint32_t *targets; /* by node, for the pass at hand */
    float base_margin;
    double reach; /* no margin is farther than this from base_margin */
} pgw_grower;

/* A leaf that may yet be split. */
typedef struct pgw_bud {
    pgw_pair total;
    uint32_t output;
    uint32_t node;
    uint32_t depth;
    uint32_t path;      /* 1 at the root, and a bit more at each turn: the same under any budget */
    uint32_t histogram; /* its place in the arena, or PGW_NONE */
    bool derived;    /* that holds its parent's sums, less which the previous bud's are its own */
    bool splittable; /* if not, it is only summed for its sibling's sake */
    pgw_choice choice;
    pgw_candidate best;
} pgw_bud;

/* What one thread needs. */
typedef struct pgw_workspace {
    _Alignas(64) pgw_search search;
    uint32_t *numbers; /* for a page's rows */
} pgw_workspace;

typedef struct pgw_screen {
    bool *common; /* for each feature; NULL unless the table suits screening */
    bool *flags;  /* behind the shortlist */
    bool usable;
    uint64_t window_rows;  /* the most that any rank has */
    uint64_t listed_slots; /* on the last level's shortlists; all, if it was not screened */
    uint32_t next_rounds[PGW_DEPTH_MAX]; /* by depth: the first in which to try it again */
} pgw_screen;

/* Of a dataset's rows, in any order. */
typedef struct pgw_row_hashes {
    uint64_t labels;
    uint64_t weights;
    uint64_t bounds; /* these three are 0 where the run reads no such thing */
    uint64_t groups;
    uint64_t base_margins;
} pgw_row_hashes;

/* Gradients that are row state. */
typedef struct pgw_stored {
    pgw_state *state;
    uint32_t largest[2]; /* the bits of the round's largest gradient and hessian, if measured */

    /* Only for ranking. */
    uint32_t group_rows_max;
    double group_factor; /* brings the groups' mean weight to 1 */
    double *discounts;   /* NULL for rank:pairwise */
    uint8_t *scratch;    /* for a group on each thread */
} pgw_stored;

typedef struct pgw_scales {
    bool uneven_start; /* some weights are tiny beside others, or some base margins huge */
    bool voting;       /* the roots' passes are to tell whether the bounds' scales will do */
    pgw_pair votes;
    bool were_coarse; /* in the last round. It only decides the order of the next one's passes */
    bool lose_rows;   /* even at their finest */
} pgw_scales;

/* What the first round's roots say, in case no tree gets a split. */
typedef struct pgw_stumps {
    bool any_split;
    bool studied;
    uint32_t remedies; /* a bit for each set of parameters without which there is a split */
    double hessian;    /* of the heaviest root */
} pgw_stumps;

typedef struct pgw_trainer pgw_trainer;
typedef pgw_status pgw_training_step(pgw_trainer *trainer, pgw_error *error);
typedef pgw_status pgw_work(void *context, uint64_t item, uint32_t thread, pgw_error *error);

/* A pass that has been begun. */
typedef struct pgw_pass {
    pgw_training_step *advance; /* moves `window` on and works on it; NULL once the pass is made */
    const pgw_window *window;
    const void *table;
    uint64_t next_page;
} pgw_pass;

/* One pass's worth of a level. */
typedef struct pgw_group {
    pgw_trainer *trainer;
    pgw_bud *buds;
    uint32_t bud_count;
    uint32_t feature_begin;
    uint32_t feature_end;
    uint64_t first_slot;
    uint64_t slots;
    pgw_pair **sums; /* of the buds that are not derived */
    uint32_t sum_count;
    bool totalling; /* the buds are roots, whose totals this pass finds */
} pgw_group;

/* The level at hand. */
typedef struct pgw_growth {
    pgw_bud *next; /* for the next level's buds; the group's sums and the categories lie behind */
    bool parents_kept;
    bool screened; /* the rare features have been shortlisted */
    pgw_group group;
} pgw_growth;

struct pgw_trainer {
    struct pgw_crew *crew;
    pgw_training_step *step; /* the next, once its passes are made; NULL when it is over */
    uint32_t job;            /* its place among the run's */
    bool path_was_ours;      /* at the start, options.path had a model or nothing */
    bool retired;            /* it has given back all but its model and its checkpoints */
    pgw_engine *engine;
    pgw_dataset *dataset;
    const pgw_info *info;
    pgw_train_options options;
    pgw_kind kind; /* of the pages that it trains on */
    uint32_t threads;
    struct pgw_device_trainer *device; /* NULL on the CPU */
    pgw_stream stream;
    /* For saplings, best splits and scores. `omp critical` is the process's, and a fork could leave
     * it held. */
    pthread_mutex_t lock;
    pgw_loss loss;
    pgw_scales scales;
    const pgw_row_kernels *kernels;
    pgw_stumps stumps;
    pgw_split_rules rules;
    float base_score;
    uint32_t node_bytes;
    uint64_t slots;      /* of a whole histogram */
    uint64_t sure_bytes; /* with which even the largest possible trees would fit */
    pgw_model *model;
    pgw_round round; /* the report on the one at hand */

    /* round.c */
    double round_start;
    uint64_t round_trace_start;
    pgw_stats stats_before;
    pgw_pass scoring;
    pgw_window valid_window;
    pgw_round scored; /* the round that is being scored, while a later one may be at hand */
    bool owes_scores;
    bool scores_late; /* in the next round's first pass, which walks the same pages */
    bool repeating;   /* the round at hand is not a new one, and ends the steps */

    pgw_grower *growers; /* for each output */
    pgw_workspace *workspaces;
    pgw_histogrammer *histogrammer; /* the crew's, as are `stream` and `row_scratch` */
    pgw_pair *arena; /* for histograms, or for gathered nodes; on the device, if there is one */
    uint64_t arena_slots;
    pgw_bud *buds; /* of the level at hand, by output */
    uint32_t bud_count;
    uint32_t widest_slots; /* of one feature's histogram */
    pgw_growth growth;
    struct pgw_gatherer *gatherer;
    struct pgw_exchange *exchange; /* NULL for a process that is alone */
    pgw_screen screen;
    const bool *shortlist; /* the features that the level's passes are for; NULL for all */

    /* passes.c */
    pgw_state *margins;
    pgw_state *nodes;      /* NULL if rows are routed from the root in every pass, */
    uint8_t *node_scratch; /* into this, which is for a window */
    pgw_iter *iter;
    pgw_pass pass;
    pgw_training_step *window_work;
    pgw_work *page_work;
    bool *wanted;    /* the features that a pass reads */
    bool updating;   /* this pass adds the last round's leaves to the margins */
    bool routing;    /* this pass moves rows down the growers' routes */
    bool sampling;   /* this pass draws the round's rows */
    float threshold; /* of gradient-based sampling; 0 for uniform */
    uint64_t window_rows;
    float *row_scratch;      /* for a window: peaks, sums and sampled weights */
    pgw_subset *subset;      /* NULL if a sample would not fit, or is not worth gathering */
    const pgw_page **copies; /* of each page's sampled rows */
    uint64_t copy_count;
    uint64_t next_copy;
    uint64_t *census; /* of importances or of size classes, while a pass counts them */
    bool overflowed;  /* this round's copies did not fit */
    bool gathered;    /* this round's passes walk the copies */
    pgw_window window;
    pgw_rows rows[PGW_WINDOW_PAGES_MAX];

    pgw_stored stored;

    /* valid.c */
    pgw_state *valid_margins;
    pgw_state *valid_nodes; /* only on a device */
    pgw_iter *valid_iter;
    pgw_metric_list metric_list;
    pgw_scorer *scorer;
    pgw_metric metrics[PGW_METRICS_MAX];

    /* checkpoint.c and resume.c */
    pgw_model *checkpoint; /* that was found, until it is adopted */
    pgw_row_hashes hashes;
    pgw_row_hashes valid_hashes;
    pgw_printed printed;      /* the finished rounds; fd is -1 unless the run saves checkpoints */
    pgw_printed printed_best; /* those up to the best */
    pgw_printed printed_safe; /* those of the last checkpoint */
    uint64_t saved_bytes;     /* of all the model files that checkpoints have written */
    uint32_t saved_rounds;    /* of the model at options.path, if this run saved or resumed it */
    uint32_t first_round;     /* that this run grows: its margins have every earlier tree */

    /* init_model.c */
    uint32_t init_rounds; /* of options.init_model; options.rounds includes them */
    pgw_translation translation;
};

static inline pgw_pair *pgw_sums_of(const pgw_group *group, const pgw_bud *bud)
{
    return group->trainer->arena + bud->histogram * group->slots;
}

static inline uint64_t pgw_row_seed(const pgw_trainer *trainer)
{
    return pgw_derive(pgw_scramble(trainer->options.seed), trainer->round.index);
}

/* With it, this rank's rows draw what they would under their numbers among all ranks' rows. */
static inline uint64_t pgw_draw_seed(const pgw_trainer *trainer)
{
    return pgw_skip(pgw_row_seed(trainer), trainer->info->rank_base_row);
}

static inline bool pgw_has_peers(const pgw_trainer *trainer)
{
    return pgw_rank_count(trainer->engine) > 1;
}

/* Known from the set-up on, before there is a trainer->device. */
static inline bool pgw_is_on_device(const pgw_trainer *trainer)
{
    return trainer->kind == PGW_KIND_ELLPACK;
}

/* Only this rank reads or writes options.path. */
static inline bool pgw_keeps_the_file(const pgw_trainer *trainer)
{
    return trainer->options.path && pgw_rank(trainer->engine) == 0;
}

static inline uint8_t *pgw_nodes_of(const pgw_trainer *trainer, const pgw_rows *rows,
                                    uint32_t output)
{
    return rows->nodes + output * rows->stride * trainer->node_bytes;
}

static inline bool pgw_is_shortlisted(const pgw_trainer *trainer, uint32_t feature)
{
    return trainer->shortlist ? trainer->shortlist[feature]
                              : pgw_has_feature(trainer->info, feature);
}

/* Whether the round's first pass has the last round's leaves to add to the margins. */
static inline bool pgw_leaves_are_owed(const pgw_trainer *trainer)
{
    return trainer->round.index > trainer->first_round;
}

/* Whether this round's passes find their rows at the root. */
static inline bool pgw_forgets_nodes(const pgw_trainer *trainer)
{
    return !trainer->nodes && !trainer->gathered;
}

static inline bool pgw_stores_gradients(const pgw_trainer *trainer)
{
    return trainer->loss.formula == PGW_STORED_PAIRS;
}

static inline bool pgw_uses_lambdarank(const pgw_trainer *trainer)
{
    return pgw_is_ranking(trainer->loss.objective) && !trainer->options.gradients;
}

/* What early stopping goes by, once the round at hand is scored. */
static inline const pgw_metric *pgw_stopping_metric(const pgw_trainer *trainer)
{
    return &trainer->metrics[trainer->round.metric_count - 1];
}

static inline double pgw_stopping_score(const pgw_trainer *trainer)
{
    return pgw_stopping_metric(trainer)->value;
}

static inline bool pgw_is_better(const pgw_metric *metric, double best)
{
    return metric->higher_is_better ? metric->value > best : metric->value < best;
}

PGW_CHECKED pgw_status pgw_training_progress(const pgw_trainer *trainer, pgw_error *error);

/* The feature that a slot of a whole histogram belongs to. */
uint32_t pgw_feature_of_slot(const pgw_cuts *cuts, uint64_t slot);

double pgw_seconds(void);

static inline uint32_t pgw_whole_team(const pgw_trainer *trainer)
{
    return pgw_team(trainer->engine, trainer->threads);
}

/* Runs `work` on 0 to count - 1, on up to `threads` threads, and reports the first failure. */
PGW_CHECKED pgw_status pgw_parallel(pgw_engine *engine, uint32_t threads, uint64_t count,
                                    pgw_work *work, void *context, pgw_error *error);

/* train_options.c. `given` may be NULL. */
PGW_CHECKED pgw_status pgw_take_train_options(pgw_train_options *options,
                                              const pgw_train_options *given, size_t size,
                                              pgw_error *error);
PGW_CHECKED pgw_status pgw_check_data(const pgw_info *info, const pgw_train_options *options,
                                      pgw_error *error);

/* round.c. The first step of the model's next round, and the step after its trees have grown. */
pgw_training_step pgw_next_round;
pgw_training_step pgw_end_round;

/* After a sweep: finishes the round that it scored, if any. */
pgw_training_step pgw_take_scores;

/* Grows one round's trees in passes of their own, appends them to the model and scores them. */
PGW_CHECKED pgw_status pgw_run_round(pgw_trainer *trainer, uint32_t index, pgw_error *error);

/* Takes the leaves of the grower's routes into its reach. */
PGW_CHECKED pgw_status pgw_extend_reach(pgw_grower *grower, pgw_error *error);
PGW_CHECKED pgw_status pgw_extend_reach_by(pgw_grower *grower, float largest, pgw_error *error);

/* checkpoint.c. The first comes before any work, and the second once the labels are known. */
PGW_CHECKED pgw_status pgw_open_checkpoints(pgw_trainer *trainer, pgw_error *error);
PGW_CHECKED pgw_status pgw_begin_record(pgw_trainer *trainer, pgw_error *error);

/* Counts the round at hand as finished. Until then, a checkpoint leaves its trees out. */
PGW_CHECKED pgw_status pgw_record_round(pgw_trainer *trainer, pgw_error *error);
PGW_CHECKED pgw_status pgw_checkpoint_if_due(pgw_trainer *trainer, pgw_error *error);
bool pgw_training_is_over(const pgw_trainer *trainer);

/* Cuts and saves the model, or saves what a run that ends with a failed `status` has finished. */
PGW_CHECKED pgw_status pgw_end_training(pgw_trainer *trainer, pgw_status status, pgw_error *error);

/* resume.c. Leaves `*found` alone unless there is a model to resume. The caller closes it. */
PGW_CHECKED pgw_status pgw_load_checkpoint(pgw_trainer *trainer, pgw_model **found,
                                           pgw_error *error);

/* Gives every rank the trees and the record of trainer->checkpoint, if it is of the same run. */
pgw_training_step pgw_adopt_checkpoint;

/* Brings the trainer to where it was after the model's last round, unless training is over. */
PGW_CHECKED pgw_status pgw_resume(pgw_trainer *trainer, pgw_error *error);

/* agreement.c. Collective, as is all of exchange.c but its size. `*value` is below 2^63. */
PGW_CHECKED pgw_status pgw_agree_on(pgw_engine *engine, pgw_reduction reduction, uint64_t *value,
                                    const char *what, pgw_error *error);
PGW_CHECKED pgw_status pgw_compare_count(pgw_engine *engine, uint64_t count, const char *what,
                                         pgw_error *error);

/* Between them, these refuse any option that would set the ranks apart. */
PGW_CHECKED pgw_status pgw_compare_options(const pgw_trainer *trainer, pgw_error *error);
PGW_CHECKED pgw_status pgw_compare_records(const pgw_trainer *trainer, pgw_error *error);

/* exchange.c */
uint64_t pgw_exchange_bytes(const pgw_trainer *trainer);

/* Adds up over the ranks what a pass has summed: the histograms, and the totals of roots. */
PGW_CHECKED pgw_status pgw_exchange_sums(const pgw_group *group, pgw_error *error);

/* Flags the features that any rank has flagged, and adds up their stakes, one for each bud. */
PGW_CHECKED pgw_status pgw_exchange_stakes(const pgw_trainer *trainer, bool *features,
                                           uint64_t *stakes, pgw_error *error);

/* metadata.c. `role` is "training" or "validation". */
PGW_CHECKED pgw_status pgw_check_metadata(const pgw_info *info, const pgw_info *valid,
                                          const pgw_train_options *options, pgw_error *error);
PGW_CHECKED pgw_status pgw_check_rows(const pgw_loss *loss, const pgw_dataset *dataset,
                                      const char *role, const pgw_page *page, pgw_error *error);

/* For messages: the row's file and line, or else its number. Returns `place`. */
const char *pgw_place_row(const pgw_dataset *dataset, const char *role, uint64_t row,
                          char place[PGW_PLACE_BYTES]);

/* stored.c. Whether a device cannot make them; and whether a round must find their bound. */
bool pgw_gradients_need_host(const pgw_trainer *trainer);
bool pgw_gradients_are_measured(const pgw_trainer *trainer);

/* On the sizes of the round's gradients and hessians, as they are stored. */
pgw_derivatives pgw_bound_stored(const pgw_trainer *trainer);

/* Fits a pass's options to stored gradients, which it makes or only reads. */
void pgw_ask_for_gradients(const pgw_trainer *trainer, bool making, pgw_iter_options *options);

/* For a window on the host. Updates its margins first, if the pass does that. */
pgw_training_step pgw_make_gradients;

/* Finds the largest query group, which the plan needs. Takes a pass over the groups. */
PGW_CHECKED pgw_status pgw_measure_groups(pgw_trainer *trainer, pgw_error *error);

/* loss.c */
PGW_CHECKED pgw_status pgw_choose_loss(pgw_trainer *trainer, pgw_error *error);

/* scales.c. The step between the round's sample and its trees. */
pgw_training_step pgw_choose_scales;

/* Collective, at the end of a level. If `*coarse`, its sums are void and the other step follows. */
PGW_CHECKED pgw_status pgw_count_votes(pgw_trainer *trainer, bool *coarse, pgw_error *error);
pgw_training_step pgw_count_exponents;

/* The power of two that brings `bound` just under 2^bits. */
double pgw_scale_for(double bound, int bits);

/* Of a row, with what scale_pos_weight makes of it. */
double pgw_largest_weight(const pgw_trainer *trainer, const pgw_info *info);

/* labels.c */
PGW_CHECKED pgw_status pgw_study_labels(pgw_trainer *trainer, pgw_error *error);
PGW_CHECKED pgw_status pgw_start_model(pgw_trainer *trainer, pgw_error *error);

/*
 * Sets one output's margins of a page to where they start: its base margins, which the iterator
 * must have been asked for, or else the grower's. On a device, pgw_device_add_trees does the same.
 */
void pgw_start_margins(const pgw_trainer *trainer, const pgw_page *page, uint32_t output,
                       float *margins);

/* needs.c. The values that a round's trees look at. */
double pgw_round_entries(const pgw_trainer *trainer);

/* Whether `buds` nodes with `levels` to go are better gathered than given histograms. */
bool pgw_buds_are_small(const pgw_trainer *trainer, uint64_t buds, uint32_t levels);

/* The most that one tree can have, if it is no deeper than `depth`. */
typedef struct pgw_tree_bound {
    uint64_t leaves;
    uint64_t categories;
} pgw_tree_bound;

pgw_tree_bound pgw_bound_tree(const pgw_trainer *trainer, uint32_t depth);

/* The most buds that a level can have, and the arena that is wanted where none is gathered. */
double pgw_most_buds(const pgw_trainer *trainer);
uint64_t pgw_level_bytes(const pgw_trainer *trainer);

/* Few deep trees come near their bound, so levels below this are planned for only given room. */
#define PGW_SURE_DEPTH 8

/* plan.c. Lowers trainer->arena_slots, before the arena is taken, to what every rank can afford. */
pgw_training_step pgw_agree_on_arena;

/* walk.c. Starts a pass over some features. `again`: the next is likely to want the same. */
PGW_CHECKED pgw_status pgw_begin_pass(pgw_trainer *trainer, uint32_t feature_begin,
                                      uint32_t feature_end, bool again, pgw_error *error);

/*
 * Has `work` done on each trainer->window of the pass that was begun, before the step `then`. It
 * must prepare each of the window's pages, once. It may be NULL if the pass only stores gradients.
 */
PGW_CHECKED pgw_status pgw_await_pass(pgw_trainer *trainer, pgw_training_step *work,
                                      pgw_training_step *then, pgw_error *error);

/* Both, for the features below `feature_end`. `work` takes a page; its context is the trainer. */
PGW_CHECKED pgw_status pgw_await_pages(pgw_trainer *trainer, uint32_t feature_end, pgw_work *work,
                                       pgw_training_step *then, pgw_error *error);

/* Both, for a pass that fills a new trainer->census, or the device's, with so many counts. */
PGW_CHECKED pgw_status pgw_await_census(pgw_trainer *trainer, uint64_t counts, pgw_work *on_host,
                                        pgw_training_step *on_device, pgw_training_step *then,
                                        pgw_error *error);

/* Readies every grower's targets for a pass, all PGW_NONE. */
PGW_CHECKED pgw_status pgw_clear_targets(pgw_trainer *trainer, pgw_error *error);

/* Has the next pass take rows down the splits made since the last. */
PGW_CHECKED pgw_status pgw_update_routes(pgw_trainer *trainer, pgw_error *error);

/* passes.c */
void pgw_prepare_page(pgw_trainer *trainer, uint32_t page);

/* The part of that which stored gradients need done before they are made. */
void pgw_update_margins(const pgw_trainer *trainer, uint32_t page);

/* Of one of the dataset's own pages, with whatever the pass has asked for. */
pgw_rows pgw_rows_of_page(const pgw_trainer *trainer, const pgw_page *page);

/* About the memory that a round's sample takes when it is gathered. */
uint64_t pgw_sample_bytes(const pgw_trainer *trainer);

/* Gives each row of a prepared page its node's entry in the grower's targets. */
void pgw_target_rows(const pgw_trainer *trainer, uint32_t page, uint32_t output, uint32_t *targets);

/* Each prepares a page, and adds it to the census or to the copies. The context is the trainer. */
pgw_work pgw_count_importances;
pgw_work pgw_gather_page;
float pgw_solve_threshold(const pgw_trainer *trainer);

/* numbering.c. Refuses a validation set that is a view without some of the training features. */
PGW_CHECKED pgw_status pgw_check_valid_features(const pgw_info *info, const pgw_info *valid,
                                                pgw_error *error);

/* Leaves the new model only the features that it is to list. */
PGW_CHECKED pgw_status pgw_number_features(pgw_trainer *trainer, pgw_error *error);

/* Of the places, names, categories and cuts of the features that are trained on, and the classes.
 */
uint64_t pgw_hash_features(const pgw_trainer *trainer);

/* columns.c */
void pgw_choose_tree_features(pgw_trainer *trainer, uint32_t output);
pgw_choice pgw_choose_node_features(const pgw_trainer *trainer, const pgw_bud *bud);
bool pgw_bud_may_use(const pgw_trainer *trainer, const pgw_bud *bud, uint32_t feature);

/* levels.c. The first step of the trees, and that of a level whose small buds are gone. */
pgw_training_step pgw_grow_trees;
pgw_training_step pgw_search_level;

/* Searches the level's buds for the shortlisted features. */
pgw_training_step pgw_search_features;

/* Improves each bud's best split from the sums that the group's pass made. */
PGW_CHECKED pgw_status pgw_search_group(const pgw_group *group, pgw_error *error);

/* Where the buds of one tree end, from its first on; and how many of them are not derived. */
uint32_t pgw_end_of_tree(const pgw_group *group, uint32_t begin, uint32_t *summed);

/* Leaves only the buds that can be split, each to be summed itself. */
void pgw_forget_histograms(pgw_trainer *trainer);

/* Splits a bud by its best candidate, and describes its children. Thread-safe. */
PGW_CHECKED pgw_status pgw_split_bud(pgw_trainer *trainer, const pgw_bud *bud, pgw_bud children[2],
                                     pgw_error *error);

/* shortfalls.c. The first follows each search of roots, and the second a training that ended well.
 */
PGW_CHECKED pgw_status pgw_study_roots(const pgw_group *roots, pgw_error *error);
void pgw_report_shortfalls(pgw_trainer *trainer);

/* screen.c. Whether the table is wide and sparse enough to have rare features. */
bool pgw_table_suits_screening(const pgw_trainer *trainer);
pgw_training_step pgw_find_common_features;

/* Whether the level is likely to cost less screened than gathered. */
bool pgw_screening_beats_gathering(const pgw_trainer *trainer);

/* Shortlists the common features, or returns false if the level is not to be screened. */
bool pgw_shortlist_common(pgw_trainer *trainer);

/* Then shortlists the others that may beat a bud's best split. Takes a pass, and the arena. */
pgw_training_step pgw_shortlist_rare;

/* small_nodes.c. Finishes the buds that fit the arena, and leaves the rest without histograms. */
pgw_training_step pgw_finish_small_buds;
void pgw_close_gatherer(pgw_trainer *trainer);

/* init_model.c. Checks options.init_model, if there is one, against the other options. */
PGW_CHECKED pgw_status pgw_check_init_model(const pgw_train_options *options, pgw_error *error);

/* Checks it against the data, and fits the options to it. */
PGW_CHECKED pgw_status pgw_admit_init_model(pgw_trainer *trainer, pgw_error *error);

/* Gives the new model its schema and its trees. */
PGW_CHECKED pgw_status pgw_inherit_init_model(pgw_trainer *trainer, pgw_error *error);

/* Finds the margins and the reach that the model's trees give, whatever their thresholds. */
PGW_CHECKED pgw_status pgw_predict_margins(pgw_trainer *trainer, pgw_error *error);

/* What that needs to be free. */
uint64_t pgw_init_model_bytes(const pgw_trainer *trainer);
void pgw_forget_init_model(pgw_trainer *trainer);

/* valid.c. Refuses metrics that cannot score the validation set. */
PGW_CHECKED pgw_status pgw_choose_metrics(pgw_trainer *trainer, pgw_error *error);

/* The least that they take, from the first round's end on. */
uint64_t pgw_scoring_bytes(const pgw_trainer *trainer);

/* A whole pass, in the three steps below. */
PGW_CHECKED pgw_status pgw_score_valid(pgw_trainer *trainer, pgw_error *error);

/* Restarts trainer->valid_iter, whose every window must then be scored. */
PGW_CHECKED pgw_status pgw_begin_scoring(pgw_trainer *trainer, pgw_error *error);
PGW_CHECKED pgw_status pgw_score_window(pgw_trainer *trainer, const pgw_window *window,
                                        pgw_error *error);

/* Puts the metrics in trainer->round. */
PGW_CHECKED pgw_status pgw_end_scoring(pgw_trainer *trainer, pgw_error *error);

/* The rows to ask of each window. */
uint64_t pgw_scoring_rows(const pgw_trainer *trainer);
void pgw_close_scoring(pgw_trainer *trainer);

/* Adds the growers' whole trees to a page's margins, which are started first if `first`. */
void pgw_add_trees(const pgw_trainer *trainer, const pgw_page *page, bool first, uint32_t thread);

/* device_plan.c. The most that the device takes for a round's trees, if no deeper than `depth`. */
uint64_t pgw_device_tree_bytes(const pgw_trainer *trainer, uint32_t depth);

/* What the host takes to keep track of the device's pages. */
uint64_t pgw_device_index_bytes(const pgw_trainer *trainer);

/* Makes trainer->device, which the next three need. It takes nothing of the device yet. */
pgw_training_step pgw_device_open;

/* The least that the trainer takes of the device, pages aside. */
uint64_t pgw_device_least_bytes(const pgw_trainer *trainer);

/* What it would take beyond that of a boundless budget. The trainer cannot be planned afterwards.
 */
uint64_t pgw_device_spare_wanted(pgw_trainer *trainer);

/* Takes that least, and most of `spare`. */
PGW_CHECKED pgw_status pgw_device_plan(pgw_trainer *trainer, uint64_t spare, pgw_error *error);
void pgw_device_unplan(pgw_trainer *trainer);

/* device_passes.c */
PGW_CHECKED pgw_status pgw_device_update_routes(pgw_trainer *trainer, pgw_error *error);

/* Does for a window what the last pass left owing, and makes the gradients that are stored. */
pgw_training_step pgw_device_update_window;

/* Moves the sizes of the largest of those to trainer->stored. */
pgw_training_step pgw_device_take_largest;

/* Moves the roots' votes to trainer->scales. */
pgw_training_step pgw_device_take_votes;

/* What comes before a pass, for each window, and after it: for a census, and for a group. */
PGW_CHECKED pgw_status pgw_device_begin_census(pgw_trainer *trainer, uint64_t counts,
                                               pgw_error *error);
pgw_training_step pgw_device_count_importances;
pgw_training_step pgw_device_count_exponents;
PGW_CHECKED pgw_status pgw_device_end_census(pgw_trainer *trainer, uint64_t counts,
                                             pgw_error *error);
pgw_training_step pgw_device_begin_sums;
pgw_training_step pgw_device_sum_window;
pgw_training_step pgw_device_end_sums;

/* As pgw_add_trees, for the window at which the training or the validation set's iterator is. */
PGW_CHECKED pgw_status pgw_device_add_trees(const pgw_trainer *trainer, bool valid, bool first,
                                            pgw_error *error);

/* Begins the pass in which the round's trees are added to the validation set's margins. */
pgw_training_step pgw_device_begin_valid;

/* device_splits.c */
PGW_CHECKED pgw_status pgw_device_search_group(const pgw_group *group, pgw_error *error);

#endif
