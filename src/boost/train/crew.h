/*
 * Models that are trained together. A run divides its jobs among crews, which it trains one after
 * another. A crew's members walk one table, and share its pages and the kernels' memory.
 */
#ifndef PGW_BOOST_CREW_H
#define PGW_BOOST_CREW_H

#include "train/trainer.h"

/* Each member keeps about five files open. */
#define PGW_CREW_MAX 64

/* The arguments of pgw_train_many, and what cross-validation adds to them. */
typedef struct pgw_run {
    uint32_t count;
    pgw_dataset *const *datasets;
    const pgw_train_options *options;
    size_t options_size;
    pgw_model **models;
    const char *noun; /* for a job, in messages: "model" */

    /* Unless NULL, hears of every round, and no job gets a round ahead of another of its crew. */
    pgw_status (*referee)(void *context, const pgw_trainer *trainer, pgw_error *error);
    void *context;
    bool stopped; /* by the referee: the crew at hand ends with the rounds that it has */

    bool some_on_device; /* of the ranks */
    bool some_on_cpu;

    uint32_t job_at_hand; /* to blame for a failure */
    uint64_t sweeps;
    uint64_t rounds;      /* of all jobs */
    uint64_t rounds_done; /* by retired trainers, with those that early stopping spared them */
} pgw_run;

/* As the caller gave them, so of the caller's size; NULL for the defaults. */
static inline const pgw_train_options *pgw_options_of_job(const pgw_run *run, uint32_t job)
{
    return run->options ? (const void *)((const char *)run->options + job * run->options_size)
                        : NULL;
}

typedef struct pgw_crew {
    pgw_run *run;
    uint32_t count;
    pgw_trainer *members[PGW_CREW_MAX];

    /* plan.c. Each of these serves one window of one member at a time. */
    pgw_histogrammer *histogrammer;
    float *row_scratch;
    pgw_stream stream;
    bool shares_pages;     /* a sweep may have more than one pass, */
    uint64_t window_pages; /* and then all can hold windows of this many pages at once */
} pgw_crew;

/* The rows to ask of a window of that dataset, where a pass could use `wanted`. */
static inline uint64_t pgw_window_rows(const pgw_crew *crew, const pgw_info *info, uint64_t wanted)
{
    if (!crew->shares_pages || info->pages == 0)
        return wanted;
    return MIN(wanted, crew->window_pages * howmany(info->table_rows, info->pages));
}

/* crew.c. Fills run->models, or leaves them all NULL. */
PGW_CHECKED pgw_status pgw_train_run(pgw_run *run, pgw_error *error);

/* Says in the message of a failure which of several jobs was at hand, and returns `status`. */
PGW_CHECKED pgw_status pgw_name_the_job(const pgw_run *run, pgw_status status, pgw_error *error);

/* agreement.c. The first collective call of a run. */
PGW_CHECKED pgw_status pgw_agree_on_run(pgw_run *run, pgw_engine *engine, pgw_error *error);

/* train.c. Gives a trainer its job and checks it. It takes nothing that would need to be freed. */
PGW_CHECKED pgw_status pgw_take_job(pgw_trainer *trainer, const pgw_run *run, uint32_t job,
                                    pgw_error *error);

/* What comes before the plan, and after it. The second names the trainer's first step. */
pgw_training_step pgw_set_up;
pgw_training_step pgw_start;

/* Gives back the memory of a trainer that will take no more steps. It may be called again. */
void pgw_retire(pgw_trainer *trainer);

/* Ends a retired trainer by the run's `status`. Unless that or this fails, it keeps its model. */
PGW_CHECKED pgw_status pgw_dismiss(pgw_trainer *trainer, pgw_status status, pgw_error *error);

static inline bool pgw_awaits_sweep(const pgw_trainer *trainer)
{
    return trainer->pass.advance || trainer->scoring.advance;
}

/* sweep.c. Takes steps until the trainer has a pass to make, is over, or comes to `barrier`. */
PGW_CHECKED pgw_status pgw_take_steps(pgw_trainer *trainer, pgw_training_step *barrier,
                                      pgw_error *error);

/* Makes all the passes that these trainers have begun, and has their scores reported. */
PGW_CHECKED pgw_status pgw_sweep(pgw_trainer *const *trainers, uint32_t count, pgw_error *error);

/* outfit.c. The first opens the trainer's walks, and gives the bytes that the second will take. */
PGW_CHECKED pgw_status pgw_begin_outfit(pgw_trainer *trainer, uint64_t *bytes, pgw_error *error);
pgw_training_step pgw_finish_outfit;

/*
 * plan.c. Takes the memory that no budget changes for the crew's last member. PGW_ERR_BUDGET
 * says that it does not fit beside the others, or if there are none, what it needs.
 */
PGW_CHECKED pgw_status pgw_plan_member(pgw_crew *crew, pgw_error *error);

/* In place of that, for a crew of one: finds what it would ask for, and what it could use. */
PGW_CHECKED pgw_status pgw_plan_budgets(pgw_crew *crew, pgw_budgets *budgets, pgw_error *error);

/* Shares out the rest, once the crew is complete. */
PGW_CHECKED pgw_status pgw_plan_crew(pgw_crew *crew, pgw_error *error);
void pgw_unplan_crew(pgw_crew *crew);

#endif
