/*
 * What later files must share with the training files, and cannot show by themselves. It is kept as
 * a text in the schema, and so in caches and models, with one convention on each line:
 *
 *     missing TOKEN      the user's tokens, which later files have without being told
 *     not-missing TOKEN
 *     grouping-points    1.234 stood for a thousand and more, so it is not a fraction by default
 *     plus-labels        a label was written +1, as predicted classes then are
 *     dates FEATURE      the feature, by number, was written as dates
 *     times FEATURE
 *
 * A line that is not understood is passed over.
 */
#ifndef PGW_INPUT_COLUMNS_CONVENTIONS_H
#define PGW_INPUT_COLUMNS_CONVENTIONS_H

#include "input/columns/cells.h"

#include <pagewood/files.h>

/* Zeroed is empty. */
typedef struct pgw_conventions {
    const char *
        *missing; /* the options' tokens and the schema's; lists end with NULL, or are NULL */
    const char **not_missing;
    bool grouping_points;
    bool plus_labels;
    uint8_t *types; /* for each feature, a pgw_cell_type if it is dates or times; or NULL */
    char *text;     /* behind the tokens */
} pgw_conventions;

/* `expected` may be NULL. The result must be cleared even after a failure. */
PGW_CHECKED pgw_status pgw_conventions_load(pgw_engine *engine, const pgw_file_options *options,
                                            const pgw_schema *expected,
                                            pgw_conventions *conventions, pgw_error *error);

/* `readings` has one for each feature, or is NULL. */
PGW_CHECKED pgw_status pgw_conventions_store(const pgw_conventions *conventions,
                                             const pgw_reading *readings, pgw_schema *schema,
                                             pgw_error *error);

/* Gives `into`, which has the flagged features of `from`, the conventions that concern it. */
PGW_CHECKED pgw_status pgw_conventions_select(const pgw_schema *from, const bool *features,
                                              pgw_schema *into, pgw_error *error);
void pgw_conventions_clear(pgw_conventions *conventions);

#endif
