/*
 * The foot of the device tier: what is fixed when it opens, its failure and its lock, and the order
 * among its streams.
 *
 *     tier.c          the tier's life
 *     upload.c        pages on their way to the device and back
 *     reservations.c  the memory and copies that callers ask for
 *     replica.c       the budget, and which replicas stay
 *     moves.c         copies between frames and replicas
 *     timers.c        timing the device's work
 *     timeline.c      the order among streams
 *
 * Each calls only those below it. The host's side of the pager calls none, but for pgw_tier_hooks.
 *
 * Invariants, all under the tier's lock, which is taken before the pager's. It is recursive,
 * since whoever finds the host's budget spent drains the moves.
 *  1. Every allocation, release and copy of a page is queued on `copy_stream`. So memory is never
 *     reused before the copies that touch it have run.
 *  2. That stream waits for a replica's last use before it reads or releases the replica.
 *  3. A host frame stays pinned, by a move, until the copy from or to it has run.
 *  4. A replica is on one of its device store's lists exactly when it has no pin.
 */
#ifndef PGW_PAGER_TIMELINE_H
#define PGW_PAGER_TIMELINE_H

#include "pager/tier.h"

struct pgw_tier {
    pgw_engine *engine;
    const pgw_device_table *table;
    pgw_device_info info;
    void *heap;
    uint64_t budget_bytes;
    pgw_stream copy_stream;
    atomic_int failure; /* the first; it sticks */
    pthread_mutex_t lock;

    /* Each is defined in its own file. Those from calloc are NULL if that has failed. */
    struct pgw_timelines *timelines;
    struct pgw_timers *timers; /* NULL without a trace */
    struct pgw_moves *moves;
    struct pgw_replicas *replicas;
    struct pgw_reservation *reservations;
};

void pgw_timelines_open(pgw_tier *tier);
void pgw_timelines_close(pgw_tier *tier);

/* Records the result of one of the table's functions. */
void pgw_tier_note(pgw_tier *tier, int code);
PGW_CHECKED pgw_status pgw_tier_status(pgw_tier *tier, pgw_error *error);

/* Makes the device current, takes the lock, and returns `tier`. All that follows needs it. */
pgw_tier *pgw_tier_enter(pgw_tier *tier);

static inline void pgw_tier_leave(pgw_tier *tier)
{
    pthread_mutex_unlock(&tier->lock);
}

PGW_DEFINE_AUTO(pgw_tier_leave)

/* The ticket that what is now queued among the copies will have, and that of the latest use. */
uint64_t pgw_next_copy(const pgw_tier *tier);
uint64_t pgw_latest_use(const pgw_tier *tier);

/* Whether a copy has run, after waiting for it if `waiting`. Nothing runs after a failure. */
bool pgw_copy_has_run(pgw_tier *tier, uint64_t ticket, bool waiting);
void pgw_follow_copy(pgw_tier *tier, pgw_stream stream, uint64_t ticket);

/* Makes the copies wait for a use; and gives what is now queued on a stream a ticket as one. */
void pgw_copies_follow_use(pgw_tier *tier, uint64_t ticket);
uint64_t pgw_mark_use(pgw_tier *tier, pgw_stream stream);

#endif
