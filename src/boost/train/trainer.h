/*
 * One model's training, from its options to its file. A trainer only holds its parts, and says when
 * a round begins and ends.
 *
 *     group.h           which models are trained together; cross_validate.c has one for each fold
 *     resume.h          bringing a trainer to the end of the trees that its model begins with
 *     round.h           the order of a round; scheduler.h and screen.h fit its nodes into passes
 *     validator.h       scoring a round
 *     checkpoint.h      the model's record and file; facts.h and journal.h are parts of those
 *     labels.h, init_model.h, shortfalls.h    what comes before the first round, and after the last
 *
 *     NEW --start--> TRAINING --advance, take_scores--> OVER --release--> RELEASED
 *                      |  ^                                                  ^
 *                      v  | repeat_round                  from any state ----+
 *                    REPEATING
 *
 * Invariants:
 *  1. A trainer runs on the caller's thread, and never makes a pass over the table itself.
 *     It begins at most one to train and one to score each set, and waits for a sweep.
 *  2. No collective call is made inside a sweep, where the order of the work depends on the pages.
 *  3. A round counts, for the record and for checkpoints, only once it has been scored.
 *  4. Scoring and the next round's first pass take rows down the same trees, and may share a sweep.
 *     If the scores then end the training, that first pass is all that was in vain.
 */
#ifndef PGW_BOOST_TRAIN_TRAINER_H
#define PGW_BOOST_TRAIN_TRAINER_H

#include "train/checkpoint.h"
#include "train/round.h"
#include "train/validator.h"

/* Hears of a round that has been scored. `first` is the index of the first that the job adds. */
typedef pgw_status pgw_round_listener(void *context, uint32_t job, const pgw_round *round,
                                      uint32_t first, pgw_error *error);

/* What a trainer has from the call that it is part of. */
typedef struct pgw_training_job {
    uint32_t number;
    pgw_dataset *dataset;
    const pgw_train_options *options; /* as the caller gave them; NULL for the defaults */
    size_t options_size;
    bool any_rank_on_device;
    pgw_round_count *progress;
    pgw_round_listener *on_round; /* may be NULL */
    void *context;
} pgw_training_job;

typedef enum pgw_trainer_state {
    PGW_TRAINER_NEW,
    PGW_TRAINER_TRAINING,
    PGW_TRAINER_REPEATING, /* a round that the record already has */
    PGW_TRAINER_OVER,
    PGW_TRAINER_RELEASED, /* it has given back all but its model and its checkpointer */
} pgw_trainer_state;

typedef struct pgw_trainer {
    pgw_trainer_state state;
    pgw_training_job job;
    pgw_config config;
    const pgw_memory_plan *plan;
    pgw_numbering numbering;
    pgw_model *model;
    pgw_round_driver round;
    pgw_validator validator;
    pgw_checkpointer checkpointer;
    uint32_t rounds_counted; /* in job.progress */
    bool advised;            /* of sampling */
    uint64_t trace_start;    /* of the round at hand */
} pgw_trainer;

/* Checks the job. It takes nothing, but from here on the trainer can be released and finished. */
PGW_CHECKED pgw_status pgw_trainer_init(pgw_trainer *self, const pgw_training_job *job,
                                        pgw_error *error);

/* Completes the configuration, opens the parts and adds the model to the plan. */
PGW_CHECKED pgw_status pgw_trainer_open(pgw_trainer *self, pgw_memory_plan *plan, pgw_error *error);

/* Takes its fixed memory. PGW_ERR_BUDGET says that it does not fit the plan. */
PGW_CHECKED pgw_status pgw_trainer_reserve(pgw_trainer *self, pgw_error *error);

/* After the plan. Makes the model, with the trees of a checkpoint or an initial model. */
PGW_CHECKED pgw_status pgw_trainer_start(pgw_trainer *self, pgw_error *error);

/* Goes on until it awaits a sweep or is over; or, unless `may_end_round`, has grown its trees. */
PGW_CHECKED pgw_status pgw_trainer_advance(pgw_trainer *self, bool may_end_round, pgw_error *error);

static inline bool pgw_awaits_sweep(const pgw_trainer *self)
{
    return self->round.scan.pass.advance || self->validator.sets[0].pass.advance;
}

/* After a sweep: finishes the round that it scored, if any. */
PGW_CHECKED pgw_status pgw_trainer_take_scores(pgw_trainer *self, pgw_error *error);

/* Grows a round's trees in sweeps of their own, appends them and scores them, and tells nobody. */
PGW_CHECKED pgw_status pgw_trainer_repeat_round(pgw_trainer *self, uint32_t index,
                                                pgw_error *error);

/* It may be called again. */
void pgw_trainer_release(pgw_trainer *self);

/* Ends a released trainer by the call's `status`. Unless that or this fails, it keeps its model.
 * `prefix` is for warnings. */
PGW_CHECKED pgw_status pgw_trainer_finish(pgw_trainer *self, pgw_status status, const char *prefix,
                                          pgw_error *error);

#endif
