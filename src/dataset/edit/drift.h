/*
 * Whether new rows still suit the cuts. That needs no old row, since the cuts say enough of them:
 * apart from a value that has a bin to itself, no bin had more than about 1 / max_bin of the
 * weight. Such a value is its bin's lower edge, or else is in the first bin. So the other values
 * are counted by bin, and the drift is the most by which any run of bins exceeds its share, as in
 * Kuiper's test.
 */
#ifndef PGW_DATASET_EDIT_DRIFT_H
#define PGW_DATASET_EDIT_DRIFT_H

#include <pagewood/dataset.h>

/* Leaves a warning in the message of `drift`, or nothing. `old` must have cuts. */
PGW_CHECKED pgw_status pgw_measure_drift(const pgw_dataset *old, pgw_dataset *added,
                                         pgw_error *drift, pgw_error *error);

#endif
