/* Rounds that grow several trees for each output. */
#include "boost/fixtures.h"

#include <math.h>
#include <stdlib.h>

#define ROWS 2000
#define PARALLEL 4

static pgw_train_options forest_of(test_objective objective, uint32_t rounds)
{
    pgw_train_options options = options_for(objective, rounds, 3);

    options.num_parallel_tree = PARALLEL;
    return options;
}

/* Later rounds agree only if each tree's leaves have reached the margins of its own output. */
START_TEST(without_sampling_the_trees_add_up_to_a_single_one)
{
    const test_objective objectives[] = {PGW_SQUARED_ERROR, PGW_SOFTPROB, PGW_QUANTILE_ERROR,
                                         PGW_POISSON};
    matrix data = mixed_data(ROWS, 8, objectives[_i], true, _i);
    trained single = trained_on(&data, options_for(objectives[_i], 3, 3));
    trained forest = trained_on(&data, forest_of(objectives[_i], 3));
    uint32_t outputs = pgw_model_outputs(single.model);
    float *expected = predictions(single.model, single.dataset, true);
    float *found = predictions(forest.model, forest.dataset, true);
    uint32_t count = 0;

    for (uint32_t i = 0; i < ROWS * outputs; i++)
        ck_assert_float_eq_tol(found[i], expected[i], 1e-4);
    for (const pgw_tree *tree; (tree = trained_next_tree(&forest)); count++)
        ck_assert_uint_eq(tree->output, count / PARALLEL % outputs);
    ck_assert_uint_eq(count, 3 * PARALLEL * outputs);
    ck_assert_uint_eq(pgw_model_rounds(forest.model), 3);
    free(expected);
    free(found);
    trained_close(&single);
    trained_close(&forest);
    matrix_free(&data);
}
END_TEST

/* With squared error and no weights, a root's hessian counts the rows that its tree saw. */
START_TEST(only_a_uniform_sample_of_one_round_is_each_trees_own)
{
    matrix data = mixed_data(ROWS, 8, PGW_SQUARED_ERROR, false, 1);
    pgw_train_options options = forest_of(PGW_SQUARED_ERROR, 2);
    float last = 0;

    options.subsample = 0.25;
    options.sampling_method = _i == 1 ? "gradient_based" : "uniform";
    options.subsample_freq = _i == 2 ? 2 : 0;

    trained run = trained_on(&data, options);

    for (uint32_t i = 0; i < 2 * PARALLEL; i++) {
        float rows = trained_next_tree(&run)->nodes[0].hessian;

        if (_i != 1)
            ck_assert_float_eq_tol(rows, ROWS * 0.25F, 80);
        if (_i == 0 || i % PARALLEL > 0)
            ck_assert_int_eq(rows == last, _i > 0);
        last = rows;
    }
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

START_TEST(each_tree_draws_its_own_columns)
{
    matrix data = mixed_data(ROWS, 8, PGW_SQUARED_ERROR, false, 1);
    pgw_train_options options = forest_of(PGW_SQUARED_ERROR, 1);
    uint32_t features = 0;

    options.num_parallel_tree = 30;
    options.colsample_bytree = 0.125;

    trained run = trained_on(&data, options);

    for (const pgw_tree *tree; (tree = trained_next_tree(&run));)
        features |= tree->nodes[0].left ? 1U << tree->nodes[0].feature : 0;
    ck_assert_int_ge(__builtin_popcount(features), 6);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

START_TEST(the_trees_of_a_round_share_their_passes)
{
    matrix data = mixed_data(ROWS, 8, PGW_SOFTPROB, false, 1);
    pgw_train_options options = forest_of(PGW_SOFTPROB, 2);

    options.subsample = 0.2;
    write_cache(&data, "cache", 300, 0);
    matrix_free(&data);
    ck_assert_uint_le(
        train_cache("cache", options, (pgw_engine_options){PLENTY, .threads = 2}).passes_max,
        options.max_depth);
}
END_TEST

START_TEST(a_round_has_a_limit_and_one_size)
{
    matrix data = mixed_data(ROWS, 8, PGW_SOFTPROB, false, 1);
    pgw_train_options options = forest_of(PGW_SOFTPROB, 1);
    trained run = trained_on(&data, options);
    pgw_model *model;

    options.num_parallel_tree = 0;
    ASSERT_FAILS(pgw_train(run.dataset, &options, &model, &test_error), PGW_ERR_ARGUMENT,
                 "from 1 to 10000");
    options.num_parallel_tree = 4000;
    ASSERT_FAILS(pgw_train(run.dataset, &options, &model, &test_error), PGW_ERR_ARGUMENT,
                 "gives a round 12000 trees");
    options.num_parallel_tree = 1;
    options.init_model = run.model;
    ASSERT_FAILS(pgw_train(run.dataset, &options, &model, &test_error), PGW_ERR_ARGUMENT,
                 "the initial model has num_parallel_tree 4, and this run has 1");
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, without_sampling_the_trees_add_up_to_a_single_one, 0, 4);
    tcase_add_loop_test(tests, only_a_uniform_sample_of_one_round_is_each_trees_own, 0, 3);
    tcase_add_test(tests, each_tree_draws_its_own_columns);
    tcase_add_test(tests, the_trees_of_a_round_share_their_passes);
    tcase_add_test(tests, a_round_has_a_limit_and_one_size);
}
