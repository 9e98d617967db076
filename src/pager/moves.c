/* Copies between frames and replicas, and the pins that hold the frames meanwhile. */
#include "pager/device_store.h"
#include "pager/frame.h"

#include <stdlib.h>

static void end_oldest_move(pgw_tier *tier)
{
    pgw_move *move = tier->moves;

    tier->moves = move->next;
    if (!tier->moves)
        tier->moves_end = &tier->moves;
    tier->moving_bytes -= move->size;
    pgw_pin_release(&move->pin, move->hint);
    free(move);
}

void pgw_end_moves(pgw_tier *tier, uint64_t ticket)
{
    pgw_copy_has_run(tier, ticket, true);
    while (tier->moves && pgw_copy_has_run(tier, tier->moves->ticket, false))
        end_oldest_move(tier);
}

/* Three queues in flight keep the link busy, and more would only let the host run further ahead. */
static void make_host_room(pgw_tier *tier, uint64_t bytes)
{
    uint64_t moving_max =
        MIN(3 * pgw_tier_queue_bytes(tier), tier->engine->options.memory_bytes / 4);

    pgw_end_moves(tier, 0);
    while (tier->moves && (pgw_available(tier->engine) < bytes ||
                           tier->moving_bytes > moving_max + tier->moves->size))
        pgw_end_moves(tier, tier->moves->ticket);
}

void pgw_tier_make_host_room(pgw_tier *tier, uint64_t bytes)
{
    pgw_tier_enter(tier);
    make_host_room(tier, bytes);
    pgw_tier_leave(tier);
}

bool pgw_tier_drain(pgw_tier *tier)
{
    if (!tier)
        return false;
    pgw_tier_enter(tier);
    bool moving = tier->moves;

    make_host_room(tier, UINT64_MAX);
    pgw_tier_leave(tier);
    return moving;
}

void pgw_lock_buffer(pgw_tier *tier, pgw_buffer *buffer)
{
    if (!buffer->locked)
        buffer->locked = tier->table->lock_host(buffer->bytes, buffer->size) == 0;
}

pgw_timer *pgw_start_copies(pgw_tier *tier, pgw_stream stream, bool uploading,
                            const pgw_store *store, uint64_t page, uint64_t bytes)
{
    if (!tier->engine->trace)
        return NULL;
    return pgw_timer_start(tier, stream,
                           pgw_page_event(uploading ? "copy to device" : "copy from device",
                                          store->kind, page, bytes, 0));
}

void pgw_stop_copies(pgw_tier *tier, pgw_stream stream, pgw_timer *timer)
{
    if (timer)
        pgw_timer_stop(tier, stream, timer);
}

/* Queues a copy for each frame of a pinned page. */
static void copy_frames(pgw_tier *tier, const pgw_pin *pin, uint8_t *device, bool uploading)
{
    for (uint32_t block = 0; block < pin->store->blocks_per_page;) {
        pgw_frame *frame;
        uint64_t bytes = pgw_pin_frame(pin, block, &frame);
        uint8_t *host = pin->blocks[block];

        pgw_lock_buffer(tier, &frame->memory);
        pgw_tier_note(tier, tier->table->copy(uploading ? device : host, uploading ? host : device,
                                              bytes, tier->copies.stream));
        device += bytes;
        block += frame->block_count;
    }
}

pgw_status pgw_create_move(pgw_store *store, uint64_t page, pgw_release_hint hint, pgw_move **move,
                           pgw_error *error)
{
    *move = malloc(sizeof **move + 2 * sizeof(uint8_t *) * store->blocks_per_page);
    if (!*move)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a page");
    **move = (pgw_move){{store, page, (*move)->blocks}, .hint = hint};

    pgw_status status = pgw_pin_acquire(&(*move)->pin, NULL, error);

    if (status != PGW_OK)
        free(*move);
    return status;
}

void pgw_queue_move(pgw_tier *tier, pgw_move *move)
{
    move->ticket = pgw_next_copy(tier);
    tier->moving_bytes += move->size;
    *tier->moves_end = move;
    tier->moves_end = &move->next;
}

void pgw_move_replica(pgw_move *move, pgw_replica *replica, bool uploading)
{
    pgw_tier *tier = replica->device_store->tier;
    pgw_timer *timer = pgw_start_copies(tier, tier->copies.stream, uploading, move->pin.store,
                                        replica->page, replica->size);

    copy_frames(tier, &move->pin, replica->bytes, uploading);
    pgw_stop_copies(tier, tier->copies.stream, timer);
    move->size = replica->size;
    pgw_queue_move(tier, move);
    replica->filled = move->ticket;
}

pgw_status pgw_replica_write_back(pgw_replica *replica, pgw_error *error)
{
    pgw_tier *tier = replica->device_store->tier;
    pgw_store *store = replica->device_store->store;
    pgw_move *move;

    make_host_room(tier, 2 * replica->size);
    pgw_store_disown(store, replica->page);
    PGW_TRY(pgw_create_move(store, replica->page, PGW_RELEASE_UNUSED, &move, error));

    /* The frame may be on its way from the disk or to it. */
    pgw_status status = pgw_pin_settle(&move->pin, error);

    if (status != PGW_OK) {
        pgw_queue_move(tier, move);
        return status;
    }
    move->hint = store->kind == PGW_KIND_STATE ? PGW_RELEASE_WRITTEN : PGW_RELEASE_READ;
    pgw_copies_follow_use(tier, replica->last_use);
    pgw_move_replica(move, replica, false);
    replica->dirty = false;
    tier->stats.bytes_from_device += replica->size;
    return pgw_tier_status(tier, error);
}
