/* Pages on their way to the device and back. */
#include "pager/frame.h"
#include "pager/shelf.h"

#include <stdlib.h>

static void end_oldest_move(pgw_tier *tier)
{
    pgw_move *move = tier->moves;

    tier->moves = move->next;
    if (!tier->moves)
        tier->moves_end = &tier->moves;
    tier->moving_bytes -= move->size;
    pgw_pin_release(&move->pin, move->parting);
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

/* It stays locked as a spare, so later reads land in it. Unlocked, it is only slower to copy. */
static void lock_buffer(pgw_tier *tier, pgw_buffer *buffer)
{
    if (!buffer->locked)
        buffer->locked = tier->table->lock_host(buffer->bytes, buffer->size) == 0;
}

/* Times the copies of `bytes` of a page that are queued between these two, if there is a trace. */
static pgw_timer *start_copies(pgw_tier *tier, pgw_stream stream, bool uploading,
                               const pgw_store *store, uint64_t page, uint64_t bytes)
{
    if (!tier->engine->trace)
        return NULL;
    return pgw_timer_start(tier, stream,
                           pgw_page_event(uploading ? "copy to device" : "copy from device",
                                          store->kind, page, bytes, 0));
}

static void stop_copies(pgw_tier *tier, pgw_stream stream, pgw_timer *timer)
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

        lock_buffer(tier, &frame->memory);
        pgw_tier_note(tier, tier->table->copy(uploading ? device : host, uploading ? host : device,
                                              bytes, tier->copies.stream));
        device += bytes;
        block += frame->block_count;
    }
}

