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
} test_objective;

static inline const pgw_objective *objective_of(test_objective which)
{
    static const char *const names[] = {"reg:squarederror", "binary:logistic", "multi:softprob",
                                        "count:poisson",    "rank:ndcg",       "rank:pairwise",
                                        "survival:aft"};

    return pgw_objective_find(names[which]);
}

static inline test_objective which_objective(const pgw_objective *objective)
{
    test_objective which = PGW_SQUARED_ERROR;

    while (which < PGW_AFT && objective_of(which) != objective)
        which++;
    return which;
}

static inline bool is_ranking(test_objective which)
{
    return which == PGW_RANK_NDCG || which == PGW_RANK_PAIRWISE;
}

#endif
