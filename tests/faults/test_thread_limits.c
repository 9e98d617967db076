/* Where the system refuses threads, the work goes on with fewer, or does not begin. */
#include "faults/crowd.h"

#include "base/fork.h"
#include "base/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <unistd.h>

#define ROWS 2000
#define THREADS 5
#define IO_WORKERS 8

static pgw_engine *engine;
static pgw_train_options training;
static uint64_t right_model;
static uint64_t right_predictions;
static atomic_int warnings;

static void count_warning(void *context, pgw_level level, const char *message)
{
    (void)context;
    warnings += level == PGW_LEVEL_WARNING && strstr(message, "goes on with fewer");
}

static pgw_status open_engine(uint32_t threads)
{
    pgw_engine_options options = {64 * MIB, threads, PGW_IO_THREADS, .scratch_dir = ".",
                                  .log = count_warning};

    return pgw_engine_open(&options, &engine, &test_error);
}

static void ingest_train_and_predict(uint64_t *model_hash, uint64_t *predictions)
{
    pgw_dataset *dataset;
    pgw_model *model;

    ASSERT_OK(crowd_ingest(engine, NULL, &dataset));
    ASSERT_OK(pgw_train(dataset, &training, &model, &test_error));
    ASSERT_OK(hash_predictions(model, dataset, predictions));
    *model_hash = hash_of_model(model);
    pgw_model_close(model);
    pgw_dataset_close(dataset);
}

static void work(uint32_t times)
{
    for (uint64_t model, predictions; times-- > 0;) {
        ingest_train_and_predict(&model, &predictions);
        ASSERT(model == right_model && predictions == right_predictions, "the answers differ");
    }
}

/* Leaves the process with one thread. */
static void learn_answers(void)
{
    crowd_begin(ROWS);
    training = options_for(PGW_LOGISTIC, 2, 3);
    ASSERT_OK(open_engine(1));
    ingest_train_and_predict(&right_model, &right_predictions);
    test_engine_close(engine);
    pgw_team_disband();
}

/* LeakSanitizer runs at exit, on a thread of its own that traces the others. */
static void become_root_again(void)
{
    if (setresuid(0, 0, 0) != 0)
        _exit(EXIT_FAILURE);
}

/* The limit is on all the threads of a user other than root, so this takes a user that has none. */
static bool limit_threads(rlim_t most)
{
    uid_t user = 40000 + (uid_t)getpid() % 20000;

    if (geteuid() != 0 || setresuid(user, user, 0) != 0) {
        test_skip("root");
        return false;
    }
    setfsuid(0);
    ck_assert_int_eq(atexit(become_root_again), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NPROC, &(struct rlimit){most, most}), 0);
    return true;
}

START_TEST(a_limit_on_threads_changes_no_answer)
{
    uint32_t team = _i;

    learn_answers();
    if (!limit_threads(IO_WORKERS + team))
        return;
    ASSERT_OK(open_engine(THREADS));
    work(1);
    ck_assert_uint_eq(pgw_team(engine, THREADS), team);
    ck_assert(team == THREADS || warnings == 1);

    /* OpenMP lets threads go when a team shrinks, and starts them again. */
    for (uint32_t i = 0; i < 200; i++) {
        int members = 0;

#pragma omp parallel num_threads(pgw_team(engine, i % 2 ? THREADS : 2)) reduction(+ : members)
        members++;
        ASSERT(members >= 1 && members <= (int)team, "a team has %d threads", members);
    }
    test_engine_close(engine);
}

START_TEST(callers_share_what_the_limit_leaves)
{
    task tasks[] = {{work, 2}, {work, 2}, {work, 2}};

    learn_answers();
    if (!limit_threads(1 + IO_WORKERS + LENGTH_OF(tasks) + THREADS))
        return;
    ASSERT_OK(open_engine(THREADS));
    crowd_start(tasks, LENGTH_OF(tasks));
    crowd_join();
    ck_assert_int_le(warnings, 1);
    test_engine_close(engine);
}

START_TEST(an_engine_without_a_thread_for_io_does_not_open)
{
    if (limit_threads(1))
        ASSERT_FAILS(open_engine(THREADS), PGW_ERR_IO, "cannot start an I/O thread");
}

static int starts_left = -1; /* before the one that fails */
static bool fails_for_good;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    if (starts_left == 0 && fails_for_good)
        return EAGAIN;
    return starts_left-- == 0 ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

START_TEST(any_start_of_a_team_may_fail)
{
    learn_answers();
    fails_for_good = _i;
    for (int starts = 0; starts < THREADS; starts++) {
        starts_left = -1;
        warnings = 0;
        ASSERT_OK(open_engine(THREADS));
        starts_left = starts;
        ck_assert_uint_eq(pgw_team(engine, THREADS), 1 + starts);
        ck_assert_int_eq(warnings, starts < THREADS - 1);
        work(1);
        ck_assert_int_le(warnings, 1);
        ck_assert(fails_for_good || pgw_team(engine, THREADS) == THREADS);
        test_engine_close(engine);
        pgw_team_disband();
    }
}

/* Such budgets have the memory for histograms, or for small nodes, on only some of the threads. */
START_TEST(a_small_budget_starts_each_thread_once)
{
    pgw_engine_options options = {.threads = THREADS, .io = PGW_IO_THREADS};
    pgw_dataset *dataset;
    pgw_model *model;

    crowd_begin(ROWS);
    ASSERT_OK(open_engine(1));
    ASSERT_OK(crowd_ingest(engine, "cache", &dataset));
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    training = options_for(PGW_LOGISTIC, 2, 12);
    for (options.memory_bytes = 2 * MIB; options.memory_bytes <= 4 * MIB;
         options.memory_bytes += MIB / 2) {
        pgw_team_disband();
        ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
        ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
        starts_left = -1;
        ASSERT_OK(pgw_train(dataset, &training, &model, &test_error));
        ck_assert_int_eq(-1 - starts_left, THREADS - 1);
        pgw_model_close(model);
        pgw_dataset_close(dataset);
        test_engine_close(engine);
    }
}

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_limit_on_threads_changes_no_answer, 1, THREADS + 1);
    tcase_add_test(tests, callers_share_what_the_limit_leaves);
    tcase_add_test(tests, an_engine_without_a_thread_for_io_does_not_open);
    tcase_add_loop_test(tests, any_start_of_a_team_may_fail, 0, 2);
    tcase_add_test(tests, a_small_budget_starts_each_thread_once);
}
