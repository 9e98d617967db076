/* Where a dataset's cuts come from: the sketch, another dataset, or the caller. */
#ifndef PGW_DATASET_BINNING_CUTS_H
#define PGW_DATASET_BINNING_CUTS_H

#include "dataset/binning/feed.h"
#include "dataset/format/change.h"

#define PGW_MAX_BIN_DEFAULT 256

PGW_CHECKED pgw_status pgw_check_max_bin(uint32_t *max_bin, pgw_error *error);

/*
 * The next three make bins for a schema, which the caller releases even after a failure. The pages
 * of the first two are not yet planned.
 */
PGW_CHECKED pgw_status pgw_borrow_cuts(pgw_engine *engine, const pgw_schema *schema,
                                       pgw_bins *owner, pgw_bins **bins, pgw_error *error);
/* Takes the arrays of `cuts`, which are from pgw_copy_cuts. The schema may gain categories. */
PGW_CHECKED pgw_status pgw_adopt_cuts(pgw_engine *engine, pgw_schema *schema, pgw_cuts *cuts,
                                      pgw_bins **bins, pgw_error *error);
/* They have the cuts and plan of `old`, whose pages suit them. New categories get further bins. */
PGW_CHECKED pgw_status pgw_widen_cuts(pgw_engine *engine, const pgw_schema *schema,
                                      const pgw_binning *old, pgw_bins **bins, pgw_error *error);

/* The caller frees the copy's arrays, even after a failure. */
PGW_CHECKED pgw_status pgw_copy_cuts(pgw_engine *engine, const pgw_cuts *given, pgw_cuts *copy,
                                     pgw_error *error);

/* Plans the dataset's binned pages for rows like those of `table`. */
PGW_CHECKED pgw_status pgw_plan_pages(pgw_dataset *dataset, const pgw_table *table,
                                      pgw_error *error);

/* Gives the dataset the cuts that the sketch makes, with their plan and no pages. */
PGW_CHECKED pgw_status pgw_make_cuts(pgw_dataset *dataset, const pgw_feed *feed, uint32_t max_bin,
                                     pgw_error *error);
/* Makes cuts of `max_bin` unless the dataset has bins, and then pages of `kind`. */
PGW_CHECKED pgw_status pgw_bin_feed(const pgw_change *change, pgw_dataset *dataset,
                                    const pgw_feed *feed, uint32_t max_bin, pgw_kind kind,
                                    pgw_error *error);

#endif
