/* Training's passes, its validation metrics, and what it refuses. */
#include "boost/fixtures.h"

#include <math.h>
#include <stdlib.h>

START_TEST(a_round_takes_a_pass_for_each_level)
{
    matrix data = mixed_data(5000, 12, _i, false, 1);

    write_cache(&data, "cache", 1000, 0);
    matrix_free(&data);
    for (uint32_t depth = 1; depth <= 6; depth++) {
        outcome result = train_cache("cache", options_for(_i, 3, depth),
                                     (pgw_engine_options){PLENTY, .threads = 2});

        ck_assert_uint_eq(result.passes_min, depth);
        ck_assert_uint_eq(result.passes_max, depth);
    }
}
END_TEST

START_TEST(passes_do_not_grow_with_the_nodes)
{
    matrix data = mixed_data(40000, 40, PGW_SQUARED_ERROR, false, 1);
    pgw_engine_options machine = {_i ? 16 * MIB : PLENTY, .threads = 2};

    write_cache(&data, "cache", 4096, 0);
    matrix_free(&data);

    outcome deep = train_cache("cache", options_for(PGW_SQUARED_ERROR, 1, 14), machine);
    outcome deeper = train_cache("cache", options_for(PGW_SQUARED_ERROR, 1, 18), machine);

    ck_assert_uint_ne(deeper.trees_hash, deep.trees_hash);
    ck_assert_uint_le(deeper.passes_max, deep.passes_max + 2);
}
END_TEST

static void keep_metrics(void *context, const pgw_round *round)
{
    for (uint32_t i = 0; i < round->metric_count; i++)
        ((pgw_metric *)context)[i] = round->metrics[round->metric_count - 1 - i];
}

/* Adds a row's loss and its mistake, from its predictions. */
static void score_row(test_objective objective, const float *p, float label, double weight,
                      double sums[2])
{
    if (objective == PGW_SQUARED_ERROR) {
        sums[0] += weight * pow(*p - label, 2);
    } else if (objective == PGW_LOGISTIC) {
        sums[0] -= weight * log(label > 0 ? *p : 1.0 - *p);
        sums[1] += weight * ((*p > 0.5) != (label > 0));
    } else {
        sums[0] -= weight * logf(p[(int)label]);
        sums[1] += weight * (p[(int)label] < fmaxf(p[0], fmaxf(p[1], p[2])));
    }
}

START_TEST(validation_metrics_equal_those_of_the_predictions)
{
    static const char *const names[][2] = {
        {"valid-rmse", ""}, {"valid-logloss", "valid-error"}, {"valid-mlogloss", "valid-merror"}};
    test_objective objective = _i % 3;
    matrix data = mixed_data(3000, 10, objective, false, 1);
    matrix held_out = mixed_data(2500, 10, objective, true, 2);
    pgw_train_options options = options_for(objective, 5, _i < 3 ? 4 : 16);
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *dataset =
        matrix_build(&data, engine, NULL, (pgw_build_options){.page_rows = 500}, 0);
    pgw_metric metrics[2] = {0};
    pgw_model *model;
    double sums[2] = {0};
    double weight = 0;

    options.valid = matrix_build(&held_out, engine, NULL,
                                 (pgw_build_options){.page_rows = 1100, .reference = dataset}, 0);
    options.subsample = _i < 3 ? 1 : 0.25;
    options.on_round = keep_metrics;
    options.context = metrics;
    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));

    float *predicted = predictions(model, options.valid, false);

    for (uint32_t row = 0; row < held_out.rows; row++) {
        score_row(objective, predicted + row * pgw_model_outputs(model), held_out.labels[row],
                  held_out.weights[row], sums);
        weight += held_out.weights[row];
    }
    for (int i = 0; i < 2; i++) {
        double mean = sums[i] / weight;

        ck_assert_str_eq(metrics[i].name, names[objective][i]);
        ck_assert_double_eq_tol(metrics[i].value,
                                objective == PGW_SQUARED_ERROR ? sqrt(mean) : mean, 1e-6);
    }
    free(predicted);
    pgw_model_close(model);
    pgw_dataset_close(options.valid);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    matrix_free(&held_out);
    matrix_free(&data);
}
END_TEST

