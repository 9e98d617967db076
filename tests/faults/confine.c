#include "confine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define SKIP_UNLESS(test, value, steps) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, steps)
#define FAIL(code) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (code))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void install(struct sock_fprog program)
{
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

static void deny(uint32_t call, int code)
{
    struct sock_filter filter[] = {
        LOAD(nr),
        SKIP_UNLESS(BPF_JEQ, call, 1),
        FAIL(code),
        ALLOW,
    };

    install((struct sock_fprog){LENGTH_OF(filter), filter});
}

void deny_io_uring(int code)
{
    deny(__NR_io_uring_setup, code);
}

void deny_io_uring_enter(int code)
{
    deny(__NR_io_uring_enter, code);
}

void deny_direct_io(void)
{
    /* Both calls have their flags third. */
    struct sock_filter filter[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_openat, 3, 0),
        SKIP_UNLESS(BPF_JEQ, __NR_fcntl, 5),
        LOAD(args[1]),
        SKIP_UNLESS(BPF_JEQ, F_SETFL, 3),
        LOAD(args[2]),
        SKIP_UNLESS(BPF_JSET, O_DIRECT, 1),
        FAIL(EINVAL),
        ALLOW,
    };

    install((struct sock_fprog){LENGTH_OF(filter), filter});
}

void drop_privileges(void)
{
    if (geteuid() == 0)
        ck_assert_int_eq(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT), 0);
}

static bool tell_kernel(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY);
    bool taken = fd >= 0 && write(fd, text, strlen(text)) > 0;

    close(fd);
    return taken;
}

static bool try_mount(const char *path, uint64_t bytes)
{
    char user[32];
    char group[32];
    char options[32];

    snprintf(user, sizeof user, "%u %u 1", geteuid(), geteuid());
    snprintf(group, sizeof group, "%u %u 1", getegid(), getegid());
    snprintf(options, sizeof options, "size=%" PRIu64, bytes);
    /* Mounts do not propagate out of a new user's namespace. */
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           tell_kernel("/proc/self/setgroups", "deny") && tell_kernel("/proc/self/uid_map", user) &&
           tell_kernel("/proc/self/gid_map", group) &&
           mount("tmpfs", path, "tmpfs", 0, options) == 0;
}

void mount_tmpfs(const char *path, uint64_t bytes)
{
    ck_assert_int_eq(mkdir(path, 0777), 0);
    ck_assert_msg(try_mount(path, bytes), "cannot mount a tmpfs: %s", strerror(errno));
}

bool can_mount_tmpfs(void)
{
    pid_t child = fork();
    int status = -1;

    if (child == 0)
        _exit(!try_mount(".", MIB));
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
