/* A cache is whole or absent: through moves, rivals, kills, cancellation and damage. */
#include "dataset/fixture.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGES = 4,
    CACHE_FILES = 11 /* without weights */
};

static const recipe usual = {.path = "cache", .options = {.page_rows = 500}};
static const char *const files[] = {
    "cache/sparse-1.pages", "cache/ghist-1.pages", "cache/label-1.pages",    "cache/weight-1.pages",
    "cache/sparse-1.index", "cache/ghist-1.index", "cache/label-1.index",    "cache/table-1.index",
    "cache/schema-1.index", "cache/cuts-1.index",  "cache/pagewood.manifest"};
static table data;
static table other;

static void make_tables(void)
{
    data = table_mixed(1900, 9, 0.05);
    other = table_noise(700, 5, 0);
    table_weigh(&data);
}

static void free_tables(void)
{
    table_free(&data);
    table_free(&other);
}

static void expect_cache(const char *path, const table *expected)
{
    pgw_engine *engine = test_engine(16 * MIB);
    pgw_dataset *dataset = open_cache(engine, path);

    ASSERT_OK(pgw_dataset_verify(dataset, &test_error));
    check_dataset(dataset, expected);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

/* The first failure in opening the cache and reading all of it. */
static pgw_status examine(pgw_engine *engine)
{
    pgw_dataset *dataset;

    PGW_TRY(pgw_dataset_open(engine, "cache", &dataset, &test_error));

    pgw_status status = pgw_dataset_verify(dataset, &test_error);

    pgw_dataset_close(dataset);
    return status;
}

START_TEST(a_cache_can_be_moved)
{
    build_cache(&data, usual);
    ck_assert_int_eq(rename("cache", "moved"), 0);
    expect_cache("moved", &data);
}

START_TEST(a_reader_keeps_the_cache_that_was_replaced)
{
    pgw_engine *engine = test_engine(16 * MIB);

    build_cache(&data, usual);

    pgw_dataset *old = open_cache(engine, "cache");

    build_cache(&other, usual);
    ck_assert_int_eq(count_files("cache"), CACHE_FILES);
    expect_cache("cache", &other);
    check_dataset(old, &data);
    pgw_dataset_close(old);
    test_engine_close(engine);
}

START_TEST(a_writer_excludes_writers_but_not_readers)
{
    pgw_engine *engine = test_engine(32 * MIB);
    pgw_dataset *dataset;
    pgw_writer *writer;

    build_cache(&data, usual);
    ASSERT_OK(pgw_writer_open(engine, "cache", &usual.options, &writer, &test_error));
    ASSERT_OK(push_table(writer, &other, usual));
    ASSERT_FAILS(try_build(engine, &other, usual, &dataset), PGW_ERR_LOCKED, "/cache");
    expect_cache("cache", &data);
    pgw_writer_close(writer);
    ck_assert_int_eq(count_files("cache"), CACHE_FILES + 2);
    expect_cache("cache", &data);
    pgw_dataset_close(build(engine, &other, usual));
    test_engine_close(engine);
}

START_TEST(a_foreign_directory_is_left_alone)
{
    pgw_engine *engine = test_engine(16 * MIB);
    pgw_dataset *dataset;

    ck_assert_int_eq(mkdir("cache", 0777), 0);
    test_write_file("cache/notes", "mine", 4);
    ASSERT_FAILS(try_build(engine, &data, usual, &dataset), PGW_ERR_FOREIGN, "cache");
    ASSERT_FAILS(examine(engine), PGW_ERR_FOREIGN, "cache");
    ck_assert_int_eq(count_files("cache"), 1);
    ck_assert_int_eq(access("cache/notes", F_OK), 0);
    test_engine_close(engine);
}

static bool die_while_binning(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)context, (void)total;
    if (strcmp(stage, "binning") == 0 && done > 0)
        raise(SIGKILL);
    return true;
}

