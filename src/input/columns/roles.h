/* The columns that are not features, and the arrays that hold them for a batch. */
#ifndef PGW_INPUT_COLUMNS_ROLES_H
#define PGW_INPUT_COLUMNS_ROLES_H

#include "input/columns/batch.h"

#include <pagewood/schema.h>

/* A column's target is a feature, a role, or PGW_NONE if it is passed over. Roles count down. */
#define PGW_WEIGHT (PGW_LABEL - 1)
#define PGW_LOWER_BOUND (PGW_LABEL - 2)
#define PGW_UPPER_BOUND (PGW_LABEL - 3)
#define PGW_BASE_MARGIN (PGW_LABEL - 4)
#define PGW_QID (PGW_LABEL - 5)
#define PGW_ROLES 6

static inline uint32_t pgw_role_number(uint32_t role)
{
    return PGW_LABEL - role;
}

/* Slots number the features, and then the roles. */
static inline uint32_t pgw_column_slot(uint32_t features, uint32_t target)
{
    return target < features ? target : features + pgw_role_number(target);
}

/* For messages: "label". */
const char *pgw_role_name(uint32_t role);

/* Zeroed is empty. The array of a role that the rows lack stays NULL. */
typedef struct pgw_role_arrays {
    float *floats[PGW_ROLES - 1];
    uint64_t *qids;
} pgw_role_arrays;

/* Where a value goes, for any role but PGW_QID. `at` is its row, if the role has one column. */
static inline float *pgw_role_value(const pgw_role_arrays *arrays, uint32_t role, uint64_t at)
{
    return &arrays->floats[pgw_role_number(role)][at];
}

/* Makes room for `rows`. `widths` has the number of columns of each role. */
PGW_CHECKED pgw_status pgw_role_arrays_grow(pgw_engine *engine, pgw_role_arrays *arrays,
                                            const uint32_t widths[PGW_ROLES], uint64_t rows,
                                            pgw_error *error);
void pgw_role_arrays_lend(const pgw_role_arrays *arrays, pgw_plain_batch *batch);
void pgw_role_arrays_clear(pgw_role_arrays *arrays);

#endif
