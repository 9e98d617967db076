/* The device memory in which a page builder checks rows and fills its page. */
#ifndef PGW_DATASET_RAW_STAGING_H
#define PGW_DATASET_RAW_STAGING_H

#include "device/staging.h"
#include "pager/tier.h"

#define PGW_PIECES_MAX 128

/* Device memory that keeps its contents as it grows. */
typedef struct pgw_words {
    uint32_t *words;
    uint64_t capacity;
} pgw_words;

typedef struct pgw_staging {
    pgw_engine *engine;
    pgw_stream stream;

    /* The page being filled. */
    pgw_words values;
    pgw_words offsets;
    pgw_words indices;
    uint64_t full_words; /* the values of a full page, past which these grow only if they must */

    /* The rows that were packed last, on the device; and their offsets and widths on the host. */
    uint32_t *packed_offsets;
    uint32_t *packed_entries;
    uint32_t *row_offsets;
    const uint32_t *row_widths;

    /* The values of each feature that are not yet collected: `dense_rows`, plus its `entries`. */
    unsigned long long *entries;
    uint64_t dense_rows;

    void *findings;
} pgw_staging;

PGW_CHECKED pgw_status pgw_staging_open(pgw_engine *engine, pgw_staging **staging,
                                        pgw_error *error);
void pgw_staging_close(pgw_staging *staging);

/*
 * Makes sorted CSR of the values that are present, which serves until the next call. `*fault` is as
 * in pgw_staging_kernels.pack.
 */
PGW_CHECKED pgw_status pgw_staging_pack(pgw_staging *staging, pgw_loose_rows rows,
                                        pgw_sparse *packed, unsigned long long *fault,
                                        pgw_error *error);

/* Fills in the results of pieces, which are on the host. `rows.width` is the number of features. */
PGW_CHECKED pgw_status pgw_staging_survey(pgw_staging *staging, pgw_sparse rows, pgw_piece *pieces,
                                          uint32_t count, bool counts_entries, pgw_error *error);

/* Likewise. */
PGW_CHECKED pgw_status pgw_staging_check_codes(pgw_staging *staging, pgw_sparse rows,
                                               uint32_t row_count, pgw_code_check *checks,
                                               uint32_t count, pgw_error *error);

/* Adds to `entries` what the surveys have counted since the last call. */
PGW_CHECKED pgw_status pgw_staging_collect(pgw_staging *staging, uint32_t features,
                                           uint64_t *entries, pgw_error *error);

/* Copies a piece, which is `count` rows from `first` on, to the page after its `page_rows` rows. */
PGW_CHECKED pgw_status pgw_staging_append(pgw_staging *staging, pgw_sparse rows,
                                          const pgw_piece *piece, uint32_t first, uint32_t count,
                                          uint32_t page_rows, pgw_error *error);

/* As pgw_sparse_encode, with zeros up to PGW_BLOCK_ALIGN. The host gets the header in `head`. */
PGW_CHECKED pgw_status pgw_staging_encode(pgw_staging *staging, pgw_sparse source, uint32_t rows,
                                          uint32_t entries, uint8_t *block, void *head,
                                          pgw_error *error);

#endif
