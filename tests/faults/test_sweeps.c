/* Fails the Nth call of a kind in each job, for every N: once, and from then on. */
#include "base/fork.h"
#include "faults/intercept.h"
#include "faults/jobs.h"
#include "faults/resources.h"

#include <errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct fault {
    const char *name;
    int code;
    bool (*_Atomic *hook)(void); /* or NULL, for a system call of this kind: */
    call_kind kind;
} fault;

static const fault faults[] = {
    {"allocation", ENOMEM, .hook = &refuses_memory},
    {"thread start", EAGAIN, .hook = &refuses_thread},
    {"open", EMFILE, .kind = CALL_OPEN},
    {"read", EIO, .kind = CALL_READ},
    {"write", ENOSPC, .kind = CALL_WRITE},
    {"sync", EIO, .kind = CALL_SYNC},
    {"rename", ENOSPC, .kind = CALL_RENAME},
    {"lookup", EIO, .kind = CALL_LOOKUP},
};

static const job *work;
static pgw_engine *engine; /* which must survive all runs; NULL if opening one is the job */
static const fault *failing;
static uint64_t first_failure; /* from 1; 0 for none */
static bool lasting;
static atomic_uint_fast64_t calls;
static job_result result;
static bool struck_between_piece_and_link;

static job_files files_before, files_after;
static uint64_t old_output;
static uint64_t right_output;
static uint64_t right_answer;

#define EXPECT(condition, text)                                                                    \
    ASSERT(condition, "%s%s, failing %s %ju%s: %s (%s)", work->striped ? "striped " : "",          \
           work->name, failing->name, first_failure, lasting ? " and on" : "", text,               \
           result.status ? result.error.message : "no error")

static bool next_call_fails(void)
{
    uint64_t number = ++calls;

    return first_failure && (lasting ? number >= first_failure : number == first_failure);
}

static int judge(const call *made)
{
    /* A ring has a descriptor that only wakes its thread. */
    bool wakes = made->kind == CALL_WRITE && work->uses_ring;

    if (made->kind != failing->kind || wakes || !next_call_fails())
        return 0;
    if (work->striped && calls == first_failure)
        struck_between_piece_and_link = job_count_pieces().dangling > 0;
    return failing->code;
}

static void run_job(void)
{
    if (failing->hook == &refuses_thread)
        pgw_team_disband(); /* or no run but the first would start its threads */
    if (failing->hook)
        *failing->hook = next_call_fails;
    result = job_run(work, engine);
    refuses_memory = refuses_thread = NULL;
}

static void open_engine(void)
{
    result.status = work->run ? job_open_engine(work, &engine, &result.error) : PGW_OK;
}

/* Returns what the run still holds. */
static resources run_with_fault(void)
{
    resources old = resources_held();

    calls = 0;
    intercept_run(run_job, judge);

    resources now = resources_held();

    return (resources){now.blocks - old.blocks, now.mapped_bytes - old.mapped_bytes,
                       now.threads - old.threads, now.descriptors - old.descriptors};
}

/* A file that the disk cannot read counts as damaged. */
static bool blames_a_file(void)
{
    return strstr(result.damage.message, strerror(failing->code));
}

static void check_error(void)
{
    const char *message = result.error.message;
    char directory[PATH_MAX];

    EXPECT(result.error.status == result.status, "the error was not described");
    if (blames_a_file() && strstr(message, "cannot be repaired"))
        return;
    EXPECT(result.status == PGW_ERR_IO ||
               (result.status == PGW_ERR_MEMORY && failing->code == ENOMEM),
           "the error is of the wrong kind");
    EXPECT(strstr(message, strerror(failing->code)) || result.status == PGW_ERR_MEMORY,
           "the error lacks its cause");
    if (!failing->hook && failing->kind >= CALL_WRITE && failing->kind <= CALL_RENAME)
        EXPECT(strstr(message, getcwd(directory, sizeof directory)), "the error lacks a full path");
}

