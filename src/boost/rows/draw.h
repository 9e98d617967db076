/*
 * Drawing a sample that is copied. As a rule that is one pass over the table: it catches the
 * margins up with the trees since the last draw, and copies the rows. Until the next draw, passes
 * walk only the copy. On a device the margins take a pass of their own, and the host copies.
 *
 * A sample by gradient needs a threshold, which is known only once all rows have been counted. So
 * the pass copies by a guess that is a little low, and a pass over the copy then gives the rows
 * their weights by the true one, and the surplus 0. If the guess was too high, or there was none,
 * the rows are copied in a second pass. So a guess decides how many passes there are, and never
 * what they find.
 */
#ifndef PGW_BOOST_ROWS_DRAW_H
#define PGW_BOOST_ROWS_DRAW_H

#include "rows/scan.h"

/* Starts zeroed, but for `scan`. */
typedef struct pgw_draw {
    pgw_row_scan *scan;
    pgw_work *each_page;       /* of the pass at hand, unless it copies rows */
    uint64_t *counts;          /* that the pass at hand fills in, or NULL */
    pgw_sample_writer *writer; /* NULL unless rows are being copied */
    float threshold;           /* that they are copied by */
} pgw_draw;

/* The floats that a thread needs for each row of a page, in pgw_sharing.draw_scratch. */
static inline uint32_t pgw_draw_scratch_arrays(const pgw_config *config)
{
    return config->loss.normalized ? 3 : 1;
}

/* Begins the pass that fills in the counts by importance. */
PGW_CHECKED pgw_status pgw_draw_count(pgw_draw *self, uint64_t *counts, pgw_error *error);

/* Begins the pass that fills in the smoother's sums. */
PGW_CHECKED pgw_status pgw_draw_sum_residuals(pgw_draw *self, uint64_t *sums, pgw_error *error);

/* Once the sampler has its threshold: begins the passes that leave the store in the sample. */
PGW_CHECKED pgw_status pgw_draw_copy(pgw_draw *self, pgw_error *error);

void pgw_draw_close(pgw_draw *self);

#endif
