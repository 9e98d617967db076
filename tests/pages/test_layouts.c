/* What each layout promises: its public view, its size, and safety on any bytes that pass as sound.
 */
#include "pages/book.h"

#include <math.h>
#include <stdlib.h>

static matrix table;
static pgw_engine *engine;
static book *pages;

static void open_table(pgw_build_options options)
{
    engine = test_engine(512 * MIB);
    pages = book_of(&table, engine, options);
}

static void open_shape(shape which, int paging)
{
    table = shape_create(which, 500 + which);
    open_table(shape_options(which, &table, paging));
}

static void close_table(void)
{
    book_close(pages);
    test_engine_close(engine);
    matrix_free(&table);
}

static uint32_t expected_bin(const pgw_page *page, uint32_t row, uint32_t feature)
{
    return bin_of(&pages->binning->cuts, feature,
                  matrix_row(&table, (uint32_t)page->base_row + row)[feature]);
}

/* The first entry from every row on, and all of them from the first row. */
static void assert_cursors(const pgw_page *page, uint32_t feature)
{
    uint32_t next_row = PGW_NONE;
    uint32_t present = 0;
    pgw_cursor cursor;
    pgw_entry entry;

    for (uint32_t row = page->rows + 2; row-- > 0;) {
        if (row < page->rows && expected_bin(page, row, feature) != PGW_NONE) {
            next_row = row;
            present++;
        }
        /* Long gaps would make this quadratic. */
        if (row % 97 != 0 && MIN(next_row, page->rows) > row + 64)
            continue;
        pgw_page_cursor(page, feature, row, &cursor);
        ASSERT((pgw_cursor_next(&cursor, &entry) ? entry.row : PGW_NONE) == next_row,
               "feature %u from row %u", feature, row);
    }
    pgw_page_cursor(page, feature, 0, &cursor);
    for (next_row = 0; pgw_cursor_next(&cursor, &entry); next_row = entry.row + 1, present--)
        ASSERT(entry.row >= next_row && entry.bin == expected_bin(page, entry.row, feature),
               "feature %u, row %u", feature, entry.row);
    ASSERT(present == 0, "feature %u has %u more values", feature, present);
}

static void assert_column_form(const pgw_page *page, uint32_t feature, double threshold)
{
    uint32_t present = 0;
    uint32_t limit = 0;
    pgw_matrix_column column;

    for (uint32_t row = 0; row < page->rows; row++) {
        present += expected_bin(page, row, feature) != PGW_NONE;
        limit = MAX(limit, expected_bin(page, row, feature) + 1);
    }

    bool stored = pgw_page_next_matrix_column(page, feature, &column) == feature;
    bool sparse = present < threshold * page->rows;

    ASSERT(stored == (present > 0), "feature %u is stored or left out wrongly", feature);
    ASSERT(!stored || (!column.rows == !sparse && column.count == (sparse ? present : page->rows) &&
                       !column.missing == (sparse || present == page->rows) &&
                       column.bin_bytes == 1U + (limit > 256) + 2 * (limit > 65536)),
           "feature %u has the wrong form", feature);
}

START_TEST(a_cursor_starts_at_any_row)
{
    open_shape(_i / PAGINGS, _i % PAGINGS);
    for (uint32_t i = 0; i < pages->count; i++) {
        for (uint32_t feature = 0; feature < table.features; feature++) {
            assert_column_form(pages->pages[PGW_KIND_COLUMNS][i], feature, 0.2);
            assert_cursors(pages->pages[PGW_KIND_COLUMNS][i], feature);
        }
    }
    close_table();
}
END_TEST

