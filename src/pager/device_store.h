/*
 * The inside of the device tier.
 *
 *     tier.c         the tier's life
 *     upload.c       pages on their way to the device and back
 *     tier_memory.c  the memory and copies that callers ask for
 *     replica.c      the budget, and which replicas stay
 *     moves.c        copies between frames and replicas
 *     tier_trace.c   timing the device's work
 *     timeline.c     the device's failure, and the order among its streams
 *
 * Each calls only those below it. The host's side of the pager calls none, but for pgw_tier_hooks.
 *
 * Invariants, all under the tier's lock, which is taken before the pager's. It is recursive,
 * since whoever finds the host's budget spent drains the moves.
 *  1. Every allocation, release and copy of a page is queued on the one stream of `copies`. So
 *     memory is never reused before the copies that touch it have run.
 *  2. That stream waits for a replica's last use before it reads or releases the replica.
 *  3. A host frame stays pinned, by a move, until the copy from or to it has run.
 *  4. A replica is on one of its device store's lists exactly when it has no pin.
 */
#ifndef PGW_PAGER_DEVICE_STORE_H
#define PGW_PAGER_DEVICE_STORE_H

#include "pager/pool.h"
#include "pager/tier.h"

#define PGW_TIMELINE_EVENTS 256
#define PGW_DEVICE_ALIGN 512 /* as the runtime rounds sizes */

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
typedef struct pgw_device_store {
    pgw_tier *tier;
    pgw_store *store;
    pgw_replica **replicas; /* by page */
    uint64_t capacity;
    pgw_eviction_lists unpinned;
    atomic_uint_fast64_t resident; /* replicas that are not awaited */
    struct pgw_device_store *next;
} pgw_device_store;

/* A copy between a host frame and a replica that may not have run yet. */
typedef struct pgw_move {
    pgw_pin pin;
    pgw_release_hint hint;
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
    pgw_device_store *stores;
    pgw_move *moves; /* oldest first */
    pgw_move **moves_end;
    uint64_t moving_bytes;
    pgw_stats stats;
    pgw_timers timers;
};

/* What no eviction can give back. */
static inline uint64_t pgw_tier_committed_bytes(const pgw_tier *tier)
{
    return tier->used_bytes - tier->evictable_bytes - tier->retained_bytes;
}

static inline uint64_t pgw_tier_available_bytes(const pgw_tier *tier)
{
    return tier->budget_bytes - MIN(pgw_tier_committed_bytes(tier), tier->budget_bytes);
}

/* timeline.c. Records the result of one of the table's functions. */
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

/* replica.c. Takes memory in the order of the copies, evicting as needed. */
PGW_CHECKED pgw_status pgw_tier_obtain(pgw_tier *tier, uint64_t size, bool urgent, const char *what,
                                       void **memory, pgw_error *error);
void pgw_tier_give(pgw_tier *tier, void *memory, uint64_t size);

/* tier_trace.c */
void pgw_timers_open(pgw_tier *tier);
void pgw_timers_close(pgw_tier *tier);

/* replica.c */
void pgw_device_store_close(pgw_store *store);
pgw_replica *pgw_replica_find(const pgw_store *store, uint64_t page);

/* Makes a replica that has no pin, and no contents yet. */
PGW_CHECKED pgw_status pgw_replica_create(pgw_store *store, uint64_t page, bool urgent,
                                          bool awaited, pgw_replica **replica, pgw_error *error);

/* Makes one that has a pin, and that no one else can find. */
PGW_CHECKED pgw_status pgw_replica_create_private(pgw_store *store, uint64_t page, bool urgent,
                                                  pgw_replica **replica, pgw_error *error);

/* Takes the replica out of its device store, whatever it holds. */
void pgw_replica_discard(pgw_replica *replica);

/* Evicts one replica if there is any that may go, and says so in `*evicted`. */
PGW_CHECKED pgw_status pgw_tier_evict(pgw_tier *tier, bool urgent, bool *evicted, pgw_error *error);

/* moves.c */
/* It stays locked as a spare, so later reads land in it. Unlocked, it is only slower to copy. */
void pgw_lock_buffer(pgw_tier *tier, pgw_buffer *buffer);
/* Times the copies of `bytes` of a page that are queued between these two, if there is a trace. */
pgw_timer *pgw_start_copies(pgw_tier *tier, pgw_stream stream, bool uploading,
                            const pgw_store *store, uint64_t page, uint64_t bytes);
void pgw_stop_copies(pgw_tier *tier, pgw_stream stream, pgw_timer *timer);
/* Pins a page on the host. Behind the move's blocks is room for as many more. */
PGW_CHECKED pgw_status pgw_create_move(pgw_store *store, uint64_t page, pgw_release_hint hint,
                                       pgw_move **move, pgw_error *error);
void pgw_move_replica(pgw_move *move, pgw_replica *replica, bool uploading);

/* Starts to copy a dirty replica to the host, and leaves it clean. */
PGW_CHECKED pgw_status pgw_replica_write_back(pgw_replica *replica, pgw_error *error);

/* Has a move end once what is now queued among the copies has run. */
void pgw_queue_move(pgw_tier *tier, pgw_move *move);

/* Ends the moves that have run, after waiting for those up to `ticket`. */
void pgw_end_moves(pgw_tier *tier, uint64_t ticket);

#endif
