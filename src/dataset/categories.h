/* From the names that a source showed, in the order met, to the dataset's codes. */
#ifndef PGW_DATASET_CATEGORIES_H
#define PGW_DATASET_CATEGORIES_H

#include "pages/schema.h"

#include <pagewood/pages.h>

/*
 * Raw pages and labels are written before all of a column's names are known, so they hold the
 * names' numbers in the order met. A recoding turns those into codes as a page comes into memory.
 */
typedef struct pgw_recoding {
    uint32_t feature; /* or PGW_LABEL */
    uint32_t count;
    float *codes; /* NaN for a name that the schema lacks */
} pgw_recoding;

typedef struct pgw_recodings {
    uint32_t count;
    pgw_recoding *list;   /* by rising feature */
    uint64_t plain_pages; /* the last ones, which an append wrote: they hold codes already */
} pgw_recodings;

typedef struct pgw_settling {
    const pgw_schema
        *expected;       /* whose codes the names get; NULL: the found ones, sorted in place */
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

/* `copy` starts zeroed, and must be cleared even after a failure. */
PGW_CHECKED pgw_status pgw_recodings_copy(pgw_engine *engine, const pgw_recodings *from,
                                          pgw_recodings *copy, pgw_error *error);
void pgw_recodings_clear(pgw_recodings *recodings);

/* Gives the names that `schema` lacks its next codes, in sorted order. */
PGW_CHECKED pgw_status pgw_extend_categories(pgw_schema *schema, const pgw_schema *found,
                                             pgw_settling how, pgw_error *error);

/* Renumbers names in the order in which a build gives them codes. */
PGW_CHECKED pgw_status pgw_sort_names(pgw_engine *engine, pgw_names *names, pgw_error *error);

/* Both work in place, and return false if a value is no name's number. */
bool pgw_recode_value(const pgw_recoding *recoding, float *value);
bool pgw_recode_page(const pgw_recodings *recodings, const pgw_sparse *page, uint32_t rows);

/* Covers the names of features and of categories. */
uint64_t pgw_hash_names(const pgw_schema *schema, uint64_t seed);

#endif
