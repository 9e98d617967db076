#include "rows/scan.h"

void pgw_row_scan_reserve(pgw_row_scan *self, pgw_fixed_memory *memory)
{
    pgw_reserve(memory, &self->wanted, self->store->config->info->features, sizeof(bool));
}

void pgw_row_scan_close(pgw_row_scan *self)
{
    pgw_free(self->wanted);
}

static bool walks_copy(const pgw_row_scan *self)
{
    return self->store->sampler.state == PGW_SAMPLE_COPIED;
}

static pgw_status work_on_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const pgw_row_scan *self = context;

    pgw_prepare_page(self->store, (uint32_t)page);
    return self->task.each_page(self->task.context, page, thread, error);
}

static pgw_status work_on_window(pgw_row_scan *self, pgw_error *error)
{
    pgw_row_store *store = self->store;
    const pgw_config *config = store->config;

    if (store->owed == PGW_OWES_UPDATE && config->loss.stored && !pgw_is_on_device(config))
        PGW_TRY(pgw_row_store_make_gradients(store, error));
    if (self->task.each_page)
        return pgw_parallel(config->engine, config->threads, store->set.window.count, work_on_page,
                            self, error);
    return self->task.each_window ? self->task.each_window(self->task.context, error) : PGW_OK;
}

static pgw_status advance(void *context, pgw_error *error)
{
    pgw_row_scan *self = context;
    pgw_row_store *store = self->store;
    double start = pgw_seconds();

    PGW_TRY(pgw_row_set_next(
        &store->set, self->task.window_rows ? self->task.window_rows : store->window_rows, error));
    PGW_TRY(pgw_training_progress(store->config, error));
    if (store->set.window.count > 0)
        PGW_TRY(work_on_window(self, error));
    else
        pgw_row_store_end_pass(store);
    self->report->histogram_seconds += pgw_seconds() - start;
    return PGW_OK;
}

/* Flags the features that route rows, and those that the task reads. */
static void flag_features(pgw_row_scan *self)
{
    const pgw_row_store *store = self->store;
    const pgw_config *config = store->config;
    const pgw_row_scan_task *task = &self->task;

    memset(self->wanted, 0, config->info->features);
    for (uint32_t i = 0; i < config->round_trees; i++) {
        const pgw_growing_tree *tree = &store->grower->trees[i];

        for (uint32_t feature = task->feature_begin;
             feature < task->feature_end && (i == 0 || tree->columns.features); feature++)
            self->wanted[feature] |= pgw_is_shortlisted(config->info, task->shortlist, feature) &&
                                     pgw_tree_has_feature(&tree->columns, feature);
        if (store->owed != PGW_OWES_NOTHING && !pgw_is_drawing(store))
            pgw_routes_flag_features(&tree->routes, tree->routes.first, self->wanted);
    }
    for (uint32_t i = 0;
         store->owed != PGW_OWES_NOTHING && pgw_is_drawing(store) && i < store->pending_count; i++)
        pgw_routes_flag_features(&store->pending[i], 0, self->wanted);
}

const bool *pgw_row_scan_tree_features(pgw_row_scan *self)
{
    memset(self->wanted, 0, self->store->config->info->features);
    pgw_grower_flag_features(self->store->grower, self->wanted);
    return self->wanted;
}

pgw_status pgw_row_scan_begin_with(pgw_row_scan *self, const pgw_row_scan_task *task,
                                   const pgw_iter_options *options, pgw_error *error)
{
    const pgw_row_set *set = &self->store->set;

    self->task = *task;
    self->pass = (pgw_pass){advance, self, &set->window, .table = set->info->table};
    self->report->passes += !walks_copy(self) && options->kind != PGW_KIND_METADATA;
    flag_features(self);
    return pgw_iter_restart(set->iter, options, error);
}

pgw_status pgw_row_scan_begin(pgw_row_scan *self, const pgw_row_scan_task *task, pgw_error *error)
{
    const pgw_row_store *store = self->store;
    const pgw_config *config = store->config;
    const pgw_row_set *set = &store->set;
    bool updating = store->owed == PGW_OWES_UPDATE;
    pgw_iter_options options = {
        .kind = config->kind,
        .labels = true,
        .weights = true,
        .base_margins = updating && store->round == 0,
        .features = self->wanted,
        .states = {[PGW_STATE_MARGINS] = updating || !config->loss.stored ? set->margins : NULL,
                   [PGW_STATE_NODES] = set->nodes,
                   [PGW_STATE_WEIGHTS] = set->weights},
        .writes =
            {[PGW_STATE_MARGINS] = updating, [PGW_STATE_NODES] = store->owed != PGW_OWES_NOTHING},
        .last_pass = !task->again,
        .on_device = pgw_is_on_device(config),
        .stream = set->sharing->stream,
        /*
         * A round's first pass takes whole pages, so that those that fit stay on the device. So do
         * passes that others share, since an excerpt serves only one.
         */
        .excerpts = config->round_trees == 1 && !updating && set->sharing->models == 1,
    };

    if (config->loss.stored)
        pgw_stored_fit_options(set, updating && !pgw_hands_margins_over(config), &options);
    return pgw_row_scan_begin_with(self, task, &options, error);
}

static pgw_status make_gradients(void *store, pgw_error *error)
{
    return pgw_row_store_make_gradients(store, error);
}

pgw_status pgw_row_scan_host_gradients(pgw_row_scan *self, pgw_error *error)
{
    pgw_row_store *store = self->store;
    pgw_iter_options options = {
        PGW_KIND_METADATA, .states = {[PGW_STATE_MARGINS] = store->set.margins}, .last_pass = true};

    pgw_stored_fit_options(&store->set, true, &options);
    return pgw_row_scan_begin_with(
        self, &(pgw_row_scan_task){.each_window = make_gradients, .context = store}, &options,
        error);
}

pgw_status pgw_row_scan_continue(pgw_row_scan *self, pgw_error *error)
{
    for (;;) {
        pgw_pass_step *finish = self->task.finish;

        /* Nobody else walks this copy, so there is no sweep to wait for. */
        while (self->pass.advance && walks_copy(self))
            PGW_TRY(pgw_pass_advance(&self->pass, error));
        if (self->pass.advance || !finish)
            return PGW_OK;
        self->task.finish = NULL;
        PGW_TRY(finish(self->task.context, error));
    }
}
