/* A full disk or a file-size limit is an error that names the full path, and changes no file. */
#include "cli/run.h"
#include "confine.h"

#include <pagewood/boost.h>

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const struct job {
    const char *arguments;
    const char *victim; /* under "disk": what some amount of room must fail to hold */
} jobs[] = {
    {"ingest table.csv --label y -o disk/cache --force", "/cache/sparse-"},
    {"ingest more.csv -o disk/cache --append", "/cache/"},
    {"ingest table.csv --label y -o disk/new", "/new/sparse-"},
    {"scan disk/cache --kind ellpack", "/cache/ellpack-"},
    {"train table.csv --label y --rounds 1 -o /dev/null --scratch disk/scratch", "/scratch"},
    {"train disk/cache --rounds 4 -o /dev/null --scratch disk/scratch", "/scratch"},
    {"scan disk/cache --passes 20 --json --scratch disk/scratch", "/scratch"},
    {"train disk/cache --rounds 1 --max-depth 4 -o disk/model", "/model"},
    {"predict disk/model disk/cache -o disk/lines", "/lines"},
};

static void write_earlier_results(void)
{
    ck_assert_int_eq(mkdir("disk/scratch", 0777), 0);
    write_table("table.csv", 2000, 1);
    write_table("more.csv", 100, 2);
    RUN("ingest table.csv --label y -o disk/cache");
    RUN("train disk/cache --rounds 1 --max-depth 2 -o disk/model");
    RUN("predict disk/model disk/cache -o disk/lines");
}

/* Runs the job with ever more room, until it has enough. */
static void run_until_it_fits(const struct job *job, void (*leave_room)(uint64_t bytes),
                              uint64_t first_room, const char *reason)
{
    uint64_t before = hash_tree("disk");
    char *disk = realpath("disk", NULL);
    bool victim_named = false;

    for (uint64_t room = first_room;; room = room ? room * 4 : 4 * KIB) {
        leave_room(room);
        run_wait(run_start("%s --quiet", job->arguments));
        if (ran.status == 0)
            break;

        const char *message = strstr(ran.err, "error: ");
        const char *path = message ? strstr(message, disk) : NULL;

        ck_assert_msg(ran.status == 1 && strstr(ran.err, reason) && message, "%s: status %d: %s",
                      job->arguments, ran.status, ran.err);
        ck_assert_msg(strstr(message, " /"), "no full path in: %s", message);
        ck_assert_str_eq(ran.out, "");
        ck_assert_msg(hash_tree("disk") == before, "files changed: %s", message);
        victim_named |= path && !strncmp(path + strlen(disk), job->victim, strlen(job->victim));
    }
    ck_assert_msg(victim_named, "%s never named %s", job->arguments, job->victim);
    free(disk);
}

static void limit_file_size(uint64_t bytes)
{
    static char prelude[64];

    snprintf(prelude, sizeof prelude, "ulimit -f %ju;", (uintmax_t)bytes / 512);
    run_prelude = prelude;
}

START_TEST(a_file_size_limit_names_the_path)
{
    ck_assert_int_eq(mkdir("disk", 0777), 0);
    write_earlier_results();
    run_until_it_fits(&jobs[_i], limit_file_size, 512, "File too large");
}

/* A nameless file, so that the disk's listing stays the same. */
static int ballast;

static void fill_disk(uint64_t room)
{
    struct statvfs disk;

    ck_assert(ftruncate(ballast, 0) == 0 && fstatvfs(ballast, &disk) == 0);
    ck_assert_int_eq(fallocate(ballast, 0, 0, (off_t)(disk.f_bavail * disk.f_frsize - room)), 0);
}

START_TEST(a_full_disk_names_the_path)
{
    mount_tmpfs("disk", MIB);
    write_earlier_results();
    ballast = open("disk", O_TMPFILE | O_RDWR, 0600);
    run_until_it_fits(&jobs[_i], fill_disk, 0, "No space left on device");
}

static pgw_status ingest_and_train(pgw_engine *engine, bool checkpoints)
{
    pgw_dataset *dataset;
    pgw_model *model = NULL;
    pgw_train_options options;

    pgw_train_defaults(&options);
    options.cat_smooth = 0; /* so that the trees list the names, and outgrow the index */
    options.rounds = 12;
    options.path = "model";
    options.checkpoint_rounds = checkpoints ? 6 : 0;
    PGW_TRY(pgw_ingest(engine, (const char *[]){"table.csv", NULL},
                       &(pgw_file_options){.label = "y"}, "cache",
                       &(pgw_build_options){.force = true}, &dataset, &test_error));

    pgw_status status = pgw_train(dataset, &options, &model, &test_error);

    pgw_model_close(model);
    pgw_dataset_close(dataset);
    return status;
}

/* Long names make the schema's index larger than any file of pages. */
static void write_long_names(void)
{
    FILE *file = fopen("table.csv", "w");
    uint64_t seed = 1;

    fputs("y,a,name\n", file);
    for (int row = 0; row < 200; row++)
        fprintf(file, "%f,%f,n%0100d\n", test_normal(&seed), test_normal(&seed), row % 100);
    ck_assert_int_eq(fclose(file), 0);
}

/* Unlike the command, a host program may leave SIGXFSZ deadly. */
START_TEST(the_library_raises_no_signal)
{
    static const char *const victims[] = {".pages", ".index", "a scratch file", "/model"};
    pgw_engine_options options = {32 * MIB, 1, _i % 2 ? PGW_IO_THREADS : PGW_IO_AUTO,
                                  .scratch_dir = "."};
    char *here = realpath(".", NULL);
    bool named[LENGTH_OF(victims)] = {0};
    struct rlimit usual;
    pgw_engine *engine;
    sigset_t blocked;

    signal(SIGXFSZ, SIG_DFL);
    write_long_names();
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    for (rlim_t bytes = 0;; bytes += bytes / 2 + 4 * KIB) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual.rlim_max});

        pgw_status status = ingest_and_train(engine, _i / 2);

        setrlimit(RLIMIT_FSIZE, &usual);
        if (status == PGW_OK)
            break;
        ASSERT_FAILS(status, PGW_ERR_IO, "File too large");
        ck_assert_msg(strstr(test_error.message, here), "%s", test_error.message);
        for (size_t i = 0; i < LENGTH_OF(victims); i++)
            named[i] |= strstr(test_error.message, victims[i]) != NULL;
    }
    for (size_t i = 0; i < LENGTH_OF(victims); i++)
        ck_assert_msg(named[i], "no limit stopped \"%s\"", victims[i]);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    ck_assert(!sigismember(&blocked, SIGXFSZ));
    test_engine_close(engine);
    free(here);
}

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_file_size_limit_names_the_path, 0, LENGTH_OF(jobs));
    tcase_add_loop_test(tests, the_library_raises_no_signal, test_is_brief() ? 3 : 0, 4);
    test_require(!test_is_brief() && can_mount_tmpfs(), "the full set, and private mounts");
    tcase_add_loop_test(tests, a_full_disk_names_the_path, 0, LENGTH_OF(jobs));
}
