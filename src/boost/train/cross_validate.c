/*
 * Cross-validation: a job for each fold, and their scores together.
 *
 * Folds that do not fit together come to a round at different times. So each fold's scores wait in
 * a scratch file, and a round is reported when the last fold has had it.
 */
#include "train/folds.h"
#include "train/group.h"
#include "train/options.h"

#include <math.h>
#include <unistd.h>

#define SCORES_MAX (2 * PGW_METRICS_MAX) /* of a fold's training set, and of its own rows */

/* What the work has come to so far, or between two such readings. */
typedef struct cost {
    uint64_t passes;
    uint64_t bytes_read;
    uint64_t bin_bytes_read;
    double seconds;
} cost;

/* One fold's round. Shared passes are charged to the first fold that reports after them. */
typedef struct entry {
    cost cost;
    double values[SCORES_MAX];
} entry;

typedef struct validation {
    pgw_engine *engine;
    pgw_cv_options options;
    pgw_training_call call;
    pgw_dataset *training_sets[PGW_CV_FOLDS_MAX];
    pgw_dataset *valid_sets[PGW_CV_FOLDS_MAX];
    pgw_model *models[PGW_CV_FOLDS_MAX];
    pgw_train_options *jobs;

    int fd; /* entries, by round and then by fold */
    cost reading;
    double *values; /* of the round that is being reported, by metric and then by fold */

    uint32_t first_round; /* after those of an initial model */
    uint32_t patience;
    uint32_t best;
    double best_mean;
} validation;

static cost take_reading(validation *self)
{
    cost last = self->reading;
    pgw_stats stats;

    pgw_engine_stats(self->engine, &stats);
    self->reading =
        (cost){self->call.sweeps, stats.bytes_read, stats.bin_bytes_read, pgw_seconds()};
    return (cost){self->reading.passes - last.passes, self->reading.bytes_read - last.bytes_read,
                  self->reading.bin_bytes_read - last.bin_bytes_read,
                  self->reading.seconds - last.seconds};
}

static uint64_t offset_of(const validation *self, uint32_t index, uint32_t fold)
{
    uint64_t round = index - self->first_round;

    return (round * self->options.folds + fold) * sizeof(entry);
}

static pgw_status collect(validation *self, pgw_cv_round *round, pgw_error *error)
{
    for (uint32_t fold = 0; fold < self->options.folds; fold++) {
        entry one;

        PGW_TRY(pgw_scratch_read(self->engine, self->fd, &one, sizeof one,
                                 offset_of(self, round->index, fold), error));
        round->passes += (uint32_t)one.cost.passes;
        round->seconds += one.cost.seconds;
        round->bytes_read += one.cost.bytes_read;
        round->bin_bytes_read += one.cost.bin_bytes_read;
        for (size_t i = 0; i < round->metric_count; i++)
            self->values[i * self->options.folds + fold] = one.values[i];
    }
    return PGW_OK;
}

static pgw_cv_metric summarize(const char *name, const double *values, uint32_t folds)
{
    double sum = 0;
    double squares = 0;

    for (uint32_t fold = 0; fold < folds; fold++)
        sum += values[fold];

    double mean = sum / folds;

    for (uint32_t fold = 0; fold < folds; fold++)
        squares += (values[fold] - mean) * (values[fold] - mean);
    return (pgw_cv_metric){name, mean, sqrt(squares / folds), .values = values};
}

