/* What is made on request is made once, shared through the cache, and can be dropped. */
#include "dataset/fixture.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGES = 4
};

static const recipe usual = {.path = "cache", .options = {.page_rows = 500}};
static table data;
static pgw_engine *engine;
static pgw_dataset *dataset;

static void set_up(void)
{
    data = table_mixed(1900, 9, 0.05);
    build_cache(&data, usual);
    engine = test_engine(32 * MIB);
    dataset = open_cache(engine, "cache");
}

static void tear_down(void)
{
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    table_free(&data);
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static uint64_t written(void)
{
    return stats_of(engine).bytes_written;
}

static void replace_by_dropping(const char *part)
{
    pgw_dataset *rest;

    ASSERT_OK(pgw_dataset_drop(dataset, part, &rest, &test_error));
    pgw_dataset_close(dataset);
    dataset = rest;
}

START_TEST(a_kind_is_made_once_for_all_readers)
{
    pgw_dataset *other = open_cache(engine, "cache");

    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_ELLPACK, NULL, &test_error));
    ASSERT_OK(pgw_dataset_prepare(other, PGW_KIND_COLUMNS, NULL, &test_error));
    ck_assert(exists("cache/ellpack-2.pages") && exists("cache/columns-3.pages"));
    ck_assert_uint_eq(stats_of(engine).fetches[PGW_KIND_SPARSE], 0);

    uint64_t before = written();

    ASSERT_OK(pgw_dataset_prepare(other, PGW_KIND_ELLPACK, NULL, &test_error));
    check_dataset(other, &data);
    pgw_dataset_close(other);
    other = open_cache(engine, "cache");
    ck_assert_uint_gt(pgw_dataset_info(other)->disk_bytes[PGW_KIND_COLUMNS], 0);
    ck_assert_uint_gt(pgw_dataset_info(other)->disk_bytes[PGW_KIND_ELLPACK], 0);
    check_dataset(other, &data);
    ck_assert_uint_eq(written(), before);
    pgw_dataset_close(other);
}

/* A writer holds the cache, has replaced it with a table of the same shape, or it has moved. */
START_TEST(a_kind_goes_to_scratch_when_the_cache_cannot_take_it)
{
    table other = table_mixed(1900, 9, 0.05);
    pgw_writer *writer = NULL;

    other.values[1] = 7;
    if (_i == 0)
        ASSERT_OK(pgw_writer_open(engine, "cache", NULL, &writer, &test_error));
    else
        ck_assert_int_eq(rename("cache", "moved"), 0);
    if (_i == 1)
        build_cache(&other, usual);

    int files = count_files("cache");

    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_ELLPACK, NULL, &test_error));
    ck_assert_uint_gt(pgw_dataset_info(dataset)->disk_bytes[PGW_KIND_ELLPACK], 0);
    check_dataset(dataset, &data);
    ck_assert_int_eq(count_files("cache"), files);
    pgw_writer_close(writer);
    table_free(&other);
}

static void *walk_ellpack(void *unused)
{
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_ELLPACK});

    for (const pgw_page *page; (page = next_page(iter));)
        check_page(page, &data, pgw_dataset_info(dataset)->cuts);
    pgw_iter_close(iter);
    return unused;
}

START_TEST(threads_that_ask_together_make_a_kind_once)
{
    pthread_t threads[4];

    for (size_t i = 0; i < LENGTH_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, walk_ellpack, NULL), 0);
    for (size_t i = 0; i < LENGTH_OF(threads); i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(written(), pgw_dataset_info(dataset)->disk_bytes[PGW_KIND_ELLPACK]);
}

START_TEST(another_threshold_replaces_the_columns_under_an_open_iterator)
{
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_COLUMNS});
    pgw_prepare_options options = {.sparse_threshold = 0.2};
    uint64_t before = written();

    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS, &options, &test_error));
    ck_assert_uint_eq(written(), before);
    options.sparse_threshold = 1;
    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS, &options, &test_error));
    ck_assert(!exists("cache/columns-2.pages") && exists("cache/columns-3.pages"));
    check_dataset(dataset, &data);
    for (const pgw_page *page; (page = next_page(iter));)
        check_page(page, &data, pgw_dataset_info(dataset)->cuts);
    pgw_iter_close(iter);
    options.sparse_threshold = NAN;
    ASSERT_FAILS(pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS, &options, &test_error),
                 PGW_ERR_ARGUMENT, "sparse_threshold");
}

