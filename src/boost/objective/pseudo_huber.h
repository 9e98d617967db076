/* reg:pseudohubererror: squared error within huber_slope of the label, and absolute error beyond.
 */
#ifndef PGW_BOOST_PSEUDO_HUBER_H
#define PGW_BOOST_PSEUDO_HUBER_H

#include "objective/squared_error.h"

PGW_KERNEL_INLINE pgw_derivatives pseudo_huber_derive(const pgw_objective_parameters *parameters,
                                                      const pgw_gradient_inputs *in, size_t i)
{
    float x = pgw_residual_in(parameters->huber_slope, in, i);
    float damping = 1 / sqrtf(1 + x * x);

    return (pgw_derivatives){(double)parameters->huber_slope * (x * damping),
                             (double)damping * damping * damping};
}

#ifndef __cplusplus
static inline pgw_derivatives pseudo_huber_bound(const pgw_objective_parameters *parameters,
                                                 const pgw_extremes *extremes)
{
    double residual = squared_error_bound(parameters, extremes).grad;

    return (pgw_derivatives){PGW_ROUNDING_ROOM * fmin(residual, parameters->huber_slope), 1};
}

/* XGBoost starts one Newton step from 0, which overshoots wildly if labels are far from that. */
static const pgw_objective pseudo_huber_objective = {
    .name = "reg:pseudohubererror",
    .task = PGW_REGRESSION,
    .link = PGW_IDENTITY_LINK,
    .metrics = {"mphe"},
    .starts_at_quantile = true,
    .fields = {{"huber_slope", PGW_FIELD(huber_slope), .in_checksum = true}},
    .json_key = "pseudo_huber_param",
};
#endif

#endif
