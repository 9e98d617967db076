#include "common/parallel.h"

#include <omp.h>
#include <sys/param.h>

double pgw_seconds(void)
{
    return omp_get_wtime();
}

pgw_status pgw_parallel(pgw_engine *engine, uint32_t threads, uint64_t count, pgw_work *work,
                        void *context, pgw_error *error)
{
    pgw_status first = PGW_OK;
    uint64_t next = 0;

    /* The whole team comes, and its surplus idles; see pgw_team. */
#pragma omp parallel num_threads(pgw_team(engine, MIN(threads, count) > 1 ? UINT32_MAX : 1))
    for (uint32_t thread = (uint32_t)omp_get_thread_num(); thread < threads;) {
        uint64_t item = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
        pgw_status none = PGW_OK;
        pgw_error own;

        if (item >= count || __atomic_load_n(&first, __ATOMIC_RELAXED) != PGW_OK)
            break;

        pgw_status status = work(context, item, thread, &own);

        if (status != PGW_OK && __atomic_compare_exchange_n(&first, &none, status, false,
                                                            __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            pgw_error_set(error, status, "%s", own.message);
    }
    return first;
}
