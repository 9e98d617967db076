/*
 * What is fixed for the whole of one model's training: its data, its options and what follows from
 * them. The trainer completes it before it opens any other part, and those see it only as const.
 * Whatever changes from round to round belongs to one of them instead. The rest of this folder has
 * no state of its own: fixed_memory.h for the parts' arrays, and parallel.h for the ranks.
 */
#ifndef PGW_BOOST_COMMON_CONFIG_H
#define PGW_BOOST_COMMON_CONFIG_H

#include "math/hash.h"
#include "metric/metric.h"
#include "model/model.h"
#include "objective/quantiles.h"
#include "objective/row_state.h"

#include <pagewood/kernels.h>
#include <pagewood/plumbing.h>
#include <pagewood/ranks.h>
#include <pagewood/view.h>

#include <sys/param.h>

#ifndef MIB
#define MIB (UINT64_C(1) << 20)
#endif

/* The rounds of all the models of one call. */
typedef struct pgw_round_count {
    uint64_t done;
    uint64_t total;
} pgw_round_count;

typedef struct pgw_config {
    pgw_engine *engine;
    pgw_dataset *dataset;
    const pgw_info *info;
    uint32_t valid_count;
    pgw_valid_set valid_sets[PGW_VALID_SETS_MAX]; /* all that are scored, in order */
    const pgw_info *valid; /* of the last of those, which early stopping goes by; or NULL */
    pgw_train_options options;
    uint32_t init_rounds; /* of options.init_model; options.rounds includes them */
    const pgw_round_count *progress;

    pgw_kind kind; /* of the pages that it trains on */
    pgw_isa isa;
    uint32_t threads;
    bool any_rank_on_device;

    /* From pgw_config_complete on. */
    pgw_loss loss; /* without scales, which are each round's own */
    pgw_metric_list metrics;
    uint32_t round_trees;    /* num_parallel_tree for each output, side by side */
    uint32_t depth_max;      /* that a tree can reach */
    uint32_t leaves_max;     /* 0 unless max_leaves is below what that depth allows */
    uint32_t node_bytes;     /* of a row's node in one tree */
    uint64_t slots;          /* of a whole histogram */
    uint32_t widest_slots;   /* of one feature's histogram */
    uint32_t categories_max; /* that one split sends right */
    uint32_t group_rows_max; /* of a query group; 0 unless pgw_uses_lambdarank */
    uint32_t coded_features; /* that have pgw_code_bytes */
    uint32_t code_row_bytes; /* the sum of those */
    uint64_t listed_entries; /* of the view's other features, in the whole table */

    char inherited_quantiles[PGW_QUANTILES_BYTES]; /* to which `options` may point */
} pgw_config;

#define PGW_CODED_BINS_MAX 1024

/*
 * What a feature takes for each row of a gathered node, where one code past the bins stands for a
 * missing value. 0 if its values are listed instead, as they are few or its bins are many.
 */
uint32_t pgw_code_bytes(const pgw_info *info, uint32_t feature);

#define PGW_ANY_DEPTH UINT32_MAX

/* The most leaves that a tree has made by `depth`, with those that max_leaves has cut off again. */
uint64_t pgw_most_leaves(const pgw_config *self, uint32_t depth);

/* What a `subsample` of auto stands for. */
typedef struct pgw_sampling {
    double share;
    uint32_t rounds; /* between draws */
} pgw_sampling;

pgw_sampling pgw_auto_sampling(const pgw_config *self);

/* `options` have been checked. Takes nothing that would need to be freed. */
void pgw_config_init(pgw_config *self, pgw_dataset *dataset, const pgw_train_options *options);

/* Refuses a loss or metrics that do not suit the data. Ranking takes a pass over the groups. */
PGW_CHECKED pgw_status pgw_config_complete(pgw_config *self, pgw_error *error);

/* Collective. Refuses options that would set the ranks apart, and that no record shows. */
PGW_CHECKED pgw_status pgw_config_compare(const pgw_config *self, pgw_error *error);

/* Says in the message of a failure which of several sets was at hand, and returns `status`. */
PGW_CHECKED pgw_status pgw_name_the_set(const pgw_config *self, uint32_t set, pgw_status status,
                                        pgw_error *error);

static inline const pgw_info *pgw_valid_info(const pgw_config *self, uint32_t set)
{
    return pgw_dataset_info(self->valid_sets[set].dataset);
}

/* Also the place where a caller's request to stop is heard. */
PGW_CHECKED static inline pgw_status pgw_training_progress(const pgw_config *self, pgw_error *error)
{
    return pgw_progress(self->engine, "training", self->progress->done, self->progress->total,
                        error);
}

static inline bool pgw_has_peers(const pgw_config *self)
{
    return pgw_rank_count(self->engine) > 1;
}

static inline bool pgw_is_on_device(const pgw_config *self)
{
    return self->kind == PGW_KIND_ELLPACK;
}

/* Whether the training set has no files, and so neither has its row state. */
static inline bool pgw_is_in_memory(const pgw_config *self)
{
    return pgw_bytes_now(self->info->disk_bytes, self->kind) == 0;
}

static inline uint32_t pgw_whole_team(const pgw_config *self)
{
    return pgw_team(self->engine, self->threads);
}

static inline uint64_t pgw_round_seed(const pgw_config *self, uint32_t round)
{
    return pgw_derive(pgw_scramble(self->options.seed), round);
}

/* The output that one of a round's trees adds to. */
static inline uint32_t pgw_output_of(const pgw_config *self, uint32_t tree)
{
    return tree / self->options.num_parallel_tree;
}

/* Whether a sample serves more than one round. */
static inline bool pgw_keeps_sample(const pgw_config *self)
{
    return self->options.subsample_freq > 1;
}

/* The most that a draw of this run has to catch the margins up with. */
static inline uint32_t pgw_rounds_between_draws(const pgw_config *self)
{
    uint32_t rounds = MAX(1, self->options.subsample_freq);

    return rounds < self->options.rounds ? rounds : 0;
}

/* The round that draws the sample which `round` sees. */
static inline uint32_t pgw_round_of_draw(const pgw_config *self, uint32_t round)
{
    return MAX(self->init_rounds, round - round % MAX(1, self->options.subsample_freq));
}

static inline bool pgw_uses_lambdarank(const pgw_config *self)
{
    return self->loss.objective->task == PGW_RANKING && !self->options.gradients;
}

/* Whether a device cannot make them. */
static inline bool pgw_gradients_need_host(const pgw_config *self)
{
    return self->options.gradients || self->loss.objective->task == PGW_RANKING;
}

/* Whether a device hands its margins to the host in each round, for that reason. */
static inline bool pgw_hands_margins_over(const pgw_config *self)
{
    return pgw_is_on_device(self) && pgw_gradients_need_host(self);
}

#endif
