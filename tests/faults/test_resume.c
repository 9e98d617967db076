/* Early stopping, checkpoints and resuming, through the C API. */
#include "attempt.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROWS 2003
#define PATIENCE 3

static const pgw_engine_options roomy = {PLENTY, .threads = 1};

static attempt prepare(test_objective objective, uint32_t rows, uint32_t rounds, uint32_t depth)
{
    matrix data = mixed_data(rows, 10, objective, true, 1);

    write_cache(&data, "cache", 300, 0);
    matrix_free(&data);
    return (attempt){options_for(objective, rounds, depth), roomy, .data = "cache"};
}

/* Few rows and a high eta, so that the validation loss soon rises. */
static attempt prepare_overfitting(test_objective objective)
{
    attempt run = prepare(objective, 500, 100, 4);
    matrix valid = mixed_data(400, 10, objective, true, 2);

    write_valid(&valid, 0);
    matrix_free(&valid);
    run.valid = "valid";
    run.options.eta = 0.5;
    run.options.early_stopping = PATIENCE;
    return run;
}

static ino_t inode_of(const char *path)
{
    struct stat file;

    ck_assert_int_eq(stat(path, &file), 0);
    return file.st_ino;
}

static const struct {
    test_objective objective;
    uint32_t depth;
    double subsample;
    double colsample;
    bool by_gradient;
    uint32_t kept;
    const char *more[3]; /* for set_parameters */
} cases[] = {
    {PGW_SQUARED_ERROR, 4, 0.5, .colsample = 0.7},
    {PGW_LOGISTIC, 4, 0.2, .colsample = 1}, /* the sample is gathered */
    {PGW_SOFTPROB, 3, 0.5, .by_gradient = true, .colsample = 0.8},
    {PGW_SQUARED_ERROR, 9, 0.3, .by_gradient = true, .colsample = 1},
    {PGW_SOFTPROB, 2, 1, .colsample = 1},
    {PGW_LOGISTIC, 17, 1, .colsample = 0.7},
    {PGW_LOGISTIC, 4, 0.3, .by_gradient = true, .colsample = 0.7, .kept = 2},
    {PGW_SOFTPROB, 3, 0.3, .colsample = 1, .kept = 5},
    {PGW_SOFTPROB, 3, 0.5, .colsample = 0.7, .more = {"num_parallel_tree", "2"}},
    {PGW_QUANTILE_ERROR, 3, 0.3, .colsample = 0.7, .kept = 2, .more = {"num_parallel_tree", "3"}},
    {PGW_SQUARED_ERROR, 3, 0.3, .by_gradient = true, .colsample = 1, .kept = 7},
};

START_TEST(seven_rounds_and_thirteen_are_twenty)
{
    static const float weights[10] = {1, 3, 2, 5, 4, 1, 1, 0, 2, 1};
    attempt run = prepare(cases[_i].objective, ROWS, 20, cases[_i].depth);
    pgw_train_options *options = &run.options;

    options->subsample = cases[_i].subsample;
    options->subsample_freq = cases[_i].kept;
    options->sampling_method = cases[_i].by_gradient ? "gradient_based" : "uniform";
    options->colsample_bytree = options->colsample_bylevel = options->colsample_bynode =
        cases[_i].colsample;
    options->feature_weights = _i == 2 ? weights : NULL;
    options->seed = UINT64_MAX - (uint64_t)_i;
    set_parameters(options, cases[_i].more);
    ASSERT_OK(attempt_run(run, "unbroken").status);
    options->rounds = 7;
    ASSERT_OK(attempt_run(run, "resumed").status);

    /* The second run has another machine, and the same rows in other pages. */
    matrix data = mixed_data(ROWS, 10, cases[_i].objective, true, 1);

    if (options->subsample == 1)
        matrix_shuffle(&data, 1);
    write_cache(&data, "other", 700, 0);
    matrix_free(&data);
    run.data = "other";
    run.machine = (pgw_engine_options){least_budget("other", *options, 2), 2, .isa = PGW_ISA_PLAIN};
    options->rounds = 20;

    attempted second = attempt_resume(run);

    ck_assert_uint_eq(second.first_round, 7);
    ck_assert_uint_eq(second.rounds, 13);
}
END_TEST

