/* Category names and codes, as pages and fingerprints depend on them. */
#ifndef PGW_DATASET_TABLE_RECODING_H
#define PGW_DATASET_TABLE_RECODING_H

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

/* Makes entry `at` the dictionary's, with room for its codes. */
PGW_CHECKED pgw_status pgw_recodings_reserve(pgw_engine *engine, pgw_recodings *recodings,
                                             uint32_t at, const pgw_dictionary *dictionary,
                                             pgw_error *error);
/* `copy` starts zeroed, and must be cleared even after a failure. */
PGW_CHECKED pgw_status pgw_recodings_copy(pgw_engine *engine, const pgw_recodings *from,
                                          pgw_recodings *copy, pgw_error *error);
void pgw_recodings_clear(pgw_recodings *recodings);

/* Both work in place, and return false if a value is no name's number. */
bool pgw_recode_value(const pgw_recoding *recoding, float *value);
bool pgw_recode_page(const pgw_recodings *recodings, const pgw_sparse *page, uint32_t rows);

/* Covers the names of features and of categories. */
uint64_t pgw_hash_names(const pgw_schema *schema, uint64_t seed);

#endif
