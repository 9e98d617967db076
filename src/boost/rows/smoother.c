#include "rows/smoother.h"

#include "rows/row_math.h"

void pgw_smoother_reset(pgw_smoother *self)
{
    const pgw_loss *loss = &self->config->loss;

    for (uint32_t i = 0; loss->smoothed && i < loss->outputs; i++)
        self->outputs[i] = (pgw_smoothing){loss->parameters.quantiles.alphas[i], 1, FLT_MIN};
}

static void sum_rows(const pgw_rows *rows, const float *margins, uint64_t *sum)
{
    uint64_t own[PGW_SUM_LIMBS] = {0};

    for (uint32_t row = 0; row < rows->page->rows; row++) {
        pgw_limb_term term = residual_term(margins, rows->labels, rows->weights, row);

        if (pgw_is_selected(rows->page->selected, row))
            own[term.limb] += term.units;
    }
    for (uint32_t i = 0; i < PGW_SUM_LIMBS; i++)
        if (own[i])
            __atomic_fetch_add(&sum[i], own[i], __ATOMIC_RELAXED);
}

void pgw_sum_residuals(const pgw_smoother *self, const pgw_rows *rows, uint64_t *sums)
{
    for (size_t output = 0; output < self->config->loss.outputs; output++, sums += PGW_SUM_LIMBS)
        sum_rows(rows, rows->margins + output * rows->stride, sums);
    sum_rows(rows, NULL, sums);
}

/* In units of the lowest limb. */
static double value_of(const uint64_t *sum)
{
    double value = 0;

    for (int i = 0; i < PGW_SUM_LIMBS; i++)
        value += ldexp((double)sum[i], 2 * i);
    return value;
}

void pgw_smoother_set(pgw_smoother *self, const uint64_t *sums)
{
    size_t outputs = self->config->loss.outputs;
    double weight = value_of(sums + outputs * PGW_SUM_LIMBS);

    for (size_t i = 0; i < outputs; i++) {
        /* A sample may be empty. */
        double root = weight > 0 ? value_of(sums + i * PGW_SUM_LIMBS) / weight : 0;

        self->outputs[i].scale = (float)fmin(root * root, FLT_MAX);
        self->outputs[i].width = fmaxf(self->outputs[i].scale, FLT_MIN);
    }
}