/* Weights far apart leave most gradients a few bits, so that another scale gives other trees. */
START_TEST(the_scale_of_the_gradients_is_found_again)
{
    matrix data = mixed_data(ROWS, 10, PGW_SQUARED_ERROR, true, 1);
    attempt run = {options_for(PGW_SQUARED_ERROR, 16, 3), roomy, .data = "cache"};

    data.weights[1] = 1e11F;
    write_cache(&data, "cache", 0, 0);
    matrix_free(&data);
    run.options.eta = 1;
    ASSERT_OK(attempt_run(run, "unbroken").status);
    attempt_stop(run, 14);
    attempt_resume(run);
}
END_TEST

/* The margins spill, and nodes are not kept. */
START_TEST(margins_are_rebuilt_in_one_pass_within_the_budget)
{
    enum {
        TALL = 400000,
        PAGES = 100,
        DEPTH = 2
    };
    matrix data = mixed_data(TALL, 8, PGW_SOFTPROB, false, 1);
    attempt run = {options_for(PGW_SOFTPROB, 6, DEPTH), roomy, .data = "cache"};

    write_cache(&data, "cache", TALL / PAGES, 0);
    matrix_free(&data);
    ASSERT_OK(attempt_run(run, "unbroken").status);
    attempt_stop(run, 5);
    run.machine = (pgw_engine_options){4 * MIB, .threads = 2};
    /* That pass, the fifth round again, and the sixth. */
    ck_assert_uint_eq(attempt_resume(run).pages, (1 + 2 * DEPTH) * PAGES);
}
END_TEST

/* Wherever a run is stopped, be it a first or a resumed one, it keeps just the rounds reported. */
START_TEST(a_run_may_be_stopped_at_any_moment)
{
    attempt run = prepare_overfitting(PGW_SOFTPROB);

    run.options.rounds = 4;
    run.options.max_depth = 2;
    run.options.checkpoint_rounds = 3;
    ASSERT_OK(attempt_run(run, "unbroken").status);
    for (uint64_t call = 1;; call += test_is_brief() ? 5 : 1) {
        attempt stopped = run;

        unlink("resumed");
        if (_i)
            attempt_stop(run, 2);
        stopped.options.resume = true;
        stopped.stop_call = call;

        attempted seen = attempt_run(stopped, "resumed");

        if (seen.status == PGW_OK) {
            ck_assert_uint_gt(call, 30);
            break;
        }
        ck_assert_int_eq(seen.status, PGW_ERR_CANCELLED);
        ck_assert_uint_eq(rounds_in("resumed"), (_i ? 2 : 0) + seen.rounds);
        attempt_resume(run);
    }
}
END_TEST

START_TEST(early_stopping_keeps_the_rounds_up_to_the_best)
{
    attempt run = prepare_overfitting(_i);
    attempted seen = attempt_run(run, "stopped");
    pgw_engine *engine = test_engine(PLENTY);
    pgw_model *model;
    uint32_t best;
    double score;

    ASSERT_OK(seen.status);
    ck_assert_uint_gt(seen.best_round, 1);
    ck_assert_uint_eq(seen.rounds, seen.best_round + 1 + PATIENCE);
    ASSERT_OK(pgw_model_load(engine, "stopped", &model, &test_error));
    ck_assert(pgw_model_best(model, &best, &score));
    ck_assert_uint_eq(best, seen.best_round);
    ck_assert_double_eq(score, seen.best_score);
    ASSERT_OK(pgw_model_save(model, "again", &test_error));
    pgw_model_close(model);
    test_engine_close(engine);

    run.options.early_stopping = 0;
    run.options.rounds = best + 1;
    ASSERT_OK(attempt_run(run, "plain").status);

    char *stopped = test_read_file("stopped", NULL);
    char *again = test_read_file("again", NULL);
    char *plain = test_read_file("plain", NULL);

    ck_assert(strcmp(stopped, again) == 0);
    ck_assert(strcmp(strstr(stopped, "\"gradient_booster"), strstr(plain, "\"gradient_booster")) ==
              0);
    ck_assert(strstr(stopped, "best_iteration") && !strstr(plain, "best_"));
    free(stopped);
    free(again);
    free(plain);
}
END_TEST

