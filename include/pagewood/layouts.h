/*
 * Reading the features of a page, of any kind. docs/page-layouts.md has the bytes.
 *
 * Bins count from 0 within their feature, unless they are called global. A function that takes a
 * page finds nothing but missing values in a page of a kind that it does not serve or that is on
 * the device, in a block that the iterator did not read, and past the last row or feature.
 */
#ifndef PAGEWOOD_LAYOUTS_H
#define PAGEWOOD_LAYOUTS_H

#include <pagewood/pages.h>

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The value at a row and feature, or NaN. A binned page gives a value that has the same bin: the
 * category, or the bin's lower edge. For the first bin that is the float just below its upper edge,
 * or 0 if there is no other bin.
 */
PGW_API float pgw_page_value(const pgw_page *page, uint32_t row, uint32_t feature);

/* The bin at a row and feature of a binned page, or PGW_NONE. */
PGW_API uint32_t pgw_page_bin(const pgw_page *page, uint32_t row, uint32_t feature);

/*
 * Writes out a binned page by row, and returns how many values it has. Row r gets bins[offsets[r]]
 * to bins[offsets[r + 1] - 1], which are global (they index pgw_cuts.values) and rise. To learn the
 * count first, pass NULL for `bins`, or for both arrays.
 */
PGW_API uint64_t pgw_page_decode(const pgw_page *page, uint64_t *offsets, uint32_t *bins);

/*
 * One feature of a GHist page.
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

PGW_API void pgw_page_column(const pgw_page *page, uint32_t feature, pgw_column *column);

/*
 * Describes up to `most` features that the page has values of, from `begin` on and below `end`, and
 * returns how many. This is the quick way through a wide page.
 */
PGW_API uint32_t pgw_page_columns(const pgw_page *page, uint32_t begin, uint32_t end, uint32_t most,
                                  uint32_t *features, pgw_column *columns);

/* Describes the first such feature from `feature` on, and returns it; or PGW_NONE. */
static inline uint32_t pgw_page_next_column(const pgw_page *page, uint32_t feature,
                                            pgw_column *column)
{
    uint32_t next;

    return pgw_page_columns(page, feature, PGW_NONE, 1, &next, column) ? next : PGW_NONE;
}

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

/*
 * One feature of a column page. A dense column has a bin for every row, and a sparse one has a bin
 * for each of `rows`. One with no values has a count of 0.
 */
typedef struct pgw_matrix_column {
    const void *bins;
    const uint32_t *rows;    /* rising; NULL in a dense column */
    const uint32_t *missing; /* bit r % 32 of word r / 32 for row r; NULL if sparse or complete */
    uint32_t count;          /* of bins */
    uint32_t bin_bytes;      /* 1, 2 or 4 */
} pgw_matrix_column;

/* As pgw_page_next_column, for a column page. */
PGW_API uint32_t pgw_page_next_matrix_column(const pgw_page *page, uint32_t feature,
                                             pgw_matrix_column *column);

static inline uint32_t pgw_matrix_bin(const pgw_matrix_column *column, uint32_t at)
{
    if (column->missing && (column->missing[at / 32] >> at % 32 & 1))
        return PGW_NONE;
    if (column->bin_bytes == 1)
        return ((const uint8_t *)column->bins)[at];
    if (column->bin_bytes == 2)
        return ((const uint16_t *)column->bins)[at];
    return ((const uint32_t *)column->bins)[at];
}

/* Walks the values that are present in one feature of a column page, by rising row. */
typedef struct pgw_cursor {
    pgw_matrix_column column;
    uint32_t at; /* in column.bins */
} pgw_cursor;

/* Starts a cursor at `row`. It lives as long as the page, and needs no closing. */
PGW_API void pgw_page_cursor(const pgw_page *page, uint32_t feature, uint32_t row,
                             pgw_cursor *cursor);

static inline bool pgw_cursor_next(pgw_cursor *cursor, pgw_entry *entry)
{
    while (cursor->at < cursor->column.count) {
        uint32_t at = cursor->at++;

        entry->row = cursor->column.rows ? cursor->column.rows[at] : at;
        entry->bin = pgw_matrix_bin(&cursor->column, at);
        if (entry->bin != PGW_NONE)
            return true;
    }
    return false;
}

#define PGW_ELLPACK_COLUMNS 32 /* the most in a stripe: one for each lane of a warp */

/* Where a feature is in each row of an Ellpack stripe. Its symbol is its bin, or null. */
typedef struct pgw_ellpack_column {
    uint32_t feature;
    uint32_t null_symbol; /* PGW_NONE when no row is missing */
    uint32_t bit_offset;
    uint32_t bits; /* may be 0, and every symbol is then 0 */
} pgw_ellpack_column;

/*
 * One stripe of an Ellpack page: rows of `row_stride` symbols in `row_bytes`, lowest bits first.
 *
 * Features that most rows have get a slot of their own, which `columns` describes. The last stripe
 * has no columns, and lists all other features: a symbol is feature << bin_bits | bin, and a row's
 * symbols rise and are followed by nulls. What does not fit a row goes on in the overflow.
 */
