/* Results that are whole or absent. */
#include "base/fork.h"
#include "pager/files.h"

#include <pagewood/plumbing.h>

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct output {
    pgw_path path;  /* in full and past any links, unless it is written in place */
    int descriptor; /* that the path stands for, or -1 */
    bool in_place;
    bool appends; /* in place, and durably */
    bool exists;
    struct stat file; /* if it exists */
    char directory[PATH_MAX];
    pgw_path draft;
} output;

static pgw_status cannot_write(const char *path, int code, pgw_error *error)
{
    return PGW_FAIL_ERRNO(error, code, "cannot write %s", path);
}

/* Opened by name, such a path would lose the position that the shell's >> gave it. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};

    for (size_t i = 0; i < LENGTH_OF(folders); i++) {
        size_t length = strlen(folders[i]);
        char *end;

        if (strncmp(path, folders[i], length) != 0)
            continue;

        unsigned long number = strtoul(path + length, &end, 10);

        return end > path + length && !*end && number <= INT_MAX ? (int)number : -1;
    }
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

/* Finds the full path of a regular file, which need not exist, and that of its draft. */
static int locate(output *self)
{
    char whole[sizeof self->path.text];
    char name[NAME_MAX + 1];
    char draft[NAME_MAX + 1];

    if (!self->exists)
        memcpy(whole, self->path.text, sizeof whole);
    else if (!realpath(self->path.text, whole))
        return errno;
    snprintf(name, sizeof name, "%s", basename(whole));
    if (!realpath(dirname(whole), self->directory))
        return errno;
    snprintf(draft, sizeof draft, ".%.240s.pagewood-new", name);
    self->path = pgw_path_join(self->directory, name);
    self->draft = pgw_path_join(self->directory, draft);
    return 0;
}

static pgw_status examine(output *self, const char *path, pgw_error *error)
{
    *self = (output){.descriptor = descriptor_named(path)};
    snprintf(self->path.text, sizeof self->path.text, "%s", path);
    self->in_place = self->descriptor >= 0;
    if (self->in_place)
        return PGW_OK;

    PGW_TRY(pgw_refuse_cache_name(path, error));
    self->exists = stat(path, &self->file) == 0;
    if (!self->exists && (errno != ENOENT || !*path || path[strlen(path) - 1] == '/'))
        return cannot_write(path, errno, error);
    if (!self->exists && lstat(path, &self->file) == 0 && S_ISLNK(self->file.st_mode))
        return PGW_FAIL(error, PGW_ERR_IO, "cannot write %s: it is a link to nothing", path);
    if (self->exists && S_ISDIR(self->file.st_mode))
        return cannot_write(path, EISDIR, error);
    if (self->exists && (S_ISBLK(self->file.st_mode) || S_ISSOCK(self->file.st_mode)))
        return PGW_FAIL(error, PGW_ERR_FOREIGN, "%s is a disk or a socket, so it is left alone",
                        path);
    self->in_place = self->exists && !S_ISREG(self->file.st_mode);

    int code = self->in_place ? 0 : locate(self);

    return code ? cannot_write(path, code, error) : PGW_OK;
}

