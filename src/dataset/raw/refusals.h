/* What is said of rows that a page cannot take. */
#ifndef PGW_DATASET_RAW_REFUSALS_H
#define PGW_DATASET_RAW_REFUSALS_H

#include "input/columns/batch.h"
#include "pages/schema.h"

static inline uint32_t pgw_code_limit(const pgw_dictionary *dictionary)
{
    return dictionary->names.count ? dictionary->count : PGW_CATEGORIES_MAX;
}

#define PGW_NOT_A_CATEGORY "the value is not a category's code"
#define PGW_PAGE_TOO_LARGE "a page would be 2 GiB or more: use fewer page rows"
#define PGW_REPEATED "the row has two values for it"

/* Refuses a row of a batch, or its value of `feature` unless that is PGW_NONE. */
void pgw_describe_bad_row(const pgw_plain_batch *batch, uint64_t row, uint32_t feature,
                          const char *cause, pgw_error *error);
#define PGW_BAD_ROW(...) (pgw_describe_bad_row(__VA_ARGS__), PGW_ERR_INPUT)

#endif
