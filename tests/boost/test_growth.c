/* Limits on a tree's leaves and on their rows. */
#include "boost/fixtures.h"

#include <math.h>
#include <stdlib.h>

#define ROWS 4000

static pgw_train_options limited(test_objective objective, const char *policy, uint32_t leaves,
                                 uint32_t rounds)
{
    pgw_train_options options = options_for(objective, rounds, 0);

    options.grow_policy = policy;
    options.max_leaves = leaves;
    return options;
}

/* Flags the splits of `whole` that growing it one leaf at a time would make. */
static void grow_plainly(const pgw_tree *whole, bool by_gain, uint32_t leaves, bool *made)
{
    uint32_t *open = calloc(2 * (size_t)leaves, sizeof *open); /* in the order of their making */

    for (uint32_t count = 1; count < 2 * leaves - 1; count += 2) {
        const pgw_node *next = NULL;

        for (uint32_t i = 0; i < count; i++) {
            const pgw_node *node = &whole->nodes[open[i]];

            if (node->left && !made[open[i]] && (!next || (by_gain && node->gain > next->gain)))
                next = node;
        }
        if (!next)
            break;
        made[next - whole->nodes] = true;
        open[count] = next->left;
        open[count + 1] = next->left + 1;
    }
    free(open);
}

static void assert_is_part(const pgw_tree *part, uint32_t at, const pgw_tree *whole, uint32_t twin,
                           const bool *made)
{
    const pgw_node *node = &part->nodes[at];

    ck_assert_float_eq(node->weight, whole->nodes[twin].weight);
    ck_assert_int_eq(node->left != 0, made[twin]);
    if (!node->left)
        return;
    ck_assert_uint_eq(node->feature, whole->nodes[twin].feature);
    ck_assert_float_eq(node->gain, whole->nodes[twin].gain);
    for (uint32_t side = 0; side < 2; side++)
        assert_is_part(part, node->left + side, whole, whole->nodes[twin].left + side, made);
}

START_TEST(a_limited_tree_is_the_one_that_single_splits_would_give)
{
    static const uint32_t limits[] = {2, 3, 8, 31, 100, 255};
    uint32_t leaves = limits[_i % LENGTH_OF(limits)];
    bool by_gain = _i < 2 * (int)LENGTH_OF(limits);
    test_objective objective = _i / LENGTH_OF(limits) % 2 ? PGW_LOGISTIC : PGW_SQUARED_ERROR;
    matrix data = mixed_data(ROWS, 12, objective, _i % 3 == 0, _i);
    pgw_train_options deep = options_for(objective, 1, PGW_DEPTH_MAX);
    pgw_train_options options = limited(objective, by_gain ? "lossguide" : "depthwise", leaves, 1);

    options.max_depth = PGW_DEPTH_MAX;
    options.colsample_bynode = deep.colsample_bynode = _i % 2 ? 0.6 : 1;

    trained unlimited = trained_on(&data, deep);
    trained run = trained_on(&data, options);
    const pgw_tree *whole = trained_next_tree(&unlimited);
    const pgw_tree *part = trained_next_tree(&run);
    bool *made = calloc(whole->node_count, sizeof *made);

    grow_plainly(whole, by_gain, leaves, made);
    ck_assert_uint_eq(part->node_count, MIN(2 * leaves - 1, whole->node_count));
    assert_is_part(part, 0, whole, 0, made);
    free(made);
    trained_close(&run);
    trained_close(&unlimited);
    matrix_free(&data);
}
END_TEST

static uint32_t leaf_of(const pgw_tree *tree, const float *row, uint32_t *depth)
{
    uint32_t at = 0;

    for (*depth = 0; tree->nodes[at].left; ++*depth)
        at = child_for(tree, &tree->nodes[at], row);
    return at;
}

