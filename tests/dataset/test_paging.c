/* Iterators: what they fetch, what they keep, and that they can work together. */
#include "dataset/fixture.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    ROWS = 40007,
    FEATURES = 128,
    PAGE_ROWS = 2048,
    PAGES = 20
}; /* 20 MB raw, 5 MB binned */

static table data;
static pgw_engine *engine;
static pgw_dataset *dataset;

/* Opens a cache of noise, with nothing of it in memory. */
static void begin(uint64_t budget)
{
    data = table_noise(ROWS, FEATURES, 0);
    build_cache(&data, (recipe){.path = "cache", .options = {.page_rows = PAGE_ROWS}});
    engine = test_engine(budget);
    dataset = open_cache(engine, "cache");
}

static void end(void)
{
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    table_free(&data);
}

START_TEST(raw_pages_are_read_thrice_at_most_and_never_once_binned)
{
    bool fits = _i;
    uint64_t budget = fits ? 256 * MIB : 64 * MIB; /* much less, and columns take turns */

    data = table_noise(200000, 100, 0);
    engine = test_engine(budget);
    dataset = build(engine, &data, (recipe){0});

    uint64_t pages = pgw_dataset_info(dataset)->pages;
    uint64_t fetches = stats_of(engine).fetches[PGW_KIND_SPARSE];
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_GHIST, .labels = true});

    ck_assert(fits == (fetches == 0));
    ck_assert_uint_le(fetches + stats_of(engine).hits[PGW_KIND_SPARSE], 3 * pages);
    for (int pass = 0; pass < 3; pass++) {
        pgw_stats added = measure_pass(engine, iter);

        ck_assert_uint_eq(added.fetches[PGW_KIND_GHIST] + added.hits[PGW_KIND_GHIST], pages);
        ck_assert(!fits || added.bytes_read == 0);
    }
    ck_assert_uint_eq(stats_of(engine).fetches[PGW_KIND_SPARSE], fetches);
    ck_assert_uint_le(stats_of(engine).peak_bytes, budget);
    pgw_iter_close(iter);
    end();
}

START_TEST(what_fits_is_fetched_once)
{
    begin(6 * MIB);
    for (int pass = 0; pass < 3; pass++) {
        pgw_iter *iter =
            open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_GHIST, .labels = true});
        pgw_stats added = measure_pass(engine, iter);

        ck_assert_uint_eq(added.fetches[PGW_KIND_GHIST], pass ? 0 : PAGES);
        ck_assert_uint_eq(added.fetches[PGW_KIND_METADATA], pass ? 0 : PAGES);
        ck_assert_uint_eq(added.hits[PGW_KIND_GHIST], pass ? PAGES : 0);
        ck_assert_uint_eq(added.fetches[PGW_KIND_SPARSE], 0);
        pgw_iter_close(iter);
    }
    end();
}

START_TEST(a_retained_page_is_shared_and_outlives_everything)
{
    begin(4 * MIB);

    pgw_iter *iter =
        open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_SPARSE, .labels = true});
    pgw_iter *binned = open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_GHIST});
    const pgw_page *bins = next_page(binned);
    const pgw_page *kept = NULL;
    pgw_column column;

    pgw_page_retain(bins);
    pgw_page_column(bins, 5, &column);

    uint32_t bin = pgw_column_bin(&column, 7);

    for (int pass = 0; pass < 3; pass++) {
        for (const pgw_page *page; (page = next_page(iter));) {
            if (page->index == 3 && !kept)
                pgw_page_retain(kept = page);
            if (page->index == 3)
                ck_assert_ptr_eq(page->sparse.values, kept->sparse.values);
        }
    }
    pgw_iter_close(iter);
    pgw_iter_close(binned);
    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
    check_page(kept, &data, NULL);
    pgw_page_column(bins, 5, &column);
    ck_assert_uint_eq(pgw_column_bin(&column, 7), bin);
    pgw_page_release(kept);
    pgw_page_release(bins);
    table_free(&data);
}

START_TEST(everything_can_be_retained_beyond_the_budget)
{
    const pgw_page *kept[PAGES];

    begin(3 * MIB);

    pgw_iter *iter =
        open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_SPARSE, .labels = true});

    for (int i = 0; i < PAGES; i++)
        pgw_page_retain(kept[i] = next_page(iter));
    ck_assert_ptr_null(next_page(iter));
    ck_assert_uint_eq(measure_pass(engine, iter).bytes_read, 0);
    for (int i = 0; i < PAGES; i++) {
        check_page(kept[i], &data, NULL);
        pgw_page_release(kept[i]);
    }
    ck_assert_uint_le(measure_pass(engine, iter).used_bytes, 3 * MIB);
    pgw_iter_close(iter);
    end();
}

START_TEST(rows_are_contiguous_on_every_pass_and_kind)
{
    static const uint64_t window_rows[] = {0, 3 * PAGE_ROWS, UINT64_MAX};

    begin(5 * MIB);

    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){0});

    for (pgw_kind kind = 0; kind <= PGW_KIND_METADATA; kind++) {
        ck_assert_ptr_nonnull(next_page(iter)); /* a restart abandons this pass */
        ASSERT_OK(
            pgw_iter_restart(iter, &(pgw_iter_options){.kind = kind, .labels = true}, &test_error));
        for (size_t pass = 0; pass < LENGTH_OF(window_rows); pass++) {
            uint64_t rows = 0;
            pgw_window window;

            do {
                ASSERT_OK(pgw_iter_next_window(iter, window_rows[pass], &window, &test_error));
                ck_assert_uint_le(window.count, MAX(1, window_rows[pass] / PAGE_ROWS));
                for (uint32_t i = 0; i < window.count; i++) {
                    ck_assert_uint_eq(window.pages[i]->base_row, rows);
                    ck_assert_uint_eq(window.pages[i]->index, rows / PAGE_ROWS);
                    ck_assert_float_eq(window.pages[i]->labels[0], rows);
                    rows += window.pages[i]->rows;
                }
            } while (window.count);
            ck_assert_uint_eq(rows, ROWS);
        }
    }
    ck_assert_uint_le(stats_of(engine).peak_bytes, 5 * MIB);
    pgw_iter_close(iter);
    end();
}

