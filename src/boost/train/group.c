#include "train/group.h"

#include "train/options.h"
#include "train/resume.h"

#include <pagewood/device.h>

#include <stdio.h>

typedef struct model_group {
    pgw_training_call *call;
    uint32_t count;
    pgw_trainer *members[PGW_GROUP_MAX];
    pgw_memory_plan plan;
} model_group;

static pgw_training_job job_of(pgw_training_call *call, uint32_t job)
{
    return (pgw_training_job){
        .number = job,
        .dataset = call->datasets[job],
        .options = call->options
                       ? (const void *)((const char *)call->options + job * call->options_size)
                       : NULL,
        .options_size = call->options_size,
        .any_rank_on_device = call->some_on_device,
        .progress = &call->progress,
        .on_round = call->on_round,
        .context = call->context,
    };
}

/* Whether two jobs walk the same pages, with the same bins in them. */
static bool can_share(const pgw_training_call *call, uint32_t job, uint32_t other)
{
    const pgw_info *a = pgw_dataset_info(call->datasets[job]);
    const pgw_info *b = pgw_dataset_info(call->datasets[other]);

    return a->table == b->table && a->cuts->offsets == b->cuts->offsets;
}

/* The first job from `job` on that can share passes with `leader`, or call->count. */
static uint32_t next_partner(const pgw_training_call *call, uint32_t leader, uint32_t job)
{
    while (job < call->count && !can_share(call, leader, job))
        job++;
    return job;
}

static pgw_status admit(model_group *group, pgw_trainer *trainer, uint32_t number, pgw_error *error)
{
    pgw_training_job job = job_of(group->call, number);

    group->call->job_at_hand = number;
    group->members[group->count++] = trainer;
    PGW_TRY(pgw_trainer_init(trainer, &job, error));
    PGW_TRY(pgw_trainer_open(trainer, &group->plan, error));
    return pgw_trainer_reserve(trainer, error);
}

/* PGW_ERR_BUDGET, which all ranks have if any has, leaves the group as it was. */
static pgw_status admit_another(model_group *group, uint32_t job, pgw_error *error)
{
    pgw_engine *engine = group->members[0]->config.engine;
    pgw_trainer *trainer = NULL;
    pgw_status status = pgw_alloc(engine, &trainer, 1, sizeof *trainer, "training", error);

    if (status == PGW_OK)
        status = admit(group, trainer, job, error);
    if (status != PGW_OK && status != PGW_ERR_BUDGET)
        return status;

    uint64_t fits = status == PGW_OK;

    PGW_TRY(pgw_agree_on(engine, PGW_REDUCE_MIN, &fits, "the size of a group", error));
    if (status == PGW_OK && !fits)
        status = PGW_FAIL(error, PGW_ERR_BUDGET, "another rank's group is full");
    if (status == PGW_ERR_BUDGET && trainer) {
        pgw_trainer_release(trainer);
        status = pgw_trainer_finish(trainer, status, "", error);
        pgw_free(group->members[--group->count]);
    }
    return status;
}

/* Takes `*job` and as many of its partners as fit, and leaves `*job` at the next of those. */
static pgw_status form(model_group *group, pgw_trainer *first, uint32_t *job, pgw_error *error)
{
    pgw_training_call *call = group->call;
    /* A device takes more passes for some objectives, which would reorder a group's exchanges. */
    uint32_t most = call->some_on_device && call->some_on_cpu ? 1 : PGW_GROUP_MAX;

    PGW_TRY(admit(group, first, *job, error));
    while ((*job = next_partner(call, first->job.number, *job + 1)) < call->count &&
           group->count < most) {
        pgw_status status = admit_another(group, *job, error);

        if (status == PGW_ERR_BUDGET)
            break;
        PGW_TRY(status);
    }
    if (*job < call->count)
        pgw_report(first->config.engine, PGW_LEVEL_INFO,
                   "%s %u waits for later passes: no more than %u fit together", call->noun, *job,
                   group->count);
    call->job_at_hand = first->job.number;
    call->group_size = group->count;
    return pgw_plan_share_out(&group->plan, group->count, error);
}

