/*
 * Column pages: a column matrix, in whole bytes and plain arrays. Each GHist stripe is a block:
 *
 *     header | the columns that have values | their directory
 *
 * A column is its row ids or its missing bitmap, if it has either, and then its bins, padded to 4.
 */
#ifndef PGW_PAGES_COLUMNS_H
#define PGW_PAGES_COLUMNS_H

#include "pages/ghist.h"

typedef struct pgw_matrix_header {
    uint32_t rows;
    uint32_t column_count;
    uint32_t directory_offset; /* from the start of the block, as a column's is */
    uint32_t zero;
    double sparse_threshold; /* so that a join can choose as the page's maker did */
    uint32_t zeros[10];
} pgw_matrix_header;

/* The low byte of a directory's key. */
enum {
    PGW_MATRIX_BIN_BYTES = 7,
    PGW_MATRIX_SPARSE = 8,
    PGW_MATRIX_BITMAP = 16,
};

/* The directory is by rising feature. */
typedef struct pgw_matrix_listing {
    uint32_t key; /* the feature, shifted left by 8, and the column's form */
    uint32_t offset;
    uint32_t count; /* of bins */
} pgw_matrix_listing;

static_assert(sizeof(pgw_matrix_header) == 64 && sizeof(pgw_matrix_listing) == 12,
              "part of the file format");

/* The bytes of a column that come before its bins. */
static inline uint64_t pgw_matrix_index_bytes(const pgw_matrix_listing *listing)
{
    if (listing->key & PGW_MATRIX_SPARSE)
        return listing->count * sizeof(uint32_t);
    return listing->key & PGW_MATRIX_BITMAP ? divide_up(listing->count, 32) * sizeof(uint32_t) : 0;
}

static inline uint64_t pgw_matrix_column_bytes(const pgw_matrix_listing *listing)
{
    return pgw_matrix_index_bytes(listing) +
           round_up((uint64_t)listing->count * (listing->key & PGW_MATRIX_BIN_BYTES), 4);
}

static inline uint32_t pgw_matrix_bytes_for(uint32_t highest_bin)
{
    return highest_bin <= UINT8_MAX ? 1 : highest_bin <= UINT16_MAX ? 2 : 4;
}

bool pgw_matrix_is_sound(const pgw_binning *binning, uint32_t stripe, const uint8_t *block,
                         uint32_t size, uint32_t rows);

/* Makes column pages, one after another. Zeroed is ready, and its memory is reused. */
typedef struct pgw_matrix_encoder {
    uint32_t *bins; /* of one column */
    uint32_t *rows;
    pgw_matrix_listing *directory; /* of one stripe */
} pgw_matrix_encoder;

/* `from` is a GHist or column page. */
PGW_CHECKED pgw_status pgw_matrix_encode(pgw_matrix_encoder *encoder, pgw_engine *engine,
                                         const pgw_page *from, double sparse_threshold,
                                         pgw_output *output, pgw_error *error);
void pgw_matrix_encoder_clear(pgw_matrix_encoder *encoder);

#endif
