/*
 * Going on from a model file. All that one round leaves to the next is the rows' margins and the
 * growers' reach, and the trees give both again: one pass takes each window of rows down them all.
 *
 * The record tells other parameters, labels, weights and cuts, but nothing short of a pass could
 * tell other values under the same cuts. So the file's last round is not replayed but grown again,
 * and must come out the same. A finished model has no later rounds that could make up for what
 * one round overlooks, such as two labels swapped within a leaf, so it has several grown again.
 */
#include "train/journal.h"
#include "train/trainer.h"

#include <errno.h>
#include <sys/stat.h>

#define FINISHED_ROUNDS_CHECKED 10

/* Releases may round otherwise, and a record does not say which of them made it. */
#define OR_EARLIER_RELEASE "or an earlier release trained it; --init-model trains on from it"

pgw_status pgw_load_checkpoint(pgw_trainer *trainer, pgw_model **found, pgw_error *error)
{
    const char *path = trainer->options.path;
    struct stat file;

    if (!trainer->options.resume || !pgw_keeps_the_file(trainer))
        return PGW_OK;
    /* A checkpoint is never empty, but mktemp leaves such a file. */
    if (stat(path, &file) == 0 ? file.st_size == 0 : errno == ENOENT) {
        pgw_report(trainer->engine, PGW_LEVEL_INFO,
                   "there is no model at %s to resume, so training starts at round 0", path);
        return PGW_OK;
    }
    /* The dataset has the names, and the first run's budget may not hold them twice. */
    PGW_TRY(pgw_model_load_nameless(trainer->engine, path, found, error));

    const pgw_model *initial = trainer->options.init_model;

    return pgw_journal_replay(
        *found, path, trainer->options.rounds + (initial ? pgw_model_rounds(initial) : 0), error);
}

static pgw_status refuse_damaged(const pgw_trainer *trainer, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_DAMAGED,
                    "%s is damaged: it is not the model that its record of the training describes",
                    trainer->options.path);
}

static pgw_status check_checkpoint(const pgw_trainer *trainer, const pgw_model *found,
                                   pgw_error *error)
{
    const pgw_model *own = trainer->model;
    const pgw_record *record = &found->record;
    const char *path = trainer->options.path;

    if (record->rounds == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "cannot resume %s: it has no record of its training",
                        path);
    PGW_TRY(pgw_record_compare(record, &own->record, path, error));
    if (record->digest != pgw_record_digest(record, found->digest) ||
        record->best_round >= record->rounds || pgw_model_rounds(found) <= trainer->init_rounds ||
        pgw_model_rounds(found) != (record->cut ? record->best_round + 1 : record->rounds) ||
        found->outputs != own->outputs)
        return refuse_damaged(trainer, error);
    if (found->base_score != own->base_score)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cannot resume %s: this training set gives another base score, so labels "
                        "have moved between rows, the file is damaged, " OR_EARLIER_RELEASE,
                        path);
    if (record->rounds > trainer->options.rounds)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cannot resume %s: it was trained for %u rounds, more than this run's %u",
                        path, record->rounds, trainer->options.rounds);
    return PGW_OK;
}

pgw_status pgw_adopt_checkpoint(pgw_trainer *trainer, pgw_error *error)
{
    pgw_model *found = trainer->checkpoint;
    bool is_found = found;

    PGW_TRY(pgw_broadcast(trainer->engine, 0, &is_found, sizeof is_found, "a checkpoint", error));
    if (!is_found)
        return PGW_OK;
    if (found) {
        PGW_TRY(check_checkpoint(trainer, found, error));
        pgw_model_swap_trees(trainer->model, found);
        trainer->model->record = found->record;
    }
    if (pgw_has_peers(trainer))
        PGW_TRY(pgw_model_broadcast(trainer->model, error));
    trainer->saved_rounds = trainer->model->record.rounds;
    return PGW_OK;
}

typedef struct replay {
    pgw_trainer *trainer;
    pgw_tree tree;
    uint64_t position; /* of the next tree in the model */
    uint32_t round;    /* whose trees the growers have */
    pgw_window window;
} replay;

/* Gives the growers the trees of self->round, as they were when that round ended. */
static pgw_status load_round(replay *self, pgw_error *error)
{
    pgw_trainer *trainer = self->trainer;
    uint64_t nodes_max = (UINT64_C(2) << trainer->options.max_depth) - 1;

    if (self->round == 0)
        self->position = 0;
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        pgw_grower *grower = &trainer->growers[output];

        PGW_TRY(pgw_model_read(trainer->model, &self->position, &self->tree, error));

        pgw_status status = self->tree.node_count > nodes_max
                                ? PGW_ERR_DAMAGED
                                : pgw_sapling_restore(trainer->engine, &grower->sapling,
                                                      &trainer->rules, &self->tree, error);

        PGW_TRY(status == PGW_ERR_DAMAGED ? refuse_damaged(trainer, error) : status);
        PGW_TRY(pgw_sapling_route(trainer->engine, &grower->sapling, &grower->routes, error));
    }
    return trainer->device ? pgw_device_update_routes(trainer, error) : PGW_OK;
}

static pgw_status report_progress(const replay *self, uint64_t rows_done,
                                  const pgw_dataset *dataset, pgw_error *error)
{
    return pgw_progress(self->trainer->engine, "resuming", rows_done,
                        pgw_dataset_info(dataset)->table_rows, error);
}

