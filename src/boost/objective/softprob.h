/*
 * multi:softprob: the cross-entropy of a class and the softmax of its row's margins. multi:softmax
 * predicts only the likeliest class.
 */
#ifndef PGW_BOOST_SOFTPROB_H
#define PGW_BOOST_SOFTPROB_H

#include "objective/objective.h"

#include <math.h>

PGW_KERNEL_INLINE pgw_derivatives softprob_derive(const pgw_objective_parameters *parameters,
                                                  const pgw_gradient_inputs *in, size_t i)
{
    float label = in->labels[i] == in->output ? 1 : 0;
    float p = pgw_exp(in->margins[i] - in->peaks[i]) / in->sums[i];
    float hess = 2 * p * (1 - p);

    (void)parameters;
    return (pgw_derivatives){p - label, hess > PGW_HESSIAN_MIN ? hess : PGW_HESSIAN_MIN};
}

#ifndef __cplusplus
static inline pgw_derivatives softprob_bound(const pgw_objective_parameters *parameters,
                                             const pgw_extremes *extremes)
{
    (void)parameters;
    (void)extremes;
    return (pgw_derivatives){1, 0.5};
}

static inline const char *softprob_check_label(const pgw_loss *loss, const pgw_info *data,
                                               float label)
{
    (void)data;
    if (label >= 0 && label == truncf(label) && label < (float)loss->outputs)
        return NULL;
    return "class names, or whole numbers from 0 that are below the number of classes";
}

static const pgw_objective softprob_objective = {
    .name = "multi:softprob",
    .task = PGW_MULTICLASS,
    .link = PGW_SOFTMAX_LINK,
    .metrics = {"merror", "mlogloss"},
    .check_label = softprob_check_label,
};

static const pgw_objective softmax_objective = {
    .name = "multi:softmax",
    .task = PGW_MULTICLASS,
    .link = PGW_ARGMAX_LINK,
    .metrics = {"merror", "mlogloss"},
    .check_label = softprob_check_label,
};
#endif

#endif
