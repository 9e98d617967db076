#include "pager/moves.h"

#include "pager/frame.h"

#include <stdlib.h>

struct pgw_moves {
    pgw_move *oldest;
    pgw_move **end;
    uint64_t bytes;
};

void pgw_moves_open(pgw_tier *tier)
{
    tier->moves = calloc(1, sizeof *tier->moves);
    if (tier->moves)
        tier->moves->end = &tier->moves->oldest;
}

static void end_oldest_move(pgw_tier *tier)
{
    pgw_move *move = tier->moves->oldest;

    tier->moves->oldest = move->next;
    if (!tier->moves->oldest)
        tier->moves->end = &tier->moves->oldest;
    tier->moves->bytes -= move->size;
    pgw_pin_release(&move->pin, move->hint);
    free(move);
}

void pgw_end_moves(pgw_tier *tier, uint64_t ticket)
{
    pgw_copy_has_run(tier, ticket, true);
    while (tier->moves->oldest && pgw_copy_has_run(tier, tier->moves->oldest->ticket, false))
        end_oldest_move(tier);
}

void pgw_end_moves_of(pgw_tier *tier, const pgw_store *store, uint64_t page)
{
    uint64_t ticket = 0;

    for (const pgw_move *move = tier->moves->oldest; move; move = move->next)
        if (move->pin.store == store && move->pin.page == page)
            ticket = move->ticket;
    if (ticket)
        pgw_end_moves(tier, ticket);
}

/* Three queues in flight keep the link busy, and more would only let the host run further ahead. */
static void make_host_room(pgw_tier *tier, uint64_t bytes)
{
    uint64_t moving_max =
        MIN(3 * pgw_tier_queue_bytes(tier), tier->engine->options.memory_bytes / 4);

    pgw_end_moves(tier, 0);
    while (tier->moves->oldest && (pgw_available(tier->engine) < bytes ||
                                   tier->moves->bytes > moving_max + tier->moves->oldest->size))
        pgw_end_moves(tier, tier->moves->oldest->ticket);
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
    bool moving = tier->moves->oldest;

    make_host_room(tier, UINT64_MAX);
    pgw_tier_leave(tier);
    return moving;
}

void pgw_lock_buffer(pgw_tier *tier, pgw_buffer *buffer)
{
    if (!buffer->locked)
        buffer->locked = tier->table->lock_host(buffer->bytes, buffer->size) == 0;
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
                                              bytes, tier->copy_stream));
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
    tier->moves->bytes += move->size;
    *tier->moves->end = move;
    tier->moves->end = &move->next;
}

void pgw_move_replica(pgw_tier *tier, pgw_move *move, pgw_replica *replica, bool uploading)
{
    pgw_timer *timer = pgw_time_copies(tier, tier->copy_stream, uploading, move->pin.store,
                                       replica->page, replica->size);

    copy_frames(tier, &move->pin, replica->bytes, uploading);
    pgw_timer_stop(tier, tier->copy_stream, timer);
    move->size = replica->size;
    pgw_queue_move(tier, move);
    replica->filled = move->ticket;
}
