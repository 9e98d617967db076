/* pagewood-mpi under a real launcher, on this machine. */
#include "cli/run.h"
#include "ranks/suites.h"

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

START_TEST(ranks_ingest_and_predict_as_one_process_does)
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
    run_expect(2, "error: rank 1: there is no option --wrong",
               LAUNCH RANKS(1) "ingest shards -o cache : " RANKS(1) "ingest --wrong");
}

void add_mpi_tests(TCase *tests)
{
    if (!getenv("PAGEWOOD_MPI"))
        return;
    tcase_add_test(tests, ranks_ingest_and_predict_as_one_process_does);
    tcase_add_test(tests, a_failure_ends_all_ranks_with_one_message);
}
