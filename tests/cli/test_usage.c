/* Options, help, exit statuses and what a terminal sees. */
#include "run.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const commands[] = {"ingest", "info",  "cuts",   "verify",
                                       "scan",   "train", "predict"};

START_TEST(help_and_version_go_to_standard_output)
{
    RUN("--version");
    ck_assert_ptr_nonnull(strstr(ran.out, pgw_version()));
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        RUN("--help");
        ck_assert_ptr_nonnull(strstr(ran.out, commands[i]));
        RUN("%s --help", commands[i]);
        ck_assert_ptr_nonnull(strstr(ran.out, "--memory SIZE"));
        ck_assert_int_eq(strstr(ran.out, "--eta") != NULL, strcmp(commands[i], "train") == 0);
        ck_assert_str_eq(ran.err, "");
    }
}
END_TEST

/* "pipe" has no writer: a command that began to read it would never end. */
static const struct {
    int status;
    const char *arguments;
    const char *message;
} mistakes[] = {
    {2, "", "Usage:"},
    {2, "frobnicate", "no command \"frobnicate\""},
    {2, "--json info c", "command must come before"},
    {2, "info", "info needs CACHE"},
    {2, "info a b", "takes one CACHE"},
    {2, "info c --eta 1", "--eta does not apply"},
    {2, "info c --jso", "unknown option --jso: the nearest is --json"},
    {2, "train c -o m --learning_rat=1", "--learning_rat: the nearest is --learning-rate"},
    {2, "train c -o m --depth 3", "the nearest is --max-depth"},
    {2, "train c -o m --lable y", "the nearest is --label"},
    {2, "train c -o m -rounds 3", "the nearest is --rounds"},
    {2, "info c --json=1", "takes no value"},
    {2, "info c --memory", "needs a value"},
    {2, "info c --memory 0", "size such as"},
    {2, "info c --memory 2X", "size such as"},
    {2, "info c --memory -1G", "size such as"},
    {2, "info c --memory 1e9", "size such as"},
    {2, "info c --threads 0", "from 1 to"},
    {2, "info c --io mmap", "auto|uring|threads"},
    {2, "info c --device tpu", "cpu, cuda or cuda:N"},
    {2, "info c --device cuda:-1", "cpu, cuda or cuda:N"},
    {2, "info c --device-memory 1G", "needs --device cuda"},
    {2, "scan c --kind bins", "sparse|ghist|columns|ellpack"},
    {2, "ingest pipe", "-o CACHE"},
    {2, "ingest pipe -o c --max-bin 1", "from 2 to"},
    {2, "ingest pipe -o c --ignore a,,b", "empty item"},
    {2, "ingest pipe -o c --label --header", "needs a value"},
    {2, "cv pipe --split group", "needs --split-by"},
    {2, "predict model.json", "DATA"},
    {2, "train pipe", "-o MODEL.json"},
    {2, "train pipe -o m --rounds -1", "whole number"},
    {2, "train pipe -o m --seed 99999999999999999999", "whole number"},
    {2, "train pipe -o m --eta nan", "takes a number"},
    {2, "train pipe -o m --eta -1", "eta"},
    {2, "train pipe -o m --subsample 2", "subsample"},
    {2, "train pipe -o m --bagging-fraction .5", "--bagging-fraction without a --bagging-freq"},
    {2, "train pipe -o m --objective quantile --alpha .5", "give --reg-alpha, "},
    {2, "train pipe -o m --is_unbalance true", "--is-unbalance can only be false"},
    {2, "train pipe -o m --lambda-l3 1", "the nearest is --lambda-l"},
    {2, "ingest pipe -o c --num-leaves 8", "--num-leaves does not apply"},
    {2, "train pipe -o m --max-depth 99", "depth"},
    {2, "train pipe -o m --objective rank:best", "objective"},
    {2, "train pipe -o m --feature-weights 1,-1", "not negative"},
    {2, "train pipe -o m --valid-set file", "--valid-set takes NAME=DATA"},
    {2, "train pipe -o m --valid-set 'a b=file'", "a set's name has"},
    {2, "train pipe -o m --valid-set a=- --valid -", "only once"},
    {2, "train - --valid - -o m", "only once"},
    {2, "train pipe file -o ./file", "is an input"},
    {1, "train pipe -o m --device cuda:999", "cannot use"},
    {1, "train pipe -o absent/m", "cannot write absent/m"},
    {1, "train pipe -o .", "cannot write ."},
    {1, "train pipe -o m --valid absent", "cannot read absent"},
    {1, "predict file pipe", "file is not a Pagewood model"},
    {1, "predict file pipe -o absent/p", "cannot write absent/p"},
    {1, "info absent", "absent"},
    {1, "info file", "file"},
    {1, "--help >/dev/full", "cannot write standard output"},
};

