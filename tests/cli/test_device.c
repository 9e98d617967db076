/* The commands with --device cuda. */
#include "run.h"

#include <stdlib.h>

#define ROWS 2000
#define PAGES 8
#define TABLE "table.csv --label y --page-rows 250 --max-bin 32"
#define TREES "--objective binary:logistic --rounds 2 --max-depth 3"

START_TEST(a_scan_counts_both_tiers)
{
    write_table("table.csv", ROWS, 1);
    RUN("ingest " TABLE " -o cache --json --device cuda:0");
    ck_assert_double_eq(number("bytes/ghist"), 0);
    ck_assert_double_gt(number("bytes/ellpack"), 0);

    RUN("scan cache --passes 2 --json --device cuda --device-memory 64M");
    ck_assert_str_eq(json_string_value(result("kind")), "ellpack");
    ck_assert_str_eq(json_string_value(result("device")), "cuda");
    ck_assert_double_eq(number("passes/0/fetches/ellpack"), PAGES);
    ck_assert_double_eq(number("passes/0/device_fetches/ellpack"), PAGES);
    ck_assert_double_gt(number("passes/0/bytes_to_device"), ROWS);
    ck_assert_double_eq(number("passes/1/bytes_to_device"), 0);
    ck_assert_double_eq(number("passes/1/device_hits"), PAGES);
    ck_assert_double_eq(number("device_budget_bytes"), 64 * MIB);

    /* The pages are too many for the device, but stay on the host. */
    RUN("scan cache --kind sparse --passes 2 --json --device cuda --device-memory 16K");
    ck_assert_double_gt(number("passes/1/device_fetches/sparse"), 0);
    ck_assert_double_eq(number("passes/1/bytes_read"), 0);
    ck_assert_double_le(number("device_peak_bytes"), 16 * KIB);

    RUN("scan cache --device cuda");
    ck_assert(strstr(ran.out, "to device") && strstr(ran.out, "copied to it"));
    run_expect(1, "device memory", "scan cache --device cuda --device-memory 100");
}
END_TEST

START_TEST(either_device_gives_the_same_files)
{
    write_table("table.csv", ROWS, 1);
    write_table("new.csv", 300, 2);
    RUN("train " TABLE " " TREES " --valid new.csv -o cpu.json --json");
    ck_assert_double_eq(number("device_peak_bytes"), 0);

    double loss = number("rounds/1/metrics/valid-logloss");

    RUN("train " TABLE " " TREES " --valid new.csv -o cuda.json --json --device cuda");
    ck_assert(same_files("cpu.json", "cuda.json"));
    ck_assert_double_eq_tol(number("rounds/1/metrics/valid-logloss"), loss, 1e-9);
    ck_assert_double_gt(number("device_peak_bytes"), 0);
    ck_assert_double_le(number("rounds/0/bytes_to_device"), number("bytes_to_device"));
    ck_assert_double_le(number("device_peak_bytes"), number("device_budget_bytes"));

    RUN("predict cpu.json new.csv -o cpu.txt");
    RUN("predict cpu.json new.csv -o cuda.txt --device cuda");
    ck_assert(same_files("cpu.txt", "cuda.txt"));
}
END_TEST

START_TEST(a_cache_of_ellpack_pages_alone_serves_both_devices)
{
    write_table("table.csv", ROWS, 1);
    RUN("train " TABLE " " TREES " -o files.json");
    RUN("predict files.json table.csv -o files.txt");
    RUN("ingest " TABLE " -o cache --no-raw --device cuda");
    ck_assert(strstr(ran.out, " ellpack") && !strstr(ran.out, " ghist"));
    RUN("verify cache");

    RUN("predict files.json cache -o cuda.txt --device cuda");
    RUN("predict files.json cache -o cpu.txt");
    ck_assert(same_files("files.txt", "cuda.txt") && same_files("files.txt", "cpu.txt"));

    RUN("train cache " TREES " -o cuda.json --device cuda");
    ck_assert(strstr(ran.out, " ellpack,") && strstr(ran.out, "copied to it"));
    RUN("train cache " TREES " -o cpu.json");
    ck_assert(same_files("files.json", "cuda.json") && same_files("files.json", "cpu.json"));
}
END_TEST

START_TEST(appends_and_fresh_cuts_are_the_same_on_either_device)
{
    write_table("table.csv", ROWS, 1);
    write_text("new.csv", "y,a,b,town\n1,0.5,,Aachen\n1,9,1,Aachen\n0,-1,2,Ulm\n");
    RUN("ingest " TABLE " -o cpu");
    RUN("ingest new.csv -o cpu --append");
    RUN("ingest " TABLE " -o cuda --device cuda");
    RUN("ingest new.csv -o cuda --append --device cuda --json");
    ck_assert(number("bytes/ghist") == 0 && number("rows") == ROWS + 3);
    RUN("train cpu " TREES " -o cpu.json");
    RUN("train cuda " TREES " -o cuda.json --device cuda");
    ck_assert(same_files("cpu.json", "cuda.json"));

    RUN("recut cuda --device cuda");
    RUN("train cuda " TREES " -o cuda.json --device cuda");
    RUN("train " TABLE " new.csv " TREES " -o cpu.json");
    ck_assert(same_files("cpu.json", "cuda.json"));
}
END_TEST

void test_suite(TCase *tests)
{
    /* NOLINTNEXTLINE(cert-env33-c): the command under test says whether it has a GPU */
    if (system("\"$PAGEWOOD\" info '' --device cuda 2>&1 | grep 'cannot use.*GPU'") == 0)
        return;
    tcase_add_test(tests, a_scan_counts_both_tiers);
    tcase_add_test(tests, either_device_gives_the_same_files);
    tcase_add_test(tests, a_cache_of_ellpack_pages_alone_serves_both_devices);
    tcase_add_test(tests, appends_and_fresh_cuts_are_the_same_on_either_device);
}