START_TEST(another_max_bin_is_a_second_set_of_pages)
{
    pgw_dataset *expected = build(engine, &data, (recipe){.options = {.max_bin = 8}});
    pgw_dataset *coarse;

    ASSERT_OK(pgw_dataset_rebin(dataset, 8, &coarse, &test_error));
    pgw_dataset_close(coarse);
    replace_by_dropping("sparse");
    ck_assert(!exists("cache/sparse-1.pages"));
    pgw_dataset_close(dataset);
    dataset = open_cache(engine, "cache");
    ck_assert_uint_eq(pgw_dataset_info(dataset)->cuts->max_bin, 256);
    check_dataset(dataset, &data);

    uint64_t before = written();

    ASSERT_OK(pgw_dataset_rebin(dataset, 8, &coarse, &test_error));
    ck_assert_uint_eq(written(), before);
    ck_assert_uint_eq(pgw_dataset_info(coarse)->cuts->fingerprint,
                      pgw_dataset_info(expected)->cuts->fingerprint);
    ASSERT_OK(pgw_dataset_prepare(coarse, PGW_KIND_ELLPACK, NULL, &test_error));
    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_ELLPACK, NULL, &test_error));
    check_dataset(coarse, &data);
    check_dataset(dataset, &data);
    pgw_dataset_close(coarse);
    pgw_dataset_close(expected);
    ASSERT_FAILS(pgw_dataset_rebin(dataset, 9, &coarse, &test_error), PGW_ERR_INPUT, "dropped");

    ASSERT_OK(pgw_dataset_verify(dataset, &test_error));
    ck_assert_int_eq(truncate("cache/ghist-2.pages", 100), 0);
    ASSERT_FAILS(pgw_dataset_verify(dataset, &test_error), PGW_ERR_DAMAGED, "ghist-2.pages");
}

START_TEST(any_pages_can_go_but_the_last)
{
    pgw_dataset *rest;
    pgw_iter *iter;

    replace_by_dropping("ghist");
    ASSERT_FAILS(pgw_dataset_drop(dataset, "sparse", &rest, &test_error), PGW_ERR_INPUT,
                 "no others");
    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS, NULL, &test_error));
    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_ELLPACK, NULL, &test_error));
    replace_by_dropping("sparse");
    ASSERT_FAILS(pgw_dataset_drop(dataset, "ellpack", &rest, &test_error), PGW_ERR_INPUT,
                 "no others");
    ASSERT_FAILS(pgw_dataset_drop(dataset, "table", &rest, &test_error), PGW_ERR_ARGUMENT, "table");
    pgw_dataset_close(dataset);
    dataset = open_cache(engine, "cache");
    ASSERT_FAILS(pgw_iter_open(dataset, NULL, &iter, &test_error), PGW_ERR_INPUT, "dropped");
    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_GHIST, NULL, &test_error));
    check_dataset(dataset, &data);
}

START_TEST(cuts_go_with_their_pages)
{
    int files = count_files("cache");
    pgw_dataset *coarse;
    pgw_dataset *rest;

    ASSERT_OK(pgw_dataset_rebin(dataset, 8, &coarse, &test_error));
    pgw_dataset_close(coarse);
    replace_by_dropping("sparse");
    replace_by_dropping("cuts");
    ck_assert_uint_eq(pgw_dataset_info(dataset)->cuts->max_bin, 8);
    ck_assert_int_eq(count_files("cache"), files - 2);
    ASSERT_FAILS(pgw_dataset_drop(dataset, "cuts", &rest, &test_error), PGW_ERR_INPUT, "no others");
    check_dataset(dataset, &data);
}

START_TEST(pages_too_large_for_memory_are_refused_with_a_budget_that_does)
{
    table large = table_noise(200000, 50, 0);
    pgw_prepare_options options = {.in_memory = true};
    uint64_t budget = 6 * MIB;

    build_cache(&large, (recipe){"large", .options = {.page_rows = 4096}});
    for (int attempt = 0; attempt < 2; attempt++) {
        pgw_engine *small = test_engine(budget);
        pgw_dataset *other = open_cache(small, "large");
        pgw_status status = pgw_dataset_prepare(other, PGW_KIND_ELLPACK, &options, &test_error);

        ck_assert_int_eq(status, attempt ? PGW_OK : PGW_ERR_BUDGET);
        budget = strtoull(strstr(test_error.message, "least ") + strlen("least "), NULL, 10) * MIB;
        pgw_dataset_close(other);
        test_engine_close(small);
    }
    ck_assert_uint_le(budget, 14 * MIB);
    table_free(&large);
}

static pgw_engine *verifier;

