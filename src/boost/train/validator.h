/*
 * Scoring the validation set, in one pass a round. On a device that pass only adds the trees to the
 * margins, and the host then scores those, for which it needs no bins.
 *
 * Where the rounds walk only a sample, held-out rows that lie among others are copied too, once.
 */
#ifndef PGW_BOOST_TRAIN_VALIDATOR_H
#define PGW_BOOST_TRAIN_VALIDATOR_H

#include "plan/plan.h"

/* Starts zeroed, and stays so without a validation set. */
typedef struct pgw_validator {
    pgw_backend *backend;
    const pgw_memory_plan *plan;
    pgw_row_set set;
    pgw_scorer *scorer; /* from the first round's end on */
    pgw_pass pass;
    bool owes_scores;
    pgw_round round; /* that is being scored, while a later one may be growing */
    pgw_metric metrics[PGW_METRICS_MAX];
} pgw_validator;

/* Close it even after a failure. */
PGW_CHECKED pgw_status pgw_validator_open(pgw_validator *self, pgw_backend *backend,
                                          const pgw_memory_plan *plan, pgw_error *error);
void pgw_validator_close(pgw_validator *self);

/* Begins the pass for a round whose trees the grower's routes have. */
PGW_CHECKED pgw_status pgw_validator_begin(pgw_validator *self, const pgw_round *round,
                                           pgw_error *error);

/* Collective, once a sweep has made it. Gives self->round its metrics. */
PGW_CHECKED pgw_status pgw_validator_finish(pgw_validator *self, pgw_error *error);

#endif
