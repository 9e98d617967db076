/* The model file is the same however the data is paged, and whatever the machine. */
#include "boost/fixtures.h"

#define ROWS 10007

static const struct {
    test_objective objective;
    uint32_t rounds;
    uint32_t depth;
    uint32_t features; /* from 1000 on they are sparse */
    bool weighted;
    bool by_gradient;
    uint32_t kept;    /* rounds for a sample */
    double subsample; /* this and the next three: 0 for the default */
    double by_tree;
    double by_level;
    double by_node;
    const char *more[11]; /* for set_parameters */
} cases[] = {
    {PGW_SQUARED_ERROR, 50, 4, 8, .weighted = false},
    {PGW_LOGISTIC, 4, 7, 40, .weighted = true},
    {PGW_SOFTPROB, 3, 6, 24, .weighted = true},
    {PGW_SQUARED_ERROR, 2, 12, 40, .weighted = false},
    {PGW_SQUARED_ERROR, 2, 18, 24, .weighted = true},
    {PGW_SOFTPROB, 2, 18, 24, .weighted = false},
    {PGW_SQUARED_ERROR, 2, 12, 1000, .weighted = false},
    {PGW_LOGISTIC, 4, 5, 24, .subsample = 0.2},
    {PGW_SOFTPROB, 3, 5, 24, .weighted = true, .subsample = 0.6, .by_tree = 0.3},
    {PGW_SQUARED_ERROR, 4, 5, 24, .weighted = true, .by_gradient = true, .subsample = 0.2},
    {PGW_SOFTPROB, 3, 5, 24, .by_gradient = true, .subsample = 0.25},
    {PGW_LOGISTIC, 4, 5, 60, .by_tree = 0.2},
    {PGW_SQUARED_ERROR, 2, 14, 60, .by_tree = 0.7, .by_level = 0.7, .by_node = 0.5},
    {PGW_SQUARED_ERROR, 3, 14, 1000, .subsample = 0.25, .by_tree = 0.5},
    {PGW_SQUARED_ERROR, 10, 3, 8, .subsample = 0.0002},
    {PGW_LOGISTIC, 14, 5, 24, .by_gradient = true, .subsample = 0.2, .kept = 2},
    {PGW_SOFTPROB, 5, 12, 24, true, true, .subsample = 0.5, .by_tree = 0.5, .kept = 3},
    {PGW_SQUARED_ERROR, 4, 14, 1000, .subsample = 0.25, .kept = 3},
    {PGW_SQUARED_ERROR, 10, 3, 8, .by_gradient = true, .subsample = 0.0001, .kept = 2},
    {PGW_LOGISTIC, 4, 0, 24, .by_level = 0.8, .by_node = 0.8,
     .more = {"grow_policy", "lossguide", "max_leaves", "40", "min_data_in_leaf", "20"}},
    {PGW_SOFTPROB, 5, 0, 24, true, true, .subsample = 0.5, .kept = 2,
     .more = {"grow_policy", "lossguide", "max_leaves", "300"}},
    {PGW_SQUARED_ERROR, 2, 0, 1000,
     .more = {"grow_policy", "lossguide", "max_leaves", "60", "monotone_constraints", "1,-1,1,-1"}},
    {PGW_SQUARED_ERROR, 2, 14, 24, .weighted = true,
     .more = {"monotone_constraints", "1,-1,-1,0,0,1", "interaction_constraints",
              "0,1,2,4;1,3,5,6,7", "min_data_in_leaf", "3"}},
    {PGW_SOFTPROB, 2, 12, 24, true, .subsample = 0.2, .by_tree = 0.5,
     .more = {"num_parallel_tree", "2"}},
    {PGW_SQUARED_ERROR, 2, 6, 1000, .subsample = 0.6, .more = {"num_parallel_tree", "3"}},
    {PGW_SOFTPROB, 5, 0, 12, false, true, .subsample = 0.3, .by_node = 0.6, .kept = 2,
     .more = {"num_parallel_tree", "2", "grow_policy", "lossguide", "max_leaves", "20"}},
};

static double or_all(double share)
{
    return share > 0 ? share : 1;
}

static pgw_train_options options_of(int number)
{
    pgw_train_options options =
        options_for(cases[number].objective, cases[number].rounds, cases[number].depth);

    options.sampling_method = cases[number].by_gradient ? "gradient_based" : "uniform";
    options.subsample = or_all(cases[number].subsample);
    options.subsample_freq = cases[number].kept;
    options.colsample_bytree = or_all(cases[number].by_tree);
    options.colsample_bylevel = or_all(cases[number].by_level);
    options.colsample_bynode = or_all(cases[number].by_node);
    set_parameters(&options, cases[number].more);
    return options;
}

static matrix data_of(int number)
{
    if (cases[number].features >= 1000)
        return sparse_data(ROWS, cases[number].features);
    return mixed_data(ROWS, cases[number].features, cases[number].objective, cases[number].weighted,
                      number);
}

