/*
 * Frames: the inside of the pager. A frame is a run of adjacent blocks of one page, in memory.
 *
 *               read done            settle              checked
 *     READING ------------> ARRIVED --------> CHECKING -----------> READY
 *                              ^                  |                   ^
 *                              +---- failed ------+                   | row state of zeros
 *                              ^
 *     DRAFT ---- append -------+
 *
 * Invariants, all under the pager's lock:
 *  1. A block is in at most one frame, which its slot names. A draft is in no slot.
 *  2. A frame is on one of its store's `unpinned` lists exactly when it has no pin and no transfer.
 *     Only such a frame is evicted, so the kernel never writes to memory that was given away.
 *  3. A frame without pins counts in the engine's evictable_bytes, transfer or not.
 *  4. Readers see only READY frames, and no frame is handed out while it has a transfer.
 *  5. A dirty frame is written before it is evicted. If that fails, so does every later pin.
 *  6. A frame whose read or check failed is kept only while it is pinned, so a fault in reading
 * ahead is not saved up for a later reader.
 *
 * Progress: transfers complete on the back end's threads, which need nothing but the lock. Whoever
 * waits does so for a transfer or for another reader's check, and neither waits for memory. When
 * every frame is pinned, a request for memory waits for the device's copies, and then fails. Its
 * caller may then wait for other threads; see base/turns.h.
 */
#ifndef PGW_PAGER_FRAME_H
#define PGW_PAGER_FRAME_H

#include "pager/pager.h"
#include "pager/pool.h"

typedef enum pgw_frame_state {
    PGW_FRAME_DRAFT,
    PGW_FRAME_READING,
    PGW_FRAME_ARRIVED,
    PGW_FRAME_CHECKING,
    PGW_FRAME_READY,
} pgw_frame_state;

struct pgw_frame {
    pgw_striped_transfer transfer;
    pgw_store *store;
    uint64_t page;
    uint32_t first_block;
    uint32_t block_count;
    pgw_buffer memory; /* the blocks as readers see them */
    pgw_buffer packed; /* the blocks as the file has them, for as long as that differs */
    pgw_block *index;  /* a sealed draft's entries, with offsets from the page's start */

    pgw_frame_state state;
    uint32_t pins;
    uint32_t exemptions;
    int read_result;       /* of the transfer that filled it */
    uint64_t unpaid_bytes; /* read, but not yet in the counters; 0 once it has been handed out */
    uint64_t started_ns;   /* of the transfer, if it is traced */
    bool from_disk;
    bool transferring;
    bool awaited; /* prefetched, and not yet used */
    bool dirty;
    bool failed; /* dropped with its last pin, so that the next reader tries the disk again */
    pgw_eviction_entry listing;
};

static_assert(sizeof(pgw_frame) + sizeof(size_t) <= PGW_FRAME_BYTES, "with the header of malloc");

struct pgw_pager {
    pgw_engine *engine;
    pgw_io_backend *backend; /* NULL while the pager rests; see pgw_pager_allow_rest */
    bool may_rest;
    pthread_mutex_t lock;
    pthread_cond_t changed; /* a transfer or a check has ended */
    pgw_pool pool;
    pgw_store *stores;
    uint64_t writing_bytes;
    uint32_t transfers;
    uint32_t waiters;
    uint64_t stalled_since_ns;
    pgw_stats stats;
};

static inline uint64_t pgw_frame_charge(const pgw_frame *frame)
{
    return pgw_buffer_charge(frame->memory.size) + pgw_buffer_charge(frame->packed.size);
}

/* Where a block ends in the file, with its padding. */
static inline uint64_t pgw_block_end(const pgw_block *block, bool last_of_page)
{
    return round_up(block->offset + block->stored_size,
                    last_of_page ? PGW_IO_ALIGN : PGW_BLOCK_ALIGN);
}

/* The bytes of the file that hold a run of blocks, widened to PGW_IO_ALIGN. */
typedef struct pgw_extent {
    uint64_t offset;
    uint64_t size;
    uint64_t decoded_size; /* of the buffer that they decode into; 0 if none is compressed */
} pgw_extent;

