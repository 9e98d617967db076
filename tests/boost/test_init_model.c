/* Training on from a saved model. */
#include "boost/fixtures.h"
#include "device/device.h"
#include "faults/attempt.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 900,
    FEATURES = 8,
    FIRST_ROUNDS = 7,
    ALL_ROUNDS = 20
};

static pgw_model *loaded(pgw_engine *engine, const char *path)
{
    pgw_model *model;

    ASSERT_OK(pgw_model_load(engine, path, &model, &test_error));
    return model;
}

/* What XGBoost reads of two model files is the same. */
static void assert_same_learner(const char *path, const char *other)
{
    char *files[] = {test_read_file(path, NULL), test_read_file(other, NULL)};

    ck_assert(strcmp(strstr(files[0], "\"objective\":{"), strstr(files[1], "\"objective\":{")) ==
              0);
    free(files[0]);
    free(files[1]);
}

static attempt prepared(test_objective objective)
{
    bool classes = objective == PGW_LOGISTIC || objective == PGW_SOFTPROB;
    matrix data = mixed_data(ROWS, FEATURES, classes ? objective : PGW_SQUARED_ERROR, true, 1);

    for (uint32_t row = 0; objective_of(objective)->link == PGW_LOG_LINK && row < ROWS; row++)
        data.labels[row] = ceilf(expf(data.labels[row] / 2));
    write_cache(&data, "cache", 200, 0);
    matrix_shuffle(&data, 1);
    data.rows = ROWS / 3;
    write_valid(&data, 100);
    matrix_free(&data);
    return (attempt){
        options_for(objective, ALL_ROUNDS, 3), {PLENTY, .threads = 1}, "cache", .valid = "valid"};
}

/* Trains the first rounds, and makes `run` one that adds the rest to them. */
static pgw_model *first_part(attempt *run, pgw_engine *engine)
{
    uint32_t rounds = run->options.rounds;

    run->options.rounds = FIRST_ROUNDS;
    ASSERT_OK(attempt_run(*run, "first").status);
    run->options.rounds = rounds - FIRST_ROUNDS;

    pgw_model *first = loaded(engine, "first");

    run->options.init_model = first;
    return first;
}

START_TEST(two_runs_grow_the_trees_of_one)
{
    const test_objective objectives[] = {PGW_SQUARED_ERROR, PGW_SOFTPROB, PGW_LOGISTIC, PGW_POISSON,
                                         PGW_AFT};
    pgw_engine *engine = test_engine(PLENTY);
    attempt run = prepared(objectives[_i % LENGTH_OF(objectives)]);
    bool on_device = _i >= (int)LENGTH_OF(objectives);

    run.options.rounds = on_device ? FIRST_ROUNDS + 2 : ALL_ROUNDS;
    if (_i % 2 == 0) {
        run.options.subsample = run.options.colsample_bynode = 0.6;
        run.options.sampling_method = _i ? "uniform" : "gradient_based";
    }

    attempted whole = attempt_run(run, "whole");
    pgw_model *first = first_part(&run, engine);

    run.machine = (pgw_engine_options){3 * MIB, .threads = 2};
    if (on_device)
        run.machine = (pgw_engine_options){PLENTY, .threads = 1, .device = PGW_DEVICE_CUDA,
                                           .device_memory_bytes = 2 * MIB};

    attempted rest = attempt_run(run, "both");

    ASSERT_OK(rest.status);
    assert_same_learner("both", "whole");
    ck_assert_uint_eq(rest.first_round, FIRST_ROUNDS);
    ck_assert_uint_eq(rest.rounds, run.options.rounds);
    ck_assert(rest.best_round == whole.best_round && rest.best_score == whole.best_score);
    pgw_model_close(first);
    test_engine_close(engine);
}

START_TEST(the_budget_that_is_asked_for_does)
{
    pgw_engine *engine = test_engine(PLENTY);
    attempt run = prepared(PGW_SOFTPROB);

    run.valid = NULL;
    run.options.rounds = FIRST_ROUNDS + 1;

    pgw_model *first = first_part(&run, engine);

    run.machine.memory_bytes = least_budget("cache", run.options, 1);
    ASSERT_OK(attempt_run(run, "both").status);
    pgw_model_close(first);
    test_engine_close(engine);
}