START_TEST(a_tie_is_no_improvement)
{
    attempt run = prepare_overfitting(PGW_LOGISTIC);

    run.options.eta = 0;
    ck_assert_uint_eq(attempt_run(run, "stopped").rounds, 1 + PATIENCE);
    ck_assert_uint_eq(rounds_in("stopped"), 1);
}
END_TEST

/* Before, at and after the best round: from a checkpoint, and from a run that had fewer rounds. */
START_TEST(early_stopping_resumes_from_any_round)
{
    attempt run = prepare_overfitting(_i);

    run.options.subsample = 0.8;

    attempted unbroken = attempt_run(run, "unbroken");

    ck_assert_uint_eq(unbroken.rounds, unbroken.best_round + 1 + PATIENCE);
    for (uint32_t round = 1; round <= unbroken.rounds; round++) {
        attempt shorter = run;

        run.options.checkpoint_rounds = round % 3;
        attempt_stop(run, round);
        ck_assert_uint_eq(attempt_resume(run).rounds, unbroken.rounds - round);
        shorter.options.rounds = round;
        ASSERT_OK(attempt_run(shorter, "resumed").status);
        attempt_resume(run);
    }
}
END_TEST

START_TEST(the_score_does_not_depend_on_pages_threads_or_order)
{
    attempt run = prepare(_i, 500, 2, 3);
    matrix valid = mixed_data(3000, 10, _i, true, 2);
    double first = 0;

    for (uint32_t row = 0; row < valid.rows; row++)
        valid.weights[row] *= powf(10, (float)(row % 9) - 4);
    run.valid = "valid";
    for (uint32_t way = 0; way < 4; way++) {
        write_valid(&valid, 3000 >> 2 * way);
        run.machine.threads = 1 + way;

        double score = attempt_run(run, NULL).best_score;

        first = way ? first : score;
        ck_assert_msg(score == first && score > 0, "%a and %a", first, score);
        matrix_shuffle(&valid, way);
    }
    matrix_free(&valid);
}
END_TEST

START_TEST(a_finished_model_is_not_written_again)
{
    attempt run = prepare_overfitting(PGW_LOGISTIC);

    run.options.early_stopping = _i ? PATIENCE : 0;
    run.options.rounds = _i == 2 ? 100 : 4;
    run.options.checkpoint_rounds = 1;
    ASSERT_OK(attempt_run(run, "unbroken").status);
    ck_assert_int_eq(link("unbroken", "resumed"), 0);

    attempted seen = attempt_resume(run);

    ck_assert_uint_eq(seen.rounds, 0);
    ck_assert_uint_eq(inode_of("resumed"), inode_of("unbroken"));
}
END_TEST

static void assert_refused(attempt run, pgw_status status, const char *message)
{
    ino_t before = inode_of("resumed");

    run.options.resume = true;
    run.options.checkpoint_rounds = 1;
    ASSERT_FAILS(attempt_run(run, "resumed").status, status, message);
    ck_assert_uint_eq(inode_of("resumed"), before);
}

#define ASSERT_NAMED(run, member, value, message)                                                  \
    do {                                                                                           \
        attempt changed = (run);                                                                   \
        changed.options.member = (value);                                                          \
        assert_refused(changed, PGW_ERR_INPUT, message);                                           \
    } while (0)

