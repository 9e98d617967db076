/* Every kind of page as a booster gets it: from an iterator, on disk and in host memory. */
#include "pages/shapes.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>

#define BUDGET (512 * MIB)
#define PAGES_MAX 32

/* The pages of one pass, retained. */
typedef struct pass {
    uint32_t count;
    const pgw_page *pages[PAGES_MAX];
} pass;

static pass take_pass(pgw_iter *iter)
{
    pass self = {0};
    uint64_t row = 0;

    for (const pgw_page *page;; row += page->rows) {
        ASSERT_OK(pgw_iter_next(iter, &page, &test_error));
        if (!page)
            return self;
        ASSERT(self.count < PAGES_MAX && page->index == self.count && page->base_row == row,
               "page %u is out of order", self.count);
        pgw_page_retain(page);
        self.pages[self.count++] = page;
    }
}

static pass take_pages(pgw_dataset *dataset, pgw_kind kind, bool in_memory)
{
    pgw_iter *iter;

    if (in_memory && kind != PGW_KIND_SPARSE)
        ASSERT_OK(pgw_dataset_prepare(dataset, kind, &(pgw_prepare_options){.in_memory = true},
                                      &test_error));
    ASSERT_OK(pgw_iter_open(dataset, &(pgw_iter_options){.kind = kind}, &iter, &test_error));

    pass self = take_pass(iter);

    pgw_iter_close(iter);
    return self;
}

static void release_pass(const pass *self)
{
    for (uint32_t i = 0; i < self->count; i++)
        pgw_page_release(self->pages[i]);
}

static pgw_stats stats_of(pgw_engine *engine)
{
    pgw_stats stats;

    pgw_engine_stats(engine, &stats);
    return stats;
}

static pgw_dataset *reopen(pgw_dataset *dataset, pgw_engine *engine)
{
    pgw_dataset_close(dataset);
    ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
    return dataset;
}

static void assert_joins_to(const pass *paged, const pgw_page *single)
{
    const pgw_page *joined;

    ASSERT_OK(pgw_pages_join(paged->pages, paged->count, single->kind, &joined, &test_error));
    assert_same_bytes(joined, single);
    pgw_page_release(joined);
}

