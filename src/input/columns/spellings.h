/*
 * One category under several spellings. Writers disagree: 7 and 7.0, True and true, a name with and
 * without the spaces around it. And a typed column has no spelling at all, so its 1234 must find
 * the "01234" of a file, and its timestamps their dates. A name that is spelled as a known one is
 * always that one.
 */
#ifndef PGW_INPUT_COLUMNS_SPELLINGS_H
#define PGW_INPUT_COLUMNS_SPELLINGS_H

#include "input/source/text.h"
#include "pages/schema.h"

/* Finds names among the categories of one feature. The caller sets the first group of members. */
typedef struct pgw_category_finder {
    pgw_engine *engine;
    const pgw_schema *schema;
    uint32_t feature;
    bool keeps_zeros; /* "007" and "1.10" are then other names than 7 and 1.1 */

    /* Made when a name is first not found as it is spelled. */
    bool has_aliases;
    pgw_names aliases; /* the plainest spellings of known names that are spelled otherwise */
    uint32_t *codes;   /* for each alias; PGW_NONE if several names have it */
} pgw_category_finder;

/* Gives PGW_NONE for a name that the feature lacks. */
PGW_CHECKED pgw_status pgw_find_category(pgw_category_finder *finder, pgw_span name, uint32_t *code,
                                         pgw_error *error);
void pgw_category_finder_clear(pgw_category_finder *finder);

/* Whether a finder that keeps no zeros would find the class. It takes no memory, so any thread may
 * ask. */
bool pgw_has_class(const pgw_schema *schema, pgw_span name);

/*
 * Gives the names that a build keeps of those that a source showed, and each one's number among
 * them. Where all are numbers, 7.0 becomes 7, as it would be in a typed column. Where both occur,
 * they are one if `merges`, as in shards of which only some have gaps. `kept` starts zeroed, and
 * stays so if all names are kept as they are.
 */
PGW_CHECKED pgw_status pgw_respell_categories(pgw_engine *engine, const pgw_names *names,
                                              bool merges, pgw_names *kept, float *numbers,
                                              pgw_error *error);

#endif
