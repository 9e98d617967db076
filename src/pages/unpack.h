/*
 * The columns of any binned page, as 32-bit bins, by rising feature. Nothing here allocates. The
 * last stripe of an Ellpack page has no columns, and is left to pgw_listed_row.
 */
#ifndef PGW_PAGES_UNPACK_H
#define PGW_PAGES_UNPACK_H

#include "pages/ghist.h"

/* Whether columns are all that pages of a kind have. */
static inline bool pgw_is_by_column(pgw_kind kind)
{
    return kind == PGW_KIND_GHIST || kind == PGW_KIND_COLUMNS;
}

/* One column, and how far it has been read. */
typedef struct pgw_unpacker {
    const pgw_page *page;
    uint32_t feature; /* PGW_NONE after the last */
    bool listed;      /* it has a place for each value present, rather than for each row */
    uint32_t places;
    uint32_t done;
    union {
        struct {
            pgw_column column;
            uint32_t next_entry;
        } ghist;
        pgw_matrix_column matrix;
        struct {
            pgw_ellpack_column column;
            const uint8_t *symbols;
            uint32_t row_bytes;
        } ellpack;
    };
} pgw_unpacker;

/* Goes to the first column from `feature` on that the page stores. */
void pgw_unpacker_seek(pgw_unpacker *unpacker, const pgw_page *page, uint32_t feature);
void pgw_unpacker_next(pgw_unpacker *unpacker);

/* Writes the next `count` places' bins (PGW_NONE is missing) and, if it is listed, their rows. */
void pgw_unpack(pgw_unpacker *unpacker, uint32_t count, uint32_t *bins, uint32_t *rows);

/* Writes a feature's bin, or PGW_NONE, for each of `count` rows. */
void pgw_unpack_rows(const pgw_page *page, uint32_t feature, uint32_t first_row, uint32_t count,
                     uint32_t *bins);

/* Closes the gaps in the bins of `count` rows, and lists the rows that stay. Returns how many. */
uint32_t pgw_keep_present(uint32_t *bins, uint32_t count, uint32_t first_row, uint32_t *rows);

#define PGW_SCAN_RUN 1024

/* The values that are present in some features, as runs within one feature, by rising row. */
typedef struct pgw_scan {
    uint32_t feature;
    uint32_t count;
    uint32_t rows[PGW_SCAN_RUN];
    uint32_t bins[PGW_SCAN_RUN];

    uint32_t feature_end;
    uint32_t band_start; /* the rows that are being scanned */
    uint32_t band_rows;
    pgw_unpacker column;
} pgw_scan;

void pgw_scan_begin(pgw_scan *scan, const pgw_page *page, uint32_t feature_begin,
                    uint32_t feature_end);

/*
 * For a caller that writes by row. Scans all features for one band of rows after another, with
 * bands as short as is worth while for a page that has this many `entries`.
 */
void pgw_scan_begin_bands(pgw_scan *scan, const pgw_page *page, uint64_t entries);

/* Gives the next run, which is not empty, or returns false. */
bool pgw_scan_next(pgw_scan *scan);

#endif