START_TEST(paged_kinds_equal_the_single_page)
{
    shape which = _i / (2 * PAGINGS);
    int paging = _i % PAGINGS;
    bool in_memory = _i / PAGINGS % 2;
    matrix table = shape_create(which, 700 + _i);
    pgw_engine *engine = test_engine(BUDGET);
    pgw_build_options one_page = shape_options(which, &table, 0);
    pgw_build_options options = shape_options(which, &table, paging);
    pass singles[PGW_KIND_ELLPACK + 1];
    const uint64_t *hits;

    one_page.in_memory = true;
    options.in_memory = in_memory;
    options.kind = _i % 2 ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;

    pgw_dataset *whole = matrix_build(&table, engine, NULL, one_page, 0);
    pgw_dataset *paged = matrix_build(&table, engine, in_memory ? NULL : "cache", options, 97);
    const pgw_cuts *cuts = pgw_dataset_info(whole)->cuts;

    ASSERT_OK(pgw_dataset_hit_counts(paged, &hits, &test_error));
    assert_hits(hits, &table, cuts);
    for (pgw_kind kind = PGW_KIND_GHIST; kind <= PGW_KIND_ELLPACK; kind++) {
        singles[kind] = take_pages(whole, kind, true);
        ck_assert_uint_eq(singles[kind].count, 1);
        if (!in_memory)
            ASSERT_OK(pgw_dataset_prepare(paged, kind, NULL, &test_error));
    }
    if (!in_memory)
        paged = reopen(paged, engine);

    for (pgw_kind kind = PGW_KIND_SPARSE; kind <= PGW_KIND_ELLPACK; kind++) {
        uint64_t fetches = stats_of(engine).fetches[kind];
        pass pages = take_pages(paged, kind, in_memory);

        ck_assert_uint_eq(pages.count, divide_up(table.rows, options.page_rows));
        ck_assert_uint_eq(stats_of(engine).fetches[kind] - fetches, in_memory ? 0 : pages.count);
        for (uint32_t i = 0; i < pages.count; i++) {
            if (kind == PGW_KIND_SPARSE)
                assert_page_has_values(pages.pages[i], &table, NULL);
            else
                assert_page_has_bins(pages.pages[i], &table, cuts);
        }
        for (pgw_kind to = PGW_KIND_GHIST; to <= PGW_KIND_ELLPACK; to++)
            assert_joins_to(&pages, singles[to].pages[0]);
        release_pass(&pages);
    }
    ck_assert(!in_memory || stats_of(engine).bytes_written == 0);

    for (pgw_kind kind = PGW_KIND_GHIST; kind <= PGW_KIND_ELLPACK; kind++)
        release_pass(&singles[kind]);
    pgw_dataset_close(whole);
    pgw_dataset_close(paged);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

static matrix small_table(void)
{
    matrix table = matrix_create(180, 12, false);
    uint64_t seed = 7;

    for (uint32_t i = 0; i < table.rows * table.features; i++)
        table.values[i] = test_normal(&seed);
    return table;
}

static void assert_file_exists(const char *pattern)
{
    glob_t found;
    struct stat status;

    ck_assert_msg(glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1, "no %s", pattern);
    ck_assert(stat(found.gl_pathv[0], &status) == 0 && status.st_size > 0);
    globfree(&found);
}

/* Ellpack pages are made by the build, or on request. */
START_TEST(six_ellpack_pages_need_no_raw_page_again)
{
    matrix table = small_table();
    pgw_engine *engine = test_engine(BUDGET);
    pgw_build_options options = {.page_rows = 30, .kind = _i ? PGW_KIND_ELLPACK : PGW_KIND_GHIST};
    pgw_dataset *dataset = reopen(matrix_build(&table, engine, "cache", options, 0), engine);
    pgw_stats before = stats_of(engine);
    const pgw_page *copies[6];
    pgw_iter *iter;

    ASSERT_OK(
        pgw_iter_open(dataset, &(pgw_iter_options){.kind = PGW_KIND_ELLPACK}, &iter, &test_error));

    pass first = take_pass(iter);

    ck_assert_uint_eq(first.count, 6);
    for (uint32_t i = 0; i < first.count; i++) {
        ck_assert_uint_eq(first.pages[i]->base_row, 30 * i);
        ck_assert_uint_eq(first.pages[i]->rows, 30);
        ASSERT_OK(pgw_pages_join(first.pages + i, 1, PGW_KIND_ELLPACK, copies + i, &test_error));
    }
    for (int again = 0; again < 2; again++) {
        pass later = take_pass(iter);

        ck_assert_uint_eq(later.count, 6);
        for (uint32_t i = 0; i < later.count; i++)
            assert_same_bytes(later.pages[i], copies[i]);
        release_pass(&later);
    }
    ck_assert_uint_eq(stats_of(engine).fetches[PGW_KIND_SPARSE], before.fetches[PGW_KIND_SPARSE]);
    ck_assert_uint_eq(stats_of(engine).hits[PGW_KIND_SPARSE], before.hits[PGW_KIND_SPARSE]);
    assert_file_exists("cache/sparse-*.pages");
    assert_file_exists("cache/ellpack-*.pages");

    const pgw_cuts *cuts = pgw_dataset_info(dataset)->cuts;

    pgw_iter_close(iter);
    for (uint32_t i = 0; i < first.count; i++) {
        assert_page_has_bins(first.pages[i], &table, cuts);
        assert_same_bytes(first.pages[i], copies[i]);
        pgw_page_release(copies[i]);
    }
    release_pass(&first);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

START_TEST(the_caller_alone_holds_a_transient_page)
{
    matrix table = small_table();
    pgw_engine *engine = test_engine(BUDGET);
    pgw_build_options build = {.page_rows = 30, .kind = PGW_KIND_ELLPACK};
    pgw_dataset *dataset = reopen(matrix_build(&table, engine, "cache", build, 0), engine);
    bool transient = _i;
    pgw_iter_options options = {PGW_KIND_ELLPACK, .transient = transient};
    pgw_iter *iter;

    ASSERT_OK(pgw_iter_open(dataset, &options, &iter, &test_error));

    pass first = take_pass(iter);
    uint64_t fetches = stats_of(engine).fetches[PGW_KIND_ELLPACK];
    pass second = take_pass(iter);

    /* While they are retained, another pass shares them. */
    ck_assert_uint_eq(stats_of(engine).fetches[PGW_KIND_ELLPACK], fetches);
    release_pass(&second);
    pgw_iter_close(iter);
    for (uint32_t i = 0; i < first.count; i++)
        assert_page_has_bins(first.pages[i], &table, pgw_dataset_info(dataset)->cuts);

    uint64_t used = stats_of(engine).used_bytes;

    release_pass(&first);

    pass third = take_pages(dataset, PGW_KIND_ELLPACK, false);

    /* The pages went with the caller's references, and their memory serves to read them again. */
    ck_assert_uint_eq(stats_of(engine).fetches[PGW_KIND_ELLPACK] - fetches, transient ? 6 : 0);
    ck_assert_uint_le(stats_of(engine).used_bytes, used);
    release_pass(&third);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

START_TEST(a_joined_page_outlives_its_dataset)
{
    matrix table = small_table();
    pgw_engine *engine = test_engine(BUDGET);
    pgw_dataset *dataset =
        matrix_build(&table, engine, NULL, (pgw_build_options){.page_rows = 30}, 0);
    pgw_dataset *twin = matrix_build(&table, engine, NULL, (pgw_build_options){0}, 0);
    pass pages = take_pages(dataset, PGW_KIND_GHIST, false);
    const pgw_page *joined, *values;

    ASSERT_OK(pgw_pages_join(pages.pages, pages.count, PGW_KIND_ELLPACK, &joined, &test_error));
    release_pass(&pages);
    pgw_dataset_close(dataset);
    assert_page_has_bins(joined, &table, pgw_dataset_info(twin)->cuts);
    ASSERT_OK(pgw_pages_join(&joined, 1, PGW_KIND_SPARSE, &values, &test_error));
    pgw_page_release(joined);
    assert_page_has_values(values, &table, pgw_dataset_info(twin)->cuts);
    pgw_page_release(values);
    pgw_dataset_close(twin);
    test_engine_close(engine);
    matrix_free(&table);
}
END_TEST

static void select_all(void *context, uint32_t page, uint32_t *targets)
{
    memset(targets, 0, ((const pgw_window *)context)->pages[page]->rows * sizeof *targets);
}

static void count_rows(void *context, uint32_t page, const uint32_t *rows, uint32_t count,
                       pgw_pair *pairs)
{
    (void)context, (void)page, (void)rows;
    for (uint32_t i = 0; i < count; i++)
        pairs[i] = (pgw_pair){1, 1};
}

/* With over 65,536 bins, which GHist pages hold in 32 bits. */
START_TEST(kernels_take_a_copy_but_no_other_kind)
{
    matrix table = shape_create(SHAPE_MANY_BINS, 8);
    pgw_engine *engine = test_engine(BUDGET);
    pgw_dataset *dataset =
        matrix_build(&table, engine, NULL, shape_options(SHAPE_MANY_BINS, &table, 0), 0);
    const pgw_cuts *cuts = pgw_dataset_info(dataset)->cuts;
    pass other = take_pages(dataset, _i, false);
    const pgw_page *page = other.pages[0];
    pgw_pair *sums = zeroed(pgw_first_slot(cuts, table.features), sizeof *sums);
    uint64_t *hits = zeroed(cuts->offsets[table.features], sizeof *hits);
    uint8_t *nodes = zeroed(round_up(table.rows, 64), 1);
    pgw_split splits[3] = {{.left = 1, .bin = 66000}};
    pgw_window window = {&page, 1};
    pgw_histogram_job job = {.feature_end = table.features,
                             .targets = 1,
                             .sums = &sums,
                             .select = select_all,
                             .gradients = count_rows,
                             .context = &window};
    pgw_histogrammer *histogrammer;

    ASSERT_OK(pgw_histogrammer_create(dataset, 0, &histogrammer, &test_error));
    ASSERT_FAILS(pgw_histogram_add(histogrammer, &window, &job, &test_error), PGW_ERR_ARGUMENT,
                 "not a GHist page");
    pgw_partition(page, splits, 0, 3, nodes, 1);
    for (uint32_t row = 0; row < table.rows; row++)
        ASSERT(nodes[row] == 2, "row %u did not go the way of missing values", row);

    ASSERT_OK(pgw_pages_join(other.pages, 1, PGW_KIND_GHIST, &page, &test_error));
    ASSERT_OK(pgw_histogram_add(histogrammer, &window, &job, &test_error));
    for (uint32_t feature = 0; feature < table.features; feature++)
        for (uint32_t bin = cuts->offsets[feature]; bin < cuts->offsets[feature + 1]; bin++)
            hits[bin] = (uint64_t)sums[bin + feature].hess;
    assert_hits(hits, &table, cuts);
    memset(nodes, 0, table.rows);
    pgw_partition(page, splits, 0, 3, nodes, 1);
    for (uint32_t row = 0; row < table.rows; row++)
        ASSERT(nodes[row] == 1 + (bin_of(cuts, 0, matrix_row(&table, row)[0]) >= 66000),
               "row %u went the wrong way", row);

    pgw_page_release(page);
    release_pass(&other);
    pgw_histogrammer_close(histogrammer);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    matrix_free(&table);
    free(sums);
    free(hits);
    free(nodes);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, paged_kinds_equal_the_single_page, 0,
                        (SHAPE_CATEGORICAL + 1) * 2 * PAGINGS);
    tcase_add_loop_test(tests, six_ellpack_pages_need_no_raw_page_again, 0, 2);
    tcase_add_loop_test(tests, the_caller_alone_holds_a_transient_page, 0, 2);
    tcase_add_test(tests, a_joined_page_outlives_its_dataset);
    tcase_add_loop_test(tests, kernels_take_a_copy_but_no_other_kind, PGW_KIND_COLUMNS,
                        PGW_KIND_ELLPACK + 1);
}
