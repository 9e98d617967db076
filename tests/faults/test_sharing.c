/* One cache and several processes: readers, writers, and those that come after them. */
#include "cli/run.h"
#include "confine.h"

#include "dataset/table/pieces.h"

#include <pagewood/boost.h>

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRAIN "train --rounds 1 --threads 1 "
#define INGEST "ingest --label y --page-rows 100 --threads 1 "

/* Two tables, and their models with the usual bins and with 16. */
static void make_answers(void)
{
    write_table("old.csv", 500, 1);
    write_table("new.csv", 500, 2);
    RUN(TRAIN "old.csv --label y -o old");
    RUN(TRAIN "new.csv --label y -o new");
    RUN(TRAIN "old.csv --label y --max-bin 16 -o old16");
    RUN(TRAIN "new.csv --label y --max-bin 16 -o new16");
    ck_assert(other_trees("old", "new") && other_trees("old", "old16"));
}

/* Commands that run side by side have a directory each, for their streams and results. */
static pid_t start_in(const char *directory, const char *arguments)
{
    mkdir(directory, 0777);
    ck_assert_int_eq(chdir(directory), 0);

    pid_t child = run_start("%s", arguments);

    ck_assert_int_eq(chdir(".."), 0);
    return child;
}

static const struct reading {
    const char *arguments;
    const char *answers[2]; /* of which "model" must be one, if the command trains */
} readings[] = {
    {TRAIN "../cache -o model", {"../old", "../new"}},
    {TRAIN "../cache -o model --max-bin 16", {"../old16", "../new16"}},
    {"verify ../cache", {0}},
    {"scan ../cache --kind columns", {0}},
};

static const char *const writings[] = {
    INGEST "../new.csv -o ../cache", "scan ../cache --kind ellpack",    "drop ../cache ghist",
    INGEST "../old.csv -o ../cache", "drop ../cache cuts --max-bin 16",
};

typedef struct seat {
    char directory[2];
    pid_t child;
    const struct reading *reading; /* NULL for the writer */
} seat;

/* Waits for whichever ends first, and checks a reader's answer. */
static seat *await_seat(seat *seats, unsigned answers_seen[2])
{
    siginfo_t ended;
    seat *at = seats;

    ck_assert_int_eq(waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT), 0);
    while (at->child != ended.si_pid)
        at++;
    ck_assert_int_eq(chdir(at->directory), 0);
    run_wait(at->child);
    if (at->reading)
        ck_assert_msg(ran.status == 0 && !strstr(ran.err, "damage"), "%s: %s",
                      at->reading->arguments, ran.err);
    if (at->reading && at->reading->answers[0]) {
        bool is_new = same_files("model", at->reading->answers[1]);

        ck_assert(is_new || same_files("model", at->reading->answers[0]));
        answers_seen[is_new]++;
    }
    ck_assert_int_eq(chdir(".."), 0);
    return at;
}

START_TEST(readers_get_the_old_cache_or_the_new)
{
    seat seats[] = {{.directory = "w"}, {.directory = "a"}, {.directory = "b"}, {.directory = "c"}};
    size_t writes = test_setting("PAGEWOOD_TEST_WRITES", 10);
    unsigned answers_seen[2] = {0};
    size_t written = 0;
    uint64_t seed = 1;

    make_answers();
    RUN(INGEST "old.csv -o cache");
    for (size_t started = 0; written < writes || !answers_seen[0] || !answers_seen[1]; started++) {
        bool taken = started >= LENGTH_OF(seats);
        seat *at = taken ? await_seat(seats, answers_seen) : &seats[started];

        ck_assert_uint_lt(started, 1000 * (writes + 1));
        if (at != seats) {
            at->reading = &readings[test_random(&seed) % LENGTH_OF(readings)];
            at->child = start_in(at->directory, at->reading->arguments);
            continue;
        }
        /* A reader holds the lock while it adds pages, and then the writer tries again. */
        if (taken && !strstr(ran.err, "is being written by")) {
            ck_assert_msg(ran.status == 0, "%s", ran.err);
            written++;
        }
        at->child = start_in(at->directory, writings[written % LENGTH_OF(writings)]);
    }
    for (size_t i = 0; i < LENGTH_OF(seats); i++)
        await_seat(seats, answers_seen);
    RUN("verify cache");
}

/* A writer's whole command runs just before the index file that this counts down to is read. */
static int reads_before_writer = -1;
static const char *writer_command;

pgw_status __real_pgw_index_read(pgw_dataset *, const pgw_listing *, pgw_error *); /* NOLINT */
pgw_status __wrap_pgw_index_read(pgw_dataset *, const pgw_listing *, pgw_error *); /* NOLINT */

/* NOLINTNEXTLINE */
pgw_status __wrap_pgw_index_read(pgw_dataset *dataset, const pgw_listing *listing, pgw_error *error)
{
    if (reads_before_writer-- == 0)
        RUN("%s", writer_command);
    return __real_pgw_index_read(dataset, listing, error);
}

