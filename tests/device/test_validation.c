/* Several validation sets, and metrics of the caller's own, on either back end. */
#include "boost/fixtures.h"
#include "device/device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 1500,
    ROUNDS = 5,
    SETS = 4,
    SCORES = 2 * SETS, /* in each set, auc and then the caller's own */
};

static const char *const names[SETS] = {"train", "other", "tail", "valid"};
static const char *const auc[] = {"auc", NULL};

static struct {
    pgw_engine *engine;
    pgw_dataset *table;
    pgw_dataset *sets[SETS]; /* "other" is another table, and the rest are views of this one */
    pgw_valid_set named[2];
} bench;

typedef struct history {
    uint32_t rounds;
    double scores[4 * ROUNDS][SCORES];
} history;

static pgw_status fill_errors(void *context, const pgw_metric_task *task, pgw_error *error)
{
    const pgw_page *page = task->page;
    const uint32_t *failing_round = context;

    if (failing_round && task->round == *failing_round && strcmp(task->set, "tail") == 0)
        return PGW_FAIL(error, PGW_ERR_IO, "the metric gives up");
    for (uint32_t row = 0; row < page->rows; row++) {
        double residual = (double)task->predictions[row] - page->labels[row];

        task->terms[row] = 1;
        task->terms[page->rows + row] =
            pgw_is_selected(page->selected, row) ? residual * residual : NAN;
    }
    return PGW_OK;
}

static pgw_status negated_rmse(void *context, const double *means, double *value, pgw_error *error)
{
    (void)context, (void)error;
    *value = -sqrt(means[1] / means[0]);
    return PGW_OK;
}

static const pgw_custom_metric fit = {"fit", true, 2, fill_errors, .finish = negated_rmse};

static void write_tables(uint32_t page_rows)
{
    matrix data = mixed_data(ROWS, 8, PGW_LOGISTIC, true, 1);
    matrix other = mixed_data(ROWS / 3, 8, PGW_LOGISTIC, false, 2);
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *table =
        matrix_build(&data, engine, "table", (pgw_build_options){32, .page_rows = page_rows}, 0);

    pgw_dataset_close(matrix_build(&other, engine, "other",
                                   (pgw_build_options){.page_rows = 400, .reference = table}, 0));
    pgw_dataset_close(table);
    test_engine_close(engine);
    matrix_free(&data);
    matrix_free(&other);
}

/* Without `device_bytes` the CPU does the work. */
static void open_sets(uint64_t memory_bytes, uint64_t device_bytes)
{
    const pgw_view_options views[SETS] = {
        {.share = 0.2, .complement = true}, {0}, {.row_begin = ROWS - 330}, {.share = 0.2}};

    bench.engine = engine_with((pgw_engine_options){
        memory_bytes, .threads = 2, .device = device_bytes ? PGW_DEVICE_CUDA : PGW_DEVICE_CPU,
        .device_memory_bytes = device_bytes});
    ASSERT_OK(pgw_dataset_open(bench.engine, "table", &bench.table, &test_error));
    for (int i = 0; i < SETS; i++)
        ASSERT_OK(i == 1 ? pgw_dataset_open(bench.engine, "other", &bench.sets[i], &test_error)
                         : pgw_dataset_view(bench.table, &views[i], &bench.sets[i], &test_error));
    for (int i = 0; i < 2; i++)
        bench.named[i] = (pgw_valid_set){names[i + 1], .dataset = bench.sets[i + 1]};
}

/* Also asserts that the budgets held, and that nothing stays charged. */
static void close_sets(void)
{
    pgw_stats stats;

    pgw_engine_stats(bench.engine, &stats);
    ck_assert_uint_le(stats.peak_bytes, stats.budget_bytes);
    ck_assert_uint_le(stats.device_peak_bytes, stats.device_budget_bytes);
    for (int i = 0; i < SETS; i++)
        pgw_dataset_close(bench.sets[i]);
    pgw_dataset_close(bench.table);
    test_device_engine_close(bench.engine);
}

