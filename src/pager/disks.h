/*
 * The further disks of a striped cache. Each file of pages has its first piece in the cache's
 * directory, and a symbolic link there to each of the others:
 *
 *     ghist-1.pages
 *     ghist-1.disk1.pages -> /mnt/b/train.pgw.PLACE-OWNER.ghist-1.disk1.pages
 *
 * 1. A link lasts before its piece is made, and until its piece is gone. So the cache's directory
 *    names all its pieces after any crash, and its lock covers them.
 * 2. OWNER stands for the directory itself, which a rename keeps and a copy does not. Only the
 *    owner changes or removes a piece, so nothing done to a copy harms the original.
 * 3. Nothing else records where the disks are. A piece may be a regular file in place of its link,
 *    and later pieces of that number are then made there too.
 *
 * `cache` is the absolute path of the cache's directory throughout.
 */
#ifndef PGW_PAGER_DISKS_H
#define PGW_PAGER_DISKS_H

#include "pager/io/striped.h"
#include "pager/system.h"

/* All zero for a cache that is not striped. */
typedef struct pgw_disks {
    pgw_striping striping;
    char directories[PATH_MAX]; /* for pieces 1 and on, each with its NUL; "" is the cache's own */
} pgw_disks;

/* Where a piece after the first goes, or "". */
const char *pgw_disk_of(const pgw_disks *disks, uint32_t piece);

/* Takes the directories of pgw_build_options.disks. */
PGW_CHECKED pgw_status pgw_disks_choose(const char *const *names, pgw_disks *disks,
                                        pgw_error *error);

/* Refuses those that a build cannot use, and warns of those that it had better not. */
PGW_CHECKED pgw_status pgw_disks_check(pgw_engine *engine, const pgw_disks *disks,
                                       const char *cache, pgw_error *error);

/* Finds them by the links of one of the cache's files. */
PGW_CHECKED pgw_status pgw_disks_find(const char *cache, const char *file, pgw_striping striping,
                                      pgw_disks *disks, pgw_error *error);

/* A piece's path in the cache's directory. `file` ends in ".pages". */
pgw_path pgw_piece_path(const char *cache, const char *file, uint32_t piece);

/* The piece's number that a file's name has, or 0. */
uint32_t pgw_piece_in(const char *name);

/* Makes the links of a new file, and then each piece after the first. The lock is held. */
PGW_CHECKED pgw_status pgw_pieces_create(const pgw_disks *disks, const char *cache,
                                         const char *file, pgw_striped_file *opened,
                                         pgw_error *error);

/* Whether `link` leads to a piece that is this cache's alone. */
bool pgw_piece_is_own(const char *cache, const char *link);

/* Removes a piece's name from the cache, and before that what it links to, if that is its own. */
void pgw_piece_remove(pgw_engine *engine, const char *cache, const char *name);

#endif
