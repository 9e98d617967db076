/*
 * The files of a cache. Data files never change, and carry the number of the build that made them;
 * the manifest names that generation, and a rename of the manifest publishes it.
 */
#ifndef PGW_PAGER_FILES_H
#define PGW_PAGER_FILES_H

#include "pager/pager.h"

#include <limits.h>

#define PGW_MANIFEST_NAME "pagewood.manifest"
#define PGW_NEW_MANIFEST_NAME "pagewood.manifest.new"

typedef struct pgw_directory {
    pgw_engine *engine;
    char path[PATH_MAX]; /* absolute; empty for a temporary cache */
    uint64_t generation;
    int lock_fd;  /* -1 but for a writer */
    bool created; /* by this writer */
} pgw_directory;

/* For a reader; or, with a NULL path, for a temporary cache. */
PGW_CHECKED pgw_status pgw_directory_open(pgw_engine *engine, const char *path,
                                          pgw_directory *directory, pgw_error *error);

/* For a writer: makes the directory if need be, refuses one that is not ours, and locks it. */
PGW_CHECKED pgw_status pgw_directory_lock(pgw_engine *engine, const char *path,
                                          pgw_directory *directory, pgw_error *error);

/* Chooses the generation to write, and removes what a killed build of it left. */
void pgw_directory_begin(pgw_directory *directory, uint64_t generation);

/* Puts the new manifest, which is already synced, in place, and removes other generations. */
PGW_CHECKED pgw_status pgw_directory_publish(pgw_directory *directory, pgw_error *error);

/* Gives up the lock, if it is held, after removing whatever was not published. */
void pgw_directory_abandon(pgw_directory *directory);

/* Room for a directory and any name of ours. */
typedef struct pgw_path {
    char text[PATH_MAX + 64];
} pgw_path;

pgw_path pgw_directory_file(const pgw_directory *directory, const char *name);

/* Opens this generation's file of a kind, or makes it anew. Row state gets a scratch file. */
PGW_CHECKED pgw_status pgw_directory_store(const pgw_directory *directory, pgw_kind kind,
                                           bool create, uint32_t blocks_per_page, pgw_store **store,
                                           pgw_error *error);

#endif