/* Pins a page on the host. Behind the move's blocks is room for as many more. */
static pgw_status create_move(pgw_store *store, uint64_t page, pgw_parting parting, pgw_move **move,
                              pgw_error *error)
{
    *move = malloc(sizeof **move + 2 * sizeof(uint8_t *) * store->blocks_per_page);
    if (!*move)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a page");
    **move = (pgw_move){{store, page, (*move)->blocks}, .parting = parting};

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

static void move_replica(pgw_move *move, pgw_replica *replica, bool uploading)
{
    pgw_tier *tier = replica->shelf->tier;
    pgw_timer *timer = start_copies(tier, tier->copies.stream, uploading, move->pin.store,
                                    replica->page, replica->size);

    copy_frames(tier, &move->pin, replica->bytes, uploading);
    stop_copies(tier, tier->copies.stream, timer);
    move->size = replica->size;
    pgw_queue_move(tier, move);
    replica->filled = move->ticket;
}

static pgw_status upload(pgw_tier *tier, const pgw_pin *pin, pgw_parting parting, bool urgent,
                         pgw_error *error)
{
    pgw_replica *replica;
    pgw_move *move;

    if (pgw_replica_find(pin->store, pin->page))
        return PGW_OK;
    PGW_TRY(pgw_replica_create(pin->store, pin->page, urgent, true, &replica, error));

    pgw_status status = create_move(pin->store, pin->page, parting, &move, error);

    if (status != PGW_OK) {
        pgw_replica_discard(replica);
        return status;
    }
    memcpy(replica->head, pin->blocks[0], PGW_HEAD_BYTES);
    move_replica(move, replica, true);
    return pgw_tier_status(tier, error);
}

pgw_status pgw_replica_upload(const pgw_pin *pin, pgw_parting parting, bool urgent,
                              pgw_error *error)
{
    pgw_tier *tier = pgw_store_engine(pin->store)->tier;

    pgw_tier_enter(tier);
    pgw_status status = upload(tier, pin, parting, urgent, error);
    pgw_tier_leave(tier);
    return status;
}

/* Copies the blocks that are wanted, or that kernels could not reach. */
static void fill_excerpt(pgw_tier *tier, pgw_replica *excerpt, const bool *wanted)
{
    pgw_move *move = excerpt->source;
    const pgw_store *store = move->pin.store;
    const pgw_block *blocks = &store->blocks[excerpt->page * store->blocks_per_page];
    uint8_t *device = excerpt->bytes;
    pgw_frame *frame = NULL;

    excerpt->host_blocks = (const uint8_t **)move->blocks + store->blocks_per_page;
    for (uint32_t i = 0; i < store->blocks_per_page; i++) {
        uint64_t bytes = round_up(blocks[i].size, PGW_BLOCK_ALIGN);

        if (!frame || i == frame->first_block + frame->block_count) {
            pgw_pin_frame(&move->pin, i, &frame);
            lock_buffer(tier, &frame->memory);
        }
        excerpt->host_blocks[i] = !wanted[i] && frame->memory.locked ? move->blocks[i] : NULL;
        if (excerpt->host_blocks[i])
            excerpt->left_bytes += bytes;
    }

    pgw_timer *timer = start_copies(tier, tier->copies.stream, true, store, excerpt->page,
                                    excerpt->size - excerpt->left_bytes);

    for (uint32_t i = 0; i < store->blocks_per_page; i++) {
        uint64_t bytes = round_up(blocks[i].size, PGW_BLOCK_ALIGN);

        if (!excerpt->host_blocks[i])
            pgw_tier_note(tier,
                          tier->table->copy(device, move->blocks[i], bytes, tier->copies.stream));
        device += bytes;
    }
    stop_copies(tier, tier->copies.stream, timer);
    move->size = excerpt->size;
    excerpt->filled = pgw_next_copy(tier);
    excerpt->awaited = true;
}

static pgw_status make_excerpt(pgw_tier *tier, const pgw_pin *pin, const bool *wanted, bool urgent,
                               pgw_replica **excerpt, pgw_error *error)
{
    pgw_replica *made;
    pgw_move *move;

    PGW_TRY(create_move(pin->store, pin->page, PGW_PARTING_READ, &move, error));

    pgw_status status = pgw_replica_create_private(pin->store, pin->page, urgent, &made, error);

    if (status != PGW_OK) {
        pgw_queue_move(tier, move);
        return status;
    }
    made->source = move;
    fill_excerpt(tier, made, wanted);
    *excerpt = made;
    return PGW_OK;
}

pgw_status pgw_replica_excerpt(const pgw_pin *pin, const bool *wanted, bool urgent,
                               pgw_replica **excerpt, pgw_error *error)
{
    pgw_tier *tier = pgw_store_engine(pin->store)->tier;

    pgw_tier_enter(tier);
    pgw_status status = make_excerpt(tier, pin, wanted, urgent, excerpt, error);
    pgw_tier_leave(tier);
    return status;
}

pgw_status pgw_replica_make_zeros(pgw_store *store, uint64_t page, bool urgent, bool *made,
                                  pgw_error *error)
{
    pgw_tier *tier = pgw_store_engine(store)->tier;
    pgw_status status = PGW_OK;
    pgw_replica *replica;

    pgw_tier_enter(tier);
    *made = !pgw_replica_find(store, page) && pgw_store_is_blank(store, page);
    if (*made)
        status = pgw_replica_create(store, page, urgent, false, &replica, error);
    if (*made && status == PGW_OK) {
        pgw_tier_note(tier, tier->table->zero(replica->bytes, replica->size, tier->copies.stream));
        replica->filled = pgw_next_copy(tier);
    }
    pgw_tier_leave(tier);
    return status;
}

pgw_status pgw_replica_write_back(pgw_replica *replica, pgw_error *error)
{
    pgw_tier *tier = replica->shelf->tier;
    pgw_store *store = replica->shelf->store;
    pgw_move *move;

    make_host_room(tier, 2 * replica->size);
    pgw_store_disown(store, replica->page);
    PGW_TRY(create_move(store, replica->page, PGW_PARTING_UNUSED, &move, error));

    /* The frame may be on its way from the disk or to it. */
    pgw_status status = pgw_pin_settle(&move->pin, error);

    if (status != PGW_OK) {
        pgw_queue_move(tier, move);
        return status;
    }
    move->parting = store->kind == PGW_KIND_STATE ? PGW_PARTING_WRITTEN : PGW_PARTING_READ;
    pgw_copies_follow_use(tier, replica->last_use);
    move_replica(move, replica, false);
    replica->dirty = false;
    tier->stats.bytes_from_device += replica->size;
    return pgw_tier_status(tier, error);
}

static pgw_status recall(pgw_tier *tier, pgw_store *store, uint64_t page, bool writing,
                         pgw_error *error)
{
    pgw_replica *replica = pgw_replica_find(store, page);
    uint64_t ticket = 0;

    if (replica && replica->dirty)
        PGW_TRY(pgw_replica_write_back(replica, error));
    if (replica && writing)
        pgw_replica_discard(replica);
    for (const pgw_move *move = tier->moves; move; move = move->next)
        if (move->pin.store == store && move->pin.page == page)
            ticket = move->ticket;
    if (ticket)
        pgw_end_moves(tier, ticket);
    return pgw_tier_status(tier, error);
}

pgw_status pgw_store_recall(pgw_store *store, uint64_t page, bool writing, pgw_error *error)
{
    /* A file of anything but row state has all its pages, and they never change. */
    if (!store->shelf || (store->fd >= 0 && store->kind != PGW_KIND_STATE))
        return PGW_OK;

    pgw_tier *tier = pgw_store_engine(store)->tier;

    pgw_tier_enter(tier);
    pgw_status status = recall(tier, store, page, writing, error);
    pgw_tier_leave(tier);
    return status;
}

static pgw_status append_to_file(pgw_tier *tier, pgw_store *store, const uint8_t *bytes,
                                 const uint32_t *sizes, uint64_t size, pgw_stream stream,
                                 pgw_error *error)
{
    pgw_frame *draft;
    uint8_t *host;

    pgw_tier_make_host_room(tier, 2 * size);
    PGW_TRY(pgw_draft_create(store, size, &draft, &host, error));
    lock_buffer(tier, &draft->memory);

    pgw_timer *timer = start_copies(tier, stream, false, store, store->pages, size);
    pgw_status status = pgw_device_read(tier->engine, stream, host, bytes, size, error);

    stop_copies(tier, stream, timer);
    if (status != PGW_OK) {
        pgw_draft_discard(draft);
        return status;
    }
    pgw_draft_seal(draft, sizes);
    return pgw_draft_append(draft, error);
}

/* Copies the store's last page into a replica. One that a file has is kept only if it fits. */
static pgw_status keep_appended(pgw_tier *tier, pgw_store *store, const uint8_t *bytes,
                                uint64_t size, const void *head, pgw_stream stream,
                                pgw_error *error)
{
    bool only_copy = store->fd < 0;
    pgw_replica *replica;
    pgw_status status =
        pgw_replica_create(store, store->pages - 1, only_copy, false, &replica, error);

    tier->stats.bytes_from_device += only_copy ? 0 : size;
    if (status != PGW_OK)
        return status == PGW_ERR_BUDGET && !only_copy ? PGW_OK : status;
    if (head)
        memcpy(replica->head, head, PGW_HEAD_BYTES);
    pgw_copies_follow_use(tier, pgw_mark_use(tier, stream));
    pgw_tier_note(tier, tier->table->copy(replica->bytes, bytes, size, tier->copies.stream));
    replica->dirty = only_copy;
    replica->filled = pgw_next_copy(tier);
    pgw_follow_copy(tier, stream, replica->filled);
    return pgw_tier_status(tier, error);
}

pgw_status pgw_store_append_device(pgw_store *store, const uint8_t *bytes, const uint32_t *sizes,
                                   const void *head, pgw_stream stream, pgw_error *error)
{
    pgw_tier *tier = pgw_store_engine(store)->tier;
    uint64_t size = 0;

    for (uint32_t i = 0; i < store->blocks_per_page; i++)
        size += round_up(sizes[i], PGW_BLOCK_ALIGN);
    if (store->fd >= 0)
        PGW_TRY(append_to_file(tier, store, bytes, sizes, size, stream, error));
    else
        PGW_TRY(pgw_store_add_absent(store, sizes, error));

    pgw_tier_enter(tier);
    pgw_status status = keep_appended(tier, store, bytes, size, head, stream, error);
    pgw_tier_leave(tier);
    return status;
}
