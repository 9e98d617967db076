/* Putting a query group's rows in falling order of some value. Rows that tie keep their order. */
#ifndef PGW_BOOST_SORT_DESCENDING_H
#define PGW_BOOST_SORT_DESCENDING_H

#include "math/hash.h"

#include <stdlib.h>

/* Its high half rises as the value falls, and its low half is `number`. */
static inline uint64_t pgw_falling_key(float value, uint32_t number)
{
    uint32_t bits = pgw_float_key(value);

    return (uint64_t)(bits >> 31 ? bits : bits ^ INT32_MAX) << 32 | number;
}

static inline int pgw_compare_keys(const void *one, const void *other)
{
    uint64_t a = *(const uint64_t *)one;
    uint64_t b = *(const uint64_t *)other;

    return (a > b) - (a < b);
}

/* The C library may take as much memory again. */
static inline void pgw_sort_keys(uint64_t *keys, uint32_t count)
{
    qsort(keys, count, sizeof *keys, pgw_compare_keys);
}

#endif
