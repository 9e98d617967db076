/* Working together: the threads of a process, and the ranks of a run. */
#ifndef PGW_BOOST_COMMON_PARALLEL_H
#define PGW_BOOST_COMMON_PARALLEL_H

#include <pagewood/plumbing.h>
#include <pagewood/ranks.h>

typedef pgw_status pgw_work(void *context, uint64_t item, uint32_t thread, pgw_error *error);

/* Runs `work` on 0 to count - 1, on up to `threads` threads, and reports the first failure. */
PGW_CHECKED pgw_status pgw_parallel(pgw_engine *engine, uint32_t threads, uint64_t count,
                                    pgw_work *work, void *context, pgw_error *error);

double pgw_seconds(void);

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
