/*
 * From the names that a source showed, in the order met, to the dataset's codes. Files and Arrow
 * streams give names, whose codes are known only when all have been read.
 */
#ifndef PGW_DATASET_BUILD_CATEGORIES_H
#define PGW_DATASET_BUILD_CATEGORIES_H

#include "dataset/table/dataset.h"

/*
 * Settles `*schema`, which may be NULL so far, and gives the recodings of the names as `found` to
 * `features` and to the labels' pages, if there are any. `appended_to` may be NULL.
 */
PGW_CHECKED pgw_status pgw_settle_names(const pgw_build_options *options,
                                        const pgw_dataset *appended_to, pgw_schema *found,
                                        bool is_text, pgw_schema **schema, pgw_recodings *features,
                                        pgw_page_set *labels, pgw_error *error);
/* Brings the features' recodings up to date, while names are still being found. */
PGW_CHECKED pgw_status pgw_match_categories(const pgw_schema *found, const pgw_schema *expected,
                                            pgw_recodings *features, pgw_error *error);

/* Renumbers names in the order in which a build gives them codes. */
PGW_CHECKED pgw_status pgw_sort_names(pgw_engine *engine, pgw_names *names, pgw_error *error);

#endif