/* Once the verifier has read the manifest and reached pages that it did not open with. */
static bool replace_columns(void *context, const char *stage, uint64_t done, uint64_t total)
{
    pgw_prepare_options options = {.sparse_threshold = 1};

    (void)context, (void)stage, (void)done, (void)total;
    return stats_of(verifier).fetches[PGW_KIND_COLUMNS] == 0 ||
           pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS, &options, NULL) == PGW_OK;
}

START_TEST(a_part_replaced_during_verify_is_no_damage)
{
    ASSERT_OK(pgw_engine_open(&(pgw_engine_options){16 * MIB, 1, .progress = replace_columns},
                              &verifier, &test_error));

    pgw_dataset *other = open_cache(verifier, "cache");

    ASSERT_OK(pgw_dataset_prepare(dataset, PGW_KIND_COLUMNS, NULL, &test_error));
    ASSERT_OK(pgw_dataset_verify(other, &test_error));
    ck_assert(exists("cache/columns-3.index"));
    pgw_dataset_close(other);
    test_engine_close(verifier);
}

START_TEST(an_idle_child_does_not_keep_the_lock)
{
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_open(engine, "cache", NULL, &writer, &test_error));

    pid_t child = fork();

    if (child == 0)
        _exit(pause());
    ck_assert_int_gt(child, 0);
    pgw_writer_close(writer);
    replace_by_dropping("sparse");
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

START_TEST(hit_counts_are_counted_once)
{
    const pgw_cuts *cuts = pgw_dataset_info(dataset)->cuts;
    pgw_dataset *other = open_cache(engine, "cache");
    const uint64_t *counts;

    ASSERT_OK(pgw_dataset_hit_counts(other, &counts, &test_error));
    pgw_dataset_close(other);
    ASSERT_OK(pgw_dataset_hit_counts(dataset, &counts, &test_error));
    ck_assert_uint_eq(stats_of(engine).fetches[PGW_KIND_GHIST], PAGES);
    for (uint32_t feature = 0; feature < data.features; feature++) {
        uint64_t below = 0;

        for (uint32_t bin = cuts->offsets[feature]; bin < cuts->offsets[feature + 1]; bin++) {
            uint64_t expected = 0;

            for (uint64_t row = 0; row < data.rows; row++)
                expected += data.values[row * data.features + feature] < cuts->values[bin];
            below += counts[bin];
            ASSERT(below == expected, "bin %u has a wrong count", bin);
        }
    }
    ck_assert_int_eq(truncate("cache/hits-2.index", 8), 0);
    ASSERT_FAILS(pgw_dataset_verify(dataset, &test_error), PGW_ERR_DAMAGED, "hits-2.index");
}

static bool stop_binning(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)context, (void)total;
    return done == 0 || strcmp(stage, "binning") != 0;
}

START_TEST(a_cancelled_request_leaves_the_cache_as_it_was)
{
    int files = count_files("cache");
    pgw_engine *impatient;
    pgw_dataset *coarse;

    ASSERT_OK(pgw_engine_open(&(pgw_engine_options){16 * MIB, 1, .progress = stop_binning},
                              &impatient, &test_error));

    pgw_dataset *other = open_cache(impatient, "cache");

    ck_assert_int_eq(pgw_dataset_prepare(other, PGW_KIND_ELLPACK, NULL, NULL), PGW_ERR_CANCELLED);
    ck_assert_int_eq(pgw_dataset_rebin(other, 8, &coarse, NULL), PGW_ERR_CANCELLED);
    ck_assert_int_eq(count_files("cache"), files);
    check_dataset(other, &data);
    pgw_dataset_close(other);
    test_engine_close(impatient);
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_kind_is_made_once_for_all_readers);
    tcase_add_loop_test(tests, a_kind_goes_to_scratch_when_the_cache_cannot_take_it, 0, 3);
    tcase_add_test(tests, threads_that_ask_together_make_a_kind_once);
    tcase_add_test(tests, another_threshold_replaces_the_columns_under_an_open_iterator);
    tcase_add_test(tests, another_max_bin_is_a_second_set_of_pages);
    tcase_add_test(tests, any_pages_can_go_but_the_last);
    tcase_add_test(tests, cuts_go_with_their_pages);
    tcase_add_test(tests, pages_too_large_for_memory_are_refused_with_a_budget_that_does);
    tcase_add_test(tests, a_part_replaced_during_verify_is_no_damage);
    tcase_add_test(tests, an_idle_child_does_not_keep_the_lock);
    tcase_add_test(tests, hit_counts_are_counted_once);
    tcase_add_test(tests, a_cancelled_request_leaves_the_cache_as_it_was);
}