/* Member number `i`, whose job is then to blame for a failure. */
static pgw_trainer *turn_to(model_group *group, uint32_t i)
{
    group->call->job_at_hand = group->members[i]->job.number;
    return group->members[i];
}

/* Takes every member as far as it can go without a sweep, and counts those that want one. */
static pgw_status advance(model_group *group, bool may_end_round, uint32_t *waiting,
                          pgw_error *error)
{
    *waiting = 0;
    for (uint32_t i = 0; i < group->count; i++) {
        pgw_trainer *trainer = turn_to(group, i);

        PGW_TRY(pgw_trainer_advance(trainer, may_end_round, error));
        *waiting += pgw_awaits_sweep(trainer);
        if (trainer->state == PGW_TRAINER_OVER)
            pgw_trainer_release(trainer);
    }
    return PGW_OK;
}

static pgw_status sweep(model_group *group, pgw_error *error)
{
    pgw_pass *passes[(1 + PGW_VALID_SETS_MAX) * PGW_GROUP_MAX];
    uint32_t owners[(1 + PGW_VALID_SETS_MAX) * PGW_GROUP_MAX] = {0};
    uint32_t count = group->count;
    pgw_sweep_result result;

    /* Training passes go first, so that the pages are read in their long runs of blocks. */
    for (uint32_t i = 0; i < group->count; i++) {
        uint32_t sets = pgw_validator_passes(&group->members[i]->validator, passes + count);

        passes[i] = &group->members[i]->round.scan.pass;
        owners[i] = i;
        while (sets-- > 0)
            owners[count++] = i;
    }

    pgw_status status = pgw_sweep(passes, count, &result, error);

    turn_to(group, owners[result.last]);
    group->call->sweeps += result.tables;
    PGW_TRY(status);
    for (uint32_t i = 0; i < group->count; i++)
        PGW_TRY(pgw_trainer_take_scores(turn_to(group, i), error));
    return PGW_OK;
}

static pgw_status train(model_group *group, pgw_error *error)
{
    bool in_step = group->call->on_round;

    for (uint32_t i = 0; i < group->count; i++) {
        PGW_TRY(pgw_trainer_start(turn_to(group, i), error));
        PGW_TRY(pgw_resume(group->members[i], error));
    }
    for (uint32_t waiting; !group->call->stopped;) {
        PGW_TRY(advance(group, !in_step, &waiting, error));
        if (waiting == 0 && in_step)
            PGW_TRY(advance(group, true, &waiting, error));
        if (waiting == 0)
            break;
        PGW_TRY(sweep(group, error));
    }
    return PGW_OK;
}

static pgw_status finish(model_group *group, pgw_status status, pgw_error *error)
{
    pgw_training_call *call = group->call;

    for (uint32_t i = 0; i < group->count; i++)
        pgw_trainer_release(group->members[i]);
    pgw_plan_close(&group->plan);
    for (uint32_t i = 0; i < group->count; i++) {
        pgw_trainer *trainer = status == PGW_OK ? turn_to(group, i) : group->members[i];
        char prefix[32] = "";

        if (call->count > 1)
            snprintf(prefix, sizeof prefix, "%s %u: ", call->noun, trainer->job.number);
        status = pgw_trainer_finish(trainer, status, prefix, error);
        if (status == PGW_OK && !call->on_round)
            pgw_model_seal(trainer->model);
        call->models[trainer->job.number] = trainer->model;
        if (i > 0)
            pgw_free(trainer);
    }
    return status;
}

/* Trains the job and all its later partners. */
static pgw_status train_partners(pgw_training_call *call, pgw_trainer *first, uint32_t job,
                                 pgw_error *error)
{
    while (job < call->count) {
        model_group group = {.call = call};
        pgw_status status = form(&group, first, &job, error);

        if (status == PGW_OK)
            status = train(&group, error);
        PGW_TRY(finish(&group, status, error));
    }
    return PGW_OK;
}

