/*
 * Scoring the validation sets, each in one pass a round. On a device that pass only adds the trees
 * to the margins, and the host then scores those, for which it needs no bins. The training set is
 * scored as any other, from margins of its own, since a sample leaves the trainer's behind.
 *
 * Where the rounds walk only a sample, held-out rows that lie among others are copied too, once.
 */
#ifndef PGW_BOOST_TRAIN_VALIDATOR_H
#define PGW_BOOST_TRAIN_VALIDATOR_H

#include "plan/plan.h"

typedef struct pgw_validator pgw_validator;

typedef struct pgw_scored_set {
    const pgw_validator *validator;
    const pgw_valid_set *given;
    pgw_row_set rows;
    pgw_scorer *scorer; /* from the first round's end on */
    pgw_pass pass;
} pgw_scored_set;

/* Starts zeroed, and stays so without a validation set. */
struct pgw_validator {
    pgw_backend *backend;
    const pgw_memory_plan *plan;
    uint32_t count;
    pgw_scored_set sets[PGW_VALID_SETS_MAX];
    bool owes_scores;
    pgw_round round;     /* that is being scored, while a later one may be growing */
    pgw_metric *metrics; /* by set, and in each the caller's own last */
};

/* Close it even after a failure. */
PGW_CHECKED pgw_status pgw_validator_open(pgw_validator *self, pgw_backend *backend,
                                          const pgw_memory_plan *plan, pgw_error *error);
void pgw_validator_close(pgw_validator *self);

/* Begins the passes for a round whose trees the grower's routes have. */
PGW_CHECKED pgw_status pgw_validator_begin(pgw_validator *self, const pgw_round *round,
                                           pgw_error *error);

/* Gives each set's pass, be it begun or not, and returns how many they are. */
uint32_t pgw_validator_passes(pgw_validator *self, pgw_pass **passes);

/* Collective, once a sweep has made them. Gives self->round its metrics. */
PGW_CHECKED pgw_status pgw_validator_finish(pgw_validator *self, pgw_error *error);

#endif
