/* However its rows are dealt, a table gives the model that it gives one process. */
#include "ranks/suites.h"
#include "ranks/trial.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define ROWS 2000

static const char *const some_metrics[] = {"auc", "aucpr", "logloss", NULL};
static const bool some_features[] = {true, false, true, true, true, false, true, true};
static const pgw_view_options held_out = {.share = 0.25};
static const pgw_view_options kept = {.share = 0.25, .complement = true, .features = some_features};
static const pgw_view_options head = {.row_end = 900};
static const pgw_view_options tail = {.row_begin = 1500};

static pgw_status fill_cubes(void *context, const pgw_metric_task *task, pgw_error *error)
{
    (void)context, (void)error;
    for (uint32_t row = 0; row < task->page->rows; row++)
        task->terms[row] = pow(fabsf(task->predictions[row] - task->page->labels[row]), 3);
    return PGW_OK;
}

static void score_more(pgw_train_options *options, uint32_t rank)
{
    static const pgw_custom_metric cubes = {"cubes", .fill_terms = fill_cubes};

    (void)rank;
    options->score_training = true;
    options->custom_metrics = &cubes;
    options->custom_metric_count = 1;
}

static const struct {
    test_objective objective;
    uint32_t depth;
    bool weighted;
    bool callers;
    bool outlier; /* which one rank has, and which sets the scales of all */
    uint32_t patience;
    const char *sampling;
    double colsample;
    trial trial;
    uint32_t kept;       /* rounds for a sample */
    const char *more[7]; /* for set_parameters */
} cases[] = {
    {PGW_SQUARED_ERROR, .depth = 5},
    {PGW_SQUARED_ERROR, 14, .colsample = 0.8},
    {PGW_SQUARED_ERROR, 3, .trial.base_margins = true, .trial.reference = true},
    {PGW_LOGISTIC, 4, true, .sampling = "uniform", .colsample = 0.6},
    {PGW_LOGISTIC, 4, .patience = 1, .trial.view = &kept, .trial.valid_view = &held_out},
    {PGW_SQUARED_ERROR, 3, .sampling = "uniform", .trial.view = &head, .trial.valid_view = &tail},
    {PGW_SOFTPROB, 4, true, .sampling = "gradient_based", .colsample = 0.7},
    {PGW_POISSON, 3, true, .trial.reference = true},
    {PGW_AFT, 3, .sampling = "gradient_based"},
    {PGW_RANK_NDCG, 3, true, .trial.groups = true, .trial.reference = true},
    {PGW_RANK_PAIRWISE, 3, .sampling = "uniform", .trial.groups = true},
    {PGW_SQUARED_ERROR, 3, .callers = true},
    {PGW_LOGISTIC, 2, .trial.models = 3, .trial.valid_view = &held_out},
    {PGW_POISSON, 3, .sampling = "uniform", .patience = 1, .trial.folds = 3},
    {PGW_SQUARED_ERROR, 3, true, .outlier = true},
    {PGW_LOGISTIC, 3, true, .sampling = "uniform", .trial.folds = 3, .outlier = true},
    {PGW_LOGISTIC, 4, true, .sampling = "gradient_based", .kept = 2, .trial.view = &kept,
     .trial.valid_view = &held_out},
    {PGW_RANK_NDCG, 3, .sampling = "gradient_based", .kept = 2, .trial.groups = true},
    {PGW_POISSON, 3, .sampling = "gradient_based", .kept = 2, .patience = 2, .trial.folds = 3},
    {PGW_SQUARED_ERROR, 3, .sampling = "uniform", .kept = 3, .trial.models = 3},
    {PGW_LOGISTIC, 2, .trial = {.folds = 3, .split = PGW_SPLIT_GROUP, .split_by = "4"}},
    {PGW_POISSON, 2, .sampling = "uniform", .kept = 2,
     .trial = {.view = &kept, .folds = 3, .split = PGW_SPLIT_TIME, .split_by = "1"}},
    {PGW_RANK_NDCG, 2, .trial = {.groups = true, .folds = 2, .split = PGW_SPLIT_TIME}},
    {PGW_QUANTILE_ERROR, 3, true, .sampling = "gradient_based", .trial.reference = true},
    {PGW_QUANTILE_ERROR, 3, true, .sampling = "gradient_based", .kept = 2, .trial.folds = 3},
    {PGW_ABSOLUTE_ERROR, 3, .sampling = "uniform", .trial.view = &kept,
     .trial.valid_view = &held_out},
    {PGW_PSEUDO_HUBER, 3, true, .trial.models = 2},
    {PGW_GAMMA, 3, true, .trial.reference = true},
    {PGW_TWEEDIE, 3, .sampling = "gradient_based", .kept = 2, .trial.reference = true},
    {PGW_RANK_MAP, 3, true, .trial.groups = true, .trial.reference = true},
    {PGW_LOGISTIC, 4, true, .patience = 1, .trial.view = &kept, .trial.valid_view = &held_out,
     .trial.adjust = score_more},
    {PGW_SQUARED_ERROR, 2, .sampling = "uniform", .kept = 2, .trial.folds = 3,
     .trial.adjust = score_more},
    {PGW_LOGISTIC, 12, true, .more = {"grow_policy", "lossguide", "max_leaves", "30"}},
    {PGW_SQUARED_ERROR, 5,
     .more = {"monotone_constraints", "-1,1,1", "interaction_constraints", "0,1,4;1,2,3,7"}},
    {PGW_SOFTPROB, 6, true, .more = {"min_data_in_leaf", "25"}},
    {PGW_SOFTPROB, 3, .sampling = "uniform", .colsample = 0.7, .trial.valid_view = &held_out,
     .more = {"num_parallel_tree", "2"}},
    {PGW_POISSON, 3, .sampling = "uniform", .trial.folds = 3, .more = {"num_parallel_tree", "3"}},
};

