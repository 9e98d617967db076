/* The binned kinds behind one face: their blocks, and making any kind of page from any other. */
#ifndef PGW_PAGES_CONVERT_H
#define PGW_PAGES_CONVERT_H

#include "pages/ghist.h"

#define PGW_SPARSE_THRESHOLD 0.2

/* What the pager's users need to know of a binned kind. */
typedef struct pgw_layout {
    uint32_t (*blocks)(const pgw_binning *binning); /* in every page; at least 1 */
    /* Sets every block's flag: whether it holds any of the flagged features. */
    void (*select)(const pgw_binning *binning, const bool *features, bool *blocks);
    /* Whether every accessor and kernel can read the block without leaving it or the cuts. */
    bool (*is_sound)(const pgw_binning *binning, uint32_t block, const uint8_t *bytes,
                     uint32_t size, uint32_t rows);
} pgw_layout;

/* NULL for a kind that is not binned. */
const pgw_layout *pgw_layout_of(pgw_kind kind);

/*
 * Chooses the GHist stripes and Ellpack's dense features from each feature's entries, which are of
 * `rows` rows in `pages` pages. The caller frees stripe_starts and dense_features.
 */
PGW_CHECKED pgw_status pgw_binning_plan(pgw_engine *engine, pgw_binning *binning,
                                        const uint64_t *entries, uint64_t rows, uint64_t pages,
                                        pgw_error *error);

/* The part of that which depends on the page count. */
PGW_CHECKED pgw_status pgw_binning_choose_stripes(pgw_engine *engine, pgw_binning *binning,
                                                  const uint64_t *entries, uint64_t rows,
                                                  uint64_t pages, pgw_error *error);

/* Whether stripes and dense features that were read from disk suit the cuts. */
bool pgw_binning_plan_is_sound(const pgw_binning *binning);

/* A page's blocks, end to end, each at a multiple of 64 bytes and padded with zeros. */
typedef struct pgw_encoded {
    const uint8_t *bytes;
    const uint32_t *sizes;
    uint64_t size;
} pgw_encoded;

/* Refuses to make a page of `kind` from `from`, where that makes no sense. */
PGW_CHECKED pgw_status pgw_check_conversion(const pgw_page *from, pgw_kind kind, pgw_error *error);

/* One thread's working memory, which is reused from page to page. */
typedef struct pgw_converter pgw_converter;

/*
 * `*converter` may be NULL, and is then made. The result lives until its next use. Blocks of `from`
 * that were not read count as missing. `sparse_threshold` is taken as it is: 0 is not the default.
 */
PGW_CHECKED pgw_status pgw_convert(pgw_engine *engine, pgw_converter **converter,
                                   const pgw_page_view *from, pgw_kind kind,
                                   double sparse_threshold, pgw_encoded *result, pgw_error *error);
void pgw_converter_close(pgw_converter *converter);

/*
 * About the most memory that a converter and a copy of its result take, for pages of up to
 * `from_bytes` and `rows`, at the default sparse threshold.
 */
uint64_t pgw_converter_bytes(const pgw_binning *binning, pgw_kind from, pgw_kind to,
                             uint64_t from_bytes, uint32_t rows);

/*
 * A page that owns its bytes, and its binning's stripes. All else it borrows from the dataset, and
 * nothing from the pages that it was made of. It points into itself, so it cannot be moved.
 */
typedef struct pgw_joined {
    pgw_page_view view;
    pgw_binning binning;
    uint8_t *bytes;
    uint32_t *sizes; /* of its blocks */
} pgw_joined;

/* Does the work of pgw_pages_join. `joined` starts zeroed, and must be cleared in any case. */
PGW_CHECKED pgw_status pgw_join(pgw_engine *engine, const pgw_page *const *pages, uint32_t count,
                                pgw_kind kind, pgw_joined *joined, pgw_error *error);
void pgw_joined_clear(pgw_joined *joined);

/* Adds a binned page's rows to `counts` (indexed as cuts.values), for a run of features. */
void pgw_count_hits(const pgw_page *page, uint32_t feature_begin, uint32_t feature_end,
                    uint64_t *counts);

/* Makes a SparsePage from a GHist or column page. */
PGW_CHECKED pgw_status pgw_represent_page(pgw_engine *engine, const pgw_page *from,
                                          pgw_output *output, pgw_error *error);

#endif
