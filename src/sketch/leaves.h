/*
 * The leaves of a counter, and the loop of its first pass, which is most of a build's arithmetic.
 * vector_leaves.c is compiled once for each instruction set.
 */
#ifndef PGW_SKETCH_LEAVES_H
#define PGW_SKETCH_LEAVES_H

#include "sketch/buckets.h"

#include <math.h>

#define PGW_PREFIX_BITS 12 /* in the first pass: sign, exponent and three more */
#define PGW_SUFFIX_BITS (32 - PGW_PREFIX_BITS)
#define PGW_SHIFT_BITS 5

typedef struct pgw_leaf {
    uint64_t weight;
    uint32_t inverse_min_key; /* so that zeros are an empty leaf */
    uint32_t max_key;
} pgw_leaf;

/* The key 0 belongs to no finite value: it is below every range, and alone in its prefix. */
static inline uint32_t pgw_key_or_zero(float value)
{
    return isnan(value) ? 0 : pgw_key_of(value);
}

/* A prefix's shape is its first leaf, and the shift that takes a suffix to a leaf from there. */
static inline uint32_t pgw_leaf_in_shape(uint32_t shape, uint32_t key)
{
    return (shape >> PGW_SHIFT_BITS) +
           (key % (1U << PGW_SUFFIX_BITS) >> shape % (1U << PGW_SHIFT_BITS));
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
