/*
 * Simulated disks, for LD_PRELOAD under `--io threads`. Each directory that holds files of pages is
 * a disk, which serves its reads in turn at $SLOW_DISK_RATE bytes a second and answers after a
 * further latency. The bytes come from the kernel's cache, so the real disk plays no part.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define DISKS_MAX 16
#define LATENCY_NS 100000
#define NS_A_SECOND 1000000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct disk {
    char directory[PATH_MAX];
    int64_t busy_until_ns;
} disks[DISKS_MAX];

/* Queues a read, and returns the time of its answer. */
static int64_t schedule(const char *directory, size_t bytes)
{
    const char *rate = getenv("SLOW_DISK_RATE");
    struct disk *disk = disks;
    struct timespec now;

    pthread_mutex_lock(&lock);
    while (*disk->directory && strcmp(disk->directory, directory) != 0)
        if (++disk == disks + DISKS_MAX)
            abort();
    if (!rate)
        abort();
    snprintf(disk->directory, sizeof disk->directory, "%s", directory);
    clock_gettime(CLOCK_MONOTONIC, &now);

    int64_t start_ns = now.tv_sec * NS_A_SECOND + now.tv_nsec;
    int64_t end_ns = (start_ns > disk->busy_until_ns ? start_ns : disk->busy_until_ns) +
                     (int64_t)((double)bytes / strtod(rate, NULL) * NS_A_SECOND);

    disk->busy_until_ns = end_ns;
    pthread_mutex_unlock(&lock);
    return end_ns + LATENCY_NS;
}

__attribute__((visibility("default"))) ssize_t pread64(int fd, void *buffer, size_t bytes,
                                                       off64_t offset)
{
    char link[32];
    char path[PATH_MAX] = "";

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, ".pages"))
        return syscall(SYS_pread64, fd, buffer, bytes, offset);
    *strrchr(path, '/') = '\0';

    int64_t due_ns = schedule(path, bytes);
    struct timespec due = {due_ns / NS_A_SECOND, due_ns % NS_A_SECOND};

    fcntl(fd, F_SETFL, 0); /* no O_DIRECT */

    ssize_t moved = syscall(SYS_pread64, fd, buffer, bytes, offset);

    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    return moved;
}
