/* SIGKILL leaves the old state or the new, and running again finishes the work and tidies up. */
#include "cli/run.h"
#include "faults/intercept.h"
#include "faults/jobs.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const job *work;
static uint64_t fatal_call; /* from 1 */
static job_result outcome;

#define EXPECT(condition, text)                                                                    \
    ASSERT(condition, "%s, killed before call %ju: %s", work->name, fatal_call, text)

static bool changes_files(const call *made)
{
    if (made->kind == CALL_OPEN)
        return made->number == SYS_openat
                   ? made->arguments[2] & O_CREAT
                   : made->number != SYS_eventfd2 && made->number != SYS_io_uring_setup;
#ifdef SYS_mkdir
    if (made->number == SYS_mkdir)
        return true;
#endif
    return made->kind != CALL_LOOKUP || made->number == SYS_mkdirat;
}

static int kill_when_due(const call *made)
{
    static uint64_t calls;

    if (changes_files(made) && ++calls == fatal_call)
        raise(SIGKILL);
    return 0;
}

static void run_job(void)
{
    outcome = job_run(work, NULL);
}

/* False if the job ends before the call. */
static bool run_until_killed(void)
{
    pid_t child = fork();
    int status;

    ck_assert_int_ge(child, 0);
    if (child == 0) {
        intercept_start(~(1U << CALL_READ | 1U << CALL_SYNC | 1U << CALL_CONTROL));
        intercept_run(run_job, kill_when_due);
        _exit(outcome.status);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    EXPECT(status == 0 || status == SIGKILL, "the job failed, or could not be intercepted");
    return status == SIGKILL;
}

static void run_whole(const job *next)
{
    outcome = job_run(next, NULL);
    EXPECT(outcome.status == PGW_OK, outcome.error.message);
}

/* What a job that is done leaves behind goes with the next change of any kind. */
static void run_again(bool done)
{
    if (!done || !work->only_once)
        run_whole(work);
    if (work->only_once)
        run_whole(job_named(strcmp(work->name, "append") == 0 ? "recut" : "weights"));
}

static void kill_at_each_call(void)
{
    uint64_t old = job_published(work);
    uint64_t kills = 0;

    run_whole(work);

    uint64_t new = job_published(work);

    run_again(true);

    uint64_t last = job_published(work);
    int files = job_list_files().count;

    for (fatal_call = 1;; fatal_call += test_is_brief() ? 7 : 1, kills++) {
        job_restore(work);

        bool killed = run_until_killed();
        uint64_t found = job_published(work);

        if (!killed) {
            EXPECT(found == new, "the job did nothing");
            break;
        }
        EXPECT(found == old || found == new || job_is_midway(work, found),
               "the state is neither old nor new");
        EXPECT(job_count_pieces().stray == 0, "a piece has no link");
        run_again(found == new);
        EXPECT(job_published(work) == last, "running again gave another result");
        EXPECT(job_list_files().count == files && job_count_pieces().stray == 0, "debris stays");
    }
    ck_assert_uint_gt(kills, 0);
    printf("%-10s %ju kills\n", work->name, kills);
}

START_TEST(a_job_survives_a_kill_before_each_change)
{
    work = &jobs[_i];
    job_prepare(work);
    kill_at_each_call();
}
END_TEST

#define INGEST "ingest %s -o out --label y --page-rows 500 --threads 2 --quiet"

enum {
    OLD_ROWS = 1000,
    NEW_ROWS = 20000,
    TIMED_KILLS = 6
};

static double rows_in_cache(void)
{
    if (access("out/pagewood.manifest", F_OK) != 0) {
        run_expect(1, NULL, "info out");
        return 0;
    }
    RUN("verify out");
    RUN("info out --json");
    return number("rows");
}

START_TEST(the_command_survives_kills_at_any_time)
{
    bool rebuild = _i;
    uint64_t seed = 1 + (uint64_t)_i;
    int kills = 0;

    write_table("old.csv", OLD_ROWS, 1);
    write_table("new.csv", NEW_ROWS, 2);

    double start = monotonic_now();

    RUN(INGEST, "new.csv");

    double seconds = monotonic_now() - start;
    int files = job_list_files().count;

    while (kills < (test_is_brief() ? 1 : TIMED_KILLS)) {
        job_restore(job_named("batches"));
        if (rebuild)
            RUN(INGEST, "old.csv");

        pid_t child = run_start(INGEST, "new.csv");

        usleep((useconds_t)(1e6 * seconds * test_uniform(&seed)));
        ck_assert_int_eq(kill(child, SIGKILL), 0);
        run_wait(child);
        ck_assert_msg(ran.status == 0 || ran.status == 128 + SIGKILL, "%s", ran.err);
        kills += ran.status != 0;
        seconds *= ran.status ? 1 : 0.8; /* the first run may have been held up */

        double rows = rows_in_cache();

        ck_assert_msg(rows == NEW_ROWS || rows == (rebuild ? OLD_ROWS : 0), "%g rows", rows);
        RUN(INGEST, "new.csv");
        ck_assert_double_eq(rows_in_cache(), NEW_ROWS);
        ck_assert_int_eq(job_list_files().count, files);
    }
}
END_TEST

void test_suite(TCase *tests)
{
    for (int i = 0; i < job_count; i++)
        if (jobs[i].output != OUTPUT_NONE)
            tcase_add_loop_test(tests, a_job_survives_a_kill_before_each_change, i, i + 1);
    tcase_add_loop_test(tests, the_command_survives_kills_at_any_time, 0, 2);
}
