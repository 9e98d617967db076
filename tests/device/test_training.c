/* The model file is the CPU's, byte for byte, wherever the pages are. */
#include "boost/fixtures.h"
#include "device/device.h"

#include <math.h>
#include <stdlib.h>

#define ROWS 4099

static const struct {
    test_objective objective;
    uint32_t depth;
    uint32_t features; /* from 1000 on they are sparse */
    bool weighted;
    bool by_gradient;
    double subsample; /* this and the next: 0 for all */
    double colsample;
    uint32_t ids;         /* in place of the 20 categories; or 0 */
    const char *more[11]; /* for set_parameters */
} cases[] = {
    {PGW_LOGISTIC, 4, 75, .weighted = false}, /* with a stripe of whole bytes, and a narrow one */
    {PGW_SOFTPROB, 3, 12, .weighted = true, .by_gradient = true, .subsample = 0.4,
     .colsample = 0.7},
    {PGW_SQUARED_ERROR, 3, 1000, .subsample = 0.5},
    {PGW_SQUARED_ERROR, 9, 8, .weighted = true},
    {PGW_LOGISTIC, 17, 8, .by_gradient = true, .subsample = 0.03},
    {PGW_SQUARED_ERROR, 6, 8, .ids = 400, .more = {"cat_smooth", "2", "max_cat_threshold", "30"}},
    {PGW_LOGISTIC, 12, 8, .weighted = true,
     .more = {"grow_policy", "lossguide", "max_leaves", "24", "min_data_in_leaf", "30"}},
    {PGW_SQUARED_ERROR, 5, 8,
     .more = {"monotone_constraints", "-1,1,1", "interaction_constraints", "0,1,4;1,2,3,7"}},
    {PGW_SOFTPROB, 3, 12, .weighted = true, .subsample = 0.5, .colsample = 0.7,
     .more = {"num_parallel_tree", "2"}},
    {PGW_QUANTILE_ERROR, 3, 8, .subsample = 0.5, .more = {"num_parallel_tree", "2"}},
    {PGW_SOFTPROB, 3, 12, .subsample = 0.5, .colsample = 0.7,
     .more = {"num_parallel_tree", "2", "subsample_freq", "2", "rounds", "3"}},
};

static pgw_train_options options_of(int number)
{
    pgw_train_options options = options_for(cases[number].objective, 2, cases[number].depth);
    double colsample = cases[number].colsample > 0 ? cases[number].colsample : 1;
    static const float weights[12] = {1, 3, 2, 5, 4, 0, 1, 1, 2, 1, 1, 1};

    options.sampling_method = cases[number].by_gradient ? "gradient_based" : "uniform";
    options.subsample = cases[number].subsample > 0 ? cases[number].subsample : 1;
    options.colsample_bytree = options.colsample_bylevel = options.colsample_bynode = colsample;
    options.feature_weights = colsample < 1 ? weights : NULL;
    options.reg_alpha = number % 2 ? 0.1 : 0;
    options.max_delta_step = number == 3 ? 1.5 : 0;
    set_parameters(&options, cases[number].more);
    return options;
}

static pgw_engine_options with_device(uint64_t memory_bytes, uint64_t device_bytes)
{
    return (pgw_engine_options){memory_bytes, 2, .device = PGW_DEVICE_CUDA,
                                .device_memory_bytes = device_bytes};
}

static uint64_t model_of_cpu(pgw_train_options options)
{
    return train_cache("cache", options, (pgw_engine_options){PLENTY, .threads = 2}).file_hash;
}

/* The budget that training names when it refuses one of these two. */
static uint64_t budget_named(pgw_train_options options, uint64_t memory_bytes,
                             uint64_t device_bytes, const char *refusal)
{
    pgw_engine *engine = test_device_engine(memory_bytes, device_bytes);
    pgw_dataset *dataset;
    pgw_model *model;

    ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
    ASSERT_FAILS(pgw_train(dataset, &options, &model, &test_error), PGW_ERR_BUDGET, refusal);
    pgw_dataset_close(dataset);
    test_device_engine_close(engine);
    return strtoull(strstr(test_error.message, "least ") + 6, NULL, 10) * MIB;
}

static uint64_t least_device_budget(pgw_train_options options)
{
    return budget_named(
        options, PLENTY, 1000,
        "a device memory budget of 1000 bytes is too small for training: at least ");
}

START_TEST(the_model_is_the_cpus)
{
    pgw_train_options options = options_of(_i);
    uint32_t rows = stand_in_is_used() || test_is_brief() ? ROWS : 5 * ROWS;
    matrix data =
        cases[_i].features >= 1000
            ? sparse_data(rows, cases[_i].features)
            : mixed_data(rows, cases[_i].features, cases[_i].objective, cases[_i].weighted, _i);

    /* Most lists of so many categories are ruled out by a bound that only the CPU uses. */
    for (uint32_t row = 0; cases[_i].ids && row < rows; row++)
        matrix_row(&data, row)[4] += (float)(20 * (row % (cases[_i].ids / 20)));
    if (cases[_i].ids)
        data.categories[4] = cases[_i].ids;
    stand_in_seed(_i);
    write_cache(&data, "cache", 1500, 0);
    matrix_free(&data);

    uint64_t expected = model_of_cpu(options);
    outcome roomy = train_cache("cache", options, with_device(PLENTY, PLENTY));

    ck_assert_uint_eq(roomy.file_hash, expected);
    ck_assert_uint_le(roomy.passes_max, options.max_depth + cases[_i].by_gradient +
                                            (cases[_i].objective == PGW_QUANTILE_ERROR));

    /* The least budget takes thousands of launches. */
    if (test_is_brief()) {
        test_skip("the full set");
        return;
    }

    /* An older card has less shared memory than 256 bins take. */
    stand_in_limit(PLENTY, 64 * KIB);
    ck_assert_uint_eq(
        train_cache("cache", options, with_device(PLENTY, least_device_budget(options))).file_hash,
        expected);
}
END_TEST

