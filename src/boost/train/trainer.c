#include "train/trainer.h"

#include "train/facts.h"
#include "train/init_model.h"
#include "train/options.h"

#include <pagewood/trace.h>

#include <assert.h>

/* The one place where the state changes. It only goes forward, but for the end of a repeat. */
static void enter(pgw_trainer *self, pgw_trainer_state next)
{
    assert(next > self->state ||
           (self->state == PGW_TRAINER_REPEATING && next == PGW_TRAINER_TRAINING));
    self->state = next;
}

pgw_status pgw_trainer_init(pgw_trainer *self, const pgw_training_job *job, pgw_error *error)
{
    pgw_train_options options;

    *self = (pgw_trainer){.job = *job, .checkpointer.printed.fd = -1};
    PGW_TRY(pgw_take_train_options(&options, job->options, job->options_size, error));
    for (uint32_t i = 0; i < options.valid_set_count; i++)
        if (!options.valid_sets[i].dataset)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the set %s has no dataset",
                            options.valid_sets[i].name);
    pgw_config_init(&self->config, job->dataset, &options);
    self->config.progress = job->progress;
    self->config.any_rank_on_device = job->any_rank_on_device;
    return pgw_check_data(&self->config, error);
}

pgw_status pgw_trainer_open(pgw_trainer *self, pgw_memory_plan *plan, pgw_error *error)
{
    pgw_config *config = &self->config;
    pgw_fixed_memory fixed = {0};

    self->plan = plan;
    PGW_TRY(pgw_checkpointer_open(&self->checkpointer, config, error));
    /* The plan needs the sizes of these pages. */
    PGW_TRY(pgw_dataset_prepare(config->dataset, config->kind, NULL, error));
    for (uint32_t set = 0; set < config->valid_count; set++)
        PGW_TRY(pgw_dataset_prepare(config->valid_sets[set].dataset, config->kind, NULL, error));
    PGW_TRY(pgw_admit_init_model(config, &self->numbering, error));
    PGW_TRY(pgw_config_complete(config, error));

    uint64_t before = pgw_available(config->engine);

    PGW_TRY(pgw_round_open(&self->round, config, &plan->sharing, error));
    if (config->valid)
        PGW_TRY(pgw_validator_open(&self->validator, self->round.backend, plan, error));
    pgw_round_reserve(&self->round, &fixed);
    pgw_plan_add(plan, self->round.backend, before - pgw_available(config->engine), fixed.bytes);
    return PGW_OK;
}

pgw_status pgw_trainer_reserve(pgw_trainer *self, pgw_error *error)
{
    pgw_fixed_memory fixed = {self->config.engine, .error = error};

    PGW_TRY(pgw_plan_check_least(self->plan, error));
    pgw_round_reserve(&self->round, &fixed);
    PGW_TRY(fixed.status);
    PGW_TRY(pgw_grower_start(&self->round.grower, error));
    return pgw_plan_check_room(self->plan, error);
}

static void count_rounds(pgw_trainer *self, uint32_t rounds)
{
    self->job.progress->done = self->job.progress->done - self->rounds_counted + rounds;
    self->rounds_counted = rounds;
}

static pgw_status create_model(const pgw_config *config, float base_score, pgw_model **model,
                               pgw_error *error)
{
    PGW_TRY(pgw_model_create(config->engine, config->info->schema, config->loss.objective,
                             config->loss.outputs, base_score, model, error));
    (*model)->parallel_trees = config->options.num_parallel_tree;
    (*model)->parameters = config->loss.parameters;
    (*model)->had_base_margins = (*model)->needs_base_margins = config->info->base_margins > 0;
    if (config->loss.objective->task == PGW_BINARY && config->info->label_min < 0)
        (*model)->negative_label = -1;
    return PGW_OK;
}

pgw_status pgw_trainer_start(pgw_trainer *self, pgw_error *error)
{
    const pgw_config *config = &self->config;
    pgw_row_store *store = &self->round.store;
    pgw_split_rules *rules = &self->round.grower.rules;
    pgw_label_summary labels = {0};

    PGW_TRY(pgw_config_compare(config, error));
    PGW_TRY(pgw_study_labels(config, &labels, store->ranges, error));
    rules->rows = (double)labels.weighted_rows * config->options.subsample;
    store->scales.uneven_start = labels.uneven_start;
    pgw_stored_start(&store->stored, labels.group_factor);
    PGW_TRY(pgw_scheduler_start(&self->round.scheduler, error));
    PGW_TRY(create_model(config, labels.base_score, &self->model, error));
    PGW_TRY(pgw_numbering_select(&self->numbering, config->info, self->model, error));
    PGW_TRY(pgw_inherit_init_model(config, &self->numbering, self->model, error));
    PGW_TRY(pgw_note_facts(config, &labels, rules, &self->numbering, self->model, error));
    PGW_TRY(pgw_checkpointer_adopt(&self->checkpointer, self->model, error));
    self->job.progress->total += config->init_rounds;
    count_rounds(self, self->model->record.rounds);
    enter(self, PGW_TRAINER_TRAINING);
    return PGW_OK;
}

static void begin_round(pgw_trainer *self, uint32_t index)
{
    count_rounds(self, self->model->record.rounds);
    self->trace_start = pgw_trace_now(self->config.engine);
    pgw_round_begin(&self->round, index);
}

