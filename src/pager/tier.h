/*
 * The device tier: a GPU's memory under a budget of its own, above the host's.
 *
 *     disk --read--> frame, in locked host memory --upload--> replica, on the device
 *
 * A replica is a whole page of a store, with each block at a multiple of PGW_BLOCK_ALIGN. It is
 * clean, or else it alone has the page's bytes and is written back before it goes or the host
 * reads the page. Nothing here waits for a kernel unless the host needs its result: streams wait
 * for each other instead. All of it is thread-safe.
 */
#ifndef PGW_PAGER_TIER_H
#define PGW_PAGER_TIER_H

#include "pager/device_table.h"
#include "pager/pager.h"

#define PGW_HEAD_BYTES 64

typedef struct pgw_tier pgw_tier;

typedef struct pgw_replica {
    uint8_t *bytes;
    _Alignas(8) uint8_t head[PGW_HEAD_BYTES]; /* the first of them, for the host to read */

    /* An excerpt's blocks on the host, for those that were not copied; else NULL. */
    const uint8_t **host_blocks;
    struct pgw_move *source; /* which keeps them there */
    uint64_t left_bytes;

    /* The tier's lock guards the rest. */
    struct pgw_device_store *device_store;
    uint64_t page;
    uint64_t size;
    uint64_t filled;   /* the ticket among copies after which it has its bytes */
    uint64_t last_use; /* the ticket among uses after which no kernel touches it */
    uint32_t pins;
    uint32_t exemptions;
    bool awaited; /* uploaded, and not yet handed out */
    bool dirty;
    bool stale; /* not in its device store, so it goes with its last pin */
    pgw_eviction_entry listing;
} pgw_replica;

/*
 * Gives the engine device `number`, with its options' budget, unless it has a device already; that
 * may be another one.
 */
PGW_CHECKED pgw_status pgw_tier_attach(pgw_engine *engine, const pgw_device_table *table,
                                       uint32_t number, pgw_error *error);
void pgw_tier_destroy(pgw_tier *tier);

/* Refuses an engine that has no device. */
PGW_CHECKED pgw_status pgw_require_device(pgw_engine *engine, pgw_error *error);

/* Fills in the fields that describe the device. */
void pgw_tier_stats(pgw_tier *tier, pgw_stats *stats);

/* The bytes that one reader should have on their way to the device. */
uint64_t pgw_tier_queue_bytes(const pgw_tier *tier);

/* The stream of the engine's own kernels, which build caches. */
pgw_stream pgw_tier_stream(const pgw_tier *tier);

/* Makes the later work of `stream` wait for what is now queued on `other`. */
PGW_CHECKED pgw_status pgw_tier_follow(pgw_tier *tier, pgw_stream stream, pgw_stream other,
                                       pgw_error *error);

/*
 * For an engine that has a trace: records when the work that is queued on `stream` between these
 * two really runs. Starting gives NULL if it cannot be timed, and stopping NULL does nothing.
 */
typedef struct pgw_timer pgw_timer;

pgw_timer *pgw_timer_start(pgw_tier *tier, pgw_stream stream, pgw_event event);
void pgw_timer_stop(pgw_tier *tier, pgw_stream stream, pgw_timer *timer);

/* Waits for the timers that have been stopped, and records them. */
void pgw_tier_read_timers(pgw_tier *tier);

/* The device memory that a page takes. */
uint64_t pgw_replica_bytes(const pgw_store *store, uint64_t page);

typedef enum pgw_presence {
    PGW_ABSENT,
    PGW_AWAITED,
    PGW_RESIDENT,
} pgw_presence;

pgw_presence pgw_replica_presence(pgw_store *store, uint64_t page);

/* Whether every page is PGW_RESIDENT. It takes no lock. */
bool pgw_store_is_resident(const pgw_store *store);

/*
 * These two start to bring a page to the device, unless it is there. Only an `urgent` one displaces
 * pages that are awaited. The first takes a settled pin of a whole page, and holds the page itself
 * for as long as the copy needs it. The second sets `*made` if the page is row state that was never
 * written, and otherwise does nothing.
 */
PGW_CHECKED pgw_status pgw_replica_upload(const pgw_pin *pin, pgw_release_hint hint, bool urgent,
                                          pgw_error *error);
PGW_CHECKED pgw_status pgw_replica_make_zeros(pgw_store *store, uint64_t page, bool urgent,
                                              bool *made, pgw_error *error);

/*
 * As pgw_replica_upload, but makes an excerpt: a replica that is the caller's alone, comes with a
 * pin, and has only the `wanted` blocks. Kernels may read the others on the host while it lasts.
 */
PGW_CHECKED pgw_status pgw_replica_excerpt(const pgw_pin *pin, const bool *wanted, bool urgent,
                                           pgw_replica **excerpt, pgw_error *error);
void pgw_replica_pin_again(pgw_replica *replica);

/* Ends a run of uploads, so that a stream that wants them need not wait for later ones. */
void pgw_tier_end_uploads(pgw_tier *tier);

/* Waits for copies until they hold little of the host's memory, and `bytes` of that are free. */
void pgw_tier_make_host_room(pgw_tier *tier, uint64_t bytes);

/* Waits for all copies that hold host memory; false if there were none. `tier` may be NULL. */
bool pgw_tier_drain(pgw_tier *tier);

/* NULL if the page is not on the device. */
pgw_replica *pgw_replica_pin(pgw_store *store, uint64_t page);

/* What a stream must wait for before it uses some replicas. Zeroed is nothing. */
typedef struct pgw_tickets {
    uint64_t copy;
    uint64_t use;
} pgw_tickets;

/* Counts a pinned replica as handed out, and adds to what its user must wait for. */
void pgw_replica_hand_out(pgw_replica *replica, pgw_tickets *tickets);

/*
 * A stream may use replicas between these two. One that it has used is unpinned only after the
 * second, or after pgw_tier_wait_for_all.
 */
PGW_CHECKED pgw_status pgw_tier_begin_use(pgw_tier *tier, pgw_stream stream, pgw_tickets tickets,
                                          pgw_error *error);
void pgw_tier_end_use(pgw_tier *tier, pgw_stream stream);
void pgw_tier_wait_for_all(pgw_tier *tier);
void pgw_replica_unpin(pgw_replica *replica, pgw_release_hint hint);

/* Records a use as unpinning does, for a replica that stays pinned. */
void pgw_replica_note_use(pgw_replica *replica, pgw_release_hint hint);

/* As pgw_pin_exempt. */
void pgw_replica_exempt(pgw_replica *replica, int change);

/* Comes before the host pins a page: brings back what the device alone has of it. */
PGW_CHECKED pgw_status pgw_store_recall(pgw_store *store, uint64_t page, bool writing,
                                        pgw_error *error);

/* Comes after the host has written a page: drops a replica that was sent ahead meanwhile. */
void pgw_store_outdate(pgw_store *store, uint64_t page);

/*
 * Appends a page that `stream` makes on the device, laid out as a replica is, with zeros between
 * its blocks. The stream's later work may overwrite `bytes`. `head` is NULL unless readers on the
 * device need it. The page stays on the device while there is room. A store that is held in memory
 * gets a host copy only after that, and never admits it; no store's `admit` may change it.
 */
PGW_CHECKED pgw_status pgw_store_append_device(pgw_store *store, const uint8_t *bytes,
                                               const uint32_t *sizes, const void *head,
                                               pgw_stream stream, pgw_error *error);

#endif