static void assert_run_of_columns(const pgw_page *page, uint32_t begin, uint32_t end)
{
    uint32_t features[11];
    pgw_column columns[LENGTH_OF(features)];
    pgw_column one;
    uint32_t found = pgw_page_columns(page, begin, end, LENGTH_OF(features), features, columns);

    for (uint32_t i = 0; i < found; begin = features[i++] + 1)
        ASSERT(features[i] < end && features[i] == pgw_page_next_column(page, begin, &one) &&
                   columns[i].codes == one.codes && columns[i].entries == one.entries &&
                   columns[i].entry_count == one.entry_count,
               "feature %u", features[i]);
    ASSERT(found == LENGTH_OF(features) || pgw_page_next_column(page, begin, &one) >= end,
           "a feature from %u on is left out", begin);
}

START_TEST(a_run_of_columns_is_the_same_as_one_by_one)
{
    open_shape(_i / PAGINGS, _i % PAGINGS);
    for (uint32_t i = 0; i < pages->count; i++) {
        for (uint32_t begin = 0; begin <= table.features; begin++) {
            assert_run_of_columns(pages->pages[PGW_KIND_GHIST][i], begin, begin + 7);
            assert_run_of_columns(pages->pages[PGW_KIND_GHIST][i], begin, PGW_NONE);
        }
        assert_run_of_columns(pages->pages[PGW_KIND_COLUMNS][i], 0, PGW_NONE);
    }
    close_table();
}
END_TEST

START_TEST(the_threshold_decides_which_columns_are_sparse)
{
    double threshold = (double[]){-1, 0.05, 0.99, 2}[_i];
    pgw_converter *converter = NULL;
    pgw_encoded result;
    pgw_joined joined;
    uint8_t *blocks[8];

    open_shape(SHAPE_CATEGORICAL, 1);
    ck_assert_uint_le(pages->binning->stripes, LENGTH_OF(blocks));

    pgw_page_view view = pages->owners[PGW_KIND_GHIST][1].view;
    const pgw_page *page = &view.page;

    ASSERT_OK(
        pgw_convert(engine, &converter, &view, PGW_KIND_COLUMNS, threshold, &result, &test_error));
    pgw_locate_blocks((uint8_t *)result.bytes, result.sizes, pages->binning->stripes, blocks);
    view.page.kind = PGW_KIND_COLUMNS;
    view.stripes = blocks;
    assert_page_has_bins(page, &table, &pages->binning->cuts);
    for (uint32_t feature = 0; feature < table.features; feature++)
        assert_column_form(page, feature, threshold);
    /* A join keeps the threshold. */
    assert_same_bytes(book_join(pages, &page, 1, PGW_KIND_COLUMNS, &joined), page);
    pgw_joined_clear(&joined);
    pgw_converter_close(converter);
    close_table();
}
END_TEST

/* Reads a stripe as its description says to, and returns how many values it has. */
static uint64_t assert_ellpack_stripe(const pgw_page *page, const pgw_ellpack *stripe)
{
    uint64_t slots = (uint64_t)page->rows * stripe->row_stride;
    uint64_t nulls = 0;

    ASSERT((uintptr_t)stripe->symbols % 64 == 0, "the rows are not aligned");
    for (uint64_t i = 0; i < slots + stripe->overflow_count; i++) {
        uint32_t row = i < slots ? i / stripe->row_stride : stripe->overflow_rows[i - slots];
        uint32_t slot = i < slots ? i % stripe->row_stride : 0;
        uint64_t symbol = i < slots ? pgw_ellpack_symbol(stripe, row, slot)
                                    : pgw_ellpack_overflow(stripe, i - slots);
        uint64_t feature =
            stripe->columns ? stripe->columns[slot].feature : symbol >> stripe->bin_bits;

        if (symbol == (stripe->columns ? stripe->columns[slot].null_symbol : stripe->null_symbol))
            nulls++;
        else
            ASSERT(expected_bin(page, row, feature) ==
                       (stripe->columns ? symbol : symbol - (feature << stripe->bin_bits)),
                   "row %u, slot %u", row, slot);
    }
    ASSERT(stripe->dense == (nulls == 0), "the density flag is wrong");
    return slots + stripe->overflow_count - nulls;
}

