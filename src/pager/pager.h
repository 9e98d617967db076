/*
 * The pager moves blocks of bytes between files and memory, and knows nothing of what is in them.
 *
 * A store is one file of pages, each made of the same number of blocks. A block is the unit of
 * checksum, compression and selection. Blocks start at multiples of 64 and pages at multiples of
 * PGW_IO_ALIGN, and a block's checksum covers the padding that follows it.
 *
 * A reader pins the blocks that it wants of a page, settles them, uses them, and unpins them. All
 * of that is thread-safe. One thread appends to a store, and none reads it until it is flushed.
 */
#ifndef PGW_PAGER_PAGER_H
#define PGW_PAGER_PAGER_H

#include "base/engine.h"
#include "pager/io/striped.h"
#include "pager/priority.h"
#include "pager/trace.h"

#define PGW_BLOCK_ALIGN UINT64_C(64)

typedef struct pgw_pager pgw_pager;
typedef struct pgw_frame pgw_frame;

/* A block's entry in the index, as the manifest stores it. */
typedef struct pgw_block {
    uint64_t offset;
    uint64_t checksum;
    uint32_t
        stored_size; /* less than `size` if compressed; 0 for row state that was never written */
    uint32_t size;
} pgw_block;

static_assert(sizeof(pgw_block) == 24, "part of the file format");

typedef struct pgw_slot {
    pgw_frame *frame; /* that holds the block, or NULL */
    uint8_t *bytes;
} pgw_slot;

typedef struct pgw_store {
    pgw_pager *pager;
    atomic_uint references;
    pgw_kind kind; /* PGW_KIND_STATE alone is writable in place */
    pgw_striped_file file;
    char *path;         /* for messages */
    const char *remedy; /* NULL, or what a message about a damaged page should advise */
    bool writes_late;   /* a page that is appended is written, as it is, only to be evicted */
    bool favored;       /* watched or not, its pages are evicted after all others */
    uint32_t blocks_per_page;
    uint64_t pages;
    uint64_t page_capacity;
    uint64_t file_bytes;
    uint64_t decoded_bytes;
    pgw_block *blocks;

    /*
     * Runs once on each block that comes into memory, before any reader sees it, and may change
     * it. Returns false if the block makes no sense. NULL accepts all.
     */
    bool (*admit)(void *context, uint64_t page, uint32_t block, uint8_t *bytes, uint32_t size);
    void *context;
    void (*close_context)(void *context); /* unless NULL, runs when the store ends */

    struct pgw_device_store
        *_Atomic on_device; /* its pages on the device, if it has had any; see tier.h */

    /* The pager's lock guards the rest. */
    pgw_slot *slots;
    pgw_eviction_lists unpinned;
    uint32_t spill_priority; /* the best priority that has had to leave memory */
    atomic_uint watchers;
    uint32_t transfers;
    int write_errno; /* the first failure; it sticks */
    struct pgw_store *next;
} pgw_store;

/* Such a store has no file, and a pin of its own on each frame. */
static inline bool pgw_store_in_memory(const pgw_store *store)
{
    return !store->file.opened;
}

/* What the host asks of the device tier, which sits above it; see tier.h. */
typedef struct pgw_tier_hooks {
    bool (*drain)(struct pgw_tier *tier);                     /* as pgw_tier_drain */
    void (*unlock_host)(struct pgw_tier *tier, void *memory); /* before a buffer moves or goes */
    void (*forget)(pgw_store *store);                         /* as the store ends */
} pgw_tier_hooks;

/* Attaches a pager to the engine. It takes the back end, even on failure. */
PGW_CHECKED pgw_status pgw_pager_create(pgw_engine *engine, pgw_io_backend *backend,
                                        pgw_error *error);
void pgw_pager_destroy(pgw_pager *pager);

/*
 * For an engine that has been closed. From now on the pager has a back end, with its threads and
 * descriptors, only while it has a store: what is left, such as a model, may last for long.
 */
void pgw_pager_allow_rest(pgw_pager *pager);

/* Fills in the counters and the fields that describe I/O. */
void pgw_pager_stats(pgw_pager *pager, pgw_stats *stats);

/* The most bytes that one reader should have on their way from disk, or a writer to it. */
uint64_t pgw_pager_queue_bytes(const pgw_engine *engine);

