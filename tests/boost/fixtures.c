#include "boost/fixtures.h"

#include <math.h>
#include <stdlib.h>

/* Fills a row, and returns what it says about the label. */
static double fill_row(float *row, uint32_t features, uint64_t *seed)
{
    double signal = 0;

    for (uint32_t i = 0; i < features; i++) {
        row[i] = test_normal(seed);
        signal += i >= 7 ? row[i] / sqrt(features) : 0;
    }
    row[2] = test_uniform(seed) < 0.3 ? NAN : row[2];
    row[3] = test_uniform(seed) < 0.1 ? NAN : (float)(test_random(seed) % 3);
    row[4] = test_uniform(seed) < 0.1 ? NAN : (float)(test_random(seed) % 20);
    row[5] = test_uniform(seed) < 0.97 ? NAN : row[5];
    row[6] = test_uniform(seed) < 0.5 ? NAN : 1;
    signal += row[0] + row[0] * row[1] / 2 + (isnan(row[2]) ? -0.8 : row[2] / 2);
    signal += (row[3] == 1) + (isnan(row[4]) ? 0 : sinf(row[4] * 2));
    return signal + (isnan(row[5]) ? 0 : 2 * row[5]) - (row[6] == 1);
}

matrix mixed_data(uint32_t rows, uint32_t features, test_objective objective, bool weighted,
                  uint64_t seed)
{
    matrix data = matrix_create(rows, features, weighted);

    data.categories[3] = 3;
    data.categories[4] = 20;
    for (uint32_t row = 0; row < rows; row++) {
        double label = fill_row(matrix_row(&data, row), features, &seed);

        label += test_normal(&seed) / 2;
        if (objective != PGW_SQUARED_ERROR)
            label = (label > -1) + (objective == PGW_SOFTPROB && label > 1);
        data.labels[row] = (float)label;
        if (weighted)
            data.weights[row] = row % 13 ? expf(test_normal(&seed)) : 0;
    }
    return data;
}

matrix sparse_data(uint32_t rows, uint32_t features)
{
    matrix data = matrix_create(rows, features, false);
    uint64_t seed = 5;

    for (uint32_t row = 0; row < rows; row++) {
        for (uint32_t i = 0; i < features / 50; i++) {
            uint32_t feature = test_random(&seed) % features;

            matrix_row(&data, row)[feature] = test_normal(&seed);
            data.labels[row] += matrix_row(&data, row)[feature] + sinf((float)feature);
        }
    }
    return data;
}

pgw_train_options options_for(test_objective objective, uint32_t rounds, uint32_t max_depth)
{
    pgw_train_options options;

    pgw_train_defaults(&options);
    options.objective = objective_of(objective)->name;
    options.rounds = rounds;
    options.max_depth = max_depth;
    if (objective == PGW_QUANTILE_ERROR)
        options.quantile_alpha = QUANTILES;
    return options;
}

void set_parameters(pgw_train_options *options, const char *const *pairs)
{
    for (; *pairs; pairs += 2)
        ck_assert_int_eq(
            pgw_option_set(pgw_option_find(pgw_train_option, pairs[0]), options, pairs[1], NULL),
            PGW_OK);
}

uint32_t child_for(const pgw_tree *tree, const pgw_node *split, const float *row)
{
    float value = row[split->feature];

    if (isnan(value))
        return split->left + !split->missing_left;
    for (uint32_t i = 0; i < split->category_count; i++)
        if (tree->categories[split->category_start + i] == (uint32_t)value)
            return split->left + 1;
    return split->left + !(split->category_count || value < split->value);
}

void write_cache(const matrix *data, const char *path, uint32_t page_rows, uint32_t batch_rows)
{
    pgw_engine *engine = test_engine(PLENTY);

    pgw_dataset_close(
        matrix_build(data, engine, path, (pgw_build_options){.page_rows = page_rows}, batch_rows));
    test_engine_close(engine);
}

static void note_round(void *context, const pgw_round *round)
{
    outcome *result = context;

    result->passes_min = MIN(result->passes_min, round->passes);
    result->passes_max = MAX(result->passes_max, round->passes);
    if (round->index == 0)
        result->first_bytes_read = round->bytes_read;
    result->last_bytes_read = round->bytes_read;
}

