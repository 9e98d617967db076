/* What becomes of each raw page of a first pass, or of an amendment. */
#ifndef PGW_DATASET_BUILD_PAGE_WRITER_H
#define PGW_DATASET_BUILD_PAGE_WRITER_H

#include "dataset/binning/page_binner.h"
#include "dataset/raw/page_queue.h"

/* How raw values reach the binning. It is chosen when the first page is full. */
typedef enum pgw_route {
    PGW_ROUTE_NONE,     /* as yet; an amendment has no values */
    PGW_ROUTE_STORED,   /* through raw pages, in the cache or in scratch */
    PGW_ROUTE_DIRECT,   /* at once, since the cuts are known */
    PGW_ROUTE_REPLAYED, /* in later passes over the source */
} pgw_route;

/* The caller sets the first group of members and zeroes the rest. */
typedef struct pgw_page_writer {
    const pgw_build_options *options;
    const pgw_change *change;
    pgw_dataset *dataset; /* gets the pages */
    pgw_table *table;     /* the dataset's, which gets their rows; NULL in an amendment */

    pgw_page_set *sets[PGW_PAGED_PARTS]; /* those of the dataset's that it writes itself */
    pgw_route route;
    pgw_kind kind;           /* of the binned pages; chosen with the route */
    pgw_recodings recodings; /* of features, unless the raw pages have taken them */
    uint8_t *device_block;   /* of the stored route: a raw page on its way to the store */
    pgw_page_queue queue;    /* of the direct route, as is the next */
    pgw_page_binner *binner;
} pgw_page_writer;

/* Comes before the first page, and chooses the route. */
PGW_CHECKED pgw_status pgw_page_writer_begin(pgw_page_writer *writer, const pgw_raw_page *page,
                                             bool can_replay, pgw_error *error);
/* `found` is NULL, or has the names whose numbers the page holds. */
PGW_CHECKED pgw_status pgw_page_writer_add(pgw_page_writer *writer, const pgw_raw_page *page,
                                           const pgw_schema *found, pgw_error *error);
/* The sink of an amendment's pages. */
PGW_CHECKED pgw_status pgw_page_writer_add_fields(void *writer, const pgw_raw_page *page,
                                                  pgw_error *error);
/* Gives the table the last page's features, and a rank without rows empty pages for its fields. */
PGW_CHECKED pgw_status pgw_page_writer_widen(pgw_page_writer *writer, const pgw_raw_page *last,
                                             pgw_error *error);
/* Gives the fields that were written their totals, and waits until all pages can be read. */
PGW_CHECKED pgw_status pgw_page_writer_end(pgw_page_writer *writer, const pgw_page_fields *fields,
                                           pgw_error *error);
/* Writes the raw pages again, as `edit` changes them, once it has ended. */
PGW_CHECKED pgw_status pgw_page_writer_rewrite(pgw_page_writer *writer, pgw_page_editor *edit,
                                               void *context, const char *stage, pgw_error *error);
/* Abandons the pages that are under way. */
void pgw_page_writer_clear(pgw_page_writer *writer);

/* The memory that a raw page takes in a queue, as a feed that cannot be walked. */
pgw_feed pgw_describe_held_pages(const pgw_engine *engine, bool values_on_device, uint32_t rows,
                                 uint64_t bytes);

#endif
