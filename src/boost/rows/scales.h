/*
 * The scales of a round's fixed-point sums: one for the gradients, and one for the hessians.
 *
 * As a rule they come from a bound on every row's pair, which takes no look at the rows. An
 * outlier, a few heavy rows or a fit that has left the bound far behind makes that too coarse: over
 * a quarter of the values that are not 0 are left with few digits. Then the scales come from the
 * sums of the values' sizes instead, so that a node's sums are as fine as 64 bits allow.
 *
 * The roots' pass tells whether the bound will do. If not, a pass counts the values by exponent,
 * and the roots are summed again. The next round then begins with that count, which tells it too.
 * Either way the scales follow from the round's pairs alone, so a resumed run finds the same.
 *
 * Where a split needs a number of rows, no third sum counts them: each hessian is rounded up to
 * clear its low bits, and 1 is put there. Those bits of a sum are then its count. It wraps around
 * far above what a split needs, and so can be too low, but never too high.
 */
#ifndef PGW_BOOST_ROWS_SCALES_H
#define PGW_BOOST_ROWS_SCALES_H

#include "rows/sampler.h"
#include "rows/stored.h"

typedef struct pgw_scales {
    const pgw_config *config;
    pgw_loss loss;     /* the configuration's, with the round's scales and smoothing */
    bool uneven_start; /* some weights are tiny beside others, or some base margins huge */
    bool voting;       /* the roots' passes are to tell whether the bounds' scales will do */
    pgw_pair votes;
    bool were_coarse; /* in the last round. It only decides the order of the next one's passes */
    bool lose_rows;   /* even at their finest */
} pgw_scales;

/* `range` is the first output's, and `threshold` the sampler's. */
void pgw_scale_by_bounds(pgw_scales *self, const pgw_stored *stored, const pgw_margin_range *range,
                         float threshold);

/* Collective, once the open nodes are summed. If `*coarse`, those sums are void. */
PGW_CHECKED pgw_status pgw_count_votes(pgw_scales *self, bool *coarse, pgw_error *error);

/* Makes the bounds' scales finer if they are too coarse for the PGW_SIZE_COUNTS of all ranks. */
void pgw_scale_by_counts(pgw_scales *self, const uint64_t *counts);

/* The power of two that brings `bound` just under 2^bits. */
double pgw_scale_for(double bound, int bits);

/* Of a row, with what scale_pos_weight makes of it. */
double pgw_largest_weight(const pgw_config *config, const pgw_info *info);

#endif
