/* pagewood-mpi under a real launcher, on this machine. */
#include "cli/run.h"
#include "ranks/suites.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Open MPI as root, with more ranks than cores, over shared memory. It leaks by design. */
static const char launching[] =
    "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 "
    "OMPI_MCA_btl=self,vader OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 "
    "OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_odls_base_sigkill_timeout=0 "
    "ASAN_OPTIONS=detect_leaks=0 TMPDIR=/var/tmp; PAGEWOOD=timeout;";

#define LAUNCH "120 mpirun "
#define RANKS(count) "-n " #count " \"$PAGEWOOD_MPI\" "

static void write_shards(void)
{
    ck_assert_int_eq(mkdir("shards", 0777), 0);
    write_table("shards/0.csv", 50, 1);
    write_table("shards/1.csv", 900, 2);
    write_table("shards/2.csv", 200, 3);
    write_table("shards/3.csv", 300, 4);
}

static size_t count_in(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

START_TEST(ranks_ingest_train_and_predict_as_one_process_does)
{
    write_shards();
    write_text("shards/4.csv", "y,a,b,town\n1,2\n,1,1,1\n");
    RUN("ingest shards --label y --drop-unlabeled -o lone --json");

    double entries = number("entries");

    RUN("cuts lone >lone.cuts");
    RUN("train lone -o model.json --rounds 3");
    RUN("predict model.json lone -o lone.txt");
    RUN("predict model.json shards/1.csv shards/2.csv --json >lone.json");

    run_prelude = launching;
    RUN(LAUNCH RANKS(3) "ingest shards --label y --drop-unlabeled -o cache --json");
    ck_assert(number("ranks") == 3 && number("rows") == 1451 && number("entries") == entries);
    ck_assert(number("bytes_exchanged") > 0);
    ck_assert_uint_eq(count_in(ran.err, "warning: dropped 1 row"), 1);
    ck_assert_uint_eq(count_in(ran.err, "warning"), 2);
    ck_assert_ptr_nonnull(strstr(ran.err, "warning: rank 2: filled 1 short record"));
    RUN(LAUNCH RANKS(3) "cuts cache >ranks.cuts");
    ck_assert(same_files("lone.cuts", "ranks.cuts"));
    RUN(LAUNCH RANKS(3) "train cache -o ranks-model.json --rounds 3");
    ck_assert(same_files("model.json", "ranks-model.json") && count_in(ran.out, "trained") == 1);
    RUN(LAUNCH RANKS(3) "predict model.json cache -o ranks.txt");
    ck_assert(same_files("lone.txt", "ranks.txt"));
    /* The last rank has no rows. */
    RUN(LAUNCH RANKS(3) "predict model.json shards/1.csv shards/2.csv --json >ranks.json");
    ck_assert(same_files("lone.json", "ranks.json"));
    RUN(LAUNCH RANKS(1) "info cache --json --memory 32M : " RANKS(2) "info cache --json");
    ck_assert(number("rows") == 1451 && number("columns/0/missing") == 0);
}

START_TEST(a_failure_ends_all_ranks_with_one_message)
{
    write_shards();
    write_text("shards/4.csv", "y,a,b,town\n1,2,3,4,5\n");
    run_prelude = launching;
    run_expect(1, "error: rank 2: shards/4.csv, line 2",
               LAUNCH RANKS(3) "ingest shards --label y -o cache");
    ck_assert_uint_eq(count_in(ran.err, "pagewood: error"), 1);
    ck_assert_int_ne(access("cache", F_OK), 0);
    run_expect(1, "the ranks differ in their commands or options",
               LAUNCH RANKS(1) "ingest shards -o cache : " RANKS(1) "ingest shards -o other");
    run_expect(2, "error: rank 1: unknown option --wrong",
               LAUNCH RANKS(1) "ingest shards -o cache : " RANKS(1) "ingest --wrong");
}

/* Shards of very different sizes, as LIBSVM. Later ones have more features. */
static void write_libsvm_shards(bool dense, bool groups)
{
    static const uint32_t sizes[] = {40, 600, 110, 250};
    uint64_t seed = 1;

    ck_assert_int_eq(mkdir("shards", 0777), 0);
    for (uint32_t shard = 0, row = 0; shard < 4; shard++) {
        char path[32];

        snprintf(path, sizeof path, "shards/%u.libsvm", shard);

        FILE *file = fopen(path, "w");

        for (uint32_t end = row + sizes[shard]; row < end; row++) {
            uint32_t label = test_random(&seed) % 3;

            fprintf(file, groups ? "%u qid:%u" : "%u", label, row / 10);
            for (uint32_t feature = 1; feature < (dense ? 6 : 100 + 100 * shard); feature++)
                if (dense || test_random(&seed) % 20 == 0)
                    fprintf(file, " %u:%g", feature, test_normal(&seed) + (float)label);
            fputc('\n', file);
        }
        ck_assert_int_eq(fclose(file), 0);
    }
}

static const char *const trainings[] = {
    "--label y --objective binary:logistic --holdout 0.2 --metric auc",  /* categorical */
    "--objective multi:softprob --subsample 0.5 --colsample-bytree 0.7", /* dense */
    "--subsample 0.5 --sampling-method gradient_based",                  /* sparse */
    "--objective rank:ndcg",
};

START_TEST(ranks_train_the_model_of_one_process)
{
    if (_i == 0)
        write_shards();
    else
        write_libsvm_shards(_i != 2, _i == 3);
    RUN("train shards %s --rounds 3 --max-depth 4 -o lone.json", trainings[_i]);
    run_prelude = launching;
    for (int ranks = 1; ranks <= 3; ranks++) {
        RUN(LAUNCH
            "-n %d \"$PAGEWOOD_MPI\" train shards %s --rounds 3 --max-depth 4 --json -o model.json",
            ranks, trainings[_i]);
        ck_assert_int_eq(number("rounds/2/bytes_exchanged") > 0, ranks > 1);
        ck_assert(same_files("lone.json", "model.json"));
        ck_assert_int_eq(unlink("model.json"), 0);
    }
}

/* The other rank works in a directory of its own, in which no model may appear. */
START_TEST(rank_0_alone_saves_the_folds)
{
    write_shards();
    RUN("cv shards --label y --folds 2 --rounds 2 -o lone.json");
    ck_assert(mkdir("other", 0777) == 0 && symlink("../shards", "other/shards") == 0);
    run_prelude = launching;
    RUN(LAUNCH
            RANKS(1) "cv shards --label y --folds 2 --rounds 2 -o model.json : -wdir other " RANKS(
                1) "cv shards --label y --folds 2 --rounds 2 -o model.json");
    ck_assert(same_files("lone.fold1.json", "model.fold1.json"));
    ck_assert_int_ne(access("other/model.fold1.json", F_OK), 0);
}

/* As on a machine whose own disk still has the model of an earlier training. */
START_TEST(ranks_with_different_models_are_refused)
{
    write_shards();
    ck_assert(mkdir("other", 0777) == 0 && symlink("../shards", "other/shards") == 0);
    RUN("train shards --label y --rounds 1 -o model.json");
    RUN("train shards --label y --rounds 1 --eta 0.1 -o other/model.json");
    run_prelude = launching;
    run_expect(
        1, "the ranks differ in their models",
        LAUNCH RANKS(1) "%s model.json shards : -wdir other " RANKS(1) "%s model.json shards",
        _i ? "eval" : "predict", _i ? "eval" : "predict");
    ck_assert_str_eq(ran.out, "");
}

START_TEST(damage_to_any_share_is_in_the_verdict)
{
    write_shards();
    run_prelude = launching;
    RUN(LAUNCH RANKS(2) "ingest shards --label y -o cache");
    test_flip_middle("cache/rank-1/ghist-1.pages");
    RUN(LAUNCH RANKS(2) "verify cache --repair");
    ck_assert_ptr_nonnull(strstr(ran.out, "cache is repaired"));
    test_flip_middle("cache/rank-1/cuts-1.index");
    run_expect(1, "cannot be repaired: they come from the rows of all ranks. Build the cache again",
               LAUNCH RANKS(2) "verify cache --repair --json");
    ck_assert(json_is_false(result("ok")));
    ck_assert_ptr_nonnull(strstr(ran.err, "error: rank 1: cache is still damaged"));
}

#define TRAINING "train shards --label y --subsample 0.5 --max-depth 3 "

static unsigned long number_after(const char *path, const char *text)
{
    char *file = test_read_file(path, NULL);
    const char *at = strstr(file, text);

    ck_assert_ptr_nonnull(at);

    unsigned long found = strtoul(at + strlen(text), NULL, 10);

    free(file);
    return found;
}

START_TEST(a_run_resumes_after_a_rank_is_killed)
{
    write_shards();
    run_prelude = launching;

    /* It would never finish by itself. */
    pid_t job =
        run_start(LAUNCH "-n 3 sh -c 'echo pid $$ >pid-$OMPI_COMM_WORLD_RANK; exec \"$@\"' sh "
                         "\"$PAGEWOOD_MPI\" " TRAINING
                         "--rounds 100000000 --checkpoint 2 --quiet -o model.json");

    for (double start = monotonic_now(); access("model.json", F_OK) != 0; usleep(1000))
        ASSERT(monotonic_now() - start < 100, "there is no checkpoint");
    ck_assert_int_eq(kill((pid_t)number_after("pid-1", "pid"), _i ? SIGTERM : SIGKILL), 0);
    run_wait(job);
    ck_assert_int_eq(ran.status, _i ? 1 : 128 + SIGKILL);
    if (_i)
        ck_assert_ptr_nonnull(strstr(ran.err, "error: rank 1: interrupted"));

    unsigned long rounds = number_after("model.json", "\\\"rounds\\\":\\\"") + 3;

    RUN(LAUNCH RANKS(2) TRAINING "--rounds %lu --resume --json -o model.json", rounds);
    ck_assert_uint_eq(json_array_size(result("rounds")), 3);
    run_prelude = "";
    RUN(TRAINING "--rounds %lu -o lone.json", rounds);
    ck_assert(same_files("lone.json", "model.json"));
}

void add_mpi_tests(TCase *tests)
{
    test_require(getenv("PAGEWOOD_MPI"), "MPI");
    tcase_add_test(tests, ranks_ingest_train_and_predict_as_one_process_does);
    tcase_add_test(tests, a_failure_ends_all_ranks_with_one_message);
    tcase_add_loop_test(tests, ranks_train_the_model_of_one_process, 0, 4);
    tcase_add_test(tests, rank_0_alone_saves_the_folds);
    tcase_add_loop_test(tests, ranks_with_different_models_are_refused, 0, 2);
    tcase_add_test(tests, damage_to_any_share_is_in_the_verdict);
    tcase_add_loop_test(tests, a_run_resumes_after_a_rank_is_killed, 0, 2);
}
