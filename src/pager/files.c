#include "pager/files.h"

#include <pagewood/dataset.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LOCK_NAME "pagewood.lock"

static pgw_path join(const char *directory, const char *name)
{
    pgw_path path;

    if (snprintf(path.text, sizeof path.text, "%s/%s", directory, name) >= (int)sizeof path.text)
        path.text[0] = '\0'; /* too long to exist, and never to be taken for another path */
    return path;
}

pgw_path pgw_directory_file(const pgw_directory *directory, const char *name)
{
    return join(directory->path, name);
}

static bool exists(const char *directory, const char *name)
{
    pgw_path path = join(directory, name);

    return access(path.text, F_OK) == 0;
}

static void remove_file(pgw_path path)
{
    unlink(path.text);
}

bool pgw_is_cache(const char *path)
{
    return exists(path, PGW_MANIFEST_NAME) || exists(path, LOCK_NAME);
}

static const char *scratch_directory(const pgw_engine *engine, const char *cache)
{
    const char *temporary = getenv("TMPDIR");

    if (engine->options.scratch_dir)
        return engine->options.scratch_dir;
    if (*cache && access(cache, W_OK) == 0)
        return cache;
    return temporary && *temporary ? temporary : "/var/tmp"; /* /tmp is often in RAM */
}

/* A file without a name leaves nothing behind, however the process ends. */
static pgw_status open_nameless(const char *directory, int *fd, pgw_error *error)
{
    *fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (*fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        pgw_path path = join(directory, "pagewood-XXXXXX");

        *fd = mkostemp(path.text, O_CLOEXEC);
        if (*fd >= 0)
            unlink(path.text);
    }
    return *fd < 0 ? PGW_FAIL_ERRNO(error, errno, "cannot make a scratch file in %s", directory)
                   : PGW_OK;
}

pgw_status pgw_scratch_open(pgw_engine *engine, int *fd, pgw_error *error)
{
    return open_nameless(scratch_directory(engine, ""), fd, error);
}

static void warn_if_in_ram(pgw_engine *engine, const char *path)
{
    struct statfs file_system;

    if (statfs(path, &file_system) == 0 && file_system.f_type == TMPFS_MAGIC)
        pgw_warn(engine, "%s is on tmpfs, so the cache takes RAM beyond the budget", path);
}

pgw_status pgw_directory_open(pgw_engine *engine, const char *path, pgw_directory *directory,
                              pgw_error *error)
{
    *directory = (pgw_directory){.engine = engine, .lock_fd = -1};
    if (path && !realpath(path, directory->path))
        return PGW_FAIL_ERRNO(error, errno, "cannot open %s", path);
    warn_if_in_ram(engine, path ? directory->path : scratch_directory(engine, ""));
    return PGW_OK;
}

static bool is_empty_directory(const char *path)
{
    DIR *listing = opendir(path);
    bool empty = listing != NULL;

    for (struct dirent *entry; empty && (entry = readdir(listing));)
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    if (listing)
        closedir(listing);
    return empty;
}

