#include "pager/scratch.h"

#include "base/engine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *choose_directory(const pgw_engine *engine, const char *cache)
{
    const char *temporary = getenv("TMPDIR");

    if (engine->options.scratch_dir)
        return engine->options.scratch_dir;
    if (*cache && access(cache, W_OK) == 0)
        return cache;
    return temporary && *temporary ? temporary : "/var/tmp"; /* /tmp is often in RAM */
}

pgw_path pgw_scratch_directory(const pgw_engine *engine, const char *cache)
{
    const char *chosen = choose_directory(engine, cache);
    pgw_path path;

    if (!realpath(chosen, path.text))
        snprintf(path.text, sizeof path.text, "%s", chosen);
    return path;
}

pgw_status pgw_open_nameless(const char *directory, int *fd, pgw_error *error)
{
    *fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (*fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        pgw_path path = pgw_path_join(directory, "pagewood-XXXXXX");

        *fd = mkostemp(path.text, O_CLOEXEC);
        if (*fd >= 0)
            unlink(path.text);
    }
    if (*fd >= 0)
        return PGW_OK;

    int code = errno;

    /* Another directory does not cure a want of descriptors or memory. */
    if (code == EMFILE || code == ENFILE || code == ENOMEM)
        return PGW_FAIL_ERRNO(error, code, "cannot make a scratch file in %s", directory);
    return PGW_FAIL(error, PGW_ERR_IO,
                    "cannot make a scratch file in %s: %s; name another directory with --scratch "
                    "(scratch_dir in C)",
                    directory, strerror(code));
}

pgw_status pgw_scratch_open(pgw_engine *engine, int *fd, pgw_error *error)
{
    return pgw_open_nameless(pgw_scratch_directory(engine, "").text, fd, error);
}

static pgw_status outcome(const pgw_engine *engine, const char *verb, int code, pgw_error *error)
{
    return code ? PGW_FAIL_ERRNO(error, code, "cannot %s a scratch file in %s", verb,
                                 pgw_scratch_directory(engine, "").text)
                : PGW_OK;
}

pgw_status pgw_scratch_write(pgw_engine *engine, int fd, const void *bytes, uint64_t size,
                             uint64_t offset, pgw_error *error)
{
    return outcome(engine, "write", pgw_write_at(fd, bytes, size, offset), error);
}

pgw_status pgw_scratch_read(pgw_engine *engine, int fd, void *bytes, uint64_t size, uint64_t offset,
                            pgw_error *error)
{
    return outcome(engine, "read", pgw_read_at(fd, bytes, size, offset), error);
}
