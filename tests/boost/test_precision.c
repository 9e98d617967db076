/* Outliers, uneven weights and the labels' unit cost the fit nothing, and leave it one answer. */
#include "boost/fixtures.h"
#include "device/device.h"

#include "boost/objective/aft.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS 3000

/* What is done to the first row, which the second feature sets apart. */
typedef struct oddity {
    test_objective objective;
    uint32_t rounds;
    float label; /* this and the next: 0 leaves it alone, */
    float weight;
    bool weightless; /* and this makes the weight 0 */
    bool callers;
    const char *sampling;
} oddity;

static const oddity oddities[] = {
    {PGW_SQUARED_ERROR, 6, 3e38F, .weightless = true},
    {PGW_SQUARED_ERROR, 6, 1e16F, .weight = 1e-25F},
    {PGW_SQUARED_ERROR, 14, .label = 1e19F},
    {PGW_SQUARED_ERROR, 14, 1e17F, .sampling = "uniform"},
    {PGW_SQUARED_ERROR, 14, 1e17F, .sampling = "gradient_based"},
    {PGW_SQUARED_ERROR, 14, 1e17F, .callers = true},
    {PGW_SQUARED_ERROR, 8, .weight = 1e16F},
    {PGW_LOGISTIC, 8, .weight = 1e16F},
    {PGW_POISSON, 8, 1e30F, .weightless = true},
    {PGW_POISSON, 8, .weight = 1e16F},
    {PGW_AFT, 8, .weight = 1e16F},
    /* A class is never fitted in full, so this row rightly takes the others with it. */
    {PGW_SOFTPROB, 8, 1, .weight = 1e15F},
};

#define ODDITIES (int)(sizeof oddities / sizeof *oddities)

static float truth_of(test_objective objective, float x)
{
    float wave = sinf(9 * x);

    if (objective == PGW_SOFTPROB)
        return floorf(1.5F + 1.4F * wave);
    if (objective == PGW_LOGISTIC)
        return 0.5F + 0.4F * wave;
    return objective == PGW_SQUARED_ERROR ? wave : expf(wave / 2);
}

static matrix waves(oddity odd, float unit)
{
    matrix data = matrix_create(ROWS, 2, true);
    uint64_t seed = 1;

    for (uint32_t row = 0; row < ROWS; row++) {
        float *values = matrix_row(&data, row);

        values[0] = (float)(test_random(&seed) % 30) / 30;
        values[1] = row == 0;
        data.labels[row] = truth_of(odd.objective, values[0]) * unit;
        data.weights[row] = 1;
    }
    if (odd.label > 0)
        data.labels[0] = odd.label;
    if (odd.weight > 0 || odd.weightless)
        data.weights[0] = odd.weight;
    return data;
}

static pgw_status squared_error(void *context, const pgw_gradient_task *task, pgw_error *error)
{
    (void)context, (void)error;
    for (uint32_t row = 0; row < task->page->rows; row++) {
        task->gradients[row] = task->margins[row] - task->page->labels[row];
        task->hessians[row] = 1;
    }
    return PGW_OK;
}

static pgw_train_options options_of(oddity odd)
{
    pgw_train_options options = options_for(odd.objective, odd.rounds, 5);

    options.eta = 1;
    options.reg_lambda = 0;
    options.gradients = odd.callers ? squared_error : NULL;
    if (odd.objective == PGW_LOGISTIC)
        options.max_delta_step = 1;
    if (odd.sampling) {
        options.sampling_method = odd.sampling;
        options.subsample = 0.9;
    }
    return options;
}

/* Over the ordinary rows. */
static double error_of(const matrix *data, const trained *run)
{
    float *predicted = predictions(run->model, run->dataset, false);
    double squares = 0;

    for (uint32_t row = 1; row < ROWS; row++)
        squares += pow((double)predicted[row] - data->labels[row], 2);
    free(predicted);
    return sqrt(squares / ROWS);
}

