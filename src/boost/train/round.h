/*
 * Growing one round's trees, on either back end. Each phase may begin a pass, and the next is taken
 * once that is finished. round.c has them in order.
 *
 *     IDLE --> MARGINS --> GRADIENTS --> IMPORTANCE --> SAMPLE --> RESIDUALS
 *      ^                                                             |
 *      |                                                           SCALES
 *      |                                                           |    |
 *      |                                        ROOTS <------------+    | the last round's
 *      |                                        |   ^                   v scales were coarse
 *      |                                        v   +------------- EXPONENTS
 *      |                                      SEARCH                    ^
 *      |                                        |   ^                   | the roots' sums
 *      |                                        v   | nodes are open    | are coarse
 *      +------------- GROWN <------------------ SPLIT ------------------+
 *
 * A round that keeps the last one's sample has nothing to do in IMPORTANCE and SAMPLE. A smoothed
 * loss has its residuals summed in GRADIENTS, or where samples are kept, in RESIDUALS.
 * pgw_round_begin leaves IDLE, pgw_round_end leaves GROWN, and pgw_round_advance makes the others.
 */
#ifndef PGW_BOOST_TRAIN_ROUND_H
#define PGW_BOOST_TRAIN_ROUND_H

#include "rows/draw.h"
#include "train/scheduler.h"

typedef enum pgw_phase {
    PGW_PHASE_IDLE,
    PGW_PHASE_MARGINS,
    PGW_PHASE_GRADIENTS,
    PGW_PHASE_IMPORTANCE,
    PGW_PHASE_SAMPLE,
    PGW_PHASE_RESIDUALS,
    PGW_PHASE_SCALES,
    PGW_PHASE_EXPONENTS,
    PGW_PHASE_ROOTS,
    PGW_PHASE_SEARCH,
    PGW_PHASE_SPLIT,
    PGW_PHASE_GROWN,
} pgw_phase;

/* Starts zeroed. It may not be moved once it is open, since its parts point at each other. */
typedef struct pgw_round_driver {
    pgw_grower grower;
    pgw_row_store store;
    pgw_row_scan scan;
    pgw_draw draw;
    pgw_backend *backend;
    pgw_scheduler scheduler;

    pgw_phase phase;
    uint64_t *counts; /* from the phase that has the rows counted to the next */
    pgw_row_measure measure;
    pgw_round report;
    double start;
    pgw_stats stats_at_start;
} pgw_round_driver;

/* Close it even after a failure. */
PGW_CHECKED pgw_status pgw_round_open(pgw_round_driver *self, const pgw_config *config,
                                      const pgw_sharing *sharing, pgw_error *error);
void pgw_round_reserve(pgw_round_driver *self, pgw_fixed_memory *memory);
void pgw_round_close(pgw_round_driver *self);

void pgw_round_begin(pgw_round_driver *self, uint32_t index);

/* Goes on until scan.pass awaits a sweep, or the phase is GROWN or IDLE. Collective. */
PGW_CHECKED pgw_status pgw_round_advance(pgw_round_driver *self, pgw_error *error);

/* Appends the trees to the model, and completes the report but for its metrics. */
PGW_CHECKED pgw_status pgw_round_end(pgw_round_driver *self, const pgw_numbering *numbering,
                                     pgw_model *model, pgw_error *error);

#endif