START_TEST(ranks_make_the_model_of_one_process)
{
    matrix data = trial_data(ROWS, cases[_i].objective, cases[_i].weighted);
    trial self = cases[_i].trial;
    pgw_train_options *options = &self.options;

    if (cases[_i].outlier)
        data.weights[ROWS - 1] = 1e14F;
    self.data = &data;
    *options = options_for(cases[_i].objective, cases[_i].patience ? 12 : 3 + 2 * cases[_i].kept,
                           cases[_i].depth);
    options->eta = cases[_i].patience ? 1.5 : 0.3;
    options->early_stopping = cases[_i].patience;
    options->gradients = cases[_i].callers ? trial_gradients : NULL;
    options->lambdarank_pair_method = cases[_i].objective == PGW_RANK_PAIRWISE ? "mean" : "topk";
    options->eval_metric = cases[_i].objective == PGW_LOGISTIC ? some_metrics : NULL;
    if (cases[_i].sampling) {
        options->sampling_method = cases[_i].sampling;
        options->subsample = 0.25;
        options->subsample_freq = cases[_i].kept;
    }
    if (cases[_i].colsample > 0)
        options->colsample_bytree = options->colsample_bynode = cases[_i].colsample;
    set_parameters(options, cases[_i].more);

    verdict alone = verdict_alone(self);

    if (cases[_i].patience && !self.folds)
        ck_assert_uint_lt(alone.rounds, options->rounds);
    ck_assert_uint_eq(alone.bytes_exchanged, 0);

    /* The second rank has room for no whole level of a deep tree, and for no group. */
    self.ranks = 2;
    self.percents[0] = 15;
    self.machines[0].threads = 2;
    self.spare_bytes[1] = cases[_i].depth > 8 ? 2 * MIB : 300 * KIB;
    check_trial(&self, alone.hash);

    /* One rank has no rows. */
    self.ranks = 3;
    self.percents[0] = _i % 3 == 0 ? 0 : 70;
    self.percents[1] = _i % 3 == 1 ? 0 : 30;
    self.spare_bytes[1] = 0;
    check_trial(&self, alone.hash);
    matrix_free(&data);
}
END_TEST

