#include "pager/files.h"

#include "pager/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOLDER_BYTES 160

pgw_path pgw_directory_file(const pgw_directory *directory, const char *name)
{
    return pgw_path_join(directory->path, name);
}

static void remove_file(pgw_path path)
{
    unlink(path.text);
}

pgw_status pgw_directory_open(pgw_engine *engine, const char *path, pgw_directory *directory,
                              pgw_error *error)
{
    *directory = (pgw_directory){.engine = engine, .lock_fd = -1};
    if (path && !realpath(path, directory->path))
        return PGW_FAIL_ERRNO(error, errno, "cannot open %s", path);
    if (path && pgw_is_in_ram(directory->path))
        pgw_warn(engine, "%s is on tmpfs, so the cache takes RAM beyond the budget",
                 directory->path);
    return PGW_OK;
}

static pgw_status refuse_foreign(const char *path, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_FOREIGN,
                    "%s exists and is not a Pagewood cache, so it is left alone", path);
}

/* Refuses a directory that has files, but is no cache. The root of a new file system has none. */
static pgw_status check_ours(const pgw_directory *directory, pgw_error *error)
{
    bool empty = true;
    struct dirent *entry;

    /* One listing decides, since a rival may make or remove its lock at any time. */
    for (errno = 0; (entry = readdir(directory->listing));) {
        const char *name = entry->d_name;

        if (strcmp(name, PGW_LOCK_NAME) == 0 || strcmp(name, PGW_MANIFEST_NAME) == 0)
            return PGW_OK;
        empty &= pgw_is_in_any_directory(name);
    }
    if (errno)
        return PGW_FAIL_ERRNO(error, errno, "cannot list %s", directory->path);
    return empty ? PGW_OK : refuse_foreign(directory->path, error);
}

/* Leaves a line in the lock for rivals to quote. It is a courtesy, so a full disk may omit it. */
static void sign_lock(int fd)
{
    char host[HOST_NAME_MAX + 1] = "";
    char since[32];
    char line[HOLDER_BYTES];
    time_t now = time(NULL);
    struct tm parts;

    gethostname(host, sizeof host - 1);
    pgw_hold_forks(); /* glibc does not reset the lock on time zones in a child */
    strftime(since, sizeof since, "%F %T", gmtime_r(&now, &parts));
    pgw_allow_forks();
    snprintf(line, sizeof line, "process %d on %s, since %s UTC\n", getpid(), host, since);
    if (ftruncate(fd, 0) == 0)
        pgw_write_at(fd, line, strlen(line), 0);
}

static pgw_status refuse_locked(const pgw_directory *directory, int fd, pgw_error *error)
{
    char line[HOLDER_BYTES] = "";
    char *end = pread(fd, line, sizeof line - 1, 0) > 0 ? strchr(line, '\n') : NULL;

    if (end)
        *end = '\0';
    return PGW_FAIL(error, PGW_ERR_LOCKED, "%s is being written by %s", directory->path,
                    end ? line : "another writer");
}

