/* Making Ellpack pages. Each block takes two passes: one for its widths, and one to fill it. */
#include "pages/ellpack.h"

#include "pages/unpack.h"

/* At about 32 bytes each, these stay in L1 while all their columns are written. */
#define PACKED_ROWS 512

static const char what[] = "making an Ellpack page";

pgw_ellpack_column pgw_ellpack_choose_column(uint32_t feature, uint32_t bin_limit, bool missing)
{
    if (missing)
        return (pgw_ellpack_column){feature, bin_limit, .bits = bit_length(bin_limit)};
    return (pgw_ellpack_column){feature, PGW_NONE, .bits = bit_length(bin_limit - 1)};
}

pgw_ellpack_header pgw_ellpack_place_columns(pgw_ellpack_column *columns, uint32_t count,
                                             uint32_t rows)
{
    pgw_ellpack_header header = {.rows = rows, .row_stride = count, .dense = true};
    uint32_t row_bits = 0;

    for (uint32_t slot = 0; slot < count; slot++) {
        columns[slot].bit_offset = row_bits;
        row_bits += columns[slot].bits;
        header.dense &= columns[slot].null_symbol == PGW_NONE;
    }
    header.row_bytes = (uint32_t)divide_up(row_bits, 8);
    return header;
}

static pgw_ellpack_column measure_column(const pgw_page *from, uint32_t feature, uint32_t *bins)
{
    const pgw_binning_kernels *kernels = pgw_view_of(from)->binning->kernels.binning;

    pgw_unpack_rows(from, feature, 0, from->rows, bins);
    return pgw_ellpack_choose_column(feature, kernels->bin_limit(bins, from->rows),
                                     kernels->count_equal(bins, from->rows, PGW_NONE) > 0);
}

/* Uses up `bins`. */
static void pack_column(uint32_t *restrict bins, size_t rows, pgw_ellpack_column column,
                        size_t row_bytes, uint8_t *restrict symbols)
{
    uint32_t shift = column.bit_offset % 8;
    size_t span = divide_up(shift + column.bits, 8);

    for (size_t row = 0; row < rows; row++)
        bins[row] = MIN(bins[row], column.null_symbol) << shift;

    /* A byte at a time: wider stores would overlap in short rows, and each wait for the last. */
    symbols += column.bit_offset / 8;
    for (size_t byte = 0; byte < span; byte++)
        for (size_t row = 0; row < rows; row++)
            symbols[row * row_bytes + byte] |= ((const uint8_t *)(bins + row))[byte];
}

static pgw_status add_columns(pgw_ellpack_encoder *encoder, const pgw_page *from,
                              const uint32_t *features, uint32_t count, pgw_output *output,
                              pgw_error *error)
{
    pgw_ellpack_column columns[PGW_ELLPACK_COLUMNS];
    uint8_t *block;

    for (uint32_t slot = 0; slot < count; slot++)
        columns[slot] = measure_column(from, features[slot], encoder->bins);

    pgw_ellpack_header header = pgw_ellpack_place_columns(columns, count, from->rows);
    pgw_ellpack_extents at = pgw_ellpack_extents_of(&header);

    PGW_TRY(pgw_output_add_block(output, at.size, &block, error));
    memcpy(block, &header, sizeof header);
    memcpy(block + sizeof header, columns, count * sizeof *columns);
    for (uint32_t row = 0; row < from->rows; row += PACKED_ROWS) {
        uint32_t rows = MIN(PACKED_ROWS, from->rows - row);
        uint8_t *symbols = block + at.symbols + (size_t)row * header.row_bytes;

        for (uint32_t slot = 0; slot < count; slot++) {
            pgw_unpack_rows(from, features[slot], row, rows, encoder->bins);
            pack_column(encoder->bins, rows, columns[slot], header.row_bytes, symbols);
        }
    }
    return PGW_OK;
}

/* pgw_scan_next, for the features of the last stripe. */
static bool scan_listed(pgw_scan *scan)
{
    const pgw_binning *binning = pgw_view_of(scan->column.page)->binning;

    while (pgw_scan_next(scan)) {
        if (!pgw_is_dense(binning, scan->feature))
            return true;
        pgw_unpacker_next(&scan->column);
    }
    return false;
}

static pgw_list_facts measure_lists(const pgw_page *from, uint32_t *lengths)
{
    pgw_list_facts facts = {.lengths = lengths};
    pgw_scan scan;

    memset(lengths, 0, from->rows * sizeof *lengths);
    for (pgw_scan_begin(&scan, from, 0, PGW_NONE); scan_listed(&scan);) {
        uint32_t highest_bin = facts.highest_bin;

        for (uint32_t i = 0; i < scan.count; i++) {
            lengths[scan.rows[i]]++;
            highest_bin = MAX(highest_bin, scan.bins[i]);
        }
        facts.highest_bin = highest_bin;
        facts.feature_limit = scan.feature + 1;
    }
    return facts;
}

