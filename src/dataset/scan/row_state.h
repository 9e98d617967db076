/* Bytes that the caller keeps for each row, paged beside the dataset's own. */
#ifndef PGW_DATASET_SCAN_ROW_STATE_H
#define PGW_DATASET_SCAN_ROW_STATE_H

#include "pager/pager.h"

#include <pagewood/pages.h>

struct pgw_state {
    pgw_dataset *dataset;
    pgw_store *store;
};

#endif
