/* reg:squaredlogerror: half the square of log(1 + margin) - log(1 + label). */
#ifndef PGW_BOOST_SQUARED_LOG_ERROR_H
#define PGW_BOOST_SQUARED_LOG_ERROR_H

#include "objective/objective.h"

/* XGBoost's limits. */
#define PGW_SQUARED_LOG_MARGIN_MIN (-1 + 1e-6F)
#define PGW_SQUARED_LOG_HESSIAN_MIN 1e-6

/* 1 + value, kept above 0 so that it has a logarithm. */
PGW_KERNEL_INLINE double pgw_one_plus(float value)
{
    return 1.0 + (value > PGW_SQUARED_LOG_MARGIN_MIN ? value : PGW_SQUARED_LOG_MARGIN_MIN);
}

PGW_KERNEL_INLINE pgw_derivatives squared_log_error_derive(
    const pgw_objective_parameters *parameters, const pgw_gradient_inputs *in, size_t i)
{
    double shifted = pgw_one_plus(in->margins[i]);
    double miss = pgw_log(shifted / (1.0 + in->labels[i]));
    double hess = (1 - miss) / (shifted * shifted);

    (void)parameters;
    return (pgw_derivatives){
        miss / shifted, hess > PGW_SQUARED_LOG_HESSIAN_MIN ? hess : PGW_SQUARED_LOG_HESSIAN_MIN};
}

#ifndef __cplusplus
#define squared_log_error_bound pgw_no_bound

static inline const char *squared_log_error_check_label(const pgw_loss *loss, const pgw_info *data,
                                                        float label)
{
    (void)loss;
    (void)data;
    return label > -1 ? NULL : "labels above -1";
}

static const pgw_objective squared_log_error_objective = {
    .name = "reg:squaredlogerror",
    .task = PGW_REGRESSION,
    .link = PGW_IDENTITY_LINK,
    .metrics = {"rmsle"},
    .check_label = squared_log_error_check_label,
    .starts_at_quantile = true,
    .json_constant = PGW_PLAIN_LOSS_JSON,
};
#endif

#endif
