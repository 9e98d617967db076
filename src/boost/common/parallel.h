/* The clock, and what the ranks of a run must agree on. */
#ifndef PGW_BOOST_COMMON_PARALLEL_H
#define PGW_BOOST_COMMON_PARALLEL_H

#include <pagewood/plumbing.h>
#include <pagewood/ranks.h>

#include <omp.h>

static inline double pgw_seconds(void)
{
    return omp_get_wtime();
}

/* Collective. `*value` is below 2^63. */
PGW_CHECKED static inline pgw_status pgw_agree_on(pgw_engine *engine, pgw_reduction reduction,
                                                  uint64_t *value, const char *what,
                                                  pgw_error *error)
{
    return pgw_allreduce(engine, (int64_t *)value, 1, reduction, what, error);
}

/* Collective. Refuses a count that differs between the ranks. */
PGW_CHECKED static inline pgw_status pgw_compare_count(pgw_engine *engine, uint64_t count,
                                                       const char *what, pgw_error *error)
{
    return pgw_ranks_compare(engine, &count, sizeof count, what, error);
}

#endif