START_TEST(one_odd_row_leaves_the_others_their_fit)
{
    matrix data = waves(oddities[_i], 1);
    trained run = trained_on(&data, options_of(oddities[_i]));

    ck_assert_double_lt(error_of(&data, &run), 0.03);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

START_TEST(an_odd_row_leaves_one_answer)
{
    matrix data = waves(oddities[_i], 1);
    pgw_train_options options = options_of(oddities[_i]);
    pgw_engine_options roomy = {PLENTY, .threads = 2};

    options.rounds = 4;
    options.max_depth = 3;
    if (options.subsample < 1)
        options.subsample = 0.25; /* which a roomy budget gathers */
    write_cache(&data, "cache", 4096, 0);
    write_cache(&data, "paged", 700, 0);
    matrix_free(&data);

    outcome expected = train_cache("cache", options, roomy);

    for (pgw_isa isa = PGW_ISA_PLAIN; isa <= PGW_ISA_AVX512; isa++) {
        pgw_engine_options tight = {least_budget("paged", options, 1), .threads = 1, .isa = isa};

        ck_assert_uint_eq(train_cache("paged", options, tight).file_hash, expected.file_hash);
    }

    pgw_engine_options on_device = {PLENTY, 2, .device = PGW_DEVICE_CUDA,
                                    .device_memory_bytes = PLENTY};

    ck_assert_uint_eq(train_cache("paged", options, on_device).file_hash, expected.file_hash);

    /* A resumed run does not know that the last round counted exponents. */
    options.path = "checkpoint.json";
    options.resume = true;
    for (options.rounds = 2; options.rounds < 4; options.rounds++)
        train_cache("paged", options, roomy);
    ck_assert_uint_eq(train_cache("paged", options, roomy).file_hash, expected.file_hash);
}
END_TEST

START_TEST(only_coarse_sums_cost_a_pass)
{
    const oddity kinds[] = {{PGW_SQUARED_ERROR, .rounds = 40},
                            {PGW_SQUARED_ERROR, 40, .label = 1e5F},
                            {PGW_SQUARED_ERROR, 40, 1e15F, .weightless = true}};
    matrix data = waves(kinds[_i], 1);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 40, 1);

    /* Rows of no weight have no say. */
    memset(data.weights + 1, 0, ROWS / 2 * sizeof *data.weights);
    write_cache(&data, "cache", 700, 0);
    matrix_free(&data);

    outcome result = train_cache("cache", options, (pgw_engine_options){PLENTY, .threads = 2});

    ck_assert_uint_eq(result.passes_min, _i == 2 ? 2 : 1);
    ck_assert_uint_eq(result.passes_max, _i == 2 ? 3 : 1);
}
END_TEST

/* Under a power of two nothing rounds otherwise, so the very same trees grow. */
START_TEST(the_unit_of_the_labels_does_not_matter)
{
    const float units[] = {0x1p-90F, 0x1p-27F, 0x1p66F, 0x1p120F};
    float *predicted[2];

    for (int scaled = 0; scaled < 2; scaled++) {
        matrix data = waves((oddity){PGW_SQUARED_ERROR, .rounds = 0}, scaled ? units[_i] : 1);
        trained run = trained_on(&data, options_for(PGW_SQUARED_ERROR, 20, 4));

        ck_assert_double_lt(error_of(&data, &run), 0.02 * (scaled ? units[_i] : 1));
        predicted[scaled] = predictions(run.model, run.dataset, false);
        ASSERT_OK(pgw_model_save(run.model, "model.json", &test_error));
        pgw_model_close(run.model);
        ASSERT_OK(pgw_model_load(run.engine, "model.json", &run.model, &test_error));
        trained_close(&run);
        matrix_free(&data);
    }
    for (uint32_t row = 0; row < ROWS; row++)
        ASSERT(predicted[1][row] == predicted[0][row] * units[_i], "row %u differs", row);
    free(predicted[0]);
    free(predicted[1]);
}
END_TEST

