/*
 * Walking a dataset's pages.
 *
 *     pgw_iter_options options = {.kind = PGW_KIND_GHIST, .labels = true};
 *     PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));
 *     while ((status = pgw_iter_next(iter, &page, error)) == PGW_OK && page)
 *         use(page);
 *     pgw_iter_close(iter);
 *
 * Pages arrive in row order, and every kind of page has the same rows. A page is read-only but
 * for its row state, and lives until the iterator's next step unless it is retained. An iterator
 * belongs to one thread at a time; a dataset may have many.
 */
#ifndef PAGEWOOD_PAGES_H
#define PAGEWOOD_PAGES_H

#include <pagewood/dataset.h>

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Row state is a writable array with `row_bytes` for each row, zero at first. It travels with the
 * pages, and spills to a scratch file when the budget is short. A page's part is aligned to 64 and
 * padded to a multiple of 64 rows; how it is arranged is up to the caller.
 */
typedef struct pgw_state pgw_state;

#define PGW_STATES_MAX 4 /* for one iterator */

PGW_API PGW_CHECKED pgw_status pgw_state_create(pgw_dataset *dataset, uint32_t row_bytes,
                                                pgw_state **state, pgw_error *error);
PGW_API void pgw_state_close(pgw_state *state);

/*
 * A SparsePage. In CSR form, row r has the entries offsets[r] to offsets[r + 1] - 1, by rising
 * feature. A page at least half full is dense: offsets and indices are NULL, and values has
 * `width` for each row. NaN is missing in both forms, as is every feature from `width` on.
 */
typedef struct pgw_sparse {
    uint32_t width;
    const uint32_t *offsets;
    const uint32_t *indices;
    const float *values;
} pgw_sparse;

typedef struct pgw_page {
    pgw_kind kind;
    uint32_t rows;
    uint64_t index;
    uint64_t base_row;
    const float *labels;  /* NULL unless asked for and present */
    const float *weights; /* likewise */
    void *states[PGW_STATES_MAX];
    pgw_sparse sparse; /* for PGW_KIND_SPARSE */
} pgw_page;

typedef struct pgw_iter_options {
    pgw_kind kind; /* PGW_KIND_METADATA reads no features */
    bool labels;
    bool weights;
    /* One flag for each feature; GHist blocks that hold none of these are not read. NULL: all. */
    const bool *features;
    pgw_state *states[PGW_STATES_MAX];
    bool writes[PGW_STATES_MAX]; /* which of them the caller may change */
    bool last_pass;              /* prefetch stops at the end, rather than run on into a new pass */
} pgw_iter_options;

typedef struct pgw_iter pgw_iter;

/* Pages that an open iterator walks keep their place in memory before those that none does. */
PGW_API PGW_CHECKED pgw_status pgw_iter_open(pgw_dataset *dataset, const pgw_iter_options *options,
                                             pgw_iter **iter, pgw_error *error);

/* Goes back to the first page, with new options. */
PGW_API PGW_CHECKED pgw_status pgw_iter_restart(pgw_iter *iter, const pgw_iter_options *options,
                                                pgw_error *error);

/* Gives the next page, or NULL at the end of a pass; the step after that begins a new pass. */
PGW_API PGW_CHECKED pgw_status pgw_iter_next(pgw_iter *iter, const pgw_page **page,
                                             pgw_error *error);

#define PGW_WINDOW_PAGES_MAX 256

typedef struct pgw_window {
    const pgw_page *const *pages;
    uint32_t count; /* 0 at the end of a pass */
} pgw_window;

/*
 * As pgw_iter_next, but gives as many pages as `rows_max` and the budget allow, and at least one.
 * They are checked and decoded in parallel.
 */
PGW_API PGW_CHECKED pgw_status pgw_iter_next_window(pgw_iter *iter, uint64_t rows_max,
                                                    pgw_window *window, pgw_error *error);

PGW_API void pgw_iter_close(pgw_iter *iter);

/*
 * Keeps a page, unchanged, until it is released, even past the closing of its iterator, dataset
 * and engine. Other passes share its bytes. Retained pages alone may exceed the budget.
 */
PGW_API void pgw_page_retain(const pgw_page *page);
PGW_API void pgw_page_release(const pgw_page *page);

/* The value at a row and feature of a SparsePage, or NaN. */
PGW_API float pgw_page_value(const pgw_page *page, uint32_t row, uint32_t feature);

/*
 * One feature of a GHist page. Bins count from 0 within the feature.
 *
 * `codes`, unless NULL, holds `bits` (1, 2, 4, 8, 16 or 32) for each row, lowest bits first, padded
 * to a multiple of 64 rows. A code is the row's bin, but for `null_code`, which means "not here".
 * Rows that are not there are missing unless `entries` lists them: little-endian integers of
 * `entry_bytes` each, by rising row, with the row in the low `row_bits` and the bin above.
 */
typedef struct pgw_column {
    const uint8_t *codes;
    const uint8_t *entries;
    uint32_t entry_count;
    uint32_t null_code; /* PGW_NONE when every row has a code */
    uint8_t bits;
    uint8_t entry_bytes;
    uint8_t row_bits;
} pgw_column;

/* A feature that the iterator did not read looks wholly missing. */
PGW_API void pgw_page_column(const pgw_page *page, uint32_t feature, pgw_column *column);

/* Describes the first feature from `feature` on that the page has values of, and returns it; or
 * PGW_NONE. */
PGW_API uint32_t pgw_page_next_column(const pgw_page *page, uint32_t feature, pgw_column *column);

/* Both read up to 8 bytes past what they give, which a page allows. */
static inline uint32_t pgw_column_code(const pgw_column *column, uint32_t row)
{
    size_t bit = (size_t)row * column->bits;
    uint32_t word;

    memcpy(&word, column->codes + bit / 8, sizeof word);
    return (uint32_t)(word >> bit % 8 & ((UINT64_C(1) << column->bits) - 1));
}

typedef struct pgw_entry {
    uint32_t row;
    uint32_t bin;
} pgw_entry;

static inline pgw_entry pgw_column_entry(const pgw_column *column, uint32_t at)
{
    uint64_t word;
    pgw_entry entry;

    memcpy(&word, column->entries + (size_t)at * column->entry_bytes, sizeof word);
    word &= (UINT64_C(1) << (8 * column->entry_bytes)) - 1;
    entry.row = (uint32_t)word & ((1U << column->row_bits) - 1);
    entry.bin = (uint32_t)(word >> column->row_bits);
    return entry;
}

/* The bin of a row, or PGW_NONE where the value is missing. */
PGW_API uint32_t pgw_column_bin(const pgw_column *column, uint32_t row);

#ifdef __cplusplus
}
#endif

#endif
