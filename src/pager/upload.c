/* Pages on their way to the device and back. */
#include "pager/frame.h"
#include "pager/replica.h"

pgw_status pgw_replica_upload(const pgw_pin *pin, pgw_release_hint hint, bool urgent,
                              pgw_error *error)
{
    PGW_AUTO(pgw_tier_leave) pgw_tier *tier = pgw_tier_enter(pgw_store_engine(pin->store)->tier);
    pgw_replica *replica;
    pgw_move *move;

    if (pgw_replica_find(pin->store, pin->page))
        return PGW_OK;
    PGW_TRY(pgw_replica_create(pin->store, pin->page, urgent, true, &replica, error));

    pgw_status status = pgw_create_move(pin->store, pin->page, hint, &move, error);

    if (status != PGW_OK) {
        pgw_replica_discard(replica);
        return status;
    }
    memcpy(replica->head, pin->blocks[0], PGW_HEAD_BYTES);
    pgw_move_replica(tier, move, replica, true);
    return pgw_tier_status(tier, error);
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
            pgw_lock_buffer(tier, &frame->memory);
        }
        excerpt->host_blocks[i] = !wanted[i] && frame->memory.locked ? move->blocks[i] : NULL;
        if (excerpt->host_blocks[i])
            excerpt->left_bytes += bytes;
    }

    pgw_timer *timer = pgw_time_copies(tier, tier->copy_stream, true, store, excerpt->page,
                                       excerpt->size - excerpt->left_bytes);

    for (uint32_t i = 0; i < store->blocks_per_page; i++) {
        uint64_t bytes = round_up(blocks[i].size, PGW_BLOCK_ALIGN);

        if (!excerpt->host_blocks[i])
            pgw_tier_note(tier,
                          tier->table->copy(device, move->blocks[i], bytes, tier->copy_stream));
        device += bytes;
    }
    pgw_timer_stop(tier, tier->copy_stream, timer);
    move->size = excerpt->size;
    excerpt->filled = pgw_next_copy(tier);
    excerpt->awaited = true;
}

pgw_status pgw_replica_excerpt(const pgw_pin *pin, const bool *wanted, bool urgent,
                               pgw_replica **excerpt, pgw_error *error)
{
    PGW_AUTO(pgw_tier_leave) pgw_tier *tier = pgw_tier_enter(pgw_store_engine(pin->store)->tier);
    pgw_replica *made;
    pgw_move *move;

    PGW_TRY(pgw_create_move(pin->store, pin->page, PGW_RELEASE_READ, &move, error));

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

pgw_status pgw_replica_make_zeros(pgw_store *store, uint64_t page, bool urgent, bool *made,
                                  pgw_error *error)
{
    PGW_AUTO(pgw_tier_leave) pgw_tier *tier = pgw_tier_enter(pgw_store_engine(store)->tier);
    pgw_replica *replica;

    *made = !pgw_replica_find(store, page) && pgw_store_is_blank(store, page);
    if (!*made)
        return PGW_OK;
    PGW_TRY(pgw_replica_create(store, page, urgent, false, &replica, error));
    pgw_tier_note(tier, tier->table->zero(replica->bytes, replica->size, tier->copy_stream));
    replica->filled = pgw_next_copy(tier);
    return PGW_OK;
}

pgw_status pgw_store_recall(pgw_store *store, uint64_t page, bool writing, pgw_error *error)
{
    /* A file of anything but row state has all its pages, and they never change. */
    if (!store->on_device || (!pgw_store_in_memory(store) && store->kind != PGW_KIND_STATE))
        return PGW_OK;

    PGW_AUTO(pgw_tier_leave) pgw_tier *tier = pgw_tier_enter(pgw_store_engine(store)->tier);
    pgw_replica *replica = pgw_replica_find(store, page);

    if (replica && replica->dirty)
        PGW_TRY(pgw_replica_write_back(replica, error));
    if (replica && writing)
        pgw_replica_discard(replica);
    pgw_end_moves_of(tier, store, page);
    return pgw_tier_status(tier, error);
}

static pgw_status append_to_file(pgw_tier *tier, pgw_store *store, const uint8_t *bytes,
                                 const uint32_t *sizes, uint64_t size, pgw_stream stream,
                                 pgw_error *error)
{
    pgw_frame *draft;
    uint8_t *host;

    pgw_tier_make_host_room(tier, 2 * size);
    PGW_TRY(pgw_draft_create(store, size, &draft, &host, error));
    pgw_lock_buffer(tier, &draft->memory);

    pgw_timer *timer = pgw_time_copies(tier, stream, false, store, store->pages, size);
    pgw_status status = pgw_device_read(tier->engine, stream, host, bytes, size, error);

    pgw_timer_stop(tier, stream, timer);
    if (status != PGW_OK) {
        pgw_draft_discard(draft);
        return status;
    }
    pgw_draft_seal(draft, sizes);
    return pgw_draft_append(draft, error);
}

/* Copies the store's last page into a replica. One that a file has is kept only if it fits. */
static pgw_status keep_appended(pgw_store *store, const uint8_t *bytes, uint64_t size,
                                const void *head, pgw_stream stream, pgw_error *error)
{
    PGW_AUTO(pgw_tier_leave) pgw_tier *tier = pgw_tier_enter(pgw_store_engine(store)->tier);
    bool only_copy = pgw_store_in_memory(store);
    pgw_replica *replica;
    pgw_status status =
        pgw_replica_create(store, store->pages - 1, only_copy, false, &replica, error);

    pgw_count_download(tier, only_copy ? 0 : size);
    if (status != PGW_OK)
        return status == PGW_ERR_BUDGET && !only_copy ? PGW_OK : status;
    if (head)
        memcpy(replica->head, head, PGW_HEAD_BYTES);
    pgw_copies_follow_use(tier, pgw_mark_use(tier, stream));
    pgw_tier_note(tier, tier->table->copy(replica->bytes, bytes, size, tier->copy_stream));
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
    if (!pgw_store_in_memory(store))
        PGW_TRY(append_to_file(tier, store, bytes, sizes, size, stream, error));
    else
        PGW_TRY(pgw_store_add_absent(store, sizes, error));

    return keep_appended(store, bytes, size, head, stream, error);
}
