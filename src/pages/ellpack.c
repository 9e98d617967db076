/* Reading and checking Ellpack pages. */
#include "pages/ellpack.h"

/* What the most bins and the most features need, and a bit more for a null. */
#define BIN_BITS_MAX 24
#define NULLABLE_BITS_MAX 25

pgw_ellpack pgw_ellpack_listed(const pgw_page *page)
{
    const pgw_page_view *view = pgw_view_of(page);

    return pgw_ellpack_view(
        page->kind == PGW_KIND_ELLPACK ? view->stripes[pgw_ellpack_last(view->binning)] : NULL);
}

uint32_t pgw_page_next_ellpack(const pgw_page *page, uint32_t stripe, pgw_ellpack *ellpack)
{
    const pgw_page_view *view = pgw_view_of(page);

    for (; page->kind == PGW_KIND_ELLPACK && stripe <= pgw_ellpack_last(view->binning); stripe++) {
        if (view->stripes[stripe]) {
            *ellpack = pgw_ellpack_view(view->stripes[stripe]);
            return stripe;
        }
    }
    *ellpack = pgw_ellpack_view(NULL);
    return PGW_NONE;
}

/* How many of a row's symbols are below `symbol`. */
static uint32_t symbols_below(const pgw_listed_row *row, uint64_t symbol)
{
    uint32_t at = 0;

    for (uint32_t left = row->count; left > 0; left /= 2) {
        uint32_t step = (left + 1) / 2;

        at += pgw_listed_symbol(row, at + step - 1) < symbol ? step : 0;
    }
    return at;
}

pgw_listed_row pgw_listed_row_of(const pgw_ellpack *stripe, uint32_t row)
{
    pgw_listed_row self = {stripe, row, stripe->row_stride, stripe->row_stride, 0};

    /* Null is the highest symbol, so a row with its nulls is still in order. */
    self.count = self.in_slots = symbols_below(&self, stripe->null_symbol);
    if (self.in_slots == stripe->row_stride) {
        self.overflow_begin = count_below(stripe->overflow_rows, 1, stripe->overflow_count, row);
        self.count += count_below(stripe->overflow_rows, 1, stripe->overflow_count, row + 1) -
                      self.overflow_begin;
    }
    return self;
}

uint32_t pgw_listed_seek(const pgw_listed_row *row, uint32_t feature)
{
    return symbols_below(row, (uint64_t)feature << row->stripe->bin_bits);
}

static uint32_t listed_bin(const pgw_page *page, uint32_t row, uint32_t feature)
{
    pgw_ellpack stripe = pgw_ellpack_listed(page);
    pgw_listed_row listed = pgw_listed_row_of(&stripe, row);
    uint32_t at = pgw_listed_seek(&listed, feature);

    if (at == listed.count)
        return PGW_NONE;

    pgw_cell cell = pgw_listed_cell(&listed, at);

    return cell.feature == feature ? cell.bin : PGW_NONE;
}

uint32_t pgw_ellpack_bin(const pgw_page *page, uint32_t row, uint32_t feature)
{
    const pgw_page_view *view = pgw_view_of(page);

    if (!pgw_is_dense(view->binning, feature))
        return listed_bin(page, row, feature);

    uint32_t rank = pgw_dense_rank(view->binning, feature);
    uint32_t slot = rank % PGW_ELLPACK_COLUMNS;
    pgw_ellpack stripe = pgw_ellpack_view(view->stripes[rank / PGW_ELLPACK_COLUMNS]);

    if (!stripe.columns)
        return PGW_NONE;

    uint32_t symbol = (uint32_t)pgw_ellpack_symbol(&stripe, row, slot);

    return symbol == stripe.columns[slot].null_symbol ? PGW_NONE : symbol;
}

static bool symbols_are_sound(const pgw_ellpack *stripe, uint32_t slot, uint32_t rows,
                              uint32_t bins)
{
    const pgw_ellpack_column column = stripe->columns[slot];
    uint32_t allowed = column.null_symbol == PGW_NONE ? bins - 1 : column.null_symbol;
    uint64_t highest = 0;

    if (allowed > bins)
        return false;
    if ((1U << column.bits) - 1 <= allowed)
        return true;
    for (size_t row = 0; row < rows; row++) {
        uint64_t symbol =
            pgw_bits_at(stripe->symbols + row * stripe->row_bytes, column.bit_offset, column.bits);

        highest = MAX(highest, symbol);
    }
    return highest <= allowed;
}

