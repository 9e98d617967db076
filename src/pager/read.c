/* Pinning blocks, and bringing them from disk. */
#include "pager/frame.h"

static pgw_slot *slots_of_page(const pgw_store *store, uint64_t page)
{
    return &store->slots[page * store->blocks_per_page];
}

/* How many blocks from `first` on are wanted and in no frame. */
static uint32_t absent_run(const pgw_store *store, uint64_t page, const bool *wanted,
                           uint32_t first)
{
    const pgw_slot *slots = slots_of_page(store, page);
    uint32_t end = first;

    while (end < store->blocks_per_page && !slots[end].frame && (!wanted || wanted[end]))
        end++;
    return end - first;
}

static void start_filling(pgw_frame *frame, const pgw_block *first, pgw_extent extent)
{
    pgw_frame_attach(frame, extent.decoded_size ? 0 : first->offset - extent.offset);
    if (pgw_store_in_memory(frame->store) || first->stored_size == 0) {
        /* Any other such page is about to be filled from the device. */
        if (frame->store->kind == PGW_KIND_STATE)
            memset(frame->memory.bytes, 0, frame->memory.size);
        frame->state = PGW_FRAME_READY;
        return;
    }
    frame->state = PGW_FRAME_READING;
    frame->from_disk = true;
    frame->unpaid_bytes = extent.size;
    pgw_frame_transfer(frame, false, extent.offset, extent.size);
}

/*
 * Starts to load the absent run at block `first`, as an awaited frame. Finding memory may let go of
 * the lock; if another reader got there first, this does nothing, so callers look again.
 */
static pgw_status load_run(pgw_store *store, uint64_t page, const bool *wanted, uint32_t first,
                           bool urgent, pgw_error *error)
{
    const pgw_block *blocks = &store->blocks[page * store->blocks_per_page + first];
    uint32_t count = absent_run(store, page, wanted, first);
    pgw_extent extent = pgw_run_extent(blocks, count);
    pgw_frame *frame;
    pgw_status status;

    PGW_TRY(pgw_frame_create(store, &frame, error));
    status = pgw_pager_obtain(store->pager, extent.decoded_size ? extent.decoded_size : extent.size,
                              urgent, &frame->memory, error);
    if (status == PGW_OK && extent.decoded_size)
        status = pgw_pager_obtain(store->pager, extent.size, urgent, &frame->packed, error);
    if (status != PGW_OK || absent_run(store, page, wanted, first) < count) {
        pgw_frame_destroy(frame);
        return status;
    }
    frame->page = page;
    frame->first_block = first;
    frame->block_count = count;
    frame->awaited = true;
    start_filling(frame, blocks, extent);
    if (!pgw_store_in_memory(store))
        pgw_frame_unpin(frame);
    return PGW_OK;
}

/* The pin takes it off the list that its old value chose. */
static void set_awaited(pgw_frame *frame, bool awaited)
{
    if (frame->awaited == awaited)
        return;
    pgw_frame_pin(frame);
    frame->awaited = awaited;
    pgw_frame_unpin(frame);
}

bool pgw_store_prefetch(pgw_store *store, uint64_t page, const bool *wanted, uint64_t *bytes)
{
    const pgw_frame *counted = NULL;
    pgw_status status = PGW_OK;

    if (pgw_store_in_memory(store))
        return true;
    pthread_mutex_lock(&store->pager->lock);
    for (uint32_t i = 0; i < store->blocks_per_page && status == PGW_OK; i++) {
        if (absent_run(store, page, wanted, i))
            status = load_run(store, page, wanted, i, false, NULL);

        pgw_frame *frame = slots_of_page(store, page)[i].frame;

        if (frame && frame != counted && (!wanted || wanted[i]) &&
            (frame->awaited || frame->unpaid_bytes)) {
            set_awaited(frame, true);
            *bytes += pgw_frame_charge(frame);
            counted = frame;
        }
    }
    pthread_mutex_unlock(&store->pager->lock);
    return status == PGW_OK;
}

void pgw_store_cancel_prefetch(pgw_store *store, uint64_t page)
{
    pthread_mutex_lock(&store->pager->lock);
    for (uint32_t i = 0; i < store->blocks_per_page; i++)
        if (slots_of_page(store, page)[i].frame)
            set_awaited(slots_of_page(store, page)[i].frame, false);
    pthread_mutex_unlock(&store->pager->lock);
}

static void release_locked(pgw_pin *pin, pgw_release_hint hint)
{
    pgw_slot *slots = slots_of_page(pin->store, pin->page);

    for (uint32_t i = 0; i < pin->store->blocks_per_page; i++) {
        pgw_frame *frame = slots[i].frame;

        if (!pin->blocks[i])
            continue;
        pin->blocks[i] = NULL;
        frame->dirty |= hint == PGW_RELEASE_WRITTEN;
        if (frame->pins == 1 && !frame->transferring) {
            if (hint == PGW_RELEASE_FOR_GOOD && !frame->dirty) {
                pgw_frame_destroy(frame);
                continue;
            }
            /* Writing behind means that it is clean by the time its memory is wanted. */
            if (frame->dirty && pgw_frame_likely_to_spill(frame))
                pgw_frame_write_back(frame);
        }
        pgw_frame_unpin(frame);
    }
}

