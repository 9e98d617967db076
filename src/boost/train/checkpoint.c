/*
 * The end of a round: the model's record, early stopping, and saving.
 *
 * A run that saves checkpoints writes each tree as JSON once, to a scratch file, and a checkpoint
 * copies that text. So a save goes at the disk's speed, and never asks whether to stop.
 */
#include "train/crew.h"
#include "train/journal.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FREE_SAVED_BYTES (UINT64_C(1) << 20) /* so that a small model needs no journal */

static pgw_word word_of_text(const char *text)
{
    pgw_word word;

    snprintf(word.text, sizeof word.text, "%s", text);
    return word;
}

static void note_parameters(const pgw_train_options *options, locale_t c_locale, pgw_word *facts)
{
    const struct {
        pgw_fact fact;
        double value;
    } numbers[] = {
        {PGW_FACT_MAX_DEPTH, options->max_depth},
        {PGW_FACT_ETA, options->eta},
        {PGW_FACT_LAMBDA, options->reg_lambda},
        {PGW_FACT_ALPHA, options->reg_alpha},
        {PGW_FACT_GAMMA, options->gamma},
        {PGW_FACT_MIN_CHILD_WEIGHT, options->min_child_weight},
        {PGW_FACT_MAX_DELTA_STEP, options->max_delta_step},
        {PGW_FACT_BASE_SCORE, options->base_score},
        {PGW_FACT_MAX_CAT_TO_ONEHOT, options->max_cat_to_onehot},
        {PGW_FACT_MAX_CAT_THRESHOLD, options->max_cat_threshold},
        {PGW_FACT_SUBSAMPLE, options->subsample},
        {PGW_FACT_COLSAMPLE_BYTREE, options->colsample_bytree},
        {PGW_FACT_COLSAMPLE_BYLEVEL, options->colsample_bylevel},
        {PGW_FACT_COLSAMPLE_BYNODE, options->colsample_bynode},
    };

    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (!isnan(numbers[i].value))
            facts[numbers[i].fact] = pgw_word_of_real(numbers[i].value, c_locale);
    facts[PGW_FACT_OBJECTIVE] = word_of_text(options->objective);
    facts[PGW_FACT_SAMPLING_METHOD] = word_of_text(options->sampling_method);
    facts[PGW_FACT_SEED] = pgw_word_of_count(options->seed);
}

/* Only the parameters that bear on the objective. */
static void note_objective(const pgw_trainer *trainer, locale_t c_locale, pgw_word *facts)
{
    const pgw_train_options *options = &trainer->options;
    const pgw_lambdarank *rank = &trainer->loss.parameters.rank;

    if (options->gradients) {
        facts[PGW_FACT_GRADIENTS] = word_of_text("custom");
        facts[PGW_FACT_GRADIENT_BOUND] = pgw_word_of_real(options->gradient_bound, c_locale);
    }
    if (options->scale_pos_weight != 1)
        facts[PGW_FACT_SCALE_POS_WEIGHT] = pgw_word_of_real(options->scale_pos_weight, c_locale);
    if (trainer->loss.objective == PGW_AFT) {
        facts[PGW_FACT_AFT_LOSS_DISTRIBUTION] = word_of_text(options->aft_loss_distribution);
        facts[PGW_FACT_AFT_LOSS_DISTRIBUTION_SCALE] =
            pgw_word_of_real(options->aft_loss_distribution_scale, c_locale);
    }
    if (!pgw_is_ranking(trainer->loss.objective))
        return;
    facts[PGW_FACT_LAMBDARANK_PAIR_METHOD] = word_of_text(options->lambdarank_pair_method);
    facts[PGW_FACT_LAMBDARANK_NUM_PAIR_PER_SAMPLE] = pgw_word_of_count(rank->pairs);
    facts[PGW_FACT_LAMBDARANK_NORMALIZATION] = pgw_word_of_count(rank->normalization);
    facts[PGW_FACT_LAMBDARANK_SCORE_NORMALIZATION] = pgw_word_of_count(rank->score_normalization);
    facts[PGW_FACT_NDCG_EXP_GAIN] = pgw_word_of_count(rank->exp_gain);
}

static pgw_word word_unless_zero(uint64_t hash)
{
    return hash ? pgw_word_of_hash(hash) : (pgw_word){0};
}

