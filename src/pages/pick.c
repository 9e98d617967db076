#include "pages/pick.h"

#include "pages/ellpack.h"

static const char what[] = "a sample of the rows";

/* Lists name their rows, which then need looking up. Most pages have no list. */
static pgw_status rank_rows(pgw_engine *engine, pgw_picked *part, pgw_error *error)
{
    uint64_t words = divide_up(part->page->rows, 64);

    if (part->ranked)
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, &part->ranks, words, sizeof *part->ranks, what, error));
    memset(part->ranks, 0, words * sizeof *part->ranks);
    for (uint32_t i = part->count; i-- > 0;) {
        part->ranks[part->rows[i] / 64].chosen |= UINT64_C(1) << part->rows[i] % 64;
        part->ranks[part->rows[i] / 64].before = i;
    }
    part->ranked = true;
    return PGW_OK;
}

/* A row's place among the chosen, or PGW_NONE. */
static inline uint32_t rank_of(const pgw_picked *part, uint32_t row)
{
    pgw_row_ranks word = part->ranks[row / 64];
    uint64_t bit = UINT64_C(1) << row % 64;

    return word.chosen & bit ? word.before + (uint32_t)__builtin_popcountll(word.chosen & (bit - 1))
                             : PGW_NONE;
}

static void pick_codes(const pgw_picked *part, uint32_t *restrict bins)
{
    const pgw_column column = part->column;
    const uint32_t *restrict rows = part->rows;
    size_t count = part->count;

    if (column.bits == 8)
        for (size_t i = 0; i < count; i++)
            bins[i] = column.codes[rows[i]];
    else
        for (size_t i = 0; i < count; i++)
            bins[i] = pgw_column_code(&column, rows[i]);
    for (size_t i = 0; column.null_code != PGW_NONE && i < count; i++)
        bins[i] = bins[i] == column.null_code ? PGW_NONE : bins[i];
}

/* Writes a part's bins of its column, and their rows unless `rows` is NULL. Returns how many. */
static uint32_t pick_column(const pgw_picked *part, uint32_t first_row, uint32_t *bins,
                            uint32_t *rows)
{
    const pgw_column *column = &part->column;
    uint32_t count = 0;

    if (column->codes) {
        pick_codes(part, bins);
        count = part->count;
        for (uint32_t i = 0; rows && i < count; i++)
            rows[i] = first_row + i;
    }
    for (uint32_t i = 0; i < column->entry_count; i++) {
        pgw_entry entry = pgw_column_entry(column, i);
        uint32_t rank = rank_of(part, entry.row);

        if (rank != PGW_NONE && column->codes) {
            bins[rank] = entry.bin;
        } else if (rank != PGW_NONE && rows) {
            bins[count] = entry.bin;
            rows[count++] = first_row + rank;
        }
    }
    return count;
}

static pgw_status add_feature(pgw_picker *self, const pgw_picked *parts, uint32_t count,
                              uint32_t feature, pgw_error *error)
{
    bool all_coded = true;
    uint32_t found = 0;

    for (uint32_t i = 0; i < count; i++)
        all_coded &= parts[i].feature == feature && parts[i].column.codes;
    for (uint32_t i = 0, first_row = 0; i < count; first_row += parts[i++].count)
        if (parts[i].feature == feature)
            found += pick_column(&parts[i], first_row, self->encoder.bins + found,
                                 all_coded ? NULL : self->rows + found);
    return pgw_encoder_add(&self->encoder, feature, all_coded ? NULL : self->rows, found, error);
}

/* Moves the parts on to their first columns from `*feature` on, and that to the least of those. */
static pgw_status seek_parts(pgw_engine *engine, pgw_picked *parts, uint32_t count,
                             uint32_t *feature, pgw_error *error)
{
    uint32_t least = PGW_NONE;

    for (pgw_picked *part = parts; part < parts + count; part++) {
        if (*feature == 0 || part->feature < *feature) {
            part->feature = pgw_page_next_column(part->page, *feature, &part->column);
            if (part->feature != PGW_NONE && part->column.entry_count > 0)
                PGW_TRY(rank_rows(engine, part, error));
        }
        least = MIN(least, part->feature);
    }
    *feature = least;
    return PGW_OK;
}

