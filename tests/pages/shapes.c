#include "pages/shapes.h"

#include "pages/columns.h"
#include "pages/convert.h"
#include "pages/ellpack.h"

#include <math.h>
#include <stdlib.h>

static double share_present(shape which, const matrix *table, uint32_t row, uint32_t feature)
{
    switch (which) {
    case SHAPE_HOLES:
        return 0.8;
    case SHAPE_SPARSE:
        /* Some columns are empty, one is dense, and one is dense in some pages only. */
        if (feature == 7 || (feature == 300 && row < table->rows / 5))
            return 0.95;
        return feature % 5 == 0 ? 0 : 0.004;
    case SHAPE_CATEGORICAL:
    case SHAPE_MANY_BINS:
        /* The last is missing from whole pages. */
        if (feature + 1 == table->features)
            return row >= table->rows / 3;
        return (double[]){1, 0.97, 0.1}[feature % 3];
    case SHAPE_LONG_ROW:
        return row == table->rows / 2 ? 1 : 0.01;
    default:
        return 1;
    }
}

static float draw_value(shape which, uint32_t feature, uint32_t categories, uint64_t *seed)
{
    static const uint32_t levels[] = {0, 0, 1, 2, 0, 5, 16, 0, 100}; /* 0: no limit */
    uint32_t level_count = which == SHAPE_MANY_BINS ? 0 : levels[feature % LENGTH_OF(levels)];

    if (categories)
        return (float)(test_random(seed) % categories);
    return level_count ? (float)(test_random(seed) % level_count) - 1 : test_normal(seed);
}

matrix shape_create(shape which, uint64_t seed)
{
    static const uint32_t sizes[SHAPES][2] = {{2203, 70}, {1501, 45}, {401, 700},
                                              {1301, 20}, {301, 400}, {70001, 4}};
    static const uint32_t categories[] = {3, 256, 1, 0, 700, 2, 70000};
    matrix table = matrix_create(sizes[which][0], sizes[which][1], false);

    for (uint32_t i = 0; which == SHAPE_CATEGORICAL && i < table.features; i++)
        table.categories[i] = categories[i % LENGTH_OF(categories)];
    for (uint32_t row = 0; row < table.rows; row++)
        for (uint32_t i = 0; i < table.features; i++)
            if (test_uniform(&seed) < share_present(which, &table, row, i))
                matrix_row(&table, row)[i] = draw_value(which, i, table.categories[i], &seed);
    return table;
}

pgw_build_options shape_options(shape which, const matrix *table, int paging)
{
    return (pgw_build_options){
        .max_bin = which == SHAPE_MANY_BINS ? 100000 : 256,
        .page_rows = (uint32_t)divide_up(table->rows, (uint32_t[]){1, 4, 23}[paging]),
    };
}

static float table_value(const matrix *table, const pgw_page *page, uint32_t row, uint32_t feature)
{
    return matrix_row(table, (uint32_t)page->base_row + row)[feature];
}

static float representative(const matrix *table, const pgw_cuts *cuts, uint32_t feature,
                            uint32_t bin)
{
    const float *edges = cuts->values + cuts->offsets[feature];

    if (bin == PGW_NONE)
        return NAN;
    if (table->categories[feature])
        return (float)bin;
    if (bin > 0)
        return edges[bin - 1];
    return isinf(edges[0]) ? 0 : nextafterf(edges[0], -INFINITY);
}

static bool same_value(float a, float b)
{
    return a == b || (isnan(a) && isnan(b));
}

void assert_page_has_values(const pgw_page *page, const matrix *table, const pgw_cuts *binned_by)
{
    for (uint32_t row = 0; row < page->rows; row++) {
        for (uint32_t i = 0; i < table->features; i++) {
            float value = table_value(table, page, row, i);

            if (binned_by)
                value = representative(table, binned_by, i, bin_of(binned_by, i, value));
            ASSERT(same_value(pgw_page_value(page, row, i), value),
                   "kind %d, row %u, feature %u has %g, not %g", page->kind, row, i,
                   pgw_page_value(page, row, i), value);
        }
    }
}

