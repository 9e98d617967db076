/*
 * Models that are trained together. A call divides its jobs among groups, which it trains one after
 * another. A group's models walk one table, and share its pages and the kernels' memory.
 */
#ifndef PGW_BOOST_TRAIN_GROUP_H
#define PGW_BOOST_TRAIN_GROUP_H

#include "train/trainer.h"

/* The arguments of pgw_train_many, and what cross-validation adds to them. */
typedef struct pgw_training_call {
    uint32_t count;
    pgw_dataset *const *datasets;
    const pgw_train_options *options;
    size_t options_size;
    pgw_model **models;
    const char *noun; /* for a job, in messages: "model" */

    /* If given, no job gets a round ahead of another of its group, and no model is sealed. */
    pgw_round_listener *on_round;
    void *context;
    bool stopped; /* by on_round: the group at hand ends with the rounds that it has */

    bool some_on_device; /* of the ranks */
    bool some_on_cpu;
    uint32_t job_at_hand; /* to blame for a failure */
    uint32_t group_size;  /* of the group at hand */
    uint64_t sweeps;
    pgw_round_count progress;
} pgw_training_call;

/* Fills call->models, or leaves them all NULL. */
PGW_CHECKED pgw_status pgw_train_jobs(pgw_training_call *call, pgw_error *error);

/* Says in the message of a failure which of several jobs was at hand, and returns `status`. */
PGW_CHECKED pgw_status pgw_name_the_job(const pgw_training_call *call, pgw_status status,
                                        pgw_error *error);

#endif
