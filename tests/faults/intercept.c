#include "faults/intercept.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The thread asks for its next task with this call, whose answer waits until there is one. */
#define PAUSE_CALL SYS_getppid

static const struct {
    long number;
    call_kind kind;
} calls[] = {
    {SYS_openat, CALL_OPEN},       {SYS_eventfd2, CALL_OPEN},   {SYS_io_uring_setup, CALL_OPEN},
    {SYS_read, CALL_READ},         {SYS_pread64, CALL_READ},    {SYS_write, CALL_WRITE},
    {SYS_pwrite64, CALL_WRITE},    {SYS_ftruncate, CALL_WRITE}, {SYS_fsync, CALL_SYNC},
    {SYS_fdatasync, CALL_SYNC},    {SYS_renameat, CALL_RENAME}, {SYS_renameat2, CALL_RENAME},
    {SYS_newfstatat, CALL_LOOKUP}, {SYS_fstat, CALL_LOOKUP},    {SYS_faccessat, CALL_LOOKUP},
    {SYS_flock, CALL_LOOKUP},      {SYS_mkdirat, CALL_LOOKUP},  {SYS_unlinkat, CALL_REMOVE},
    {SYS_fcntl, CALL_CONTROL},     {SYS_symlinkat, CALL_OPEN},  {SYS_statx, CALL_LOOKUP},
#ifdef SYS_rename /* newer architectures have only the calls above */
    {SYS_rename, CALL_RENAME},     {SYS_access, CALL_LOOKUP},   {SYS_mkdir, CALL_LOOKUP},
    {SYS_unlink, CALL_REMOVE},     {SYS_rmdir, CALL_REMOVE},    {SYS_symlink, CALL_OPEN},
#endif
};

static unsigned intercepted;
static int listener; /* or minus the errno */
static sem_t listening;
static void (*_Atomic next_task)(void);
static struct seccomp_notif paused;

static int install_filter(unsigned kinds)
{
    struct sock_filter filter[2 * LENGTH_OF(calls) + 4] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    struct sock_fprog program = {1, filter};

    for (size_t i = 0; i <= LENGTH_OF(calls); i++) {
        bool last = i == LENGTH_OF(calls);

        if (!last && !((kinds | 1U << CALL_SYNC) >> calls[i].kind & 1))
            continue;
        filter[program.len++] = (struct sock_filter)BPF_JUMP(
            BPF_JMP | BPF_JEQ | BPF_K, last ? PAUSE_CALL : calls[i].number, 0, 1);
        filter[program.len++] =
            (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
    }
    filter[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    /* Linux 5.7 is the first to take these flags together, and can let a call through. */
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
                        &program);
}

static void *serve(void *unused)
{
    int fd = install_filter(intercepted);

    listener = fd < 0 ? -errno : fd;
    sem_post(&listening);
    while (listener >= 0 && syscall(PAUSE_CALL) >= 0)
        next_task();
    return unused;
}

static struct seccomp_notif receive(void)
{
    for (;;) {
        struct seccomp_notif request = {0};

        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) == 0)
            return request;
        ASSERT(errno == EINTR || errno == ENOENT, "seccomp: %s", strerror(errno));
    }
}

static void answer(const struct seccomp_notif *request, int code, bool carry_out)
{
    struct seccomp_notif_resp response = {.id = request->id,
                                          .error = -code,
                                          .flags =
                                              carry_out ? SECCOMP_USER_NOTIF_FLAG_CONTINUE : 0};

    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void intercept_start(unsigned kinds)
{
    pthread_t thread;

    intercepted = kinds;
    sem_init(&listening, 0, 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, serve, NULL), 0);
    sem_wait(&listening);
    ck_assert_msg(listener >= 0,
                  "cannot intercept system calls, which needs seccomp and Linux 5.7: %s",
                  strerror(-listener));
    paused = receive();
}

void intercept_run(void (*task)(void), call_judge *judge)
{
    next_task = task;
    answer(&paused, 0, false);
    while ((paused = receive()).data.nr != PAUSE_CALL) {
        call made = {.number = paused.data.nr, .arguments = (const uint64_t *)paused.data.args};
        size_t i = 0;

        while (calls[i].number != made.number)
            i++;
        made.kind = calls[i].kind;

        int code = intercepted >> made.kind & 1 ? judge(&made) : 0;

        answer(&paused, code, !code && made.kind != CALL_SYNC);
    }
}