/* Whether an earlier job, all of which have been checked, saves its model there too. */
static bool path_is_taken(pgw_training_call *call, uint32_t job, const char *path)
{
    for (uint32_t other = 0; path && other < job; other++) {
        pgw_train_options options;

        if (pgw_take_train_options(&options, job_of(call, other).options, call->options_size,
                                   NULL) == PGW_OK &&
            options.path && strcmp(options.path, path) == 0)
            return true;
    }
    return false;
}

/* So that a mistake in the last job does not wait for the others to be trained. */
static pgw_status check_jobs(pgw_training_call *call, pgw_trainer *trainer, pgw_error *error)
{
    for (uint32_t job = 0; job < call->count; job++) {
        pgw_training_job own = job_of(call, job);

        call->job_at_hand = job;
        PGW_TRY(pgw_trainer_init(trainer, &own, error));
        if (trainer->config.engine != pgw_dataset_info(call->datasets[0])->engine)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "its dataset has another engine than the first");
        if (path_is_taken(call, job, trainer->config.options.path))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "an earlier one is saved to %s too",
                            trainer->config.options.path);
        call->progress.total += trainer->config.options.rounds;
    }
    return PGW_OK;
}

/* The first collective calls. */
static pgw_status agree_on_call(pgw_training_call *call, pgw_engine *engine, pgw_error *error)
{
    bool on_device = pgw_engine_device(engine);
    int64_t some[] = {on_device, !on_device};

    PGW_TRY(pgw_compare_count(engine, call->count, "the number of models", error));
    PGW_TRY(pgw_allreduce(engine, some, 2, PGW_REDUCE_MAX, "their devices", error));
    call->some_on_device = some[0];
    call->some_on_cpu = some[1];
    return PGW_OK;
}

pgw_status pgw_name_the_job(const pgw_training_call *call, pgw_status status, pgw_error *error)
{
    if (!error || call->count == 1 || status == PGW_OK || status == PGW_ERR_CANCELLED)
        return status;

    pgw_error cause = *error;

    snprintf(error->message, sizeof error->message, "%s %u: %.*s", call->noun, call->job_at_hand,
             (int)sizeof cause.message - 32, cause.message);
    return status;
}

pgw_status pgw_train_jobs(pgw_training_call *call, pgw_error *error)
{
    /* On the stack, so that a budget of any size gets as far as being told what is needed. */
    pgw_trainer first;

    if (call->count == 0)
        return PGW_OK;
    for (uint32_t job = 0; job < call->count; job++)
        call->models[job] = NULL;

    pgw_engine *engine = pgw_dataset_info(call->datasets[0])->engine;

    pgw_ranks_begin(engine);

    pgw_turn *turn;
    pgw_status status = pgw_turn_take(engine, &turn, error);

    if (status == PGW_OK)
        status = check_jobs(call, &first, error);
    if (status == PGW_OK)
        status = agree_on_call(call, engine, error);
    for (uint32_t job = 0; job < call->count && status == PGW_OK; job++)
        if (!call->models[job])
            status = train_partners(call, &first, job, error);
    pgw_turn_end(engine, turn);
    status =
        pgw_ranks_end(engine, pgw_name_the_job(call, status, error), "the end of training", error);
    for (uint32_t job = 0; job < call->count && status != PGW_OK; job++) {
        pgw_model_close(call->models[job]);
        call->models[job] = NULL;
    }
    return status;
}

pgw_status pgw_train_many_sized(uint32_t count, pgw_dataset *const *datasets,
                                const pgw_train_options *options, size_t size, pgw_model **models,
                                pgw_error *error)
{
    return pgw_train_jobs(
        &(pgw_training_call){count, datasets, options, size, models, .noun = "model"}, error);
}

pgw_status pgw_train_sized(pgw_dataset *dataset, const pgw_train_options *options, size_t size,
                           pgw_model **model, pgw_error *error)
{
    return pgw_train_many_sized(1, &dataset, options, size, model, error);
}