static void note_data(const pgw_trainer *trainer, pgw_word *facts)
{
    const pgw_train_options *options = &trainer->options;
    const pgw_info *info = trainer->info;
    uint64_t feature_weights = 0;

    for (uint32_t feature = 0; feature < info->features; feature++)
        if (options->feature_weights && pgw_has_feature(info, feature))
            feature_weights =
                pgw_derive(feature_weights, pgw_float_key(options->feature_weights[feature]));
    facts[PGW_FACT_ROWS] = pgw_word_of_count(info->all_rows);
    facts[PGW_FACT_FEATURES] = pgw_word_of_count(pgw_schema_features(trainer->model->schema));
    facts[PGW_FACT_LABELS] = pgw_word_of_hash(trainer->hashes.labels);
    facts[PGW_FACT_WEIGHTS] = pgw_word_of_hash(trainer->hashes.weights);
    facts[PGW_FACT_BOUNDS] = word_unless_zero(trainer->hashes.bounds);
    facts[PGW_FACT_GROUPS] = word_unless_zero(trainer->hashes.groups);
    facts[PGW_FACT_BASE_MARGINS] = word_unless_zero(trainer->hashes.base_margins);
    facts[PGW_FACT_CUTS] = pgw_word_of_hash(pgw_hash_features(trainer));
    if (trainer->loss.outputs > 1)
        facts[PGW_FACT_NUM_CLASS] = pgw_word_of_count(trainer->loss.outputs);
    if (options->feature_weights)
        facts[PGW_FACT_FEATURE_WEIGHTS] = pgw_word_of_hash(feature_weights);

    if (options->init_model)
        facts[PGW_FACT_INIT_MODEL] = pgw_word_of_hash(options->init_model->digest);

    /* A validation set that decides nothing leaves no trace. */
    if (!options->early_stopping)
        return;
    facts[PGW_FACT_EARLY_STOPPING] = pgw_word_of_count(options->early_stopping);
    facts[PGW_FACT_EVAL_METRIC] =
        word_of_text(trainer->metric_list.items[trainer->metric_list.count - 1].name);
    facts[PGW_FACT_VALID_ROWS] = pgw_word_of_count(pgw_dataset_info(options->valid)->all_rows);
    facts[PGW_FACT_VALID_LABELS] =
        pgw_word_of_hash(trainer->valid_hashes.labels + trainer->valid_hashes.bounds +
                         trainer->valid_hashes.groups + trainer->valid_hashes.base_margins);
    facts[PGW_FACT_VALID_WEIGHTS] = pgw_word_of_hash(trainer->valid_hashes.weights);
}

pgw_status pgw_begin_record(pgw_trainer *trainer, pgw_error *error)
{
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);

    if (!c_locale)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a locale");
    note_parameters(&trainer->options, c_locale, trainer->model->record.facts);
    note_objective(trainer, c_locale, trainer->model->record.facts);
    note_data(trainer, trainer->model->record.facts);
    freelocale(c_locale);
    return PGW_OK;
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

pgw_status pgw_open_checkpoints(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_train_options *options = &trainer->options;
    pgw_output_effect effect;
    int fd;

    if (!pgw_keeps_the_file(trainer))
        return PGW_OK;
    PGW_TRY(pgw_output_check(options->path, &effect, error));
    if ((options->checkpoint_rounds || options->resume) && effect == PGW_OUTPUT_STREAMS)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "%s is not a regular file, as a checkpoint must be", options->path);
    trainer->path_was_ours = effect != PGW_OUTPUT_STREAMS && !is_foreign(options->path);
    if (!options->checkpoint_rounds)
        return PGW_OK;
    PGW_TRY(pgw_scratch_open(trainer->engine, &fd, error));
    trainer->printed.fd = fd;
    return PGW_OK;
}

/* Those of the round at hand, and in a resumed run's first round all the earlier ones. */
static pgw_status print_new_trees(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_model *model = trainer->model;
    pgw_printed printed = trainer->printed;

    while (printed.fd >= 0 && printed.count < model->tree_count) {
        PGW_TRY(pgw_training_progress(trainer, error));
        PGW_TRY(pgw_model_print_tree(model, &printed, error));
        if (printed.count == (model->record.best_round + UINT64_C(1)) * model->outputs)
            trainer->printed_best = printed;
    }
    trainer->printed = printed;
    return PGW_OK;
}

pgw_status pgw_record_round(pgw_trainer *trainer, pgw_error *error)
{
    pgw_record *record = &trainer->model->record;
    uint32_t index = trainer->round.index;

    PGW_TRY(print_new_trees(trainer, error));
    record->rounds = index + 1;
    if (trainer->options.early_stopping) {
        record->last_score = pgw_stopping_score(trainer);
        if (index == trainer->init_rounds ||
            pgw_is_better(pgw_stopping_metric(trainer), record->best_score)) {
            record->best_round = index;
            record->best_score = record->last_score;
            trainer->printed_best = trainer->printed;
        }
    }
    record->digest = pgw_record_digest(record, trainer->model->digest);
    return PGW_OK;
}

bool pgw_training_is_over(const pgw_trainer *trainer)
{
    const pgw_record *record = &trainer->model->record;
    uint32_t patience = trainer->options.early_stopping;

    return record->rounds >= trainer->options.rounds ||
           (patience && record->rounds - record->best_round > patience);
}