static pgw_status report_round(validation *self, const pgw_round *last, pgw_error *error)
{
    uint32_t folds = self->options.folds;
    pgw_cv_metric metrics[SCORES_MAX];
    pgw_cv_round round = {last->index, .metric_count = last->metric_count, .metrics = metrics};
    pgw_metric deciding = *pgw_stopping_metric(last);

    PGW_TRY(collect(self, &round, error));
    for (size_t i = 0; i < round.metric_count; i++) {
        metrics[i] = summarize(last->metrics[i].name, self->values + i * folds, folds);
        deciding.value = metrics[i].mean; /* the last one's stays */
    }
    if (round.index == self->first_round || pgw_is_better(&deciding, self->best_mean)) {
        self->best = round.index;
        self->best_mean = deciding.value;
    }
    round.best = self->best;
    if (self->options.on_round)
        self->options.on_round(self->options.context, &round);
    self->call.stopped = self->patience && round.index - self->best >= self->patience;
    return PGW_OK;
}

static pgw_status on_round(void *context, uint32_t fold, const pgw_round *round, uint32_t first,
                           pgw_error *error)
{
    validation *self = context;
    uint32_t folds = self->options.folds;
    entry own = {.cost = take_reading(self)};

    self->first_round = first;
    if (self->patience && self->call.group_size < folds && fold == 0 && round->index == first)
        pgw_report(self->engine, PGW_LEVEL_WARNING,
                   "the folds are trained in groups, and only the last group can stop early");
    for (uint32_t i = 0; i < round->metric_count; i++)
        own.values[i] = round->metrics[i].value;
    PGW_TRY(pgw_scratch_write(self->engine, self->fd, &own, sizeof own,
                              offset_of(self, round->index, fold), error));
    return fold == folds - 1 ? report_round(self, round, error) : PGW_OK;
}

static pgw_status adopt_folds(validation *self, pgw_dataset *dataset, pgw_error *error)
{
    const pgw_cv_options *options = &self->options;
    const pgw_info *whole = pgw_dataset_info(dataset);

    /* Then they share passes, in order, and the last fold is the last to have each round. */
    for (uint32_t fold = 0; fold < options->folds; fold++) {
        const pgw_dataset *own = options->valid_sets[fold] ? options->training_sets[fold] : NULL;
        const pgw_info *info = own ? pgw_dataset_info(own) : NULL;

        if (!info || info->table != whole->table || !info->cuts || !whole->cuts ||
            info->cuts->offsets != whole->cuts->offsets)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "fold %u needs two views of the dataset, with its cuts", fold);
        self->training_sets[fold] = options->training_sets[fold];
        self->valid_sets[fold] = options->valid_sets[fold];
    }
    return PGW_OK;
}

/* Leaves the model as a run of that many rounds would. */
static pgw_status cut(pgw_model *model, uint32_t rounds, pgw_error *error)
{
    PGW_TRY(pgw_model_truncate(model, rounds, error));
    model->record.rounds = rounds;
    model->record.digest = pgw_record_digest(&model->record, model->digest);
    return PGW_OK;
}

static pgw_status validate(validation *self, pgw_dataset *dataset,
                           const pgw_train_options *training, pgw_error *error)
{
    static const char what[] = "cross-validation";
    uint32_t folds = self->options.folds;

    PGW_TRY(pgw_scratch_open(self->engine, &self->fd, error));
    PGW_TRY(pgw_alloc(self->engine, &self->jobs, folds, sizeof *self->jobs, what, error));
    PGW_TRY(pgw_alloc(self->engine, &self->values, folds, sizeof(double[SCORES_MAX]), what, error));
    self->call = (pgw_training_call){
        folds,        self->training_sets, self->jobs,           sizeof *self->jobs,
        self->models, .noun = "fold",      .on_round = on_round, .context = self};
    PGW_TRY(self->options.training_sets
                ? adopt_folds(self, dataset, error)
                : pgw_deal_folds(dataset, &self->options, self->training_sets, self->valid_sets,
                                 error));
    if (self->options.split == PGW_SPLIT_GIVEN)
        PGW_TRY(pgw_check_fold_constraints(training, pgw_dataset_info(dataset),
                                           pgw_dataset_info(self->training_sets[0]), error));
    for (uint32_t fold = 0; fold < folds; fold++) {
        self->jobs[fold] = *training;
        self->jobs[fold].early_stopping = 0;
        self->jobs[fold].valid = self->valid_sets[fold];
    }
    take_reading(self);
    PGW_TRY(pgw_train_jobs(&self->call, error));
    for (uint32_t fold = 0; self->patience && fold < folds; fold++)
        PGW_TRY(cut(self->models[fold], self->best + 1, error));
    for (uint32_t fold = 0; fold < folds; fold++)
        pgw_model_seal(self->models[fold]);
    return PGW_OK;
}

