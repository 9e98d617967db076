#include "objective/objective.h"

#include "math/arithmetic.h"

#include <float.h>
#include <math.h>
#include <pagewood/plumbing.h>

#define TOPK_PAIRS 32
#define POISSON_STEP 0.7
/* A page's draws must not take so long that a run cannot be stopped. */
#define MEAN_PAIRS_MAX 1024

static const char *const objective_names[PGW_OBJECTIVES] = {
    [PGW_SQUARED_ERROR] = "reg:squarederror",
    [PGW_LOGISTIC] = "binary:logistic",
    [PGW_SOFTPROB] = "multi:softprob",
    [PGW_POISSON] = "count:poisson",
    [PGW_RANK_NDCG] = "rank:ndcg",
    [PGW_RANK_PAIRWISE] = "rank:pairwise",
    [PGW_AFT] = "survival:aft",
};

static const char *const distribution_names[PGW_DISTRIBUTIONS] = {
    [PGW_NORMAL_NOISE] = "normal",
    [PGW_LOGISTIC_NOISE] = "logistic",
    [PGW_EXTREME_NOISE] = "extreme",
};

const pgw_objective_parameters pgw_default_parameters = {
    .scale_pos_weight = 1,
    .max_delta_step = (float)POISSON_STEP,
    .aft = {PGW_NORMAL_NOISE, 1},
    .rank = {TOPK_PAIRS, .normalization = true, .score_normalization = true, .exp_gain = true},
};

/* `count` if the name is NULL or not there. */
static unsigned place_of(const char *name, const char *const *names, unsigned count)
{
    unsigned place = 0;

    while (place < count && !(name && strcmp(name, names[place]) == 0))
        place++;
    return place;
}

const char *pgw_objective_name(pgw_objective objective)
{
    return objective_names[objective];
}

bool pgw_objective_find(const char *name, pgw_objective *objective)
{
    *objective = (pgw_objective)place_of(name, objective_names, PGW_OBJECTIVES);
    return *objective != PGW_OBJECTIVES;
}

const char *pgw_distribution_name(pgw_distribution distribution)
{
    return distribution_names[distribution];
}

bool pgw_distribution_find(const char *name, pgw_distribution *distribution)
{
    *distribution = (pgw_distribution)place_of(name, distribution_names, PGW_DISTRIBUTIONS);
    return *distribution != PGW_DISTRIBUTIONS;
}

const char *pgw_fault_of_score(pgw_objective objective, float score)
{
    if (objective == PGW_LOGISTIC && !(score > 0 && score < 1))
        return "between 0 and 1";
    return pgw_has_log_link(objective) && !(score > 0) ? "above 0" : NULL;
}

float pgw_margin_of_score(pgw_objective objective, float score)
{
    if (objective == PGW_LOGISTIC)
        return pgw_logit(score);
    return pgw_has_log_link(objective) ? (float)pgw_log(score) : score;
}

static bool draws_pairs(const pgw_train_options *options)
{
    return strcmp(options->lambdarank_pair_method, "mean") == 0;
}

/* NULL, or what is wrong with a value that no objective could take. */
static const char *fault_of_values(const pgw_train_options *options)
{
    pgw_distribution distribution;

    if (fabs(options->base_score) > FLT_MAX)
        return "base_score must be finite";
    if (!(options->scale_pos_weight >= FLT_MIN && options->scale_pos_weight <= FLT_MAX))
        return "scale_pos_weight must be finite and above 0";
    if (!pgw_distribution_find(options->aft_loss_distribution, &distribution))
        return "aft_loss_distribution must be normal, logistic or extreme";
    if (!(options->aft_loss_distribution_scale >= FLT_MIN &&
          options->aft_loss_distribution_scale <= FLT_MAX))
        return "aft_loss_distribution_scale must be finite and above 0";
    if (!options->lambdarank_pair_method ||
        (!draws_pairs(options) && strcmp(options->lambdarank_pair_method, "topk") != 0))
        return "lambdarank_pair_method must be topk or mean";
    if (!(options->gradient_bound >= 0 && options->gradient_bound <= FLT_MAX))
        return "gradient_bound must be finite and not negative";
    return NULL;
}

/* NULL, or which parameter would have no effect under this objective. */
static const char *fault_of_pairing(const pgw_train_options *options, pgw_objective objective)
{
    if (options->num_class && objective != PGW_SOFTPROB &&
        !(options->gradients && objective == PGW_SQUARED_ERROR))
        return options->gradients
                   ? "several outputs need the objective reg:squarederror or multi:softprob"
                   : "num_class is only for multi:softprob";
    if (options->scale_pos_weight != 1 && (objective != PGW_LOGISTIC || options->gradients))
        return "scale_pos_weight is only for the built-in binary:logistic";
    if (objective != PGW_AFT && (options->aft_loss_distribution_scale != 1 ||
                                 strcmp(options->aft_loss_distribution, "normal") != 0))
        return "aft_loss_distribution and its scale are only for survival:aft";
    if (!pgw_is_ranking(objective) &&
        (draws_pairs(options) || options->lambdarank_num_pair_per_sample ||
         !options->lambdarank_normalization || !options->lambdarank_score_normalization))
        return "the lambdarank parameters are only for rank:ndcg and rank:pairwise";
    if (options->gradient_bound > 0 && !options->gradients)
        return "gradient_bound is only for the caller's own gradients";
    return NULL;
}

pgw_status pgw_settle_objective(pgw_train_options *options, pgw_error *error)
{
    const char *name = options->objective ? options->objective : "";
    pgw_objective objective;
    const char *fault;

    if (!pgw_objective_find(name, &objective))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "unknown objective \"%s\": the nearest is %s. It must be reg:squarederror, "
                        "binary:logistic, multi:softprob, count:poisson, rank:ndcg, rank:pairwise "
                        "or survival:aft",
                        name, pgw_nearest_name(name, objective_names, PGW_OBJECTIVES));
    if ((fault = fault_of_values(options)) || (fault = fault_of_pairing(options, objective)))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", fault);
    if ((options->num_class == 1 && objective == PGW_SOFTPROB) ||
        options->num_class > PGW_CLASSES_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "num_class must be from 2 to %d", PGW_CLASSES_MAX);
    if (!isnan(options->base_score) &&
        (fault = pgw_fault_of_score(objective, (float)options->base_score)))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "base_score must be %s for %s", fault,
                        options->objective);
    if (draws_pairs(options) && options->lambdarank_num_pair_per_sample > MEAN_PAIRS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "lambdarank_num_pair_per_sample must be at most %d for the method mean",
                        MEAN_PAIRS_MAX);
    if (isnan(options->max_delta_step))
        options->max_delta_step = objective == PGW_POISSON ? POISSON_STEP : 0;
    return PGW_OK;
}

pgw_objective_parameters pgw_parameters_of(const pgw_train_options *options)
{
    uint32_t pairs = options->lambdarank_num_pair_per_sample;
    bool mean = draws_pairs(options);
    pgw_objective_parameters parameters = {
        .scale_pos_weight = (float)options->scale_pos_weight,
        .max_delta_step = (float)options->max_delta_step,
        .aft.scale = (float)options->aft_loss_distribution_scale,
        .rank = {mean ? 1 : TOPK_PAIRS, mean, options->lambdarank_normalization,
                 options->lambdarank_score_normalization, options->ndcg_exp_gain},
    };

    if (pairs)
        parameters.rank.pairs = pairs < INT32_MAX ? pairs : INT32_MAX;
    pgw_distribution_find(options->aft_loss_distribution, &parameters.aft.distribution);
    return parameters;
}
