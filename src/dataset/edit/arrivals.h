/*
 * Which files an append adds. A folder that is given again has the cache's old files among the new
 * ones. Passing over those is right only while the rest are as they were: the rows of a file that
 * was corrected, or merged into another, would come twice.
 */
#ifndef PGW_DATASET_EDIT_ARRIVALS_H
#define PGW_DATASET_EDIT_ARRIVALS_H

#include <pagewood/dataset.h>

/*
 * Gives those of the inputs' files that `old` lacks, which may be none, in a list that
 * ends with NULL. The caller frees it, even after a failure. `origins` is as in the options.
 */
PGW_CHECKED pgw_status pgw_find_arrivals(pgw_dataset *old, const char *const *inputs,
                                         const char *const *origins, const char ***arrivals,
                                         pgw_error *error);

#endif
