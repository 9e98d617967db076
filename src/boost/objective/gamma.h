/* reg:gamma: the likelihood of a gamma-distributed amount whose mean is e^margin. */
#ifndef PGW_BOOST_GAMMA_H
#define PGW_BOOST_GAMMA_H

#include "objective/objective.h"

PGW_KERNEL_INLINE pgw_derivatives gamma_derive(const pgw_objective_parameters *parameters,
                                               const pgw_gradient_inputs *in, size_t i)
{
    double ratio = pgw_storable((double)in->labels[i] * pgw_exp(-in->margins[i]));

    (void)parameters;
    return (pgw_derivatives){1 - ratio, ratio};
}

#ifndef __cplusplus
#define gamma_bound pgw_no_bound

static inline const char *gamma_check_label(const pgw_loss *loss, const pgw_info *data, float label)
{
    (void)loss;
    (void)data;
    return label > 0 ? NULL : "labels above 0";
}

static const pgw_objective gamma_objective = {
    .name = "reg:gamma",
    .task = PGW_REGRESSION,
    .link = PGW_LOG_LINK,
    .metrics = {"gamma-deviance"},
    .check_label = gamma_check_label,
    .intercept = pgw_positive_mean,
    .json_constant = PGW_PLAIN_LOSS_JSON,
};
#endif

#endif
