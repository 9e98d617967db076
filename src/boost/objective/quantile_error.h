/* reg:quantileerror: the pinball loss of each quantile, rounded off as in absolute_error.h. */
#ifndef PGW_BOOST_QUANTILE_ERROR_H
#define PGW_BOOST_QUANTILE_ERROR_H

#include "objective/objective.h"

#include <math.h>

/* XGBoost's. The loss bends within 1 / SHARPNESS of the residuals' scale. */
#define PGW_QUANTILE_SHARPNESS 25.0F
#define PGW_QUANTILE_CURVATURE_MIN 3e-4F

/* tanh(x) / x, for x from 0. Near 0 a series keeps the digits that 1 - e^-2x would lose. */
PGW_KERNEL_INLINE float pgw_tanh_ratio(float x)
{
    float fall = pgw_exp(-2 * x);
    float square = x * x;
    float series = 1 - square * (1.0F / 3 - square * (2.0F / 15 - square * (17.0F / 315)));
    float ratio = (1 - fall) / ((1 + fall) * (x > 0.125F ? x : 1));

    return x > 0.125F ? ratio : series;
}

PGW_KERNEL_INLINE pgw_derivatives quantile_error_derive(const pgw_objective_parameters *parameters,
                                                        const pgw_gradient_inputs *in, size_t i)
{
    float x = PGW_QUANTILE_SHARPNESS * pgw_residual_in(in->smoothing.width, in, i);
    float ratio = pgw_tanh_ratio(fabsf(x));
    float curvature = ratio > PGW_QUANTILE_CURVATURE_MIN ? ratio : PGW_QUANTILE_CURVATURE_MIN;
    float side = 2 * (x > 0 ? 1 - in->smoothing.alpha : in->smoothing.alpha);
    double slope = (x * ratio + 1.0) / 2 - in->smoothing.alpha;

    (void)parameters;
    /* XGBoost gives both sides the median's hessian, so an outer quantile creeps: nearly all its
     * rows are on the side with little slope. With all of that factor, steps would overshoot. */
    curvature *= sqrtf(side < 1 ? side : 1);
    return (pgw_derivatives){in->smoothing.scale * slope, PGW_QUANTILE_SHARPNESS / 2 * curvature};
}

#ifndef __cplusplus
static inline pgw_derivatives quantile_error_bound(const pgw_objective_parameters *parameters,
                                                   const pgw_extremes *extremes)
{
    (void)parameters;
    return (pgw_derivatives){PGW_ROUNDING_ROOM * extremes->residual_scale,
                             PGW_QUANTILE_SHARPNESS / 2};
}

static const pgw_objective quantile_error_objective = {
    .name = "reg:quantileerror",
    .task = PGW_REGRESSION,
    .link = PGW_SORTED_LINK,
    .metrics = {"quantile"},
    .starts_at_quantile = true,
    .smoothed = true,
    .by_quantile = true,
    .fields = {{"quantile_alpha", PGW_FIELD(quantiles), .in_checksum = true, .is_quantiles = true}},
    .json_key = "quantile_loss_param",
};
#endif

#endif
