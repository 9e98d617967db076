/*
 * What training does to each row. vector_rows.c is compiled once for each instruction set, and
 * gives the same bits in all.
 */
#ifndef PGW_BOOST_ROWS_ROWS_H
#define PGW_BOOST_ROWS_ROWS_H

#include "math/hash.h"
#include "model/model.h"
#include "objective/row_state.h"

#include <pagewood/kernels.h>

#define PGW_IMPORTANCE_SHIFT 18 /* leaves a float's exponent and 5 bits more */
#define PGW_IMPORTANCE_BUCKETS (1 << (31 - PGW_IMPORTANCE_SHIFT))

/* Size class i begins at 2^(i - PGW_EXPONENTS / 2), and class 0 is for 0. */
#define PGW_EXPONENTS 1024
#define PGW_SIZE_COUNTS 2048 /* of gradients by class, and then of hessians */

/* An exact sum of doubles, each rounded to 17 bits: limb i counts units of 2^(2 i - 272). */
#define PGW_SUM_LIMBS 256

/* Of being drawn: `share`, and unless `threshold` is 0, a row's importance over that besides. */
typedef struct pgw_chances {
    uint64_t seed; /* with it, this rank's rows draw what they would among all ranks' rows */
    float share;
    float threshold;
} pgw_chances;

typedef struct pgw_row_kernels {
    /* The pairs of up to PGW_GRADIENT_ROWS rising rows. */
    void (*pairs)(const pgw_loss *loss, const pgw_rows *rows, uint32_t output,
                  const uint32_t *numbers, uint32_t count, pgw_pair *pairs);
    /* How much each row matters to gradient-based sampling. */
    void (*importances)(const pgw_loss *loss, const pgw_rows *rows, double hessian_part,
                        float *importances);
    void (*normalize)(const pgw_rows *rows, uint32_t outputs);
    /* targets[row] = table[node of row], or PGW_NONE where `sample` is not NULL and has a 0. */
    void (*look_up)(const void *nodes, uint32_t node_bytes, uint32_t count, const uint32_t *table,
                    uint32_t size, const float *sample, uint32_t *targets);
    void (*add_leaves)(const void *nodes, uint32_t node_bytes, uint32_t count, const float *values,
                       uint32_t size, float *margins);
    /* Turns the rows' importances into the factors of their weights, 0 for those not drawn. */
    void (*draw)(const pgw_page *page, pgw_chances chances, float *factors);
    /* Fills in the stored gradients of an objective that makes them row by row. */
    void (*store)(const pgw_loss *loss, const pgw_rows *rows);
    /* The rows' votes on the scales; above 0 if they are too coarse. */
    pgw_pair (*vote)(const pgw_loss *loss, const pgw_rows *rows, uint32_t output);
    /* Adds the rows to PGW_SIZE_COUNTS counts. */
    void (*count_exponents)(const pgw_loss *loss, const pgw_rows *rows, uint32_t output,
                            uint64_t *counts);
} pgw_row_kernels;

extern const pgw_row_kernels pgw_rows_plain, pgw_rows_avx2, pgw_rows_avx512;

#endif
