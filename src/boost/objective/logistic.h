/*
 * binary:logistic: the cross-entropy of a label and the sigmoid of its margin. reg:logistic has
 * another metric, and binary:logitraw predicts the margin itself.
 */
#ifndef PGW_BOOST_LOGISTIC_H
#define PGW_BOOST_LOGISTIC_H

#include "objective/objective.h"

#include <math.h>

PGW_KERNEL_INLINE pgw_derivatives logistic_derive(const pgw_objective_parameters *parameters,
                                                  const pgw_gradient_inputs *in, size_t i)
{
    float label = in->labels[i] > 0 ? in->labels[i] : 0;
    float p = pgw_sigmoid(in->margins[i]);
    float hess = p * (1 - p);

    (void)parameters;
    return (pgw_derivatives){p - label, hess > PGW_HESSIAN_MIN ? hess : PGW_HESSIAN_MIN};
}

#ifndef __cplusplus
static inline pgw_derivatives logistic_bound(const pgw_objective_parameters *parameters,
                                             const pgw_extremes *extremes)
{
    (void)parameters;
    (void)extremes;
    return (pgw_derivatives){1, 0.5};
}

static inline const char *logistic_check_label(const pgw_loss *loss, const pgw_info *data,
                                               float label)
{
    bool fits = data->label_min < 0 ? fabsf(label) == 1 : label >= 0 && label <= 1;

    (void)loss;
    return fits ? NULL : "labels from 0 to 1, or else -1 and 1";
}

/* With a scale_pos_weight, XGBoost takes one Newton step from the margin 0. */
static inline double logistic_intercept(const pgw_objective_parameters *parameters, double mean)
{
    return parameters->scale_pos_weight == 1 ? mean : pgw_sigmoid((float)(4 * (mean - 0.5)));
}

static inline double logit_raw_intercept(const pgw_objective_parameters *parameters, double mean)
{
    return pgw_logit((float)pgw_inner_probability(logistic_intercept(parameters, mean)));
}

/* clang-format off */
#define LOGISTIC_MEMBERS                                                                           \
    .task = PGW_BINARY,                                                                            \
    .check_label = logistic_check_label,                                                           \
    .fields = {{"scale_pos_weight", PGW_FIELD(scale_pos_weight)}},                                 \
    .json_key = "reg_loss_param"
/* clang-format on */

static const pgw_objective logistic_objective = {
    .name = "binary:logistic",
    .link = PGW_LOGIT_LINK,
    .metrics = {"error", "logloss"},
    .intercept = logistic_intercept,
    LOGISTIC_MEMBERS,
};

static const pgw_objective logistic_regression_objective = {
    .name = "reg:logistic",
    .link = PGW_LOGIT_LINK,
    .metrics = {"rmse"},
    .intercept = logistic_intercept,
    LOGISTIC_MEMBERS,
};

static const pgw_objective logit_raw_objective = {
    .name = "binary:logitraw",
    .link = PGW_IDENTITY_LINK,
    .metrics = {"error", "logloss"},
    .intercept = logit_raw_intercept,
    LOGISTIC_MEMBERS,
};
#endif

#endif
