/* Monotone and interaction constraints, on models of seeded random data and parameters. */
#include "boost/fixtures.h"

#include "boost/math/hash.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS 3000
#define FEATURES 10
#define SWEPT_ROWS 40
#define STEPS 60

static uint32_t choose(int number, uint32_t question, uint32_t choices)
{
    return (uint32_t)(pgw_derive(pgw_scramble((uint64_t)number), question) % choices);
}

static test_objective objective_for(int number)
{
    return (test_objective[]){PGW_SQUARED_ERROR, PGW_LOGISTIC, PGW_SOFTPROB}[number % 3];
}

static pgw_train_options random_options(int number)
{
    pgw_train_options options = options_for(objective_for(number), 6, 3 + choose(number, 0, 12));

    options.grow_policy = "lossguide";
    options.max_leaves = choose(number, 1, 2) * 40;
    options.reg_alpha = choose(number, 2, 2);
    options.reg_lambda = choose(number, 3, 2);
    options.max_delta_step = choose(number, 4, 2) * 0.5;
    options.subsample = choose(number, 5, 3) ? 1 : 0.5;
    options.subsample_freq = 2;
    return options;
}

/* The steps against `direction` that any tree takes as a feature of some rows rises. */
static uint32_t wrong_steps(trained *run, const matrix *data, uint32_t feature, int direction)
{
    uint32_t wrong = 0;

    run->position = 0;
    for (const pgw_tree *tree; (tree = trained_next_tree(run));) {
        for (uint32_t number = 0; number < SWEPT_ROWS; number++) {
            float row[FEATURES];
            float last = NAN;

            memcpy(row, matrix_row(data, number), sizeof row);
            for (uint32_t step = 0; step <= STEPS; step++) {
                const pgw_node *node = tree->nodes;

                row[feature] = 8.0F * (float)step / STEPS - 4;
                while (node->left)
                    node = &tree->nodes[child_for(tree, node, row)];
                wrong += (node->value - last) * (float)direction < 0;
                last = node->value;
            }
        }
    }
    return wrong;
}

START_TEST(every_tree_is_monotone_in_the_constrained_features)
{
    matrix data = mixed_data(ROWS, FEATURES, objective_for(_i), _i % 2, _i);
    pgw_train_options options = random_options(_i);
    trained free_run = trained_on(&data, options);
    int directions[FEATURES];
    char text[4 * FEATURES];
    uint32_t wrong_when_free = 0;

    for (uint32_t i = 0, length = 0; i < FEATURES; i++) {
        directions[i] = data.categories[i] || (i > 2 && choose(_i, 10 + i, 3) == 0)
                            ? 0
                            : 1 - 2 * (int)choose(_i, 30 + i, 2);
        length += (uint32_t)snprintf(text + length, sizeof text - length, "%d,", directions[i]);
    }
    options.monotone_constraints = text;

    trained run = trained_on(&data, options);

    ck_assert_uint_gt(trained_next_tree(&run)->node_count, 3);
    for (uint32_t i = 0; i < FEATURES; i++) {
        ck_assert_uint_eq(directions[i] ? wrong_steps(&run, &data, i, directions[i]) : 0, 0);
        wrong_when_free += directions[i] ? wrong_steps(&free_run, &data, i, directions[i]) : 0;
    }
    ck_assert_uint_gt(wrong_when_free, 0);
    trained_close(&run);
    trained_close(&free_run);
    matrix_free(&data);
}
END_TEST

/* The branches below a node whose features are several, and in none of the lists. */
static uint32_t wrong_branches(const pgw_tree *tree, uint32_t at, uint32_t used,
                               const uint32_t lists[3])
{
    const pgw_node *node = &tree->nodes[at];

    if (!node->left)
        return __builtin_popcount(used) > 1 && used & ~lists[0] && used & ~lists[1] &&
               used & ~lists[2];
    used |= 1U << node->feature;
    return wrong_branches(tree, node->left, used, lists) +
           wrong_branches(tree, node->left + 1, used, lists);
}

