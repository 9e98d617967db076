#include "base/host.h"

#include "base/fork.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNLIMITED UINT64_MAX

typedef struct cgroup {
    char path[3 * PATH_MAX];
    size_t mount_length; /* the ancestors that can be seen end here */
    bool v1;
} cgroup;

static FILE *open_under(const char *directory, const char *name)
{
    char path[4 * PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", directory, name);
    return pgw_file_withhold(fopen(path, "re"));
}

/* The number that follows the word `key`, or else `skip` words. "max" and -1 give `otherwise`. */
static uint64_t read_number(const char *directory, const char *name, const char *key, int skip,
                            uint64_t otherwise)
{
    FILE *file = open_under(directory, name);
    bool found = !key;
    char word[64];

    while (file && fscanf(file, "%63s", word) == 1) {
        if (found && skip-- == 0) {
            if (word[0] >= '0' && word[0] <= '9')
                otherwise = strtoull(word, NULL, 10);
            break;
        }
        found = found || strcmp(word, key) == 0;
    }
    if (file)
        pgw_file_close(file);
    return otherwise;
}

static bool list_has(const char *list, const char *item)
{
    size_t length = strlen(item);

    for (const char *at = list; (at = strstr(at, item)); at += length)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == '\0'))
            return true;
    return false;
}

/* A v1 line for the controller governs, even beside a v2 line. */
static bool find_membership(const char *root, const char *controller, char *group, bool *v1)
{
    FILE *file = open_under(root, "proc/self/cgroup");
    char line[PATH_MAX];
    char controllers[256];
    char path[PATH_MAX];
    bool found = false;

    *v1 = false;
    while (file && !*v1 && fgets(line, sizeof line, file)) {
        *v1 = sscanf(line, "%*[0-9]:%255[^:]:%4095[^\n]", controllers, path) == 2 &&
              list_has(controllers, controller);
        if (*v1 || sscanf(line, "0::%4095[^\n]", path) == 1) {
            memcpy(group, path, strlen(path) + 1);
            found = true;
        }
    }
    if (file)
        pgw_file_close(file);
    return found;
}

static bool find_cgroup(const char *root, const char *controller, cgroup *group)
{
    char member[PATH_MAX];
    char line[2 * PATH_MAX];
    bool found = false;

    if (!find_membership(root, controller, member, &group->v1))
        return false;

    FILE *file = open_under(root, "proc/self/mountinfo");

    while (file && !found && fgets(line, sizeof line, file)) {
        const char *tail = strstr(line, " - ");
        char mounted[PATH_MAX], mount[PATH_MAX], type[16], options[256];

        if (!tail || sscanf(line, "%*s %*s %*s %4095s %4095s", mounted, mount) != 2 ||
            sscanf(tail, " - %15s %*s %255s", type, options) != 2)
            continue;
        found = group->v1 ? strcmp(type, "cgroup") == 0 && list_has(options, controller)
                          : strcmp(type, "cgroup2") == 0;
        /* A container's mount shows only the part of the tree from `mounted` down. */
        size_t hidden = strcmp(mounted, "/") == 0 ? 0 : strlen(mounted);

        snprintf(group->path, sizeof group->path, "%s%s%s", root, mount,
                 strncmp(member, mounted, hidden) == 0 ? member + hidden : "");
        group->mount_length = strlen(root) + strlen(mount);
    }
    if (file)
        pgw_file_close(file);
    return found;
}

/* The least that `limit` gives for the process's cgroup and its ancestors. */
static uint64_t tightest(const char *root, const char *controller,
                         uint64_t (*limit)(const cgroup *))
{
    uint64_t least = UNLIMITED;
    cgroup group;

    if (!find_cgroup(root, controller, &group))
        return least;
    for (;;) {
        uint64_t here = limit(&group);
        char *slash = strrchr(group.path + group.mount_length, '/');

        least = MIN(least, here);
        if (!slash)
            return least;
        *slash = '\0';
    }
}

static uint64_t processor_limit(const cgroup *group)
{
    const char *path = group->path;
    uint64_t quota = read_number(path, group->v1 ? "cpu.cfs_quota_us" : "cpu.max", NULL, 0, 0);
    uint64_t period = group->v1 ? read_number(path, "cpu.cfs_period_us", NULL, 0, 0)
                                : read_number(path, "cpu.max", NULL, 1, 0);

    return quota && period ? divide_up(quota, period) : UNLIMITED;
}

