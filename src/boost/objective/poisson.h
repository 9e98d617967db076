/* count:poisson: the likelihood of a count whose mean is e^margin. */
#ifndef PGW_BOOST_POISSON_H
#define PGW_BOOST_POISSON_H

#include "objective/objective.h"

#include <math.h>

/* A hessian that is too large by e^max_delta_step keeps the steps short where means are near 0. */
PGW_KERNEL_INLINE pgw_derivatives poisson_derive(const pgw_objective_parameters *parameters,
                                                 const pgw_gradient_inputs *in, size_t i)
{
    return (pgw_derivatives){pgw_exp(in->margins[i]) - in->labels[i],
                             pgw_exp(in->margins[i] + parameters->max_delta_step)};
}

#ifndef __cplusplus
#define poisson_bound pgw_no_bound

static inline const char *poisson_check_label(const pgw_loss *loss, const pgw_info *data,
                                              float label)
{
    (void)loss;
    (void)data;
    return label < 0 ? "labels that are not negative" : NULL;
}

static inline double poisson_intercept(const pgw_objective_parameters *parameters, double mean)
{
    (void)parameters;
    return fmax(mean, 1e-6);
}

static inline pgw_status poisson_settle(pgw_train_options *options, pgw_error *error)
{
    (void)error;
    if (isnan(options->max_delta_step))
        options->max_delta_step = 0.7;
    return PGW_OK;
}

static const pgw_objective poisson_objective = {
    .name = "count:poisson",
    .task = PGW_REGRESSION,
    .link = PGW_LOG_LINK,
    .metrics = {"poisson-nloglik"},
    .check_label = poisson_check_label,
    .intercept = poisson_intercept,
    .fields = {{"max_delta_step", PGW_FIELD(max_delta_step)}},
    .json_key = "poisson_regression_param",
    .settle = poisson_settle,
};
#endif

#endif
