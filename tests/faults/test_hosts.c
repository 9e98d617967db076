/* Restricted hosts give the same model and predictions. */
#include "cli/run.h"
#include "confine.h"

#include <pagewood/boost.h>

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRAINING "--rounds 2 --max-depth 4"
#define PAGE_ROWS 200

static bool usually_direct;

static void make_answers(void)
{
    write_table("table.csv", 1000, 1);
    RUN("train table.csv --label y " TRAINING " -o expected --json");
    usually_direct = json_is_true(result("direct"));
    RUN("predict expected table.csv >expected-lines");
}

/* Leaves the report of training in `ran`. */
static void expect_the_same(const char *input, const char *cache)
{
    RUN("ingest %s --label y --page-rows %d -o %s", input, PAGE_ROWS, cache);
    RUN("predict expected %s -o lines", cache);
    ck_assert(same_files("lines", "expected-lines"));
    RUN("train %s " TRAINING " -o model --json", cache);
    ck_assert(same_files("model", "expected"));
    ck_assert_double_gt(number("fetches/ghist"), 0);
}

START_TEST(without_io_uring)
{
    int code = _i % 2 ? ENOSYS : EPERM;

    (_i < 2 ? deny_io_uring : deny_io_uring_enter)(code);
    expect_the_same("table.csv", "cache");
    ck_assert_str_eq(json_string_value(result("io")), "threads");
    RUN("scan cache");
    ck_assert_ptr_nonnull(strstr(ran.out, "reads through threads"));
    run_expect(1, _i < 2 ? strerror(code) : "not available", "train cache -o model --io uring");
}

START_TEST(with_threads_bound_to_cores)
{
    static const char *const settings[] = {"OMP_PROC_BIND=true", "OMP_PLACES=cores",
                                           "OMP_PROC_BIND=master OMP_WAIT_POLICY=passive",
                                           "OMP_PLACES='threads(1)'"};
    char prelude[96];

    RUN("ingest table.csv --label y -o cache --json");

    double threads = number("threads");

    snprintf(prelude, sizeof prelude, "export %s;", settings[_i]);
    run_prelude = prelude;
    expect_the_same("table.csv", "cache");
    ck_assert_double_eq(number("threads"), threads);
}

START_TEST(with_a_limit_on_mappings)
{
    run_prelude = _i % 2 ? "ulimit -d 200000 &&" : "ulimit -v 200000 &&";
    if (_i >= 2)
        deny_io_uring(EPERM);
    expect_the_same("table.csv", "cache");
    ck_assert(number("budget_bytes") > 64 * MIB && number("budget_bytes") < 100 * MIB);
}

START_TEST(without_locked_memory)
{
    drop_privileges();
    run_prelude = _i ? "ulimit -l 64 &&" : "ulimit -l 0 &&";
    expect_the_same("table.csv", "cache");
}

START_TEST(with_direct_io_refused_at_open)
{
    deny_direct_io();
    expect_the_same("table.csv", "cache");
    ck_assert(json_is_false(result("direct")));
}

