/*
 * A manifest or an index file, being written or read. One function describes each section for both
 * directions, and follows every read with the checks that later code relies on.
 */
#ifndef PGW_DATASET_FORMAT_ARCHIVE_H
#define PGW_DATASET_FORMAT_ARCHIVE_H

#include "base/names.h"
#include "pager/files.h"

#include <stdio.h>

typedef struct pgw_archive {
    pgw_engine *engine;
    FILE *file;
    pgw_path path;
    bool writing;
    bool holds_signal;
    uint64_t size;        /* of the file, so far as it is written */
    uint64_t unread;      /* bytes */
    uint64_t built_bytes; /* that reading takes beyond the size of the file, for what it builds */
    pgw_error *error;
} pgw_archive;

PGW_CHECKED pgw_status pgw_archive_open(pgw_archive *archive, const pgw_directory *directory,
                                        const char *name, bool writing, pgw_error *error);

/* Hashes the file's first `size` bytes, and leaves it positioned after them. */
PGW_CHECKED pgw_status pgw_archive_checksum(const pgw_archive *archive, uint64_t size,
                                            uint64_t *checksum);

/* Unless `status` is a failure, syncs what was written or checks that all was read. */
PGW_CHECKED pgw_status pgw_archive_close(pgw_archive *archive, pgw_status status);

/* Says that the file is damaged, unless `condition` holds. */
PGW_CHECKED static inline pgw_status pgw_expect(const pgw_archive *archive, bool condition,
                                                const char *cause)
{
    return condition ? PGW_OK
                     : PGW_FAIL(archive->error, PGW_ERR_DAMAGED, "%s is damaged: %s",
                                archive->path.text, cause);
}

PGW_CHECKED pgw_status pgw_expect_room(const pgw_archive *archive, uint64_t count, uint64_t size);

PGW_CHECKED pgw_status pgw_move_bytes(pgw_archive *archive, void *bytes, uint64_t size);
#define PGW_MOVE(archive, field) pgw_move_bytes(archive, &(field), sizeof(field))

/* `pointer` is the address of the array's pointer; reading allocates. */
PGW_CHECKED pgw_status pgw_move_array(pgw_archive *archive, void *pointer, uint64_t count,
                                      uint64_t size);
PGW_CHECKED pgw_status pgw_move_text(pgw_archive *archive, char **text); /* which may be NULL */
PGW_CHECKED pgw_status pgw_move_names(pgw_archive *archive, pgw_names *names);

#endif