void assert_page_has_bins(const pgw_page *page, const matrix *table, const pgw_cuts *cuts)
{
    uint64_t count = pgw_page_decode(page, NULL, NULL);
    uint64_t *offsets = zeroed(page->rows + 1, sizeof *offsets);
    uint32_t *bins = zeroed(count, sizeof *bins);
    uint64_t at = 0;

    ASSERT(pgw_page_decode(page, offsets, NULL) == count && offsets[page->rows] == count,
           "the counts differ");
    ASSERT(pgw_page_decode(page, offsets, bins) == count && offsets[0] == 0, "the counts differ");
    for (uint32_t row = 0; row < page->rows; row++) {
        for (uint32_t i = 0; i < table->features; i++) {
            uint32_t bin = bin_of(cuts, i, table_value(table, page, row, i));

            ASSERT(pgw_page_bin(page, row, i) == bin,
                   "kind %d, row %u, feature %u has bin %u, not %u", page->kind, row, i,
                   pgw_page_bin(page, row, i), bin);
            ASSERT(bin == PGW_NONE || (at < count && bins[at++] == cuts->offsets[i] + bin),
                   "kind %d, row %u, feature %u is decoded wrongly", page->kind, row, i);
        }
        ASSERT(offsets[row + 1] == at, "kind %d, row %u has the wrong length", page->kind, row);
    }
    free(offsets);
    free(bins);
    assert_page_has_values(page, table, cuts);
}

void assert_hits(const uint64_t *counts, const matrix *table, const pgw_cuts *cuts)
{
    uint32_t bins = cuts->offsets[cuts->features];
    uint64_t *expected = zeroed(bins, sizeof *expected);

    for (uint32_t row = 0; row < table->rows; row++)
        for (uint32_t i = 0; i < table->features; i++)
            if (!isnan(matrix_row(table, row)[i]))
                expected[cuts->offsets[i] + bin_of(cuts, i, matrix_row(table, row)[i])]++;
    ck_assert(memcmp(counts, expected, bins * sizeof *expected) == 0);
    free(expected);
}

/* Blocks say how long they are. */
static size_t block_size(pgw_kind kind, const uint8_t *block)
{
    const pgw_matrix_header *columns = (const pgw_matrix_header *)block;
    const pgw_stripe *stripe = (const pgw_stripe *)block;

    if (kind == PGW_KIND_ELLPACK)
        return pgw_ellpack_extents_of((const pgw_ellpack_header *)block).size;
    if (kind == PGW_KIND_COLUMNS)
        return columns->directory_offset + columns->column_count * sizeof(pgw_matrix_listing);

    const pgw_list *lists_end = pgw_stripe_lists(stripe) + stripe->list_count;

    return (size_t)((const uint8_t *)lists_end - block) +
           (stripe->list_count ? lists_end[-1].end : 0) + sizeof(uint64_t);
}

void assert_same_bytes(const pgw_page *a, const pgw_page *b)
{
    const pgw_layout *layout = pgw_layout_of(a->kind);
    uint32_t blocks = layout->blocks(pgw_view_of(a)->binning);

    ASSERT(a->kind == b->kind && a->rows == b->rows, "the pages' kinds or rows differ");
    ASSERT(blocks == layout->blocks(pgw_view_of(b)->binning), "the pages' block counts differ");
    for (uint32_t i = 0; i < blocks; i++) {
        const uint8_t *block = pgw_view_of(a)->stripes[i];
        const uint8_t *other = pgw_view_of(b)->stripes[i];
        size_t size = block_size(a->kind, block);

        ASSERT(size == block_size(b->kind, other) && memcmp(block, other, size) == 0,
               "block %u of kind %d differs", i, a->kind);
    }
}
