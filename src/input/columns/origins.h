/* Choosing the origins that keep a feature's large values apart; see precision.h. */
#ifndef PGW_INPUT_COLUMNS_ORIGINS_H
#define PGW_INPUT_COLUMNS_ORIGINS_H

#include "input/columns/precision.h"

#include <pagewood/dataset.h>

/*
 * Collective. Makes the lists of large values those of all ranks, and tells whether any feature may
 * need an origin.
 */
PGW_CHECKED pgw_status pgw_survey_origins(pgw_precision *precision, const pgw_schema *schema,
                                          bool *any, pgw_error *error);

/*
 * Then chooses them, given the cuts of the values as they were rounded, and sets `chosen[feature]`
 * for those that gain one. Refuses a feature whose values no one origin can keep apart.
 */
PGW_CHECKED pgw_status pgw_choose_origins(pgw_precision *precision, const pgw_schema *schema,
                                          const pgw_cuts *cuts, bool *chosen, pgw_error *error);

/* For rows that join a cache, whose origins are settled: warns of values that have merged. */
void pgw_warn_of_lacking_origins(const pgw_precision *precision, const pgw_schema *schema);

/* Where values were too many to list, and so got no origin, their cuts show what that has cost. */
void pgw_warn_of_crowded_cuts(const pgw_schema *schema, const pgw_cuts *cuts);

#endif
