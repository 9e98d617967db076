#include "train/validator.h"

#include "metric/custom.h"

#include <stdio.h>

pgw_status pgw_validator_open(pgw_validator *self, pgw_backend *backend,
                              const pgw_memory_plan *plan, pgw_error *error)
{
    const pgw_config *config = backend->config;

    self->backend = backend;
    self->plan = plan;
    while (self->count < config->valid_count) {
        pgw_scored_set *set = &self->sets[self->count];

        *set = (pgw_scored_set){self, .given = &config->valid_sets[self->count++]};
        PGW_TRY(pgw_row_set_open(&set->rows, config, &plan->sharing, set->given->dataset,
                                 pgw_is_on_device(config), error));
    }
    return pgw_alloc(config->engine, &self->metrics, self->count,
                     (config->metrics.count + config->options.custom_metric_count) *
                         sizeof *self->metrics,
                     "metrics", error);
}

void pgw_validator_close(pgw_validator *self)
{
    for (uint32_t i = 0; i < self->count; i++) {
        pgw_row_set_close(&self->sets[i].rows);
        pgw_scorer_close(self->sets[i].scorer);
    }
    pgw_free(self->metrics);
}

/* What each set may take beyond the plan. */
static uint64_t spare_bytes(const pgw_validator *self)
{
    return pgw_plan_bytes_to_spare(self->plan) / self->count;
}

static pgw_status open_scorer(pgw_scored_set *set, pgw_error *error)
{
    const pgw_config *config = set->rows.config;

    if (set->scorer)
        return PGW_OK;
    return pgw_scorer_open(
        &config->metrics, &config->loss, pgw_dataset_info(set->given->dataset), config->threads,
        pgw_available(config->engine) - spare_bytes(set->validator), &set->scorer, error);
}

/* The rows to ask of a window that is to be scored. */
static uint64_t scoring_rows(const pgw_scored_set *set)
{
    return UINT64_C(2) * set->rows.config->threads *
           pgw_dataset_info(set->given->dataset)->page_rows_max;
}

static pgw_status score_page(void *context, uint64_t number, uint32_t thread, pgw_error *error)
{
    const pgw_scored_set *set = context;
    const pgw_page *page = set->rows.window.pages[number];

    return pgw_scorer_add(set->scorer, page, page->states[PGW_STATE_MARGINS], thread, error);
}

static pgw_status score_window(pgw_scored_set *set, pgw_error *error)
{
    const pgw_config *config = set->rows.config;

    PGW_TRY(pgw_parallel(config->engine, config->threads, set->rows.window.count, score_page, set,
                         error));
    return pgw_training_progress(config, error);
}

static pgw_status advance(void *context, pgw_error *error)
{
    pgw_scored_set *set = context;
    pgw_backend *backend = set->validator->backend;
    bool on_device = pgw_is_on_device(backend->config);

    PGW_TRY(pgw_row_set_next(&set->rows, on_device ? UINT64_MAX : scoring_rows(set), error));
    if (set->rows.window.count > 0)
        PGW_TRY(backend->table->add_trees(backend, &set->rows, set->validator->round.index == 0,
                                          error));
    return on_device ? pgw_training_progress(backend->config, error) : score_window(set, error);
}

static bool should_copy(const pgw_scored_set *set)
{
    const pgw_config *config = set->rows.config;
    const pgw_info *valid = set->rows.info;

    return pgw_keeps_sample(config) && valid->rows > 0 &&
           valid->rows <= pgw_state_rows(valid) / 2 && valid->table == config->info->table &&
           (!pgw_is_in_memory(config) ||
            pgw_copy_bytes(config, valid, 1) <= spare_bytes(set->validator));
}

PGW_DEFINE_AUTO(pgw_sample_writer_close)

