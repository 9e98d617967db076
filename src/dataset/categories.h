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
    pgw_recoding *list; /* by rising feature */
} pgw_recodings;

/*
 * Makes the recodings of the names as `found`, to those of `expected` if there is one. Otherwise
 * they are to the sorted names, which `found` then holds.
 */
PGW_CHECKED pgw_status pgw_settle_categories(pgw_schema *found, const pgw_schema *expected,
                                             bool strict_classes, pgw_recodings *features,
                                             pgw_recodings *classes, pgw_error *error);
void pgw_recodings_clear(pgw_recodings *recodings);

/* Both work in place, and return false if a value is no name's number. */
bool pgw_recode_value(const pgw_recoding *recoding, float *value);
bool pgw_recode_page(const pgw_recodings *recodings, const pgw_sparse *page, uint32_t rows);

/* Covers the names of features and of categories. */
uint64_t pgw_hash_names(const pgw_schema *schema, uint64_t seed);

#endif