START_TEST(the_base_score_is_the_weighted_mean)
{
    matrix data = waves(oddities[0], 1e-6F);
    trained run = trained_on(&data, options_for(PGW_SQUARED_ERROR, 1, 1));
    double sum = 0;

    for (uint32_t row = 1; row < ROWS; row++)
        sum += data.labels[row];
    ck_assert_float_eq(run.model->base_score, (float)(sum / (ROWS - 1)));
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

START_TEST(the_likelihood_of_a_time_follows_its_unit)
{
    pgw_aft normal = {PGW_NORMAL_NOISE, 1};

    for (int miss = 0; miss < 4; miss++)
        ck_assert_double_eq_tol(pgw_aft_loss(normal, 0x1p60F, 0x1p60F, (float)(60 * M_LN2 + miss)),
                                pgw_aft_loss(normal, 1, 1, (float)miss) + 60 * M_LN2, 1e-4);
}
END_TEST

static char warnings[1024];

static void keep_warning(void *context, pgw_level level, const char *message)
{
    size_t length = strlen(warnings);

    (void)context;
    if (level == PGW_LEVEL_WARNING)
        snprintf(warnings + length, sizeof warnings - length, "%s", message);
}

/* Whatever the device. NULL is for no warning. */
static void assert_warning(const matrix *data, pgw_train_options options, const char *text)
{
    write_cache(data, "cache", 700, 0);
    for (int on_device = 0; on_device < 2; on_device++) {
        *warnings = '\0';
        train_cache("cache", options,
                    (pgw_engine_options){PLENTY, 2, .log = keep_warning,
                                         .device = on_device ? PGW_DEVICE_CUDA : PGW_DEVICE_CPU,
                                         .device_memory_bytes = on_device ? PLENTY : 0});
        ck_assert_msg(text ? strstr(warnings, text) != NULL : !*warnings, "\"%s\" for \"%s\"",
                      warnings, text ? text : "");
    }
}

START_TEST(a_training_without_a_split_names_the_cause)
{
    matrix data = waves((oddity){PGW_SQUARED_ERROR, .rounds = 0}, 1);
    const pgw_train_options usual = options_for(PGW_SQUARED_ERROR, 2, 2);
    pgw_train_options options = usual;

    assert_warning(&data, options, NULL);
    options.min_child_weight = 2000;
    assert_warning(&data, options,
                   "no tree has a split: min_child_weight = 2000 forbade it (the rows' hessians "
                   "add up to 3000)");
    options = usual;
    options.gamma = 1e6;
    assert_warning(&data, options, ": gamma = 1e+06 forbade it");
    options.reg_alpha = 1e5;
    assert_warning(&data, options, ": gamma = 1e+06 and alpha = 100000 forbade it");
    options = usual;
    options.reg_lambda = 1e9;
    options.base_score = 50;
    assert_warning(&data, options, ": lambda = 1e+09 forbade it");

    for (uint32_t row = 0; row < ROWS; row++)
        matrix_row(&data, row)[0] = matrix_row(&data, row)[1] = 7;
    assert_warning(&data, usual, "no feature has two different values");
    for (uint32_t row = 0; row < ROWS; row++) {
        matrix_row(&data, row)[0] = row < ROWS / 2;
        data.labels[row] = (float)(row % 2);
    }
    assert_warning(&data, usual, "no feature sets rows apart");
    for (uint32_t row = 0; row < ROWS; row++)
        data.labels[row] = 0.1F;
    assert_warning(&data, usual, "every row has the same label");
    matrix_free(&data);
}
END_TEST

START_TEST(rows_beyond_the_range_of_a_sum_are_told_of)
{
    matrix data = waves((oddity){PGW_SQUARED_ERROR, .weight = 1e30F}, 1);

    assert_warning(&data, options_for(PGW_SQUARED_ERROR, 2, 2), "most rows did not count");
    matrix_free(&data);
}
END_TEST

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, one_odd_row_leaves_the_others_their_fit, 0, ODDITIES - 1);
    tcase_add_loop_test(tests, an_odd_row_leaves_one_answer, 0, ODDITIES);
    tcase_add_loop_test(tests, only_coarse_sums_cost_a_pass, 0, 3);
    tcase_add_loop_test(tests, the_unit_of_the_labels_does_not_matter, 0, 4);
    tcase_add_test(tests, the_base_score_is_the_weighted_mean);
    tcase_add_test(tests, the_likelihood_of_a_time_follows_its_unit);
    tcase_add_test(tests, a_training_without_a_split_names_the_cause);
    tcase_add_test(tests, rows_beyond_the_range_of_a_sum_are_told_of);
}