/* Puts a compact copy of the set's rows, with their margins, in its place. */
static pgw_status copy_rows(pgw_row_set *set, pgw_dataset *dataset, pgw_error *error)
{
    const pgw_config *config = set->config;
    pgw_sample_options all = {.features = config->info->selected_features,
                              .threads = set->sharing->draw_threads,
                              .row_numbers = config->options.custom_metric_count > 0,
                              .state_arrays[PGW_STATE_MARGINS] = config->loss.outputs};
    pgw_iter_options options = pgw_scorer_walk(&config->metrics);
    PGW_AUTO(pgw_sample_writer_close) pgw_sample_writer *writer = NULL;

    options.kind = config->kind;
    options.base_margins = options.last_pass = true;
    if (config->options.custom_metric_count)
        options.label_bounds = options.groups = true;
    options.states[PGW_STATE_MARGINS] = set->margins;
    PGW_TRY(pgw_sample_writer_open(dataset, &all, &writer, error));
    PGW_TRY(pgw_iter_restart(set->iter, &options, error));
    do {
        PGW_TRY(pgw_row_set_next(set, set->sharing->draw_pages * set->info->page_rows_max, error));
        PGW_TRY(pgw_sample_writer_add(writer, &set->window, error));
        PGW_TRY(pgw_training_progress(config, error));
    } while (set->window.count > 0);

    PGW_CLEANUP(pgw_row_set_close) pgw_row_set source = *set;

    return pgw_row_set_open_copy(set, &source, pgw_steal(&writer), pgw_is_on_device(config), error);
}

static pgw_status begin_pass(pgw_scored_set *set, pgw_error *error)
{
    const pgw_validator *self = set->validator;
    const pgw_config *config = set->rows.config;
    pgw_iter_options options = {.last_pass = true};

    if (!pgw_is_on_device(config)) {
        options = pgw_scorer_walk(&config->metrics);
        PGW_TRY(open_scorer(set, error));
    }
    options.base_margins = self->round.index == 0;
    set->pass = (pgw_pass){advance, set, &set->rows.window, set->rows.info->table,
                           .of_copy = set->rows.copy};
    return pgw_row_set_restart_for_trees(&set->rows, options,
                                         pgw_row_scan_tree_features(self->backend->scan), error);
}

pgw_status pgw_validator_begin(pgw_validator *self, const pgw_round *round, pgw_error *error)
{
    pgw_scored_set *end = self->sets + self->count;

    for (pgw_scored_set *set = self->sets; set < end; set++)
        if (!set->scorer && should_copy(set))
            PGW_TRY(copy_rows(&set->rows, set->given->dataset, error));
    self->round = *round;
    self->owes_scores = true;
    for (pgw_scored_set *set = self->sets; set < end; set++)
        PGW_TRY(begin_pass(set, error));
    return PGW_OK;
}

uint32_t pgw_validator_passes(pgw_validator *self, pgw_pass **passes)
{
    for (uint32_t i = 0; i < self->count; i++)
        passes[i] = &self->sets[i].pass;
    return self->count;
}

static pgw_status score_device_margins(pgw_scored_set *set, pgw_error *error)
{
    pgw_row_set *rows = &set->rows;
    pgw_iter_options options = pgw_scorer_walk(&rows->config->metrics);

    options.kind = PGW_KIND_METADATA;
    options.states[PGW_STATE_MARGINS] = rows->margins;
    PGW_TRY(open_scorer(set, error));
    PGW_TRY(pgw_iter_restart(rows->iter, &options, error));
    do {
        PGW_TRY(pgw_iter_next_window(rows->iter, scoring_rows(set), &rows->window, error));
        PGW_TRY(score_window(set, error));
    } while (rows->window.count > 0);
    return PGW_OK;
}

/* Adds the set's metrics to those of the round. */
static pgw_status finish_set(pgw_validator *self, pgw_scored_set *set, pgw_error *error)
{
    const pgw_config *config = set->rows.config;
    uint32_t *count = &self->round.metric_count;
    pgw_custom_subject subject = {set->given->name, self->round.index, &config->loss,
                                  set->rows.info,   set->rows.iter,    set->rows.margins};
    char prefix[PGW_NAME_LETTERS_MAX + 2];

    if (pgw_is_on_device(config))
        PGW_TRY(score_device_margins(set, error));
    snprintf(prefix, sizeof prefix, "%s-", set->given->name);
    PGW_TRY(pgw_scorer_finish(set->scorer, prefix, &self->metrics[*count], error));
    *count += config->metrics.count;
    for (uint32_t i = 0; i < config->options.custom_metric_count; i++)
        PGW_TRY(pgw_custom_metric_score(&config->options.custom_metrics[i], &subject,
                                        &self->metrics[(*count)++], error));
    return PGW_OK;
}

pgw_status pgw_validator_finish(pgw_validator *self, pgw_error *error)
{
    self->owes_scores = false;
    self->round.metrics = self->metrics;
    self->round.metric_count = 0;
    for (uint32_t i = 0; i < self->count; i++)
        PGW_TRY(pgw_name_the_set(self->backend->config, i, finish_set(self, &self->sets[i], error),
                                 error));
    return PGW_OK;
}
