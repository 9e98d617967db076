/* Screening rare features changes no tree. */
#include "boost/fixtures.h"

#include <math.h>

enum {
    ROWS = 6000,
    USED = 2400,
    FEATURES = USED + 200,
    COMMON_STEP = 601,
    MARKER_STEP = 97,
    CLUSTERED = 1000,
    CATEGORICAL = 1001
};

static const struct {
    test_objective objective;
    bool weighted;
    double subsample;
    double colsample;
    double alpha;
    double gamma;
    double max_delta_step;
} cases[] = {
    {PGW_SQUARED_ERROR, .subsample = 1, .colsample = 1},
    {PGW_LOGISTIC, .weighted = true, .subsample = 1, .colsample = 1},
    {PGW_SOFTPROB, .subsample = 1, .colsample = 0.8},
    {PGW_SQUARED_ERROR, .subsample = 0.25, .colsample = 0.8},
    {PGW_SQUARED_ERROR, .subsample = 1, .colsample = 1, .alpha = 3, .gamma = 400,
     .max_delta_step = 6},
};

/*
 * Fills a row, and returns its signal. A marker is rare and tells only by being there, which is
 * when the bound is tightest. One rare feature fills the first rows, so that a page codes it.
 */
static float fill_row(float *values, uint32_t row, uint64_t *seed)
{
    float signal = 0;

    for (uint32_t i = 0; i < USED; i++) {
        bool common = i % COMMON_STEP == COMMON_STEP - 1;

        if (i == CLUSTERED ? row >= 400 : test_uniform(seed) > (common ? 0.9 : 0.022))
            continue;
        values[i] = i == CATEGORICAL ? (float)(test_random(seed) % 6) : test_normal(seed);
        if (common)
            signal += values[i] > 0 ? 1 : -1;
        else if (i == CLUSTERED || i == CATEGORICAL)
            signal += values[i] < 1 ? 6 : 0;
        else if (i % MARKER_STEP == 0 && i < 4 * MARKER_STEP)
            signal -= 7;
    }
    return signal;
}

static matrix skewed_data(test_objective objective, bool weighted)
{
    matrix data = matrix_create(ROWS, FEATURES, weighted);
    uint64_t seed = 11;

    data.categories[CATEGORICAL] = 6;
    for (uint32_t row = 0; row < ROWS; row++) {
        float label = fill_row(matrix_row(&data, row), row, &seed);

        if (objective != PGW_SQUARED_ERROR)
            label = (float)((label > 0) + (objective == PGW_SOFTPROB && label > 3));
        data.labels[row] = label;
        if (weighted)
            data.weights[row] = row % 13 ? expf(test_normal(&seed)) : 0;
    }
    return data;
}

/* Constant features offer no split, and leave the table too full to be screened. */
static void fill_unused_features(matrix *data)
{
    for (uint32_t row = 0; row < ROWS; row++)
        for (uint32_t i = USED; i < FEATURES; i++)
            matrix_row(data, row)[i] = 1;
}

START_TEST(screened_trees_are_the_unscreened_ones)
{
    pgw_train_options options = options_for(cases[_i].objective, 2, 3);
    matrix data = skewed_data(cases[_i].objective, cases[_i].weighted);

    options.subsample = cases[_i].subsample;
    options.colsample_bytree = options.colsample_bynode = cases[_i].colsample;
    options.reg_alpha = cases[_i].alpha;
    options.gamma = cases[_i].gamma;
    options.max_delta_step = cases[_i].max_delta_step;
    write_cache(&data, "skewed", 500, 0);
    fill_unused_features(&data);
    write_cache(&data, "full", 500, 0);
    matrix_free(&data);

    pgw_engine_options roomy = {PLENTY, .threads = 2};
    pgw_engine_options tight = {8 * MIB, .threads = 1}; /* a level takes several groups */
    outcome plain = train_cache("full", options, (pgw_engine_options){PLENTY, .threads = 1});
    outcome screened = train_cache("skewed", options, roomy);

    ck_assert_uint_eq(screened.trees_hash, plain.trees_hash);
    ck_assert_uint_eq(train_cache("skewed", options, tight).trees_hash, plain.trees_hash);
    ck_assert_uint_gt(screened.first_bytes_read, 0); /* no pass before it fetched the pages */
    /* Only its passes show that a level was screened, and a gathered sample takes none. */
    if (options.subsample == 1)
        ck_assert_uint_gt(screened.passes_max, plain.passes_max);
}
END_TEST

/* A resumed run has forgotten which levels were worth screening. */
START_TEST(a_screened_run_resumes)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 4, 3);
    pgw_engine_options machine = {PLENTY, .threads = 2};
    matrix data = skewed_data(PGW_SQUARED_ERROR, false);

    write_cache(&data, "skewed", 500, 0);
    matrix_free(&data);

    uint64_t unbroken = train_cache("skewed", options, machine).file_hash;

    options.rounds = 3;
    train_cache("skewed", options, machine);
    options.rounds = 4;
    options.path = "model.json";
    options.resume = true;

    outcome resumed = train_cache("skewed", options, machine);

    ck_assert_uint_eq(resumed.file_hash, unbroken);
    ck_assert_uint_gt(resumed.passes_max, options.max_depth);
}
END_TEST

START_TEST(a_view_is_screened_by_its_own_rows_and_features)
{
    static bool features[FEATURES];
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 1, 3);
    pgw_view_options some = {.share = 0.8, .features = features};
    matrix data = skewed_data(PGW_SQUARED_ERROR, false);
    pgw_engine_options machine = {PLENTY, .threads = 2};

    for (uint32_t i = 0; i < FEATURES; i++)
        features[i] = i != MARKER_STEP && i != COMMON_STEP - 1;
    write_cache(&data, "skewed", 500, 0);
    fill_unused_features(&data);
    write_cache(&data, "full", 500, 0);
    matrix_free(&data);

    outcome plain = train_view("full", &some, options, machine);
    outcome screened = train_view("skewed", &some, options, machine);

    ck_assert_uint_eq(screened.trees_hash, plain.trees_hash);
    ck_assert_uint_gt(screened.passes_max, plain.passes_max);
}
END_TEST

void test_suite(TCase *tests)
{
    test_add_large(tests, a_screened_run_resumes);
    test_add_large(tests, a_view_is_screened_by_its_own_rows_and_features);
    tcase_add_loop_test(tests, screened_trees_are_the_unscreened_ones, 0,
                        test_is_brief() ? 1 : LENGTH_OF(cases));
}