START_TEST(such_a_run_resumes)
{
    pgw_engine *engine = test_engine(PLENTY);
    attempt run = prepared(PGW_LOGISTIC);

    run.options.rounds = FIRST_ROUNDS + 4;

    pgw_model *first = first_part(&run, engine);

    run.options.early_stopping = _i ? 2 : 0;
    ASSERT_OK(attempt_run(run, "unbroken").status);
    for (uint32_t added = 1; added <= 2; added++) {
        attempt_stop(run, FIRST_ROUNDS + added);
        ck_assert_uint_eq(attempt_resume(run).first_round, FIRST_ROUNDS + added);
    }
    run.options.resume = true;
    run.options.init_model = NULL;
    ASSERT_FAILS(attempt_run(run, "resumed").status, PGW_ERR_INPUT, "initial trees");
    pgw_model_close(first);
    test_engine_close(engine);
}

/*
 * `columns` has a letter for each: the label y, the numbers a and b, the category t, and noise n.
 * Towns are the letters of `towns`, and the numbers are `spread` apart.
 */
static void write_table(const char *path, const char *columns, const char *towns, double spread)
{
    FILE *file = fopen(path, "w");
    uint64_t seed = (uint8_t)*towns;

    for (const char *column = columns; *column; column++)
        fprintf(file, "%c%c", *column, column[1] ? ',' : '\n');
    for (uint32_t row = 0; row < ROWS; row++) {
        char town = towns[test_random(&seed) % strlen(towns)];
        double a = spread * test_normal(&seed), b = test_normal(&seed);

        for (const char *column = columns; *column; column++) {
            if (*column == 't')
                fputc(town, file);
            else
                fprintf(file, "%g",
                        *column == 'y'   ? a - b * b + 3 * sin(town)
                        : *column == 'a' ? a
                        : *column == 'b' ? b
                                         : test_normal(&seed));
            fputc(column[1] ? ',' : '\n', file);
        }
    }
    fclose(file);
}

static pgw_dataset *ingested(pgw_engine *engine, const char *path, pgw_build_options build)
{
    pgw_dataset *dataset;

    build.page_rows = 250;
    ASSERT_OK(pgw_ingest(engine, (const char *[]){"table.csv", NULL},
                         &(pgw_file_options){.label = "y"}, path, &build, &dataset, &test_error));
    return dataset;
}

static double rmse_of(const pgw_model *model, pgw_dataset *dataset)
{
    pgw_metric metrics[PGW_METRICS_MAX];
    uint32_t count;

    ASSERT_OK(pgw_evaluate(model, dataset, NULL, metrics, &count, &test_error));
    return metrics[0].value;
}

static void note_score(void *context, const pgw_round *round)
{
    *(double *)context = round->metrics[0].value;
}

/* A model of the towns d, f, h, j and l, with the engine and the cache that it came from. */
static trained first_of_towns(void)
{
    trained self = {.engine = test_engine(PLENTY)};
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, FIRST_ROUNDS, 3);

    write_table("table.csv", "yabt", "dfhjl", 1);
    self.dataset = ingested(self.engine, "first", (pgw_build_options){.max_bin = 20});
    ASSERT_OK(pgw_train(self.dataset, &options, &self.model, &test_error));
    return self;
}

/*
 * Training scores by the table's bins, and the saved model by names and thresholds. So the two
 * agree only if the new trees have been given the model's numbers.
 */
static void assert_learns_on(const trained *first, pgw_dataset *dataset)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 10, 3);
    pgw_model *model;
    double score;

    options.init_model = first->model;
    options.valid = dataset;
    options.on_round = note_score;
    options.context = &score;
    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));
    ASSERT_OK(pgw_model_save(model, "model.json", &test_error));
    pgw_model_close(model);
    model = loaded(first->engine, "model.json");
    ck_assert_double_eq(rmse_of(model, dataset), score);
    ck_assert_double_lt(score, rmse_of(first->model, dataset) * 0.6);

    ASSERT_OK(pgw_model_truncate(model, FIRST_ROUNDS, &test_error));
    ck_assert_uint_eq(model->digest, first->model->digest);
    ck_assert_double_eq(rmse_of(model, first->dataset), rmse_of(first->model, first->dataset));
    pgw_model_close(model);
    pgw_dataset_close(dataset);
}

