/*
 * The rows that a round's trees see. A row is drawn by a hash of the seed, the round of the draw
 * and its number, so any pass can draw the same sample again. A sample that serves one round is
 * drawn in that way by each pass, unless copying it saves work. One that is kept is always copied;
 * see draw.h. Parallel trees that draw their own rows do so among ALL.
 *
 *     pgw_sampler_reset --> ALL --pgw_sampler_draw--> DRAWN
 *                            +----pgw_row_store_enter_sample--> COPIED
 */
#ifndef PGW_BOOST_ROWS_SAMPLER_H
#define PGW_BOOST_ROWS_SAMPLER_H

#include "common/config.h"
#include "rows/rows.h"

typedef enum pgw_sample_state {
    PGW_SAMPLE_ALL,    /* passes see every row */
    PGW_SAMPLE_DRAWN,  /* each pass draws the rows as it goes */
    PGW_SAMPLE_COPIED, /* passes walk a copy, which has its own row state */
} pgw_sample_state;

typedef struct pgw_sampler {
    const pgw_config *config;
    const pgw_row_kernels *kernels;
    const pgw_loss *loss; /* with the round's smoothing */
    bool copies;          /* every sample; the plan decides it */
    pgw_sample_state state;
    pgw_chances chances;
    float earlier_threshold; /* that of the draw before chances.threshold's, or 0 */
} pgw_sampler;

/* Whether a draw must count the rows by importance. */
bool pgw_samples_by_gradient(const pgw_config *config);

/* Of a row in such a sample. It bounds the row's weight there, unless it is 0. */
float pgw_least_chance(const pgw_config *config);

/* Whether each of a round's trees has a sample of its own, in place of one for them all. */
bool pgw_trees_draw_rows(const pgw_config *config);

/* Of a row in that sample; the share is 1 if there is none. */
pgw_chances pgw_tree_chances(const pgw_config *config, uint32_t round, uint32_t tree);

/* Comes before each draw. */
void pgw_sampler_reset(pgw_sampler *self, uint32_t round);

/* Writes the importances of a page's rows, and unless `counts` is NULL, adds them to those. */
void pgw_find_importances(const pgw_sampler *self, const pgw_rows *rows, float *importances,
                          uint64_t *counts);

/* From the PGW_IMPORTANCE_BUCKETS of all ranks. It comes first if pgw_samples_by_gradient. */
void pgw_sampler_set_threshold(pgw_sampler *self, const uint64_t *counts);

/* Before that: a threshold which is likely to be a little too low, or 0 if there is no telling. */
float pgw_guess_threshold(const pgw_sampler *self);

/* Has passes draw their rows, unless those are all or are copied. */
void pgw_sampler_draw(pgw_sampler *self);

/* Turns a page's importances, if it samples by those, into the factors of its rows' weights. */
void pgw_draw_rows(const pgw_sampler *self, const pgw_page *page, float threshold, float *factors);

/* Writes the weights in the sample of a page's rows. */
void pgw_sampler_weigh(const pgw_sampler *self, const pgw_rows *rows, float *weights);

#endif