static void check_files(void)
{
    job_files files = job_list_files();

    EXPECT(work->output == OUTPUT_NONE || job_count_pieces().stray == 0, "a piece has no link");
    if (files.count == files_before.count && files.hash == files_before.hash) {
        EXPECT(result.status || work->output == OUTPUT_NONE || work->output == OUTPUT_EXTRAS,
               "nothing was published");
        return;
    }
    /* A new cache that cannot be seen to lack a manifest keeps its lock. */
    if (failing->kind == CALL_LOOKUP && lasting && files_before.count < 0 && files.count == 1) {
        job_restore(work);
        return;
    }

    /* A piece that cannot be seen to be the cache's own stays, for the next change. */
    if (failing->kind == CALL_LOOKUP && work->striped && files.count != files_after.count) {
        uint64_t published = job_published(work);

        EXPECT(published == right_output ||
                   (published == old_output && (result.status || work->output == OUTPUT_EXTRAS)),
               "what was published is wrong");
        EXPECT(published || access("out/pagewood.lock", F_OK) == 0, "links have no lock");
        job_restore(work);
        return;
    }

    /* An append that cannot take back what it wrote leaves its mark, for the next change. */
    if (lasting && result.status && access("out/pagewood.growing", F_OK) == 0 &&
        !strstr(result.error.message, "may not survive a crash")) {
        EXPECT(job_published(work) == old_output, "a failure changed what is published");
        job_restore(work);
        return;
    }

    /* The old files stay as long as a crash could bring their manifest back. */
    bool doubtful = result.status && strstr(result.error.message, "may not survive a crash");
    uint64_t published = job_published(work);

    EXPECT(doubtful || files.count == files_after.count, "files were left or lost");
    if (result.status == PGW_OK || !job_is_midway(work, published)) {
        EXPECT(doubtful || result.status == PGW_OK || work->output == OUTPUT_EXTRAS ||
                   blames_a_file(),
               "a failure changed the files");
        EXPECT(published == right_output, "what was published is wrong");
    }
    job_restore(work);
}

static resources try_fault(void)
{
    resources kept = run_with_fault();

    EXPECT(!result.leaked, "the budget leaked");
    EXPECT(kept.mapped_bytes == 0, "a mapping leaked");
    EXPECT(kept.threads == 0, "a thread leaked");
    EXPECT(kept.descriptors == 0, "a descriptor leaked");
    EXPECT(failing->code == EIO || !blames_a_file(), "a shortage was reported as damage");
    if (result.status == PGW_OK)
        EXPECT(result.answer == right_answer, "the answer is wrong");
    else
        check_error();
    /* What must last cannot be called written if its sync has failed. A removal need not last. */
    if (!failing->hook && failing->kind == CALL_SYNC && calls >= first_failure)
        EXPECT(result.status != PGW_OK || struck_between_piece_and_link,
               "the failure was passed over");
    check_files();
    return kept;
}

/* The run without a fault also lets libc and OpenMP take what they keep. */
static void begin_sweep(const fault *kind)
{
    failing = kind;
    first_failure = 0;
    /* Even with nothing to fail, that saves the time of syncs. */
    intercept_start(kind->hook ? 0 : 1U << kind->kind);
    intercept_run(open_engine, judge);
    EXPECT(result.status == PGW_OK, "there is no engine");
    run_with_fault();
    EXPECT(result.status == PGW_OK, "the job fails by itself");
    right_answer = result.answer;
    files_after = job_list_files();
    right_output = job_published(work);
    job_restore(work);
}

/* Returns how many runs met their fault. */
static uint64_t sweep(const fault *kind)
{
    uint64_t step = test_is_brief() ? 11 : 1;
    uint64_t runs = 0;

    begin_sweep(kind);
    for (uint64_t mode = 0; mode < 2; mode++) {
        lasting = mode;
        for (first_failure = 1 + mode * (step / 2);; first_failure += step, runs++) {
            /* libc keeps some blocks for later, but only a leak takes more every time. */
            for (int tries = 0; try_fault().blocks > 0; tries++)
                EXPECT(tries < 5, "memory leaked");
            if (calls < first_failure)
                break;
        }
    }
    pgw_engine_close(engine);
    return runs;
}

/* The threads take turns, which is quickest on one processor. */
static void stay_on_this_processor(void)
{
    cpu_set_t processors;

    CPU_ZERO(&processors);
    CPU_SET(sched_getcpu(), &processors);
    sched_setaffinity(0, sizeof processors, &processors);
}

/* Whether the job cannot do without such a call, so that a sweep which meets none is broken. */
static bool is_needed(const fault *kind)
{
    if (kind->hook)
        return kind->hook == &refuses_memory || !work->run;
    if (kind->kind >= CALL_WRITE && kind->kind <= CALL_RENAME)
        return work->output != OUTPUT_NONE;
    return work->run && (kind->kind != CALL_READ || work->output != OUTPUT_NEW_CACHE);
}

START_TEST(a_job_survives_each_failure)
{
    stay_on_this_processor();
    work = &jobs[_i];
    job_prepare(work);
    files_before = job_list_files();
    old_output = job_published(work);
    printf("%-10s", work->name);
    for (size_t i = 0; i < LENGTH_OF(faults); i++) {
        uint64_t runs = sweep(&faults[i]);

        printf(" %s %ju", faults[i].name, runs);
        EXPECT(runs > 0 || !is_needed(&faults[i]), "nothing was swept");
    }
    printf("\n");
}

void test_suite(TCase *tests)
{
    /* One by one, so that a brief run thins out the values of N and not the jobs. */
    for (int i = 0; i < job_count; i++)
        tcase_add_loop_test(tests, a_job_survives_each_failure, i, i + 1);
}