/* Only the first stripe bears on the labels much, and the second has a column of nine bits. */
START_TEST(streamed_levels_send_only_the_rows_that_they_sum)
{
    pgw_train_options options = options_for(PGW_LOGISTIC, 2, 3);
    matrix data = mixed_data(24000, 101, PGW_LOGISTIC, false, 1);

    stand_in_seed(_i);
    for (uint32_t row = 0; row < data.rows; row += 700)
        matrix_row(&data, row)[40] = NAN;
    options.subsample = _i ? 0.5 : 1;
    options.rounds = 1 + _i;
    write_cache(&data, "cache", 600, 0);
    matrix_free(&data);

    outcome streamed = train_cache("cache", options, with_device(PLENTY, 3 * MIB));

    ck_assert_uint_eq(streamed.file_hash, model_of_cpu(options));
    ck_assert_uint_gt(streamed.bytes_excerpted, MIB);
}
END_TEST

/* The margins alone are larger than either budget. */
START_TEST(rows_are_not_limited_by_either_memory)
{
    pgw_train_options options = options_for(PGW_SOFTPROB, 2, 2);
    matrix data = mixed_data(36000, 8, PGW_SOFTPROB, false, 1);

    options.num_class = 16;
    options.rounds = 1;
    write_cache(&data, "cache", 1536, 0);
    matrix_free(&data);

    outcome tight = train_cache("cache", options, with_device(2 * MIB, MIB));

    ck_assert_uint_eq(tight.file_hash, model_of_cpu(options));
    ck_assert_uint_gt(tight.bytes_written, 0);
}
END_TEST

START_TEST(budgets_are_planned_for_the_page_index_and_the_trees)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 1, 1);
    matrix data = mixed_data(1200, 8, PGW_SOFTPROB, false, 1);

    write_cache(&data, "cache", 1, 0);
    matrix_free(&data);
    train_cache(
        "cache", options,
        with_device(budget_named(options, 700 * KIB, PLENTY, "too small for training"), PLENTY));

    options = options_for(PGW_SOFTPROB, 1, 10);
    options.num_class = 100;
    ck_assert_uint_gt(least_device_budget(options), options.num_class * 2047 * sizeof(pgw_split));
}
END_TEST

static void note_loss(void *sum, const pgw_round *round)
{
    *(double *)sum += round->metrics[0].value * (round->index + 1);
}

/* In memory, and with more bins than shared memory holds. */
static double validation_loss(pgw_engine *engine, const matrix *data, const matrix *held_out)
{
    pgw_build_options build = {.max_bin = 700, .page_rows = 1000, .in_memory = true};
    pgw_train_options options = options_for(PGW_SOFTPROB, 2, 2);
    pgw_dataset *dataset = matrix_build(data, engine, NULL, build, 0);
    pgw_model *model;
    double sum = 0;

    build.reference = dataset;
    options.valid = matrix_build(held_out, engine, NULL, build, 0);
    options.on_round = note_loss;
    options.context = &sum;
    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));
    pgw_model_close(model);
    pgw_dataset_close(options.valid);
    pgw_dataset_close(dataset);
    test_device_engine_close(engine);
    return sum;
}

START_TEST(validation_gives_the_cpus_metrics)
{
    matrix data = mixed_data(3000, 8, PGW_SOFTPROB, false, 1);
    matrix held_out = mixed_data(1300, 8, PGW_SOFTPROB, true, 2);
    double expected = validation_loss(test_engine(PLENTY), &data, &held_out);

    ck_assert(expected > 0 && isfinite(expected));
    ck_assert(validation_loss(test_device_engine(PLENTY, PLENTY), &data, &held_out) == expected);
    matrix_free(&data);
    matrix_free(&held_out);
}
END_TEST

START_TEST(a_failure_of_the_device_ends_training_cleanly)
{
    pgw_train_options options = options_for(PGW_LOGISTIC, 1, 2);
    matrix data = mixed_data(100, 8, PGW_LOGISTIC, false, 1);
    uint32_t failures = 0;

    write_cache(&data, "cache", 64, 0);
    matrix_free(&data);
    for (uint64_t call = 1, calls = UINT64_MAX; call <= calls; call += 5) {
        pgw_engine *engine = test_device_engine(PLENTY, 2 * MIB);
        pgw_dataset *dataset;
        pgw_model *model;

        ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
        stand_in_fail_call(call);

        pgw_status status = pgw_train(dataset, &options, &model, &test_error);

        ASSERT(status == PGW_OK || status == PGW_ERR_DEVICE, "%s", test_error.message);
        failures += status != PGW_OK;
        pgw_model_close(model);
        pgw_dataset_close(dataset);
        test_device_engine_close(engine);
        calls = stand_in_fail_call(0) + (status != PGW_OK ? 5 : 0);
    }
    ck_assert_uint_gt(failures, 20);
}
END_TEST

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, the_model_is_the_cpus, 0, LENGTH_OF(cases));
    tcase_add_loop_test(tests, streamed_levels_send_only_the_rows_that_they_sum, 0,
                        test_is_brief() ? 1 : 2);

    test_add_large(tests, budgets_are_planned_for_the_page_index_and_the_trees);
    tcase_add_test(tests, validation_gives_the_cpus_metrics);
    test_add_large(tests, rows_are_not_limited_by_either_memory);
    if (stand_in_is_used())
        tcase_add_test(tests, a_failure_of_the_device_ends_training_cleanly);
}
