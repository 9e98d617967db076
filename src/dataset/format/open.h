/* Opening a cache. */
#ifndef PGW_DATASET_FORMAT_OPEN_H
#define PGW_DATASET_FORMAT_OPEN_H

#include "dataset/format/manifest.h"
#include "dataset/table/dataset.h"

/* Opens this rank's share, and does not yet join it to the others. `*table` is the dataset's. */
PGW_CHECKED pgw_status pgw_share_open(pgw_engine *engine, const char *path, pgw_dataset **dataset,
                                      pgw_table **table, pgw_error *error);
/* Gives the dataset the listed cuts of `max_bin`, and their binned pages. */
PGW_CHECKED pgw_status pgw_dataset_load_bins(pgw_dataset *dataset, const pgw_manifest *manifest,
                                             uint32_t max_bin, pgw_error *error);
/* Refuses a budget too small for the parts that a dataset opens with. */
PGW_CHECKED pgw_status pgw_require_listed(pgw_engine *engine, const pgw_manifest *manifest,
                                          pgw_error *error);

/* Whether the manifest has the very part that the dataset does. */
bool pgw_manifest_has_part(const pgw_manifest *manifest, const pgw_dataset *dataset, pgw_part part);
/* Reads the cache's manifest as it is now. False unless that works, and it is of the same build. */
bool pgw_dataset_reread(const pgw_dataset *dataset, pgw_manifest *manifest);
/*
 * Whether it lists just the dataset's parts. What follows cuts is left out: others may add it at
 * any time, and it changes no answer.
 */
bool pgw_manifest_is_as_seen(const pgw_manifest *manifest, const pgw_dataset *dataset);

#endif
