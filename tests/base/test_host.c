/* Default threads and budget, from mock trees of /proc and the cgroup mounts. */
#include "support/support.h"

#include "base/host.h"

#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>

#define V2_MOUNT "30 20 0:26 / /unified rw shared:4 - cgroup2 cgroup2 rw\n"
#define V1_MOUNTS(from)                                                                            \
    "31 20 0:27 " from " /cpuset rw - cgroup cgroup rw,cpuset\n"                                   \
    "32 20 0:28 " from " /cpu rw - cgroup cgroup rw,cpu,cpuacct\n"                                 \
    "33 20 0:29 " from " /memory rw - cgroup cgroup rw,memory\n"
#define V1_GROUPS "5:cpuset:/other\n4:cpu,cpuacct:/job\n3:memory:/job\n"

static void put(const char *path, const char *text)
{
    char parent[256];

    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
        mkdir(parent, 0777);
    }
    test_write_file(path, text, strlen(text));
}

static void mock_machine(const char *groups, const char *mounts)
{
    put("proc/meminfo", "MemTotal: 16777216 kB\nMemFree: 1024 kB\nMemAvailable: 8388608 kB\n");
    put("proc/self/cgroup", groups);
    put("proc/self/mountinfo", mounts);
}

static void expect_limits(int processors, uint64_t mebibytes)
{
    cpu_set_t affinity;

    ck_assert_int_eq(sched_getaffinity(0, sizeof affinity, &affinity), 0);
    ck_assert_int_eq(pgw_host_processors("."), MIN(processors, CPU_COUNT(&affinity)));
    ck_assert_uint_eq(pgw_host_free_bytes("."), mebibytes * MIB);
}

START_TEST(v2_limits_are_followed)
{
    mock_machine("0::/job\n", V2_MOUNT);
    put("unified/job/cpu.max", "max 100000\n");
    put("unified/job/memory.max", "max\n");
    expect_limits(CPU_SETSIZE, 8192);

    put("unified/job/cpu.max", "200000 100000\n");
    put("unified/job/memory.max", "536870912\n");
    expect_limits(2, 512);

    put("unified/job/cpu.max", "50000 100000\n");
    put("unified/job/memory.high", "268435456\n");
    expect_limits(1, 256);
}

START_TEST(memory_in_use_counts_but_for_the_page_cache)
{
    mock_machine("0::/\n", V2_MOUNT);
    put("unified/memory.max", "536870912\n");
    put("unified/memory.current", "419430400\n");
    put("unified/memory.stat", "anon 104857600\ninactive_file 209715200\nactive_file 104857600\n");
    expect_limits(CPU_SETSIZE, 412);
    put("unified/memory.current", "1073741824\n");
    expect_limits(CPU_SETSIZE, 0);
}

START_TEST(the_tightest_ancestor_governs)
{
    mock_machine("0::/slice/job/task\n", V2_MOUNT);
    put("unified/slice/cpu.max", "100000 100000\n");
    put("unified/slice/memory.max", "1073741824\n");
    put("unified/slice/job/memory.max", "536870912\n");
    put("unified/slice/job/task/cpu.max", "400000 100000\n");
    put("unified/slice/job/task/memory.max", "2147483648\n");
    expect_limits(1, 512);
}

START_TEST(v1_governs_beside_a_v2_line)
{
    static const char *const groups[] = {V1_GROUPS, V1_GROUPS "0::/job\n", "0::/job\n" V1_GROUPS};

    mock_machine(groups[_i], V2_MOUNT V1_MOUNTS("/"));
    put("cpu/job/cpu.cfs_period_us", "100000\n");
    put("cpu/job/cpu.cfs_quota_us", "-1\n");
    put("memory/job/memory.limit_in_bytes", "9223372036854771712\n");
    expect_limits(CPU_SETSIZE, 8192);

    put("cpu/job/cpu.cfs_quota_us", "200000\n");
    put("memory/job/memory.limit_in_bytes", "536870912\n");
    expect_limits(2, 512);

    put("cpu/job/cpu.cfs_quota_us", "100000\n");
    put("memory/job/memory.stat", "cache 0\nhierarchical_memory_limit 268435456\n");
    expect_limits(1, 256);
}

START_TEST(a_container_sees_its_group_at_the_mount)
{
    mock_machine(V1_GROUPS, V1_MOUNTS("/job"));
    put("cpu/cpu.cfs_period_us", "100000\n");
    put("cpu/cpu.cfs_quota_us", "100000\n");
    put("memory/memory.limit_in_bytes", "536870912\n");
    expect_limits(1, 512);
}

START_TEST(default_threads_follow_affinity)
{
    pgw_engine *engine;
    pgw_stats stats;
    cpu_set_t all;
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_getaffinity(0, sizeof all, &all), 0);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ASSERT_OK(pgw_engine_open(NULL, &engine, &test_error));
    ck_assert_int_eq(sched_setaffinity(0, sizeof all, &all), 0);
    pgw_engine_stats(engine, &stats);
    ck_assert_uint_eq(stats.threads, 1);
    test_engine_close(engine);
}

void test_suite(TCase *tests)
{
    tcase_add_test(tests, v2_limits_are_followed);
    tcase_add_test(tests, memory_in_use_counts_but_for_the_page_cache);
    tcase_add_test(tests, the_tightest_ancestor_governs);
    tcase_add_loop_test(tests, v1_governs_beside_a_v2_line, 0, 3);
    tcase_add_test(tests, a_container_sees_its_group_at_the_mount);
    tcase_add_test(tests, default_threads_follow_affinity);
}