/* Finds the reach, and the features in use. Arrays grow now, before windows fill the budget. */
static pgw_status survey_trees(replay *self, pgw_error *error)
{
    pgw_trainer *trainer = self->trainer;

    memset(trainer->wanted, 0, trainer->info->features);
    for (self->round = 0; self->round < trainer->first_round; self->round++) {
        PGW_TRY(report_progress(self, 0, trainer->dataset, error));
        PGW_TRY(load_round(self, error));
        for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
            PGW_TRY(pgw_extend_reach(&trainer->growers[output], error));
            pgw_routes_flag_features(&trainer->growers[output].routes, trainer->wanted);
        }
    }
    return PGW_OK;
}

static pgw_status replay_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const replay *self = context;

    (void)error;
    pgw_add_trees(self->trainer, self->window.pages[page], self->round == 0, thread);
    return PGW_OK;
}

static pgw_status rebuild_margins(replay *self, bool valid, pgw_error *error)
{
    pgw_trainer *trainer = self->trainer;
    pgw_dataset *dataset = valid ? trainer->options.valid : trainer->dataset;
    pgw_iter *iter = valid ? trainer->valid_iter : trainer->iter;
    pgw_state *nodes = valid ? trainer->valid_nodes : trainer->nodes;
    pgw_iter_options options = {
        trainer->kind,
        .base_margins = true,
        .features = trainer->device ? NULL : trainer->wanted,
        .states = {[PGW_STATE_MARGINS] = valid ? trainer->valid_margins : trainer->margins,
                   [PGW_STATE_NODES] = trainer->device ? nodes : NULL},
        .writes = {true, trainer->device},
        .last_pass = true,
        .on_device = trainer->device,
        .stream = trainer->stream,
    };

    PGW_TRY(pgw_iter_restart(iter, &options, error));
    for (;;) {
        PGW_TRY(pgw_iter_next_window(iter, trainer->window_rows, &self->window, error));
        if (self->window.count == 0)
            return PGW_OK;
        for (self->round = 0; self->round < trainer->first_round; self->round++) {
            PGW_TRY(report_progress(self, self->window.pages[0]->base_row, dataset, error));
            PGW_TRY(load_round(self, error));
            PGW_TRY(trainer->device ? pgw_device_add_trees(trainer, valid, self->round == 0, error)
                                    : pgw_parallel(trainer->engine, trainer->threads,
                                                   self->window.count, replay_page, self, error));
        }
    }
}

static pgw_status replay_trees(pgw_trainer *trainer, pgw_error *error)
{
    replay self = {.trainer = trainer};
    pgw_status status = survey_trees(&self, error);

    if (status == PGW_OK && trainer->options.valid)
        status = rebuild_margins(&self, true, error);
    if (status == PGW_OK)
        status = rebuild_margins(&self, false, error);
    pgw_tree_clear(&self.tree);
    return status;
}

static pgw_status repeat_last_rounds(pgw_trainer *trainer, uint32_t rounds, uint64_t digest,
                                     pgw_error *error)
{
    const pgw_record *record = &trainer->model->record;
    const char *path = trainer->options.path;

    for (uint32_t round = trainer->first_round; round < rounds; round++)
        PGW_TRY(pgw_run_round(trainer, round, error));
    if (trainer->model->digest != digest)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cannot resume %s: its last rounds grow other trees from this training "
                        "set, so the rows' labels or values%s differ, " OR_EARLIER_RELEASE,
                        path, trainer->options.subsample < 1 ? " or the order of the rows" : "");
    if (trainer->options.early_stopping && pgw_stopping_score(trainer) != record->last_score)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cannot resume %s: its last round has another score on this validation "
                        "set, so the rows' labels or values differ",
                        path);
    return PGW_OK;
}

pgw_status pgw_resume(pgw_trainer *trainer, pgw_error *error)
{
    pgw_model *model = trainer->model;
    uint32_t rounds = pgw_model_rounds(model);
    uint64_t digest = model->digest;

    /* With no checkpoint, the trees are the initial model's. */
    if (trainer->saved_rounds == 0)
        return pgw_predict_margins(trainer, error);

    bool finished = pgw_training_is_over(trainer);

    if (!finished) {
        pgw_report(trainer->engine, PGW_LEVEL_INFO, "resuming %s after round %u",
                   trainer->options.path, rounds);
        /* The rounds that were cut off grow again as they did, and none of them is the best. */
        model->record.rounds = rounds;
        model->record.cut = 0;
    }
    trainer->first_round =
        rounds - (finished ? MIN(rounds - trainer->init_rounds, FINISHED_ROUNDS_CHECKED) : 1);
    PGW_TRY(pgw_model_truncate(model, trainer->first_round, error));
    if (trainer->options.init_model)
        PGW_TRY(pgw_predict_margins(trainer, error));
    else if (trainer->first_round > 0)
        PGW_TRY(replay_trees(trainer, error));
    PGW_TRY(repeat_last_rounds(trainer, rounds, digest, error));
    if (finished)
        pgw_report(trainer->engine, PGW_LEVEL_INFO, "%s needs no more rounds",
                   trainer->options.path);
    return PGW_OK;
}
