#include "ranks/trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MODELS_MAX 4

matrix trial_data(uint32_t rows, test_objective objective, bool weighted)
{
    bool graded = objective != PGW_SQUARED_ERROR && objective != PGW_LOGISTIC;
    test_objective labels = objective == PGW_RANK_MAP                     ? PGW_LOGISTIC
                            : objective_of(objective)->starts_at_quantile ? PGW_SQUARED_ERROR
                            : graded                                      ? PGW_SOFTPROB
                                                                          : objective;
    matrix data = mixed_data(rows, 8, labels, weighted, 7);

    for (uint32_t row = 0; row < rows; row++) {
        if (row < rows / 5)
            data.labels[row] = 0;
        data.labels[row] += objective == PGW_AFT || objective == PGW_GAMMA;
        if (weighted && row % TRIAL_GROUP_ROWS)
            data.weights[row] = data.weights[row - 1];
        else if (weighted)
            data.weights[row] *= 1 + 100 * (float)row / (float)rows;
    }
    return data;
}

pgw_status trial_gradients(void *context, const pgw_gradient_task *task, pgw_error *error)
{
    (void)context, (void)error;
    for (uint32_t row = 0; row < task->page->rows; row++) {
        task->gradients[row] = task->margins[row] - task->page->labels[row];
        task->hessians[row] = 1;
    }
    return PGW_OK;
}

typedef struct runner {
    const trial *trial;
    uint32_t rank;
    verdict *verdict;
    pgw_engine *engine;
    const pgw_collective *table;
} runner;

static pgw_status count_reduced(void *context, int64_t *values, uint64_t count,
                                pgw_reduction reduction, pgw_error *error)
{
    const runner *self = context;

    self->verdict->bytes_carried += count * sizeof *values;
    return self->table->allreduce(self->table->context, values, count, reduction, error);
}

static pgw_status count_gathered(void *context, const void *own, uint64_t bytes, void *all,
                                 pgw_error *error)
{
    const runner *self = context;

    self->verdict->bytes_carried += bytes;
    return self->table->allgather(self->table->context, own, bytes, all, error);
}

static uint32_t first_row(const trial *self, uint32_t rank)
{
    uint32_t percent = 0;

    for (uint32_t lower = 0; lower < rank; lower++)
        percent += self->percents[lower];
    return rank == self->ranks ? self->data->rows : self->data->rows / 100 * percent;
}

static void push_group(const trial *self, pgw_writer *writer, uint32_t first)
{
    const matrix *data = self->data;
    uint32_t size = TRIAL_GROUP_ROWS;
    float margins[TRIAL_GROUP_ROWS];
    pgw_field fields[2];
    pgw_batch batch = {size,
                       data->features,
                       matrix_row(data, first),
                       .labels = data->labels + first,
                       .weights = data->weights ? data->weights + first : NULL,
                       .fields = fields};

    for (uint32_t row = 0; row < size; row++)
        margins[row] = (float)(first + row) / -50;
    if (self->groups)
        fields[batch.field_count++] = (pgw_field){"group", &size, .count = 1};
    if (self->base_margins)
        fields[batch.field_count++] = (pgw_field){"base_margin", margins, .count = size};
    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
}

/* Each rank has pages of its own size. With a reference, it takes a part of its rows. */
static pgw_dataset *build_share(const runner *self, pgw_dataset *reference)
{
    const matrix *data = self->trial->data;
    pgw_build_options options = {.page_rows = 300 + 170 * self->rank, .reference = reference};
    pgw_schema *schema;
    pgw_writer *writer;
    pgw_dataset *dataset;

    ASSERT_OK(pgw_schema_create(self->engine, data->features, &schema, &test_error));
    for (uint32_t i = 0; i < data->features; i++)
        if (data->categories[i])
            ASSERT_OK(pgw_schema_set_categorical(schema, i, data->categories[i], &test_error));
    options.schema = reference ? NULL : schema;
    ASSERT_OK(pgw_writer_open(self->engine, NULL, &options, &writer, &test_error));
    for (uint32_t row = first_row(self->trial, self->rank);
         row < first_row(self->trial, self->rank + 1); row += TRIAL_GROUP_ROWS)
        if (!reference || row % 3 == 0)
            push_group(self->trial, writer, row);
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    pgw_schema_release(schema);
    return dataset;
}

/* Models of a group report in an order that depends on its size, so this is a sum. */
static void note_score(verdict *into, uint32_t round, double score)
{
    into->hash += pgw_hash(&score, sizeof score, round);
}

static void note_round(void *context, const pgw_round *round)
{
    verdict *into = context;

    into->rounds++;
    into->passes = round->passes;
    into->bytes_exchanged = round->bytes_exchanged;
    for (uint32_t i = 0; i < round->metric_count; i++)
        note_score(into, round->index, round->metrics[i].value);
}

static void note_cv_round(void *context, const pgw_cv_round *round)
{
    for (uint32_t i = 0; i < round->metric_count; i++)
        note_score(context, round->index, round->metrics[i].mean);
}

static void note_model(const runner *self, pgw_model *model)
{
    char path[32];
    size_t length;

    snprintf(path, sizeof path, "model-%u.json", self->rank);
    ASSERT_OK(pgw_model_save(model, path, &test_error));
    pgw_model_close(model);

    char *file = test_read_file(path, &length);

    self->verdict->model_hash = pgw_hash(file, length, 0);
    self->verdict->hash += self->verdict->model_hash;
    free(file);
}

