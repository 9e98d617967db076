/*
 * The floats that a column's values became, with what rounding took from each.
 *
 * A list that outgrows its capacity is thinned to a sample of the floats, which only serves to
 * count them, and one that outgrows it again is dropped. The sample goes by a float's hash, so the
 * state follows from the set of the values, and from neither their order nor how they were divided.
 */
#ifndef PGW_INPUT_COLUMNS_ROUNDINGS_H
#define PGW_INPUT_COLUMNS_ROUNDINGS_H

#include "base/engine.h"
#include "input/columns/numbers.h"

typedef struct pgw_rounding {
    float value;
    uint64_t rows;
    double least; /* of the remainders; above `most` if none is known */
    double most;
} pgw_rounding;

typedef enum pgw_list_state {
    PGW_LIST_WHOLE,
    PGW_LIST_THINNED,
    PGW_LIST_DROPPED,
} pgw_list_state;

/* Zeroed is empty. */
typedef struct pgw_roundings {
    pgw_rounding *list; /* rising */
    uint32_t count;
    pgw_list_state state;

    /* Of all that was added. */
    bool has_values;
    bool has_remainders;
    bool has_fractions;
    float least;
    float most;
} pgw_roundings;

#define PGW_ROUNDING_OF(number, rows)                                                              \
    (&(pgw_rounding){(number).value, rows, (number).remainder, (number).remainder})

/* The entry of a float, or NULL. */
pgw_rounding *pgw_roundings_find(const pgw_roundings *self, float value);

PGW_CHECKED pgw_status pgw_roundings_add(pgw_engine *engine, pgw_roundings *self, uint32_t capacity,
                                         const pgw_rounding *entry, pgw_error *error);
PGW_CHECKED pgw_status pgw_roundings_merge(pgw_engine *engine, pgw_roundings *self,
                                           uint32_t capacity, const pgw_roundings *other,
                                           pgw_error *error);

/* Collective. Gives every rank the merger of all. */
PGW_CHECKED pgw_status pgw_roundings_pool(pgw_engine *engine, pgw_roundings *self,
                                          uint32_t capacity, pgw_error *error);
void pgw_roundings_clear(pgw_roundings *self);

#endif
