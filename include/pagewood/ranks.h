/*
 * Several processes, the ranks, share the rows of one table. Each has an engine of its own, opened
 * with a table of collective functions: MPI's from pagewood/mpi.h, or the host's.
 *
 * A collective call is one that all ranks make, in the same order. Opening an engine, building or
 * opening a cache, making a view and making other cuts are collective, as are the calls below.
 * Without a table there is one rank, and these calls cost nothing. docs/ranks.md has the rest.
 *
 *     pgw_ranks_begin(engine);
 *     status = train(engine, error);    // may fail on one rank alone, at any point
 *     status = pgw_ranks_end(engine, status, "training", error);
 */
#ifndef PAGEWOOD_RANKS_H
#define PAGEWOOD_RANKS_H

#include <pagewood/engine.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Sums wrap around. Minima and maxima are of signed numbers. */
typedef enum pgw_reduction {
    PGW_REDUCE_SUM,
    PGW_REDUCE_MIN,
    PGW_REDUCE_MAX,
} pgw_reduction;

/*
 * The engine copies the table. It calls the functions on threads that have called it, one at a
 * time. Each returns when all ranks have called it. After either has failed, neither is called.
 */
typedef struct pgw_collective {
    uint32_t rank; /* from 0 */
    uint32_t size;

    /* Works in place. */
    pgw_status (*allreduce)(void *context, int64_t *values, uint64_t count, pgw_reduction reduction,
                            pgw_error *error);

    /* Fills `all` with `bytes` from each rank, in the ranks' order. It does not overlap `own`. */
    pgw_status (*allgather)(void *context, const void *own, uint64_t bytes, void *all,
                            pgw_error *error);
    void *context;

    /* The most `count` or `bytes` in a call; larger exchanges are split. Default: 2^24. */
    uint64_t count_max;
    uint64_t reserved[8];
} pgw_collective;

PGW_API uint32_t pgw_rank(const pgw_engine *engine);
PGW_API uint32_t pgw_rank_count(const pgw_engine *engine);

/*
 * These enclose joint work, and may nest. The end is collective, and takes this rank's outcome. If
 * any rank brings it a failure, the others fail in their next collective call, or within about a
 * second in pgw_progress (as cancelled), and must go to their ends too. Every end up to the
 * outermost then gives all ranks the same status and message, which names the rank unless all had
 * it. After that the engine works again.
 *
 * So pgw_progress may wait for the other ranks, which during joint work must not wait for this one
 * by means of their own.
 */
PGW_API void pgw_ranks_begin(pgw_engine *engine);
PGW_API PGW_CHECKED pgw_status pgw_ranks_end(pgw_engine *engine, pgw_status status,
                                             const char *what, pgw_error *error);

/*
 * Each call below fails on all ranks unless all are making it, with the same sizes and `what`,
 * which names the exchange in that message: "histograms".
 */

/* Replaces each value by the result for that position over all ranks. */
PGW_API PGW_CHECKED pgw_status pgw_allreduce(pgw_engine *engine, int64_t *values, uint64_t count,
                                             pgw_reduction reduction, const char *what,
                                             pgw_error *error);

/* Fills `all`, which does not overlap `own`, with `bytes` from each rank in order. */
PGW_API PGW_CHECKED pgw_status pgw_allgather(pgw_engine *engine, const void *own, uint64_t bytes,
                                             void *all, const char *what, pgw_error *error);

/* Gives all ranks the bytes that rank `from` has. */
PGW_API PGW_CHECKED pgw_status pgw_broadcast(pgw_engine *engine, uint32_t from, void *bytes,
                                             uint64_t size, const char *what, pgw_error *error);

/* Fails with "the ranks differ in WHAT" unless all give the same bytes, whatever their sizes. */
PGW_API PGW_CHECKED pgw_status pgw_ranks_compare(pgw_engine *engine, const void *bytes,
                                                 uint64_t size, const char *what, pgw_error *error);

#ifdef __cplusplus
}
#endif

#endif
