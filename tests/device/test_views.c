/* A view gives the model and the predictions that a copy of its rows and columns gives. */
#include "boost/fixtures.h"
#include "device/device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 3001,
    FEATURES = 72,
    PAGE_ROWS = 500,
    MAX_BIN = 256
};

/* They leave out the second stripe of Ellpack pages, and some columns that bear on the labels. */
static const bool kept[FEATURES] = {
    [1] = true, [2] = true, [4] = true, [5] = true, [9] = true, [70] = true};

static matrix data;
static uint8_t mask[ROWS];
static pgw_engine *engine;
static pgw_dataset *table;

/* Builds from the flagged rows and columns (NULL: all), under their names in the whole table. */
static pgw_dataset *build_named(const char *path, pgw_build_options options, const uint8_t *rows,
                                const bool *columns)
{
    matrix part = matrix_create(ROWS, FEATURES, true);
    float *value = part.values;
    pgw_schema *whole, *schema;
    pgw_writer *writer;
    pgw_dataset *dataset;

    ASSERT_OK(pgw_schema_create(engine, FEATURES, &whole, &test_error));
    for (uint32_t i = 0; i < FEATURES; i++) {
        char name[8];

        snprintf(name, sizeof name, "x%u", i);
        ASSERT_OK(pgw_schema_add_name(whole, name, &test_error));
        if (data.categories[i])
            ASSERT_OK(pgw_schema_set_categorical(whole, i, data.categories[i], &test_error));
    }
    if (columns)
        ASSERT_OK(pgw_schema_select(whole, columns, &schema, &test_error));
    else
        schema = pgw_schema_retain(whole);
    part.rows = 0;
    for (uint32_t row = 0; row < ROWS; row++) {
        if (!pgw_is_selected(rows, row))
            continue;
        for (uint32_t i = 0; i < FEATURES; i++)
            if (!columns || columns[i])
                *value++ = matrix_row(&data, row)[i];
        part.labels[part.rows] = data.labels[row];
        part.weights[part.rows++] = data.weights[row];
    }

    pgw_batch batch = {part.rows, pgw_schema_features(schema), part.values, .labels = part.labels,
                       .weights = part.weights};

    options.schema = schema;
    ASSERT_OK(pgw_writer_open(engine, path, &options, &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    pgw_schema_release(schema);
    pgw_schema_release(whole);
    matrix_free(&part);
    return dataset;
}

static pgw_dataset *copy_of_view(void)
{
    const pgw_cuts *all = pgw_dataset_info(table)->cuts;
    uint32_t offsets[FEATURES + 1] = {0};
    float values[FEATURES * MAX_BIN];
    pgw_cuts cuts = {0, all->max_bin, offsets, .values = values};

    for (uint32_t i = 0; i < FEATURES; i++) {
        uint32_t bins = all->offsets[i + 1] - all->offsets[i];

        if (!kept[i])
            continue;
        memcpy(values + offsets[cuts.features], all->values + all->offsets[i],
               bins * sizeof(float));
        offsets[cuts.features + 1] = offsets[cuts.features] + bins;
        cuts.features++;
    }
    return build_named(NULL, (pgw_build_options){.cuts = &cuts}, mask, kept);
}

/* The mask has all of one page, none of another, and leaves out rows that would change any model.
 */
static void begin(test_objective objective, bool no_raw)
{
    uint64_t seed = 3;

    data = mixed_data(ROWS, FEATURES, objective, true, 1);
    for (uint32_t row = 0; row < ROWS; row++) {
        uint32_t page = row / PAGE_ROWS;

        mask[row] = page == 1 || (page != 3 && test_uniform(&seed) < 0.7);
        data.labels[row] = mask[row] ? data.labels[row] : -1e6F;
        data.weights[row] = mask[row] ? data.weights[row] : 1e4F;
    }
    engine = test_engine(PLENTY);
    table =
        build_named("cache", (pgw_build_options){MAX_BIN, PAGE_ROWS, .no_raw = no_raw}, NULL, NULL);
}

static void close_table(void)
{
    pgw_dataset_close(table);
    pgw_engine_device(engine) ? test_device_engine_close(engine) : test_engine_close(engine);
}

/* Opens the cache again. Without `device_bytes` the CPU does the work. */
static void move_to(uint64_t memory_bytes, uint64_t device_bytes)
{
    close_table();
    engine =
        device_bytes ? test_device_engine(memory_bytes, device_bytes) : test_engine(memory_bytes);
    ASSERT_OK(pgw_dataset_open(engine, "cache", &table, &test_error));
}

static void end(void)
{
    close_table();
    matrix_free(&data);
}

static pgw_dataset *view_of(const uint8_t *rows, const bool *features)
{
    pgw_view_options options = {.mask = rows, .mask_rows = rows ? ROWS : 0, .features = features};
    pgw_dataset *view;

    ASSERT_OK(pgw_dataset_view(table, &options, &view, &test_error));
    return view;
}

/* Trains, closes the dataset, and hashes the model file. */
static uint64_t model_of(pgw_dataset *dataset, pgw_train_options options)
{
    pgw_model *model;
    size_t length;

    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));
    ASSERT_OK(pgw_model_save(model, "model.json", &test_error));
    pgw_model_close(model);
    pgw_dataset_close(dataset);

    char *file = test_read_file("model.json", &length);
    uint64_t hash = pgw_hash(file, length, 0);

    free(file);
    return hash;
}

