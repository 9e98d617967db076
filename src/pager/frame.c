/* The life of a frame: its pins and its transfers. */
#include "pager/frame.h"

#include <assert.h>
#include <stdlib.h>

pgw_status pgw_frame_create(pgw_store *store, pgw_frame **frame, pgw_error *error)
{
    *frame = calloc(1, sizeof **frame);
    if (!*frame)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a page");
    (*frame)->store = store;
    (*frame)->pins = 1;
    return PGW_OK;
}

static pgw_slot *slots_of(const pgw_frame *frame)
{
    return &frame->store->slots[frame->page * frame->store->blocks_per_page + frame->first_block];
}

void pgw_frame_attach(pgw_frame *frame, uint64_t lead)
{
    pgw_slot *slots = slots_of(frame);
    const pgw_block *blocks = &frame->store->blocks[slots - frame->store->slots];
    uint8_t *bytes = frame->memory.bytes + lead;

    for (uint32_t i = 0; i < frame->block_count; i++) {
        assert(!slots[i].frame);
        slots[i] = (pgw_slot){frame, bytes};
        bytes += round_up(blocks[i].size, PGW_BLOCK_ALIGN);
    }
}

/* See invariant 2. */
static uint32_t list_of(const pgw_frame *frame)
{
    return frame->awaited ? 0 : pgw_priority_of(frame->page);
}

static void list(pgw_frame *frame)
{
    pgw_eviction_add(&frame->store->unpinned, list_of(frame), &frame->listing, frame);
}

static void unlist(pgw_frame *frame)
{
    pgw_eviction_remove(&frame->store->unpinned, list_of(frame), &frame->listing);
}

void pgw_frame_pin(pgw_frame *frame)
{
    if (frame->pins++ > 0)
        return;
    if (!frame->transferring)
        unlist(frame);
    frame->store->pager->engine->evictable_bytes -= pgw_frame_charge(frame);
}

void pgw_frame_unpin(pgw_frame *frame)
{
    assert(frame->pins > 0);
    if (frame->pins == 1 && frame->failed) {
        pgw_frame_destroy(frame);
    } else if (--frame->pins == 0) {
        frame->store->pager->engine->evictable_bytes += pgw_frame_charge(frame);
        if (!frame->transferring)
            list(frame);
    }
}

void pgw_count_read(pgw_store *store, uint64_t bytes)
{
    pgw_stats *stats = &store->pager->stats;

    stats->bytes_read += bytes;
    if (store->kind == PGW_KIND_GHIST || store->kind == PGW_KIND_COLUMNS ||
        store->kind == PGW_KIND_ELLPACK)
        stats->bin_bytes_read += bytes;
}

void pgw_frame_destroy(pgw_frame *frame)
{
    pgw_pager *pager = frame->store->pager;

    assert(frame->pins == 1 && !frame->transferring);
    if (frame->state != PGW_FRAME_DRAFT)
        memset(slots_of(frame), 0, frame->block_count * sizeof(pgw_slot));
    pgw_count_read(frame->store, frame->unpaid_bytes);
    pgw_pool_give(&pager->pool, &frame->memory);
    pgw_pool_give(&pager->pool, &frame->packed);
    free(frame->index);
    free(frame);
}

static void trace_transfer(const pgw_frame *frame, int result)
{
    pgw_event event = pgw_page_event(frame->transfer.write ? "write" : "read", frame->store->kind,
                                     frame->page, frame->transfer.size, frame->started_ns);

    event.failed = result != 0;
    pgw_trace_apart(frame->store->pager->engine->trace, event);
}

static void on_transferred(pgw_striped_transfer *transfer, int result)
{
    pgw_frame *frame = (pgw_frame *)transfer;
    pgw_store *store = frame->store;
    pgw_pager *pager = store->pager;

    pthread_mutex_lock(&pager->lock);
    if (pager->engine->trace)
        trace_transfer(frame, result);
    pgw_frame_pin(frame);
    if (transfer->write) {
        pager->writing_bytes -= transfer->size;
        pager->stats.bytes_written += transfer->size;
        if (!store->write_errno)
            store->write_errno = result;
        pgw_pool_give(&pager->pool, &frame->packed);
    } else {
        frame->read_result = result;
        frame->failed = result != 0;
        frame->state = PGW_FRAME_ARRIVED;
    }
    frame->transferring = false;
    store->transfers--;
    pager->transfers--;
    pgw_frame_unpin(frame);
    pthread_cond_broadcast(&pager->changed);
    pthread_mutex_unlock(&pager->lock);
}

void pgw_frame_transfer(pgw_frame *frame, bool write, uint64_t offset, uint64_t size)
{
    pgw_store *store = frame->store;
    pgw_pager *pager = store->pager;
    uint8_t *bytes = frame->packed.size ? frame->packed.bytes : frame->memory.bytes;

    assert(frame->pins > 0 && !frame->transferring);
    frame->transferring = true;
    if (pager->engine->trace)
        frame->started_ns = now_ns();
    store->transfers++;
    pager->transfers++;
    pager->writing_bytes += write ? size : 0;
    frame->transfer =
        (pgw_striped_transfer){&store->file, bytes, offset, size, on_transferred, .write = write};
    pgw_striped_start(pager->backend, &frame->transfer);
}

void pgw_frame_write_back(pgw_frame *frame)
{
    uint64_t first = frame->page * frame->store->blocks_per_page;
    pgw_block *blocks = &frame->store->blocks[first];

    for (uint32_t i = 0; i < frame->block_count; i++) {
        blocks[i].stored_size = blocks[i].size;
        blocks[i].checksum = pgw_block_checksum(&blocks[i], frame->store->slots[first + i].bytes,
                                                i + 1 == frame->block_count);
    }
    frame->dirty = false;
    pgw_frame_transfer(frame, true, blocks->offset, frame->memory.size);
}
