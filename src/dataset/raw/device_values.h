/*
 * The values of the page being filled, where batches have them on the device. Where the pages of a
 * run of rows will end is planned first, so that one kernel checks, counts and hashes the pieces of
 * many pages. A dense page that lies whole in a batch is handed on where it is.
 */
#ifndef PGW_DATASET_RAW_DEVICE_VALUES_H
#define PGW_DATASET_RAW_DEVICE_VALUES_H

#include "dataset/raw/shape.h"
#include "dataset/raw/staging.h"

typedef struct pgw_device_values {
    pgw_engine *engine;
    pgw_staging *staging;
    pgw_sparse view;
    bool borrowed; /* the values lie in the batch, and outlive the page */
    uint64_t hash; /* of them */
} pgw_device_values;

/* Rows of a batch in the form of the page being filled: dense, or packed as CSR. */
typedef struct pgw_slice {
    const pgw_plain_batch *batch;
    uint64_t first; /* in the batch */
    uint32_t rows;
    pgw_sparse values;
} pgw_slice;

/* The rows of a slice that go to one page. */
typedef struct pgw_segment {
    uint32_t first;
    uint32_t rows;
    uint32_t width; /* of the page, with them */
    bool ends_page;
} pgw_segment;

typedef struct pgw_page_plan {
    uint32_t count;
    pgw_segment segments[PGW_PIECES_MAX];
    pgw_piece pieces[PGW_PIECES_MAX];
} pgw_page_plan;

/* Readies the page for a batch whose shape has been checked. */
PGW_CHECKED pgw_status pgw_device_values_begin(pgw_device_values *device, pgw_page_shape *shape,
                                               const pgw_plain_batch *batch, pgw_error *error);
/* Packs a slice for a CSR page. */
PGW_CHECKED pgw_status pgw_device_values_pack(pgw_device_values *device, pgw_slice *rows,
                                              pgw_error *error);
/* Refuses a value that is no code of its category. If `counts`, the schema gains unnamed codes. */
PGW_CHECKED pgw_status pgw_device_values_check_codes(pgw_device_values *device, pgw_schema *schema,
                                                     bool counts, const pgw_slice *rows,
                                                     pgw_error *error);
/* Plans pages from the row `*first` on, and moves that past them. The pieces await a survey. */
PGW_CHECKED pgw_status pgw_device_values_plan(const pgw_device_values *device, pgw_page_shape shape,
                                              uint64_t last_qid, const pgw_slice *rows,
                                              uint32_t *first, pgw_page_plan *made,
                                              pgw_error *error);
/* Adds a surveyed piece. Keeps the shape's width and count of values, and leaves its rows. */
PGW_CHECKED pgw_status pgw_device_values_add(pgw_device_values *device, pgw_page_shape *shape,
                                             const pgw_slice *rows, const pgw_segment *taken,
                                             const pgw_piece *piece, pgw_error *error);

#endif
