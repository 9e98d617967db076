/* reg:absoluteerror: the size of the residual, rounded off within the scale of all residuals. */
#ifndef PGW_BOOST_ABSOLUTE_ERROR_H
#define PGW_BOOST_ABSOLUTE_ERROR_H

#include "objective/objective.h"

#include <math.h>

/* The hessian is that of the parabola which touches the loss from above, so no step is too long. */
PGW_KERNEL_INLINE pgw_derivatives absolute_error_derive(const pgw_objective_parameters *parameters,
                                                        const pgw_gradient_inputs *in, size_t i)
{
    float x = pgw_residual_in(in->smoothing.width, in, i);
    float hess = 1 / sqrtf(1 + x * x);

    (void)parameters;
    return (pgw_derivatives){(double)in->smoothing.scale * (x * hess), hess};
}

#ifndef __cplusplus
static inline pgw_derivatives absolute_error_bound(const pgw_objective_parameters *parameters,
                                                   const pgw_extremes *extremes)
{
    (void)parameters;
    return (pgw_derivatives){PGW_ROUNDING_ROOM * extremes->residual_scale, 1};
}

static const pgw_objective absolute_error_objective = {
    .name = "reg:absoluteerror",
    .task = PGW_REGRESSION,
    .link = PGW_IDENTITY_LINK,
    .metrics = {"mae"},
    .starts_at_quantile = true,
    .smoothed = true,
};
#endif

#endif
