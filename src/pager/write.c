/* Appending pages to a store. Writes overlap with the building of later pages. */
#include "pager/frame.h"

#include <stdlib.h>

typedef struct draft_request {
    pgw_pager *pager;
    uint64_t size;
    pgw_buffer *memory;
} draft_request;

static pgw_status try_obtain(void *context, pgw_error *error)
{
    const draft_request *wanted = context;

    pthread_mutex_lock(&wanted->pager->lock);

    pgw_status status = pgw_pager_obtain(wanted->pager, wanted->size, true, wanted->memory, error);

    pthread_mutex_unlock(&wanted->pager->lock);
    return status;
}

pgw_status pgw_draft_create(pgw_store *store, uint64_t capacity, pgw_frame **draft, uint8_t **bytes,
                            pgw_error *error)
{
    pgw_status status;

    *draft = NULL;
    if (capacity > PGW_PAGE_BYTES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "a page would be 2 GiB or more: use fewer page rows");
    PGW_TRY(pgw_frame_create(store, draft, error));
    status = pgw_await_memory(
        pgw_store_engine(store), try_obtain,
        &(draft_request){store->pager, round_up(capacity, PGW_IO_ALIGN), &(*draft)->memory}, error);
    *bytes = (*draft)->memory.bytes;
    (*draft)->index = calloc(store->blocks_per_page, sizeof(pgw_block));
    if (!(*draft)->index)
        status = PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a page");
    if (status != PGW_OK)
        pgw_draft_discard(pgw_steal(draft));
    return status;
}

void pgw_draft_discard(pgw_frame *draft)
{
    if (!draft)
        return;

    pgw_pager *pager = draft->store->pager;

    pthread_mutex_lock(&pager->lock);
    pgw_frame_destroy(draft);
    pthread_mutex_unlock(&pager->lock);
}

static void enter_in_index(pgw_frame *draft)
{
    pgw_store *store = draft->store;
    pgw_block *blocks = &store->blocks[store->pages * store->blocks_per_page];

    for (uint32_t i = 0; i < store->blocks_per_page; i++) {
        blocks[i] = draft->index[i];
        blocks[i].offset += store->file_bytes;
        store->decoded_bytes += blocks[i].size;
    }
    store->file_bytes = pgw_block_end(&blocks[store->blocks_per_page - 1], true);
    free(draft->index);
    draft->index = NULL;
    draft->page = store->pages++;
    draft->block_count = store->blocks_per_page;
    draft->state = PGW_FRAME_ARRIVED;
    pgw_frame_attach(draft, 0);
}

pgw_status pgw_draft_append(pgw_frame *draft, pgw_error *error)
{
    pgw_store *store = draft->store;
    pgw_pager *pager = store->pager;
    uint64_t offset = store->file_bytes;
    pgw_status status = pgw_store_reserve_next(store, error);

    pthread_mutex_lock(&pager->lock);
    while (pager->writing_bytes > pgw_pager_queue_bytes(pager->engine))
        pgw_pager_wait(pager);
    if (store->write_errno)
        status = PGW_FAIL_ERRNO(error, store->write_errno, "cannot write %s", store->path);
    if (status == PGW_OK) {
        enter_in_index(draft);
        if (!pgw_store_in_memory(store)) {
            draft->dirty = store->writes_late;
            if (!draft->dirty)
                pgw_frame_transfer(draft, true, offset, store->file_bytes - offset);
            pgw_frame_unpin(draft);
        }
    } else {
        pgw_frame_destroy(draft);
    }
    pthread_mutex_unlock(&pager->lock);
    return status;
}

pgw_status pgw_store_add_absent(pgw_store *store, const uint32_t *sizes, pgw_error *error)
{
    uint32_t count = store->blocks_per_page;

    PGW_TRY(pgw_store_reserve_next(store, error));
    pthread_mutex_lock(&store->pager->lock);
    for (uint32_t i = 0; i < count; i++) {
        pgw_block *block = &store->blocks[store->pages * count + i];

        *block =
            (pgw_block){.offset = store->file_bytes, .stored_size = sizes[i], .size = sizes[i]};
        store->file_bytes = pgw_block_end(block, i + 1 == count);
        store->decoded_bytes += sizes[i];
    }
    store->pages++;
    pthread_mutex_unlock(&store->pager->lock);
    return PGW_OK;
}

pgw_status pgw_store_flush(pgw_store *store, bool durable, pgw_error *error)
{
    pthread_mutex_lock(&store->pager->lock);
    while (store->transfers > 0)
        pgw_pager_wait(store->pager);
    int code = store->write_errno;
    pthread_mutex_unlock(&store->pager->lock);

    if (!code && durable)
        code = pgw_striped_sync(&store->file);
    return code ? PGW_FAIL_ERRNO(error, code, "cannot write %s", store->path) : PGW_OK;
}