static bool columns_are_sound(const pgw_binning *binning, uint32_t first, const pgw_ellpack *stripe,
                              uint32_t rows)
{
    uint32_t row_bits = 0;
    bool dense = true;

    if (!stripe->columns || stripe->overflow_count != 0 ||
        stripe->row_stride != MIN(PGW_ELLPACK_COLUMNS, binning->dense_count - first))
        return false;
    for (uint32_t slot = 0; slot < stripe->row_stride; slot++) {
        const pgw_ellpack_column *column = &stripe->columns[slot];

        if (column->feature != binning->dense_features[first + slot] ||
            column->bit_offset != row_bits || column->bits > NULLABLE_BITS_MAX)
            return false;
        row_bits += column->bits;
        dense &= column->null_symbol == PGW_NONE;
        if (divide_up(row_bits, 8) > stripe->row_bytes ||
            !symbols_are_sound(stripe, slot, rows, pgw_bins_of(&binning->cuts, column->feature)))
            return false;
    }
    return stripe->dense == dense && stripe->row_bytes == divide_up(row_bits, 8);
}

static bool row_is_sound(const pgw_binning *binning, const pgw_listed_row *row)
{
    const pgw_ellpack *stripe = row->stripe;
    uint32_t next_feature = 0;

    for (uint32_t i = 0; i < row->count; i++) {
        pgw_cell cell = pgw_listed_cell(row, i);

        if (cell.feature < next_feature || cell.feature >= binning->cuts.features ||
            cell.feature == stripe->null_symbol >> stripe->bin_bits ||
            cell.bin >= pgw_bins_of(&binning->cuts, cell.feature) ||
            pgw_is_dense(binning, cell.feature))
            return false;
        next_feature = cell.feature + 1;
    }
    for (uint32_t slot = row->in_slots; slot < stripe->row_stride; slot++)
        if (pgw_ellpack_symbol(stripe, row->row, slot) != stripe->null_symbol)
            return false;
    return true;
}

static bool lists_are_sound(const pgw_binning *binning, const pgw_ellpack *stripe, uint32_t rows)
{
    uint64_t overflow_count = 0;
    bool dense = true;

    if (stripe->symbol_bits <= stripe->bin_bits ||
        stripe->row_bytes != divide_up((uint64_t)stripe->row_stride * stripe->symbol_bits, 8))
        return false;
    for (uint32_t i = 1; i < stripe->overflow_count; i++)
        if (stripe->overflow_rows[i - 1] > stripe->overflow_rows[i])
            return false;
    for (uint32_t row = 0; row < rows; row++) {
        pgw_listed_row listed = pgw_listed_row_of(stripe, row);

        if (!row_is_sound(binning, &listed))
            return false;
        overflow_count += listed.count - listed.in_slots;
        dense &= listed.in_slots == stripe->row_stride;
    }
    /* So all of the overflow belongs to rows that exist and are full. */
    return overflow_count == stripe->overflow_count && stripe->dense == dense;
}

bool pgw_ellpack_is_sound(const pgw_binning *binning, uint32_t stripe, const uint8_t *block,
                          uint32_t size, uint32_t rows)
{
    const pgw_ellpack_header *header = (const pgw_ellpack_header *)block;

    if (size < sizeof *header || header->rows != rows || header->dense > 1 ||
        header->bin_bits > BIN_BITS_MAX ||
        header->symbol_bits > header->bin_bits + NULLABLE_BITS_MAX ||
        pgw_ellpack_extents_of(header).size != size)
        return false;

    pgw_ellpack view = pgw_ellpack_view(block);

    return stripe == pgw_ellpack_last(binning)
               ? lists_are_sound(binning, &view, rows)
               : columns_are_sound(binning, stripe * PGW_ELLPACK_COLUMNS, &view, rows);
}
