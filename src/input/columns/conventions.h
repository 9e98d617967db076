/*
 * What later rows must share with the training rows, and cannot show by themselves. It is kept as a
 * text in the schema, and so in caches and models, with one convention on each line:
 *
 *     missing TOKEN          the user's tokens, which later rows have without being told
 *     not-missing TOKEN
 *     grouping-points        1.234 stood for a thousand and more, so it is no fraction by default
 *     plus-labels            a label was written +1, as predicted classes then are
 *     untold-durations       of a model of format 1, any of whose numbers may have been durations
 *     lower-bound NAME       the column that had this role; base-margin has a line for each output
 *     upper-bound NAME
 *     base-margin NAME
 *     qid NAME
 *     dates FEATURE          the feature, by number, had values of this type
 *     times FEATURE
 *     durations FEATURE
 *     text FEATURE           its categories look like integers, but a typed source had text
 *     origin FEATURE NUMBER  see pgw_schema_origin
 *
 * A line that is not understood is passed over.
 */
#ifndef PGW_INPUT_COLUMNS_CONVENTIONS_H
#define PGW_INPUT_COLUMNS_CONVENTIONS_H

#include "input/columns/cells.h"
#include "input/columns/roles.h"
#include "pages/schema.h"

typedef struct pgw_feature_convention {
    pgw_cell_type type; /* temporal, names, or unknown */
    double origin;
} pgw_feature_convention;

/* Zeroed is empty. */
typedef struct pgw_conventions {
    pgw_missing missing;
    bool grouping_points;
    bool plus_labels;
    bool untold_durations;
    pgw_names roles[PGW_ROLES]; /* the label's and the weight's are the schema's own members */
    pgw_feature_convention *features;
    uint32_t feature_count; /* up to the last that has any */
} pgw_conventions;

static inline pgw_feature_convention pgw_convention_of(const pgw_conventions *conventions,
                                                       uint32_t feature)
{
    return feature < conventions->feature_count ? conventions->features[feature]
                                                : (pgw_feature_convention){0};
}

PGW_CHECKED pgw_status pgw_conventions_set(pgw_engine *engine, pgw_conventions *conventions,
                                           uint32_t feature, pgw_feature_convention convention,
                                           pgw_error *error);

/*
 * Adds those of a schema, which may be NULL; its missing numbers only `with_numbers`. The result
 * must be cleared even after a failure.
 */
PGW_CHECKED pgw_status pgw_conventions_load(pgw_engine *engine, const pgw_schema *schema,
                                            bool with_numbers, pgw_conventions *conventions,
                                            pgw_error *error);
PGW_CHECKED pgw_status pgw_conventions_store(const pgw_conventions *conventions, pgw_schema *schema,
                                             pgw_error *error);
void pgw_conventions_clear(pgw_conventions *conventions);

/* Gives `into`, which has the flagged features of `from`, the conventions that concern it. */
PGW_CHECKED pgw_status pgw_conventions_select(const pgw_schema *from, const bool *features,
                                              pgw_schema *into, pgw_error *error);

/* Gives the features of `into` that have had no `entries` the types that they have in `from`. */
PGW_CHECKED pgw_status pgw_conventions_fill_types(const pgw_schema *from, const uint64_t *entries,
                                                  pgw_schema *into, pgw_error *error);

/* For a role whose values no longer come from the column that first gave them. */
PGW_CHECKED pgw_status pgw_conventions_forget(pgw_schema *schema, uint32_t role, pgw_error *error);

/* Continues a hash with the schema's origins. Without any, it gives the seed. */
uint64_t pgw_hash_origins(const pgw_schema *schema, uint64_t seed);

#endif
