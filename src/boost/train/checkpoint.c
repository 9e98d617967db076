#include "train/checkpoint.h"

#include "train/journal.h"

#include <pagewood/ranks.h>

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FREE_SAVED_BYTES (UINT64_C(1) << 20) /* so that a small model needs no journal */

/* Only this rank reads or writes options.path. */
static bool keeps_the_file(const pgw_checkpointer *self)
{
    return self->config->options.path && pgw_rank(self->config->engine) == 0;
}

/* A read that fails by mishap says nothing against the file. */
static bool is_foreign(const char *path)
{
    struct stat file;

    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0)
        return false;
    errno = 0;
    return !pgw_is_model(path) && (errno == 0 || errno == EACCES);
}

static pgw_status check_path(pgw_checkpointer *self, pgw_error *error)
{
    const pgw_train_options *options = &self->config->options;
    pgw_output_effect effect;
    int fd;

    if (!keeps_the_file(self))
        return PGW_OK;
    PGW_TRY(pgw_output_check(options->path, &effect, error));
    if ((options->checkpoint_rounds || options->resume) && effect == PGW_OUTPUT_STREAMS)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "%s is not a regular file, as a checkpoint must be", options->path);
    self->path_was_ours = effect != PGW_OUTPUT_STREAMS && !is_foreign(options->path);
    if (!options->checkpoint_rounds)
        return PGW_OK;
    PGW_TRY(pgw_scratch_open(self->config->engine, &fd, error));
    self->printed.fd = fd;
    return PGW_OK;
}

static pgw_status load(pgw_checkpointer *self, pgw_error *error)
{
    const char *path = self->config->options.path;
    struct stat file;

    if (!self->config->options.resume || !keeps_the_file(self))
        return PGW_OK;
    /* A checkpoint is never empty, but mktemp leaves such a file. */
    if (stat(path, &file) == 0 ? file.st_size == 0 : errno == ENOENT) {
        pgw_report(self->config->engine, PGW_LEVEL_INFO,
                   "there is no model at %s to resume, so training starts at round 0", path);
        return PGW_OK;
    }
    /* The dataset has the names, and the first run's budget may not hold them twice. */
    PGW_TRY(pgw_model_load_nameless(self->config->engine, path, &self->found, error));

    const pgw_model *initial = self->config->options.init_model;

    return pgw_journal_replay(
        self->found, path, self->config->options.rounds + (initial ? pgw_model_rounds(initial) : 0),
        error);
}

pgw_status pgw_checkpointer_open(pgw_checkpointer *self, const pgw_config *config, pgw_error *error)
{
    *self = (pgw_checkpointer){config, .printed.fd = -1};
    PGW_TRY(check_path(self, error));
    return load(self, error);
}

pgw_status pgw_refuse_damaged(const pgw_config *config, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_DAMAGED,
                    "%s is damaged: it is not the model that its record of the training describes",
                    config->options.path);
}

static pgw_status check_checkpoint(const pgw_checkpointer *self, const pgw_model *found,
                                   pgw_error *error)
{
    const pgw_model *own = self->model;
    const pgw_record *record = &found->record;
    const char *path = self->config->options.path;

    if (record->rounds == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "cannot resume %s: it has no record of its training",
                        path);
    PGW_TRY(pgw_record_compare(record, &own->record, path, error));
    if (record->digest != pgw_record_digest(record, found->digest) ||
        record->best_round >= record->rounds ||
        pgw_model_rounds(found) <= self->config->init_rounds ||
        pgw_model_rounds(found) != (record->cut ? record->best_round + 1 : record->rounds) ||
        found->outputs != own->outputs || found->parallel_trees != own->parallel_trees)
        return pgw_refuse_damaged(self->config, error);
    if (found->base_score != own->base_score)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cannot resume %s: this training set gives another base score, so labels "
                        "have moved between rows, the file is damaged, " PGW_OR_EARLIER_RELEASE,
                        path);
    if (record->rounds > self->config->options.rounds)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cannot resume %s: it was trained for %u rounds, more than this run's %u",
                        path, record->rounds, self->config->options.rounds);
    return PGW_OK;
}

pgw_status pgw_checkpointer_adopt(pgw_checkpointer *self, pgw_model *model, pgw_error *error)
{
    bool is_found = self->found;

    self->model = model;
    PGW_TRY(
        pgw_broadcast(self->config->engine, 0, &is_found, sizeof is_found, "a checkpoint", error));
    if (!is_found)
        return PGW_OK;
    if (self->found) {
        PGW_TRY(check_checkpoint(self, self->found, error));
        pgw_model_swap_trees(model, self->found);
        model->record = self->found->record;
        pgw_model_close(self->found);
        self->found = NULL;
    }
    if (pgw_has_peers(self->config))
        PGW_TRY(pgw_model_broadcast(model, error));
    self->saved_rounds = model->record.rounds;
    return PGW_OK;
}

/* Those of the round at hand, and in a resumed run's first round all the earlier ones. */
static pgw_status print_new_trees(pgw_checkpointer *self, pgw_error *error)
{
    const pgw_model *model = self->model;
    pgw_printed printed = self->printed;

    while (printed.fd >= 0 && printed.count < model->tree_count) {
        PGW_TRY(pgw_training_progress(self->config, error));
        PGW_TRY(pgw_model_print_tree(model, &printed, error));
        if (printed.count == (model->record.best_round + UINT64_C(1)) * pgw_round_trees(model))
            self->printed_best = printed;
    }
    self->printed = printed;
    return PGW_OK;
}

