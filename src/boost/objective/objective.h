/* The objectives: their names, their parameters, and what a margin means under each. */
#ifndef PGW_BOOST_OBJECTIVE_H
#define PGW_BOOST_OBJECTIVE_H

#include <pagewood/boost.h>

typedef enum pgw_objective {
    PGW_SQUARED_ERROR,
    PGW_LOGISTIC,
    PGW_SOFTPROB,
    PGW_POISSON,
    PGW_RANK_NDCG,
    PGW_RANK_PAIRWISE,
    PGW_AFT,
    PGW_OBJECTIVES,
} pgw_objective;

/* Of the noise in the logarithm of a survival time. */
typedef enum pgw_distribution {
    PGW_NORMAL_NOISE,
    PGW_LOGISTIC_NOISE,
    PGW_EXTREME_NOISE,
    PGW_DISTRIBUTIONS,
} pgw_distribution;

typedef struct pgw_aft {
    pgw_distribution distribution;
    float scale;
} pgw_aft;

typedef struct pgw_lambdarank {
    uint32_t pairs; /* the top rows that are paired with all; if `mean`, a row's random partners */
    bool mean;
    bool normalization;
    bool score_normalization;
    bool exp_gain;
} pgw_lambdarank;

/* As a model file keeps them. Those of other objectives have their defaults. */
typedef struct pgw_objective_parameters {
    float scale_pos_weight;
    float max_delta_step; /* by which count:poisson raises the logarithm of its hessians */
    pgw_aft aft;
    pgw_lambdarank rank;
} pgw_objective_parameters;

extern const pgw_objective_parameters pgw_default_parameters;

PGW_ANYWHERE bool pgw_is_ranking(pgw_objective objective)
{
    return objective == PGW_RANK_NDCG || objective == PGW_RANK_PAIRWISE;
}

/* Whether a prediction is the exponential of its margin. */
PGW_ANYWHERE bool pgw_has_log_link(pgw_objective objective)
{
    return objective == PGW_POISSON || objective == PGW_AFT;
}

PGW_ANYWHERE bool pgw_predicts_margins(pgw_objective objective)
{
    return objective == PGW_SQUARED_ERROR || pgw_is_ranking(objective);
}

/* XGBoost's names: "binary:logistic", "normal". The reverse is false if there is no such thing. */
const char *pgw_objective_name(pgw_objective objective);
bool pgw_objective_find(const char *name, pgw_objective *objective);
const char *pgw_distribution_name(pgw_distribution distribution);
bool pgw_distribution_find(const char *name, pgw_distribution *distribution);

/* Checks the options that concern the objective, and fills in the defaults that depend on it. */
PGW_CHECKED pgw_status pgw_settle_objective(pgw_train_options *options, pgw_error *error);

/* Of options that have been settled. */
pgw_objective_parameters pgw_parameters_of(const pgw_train_options *options);

/* A base score is a prediction. NULL if the objective can give this one, or else what it gives. */
const char *pgw_fault_of_score(pgw_objective objective, float score);
float pgw_margin_of_score(pgw_objective objective, float score);

#endif