START_TEST(another_parameter_is_named)
{
    static const float weights[10] = {1, 2};
    attempt run = prepare_overfitting(PGW_LOGISTIC);

    test_use_german_numbers();
    attempt_stop(run, 3);
    ASSERT_NAMED(run, eta, nextafter(0.5, 1), "eta = 0.5, and this run has 0.5000000000000001");
    ASSERT_NAMED(run, objective, "reg:squarederror", "objective = binary:logistic");
    ASSERT_NAMED(run, max_depth, 5, "max_depth = 4, and this run has 5");
    ASSERT_NAMED(run, reg_lambda, 2, "lambda = 1");
    ASSERT_NAMED(run, reg_alpha, 2, "alpha = 0");
    ASSERT_NAMED(run, gamma, 2, "gamma = 0");
    ASSERT_NAMED(run, min_child_weight, 2, "min_child_weight = 1");
    ASSERT_NAMED(run, max_delta_step, 2, "max_delta_step = 0");
    ASSERT_NAMED(run, base_score, 0.5, "base_score = none");
    ASSERT_NAMED(run, max_cat_to_onehot, 2, "max_cat_to_onehot = 4");
    ASSERT_NAMED(run, max_cat_threshold, 2, "max_cat_threshold = 64");
    ASSERT_NAMED(run, subsample, 0.5, "subsample = 1");
    ASSERT_NAMED(run, sampling_method, "gradient_based", "sampling_method = uniform");
    ASSERT_NAMED(run, colsample_bytree, 0.5, "colsample_bytree = 1");
    ASSERT_NAMED(run, colsample_bylevel, 0.5, "colsample_bylevel = 1");
    ASSERT_NAMED(run, colsample_bynode, 0.5, "colsample_bynode = 1");
    ASSERT_NAMED(run, feature_weights, weights, "other feature weights");
    ASSERT_NAMED(run, seed, 2, "seed = 0");
    ASSERT_NAMED(run, early_stopping, 0, "early_stopping = 3, and this run has none");
    ASSERT_NAMED(run, rounds, 2, "3 rounds, more than this run's 2");
    run.options.objective = "multi:softprob";
    attempt_stop(run, 3);
    ASSERT_NAMED(run, num_class, 3, "num_class = 2, and this run has 3");
}
END_TEST

typedef enum change {
    FEWER_ROWS,
    ONE_LABEL,
    ONE_WEIGHT,
    ROWS_SWAP_VALUES,
    MOVED_VALUES,
    ROW_ORDER,
    ROWS_SWAP_LABELS,
} change;

static matrix changed_data(uint32_t rows, uint64_t seed, change how)
{
    matrix data = mixed_data(rows - (how == FEWER_ROWS), 10, PGW_LOGISTIC, true, seed);
    float first = data.values[0];

    if (how == ONE_LABEL)
        data.labels[7] = 1 - data.labels[7];
    if (how == ONE_WEIGHT)
        data.weights[13] = 1e-9F; /* from 0 */
    for (uint32_t row = 0; how == ROWS_SWAP_VALUES && row < 13; row++)
        *matrix_row(&data, row) = row < 12 ? *matrix_row(&data, row + 1) : first;
    for (uint32_t row = 0; how == MOVED_VALUES && row < rows; row++)
        *matrix_row(&data, row) += 1;
    for (uint32_t row = 0; how == ROWS_SWAP_LABELS && row < 20; row++) {
        float label = data.labels[row];

        data.labels[row] = data.labels[row + 20];
        data.labels[row + 20] = label;
    }
    if (how == ROW_ORDER)
        matrix_shuffle(&data, 1);
    return data;
}

