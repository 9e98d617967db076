/* The directory of a cache: its lock, the rename that publishes a manifest, and its stores. */
#ifndef PGW_PAGER_FILES_H
#define PGW_PAGER_FILES_H

#include "pager/cache_names.h"
#include "pager/disks.h"
#include "pager/pager.h"

#include <dirent.h>

typedef struct pgw_directory {
    pgw_engine *engine;
    char path[PATH_MAX]; /* absolute; empty for a temporary cache */
    pgw_disks disks;
    bool in_memory; /* a temporary cache that has no files at all */
    int lock_fd;    /* -1 but for a writer */
    DIR *listing;   /* open while the lock is held, so that cleaning up needs nothing more */
    bool created;   /* by this writer */
} pgw_directory;

/* For a reader; or, with a NULL path, for a temporary cache. */
PGW_CHECKED pgw_status pgw_directory_open(pgw_engine *engine, const char *path,
                                          pgw_directory *directory, pgw_error *error);

/* For a writer: makes the directory if need be, refuses one that is not ours, and locks it. */
PGW_CHECKED pgw_status pgw_directory_lock(pgw_engine *engine, const char *path,
                                          pgw_directory *directory, pgw_error *error);

/* Locks a directory that was opened for a reader. */
PGW_CHECKED pgw_status pgw_directory_lock_again(pgw_directory *directory, pgw_error *error);

/* True unless it is known to have none. */
bool pgw_directory_has_manifest(const pgw_directory *directory);

/* Whether `unwanted` picks any of its files. It needs no lock, and is false if it cannot look. */
bool pgw_directory_has_any(const pgw_directory *directory,
                           bool (*unwanted)(void *context, const char *name), void *context);

/*
 * Whether a file with a name of ours could be ours too. Text and whatever is no regular file are a
 * user's, and so may be what cannot be read.
 */
bool pgw_directory_may_have_written(const pgw_directory *directory, const char *name);

/* With the lock held: removes the files that `unwanted` picks. */
void pgw_directory_sweep(const pgw_directory *directory,
                         bool (*unwanted)(void *context, const char *name), void *context);

/*
 * Puts the new manifest, which is already synced, in place. If `visible`, readers see it, even
 * though this failed to make that last.
 */
PGW_CHECKED pgw_status pgw_directory_publish(const pgw_directory *directory, bool *visible,
                                             pgw_error *error);

/* With the lock held: removes the manifest, and makes that last. */
PGW_CHECKED pgw_status pgw_directory_retract(const pgw_directory *directory, pgw_error *error);

/* Gives up the lock, if it is held. A directory that never became a cache is left as it was found.
 */
void pgw_directory_unlock(pgw_directory *directory);

pgw_path pgw_directory_file(const pgw_directory *directory, const char *name);

typedef enum pgw_access {
    PGW_ACCESS_READ,
    PGW_ACCESS_CREATE,
    PGW_ACCESS_GROW,
} pgw_access;

/* Opens a file of pages, or makes it anew. Without a `name` the store is in scratch, or in memory.
 */
PGW_CHECKED pgw_status pgw_directory_store(const pgw_directory *directory, const char *name,
                                           pgw_kind kind, pgw_access access,
                                           uint32_t blocks_per_page, pgw_store **store,
                                           pgw_error *error);

/*
 * A file of pages may grow in place, since readers keep to the length that they know. While any has
 * more than is published, the directory is marked as growing.
 */
PGW_CHECKED pgw_status pgw_directory_begin_growth(const pgw_directory *directory, pgw_error *error);
bool pgw_directory_is_growing(const pgw_directory *directory);
void pgw_directory_end_growth(const pgw_directory *directory);

/* Whether the file has no other name, as it would in a copy of the cache made by hard links. */
bool pgw_directory_owns(const pgw_directory *directory, const char *name);

/* With the lock held: cuts a file that it owns back to `size`. True if it is now no longer. */
bool pgw_directory_trim(const pgw_directory *directory, const char *name, pgw_striping striping,
                        uint64_t size);

#endif