static pgw_status record_round(pgw_checkpointer *self, const pgw_round *round, pgw_error *error)
{
    pgw_record *record = &self->model->record;
    uint32_t index = round->index;

    PGW_TRY(print_new_trees(self, error));
    record->rounds = index + 1;
    if (self->config->options.early_stopping) {
        record->last_score = pgw_stopping_metric(round)->value;
        if (index == self->config->init_rounds ||
            pgw_is_better(pgw_stopping_metric(round), record->best_score)) {
            record->best_round = index;
            record->best_score = record->last_score;
            self->printed_best = self->printed;
        }
    }
    record->digest = pgw_record_digest(record, self->model->digest);
    return PGW_OK;
}

bool pgw_training_is_over(const pgw_config *config, const pgw_model *model)
{
    const pgw_record *record = &model->record;
    uint32_t patience = config->options.early_stopping;

    return record->rounds >= config->options.rounds ||
           (patience && record->rounds - record->best_round > patience);
}

/* Neither the file that has taken the model's place nor the training is to be lost. */
static pgw_status save_aside(const pgw_checkpointer *self, const pgw_printed *printed,
                             pgw_error *error)
{
    char aside[PATH_MAX];
    struct stat file;
    uint32_t number = 0;

    do
        snprintf(aside, sizeof aside, "%s.%u", self->config->options.path, ++number);
    while (lstat(aside, &file) == 0);
    PGW_TRY(pgw_model_save_printed(self->model, printed, aside, error));
    return PGW_FAIL(error, PGW_ERR_FOREIGN,
                    "something else has written to %s meanwhile, so it is left alone: the model "
                    "is in %s",
                    self->config->options.path, aside);
}

static pgw_status save(pgw_checkpointer *self, pgw_error *error)
{
    const pgw_printed *printed = self->model->record.cut ? &self->printed_best : &self->printed;
    const char *path = self->config->options.path;

    /* A save that failed is not tried again on the way out. */
    self->saved_rounds = self->model->record.rounds;
    if (!keeps_the_file(self))
        return PGW_OK;
    if (self->path_was_ours && is_foreign(path))
        return save_aside(self, printed, error);
    PGW_TRY(pgw_model_save_printed(self->model, printed, path, error));
    pgw_journal_remove(path);
    return PGW_OK;
}

/*
 * The whole model is saved while all such saves have come to no more than twice its trees, which
 * is whenever those have grown by half. A run's first checkpoint always is.
 */
static pgw_status checkpoint(pgw_checkpointer *self, pgw_error *error)
{
    const char *path = self->config->options.path;
    struct stat file;

    if (self->saved_bytes > 2 * self->printed.bytes + FREE_SAVED_BYTES && pgw_is_model(path))
        return pgw_journal_append(self->model, &self->printed_safe, &self->printed, path, error);
    PGW_TRY(save(self, error));
    if (keeps_the_file(self) && stat(path, &file) == 0)
        self->saved_bytes += (uint64_t)file.st_size;
    return PGW_OK;
}

pgw_status pgw_checkpointer_record(pgw_checkpointer *self, const pgw_round *round, pgw_error *error)
{
    uint32_t period = self->config->options.checkpoint_rounds;

    PGW_TRY(record_round(self, round, error));
    if (!period || self->model->record.rounds % period != 0 ||
        pgw_training_is_over(self->config, self->model))
        return PGW_OK;
    PGW_TRY(checkpoint(self, error));
    self->printed_safe = self->printed;
    return PGW_OK;
}

static pgw_status cut_to_best_round(pgw_model *model, pgw_error *error)
{
    pgw_record *record = &model->record;

    PGW_TRY(pgw_model_truncate(model, record->best_round + 1, error));
    record->cut = 1;
    record->last_score = record->best_score;
    record->digest = pgw_record_digest(record, model->digest);
    return PGW_OK;
}

static pgw_status finish(pgw_checkpointer *self, pgw_error *error)
{
    const pgw_record *record = &self->model->record;
    bool needs_cut = self->config->options.early_stopping && !record->cut;

    if (needs_cut)
        PGW_TRY(cut_to_best_round(self->model, error));
    if (!self->config->options.path)
        return PGW_OK;
    if (needs_cut || record->rounds != self->saved_rounds)
        return save(self, error);
    /* The run that finished the file may have been killed before it removed this. */
    if (keeps_the_file(self))
        pgw_journal_remove(self->config->options.path);
    return PGW_OK;
}

/* Saves the rounds that a run finished before it was stopped, or failed, with `status`. */
static pgw_status salvage(pgw_checkpointer *self, pgw_status status, pgw_error *error)
{
    uint32_t rounds = self->model->record.rounds;
    pgw_error own;
    pgw_status saving = pgw_model_truncate(self->model, rounds, &own);

    if (saving == PGW_OK)
        saving = save(self, &own);
    if (saving == PGW_OK) {
        pgw_report(self->config->engine, PGW_LEVEL_INFO, "saved %u of %u rounds to %s", rounds,
                   self->config->options.rounds, self->config->options.path);
        return status;
    }
    pgw_report(self->config->engine, PGW_LEVEL_WARNING, "the last rounds are lost: %s",
               own.message);
    /* To a caller who asked to stop, PGW_ERR_CANCELLED says that the checkpoint is there. */
    return status == PGW_ERR_CANCELLED ? PGW_FAIL(error, saving, "%s", own.message) : status;
}

pgw_status pgw_checkpointer_close(pgw_checkpointer *self, pgw_status status, pgw_error *error)
{
    if (status == PGW_OK)
        status = finish(self, error);
    else if (self->printed.count > 0 && self->model->record.rounds > self->saved_rounds)
        status = salvage(self, status, error);
    if (self->printed.fd >= 0)
        close(self->printed.fd);
    pgw_model_close(self->found);
    return status;
}
