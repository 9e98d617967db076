#include "rows/draw.h"

static float *scratch_of(const pgw_row_store *store, uint32_t thread)
{
    return store->set.sharing->draw_scratch + (size_t)thread *
                                                  pgw_draw_scratch_arrays(store->config) *
                                                  store->config->info->page_rows_max;
}

/* One of the window's pages, with the rows' own weights, ready to give their gradients. */
static pgw_rows prepare(const pgw_row_store *store, uint64_t page, uint32_t thread)
{
    const pgw_config *config = store->config;
    pgw_rows rows = pgw_rows_of_page(store, store->set.window.pages[page]);

    /* Where gradients are stored, making them has done this. */
    if (store->owed == PGW_OWES_UPDATE && !config->loss.stored)
        pgw_catch_up(store, rows.page, thread);
    if (config->loss.normalized && pgw_samples_by_gradient(config)) {
        rows.peaks = scratch_of(store, thread) + config->info->page_rows_max;
        rows.sums = rows.peaks + config->info->page_rows_max;
        store->kernels->normalize(&rows, config->loss.outputs);
    }
    return rows;
}

static pgw_status count_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const pgw_draw *self = context;
    const pgw_row_store *store = self->scan->store;
    pgw_rows rows = prepare(store, page, thread);

    (void)error;
    pgw_find_importances(&store->sampler, &rows, scratch_of(store, thread), self->counts);
    return PGW_OK;
}

static pgw_status sum_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const pgw_draw *self = context;
    const pgw_row_store *store = self->scan->store;
    pgw_rows rows = prepare(store, page, thread);

    (void)error;
    pgw_sum_residuals(&store->smoother, &rows, self->counts);
    return PGW_OK;
}

static void select_rows(void *context, uint32_t page, uint32_t thread, float *factors)
{
    const pgw_draw *self = context;
    const pgw_row_store *store = self->scan->store;
    pgw_rows rows = prepare(store, page, thread);

    if (self->threshold > 0)
        pgw_find_importances(&store->sampler, &rows, factors, self->counts);
    pgw_draw_rows(&store->sampler, rows.page, self->threshold, factors);
}

static pgw_status weigh_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const pgw_draw *self = context;
    const pgw_row_store *store = self->scan->store;
    pgw_rows rows = prepare(store, page, thread);

    (void)error;
    pgw_sampler_weigh(&store->sampler, &rows, rows.page->states[PGW_STATE_WEIGHTS]);
    return PGW_OK;
}

static pgw_status work_on_window(void *context, pgw_error *error)
{
    const pgw_draw *self = context;
    const pgw_row_store *store = self->scan->store;

    if (self->writer)
        return pgw_sample_writer_add(self->writer, &store->set.window, error);
    return pgw_parallel(store->config->engine, store->set.sharing->draw_threads,
                        store->set.window.count, self->each_page, context, error);
}

/* A sample that serves one round needs only the features of its trees. */
static const bool *features_to_copy(const pgw_row_scan *scan)
{
    const pgw_config *config = scan->store->config;

    if (pgw_keeps_sample(config))
        return config->info->selected_features;
    /* With several trees, the features that the pass reads stand in for the union of theirs. */
    return config->round_trees == 1 ? scan->store->grower->trees->columns.features : scan->wanted;
}

/* A pass on the host that has all that the rows' gradients are made from, now or in a later round.
 */
static pgw_status begin_pass(pgw_draw *self, pgw_pass_step *finish, pgw_error *error)
{
    const pgw_row_store *store = self->scan->store;
    const pgw_config *config = store->config;
    const pgw_row_set *set = &store->set;
    bool updating = store->owed == PGW_OWES_UPDATE;
    bool keeps = pgw_keeps_sample(config);
    pgw_row_scan_task task = {
        .feature_end = self->writer ? config->info->features : 0,
        .window_rows = set->sharing->draw_pages * config->info->page_rows_max,
        .each_window = work_on_window,
        .finish = finish,
        .context = self,
    };
    pgw_iter_options options = {
        .kind = self->writer || updating ? config->kind : PGW_KIND_METADATA,
        .labels = true,
        .weights = true,
        .base_margins = updating && store->round == 0,
        .features = self->writer && keeps ? NULL : self->scan->wanted,
        .states = {[PGW_STATE_MARGINS] = set->margins, [PGW_STATE_WEIGHTS] = set->weights},
        .writes = {[PGW_STATE_MARGINS] = updating, [PGW_STATE_WEIGHTS] = true},
        .last_pass = keeps || !self->writer,
    };

    if (config->loss.stored)
        pgw_stored_fit_options(set, updating || keeps, &options);
    options.writes[PGW_STATE_GRADIENTS] = updating;
    options.row_numbers = true;
    return pgw_row_scan_begin_with(self->scan, &task, &options, error);
}

static pgw_status open_writer(pgw_draw *self, float threshold, pgw_error *error)
{
    const pgw_row_store *store = self->scan->store;
    const pgw_config *config = store->config;
    uint32_t outputs = config->loss.outputs;
    bool keeps = pgw_keeps_sample(config);
    pgw_sample_options options = {
        .select = select_rows,
        .context = self,
        .features = features_to_copy(self->scan),
        .threads = store->set.sharing->draw_threads,
        .state_arrays = {[PGW_STATE_MARGINS] = keeps || !config->loss.stored ? outputs : 0,
                         [PGW_STATE_GRADIENTS] = config->loss.stored ? 2 * outputs : 0},
        .own_weights = true,
        .row_numbers = threshold > 0 || (keeps && config->options.gradients),
        .favored = true,
    };

    self->threshold = threshold;
    return pgw_sample_writer_open(config->dataset, &options, &self->writer, error);
}

pgw_status pgw_draw_count(pgw_draw *self, uint64_t *counts, pgw_error *error)
{
    float guess = pgw_guess_threshold(&self->scan->store->sampler);

    self->each_page = count_page;
    self->counts = counts;
    if (guess > 0)
        PGW_TRY(open_writer(self, guess, error));
    return begin_pass(self, NULL, error);
}

pgw_status pgw_draw_sum_residuals(pgw_draw *self, uint64_t *sums, pgw_error *error)
{
    self->each_page = sum_page;
    self->counts = sums;
    return begin_pass(self, NULL, error);
}

static pgw_status enter_sample(void *context, pgw_error *error)
{
    pgw_draw *self = context;
    pgw_row_store *store = self->scan->store;

    PGW_TRY(pgw_row_store_enter_sample(store, pgw_steal(&self->writer), error));
    self->each_page = weigh_page;
    return store->set.weights ? begin_pass(self, NULL, error) : PGW_OK;
}

pgw_status pgw_draw_copy(pgw_draw *self, pgw_error *error)
{
    float threshold = self->scan->store->sampler.chances.threshold;

    self->counts = NULL;
    if (self->writer && self->threshold <= threshold)
        return enter_sample(self, error);
    pgw_sample_writer_close(pgw_steal(&self->writer));
    PGW_TRY(open_writer(self, threshold, error));
    return begin_pass(self, enter_sample, error);
}

void pgw_draw_close(pgw_draw *self)
{
    pgw_sample_writer_close(self->writer);
}
