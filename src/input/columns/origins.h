/* Choosing the origins that keep a feature's large values apart; see precision.h. */
#ifndef PGW_INPUT_COLUMNS_ORIGINS_H
#define PGW_INPUT_COLUMNS_ORIGINS_H

#include "input/columns/precision.h"

#include <pagewood/dataset.h>

/* What the choice knows besides the lists. */
typedef struct pgw_origin_facts {
    const pgw_schema *schema;
    const pgw_cuts *cuts;    /* of the values as they were rounded */
    const uint64_t *entries; /* by feature, of all ranks */
    bool extends;            /* the rows join those of a cache, or train on from a model */

    /* Of a cache that they join, whose values can no longer be shifted; otherwise NULL. */
    const uint64_t *old_entries;
    const pgw_cuts *old_cuts; /* NULL too if most of its rows came after them */
} pgw_origin_facts;

/*
 * Collective. Makes the lists of large values those of all ranks, and tells whether any feature may
 * need an origin.
 */
PGW_CHECKED pgw_status pgw_survey_origins(pgw_precision *precision, const pgw_schema *schema,
                                          bool *any, pgw_error *error);

/*
 * Collective. Then chooses them, and sets `chosen[feature]` for those that gain one. Refuses a
 * feature whose values no one origin can keep apart, or that needs another than it is bound to.
 */
PGW_CHECKED pgw_status pgw_choose_origins(pgw_precision *precision, const pgw_origin_facts *facts,
                                          bool *chosen, pgw_error *error);

/* For cuts that show a merge where there were too many floats to keep their remainders. */
void pgw_warn_of_crowded_cuts(const pgw_schema *schema, const pgw_cuts *cuts);

#endif