/* `valid`, unless NULL, is built with cuts of its own. */
static void assert_refused(const matrix *data, const matrix *valid, pgw_train_options options,
                           pgw_status status, const char *text)
{
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *dataset = matrix_build(data, engine, NULL, (pgw_build_options){0}, 0);
    pgw_model *model;

    options.valid = valid ? matrix_build(valid, engine, NULL, (pgw_build_options){0}, 0) : NULL;
    ASSERT_FAILS(pgw_train(dataset, &options, &model, &test_error), status, text);
    ck_assert_ptr_null(model);
    pgw_dataset_close(options.valid);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

START_TEST(wrong_data_is_refused)
{
    matrix data = mixed_data(100, 8, PGW_LOGISTIC, true, 1);
    matrix other = mixed_data(100, 8, PGW_LOGISTIC, true, 2);
    matrix unlabeled = data;
    pgw_train_options binary = options_for(PGW_LOGISTIC, 1, 2);
    pgw_train_options classes = options_for(PGW_SOFTPROB, 1, 2);
    pgw_train_options diverging = options_for(PGW_SQUARED_ERROR, 100, 2);

    unlabeled.labels = NULL;
    assert_refused(&data, &other, binary, PGW_ERR_INPUT, "other cuts");
    assert_refused(&unlabeled, NULL, binary, PGW_ERR_INPUT, "training set has no labels");
    assert_refused(&data, &unlabeled, binary, PGW_ERR_INPUT, "validation set has no labels");
    diverging.eta = 1000;
    assert_refused(&data, NULL, diverging, PGW_ERR_INPUT, "too large for float32");

    data.labels[42] = 2.5F;
    assert_refused(&data, NULL, binary, PGW_ERR_INPUT, "row 42 of the training set");
    assert_refused(&data, NULL, classes, PGW_ERR_INPUT, "label 2.5");
    data.labels[42] = -1;
    assert_refused(&data, NULL, classes, PGW_ERR_INPUT, "row 42");
    data.labels[42] = 1e9F;
    assert_refused(&data, NULL, classes, PGW_ERR_INPUT, "more classes than the limit");
    data.labels[42] = 2;
    classes.num_class = 2;
    assert_refused(&data, NULL, classes, PGW_ERR_INPUT, "row 42");
    data.labels[42] = 1;
    memset(data.weights, 0, data.rows * sizeof *data.weights);
    assert_refused(&data, NULL, binary, PGW_ERR_INPUT, "every weight");
    matrix_free(&other);
    matrix_free(&data);
}
END_TEST

#define ASSERT_OPTION_REFUSED(field, value, text)                                                  \
    do {                                                                                           \
        pgw_train_options options = options_for(PGW_LOGISTIC, 1, 2);                               \
                                                                                                   \
        options.field = (value);                                                                   \
        assert_refused(&data, NULL, options, PGW_ERR_ARGUMENT, text);                              \
    } while (0)

START_TEST(wrong_options_are_refused_by_name)
{
    static const float zeros[8], negative[8] = {1, -1};
    matrix data = mixed_data(20, 8, PGW_LOGISTIC, false, 1);

    ASSERT_OPTION_REFUSED(objective, "reg:linear", "reg:squarederror");
    ASSERT_OPTION_REFUSED(objective, NULL, "objective");
    ASSERT_OPTION_REFUSED(sampling_method, "goss", "gradient_based");
    ASSERT_OPTION_REFUSED(num_class, 3, "num_class");
    ASSERT_OPTION_REFUSED(rounds, 0, "rounds");
    ASSERT_OPTION_REFUSED(max_depth, 0, "max_depth");
    ASSERT_OPTION_REFUSED(max_depth, PGW_DEPTH_MAX + 1, "max_depth");
    ASSERT_OPTION_REFUSED(eta, NAN, "eta");
    ASSERT_OPTION_REFUSED(reg_lambda, -1, "lambda");
    ASSERT_OPTION_REFUSED(gamma, INFINITY, "gamma");
    ASSERT_OPTION_REFUSED(base_score, 1, "base_score");
    ASSERT_OPTION_REFUSED(max_cat_threshold, 0, "max_cat_threshold");
    ASSERT_OPTION_REFUSED(subsample, 0, "subsample");
    ASSERT_OPTION_REFUSED(colsample_bynode, 1.5, "colsample_bynode");
    ASSERT_OPTION_REFUSED(feature_weights, zeros, "every feature weight");
    ASSERT_OPTION_REFUSED(feature_weights, negative, "not negative");
    matrix_free(&data);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_round_takes_a_pass_for_each_level, 0, 3);
    tcase_add_loop_test(tests, passes_do_not_grow_with_the_nodes, 0, 2);
    tcase_add_loop_test(tests, validation_metrics_equal_those_of_the_predictions, 0, 6);
    tcase_add_test(tests, wrong_data_is_refused);
    tcase_add_test(tests, wrong_options_are_refused_by_name);
}
