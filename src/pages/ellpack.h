/*
 * Ellpack pages: bins, in bit-packed rows of fixed stride. Each run of 32 of the binning's dense
 * features is a block, and a last block lists all other features; pgw_ellpack says how to read
 * them.
 *
 *     header | columns, padded to 64 bytes | rows, padded to 4 | 16 zeros
 *     header | rows, padded to 4 | overflow rows | overflow symbols | 16 zeros
 *
 * Every field follows from maxima and counts over the page, and every symbol's position from those
 * and a prefix sum, so a device can make the same bytes in any order.
 */
#ifndef PGW_PAGES_ELLPACK_H
#define PGW_PAGES_ELLPACK_H

#include "pages/ghist.h"

static_assert(sizeof(pgw_ellpack_header) == 64 && sizeof(pgw_ellpack_column) == 16,
              "part of the file format");

/* The number of the last block, which is how many stripes of columns there are. */
static inline uint32_t pgw_ellpack_last(const pgw_binning *binning)
{
    return (uint32_t)divide_up(binning->dense_count, PGW_ELLPACK_COLUMNS);
}

/* How many of the dense features are below `feature`. */
static inline uint32_t pgw_dense_rank(const pgw_binning *binning, uint32_t feature)
{
    return count_below(binning->dense_features, 1, binning->dense_count, feature);
}

static inline bool pgw_is_dense(const pgw_binning *binning, uint32_t feature)
{
    uint32_t rank = pgw_dense_rank(binning, feature);

    return rank < binning->dense_count && binning->dense_features[rank] == feature;
}

/* The last stripe. It is empty if it was not read, or the page is of another kind. */
pgw_ellpack pgw_ellpack_listed(const pgw_page *page);

/* A row of the last stripe, with its overflow. */
typedef struct pgw_listed_row {
    const pgw_ellpack *stripe;
    uint32_t row;
    uint32_t count;
    uint32_t in_slots;
    uint32_t overflow_begin;
} pgw_listed_row;

typedef struct pgw_cell {
    uint32_t feature;
    uint32_t bin;
} pgw_cell;

pgw_listed_row pgw_listed_row_of(const pgw_ellpack *stripe, uint32_t row);

/* The position in a row of the first feature that is not below `feature`. */
uint32_t pgw_listed_seek(const pgw_listed_row *row, uint32_t feature);

static inline uint64_t pgw_listed_symbol(const pgw_listed_row *row, uint32_t at)
{
    return at < row->in_slots
               ? pgw_ellpack_symbol(row->stripe, row->row, at)
               : pgw_ellpack_overflow(row->stripe, row->overflow_begin + at - row->in_slots);
}

static inline pgw_cell pgw_listed_cell(const pgw_listed_row *row, uint32_t at)
{
    uint64_t symbol = pgw_listed_symbol(row, at);
    uint32_t bin_bits = row->stripe->bin_bits;

    return (pgw_cell){(uint32_t)(symbol >> bin_bits), (uint32_t)symbol & ((1U << bin_bits) - 1)};
}

/* For a row and a feature that the page has. */
uint32_t pgw_ellpack_bin(const pgw_page *page, uint32_t row, uint32_t feature);

bool pgw_ellpack_is_sound(const pgw_binning *binning, uint32_t stripe, const uint8_t *block,
                          uint32_t size, uint32_t rows);

/* Writes a symbol where the bits are still zero. */
static inline void pgw_put_symbol(uint8_t *bytes, uint64_t index, uint32_t bits, uint64_t symbol)
{
    uint64_t bit = index * bits;
    uint64_t word;

    memcpy(&word, bytes + bit / 8, sizeof word);
    word |= symbol << bit % 8;
    memcpy(bytes + bit / 8, &word, sizeof word);
}

/* Makes Ellpack pages, one after another. Zeroed is ready, and its memory is reused. */
typedef struct pgw_ellpack_encoder {
    uint32_t *bins;            /* of one column, by row */
    uint32_t *lengths;         /* of each row in the last stripe */
    uint32_t *overflow_starts; /* by row */
    uint32_t *rows_of_length;
} pgw_ellpack_encoder;

/* These three choose a page's layout from its measurements, which a device may have taken. */
pgw_ellpack_column pgw_ellpack_choose_column(uint32_t feature, uint32_t bin_limit, bool missing);
pgw_ellpack_header pgw_ellpack_place_columns(pgw_ellpack_column *columns, uint32_t count,
                                             uint32_t rows);

typedef struct pgw_list_facts {
    uint32_t feature_limit; /* one above the highest, or 0 if nothing is listed */
    uint32_t highest_bin;
    const uint32_t *lengths; /* of each row, if anything is */
} pgw_list_facts;

PGW_CHECKED pgw_status pgw_ellpack_choose_lists(pgw_ellpack_encoder *encoder, pgw_engine *engine,
                                                pgw_list_facts facts, uint32_t rows,
                                                pgw_ellpack_header *header, pgw_error *error);

/* `from` is a GHist or column page. */
PGW_CHECKED pgw_status pgw_ellpack_encode(pgw_ellpack_encoder *encoder, pgw_engine *engine,
                                          const pgw_page *from, pgw_output *output,
                                          pgw_error *error);
void pgw_ellpack_encoder_clear(pgw_ellpack_encoder *encoder);

#endif