static pgw_status lock_listed(pgw_directory *directory, pgw_error *error)
{
    pgw_path path = pgw_directory_file(directory, PGW_LOCK_NAME);

    PGW_TRY(check_ours(directory, error));

    int fd = pgw_open_withheld(path.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);

    if (fd < 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot write %s", path.text);

    int code = pgw_lock_file(fd, path.text);

    /* Until there is a manifest, only the lock marks the files as ours, so it must outlast them. */
    if (!code && !pgw_directory_has_manifest(directory))
        code = pgw_sync_names(dirfd(directory->listing));
    if (code) {
        pgw_status status = code == EWOULDBLOCK
                                ? refuse_locked(directory, fd, error)
                                : PGW_FAIL_ERRNO(error, code, "cannot lock %s", path.text);

        if (code != EWOULDBLOCK && directory->created)
            unlink(path.text);
        pgw_close_withheld(fd);
        return status;
    }
    directory->lock_fd = fd;
    sign_lock(fd);
    remove_file(pgw_directory_file(directory, PGW_NEW_MANIFEST_NAME)); /* of a killed writer */
    return PGW_OK;
}

static pgw_status take_lock(pgw_directory *directory, pgw_error *error)
{
    directory->listing = opendir(directory->path);
    if (!directory->listing)
        return errno == ENOTDIR ? refuse_foreign(directory->path, error)
                                : PGW_FAIL_ERRNO(error, errno, "cannot list %s", directory->path);

    pgw_status status = lock_listed(directory, error);

    if (status != PGW_OK)
        closedir(directory->listing);
    return status;
}

pgw_status pgw_directory_lock(pgw_engine *engine, const char *path, pgw_directory *directory,
                              pgw_error *error)
{
    bool created = mkdir(path, 0777) == 0;

    directory->lock_fd = -1;
    if (!created && errno != EEXIST)
        return PGW_FAIL_ERRNO(error, errno, "cannot make %s", path);

    pgw_status status = pgw_directory_open(engine, path, directory, error);

    directory->created = created;
    if (status == PGW_OK)
        status = take_lock(directory, error);
    if (status != PGW_OK && created)
        rmdir(path); /* which fails if a rival has moved in */
    return status;
}

pgw_status pgw_directory_lock_again(pgw_directory *directory, pgw_error *error)
{
    if (!pgw_directory_has_manifest(directory))
        return PGW_FAIL(error, PGW_ERR_IO, "%s no longer holds a cache", directory->path);
    return take_lock(directory, error);
}

bool pgw_directory_has_any(const pgw_directory *directory,
                           bool (*unwanted)(void *context, const char *name), void *context)
{
    DIR *listing = opendir(directory->path);
    bool found = false;

    for (struct dirent *entry; listing && !found && (entry = readdir(listing));)
        found = unwanted(context, entry->d_name);
    if (listing)
        closedir(listing);
    return found;
}

/* Each index and each page has small numbers near its start, unless it is cut off before those. */
static bool is_text(const unsigned char *bytes, size_t length)
{
    const size_t telling_bytes = 64;

    for (size_t i = 0; i < length; i++)
        if ((bytes[i] < ' ' && (bytes[i] < '\t' || bytes[i] > '\r')) ||
            (bytes[i] > '~' && length < telling_bytes))
            return false;
    return true;
}

bool pgw_directory_may_have_written(const pgw_directory *directory, const char *name)
{
    pgw_path path = pgw_directory_file(directory, name);
    int fd = open(path.text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    unsigned char head[4 * KIB];

    if (fd < 0)
        return errno == ELOOP && pgw_piece_in(name);

    ssize_t length = pread(fd, head, sizeof head, 0);

    close(fd);
    return length == 0 || (length > 0 && !is_text(head, (size_t)length));
}

void pgw_directory_sweep(const pgw_directory *directory,
                         bool (*unwanted)(void *context, const char *name), void *context)
{
    rewinddir(directory->listing);
    for (struct dirent *entry; (entry = readdir(directory->listing));) {
        if (!unwanted(context, entry->d_name))
            continue;
        if (pgw_piece_in(entry->d_name))
            pgw_piece_remove(directory->engine, directory->path, entry->d_name);
        else
            remove_file(pgw_directory_file(directory, entry->d_name));
    }
}

pgw_status pgw_directory_publish(const pgw_directory *directory, bool *visible, pgw_error *error)
{
    pgw_path from = pgw_directory_file(directory, PGW_NEW_MANIFEST_NAME);
    pgw_path to = pgw_directory_file(directory, PGW_MANIFEST_NAME);
    /* The data files' names must last before a manifest that refers to them does. */
    int code = pgw_sync_names(dirfd(directory->listing));

    /* So must the directory's own, which a build that was killed may have made. */
    if (!code && access(to.text, F_OK) != 0)
        code = pgw_sync_names_at(pgw_directory_file(directory, "..").text);
    *visible = !code && rename(from.text, to.text) == 0;
    if (!*visible)
        return PGW_FAIL_ERRNO(error, code ? code : errno, "cannot write %s", to.text);
    code = pgw_sync_names(dirfd(directory->listing));
    return code ? PGW_FAIL_ERRNO(error, code, "%s was written, but may not survive a crash",
                                 directory->path)
                : PGW_OK;
}

pgw_status pgw_directory_retract(const pgw_directory *directory, pgw_error *error)
{
    pgw_path path = pgw_directory_file(directory, PGW_MANIFEST_NAME);
    int code = pgw_sync_names(dirfd(directory->listing)); /* only the lock will mark the files */

    if (!code && unlink(path.text) != 0 && errno != ENOENT)
        code = errno;
    if (!code)
        code = pgw_sync_names(dirfd(directory->listing));
    return code ? PGW_FAIL_ERRNO(error, code, "cannot remove %s", path.text) : PGW_OK;
}

bool pgw_directory_has_manifest(const pgw_directory *directory)
{
    return pgw_may_exist(directory->path, PGW_MANIFEST_NAME);
}

/* Those that could not be removed are found again only while the lock marks them as ours. */
static bool has_links(const pgw_directory *directory)
{
    rewinddir(directory->listing);
    for (struct dirent *entry; (entry = readdir(directory->listing));)
        if (entry->d_type == DT_LNK && pgw_piece_in(entry->d_name))
            return true;
    return false;
}

void pgw_directory_unlock(pgw_directory *directory)
{
    if (directory->lock_fd < 0)
        return;
    remove_file(pgw_directory_file(directory, PGW_NEW_MANIFEST_NAME));
    if (pgw_directory_has_manifest(directory) || has_links(directory)) {
        (void)!ftruncate(directory->lock_fd, 0); /* the next holder does so too */
    } else {
        pgw_sync_names(dirfd(directory->listing)); /* so that no file comes back without the lock */
        remove_file(pgw_directory_file(directory, PGW_LOCK_NAME));
        if (directory->created)
            rmdir(directory->path);
    }
    closedir(directory->listing);
    flock(directory->lock_fd, LOCK_UN); /* a child that is just starting may share the file */
    pgw_close_withheld(directory->lock_fd);
    directory->lock_fd = -1;
}

static pgw_status open_pieces(const pgw_directory *directory, const char *name, pgw_access access,
                              pgw_striped_file *file, pgw_error *error)
{
    static const int flags[] = {[PGW_ACCESS_READ] = O_RDONLY,
                                [PGW_ACCESS_CREATE] = O_RDWR | O_CREAT | O_EXCL,
                                [PGW_ACCESS_GROW] = O_RDWR};

    for (uint32_t piece = 0; piece <= file->striping.last_piece; piece++) {
        if (piece > 0 && access == PGW_ACCESS_CREATE)
            return pgw_pieces_create(&directory->disks, directory->path, name, file, error);

        pgw_path path = pgw_piece_path(directory->path, name, piece);
        const char *disk = piece ? pgw_disk_of(&directory->disks, piece) : "";
        int no_link = access == PGW_ACCESS_GROW && !*disk ? O_NOFOLLOW : 0;
        int fd = open(path.text, O_CLOEXEC | flags[access] | no_link, 0666);

        if (fd < 0 && access != PGW_ACCESS_CREATE && errno == ENOENT)
            return PGW_FAIL(error, PGW_ERR_DAMAGED, "the cache is damaged: %s is missing%s%s",
                            path.text, *disk ? " from its disk, " : "", disk);
        if (fd < 0)
            return PGW_FAIL_ERRNO(error, errno, "cannot open %s", path.text);
        file->fds[file->opened++] = fd;
    }
    return PGW_OK;
}

/*
 * What would go in the cache's directory is striped as the cache is, but for metadata. That is
 * small, and every view has a file of it, which would take a descriptor for each disk.
 */
static pgw_status open_scratch(const pgw_directory *directory, const char *scratch, pgw_kind kind,
                               pgw_striped_file *file, pgw_error *error)
{
    bool is_beside = strcmp(scratch, directory->path) == 0;

    if (!is_beside && pgw_is_in_ram(scratch) &&
        !atomic_exchange(&directory->engine->warned_of_scratch, true))
        pgw_warn(directory->engine, "%s is on tmpfs, so scratch files take RAM beyond the budget",
                 scratch);
    if ((!is_beside || kind == PGW_KIND_METADATA) && *directory->path)
        file->striping = (pgw_striping){0};
    for (; file->opened <= file->striping.last_piece; file->opened++) {
        const char *disk = file->opened ? pgw_disk_of(&directory->disks, file->opened) : "";
        bool is_usable = *disk && (!is_beside || access(disk, W_OK) == 0);

        PGW_TRY(pgw_open_nameless(is_usable ? disk : scratch, &file->fds[file->opened], error));
    }
    return PGW_OK;
}

pgw_status pgw_directory_store(const pgw_directory *directory, const char *name, pgw_kind kind,
                               pgw_access access, uint32_t blocks_per_page, pgw_store **store,
                               pgw_error *error)
{
    pgw_striped_file file = {.striping = directory->disks.striping};
    pgw_path path = {"memory"};
    pgw_status status = PGW_OK;

    *store = NULL;
    if (name) {
        path = pgw_directory_file(directory, name);
        status = open_pieces(directory, name, access, &file, error);
    } else if (!directory->in_memory) {
        pgw_path scratch = pgw_scratch_directory(directory->engine, directory->path);

        snprintf(path.text, sizeof path.text, "a scratch file in %.*s", PATH_MAX, scratch.text);
        status = open_scratch(directory, scratch.text, kind, &file, error);
    }
    if (status != PGW_OK) {
        pgw_striped_close(&file);
        return status;
    }
    if (file.opened > 1)
        snprintf(path.text + strlen(path.text), sizeof path.text - strlen(path.text),
                 " (striped over %u disks)", file.opened);
    return pgw_store_create(directory->engine, &file, path.text, kind, blocks_per_page, store,
                            error);
}

pgw_status pgw_directory_begin_growth(const pgw_directory *directory, pgw_error *error)
{
    pgw_path path = pgw_directory_file(directory, PGW_GROWING_NAME);
    int fd = open(path.text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    int code = fd < 0 ? errno : pgw_sync_names(dirfd(directory->listing));

    if (fd >= 0)
        close(fd);
    return code ? PGW_FAIL_ERRNO(error, code, "cannot write %s", path.text) : PGW_OK;
}

bool pgw_directory_is_growing(const pgw_directory *directory)
{
    return pgw_may_exist(directory->path, PGW_GROWING_NAME);
}

void pgw_directory_end_growth(const pgw_directory *directory)
{
    remove_file(pgw_directory_file(directory, PGW_GROWING_NAME));
}

/* False if it cannot be seen. Gives its size, and whether it is this cache's alone. */
static bool look_at(const pgw_directory *directory, const char *path, uint32_t piece,
                    uint64_t *size, bool *is_own)
{
    struct stat file;

    if (lstat(path, &file) != 0)
        return false;

    bool is_linked = piece > 0 && S_ISLNK(file.st_mode);

    if (is_linked && stat(path, &file) != 0)
        return false;
    *size = (uint64_t)file.st_size;
    *is_own = S_ISREG(file.st_mode) && file.st_nlink == 1 &&
              (!is_linked || pgw_piece_is_own(directory->path, path));
    return true;
}

bool pgw_directory_owns(const pgw_directory *directory, const char *name)
{
    bool is_own = true;
    uint64_t size;

    for (uint32_t piece = 0; is_own && piece <= directory->disks.striping.last_piece; piece++)
        if (!look_at(directory, pgw_piece_path(directory->path, name, piece).text, piece, &size,
                     &is_own))
            return false;
    return is_own;
}

static bool trim_piece(const pgw_directory *directory, const char *name, uint32_t piece,
                       uint64_t due)
{
    pgw_path path = pgw_piece_path(directory->path, name, piece);
    uint64_t size;
    bool is_own;

    if (!look_at(directory, path.text, piece, &size, &is_own))
        return false;
    if (size <= due)
        return true;

    int fd = is_own ? open(path.text, O_WRONLY | O_CLOEXEC) : -1;
    bool trimmed = fd >= 0 && ftruncate(fd, (off_t)due) == 0 && fsync(fd) == 0;

    if (fd >= 0)
        close(fd);
    return trimmed;
}

bool pgw_directory_trim(const pgw_directory *directory, const char *name, pgw_striping striping,
                        uint64_t size)
{
    bool trimmed = true;

    for (uint32_t piece = 0; piece <= striping.last_piece; piece++)
        trimmed &= trim_piece(directory, name, piece, pgw_piece_bytes(striping, piece, size));
    return trimmed;
}
