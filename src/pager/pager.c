/* The pager and its stores: making and ending them. */
#include "pager/frame.h"

#include <fcntl.h>
#include <stdlib.h>

pgw_status pgw_pager_create(pgw_engine *engine, pgw_io_backend *backend, pgw_error *error)
{
    pgw_pager *pager = calloc(1, sizeof *pager);

    if (!pager) {
        backend->destroy(backend);
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for the pager");
    }
    pager->engine = engine;
    pager->backend = backend;
    pager->stats.io = backend->kind;
    pager->stats.direct = true;
    pager->pool.engine = engine;
    pthread_mutex_init(&pager->lock, NULL);
    pthread_cond_init(&pager->changed, NULL);
    engine->pager = pager;
    engine->reclaim = pgw_pager_reclaim;
    return PGW_OK;
}

void pgw_pager_destroy(pgw_pager *pager)
{
    if (!pager)
        return;
    if (pager->backend)
        pager->backend->destroy(pager->backend);
    while (pgw_pool_trim(&pager->pool))
        continue;
    pgw_pool_close_arena(&pager->pool);
    pthread_cond_destroy(&pager->changed);
    pthread_mutex_destroy(&pager->lock);
    free(pager);
}

/* Lets go of the lock, which the back end's threads may want before they end. */
static void rest_if_idle_and_unlock(pgw_pager *pager)
{
    pgw_io_backend *idle = pager->may_rest && !pager->stores ? pager->backend : NULL;

    if (idle) {
        pager->stats.direct &= !idle->buffered;
        pager->backend = NULL;
        pgw_pool_close_arena(&pager->pool);
    }
    pthread_mutex_unlock(&pager->lock);
    if (idle)
        idle->destroy(idle);
}

void pgw_pager_allow_rest(pgw_pager *pager)
{
    pthread_mutex_lock(&pager->lock);
    pager->may_rest = true;
    rest_if_idle_and_unlock(pager);
}

/* Adds a store to the pager, which wakes if it was resting. */
static pgw_status enlist(pgw_pager *pager, pgw_store *store, pgw_error *error)
{
    pgw_status status = PGW_OK;

    pthread_mutex_lock(&pager->lock);
    if (!pager->backend)
        status = pgw_io_backend_open(pager->engine->options.io, &pager->backend, error);
    if (status == PGW_OK) {
        if (store->file.opened > 1 && pager->backend->widen)
            pager->backend->widen(pager->backend, store->file.opened);
        pager->stats.io = pager->backend->kind;
        store->next = pager->stores;
        pager->stores = store;
    }
    pthread_mutex_unlock(&pager->lock);
    return status;
}

void pgw_pager_stats(pgw_pager *pager, pgw_stats *stats)
{
    pthread_mutex_lock(&pager->lock);
    *stats = pager->stats;
    if (pager->backend && pager->backend->buffered)
        stats->direct = false;
    pthread_mutex_unlock(&pager->lock);
}

pgw_status pgw_store_create(pgw_engine *engine, const pgw_striped_file *file, const char *path,
                            pgw_kind kind, uint32_t blocks_per_page, pgw_store **store,
                            pgw_error *error)
{
    pgw_pager *pager = engine->pager;
    pgw_status status = pgw_alloc(engine, store, 1, sizeof **store, "the page index", error);

    if (status == PGW_OK) {
        **store = (pgw_store){.pager = pager,
                              .references = 1,
                              .kind = kind,
                              .file = *file,
                              .blocks_per_page = blocks_per_page,
                              .spill_priority = UINT32_MAX};
        status = pgw_copy_text(engine, &(*store)->path, path, error);
    }
    if (status == PGW_OK)
        status = enlist(pager, *store, error);
    if (status != PGW_OK) {
        pgw_striped_close(file);
        pgw_free(*store ? (*store)->path : NULL);
        pgw_free(*store);
        *store = NULL;
        return status;
    }
    for (uint32_t piece = 0; piece < file->opened; piece++)
        if (fcntl(file->fds[piece], F_SETFL, O_DIRECT) != 0)
            pager->backend->buffered = true;
    return PGW_OK;
}

void pgw_store_retain(pgw_store *store)
{
    store->references++;
}

static void forget_locked(pgw_store *store)
{
    while (store->transfers > 0)
        pgw_pager_wait(store->pager);
    for (pgw_frame *frame; (frame = pgw_eviction_worst(&store->unpinned));) {
        pgw_frame_pin(frame);
        pgw_frame_destroy(frame);
    }
    while (pgw_pool_trim(&store->pager->pool))
        continue;
}

void pgw_store_forget(pgw_store *store)
{
    pthread_mutex_lock(&store->pager->lock);
    forget_locked(store);
    pthread_mutex_unlock(&store->pager->lock);
}

void pgw_store_release(pgw_store *store)
{
    if (!store || atomic_fetch_sub(&store->references, 1) > 1)
        return;

    pgw_pager *pager = store->pager;
    pgw_store **link = &pager->stores;

    if (store->on_device)
        pager->engine->tier_hooks->forget(store);
    pthread_mutex_lock(&pager->lock);
    for (uint64_t i = 0; pgw_store_in_memory(store) && i < store->pages * store->blocks_per_page;
         i++)
        if (store->slots[i].frame)
            pgw_frame_destroy(store->slots[i].frame);
    forget_locked(store);
    while (*link != store)
        link = &(*link)->next;
    *link = store->next;
    rest_if_idle_and_unlock(pager);

    pgw_striped_close(&store->file);
    if (store->close_context)
        store->close_context(store->context);
    pgw_free(store->blocks);
    pgw_free(store->path);
    pgw_free(store);
}

pgw_status pgw_store_reserve(pgw_store *store, uint64_t pages, pgw_error *error)
{
    uint64_t page_bytes = store->blocks_per_page * (sizeof(pgw_block) + sizeof(pgw_slot));
    uint64_t used = store->pages * store->blocks_per_page;
    pgw_block *old = store->blocks;
    pgw_block *blocks;

    /* Allocating may evict, which needs both the lock and the old slots. */
    PGW_TRY(pgw_alloc(store->pager->engine, &blocks, pages, page_bytes, "the page index", error));

    pgw_slot *slots = (pgw_slot *)(blocks + pages * store->blocks_per_page);

    pthread_mutex_lock(&store->pager->lock);
    if (used) {
        memcpy(blocks, store->blocks, used * sizeof *blocks);
        memcpy(slots, store->slots, used * sizeof *slots);
    }
    store->blocks = blocks;
    store->slots = slots;
    store->page_capacity = pages;
    pthread_mutex_unlock(&store->pager->lock);
    pgw_free(old);
    return PGW_OK;
}

pgw_status pgw_store_reserve_next(pgw_store *store, pgw_error *error)
{
    return store->pages < store->page_capacity
               ? PGW_OK
               : pgw_store_reserve(store, 2 * store->pages + 1, error);
}

bool pgw_store_is_blank(pgw_store *store, uint64_t page)
{
    if (store->kind != PGW_KIND_STATE)
        return false;
    pthread_mutex_lock(&store->pager->lock);
    bool blank = store->blocks[page].stored_size == 0 && !store->slots[page].frame;
    pthread_mutex_unlock(&store->pager->lock);
    return blank;
}

void pgw_store_disown(pgw_store *store, uint64_t page)
{
    pthread_mutex_lock(&store->pager->lock);
    if (store->kind == PGW_KIND_STATE && !store->slots[page].frame)
        store->blocks[page].stored_size = 0;
    pthread_mutex_unlock(&store->pager->lock);
}
