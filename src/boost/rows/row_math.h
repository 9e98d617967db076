/* What becomes of a row's derivatives, for both the CPU's loops and the device's kernels. */
#ifndef PGW_BOOST_ROWS_ROW_MATH_H
#define PGW_BOOST_ROWS_ROW_MATH_H

#include "objective/gradients.h"
#include "rows/rows.h"

#include <float.h>
#include <math.h>

#define HESSIAN_IMPORTANCE 0.1 /* beside the gradient's square, as in XGBoost */

/* The bits of a float's size, which order as the sizes do. */
PGW_KERNEL_INLINE uint32_t size_bits(float value)
{
    return pgw_float_key(value) & INT32_MAX;
}

PGW_KERNEL_INLINE uint64_t bits_of(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Rounds a value below 2^63 by leaving each half in the low bits of a sum, which vectorises. */
PGW_KERNEL_INLINE int64_t to_integer(double value)
{
    double high = value + 0x1.8p84;
    double low = value - (high - 0x1.8p84) + 0x1.8p52;

    return (int64_t)((bits_of(high) << 32) + bits_of(low) - bits_of(0x1.8p52));
}

PGW_KERNEL_INLINE pgw_pair to_fixed_point(const pgw_loss *loss, pgw_derivatives d)
{
    pgw_pair pair = {to_integer(d.grad * loss->grad_scale), to_integer(d.hess * loss->hess_scale)};
    int64_t mask = loss->count_mask;

    pair.hess = ((pair.hess + mask) & ~mask) + (mask & (pair.hess > 0));
    return pair;
}

/* Of a size in fixed point. Votes add up to more than 0 if over a quarter are for "too coarse". */
PGW_KERNEL_INLINE int64_t vote(double size, double coarse_below)
{
    return size >= coarse_below ? -1 : size > 0 ? 3 : 0;
}

PGW_KERNEL_INLINE pgw_pair votes_of(const pgw_loss *loss, pgw_derivatives d)
{
    pgw_pair votes = {vote(fabs(d.grad) * loss->grad_scale, loss->coarse_below),
                      vote(d.hess * loss->hess_scale, loss->coarse_below)};

    return votes;
}

/* Of a product of up to three floats, so every class but 0 is far from the ends. */
PGW_KERNEL_INLINE uint32_t size_class(double value)
{
    return value == 0
               ? 0
               : (uint32_t)((bits_of(value) >> 52) - 1023 + PGW_EXPONENTS / 2) % PGW_EXPONENTS;
}

/* What a weight, or its product with the root of a float, adds to one of PGW_SUM_LIMBS. */
typedef struct pgw_limb_term {
    uint32_t limb;
    uint32_t units; /* at most 2^18 */
} pgw_limb_term;

PGW_KERNEL_INLINE pgw_limb_term limb_term(double value)
{
    uint32_t place = (uint32_t)(bits_of(value) >> 52) - 1023 + PGW_SUM_LIMBS;
    uint32_t digits = ((uint32_t)(bits_of(value) >> 35) % (1U << 17) + (1U << 17) + 1) / 2;

    return (pgw_limb_term){place / 2 % PGW_SUM_LIMBS, value > 0 ? digits << place % 2 : 0};
}

/* Of a row's weight times the root of its residual; without `margins`, of its weight alone. */
PGW_KERNEL_INLINE pgw_limb_term residual_term(const float *margins, const float *labels,
                                              const float *weights, size_t row)
{
    float size = margins ? fabsf(margins[row] - labels[row]) : 1;

    return limb_term((weights ? weights[row] : 1.0) * sqrtf(size < FLT_MAX ? size : FLT_MAX));
}

/* How much a row matters to gradient-based sampling, with one more of its outputs. */
PGW_KERNEL_INLINE float add_importance(float importance, pgw_derivatives d, double hessian_part)
{
    double sum =
        sqrt((double)importance * importance + d.grad * d.grad + hessian_part * d.hess * d.hess);

    return (float)(sum < FLT_MAX ? sum : FLT_MAX);
}

/* A row's weight in the sample, before its own; see pgw_row_kernels.draw. */
PGW_KERNEL_INLINE float draw_row(pgw_chances chances, uint64_t row, float importance)
{
    bool by_importance = chances.threshold > 0;
    float uniform = ((float)(int32_t)(pgw_derive(chances.seed, row) >> 41) + 0.5F) * 0x1p-23F;
    float earned = importance / (by_importance ? chances.threshold : 1);
    float chance = chances.share + (by_importance ? earned : 0);
    /* A row that was kept despite a low chance stands for those that were not. */
    float factor = by_importance && chance < 1 ? 1 / chance : 1;

    return uniform < chance ? factor : 0;
}

/* By pgw_tree_chances. */
PGW_KERNEL_INLINE bool tree_skips_row(pgw_chances chances, uint64_t row)
{
    return chances.share < 1 && draw_row(chances, row, 0) == 0;
}

PGW_KERNEL_INLINE float weigh_drawn(float drawn, float weight)
{
    return drawn * weight < FLT_MAX ? drawn * weight : FLT_MAX;
}

#endif