/* Of a checkpoint, of a model that has all its rounds, and of one that has stopped early. */
START_TEST(other_data_is_named)
{
    static const struct {
        change how;
        bool in_valid;
        const char *message;
    } changes[] = {
        {FEWER_ROWS, false, " rows = 500, and this run has 499"},
        {ONE_LABEL, false, "other labels"},
        {ONE_WEIGHT, false, "other row weights"},
        {MOVED_VALUES, false, "other cuts"},
        {ROW_ORDER, false, "other trees from this training set"},
        {ROWS_SWAP_LABELS, false, "labels"},
        {ROWS_SWAP_VALUES, false, "values"},
        {ROWS_SWAP_LABELS, true, "another score on this validation set"},
        {FEWER_ROWS, true, "valid_rows = 400, and this run has 399"},
        {ONE_LABEL, true, "other labels in the validation set"},
        {ONE_WEIGHT, true, "other row weights in the validation set"},
        {ROWS_SWAP_VALUES, true, "another score on this validation set"},
    };
    attempt run = prepare_overfitting(PGW_LOGISTIC);

    run.options.subsample = 0.9;
    run.options.rounds = _i == 1 ? 3 : 100;
    if (_i)
        ASSERT_OK(attempt_run(run, "resumed").status);
    else
        attempt_stop(run, 3);
    for (size_t i = 0; i < LENGTH_OF(changes); i++) {
        bool in_valid = changes[i].in_valid;
        matrix data = in_valid ? mixed_data(500, 10, PGW_LOGISTIC, true, 1)
                               : changed_data(500, 1, changes[i].how);
        matrix valid = in_valid ? changed_data(400, 2, changes[i].how)
                                : mixed_data(400, 10, PGW_LOGISTIC, true, 2);

        write_cache(&data, "cache", 300, 0);
        write_valid(&valid, 0);
        matrix_free(&data);
        matrix_free(&valid);
        assert_refused(run, PGW_ERR_INPUT, changes[i].message);
    }
}
END_TEST

/* Any changed digit gives the right model or an error, and the file stays. */
START_TEST(a_damaged_checkpoint_never_gives_another_model)
{
    attempt run = prepare_overfitting(PGW_LOGISTIC);
    uint32_t refused = 0;
    size_t length;

    run.options.rounds = 3;
    run.options.max_depth = 2;
    ASSERT_OK(attempt_run(run, "unbroken").status);
    attempt_stop(run, 2);
    run.options.resume = true;

    char *sound = test_read_file("resumed", &length);

    for (size_t at = 0; at < length; at += test_is_brief() ? 17 : 3) {
        if (sound[at] < '0' || sound[at] > '9')
            continue;
        sound[at] ^= 1;
        test_write_file("resumed", sound, length);
        sound[at] ^= 1;
        if (attempt_run(run, "resumed").status == PGW_OK) {
            attempt_resume(run);
            continue;
        }
        ASSERT(strstr(test_error.message, "resumed"), "%s", test_error.message);
        refused++;
    }
    ck_assert_uint_gt(refused, 20);
    free(sound);
}
END_TEST

START_TEST(options_that_cannot_work_are_refused)
{
    attempt run = prepare(PGW_LOGISTIC, 100, 2, 2);

    run.options.checkpoint_rounds = 1;
    ASSERT_FAILS(attempt_run(run, NULL).status, PGW_ERR_ARGUMENT, "need a path");
    ASSERT_FAILS(attempt_run(run, "/dev/null").status, PGW_ERR_ARGUMENT, "not a regular file");

    attempted seen = attempt_run(run, "nowhere/model");

    ASSERT_FAILS(seen.status, PGW_ERR_IO, "nowhere");
    ck_assert_uint_eq(seen.calls, 0);
    run.options.early_stopping = 1;
    ASSERT_FAILS(attempt_run(run, "model").status, PGW_ERR_ARGUMENT, "needs a validation set");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, seven_rounds_and_thirteen_are_twenty, 0, LENGTH_OF(cases));
    tcase_add_test(tests, the_scale_of_the_gradients_is_found_again);
    test_add_large(tests, margins_are_rebuilt_in_one_pass_within_the_budget);
    tcase_add_loop_test(tests, a_run_may_be_stopped_at_any_moment, 0, 2);
    tcase_add_loop_test(tests, early_stopping_keeps_the_rounds_up_to_the_best, 0, 3);
    tcase_add_test(tests, a_tie_is_no_improvement);
    tcase_add_loop_test(tests, early_stopping_resumes_from_any_round, 0, 3);
    tcase_add_loop_test(tests, the_score_does_not_depend_on_pages_threads_or_order, 0, 3);
    tcase_add_loop_test(tests, a_finished_model_is_not_written_again, 0, 3);
    tcase_add_test(tests, another_parameter_is_named);
    tcase_add_loop_test(tests, other_data_is_named, 0, 3);
    tcase_add_test(tests, a_damaged_checkpoint_never_gives_another_model);
    tcase_add_test(tests, options_that_cannot_work_are_refused);
}