/* A number that the caller never opened may be an engine's ring, which has no type of file. */
static bool takes_writes(int descriptor)
{
    struct stat file;

    return fstat(descriptor, &file) == 0 && (file.st_mode & S_IFMT) != 0 &&
           (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

static bool is_mount_point(const char *path)
{
    struct statx file;

    return statx(AT_FDCWD, path, 0, 0, &file) == 0 && file.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

pgw_status pgw_output_check(const char *path, pgw_output_effect *effect, pgw_error *error)
{
    output self;

    *effect = PGW_OUTPUT_STREAMS;
    PGW_TRY(examine(&self, path, error));
    if (self.descriptor >= 0)
        return takes_writes(self.descriptor) ? PGW_OK : cannot_write(path, EBADF, error);
    if (self.exists && access(path, W_OK) != 0)
        return cannot_write(path, errno, error);
    if (self.in_place)
        return PGW_OK;
    if (access(self.directory, W_OK | X_OK) != 0)
        return cannot_write(path, errno, error);
    if (self.exists && is_mount_point(path))
        return PGW_FAIL(error, PGW_ERR_IO,
                        "cannot replace %s, which is a mount point: mount its directory instead",
                        path);
    *effect = self.exists && self.file.st_size > 0 ? PGW_OUTPUT_REPLACES : PGW_OUTPUT_CREATES;
    return PGW_OK;
}

/* A draft's writer holds its lock. Where there are no locks, writers must take turns unaided. */
static int lock_draft(int fd, const char *draft)
{
    int code = pgw_lock_file(fd, draft);

    return code == ENOLCK || code == ENOSYS || code == EOPNOTSUPP ? 0 : code;
}

static int remove_abandoned(const char *draft)
{
    int fd = pgw_open_withheld(draft, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0);

    if (fd < 0)
        return errno == ENOENT ? 0 : errno;

    int code = lock_draft(fd, draft);

    if (!code && unlink(draft) != 0)
        code = errno;
    pgw_close_withheld(fd);
    return code;
}

static pgw_status open_draft(const output *self, int *fd, pgw_error *error)
{
    const char *draft = self->draft.text;
    mode_t mode = self->exists ? (self->file.st_mode & 0777) | S_IWUSR : 0666;
    int code = remove_abandoned(draft);

    *fd = code ? -1 : pgw_open_withheld(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (!code)
        code = *fd < 0 ? errno : lock_draft(*fd, draft);
    if (!code) {
        if (self->exists)
            fchmod(*fd, mode); /* undoes the umask, where the file system has modes */
        return PGW_OK;
    }

    bool rival = code == EWOULDBLOCK || code == EEXIST;

    if (*fd >= 0 && !rival)
        unlink(draft);
    if (*fd >= 0)
        pgw_close_withheld(*fd);
    if (rival)
        return PGW_FAIL(error, PGW_ERR_LOCKED, "%s is being written by another writer",
                        self->path.text);
    return PGW_FAIL_ERRNO(error, code, "cannot write %s by way of %s", self->path.text, draft);
}

static pgw_status open_in_place(const output *self, int *fd, pgw_error *error)
{
    *fd = self->descriptor >= 0 ? fcntl(self->descriptor, F_DUPFD_CLOEXEC, 0)
                                : open(self->path.text, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return *fd < 0 ? cannot_write(self->path.text, errno, error) : PGW_OK;
}

static bool has_changed(const output *self)
{
    const struct stat *then = &self->file;
    struct stat now;

    return stat(self->path.text, &now) == 0 && now.st_size > 0 &&
           (!self->exists || now.st_ino != then->st_ino || now.st_size != then->st_size ||
            now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

static pgw_status publish(const output *self, pgw_error *error)
{
    const char *path = self->path.text;

    if (has_changed(self))
        return PGW_FAIL(error, PGW_ERR_FOREIGN,
                        "something else has written to %s meanwhile, so it is left alone", path);
    return rename(self->draft.text, path) == 0 ? PGW_OK : cannot_write(path, errno, error);
}

/* Closes `fd`, which holds a draft's lock, only once the draft is renamed or removed. */
static pgw_status fill_and_close(const output *self, int fd, pgw_output_fill *fill, void *context,
                                 pgw_error *error)
{
    const char *path = self->path.text;
    FILE *file = pgw_file_withhold(fdopen(fd, "w"));
    pgw_status status = file ? fill(context, file, path, error) : cannot_write(path, errno, error);

    if (status == PGW_OK && (fflush(file) != 0 || ferror(file)))
        status = cannot_write(path, errno, error);
    if (status == PGW_OK && (!self->in_place || self->appends) && fsync(fd) != 0)
        status = cannot_write(path, errno, error);
    if (status == PGW_OK && !self->in_place)
        status = publish(self, error);
    if (status != PGW_OK && !self->in_place)
        unlink(self->draft.text);
    if (file)
        pgw_file_close(file);
    else
        pgw_close_withheld(fd);
    return status;
}

static pgw_status write_out(const output *self, int fd, pgw_output_fill *fill, void *context,
                            pgw_error *error)
{
    bool held = pgw_size_signal_hold();
    pgw_status status = fill_and_close(self, fd, fill, context, error);

    pgw_size_signal_release(held);
    PGW_TRY(status);

    bool new_name = self->appends ? !self->exists : !self->in_place;
    int code = new_name ? pgw_sync_names_at(self->directory) : 0;

    return code ? PGW_FAIL_ERRNO(error, code, "%s was written, but may not survive a crash",
                                 self->path.text)
                : PGW_OK;
}

/*
 * stdio gives up when a signal interrupts its write to a pipe. So those that would are held back,
 * but for those with which a user ends a wait, and faults.
 */
static void hold_interruptions(sigset_t *old)
{
    static const int urgent[] = {SIGINT, SIGTERM, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t held;

    sigemptyset(&held);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            action.sa_handler != SIG_IGN && !(action.sa_flags & SA_RESTART))
            sigaddset(&held, number);
    }
    for (size_t i = 0; i < LENGTH_OF(urgent); i++)
        sigdelset(&held, urgent[i]);
    pthread_sigmask(SIG_BLOCK, &held, old);
}

static pgw_status write_in_place(const output *self, pgw_output_fill *fill, void *context,
                                 pgw_error *error)
{
    sigset_t mask;
    int fd;

    hold_interruptions(&mask);

    pgw_status status = open_in_place(self, &fd, error);

    if (status == PGW_OK)
        status = write_out(self, fd, fill, context, error);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return status;
}

pgw_status pgw_output_write(const char *path, pgw_output_fill *fill, void *context,
                            pgw_error *error)
{
    output self;
    struct stat now;
    int fd;

    PGW_TRY(examine(&self, path, error));
    if (self.in_place)
        return write_in_place(&self, fill, context, error);
    PGW_TRY(open_draft(&self, &fd, error));
    /* With the draft locked, no other call of this function can change what is there now. */
    if (stat(self.path.text, &now) == 0) {
        self.exists = true;
        self.file = now;
    }
    return write_out(&self, fd, fill, context, error);
}

pgw_status pgw_output_add(const char *path, pgw_output_fill *fill, void *context, pgw_error *error)
{
    output self;

    PGW_TRY(examine(&self, path, error));
    if (self.in_place)
        return PGW_FAIL(error, PGW_ERR_FOREIGN, "%s is not a regular file", path);
    self.in_place = self.appends = true;

    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    return fd < 0 ? cannot_write(path, errno, error) : write_out(&self, fd, fill, context, error);
}
