#include "base/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define FDS_MAX (1 << 20) /* Linux's own limit, unless it is raised */

static pthread_mutex_t forking = PTHREAD_MUTEX_INITIALIZER;
static uint64_t depth;
static atomic_uint_fast64_t ticks;
static _Atomic uint64_t withheld[FDS_MAX / 64]; /* a bit for each descriptor */

_Thread_local uint32_t pgw_kept_team = 1;

uint64_t pgw_fork_depth(void)
{
    return depth;
}

uint64_t pgw_fork_clock(void)
{
    return ticks;
}

void pgw_hold_forks(void)
{
    pthread_mutex_lock(&forking);
}

void pgw_allow_forks(void)
{
    pthread_mutex_unlock(&forking);
}

iconv_t pgw_iconv_open(const char *to, const char *from)
{
    pgw_hold_forks();
    iconv_t converter = iconv_open(to, from);
    pgw_allow_forks();
    return converter;
}

void pgw_iconv_close(iconv_t converter)
{
    pgw_hold_forks();
    iconv_close(converter);
    pgw_allow_forks();
}

static void withhold(int fd, bool on)
{
    if (fd < 0 || fd >= FDS_MAX)
        return;
    if (on)
        withheld[fd / 64] |= UINT64_C(1) << fd % 64;
    else
        withheld[fd / 64] &= ~(UINT64_C(1) << fd % 64);
}

int pgw_open_withheld(const char *path, int flags, mode_t mode)
{
    pgw_hold_forks();

    int fd = open(path, flags, mode);

    withhold(fd, true);
    pgw_allow_forks();
    return fd;
}

void pgw_close_withheld(int fd)
{
    withhold(fd, false);
    close(fd);
}

FILE *pgw_file_withhold(FILE *file)
{
    if (file)
        withhold(fileno(file), true);
    return file;
}

int pgw_file_close(FILE *file)
{
    int code = fflush(file) == 0 ? 0 : errno;

    withhold(fileno(file), false);
    if (fclose(file) != 0)
        return EOF;
    if (code)
        errno = code;
    return code ? EOF : 0;
}

/* Lets go of the file but keeps its number taken, or a stream would flush into the next one. */
static void deaden(int fd)
{
    close(fd);

    int dead = open("/", O_PATH | O_CLOEXEC);

    if (dead >= 0 && dead != fd) {
        dup3(dead, fd, O_CLOEXEC);
        close(dead);
    }
}

void pgw_team_disband(void)
{
    omp_pause_resource_all(omp_pause_soft);
    pgw_kept_team = 1;
}

static void before_fork(void)
{
    pgw_team_disband();

    pgw_hold_forks();
    ticks++;
}

static void in_parent(void)
{
    ticks++;
    pgw_allow_forks();
}

static void in_child(void)
{
    depth++;
    for (int word = 0; word < FDS_MAX / 64; word++)
        for (int fd = 64 * word; withheld[word]; withhold(fd++, false))
            if (withheld[word] >> fd % 64 & 1)
                deaden(fd);
    pgw_allow_forks();
}

/* Not left to the first engine: that may be a child's, whose parent has used OpenMP for itself. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
