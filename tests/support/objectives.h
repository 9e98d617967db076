/* The objectives as constants, for tables of cases and loops over them. */
#ifndef PGW_TESTS_OBJECTIVES_H
#define PGW_TESTS_OBJECTIVES_H

#include "objective/objective.h"

typedef enum test_objective {
    PGW_SQUARED_ERROR,
    PGW_LOGISTIC,
    PGW_SOFTPROB,
    PGW_POISSON,
    PGW_RANK_NDCG,
    PGW_RANK_PAIRWISE,
    PGW_AFT,
    PGW_ABSOLUTE_ERROR,
    PGW_QUANTILE_ERROR,
    PGW_PSEUDO_HUBER,
    PGW_SQUARED_LOG_ERROR,
    PGW_GAMMA,
    PGW_TWEEDIE,
    PGW_LOGISTIC_REGRESSION,
    PGW_LOGIT_RAW,
    PGW_SOFTMAX,
    PGW_RANK_MAP,
} test_objective;

static inline const pgw_objective *objective_of(test_objective which)
{
    static const char *const names[] = {
        "reg:squarederror",  "binary:logistic",      "multi:softprob",      "count:poisson",
        "rank:ndcg",         "rank:pairwise",        "survival:aft",        "reg:absoluteerror",
        "reg:quantileerror", "reg:pseudohubererror", "reg:squaredlogerror", "reg:gamma",
        "reg:tweedie",       "reg:logistic",         "binary:logitraw",     "multi:softmax",
        "rank:map"};

    return pgw_objective_find(names[which]);
}

static inline test_objective which_objective(const pgw_objective *objective)
{
    test_objective which = PGW_SQUARED_ERROR;

    while (which < PGW_RANK_MAP && objective_of(which) != objective)
        which++;
    return which;
}

static inline bool is_ranking(test_objective which)
{
    return objective_of(which)->task == PGW_RANKING;
}

#endif