static void kill_a_build(const char *path)
{
    pid_t child = fork();
    int status;

    ck_assert_int_ge(child, 0);
    if (child == 0) {
        /* One thread, since OpenMP's pool does not survive a fork. */
        pgw_engine_options options = {
            .threads = 1, .scratch_dir = ".", .progress = die_while_binning};
        pgw_dataset *dataset;
        pgw_engine *engine;

        if (pgw_engine_open(&options, &engine, NULL) == PGW_OK)
            try_build(engine, &data, (recipe){.path = path, .options = usual.options}, &dataset);
        _exit(EXIT_FAILURE);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

START_TEST(a_killed_build_never_opens_and_a_rerun_works)
{
    kill_a_build("cache");

    pgw_engine *engine = test_engine(16 * MIB);

    ASSERT_FAILS(examine(engine), PGW_ERR_DAMAGED, "its build has not finished");
    test_engine_close(engine);
    build_cache(&other, usual);
    kill_a_build("cache");
    expect_cache("cache", &other);
    build_cache(&data, usual);
    expect_cache("cache", &data);
    ck_assert_int_eq(count_files("cache"), CACHE_FILES + 2);
}

START_TEST(killed_build_leaves_no_debris_after_rerun)
{
    kill_a_build("cache");
    build_cache(&other, (recipe){.path = "cache", .options = {.raw_only = true}});
    expect_cache("cache", &other);
    ck_assert_int_eq(count_files("cache"), CACHE_FILES - 3);
}

START_TEST(a_temporary_cache_leaves_nothing)
{
    kill_a_build(NULL);
    build_cache(&data, (recipe){0});
    ck_assert_int_eq(count_files("."), 0);
}

static bool count_down(void *calls_left, const char *stage, uint64_t done, uint64_t total)
{
    ASSERT(done <= total || total == 0, "%s is at %ju of %ju", stage, done, total);
    return (*(int *)calls_left)-- != 0;
}

START_TEST(a_build_cancelled_at_any_step_leaves_the_old_cache)
{
    int calls_left;
    pgw_engine_options options = {32 * MIB, 1, .progress = count_down, .context = &calls_left};
    pgw_dataset *dataset;
    pgw_engine *engine;
    int step = 0;

    build_cache(&other, usual);
    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    for (calls_left = 0; try_build(engine, &data, usual, &dataset) != PGW_OK; calls_left = ++step) {
        ck_assert_int_eq(test_error.status, PGW_ERR_CANCELLED);
        ck_assert_int_eq(count_files("cache"), CACHE_FILES);
        expect_cache("cache", &other);
    }
    ck_assert_int_ge(step, 4);
    ck_assert_int_eq(calls_left, 0); /* no request to stop was passed over */
    ck_assert_int_eq(pgw_dataset_verify(dataset, NULL), PGW_ERR_CANCELLED);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

static off_t size_of(const char *path)
{
    struct stat file;

    ck_assert_int_eq(stat(path, &file), 0);
    return file.st_size;
}

static void flip(const char *path, off_t offset)
{
    int fd = open(path, O_RDWR);
    uint8_t byte = 0;

    ASSERT(pread(fd, &byte, 1, offset) == 1, "cannot read %s", path);
    byte ^= 1 << offset % 8;
    ASSERT(pwrite(fd, &byte, 1, offset) == 1, "cannot write %s", path);
    close(fd);
}

START_TEST(a_flipped_bit_names_the_file_and_page)
{
    enum {
        FLIPS = 100
    };
    const char *path = files[_i];
    pgw_engine *engine = test_engine(16 * MIB);
    long page = 0;

    build_cache(&data, usual);
    for (off_t i = 0, last = size_of(path) - 1; i <= FLIPS; i++) {
        flip(path, last * i / FLIPS);
        ASSERT_FAILS(examine(engine), PGW_ERR_DAMAGED, path);
        flip(path, last * i / FLIPS);
        if (!strstr(path, ".pages"))
            continue;

        const char *named = strstr(test_error.message, ": page ");
        long previous = page;

        page = named ? strtol(named + strlen(": page "), NULL, 10) : -1;
        ck_assert_msg(page == previous || (i > 0 && page == previous + 1), "%s",
                      test_error.message);
        ck_assert(i < FLIPS || page == PAGES - 1);
    }
    ASSERT_OK(examine(engine));
    test_engine_close(engine);
}

START_TEST(a_truncated_or_deleted_file_is_named)
{
    const char *path = files[_i];
    pgw_engine *engine = test_engine(16 * MIB);

    build_cache(&data, usual);

    off_t sizes[] = {size_of(path) - 1, size_of(path) / 2, 10, 0};

    for (size_t i = 0; i < LENGTH_OF(sizes); i++) {
        ck_assert_int_eq(truncate(path, sizes[i]), 0);
        ASSERT_FAILS(examine(engine), PGW_ERR_DAMAGED, path);
    }
    ck_assert_int_eq(unlink(path), 0);
    ASSERT_FAILS(examine(engine), PGW_ERR_DAMAGED, path);
    test_engine_close(engine);
    build_cache(&other, usual);
    expect_cache("cache", &other);
}

START_TEST(damage_after_opening_stops_a_pass_and_skips_no_page)
{
    pgw_engine *engine = test_engine(16 * MIB);
    const pgw_page *page;

    build_cache(&data, usual);

    pgw_dataset *dataset = open_cache(engine, "cache");
    pgw_kind kind = _i < 2 ? _i : PGW_KIND_METADATA;
    pgw_iter *iter =
        open_iter(dataset, (pgw_iter_options){.kind = kind, .labels = true, .weights = true});

    ck_assert_int_eq(truncate(files[_i], size_of(files[_i]) - 100), 0);
    for (int i = 0; i < PAGES - 1; i++)
        check_page(next_page(iter), &data, pgw_dataset_info(dataset)->cuts);
    for (int attempt = 0; attempt < 2; attempt++) {
        ASSERT_FAILS(pgw_iter_next(iter, &page, &test_error), PGW_ERR_DAMAGED,
                     ".pages is damaged: page 3");
        ck_assert_ptr_null(page);
    }
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_tables, free_tables);
    tcase_add_test(tests, a_cache_can_be_moved);
    tcase_add_test(tests, a_reader_keeps_the_cache_that_was_replaced);
    tcase_add_test(tests, a_writer_excludes_writers_but_not_readers);
    tcase_add_test(tests, a_foreign_directory_is_left_alone);
    tcase_add_test(tests, a_killed_build_never_opens_and_a_rerun_works);
    tcase_add_test(tests, killed_build_leaves_no_debris_after_rerun);
    tcase_add_test(tests, a_temporary_cache_leaves_nothing);
    tcase_add_test(tests, a_build_cancelled_at_any_step_leaves_the_old_cache);
    tcase_add_loop_test(tests, a_flipped_bit_names_the_file_and_page, 0, LENGTH_OF(files));
    tcase_add_loop_test(tests, a_truncated_or_deleted_file_is_named, 0, LENGTH_OF(files));
    tcase_add_loop_test(tests, damage_after_opening_stops_a_pass_and_skips_no_page, 0, 3);
}