pgw_status pgw_pick_ghist(pgw_picker *self, pgw_engine *engine, pgw_picked *parts, uint32_t count,
                          uint32_t rows, const bool *features, pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &self->rows, rows, sizeof *self->rows, what, error));
    PGW_TRY(
        pgw_encoder_begin(&self->encoder, engine, pgw_view_of(parts->page)->binning, rows, error));
    for (uint32_t i = 0; i < count; i++)
        parts[i].ranked = false;
    for (uint32_t feature = 0;; feature++) {
        PGW_TRY(seek_parts(engine, parts, count, &feature, error));
        if (feature == PGW_NONE)
            return pgw_encoder_end(&self->encoder, error);
        if (!features || features[feature])
            PGW_TRY(add_feature(self, parts, count, feature, error));
    }
}

/* In place of a stripe that was not read: one whose values are all missing. */
static pgw_status add_empty_stripe(pgw_output *output, const pgw_binning *binning, uint32_t rows,
                                   pgw_error *error)
{
    uint32_t first = output->block * PGW_ELLPACK_COLUMNS;
    uint32_t count =
        MIN(PGW_ELLPACK_COLUMNS, binning->dense_count - MIN(first, binning->dense_count));
    pgw_ellpack_column columns[PGW_ELLPACK_COLUMNS];
    uint8_t *block;

    for (uint32_t slot = 0; slot < count; slot++)
        columns[slot] = pgw_ellpack_choose_column(binning->dense_features[first + slot], 0, true);

    pgw_ellpack_header header = pgw_ellpack_place_columns(columns, count, rows);

    header.symbol_bits = count == 0;
    PGW_TRY(pgw_output_add_block(output, pgw_ellpack_extents_of(&header).size, &block, error));
    memcpy(block, &header, sizeof header);
    memcpy(block + sizeof header, columns, count * sizeof *columns);
    return PGW_OK;
}

static pgw_status add_stripe(pgw_output *output, pgw_picked *part, const uint8_t *source,
                             pgw_error *error)
{
    const pgw_ellpack from = pgw_ellpack_view(source);
    pgw_ellpack_header header = *(const pgw_ellpack_header *)source;
    uint8_t *block;

    header.rows = part->count;
    header.overflow_count = 0;
    if (from.overflow_count > 0)
        PGW_TRY(rank_rows(output->engine, part, error));
    for (uint32_t i = 0; i < from.overflow_count; i++)
        header.overflow_count += rank_of(part, from.overflow_rows[i]) != PGW_NONE;
    header.dense |= !from.columns;
    for (uint32_t i = 0; !from.columns && from.row_stride > 0 && i < part->count; i++)
        header.dense &=
            pgw_ellpack_symbol(&from, part->rows[i], from.row_stride - 1) != from.null_symbol;

    pgw_ellpack_extents at = pgw_ellpack_extents_of(&header);

    PGW_TRY(pgw_output_add_block(output, at.size, &block, error));
    memcpy(block, source, at.symbols);
    memcpy(block, &header, sizeof header);
    for (size_t i = 0; i < part->count; i++)
        memcpy(block + at.symbols + i * from.row_bytes,
               from.symbols + (size_t)part->rows[i] * from.row_bytes, from.row_bytes);
    for (uint32_t i = 0, kept = 0; i < from.overflow_count; i++) {
        uint32_t rank = rank_of(part, from.overflow_rows[i]);

        if (rank == PGW_NONE)
            continue;
        ((uint32_t *)(block + at.overflow_rows))[kept] = rank;
        pgw_put_symbol(block + at.overflow_symbols, kept++, from.symbol_bits,
                       pgw_ellpack_overflow(&from, i));
    }
    return PGW_OK;
}

pgw_status pgw_pick_ellpack(pgw_picker *self, pgw_engine *engine, pgw_picked *part,
                            pgw_error *error)
{
    const pgw_page_view *view = pgw_view_of(part->page);
    uint32_t stripes = pgw_ellpack_last(view->binning) + 1;
    pgw_output *output = &self->encoder.page;

    part->ranked = false;
    PGW_TRY(pgw_output_begin(output, engine, stripes, error));
    for (uint32_t i = 0; i < stripes; i++)
        PGW_TRY(view->stripes[i] ? add_stripe(output, part, view->stripes[i], error)
                                 : add_empty_stripe(output, view->binning, part->count, error));
    return PGW_OK;
}

void pgw_picker_clear(pgw_picker *self)
{
    pgw_encoder_clear(&self->encoder);
    pgw_free(self->rows);
}