static void note_round(void *context, const pgw_round *round)
{
    history *heard = context;

    ck_assert_uint_eq(round->metric_count, SCORES);
    for (uint32_t i = 0; i < SCORES; i++) {
        char name[32];

        snprintf(name, sizeof name, "%s-%s", names[i / 2], i % 2 ? "fit" : "auc");
        ASSERT(strcmp(round->metrics[i].name, name) == 0, "%s", round->metrics[i].name);
        heard->scores[round->index][i] = round->metrics[i].value;
    }
    heard->rounds = round->index + 1;
}

static pgw_train_options scoring_options(bool keeps_sample, history *heard)
{
    pgw_train_options options = options_for(PGW_LOGISTIC, ROUNDS, 3);

    options.subsample = keeps_sample ? 0.5 : 1;
    options.subsample_freq = 3;
    options.score_training = true;
    options.valid_sets = bench.named;
    options.valid_set_count = 2;
    options.valid = bench.sets[SETS - 1];
    options.eval_metric = auc;
    options.custom_metrics = &fit;
    options.custom_metric_count = 1;
    options.on_round = note_round;
    options.context = heard;
    return options;
}

static pgw_model *model_of(const pgw_train_options *options)
{
    pgw_model *model;

    ASSERT_OK(pgw_train(bench.sets[0], options, &model, &test_error));
    return model;
}

/* Of its file. It closes the model. */
static uint64_t hash_of(pgw_model *model)
{
    size_t length;

    ASSERT_OK(pgw_model_save(model, "saved.json", &test_error));
    pgw_model_close(model);

    char *file = test_read_file("saved.json", &length);
    uint64_t hash = pgw_hash(file, length, 0);

    free(file);
    return hash;
}

static void assert_scores_of(const pgw_model *model, const double *scores)
{
    for (size_t set = 0; set < SETS; set++) {
        pgw_metric metrics[PGW_METRICS_MAX];
        uint32_t count;

        ASSERT_OK(pgw_evaluate(model, bench.sets[set], (const char *[]){"auc", "rmse", NULL},
                               metrics, &count, &test_error));
        ck_assert_double_eq(scores[2 * set], metrics[0].value);
        ck_assert_double_eq_tol(scores[2 * set + 1], -metrics[1].value, 1e-12);
    }
}

static void assert_same_history(const history *one, const history *other)
{
    ck_assert_uint_eq(one->rounds, other->rounds);
    ck_assert_mem_eq(one->scores, other->scores, sizeof one->scores);
}

START_TEST(every_set_has_its_scores_and_none_changes_the_model)
{
    history heard = {0};

    write_tables(200);
    open_sets(PLENTY, _i / 2 ? 64 * MIB : 0);

    pgw_train_options options = scoring_options(_i % 2, &heard);
    pgw_model *model = model_of(&options);

    assert_scores_of(model, heard.scores[ROUNDS - 1]);

    options.init_model = model;
    options.rounds = 2;

    pgw_model *longer = model_of(&options);

    assert_scores_of(longer, heard.scores[ROUNDS + 1]);
    pgw_model_close(longer);

    pgw_train_options plain = options_for(PGW_LOGISTIC, ROUNDS, 3);

    plain.subsample = options.subsample;
    plain.subsample_freq = options.subsample_freq;
    ck_assert_uint_eq(hash_of(model), hash_of(model_of(&plain)));
    close_sets();
}
END_TEST

START_TEST(the_least_budget_and_other_pages_give_the_same_scores)
{
    history roomy = {0};
    history tight = {0};
    pgw_budgets budgets;

    write_tables(ROWS);
    open_sets(PLENTY, 0);

    pgw_train_options options = scoring_options(_i % 2, &roomy);

    pgw_model_close(model_of(&options));
    close_sets();

    write_tables(130);
    open_sets(PLENTY, 0);
    for (int i = 0; _i / 2 && i < SETS; i++)
        ASSERT_OK(pgw_dataset_prepare(bench.sets[i], PGW_KIND_ELLPACK, NULL, &test_error));
    close_sets();

    open_sets(PLENTY, _i / 2 ? 64 * MIB : 0);
    options = scoring_options(_i % 2, &tight);
    ASSERT_OK(pgw_train_budgets(bench.sets[0], &options, &budgets, &test_error));
    close_sets();

    open_sets(budgets.least_bytes, budgets.device_least_bytes);
    options = scoring_options(_i % 2, &tight);
    pgw_model_close(model_of(&options));
    close_sets();
    assert_same_history(&roomy, &tight);
}
END_TEST

