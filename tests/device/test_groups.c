/* Models that are trained in the same passes are those that are trained alone. */
#include "boost/fixtures.h"
#include "device/device.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 1200,
    FEATURES = 10,
    PAGE_ROWS = 200,
    FOLDS = 3,
    JOBS = 9,
    ROUNDS_MAX = 40
};

static pgw_engine *engine;
static pgw_dataset *tables[2]; /* of three classes in query groups; and of two, with weights */

/* What the engine's callbacks have heard, and the report of progress that they are to refuse. */
static struct {
    uint32_t waits;
    uint32_t warnings;
    uint64_t reports;
    uint64_t last_report;
    uint64_t done;
} heard;

static void hear_message(void *context, pgw_level level, const char *message)
{
    (void)context;
    heard.waits += strstr(message, "waits for later passes") != NULL;
    heard.warnings += level == PGW_LEVEL_WARNING && strstr(message, "can stop early");
}

static bool hear_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)context;
    if (strcmp(stage, "training") == 0) {
        ASSERT(done >= heard.done && done <= total, "progress went back, or too far");
        heard.done = done;
    }
    return ++heard.reports != heard.last_report;
}

static void write_grouped(void)
{
    matrix data = mixed_data(ROWS, FEATURES, PGW_SOFTPROB, false, 1);
    uint64_t qids[ROWS];
    float lower[ROWS], upper[ROWS];
    pgw_field fields[] = {{"qid", qids, .count = ROWS},
                          {"label_lower_bound", lower, .count = ROWS},
                          {"label_upper_bound", upper, .count = ROWS}};
    pgw_batch batch = {
        ROWS, FEATURES, data.values, .labels = data.labels, .fields = fields, .field_count = 3};
    pgw_engine *own = test_engine(PLENTY);
    pgw_writer *writer;
    pgw_dataset *dataset;

    for (uint32_t row = 0; row < ROWS; row++) {
        qids[row] = row / 17;
        lower[row] = data.labels[row] + 1;
        upper[row] = row % 3 ? lower[row] : INFINITY;
    }
    ASSERT_OK(pgw_writer_open(own, "grouped", &(pgw_build_options){64, .page_rows = PAGE_ROWS},
                              &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    pgw_dataset_close(dataset);
    test_engine_close(own);
    matrix_free(&data);
}

static void write_tables(void)
{
    matrix data = mixed_data(ROWS, FEATURES, PGW_LOGISTIC, true, 2);

    write_grouped();
    write_cache(&data, "plain", PAGE_ROWS, 0);
    matrix_free(&data);
}

/* Without `device_bytes` the CPU does the work. */
static void open_engine(uint64_t memory_bytes, uint64_t device_bytes)
{
    memset(&heard, 0, sizeof heard);
    engine = engine_with((pgw_engine_options){
        memory_bytes, .threads = 2, .log = hear_message, .progress = hear_progress,
        .device = device_bytes ? PGW_DEVICE_CUDA : PGW_DEVICE_CPU,
        .device_memory_bytes = device_bytes});
}

static void open_tables(uint64_t memory_bytes, uint64_t device_bytes)
{
    open_engine(memory_bytes, device_bytes);
    ASSERT_OK(pgw_dataset_open(engine, "grouped", &tables[0], &test_error));
    ASSERT_OK(pgw_dataset_open(engine, "plain", &tables[1], &test_error));
}

static pgw_stats stats_now(void)
{
    pgw_stats stats;

    pgw_engine_stats(engine, &stats);
    return stats;
}

/* Also asserts that the budgets held, and that nothing stays charged. */
static void close_tables(void)
{
    pgw_stats stats = stats_now();

    ck_assert_uint_le(stats.peak_bytes, stats.budget_bytes);
    ck_assert_uint_le(stats.device_peak_bytes, stats.device_budget_bytes);
    for (int i = 0; i < 2; i++) {
        pgw_dataset_close(tables[i]);
        tables[i] = NULL;
    }
    test_device_engine_close(engine);
}

static pgw_dataset *view_of(pgw_dataset *table, pgw_view_options options)
{
    pgw_dataset *view;

    ASSERT_OK(pgw_dataset_view(table, &options, &view, &test_error));
    return view;
}

/* Of its file. It closes the model. */
static uint64_t hash_of(pgw_model *model)
{
    size_t length;

    ASSERT_OK(pgw_model_save(model, "model.json", &test_error));
    pgw_model_close(model);

    char *file = test_read_file("model.json", &length);
    uint64_t hash = pgw_hash(file, length, 0);

    free(file);
    return hash;
}

static uint64_t hash_alone(pgw_dataset *dataset, const pgw_train_options *options)
{
    pgw_model *model;

    heard.done = 0;
    ASSERT_OK(pgw_train(dataset, options, &model, &test_error));
    heard.done = 0;
    return hash_of(model);
}

static pgw_dataset *datasets[JOBS];
static pgw_train_options jobs[JOBS];
static pgw_model *models[JOBS];
static uint64_t passes_alone;

static void count_passes(void *context, const pgw_round *round)
{
    (void)context;
    passes_alone += round->passes;
}

/* The tables take turns, so a group's jobs are not neighbours. */
static void make_jobs(void)
{
    static const bool some[FEATURES] = {true, false, true, false, true, [9] = true};
    static const char *const metrics[] = {"auc", "logloss", NULL};
    const pgw_view_options views[JOBS] = {
        [1] = {.share = 0.3, .complement = true},
        [2] = {.features = some},
        [5] = {.row_begin = 700},
        [7] = {.row_end = 300, .features = some},
        [8] = {.share = 0.5},
    };

    jobs[0] = options_for(PGW_SOFTPROB, 2, 3);
    jobs[1] = options_for(PGW_LOGISTIC, 30, 3);
    jobs[1].valid = view_of(tables[1], (pgw_view_options){.share = 0.3});
    jobs[1].eval_metric = metrics;
    jobs[1].early_stopping = 2;
    jobs[1].eta = 1.5;
    jobs[2] = options_for(PGW_SQUARED_ERROR, 4, 1);
    jobs[3] = options_for(PGW_SQUARED_ERROR, 1, 12); /* its small nodes are gathered */
    jobs[4] = options_for(PGW_SQUARED_ERROR, 3, 2);
    jobs[4].subsample = 0.2; /* few enough to be copied */
    jobs[4].colsample_bytree = 0.5;
    jobs[5] = options_for(PGW_LOGISTIC, 3, 4);
    jobs[5].subsample = 0.5;
    jobs[5].sampling_method = "gradient_based";
    jobs[5].valid = view_of(tables[1], (pgw_view_options){.row_end = 700});
    jobs[6] = options_for(PGW_POISSON, 2, 2);
    jobs[7] = options_for(PGW_LOGISTIC, 2, 5);
    jobs[7].colsample_bynode = 0.6;
    jobs[8] = options_for(PGW_RANK_NDCG, 3, 3);
    jobs[8].subsample = 0.5;
    jobs[8].subsample_freq = 2;
    for (int i = 0; i < JOBS; i++) {
        datasets[i] = view_of(tables[i % 2], views[i]);
        jobs[i].on_round = count_passes;
    }
}

static void close_jobs(void)
{
    for (int i = 0; i < JOBS; i++) {
        pgw_dataset_close(datasets[i]);
        pgw_dataset_close(jobs[i].valid);
    }
    close_tables();
}

static const struct machine {
    uint64_t memory_bytes;
    uint64_t device_bytes;
    bool divides; /* the jobs on one table do not all fit together */
} machines[] = {
    {PLENTY, 0, false},      {5 * MIB, 0, true},      {3 * MIB, 0, true},
    {PLENTY, PLENTY, false}, {PLENTY, 2 * MIB, true},
};

START_TEST(each_model_is_the_one_trained_alone)
{
    const struct machine *machine = &machines[_i];
    uint64_t expected[JOBS];

    write_tables();
    open_tables(PLENTY, 0);
    make_jobs();
    for (int i = 0; i < JOBS; i++)
        expected[i] = hash_alone(datasets[i], &jobs[i]);
    close_jobs();

    open_tables(machine->memory_bytes, machine->device_bytes);
    make_jobs();
    ASSERT_OK(pgw_train_many(JOBS, datasets, jobs, models, &test_error));
    ck_assert_int_eq(heard.waits > 0, machine->divides);
    ck_assert_uint_lt(pgw_model_rounds(models[1]), 20); /* it stopped early */
    for (int i = 0; i < JOBS; i++)
        ck_assert_msg(hash_of(models[i]) == expected[i], "model %d differs", i);
    close_jobs();
}

START_TEST(a_stopped_group_saves_its_rounds_and_resumes)
{
    static const char *const paths[] = {"0.json", "1.json", "2.json", "3.json", "4.json"};
    uint64_t expected[LENGTH_OF(paths)];

    write_tables();
    open_tables(PLENTY, 0);
    make_jobs();
    heard.reports = 0;
    ASSERT_OK(pgw_train_many(5, datasets, jobs, models, &test_error));
    for (int i = 0; i < 5; i++) {
        expected[i] = hash_of(models[i]);
        jobs[i].path = paths[i];
        jobs[i].checkpoint_rounds = 100;
        jobs[i].resume = true;
    }
    heard.last_report = heard.reports * 2 - 20;
    heard.done = 0;
    ck_assert_int_eq(pgw_train_many(5, datasets, jobs, models, &test_error), PGW_ERR_CANCELLED);
    ck_assert(pgw_is_model("1.json"));
    heard.done = 0;
    ASSERT_OK(pgw_train_many(5, datasets, jobs, models, &test_error));
    for (int i = 0; i < 5; i++)
        ck_assert_uint_eq(hash_of(models[i]), expected[i]);
    close_jobs();
}

START_TEST(a_failure_names_its_job_and_leaves_no_model)
{
    write_tables();
    open_tables(PLENTY, 0);
    make_jobs();
    jobs[8].max_depth = 0;
    passes_alone = 0;
    ASSERT_FAILS(pgw_train_many(JOBS, datasets, jobs, models, &test_error), PGW_ERR_ARGUMENT,
                 "model 8: max_depth");
    ck_assert_uint_eq(passes_alone, 0);

    jobs[0].path = jobs[2].path = "same.json";
    ASSERT_FAILS(pgw_train_many(3, datasets, jobs, models, &test_error), PGW_ERR_ARGUMENT,
                 "model 2: an earlier one is saved to same.json");
    jobs[0].path = jobs[2].path = NULL;

    /* This one is found out in the second group, when the first has its models. */
    jobs[3].eta = 3e38;
    jobs[3].rounds = 5;
    ASSERT_FAILS(pgw_train_many(4, datasets, jobs, models, &test_error), PGW_ERR_INPUT,
                 "model 3: ");
    ck_assert(!models[0] && !models[1] && !models[2] && !models[3]);

    pgw_engine *other = test_engine(PLENTY);
    pgw_dataset *pair[2] = {tables[0]};

    ASSERT_OK(pgw_dataset_open(other, "grouped", &pair[1], &test_error));
    ASSERT_FAILS(pgw_train_many(2, pair, NULL, models, &test_error), PGW_ERR_ARGUMENT,
                 "another engine");
    pgw_dataset_close(pair[1]);
    test_engine_close(other);
    close_jobs();
}

/* Every score of a run: by round, metric and fold. */
typedef struct history {
    uint32_t rounds;
    uint32_t metrics;
    uint32_t best;
    uint32_t fold; /* that is being trained alone */
    uint64_t passes;
    uint64_t bin_bytes_read;
    double values[ROUNDS_MAX][PGW_METRICS_MAX][5];
    double means[ROUNDS_MAX]; /* of the last metric */
} history;

static uint32_t folds = FOLDS;

static void note_folds(void *context, const pgw_cv_round *round)
{
    history *self = context;

    ck_assert_uint_eq(round->index, self->rounds++);
    self->metrics = round->metric_count;
    self->best = round->best;
    self->passes += round->passes;
    self->bin_bytes_read += round->bin_bytes_read;
    for (uint32_t i = 0; i < round->metric_count; i++) {
        const pgw_cv_metric *metric = &round->metrics[i];
        double mean = 0, square = 0;

        for (uint32_t fold = 0; fold < folds; fold++) {
            mean += (self->values[round->index][i][fold] = metric->values[fold]) / folds;
            square += metric->values[fold] * metric->values[fold] / folds;
        }
        ck_assert_double_eq_tol(metric->mean, mean, 1e-12);
        ck_assert_double_eq_tol(metric->deviation, sqrt(square - mean * mean), 1e-7);
        self->means[round->index] = metric->mean;
    }
}

static void compare_fold(void *context, const pgw_round *round)
{
    const history *self = context;

    ck_assert_uint_eq(round->metric_count, self->metrics);
    for (uint32_t i = 0; i < round->metric_count; i++)
        ck_assert_double_eq(round->metrics[i].value, self->values[round->index][i][self->fold]);
}

static history validated(pgw_dataset *table, const pgw_train_options *options)
{
    history scores = {0};
    pgw_cv_options folding = {folds, .seed = 7, .on_round = note_folds, .context = &scores};

    heard.done = 0;
    ASSERT_OK(pgw_cross_validate(table, options, &folding, models, &test_error));
    return scores;
}

/* Trains a fold alone, for the same scores. */
static uint64_t hash_of_fold(pgw_dataset *table, pgw_train_options options, history *scores,
                             uint32_t fold)
{
    pgw_view_options draw = {.seed = 7, .folds = folds, .fold = fold};

    options.valid = view_of(table, draw);
    options.on_round = compare_fold;
    options.context = scores;
    scores->fold = fold;
    draw.complement = true;

    pgw_dataset *rest = view_of(table, draw);
    uint64_t hash = hash_alone(rest, &options);

    pgw_dataset_close(rest);
    pgw_dataset_close(options.valid);
    return hash;
}

static pgw_status own_gradients(void *context, const pgw_gradient_task *task, pgw_error *error)
{
    (void)context, (void)error;
    for (uint32_t row = 0; row < task->page->rows; row++) {
        task->gradients[row] = tanhf(task->margins[row] - task->page->labels[row]);
        task->hessians[row] = 1;
    }
    return PGW_OK;
}

static const struct subject {
    test_objective objective;
    int table;
    const char *metrics[4];
    bool own;
} subjects[] = {
    {PGW_SQUARED_ERROR, 1, {"rmse", "mae"}, false},
    {PGW_LOGISTIC, 1, {"error", "logloss", "auc"}, false},
    {PGW_SOFTPROB, 0, {"merror", "mlogloss"}, false},
    {PGW_POISSON, 0, {"poisson-nloglik"}, false},
    {PGW_RANK_NDCG, 0, {"ndcg", "ndcg@3"}, false},
    {PGW_RANK_PAIRWISE, 0, {"ndcg@5"}, false},
    {PGW_AFT, 0, {"aft-nloglik"}, false},
    {PGW_SQUARED_ERROR, 1, {"mae"}, true},
};

START_TEST(folds_have_the_models_and_scores_that_they_have_alone)
{
    const struct subject *subject = &subjects[_i];
    pgw_train_options options = options_for(subject->objective, 3, 2);
    uint64_t hashes[2][FOLDS];
    history scores[2];

    options.eval_metric = subject->metrics;
    options.gradients = subject->own ? own_gradients : NULL;
    write_tables();
    for (int on_cpu = 0; on_cpu < 2; on_cpu++) {
        open_tables(PLENTY, on_cpu ? 0 : PLENTY);
        scores[on_cpu] = validated(tables[subject->table], &options);
        for (uint32_t fold = 0; fold < FOLDS; fold++)
            hashes[on_cpu][fold] = hash_of(models[fold]);
        for (uint32_t fold = 0; on_cpu && fold < FOLDS; fold++)
            ck_assert_uint_eq(hash_of_fold(tables[subject->table], options, &scores[1], fold),
                              hashes[1][fold]);
        close_tables();
    }
    ck_assert_uint_eq(scores[1].rounds, 3);
    ck_assert_mem_eq(hashes[0], hashes[1], sizeof hashes[0]);
    ck_assert_mem_eq(scores[0].values, scores[1].values, sizeof scores[0].values);
}

START_TEST(early_stopping_goes_by_the_mean)
{
    pgw_train_options options = options_for(PGW_LOGISTIC, 15, 3);
    bool divided = _i / 2;
    bool by_auc = _i % 2;

    options.eta = 1.6;
    options.early_stopping = by_auc ? 1 : 3;
    options.eval_metric = (const char *[]){"error", by_auc ? "auc" : "logloss", NULL};
    write_tables();
    open_tables(divided ? 5 * MIB / 2 : PLENTY, 0);

    history scores = validated(tables[1], &options);

    ck_assert_uint_eq(heard.warnings, divided);
    ck_assert_uint_eq(scores.rounds, scores.best + 1 + options.early_stopping);
    ck_assert_uint_lt(scores.rounds, options.rounds);
    for (uint32_t round = 0; round < scores.rounds; round++)
        ck_assert_double_ge((scores.means[scores.best] - scores.means[round]) * (by_auc ? 1 : -1),
                            0);
    options.early_stopping = 0;
    options.rounds = scores.best + 1;
    for (uint32_t fold = 0; fold < FOLDS; fold++)
        ck_assert_uint_eq(hash_of(models[fold]), hash_of_fold(tables[1], options, &scores, fold));
    close_tables();
}

START_TEST(a_class_may_be_missing_from_a_fold)
{
    matrix data = mixed_data(200, FEATURES, PGW_SOFTPROB, false, 1);
    pgw_train_options options = options_for(PGW_SOFTPROB, 1, 2);

    data.labels[50] = CLASSES;
    open_engine(PLENTY, 0);
    tables[0] = matrix_build(&data, engine, NULL, (pgw_build_options){0}, 0);
    validated(tables[0], &options);
    for (uint32_t fold = 0; fold < FOLDS; fold++) {
        ck_assert_uint_eq(pgw_model_outputs(models[fold]), CLASSES + 1);
        pgw_model_close(models[fold]);
    }
    ASSERT_FAILS(
        pgw_cross_validate(tables[0], NULL, &(pgw_cv_options){.folds = 1}, NULL, &test_error),
        PGW_ERR_ARGUMENT, "from 2 to");
    options.valid = tables[0];
    ASSERT_FAILS(pgw_cross_validate(tables[0], &options, NULL, NULL, &test_error), PGW_ERR_ARGUMENT,
                 "takes no valid");
    close_tables();
    matrix_free(&data);
}

static uint32_t open_files(void)
{
    DIR *directory = opendir("/proc/self/fd");
    uint32_t count = 0;

    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

START_TEST(cancelling_anywhere_leaks_nothing)
{
    pgw_train_options options = options_for(PGW_LOGISTIC, 2, 2);
    pgw_cv_options folding = {.folds = FOLDS};
    uint32_t cancelled = 0;

    options.subsample = 0.5;
    options.sampling_method = "gradient_based";
    options.eval_metric = (const char *[]){"auc", NULL};
    write_tables();
    open_tables(_i == 1 ? 5 * MIB / 2 : PLENTY, _i == 2 ? PLENTY : 0);
    ASSERT_OK(pgw_cross_validate(tables[1], &options, &folding, NULL, &test_error));

    uint64_t reports = heard.reports;
    uint32_t files = open_files();

    for (uint64_t last = 1; last < reports; last += reports / 12 | 1) {
        heard.reports = heard.done = 0;
        heard.last_report = last;

        pgw_status status = pgw_cross_validate(tables[1], &options, &folding, NULL, &test_error);

        ck_assert_int_eq(status, heard.reports >= last ? PGW_ERR_CANCELLED : PGW_OK);
        ck_assert_uint_eq(open_files(), files);
        cancelled += status == PGW_ERR_CANCELLED;
    }
    ck_assert_uint_ge(cancelled, 8);
    close_tables();
}

/* Its bins take a byte each. */
static void write_large(uint32_t rows)
{
    matrix data = matrix_create(rows, 512, false);
    uint64_t seed = 1;

    for (size_t i = 0; i < (size_t)data.rows * data.features; i++)
        data.values[i] = (float)(test_random(&seed) % 17);
    for (uint32_t row = 0; row < data.rows; row++)
        data.labels[row] = matrix_row(&data, row)[3] * matrix_row(&data, row)[400];
    open_engine(PLENTY, 0);
    pgw_dataset_close(matrix_build(&data, engine, "large",
                                   (pgw_build_options){.page_rows = 256, .no_raw = true}, 0));
    close_tables();
    matrix_free(&data);
}

/* The bins take four times the budget. */
START_TEST(five_folds_read_little_more_than_one)
{
    const uint64_t budget = 6 * MIB;
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 2, 2);

    write_large(50000);
    folds = 5;
    open_engine(budget, 0);
    ASSERT_OK(pgw_dataset_open(engine, "large", &tables[0], &test_error));
    ck_assert_uint_ge(pgw_dataset_info(tables[0])->disk_bytes[PGW_KIND_GHIST], 4 * budget);

    history scores = validated(tables[0], &options);
    uint64_t hash = hash_of(models[0]);

    ck_assert_uint_eq(heard.waits, 0);
    ck_assert_uint_eq(scores.passes, 2 * 2 + 1); /* only the last round's scores take their own */
    for (uint32_t fold = 1; fold < folds; fold++)
        pgw_model_close(models[fold]);
    close_tables();

    open_engine(budget, 0);
    ASSERT_OK(pgw_dataset_open(engine, "large", &tables[0], &test_error));

    /* It is not even scored. */
    tables[1] =
        view_of(tables[0], (pgw_view_options){.seed = 7, .folds = folds, .complement = true});
    ck_assert_uint_eq(hash_alone(tables[1], &options), hash);

    double ratio = (double)scores.bin_bytes_read / (double)stats_now().bin_bytes_read;

    printf("five folds read %.3f times the bins of one\n", ratio);
    ck_assert(ratio >= 0.9 && ratio <= 1.3);
    close_tables();
}

/* The pages do not fit the device, so each pass sends most of them again. */
START_TEST(models_share_the_pages_that_are_sent_to_the_device)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 1, 2);
    uint64_t fetches[2];

    write_large(12000);
    for (int alone = 0; alone < 2; alone++) {
        open_engine(PLENTY, 3 * MIB);
        ASSERT_OK(pgw_dataset_open(engine, "large", &tables[0], &test_error));
        datasets[0] = datasets[1] = tables[0];
        jobs[0] = jobs[1] = options;
        ASSERT_OK(pgw_train_many(2 - alone, datasets, jobs, models, &test_error));
        fetches[alone] = stats_now().device_fetches[PGW_KIND_ELLPACK];
        ck_assert_uint_eq(heard.waits, 0);
        ck_assert_uint_gt(fetches[alone], pgw_dataset_info(tables[0])->pages * 5 / 4);
        for (int i = 0; i < 2 - alone; i++)
            pgw_model_close(models[i]);
        close_tables();
    }
    ck_assert_uint_le(fetches[0], fetches[1] * 13 / 10);
}

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, each_model_is_the_one_trained_alone, 0, LENGTH_OF(machines));
    tcase_add_test(tests, a_stopped_group_saves_its_rounds_and_resumes);
    tcase_add_test(tests, a_failure_names_its_job_and_leaves_no_model);
    tcase_add_loop_test(tests, folds_have_the_models_and_scores_that_they_have_alone, 0,
                        LENGTH_OF(subjects));
    tcase_add_loop_test(tests, early_stopping_goes_by_the_mean, 0, 4);
    tcase_add_test(tests, a_class_may_be_missing_from_a_fold);
    tcase_add_loop_test(tests, cancelling_anywhere_leaks_nothing, 0, 3);
    test_add_large(tests, models_share_the_pages_that_are_sent_to_the_device);
    test_add_large(tests, five_folds_read_little_more_than_one);
}
