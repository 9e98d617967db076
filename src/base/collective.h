/* The engine's side of the collective table. */
#ifndef PGW_BASE_COLLECTIVE_H
#define PGW_BASE_COLLECTIVE_H

#include "base/common.h"

#include <pagewood/ranks.h>
#include <pthread.h>
#include <stdatomic.h>

#define PGW_RANKS_MAX (1U << 16)

typedef struct pgw_peers {
    pgw_collective table;    /* of size 1, and without functions, for a process that is alone */
    uint32_t device_sharers; /* the ranks that may be using its GPU, itself included */
    atomic_uint_fast64_t bytes_exchanged;

    pthread_mutex_t lock; /* held throughout an exchange; guards the rest */
    uint32_t depth;       /* of joint work */
    uint64_t next_beat_ns;
    pgw_error failure; /* that all ranks know of, until the joint work ends */
    bool broken;       /* the failure is the table's, and lasts */
} pgw_peers;

/* `table` may be NULL. Exchanges nothing. */
PGW_CHECKED pgw_status pgw_peers_init(pgw_peers *ranks, const pgw_collective *table,
                                      pgw_error *error);

/* During joint work, now and then learns whether a rank has failed, and is then cancelled. */
PGW_CHECKED pgw_status pgw_ranks_beat(pgw_engine *engine, pgw_error *error);

/* The sums of a number over the ranks before this one, and over all. */
typedef struct pgw_running_sum {
    uint64_t before;
    uint64_t all;
} pgw_running_sum;

PGW_CHECKED pgw_status pgw_ranks_add_up(pgw_engine *engine, uint64_t own, pgw_running_sum *sum,
                                        const char *what, pgw_error *error);

/* The least `*least` and the greatest `*most` of all ranks. Neither is NaN. */
PGW_CHECKED pgw_status pgw_ranks_widen(pgw_engine *engine, float *least, float *most,
                                       const char *what, pgw_error *error);

/* Gives the lowest rank for which `holds`, or the number of ranks if there is none. */
PGW_CHECKED pgw_status pgw_ranks_first(pgw_engine *engine, bool holds, uint32_t *rank,
                                       const char *what, pgw_error *error);

#endif