START_TEST(the_data_may_have_other_cuts_columns_and_categories)
{
    trained first = first_of_towns();
    pgw_dataset *view;

    write_table("table.csv", "yabt", "dfhjl", 2);
    assert_learns_on(&first, ingested(first.engine, NULL, (pgw_build_options){.max_bin = 31}));
    write_table("table.csv", "tbya", "abefjk", 2);
    assert_learns_on(&first, ingested(first.engine, NULL, (pgw_build_options){0}));
    write_table("table.csv", "nytab", "cdel", 1);

    pgw_dataset *wider = ingested(first.engine, NULL, (pgw_build_options){0});

    ASSERT_OK(pgw_dataset_view(
        wider, &(pgw_view_options){100, .features = (bool[]){false, true, true, true}}, &view,
        &test_error));
    assert_learns_on(&first, view);
    pgw_dataset_close(wider);
    trained_close(&first);
}

/* An append keeps the cuts and puts new names last. Fresh cuts change both. */
START_TEST(the_cache_may_have_been_appended_to)
{
    trained first = first_of_towns();
    pgw_dataset *longer, *recut;

    write_table("more.csv", "yabt", "abefjk", 3);
    ASSERT_OK(pgw_append(first.dataset, (const char *[]){"more.csv", NULL}, NULL, NULL, &longer,
                         &test_error));
    ASSERT_OK(pgw_dataset_recut(longer, &recut, &test_error));
    assert_learns_on(&first, longer);
    assert_learns_on(&first, recut);
    trained_close(&first);
}

static void assert_refused(const trained *first, pgw_dataset *dataset, const char *message)
{
    pgw_train_options options = options_for(which_objective(first->model->objective), 1, 3);
    pgw_model *model;

    options.init_model = first->model;
    ASSERT_FAILS(pgw_train(dataset, &options, &model, &test_error), PGW_ERR_INPUT, message);
    pgw_dataset_close(dataset);
}

static void assert_text_refused(const trained *first, const char *text, const char *message)
{
    test_write_file("table.csv", text, strlen(text));
    assert_refused(first, ingested(first->engine, NULL, (pgw_build_options){0}), message);
}

START_TEST(data_that_does_not_suit_the_model_is_refused)
{
    trained first = first_of_towns();
    pgw_train_options options = options_for(PGW_LOGISTIC, 1, 3);

    options.init_model = first.model;
    ASSERT_FAILS(pgw_train_check(&options, &test_error), PGW_ERR_ARGUMENT,
                 "has the objective reg:squarederror, and this run has binary:logistic");
    assert_refused(&first, ingested(first.engine, NULL, (pgw_build_options){31, .no_raw = true}),
                   "has no raw pages");
    assert_text_refused(&first, "y,a,t\n1,2,d\n", "the data has no feature \"b\"");
    assert_text_refused(&first, "y,a,b,t,n\n1,2,3,d,4\n", "the initial model has no feature \"n\"");
    assert_text_refused(&first, "y,a,b,t\n1,2,3,4\n",
                        "feature t has category names in the initial model, but numbers");
    trained_close(&first);
}

START_TEST(classes_must_be_the_models)
{
    static const char three[] = "y,a\ncat,1\ndog,2\nemu,3\n";
    trained first = {.engine = test_engine(PLENTY)};
    pgw_train_options options = options_for(PGW_SOFTPROB, 1, 1);

    test_write_file("table.csv", three, strlen(three));
    first.dataset = ingested(first.engine, NULL, (pgw_build_options){0});
    ASSERT_OK(pgw_train(first.dataset, &options, &first.model, &test_error));
    assert_text_refused(&first, "y,a\ncat,1\nfox,2\n", "the model has no class \"fox\"");
    assert_text_refused(&first, "y,a\ncat,1\nemu,2\n", "\"emu\" is class 2 of the model");
    assert_text_refused(&first, "y,a\n0,1\n1,2\n", "but the labels are numbers");
    options.init_model = first.model;
    options.num_class = 4;
    ASSERT_FAILS(pgw_train_check(&options, &test_error), PGW_ERR_ARGUMENT, "has 3 classes, not 4");
    trained_close(&first);
}

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, two_runs_grow_the_trees_of_one, 0, 7);
    tcase_add_test(tests, the_budget_that_is_asked_for_does);
    tcase_add_loop_test(tests, such_a_run_resumes, 0, 2);
    tcase_add_test(tests, the_data_may_have_other_cuts_columns_and_categories);
    tcase_add_test(tests, the_cache_may_have_been_appended_to);
    tcase_add_test(tests, data_that_does_not_suit_the_model_is_refused);
    tcase_add_test(tests, classes_must_be_the_models);
}
