/* The promises, seen from outside the process: the budget, one answer, and a clean stop. */
#include "run.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#define RSS_SLACK_BYTES (UINT64_MAX / 2) /* shadow memory and quarantine hide the program's own */
#define LARGE_CELLS 16000000
#else
#define RSS_SLACK_BYTES (32 * MIB)
#define LARGE_CELLS 48000000
#endif

/* An array of float32 whose column 0 is a label. It is streamed, as a child inherits our peak. */
static void write_array(const char *path, uint32_t rows, uint32_t columns)
{
    FILE *file = fopen(path, "wb");
    char header[128];
    float row[64] = {0};
    uint64_t seed = 1;

    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (%u, %u), }",
             rows, columns);
    fwrite("\x93NUMPY\1\0\x76\0", 1, 10, file);
    fprintf(file, "%-117s\n", header);
    for (uint32_t i = 0; i < rows; i++) {
        for (uint32_t column = 1; column < columns; column++)
            row[column] = (float)test_uniform(&seed);
        row[0] = row[1] + row[2] * row[3] > 0.75F;
        fwrite(row, sizeof(float), columns, file);
    }
    ck_assert_int_eq(fclose(file), 0);
}

static void run_within_budget(const char *arguments)
{
    RUN("%s --memory 24M", arguments);
    ck_assert_msg(ran.peak_rss_bytes <= 24 * MIB + RSS_SLACK_BYTES, "%s took %" PRIu64 "M",
                  arguments, ran.peak_rss_bytes / MIB);
    if (json_object_get(ran.json, "peak_bytes"))
        ck_assert_double_le(number("peak_bytes"), 24.0 * MIB);
}

START_TEST(the_budget_holds_on_data_several_times_its_size)
{
    uint32_t columns = _i ? 5 : 64;

    write_array("large.npy", LARGE_CELLS / columns / (_i ? 2 : 1), columns);
    run_within_budget("ingest large.npy -o cache --label 0 --json");
    run_within_budget("verify cache");
    run_within_budget("scan cache --kind sparse --passes 2 --json");
    ck_assert_double_gt(number("passes/1/fetches/sparse"), 0);
    run_within_budget("train cache -o small --objective binary:logistic --rounds 2 --json");
    ck_assert_double_eq(number("fetches/sparse"), 0);
    run_within_budget("predict small cache -o /dev/null");
    RUN("train cache -o large --objective binary:logistic --rounds 2 --memory 1G");
    ck_assert(same_files("small", "large"));
}
END_TEST

START_TEST(a_budget_too_small_names_one_that_works)
{
    static const char *const commands[] = {
        "ingest table.csv -o other --label y", "train cache -o other.json --rounds 2",
        "scan cache --kind sparse", "predict model.json cache -o /dev/null"};

    write_table("table.csv", 100000, 1);
    RUN("ingest table.csv -o cache --label y");
    RUN("train cache -o model.json --rounds 2");
    run_expect(1, "at least ", "%s --memory 512K", commands[_i]);

    unsigned long needed = strtoul(strstr(ran.err, "at least ") + strlen("at least "), NULL, 10);

    RUN("%s --memory %luM", commands[_i], needed);
}
END_TEST

START_TEST(the_model_does_not_depend_on_how_it_was_computed)
{
    static const char train[] = "train table.csv --label y --objective binary:logistic --rounds 6 "
                                "--subsample 0.8 --colsample-bynode 0.7";
    static const struct {
        const char *options;
        pgw_isa isa;
    } ways[] = {
        {"--memory 16M --page-rows 1000", PGW_ISA_AUTO},
        {"--threads 1", PGW_ISA_AUTO},
        {"--threads 3 --page-rows 77", PGW_ISA_AUTO},
        {"--io threads", PGW_ISA_AUTO},
        {"--isa plain", PGW_ISA_PLAIN},
        {"--isa avx2", PGW_ISA_AVX2},
        {"--isa avx512", PGW_ISA_AVX512},
    };

    write_table("table.csv", 10007, 1);
    RUN("%s -o first.json", train);
    RUN("predict first.json table.csv -o first.txt");
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (!test_isa_supported(ways[i].isa))
            continue;
        RUN("%s -o other.json %s", train, ways[i].options);
        ck_assert_msg(same_files("first.json", "other.json"), "%s", ways[i].options);
    }
    RUN("predict first.json table.csv -o other.txt --threads 3 --memory 16M");
    ck_assert(same_files("first.txt", "other.txt"));
}
END_TEST

START_TEST(a_signal_ends_an_ingest_that_waits_for_input)
{
    static const char lines[] = "y,a\n0,1\n1,2\n";
    int unread = 1;

    ck_assert_int_eq(mkfifo("pipe", 0600), 0);

    pid_t child = run_start("ingest - -o cache --label y <pipe");
    int fd = open("pipe", O_WRONLY);

    ck_assert_int_eq(write(fd, lines, strlen(lines)), strlen(lines));
    while (ioctl(fd, FIONREAD, &unread) == 0 && unread)
        usleep(10000);
    usleep(200000);
    run_stop(child, _i ? SIGTERM : SIGINT);
    ck_assert_int_ne(access("cache", F_OK), 0);
    close(fd);
}
END_TEST

START_TEST(a_signal_ends_training_and_spares_the_old_model)
{
    struct stat printed = {0};
    glob_t files;

    write_table("table.csv", 20000, 1);
    RUN("train table.csv --label y -o model.json --rounds 1 --quiet");
    RUN("train table.csv --label y -o copy --rounds 1 --quiet");

    pid_t child =
        run_start("train table.csv --label y -o model.json --rounds 1000000 --trace trace.json");

    for (double start = monotonic_now(); printed.st_size == 0 && monotonic_now() - start < 60;
         usleep(10000))
        stat("stdout", &printed);
    run_stop(child, SIGINT);
    ck_assert(same_files("model.json", "copy"));
    ck_assert_uint_gt(count_events("trace.json", "compute"), 0);
    /* The four above, stdout, stderr, "." and "..". */
    ck_assert_int_eq(glob("*", GLOB_PERIOD, NULL, &files), 0);
    ck_assert_uint_eq(files.gl_pathc, 8);
    globfree(&files);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, the_budget_holds_on_data_several_times_its_size, 0, 2);
    tcase_add_loop_test(tests, a_budget_too_small_names_one_that_works, 0, 4);
    tcase_add_test(tests, the_model_does_not_depend_on_how_it_was_computed);
    tcase_add_loop_test(tests, a_signal_ends_an_ingest_that_waits_for_input, 0, 2);
    tcase_add_test(tests, a_signal_ends_training_and_spares_the_old_model);
}
