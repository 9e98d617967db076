/*
 * Finding a qid that comes back. The ids go into a hash set. If that would not fit the budget, each
 * of several passes takes only the ids of one share of the hash's range. Ranks take turns to show
 * their sets to the later ranks, unless the ids rise all the way through.
 */
#ifndef PGW_DATASET_BUILD_GROUPS_H
#define PGW_DATASET_BUILD_GROUPS_H

#include "dataset/raw/fields.h"

/* Refuses a qid that comes back after others, or that two ranks have. Collective. */
PGW_CHECKED pgw_status pgw_check_groups(pgw_dataset *dataset, pgw_qid_run qids, pgw_error *error);

#endif