START_TEST(every_branch_keeps_to_one_list)
{
    matrix data = mixed_data(ROWS, FEATURES, objective_for(_i), false, _i);
    pgw_train_options options = random_options(_i);
    uint32_t lists[3];
    uint32_t mixed = 0;
    char text[16 * FEATURES];

    for (uint32_t i = 0, length = 0; i < 3; i++) {
        lists[i] = choose(_i, 50 + i, 1 << FEATURES) | 3U << i;
        for (uint32_t feature = 0; feature < FEATURES; feature++)
            if (lists[i] >> feature & 1)
                length += (uint32_t)snprintf(text + length, sizeof text - length, "%u,", feature);
        text[length - 1] = ';';
    }
    options.interaction_constraints = text;

    trained run = trained_on(&data, options);

    for (const pgw_tree *tree; (tree = trained_next_tree(&run));) {
        ck_assert_uint_eq(wrong_branches(tree, 0, 0, lists), 0);
        mixed += wrong_branches(tree, 0, 0, (uint32_t[3]){0});
    }
    ck_assert_uint_gt(mixed, 0);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

static outcome train_under(const char *name, const char *text)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 2, 5);

    set_parameters(&options, (const char *[]){name, text, NULL});
    return train_cache("table", options, (pgw_engine_options){PLENTY, .threads = 1});
}

START_TEST(every_spelling_means_the_same)
{
    static const char *const monotone[] = {"(-1,0,1)", "[-1, 0, 1.0, 0]", "2=1, 0=-1",
                                           "{\"0\": -1, \"2\": 1}"};
    matrix data = mixed_data(ROWS, FEATURES, PGW_SQUARED_ERROR, false, 1);

    write_cache(&data, "table", 1000, 0);
    matrix_free(&data);

    uint64_t unconstrained = train_under(NULL, NULL).file_hash;
    uint64_t rising = train_under("monotone_constraints", "-1,0,1").file_hash;
    uint64_t apart = train_under("interaction_constraints", "0,1;2,3,4").file_hash;

    ck_assert(rising != unconstrained && apart != unconstrained);
    for (size_t i = 0; i < LENGTH_OF(monotone); i++)
        ck_assert_uint_eq(train_under("monotone_constraints", monotone[i]).file_hash, rising);
    ck_assert_uint_eq(train_under("interaction_constraints", "[[4, 3, 2], [7], [0, 1]]").file_hash,
                      apart);
    ck_assert_uint_eq(train_under("interaction_constraints", "[]").trees_hash,
                      train_under(NULL, NULL).trees_hash);
    ck_assert_uint_eq(train_under("monotone_constraints", "(0,0)").file_hash, unconstrained);
}
END_TEST

static const char *const refusals[][3] = {
    {"monotone_constraints", "2", "must be like"},
    {"monotone_constraints", "[1,", "must be like"},
    {"monotone_constraints", "1,,1", "must be like"},
    {"monotone_constraints", "age=1", "names \"age\", which is not a feature"},
    {"monotone_constraints", "10=1", "position 10, but the features are 0 to 9"},
    {"monotone_constraints", "4=1", "categories have no order"},
    {"monotone_constraints", "1=1,1=-1", "both directions"},
    {"interaction_constraints", "[0, 1]", "must be like"},
    {"interaction_constraints", "0,1;-1", "position -1"},
};

START_TEST(a_wrong_constraint_is_refused_by_name)
{
    matrix data = mixed_data(200, FEATURES, PGW_SQUARED_ERROR, false, 1);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 1, 2);
    trained run = trained_on(&data, options);
    pgw_model *model;
    pgw_error error;

    set_parameters(&options, (const char *[]){refusals[_i][0], refusals[_i][1], NULL});
    ck_assert_int_ne(pgw_train(run.dataset, &options, &model, &error), PGW_OK);
    ck_assert_msg(strstr(error.message, refusals[_i][0]) && strstr(error.message, refusals[_i][2]),
                  "%s", error.message);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, every_tree_is_monotone_in_the_constrained_features, 0, 30);
    tcase_add_loop_test(tests, every_branch_keeps_to_one_list, 0, 15);
    tcase_add_test(tests, every_spelling_means_the_same);
    tcase_add_loop_test(tests, a_wrong_constraint_is_refused_by_name, 0, LENGTH_OF(refusals));
}
