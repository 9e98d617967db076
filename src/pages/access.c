/* Reading pages without regard to their kind. */
#include "pages/convert.h"
#include "pages/ellpack.h"
#include "pages/unpack.h"

uint32_t pgw_page_bin(const pgw_page *page, uint32_t row, uint32_t feature)
{
    if (!pgw_layout_of(page->kind) || row >= page->rows ||
        feature >= pgw_view_of(page)->binning->cuts.features)
        return PGW_NONE;
    if (page->kind == PGW_KIND_ELLPACK)
        return pgw_ellpack_bin(page, row, feature);
    if (page->kind == PGW_KIND_GHIST) {
        pgw_column column;

        pgw_page_column(page, feature, &column);
        return pgw_column_bin(&column, row);
    }

    pgw_cursor cursor;

    pgw_page_cursor(page, feature, row, &cursor);
    if (cursor.at == cursor.column.count ||
        (cursor.column.rows && cursor.column.rows[cursor.at] != row))
        return PGW_NONE;
    return pgw_matrix_bin(&cursor.column, cursor.at);
}

/* Returns the values that a page has. Adds each row's to `lengths`, unless that is NULL. */
static uint64_t count_values(const pgw_page *page, uint64_t *lengths)
{
    pgw_ellpack listed = pgw_ellpack_listed(page);
    uint64_t count = 0;
    pgw_scan scan;

    for (pgw_scan_begin(&scan, page, 0, PGW_NONE); pgw_scan_next(&scan);) {
        count += scan.count;
        for (uint32_t i = 0; lengths && i < scan.count; i++)
            lengths[scan.rows[i]]++;
    }
    for (uint32_t row = 0; listed.symbols && row < page->rows; row++) {
        uint32_t length = pgw_listed_row_of(&listed, row).count;

        count += length;
        if (lengths)
            lengths[row] += length;
    }
    return count;
}

/* Merges a listed row into the `count` rising bins that its row has so far, from the top down. */
static void merge_listed(const pgw_listed_row *row, const pgw_cuts *cuts, uint32_t *bins,
                         uint64_t count)
{
    for (uint32_t left = row->count; left > 0; left--) {
        pgw_cell cell = pgw_listed_cell(row, left - 1);
        uint32_t bin = cuts->offsets[cell.feature] + cell.bin;

        for (; count > 0 && bins[count - 1] > bin; count--)
            bins[count - 1 + left] = bins[count - 1];
        bins[count - 1 + left] = bin;
    }
}

/* `cursors` has each row's start, and is left with its end. */
static void fill_rows(const pgw_page *page, uint64_t count, uint64_t *cursors, uint32_t *bins)
{
    const pgw_cuts *cuts = &pgw_view_of(page)->binning->cuts;
    pgw_ellpack listed = pgw_ellpack_listed(page);
    uint64_t start = 0;
    pgw_scan scan;

    for (pgw_scan_begin_bands(&scan, page, count); pgw_scan_next(&scan);) {
        uint32_t first_bin = cuts->offsets[scan.feature];

        for (uint32_t i = 0; i < scan.count; i++)
            bins[cursors[scan.rows[i]]++] = first_bin + scan.bins[i];
    }
    for (uint32_t row = 0; listed.symbols && row < page->rows; row++) {
        pgw_listed_row rest = pgw_listed_row_of(&listed, row);

        merge_listed(&rest, cuts, bins + start, cursors[row] - start);
        start = cursors[row] += rest.count;
    }
}

uint64_t pgw_page_decode(const pgw_page *page, uint64_t *offsets, uint32_t *bins)
{
    if (!offsets)
        return count_values(page, NULL);
    memset(offsets, 0, (page->rows + UINT64_C(1)) * sizeof *offsets);

    uint64_t *ends = offsets + 1;
    uint64_t count = count_values(page, ends);

    for (uint32_t row = 0; row < page->rows; row++)
        ends[row] += offsets[row];
    if (bins && count > 0) {
        memmove(ends, offsets, page->rows * sizeof *offsets);
        fill_rows(page, count, ends, bins);
    }
    return count;
}

void pgw_count_hits(const pgw_page *page, uint32_t feature_begin, uint32_t feature_end,
                    uint64_t *counts)
{
    const uint32_t *first_bins = pgw_view_of(page)->binning->cuts.offsets;
    pgw_ellpack listed = pgw_ellpack_listed(page);
    pgw_scan scan;

    for (pgw_scan_begin(&scan, page, feature_begin, feature_end); pgw_scan_next(&scan);) {
        uint64_t *hits = counts + first_bins[scan.feature];

        for (uint32_t i = 0; i < scan.count; i++)
            hits[scan.bins[i]]++;
    }
    for (uint32_t row = 0; listed.symbols && row < page->rows; row++) {
        pgw_listed_row rest = pgw_listed_row_of(&listed, row);

        for (uint32_t at = pgw_listed_seek(&rest, feature_begin); at < rest.count; at++) {
            pgw_cell cell = pgw_listed_cell(&rest, at);

            if (cell.feature >= feature_end)
                break;
            counts[first_bins[cell.feature] + cell.bin]++;
        }
    }
}