/* Makes an empty store on `file`, if that is open, which it closes in the end, or on failure. */
PGW_CHECKED pgw_status pgw_store_create(pgw_engine *engine, const pgw_striped_file *file,
                                        const char *path, pgw_kind kind, uint32_t blocks_per_page,
                                        pgw_store **store, pgw_error *error);
pgw_engine *pgw_store_engine(const pgw_store *store);
void pgw_store_retain(pgw_store *store);
void pgw_store_release(pgw_store *store);

/* Makes room in the index. */
PGW_CHECKED pgw_status pgw_store_reserve(pgw_store *store, uint64_t pages, pgw_error *error);
PGW_CHECKED pgw_status pgw_store_reserve_next(pgw_store *store, pgw_error *error); /* one more */

/* Accepts `pages` of index, which the caller has put in `blocks`, if they lie end to end. */
PGW_CHECKED pgw_status pgw_store_load_index(pgw_store *store, uint64_t pages, pgw_error *error);

/* Adds a page of zeros to a reserved store of row state. Nothing is written. */
void pgw_store_add_zeros(pgw_store *store, uint32_t size);

/* Of a page's blocks end to end, each padded to PGW_BLOCK_ALIGN. */
uint64_t pgw_store_page_bytes(const pgw_store *store, uint64_t page);

/* The memory that a whole page takes once loaded, and while it is being loaded. */
uint64_t pgw_store_resident_bytes(const pgw_store *store, uint64_t page);
uint64_t pgw_store_loading_bytes(const pgw_store *store, uint64_t page);

/* Says that an iterator begins (+1) or ends (-1) its use. Unwatched stores are evicted first. */
void pgw_store_watch(pgw_store *store, int change);

/* Some blocks of one page. `blocks` has room for all, and is NULL for those that are not pinned. */
typedef struct pgw_pin {
    pgw_store *store;
    uint64_t page;
    uint8_t **blocks;
} pgw_pin;

/*
 * Pins the `wanted` blocks (NULL: all), and starts to read those that are not in memory. On
 * failure nothing is pinned.
 */
PGW_CHECKED pgw_status pgw_pin_acquire(pgw_pin *pin, const bool *wanted, pgw_error *error);

/* Waits for the reads, then checks, decodes and admits. Only then may the bytes be used. */
PGW_CHECKED pgw_status pgw_pin_settle(const pgw_pin *pin, pgw_error *error);

typedef enum pgw_release_hint {
    PGW_RELEASE_UNUSED,  /* never settled */
    PGW_RELEASE_READ,    /* keep it if there is room */
    PGW_RELEASE_WRITTEN, /* changed, so it must be written before it leaves memory */
    PGW_RELEASE_FOR_GOOD /* it will not be wanted again */
} pgw_release_hint;

void pgw_pin_release(pgw_pin *pin, pgw_release_hint hint);

/* The caller begins (+1) or ends (-1) holding the pin beyond the budget, if its store has a file.
 */
void pgw_pin_exempt(const pgw_pin *pin, int change);

/*
 * Starts to read the `wanted` blocks if there is room without pushing out other prefetched ones,
 * and adds the size of those that await a reader to `*bytes`. Returns false if there is not.
 */
bool pgw_store_prefetch(pgw_store *store, uint64_t page, const bool *wanted, uint64_t *bytes);

/* What was prefetched of the page loses its protection, unless it is prefetched again. */
void pgw_store_cancel_prefetch(pgw_store *store, uint64_t page);

/*
 * Writing a page takes three steps, of which the first two may run on any thread. A draft is memory
 * in which the caller lays out the blocks, each at a multiple of PGW_BLOCK_ALIGN. Sealing
 * compresses and checksums them. Appending starts the write, and leaves the page resident.
 */
PGW_CHECKED pgw_status pgw_draft_create(pgw_store *store, uint64_t capacity, pgw_frame **draft,
                                        uint8_t **bytes, pgw_error *error);
void pgw_draft_seal(pgw_frame *draft, const uint32_t *sizes);
PGW_CHECKED pgw_status pgw_draft_append(pgw_frame *draft, pgw_error *error); /* always takes it */
void pgw_draft_discard(pgw_frame *draft);

/* Waits for every write, and if `durable`, for the disk to have it. */
PGW_CHECKED pgw_status pgw_store_flush(pgw_store *store, bool durable, pgw_error *error);

/* Forgets the resident pages that are not in use, so that the next reader goes to disk. */
void pgw_store_forget(pgw_store *store);

#endif
