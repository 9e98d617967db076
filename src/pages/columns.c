/* Reading and checking column pages. */
#include "pages/columns.h"

static const pgw_matrix_listing *directory_of(const uint8_t *block)
{
    return (const pgw_matrix_listing *)(block +
                                        ((const pgw_matrix_header *)block)->directory_offset);
}

static pgw_matrix_column describe(const uint8_t *block, const pgw_matrix_listing *listing)
{
    const uint32_t *index = (const uint32_t *)(block + listing->offset);

    return (pgw_matrix_column){
        .bins = block + listing->offset + pgw_matrix_index_bytes(listing),
        .rows = listing->key & PGW_MATRIX_SPARSE ? index : NULL,
        .missing = listing->key & PGW_MATRIX_BITMAP ? index : NULL,
        .count = listing->count,
        .bin_bytes = listing->key & PGW_MATRIX_BIN_BYTES,
    };
}

/* pgw_page_next_matrix_column, within a block, which may be NULL. */
static uint32_t describe_next(const uint8_t *block, uint32_t feature, pgw_matrix_column *column)
{
    if (!block)
        return PGW_NONE;

    const pgw_matrix_listing *directory = directory_of(block);
    uint32_t count = ((const pgw_matrix_header *)block)->column_count;
    uint32_t at = count_below((const uint32_t *)directory, sizeof *directory / sizeof(uint32_t),
                              count, (uint64_t)feature << 8);

    if (at == count)
        return PGW_NONE;
    *column = describe(block, directory + at);
    return directory[at].key >> 8;
}

uint32_t pgw_page_next_matrix_column(const pgw_page *page, uint32_t feature,
                                     pgw_matrix_column *column)
{
    const pgw_page_view *view = pgw_view_of(page);
    uint32_t next = PGW_NONE;

    *column = (pgw_matrix_column){.bin_bytes = 1};
    if (page->kind != PGW_KIND_COLUMNS)
        return PGW_NONE;
    for (uint32_t i = pgw_stripe_of(view->binning, feature);
         next == PGW_NONE && i < view->binning->stripes; i++)
        next = describe_next(view->stripes[i], feature, column);
    return next;
}

void pgw_page_cursor(const pgw_page *page, uint32_t feature, uint32_t row, pgw_cursor *cursor)
{
    const pgw_page_view *view = pgw_view_of(page);
    bool exists = page->kind == PGW_KIND_COLUMNS && feature < view->binning->cuts.features;
    pgw_matrix_column *column = &cursor->column;

    if (!exists || describe_next(view->stripes[pgw_stripe_of(view->binning, feature)], feature,
                                 column) != feature)
        *column = (pgw_matrix_column){.bin_bytes = 1};
    cursor->at =
        column->rows ? count_below(column->rows, 1, column->count, row) : MIN(row, column->count);
}

static bool form_is_sound(const pgw_matrix_listing *listing, uint32_t rows)
{
    uint32_t bin_bytes = listing->key & PGW_MATRIX_BIN_BYTES;
    uint32_t index = (listing->key & 0xff) - bin_bytes;

    if (bin_bytes != 1 && bin_bytes != 2 && bin_bytes != 4)
        return false;
    return index == PGW_MATRIX_SPARSE ||
           (listing->count == rows && (index == 0 || index == PGW_MATRIX_BITMAP));
}

static bool column_is_sound(const pgw_binning *binning, pgw_matrix_column column, uint32_t bins,
                            uint32_t rows)
{
    uint32_t whole = column.count & ~63U;
    bool sound = true;

    /* A missing row's bin is checked too, since a reader may use it before it tests the bit. */
    column.missing = NULL;
    if (bins < UINT64_C(1) << 8 * column.bin_bytes) {
        sound = whole == 0 || binning->kernels.binning->highest_code(column.bins, whole,
                                                                     8 * column.bin_bytes) < bins;
        for (uint32_t i = whole; i < column.count; i++)
            sound &= pgw_matrix_bin(&column, i) < bins;
    }
    for (uint32_t i = 0; column.rows && i < column.count; i++)
        sound &= column.rows[i] < (i + 1 < column.count ? column.rows[i + 1] : rows);
    return sound;
}

bool pgw_matrix_is_sound(const pgw_binning *binning, uint32_t stripe, const uint8_t *block,
                         uint32_t size, uint32_t rows)
{
    const pgw_matrix_header *header = (const pgw_matrix_header *)block;
    uint32_t next_feature = binning->stripe_starts[stripe];
    uint64_t offset = sizeof *header;

    if (size < sizeof *header || header->rows != rows || header->directory_offset % 4 != 0 ||
        size != header->directory_offset + header->column_count * sizeof(pgw_matrix_listing))
        return false;
    for (uint32_t i = 0; i < header->column_count; i++) {
        const pgw_matrix_listing *listing = directory_of(block) + i;
        uint32_t feature = listing->key >> 8;

        if (feature < next_feature || feature >= binning->stripe_starts[stripe + 1] ||
            listing->offset != offset || !form_is_sound(listing, rows))
            return false;
        next_feature = feature + 1;
        offset += pgw_matrix_column_bytes(listing);
        if (offset > header->directory_offset ||
            !column_is_sound(binning, describe(block, listing),
                             pgw_bins_of(&binning->cuts, feature), rows))
            return false;
    }
    return offset == header->directory_offset;
}
