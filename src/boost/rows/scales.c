#include "rows/scales.h"

#include "rows/row_math.h"

#include <pagewood/ranks.h>

#define ROW_BITS_MAX 50 /* under a bound; few rows gain nothing from more */

/* A value is coarse if it has fewer bits than this, and is further below the bound than rounding
 * to float32 would explain. */
#define COARSE_BITS 16
#define BELOW_BOUND_BITS 22

#define COUNT_BITS_SPARE 8 /* so that a count which has wrapped around seldom looks too small */

double pgw_scale_for(double bound, int bits)
{
    int exponent;

    frexp(bound, &exponent);
    return ldexp(1, bits - exponent);
}

double pgw_largest_weight(const pgw_config *config, const pgw_info *info)
{
    return info->weight_max * fmax(config->loss.parameters.scale_pos_weight, 1);
}

/* On the sizes of a row's gradient and hessian, before its weight. */
static pgw_derivatives bound_derivatives(const pgw_scales *self, const pgw_margin_range *range)
{
    const pgw_config *config = self->config;
    pgw_extremes extremes = {config->info->label_min, config->info->label_max, range->base,
                             .margin_bound = range->bound};

    for (uint32_t i = 0; self->loss.smoothed && i < self->loss.outputs; i++)
        extremes.residual_scale = fmax(extremes.residual_scale, self->loss.smoothing[i].scale);
    return pgw_bound_derivatives(&config->loss, &extremes);
}

/*
 * Outside regression, values are a share of their row's weight. One that is small beside that is
 * of a row that has been fitted, and needs no digits.
 */
static bool may_be_coarse(const pgw_scales *self)
{
    const pgw_config *config = self->config;

    return self->uneven_start || config->options.gradients ||
           config->loss.objective->task == PGW_REGRESSION;
}

/* Counts take at most half of a row's `bits`. */
static int64_t count_mask(const pgw_config *config, int bits)
{
    uint32_t least = MAX(config->options.min_data_in_leaf, config->options.min_data_per_group);

    return least ? (INT64_C(1) << MIN(32 - __builtin_clz(least) + COUNT_BITS_SPARE, bits / 2)) - 1
                 : 0;
}

/* The bounds depend only on the objective, the metadata, the trees so far and the row count. */
void pgw_scale_by_bounds(pgw_scales *self, const pgw_stored *stored, const pgw_margin_range *range,
                         float threshold)
{
    const pgw_config *config = self->config;
    int bits = MIN(ROW_BITS_MAX, __builtin_clzll(config->info->all_rows) - 2);
    pgw_derivatives bound =
        config->loss.stored ? pgw_stored_bound(stored) : bound_derivatives(self, range);
    double weight = config->options.gradients ? 1 : pgw_largest_weight(config, config->info);

    /* A draw by gradient lifts a row's importance to the threshold at most, but only in its round.
     */
    if (threshold > 0 && pgw_keeps_sample(config))
        weight /= pgw_least_chance(config);
    self->loss.grad_scale = pgw_scale_for(fmax(bound.grad * weight, 2.0 * threshold), bits);
    self->loss.hess_bound = fmax(bound.hess * weight, 4.0 * threshold);
    self->loss.hess_scale = pgw_scale_for(self->loss.hess_bound, bits);
    self->loss.count_mask = count_mask(config, bits);
    self->loss.coarse_below = ldexp(1, MIN(COARSE_BITS, bits - BELOW_BOUND_BITS));
    self->voting = may_be_coarse(self) && !self->were_coarse;
    self->votes = (pgw_pair){0};
}

/* What the counts of one kind of value say. */
typedef struct sizes {
    int64_t votes;
    double sum; /* no less than that of the values' sizes */
} sizes;

static sizes read_counts(const uint64_t *counts, double scale, double coarse_below)
{
    sizes all = {0};

    for (int i = 1; i < PGW_EXPONENTS; i++) {
        double least = ldexp(1, i - PGW_EXPONENTS / 2);

        all.votes += (int64_t)counts[i] * vote(least * scale, coarse_below);
        all.sum += (double)counts[i] * 2 * least;
    }
    return all;
}

/* A bit is left for the rounding of each value. */
static double finest_scale(sizes all, double scale)
{
    return all.sum > 0 ? fmax(scale, pgw_scale_for(all.sum, 62)) : scale;
}

/* Whether nearly all values that are not 0 are less than 1 in fixed point. */
static bool most_are_lost(const uint64_t *counts, double scale)
{
    int64_t lead = 0;

    for (int i = 1; i < PGW_EXPONENTS; i++)
        lead += (int64_t)counts[i] * (ldexp(scale, i - PGW_EXPONENTS / 2) < 1 ? 1 : -15);
    return lead > 0;
}

void pgw_scale_by_counts(pgw_scales *self, const uint64_t *counts)
{
    pgw_loss *loss = &self->loss;
    sizes grads = read_counts(counts, loss->grad_scale, loss->coarse_below);
    sizes hessians = read_counts(counts + PGW_EXPONENTS, loss->hess_scale, loss->coarse_below);

    self->were_coarse = grads.votes > 0 || hessians.votes > 0;
    if (self->were_coarse) {
        loss->grad_scale = finest_scale(grads, loss->grad_scale);
        loss->hess_scale = finest_scale(hessians, loss->hess_scale);
    }
    self->lose_rows =
        most_are_lost(counts, loss->grad_scale) ||
        most_are_lost(counts + PGW_EXPONENTS, loss->hess_scale / (double)(loss->count_mask + 1));
}

pgw_status pgw_count_votes(pgw_scales *self, bool *coarse, pgw_error *error)
{
    int64_t votes[] = {self->votes.grad, self->votes.hess};

    *coarse = false;
    if (!self->voting)
        return PGW_OK;
    self->voting = false;
    PGW_TRY(pgw_allreduce(self->config->engine, votes, 2, PGW_REDUCE_SUM, "gradients", error));
    *coarse = votes[0] > 0 || votes[1] > 0;
    return PGW_OK;
}
