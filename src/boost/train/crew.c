/* A run: forming crews from its jobs, and keeping each crew's members in step. */
#include "train/crew.h"

#include <stdio.h>

/* Whether two jobs walk the same pages, with the same bins in them. */
static bool can_share(const pgw_run *run, uint32_t job, uint32_t other)
{
    const pgw_info *a = pgw_dataset_info(run->datasets[job]);
    const pgw_info *b = pgw_dataset_info(run->datasets[other]);

    return a->table == b->table && a->cuts->offsets == b->cuts->offsets;
}

/* The first job from `job` on that can share passes with `leader`, or run->count. */
static uint32_t next_partner(const pgw_run *run, uint32_t leader, uint32_t job)
{
    while (job < run->count && !can_share(run, leader, job))
        job++;
    return job;
}

static pgw_status admit(pgw_crew *crew, pgw_trainer *trainer, uint32_t job, pgw_error *error)
{
    pgw_status status = pgw_take_job(trainer, crew->run, job, error);

    crew->run->job_at_hand = job;
    crew->members[crew->count++] = trainer;
    trainer->crew = crew;
    PGW_TRY(status);
    PGW_TRY(pgw_set_up(trainer, error));
    return pgw_plan_member(crew, error);
}

/* PGW_ERR_BUDGET, which all ranks have if any has, leaves the crew as it was. */
static pgw_status admit_another(pgw_crew *crew, uint32_t job, pgw_error *error)
{
    pgw_engine *engine = crew->members[0]->engine;
    pgw_trainer *trainer = NULL;
    pgw_status status = pgw_alloc(engine, &trainer, 1, sizeof *trainer, "training", error);

    if (status == PGW_OK)
        status = admit(crew, trainer, job, error);
    if (status != PGW_OK && status != PGW_ERR_BUDGET)
        return status;

    uint64_t fits = status == PGW_OK;

    PGW_TRY(pgw_agree_on(engine, PGW_REDUCE_MIN, &fits, "the size of a crew", error));
    if (status == PGW_OK && !fits)
        status = PGW_FAIL(error, PGW_ERR_BUDGET, "another rank's crew is full");
    if (status == PGW_ERR_BUDGET && trainer) {
        pgw_retire(trainer);
        status = pgw_dismiss(trainer, status, error);
        pgw_free(crew->members[--crew->count]);
    }
    return status;
}

/* Takes `*job` and as many of its partners as fit, and leaves `*job` at the next of those. */
static pgw_status form(pgw_crew *crew, pgw_trainer *first, uint32_t *job, pgw_error *error)
{
    pgw_run *run = crew->run;
    /* A device takes more passes for some objectives, which would reorder a crew's exchanges. */
    uint32_t most = run->some_on_device && run->some_on_cpu ? 1 : PGW_CREW_MAX;

    PGW_TRY(admit(crew, first, *job, error));
    while ((*job = next_partner(run, first->job, *job + 1)) < run->count && crew->count < most) {
        pgw_status status = admit_another(crew, *job, error);

        if (status == PGW_ERR_BUDGET)
            break;
        PGW_TRY(status);
    }
    if (*job < run->count)
        pgw_report(first->engine, PGW_LEVEL_INFO,
                   "%s %u waits for later passes: no more than %u fit together", run->noun, *job,
                   crew->count);
    run->job_at_hand = first->job;
    return pgw_plan_crew(crew, error);
}

/* Takes every member as far as it can go without a sweep, and counts those that want one. */
static pgw_status take_steps(pgw_crew *crew, uint32_t *waiting, pgw_error *error)
{
    *waiting = 0;
    for (uint32_t i = 0; i < crew->count; i++) {
        pgw_trainer *trainer = crew->members[i];

        PGW_TRY(pgw_take_steps(trainer, crew->run->referee ? pgw_end_round : NULL, error));
        *waiting += pgw_awaits_sweep(trainer);
        if (!trainer->step && !trainer->retired) {
            crew->run->rounds_done += trainer->options.rounds;
            pgw_retire(trainer);
        }
    }
    return PGW_OK;
}

/* Lets the members past the end of their round, and counts them. */
static pgw_status pass_barrier(pgw_crew *crew, uint32_t *passed, pgw_error *error)
{
    for (uint32_t i = 0; i < crew->count; i++) {
        pgw_trainer *trainer = crew->members[i];

        if (!trainer->step)
            continue;
        crew->run->job_at_hand = trainer->job;
        PGW_TRY(trainer->step(trainer, error));
        ++*passed;
    }
    return PGW_OK;
}

