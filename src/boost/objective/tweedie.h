/*
 * reg:tweedie: the likelihood of a sum of gamma-distributed amounts, of which there may be none.
 * Its mean is e^margin, and its variance goes with a power of that.
 */
#ifndef PGW_BOOST_TWEEDIE_H
#define PGW_BOOST_TWEEDIE_H

#include "objective/poisson.h"

#define PGW_TWEEDIE_POWER_MAX 0x1.fffffep0 /* the last float below 2 */

PGW_KERNEL_INLINE pgw_derivatives tweedie_derive(const pgw_objective_parameters *parameters,
                                                 const pgw_gradient_inputs *in, size_t i)
{
    float power = parameters->tweedie_power;
    double down = pgw_exp((2 - power) * in->margins[i]);
    double up = pgw_storable((double)in->labels[i] * pgw_exp((1 - power) * in->margins[i]));

    return (pgw_derivatives){down - up, (2 - power) * down + (power - 1) * up};
}

#ifndef __cplusplus
#define tweedie_bound pgw_no_bound

static const pgw_objective tweedie_objective = {
    .name = "reg:tweedie",
    .task = PGW_REGRESSION,
    .link = PGW_LOG_LINK,
    .metrics = {"tweedie-nloglik"},
    .check_label = poisson_check_label,
    .intercept = pgw_positive_mean,
    .fields = {{"tweedie_variance_power", PGW_FIELD(tweedie_power), .in_checksum = true}},
    .json_key = "tweedie_regression_param",
};
#endif

#endif
