#include "train/resume.h"

#include "train/init_model.h"

#define FINISHED_ROUNDS_CHECKED 10

typedef struct replay {
    pgw_backend *backend;
    const pgw_model *model;
    const pgw_numbering *numbering;
    pgw_tree tree;
    uint64_t position; /* of the next tree in the model */
} replay;

/* Gives the grower a round's trees, as they were when it ended. Rounds come in order, from 0. */
static pgw_status load_round(replay *self, uint32_t round, pgw_error *error)
{
    const pgw_config *config = self->backend->config;
    pgw_grower *grower = self->backend->grower;
    uint64_t nodes_max = 2 * pgw_most_leaves(config, PGW_ANY_DEPTH) - 1;

    if (round == 0)
        self->position = 0;
    for (uint32_t tree = 0; tree < config->round_trees; tree++) {
        PGW_TRY(pgw_model_read(self->model, &self->position, &self->tree, error));

        pgw_status status =
            self->tree.node_count > nodes_max
                ? PGW_ERR_DAMAGED
                : pgw_builder_restore(config->engine, &grower->trees[tree].builder, &grower->rules,
                                      self->numbering, &self->tree, error);

        PGW_TRY(status == PGW_ERR_DAMAGED ? pgw_refuse_damaged(config, error) : status);
    }
    PGW_TRY(pgw_grower_route(grower, error));
    return self->backend->table->route(self->backend, error);
}

static pgw_status report_progress(const pgw_row_set *set, uint64_t rows_done, pgw_error *error)
{
    return pgw_progress(set->config->engine, "resuming", rows_done, set->info->table_rows, error);
}

/* Finds the bounds, and the features in use. Arrays grow now, before windows fill the budget. */
static pgw_status survey_trees(replay *self, bool *features, pgw_error *error)
{
    pgw_row_store *store = self->backend->store;

    memset(features, 0, store->config->info->features);
    for (uint32_t round = 0; round < store->first_round; round++) {
        PGW_TRY(report_progress(&store->set, 0, error));
        PGW_TRY(load_round(self, round, error));
        PGW_TRY(pgw_row_store_extend_bounds(store, error));
        pgw_grower_flag_features(store->grower, features);
    }
    return PGW_OK;
}

static pgw_status rebuild_margins(replay *self, pgw_row_set *set, const bool *features,
                                  pgw_error *error)
{
    pgw_backend *backend = self->backend;
    pgw_iter_options options = {.base_margins = true, .last_pass = true};

    PGW_TRY(pgw_row_set_restart_for_trees(set, options, features, error));
    for (;;) {
        PGW_TRY(pgw_iter_next_window(set->iter, backend->store->window_rows, &set->window, error));
        if (set->window.count == 0)
            return PGW_OK;
        for (uint32_t round = 0; round < backend->store->first_round; round++) {
            PGW_TRY(report_progress(set, set->window.pages[0]->base_row, error));
            PGW_TRY(load_round(self, round, error));
            PGW_TRY(backend->table->add_trees(backend, set, round == 0, error));
        }
    }
}

static pgw_status replay_trees(pgw_trainer *trainer, pgw_error *error)
{
    replay self = {trainer->round.backend, trainer->model, .numbering = &trainer->numbering};
    bool *features = trainer->round.scan.wanted; /* no pass has been begun */
    pgw_status status = survey_trees(&self, features, error);

    for (uint32_t set = 0; status == PGW_OK && set < trainer->validator.count; set++)
        status = rebuild_margins(&self, &trainer->validator.sets[set].rows, features, error);
    if (status == PGW_OK)
        status = rebuild_margins(&self, &trainer->round.store.set, features, error);
    pgw_tree_clear(&self.tree);
    return status;
}

/* Finds the margins that the model's trees give. */
static pgw_status restore_margins(pgw_trainer *trainer, pgw_error *error)
{
    pgw_row_store *store = &trainer->round.store;
    pgw_scored_set *sets = trainer->validator.sets;

    store->first_round = pgw_model_rounds(trainer->model);
    if (!trainer->config.options.init_model)
        return store->first_round > 0 ? replay_trees(trainer, error) : PGW_OK;
    PGW_TRY(pgw_bound_margins(trainer->model, store->ranges, error));
    for (pgw_scored_set *set = sets; set < sets + trainer->validator.count; set++)
        PGW_TRY(pgw_predict_margins(trainer->model, set->given->dataset, &set->rows, error));
    return pgw_predict_margins(trainer->model, trainer->config.dataset, &store->set, error);
}

static pgw_status repeat_last_rounds(pgw_trainer *trainer, uint32_t rounds, uint64_t digest,
                                     pgw_error *error)
{
    const pgw_record *record = &trainer->model->record;
    const char *path = trainer->config.options.path;

    for (uint32_t round = pgw_model_rounds(trainer->model); round < rounds; round++)
        PGW_TRY(pgw_trainer_repeat_round(trainer, round, error));
    if (trainer->model->digest != digest)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cannot resume %s: its last rounds grow other trees from this training "
                        "set, so the rows' labels or values%s differ, " PGW_OR_EARLIER_RELEASE,
                        path,
                        trainer->config.options.subsample < 1 ? " or the order of the rows" : "");
    if (trainer->config.options.early_stopping &&
        pgw_stopping_metric(&trainer->validator.round)->value != record->last_score)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cannot resume %s: its last round has another score on this validation "
                        "set, so the rows' labels or values differ",
                        path);
    return PGW_OK;
}

pgw_status pgw_resume(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_config *config = &trainer->config;
    pgw_model *model = trainer->model;
    uint32_t rounds = pgw_model_rounds(model);
    uint64_t digest = model->digest;

    /* With no checkpoint, any trees are the initial model's. */
    if (trainer->checkpointer.saved_rounds == 0)
        return restore_margins(trainer, error);

    bool finished = pgw_training_is_over(config, model);
    uint32_t repeats = finished ? MIN(rounds - config->init_rounds, FINISHED_ROUNDS_CHECKED) : 1;

    if (!finished) {
        pgw_report(config->engine, PGW_LEVEL_INFO, "resuming %s after round %u",
                   config->options.path, rounds);
        /* The rounds that were cut off grow again as they did, and none of them is the best. */
        model->record.rounds = rounds;
        model->record.cut = 0;
    }
    PGW_TRY(pgw_model_truncate(model, pgw_round_of_draw(config, rounds - repeats), error));
    PGW_TRY(restore_margins(trainer, error));
    PGW_TRY(repeat_last_rounds(trainer, rounds, digest, error));
    if (finished)
        pgw_report(config->engine, PGW_LEVEL_INFO, "%s needs no more rounds", config->options.path);
    return PGW_OK;
}
