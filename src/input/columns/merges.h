/*
 * Finds features in which float32 makes one value of two. Recent values are kept in a small table,
 * so merges are found where they are frequent or lie close together, and none is found falsely.
 */
#ifndef PGW_INPUT_COLUMNS_MERGES_H
#define PGW_INPUT_COLUMNS_MERGES_H

#include "pages/schema.h"

/* From here on float32 lacks whole numbers, and a single merge is worth a warning. */
#define PGW_LARGE_VALUE 0x1p24F

#define PGW_MERGES_MAX 8 /* features that are warned of */

typedef struct pgw_exact_value {
    uint32_t feature;
    double value;
} pgw_exact_value;

typedef struct pgw_merge {
    uint32_t feature;
    double values[2];
} pgw_merge;

/* Zeroed is empty. */
typedef struct pgw_merges {
    bool off;
    uint32_t count;
    pgw_merge found[PGW_MERGES_MAX];
    pgw_exact_value *recent;
} pgw_merges;

/* Whether the feature's values are still of interest. Threads may ask while none adds. */
static inline bool pgw_merges_watch(const pgw_merges *merges, uint32_t feature)
{
    for (uint32_t i = 0; i < merges->count; i++)
        if (merges->found[i].feature == feature)
            return false;
    return !merges->off && merges->count < PGW_MERGES_MAX;
}

/* Remembers a finite value, and gives in `merge` a pair that differs if it met such a twin. */
PGW_CHECKED pgw_status pgw_merges_compare(pgw_engine *engine, pgw_merges *merges,
                                          pgw_exact_value exact, pgw_merge *merge,
                                          pgw_error *error);

void pgw_merges_add(pgw_merges *merges, pgw_merge merge);

/* Compares a large value, and adds any merge. Values must come in the order of the source. */
PGW_CHECKED pgw_status pgw_merges_see(pgw_engine *engine, pgw_merges *merges, pgw_exact_value exact,
                                      pgw_error *error);

void pgw_merges_warn(const pgw_merges *merges, const pgw_schema *schema);
void pgw_merges_clear(pgw_merges *merges);

#endif