void pgw_pin_release(pgw_pin *pin, pgw_release_hint hint)
{
    pthread_mutex_lock(&pin->store->pager->lock);
    release_locked(pin, hint);
    pgw_pager_shed(pin->store->pager);
    pthread_mutex_unlock(&pin->store->pager->lock);
}

/* Pins the wanted blocks that have frames. Returns the first that has none, or blocks_per_page. */
static uint32_t pin_present(pgw_pin *pin, const bool *wanted)
{
    const pgw_slot *slots = slots_of_page(pin->store, pin->page);
    uint32_t absent = pin->store->blocks_per_page;

    for (uint32_t i = pin->store->blocks_per_page; i-- > 0;) {
        if (pin->blocks[i] || (wanted && !wanted[i]))
            continue;
        if (slots[i].frame) {
            pgw_frame_pin(slots[i].frame);
            pin->blocks[i] = slots[i].bytes;
        } else {
            absent = i;
        }
    }
    return absent;
}

pgw_status pgw_pin_acquire(pgw_pin *pin, const bool *wanted, pgw_error *error)
{
    pgw_store *store = pin->store;
    pgw_status status = PGW_OK;

    memset(pin->blocks, 0, store->blocks_per_page * sizeof *pin->blocks);
    pthread_mutex_lock(&store->pager->lock);
    while (status == PGW_OK) {
        uint32_t absent = pin_present(pin, wanted);

        if (absent == store->blocks_per_page)
            break;
        status = load_run(store, pin->page, wanted, absent, true, error);
    }
    if (status != PGW_OK)
        release_locked(pin, PGW_RELEASE_UNUSED);
    pthread_mutex_unlock(&store->pager->lock);
    return status;
}

static pgw_status check_traced(pgw_frame *frame, pgw_error *error)
{
    const pgw_store *store = frame->store;
    pgw_event event =
        pgw_page_event("decode", store->kind, frame->page, frame->memory.size, now_ns());
    pgw_status status = pgw_frame_check(frame, error);

    event.failed = status != PGW_OK;
    pgw_trace_here(store->pager->engine->trace, event);
    return status;
}

static pgw_status settle_frame(pgw_frame *frame, pgw_error *error)
{
    pgw_store *store = frame->store;
    pgw_pager *pager = store->pager;
    pgw_status status;

    while (frame->transferring || frame->state == PGW_FRAME_CHECKING)
        pgw_pager_wait(pager);
    if (store->write_errno)
        return PGW_FAIL_ERRNO(error, store->write_errno, "cannot write %s", store->path);
    if (frame->state == PGW_FRAME_READY)
        return PGW_OK;

    frame->state = PGW_FRAME_CHECKING;
    pthread_mutex_unlock(&pager->lock);
    status = pager->engine->trace ? check_traced(frame, error) : pgw_frame_check(frame, error);
    pthread_mutex_lock(&pager->lock);

    frame->failed = status != PGW_OK;
    frame->state = frame->failed ? PGW_FRAME_ARRIVED : PGW_FRAME_READY;
    if (!frame->failed)
        pgw_pool_give(&pager->pool, &frame->packed);
    pthread_cond_broadcast(&pager->changed);
    return status;
}

pgw_status pgw_pin_settle(const pgw_pin *pin, pgw_error *error)
{
    pgw_store *store = pin->store;
    pgw_stats *stats = &store->pager->stats;
    pgw_status status = PGW_OK;
    uint64_t bytes = 0;

    pthread_mutex_lock(&store->pager->lock);
    for (uint32_t i = 0; i < store->blocks_per_page && status == PGW_OK; i++) {
        pgw_frame *frame = slots_of_page(store, pin->page)[i].frame;

        if (!pin->blocks[i])
            continue;
        status = settle_frame(frame, error);
        bytes += frame->unpaid_bytes;
        frame->unpaid_bytes = 0;
        frame->awaited = false;
    }
    pgw_count_read(store, bytes);
    (bytes ? stats->fetches : stats->hits)[store->kind]++;
    pthread_mutex_unlock(&store->pager->lock);
    return status;
}

uint64_t pgw_pin_frame(const pgw_pin *pin, uint32_t block, pgw_frame **frame)
{
    pgw_store *store = pin->store;

    pthread_mutex_lock(&store->pager->lock);
    *frame = slots_of_page(store, pin->page)[block].frame;

    uint32_t last = block + (*frame)->block_count - 1;
    uint32_t last_size = store->blocks[pin->page * store->blocks_per_page + last].size;

    pthread_mutex_unlock(&store->pager->lock);
    return (uint64_t)(pin->blocks[last] - pin->blocks[block]) +
           round_up(last_size, PGW_BLOCK_ALIGN);
}

void pgw_pin_exempt(const pgw_pin *pin, int change)
{
    pgw_pager *pager = pin->store->pager;

    if (pgw_store_in_memory(pin->store))
        return; /* its memory does not come back with its release, so none may be lent against it */
    pthread_mutex_lock(&pager->lock);
    for (uint32_t i = 0; i < pin->store->blocks_per_page; i++) {
        pgw_frame *frame = slots_of_page(pin->store, pin->page)[i].frame;

        if (!pin->blocks[i])
            continue;
        if (change > 0 && frame->exemptions++ == 0)
            pager->engine->retained_bytes += pgw_frame_charge(frame);
        if (change < 0 && --frame->exemptions == 0)
            pager->engine->retained_bytes -= pgw_frame_charge(frame);
    }
    pthread_mutex_unlock(&pager->lock);
}
