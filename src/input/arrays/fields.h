/* The metadata of one batch, found by name and checked for shape. */
#ifndef PGW_INPUT_ARRAYS_FIELDS_H
#define PGW_INPUT_ARRAYS_FIELDS_H

#include "input/arrays/numbers.h"
#include "input/columns/batch.h"

typedef enum pgw_field_role {
    PGW_ROLE_LABEL,
    PGW_ROLE_WEIGHT,
    PGW_ROLE_BASE_MARGIN,
    PGW_ROLE_LOWER_BOUND,
    PGW_ROLE_UPPER_BOUND,
    PGW_ROLE_QID,
    PGW_ROLE_GROUP,
    PGW_ROLE_GROUP_WEIGHT,
    PGW_ROLE_FEATURE_WEIGHTS,
    PGW_FIELD_ROLES,
} pgw_field_role;

/* The roles before this one have floats for each row. */
#define PGW_FLOAT_ROLES PGW_ROLE_QID

typedef struct pgw_fields {
    uint64_t number; /* of the batch */
    uint64_t rows;
    uint32_t given; /* a bit for each role */
    uint64_t counts[PGW_FIELD_ROLES];
    pgw_matrix values[PGW_FIELD_ROLES]; /* of no columns, for a field that is absent */

    /* Unless its bytes are NULL, "qid" has one id for each run of rows, and this its first row. */
    pgw_array run_starts;

    /* Known for the fields that go by group or by feature, if they were on a device. */
    pgw_range ranges[PGW_FIELD_ROLES];
} pgw_fields;

static inline bool pgw_fields_have(const pgw_fields *fields, pgw_field_role role)
{
    return fields->given >> role & 1;
}

const char *pgw_field_role_name(pgw_field_role role);

/*
 * Checks names, types, widths, and the lengths of fields that go by row. `earlier` has the roles
 * that earlier batches gave, which some of this one's may exclude.
 */
PGW_CHECKED pgw_status pgw_fields_find(const pgw_batch *batch, uint64_t number, uint32_t earlier,
                                       pgw_fields *fields, pgw_error *error);

/* Refuses a field that has not one value for each of `count` `things`: "rows". */
PGW_CHECKED pgw_status pgw_fields_check_count(const pgw_fields *fields, pgw_field_role role,
                                              uint64_t count, const char *things, pgw_error *error);

#endif
