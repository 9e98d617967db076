/* Files and Arrow streams give names, whose codes are known only when all have been read. */
#ifndef PGW_DATASET_BUILD_NAMES_H
#define PGW_DATASET_BUILD_NAMES_H

#include "dataset/build/build.h"

/*
 * Gives the dataset its schema and its cuts, if they are known, and its pages the recodings of the
 * names as `found`. Those of features go to `recodings` if there are no raw pages.
 */
PGW_CHECKED pgw_status pgw_settle_names(pgw_build *build, pgw_schema *found, bool is_text,
                                        pgw_recodings *recodings, pgw_error *error);

#endif
