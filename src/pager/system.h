/* System calls on files, with the care that each needs. Those that return an int give an errno. */
#ifndef PGW_PAGER_SYSTEM_H
#define PGW_PAGER_SYSTEM_H

#include "base/common.h"

#include <limits.h>

/* Room for a directory and any name of ours. */
typedef struct pgw_path {
    char text[PATH_MAX + 64];
} pgw_path;

pgw_path pgw_path_join(const char *directory, const char *name);

/* From the root, without "." and "..". Links stay, as a lake's folders have meaningful names. */
pgw_path pgw_path_absolute(const char *path);

/* For messages: the part of an absolute path below the working directory, or else all of it. */
const char *pgw_path_shown(const char *path);

/* What follows `folder` and a slash in `path`, or NULL if it lies elsewhere. */
const char *pgw_path_below(const char *path, const char *folder);

/*
 * A write past RLIMIT_FSIZE raises SIGXFSZ, which would end the host's process. Between these two,
 * on this thread, it only fails with EFBIG. The second takes what the first returned.
 */
bool pgw_size_signal_hold(void);
void pgw_size_signal_release(bool held);

int pgw_write_at(int fd, const void *bytes, uint64_t size, uint64_t offset);
int pgw_read_at(int fd, void *bytes, uint64_t size, uint64_t offset);

/* Makes the names in a directory last, where the file system offers that. */
int pgw_sync_names(int directory_fd);
int pgw_sync_names_at(const char *directory);

bool pgw_is_in_ram(const char *path);

/* Takes flock without waiting. EWOULDBLOCK also means that its holder has just removed `path`. */
int pgw_lock_file(int fd, const char *path);

#endif