START_TEST(the_ellpack_view_describes_every_value)
{
    open_shape(_i, 1);
    for (uint32_t i = 0; i < pages->count; i++) {
        const pgw_page *page = pages->pages[PGW_KIND_ELLPACK][i];
        uint64_t values = 0;
        pgw_ellpack stripe;

        for (uint32_t at = 0; (at = pgw_page_next_ellpack(page, at, &stripe)) != PGW_NONE; at++)
            values += assert_ellpack_stripe(page, &stripe);
        ck_assert_uint_eq(values, pgw_page_decode(pages->pages[PGW_KIND_GHIST][i], NULL, NULL));
    }
    close_table();
}
END_TEST

static pgw_ellpack ellpack_stripe(uint32_t page, uint32_t number)
{
    pgw_ellpack stripe;

    ck_assert_uint_eq(pgw_page_next_ellpack(pages->pages[PGW_KIND_ELLPACK][page], number, &stripe),
                      number);
    return stripe;
}

static uint64_t page_bytes(pgw_kind kind, uint32_t page)
{
    return joined_bytes(&pages->owners[kind][page]);
}

START_TEST(one_missing_value_widens_only_its_own_column)
{
    const uint32_t rows = 4096;

    table = matrix_create(2 * rows, 64, false);
    for (uint32_t row = 0; row < table.rows; row++)
        for (uint32_t i = 0; i < table.features; i++)
            matrix_row(&table, row)[i] = (float)((row + i) % (i < 32 ? 256 : 16));
    matrix_row(&table, rows + 5)[3] = NAN;
    open_table((pgw_build_options){.page_rows = rows});

    pgw_ellpack whole = ellpack_stripe(0, 0);
    pgw_ellpack holed = ellpack_stripe(1, 0);

    ck_assert(whole.dense && whole.row_stride == 32 && whole.row_bytes == 32);
    ck_assert_uint_eq(whole.symbols[32 * 100 + 7], 107);
    ck_assert(!holed.dense && holed.row_bytes == 33);
    ck_assert(holed.columns[3].bits == 9 && holed.columns[3].null_symbol == 256);
    ck_assert(holed.columns[4].bits == 8 && holed.columns[4].null_symbol == PGW_NONE);
    ck_assert(ellpack_stripe(1, 1).dense && ellpack_stripe(1, 1).row_bytes == 16);
    ck_assert_uint_eq(ellpack_stripe(1, 2).row_stride, 0);

    ck_assert_uint_le(page_bytes(PGW_KIND_ELLPACK, 0), 48 * rows + 2 * KIB);
    ck_assert_uint_le(page_bytes(PGW_KIND_COLUMNS, 0), 64 * rows + 2 * KIB);
    for (pgw_kind kind = PGW_KIND_GHIST; kind <= PGW_KIND_ELLPACK; kind++)
        ck_assert_uint_le(page_bytes(kind, 1), page_bytes(kind, 0) + rows + 64);
    close_table();
}
END_TEST

START_TEST(one_long_row_widens_no_other)
{
    table = matrix_create(2000, 1000, false);
    for (uint32_t row = 0; row < table.rows; row++)
        for (uint32_t i = row % 200; i < table.features; i += 200)
            matrix_row(&table, row)[i] = (float)(row / 200 % 4);
    for (uint32_t i = 0; i < table.features; i++)
        matrix_row(&table, 1500)[i] = 1;
    open_table((pgw_build_options){.page_rows = 1000});
    for (uint32_t page = 0; page < 2; page++) {
        pgw_ellpack stripe = ellpack_stripe(page, 0);

        ck_assert(!stripe.columns && stripe.dense && stripe.row_stride == 5);
        ck_assert(stripe.symbol_bits == 12 && stripe.row_bytes == 8);
        ck_assert_uint_eq(stripe.overflow_count, page ? 995 : 0);
    }
    ck_assert_uint_le(page_bytes(PGW_KIND_ELLPACK, 1), page_bytes(PGW_KIND_ELLPACK, 0) + 6 * KIB);
    close_table();
}
END_TEST

