/* One schema from those that the ranks found in their own rows. */
#ifndef PGW_INPUT_COLUMNS_UNION_H
#define PGW_INPUT_COLUMNS_UNION_H

#include "input/columns/interpreter.h"

/*
 * Collective. Makes an interpreter's counts, types and surveys those of all the rows. It is NULL on
 * a rank that has none. `features` is the number that all have, or 0 if their source has no types.
 */
PGW_CHECKED pgw_status pgw_pool_interpreters(pgw_engine *engine, pgw_interpreter *interpreter,
                                             uint32_t features, pgw_error *error);

/*
 * Collective. Requires the names of the features, label and weight to be those that rank `from`
 * has. A rank whose `*schema` is NULL gets a new one of `features` with those names.
 */
PGW_CHECKED pgw_status pgw_agree_on_columns(pgw_engine *engine, uint32_t from, uint32_t features,
                                            pgw_schema **schema, pgw_error *error);

/* Collective. Gives the schema the conventions that rank `from` has. */
PGW_CHECKED pgw_status pgw_share_conventions(pgw_schema *schema, uint32_t from, pgw_error *error);

/*
 * Collective. Adds all ranks' categories and classes after this rank's own, which keep their
 * numbers. Unless `entries` is NULL, it has each feature's values on this rank, and a column that
 * has any may not be categorical on other ranks alone.
 */
PGW_CHECKED pgw_status pgw_unite_categories(pgw_schema *schema, const uint64_t *entries,
                                            pgw_error *error);

#endif
