/* The table of training's parameters; see parameter.h. */
#include "objective/table.h"
#include "metric/metric.h"
#include "parameter/parameter.h"

#include <float.h>

static const char *sampling_method_name(size_t place)
{
    return place == 0 ? "uniform" : place == 1 ? "gradient_based" : NULL;
}

static const char *grow_policy_name(size_t place)
{
    return place == 0 ? "depthwise" : place == 1 ? "lossguide" : NULL;
}

/* clang-format off */
#define OPTION(of_type, shown, key, member, words)                                                 \
    .option.name = (key), .option.type = PGW_OPTION_##of_type, .option.placeholder = (shown),      \
    .option.offset = offsetof(pgw_train_options, member), .option.help = (words)

/* Each takes the name, the member and the help. A choice's default is its first. */
#define REAL(...) OPTION(REAL, "X", __VA_ARGS__)
#define COUNT(...) OPTION(COUNT, "N", __VA_ARGS__), .option.most = UINT32_MAX
#define SWITCH(...) OPTION(SWITCH, "true|false", __VA_ARGS__)
#define FLAG(...) OPTION(FLAG, NULL, __VA_ARGS__)
#define CHOICE(names, ...) OPTION(TEXT, "NAME", __VA_ARGS__), .option.choices = (names)

#define DEFAULT(value) .initial = (value), .option.fallback = #value
#define UNSET(value, words) .initial = (value), .option.fallback = (words)
#define ALIASES(...) .option.aliases = {__VA_ARGS__}

#define RANGE(least, most, words) .low = (least), .high = (most), .option.range = (words)
#define FINITE RANGE(-FLT_MAX, FLT_MAX, "finite")
#define NOT_NEGATIVE RANGE(0, FLT_MAX, "finite and not negative")
#define POSITIVE RANGE(FLT_MIN, FLT_MAX, "finite and above 0")
#define SHARE RANGE(DBL_TRUE_MIN, 1, "above 0 and at most 1")
#define AT_LEAST_ONE RANGE(1, UINT32_MAX, "at least 1")

#define TRAINS .option.uses = PGW_FOR_TRAINING
#define TRAINS_AND(others) .option.uses = (PGW_FOR_TRAINING | (others))
#define PLANS TRAINS_AND(PGW_FOR_PLANNING)
#define SAVES .option.uses = PGW_FOR_ONE_MODEL
#define ONLY(refusal) .option.uses = PGW_FOR_OBJECTIVE, .misplaced = (refusal)
#define RECORD(when) .recording = PGW_RECORD_##when

#define FOR_AFT                                                                                    \
    ONLY("aft_loss_distribution and its scale are only for survival:aft"), RECORD(IF_TAKEN)
#define FOR_RANKING                                                                                \
    ONLY("the lambdarank parameters are only for rank:ndcg, rank:map and rank:pairwise"),          \
    RECORD(IF_TAKEN)

_Static_assert(PGW_DEPTH_MAX == 30, "as the range of max_depth says");
_Static_assert(PGW_ROUND_TREES_MAX == 10000, "as the range of num_parallel_tree says");