pgw_extent pgw_run_extent(const pgw_block *blocks, uint32_t count);

/* Checks, decodes and admits a frame that this thread has made CHECKING. Needs no lock. */
PGW_CHECKED pgw_status pgw_frame_check(pgw_frame *frame, pgw_error *error);

/* Of a block and its padding. `bytes` start at the block. */
uint64_t pgw_block_checksum(const pgw_block *block, const uint8_t *bytes, bool last_of_page);

/* Higher classes are evicted before lower ones, whatever their priorities. */
typedef enum pgw_eviction_class {
    PGW_CLASS_AWAITED,
    PGW_CLASS_FAVORED,  /* a sample, which is walked many times for each pass over the rest */
    PGW_CLASS_STATE,    /* costs a write as well as a read */
    PGW_CLASS_METADATA, /* saves as many bytes as features do, and more requests */
    PGW_CLASS_WATCHED,
    PGW_CLASS_COMPRESSED, /* saves few bytes for the memory that it takes */
    PGW_CLASS_UNWATCHED_STATE,
    PGW_CLASS_UNWATCHED,
} pgw_eviction_class;

pgw_eviction_class pgw_class_of(const pgw_store *store, bool awaited, bool compressed);

/* These serve the device tier, and take the lock themselves. */

/* Gives the frame that starts at a pinned block, and returns the bytes of its blocks. */
uint64_t pgw_pin_frame(const pgw_pin *pin, uint32_t block, pgw_frame **frame);

/* Whether the page is row state that was never written. */
bool pgw_store_is_blank(pgw_store *store, uint64_t page);

/* Says that what the file has of a page of row state is out of date, and not worth reading. */
void pgw_store_disown(pgw_store *store, uint64_t page);

/* Adds a page to a store that is held in memory, without its bytes; the first pin gets a blank. */
PGW_CHECKED pgw_status pgw_store_add_absent(pgw_store *store, const uint32_t *sizes,
                                            pgw_error *error);

/* The rest needs the lock, and what can wait lets go of it meanwhile. */

/* Waits for `changed`, and counts the time as stalled. */
void pgw_pager_wait(pgw_pager *pager);

/* Takes a buffer, evicting as needed. Only an `urgent` request displaces prefetched frames. */
PGW_CHECKED pgw_status pgw_pager_obtain(pgw_pager *pager, uint64_t size, bool urgent,
                                        pgw_buffer *buffer, pgw_error *error);

/* Gets back within the budget, once pages that were retained beyond it are released. */
void pgw_pager_shed(pgw_pager *pager);

/* For pgw_engine.reclaim; this one takes the lock itself. */
bool pgw_pager_reclaim(pgw_engine *engine, uint64_t bytes);

/* Makes a frame that has one pin and no memory. */
PGW_CHECKED pgw_status pgw_frame_create(pgw_store *store, pgw_frame **frame, pgw_error *error);

/* Enters the frame in its blocks' slots. The first block is `lead` bytes into its memory. */
void pgw_frame_attach(pgw_frame *frame, uint64_t lead);
void pgw_frame_pin(pgw_frame *frame);
void pgw_frame_unpin(pgw_frame *frame);

/* Frees a frame that has no transfer, and no pin but the caller's. */
void pgw_frame_destroy(pgw_frame *frame);

/* Starts to move a pinned frame's extent, through `packed` if it has that. */
void pgw_frame_transfer(pgw_frame *frame, bool write, uint64_t offset, uint64_t size);

/* Starts to write a pinned, dirty frame, which is a whole page. */
void pgw_frame_write_back(pgw_frame *frame);

/* Whether frames of this priority have been leaving memory. */
bool pgw_frame_likely_to_spill(const pgw_frame *frame);

/* frame.c. Adds to the engine's counters. */
void pgw_count_read(pgw_store *store, uint64_t bytes);

#endif
