/*
 * The table of objectives. A new one is a header, included here, and a line below. The header of
 * NAME defines these, and the build fails if one is absent:
 *
 *     NAME_derive      a row's gradient and hessian, before its weight, for both devices
 *     NAME_bound       on their sizes; see pgw_bound_derivatives
 *     NAME_objective   its pgw_objective, which only C sees
 *
 * The line says when its gradients are made:
 *
 *     INLINED   in every pass, inside the kernels' loops. They must be cheap, and have a bound.
 *     STORED    once a round. A bound that is 0 or infinite has them measured.
 *     GROUPED   once a round, on the host, by lambdarank.c. There is no NAME_derive.
 *     VARIANT   as those of the objective that it names. It has only a NAME_objective.
 */
#ifndef PGW_BOOST_TABLE_H
#define PGW_BOOST_TABLE_H

#include "objective/absolute_error.h"
#include "objective/aft.h"
#include "objective/gamma.h"
#include "objective/logistic.h"
#include "objective/poisson.h"
#include "objective/pseudo_huber.h"
#include "objective/quantile_error.h"
#include "objective/ranking.h"
#include "objective/softprob.h"
#include "objective/squared_error.h"
#include "objective/squared_log_error.h"
#include "objective/tweedie.h"

/* clang-format off */
#define PGW_OBJECTIVE_TABLE(INLINED, STORED, GROUPED, VARIANT) \
    INLINED(squared_error)                                     \
    INLINED(absolute_error)                                    \
    INLINED(quantile_error)                                    \
    INLINED(pseudo_huber)                                      \
    STORED(squared_log_error)                                  \
    STORED(gamma)                                              \
    STORED(tweedie)                                            \
    VARIANT(logistic_regression, logistic)                     \
    INLINED(logistic)                                          \
    VARIANT(logit_raw, logistic)                               \
    INLINED(softprob)                                          \
    VARIANT(softmax, softprob)                                 \
    STORED(poisson)                                            \
    GROUPED(rank_ndcg)                                         \
    GROUPED(rank_map)                                          \
    GROUPED(rank_pairwise)                                     \
    STORED(aft)
/* clang-format on */

#define PGW_OMIT(...)
#define PGW_FORMULA(name) PGW_FORMULA_##name,

/* The last stands for gradients that are stored already. */
enum {
    PGW_OBJECTIVE_TABLE(PGW_FORMULA, PGW_FORMULA, PGW_FORMULA, PGW_OMIT) PGW_READ_STORED
};

#endif