outcome train_cache(const char *path, pgw_train_options options, pgw_engine_options machine)
{
    return train_view(path, NULL, options, machine);
}

outcome train_view(const char *path, const pgw_view_options *view, pgw_train_options options,
                   pgw_engine_options machine)
{
    pgw_engine *engine = engine_with(machine);
    outcome result = {.passes_min = UINT32_MAX};
    pgw_dataset *dataset;
    pgw_model *model;
    pgw_stats stats;
    size_t length;

    options.on_round = note_round;
    options.context = &result;
    ASSERT_OK(pgw_dataset_open(engine, path, &dataset, &test_error));
    if (view) {
        pgw_dataset *whole = dataset;

        ASSERT_OK(pgw_dataset_view(whole, view, &dataset, &test_error));
        pgw_dataset_close(whole);
    }
    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));
    ASSERT_OK(pgw_model_save(model, "model.json", &test_error));
    pgw_model_close(model);
    pgw_dataset_close(dataset);
    pgw_engine_stats(engine, &stats);
    result.bytes_written = stats.bytes_written;
    result.bytes_excerpted = stats.bytes_excerpted;
    ck_assert_uint_le(stats.peak_bytes, machine.memory_bytes);
    test_engine_close(engine);

    char *file = test_read_file("model.json", &length);

    const char *learner = strstr(file, "\"objective\":{");

    result.file_hash = pgw_hash(file, length, 0);
    result.trees_hash = pgw_hash(learner, strlen(learner), 0);
    free(file);
    return result;
}

uint64_t least_budget(const char *path, pgw_train_options options, uint32_t threads)
{
    for (uint64_t budget = 128 * KIB;; budget += 64 * KIB) {
        pgw_engine *engine = engine_with((pgw_engine_options){budget, .threads = threads});
        pgw_dataset *dataset;
        pgw_model *model;
        pgw_status status = pgw_dataset_open(engine, path, &dataset, &test_error);

        if (status == PGW_OK) {
            ASSERT_FAILS(pgw_train(dataset, &options, &model, &test_error), PGW_ERR_BUDGET,
                         "at least ");
            ck_assert_ptr_null(model);
            pgw_dataset_close(dataset);
        }
        test_engine_close(engine);
        if (status == PGW_OK)
            return MIB * strtoull(strstr(test_error.message, "at least ") + 9, NULL, 10);
        ck_assert_int_eq(status, PGW_ERR_BUDGET);
    }
}

trained trained_on(const matrix *data, pgw_train_options options)
{
    trained self = {.engine = test_engine(PLENTY)};

    self.dataset = matrix_build(data, self.engine, NULL,
                                (pgw_build_options){.max_bin = 32, .page_rows = 700}, 0);
    ASSERT_OK(pgw_train(self.dataset, &options, &self.model, &test_error));
    return self;
}

const pgw_tree *trained_next_tree(trained *self)
{
    if (self->position == self->model->tree_bytes)
        return NULL;
    ASSERT_OK(pgw_model_read(self->model, &self->position, &self->tree, &test_error));
    return &self->tree;
}

void trained_close(trained *self)
{
    pgw_tree_clear(&self->tree);
    pgw_model_close(self->model);
    pgw_dataset_close(self->dataset);
    test_engine_close(self->engine);
}

typedef struct collector {
    float *values;
    size_t outputs;
} collector;

static pgw_status collect(void *context, uint64_t base_row, uint32_t rows, const float *values,
                          pgw_error *error)
{
    const collector *self = context;

    (void)error;
    memcpy(self->values + base_row * self->outputs, values, rows * self->outputs * sizeof *values);
    return PGW_OK;
}

float *predictions(const pgw_model *model, pgw_dataset *dataset, bool margins)
{
    size_t outputs = pgw_prediction_width(model, margins);
    collector all = {zeroed(pgw_dataset_info(dataset)->rows * outputs, sizeof(float)), outputs};

    ASSERT_OK(pgw_predict(model, dataset,
                          &(pgw_predict_options){margins, collect, &all, .no_base_margin = true},
                          &test_error));
    return all.values;
}