static pgw_status take_lock(pgw_directory *directory, pgw_error *error)
{
    pgw_path path = join(directory->path, LOCK_NAME);
    int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct stat file;
    int code = 0;

    if (fd < 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot write %s", path.text);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &file) != 0)
        code = errno;
    else if (file.st_nlink == 0)
        code = EWOULDBLOCK; /* its holder gave up and removed it after we opened it */
    if (code == 0) {
        directory->lock_fd = fd;
        return PGW_OK;
    }
    close(fd);
    if (code == EWOULDBLOCK)
        return PGW_FAIL(
            error, PGW_ERR_LOCKED,
            "%s is being written by another writer, or by a reader that is adding pages",
            directory->path);
    return PGW_FAIL_ERRNO(error, code, "cannot lock %s", path.text);
}

pgw_status pgw_directory_lock(pgw_engine *engine, const char *path, pgw_directory *directory,
                              pgw_error *error)
{
    bool created = mkdir(path, 0777) == 0;

    directory->lock_fd = -1;
    if (!created && errno != EEXIST)
        return PGW_FAIL_ERRNO(error, errno, "cannot make %s", path);
    if (!is_empty_directory(path) && !pgw_is_cache(path))
        return PGW_FAIL(error, PGW_ERR_FOREIGN,
                        "%s exists and is not a Pagewood cache, so it is left alone", path);
    PGW_TRY(pgw_directory_open(engine, path, directory, error));
    directory->created = created;
    return take_lock(directory, error);
}

pgw_status pgw_directory_lock_again(pgw_directory *directory, pgw_error *error)
{
    if (!exists(directory->path, PGW_MANIFEST_NAME))
        return PGW_FAIL(error, PGW_ERR_IO, "%s no longer holds a cache", directory->path);
    return take_lock(directory, error);
}

void pgw_directory_sweep(const pgw_directory *directory,
                         bool (*unwanted)(void *context, const char *name), void *context)
{
    DIR *listing = opendir(directory->path);

    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (unwanted(context, entry->d_name))
            remove_file(join(directory->path, entry->d_name));
    if (listing)
        closedir(listing);
}

/* Returns an errno. */
static int sync_directory(pgw_path path)
{
    int fd = open(path.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = fd < 0 || fsync(fd) != 0 ? errno : 0;

    if (fd >= 0)
        close(fd);
    return code;
}

pgw_status pgw_directory_publish(const pgw_directory *directory, bool *visible, pgw_error *error)
{
    pgw_path from = join(directory->path, PGW_NEW_MANIFEST_NAME);
    pgw_path to = join(directory->path, PGW_MANIFEST_NAME);
    /* The data files' names must last before a manifest that refers to them does. */
    int code = sync_directory(join(directory->path, "."));

    *visible = !code && rename(from.text, to.text) == 0;
    if (!*visible)
        return PGW_FAIL_ERRNO(error, code ? code : errno, "cannot write %s", to.text);
    code = sync_directory(join(directory->path, "."));
    if (!code && directory->created)
        code = sync_directory(join(directory->path, ".."));
    return code ? PGW_FAIL_ERRNO(error, code, "cannot write %s", directory->path) : PGW_OK;
}

bool pgw_directory_has_manifest(const pgw_directory *directory)
{
    return exists(directory->path, PGW_MANIFEST_NAME);
}

void pgw_directory_unlock(pgw_directory *directory)
{
    if (directory->lock_fd < 0)
        return;
    remove_file(join(directory->path, PGW_NEW_MANIFEST_NAME));
    if (!pgw_directory_has_manifest(directory)) {
        remove_file(join(directory->path, LOCK_NAME));
        if (directory->created)
            rmdir(directory->path);
    }
    flock(directory->lock_fd, LOCK_UN); /* closing is not enough while a forked child lives */
    close(directory->lock_fd);
    directory->lock_fd = -1;
}

pgw_status pgw_directory_store(const pgw_directory *directory, const char *name, pgw_kind kind,
                               bool create, uint32_t blocks_per_page, pgw_store **store,
                               pgw_error *error)
{
    pgw_path path = {"memory"};
    int fd = -1;

    *store = NULL;
    if (name) {
        path = join(directory->path, name);
        fd = open(path.text, O_CLOEXEC | (create ? O_RDWR | O_CREAT | O_EXCL : O_RDONLY), 0666);
        if (fd < 0 && !create && errno == ENOENT)
            return PGW_FAIL(error, PGW_ERR_DAMAGED, "the cache is damaged: %s is missing",
                            path.text);
        if (fd < 0)
            return PGW_FAIL_ERRNO(error, errno, "cannot open %s", path.text);
    } else if (!directory->in_memory) {
        const char *scratch = scratch_directory(directory->engine, directory->path);

        PGW_TRY(open_nameless(scratch, &fd, error));
        snprintf(path.text, sizeof path.text, "a scratch file in %s", scratch);
    }
    return pgw_store_create(directory->engine, fd, path.text, kind, blocks_per_page, store, error);
}
