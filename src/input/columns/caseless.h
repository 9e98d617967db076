/* Finding names without regard to case. */
#ifndef PGW_INPUT_COLUMNS_CASELESS_H
#define PGW_INPUT_COLUMNS_CASELESS_H

#include "base/names.h"
#include "input/source/text.h"

static inline pgw_span pgw_name_span(const pgw_names *names, uint32_t number)
{
    return (pgw_span){pgw_names_get(names, number), pgw_names_length(names, number)};
}

/* Gives the names' numbers in the order of pgw_compare_caseless. The caller frees them. */
PGW_CHECKED pgw_status pgw_caseless_order(pgw_engine *engine, const pgw_names *names,
                                          uint32_t **order, pgw_error *error);

/* The number of the only name that equals `name` but for case, or UINT32_MAX. */
uint32_t pgw_caseless_find(const pgw_names *names, const uint32_t *order, pgw_span name);

/* Among more than this, some names are bound to look alike. */
#define PGW_ALIKE_NAMES_MAX 1000

/*
 * Gives the numbers of two names that differ only in case, in a final period, or in how their
 * letters are encoded or accented. They are equal if there are no such names.
 */
PGW_CHECKED pgw_status pgw_find_alike_names(pgw_engine *engine, const pgw_names *names,
                                            uint32_t pair[2], pgw_error *error);

#endif
