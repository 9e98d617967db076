/* What keeps splits from fitting the noise of rare categories. */
#include "boost/fixtures.h"

#include <math.h>

#define ROWS 6000
#define ID 4

/* With `ids` categories in a feature that has no bearing on the labels, unless it keeps its 20. */
static matrix with_ids(uint32_t rows, uint32_t ids, uint64_t seed)
{
    matrix data = mixed_data(rows, 8, PGW_SQUARED_ERROR, false, seed);

    for (uint32_t row = 0; ids != data.categories[ID] && row < rows; row++)
        matrix_row(&data, row)[ID] = (float)(test_random(&seed) % ids);
    data.categories[ID] = ids;
    return data;
}

static double held_out_error(uint32_t rows, uint32_t ids, double cat_smooth)
{
    matrix data = with_ids(rows, ids, 1);
    matrix held_out = with_ids(ROWS, ids, 2);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 30, 5);
    double sum = 0;

    options.cat_smooth = isnan(cat_smooth) ? options.cat_smooth : cat_smooth;

    trained run = trained_on(&data, options);

    for (const pgw_tree *tree; (tree = trained_next_tree(&run));) {
        for (uint32_t row = 0; row < ROWS; row++) {
            const pgw_node *node = tree->nodes;

            while (node->left)
                node = &tree->nodes[child_for(tree, node, matrix_row(&held_out, row))];
            held_out.labels[row] -= node->value;
        }
    }
    for (uint32_t row = 0; row < ROWS; row++)
        sum += pow(held_out.labels[row] - run.model->base_score, 2);
    trained_close(&run);
    matrix_free(&held_out);
    matrix_free(&data);
    return sqrt(sum / ROWS);
}

START_TEST(by_default_a_column_of_ids_does_no_harm)
{
    double without = held_out_error(ROWS, 1, NAN);

    ck_assert_double_lt(held_out_error(ROWS, 1500, NAN), 1.01 * without);
    ck_assert_double_gt(held_out_error(ROWS, 1500, 0), 1.05 * without);
}
END_TEST

START_TEST(by_default_a_small_table_still_learns_its_categories)
{
    ck_assert_double_lt(held_out_error(180, 20, NAN), 0.95 * held_out_error(180, 1, NAN));
    ck_assert_double_lt(held_out_error(180, 20, NAN), 1.02 * held_out_error(180, 20, 0));
}
END_TEST

START_TEST(the_gain_is_that_of_smoothed_sums)
{
    matrix data = with_ids(ROWS, 20, 3);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 1, 1);
    double grads[20] = {0}, rows[20] = {0}, total = 0, grad = 0, hess = 0;

    for (uint32_t row = 0; row < ROWS; row++) {
        uint32_t id = row % 20;

        matrix_row(&data, row)[ID] = (float)id;
        data.labels[row] += id < 3 ? 30.0F + (float)id : 0;
        grads[id] += 2 - data.labels[row];
        total += 2 - data.labels[row];
        rows[id]++;
    }
    options.base_score = 2;
    options.cat_smooth = 40;
    options.cat_l2 = 7;

    trained run = trained_on(&data, options);
    const pgw_tree *tree = trained_next_tree(&run);

    ck_assert_uint_gt(tree->category_count, 0);
    for (const uint32_t *id = tree->categories; id < tree->categories + tree->category_count;
         id++) {
        double at_mean = rows[*id] * total / ROWS;

        grad += at_mean + (grads[*id] - at_mean) * rows[*id] / (rows[*id] + 40.0 * 5 * 5 / 10);
        hess += rows[*id];
    }

    double gain = grad * grad / (hess + 8) + pow(total - grad, 2) / (ROWS - hess + 8) -
                  total * total / (ROWS + 1);

    ck_assert_double_eq_tol(tree->nodes->gain, gain, 1e-5 * gain);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

START_TEST(rows_of_no_weight_leave_the_prior_as_it_is)
{
    matrix data = mixed_data(ROWS, 8, PGW_SQUARED_ERROR, true, 5);
    float gains[2];

    for (uint32_t row = 0; row < ROWS; row++) {
        matrix_row(&data, row)[ID] = (float)(row % 20);
        data.labels[row] += row % 20 < 7 ? 30 : 0;
        data.weights[row] = row < ROWS / 2;
    }
    for (uint32_t i = 0; i < 2; i++) {
        data.rows = ROWS >> i;

        trained run = trained_on(&data, options_for(PGW_SQUARED_ERROR, 1, 1));

        gains[i] = trained_next_tree(&run)->nodes->gain;
        trained_close(&run);
    }
    ck_assert_float_eq_tol(gains[0], gains[1], 1e-5 * gains[1]);
    matrix_free(&data);
}
END_TEST

static float fewest_beside_a_list(uint32_t min_data_per_group)
{
    matrix data = with_ids(ROWS, 20, 4);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 5, 8);
    float fewest = INFINITY;

    options.min_data_per_group = min_data_per_group;

    trained run = trained_on(&data, options);

    for (const pgw_tree *tree; (tree = trained_next_tree(&run));)
        for (const pgw_node *node = tree->nodes; node < tree->nodes + tree->node_count; node++)
            if (node->left && node->feature == ID)
                fewest = fminf(fewest, fminf(tree->nodes[node->left].hessian,
                                             tree->nodes[node->left + 1].hessian));
    trained_close(&run);
    matrix_free(&data);
    return fewest;
}

START_TEST(each_side_of_a_list_has_its_least_rows)
{
    float fewest = fewest_beside_a_list(600);

    ck_assert_float_lt(fewest_beside_a_list(0), 600);
    ck_assert(fewest >= 600 && fewest < ROWS);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, by_default_a_column_of_ids_does_no_harm);
    tcase_add_test(tests, by_default_a_small_table_still_learns_its_categories);
    tcase_add_test(tests, the_gain_is_that_of_smoothed_sums);
    tcase_add_test(tests, rows_of_no_weight_leave_the_prior_as_it_is);
    tcase_add_test(tests, each_side_of_a_list_has_its_least_rows);
}
