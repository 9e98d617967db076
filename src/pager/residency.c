/*
 * Which frames stay in memory.
 *
 * Training scans the same pages in a cycle, so recency says nothing. Instead every page has a fixed
 * priority, and the unpinned frame of worst priority is evicted. Memory therefore settles on the
 * pages of best priority, however much of it there is and however that changes, and the rest stream
 * through a few buffers. Priorities step by the golden ratio, so the best n are evenly spread for
 * every n, and the disk has work while resident pages are processed.
 */
#include "pager/frame.h"

#include <inttypes.h>

bool pgw_frame_likely_to_spill(const pgw_frame *frame)
{
    return pgw_priority_of(frame->page) >= frame->store->spill_priority;
}

uint64_t pgw_pager_queue_bytes(const pgw_engine *engine)
{
    /* What is queued is not resident, so it takes a small share; many cores drain it faster. */
    return MIN(engine->options.memory_bytes / 8, MAX(32, 8 * engine->options.threads) * MIB);
}

pgw_eviction_class pgw_class_of(const pgw_store *store, bool awaited, bool compressed)
{
    if (store->watchers == 0 && !store->favored)
        return store->kind == PGW_KIND_STATE ? PGW_CLASS_UNWATCHED_STATE : PGW_CLASS_UNWATCHED;
    if (awaited)
        return PGW_CLASS_AWAITED;
    if (store->favored)
        return PGW_CLASS_FAVORED;
    if (store->kind == PGW_KIND_STATE)
        return PGW_CLASS_STATE;
    if (compressed)
        return PGW_CLASS_COMPRESSED;
    return store->kind == PGW_KIND_METADATA ? PGW_CLASS_METADATA : PGW_CLASS_WATCHED;
}

static pgw_eviction_class class_of(const pgw_frame *frame)
{
    const pgw_store *store = frame->store;

    return pgw_class_of(store, frame->awaited, store->file_bytes < store->decoded_bytes / 4);
}

static pgw_frame *choose_victim(pgw_pager *pager)
{
    pgw_frame *victim = NULL;
    uint32_t worst = 0;

    for (pgw_store *store = pager->stores; store; store = store->next) {
        pgw_frame *frame = pgw_eviction_worst(&store->unpinned);
        uint32_t score =
            frame ? class_of(frame) * (PGW_PRIORITIES + 1) + store->unpinned.worst + 1 : 0;

        if (score > worst) {
            worst = score;
            victim = frame;
        }
    }
    return victim;
}

void pgw_pager_wait(pgw_pager *pager)
{
    if (pager->waiters++ == 0)
        pager->stalled_since_ns = now_ns();
    pthread_cond_wait(&pager->changed, &pager->lock);
    if (--pager->waiters > 0)
        return;

    pgw_event stall = {.name = "stall", .start_ns = pager->stalled_since_ns, .end_ns = now_ns()};

    pager->stats.stall_ns += stall.end_ns - stall.start_ns;
    if (pager->engine->trace)
        pgw_trace_apart(pager->engine->trace, stall);
}

static void evict(pgw_frame *frame)
{
    pgw_store *store = frame->store;

    if (!frame->awaited)
        store->spill_priority = MIN(store->spill_priority, pgw_priority_of(frame->page));
    pgw_frame_pin(frame);
    if (frame->dirty) {
        pgw_frame_write_back(frame);
        pgw_frame_unpin(frame);
    } else {
        pgw_frame_destroy(frame);
    }
}

/* Frames stay pinned for the device's copies until someone sees that those have run. */
static bool drain_copies(pgw_pager *pager)
{
    if (!pager->engine->tier)
        return false;
    pthread_mutex_unlock(&pager->lock);
    bool drained = pager->engine->tier_hooks->drain(pager->engine->tier);
    pthread_mutex_lock(&pager->lock);
    return drained;
}

/*
 * Takes one step toward freeing `bytes`; false if none is left. Up to `spare_bytes` of spares are
 * kept while there are frames to evict, as the next request is likely to fit one.
 */
static bool make_room(pgw_pager *pager, uint64_t bytes, uint64_t spare_bytes, bool urgent)
{
    if (pager->pool.spare_bytes > spare_bytes)
        return pgw_pool_trim(&pager->pool);

    pgw_frame *victim = choose_victim(pager);
    bool awaited = victim && class_of(victim) == PGW_CLASS_AWAITED;
    /* Frames that are being written will soon be free, so no more than needed join them. */
    bool writes_suffice = pager->writing_bytes >= MAX(bytes, pgw_pager_queue_bytes(pager->engine));

    if (!victim || awaited || (victim->dirty && writes_suffice)) {
        if (pgw_pool_trim(&pager->pool))
            return true;
        if (pager->writing_bytes > 0 || (urgent && !victim && pager->transfers > 0)) {
            pgw_pager_wait(pager);
            return true;
        }
        if (!urgent || !victim)
            return urgent && drain_copies(pager);
    }
    evict(victim);
    return true;
}

pgw_status pgw_pager_obtain(pgw_pager *pager, uint64_t size, bool urgent, pgw_buffer *buffer,
                            pgw_error *error)
{
    pgw_engine *engine = pager->engine;
    uint64_t spare_bytes = size + MIN(engine->options.memory_bytes / 64, 4 * MIB);
    pgw_status status;

    do
        status = pgw_pool_take(&pager->pool, size, 0, buffer);
    while (status == PGW_ERR_BUDGET && make_room(pager, size, spare_bytes, urgent));
    if (status == PGW_ERR_BUDGET && urgent)
        status = pgw_pool_take(&pager->pool, size, engine->retained_bytes, buffer);

    if (status == PGW_ERR_BUDGET) {
        pgw_describe_lack("memory", engine->options.memory_bytes, "pages", error);
        return status;
    }
    if (status != PGW_OK)
        return PGW_FAIL(error, status, "the system has no %" PRIu64 " bytes for a page", size);
    return PGW_OK;
}

void pgw_pager_shed(pgw_pager *pager)
{
    pgw_engine *engine = pager->engine;

    while (engine->used_bytes > engine->options.memory_bytes + engine->retained_bytes &&
           make_room(pager, 0, 0, false))
        continue;
}

bool pgw_pager_reclaim(pgw_engine *engine, uint64_t bytes)
{
    pgw_pager *pager = engine->pager;
    bool charged;

    if (engine->tier && bytes > pgw_available(engine))
        engine->tier_hooks->drain(engine->tier);
    if (bytes > pgw_available(engine))
        return false;
    pthread_mutex_lock(&pager->lock);
    do
        charged = pgw_budget_try_charge(engine, bytes, 0);
    while (!charged && make_room(pager, bytes, 0, true));
    pthread_mutex_unlock(&pager->lock);
    return charged || pgw_budget_try_charge(engine, bytes, engine->retained_bytes);
}

void pgw_store_watch(pgw_store *store, int change)
{
    store->watchers += (uint32_t)change;
}
