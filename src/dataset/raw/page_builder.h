/*
 * Making raw pages: the page builder checks plain batches, and cuts them into pages.
 *
 * The page being filled has four parts, each with its own state: its shape, its fields, and its
 * values on the host or on the device. The builder drives them, and none knows it.
 *
 * 1. Where a page ends depends only on the rows in it: never on how they were batched or on the
 *    budget, and never inside a query group.
 * 2. A page that is handed on has no infinite value, no repeated feature and no bad code or field.
 * 3. It lasts until its sink returns; if its values are borrowed, those last until `end_loan`.
 */
#ifndef PGW_DATASET_RAW_PAGE_BUILDER_H
#define PGW_DATASET_RAW_PAGE_BUILDER_H

#include "dataset/raw/raw_page.h"

typedef struct pgw_page_sink {
    pgw_status (*take)(void *context, const pgw_raw_page *page, pgw_error *error);
    /* Unless NULL, called before the values of borrowed pages go back to their batch. */
    pgw_status (*end_loan)(void *context, pgw_error *error);
    void *context;
} pgw_page_sink;

typedef struct pgw_page_builder {
    pgw_raw_page page;
    pgw_page_sink sink;

    /* The caller may set these before any batch. */
    pgw_schema *schema;     /* unless NULL, values and labels are checked against its codes */
    bool counts_categories; /* and those without names are counted in it */
    bool counts_entries;    /* on a device, for pgw_collect_entries */
} pgw_page_builder;

/* `page_rows` is 0 for the default. */
pgw_page_builder pgw_page_builder_of(pgw_engine *engine, uint32_t page_rows, pgw_page_sink sink);
PGW_CHECKED pgw_status pgw_page_builder_add(pgw_page_builder *builder, const pgw_plain_batch *batch,
                                            pgw_error *error);
/* Hands on the last page, and clears the builder. */
PGW_CHECKED pgw_status pgw_page_builder_end(pgw_page_builder *builder, pgw_error *error);
/* Frees what pages were staged in. The shape and the fields still describe all the rows. */
void pgw_page_builder_clear(pgw_page_builder *builder);

#endif
