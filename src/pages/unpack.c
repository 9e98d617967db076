#include "pages/unpack.h"

#include "pages/ellpack.h"

/* Few enough rows that a cache line of each stays in L1 while column after column is written. */
#define BAND_ROWS 256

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

/* How many of a column's places are before `row`. */
static uint32_t places_before(const pgw_unpacker *self, uint32_t row)
{
    if (!self->listed)
        return row;
    return self->page->kind == PGW_KIND_GHIST
               ? pgw_entries_before(&self->ghist.column, row)
               : count_below(self->matrix.rows, 1, self->matrix.count, row);
}

/* Leaves a column that is not yet read with only the places of `count` rows. */
static void narrow_to_rows(pgw_unpacker *self, uint32_t first_row, uint32_t count)
{
    if (self->feature == PGW_NONE)
        return;
    if (first_row + count < self->page->rows)
        self->places = places_before(self, first_row + count);
    if (first_row == 0)
        return;
    self->done = places_before(self, first_row);
    if (self->page->kind == PGW_KIND_GHIST)
        self->ghist.next_entry = pgw_entries_before(&self->ghist.column, first_row);
}

void pgw_unpack_rows(const pgw_page *page, uint32_t feature, uint32_t first_row, uint32_t count,
                     uint32_t *bins)
{
    pgw_unpacker column;
    uint32_t row = first_row;
    uint32_t bin;

    pgw_unpacker_seek(&column, page, feature);
    narrow_to_rows(&column, first_row, count);
    if (column.feature == feature && !column.listed) {
        pgw_unpack(&column, count, bins, &row);
        return;
    }
    memset(bins, 0xff, count * sizeof *bins);
    while (column.feature == feature && column.done < column.places) {
        pgw_unpack(&column, 1, &bin, &row);
        bins[row - first_row] = bin;
    }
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
    scan->band_start = 0;
    scan->band_rows = page->rows;
    pgw_unpacker_seek(&scan->column, page, feature_begin);
}

void pgw_scan_begin_bands(pgw_scan *scan, const pgw_page *page, uint64_t entries)
{
    uint64_t cells = (uint64_t)page->rows * pgw_view_of(page)->binning->cuts.features;

    /* Each band must find each column again, which pays only if it has many values there. */
    pgw_scan_begin(scan, page, 0, PGW_NONE);
    scan->band_rows = (uint32_t)MIN(page->rows, BAND_ROWS * (cells / MAX(entries, 1)));
    narrow_to_rows(&scan->column, 0, scan->band_rows);
}

/* Goes on to the next column of this band, or to the first of the next band. */
static void advance(pgw_scan *scan)
{
    pgw_unpacker *column = &scan->column;

    pgw_unpacker_next(column);
    if (column->feature == PGW_NONE && scan->band_start + scan->band_rows < column->page->rows) {
        scan->band_start += scan->band_rows;
        pgw_unpacker_seek(column, column->page, 0);
    }
    narrow_to_rows(column, scan->band_start, scan->band_rows);
}

bool pgw_scan_next(pgw_scan *scan)
{
    pgw_unpacker *column = &scan->column;

    while (column->feature < scan->feature_end) {
        uint32_t first = column->done;
        uint32_t count = MIN(PGW_SCAN_RUN, column->places - first);

        if (count == 0) {
            advance(scan);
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