START_TEST(empty_columns_cost_nothing)
{
    enum {
        ROWS = 1000,
        FEATURES = 1000000,
        ENTRIES = 2 * ROWS
    };
    static uint64_t offsets[ROWS + 1];
    static uint32_t indices[ENTRIES];
    static float values[ENTRIES];
    pgw_batch batch = {ROWS, FEATURES, values, .offsets = offsets, .indices = indices};
    pgw_writer *writer;
    pgw_dataset *dataset;

    for (uint32_t i = 0; i < ENTRIES; i++) {
        offsets[i / 2 + 1] = i + 1;
        indices[i] = FEATURES - 1 - i % 1500 * 613;
        values[i] = (float)i;
    }
    engine = test_engine(512 * MIB);
    ASSERT_OK(pgw_writer_open(engine, NULL, &(pgw_build_options){.page_rows = ROWS}, &writer,
                              &test_error));
    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    pages = book_open(dataset);
    for (pgw_kind kind = PGW_KIND_GHIST; kind <= PGW_KIND_ELLPACK; kind++) {
        ck_assert_uint_le(page_bytes(kind, 0), ENTRIES * (kind == PGW_KIND_ELLPACK ? 4 : 20));
        ck_assert_uint_eq(pgw_page_decode(pages->pages[kind][0], NULL, NULL), ENTRIES);
        for (uint32_t i = 0; i < ENTRIES; i++)
            ASSERT(pgw_page_bin(pages->pages[kind][0], i / 2, indices[i]) == i / 1500, "entry %u",
                   i);
    }
    close_table();
}
END_TEST

START_TEST(what_a_page_lacks_is_missing)
{
    open_shape(SHAPE_DENSE, 0);
    for (pgw_kind kind = PGW_KIND_SPARSE; kind <= PGW_KIND_METADATA; kind++) {
        pgw_page_view metadata = {.page = {PGW_KIND_METADATA, .rows = table.rows}};
        const pgw_page *page = kind == PGW_KIND_METADATA ? &metadata.page : pages->pages[kind][0];
        bool binned = pgw_layout_of(kind);
        pgw_matrix_column matrix_column;
        pgw_ellpack stripe;
        pgw_column column;
        pgw_cursor cursor;
        pgw_entry entry;

        ck_assert((pgw_page_next_column(page, 0, &column) == 0) == (kind == PGW_KIND_GHIST));
        ck_assert((pgw_page_next_matrix_column(page, 0, &matrix_column) == 0) ==
                  (kind == PGW_KIND_COLUMNS));
        ck_assert((pgw_page_next_ellpack(page, 0, &stripe) == 0) == (kind == PGW_KIND_ELLPACK));
        pgw_page_cursor(page, 0, 0, &cursor);
        ck_assert(pgw_cursor_next(&cursor, &entry) == (kind == PGW_KIND_COLUMNS));
        ck_assert((pgw_page_bin(page, 0, 0) != PGW_NONE) == binned);
        ck_assert((pgw_page_decode(page, NULL, NULL) > 0) == binned);

        for (uint32_t i = 0; i < 2; i++) {
            uint32_t feature = i ? PGW_NONE : table.features;
            uint32_t row = i ? PGW_NONE : table.rows;

            ck_assert(pgw_page_bin(page, 0, feature) == PGW_NONE);
            ck_assert(pgw_page_bin(page, row, 0) == PGW_NONE);
            ck_assert(isnan(pgw_page_value(page, 0, feature)));
            ck_assert(isnan(pgw_page_value(page, row, 0)));
            ck_assert(pgw_page_next_matrix_column(page, feature, &matrix_column) == PGW_NONE);
            ck_assert(pgw_page_next_ellpack(page, feature, &stripe) == PGW_NONE);
            pgw_page_cursor(page, feature, 0, &cursor);
            ck_assert(!pgw_cursor_next(&cursor, &entry));
        }
    }
    close_table();
}
END_TEST