/* Rows that have gone below a pruned split must still get the value of the leaf that it became. */
START_TEST(each_tree_fits_what_the_model_so_far_leaves)
{
    matrix data = mixed_data(ROWS, 12, PGW_SQUARED_ERROR, false, 1);
    trained run = trained_on(&data, limited(PGW_SQUARED_ERROR, "lossguide", _i ? 200 : 12, 4));
    double *margins = calloc(ROWS, sizeof *margins);

    for (const pgw_tree *tree; (tree = trained_next_tree(&run));) {
        double residuals[399] = {0};
        double rows[399] = {0};

        for (uint32_t row = 0, depth; row < ROWS; row++) {
            uint32_t leaf = leaf_of(tree, matrix_row(&data, row), &depth);

            residuals[leaf] += data.labels[row] - run.model->base_score - margins[row];
            rows[leaf]++;
            margins[row] += tree->nodes[leaf].value;
        }
        for (uint32_t i = 0; i < tree->node_count; i++)
            if (!tree->nodes[i].left)
                ck_assert_double_eq_tol(tree->nodes[i].weight, residuals[i] / (rows[i] + 1), 1e-4);
    }
    free(margins);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

static void note_passes(void *passes, const pgw_round *round)
{
    *(uint32_t *)passes = round->passes;
}

/* Of the run's first tree. */
static uint32_t depth_of(trained *run, const matrix *data)
{
    const pgw_tree *tree = trained_next_tree(run);
    uint32_t deepest = 0;

    for (uint32_t row = 0, depth; row < data->rows; row++) {
        leaf_of(tree, matrix_row(data, row), &depth);
        deepest = MAX(deepest, depth);
    }
    return deepest;
}

START_TEST(passes_follow_the_depth_and_not_the_leaves)
{
    matrix data = mixed_data(5 * ROWS, 12, PGW_SQUARED_ERROR, false, 2);
    pgw_train_options options = limited(PGW_SQUARED_ERROR, "lossguide", 255, 1);
    uint32_t passes = 0;

    options.on_round = note_passes;
    options.context = &passes;

    trained run = trained_on(&data, options);
    uint32_t depth = depth_of(&run, &data);

    ck_assert_uint_gt(depth, 8);
    ck_assert(passes >= depth && passes <= depth + 2);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

/* Each split peels off the one highest label, which has a feature to itself. */
START_TEST(best_first_trees_have_no_limit_on_depth)
{
    matrix data = mixed_data(ROWS, 60, PGW_SQUARED_ERROR, false, 3);
    pgw_train_options options = limited(PGW_SQUARED_ERROR, "lossguide", 51, 1);

    for (uint32_t row = 0; row < ROWS; row++) {
        data.labels[row] = row < 50 ? 100.0F + (float)row : 0;
        for (uint32_t feature = 0; feature < 60; feature++)
            matrix_row(&data, row)[feature] = (float)(row < 50 && feature == 10 + row);
    }
    options.eta = 1;
    options.reg_lambda = 0;
    options.colsample_bynode = options.colsample_bylevel = 0.99;

    trained run = trained_on(&data, options);
    float *fitted = predictions(run.model, run.dataset, false);
    uint32_t exact = 0;

    ck_assert_uint_ge(depth_of(&run, &data), 49);
    for (uint32_t row = 0; row < 50; row++)
        exact += fabsf(fitted[row] - data.labels[row]) < 1e-3;
    ck_assert_uint_ge(exact, 49);
    free(fitted);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

/* Hessians and weights differ from row to row, so an estimate from their sums would not do. */
START_TEST(no_leaf_has_fewer_rows_than_it_must)
{
    test_objective objective = _i % 2 ? PGW_LOGISTIC : PGW_SOFTPROB;
    matrix data = mixed_data(ROWS, 12, objective, true, _i);
    pgw_train_options options =
        _i < 2 ? options_for(objective, 8, 16) : limited(objective, "lossguide", 150, 8);
    uint32_t fewest = ROWS;

    options.min_child_weight = 0;
    options.min_data_in_leaf = 17;

    trained run = trained_on(&data, options);

    for (const pgw_tree *tree; (tree = trained_next_tree(&run));) {
        uint32_t rows[ROWS] = {0};

        for (uint32_t row = 0, depth; row < ROWS; row++)
            rows[leaf_of(tree, matrix_row(&data, row), &depth)] += data.weights[row] > 0;
        for (uint32_t i = 0; i < tree->node_count; i++)
            fewest = tree->nodes[i].left ? fewest : MIN(fewest, rows[i]);
    }
    ck_assert_uint_eq(fewest, 17);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_limited_tree_is_the_one_that_single_splits_would_give, 0, 18);
    tcase_add_loop_test(tests, each_tree_fits_what_the_model_so_far_leaves, 0, 2);
    tcase_add_test(tests, passes_follow_the_depth_and_not_the_leaves);
    tcase_add_test(tests, best_first_trees_have_no_limit_on_depth);
    tcase_add_loop_test(tests, no_leaf_has_fewer_rows_than_it_must, 0, 4);
}
