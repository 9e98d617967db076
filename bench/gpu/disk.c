/* The disk's own rate, which the target of the row that streams from it follows. */
#include "bench.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define READERS 16
#define READ_BYTES (4 * MIB)
#define TOTAL_BYTES (4096 * MIB)

double seconds_now(void)
{
    return omp_get_wtime();
}

/* Reads blocks until there are no more, and returns 0 or an errno. */
static int read_blocks(int fd, uint64_t *next, uint64_t *bytes)
{
    void *block = aligned_alloc(4096, READ_BYTES);
    ssize_t got = block ? 1 : -1;
    uint64_t at;

    while (got > 0 && (at = __atomic_fetch_add(next, READ_BYTES, __ATOMIC_RELAXED)) < TOTAL_BYTES)
        if ((got = pread(fd, block, READ_BYTES, (off_t)at)) > 0)
            *bytes += (uint64_t)got;

    int failure = got < 0 ? errno : 0;

    free(block);
    return failure;
}

static int open_pages(const char *cache)
{
    char pattern[PATH_MAX + 32];
    glob_t found;
    int fd = -1;

    snprintf(pattern, sizeof pattern, "%s/ellpack-*.pages", cache);
    errno = ENOENT;
    if (glob(pattern, 0, NULL, &found) == 0)
        fd = open(found.gl_pathv[0], O_RDONLY | O_DIRECT | O_CLOEXEC);
    globfree(&found);
    return fd;
}

pgw_status measure_disk(const char *cache, double *rate, pgw_error *error)
{
    int fd = open_pages(cache);
    int failure = fd < 0 ? errno : 0;
    uint64_t next = 0;
    uint64_t bytes = 0;
    double start = seconds_now();

    if (fd >= 0) {
#pragma omp parallel num_threads(READERS) reduction(+ : bytes) reduction(max : failure)
        failure = read_blocks(fd, &next, &bytes);
        close(fd);
    }
    *rate = (double)bytes / (seconds_now() - start);
    if (failure)
        return PGW_FAIL(error, PGW_ERR_IO, "cannot read the Ellpack pages of %s directly: %s",
                        cache, strerror(failure));
    return PGW_OK;
}