static void forbid_warnings(void *context, pgw_level level, const char *message)
{
    (void)context;
    ck_assert_msg(level != PGW_LEVEL_WARNING || strstr(message, "tmpfs"), "%s", message);
}

static void train_with_16_bins(pgw_engine *engine)
{
    pgw_dataset *dataset;
    pgw_dataset *rebinned;
    pgw_train_options options;
    pgw_model *model;

    pgw_train_defaults(&options);
    options.rounds = 1;
    options.path = "model";
    ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
    ASSERT_OK(pgw_dataset_rebin(dataset, 16, &rebinned, &test_error));
    ASSERT_OK(pgw_train(rebinned, &options, &model, &test_error));
    pgw_model_close(model);
    pgw_dataset_close(rebinned);
    pgw_dataset_close(dataset);
}

START_TEST(a_writer_may_come_between_any_two_files_that_a_reader_opens)
{
    static const char *const commands[] = {INGEST "new.csv -o cache", "drop cache ghist",
                                           "drop cache ghist --max-bin 16",
                                           "drop cache cuts --max-bin 16"};
    pgw_engine_options options = {32 * MIB, 1, .scratch_dir = ".", .log = forbid_warnings};
    pgw_engine *engine;
    int moment = 0;

    make_answers();
    writer_command = commands[_i];
    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    for (; reads_before_writer < 0; moment++) {
        pgw_dataset *built;

        ASSERT_OK(pgw_ingest(engine, (const char *[]){"old.csv", NULL},
                             &(pgw_file_options){.label = "y"}, "cache", NULL, &built,
                             &test_error));
        pgw_dataset_close(built);
        train_with_16_bins(engine);
        reads_before_writer = moment;
        train_with_16_bins(engine);
        ck_assert(same_files("model", "old16") || (_i == 0 && same_files("model", "new16")));
    }
    ck_assert_int_gt(moment, 8);
    test_engine_close(engine);
}

/* Starts an ingest from a pipe, which it leaves open, and waits until that has signed the lock. */
static pid_t start_slow_writer(int *pipe)
{
    static const char lines[] = "y,a\n0,1\n1,2\n";
    struct stat lock = {0};

    ck_assert_int_eq(mkfifo("pipe", 0600), 0);

    pid_t child = start_in("w", INGEST "- -o ../cache <../pipe");

    *pipe = open("pipe", O_WRONLY | O_CLOEXEC);
    ck_assert_int_eq(write(*pipe, lines, strlen(lines)), strlen(lines));
    for (double start = monotonic_now(); stat("cache/pagewood.lock", &lock) != 0 || !lock.st_size;
         usleep(2000))
        ASSERT(monotonic_now() - start < 60, "the writer did not sign its lock");
    return child;
}

static void expect_holder(const char *command, pid_t holder, time_t earliest)
{
    char *cache = realpath("cache", NULL);
    char host[HOST_NAME_MAX + 1];
    char expected[PATH_MAX];
    struct tm since = {0};

    ck_assert_int_eq(gethostname(host, sizeof host), 0);
    snprintf(expected, sizeof expected, "%s is being written by process %d on %s, since ", cache,
             holder, host);
    run_expect(1, expected, "%s", command);
    ck_assert(strptime(strstr(ran.err, expected) + strlen(expected), "%F %T UTC", &since));
    ck_assert(timegm(&since) >= earliest && timegm(&since) <= time(NULL));
    free(cache);
}

START_TEST(a_second_builder_is_told_who_holds_the_lock)
{
    time_t start = time(NULL);
    int pipe;

    setenv("TZ", "Far-9", 1);
    write_table("old.csv", 500, 1);

    pid_t writer = start_slow_writer(&pipe);

    expect_holder(INGEST "old.csv -o cache", writer, start);
    run_expect(1, "its build has not finished", TRAIN "cache -o model");
    close(pipe);
    run_wait(writer);
    ck_assert_int_eq(ran.status, 0);
    RUN("verify cache");
    RUN("info cache --json");
    ck_assert_double_eq(number("rows"), 2);
}

START_TEST(a_rebuild_admits_readers_and_can_be_interrupted)
{
    time_t start = time(NULL);
    int pipe;

    make_answers();
    RUN(INGEST "old.csv -o cache");

    uint64_t before = hash_tree("cache");
    pid_t writer = start_slow_writer(&pipe);

    expect_holder("drop cache ghist", writer, start);
    run_expect(0, "will not last", TRAIN "cache --max-bin 16 -o model");
    ck_assert(same_files("model", "old16"));
    ck_assert_int_eq(chdir("w"), 0);
    run_stop(writer, SIGINT);
    ck_assert(chdir("..") == 0 && hash_tree("cache") == before);
    close(pipe);
}

/* Its margins take more than the budget. */
#define SPILLING                                                                                   \
    "train cache --objective multi:softprob --num-class 40 --rounds 1 --max-depth 2 --threads 1 "  \
    "--json "

