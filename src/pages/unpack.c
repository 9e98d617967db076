#include "pages/unpack.h"

#include "pages/ellpack.h"

static void seek_ellpack(pgw_unpacker *self, uint32_t feature)
{
    const pgw_page_view *view = pgw_view_of(self->page);

    for (uint32_t rank = pgw_dense_rank(view->binning, feature); rank < view->binning->dense_count;
         rank++) {
        pgw_ellpack stripe = pgw_ellpack_view(view->stripes[rank / PGW_ELLPACK_COLUMNS]);

        if (stripe.columns) {
            self->ellpack.column = stripe.columns[rank % PGW_ELLPACK_COLUMNS];
            self->ellpack.symbols = stripe.symbols;
            self->ellpack.row_bytes = stripe.row_bytes;
            self->feature = self->ellpack.column.feature;
            return;
        }
    }
}

void pgw_unpacker_seek(pgw_unpacker *self, const pgw_page *page, uint32_t feature)
{
    *self = (pgw_unpacker){page, PGW_NONE, .places = page->rows};
    if (page->kind == PGW_KIND_GHIST) {
        self->feature = pgw_page_next_column(page, feature, &self->ghist.column);
        self->listed = !self->ghist.column.codes;
        if (self->listed)
            self->places = self->ghist.column.entry_count;
    } else if (page->kind == PGW_KIND_COLUMNS) {
        self->feature = pgw_page_next_matrix_column(page, feature, &self->matrix);
        self->listed = self->matrix.rows;
        self->places = self->matrix.count;
    } else if (page->kind == PGW_KIND_ELLPACK) {
        seek_ellpack(self, feature);
    }
}

void pgw_unpacker_next(pgw_unpacker *self)
{
    pgw_unpacker_seek(self, self->page, self->feature + 1);
}

static void widen(const void *restrict stored, size_t first, size_t count, uint32_t bytes,
                  uint32_t *restrict bins)
{
    for (size_t i = 0; bytes == 1 && i < count; i++)
        bins[i] = ((const uint8_t *)stored)[first + i];
    for (size_t i = 0; bytes == 2 && i < count; i++)
        bins[i] = ((const uint16_t *)stored)[first + i];
    for (size_t i = 0; bytes == 4 && i < count; i++)
        bins[i] = ((const uint32_t *)stored)[first + i];
}

static void replace_nulls(uint32_t *bins, size_t count, uint32_t null)
{
    for (size_t i = 0; null != PGW_NONE && i < count; i++)
        bins[i] = bins[i] == null ? PGW_NONE : bins[i];
}

static void unpack_codes(pgw_unpacker *self, uint32_t count, uint32_t *bins)
{
    const pgw_column column = self->ghist.column;
    uint32_t first = self->done;

    if (column.bits >= 8)
        widen(column.codes, first, count, column.bits / 8, bins);
    else
        for (uint32_t i = 0; i < count; i++)
            bins[i] = pgw_column_code(&column, first + i);
    replace_nulls(bins, count, column.null_code);

    for (; self->ghist.next_entry < column.entry_count; self->ghist.next_entry++) {
        pgw_entry entry = pgw_column_entry(&column, self->ghist.next_entry);

        if (entry.row >= first + count)
            break;
        if (bins[entry.row - first] == PGW_NONE)
            bins[entry.row - first] = entry.bin;
    }
}

static void unpack_entries(const pgw_unpacker *self, uint32_t count, uint32_t *bins, uint32_t *rows)
{
    const pgw_column column = self->ghist.column;

    for (uint32_t i = 0; i < count; i++) {
        pgw_entry entry = pgw_column_entry(&column, self->done + i);

        rows[i] = entry.row;
        bins[i] = entry.bin;
    }
}

static void unpack_matrix(const pgw_unpacker *self, uint32_t count, uint32_t *bins, uint32_t *rows)
{
    const pgw_matrix_column column = self->matrix;
    uint32_t first = self->done;

    widen(column.bins, first, count, column.bin_bytes, bins);
    if (column.rows)
        memcpy(rows, column.rows + first, count * sizeof *rows);
    for (uint32_t i = 0; column.missing && i < count; i++)
        bins[i] |= -(column.missing[(first + i) / 32] >> (first + i) % 32 & 1);
}

static void unpack_symbols(const pgw_unpacker *self, size_t count, uint32_t *restrict bins)
{
    const pgw_ellpack_column column = self->ellpack.column;
    size_t row_bytes = self->ellpack.row_bytes;
    const uint8_t *symbols = self->ellpack.symbols + self->done * row_bytes;

    for (size_t i = 0; i < count; i++)
        bins[i] = (uint32_t)pgw_bits_at(symbols + i * row_bytes, column.bit_offset, column.bits);
    replace_nulls(bins, count, column.null_symbol);
}

void pgw_unpack(pgw_unpacker *self, uint32_t count, uint32_t *bins, uint32_t *rows)
{
    if (self->page->kind == PGW_KIND_ELLPACK)
        unpack_symbols(self, count, bins);
    else if (self->page->kind == PGW_KIND_COLUMNS)
        unpack_matrix(self, count, bins, rows);
    else if (self->listed)
        unpack_entries(self, count, bins, rows);
    else
        unpack_codes(self, count, bins);
    self->done += count;
}

void pgw_unpack_by_row(const pgw_page *page, uint32_t feature, uint32_t *bins)
{
    pgw_scan scan;

    pgw_scan_begin(&scan, page, feature, feature + 1);
    if (scan.column.feature == feature && !scan.column.listed) {
        pgw_unpack(&scan.column, page->rows, bins, scan.rows);
        return;
    }
    memset(bins, 0xff, page->rows * sizeof *bins);
    while (pgw_scan_next(&scan))
        for (uint32_t i = 0; i < scan.count; i++)
            bins[scan.rows[i]] = scan.bins[i];
}

uint32_t pgw_keep_present(uint32_t *restrict bins, uint32_t count, uint32_t first_row,
                          uint32_t *restrict rows)
{
    uint32_t bin_union = 0;
    uint32_t kept = 0;

    /* Often nothing is missing, and this loop is all vectors. */
    for (uint32_t i = 0; i < count; i++) {
        bin_union |= bins[i];
        rows[i] = first_row + i;
    }
    if (bin_union != PGW_NONE)
        return count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bin = bins[i];

        bins[kept] = bin;
        rows[kept] = first_row + i;
        kept += bin != PGW_NONE;
    }
    return kept;
}

void pgw_scan_begin(pgw_scan *scan, const pgw_page *page, uint32_t feature_begin,
                    uint32_t feature_end)
{
    scan->feature_end = feature_end;
    pgw_unpacker_seek(&scan->column, page, feature_begin);
}

bool pgw_scan_next(pgw_scan *scan)
{
    pgw_unpacker *column = &scan->column;

    while (column->feature < scan->feature_end) {
        uint32_t first = column->done;
        uint32_t count = MIN(PGW_SCAN_RUN, column->places - first);

        if (count == 0) {
            pgw_unpacker_next(column);
            continue;
        }
        pgw_unpack(column, count, scan->bins, scan->rows);
        scan->feature = column->feature;
        scan->count =
            column->listed ? count : pgw_keep_present(scan->bins, count, first, scan->rows);
        if (scan->count > 0)
            return true;
    }
    return false;
}