/* The first round may only have had to load what then stays in memory. */
static void advise_sampling(pgw_trainer *self, const pgw_round *round)
{
    const pgw_config *config = &self->config;

    if (self->advised || self->job.number > 0 || config->options.subsample < 1 ||
        round->index <= self->round.store.first_round || round->stall_seconds < round->seconds / 10)
        return;

    pgw_sampling sampling = pgw_auto_sampling(config);

    self->advised = true;
    if (sampling.share < 1)
        pgw_report(config->engine, PGW_LEVEL_INFO,
                   "training waits for the disk. With `subsample` auto, trees would see %.2g%% of "
                   "the rows, and there would be one pass for %u rounds rather than %u for each",
                   100 * sampling.share, sampling.rounds, round->passes);
}

static pgw_status report_round(pgw_trainer *self, const pgw_round *round, pgw_error *error)
{
    const pgw_config *config = &self->config;
    const pgw_training_job *job = &self->job;

    if (self->state == PGW_TRAINER_REPEATING)
        return PGW_OK;
    advise_sampling(self, round);
    PGW_TRY(pgw_checkpointer_record(&self->checkpointer, round, error));
    if (config->options.on_round)
        config->options.on_round(config->options.context, round);
    if (job->on_round)
        PGW_TRY(job->on_round(job->context, job->number, round, config->init_rounds, error));
    if (pgw_training_is_over(config, self->model))
        enter(self, PGW_TRAINER_OVER);
    count_rounds(self, self->model->record.rounds);
    return pgw_training_progress(config, error);
}

static pgw_status end_round(pgw_trainer *self, pgw_error *error)
{
    const pgw_config *config = &self->config;
    const pgw_round *round = &self->round.report;

    PGW_TRY(pgw_round_end(&self->round, &self->numbering, self->model, error));
    /* The rounds of a group overlap, and a thread's spans must nest. */
    if (config == self->plan->group.configs[0])
        pgw_trace_span(config->engine, "round", round->index, self->trace_start);
    if (!config->valid)
        return report_round(self, round, error);
    PGW_TRY(pgw_validator_begin(&self->validator, round, error));
    if (self->state == PGW_TRAINER_TRAINING && pgw_plan_scores_late(self->plan, config) &&
        round->index + 1 < config->options.rounds)
        begin_round(self, round->index + 1);
    return PGW_OK;
}

pgw_status pgw_trainer_advance(pgw_trainer *self, bool may_end_round, pgw_error *error)
{
    while (self->state < PGW_TRAINER_OVER) {
        PGW_TRY(pgw_round_advance(&self->round, error));

        bool grown = self->round.phase == PGW_PHASE_GROWN;

        if (pgw_awaits_sweep(self) ||
            (grown ? !may_end_round : self->state == PGW_TRAINER_REPEATING))
            break;
        if (grown)
            PGW_TRY(end_round(self, error));
        else if (pgw_training_is_over(&self->config, self->model))
            enter(self, PGW_TRAINER_OVER);
        else
            begin_round(self, self->model->record.rounds);
    }
    return PGW_OK;
}

pgw_status pgw_trainer_take_scores(pgw_trainer *self, pgw_error *error)
{
    if (!self->validator.owes_scores)
        return PGW_OK;
    PGW_TRY(pgw_validator_finish(&self->validator, error));
    return report_round(self, &self->validator.round, error);
}

pgw_status pgw_trainer_repeat_round(pgw_trainer *self, uint32_t index, pgw_error *error)
{
    pgw_pass *passes[1 + PGW_VALID_SETS_MAX] = {&self->round.scan.pass};
    uint32_t count = 1 + pgw_validator_passes(&self->validator, passes + 1);
    pgw_sweep_result result;

    enter(self, PGW_TRAINER_REPEATING);
    begin_round(self, index);
    while (self->round.phase != PGW_PHASE_IDLE) {
        PGW_TRY(pgw_trainer_advance(self, true, error));
        PGW_TRY(pgw_sweep(passes, count, &result, error));
        PGW_TRY(pgw_trainer_take_scores(self, error));
    }
    enter(self, PGW_TRAINER_TRAINING);
    return PGW_OK;
}

void pgw_trainer_release(pgw_trainer *self)
{
    if (self->state == PGW_TRAINER_RELEASED)
        return;
    /* With the rounds that early stopping spared it. */
    count_rounds(self, self->state == PGW_TRAINER_OVER ? self->config.options.rounds : 0);
    enter(self, PGW_TRAINER_RELEASED);
    pgw_validator_close(&self->validator);
    pgw_round_close(&self->round);
    pgw_numbering_close(&self->numbering, self->config.info);
}

pgw_status pgw_trainer_finish(pgw_trainer *self, pgw_status status, const char *prefix,
                              pgw_error *error)
{
    const pgw_round_driver *round = &self->round;
    pgw_engine *engine = self->config.engine;

    status = pgw_checkpointer_close(&self->checkpointer, status, error);
    if (status == PGW_OK) {
        pgw_report_shortfalls(&round->scheduler.roots, &self->config, round->grower.any_split,
                              round->store.scales.lose_rows, prefix);
        return PGW_OK;
    }
    /* Trees that outgrew the budget say only what their next node needs. */
    if (status == PGW_ERR_BUDGET && self->model && self->plan->group.count == 1 &&
        self->plan->sure_bytes[0] > pgw_available(engine))
        status = pgw_require(engine, self->plan->sure_bytes[0], "trees this deep", error);
    pgw_model_close(self->model);
    self->model = NULL;
    return status;
}
