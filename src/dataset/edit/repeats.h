/*
 * Finding rows that a cache has already: by the bytes of their file, and by a hash of their values
 * that is the same whatever their batches, pages and category codes.
 */
#ifndef PGW_DATASET_EDIT_REPEATS_H
#define PGW_DATASET_EDIT_REPEATS_H

#include "dataset/table/history.h"

#include <pagewood/dataset.h>

/*
 * Enters the rows of `added` in `history`, which is a copy of the old one. Unless `force`, refuses
 * a file that is in it already, and rows that are those of an earlier load.
 */
PGW_CHECKED pgw_status pgw_enter_load(pgw_dataset *old, pgw_dataset *added, bool force,
                                      pgw_history *history, pgw_error *error);

#endif
