/* Row and column sampling take what they are asked to. */
#include "boost/fixtures.h"
#include "boost/tree/column_sampling.h"

#include <math.h>
#include <stdlib.h>

#define FEATURES 20
#define DEPTH 7

/* Sets a bit, by depth, for each feature that is split on. */
static void note_features(const pgw_tree *tree, uint32_t at, uint32_t *by_depth)
{
    const pgw_node *node = &tree->nodes[at];

    if (!node->left)
        return;
    *by_depth |= 1U << node->feature;
    note_features(tree, node->left, by_depth + 1);
    note_features(tree, node->left + 1, by_depth + 1);
}

typedef struct usage {
    int most_in_a_tree;
    int most_in_a_level;
    uint32_t trees[FEATURES]; /* that use each feature */
    uint32_t roots[FEATURES];
} usage;

/* With so small an eta, every tree would be the same but for the sampling. */
static usage usage_under(pgw_train_options options)
{
    matrix data = mixed_data(2000, FEATURES, PGW_SQUARED_ERROR, false, 1);
    usage found = {0};

    options.eta = 1e-6;

    trained run = trained_on(&data, options);

    for (const pgw_tree *tree; (tree = trained_next_tree(&run));) {
        uint32_t by_depth[DEPTH] = {0};
        uint32_t all = 0;

        note_features(tree, 0, by_depth);
        for (uint32_t depth = 0; depth < DEPTH; depth++) {
            found.most_in_a_level = MAX(found.most_in_a_level, __builtin_popcount(by_depth[depth]));
            all |= by_depth[depth];
        }
        found.most_in_a_tree = MAX(found.most_in_a_tree, __builtin_popcount(all));
        for (uint32_t feature = 0; feature < FEATURES; feature++) {
            found.trees[feature] += all >> feature & 1;
            found.roots[feature] += by_depth[0] >> feature & 1;
        }
    }
    trained_close(&run);
    matrix_free(&data);
    return found;
}

START_TEST(a_tree_and_a_level_get_their_share_of_the_features)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 30, DEPTH);
    usage found;

    options.colsample_bytree = 0.25;
    found = usage_under(options);
    ck_assert_int_eq(found.most_in_a_tree, 5);
    for (uint32_t feature = 0; feature < FEATURES; feature++)
        ck_assert(found.trees[feature] > 0 && found.trees[feature] < 20);

    options.colsample_bytree = 0.5;
    options.colsample_bylevel = 0.3;
    found = usage_under(options);
    ck_assert_int_eq(found.most_in_a_level, 3);
    ck_assert(found.most_in_a_tree > 3 && found.most_in_a_tree <= 10);
}
END_TEST

START_TEST(each_node_draws_its_own_features)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 40, DEPTH);

    ck_assert_uint_eq(usage_under(options).roots[0], 40);
    options.colsample_bynode = 0.01;

    usage found = usage_under(options);

    ck_assert_uint_lt(found.roots[0], 10);
    ck_assert_int_gt(found.most_in_a_level, 10);
}
END_TEST

/* More features than the sampler holds keys for at once. */
START_TEST(a_wide_table_gets_exactly_its_share)
{
    enum {
        WIDE = 100000
    };
    static bool chosen[WIDE];
    static float weights[WIDE];
    pgw_config config = {0};
    const double shares[] = {0.00001, 0.03, 0.5, 0.99};
    pgw_column_sample sample = {.features = chosen};
    pgw_info info = {.features = WIDE};

    for (uint32_t feature = 0; feature < WIDE; feature++)
        weights[feature] = (float)(1 + feature % 7);
    pgw_train_defaults(&config.options);
    config.options.feature_weights = _i ? weights : NULL;
    config.info = &info;
    for (size_t i = 0; i < LENGTH_OF(shares); i++) {
        long count = 0;

        config.options.colsample_bytree = shares[i];
        pgw_sample_columns(&sample, &config, 7);
        for (uint32_t feature = 0; feature < WIDE; feature++)
            count += chosen[feature];
        ck_assert_int_eq(count, lround(shares[i] * WIDE));
    }
}
END_TEST