START_TEST(pages_order_and_machine_change_nothing)
{
    pgw_train_options options = options_of(_i);
    matrix data = data_of(_i);

    write_cache(&data, "whole", ROWS, 0);
    if (options.subsample == 1)
        matrix_shuffle(&data, 1);
    write_cache(&data, "paged", 1000, 37);
    matrix_free(&data);

    uint64_t expected =
        train_cache("whole", options, (pgw_engine_options){PLENTY, 1, .isa = PGW_ISA_PLAIN})
            .file_hash;
    pgw_engine_options machines[] = {
        {PLENTY, 2, .io = PGW_IO_THREADS, .isa = PGW_ISA_AVX2},
        {PLENTY, 5, .io = PGW_IO_AUTO, .isa = PGW_ISA_AVX512},
    };

    for (size_t i = 0; i < LENGTH_OF(machines); i++)
        ck_assert_uint_eq(train_cache("paged", options, machines[i]).file_hash, expected);
}
END_TEST

START_TEST(every_budget_from_the_one_named_gives_the_same_model)
{
    pgw_train_options options = options_of(_i);
    matrix data = data_of(_i);

    write_cache(&data, "paged", 1000, 0);
    matrix_free(&data);

    outcome roomy = train_cache("paged", options, (pgw_engine_options){PLENTY, .threads = 1});
    uint64_t least = least_budget("paged", options, 1);
    outcome between =
        train_cache("paged", options, (pgw_engine_options){least + 6 * MIB, .threads = 3});
    outcome tight =
        train_cache("paged", options, (pgw_engine_options){least, 1, .io = PGW_IO_THREADS});

    ck_assert_uint_eq(between.file_hash, roomy.file_hash);
    ck_assert_uint_eq(tight.file_hash, roomy.file_hash);
    /* It went another way, in more passes, or in fewer for gathering its nodes sooner. */
    if (options.max_depth > 5 && options.subsample == 1)
        ck_assert(tight.passes_max != roomy.passes_max || between.passes_max != roomy.passes_max);
}
END_TEST

/* Neither the margins of these rows nor a sample of them fit the least budget. */
START_TEST(spilled_state_and_streamed_samples_change_nothing)
{
    pgw_train_options options = options_for(PGW_SOFTPROB, 2, 3);
    matrix data = mixed_data(250000, 8, PGW_SOFTPROB, true, 1);

    options.subsample = _i ? 0.25 : 1;
    options.sampling_method = _i == 2 ? "gradient_based" : "uniform";
    write_cache(&data, "tall", 4096, 0);
    matrix_free(&data);

    outcome roomy = train_cache("tall", options, (pgw_engine_options){PLENTY, .threads = 2});
    outcome tight = train_cache(
        "tall", options, (pgw_engine_options){least_budget("tall", options, 2), .threads = 2});

    ck_assert_uint_eq(tight.file_hash, roomy.file_hash);
    ck_assert_uint_eq(roomy.last_bytes_read, 0);
    ck_assert_uint_gt(tight.last_bytes_read, 0);
    /* Gradient-based sampling takes a pass of its own. */
    ck_assert_uint_eq(roomy.passes_max, _i ? 1 + (_i == 2) : 3);
    ck_assert_uint_eq(tight.passes_max, 3 + (_i == 2));
}
END_TEST

/* The histograms fit and the row state does not. With one output, only margins are written. */
START_TEST(nodes_that_would_spill_are_routed_afresh)
{
    enum {
        TALL = 1500000
    };
    test_objective objective = _i == 1 ? PGW_SOFTPROB : PGW_LOGISTIC;
    pgw_train_options options = options_for(objective, 3, 4);
    matrix data = mixed_data(_i == 1 ? TALL / 3 : TALL, 8, objective, false, 1);

    options.subsample = _i == 2 || _i == 4 ? 0.02 : 1;
    options.colsample_bytree = _i == 3 ? 0.5 : 1;
    options.num_parallel_tree = _i == 4 ? 2 : 1;
    write_cache(&data, "tall", 8000, 0);
    matrix_free(&data);

    outcome roomy = train_cache("tall", options, (pgw_engine_options){PLENTY, .threads = 2});
    outcome tight = train_cache("tall", options, (pgw_engine_options){7 * MIB, .threads = 2});

    ck_assert_uint_eq(tight.file_hash, roomy.file_hash);
    ck_assert_uint_gt(tight.bytes_written, 0);
    if (objective == PGW_LOGISTIC)
        ck_assert_uint_le(tight.bytes_written, options.rounds * sizeof(float) * TALL * 9 / 8);
}
END_TEST

/* Tens of thousands of nodes, which take more memory than all else that training needs. */
START_TEST(the_budget_named_holds_a_deep_tree)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 1, 18);
    matrix data = mixed_data(60000, 8, PGW_SQUARED_ERROR, false, 1);

    options.reg_lambda = 0;
    write_cache(&data, "cache", 4096, 0);
    matrix_free(&data);

    pgw_engine_options tight = {least_budget("cache", options, 2), .threads = 2};
    pgw_engine_options roomy = {PLENTY, .threads = 2};

    ck_assert_uint_eq(train_cache("cache", options, tight).file_hash,
                      train_cache("cache", options, roomy).file_hash);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, nodes_that_would_spill_are_routed_afresh, 0, 5);
    tcase_add_test(tests, the_budget_named_holds_a_deep_tree);
    tcase_add_loop_test(tests, pages_order_and_machine_change_nothing, 0, LENGTH_OF(cases));
    tcase_add_loop_test(tests, every_budget_from_the_one_named_gives_the_same_model, 0,
                        LENGTH_OF(cases));
    tcase_add_loop_test(tests, spilled_state_and_streamed_samples_change_nothing, 0, 3);
}