static const char *fault_of_split(const pgw_cv_options *options)
{
    if (options->split > PGW_SPLIT_GIVEN)
        return "`split` must be one of " PGW_SPLIT_NAMES;
    if (!options->training_sets != !options->valid_sets)
        return "folds of the caller's own need both training_sets and valid_sets";
    if (options->training_sets && (options->split || options->split_by))
        return "`split` and folds of the caller's own exclude each other";
    if (options->split_by && options->split == PGW_SPLIT_RANDOM)
        return "`split_by` needs `split` group, time or given";
    if (!options->split_by && options->split != PGW_SPLIT_RANDOM &&
        options->split != PGW_SPLIT_TIME)
        return "this `split` needs `split_by`, the feature that it goes by";
    return NULL;
}

static pgw_status take_folding(pgw_cv_options *options, const pgw_cv_options *given, size_t size,
                               pgw_error *error)
{
    PGW_TRY(pgw_take_options(options, sizeof *options, given, size, error));
    options->folds = options->folds ? options->folds : PGW_CV_FOLDS_DEFAULT;
    if ((options->folds < 2 && !options->training_sets) || options->folds > PGW_CV_FOLDS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "folds must be from 2 to %d", PGW_CV_FOLDS_MAX);
    if (fault_of_split(options))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", fault_of_split(options));
    return PGW_OK;
}

pgw_status pgw_cv_check_sized(const pgw_cv_options *options, size_t size, pgw_error *error)
{
    pgw_cv_options whole;

    return take_folding(&whole, options, size, error);
}

static pgw_status take_options(validation *self, pgw_train_options *training,
                               const pgw_train_options *given, size_t training_size,
                               const pgw_cv_options *options, size_t size, pgw_error *error)
{
    pgw_cv_options own;

    PGW_TRY(pgw_take_train_options(training, given, training_size, error));
    PGW_TRY(take_folding(&own, options, size, error));
    if (training->valid || training->valid_set_count || training->path || training->on_round)
        return PGW_FAIL(
            error, PGW_ERR_ARGUMENT,
            "cross-validation takes no valid, path or on_round among the training options");
    self->options = own;
    self->patience = training->early_stopping;
    return pgw_compare_count(self->engine, self->patience, "early_stopping", error);
}

pgw_status pgw_cross_validate_sized(pgw_dataset *dataset, const pgw_train_options *given,
                                    size_t training_size, const pgw_cv_options *options,
                                    size_t size, pgw_model **models, pgw_error *error)
{
    validation self = {.engine = pgw_dataset_info(dataset)->engine, .fd = -1};
    pgw_train_options training;

    pgw_ranks_begin(self.engine);

    pgw_status status = take_options(&self, &training, given, training_size, options, size, error);

    if (status == PGW_OK)
        status = validate(&self, dataset, &training, error);
    status = pgw_ranks_end(self.engine, status, "the end of cross-validation", error);
    for (uint32_t fold = 0; fold < self.options.folds; fold++) {
        if (status == PGW_OK && models)
            models[fold] = self.models[fold];
        else
            pgw_model_close(self.models[fold]);
        if (!self.options.training_sets) {
            pgw_dataset_close(self.training_sets[fold]);
            pgw_dataset_close(self.valid_sets[fold]);
        }
    }
    if (self.fd >= 0)
        close(self.fd);
    pgw_free(self.jobs);
    pgw_free(self.values);
    return status;
}