START_TEST(the_last_score_stops_a_run_that_resumes_exactly)
{
    history whole = {0};
    history pieces = {0};
    uint32_t best, failing_round = 2;
    double score;

    write_tables(200);
    open_sets(PLENTY, _i / 2 ? 64 * MIB : 0);

    pgw_train_options options = scoring_options(_i % 2, &whole);
    pgw_custom_metric own = fit;

    options.custom_metrics = &own;
    options.rounds = 4 * ROUNDS;
    options.eta = 1;
    options.early_stopping = 3;

    pgw_model *model = model_of(&options);

    ck_assert(pgw_model_best(model, &best, &score));
    ck_assert_uint_eq(whole.rounds, best + 4);
    ck_assert_double_eq(score, whole.scores[best][SCORES - 1]);
    for (uint32_t round = 0; round < whole.rounds; round++)
        ck_assert_double_le(whole.scores[round][SCORES - 1], score);

    uint64_t hash = hash_of(model);

    options.context = &pieces;
    options.path = "model.json";
    options.checkpoint_rounds = 1;
    options.resume = true;
    own.context = &failing_round;
    ASSERT_FAILS(pgw_train(bench.sets[0], &options, &model, &test_error), PGW_ERR_IO, "gives up");
    ck_assert_uint_eq(pieces.rounds, failing_round);
    own.context = NULL;
    own.higher_is_better = false;
    ASSERT_FAILS(pgw_train(bench.sets[0], &options, &model, &test_error), PGW_ERR_INPUT, "fit:max");
    own.higher_is_better = true;
    ck_assert_uint_eq(hash_of(model_of(&options)), hash);
    assert_same_history(&whole, &pieces);
    close_sets();
}
END_TEST

static void note_folds(void *context, const pgw_cv_round *round)
{
    history *heard = context;

    ck_assert_uint_eq(round->metric_count, 4);
    for (uint32_t i = 0; i < round->metric_count; i++)
        heard->scores[round->index][i] = round->metrics[i].mean;
    heard->rounds++;
}

START_TEST(folds_by_a_feature_are_the_same_on_a_device_and_in_other_pages)
{
    history heard[2] = {{0}};

    for (int on_device = 0; on_device < 2; on_device++) {
        pgw_train_options options = scoring_options(_i, NULL);
        pgw_cv_options folding = {2, .on_round = note_folds, .context = &heard[on_device],
                                  .split = _i ? PGW_SPLIT_TIME : PGW_SPLIT_GROUP,
                                  .split_by = _i ? "1" : "4"};

        options.valid = NULL;
        options.valid_set_count = 0;
        options.on_round = NULL;
        write_tables(on_device ? 170 : ROWS);
        open_sets(PLENTY, on_device ? 64 * MIB : 0);
        ASSERT_OK(pgw_cross_validate(bench.sets[0], &options, &folding, NULL, &test_error));
        close_sets();
    }
    ck_assert_uint_eq(heard[0].rounds, ROUNDS);
    assert_same_history(&heard[0], &heard[1]);
}
END_TEST

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, every_set_has_its_scores_and_none_changes_the_model, 0, 4);
    tcase_add_loop_test(tests, the_least_budget_and_other_pages_give_the_same_scores, 0, 4);
    tcase_add_loop_test(tests, the_last_score_stops_a_run_that_resumes_exactly, 0, 4);
    tcase_add_loop_test(tests, folds_by_a_feature_are_the_same_on_a_device_and_in_other_pages, 0,
                        2);
}