START_TEST(a_view_gives_the_model_of_its_copy)
{
    test_objective objectives[] = {PGW_SQUARED_ERROR, PGW_SOFTPROB, PGW_LOGISTIC};
    pgw_train_options options = options_for(objectives[_i], 3, _i ? 3 : 14);

    begin(objectives[_i], false);

    uint64_t expected = model_of(copy_of_view(), options);

    ck_assert_uint_eq(model_of(view_of(mask, kept), options), expected);

    pgw_view_options view = {.mask = mask, .mask_rows = ROWS, .features = kept};
    outcome tight =
        train_view("cache", &view, options, (pgw_engine_options){2 * MIB, .threads = 2});

    ck_assert_uint_eq(tight.file_hash, expected);
    ck_assert_uint_ne(tight.passes_max, options.max_depth); /* by groups, or by gathering nodes */

    /* It is resumed on the device, whose trees have the table's numbers for the features too. */
    options.rounds = 2;
    model_of(view_of(mask, kept), options);
    options.rounds = 3;
    options.path = "model.json";
    options.resume = true;
    move_to(PLENTY, _i ? 2 * MIB : PLENTY);
    ck_assert_uint_eq(model_of(view_of(mask, kept), options), expected);
    end();
}

/* Samples go by the table's numbers, so the reference is a table whose other cells differ. */
START_TEST(samples_are_drawn_within_the_view)
{
    pgw_train_options options = options_for(PGW_LOGISTIC, 2, 3);

    options.subsample = 0.2; /* few enough to be gathered */
    options.sampling_method = _i ? "gradient_based" : "uniform";
    options.colsample_bytree = options.colsample_bynode = 0.5;
    begin(PGW_LOGISTIC, false);

    uint64_t expected = model_of(view_of(mask, kept), options);
    pgw_model *model;
    pgw_tree tree = {0};

    ASSERT_OK(pgw_model_load(engine, "model.json", &model, &test_error));
    for (uint64_t position = 0; position < model->tree_bytes;) {
        ASSERT_OK(pgw_model_read(model, &position, &tree, &test_error));
        ck_assert_uint_gt(tree.node_count, 1);
    }
    pgw_tree_clear(&tree);
    pgw_model_close(model);

    for (uint32_t row = 0; row < ROWS; row++) {
        data.labels[row] = mask[row] ? data.labels[row] : 0;
        data.weights[row] = mask[row] ? data.weights[row] : 0;
        *matrix_row(&data, row) = data.labels[row];
    }

    pgw_dataset *first = table;

    table =
        build_named(NULL, (pgw_build_options){.cuts = pgw_dataset_info(first)->cuts}, NULL, NULL);
    ck_assert_uint_eq(model_of(view_of(mask, kept), options), expected);
    pgw_dataset_close(first);
    move_to(PLENTY, PLENTY);
    ck_assert_uint_eq(model_of(view_of(mask, kept), options), expected);
    end();
}

static pgw_status refuse_rows(void *context, uint64_t base_row, uint32_t rows, const float *values,
                              pgw_error *error)
{
    (void)context, (void)base_row, (void)rows, (void)values;
    return PGW_FAIL(error, PGW_ERR_CANCELLED, "rows were predicted");
}

START_TEST(a_view_is_scored_and_predicted_as_its_copy_is)
{
    pgw_train_options options = options_for(PGW_SOFTPROB, 2, 3);
    pgw_model *model, *refused;
    uint32_t round;
    double scores[2];

    begin(PGW_SOFTPROB, _i / 2);

    pgw_dataset *copy = copy_of_view();

    options.early_stopping = 5;
    ASSERT_OK(pgw_dataset_view(copy, &(pgw_view_options){0}, &options.valid, &test_error));
    ASSERT_OK(pgw_train(copy, &options, &model, &test_error));
    pgw_dataset_close(options.valid);
    pgw_model_best(model, &round, &scores[0]);

    uint64_t rows = pgw_dataset_info(copy)->rows;
    float *expected = predictions(model, copy, false);

    pgw_model_close(model);
    pgw_dataset_close(copy);
    move_to(PLENTY, _i % 2 ? PLENTY : 0);

    pgw_dataset *narrow = view_of(mask, kept);
    pgw_dataset *wide = options.valid = view_of(mask, NULL);

    ASSERT_OK(pgw_train(narrow, &options, &model, &test_error));
    pgw_model_best(model, &round, &scores[1]);
    ck_assert(scores[0] == scores[1]);
    ck_assert_str_eq(pgw_schema_name(pgw_model_schema(model), 5), "x70");
    for (int i = 0; i < 2; i++) {
        float *values = predictions(model, i ? narrow : wide, false);

        ck_assert_mem_eq(values, expected, rows * CLASSES * sizeof(float));
        free(values);
    }
    options.valid = narrow;
    ASSERT_FAILS(pgw_train(wide, &options, &refused, &test_error), PGW_ERR_INPUT,
                 "the validation set is a view without feature 0");
    pgw_dataset_close(narrow);
    narrow = view_of(NULL, (bool[FEATURES]){true});
    ASSERT_FAILS(
        pgw_predict(model, narrow, &(pgw_predict_options){.on_rows = refuse_rows}, &test_error),
        PGW_ERR_INPUT, "which the view of the data leaves out");
    free(expected);
    pgw_model_close(model);
    pgw_dataset_close(narrow);
    pgw_dataset_close(wide);
    end();
}

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, a_view_gives_the_model_of_its_copy, 0, 3);
    tcase_add_loop_test(tests, samples_are_drawn_within_the_view, 0, 2);
    tcase_add_loop_test(tests, a_view_is_scored_and_predicted_as_its_copy_is, 0, 4);
}