/* The kernel's page cache counts as used, but gives way, so it is added back. */
static uint64_t memory_headroom(const cgroup *group)
{
    const char *path = group->path;
    bool v1 = group->v1;
    uint64_t hard =
        read_number(path, v1 ? "memory.limit_in_bytes" : "memory.max", NULL, 0, UNLIMITED);
    uint64_t soft = v1 ? read_number(path, "memory.stat", "hierarchical_memory_limit", 0, UNLIMITED)
                       : read_number(path, "memory.high", NULL, 0, UNLIMITED);
    uint64_t used = read_number(path, v1 ? "memory.usage_in_bytes" : "memory.current", NULL, 0, 0);
    uint64_t cache =
        read_number(path, "memory.stat", v1 ? "total_inactive_file" : "inactive_file", 0, 0) +
        read_number(path, "memory.stat", v1 ? "total_active_file" : "active_file", 0, 0);
    uint64_t limit = MIN(hard, soft);

    used -= MIN(used, cache);
    return limit - MIN(limit, used);
}

static bool add_places(const char *path, cpu_set_t *processors)
{
    void *runtime = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    int (*count_places)(void);
    int (*count_members)(int place);
    void (*list_members)(int place, int *members);
    int members[CPU_SETSIZE];

    if (!runtime)
        return false;
    *(void **)&count_places = dlsym(runtime, "omp_get_num_places");
    *(void **)&count_members = dlsym(runtime, "omp_get_place_num_procs");
    *(void **)&list_members = dlsym(runtime, "omp_get_place_proc_ids");

    int places = count_places && count_members && list_members ? count_places() : 0;

    for (int place = 0; place < places && count_members(place) <= CPU_SETSIZE; place++) {
        list_members(place, members);
        for (int i = 0; i < count_members(place); i++)
            CPU_SET((size_t)members[i], processors);
    }
    dlclose(runtime);
    return places > 0;
}

/* The runtime need not be ours: the wheels of XGBoost and scikit-learn each bring a copy. */
bool pgw_host_affinity(cpu_set_t *processors)
{
    bool may_bind = getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY");
    FILE *maps = may_bind ? open_under("", "proc/self/maps") : NULL;
    char line[2 * PATH_MAX];
    char path[PATH_MAX];
    bool bound = false;

    if (sched_getaffinity(0, sizeof *processors, processors) != 0) {
        CPU_ZERO(processors);
        for (long i = 0; i < MIN(sysconf(_SC_NPROCESSORS_ONLN), CPU_SETSIZE); i++)
            CPU_SET((size_t)i, processors);
    }
    while (maps && fgets(line, sizeof line, maps))
        if (strstr(line, "/libgomp") && sscanf(line, "%*s r-xp %*s %*s %*s %4095[^\n]", path) == 1)
            bound |= add_places(path, processors);
    if (maps)
        pgw_file_close(maps);
    return bound;
}

uint32_t pgw_host_processors(const char *root)
{
    uint64_t allowed = tightest(root, "cpu", processor_limit);
    cpu_set_t affinity;

    pgw_host_affinity(&affinity);
    return (uint32_t)MIN((uint64_t)MAX(CPU_COUNT(&affinity), 1), allowed);
}

static uint64_t room_under(const char *root, int resource, const char *key)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UNLIMITED;

    uint64_t used = read_number(root, "proc/self/status", key, 0, 0) * KIB;

    return limit.rlim_cur - MIN(limit.rlim_cur, used);
}

uint64_t pgw_host_mappable_bytes(const char *root)
{
    uint64_t addresses = room_under(root, RLIMIT_AS, "VmSize:");
    uint64_t data = room_under(root, RLIMIT_DATA, "VmData:");

    return MIN(addresses, data);
}

uint64_t pgw_host_free_bytes(const char *root)
{
    uint64_t unused = (uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t machine = read_number(root, "proc/meminfo", "MemAvailable:", 0, unused / KIB) * KIB;
    uint64_t allowed = tightest(root, "memory", memory_headroom);

    return MIN(machine, allowed);
}

pgw_isa pgw_host_isa(void)
{
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2"))
        return PGW_ISA_PLAIN;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return PGW_ISA_AVX512;
    return PGW_ISA_AVX2;
#else
    return PGW_ISA_PLAIN;
#endif
}
