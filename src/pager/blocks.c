/* A store's index: where its blocks lie in the file, and what they take in memory. */
#include "pager/frame.h"

#include <inttypes.h>

pgw_engine *pgw_store_engine(const pgw_store *store)
{
    return store->pager->engine;
}

uint64_t pgw_block_checksum(const pgw_block *block, const uint8_t *bytes, bool last_of_page)
{
    return pgw_hash(bytes, pgw_block_end(block, last_of_page) - block->offset, 0);
}

pgw_extent pgw_run_extent(const pgw_block *blocks, uint32_t count)
{
    const pgw_block *last = &blocks[count - 1];
    uint64_t offset = blocks->offset / PGW_IO_ALIGN * PGW_IO_ALIGN;
    uint64_t end = last->offset + (last->stored_size ? last->stored_size : last->size);
    uint64_t decoded_size = 0;
    bool compressed = false;

    for (uint32_t i = 0; i < count; i++) {
        decoded_size += round_up(blocks[i].size, PGW_BLOCK_ALIGN);
        compressed |= blocks[i].stored_size && blocks[i].stored_size < blocks[i].size;
    }
    return (pgw_extent){offset, round_up(end, PGW_IO_ALIGN) - offset,
                        compressed ? round_up(decoded_size, PGW_IO_ALIGN) : 0};
}

/* Adds the page to the store's totals. */
static bool page_is_laid_out(pgw_store *store, uint64_t page)
{
    uint64_t *offset = &store->file_bytes;
    const pgw_block *blocks = &store->blocks[page * store->blocks_per_page];
    uint64_t size = 0;

    for (uint32_t i = 0; i < store->blocks_per_page; i++) {
        if (blocks[i].offset != *offset || blocks[i].stored_size == 0 ||
            blocks[i].stored_size > blocks[i].size)
            return false;
        *offset = pgw_block_end(&blocks[i], i + 1 == store->blocks_per_page);
        size += blocks[i].size;
    }
    store->decoded_bytes += size;
    return size <= PGW_PAGE_BYTES_MAX;
}

pgw_status pgw_store_load_index(pgw_store *store, uint64_t pages, pgw_error *error)
{
    for (uint64_t page = 0; page < pages; page++)
        if (!page_is_laid_out(store, page))
            return PGW_FAIL(error, PGW_ERR_DAMAGED,
                            "the index of %s is damaged: page %" PRIu64 " is malformed",
                            store->path, page);
    store->pages = pages;
    return PGW_OK;
}

void pgw_store_add_zeros(pgw_store *store, uint32_t size)
{
    /* Another thread may be weighing the store's earlier pages for eviction. */
    pthread_mutex_lock(&store->pager->lock);
    store->blocks[store->pages++] = (pgw_block){.offset = store->file_bytes, .size = size};
    store->file_bytes += round_up(size, PGW_IO_ALIGN);
    pthread_mutex_unlock(&store->pager->lock);
}

uint64_t pgw_store_page_bytes(const pgw_store *store, uint64_t page)
{
    const pgw_block *blocks = &store->blocks[page * store->blocks_per_page];
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < store->blocks_per_page; i++)
        bytes += round_up(blocks[i].size, PGW_BLOCK_ALIGN);
    return bytes;
}

static pgw_extent page_extent(const pgw_store *store, uint64_t page)
{
    return pgw_run_extent(&store->blocks[page * store->blocks_per_page], store->blocks_per_page);
}

uint64_t pgw_store_resident_bytes(const pgw_store *store, uint64_t page)
{
    pgw_extent extent = page_extent(store, page);

    return pgw_buffer_charge(MAX(extent.size, extent.decoded_size));
}

uint64_t pgw_store_loading_bytes(const pgw_store *store, uint64_t page)
{
    pgw_extent extent = page_extent(store, page);

    return pgw_buffer_charge(extent.size) + pgw_buffer_charge(extent.decoded_size);
}