/* Each feature is rare, unless it is one of the `common`. Some of either kind matter. */
static matrix wide_data(uint32_t common)
{
    matrix data = matrix_create(ROWS * 2, 2000, false);
    uint64_t seed = 3;

    for (uint32_t row = 0; row < data.rows; row++) {
        float *values = matrix_row(&data, row);

        for (uint32_t i = 0; i < 75; i++)
            values[i < common ? i : test_random(&seed) % data.features] = test_normal(&seed);
        data.labels[row] = (values[0] > 0 ? 2.0F : 0) + (values[1] > 0 ? 1.5F : 0) +
                           (values[2] > 0 ? 1.0F : 0) + (isnan(values[1500]) ? 0 : 5.0F);
    }
    return data;
}

START_TEST(a_wide_table_exchanges_far_less_than_its_histograms)
{
    bool screened = _i;
    matrix data = wide_data(screened ? 3 : 0);
    trial self = {&data, options_for(PGW_SQUARED_ERROR, 1, screened ? 2 : 6), .ranks = 3,
                  .percents = {50, 20}};
    /* Nearly every value has a bin of its own. */
    uint64_t histogram_bytes = UINT64_C(70) * data.rows * sizeof(pgw_pair);

    check_trial(&self, verdict_alone(self).hash);
    ck_assert_int_eq(self.verdicts[0].passes > self.options.max_depth, screened);
    ck_assert_uint_lt(self.verdicts[0].bytes_exchanged,
                      screened ? histogram_bytes / 4 : 3 * histogram_bytes);
    matrix_free(&data);
}
END_TEST

/* Every bin is filled and every node split, so that the trees have one shape whatever the rows. */
static verdict train_full_trees(uint32_t rows, trial self)
{
    matrix data = matrix_create(rows, 4, false);
    uint64_t seed = 1;

    for (uint32_t row = 0; row < data.rows; row++)
        for (uint32_t i = 0; i < data.features; i++)
            data.labels[row] += matrix_row(&data, row)[i] = test_normal(&seed);
    self.data = &data;
    check_trial(&self, verdict_alone(self).hash);
    matrix_free(&data);
    return self.verdicts[1];
}

START_TEST(what_is_exchanged_does_not_grow_with_the_rows)
{
    trial self = {.options = options_for(PGW_SQUARED_ERROR, 2, 3), .ranks = 2, .percents = {40}};

    if (_i) {
        self.options.subsample = 0.5;
        self.options.sampling_method = "gradient_based";
        self.valid_view = &held_out;
    }

    verdict few = train_full_trees(ROWS, self);
    verdict many = train_full_trees(10 * ROWS, self);

    /* The root's total, votes and histogram, and one for the smaller child of three splits. */
    if (!_i)
        ck_assert_uint_eq(few.bytes_exchanged, (2 + 4 * 4 * 256) * sizeof(pgw_pair));
    ck_assert_uint_eq(many.bytes_exchanged, few.bytes_exchanged);
    ck_assert_uint_gt(few.bytes_carried, 2 * few.bytes_exchanged);
    /* Reports of progress take 32 bytes a second. A bit for each added row would be more. */
    ck_assert_uint_le(many.bytes_carried, few.bytes_carried + ROWS);
}
END_TEST

static void share_no_files(pgw_train_options *options, uint32_t rank)
{
    if (rank > 0)
        options->path = "absent/model.json";
}

