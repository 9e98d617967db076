/*
 * rank:ndcg, rank:map and rank:pairwise, which differ in how they weigh a pair. lambdarank.c has
 * the gradients.
 */
#ifndef PGW_BOOST_RANKING_H
#define PGW_BOOST_RANKING_H

#include "objective/objective.h"

#include <math.h>
#include <string.h>

#define PGW_TOPK_PAIRS 32
/* A page's draws must not take so long that a run cannot be stopped. */
#define PGW_MEAN_PAIRS_MAX 1024
#define PGW_RELEVANCE_MAX 31 /* as in XGBoost, where the gain is 2^label - 1 */

#ifndef __cplusplus
/* By pgw_lambdarank.mean. */
static inline const char *pgw_pair_method_name(size_t place)
{
    return place == 0 ? "topk" : place == 1 ? "mean" : NULL;
}

/*
 * Normalised, a group's gradients add up to log2(1 + push), and no hessian is above that. A pair
 * pushes by at most 2 / DISTANCE_MIN, and there are fewer than 2^64 pairs.
 */
static inline pgw_derivatives rank_pairwise_bound(const pgw_objective_parameters *parameters,
                                                  const pgw_extremes *extremes)
{
    bool bounded = parameters->rank.normalization && !parameters->rank.mean;
    double bound = bounded ? (8 + 64) * extremes->group_factor : 0;

    return (pgw_derivatives){bound, bound};
}

/* No swap changes NDCG or average precision by more than 1. */
#define rank_ndcg_bound rank_pairwise_bound
#define rank_map_bound rank_pairwise_bound

static inline const char *rank_map_check_label(const pgw_loss *loss, const pgw_info *data,
                                               float label)
{
    (void)loss;
    (void)data;
    return label == 0 || label == 1 ? NULL : "the labels 0 and 1";
}

static inline const char *rank_ndcg_check_label(const pgw_loss *loss, const pgw_info *data,
                                                float label)
{
    (void)data;
    if (loss->parameters.rank.exp_gain &&
        !(label >= 0 && label == truncf(label) && label <= PGW_RELEVANCE_MAX))
        return "whole numbers from 0 to 31, unless ndcg_exp_gain is false";
    return label < 0 ? "labels that are not negative" : NULL;
}

static inline pgw_status ranking_settle(pgw_train_options *options, pgw_error *error)
{
    bool mean = strcmp(options->lambdarank_pair_method, "mean") == 0;
    uint32_t *pairs = &options->lambdarank_num_pair_per_sample;

    if (mean && *pairs > PGW_MEAN_PAIRS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "lambdarank_num_pair_per_sample must be at most %d for the method mean",
                        PGW_MEAN_PAIRS_MAX);
    if (*pairs == 0)
        *pairs = mean ? 1 : PGW_TOPK_PAIRS;
    if (*pairs > INT32_MAX)
        *pairs = INT32_MAX;
    return PGW_OK;
}

static inline void ranking_warn(pgw_engine *engine, const pgw_objective_parameters *then,
                                const pgw_objective_parameters *now)
{
    pgw_lambdarank a = then->rank;
    pgw_lambdarank b = now->rank;

    if (a.pairs != b.pairs || a.mean != b.mean || a.normalization != b.normalization ||
        a.score_normalization != b.score_normalization || a.exp_gain != b.exp_gain)
        pgw_report(engine, PGW_LEVEL_WARNING,
                   "the initial model has other lambdarank parameters or another ndcg_exp_gain "
                   "than this run");
}

/* The constant is what XGBoost asks for before 2.0. */
/* clang-format off */
#define RANKING_MEMBERS                                                                            \
    .task = PGW_RANKING,                                                                           \
    .link = PGW_IDENTITY_LINK,                                                                     \
    .fields = {{"lambdarank_pair_method", PGW_FIELD(rank.mean), .noun = "a way to make pairs"},    \
               {"lambdarank_num_pair_per_sample", PGW_FIELD(rank.pairs)},                          \
               {"lambdarank_normalization", PGW_FIELD(rank.normalization)},                        \
               {"lambdarank_score_normalization", PGW_FIELD(rank.score_normalization)},            \
               {"ndcg_exp_gain", PGW_FIELD(rank.exp_gain), .in_checksum = true}},                  \
    .json_key = "lambdarank_param",                                                                \
    .json_constant = "\"lambda_rank_param\":{\"num_pairsample\":\"1\",\"fix_list_weight\":\"0\"}", \
    .settle = ranking_settle,                                                                      \
    .warn_of_changes = ranking_warn
/* clang-format on */

static const pgw_objective rank_ndcg_objective = {
    .name = "rank:ndcg",
    .metrics = {"ndcg"},
    .check_label = rank_ndcg_check_label,
    .discounts = true,
    RANKING_MEMBERS,
};

static const pgw_objective rank_map_objective = {
    .name = "rank:map",
    .metrics = {"map"},
    .check_label = rank_map_check_label,
    .precisions = true,
    RANKING_MEMBERS,
};

static const pgw_objective rank_pairwise_objective = {
    .name = "rank:pairwise",
    .metrics = {"ndcg"},
    RANKING_MEMBERS,
};
#endif

#endif
