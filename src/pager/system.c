#include "pager/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

pgw_path pgw_path_join(const char *directory, const char *name)
{
    const char *slash = strcmp(directory, "/") == 0 ? "" : "/";
    pgw_path path;

    if (snprintf(path.text, sizeof path.text, "%s%s%s", directory, slash, name) >=
        (int)sizeof path.text)
        path.text[0] = '\0'; /* too long to exist, and never to be taken for another path */
    return path;
}

pgw_path pgw_path_absolute(const char *path)
{
    char here[PATH_MAX] = "/";
    pgw_path plain = {"/"};
    size_t length = 0;

    if (*path != '/' && !getcwd(here, sizeof here))
        *here = '\0';

    pgw_path whole = pgw_path_join(here, path);

    for (char *rest = whole.text, *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0)
            length = (size_t)(strrchr(plain.text, '/') - plain.text);
        else if (*name && strcmp(name, ".") != 0)
            length +=
                (size_t)snprintf(plain.text + length, sizeof plain.text - length, "/%s", name);
        plain.text[MAX(length, 1)] = '\0';
    }
    return plain;
}

const char *pgw_path_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

const char *pgw_path_shown(const char *path)
{
    const char *below = pgw_path_below(path, pgw_path_absolute(".").text);

    return below ? below : path;
}

static sigset_t size_signal(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGXFSZ);
    return set;
}

bool pgw_size_signal_hold(void)
{
    sigset_t set = size_signal();
    sigset_t old;

    pthread_sigmask(SIG_BLOCK, &set, &old);
    return !sigismember(&old, SIGXFSZ);
}

void pgw_size_signal_release(bool held)
{
    sigset_t set = size_signal();

    if (!held)
        return;
    sigtimedwait(&set, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static int transfer(int fd, bool writing, char *bytes, uint64_t size, uint64_t offset)
{
    for (uint64_t done = 0; done < size;) {
        ssize_t moved = writing ? pwrite(fd, bytes + done, size - done, (off_t)(offset + done))
                                : pread(fd, bytes + done, size - done, (off_t)(offset + done));

        if (moved > 0)
            done += (uint64_t)moved;
        else if (moved == 0 || errno != EINTR)
            return moved ? errno : EIO;
    }
    return 0;
}

int pgw_write_at(int fd, const void *bytes, uint64_t size, uint64_t offset)
{
    bool held = pgw_size_signal_hold();
    int code = transfer(fd, true, (char *)bytes, size, offset);

    pgw_size_signal_release(held);
    return code;
}

int pgw_read_at(int fd, void *bytes, uint64_t size, uint64_t offset)
{
    return transfer(fd, false, bytes, size, offset);
}

int pgw_sync_names(int directory_fd)
{
    return fsync(directory_fd) == 0 || errno == EINVAL ? 0 : errno;
}

int pgw_sync_names_at(const char *directory)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return errno == EACCES ? 0 : errno; /* one may write where one may not list */

    int code = pgw_sync_names(fd);

    close(fd);
    return code;
}

bool pgw_is_in_ram(const char *path)
{
    struct statfs file_system;

    return statfs(path, &file_system) == 0 && file_system.f_type == TMPFS_MAGIC;
}

int pgw_lock_file(int fd, const char *path)
{
    struct stat locked;
    struct stat named;

    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &locked) != 0)
        return errno;
    if (lstat(path, &named) != 0)
        return errno == ENOENT ? EWOULDBLOCK : errno;
    return named.st_dev == locked.st_dev && named.st_ino == locked.st_ino ? 0 : EWOULDBLOCK;
}