START_TEST(an_interrupted_run_resumes_on_other_ranks)
{
    matrix data = trial_data(ROWS, PGW_SOFTPROB, false);
    trial self = {&data,
                  options_for(PGW_SOFTPROB, 2, 3),
                  .reference = true,
                  .ranks = 3,
                  .percents = {20, 0},
                  .adjust = share_no_files};

    if (_i) {
        verdict_alone(self);
        ck_assert_int_eq(rename("model-0.json", self.init_path = "initial.json"), 0);
    }
    self.options.rounds = 6;
    self.options.subsample = 0.5;
    self.options.early_stopping = 4;

    verdict whole = verdict_alone(self);

    self.options.path = "checkpoint.json";
    self.options.checkpoint_rounds = 100;
    self.options.resume = true;
    self.stop_after = 3;
    run_trial(&self);
    for (uint32_t rank = 0; rank < self.ranks; rank++) {
        ck_assert_int_eq(self.verdicts[rank].status, PGW_ERR_CANCELLED);
        ck_assert_str_eq(self.verdicts[rank].error.message, "rank 2: interrupted");
    }
    self.stop_after = 0;
    self.ranks = 2;
    run_trial(&self);
    for (uint32_t rank = 0; rank < self.ranks; rank++) {
        ASSERT(self.verdicts[rank].status == PGW_OK, "%s", self.verdicts[rank].error.message);
        ck_assert_uint_eq(self.verdicts[rank].rounds, 3);
        ck_assert_uint_eq(self.verdicts[rank].model_hash, whole.model_hash);
    }

    /* The finished model is checked, on all ranks together. */
    run_trial(&self);
    for (uint32_t rank = 0; rank < self.ranks; rank++) {
        ASSERT(self.verdicts[rank].status == PGW_OK, "%s", self.verdicts[rank].error.message);
        ck_assert_uint_eq(self.verdicts[rank].rounds, 0);
        ck_assert_uint_eq(self.verdicts[rank].model_hash, whole.model_hash);
    }
    for (uint32_t row = 0; row < 20; row++) {
        float label = data.labels[row];

        data.labels[row] = data.labels[row + ROWS / 2];
        data.labels[row + ROWS / 2] = label;
    }
    run_trial(&self);
    for (uint32_t rank = 0; rank < self.ranks; rank++)
        ASSERT(strstr(self.verdicts[rank].error.message, "cannot resume"), "rank %u: %s", rank,
               self.verdicts[rank].error.message);

    size_t length;
    char *file = test_read_file("checkpoint.json", &length);

    ck_assert_uint_eq(pgw_hash(file, length, 0), whole.model_hash);
    free(file);
    matrix_free(&data);
}
END_TEST

static pgw_status fail_later(void *context, const pgw_gradient_task *task, pgw_error *error)
{
    if (task->round == 1)
        return PGW_FAIL(error, PGW_ERR_INPUT, "out of ideas");
    return trial_gradients(context, task, error);
}

static const char *const complaints[] = {
    "differ in eta",         "differ in rounds",
    "differ in max_depth",   "differ in having a validation set",
    "differ in eval_metric", "differ in gradients",
    "rank 1: out of ideas",  "rank 1: subsample must be",
    "rank 0: cannot resume"};
static size_t fault;

static void go_astray(pgw_train_options *options, uint32_t rank)
{
    static const char *const mae[] = {"mae", NULL};

    if (rank != 1)
        return;
    options->eta += fault == 0;
    options->rounds += fault == 1;
    options->max_depth += fault == 2;
    options->valid = fault == 3 ? NULL : options->valid;
    options->eval_metric = fault == 4 ? mae : NULL;
    options->gradients = fault == 5 ? NULL : fail_later;
    options->subsample += fault == 7;
}

START_TEST(a_fault_on_one_rank_ends_all)
{
    matrix data = trial_data(ROWS / 2, PGW_SQUARED_ERROR, false);
    trial self = {&data,
                  options_for(PGW_SQUARED_ERROR, 3, 2),
                  .reference = true,
                  .ranks = 3,
                  .percents = {30, 30},
                  .adjust = go_astray};

    fault = _i;
    if (fault == 8) {
        self.options.path = "other.json";
        verdict_alone(self);
        self.options.resume = true;
    }
    self.options.gradients = trial_gradients;
    run_trial(&self);
    for (uint32_t rank = 0; rank < self.ranks; rank++) {
        const verdict *own = &self.verdicts[rank];

        ck_assert_int_ne(own->status, PGW_OK);
        ASSERT(strstr(own->error.message, complaints[fault]), "%s", own->error.message);
    }
    matrix_free(&data);
}
END_TEST

void add_training_tests(TCase *tests)
{
    tcase_add_loop_test(tests, ranks_make_the_model_of_one_process, 0,
                        sizeof cases / sizeof *cases);
    tcase_add_loop_test(tests, a_wide_table_exchanges_far_less_than_its_histograms, 0, 2);
    tcase_add_loop_test(tests, what_is_exchanged_does_not_grow_with_the_rows, 0, 2);
    tcase_add_loop_test(tests, an_interrupted_run_resumes_on_other_ranks, 0, 2);
    tcase_add_loop_test(tests, a_fault_on_one_rank_ends_all, 0,
                        sizeof complaints / sizeof *complaints);
}