/* Takes the stride at which rows and overflow have the fewest bits; the least, if several do. */
static pgw_status choose_stride(pgw_ellpack_encoder *encoder, pgw_engine *engine,
                                const uint32_t *lengths, pgw_ellpack_header *header,
                                pgw_error *error)
{
    uint32_t longest = 0;
    uint64_t longer_rows = header->rows;
    uint64_t overflow = 0;
    uint64_t least_bits = UINT64_MAX;

    for (uint32_t row = 0; row < header->rows; row++) {
        longest = MAX(longest, lengths[row]);
        overflow += lengths[row];
    }
    PGW_TRY(pgw_grow(engine, &encoder->rows_of_length, longest + 1, sizeof(uint32_t), what, error));
    memset(encoder->rows_of_length, 0, (longest + 1) * sizeof(uint32_t));
    for (uint32_t row = 0; row < header->rows; row++)
        encoder->rows_of_length[lengths[row]]++;

    for (uint32_t stride = 0; stride <= longest; stride++) {
        uint64_t row_bytes = divide_up((uint64_t)stride * header->symbol_bits, 8);
        uint64_t bits = 8 * row_bytes * header->rows + overflow * (32 + header->symbol_bits);

        if (bits < least_bits) {
            least_bits = bits;
            header->row_stride = stride;
            header->row_bytes = (uint32_t)row_bytes;
            header->overflow_count = (uint32_t)overflow;
            header->dense = longer_rows == header->rows;
        }
        longer_rows -= encoder->rows_of_length[stride];
        overflow -= longer_rows;
    }
    return pgw_check_page_bytes(least_bits / 8, error);
}

pgw_status pgw_ellpack_choose_lists(pgw_ellpack_encoder *encoder, pgw_engine *engine,
                                    pgw_list_facts facts, uint32_t rows, pgw_ellpack_header *header,
                                    pgw_error *error)
{
    *header = (pgw_ellpack_header){.rows = rows, .dense = true, .symbol_bits = 1};
    if (facts.feature_limit == 0)
        return PGW_OK;

    /* No feature is all ones, which leaves that for the null symbol. */
    header->bin_bits = bit_length(facts.highest_bin);
    header->symbol_bits = bit_length(facts.feature_limit) + header->bin_bits;
    return choose_stride(encoder, engine, facts.lengths, header, error);
}

/* Ends the short rows with nulls, and gives the long ones their places in the overflow. */
static void lay_out_rows(pgw_ellpack_encoder *encoder, const pgw_ellpack_header *header,
                         uint8_t *symbols, uint32_t *overflow_rows)
{
    uint64_t null_symbol = (UINT64_C(1) << header->symbol_bits) - 1;
    uint32_t overflow = 0;

    for (uint32_t row = 0; row < header->rows; row++, symbols += header->row_bytes) {
        encoder->overflow_starts[row] = overflow;
        for (uint32_t slot = encoder->lengths[row]; slot < header->row_stride; slot++)
            pgw_put_symbol(symbols, slot, header->symbol_bits, null_symbol);
        for (uint32_t slot = header->row_stride; slot < encoder->lengths[row]; slot++)
            overflow_rows[overflow++] = row;
    }
}

static pgw_status add_lists(pgw_ellpack_encoder *encoder, const pgw_page *from, pgw_output *output,
                            pgw_error *error)
{
    pgw_list_facts facts = measure_lists(from, encoder->lengths);
    pgw_ellpack_header header;
    uint32_t *filled = encoder->lengths;
    uint8_t *block;
    pgw_scan scan;

    PGW_TRY(pgw_ellpack_choose_lists(encoder, output->engine, facts, from->rows, &header, error));

    pgw_ellpack_extents at = pgw_ellpack_extents_of(&header);

    PGW_TRY(pgw_output_add_block(output, at.size, &block, error));
    memcpy(block, &header, sizeof header);
    lay_out_rows(encoder, &header, block + at.symbols, (uint32_t *)(block + at.overflow_rows));

    memset(filled, 0, from->rows * sizeof *filled);
    for (pgw_scan_begin(&scan, from, 0, PGW_NONE); facts.feature_limit && scan_listed(&scan);) {
        for (uint32_t i = 0; i < scan.count; i++) {
            uint64_t symbol = (uint64_t)scan.feature << header.bin_bits | scan.bins[i];
            size_t row = scan.rows[i];
            uint32_t slot = filled[row]++;

            if (slot < header.row_stride)
                pgw_put_symbol(block + at.symbols + row * header.row_bytes, slot,
                               header.symbol_bits, symbol);
            else
                pgw_put_symbol(block + at.overflow_symbols,
                               encoder->overflow_starts[row] + slot - header.row_stride,
                               header.symbol_bits, symbol);
        }
    }
    return PGW_OK;
}

pgw_status pgw_ellpack_encode(pgw_ellpack_encoder *encoder, pgw_engine *engine,
                              const pgw_page *from, pgw_output *output, pgw_error *error)
{
    const pgw_binning *binning = pgw_view_of(from)->binning;

    PGW_TRY(pgw_grow(engine, &encoder->bins, from->rows, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(engine, &encoder->lengths, from->rows, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(engine, &encoder->overflow_starts, from->rows, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_output_begin(output, engine, pgw_ellpack_last(binning) + 1, error));
    for (uint32_t first = 0; first < binning->dense_count; first += PGW_ELLPACK_COLUMNS)
        PGW_TRY(add_columns(encoder, from, binning->dense_features + first,
                            MIN(PGW_ELLPACK_COLUMNS, binning->dense_count - first), output, error));
    return add_lists(encoder, from, output, error);
}

void pgw_ellpack_encoder_clear(pgw_ellpack_encoder *encoder)
{
    pgw_free(encoder->bins);
    pgw_free(encoder->lengths);
    pgw_free(encoder->overflow_starts);
    pgw_free(encoder->rows_of_length);
    *encoder = (pgw_ellpack_encoder){0};
}