static pgw_status drive(pgw_crew *crew, pgw_error *error)
{
    for (uint32_t i = 0; i < crew->count; i++) {
        crew->run->job_at_hand = crew->members[i]->job;
        PGW_TRY(pgw_start(crew->members[i], error));
    }
    for (uint32_t busy = crew->count; busy > 0 && !crew->run->stopped;) {
        PGW_TRY(take_steps(crew, &busy, error));
        PGW_TRY(busy > 0 ? pgw_sweep(crew->members, crew->count, error)
                         : pass_barrier(crew, &busy, error));
    }
    return PGW_OK;
}

static pgw_status disband(pgw_crew *crew, pgw_status status, pgw_error *error)
{
    for (uint32_t i = 0; i < crew->count; i++)
        pgw_retire(crew->members[i]);
    pgw_unplan_crew(crew);
    for (uint32_t i = 0; i < crew->count; i++) {
        pgw_trainer *trainer = crew->members[i];

        if (status == PGW_OK)
            crew->run->job_at_hand = trainer->job;
        status = pgw_dismiss(trainer, status, error);
        crew->run->models[trainer->job] = trainer->model;
        if (i > 0)
            pgw_free(trainer);
    }
    return status;
}

/* Trains the job and all its later partners. */
static pgw_status train_partners(pgw_run *run, pgw_trainer *first, uint32_t job, pgw_error *error)
{
    while (job < run->count) {
        pgw_crew crew = {.run = run};
        pgw_status status = form(&crew, first, &job, error);

        if (status == PGW_OK)
            status = drive(&crew, error);
        PGW_TRY(disband(&crew, status, error));
    }
    return PGW_OK;
}

/* Whether an earlier job, all of which have been checked, saves its model there too. */
static bool path_is_taken(const pgw_run *run, uint32_t job, const char *path)
{
    for (uint32_t other = 0; path && other < job; other++) {
        pgw_train_options options;

        if (pgw_take_train_options(&options, pgw_options_of_job(run, other), run->options_size,
                                   NULL) == PGW_OK &&
            options.path && strcmp(options.path, path) == 0)
            return true;
    }
    return false;
}

/* So that a mistake in the last job does not wait for the others to be trained. */
static pgw_status check_jobs(pgw_run *run, pgw_trainer *trainer, pgw_error *error)
{
    for (uint32_t job = 0; job < run->count; job++) {
        run->job_at_hand = job;
        PGW_TRY(pgw_take_job(trainer, run, job, error));
        if (trainer->engine != pgw_dataset_info(run->datasets[0])->engine)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "its dataset has another engine than the first");
        if (path_is_taken(run, job, trainer->options.path))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "an earlier one is saved to %s too",
                            trainer->options.path);
        run->rounds += trainer->options.rounds;
    }
    return PGW_OK;
}

pgw_status pgw_name_the_job(const pgw_run *run, pgw_status status, pgw_error *error)
{
    if (!error || run->count == 1 || status == PGW_OK || status == PGW_ERR_CANCELLED)
        return status;

    pgw_error cause = *error;

    snprintf(error->message, sizeof error->message, "%s %u: %.*s", run->noun, run->job_at_hand,
             (int)sizeof cause.message - 32, cause.message);
    return status;
}

pgw_status pgw_train_run(pgw_run *run, pgw_error *error)
{
    /* On the stack, so that a budget of any size gets as far as being told what is needed. */
    pgw_trainer first;

    if (run->count == 0)
        return PGW_OK;
    for (uint32_t job = 0; job < run->count; job++)
        run->models[job] = NULL;

    pgw_engine *engine = pgw_dataset_info(run->datasets[0])->engine;

    pgw_ranks_begin(engine);

    pgw_turn *turn;
    pgw_status status = pgw_turn_take(engine, &turn, error);

    if (status == PGW_OK)
        status = check_jobs(run, &first, error);
    if (status == PGW_OK)
        status = pgw_agree_on_run(run, engine, error);
    for (uint32_t job = 0; job < run->count && status == PGW_OK; job++)
        if (!run->models[job])
            status = train_partners(run, &first, job, error);
    pgw_turn_end(engine, turn);
    status =
        pgw_ranks_end(engine, pgw_name_the_job(run, status, error), "the end of training", error);
    for (uint32_t job = 0; job < run->count && status != PGW_OK; job++) {
        pgw_model_close(run->models[job]);
        run->models[job] = NULL;
    }
    return status;
}

pgw_status pgw_train_many_sized(uint32_t count, pgw_dataset *const *datasets,
                                const pgw_train_options *options, size_t size, pgw_model **models,
                                pgw_error *error)
{
    return pgw_train_run(&(pgw_run){count, datasets, options, size, models, .noun = "model"},
                         error);
}

pgw_status pgw_train_sized(pgw_dataset *dataset, const pgw_train_options *options, size_t size,
                           pgw_model **model, pgw_error *error)
{
    return pgw_train_many_sized(1, &dataset, options, size, model, error);
}