START_TEST(a_feature_needs_only_its_own_block)
{
    pgw_kind kind = PGW_KIND_GHIST + _i % 3;
    const pgw_layout *layout = pgw_layout_of(kind);

    open_shape(_i < 3 ? SHAPE_DENSE : SHAPE_SPARSE, 0);
    for (uint32_t feature = 7; feature < table.features; feature += table.features / 3) {
        const pgw_page *whole = pages->pages[kind][0];
        pgw_page_view view = *pgw_view_of(whole);
        bool *features = zeroed(table.features, sizeof *features);
        uint8_t *blocks[8];
        bool wanted[8];
        uint32_t read = 0;
        uint64_t present = 0;

        ck_assert_uint_le(layout->blocks(view.binning), LENGTH_OF(blocks));
        features[feature] = true;
        layout->select(view.binning, features, wanted);
        for (uint32_t i = 0; i < layout->blocks(view.binning); read += wanted[i++])
            blocks[i] = wanted[i] ? view.stripes[i] : NULL;
        view.stripes = blocks;
        ck_assert_uint_eq(read, 1);
        for (uint32_t cell = 0; cell < table.rows * table.features; cell++) {
            uint32_t row = cell / table.features;
            uint32_t i = cell % table.features;
            uint32_t bin = pgw_page_bin(&view.page, row, i);

            present += bin != PGW_NONE;
            ASSERT(bin == expected_bin(whole, row, i) || (bin == PGW_NONE && i != feature),
                   "row %u, feature %u", row, i);
        }
        ck_assert_uint_eq(pgw_page_decode(&view.page, NULL, NULL), present);
        ck_assert(layout->blocks(view.binning) == 1 ||
                  present < pgw_page_decode(whole, NULL, NULL));
        free(features);
    }
    close_table();
}
END_TEST

START_TEST(a_plan_from_disk_is_checked)
{
    uint32_t starts[] = {0, 8, 20};
    uint32_t dense[] = {0, 5, 19};
    pgw_binning binning = {{.features = 20}, 2, starts, .dense_count = 3, .dense_features = dense};
    const struct {
        uint32_t *number;
        uint32_t wrong;
    } faults[] = {{starts, 1},    {starts + 1, 0}, {starts + 1, 21},     {starts + 2, 19},
                  {dense + 1, 0}, {dense + 2, 20}, {&binning.stripes, 0}};

    ck_assert(pgw_binning_plan_is_sound(&binning));
    for (size_t i = 0; i < LENGTH_OF(faults); i++) {
        uint32_t right = *faults[i].number;

        *faults[i].number = faults[i].wrong;
        ck_assert_msg(!pgw_binning_plan_is_sound(&binning), "fault %zu passes", i);
        *faults[i].number = right;
    }
}
END_TEST

/* Whatever a page has come to say, it says through every accessor and after every conversion. */
static void assert_consistent(const pgw_page *page)
{
    const pgw_cuts *cuts = &pages->binning->cuts;
    uint64_t count = pgw_page_decode(page, NULL, NULL);
    uint64_t *offsets = zeroed(page->rows + 1, sizeof *offsets);
    uint32_t *bins = zeroed(count, sizeof *bins);

    pgw_page_decode(page, offsets, bins);
    for (pgw_kind kind = PGW_KIND_SPARSE; kind <= PGW_KIND_ELLPACK; kind++) {
        pgw_joined joined;
        const pgw_page *twice =
            book_join(pages, (const pgw_page *[]){page, page}, 2, kind, &joined);

        ASSERT(kind == PGW_KIND_SPARSE || pgw_page_decode(twice, NULL, NULL) == 2 * count,
               "kind %d has other values", kind);
        for (uint32_t row = 0; row < page->rows; row++) {
            for (uint64_t at = offsets[row]; at < offsets[row + 1]; at++) {
                uint32_t feature = count_below(cuts->offsets + 1, 1, cuts->features, bins[at] + 1);

                ASSERT((at == offsets[row] || bins[at - 1] < cuts->offsets[feature]) &&
                           pgw_page_bin(page, row, feature) == bins[at] - cuts->offsets[feature] &&
                           pgw_page_value(twice, row, feature) ==
                               pgw_page_value(page, row, feature),
                       "kind %d, row %u, feature %u", kind, row, feature);
            }
        }
        pgw_joined_clear(&joined);
    }
    free(offsets);
    free(bins);
}

