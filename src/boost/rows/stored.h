/*
 * Gradients that are row state. Those of counts, amounts, survival times, ranking and the caller's
 * own objective cost too much to make in every pass, or cannot be made row by row. So a round makes
 * them once, in the pass that brings the margins up to date.
 *
 * That is the pass of the roots' histograms, unless a pass must come before it: to find the largest
 * gradients where no bound is known, or to hand a device's margins to the host. Built-in gradients
 * are stored without their rows' weights, which the kernels apply.
 */
#ifndef PGW_BOOST_ROWS_STORED_H
#define PGW_BOOST_ROWS_STORED_H

#include "common/fixed_memory.h"
#include "objective/objective.h"
#include "rows/margins.h"

/* Starts zeroed, but for the first two. */
typedef struct pgw_stored {
    const pgw_config *config;
    const pgw_row_kernels *kernels;
    uint32_t largest[2]; /* the bits of the round's largest gradient and hessian, if measured */

    /* Only for ranking. */
    double group_factor; /* brings the groups' mean weight to 1 */
    double *discounts;   /* only for rank:ndcg */
    uint8_t *scratch;    /* for a group on each thread */
} pgw_stored;

/* Of a row's state. */
static inline uint32_t pgw_gradient_row_bytes(const pgw_config *config)
{
    return config->loss.stored ? config->loss.outputs * 2 * (uint32_t)sizeof(float) : 0;
}

void pgw_stored_reserve(pgw_stored *self, pgw_fixed_memory *memory);
void pgw_stored_start(pgw_stored *self, double group_factor);
void pgw_stored_close(pgw_stored *self);

/* Whether a round must find their bound. */
bool pgw_stored_is_measured(const pgw_stored *self);

/* Collective. Once they are made, takes the largest of all ranks, if they are measured. */
PGW_CHECKED pgw_status pgw_stored_agree(pgw_stored *self, pgw_error *error);

/* On the sizes of the round's gradients and hessians. */
pgw_derivatives pgw_stored_bound(const pgw_stored *self);

/* Fits a pass's options to the gradients, which it makes or only reads. */
void pgw_stored_fit_options(const pgw_row_set *set, bool making, pgw_iter_options *options);

/* Makes a page's gradients by a built-in objective. Thread-safe. */
void pgw_stored_make(pgw_stored *self, const pgw_rows *rows, uint32_t round, uint32_t thread);

/* Has the caller's own objective make them, and checks them. Only on the caller's thread. */
PGW_CHECKED pgw_status pgw_stored_ask_caller(pgw_stored *self, const pgw_rows *rows, uint32_t round,
                                             pgw_error *error);

#endif
