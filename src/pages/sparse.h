/*
 * SparsePages: a page's raw values as one block, by row. After the header come either
 * rows x width values, or rows + 1 offsets, the indices and the values.
 */
#ifndef PGW_PAGES_SPARSE_H
#define PGW_PAGES_SPARSE_H

#include "pages/lookup.h"
#include "pages/output.h"
#include "pages/vector.h"

/* Sizes of the block. */
uint64_t pgw_sparse_dense_bytes(uint64_t rows, uint64_t width);
uint64_t pgw_sparse_csr_bytes(uint64_t rows, uint64_t entries);

/* Whether a page with this many values present is stored without indices. */
static inline bool pgw_sparse_is_dense(uint64_t rows, uint64_t width, uint64_t entries)
{
    return 2 * entries >= rows * width;
}

/* Writes only the header of a block, and returns the size of all of it. */
uint64_t pgw_sparse_encode_header(uint32_t rows, uint32_t width, uint32_t entries, void *head);

/* Writes rows, of which `entries` values are present, as a block in the form that suits them. */
void pgw_sparse_encode(const pgw_sparse *source, uint32_t rows, uint32_t entries, uint8_t *block);

/* The arrays of a block that is being written. Offsets and indices are NULL if it is dense. */
typedef struct pgw_sparse_draft {
    uint32_t *offsets;
    uint32_t *indices;
    float *values;
} pgw_sparse_draft;

/* Makes `output` a SparsePage in the form that suits `entries`, with no values yet. */
PGW_CHECKED pgw_status pgw_sparse_begin(pgw_output *output, pgw_engine *engine, uint32_t rows,
                                        uint32_t width, uint64_t entries, pgw_sparse_draft *draft,
                                        pgw_error *error);

/* Makes one SparsePage of several, which have at most PGW_PAGE_ROWS_MAX rows in all. */
PGW_CHECKED pgw_status pgw_sparse_concatenate(pgw_output *output, pgw_engine *engine,
                                              const pgw_page *const *pages, uint32_t count,
                                              pgw_error *error);

bool pgw_sparse_is_sound(const uint8_t *block, uint32_t size, uint32_t rows, uint32_t features);

/* `head` is where the host can read the block's header, should the block be on a device. */
pgw_sparse pgw_sparse_view_at(const uint8_t *head, const uint8_t *block);

static inline pgw_sparse pgw_sparse_view(const uint8_t *block)
{
    return pgw_sparse_view_at(block, block);
}

/* A SparsePage by column, for a run of features. Zeroed is empty, and its memory is reused. */
typedef struct pgw_transposed {
    uint32_t rows;
    uint32_t feature_begin;
    uint32_t feature_end; /* the page has nothing from here on */
    bool dense;
    float *values;
    uint32_t *starts;     /* unless dense: where each feature's values begin */
    uint32_t *value_rows; /* unless dense */
} pgw_transposed;

typedef struct pgw_values {
    uint32_t count;
    const float *values;  /* NaN is missing */
    const uint32_t *rows; /* rising; NULL if there is a value for every row */
} pgw_values;

PGW_CHECKED pgw_status pgw_transpose(pgw_engine *engine, const pgw_page *page,
                                     uint32_t feature_begin, uint32_t feature_end,
                                     pgw_transposed *columns, pgw_error *error);
void pgw_transposed_clear(pgw_transposed *columns);

static inline pgw_values pgw_transposed_column(const pgw_transposed *columns, uint32_t feature)
{
    size_t at = feature - columns->feature_begin;

    if (feature >= columns->feature_end)
        return (pgw_values){0};
    if (columns->dense)
        return (pgw_values){columns->rows, columns->values + at * columns->rows, NULL};
    return (pgw_values){columns->starts[at + 1] - columns->starts[at],
                        columns->values + columns->starts[at],
                        columns->value_rows + columns->starts[at]};
}

#endif
