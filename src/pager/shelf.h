/*
 * The inside of the device tier.
 *
 *     tier.c           the device, its failure and its timelines
 *     tier_memory.c    the budget, and the memory and copies that callers ask for
 *     tier_trace.c     timing the device's work
 *     replica.c        which replicas stay
 *     replica_moves.c  pages on their way to the device and back
 *
 * Invariants, all under the tier's lock, which is taken before the pager's. It is recursive,
 * since whoever finds the host's budget spent drains the moves.
 *  1. Every allocation, release and copy of a page is queued on the one stream of `copies`. So
 *     memory is never reused before the copies that touch it have run.
 *  2. That stream waits for a replica's last use before it reads or releases the replica.
 *  3. A host frame stays pinned, by a move, until the copy from or to it has run.
 *  4. A replica is on one of its shelf's lists exactly when it has no pin.
 */
#ifndef PGW_PAGER_SHELF_H
#define PGW_PAGER_SHELF_H

#include "pager/tier.h"

#define PGW_TIMELINE_EVENTS 256

/*
 * Points in a stream's work, numbered from 1. Where a ticket's event has been reused, a later one
 * stands in for it.
 */
typedef struct pgw_timeline {
    pgw_stream stream;
    void *events[PGW_TIMELINE_EVENTS];
    uint64_t issued;
    uint64_t passed; /* as far as the host has seen */
} pgw_timeline;

/* One store's replicas. */
typedef struct pgw_shelf {
    pgw_tier *tier;
    pgw_store *store;
    pgw_replica **replicas; /* by page */
    uint64_t capacity;
    pgw_standings unpinned;
    atomic_uint_fast64_t resident; /* replicas that are not awaited */
    struct pgw_shelf *next;
} pgw_shelf;

/* A copy between a host frame and a replica that may not have run yet. */
typedef struct pgw_move {
    pgw_pin pin;
    pgw_parting parting;
    uint64_t ticket;
    uint64_t size;
    struct pgw_move *next;
    uint8_t *blocks[];
} pgw_move;

/* Pairs of events for the trace. */
typedef struct pgw_timers {
    void *anchor;       /* an event that passed at a known time on the host, */
    uint64_t anchor_ns; /* which is 0 if there is none */
    pgw_timer *oldest;  /* of those that are stopped and not yet read */
    pgw_timer *newest;
    pgw_timer *spare;
    uint32_t count;
} pgw_timers;

struct pgw_tier {
    pgw_engine *engine;
    const pgw_device_table *table;
    pgw_device_info info;
    void *heap;
    uint64_t budget_bytes;
    atomic_int failure; /* the first; it sticks */

    pthread_mutex_t lock;
    pgw_timeline copies;
    pgw_timeline uses;     /* has no work, and only follows the callers' streams */
    uint64_t followed_use; /* the last that `copies` waits for */
    pgw_stream work;
    void *relay; /* the event by which one stream follows another */

    uint64_t used_bytes;
    uint64_t evictable_bytes;
    uint64_t retained_bytes;
    struct pgw_reservation *reservations;
    pgw_shelf *shelves;
    pgw_move *moves; /* oldest first */
    pgw_move **moves_end;
    uint64_t moving_bytes;
    pgw_stats stats;
    pgw_timers timers;
};

/* tier.c. Records the result of one of the table's functions. */
void pgw_tier_note(pgw_tier *tier, int code);
PGW_CHECKED pgw_status pgw_tier_status(pgw_tier *tier, pgw_error *error);

/* Makes the device current, and takes the lock. All that follows needs it. */
void pgw_tier_enter(pgw_tier *tier);

static inline void pgw_tier_leave(pgw_tier *tier)
{
    pthread_mutex_unlock(&tier->lock);
}

/* The ticket that what is now queued among the copies will have. */
static inline uint64_t pgw_next_copy(const pgw_tier *tier)
{
    return tier->copies.issued + 1;
}

/* Whether a copy has run, after waiting for it if `waiting`. Nothing runs after a failure. */
bool pgw_copy_has_run(pgw_tier *tier, uint64_t ticket, bool waiting);
void pgw_follow_copy(pgw_tier *tier, pgw_stream stream, uint64_t ticket);

/* Makes the copies wait for a use; and gives what is now queued on a stream a ticket as one. */
void pgw_copies_follow_use(pgw_tier *tier, uint64_t ticket);
uint64_t pgw_mark_use(pgw_tier *tier, pgw_stream stream);

/* tier_memory.c. Takes memory in the order of the copies, evicting as needed. */
PGW_CHECKED pgw_status pgw_tier_obtain(pgw_tier *tier, uint64_t size, bool urgent, const char *what,
                                       void **memory, pgw_error *error);
void pgw_tier_give(pgw_tier *tier, void *memory, uint64_t size);

/* tier_trace.c */
void pgw_timers_open(pgw_tier *tier);
void pgw_timers_close(pgw_tier *tier);

/* replica.c */
pgw_replica *pgw_replica_find(const pgw_store *store, uint64_t page);

/* Makes a replica that has no pin, and no contents yet. */
PGW_CHECKED pgw_status pgw_replica_create(pgw_store *store, uint64_t page, bool urgent,
                                          bool awaited, pgw_replica **replica, pgw_error *error);

/* Makes one that has a pin, and that no one else can find. */
PGW_CHECKED pgw_status pgw_replica_create_private(pgw_store *store, uint64_t page, bool urgent,
                                                  pgw_replica **replica, pgw_error *error);

/* Takes the replica off its shelf, whatever it holds. */
void pgw_replica_discard(pgw_replica *replica);

/* Evicts one replica if there is any that may go, and says so in `*evicted`. */
PGW_CHECKED pgw_status pgw_tier_evict(pgw_tier *tier, bool urgent, bool *evicted, pgw_error *error);

/* replica_moves.c. Starts to copy a dirty replica to the host, and leaves it clean. */
PGW_CHECKED pgw_status pgw_replica_write_back(pgw_replica *replica, pgw_error *error);

/* Has a move end once what is now queued among the copies has run. */
void pgw_queue_move(pgw_tier *tier, pgw_move *move);

/* Ends the moves that have run, after waiting for those up to `ticket`. */
void pgw_end_moves(pgw_tier *tier, uint64_t ticket);

#endif
