/*
 * The leaves of a counter, and the loop of its first pass, which is most of a build's arithmetic.
 * vector_leaves.c is compiled once for each instruction set, and a device finds the same leaves.
 */
#ifndef PGW_SKETCH_LEAVES_H
#define PGW_SKETCH_LEAVES_H

#include "sketch/buckets.h"

#include <math.h>

#define PGW_PREFIX_BITS 12 /* in the first pass: sign, exponent and three more */
#define PGW_PREFIXES (1U << PGW_PREFIX_BITS)
#define PGW_SUFFIX_BITS (32 - PGW_PREFIX_BITS)
#define PGW_SHIFT_BITS 5

typedef struct pgw_leaf {
    uint64_t weight;
    uint32_t inverse_min_key; /* so that zeros are an empty leaf */
    uint32_t max_key;
} pgw_leaf;

PGW_ANYWHERE int pgw_stored_exponent(float weight)
{
    uint32_t bits;

    memcpy(&bits, &weight, sizeof bits);
    return (int)MAX(bits >> 23 & 0xff, 1);
}

/* A weight too small to show beside the largest still counts for something; only 0 does not. */
PGW_ANYWHERE pgw_weight pgw_integer_weight(float weight, int top_exponent)
{
    int shift = PGW_WEIGHT_TOP_BIT - 23 - (top_exponent - pgw_stored_exponent(weight));
    uint32_t bits;

    memcpy(&bits, &weight, sizeof bits);

    uint32_t significand = (bits & 0x7fffff) | (bits & 0x7f800000 ? 0x800000 : 0);

    if (shift >= 0)
        return (pgw_weight)significand << shift;
    return MAX(significand >> MIN(-shift, 31), significand != 0);
}

/* The key 0 belongs to no finite value: it is below every range, and alone in its prefix. */
static inline uint32_t pgw_key_or_zero(float value)
{
    return isnan(value) ? 0 : pgw_key_of(value);
}

/* A prefix's shape is its first leaf, and the shift that takes a suffix to a leaf from there. */
PGW_ANYWHERE uint32_t pgw_leaf_in_shape(uint32_t shape, uint32_t key)
{
    return (shape >> PGW_SHIFT_BITS) +
           (key % (1U << PGW_SUFFIX_BITS) >> shape % (1U << PGW_SHIFT_BITS));
}

/* Its keys fall in the leaves first_leaf + (key >> shift), with first_leaf wrapped to suit. */
typedef struct pgw_key_range {
    uint32_t min_key;
    uint32_t max_key;
    uint32_t shift;
    uint32_t first_leaf;
} pgw_key_range;

/* The first range in (low, high] that reaches `key`, or `high`. */
PGW_ANYWHERE uint32_t pgw_search_ranges(const pgw_key_range *ranges, uint32_t low, uint32_t high,
                                        uint32_t key)
{
    while (low + 1 < high) {
        uint32_t middle = low + (high - low) / 2;

        if (ranges[middle].max_key < key)
            low = middle;
        else
            high = middle;
    }
    return high;
}

/* A key's leaf in a later pass, or `outside`. `route` has the first range to reach each prefix. */
PGW_ANYWHERE uint32_t pgw_leaf_in_ranges(const pgw_key_range *ranges, const uint32_t *route,
                                         uint32_t route_shift, uint32_t key, uint32_t outside)
{
    uint32_t prefix =
        MIN((key >> route_shift) - (ranges->min_key >> route_shift), PGW_PREFIXES - 1);
    const pgw_key_range *range = &ranges[route[prefix]];

    if (__builtin_expect(key > range->max_key, 0))
        range = &ranges[pgw_search_ranges(ranges, route[prefix], route[prefix + 1], key)];

    uint32_t inside = -(uint32_t)(key - range->min_key <= range->max_key - range->min_key);

    return ((range->first_leaf + (key >> range->shift)) & inside) | (outside & ~inside);
}

static inline void pgw_leaf_add(pgw_leaf *leaf, uint32_t key, uint64_t weight)
{
    leaf->weight += weight;
    leaf->inverse_min_key = MAX(leaf->inverse_min_key, ~key);
    leaf->max_key = MAX(leaf->max_key, key);
}

/* Adds values of weight 1 to the leaves that the shapes of their prefixes give. */
typedef void pgw_count_kernel(const uint32_t *shapes, const float *values, size_t count,
                              pgw_leaf *leaves);

pgw_count_kernel pgw_count_plain, pgw_count_avx2, pgw_count_avx512;

#endif