START_TEST(a_mistake_is_named_before_any_work)
{
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    write_text("file", "1,2\n");
    run_expect(mistakes[_i].status, mistakes[_i].message, "%s", mistakes[_i].arguments);
    ck_assert_str_eq(ran.out, "");
}
END_TEST

START_TEST(without_a_gpu_nothing_falls_back_to_the_cpu)
{
    ck_assert_int_eq(setenv("CUDA_VISIBLE_DEVICES", "", 1), 0);
    write_table("table.csv", 50, 1);
    run_expect(1, "cannot use a GPU: ", "ingest table.csv -o cache --device cuda");
    ck_assert_int_ne(access("cache", F_OK), 0);
}
END_TEST

START_TEST(sizes_and_names_have_several_spellings)
{
    static const char *const sizes[] = {"1.5G",     "1536m",      "1536MiB",    "1.5GB",
                                        "1572864K", "1610612736", "1610612736B"};

    write_table("-table.csv", 50, 1);
    RUN("ingest --label=y --max_bin=7 --device cpu -o cache --json -- -table.csv");
    ck_assert_double_eq(number("max_bin"), 7);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        RUN("scan cache --json --memory %s", sizes[i]);
        ck_assert_double_eq(number("budget_bytes"), 1536.0 * MIB);
    }
}
END_TEST

START_TEST(options_that_a_cache_cannot_follow_are_refused)
{
    write_table("table.csv", 50, 1);
    RUN("ingest table.csv -o cache --label y --max-bin 16");
    RUN("train cache -o m --rounds 1 --max-bin 16");
    RUN("train cache -o m --rounds 1 --valid table.csv --label y --drop-unlabeled");
    run_expect(2, "--max-bin 16", "ingest table.csv -o valid --ref cache --max-bin 32");
    run_expect(2, "--page-rows", "train cache -o m --page-rows 7");
    run_expect(2, "--ignore", "train cache -o m --ignore a");
    run_expect(2, "--ignore", "train cache -o m --ignore a --valid table.csv");
    run_expect(2, "--label", "train cache -o m --label a --valid table.csv");
    run_expect(2, "--missing", "predict m cache --missing x");
    run_expect(2, "cannot be joined", "train cache table.csv -o m");
    run_expect(2, "2 numbers for 3 features", "train cache -o m --feature-weights 1,2");
}
END_TEST

START_TEST(names_cannot_steer_the_terminal)
{
    write_text("table.csv", "y,\"\x1b[2Jred\xc2\x9b\"\n0,1\n1,2\n");
    RUN("ingest table.csv -o cache --label y --json");
    ck_assert_str_eq(json_string_value(result("feature_names/0")), "\x1b[2Jred\xc2\x9b");
    RUN("info cache");
    ck_assert_ptr_nonnull(strstr(ran.out, "\\x1b[2Jred\\x9b\n"));
    RUN("cuts cache");
    ck_assert_ptr_nonnull(strstr(ran.out, "\\x1b[2Jred\\x9b:"));
    run_expect(1, "no\\x1b[2Jfile", "ingest 'no\x1b[2Jfile' -o other");
}
END_TEST

START_TEST(a_terminal_shows_the_time_left)
{
    struct pollfd terminal = {.fd = posix_openpt(O_RDWR | O_NOCTTY), .events = POLLIN};
    char seen[1 << 16] = "";
    size_t length = 0;

    ck_assert(terminal.fd >= 0 && grantpt(terminal.fd) == 0 && unlockpt(terminal.fd) == 0);
    write_table("table.csv", 2000, 1);

    pid_t child = run_start("train table.csv --label y -o m --rounds 1000000 --json 2>%s",
                            ptsname(terminal.fd));

    while (!strstr(seen, " left") && poll(&terminal, 1, 10000) > 0) {
        ssize_t got = read(terminal.fd, seen + length, sizeof seen - 1 - length);

        if (got <= 0)
            break;
        length += (size_t)got;
    }
    kill(child, SIGINT);
    run_wait(child);
    ck_assert_msg(strstr(seen, "/s ") && strstr(seen, " left"), "%.500s", seen);
    ck_assert_str_eq(ran.out, "");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, help_and_version_go_to_standard_output);
    tcase_add_loop_test(tests, a_mistake_is_named_before_any_work, 0,
                        sizeof mistakes / sizeof *mistakes);
    tcase_add_test(tests, without_a_gpu_nothing_falls_back_to_the_cpu);
    tcase_add_test(tests, sizes_and_names_have_several_spellings);
    tcase_add_test(tests, options_that_a_cache_cannot_follow_are_refused);
    tcase_add_test(tests, names_cannot_steer_the_terminal);
    tcase_add_test(tests, a_terminal_shows_the_time_left);
}
