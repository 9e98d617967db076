#include "train/validator.h"

pgw_status pgw_validator_open(pgw_validator *self, pgw_backend *backend,
                              const pgw_memory_plan *plan, pgw_error *error)
{
    const pgw_config *config = backend->config;

    self->backend = backend;
    self->plan = plan;
    return pgw_row_set_open(&self->set, config, &plan->sharing, config->options.valid,
                            pgw_is_on_device(config), error);
}

void pgw_validator_close(pgw_validator *self)
{
    pgw_row_set_close(&self->set);
    pgw_scorer_close(self->scorer);
}

static pgw_status open_scorer(pgw_validator *self, pgw_error *error)
{
    const pgw_config *config = self->set.config;

    if (self->scorer)
        return PGW_OK;
    return pgw_scorer_open(&config->metrics, &config->loss, config->valid, config->threads,
                           pgw_available(config->engine) - pgw_plan_bytes_to_spare(self->plan),
                           &self->scorer, error);
}

/* The rows to ask of a window that is to be scored. */
static uint64_t scoring_rows(const pgw_config *config)
{
    return UINT64_C(2) * config->threads * config->valid->page_rows_max;
}

static pgw_status score_page(void *context, uint64_t number, uint32_t thread, pgw_error *error)
{
    const pgw_validator *self = context;
    const pgw_page *page = self->set.window.pages[number];

    return pgw_scorer_add(self->scorer, page, page->states[PGW_STATE_MARGINS], thread, error);
}

static pgw_status score_window(pgw_validator *self, pgw_error *error)
{
    const pgw_config *config = self->set.config;

    PGW_TRY(pgw_parallel(config->engine, config->threads, self->set.window.count, score_page, self,
                         error));
    return pgw_training_progress(config, error);
}

static pgw_status advance(void *context, pgw_error *error)
{
    pgw_validator *self = context;
    const pgw_config *config = self->set.config;
    bool on_device = pgw_is_on_device(config);

    PGW_TRY(pgw_row_set_next(&self->set, on_device ? UINT64_MAX : scoring_rows(config), error));
    if (self->set.window.count > 0)
        PGW_TRY(self->backend->table->add_trees(self->backend, &self->set, self->round.index == 0,
                                                error));
    return on_device ? pgw_training_progress(config, error) : score_window(self, error);
}

static bool should_copy(const pgw_validator *self)
{
    const pgw_config *config = self->set.config;
    const pgw_info *valid = config->valid;

    return pgw_keeps_sample(config) && valid->rows > 0 &&
           valid->rows <= pgw_state_rows(valid) / 2 && valid->table == config->info->table &&
           (!pgw_is_in_memory(config) ||
            pgw_copy_bytes(config, valid, 1) <= pgw_plan_bytes_to_spare(self->plan));
}

PGW_DEFINE_AUTO(pgw_sample_writer_close)

/* Puts a compact copy of the set's rows, with their margins, in its place. */
static pgw_status copy_rows(pgw_row_set *set, pgw_error *error)
{
    const pgw_config *config = set->config;
    pgw_sample_options all = {.features = config->info->selected_features,
                              .threads = set->sharing->draw_threads,
                              .state_arrays[PGW_STATE_MARGINS] = config->loss.outputs};
    pgw_iter_options options = pgw_scorer_walk(&config->metrics);
    PGW_AUTO(pgw_sample_writer_close) pgw_sample_writer *writer = NULL;

    options.kind = config->kind;
    options.base_margins = options.last_pass = true;
    options.states[PGW_STATE_MARGINS] = set->margins;
    PGW_TRY(pgw_sample_writer_open(config->options.valid, &all, &writer, error));
    PGW_TRY(pgw_iter_restart(set->iter, &options, error));
    do {
        PGW_TRY(pgw_row_set_next(set, set->sharing->draw_pages * set->info->page_rows_max, error));
        PGW_TRY(pgw_sample_writer_add(writer, &set->window, error));
        PGW_TRY(pgw_training_progress(config, error));
    } while (set->window.count > 0);

    PGW_CLEANUP(pgw_row_set_close) pgw_row_set source = *set;

    return pgw_row_set_open_copy(set, &source, pgw_steal(&writer), pgw_is_on_device(config), error);
}

pgw_status pgw_validator_begin(pgw_validator *self, const pgw_round *round, pgw_error *error)
{
    const pgw_config *config = self->set.config;
    pgw_iter_options options = {.last_pass = true};

    if (!self->scorer && should_copy(self))
        PGW_TRY(copy_rows(&self->set, error));
    if (!pgw_is_on_device(config)) {
        options = pgw_scorer_walk(&config->metrics);
        PGW_TRY(open_scorer(self, error));
    }
    options.base_margins = round->index == 0;
    self->round = *round;
    self->owes_scores = true;
    self->pass = (pgw_pass){advance, self, &self->set.window, self->set.info->table,
                            .of_copy = self->set.copy};
    return pgw_row_set_restart_for_trees(&self->set, options,
                                         pgw_row_scan_tree_features(self->backend->scan), error);
}

static pgw_status score_device_margins(pgw_validator *self, pgw_error *error)
{
    const pgw_config *config = self->set.config;
    pgw_iter_options options = pgw_scorer_walk(&config->metrics);

    options.kind = PGW_KIND_METADATA;
    options.states[PGW_STATE_MARGINS] = self->set.margins;
    PGW_TRY(open_scorer(self, error));
    PGW_TRY(pgw_iter_restart(self->set.iter, &options, error));
    do {
        PGW_TRY(
            pgw_iter_next_window(self->set.iter, scoring_rows(config), &self->set.window, error));
        PGW_TRY(score_window(self, error));
    } while (self->set.window.count > 0);
    return PGW_OK;
}

pgw_status pgw_validator_finish(pgw_validator *self, pgw_error *error)
{
    const pgw_config *config = self->set.config;

    self->owes_scores = false;
    if (pgw_is_on_device(config))
        PGW_TRY(score_device_margins(self, error));
    self->round.metrics = self->metrics;
    self->round.metric_count = config->metrics.count;
    return pgw_scorer_finish(self->scorer, "valid-", self->metrics, error);
}