static size_t occurrences(const char *text, const char *word)
{
    size_t count = 0;

    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

START_TEST(on_tmpfs)
{
    mount_tmpfs("ram", 4 * MIB);
    expect_the_same("table.csv", "ram/cache");
    ck_assert_ptr_nonnull(strstr(ran.err, "/ram/cache is on tmpfs, so the cache takes RAM"));
    ck_assert_uint_eq(occurrences(ran.err, "warning"), 1);

    RUN("ingest table.csv --label y -o cache");
    for (int cached = 0; cached < 2; cached++) {
        run_expect(0, "/ram is on tmpfs, so scratch files take RAM",
                   "train %s " TRAINING " -o model --scratch ram",
                   cached ? "cache" : "table.csv --label y");
        ck_assert_uint_eq(occurrences(ran.err, "/ram is on tmpfs"), 1);
        ck_assert(same_files("model", "expected"));
    }
}

/* Each has the header and two rows. */
static void write_shards(void)
{
    char *text = test_read_file("table.csv", NULL);
    char *rest = text;
    const char *header = strsep(&rest, "\n");

    ck_assert_int_eq(mkdir("shards", 0777), 0);
    for (int shard = 0; *rest; shard++) {
        char path[32];

        snprintf(path, sizeof path, "shards/%d.csv", shard);

        FILE *file = fopen(path, "w");
        const char *first = strsep(&rest, "\n");

        fprintf(file, "%s\n%s\n%s\n", header, first, strsep(&rest, "\n"));
        fclose(file);
    }
    free(text);
}

static void limit_descriptors(int count)
{
    static char prelude[128];

    /* What the test itself has inherited or opened must not count. */
    snprintf(prelude, sizeof prelude, "exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-; ulimit -n %d;",
             count);
    run_prelude = prelude;
}

START_TEST(with_few_descriptors_and_many_shards)
{
    write_shards();
    limit_descriptors(16);
    expect_the_same("shards", "cache");
}

START_TEST(with_too_few_descriptors)
{
    static const char *const commands[] = {"ingest table.csv --label y -o results/cache",
                                           "train results/cache " TRAINING " -o results/model",
                                           "predict expected results/cache -o results/lines"};

    ck_assert_int_eq(mkdir("results", 0777), 0);
    for (size_t i = 0; i < LENGTH_OF(commands); i++) {
        uint64_t before = hash_tree("results");
        int count = 5; /* the loader needs some */

        for (;; count++) {
            limit_descriptors(count);
            run_wait(run_start("%s", commands[i]));
            if (ran.status == 0)
                break;
            ck_assert_msg(ran.status == 1 && strstr(ran.err, "Too many open files") && count < 16,
                          "%s with %d: %s", commands[i], count, ran.err);
            ck_assert(hash_tree("results") == before);
        }
        ck_assert_int_gt(count, 5);
    }
    ck_assert(same_files("results/model", "expected"));
    ck_assert(same_files("results/lines", "expected-lines"));
}

/* A quote that is never closed makes one record of the rest. */
START_TEST(with_too_little_memory_for_an_open_quote)
{
    static const int lines[] = {3, 200000};

    FILE *file = fopen("open.csv", "w");

    fputs("y,town\n", file);
    for (int line = 2; line < 3000000; line++)
        fputs(line == lines[_i] ? "1,\"Ulm\n" : "0,Oslo\n", file);
    ck_assert_int_eq(fclose(file), 0);
    run_expect(1, _i ? "open.csv, line 200000" : "open.csv, line 3",
               "ingest open.csv --label y --memory 16M -o cache");
    ck_assert_msg(strstr(ran.err, "quote"), "%s", ran.err);
}

/* The remaining hosts are mocks behind the library's calls, so they are met in this process. */
static bool refusing_direct_reads;
static atomic_int refused_reads;
static bool mocking_cgroups;

/* NOLINTBEGIN */
ssize_t __real_pread64(int fd, void *bytes, size_t size, off_t offset);
ssize_t __wrap_pread64(int fd, void *bytes, size_t size, off_t offset);
FILE *__real_fopen64(const char *path, const char *mode);
FILE *__wrap_fopen64(const char *path, const char *mode);

ssize_t __wrap_pread64(int fd, void *bytes, size_t size, off_t offset)
{
    if (!refusing_direct_reads || !(fcntl(fd, F_GETFL) & O_DIRECT))
        return __real_pread64(fd, bytes, size, offset);
    refused_reads++;
    errno = EINVAL;
    return -1;
}

FILE *__wrap_fopen64(const char *path, const char *mode)
{
    bool mocked = mocking_cgroups && strncmp(path, "/proc/self/", strlen("/proc/self/")) == 0;

    return __real_fopen64(mocked ? strrchr(path, '/') + 1 : path, mode);
}
/* NOLINTEND */

static pgw_stats train_in_process(pgw_io io)
{
    pgw_engine *engine;
    pgw_dataset *dataset;
    pgw_train_options options;
    pgw_model *model;
    pgw_stats stats;

    RUN("ingest table.csv --label y --page-rows %d -o cache", PAGE_ROWS);
    pgw_train_defaults(&options);
    options.rounds = 2;
    options.max_depth = 4;
    options.path = "model";
    ASSERT_OK(
        pgw_engine_open(&(pgw_engine_options){.io = io, .scratch_dir = "."}, &engine, &test_error));
    ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));
    ck_assert(same_files("model", "expected"));
    pgw_engine_stats(engine, &stats);
    pgw_model_close(model);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    return stats;
}

START_TEST(with_direct_io_refused_at_the_first_read)
{
    refusing_direct_reads = true;
    ck_assert(!train_in_process(PGW_IO_THREADS).direct);
    ck_assert(refused_reads > 0 || !usually_direct);
}

START_TEST(in_a_cgroup)
{
    bool v1 = _i % 2;
    int processors = 1 + _i / 2;
    char *here = realpath(".", NULL);
    char text[2 * PATH_MAX];
    cpu_set_t affinity;

    write_text("cgroup", v1 ? "3:cpu,memory:/\n" : "0::/\n");
    snprintf(text, sizeof text, "30 20 0:26 / %s rw - %s cgroup rw,cpu,memory\n", here,
             v1 ? "cgroup" : "cgroup2");
    write_text("mountinfo", text);
    snprintf(text, sizeof text, v1 ? "%d00000\n" : "%d00000 100000\n", processors);
    write_text(v1 ? "cpu.cfs_quota_us" : "cpu.max", text);
    write_text("cpu.cfs_period_us", "100000\n");
    write_text(v1 ? "memory.limit_in_bytes" : "memory.max", "536870912\n");
    mocking_cgroups = true;

    pgw_stats stats = train_in_process(PGW_IO_AUTO);

    ck_assert_int_eq(sched_getaffinity(0, sizeof affinity, &affinity), 0);
    ck_assert_int_eq(stats.threads, MIN(processors, CPU_COUNT(&affinity)));
    ck_assert_uint_eq(stats.budget_bytes, 256 * MIB);
    free(here);
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_answers, NULL);
    tcase_add_test(tests, with_direct_io_refused_at_the_first_read);
    tcase_add_test(tests, with_few_descriptors_and_many_shards);
    test_require(!test_is_brief(), "the full set");
    tcase_add_test(tests, with_too_few_descriptors);
    tcase_add_test(tests, with_direct_io_refused_at_open);
    tcase_add_loop_test(tests, without_io_uring, 0, 4);
    tcase_add_loop_test(tests, with_threads_bound_to_cores, 0, 4);
    tcase_add_loop_test(tests, with_too_little_memory_for_an_open_quote, 0, 2);
    tcase_add_loop_test(tests, without_locked_memory, 0, 2);
    tcase_add_loop_test(tests, in_a_cgroup, 0, 4);
    test_require(!test_is_brief() && !SANITIZED, "the full set, without sanitizers");
    tcase_add_loop_test(tests, with_a_limit_on_mappings, 0, 4);
    test_require(can_mount_tmpfs(), "private mounts");
    tcase_add_test(tests, on_tmpfs);
}
