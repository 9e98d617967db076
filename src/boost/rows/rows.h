/*
 * What training does to each row. vector_rows.c is compiled once for each instruction set, and
 * gives the same bits in all.
 */
#ifndef PGW_BOOST_ROWS_H
#define PGW_BOOST_ROWS_H

#include "model/model.h"

#include <pagewood/kernels.h>

/* The row states of a pass. */
enum {
    PGW_STATE_MARGINS,
    PGW_STATE_NODES,
    PGW_STATE_GRADIENTS /* every output's gradients, and then their hessians */
};

#define PGW_IMPORTANCE_SHIFT 18 /* leaves a float's exponent and 5 bits more */
#define PGW_IMPORTANCE_BUCKETS (1 << (31 - PGW_IMPORTANCE_SHIFT))

/* Size class i begins at 2^(i - PGW_EXPONENTS / 2), and class 0 is for 0. */
#define PGW_EXPONENTS 1024
#define PGW_SIZE_COUNTS 2048 /* of gradients by class, and then of hessians */

PGW_ANYWHERE uint64_t pgw_padded(uint64_t rows)
{
    return (rows + 63) / 64 * 64;
}

/* A page's rows, as training sees them. Each output has its own array, `stride` rows apart. */
typedef struct pgw_rows {
    const pgw_page *page;
    size_t stride;
    const float *labels;
    const float *weights; /* NULL: all are 1 */
    bool thinned;         /* the weights are the round's sample: a row with 0 is left out */
    float *margins;
    uint8_t *nodes;
    float *peaks;     /* for softmax: each row's highest margin, */
    float *sums;      /* and its sum of exp(margin - peak) */
    float *gradients; /* these two only for PGW_STORED_PAIRS, which need no labels or margins */
    float *hessians;
} pgw_rows;

/* What a pass does to come by a row's pair. */
typedef enum pgw_formula {
    PGW_SQUARED_PAIRS,
    PGW_LOGISTIC_PAIRS,
    PGW_SCALED_PAIRS, /* logistic, with a scale_pos_weight */
    PGW_SOFTMAX_PAIRS,
    PGW_STORED_PAIRS, /* see stored.c */
} pgw_formula;

/* How gradients are made. The scales are the powers of two that put them in fixed point. */
typedef struct pgw_loss {
    pgw_objective objective;
    pgw_formula formula;
    pgw_objective_parameters parameters;
    uint32_t outputs;
    double grad_scale;
    double hess_scale;
    double coarse_below; /* in fixed point; see scales.c */
} pgw_loss;

typedef struct pgw_row_kernels {
    /* The pairs of up to PGW_GRADIENT_ROWS rising rows. */
    void (*pairs)(const pgw_loss *loss, const pgw_rows *rows, uint32_t output,
                  const uint32_t *numbers, uint32_t count, pgw_pair *pairs);
    /* How much each row matters to gradient-based sampling. */
    void (*importances)(const pgw_loss *loss, const pgw_rows *rows, float *importances);
    void (*normalize)(const pgw_rows *rows, uint32_t outputs);
    /* targets[row] = table[node of row], or PGW_NONE where `sample` is not NULL and has a 0. */
    void (*look_up)(const void *nodes, uint32_t node_bytes, uint32_t count, const uint32_t *table,
                    const float *sample, uint32_t *targets);
    void (*add_leaves)(const void *nodes, uint32_t node_bytes, uint32_t count, const float *values,
                       float *margins);
    /*
     * Draws rows, each with a chance of `share`, or else of its importance (which `sample` holds
     * on entry) over `threshold`. Writes their weights in the sample.
     */
    void (*draw)(const pgw_rows *rows, uint64_t seed, float share, float threshold, float *sample);
    /* Fills in the stored gradients of count:poisson or survival:aft. */
    void (*store)(const pgw_loss *loss, const pgw_rows *rows);
    /* The rows' votes on the scales; above 0 if they are too coarse. */
    pgw_pair (*vote)(const pgw_loss *loss, const pgw_rows *rows, uint32_t output);
    /* Adds the rows to PGW_SIZE_COUNTS counts. */
    void (*count_exponents)(const pgw_loss *loss, const pgw_rows *rows, uint32_t output,
                            uint64_t *counts);
} pgw_row_kernels;

extern const pgw_row_kernels pgw_rows_plain, pgw_rows_avx2, pgw_rows_avx512;

/* A bijection that spreads every bit of its input over its output. */
PGW_ANYWHERE uint64_t pgw_scramble(uint64_t x)
{
    x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
    x = (x ^ x >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ x >> 32;
}

/* The seed whose uses are those of `seed` from number `count` on. */
PGW_ANYWHERE uint64_t pgw_skip(uint64_t seed, uint64_t count)
{
    return seed + count * UINT64_C(0x9e3779b97f4a7c15);
}

/* A random number for one use, `number`, of a seed. */
PGW_ANYWHERE uint64_t pgw_derive(uint64_t seed, uint64_t number)
{
    return pgw_scramble(pgw_skip(seed, number + 1));
}

/* What a float adds to a hash: its bits, with both zeros alike. */
PGW_ANYWHERE uint32_t pgw_float_key(float value)
{
    uint32_t bits;

    value += 0.0F;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

#endif