/* Changes a bit, a byte or a word, mostly in the header or near an end, where directories are. */
static void mutate(uint8_t *block, uint32_t size, uint64_t *seed)
{
    uint32_t reach = (uint32_t[]){32, MIN(400, size), size}[test_random(seed) % 3];
    uint32_t at = test_random(seed) % reach;
    uint32_t word;

    if (reach > 32 && test_random(seed) % 2)
        at = size - 1 - at;
    switch (test_random(seed) % 3) {
    case 0:
        block[at] ^= 1 << test_random(seed) % 8;
        break;
    case 1:
        block[at] = (uint8_t)test_random(seed);
        break;
    default:
        at = MIN(at, size - 4) & ~3U;
        memcpy(&word, block + at, sizeof word);
        word = (uint32_t[]){0, word + 1, word - 1, word + 4, PGW_NONE}[test_random(seed) % 5];
        memcpy(block + at, &word, sizeof word);
    }
}

START_TEST(any_sound_block_is_safe)
{
    static const shape shapes[] = {SHAPE_HOLES, SHAPE_SPARSE, SHAPE_CATEGORICAL, SHAPE_LONG_ROW};
    const uint32_t trials = 600;
    pgw_kind kind = PGW_KIND_GHIST + _i % 3;
    const pgw_layout *layout = pgw_layout_of(kind);
    uint64_t seed = 600 + _i;
    uint32_t passed = 0;

    open_shape(shapes[_i / 3], 2);
    for (uint32_t trial = 0; trial < trials; trial++) {
        /* The long row is in one of these. */
        pgw_joined *page = &pages->owners[kind][10 + trial % 2];
        uint32_t number = test_random(&seed) % layout->blocks(pages->binning);
        uint8_t *original = page->view.stripes[number];
        uint32_t size = page->sizes[number] - (trial % 16 ? 0 : test_random(&seed) % 24);
        void *block;

        /* Of just its size, so that a sanitizer sees any read past it. */
        ASSERT(posix_memalign(&block, 64, size) == 0, "there is no memory");
        page->view.stripes[number] = memcpy(block, original, size);
        for (uint32_t i = 0; i <= trial % 3; i++)
            mutate(block, size, &seed);
        if (layout->is_sound(pages->binning, number, block, size, page->view.page.rows)) {
            assert_consistent(&page->view.page);
            passed++;
        }
        page->view.stripes[number] = original;
        free(block);
    }
    ck_assert_msg(passed > trials / 50 && passed < trials * 3 / 4, "%u passed", passed);
    close_table();
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_cursor_starts_at_any_row, 0, SHAPES * PAGINGS);
    tcase_add_loop_test(tests, a_run_of_columns_is_the_same_as_one_by_one, 0, SHAPES * PAGINGS);
    tcase_add_loop_test(tests, the_threshold_decides_which_columns_are_sparse, 0, 4);
    tcase_add_loop_test(tests, the_ellpack_view_describes_every_value, 0, SHAPES);
    tcase_add_test(tests, one_missing_value_widens_only_its_own_column);
    tcase_add_test(tests, one_long_row_widens_no_other);
    tcase_add_test(tests, empty_columns_cost_nothing);
    tcase_add_test(tests, what_a_page_lacks_is_missing);
    tcase_add_loop_test(tests, a_feature_needs_only_its_own_block, 0, 6);
    tcase_add_test(tests, a_plan_from_disk_is_checked);
    tcase_add_loop_test(tests, any_sound_block_is_safe, 0, 12);
}
