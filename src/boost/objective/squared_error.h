/* reg:squarederror: half the square of the residual. */
#ifndef PGW_BOOST_SQUARED_ERROR_H
#define PGW_BOOST_SQUARED_ERROR_H

#include "objective/objective.h"

#include <math.h>

PGW_KERNEL_INLINE pgw_derivatives squared_error_derive(const pgw_objective_parameters *parameters,
                                                       const pgw_gradient_inputs *in, size_t i)
{
    (void)parameters;
    return (pgw_derivatives){(double)in->margins[i] - in->labels[i], 1};
}

#ifndef __cplusplus
static inline pgw_derivatives squared_error_bound(const pgw_objective_parameters *parameters,
                                                  const pgw_extremes *extremes)
{
    double first_residual = fmax(fabs(extremes->label_max - extremes->base_margin),
                                 fabs(extremes->label_min - extremes->base_margin));

    (void)parameters;
    return (pgw_derivatives){extremes->margin_bound + first_residual, 1};
}

static inline double squared_error_intercept(const pgw_objective_parameters *parameters,
                                             double mean)
{
    (void)parameters;
    return mean;
}

static const pgw_objective squared_error_objective = {
    .name = "reg:squarederror",
    .task = PGW_REGRESSION,
    .link = PGW_IDENTITY_LINK,
    .metrics = {"rmse"},
    .intercept = squared_error_intercept,
    .several_targets = true,
    .json_constant = PGW_PLAIN_LOSS_JSON,
};
#endif

#endif