typedef struct pgw_ellpack {
    const uint8_t *symbols;
    const pgw_ellpack_column *columns; /* one for each slot, by rising feature; or NULL */
    uint32_t row_stride;
    uint32_t row_bytes;
    bool dense; /* no symbol is null */

    /* For the last stripe. */
    uint8_t symbol_bits;
    uint8_t bin_bits;
    uint32_t overflow_count;
    uint64_t null_symbol;
    const uint32_t *overflow_rows; /* in order, one for each symbol */
    const uint8_t *overflow_symbols;
} pgw_ellpack;

/* How a stripe's block starts. */
typedef struct pgw_ellpack_header {
    uint32_t rows;
    uint32_t row_stride;
    uint32_t row_bytes;
    uint32_t dense;
    uint32_t symbol_bits; /* these three are 0 in a stripe of columns */
    uint32_t bin_bits;
    uint32_t overflow_count;
    uint32_t zeros[9];
} pgw_ellpack_header;

/* Where the parts of that block start, and its size. */
typedef struct pgw_ellpack_extents {
    uint64_t symbols;
    uint64_t overflow_rows;
    uint64_t overflow_symbols;
    uint64_t size;
} pgw_ellpack_extents;

PGW_ANYWHERE pgw_ellpack_extents pgw_ellpack_extents_of(const pgw_ellpack_header *header)
{
    /* So that a device, whose loads must be aligned, can take the two words that hold any symbol.
     */
    const uint64_t slack = 16;
    uint64_t columns = header->symbol_bits ? 0 : header->row_stride;
    uint64_t overflow = header->overflow_count;
    pgw_ellpack_extents at;

    at.symbols = sizeof *header + (columns * sizeof(pgw_ellpack_column) + 63) / 64 * 64;
    at.overflow_rows = at.symbols + ((uint64_t)header->rows * header->row_bytes + 3) / 4 * 4;
    at.overflow_symbols = at.overflow_rows + overflow * sizeof(uint32_t);
    at.size = at.overflow_symbols + (overflow * header->symbol_bits + 7) / 8 + slack;
    return at;
}

/* Describes a stripe's block, as a kernel must for itself. NULL is a last stripe with nothing. */
PGW_ANYWHERE pgw_ellpack pgw_ellpack_view(const uint8_t *block)
{
    const pgw_ellpack_header *header = (const pgw_ellpack_header *)block;
    pgw_ellpack view = {NULL, NULL, 0, 0, false, 0, 0, 0, 0, NULL, NULL};

    if (!block)
        return view;

    pgw_ellpack_extents at = pgw_ellpack_extents_of(header);

    view.symbols = block + at.symbols;
    view.columns = header->symbol_bits ? NULL : (const pgw_ellpack_column *)(header + 1);
    view.row_stride = header->row_stride;
    view.row_bytes = header->row_bytes;
    view.dense = header->dense;
    view.symbol_bits = (uint8_t)header->symbol_bits;
    view.bin_bits = (uint8_t)header->bin_bits;
    view.overflow_count = header->overflow_count;
    view.null_symbol = (UINT64_C(1) << header->symbol_bits) - 1;
    view.overflow_rows = (const uint32_t *)(block + at.overflow_rows);
    view.overflow_symbols = block + at.overflow_symbols;
    return view;
}

/* Describes the first stripe from number `stripe` on that was read, and returns it; or PGW_NONE. */
PGW_API uint32_t pgw_page_next_ellpack(const pgw_page *page, uint32_t stripe, pgw_ellpack *ellpack);

/* Up to 57 bits, from any position in a page. */
PGW_ANYWHERE uint64_t pgw_bits_at(const uint8_t *bytes, uint64_t bit, uint32_t bits)
{
    const uint8_t *first = bytes + bit / 8;
#ifdef __CUDACC__
    const uint64_t *words = (const uint64_t *)(first - (uintptr_t)first % 8);
    uint32_t shift = (uint32_t)((uintptr_t)first % 8 * 8 + bit % 8);
    uint64_t word = words[0] >> shift | (shift + bits > 64 ? words[1] << (64 - shift) : 0);
#else
    uint64_t word;

    memcpy(&word, first, sizeof word);
    word >>= bit % 8;
#endif
    return word & ((UINT64_C(1) << bits) - 1);
}

PGW_ANYWHERE uint64_t pgw_ellpack_symbol(const pgw_ellpack *ellpack, uint32_t row, uint32_t slot)
{
    const uint8_t *bytes = ellpack->symbols + (size_t)row * ellpack->row_bytes;

    if (ellpack->columns)
        return pgw_bits_at(bytes, ellpack->columns[slot].bit_offset, ellpack->columns[slot].bits);
    return pgw_bits_at(bytes, (uint64_t)slot * ellpack->symbol_bits, ellpack->symbol_bits);
}

PGW_ANYWHERE uint64_t pgw_ellpack_overflow(const pgw_ellpack *ellpack, uint32_t at)
{
    return pgw_bits_at(ellpack->overflow_symbols, (uint64_t)at * ellpack->symbol_bits,
                       ellpack->symbol_bits);
}

#ifdef __cplusplus
}
#endif

#endif
