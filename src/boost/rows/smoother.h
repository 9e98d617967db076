/*
 * Absolute and quantile error have a corner at 0, which is rounded off within the scale of each
 * output's residuals: the square of the weighted mean of their roots. Each round finds it anew,
 * before its gradients, in the pass that brings the margins up to date.
 *
 * Where samples are kept, it is the scale of the sample. A draw then goes by the loss with its
 * corner, which needs no scale, and so still reads the table only once.
 */
#ifndef PGW_BOOST_ROWS_SMOOTHER_H
#define PGW_BOOST_ROWS_SMOOTHER_H

#include "common/config.h"
#include "rows/rows.h"

typedef struct pgw_smoother {
    const pgw_config *config;
    pgw_smoothing outputs[PGW_QUANTILES_MAX];
} pgw_smoother;

/* Gives the loss its corner, and a slope of at most 1. */
void pgw_smoother_reset(pgw_smoother *self);

/* Adds a page to PGW_SUM_LIMBS for each output, and then as many for the weights. Thread-safe. */
void pgw_sum_residuals(const pgw_smoother *self, const pgw_rows *rows, uint64_t *sums);

/* From the sums of all ranks. */
void pgw_smoother_set(pgw_smoother *self, const uint64_t *sums);

#endif
