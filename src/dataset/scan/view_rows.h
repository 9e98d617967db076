/* Choosing a view's rows, in one pass over the metadata of the pages in its range. */
#ifndef PGW_DATASET_SCAN_VIEW_ROWS_H
#define PGW_DATASET_SCAN_VIEW_ROWS_H

#include "dataset/table/dataset.h"

#include <pagewood/view.h>

/* Collective. The options are sound. Their range is of this rank's rows, and may be empty. */
PGW_CHECKED pgw_status pgw_choose_rows(pgw_dataset *dataset, const pgw_view_options *options,
                                       pgw_row_choice **chosen, pgw_error *error);

#endif