static const pgw_parameter table[] = {
    {CHOICE(pgw_objective_name_at, "objective", objective, "the loss"), PLANS, RECORD(ALWAYS)},
    {OPTION(COUNT, "N", "num_class", num_class, "classes of multi:softprob and multi:softmax"),
     UNSET(0, "as the labels show"), .option.most = PGW_CLASSES_MAX, PLANS, RECORD(NEVER)},

    {REAL("scale_pos_weight", scale_pos_weight, "weight of a logistic loss's positive rows"),
     DEFAULT(1), POSITIVE,
     ONLY("scale_pos_weight is only for the built-in binary:logistic, binary:logitraw and "
          "reg:logistic")},
    {OPTION(TEXT, "X,...", "quantile_alpha", quantile_alpha,
            "the quantiles that reg:quantileerror predicts, in rising order"),
     UNSET(0, "0.5"), .option.uses = PGW_FOR_OBJECTIVE | PGW_FOR_PLANNING,
     .misplaced = "quantile_alpha is only for reg:quantileerror", RECORD(IF_TAKEN)},
    {REAL("huber_slope", huber_slope, "the residual at which reg:pseudohubererror turns linear"),
     DEFAULT(1), POSITIVE, ONLY("huber_slope is only for reg:pseudohubererror"), RECORD(IF_TAKEN)},
    {REAL("tweedie_variance_power", tweedie_variance_power,
          "of reg:tweedie: 1 is Poisson's, and 2 would be gamma's"),
     DEFAULT(1.5), RANGE(1, PGW_TWEEDIE_POWER_MAX, "at least 1 and below 2"),
     ONLY("tweedie_variance_power is only for reg:tweedie"), RECORD(IF_TAKEN)},
    {CHOICE(pgw_distribution_name, "aft_loss_distribution", aft_loss_distribution,
            "the noise of survival:aft"), FOR_AFT},
    {REAL("aft_loss_distribution_scale", aft_loss_distribution_scale,
           "the scale of that distribution"),
     DEFAULT(1), POSITIVE, FOR_AFT},
    {CHOICE(pgw_pair_method_name, "lambdarank_pair_method", lambdarank_pair_method,
            "pair a query's top rows with all, or draw partners for each row"), FOR_RANKING},
    {COUNT("lambdarank_num_pair_per_sample", lambdarank_num_pair_per_sample,
           "those top rows, or partners"),
     UNSET(0, "32, or 1"), .option.least = 1, FOR_RANKING},
    {SWITCH("lambdarank_normalization", lambdarank_normalization,
           "damp queries that have many pairs"),
     DEFAULT(true), FOR_RANKING},
    {SWITCH("lambdarank_score_normalization", lambdarank_score_normalization,
            "damp pairs whose margins are far apart"), DEFAULT(true), FOR_RANKING},
    {SWITCH("ndcg_exp_gain", ndcg_exp_gain, "a label's gain is 2^label - 1, not itself"),
     DEFAULT(true), .option.uses = PGW_FOR_OBJECTIVE, RECORD(IF_TAKEN)},

    {OPTION(CALLBACK, NULL, "gradients", gradients, "an objective of the caller's own"),
     RECORD(IF_CUSTOM)},
    {REAL("gradient_bound", gradient_bound, "on the size of its gradients and hessians"),
     UNSET(0, "a pass finds it"), NOT_NEGATIVE, RECORD(IF_CUSTOM)},

    {COUNT("rounds", rounds, "boosting rounds"), DEFAULT(100), AT_LEAST_ONE,
     ALIASES("num_round", "num_boost_round", "n_estimators"), TRAINS, RECORD(NEVER)},
    {COUNT("num_parallel_tree", num_parallel_tree,
           "trees for each output in a round, which share its gradients and its eta"),
     DEFAULT(1), RANGE(1, PGW_ROUND_TREES_MAX, "from 1 to 10000"), PLANS},
    {COUNT("max_depth", max_depth, "depth of a tree"),
     DEFAULT(6), RANGE(0, 131072, "from 1 to 30; with max_leaves, also more, or 0 for no limit"), PLANS, RECORD(ALWAYS)},
    {COUNT("max_leaves", max_leaves, "leaves of a tree"),
     UNSET(0, "0: no limit"), RANGE(2, 131072, "from 2 to 131072, or 0"), PLANS},
    {CHOICE(grow_policy_name, "grow_policy", grow_policy,
            "spend those leaves level by level, or on the best splits first"), PLANS},
    {REAL("eta", eta, "learning rate"),
     DEFAULT(0.3), NOT_NEGATIVE, ALIASES("learning_rate"), TRAINS, RECORD(ALWAYS)},
    {REAL("lambda", reg_lambda, "L2 penalty on leaves"),
     DEFAULT(1), NOT_NEGATIVE, ALIASES("reg_lambda"), TRAINS, RECORD(ALWAYS)},
    {REAL("alpha", reg_alpha, "L1 penalty on leaves"),
     DEFAULT(0), NOT_NEGATIVE, ALIASES("reg_alpha"), TRAINS, RECORD(ALWAYS)},
    {REAL("gamma", gamma, "least gain of a split"),
     DEFAULT(0), NOT_NEGATIVE, ALIASES("min_split_loss"), TRAINS, RECORD(ALWAYS)},
    {REAL("min_child_weight", min_child_weight, "least sum of hessians in a child"),
     DEFAULT(1), NOT_NEGATIVE, TRAINS, RECORD(ALWAYS)},
    {COUNT("min_data_in_leaf", min_data_in_leaf, "least rows in a child"), DEFAULT(0), TRAINS},
    {OPTION(TEXT, "COL=1|-1,...", "monotone_constraints", monotone_constraints,
            "features with which predictions only rise, or only fall"), TRAINS},
    {OPTION(TEXT, "COL,...;...", "interaction_constraints", interaction_constraints,
            "lists of the features that a branch may combine"), TRAINS},
    {REAL("max_delta_step", max_delta_step, "largest weight of a leaf, before eta"),
     UNSET(NAN, "0: no limit; 0.7 for count:poisson"), NOT_NEGATIVE, TRAINS, RECORD(ALWAYS)},
    {REAL("base_score", base_score, "the prediction before any tree"),
     UNSET(NAN, "from the labels"), FINITE, TRAINS},
    {COUNT("max_cat_to_onehot", max_cat_to_onehot,
           "with fewer categories, split one from the rest"),
     DEFAULT(4), TRAINS, RECORD(ALWAYS)},
    {COUNT("max_cat_threshold", max_cat_threshold, "bound on the categories that a split lists"),
     DEFAULT(64), AT_LEAST_ONE, TRAINS, RECORD(ALWAYS)},
    {REAL("cat_smooth", cat_smooth, "how far such a split distrusts categories of few rows"),
     DEFAULT(10), NOT_NEGATIVE, TRAINS, RECORD(IF_NOT_ZERO)},
    {REAL("cat_l2", cat_l2, "further L2 penalty in the gain of such a split"),
     DEFAULT(0), NOT_NEGATIVE, TRAINS},
    {COUNT("min_data_per_group", min_data_per_group, "least rows on each side of such a split"),
     DEFAULT(0), TRAINS},
    {OPTION(REAL, "X|auto", "subsample", subsample,
            "share of rows in a round; auto chooses it and the next two by the table's size"),
     DEFAULT(1), SHARE, .option.takes_auto = true, PLANS, RECORD(ALWAYS)},
    {COUNT("subsample_freq", subsample_freq, "rounds that a sample of rows is kept for"),
     UNSET(0, "1"), .option.least = 1, ALIASES("bagging_freq"), PLANS},
    {CHOICE(sampling_method_name, "sampling_method", sampling_method, "how rows are drawn"),
     PLANS, RECORD(ALWAYS)},
    {REAL("colsample_bytree", colsample_bytree, "share of features in a tree"),
     DEFAULT(1), SHARE, PLANS, RECORD(ALWAYS)},
    {REAL("colsample_bylevel", colsample_bylevel, "share of those in a level"),
     DEFAULT(1), SHARE, TRAINS, RECORD(ALWAYS)},
    {REAL("colsample_bynode", colsample_bynode, "share of those in a node"),
     DEFAULT(1), SHARE, TRAINS, RECORD(ALWAYS)},
    {OPTION(INTEGER, "N", "seed", seed, "seed of the sampling"),
     DEFAULT(0), ALIASES("random_state"), TRAINS, RECORD(ALWAYS)},

    {OPTION(LIST, "NAME,...", "metric", eval_metric, "what to score"), UNSET(0,
           "the objective's own"),
     .option.choices = pgw_metric_name_at, ALIASES("eval_metric"),
     TRAINS_AND(PGW_FOR_PLANNING | PGW_FOR_EVALUATING), RECORD(NEVER)},
    {FLAG("score_training", score_training, "score the training set too, as train-NAME"), PLANS,
     RECORD(NEVER)},
    {COUNT("early_stopping", early_stopping,
           "stop after N rounds without a better last metric, and keep the rounds up to the best"),
     .option.least = 1, ALIASES("early_stopping_rounds"), TRAINS, RECORD(NEVER)},
    {COUNT("checkpoint", checkpoint_rounds, "save the model every N rounds, and when stopped"),
     .option.least = 1, SAVES, RECORD(NEVER)},
    {FLAG("resume", resume, "go on from the model at the output's path, if there is one"), SAVES,
     RECORD(NEVER)},
    {FLAG("no_base_margin", no_base_margin, "let a model that had base margins take rows without"),
     TRAINS_AND(PGW_FOR_PREDICTING | PGW_FOR_EVALUATING), RECORD(NEVER)},
};
/* clang-format on */

_Static_assert(sizeof table / sizeof *table <= PGW_PARAMETERS_MAX, "a record has room for each");

const pgw_parameter *pgw_parameter_at(size_t place)
{
    return place < sizeof table / sizeof *table ? &table[place] : NULL;
}

const pgw_option *pgw_train_option(size_t place)
{
    return pgw_parameter_at(place) ? &table[place].option : NULL;
}

/* The option is a parameter's first member. */
const pgw_parameter *pgw_parameter_find(const char *name)
{
    return (const pgw_parameter *)pgw_option_find(pgw_train_option, name);
}