START_TEST(a_read_only_cache_trains)
{
    char *here = realpath(".", NULL);

    write_table("table.csv", 16000, 1);
    RUN("ingest table.csv --label y --page-rows 1000 -o cache");
    RUN(SPILLING "-o expected");
    ck_assert(mkdir("shut", 0555) == 0 && mkdir("scratch", 0777) == 0);
    drop_privileges();

    uint64_t before = hash_tree("cache");

    ck_assert_int_eq(chmod("cache", 0555) | chmod("cache/pagewood.lock", 0444), 0);
    run_prelude = "TMPDIR=shut;";
    run_expect(1, "/shut: Permission denied; name another directory with --scratch",
               TRAIN "cache -o model");
    ck_assert_ptr_nonnull(strstr(ran.err, here));
    RUN(SPILLING "-o model --memory 3M --scratch scratch");
    ck_assert_double_gt(number("fetches/state"), 0);
    ck_assert(same_files("model", "expected"));
    run_expect(0, "is read-only", TRAIN "cache --max-bin 16 -o model --scratch scratch");
    run_expect(1, "/cache/pagewood.lock: Permission denied", "drop cache ghist");
    run_prelude = "TMPDIR=scratch;";
    RUN(TRAIN "cache -o model");
    ck_assert(hash_tree("cache") == before && rmdir("scratch") == 0);
    chmod("cache", 0755); /* so that it can be removed */
    free(here);
}

/* Flips the first label, and keeps the file's size. */
static void change_a_label(const char *path, time_t seconds_later)
{
    char *text = test_read_file(path, NULL);
    struct stat file;

    ck_assert_int_eq(stat(path, &file), 0);
    strchr(text, '\n')[1] ^= 1;
    write_text(path, text);
    file.st_mtim.tv_sec += seconds_later;
    ck_assert_int_eq(utimensat(AT_FDCWD, path, (struct timespec[]){file.st_atim, file.st_mtim}, 0),
                     0);
    free(text);
}

static void expect_rebuild(const char *options, const char *reason)
{
    run_expect(0, reason, INGEST "table.csv -o cache %s", options);
    ck_assert_ptr_nonnull(strstr(ran.err, "note: rebuilt the cache at /"));
    RUN(TRAIN "cache -o model");
    RUN(TRAIN "table.csv --label y -o expected %s", options);
    ck_assert(same_files("model", "expected"));
}

START_TEST(a_stale_cache_is_rebuilt_with_the_reason)
{
    write_table("table.csv", 500, 1);
    RUN(INGEST "table.csv -o cache");
    ck_assert_ptr_null(strstr(ran.err, "rebuilt"));
    change_a_label("table.csv", 1);
    expect_rebuild("", "/cache: table.csv has changed");
    change_a_label("table.csv", 0);
    expect_rebuild("", "/cache: table.csv has changed");
    expect_rebuild("--max-bin 15", "/cache: max_bin was 256 and is now 15");
    expect_rebuild("--max-bin 15 --ignore b", "/cache: ignore was not set and is now \"b\"");
    run_expect(0, "added cuts and GHist pages to /", TRAIN "cache --max-bin 31 -o model");
    write_text("cache/pagewood.manifest", "torn");
    expect_rebuild("", "/cache: the old one could not be read");
}

START_TEST(caches_describe_themselves)
{
    write_table("train.csv", 500, 1);
    write_table("valid.csv", 300, 2);
    RUN(TRAIN "train.csv --label y --max-bin 15 --valid valid.csv -o expected --json");

    double loss = number("rounds/0/metrics/valid-rmse");

    RUN(INGEST "train.csv --max-bin 15 -o train");
    RUN("ingest valid.csv --ref train -o valid");
    RUN(INGEST "valid.csv --max-bin 15 -o foreign");
    ck_assert(unlink("train.csv") == 0 && unlink("valid.csv") == 0);
    RUN("cuts train >train.cuts");
    RUN("cuts valid >valid.cuts");
    ck_assert(same_files("train.cuts", "valid.cuts"));
    RUN(TRAIN "train --valid valid -o model --json");
    ck_assert(same_files("model", "expected"));
    ck_assert_double_eq(number("rounds/0/metrics/valid-rmse"), loss);
    run_expect(1, "cuts", TRAIN "train --valid foreign -o model");
}

void test_suite(TCase *tests)
{
    test_add_large(tests, readers_get_the_old_cache_or_the_new);
    tcase_add_loop_test(tests, a_writer_may_come_between_any_two_files_that_a_reader_opens, 0,
                        test_is_brief() ? 1 : 4);
    tcase_add_test(tests, a_second_builder_is_told_who_holds_the_lock);
    test_add_large(tests, a_rebuild_admits_readers_and_can_be_interrupted);
    test_add_large(tests, a_read_only_cache_trains);
    test_add_large(tests, a_stale_cache_is_rebuilt_with_the_reason);
    test_add_large(tests, caches_describe_themselves);
}
