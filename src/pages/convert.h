/* The binned kinds behind one face: their blocks, and making any kind of page from any other. */
#ifndef PGW_PAGES_CONVERT_H
#define PGW_PAGES_CONVERT_H

#include "pages/ghist.h"

#define PGW_SPARSE_THRESHOLD 0.2

/* What the pager's users need to know of a binned kind. */
typedef struct pgw_layout {
    uint32_t (*blocks)(const pgw_binning *binning); /* in every page; at least 1 */
    /* Flags the blocks that hold any of the flagged features. */
    void (*select)(const pgw_binning *binning, const bool *features, bool *blocks);
    /* Whether every accessor and kernel can read the block without leaving it or the cuts. */
    bool (*is_sound)(const pgw_binning *binning, uint32_t block, const uint8_t *bytes,
                     uint32_t size, uint32_t rows);
} pgw_layout;

const pgw_layout *pgw_layout_of(pgw_kind kind);

/*
 * Chooses the GHist stripes and Ellpack's dense features from each feature's entries, which are of
 * `rows` rows in `pages` pages. The caller frees stripe_starts and dense_features.
 */
PGW_CHECKED pgw_status pgw_binning_plan(pgw_engine *engine, pgw_binning *binning,
                                        const uint64_t *entries, uint64_t rows, uint64_t pages,
                                        pgw_error *error);

/* A page's blocks, end to end, each at a multiple of 64 bytes and padded with zeros. */
typedef struct pgw_encoded {
    const uint8_t *bytes;
    const uint32_t *sizes;
    uint64_t size;
} pgw_encoded;

/* One thread's working memory, which is reused from page to page. */
typedef struct pgw_converter pgw_converter;

/* `*converter` may be NULL, and is then made. The result lives until its next use. */
PGW_CHECKED pgw_status pgw_convert(pgw_engine *engine, pgw_converter **converter,
                                   const pgw_page_view *from, pgw_kind kind,
                                   double sparse_threshold, pgw_encoded *result, pgw_error *error);
void pgw_converter_close(pgw_converter *converter);

/* A page that owns its bytes, and its binning's stripes. It borrows the cuts and the schema. */
typedef struct pgw_joined {
    pgw_page_view view;
    pgw_binning binning;
    uint8_t *bytes;
    uint32_t *sizes; /* of its blocks */
} pgw_joined;

/* Does the work of pgw_pages_join, on a zeroed `joined` that must be cleared even after a failure.
 */
PGW_CHECKED pgw_status pgw_join(pgw_engine *engine, const pgw_page *const *pages, uint32_t count,
                                pgw_kind kind, pgw_joined *joined, pgw_error *error);
void pgw_joined_clear(pgw_joined *joined);

/* Adds a binned page's rows to `counts` (indexed as cuts.values), for a run of features. */
void pgw_count_hits(const pgw_page *page, uint32_t feature_begin, uint32_t feature_end,
                    uint64_t *counts);

#endif
