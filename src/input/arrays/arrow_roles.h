/* Where the columns of each Arrow stream go, and the schema that they make. */
#ifndef PGW_INPUT_ARRAYS_ARROW_ROLES_H
#define PGW_INPUT_ARRAYS_ARROW_ROLES_H

#include "input/arrays/arrow_array.h"
#include "input/arrays/fields.h"
#include "input/columns/binding.h"

typedef enum pgw_arrow_use {
    PGW_USE_UNDECIDED,
    PGW_USE_NONE,
    PGW_USE_FEATURE,
    PGW_USE_FIELD,
} pgw_arrow_use;

typedef struct pgw_arrow_column {
    pgw_arrow_use use;
    pgw_field_role role; /* of a field */
    uint32_t place;      /* the feature, or the position in the field's width */
    bool categorical;

    pgw_arrow_type type; /* of the values, also where they are in a dictionary */
    bool encoded;
    pgw_arrow_type code_type;
} pgw_arrow_column;

/* Zeroed, but for the first two members, before the first stream. */
typedef struct pgw_arrow_roles {
    pgw_engine *engine;
    const pgw_schema *expected;
    uint64_t streams;
    pgw_schema *schema;
    pgw_names feature_names; /* which the schema lacks if `expected` does */
    bool *typed;             /* for each feature: false while its columns have had the null type */

    /* The current stream. */
    char title[40];
    pgw_binding header;
    pgw_arrow_column *columns;
    uint32_t widths[PGW_FIELD_ROLES];
} pgw_arrow_roles;

/* Makes the stream that has this `schema` the current one. */
PGW_CHECKED pgw_status pgw_arrow_bind(pgw_arrow_roles *roles, const struct ArrowSchema *schema,
                                      const pgw_arrow_options *options, pgw_error *error);
void pgw_arrow_roles_clear(pgw_arrow_roles *roles);

/* The feature, or PGW_LABEL, whose categories a categorical column has. */
static inline uint32_t pgw_arrow_target(const pgw_arrow_column *column)
{
    return column->use == PGW_USE_FEATURE ? column->place : PGW_LABEL;
}

#endif
