/*
 * A rank's share of a table. It is a cache of its own, in the directory rank-N of the path that all
 * ranks are given, and may have no rows. With one rank it is the plain cache at that path.
 */
#ifndef PGW_DATASET_FORMAT_SHARE_H
#define PGW_DATASET_FORMAT_SHARE_H

#include "dataset/table/table.h"

#include <pagewood/dataset.h>

/* Whether there is a cache where this rank's share belongs, which is then `own`. */
bool pgw_share_exists(const pgw_engine *engine, const char *path, pgw_path *own);

/* Finds the directory of this rank's share, for reading; or else that of another, if any. */
PGW_CHECKED pgw_status pgw_share_find(pgw_engine *engine, const char *path, pgw_path *found,
                                      pgw_error *error);

/* Finds it for a build. Makes `path` if there are several ranks. */
PGW_CHECKED pgw_status pgw_share_place(pgw_engine *engine, const char *path, pgw_path *found,
                                       pgw_error *error);

/* Refuses a share that is not this rank's. `path` is as the caller gave it. */
PGW_CHECKED pgw_status pgw_share_check(const pgw_table *table, const char *path, pgw_error *error);

/* Collective. Refuses opened shares that do not belong together. Their totals go to `table`. */
PGW_CHECKED pgw_status pgw_share_join(const pgw_dataset *dataset, pgw_table *table,
                                      pgw_error *error);

/* Collective. Counts the totals of a table that has all its pages, and `groups` query groups. */
PGW_CHECKED pgw_status pgw_share_count(pgw_engine *engine, pgw_table *table, uint64_t groups,
                                       pgw_error *error);

/* Fails if the table is a share. `action` completes "a cache of several ranks cannot ...". */
PGW_CHECKED pgw_status pgw_refuse_share(const pgw_table *table, const char *action,
                                        pgw_error *error);

#endif
