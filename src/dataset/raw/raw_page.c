#include "dataset/raw/raw_page.h"

#include "dataset/raw/refusals.h"

#include <math.h>

void pgw_count_entries(const pgw_raw_page *page, uint64_t *entries)
{
    if (page->shape.csr) {
        for (uint64_t i = 0; i < page->shape.present; i++)
            entries[page->host.indices[i]]++;
    } else if (page->shape.present == (uint64_t)page->shape.rows * page->shape.width) {
        for (uint32_t feature = 0; feature < page->shape.width; feature++)
            entries[feature] += page->shape.rows;
    } else {
        for (size_t row = 0; row < page->shape.rows; row++)
            for (size_t feature = 0; feature < page->shape.width; feature++)
                entries[feature] += !isnan(page->host.values[row * page->shape.width + feature]);
    }
}

pgw_status pgw_raw_page_encode_on_device(const pgw_raw_page *page, uint8_t **block, void *head,
                                         pgw_error *error)
{
    uint64_t bytes = pgw_shape_bytes(&page->shape);

    if (bytes > PGW_PAGE_BYTES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, PGW_PAGE_TOO_LARGE);
    PGW_TRY(pgw_device_reserve(page->engine, block, round_up(bytes, PGW_BLOCK_ALIGN), 1,
                               "a page of the source", error));
    return pgw_staging_encode(page->device.staging, page->device.view, page->shape.rows,
                              (uint32_t)page->shape.present, *block, head, error);
}

pgw_status pgw_widen_entries(const pgw_raw_page *page, pgw_table *table, pgw_error *error)
{
    table->features = page->shape.features;
    return pgw_grow(page->engine, &table->entries, table->features, sizeof(uint64_t),
                    "counting each feature's values", error);
}

pgw_status pgw_collect_entries(const pgw_raw_page *page, pgw_table *table, pgw_error *error)
{
    if (!page->shape.on_device)
        return PGW_OK;
    PGW_TRY(pgw_widen_entries(page, table, error));
    return pgw_staging_collect(page->device.staging, table->features, table->entries, error);
}