static bool goes_on(void *context, const char *stage, uint64_t done, uint64_t total)
{
    const runner *self = context;
    uint32_t rounds = self->trial->stop_after;

    (void)stage, (void)done, (void)total;
    return !rounds || self->rank + 1 < self->trial->ranks || self->verdict->rounds < rounds;
}

/* Takes up the budget, but for the least that training needs and the rank's spare. */
static void *take_ballast(const runner *self, pgw_dataset *dataset, pgw_train_options options)
{
    uint64_t spare = self->trial->spare_bytes[self->rank];
    pgw_budgets budgets;
    pgw_stats stats;
    void *ballast = NULL;

    if (!spare)
        return NULL;
    pgw_engine_stats(self->engine, &stats);
    options.early_stopping = 0; /* cross-validation has yet to make its validation sets */
    ASSERT_OK(pgw_train_budgets(dataset, &options, &budgets, &test_error));
    ASSERT_OK(pgw_alloc(self->engine, &ballast, stats.budget_bytes - budgets.least_bytes - spare, 1,
                        "ballast", &test_error));
    return ballast;
}

static void train(const runner *self, pgw_dataset *dataset, pgw_train_options options)
{
    const trial *setup = self->trial;
    verdict *own = self->verdict;
    uint32_t count = MAX(1, setup->models + setup->folds);
    pgw_cv_options cv = {setup->folds, .on_round = note_cv_round, .context = own,
                         .split = setup->split, .split_by = setup->split_by};
    pgw_dataset *datasets[MODELS_MAX];
    pgw_train_options jobs[MODELS_MAX];
    pgw_model *models[MODELS_MAX] = {0};

    options.on_round = setup->folds ? NULL : note_round;
    options.context = own;
    if (setup->adjust)
        setup->adjust(&options, self->rank);
    for (uint32_t i = 0; i < count; i++) {
        datasets[i] = dataset;
        jobs[i] = options;
        jobs[i].max_depth += i;
        jobs[i].subsample /= 1 + 2 * i;
    }

    void *ballast = take_ballast(self, dataset, options);

    own->bytes_carried = 0;
    own->status = setup->folds ? pgw_cross_validate(dataset, &options, &cv, models, &own->error)
                               : pgw_train_many(count, datasets, jobs, models, &own->error);
    pgw_free(ballast);
    for (uint32_t i = 0; i < count; i++) {
        ck_assert_int_eq(models[i] != NULL, own->status == PGW_OK);
        if (models[i])
            note_model(self, models[i]);
    }
}

static void run_rank(const test_rank *rank)
{
    trial *setup = rank->context;
    runner self = {setup, rank->rank, .verdict = &setup->verdicts[rank->rank],
                   .table = rank->table};
    pgw_collective counting = *rank->table;
    pgw_engine_options machine = setup->machines[rank->rank];
    pgw_train_options options = setup->options;
    pgw_dataset *view = NULL;
    pgw_model *initial = NULL;
    pgw_stats stats;

    *self.verdict = (verdict){0};
    machine.memory_bytes = machine.memory_bytes ? machine.memory_bytes : PLENTY;
    machine.threads = MAX(1, machine.threads);
    counting.allreduce = count_reduced;
    counting.allgather = count_gathered;
    counting.context = &self;
    machine.collective = &counting;
    machine.progress = goes_on;
    machine.context = &self;
    self.engine = engine_with(machine);

    pgw_dataset *whole = build_share(&self, NULL);

    if (setup->reference)
        options.valid = build_share(&self, whole);
    if (setup->valid_view)
        ASSERT_OK(pgw_dataset_view(whole, setup->valid_view, &options.valid, &test_error));
    if (setup->view)
        ASSERT_OK(pgw_dataset_view(whole, setup->view, &view, &test_error));
    if (setup->init_path)
        ASSERT_OK(pgw_model_load(self.engine, setup->init_path, &initial, &test_error));
    options.init_model = initial;
    train(&self, view ? view : whole, options);
    pgw_model_close(initial);
    pgw_dataset_close(options.valid);
    pgw_dataset_close(view);
    pgw_dataset_close(whole);
    pgw_engine_stats(self.engine, &stats);
    ck_assert_uint_le(stats.peak_bytes, machine.memory_bytes);
    ck_assert_uint_eq(stats.device_used_bytes, 0);
    test_engine_close(self.engine);
}

void run_trial(trial *self)
{
    test_run_ranks(self->ranks, run_rank, self);
}

static void require_success(trial *self)
{
    run_trial(self);
    for (uint32_t rank = 0; rank < self->ranks; rank++)
        ASSERT(self->verdicts[rank].status == PGW_OK, "%s", self->verdicts[rank].error.message);
}

verdict verdict_alone(trial self)
{
    self.ranks = 1;
    self.machines[0] = (pgw_engine_options){0};
    self.spare_bytes[0] = 0;
    require_success(&self);
    return self.verdicts[0];
}

void check_trial(trial *self, uint64_t hash)
{
    require_success(self);
    for (uint32_t rank = 0; rank < self->ranks; rank++)
        ASSERT(self->verdicts[rank].hash == hash, "rank %u of %u has another result", rank,
               self->ranks);
}
