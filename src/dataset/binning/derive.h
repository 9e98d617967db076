/* What is made from a finished dataset on request: binned kinds, hit counts and other cuts. */
#ifndef PGW_DATASET_BINNING_DERIVE_H
#define PGW_DATASET_BINNING_DERIVE_H

#include "dataset/format/change.h"

/* Makes binned pages from the best that the dataset has, and publishes the change. */
PGW_CHECKED pgw_status pgw_make_kind(pgw_change *change, pgw_dataset *dataset, pgw_kind kind,
                                     double sparse_threshold, pgw_error *error);
/*
 * Gives new cuts each kind of page that the cache listed for their max_bin; or, if the change does
 * not last, that `old` has. That may be NULL.
 */
PGW_CHECKED pgw_status pgw_remake_kinds(pgw_change *change, pgw_dataset *dataset,
                                        const pgw_dataset *old, pgw_error *error);

/* Gives hit counts to a dataset that has cuts. */
PGW_CHECKED pgw_status pgw_make_hits(pgw_dataset *dataset, pgw_error *error);

#endif
