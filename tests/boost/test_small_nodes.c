/* Deep trees of dense tables, whose levels' histograms are many times the budget. */
#include "boost/fixtures.h"

#include <math.h>

#define ROWS 60000
#define FEATURES 48
#define TIGHT (16 * MIB)

static const struct {
    test_objective objective;
    uint32_t passes_max;
    double columns; /* drawn by each tree, level and node */
    double subsample;
} cases[] = {
    {PGW_SQUARED_ERROR, 12, 1, 1}, {PGW_SOFTPROB, 24, 1, 1},       {PGW_SQUARED_ERROR, 12, 0.7, 1},
    {PGW_SOFTPROB, 24, 0.7, 1},    {PGW_SQUARED_ERROR, 1, 1, 0.5},
};

/*
 * Beside the usual features, among them a rare one: one that whole pages lack or only list, one
 * that lacks a single value, and one of too many categories to be coded.
 */
static void write_table(test_objective objective)
{
    matrix data = mixed_data(ROWS, FEATURES, objective, true, 1);
    uint64_t seed = 2;

    data.categories[9] = 1100;
    for (uint32_t row = 0; row < ROWS; row++) {
        float *values = matrix_row(&data, row);

        if (row < ROWS / 4 || (row < ROWS / 2 && row % 50))
            values[7] = NAN;
        values[9] = (float)(test_random(&seed) % 1100);
    }
    matrix_row(&data, 1)[8] = NAN;
    write_cache(&data, "cache", 2001, 0);
    matrix_free(&data);
}

START_TEST(passes_follow_the_depth_and_the_data)
{
    pgw_train_options options = options_for(cases[_i].objective, 2, 12);

    options.colsample_bytree = options.colsample_bylevel = options.colsample_bynode =
        cases[_i].columns;
    options.subsample = cases[_i].subsample;
    options.subsample_freq = options.subsample < 1 ? 2 : 1;
    write_table(cases[_i].objective);

    outcome roomy = train_cache("cache", options, (pgw_engine_options){PLENTY, .threads = 1});
    outcome tight = train_cache("cache", options, (pgw_engine_options){TIGHT, .threads = 2});

    ck_assert_uint_eq(tight.file_hash, roomy.file_hash);
    ck_assert_uint_le(tight.passes_max, cases[_i].passes_max);
}
END_TEST

START_TEST(gathered_nodes_split_as_summed_ones_do)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 3, 8);

    write_table(PGW_SQUARED_ERROR);

    outcome summed = train_cache("cache", options, (pgw_engine_options){PLENTY, .threads = 1});
    outcome gathered = train_cache("cache", options, (pgw_engine_options){TIGHT / 2, .threads = 3});

    ck_assert_uint_eq(summed.passes_min, options.max_depth);
    ck_assert_uint_eq(summed.passes_max, options.max_depth);
    ck_assert_uint_le(gathered.passes_max, 10);
    ck_assert_uint_eq(gathered.file_hash, summed.file_hash);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, passes_follow_the_depth_and_the_data, 0, LENGTH_OF(cases));
    tcase_add_test(tests, gathered_nodes_split_as_summed_ones_do);
}
