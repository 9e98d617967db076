/* Reading the features of a page, of any kind. docs/cache-format.md has the bytes. */
#ifndef PAGEWOOD_LAYOUTS_H
#define PAGEWOOD_LAYOUTS_H

#include <pagewood/pages.h>

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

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
