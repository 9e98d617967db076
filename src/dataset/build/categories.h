/* From the names that a source showed, in the order met, to the dataset's codes. */
#ifndef PGW_DATASET_BUILD_CATEGORIES_H
#define PGW_DATASET_BUILD_CATEGORIES_H

#include "dataset/table/recoding.h"

typedef struct pgw_settling {
    /* Whose codes the names get; NULL: the found ones, sorted in place. */
    const pgw_schema *expected;
    bool fills;          /* a feature that has no categories in `expected` gains those found */
    bool strict_classes; /* a class that `expected` lacks is an error, not a missing label */
    bool is_text;        /* the names are as a file spelled them; see spellings.h */
    bool keeps_zeros;    /* likewise */
} pgw_settling;

bool pgw_leaves_categories_open(const pgw_schema *schema);

/* Completes the recodings of the names as `found`. */
PGW_CHECKED pgw_status pgw_settle_categories(pgw_schema *found, pgw_settling how,
                                             pgw_recodings *features, pgw_recodings *classes,
                                             pgw_error *error);
/* Brings the features' recodings up to date, while names are still being found. */
PGW_CHECKED pgw_status pgw_match_categories(const pgw_schema *found, const pgw_schema *expected,
                                            pgw_recodings *features, pgw_error *error);

/* Gives the names that `schema` lacks its next codes, in sorted order. */
PGW_CHECKED pgw_status pgw_extend_categories(pgw_schema *schema, const pgw_schema *found,
                                             pgw_settling how, pgw_error *error);
/* Renumbers names in the order in which a build gives them codes. */
PGW_CHECKED pgw_status pgw_sort_names(pgw_engine *engine, pgw_names *names, pgw_error *error);

#endif
