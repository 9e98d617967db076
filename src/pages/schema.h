/* The inside of a schema, for the layers that fill and store one. */
#ifndef PGW_PAGES_SCHEMA_H
#define PGW_PAGES_SCHEMA_H

#include "base/names.h"

#include <pagewood/schema.h>

typedef struct pgw_dictionary {
    uint32_t feature; /* or PGW_LABEL */
    uint32_t count;   /* of codes */
    pgw_names names;  /* `count` of them, or none where values are their own codes */
} pgw_dictionary;

struct pgw_schema {
    pgw_engine *engine;
    atomic_uint references;
    uint32_t features;
    pgw_names names; /* `features` of them, or none */
    char *label;
    char *weight;
    char *conventions;
    pgw_dictionary *dictionaries; /* by rising feature, so the label's is last */
    uint32_t dictionary_count;
};

PGW_DEFINE_AUTO(pgw_schema_release)

/* NULL for a numeric feature. Valid until another feature is made categorical. */
pgw_dictionary *pgw_schema_dictionary(const pgw_schema *schema, uint32_t feature);

PGW_CHECKED pgw_status pgw_schema_copy(pgw_engine *engine, const pgw_schema *from,
                                       pgw_schema **copy, pgw_error *error);

/* Gives a feature the categories of another schema's dictionary, unless that is NULL. */
PGW_CHECKED pgw_status pgw_schema_copy_categories(pgw_schema *schema, uint32_t feature,
                                                  const pgw_dictionary *from, pgw_error *error);

/* The number that `name` spells in plain decimal, or PGW_NONE if it is not a possible code. */
uint32_t pgw_own_code(const char *name, size_t length);

#endif
