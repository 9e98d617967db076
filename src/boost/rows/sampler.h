/*
 * The rows that a round's trees see. A row is drawn by a hash of the seed, the round and its
 * number, so each pass can draw the same sample again. If the sample fits in memory, one pass
 * copies it instead, and the round's other passes walk the copies.
 *
 *     pgw_sampler_reset --> ALL --pgw_sampler_draw--> DRAWN
 *                            |                          |
 *                            +--------------------------+--pgw_sampler_end_copy--> COPIED
 */
#ifndef PGW_BOOST_ROWS_SAMPLER_H
#define PGW_BOOST_ROWS_SAMPLER_H

#include "common/config.h"
#include "rows/rows.h"

typedef enum pgw_sample_state {
    PGW_SAMPLE_ALL,    /* passes see every row */
    PGW_SAMPLE_DRAWN,  /* each pass draws the rows as it goes */
    PGW_SAMPLE_COPIED, /* passes walk the copies, which have their own row state */
} pgw_sample_state;

typedef struct pgw_sampler {
    const pgw_config *config;
    pgw_sample_state state;
    uint64_t seed;   /* with it, this rank's rows draw what they would among all ranks' rows */
    float threshold; /* of gradient-based sampling; 0 for uniform */

    pgw_subset *subset;      /* NULL if a sample would not fit, or is not worth copying */
    const pgw_page **copies; /* of each page's sampled rows */
    uint64_t copy_count;
    bool overflowed; /* this round's copies did not fit */
} pgw_sampler;

/* Whether a round must count its rows by importance before it can draw them. */
bool pgw_samples_by_gradient(const pgw_config *config);

/* About the memory that the copies of a round's sample take. */
uint64_t pgw_sample_bytes(const pgw_config *config);

/* Takes that much. Without it, the sampler makes no copies. */
PGW_CHECKED pgw_status pgw_sampler_allow_copies(pgw_sampler *self, pgw_error *error);
void pgw_sampler_close(pgw_sampler *self);

void pgw_sampler_reset(pgw_sampler *self, uint32_t round);

/* From the PGW_IMPORTANCE_BUCKETS of all ranks. It comes first if pgw_samples_by_gradient. */
void pgw_sampler_set_threshold(pgw_sampler *self, const uint64_t *counts);
void pgw_sampler_draw(pgw_sampler *self);

/* Gives a page's rows their weights in the sample, which are put in `weights`. */
void pgw_sampler_weigh(const pgw_sampler *self, const pgw_row_kernels *kernels, pgw_rows *rows,
                       float *weights);

/* The second is thread-safe; `numbers` is scratch. Copies that do not fit are no failure. */
void pgw_sampler_begin_copy(pgw_sampler *self);
PGW_CHECKED pgw_status pgw_sampler_copy_page(pgw_sampler *self, const pgw_rows *from,
                                             const bool *features, uint32_t *numbers,
                                             uint32_t thread, pgw_error *error);
void pgw_sampler_end_copy(pgw_sampler *self);

/* The copies from number `first` on that come to at most `rows`. */
pgw_window pgw_sampler_window(const pgw_sampler *self, uint64_t first, uint64_t rows);
pgw_rows pgw_rows_of_copy(const pgw_config *config, const pgw_page *copy);

#endif
