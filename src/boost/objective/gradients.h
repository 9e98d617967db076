/* What is worked out for each row, written once for the CPU's loops and the device's kernels. */
#ifndef PGW_BOOST_GRADIENTS_H
#define PGW_BOOST_GRADIENTS_H

#include "objective/likelihoods.h"
#include "rows/rows.h"

#include <float.h>
#include <math.h>

#define INLINE PGW_ANYWHERE __attribute__((always_inline))
#define HESSIAN_MIN 1e-16F
#define HESSIAN_IMPORTANCE 0.1 /* beside the gradient's square, as in XGBoost */

/* The columns that a gradient depends on, for a run of rows. */
typedef struct inputs {
    const float *margins;
    const float *labels;
    const float *weights;
    const float *peaks;
    const float *sums;
    float output;
    float positive_weight;
    const float *gradients;
    const float *hessians;
} inputs;

INLINE pgw_derivatives derive(pgw_formula formula, bool weighted, const inputs *in, size_t i)
{
    double weight = weighted ? in->weights[i] : 1;

    if (formula == PGW_STORED_PAIRS)
        return (pgw_derivatives){in->gradients[i] * weight, in->hessians[i] * weight};

    float label = in->labels[i];
    float p;
    float hess;

    if (formula == PGW_SQUARED_PAIRS)
        return (pgw_derivatives){((double)in->margins[i] - label) * weight, weight};
    if (formula == PGW_SCALED_PAIRS)
        weight *= label == 1 ? in->positive_weight : 1.0F;
    if (formula != PGW_SOFTMAX_PAIRS) {
        p = pgw_sigmoid(in->margins[i]);
        hess = p * (1 - p);
        label = label > 0 ? label : 0; /* -1 stands for 0 */
    } else {
        p = pgw_exp(in->margins[i] - in->peaks[i]) / in->sums[i];
        hess = 2 * p * (1 - p);
        label = label == in->output ? 1 : 0;
    }
    return (pgw_derivatives){(p - label) * weight,
                             (hess > HESSIAN_MIN ? hess : HESSIAN_MIN) * weight};
}

/* A hessian that is too large by e^max_delta_step keeps the steps short where means are near 0. */
INLINE pgw_derivatives derive_count(float max_delta_step, float count, float margin)
{
    return (pgw_derivatives){pgw_exp(margin) - count, pgw_exp(margin + max_delta_step)};
}

/* The bits of a float's size, which order as the sizes do. */
INLINE uint32_t size_bits(float value)
{
    return pgw_float_key(value) & INT32_MAX;
}

INLINE uint64_t bits_of(double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Rounds a value below 2^63 by leaving each half in the low bits of a sum, as any vector unit can.
 */
INLINE int64_t to_integer(double value)
{
    double high = value + 0x1.8p84;
    double low = value - (high - 0x1.8p84) + 0x1.8p52;

    return (int64_t)((bits_of(high) << 32) + bits_of(low) - bits_of(0x1.8p52));
}

INLINE pgw_pair to_fixed_point(const pgw_loss *loss, pgw_derivatives d)
{
    pgw_pair pair = {to_integer(d.grad * loss->grad_scale), to_integer(d.hess * loss->hess_scale)};

    return pair;
}

/* Of a size in fixed point. Votes add up to more than 0 if over a quarter are for "too coarse". */
INLINE int64_t vote(double size, double coarse_below)
{
    return size >= coarse_below ? -1 : size > 0 ? 3 : 0;
}

INLINE pgw_pair votes_of(const pgw_loss *loss, pgw_derivatives d)
{
    pgw_pair votes = {vote(fabs(d.grad) * loss->grad_scale, loss->coarse_below),
                      vote(d.hess * loss->hess_scale, loss->coarse_below)};

    return votes;
}

/* Of a product of up to three floats, so every class but 0 is far from the ends. */
INLINE uint32_t size_class(double value)
{
    return value == 0
               ? 0
               : (uint32_t)((bits_of(value) >> 52) - 1023 + PGW_EXPONENTS / 2) % PGW_EXPONENTS;
}

/* How much a row matters to gradient-based sampling, with one more of its outputs. */
INLINE float add_importance(float importance, pgw_derivatives d)
{
    double sum = sqrt((double)importance * importance + d.grad * d.grad +
                      HESSIAN_IMPORTANCE * d.hess * d.hess);

    return (float)(sum < FLT_MAX ? sum : FLT_MAX);
}

/* A row's weight in the sample, before its own; see pgw_row_kernels.draw. */
INLINE float draw_row(uint64_t seed, uint64_t row, float share, float threshold, float importance)
{
    bool by_importance = threshold > 0;
    float luck = ((float)(int32_t)(pgw_derive(seed, row) >> 41) + 0.5F) * 0x1p-23F;
    float chance = by_importance ? importance / (by_importance ? threshold : 1) : share;
    /* A row that got in against the odds stands for those that did not. */
    float factor = by_importance && chance < 1 ? 1 / chance : 1;

    return luck < chance ? factor : 0;
}

INLINE float weigh_drawn(float drawn, float weight)
{
    return drawn * weight < FLT_MAX ? drawn * weight : FLT_MAX;
}

#endif