START_TEST(a_feature_mask_reads_fewer_bytes)
{
    bool features[FEATURES] = {[70] = true};
    pgw_column column;

    begin(32 * MIB);

    pgw_iter *iter =
        open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_GHIST, .features = features});
    uint64_t all_bytes = pgw_dataset_info(dataset)->disk_bytes[PGW_KIND_GHIST];

    ck_assert_uint_lt(measure_pass(engine, iter).bytes_read, all_bytes * 6 / 10);

    const pgw_page *page = next_page(iter);

    pgw_page_column(page, 70, &column);
    ck_assert_uint_ne(pgw_column_bin(&column, 0), PGW_NONE);
    pgw_page_column(page, 0, &column);
    ck_assert_uint_eq(pgw_column_bin(&column, 0), PGW_NONE);
    check_dataset(dataset, &data); /* whole pages, of which a part is already in memory */
    pgw_iter_close(iter);
    end();
}

static void *walk_twice(void *kind)
{
    pgw_iter *iter =
        open_iter(dataset, (pgw_iter_options){.kind = *(pgw_kind *)kind, .labels = true});
    uint64_t rows = 0;

    for (uint64_t pass = 0; pass < 2; pass++)
        for (const pgw_page *page; (page = next_page(iter)); rows += page->rows)
            if (page->index % 2 == pass)
                check_page(page, &data, pgw_dataset_info(dataset)->cuts);
    ASSERT(rows == 2 * ROWS, "two passes gave %ju rows", rows);
    pgw_iter_close(iter);
    return NULL;
}

START_TEST(iterators_work_together_on_several_threads)
{
    pgw_kind kinds[] = {PGW_KIND_SPARSE, PGW_KIND_GHIST, PGW_KIND_SPARSE, PGW_KIND_GHIST,
                        PGW_KIND_METADATA};
    pthread_t threads[LENGTH_OF(kinds)];

    begin(6 * MIB);
    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, walk_twice, &kinds[i]), 0);
    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_le(stats_of(engine).peak_bytes, 6 * MIB);
    end();
}

static uint64_t figure_in_refusal(void)
{
    const char *text = strstr(test_error.message, "at least ");

    ck_assert_msg(text, "no figure in \"%s\"", test_error.message);
    return strtoull(text + strlen("at least "), NULL, 10) * MIB;
}

START_TEST(the_figure_in_a_refusal_is_enough)
{
    const pgw_page *page;

    data = table_noise(ROWS, FEATURES, 0);
    engine = test_engine(MIB);
    ck_assert_int_eq(try_build(engine, &data, (recipe){.path = "cache"}, &dataset), PGW_ERR_BUDGET);
    test_engine_close(engine);
    engine = test_engine(figure_in_refusal());
    pgw_dataset_close(build(engine, &data, (recipe){.path = "cache"}));
    test_engine_close(engine);

    engine = test_engine(MIB);
    dataset = open_cache(engine, "cache");

    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_SPARSE});

    ck_assert_int_eq(pgw_iter_next(iter, &page, &test_error), PGW_ERR_BUDGET);
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    engine = test_engine(figure_in_refusal());
    dataset = open_cache(engine, "cache");
    check_dataset(dataset, &data);
    end();
}

/* The cuts of so wide a table are as large as the table, and crowd out the sketch's groups. */
START_TEST(a_very_wide_table_is_refused_or_sketched_in_few_passes)
{
    uint64_t budget = 16 * MIB;
    pgw_stats stats;

    data = table_noise(40, 100000, 0);
    for (int refusals = 0;; refusals++) {
        engine = test_engine(budget);
        if (try_build(engine, &data, (recipe){0}, &dataset) == PGW_OK)
            break;
        ck_assert_int_lt(refusals, 2); /* one for its pages, and one for its cuts */
        budget = figure_in_refusal();
        test_engine_close(engine);
    }
    pgw_engine_stats(engine, &stats);
    ck_assert_uint_le(stats.fetches[PGW_KIND_SPARSE], 40 * pgw_dataset_info(dataset)->pages);
    end();
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, a_very_wide_table_is_refused_or_sketched_in_few_passes);
    tcase_add_loop_test(tests, raw_pages_are_read_thrice_at_most_and_never_once_binned, 0,
                        test_is_brief() ? 1 : 2);
    tcase_add_test(tests, what_fits_is_fetched_once);
    tcase_add_test(tests, a_retained_page_is_shared_and_outlives_everything);
    tcase_add_test(tests, everything_can_be_retained_beyond_the_budget);
    tcase_add_test(tests, rows_are_contiguous_on_every_pass_and_kind);
    test_add_large(tests, a_feature_mask_reads_fewer_bytes);
    tcase_add_test(tests, iterators_work_together_on_several_threads);
    test_add_large(tests, the_figure_in_a_refusal_is_enough);
}
