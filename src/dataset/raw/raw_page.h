/* A page of rows that have been checked, as the page builder hands it on. */
#ifndef PGW_DATASET_RAW_RAW_PAGE_H
#define PGW_DATASET_RAW_RAW_PAGE_H

#include "dataset/raw/device_values.h"
#include "dataset/raw/fields.h"
#include "dataset/raw/host_values.h"

typedef struct pgw_raw_page {
    pgw_engine *engine;
    pgw_page_shape shape;
    pgw_page_fields fields;
    pgw_host_values host;
    pgw_device_values device; /* in place of `host`, if shape.on_device */
} pgw_raw_page;

/* Of a page on the host, as is the next. */
static inline pgw_sparse pgw_raw_page_values(const pgw_raw_page *page)
{
    return (pgw_sparse){page->shape.width, page->shape.csr ? page->host.offsets : NULL,
                        page->host.indices, page->host.values};
}

/* Adds each feature's values to `entries`. */
void pgw_count_entries(const pgw_raw_page *page, uint64_t *entries);

/* Makes the page a SparsePage in `*block`, which is from pgw_device_reserve and grows. */
PGW_CHECKED pgw_status pgw_raw_page_encode_on_device(const pgw_raw_page *page, uint8_t **block,
                                                     void *head, pgw_error *error);

/* Adds to the table's entries the values that a device has surveyed since the last call. */
PGW_CHECKED pgw_status pgw_collect_entries(const pgw_raw_page *page, pgw_table *table,
                                           pgw_error *error);
/* Gives the table, and its entries, the features of all pages so far. */
PGW_CHECKED pgw_status pgw_widen_entries(const pgw_raw_page *page, pgw_table *table,
                                         pgw_error *error);

#endif