/* Neither the file that has taken the model's place nor the training is to be lost. */
static pgw_status save_aside(const pgw_trainer *trainer, const pgw_printed *printed,
                             pgw_error *error)
{
    char aside[PATH_MAX];
    struct stat file;
    uint32_t number = 0;

    do
        snprintf(aside, sizeof aside, "%s.%u", trainer->options.path, ++number);
    while (lstat(aside, &file) == 0);
    PGW_TRY(pgw_model_save_printed(trainer->model, printed, aside, error));
    return PGW_FAIL(error, PGW_ERR_FOREIGN,
                    "something else has written to %s meanwhile, so it is left alone: the model "
                    "is in %s",
                    trainer->options.path, aside);
}

static pgw_status save(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_printed *printed =
        trainer->model->record.cut ? &trainer->printed_best : &trainer->printed;
    const char *path = trainer->options.path;

    /* A save that failed is not tried again on the way out. */
    trainer->saved_rounds = trainer->model->record.rounds;
    if (!pgw_keeps_the_file(trainer))
        return PGW_OK;
    if (trainer->path_was_ours && is_foreign(path))
        return save_aside(trainer, printed, error);
    PGW_TRY(pgw_model_save_printed(trainer->model, printed, path, error));
    pgw_journal_remove(path);
    return PGW_OK;
}

/*
 * The whole model is saved while all such saves have come to no more than twice its trees, which
 * is whenever those have grown by half. A run's first checkpoint always is.
 */
static pgw_status checkpoint(pgw_trainer *trainer, pgw_error *error)
{
    const char *path = trainer->options.path;
    struct stat file;

    if (trainer->saved_bytes > 2 * trainer->printed.bytes + FREE_SAVED_BYTES && pgw_is_model(path))
        return pgw_journal_append(trainer->model, &trainer->printed_safe, &trainer->printed, path,
                                  error);
    PGW_TRY(save(trainer, error));
    if (pgw_keeps_the_file(trainer) && stat(path, &file) == 0)
        trainer->saved_bytes += (uint64_t)file.st_size;
    return PGW_OK;
}

pgw_status pgw_checkpoint_if_due(pgw_trainer *trainer, pgw_error *error)
{
    uint32_t period = trainer->options.checkpoint_rounds;

    if (!period || trainer->model->record.rounds % period != 0 || pgw_training_is_over(trainer))
        return PGW_OK;
    PGW_TRY(checkpoint(trainer, error));
    trainer->printed_safe = trainer->printed;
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

static pgw_status finish(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_record *record = &trainer->model->record;
    bool needs_cut = trainer->options.early_stopping && !record->cut;

    if (needs_cut)
        PGW_TRY(cut_to_best_round(trainer->model, error));
    if (!trainer->options.path)
        return PGW_OK;
    if (needs_cut || record->rounds != trainer->saved_rounds)
        return save(trainer, error);
    /* The run that finished the file may have been killed before it removed this. */
    if (pgw_keeps_the_file(trainer))
        pgw_journal_remove(trainer->options.path);
    return PGW_OK;
}

/* Saves the rounds that a run finished before it was stopped, or failed, with `status`. */
static pgw_status salvage(pgw_trainer *trainer, pgw_status status, pgw_error *error)
{
    uint32_t rounds = trainer->model->record.rounds;
    pgw_error own;
    pgw_status saving = pgw_model_truncate(trainer->model, rounds, &own);

    if (saving == PGW_OK)
        saving = save(trainer, &own);
    if (saving == PGW_OK) {
        pgw_report(trainer->engine, PGW_LEVEL_INFO, "saved %u of %u rounds to %s", rounds,
                   trainer->options.rounds, trainer->options.path);
        return status;
    }
    pgw_report(trainer->engine, PGW_LEVEL_WARNING, "the last rounds are lost: %s", own.message);
    /* To a caller who asked to stop, PGW_ERR_CANCELLED says that the checkpoint is there. */
    return status == PGW_ERR_CANCELLED ? PGW_FAIL(error, saving, "%s", own.message) : status;
}

pgw_status pgw_end_training(pgw_trainer *trainer, pgw_status status, pgw_error *error)
{
    if (status == PGW_OK)
        status = finish(trainer, error);
    else if (trainer->printed.count > 0 && trainer->model->record.rounds > trainer->saved_rounds)
        status = salvage(trainer, status, error);
    if (trainer->printed.fd >= 0)
        close(trainer->printed.fd);
    /* Cross-validation, which has a referee, may yet cut the model. */
    if (status == PGW_OK && !trainer->crew->run->referee)
        pgw_model_seal(trainer->model);
    return status;
}
