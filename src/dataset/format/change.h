/*
 * A change to a cache: a new build, or parts added to one or removed from it. It holds the writer's
 * lock, writes files of a new generation, and ends with the rename of a new manifest or with the
 * removal of those files. A change that is not `lasting` does none of that, and its pages go to
 * scratch, so that callers need not tell the two apart.
 */
#ifndef PGW_DATASET_FORMAT_CHANGE_H
#define PGW_DATASET_FORMAT_CHANGE_H

#include "dataset/format/manifest.h"
#include "dataset/table/dataset.h"

typedef struct pgw_change {
    pgw_directory directory;
    pgw_turn *turn; /* at the budget, of a build or an amendment */
    bool lasting;
    uint64_t first_generation; /* files from this one on are not published */
    pgw_manifest manifest;     /* as it will be published */
    pgw_manifest before;       /* as it was; it lists nothing if there was none to read */
    bool replaces;             /* of a build: the directory had a manifest */
    bool grows;                /* files of `before` may have gained pages */
} pgw_change;

/* Begins a build, which replaces any cache at `path`. That and `disks` may be NULL. */
PGW_CHECKED pgw_status pgw_change_build(pgw_change *change, pgw_engine *engine, const char *path,
                                        const char *const *disks, bool in_memory, pgw_error *error);

/*
 * Begins to add what can be made again. It lasts only if nothing is in the way, and the cache still
 * has the dataset's table, and its cuts if `for_cuts`.
 */
void pgw_change_add(pgw_change *change, const pgw_dataset *dataset, bool for_cuts, bool in_memory);

/* Begins a change that must last, unless the cache is temporary. It must be as the dataset saw it.
 */
PGW_CHECKED pgw_status pgw_change_amend(pgw_change *change, const pgw_dataset *dataset,
                                        pgw_error *error);

/* Turns the change into a build. What it has written can be read until it ends. */
void pgw_change_start_over(pgw_change *change);

/* Makes an empty page set for a part of the dataset. */
PGW_CHECKED pgw_status pgw_change_open_set(const pgw_change *change, const pgw_dataset *dataset,
                                           pgw_part part, pgw_page_set **set, pgw_error *error);

/*
 * Makes a page set that goes on from `old`, which is listed as `listing`. If the file can grow in
 * place, the set has the old pages already. Otherwise it is empty. The caller releases it, even
 * after a failure.
 */
PGW_CHECKED pgw_status pgw_change_grow_set(pgw_change *change, const pgw_dataset *dataset,
                                           const pgw_page_set *old, const pgw_listing *listing,
                                           pgw_page_set **set, pgw_error *error);

/* Gives the max_bin of all the cuts that the cache had, in order, and returns how many. */
uint32_t pgw_change_list_cuts(const pgw_change *change, const pgw_dataset *dataset,
                              uint32_t max_bins[PGW_LISTINGS_MAX]);

/* Files have a part's name and a generation, so each further set of cuts needs one of its own. */
void pgw_change_next_cuts(pgw_change *change);

/* Makes a part of the dataset durable, and lists it in place of any that the manifest had. */
PGW_CHECKED pgw_status pgw_change_put(pgw_change *change, pgw_dataset *dataset, pgw_part part,
                                      pgw_error *error);

PGW_CHECKED pgw_status pgw_change_publish(pgw_change *change, pgw_error *error);

/* Removes the cache at `path`: first its manifest, so that it is never there in part. */
PGW_CHECKED pgw_status pgw_change_remove(pgw_engine *engine, const char *path, pgw_error *error);

/* Removes what killed changes have left beside the parts of `manifest`, if the lock is free. */
void pgw_change_tidy(const pgw_dataset *dataset, const pgw_manifest *manifest);

/* Removes what was not published, and gives up the lock. Safe after any of the above, or zeroing.
 */
void pgw_change_end(pgw_change *change);

/* Says that a writer has published between a check and the change that relied on it. */
PGW_CHECKED pgw_status pgw_changed_meanwhile(const char *path, pgw_error *error);

#endif