/* A root that is offered one feature takes it, so the roots show the draws. */
START_TEST(features_are_drawn_by_their_weights)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 400, 1);
    double *shares[] = {&options.colsample_bytree, &options.colsample_bylevel,
                        &options.colsample_bynode};
    float weights[FEATURES] = {[1] = 1, [2] = 3, [9] = 4};
    usage found;

    options.feature_weights = weights;
    *shares[_i] = 0.05;
    found = usage_under(options);
    for (uint32_t feature = 0; feature < FEATURES; feature++)
        ck_assert_double_eq_tol(found.roots[feature], 50 * weights[feature],
                                weights[feature] > 0 ? 30 : 0.5);

    /* The best feature has no weight, and is not used even to make up the share. */
    options.rounds = 3;
    options.max_depth = DEPTH;
    *shares[_i] = 0.9;
    found = usage_under(options);
    ck_assert_uint_eq(found.trees[0], 0);
    ck_assert_int_eq(found.most_in_a_tree, 3);
}
END_TEST

static double held_out_rmse(const trained *run)
{
    matrix data = mixed_data(5000, 8, PGW_SQUARED_ERROR, false, 99);
    pgw_dataset *dataset =
        matrix_build(&data, run->engine, NULL, (pgw_build_options){.raw_only = true}, 0);
    float *predicted = predictions(run->model, dataset, false);
    double squares = 0;

    for (uint32_t row = 0; row < data.rows; row++)
        squares += pow(predicted[row] - data.labels[row], 2);
    free(predicted);
    pgw_dataset_close(dataset);
    matrix_free(&data);
    return sqrt(squares / 5000);
}

/* A root's hessian counts its rows; gradient-based sampling weights them back up to all. */
START_TEST(a_sample_of_the_rows_learns_nearly_as_much)
{
    matrix data = mixed_data(30000, 8, PGW_SQUARED_ERROR, false, 1);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 25, 5);
    trained run = trained_on(&data, options);
    double full = held_out_rmse(&run);
    float first = 0;
    bool varied = false;

    trained_close(&run);
    options.subsample = 0.25;
    options.sampling_method = _i ? "gradient_based" : "uniform";
    run = trained_on(&data, options);
    for (const pgw_tree *tree; (tree = trained_next_tree(&run));) {
        ck_assert_double_eq_tol(tree->nodes->hessian / 30000 / (_i ? 1 : 0.25), 1, 0.05);
        first = first > 0 ? first : tree->nodes->hessian;
        varied |= tree->nodes->hessian != first;
    }
    ck_assert(varied);
    ck_assert_double_lt(full, 0.75);
    ck_assert_double_lt(held_out_rmse(&run), full * 1.06);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

/* Each row has a category of its own, so an unlimited tree has a leaf for each that was drawn. */
START_TEST(gradient_based_sampling_draws_its_share_and_every_large_gradient)
{
    matrix data = matrix_create(2000, 1, false);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 1, PGW_DEPTH_MAX);

    data.categories[0] = data.rows;
    for (uint32_t row = 0; row < data.rows; row++) {
        data.values[row] = (float)row;
        data.labels[row] = ((float)row - 1000) * (row % 100 == 50 ? 0.1F : 0.005F);
    }
    options.subsample = 0.2;
    options.sampling_method = "gradient_based";
    options.max_cat_threshold = data.rows;
    options.cat_smooth = 0;
    options.reg_lambda = options.min_child_weight = options.base_score = 0;
    options.eta = 1;

    trained run = trained_on(&data, options);
    float *predicted = predictions(run.model, run.dataset, false);
    uint32_t leaves = (trained_next_tree(&run)->node_count + 1) / 2;

    ck_assert_double_eq_tol(leaves, 400, 60);
    for (uint32_t row = 50; row < 900; row += 100)
        ck_assert_double_eq_tol(predicted[row], data.labels[row], 1e-3);
    free(predicted);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

START_TEST(the_seed_decides_the_sample)
{
    matrix data = mixed_data(1000, FEATURES, PGW_SQUARED_ERROR, false, 1);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 3, 3);
    pgw_engine_options machine = {PLENTY, .threads = 1};

    write_cache(&data, "cache", 0, 0);
    matrix_free(&data);
    *(_i ? &options.subsample : &options.colsample_bytree) = 0.5;

    uint64_t first = train_cache("cache", options, machine).trees_hash;

    options.seed = 1;
    ck_assert_uint_ne(train_cache("cache", options, machine).trees_hash, first);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_wide_table_gets_exactly_its_share, 0, 2);
    tcase_add_test(tests, a_tree_and_a_level_get_their_share_of_the_features);
    tcase_add_test(tests, each_node_draws_its_own_features);
    tcase_add_loop_test(tests, features_are_drawn_by_their_weights, 0, 3);
    tcase_add_loop_test(tests, a_sample_of_the_rows_learns_nearly_as_much, 0, 2);
    tcase_add_test(tests, gradient_based_sampling_draws_its_share_and_every_large_gradient);
    tcase_add_loop_test(tests, the_seed_decides_the_sample, 0, 2);
}
