/* A sample that is kept for several rounds: what the trees see, and what is read for them. */
#include "boost/fixtures.h"

#include <math.h>
#include <pagewood/view.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ROWS = 20000,
    KEPT = 3,
    ROUNDS = 8
};

/* What an objective of the caller's own is shown. */
static struct {
    uint8_t rows[ROUNDS][ROWS];
    float margins[ROUNDS][ROWS];
} seen;

static pgw_status squared_error(void *context, const pgw_gradient_task *task, pgw_error *error)
{
    const pgw_page *page = task->page;
    const matrix *data = context;

    (void)error;
    ASSERT((page->row_numbers != NULL) == (task->round % KEPT != 0), "round %u", task->round);
    for (uint32_t i = 0; i < page->rows; i++) {
        uint64_t row = page->row_numbers ? page->row_numbers[i] : page->base_row + i;

        ASSERT(page->labels[i] == data->labels[row], "the label of row %u", (uint32_t)row);
        seen.rows[task->round][row]++;
        seen.margins[task->round][row] = task->margins[i];
        task->gradients[i] = task->margins[i] - page->labels[i];
        task->hessians[i] = 1;
    }
    return PGW_OK;
}

static pgw_train_options keeping(test_objective objective, uint32_t rounds, double share,
                                 uint32_t kept, bool by_gradient)
{
    pgw_train_options options = options_for(objective, rounds, 4);

    options.subsample = share;
    options.subsample_freq = kept;
    options.sampling_method = by_gradient ? "gradient_based" : "uniform";
    return options;
}

static float *margins_after(const matrix *data, pgw_train_options options, uint32_t rounds)
{
    options.rounds = rounds;

    trained run = trained_on(data, options);
    float *margins = predictions(run.model, run.dataset, true);

    trained_close(&run);
    return margins;
}

START_TEST(rounds_between_draws_see_the_same_rows_with_fresh_margins)
{
    matrix data = mixed_data(ROWS, 8, PGW_SQUARED_ERROR, false, 1);
    pgw_train_options options = keeping(PGW_SQUARED_ERROR, ROUNDS, 0.2, KEPT, _i);

    options.gradients = squared_error;
    options.gradients_context = &data;

    float *at_draw = margins_after(&data, options, 2 * KEPT);
    float *after_draw = margins_after(&data, options, 2 * KEPT + 1);
    uint32_t drawn = 0;
    uint32_t drawn_twice = 0;

    memset(&seen, 0, sizeof seen);
    free(margins_after(&data, options, ROUNDS));
    ck_assert_mem_eq(seen.rows[1], seen.rows[2], ROWS);
    ck_assert_mem_eq(seen.rows[4], seen.rows[5], ROWS);
    for (uint32_t row = 0; row < ROWS; row++) {
        ASSERT(seen.rows[6][row] == 1 && seen.margins[6][row] == at_draw[row], "row %u", row);
        ASSERT(!seen.rows[7][row] || seen.margins[7][row] == after_draw[row], "row %u", row);
        drawn += seen.rows[1][row];
        drawn_twice += seen.rows[1][row] & seen.rows[4][row];
    }
    ck_assert_double_eq_tol(drawn, 0.2 * ROWS, 200);
    ck_assert_uint_lt(drawn_twice, drawn / 2);
    free(at_draw);
    free(after_draw);
    matrix_free(&data);
}
END_TEST

START_TEST(a_uniform_sample_grows_the_trees_of_a_view_of_its_rows)
{
    matrix data = mixed_data(ROWS, 8, PGW_SQUARED_ERROR, false, 1);
    pgw_train_options options = keeping(PGW_SQUARED_ERROR, KEPT, 0.2, KEPT, false);

    options.gradients = squared_error;
    options.gradients_context = &data;
    memset(&seen, 0, sizeof seen);

    trained run = trained_on(&data, options);
    pgw_view_options rows = {.mask = seen.rows[1], .mask_rows = ROWS};
    pgw_dataset *view;
    pgw_model *model;

    options = options_for(PGW_SQUARED_ERROR, KEPT, 4);
    options.base_score = 0;
    ASSERT_OK(pgw_dataset_view(run.dataset, &rows, &view, &test_error));
    ASSERT_OK(pgw_train(view, &options, &model, &test_error));

    float *sampled = predictions(run.model, run.dataset, true);
    float *viewed = predictions(model, run.dataset, true);

    for (uint32_t row = 0; row < ROWS; row++)
        ASSERT(fabsf(sampled[row] - viewed[row]) < 1e-5F, "row %u", row);
    free(sampled);
    free(viewed);
    pgw_model_close(model);
    pgw_dataset_close(view);
    trained_close(&run);
    matrix_free(&data);
}
END_TEST

/* A root's hessian counts its rows, by their weights. Powers of two change no digit of a label. */
START_TEST(a_sample_by_gradient_stands_for_all_rows_in_any_unit)
{
    matrix data = mixed_data(ROWS, 8, PGW_SQUARED_ERROR, false, 1);
    pgw_train_options options = keeping(PGW_SQUARED_ERROR, 20, 0.25, 4, true);
    trained run = trained_on(&data, options);
    float *plain = predictions(run.model, run.dataset, true);

    for (const pgw_tree *tree; (tree = trained_next_tree(&run));)
        ck_assert_double_eq_tol(tree->nodes->hessian / ROWS, 1, 0.06);
    trained_close(&run);
    for (uint32_t row = 0; row < ROWS; row++)
        data.labels[row] *= 0x1p-20F;

    float *small = margins_after(&data, options, 20);

    for (uint32_t row = 0; row < ROWS; row++)
        ASSERT(small[row] == plain[row] * 0x1p-20F, "row %u", row);
    free(plain);
    free(small);
    matrix_free(&data);
}
END_TEST

static struct {
    pgw_engine *engine;
    pgw_round rounds[64];
    pgw_stats stats[64];
    double scores[64];
} history;

static void note_round(void *context, const pgw_round *round)
{
    (void)context;
    history.rounds[round->index] = *round;
    history.scores[round->index] = round->metric_count ? round->metrics[0].value : 0;
    pgw_engine_stats(history.engine, &history.stats[round->index]);
}

/* Sample and held-out rows fit the budget together, and the table is far too large. */
START_TEST(the_table_is_left_alone_between_draws)
{
    matrix data = mixed_data(300000, 140, PGW_LOGISTIC, false, 1);
    pgw_train_options options = keeping(PGW_LOGISTIC, 40, 0.03, 5, _i);
    pgw_dataset *whole, *kept;
    pgw_model *model;
    pgw_metric metrics[PGW_METRICS_MAX];
    uint32_t count, passes = 0;

    write_cache(&data, "cache", 4096, 0);
    matrix_free(&data);
    history.engine = engine_with((pgw_engine_options){16 * MIB, .threads = 2});
    ASSERT_OK(pgw_dataset_open(history.engine, "cache", &whole, &test_error));
    ASSERT_OK(
        pgw_dataset_view(whole, &(pgw_view_options){.share = 0.02}, &options.valid, &test_error));
    ASSERT_OK(pgw_dataset_view(whole, &(pgw_view_options){.share = 0.02, .complement = true}, &kept,
                               &test_error));
    options.eta = 0.1;
    options.on_round = note_round;
    ASSERT_OK(pgw_train(kept, &options, &model, &test_error));
    for (uint32_t i = 0; i < options.rounds; i++) {
        const pgw_stats *now = &history.stats[i];

        passes += history.rounds[i].passes;
        ck_assert_double_eq_tol(history.rounds[i].sample_rows / (0.03 * 294000), 1, 0.15);
        ck_assert_int_eq(history.rounds[i].passes > 0, i % 5 == 0);
        ck_assert_uint_eq(now->samples, 2 + i / 5);
        /* A draw may push out the copy of the held-out rows, and may still be writing as it
         * ends. */
        ck_assert_uint_lt(now->bytes_read - history.stats[i - i % 5].bytes_read,
                          history.stats[0].bin_bytes_read / 25);
        if (i % 5 > 1)
            ck_assert_uint_eq(now->bytes_written, now[-1].bytes_written);
    }
    /* The first two thresholds cannot be guessed. */
    ck_assert_uint_le(passes, 8 + 3 * _i);
    ASSERT_OK(pgw_evaluate(model, options.valid, NULL, metrics, &count, &test_error));
    ck_assert_double_eq(history.scores[39], metrics[0].value);
    pgw_model_close(model);
    pgw_dataset_close(options.valid);
    pgw_dataset_close(kept);
    pgw_dataset_close(whole);
    test_engine_close(history.engine);
}
END_TEST

START_TEST(a_sample_beyond_the_budget_is_paged)
{
    matrix data = mixed_data(150000, 60, PGW_LOGISTIC, true, 1);
    pgw_train_options options = keeping(PGW_LOGISTIC, 10, 0.6, 3, _i);

    write_cache(&data, "cache", 2048, 0);
    matrix_free(&data);

    outcome roomy = train_cache("cache", options, (pgw_engine_options){PLENTY, .threads = 2});
    outcome tight = train_cache(
        "cache", options, (pgw_engine_options){least_budget("cache", options, 2), .threads = 2});

    ck_assert_uint_eq(tight.file_hash, roomy.file_hash);
    ck_assert_uint_eq(roomy.bytes_written, 0);
    ck_assert_uint_gt(tight.bytes_written, 4 * 90000 * 30);
}
END_TEST

static useconds_t delay; /* of the next read */

/* NOLINTBEGIN */
ssize_t __real_pread64(int fd, void *bytes, size_t size, off_t offset);
ssize_t __wrap_pread64(int fd, void *bytes, size_t size, off_t offset);

ssize_t __wrap_pread64(int fd, void *bytes, size_t size, off_t offset)
{
    usleep(__atomic_exchange_n(&delay, 0, __ATOMIC_RELAXED));
    return __real_pread64(fd, bytes, size, offset);
}
/* NOLINTEND */

/* Each later round waits longer for the disk than the first took in all, however slow the machine.
 */
static void slow_down(void *first_seconds, const pgw_round *round)
{
    if (round->index == 0)
        *(double *)first_seconds = round->seconds;
    __atomic_store_n(&delay, (useconds_t)(1e5 + 3e6 * *(double *)first_seconds), __ATOMIC_RELAXED);
}

static void count_advice(void *count, pgw_level level, const char *message)
{
    *(int *)count += level == PGW_LEVEL_INFO && strstr(message, "`subsample` auto");
}

static int advice_under(uint64_t budget, double subsample)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 3, 1);
    pgw_engine *engine;
    pgw_dataset *dataset;
    pgw_model *model;
    int count = 0;

    options.subsample = subsample;
    options.on_round = slow_down;
    options.context = &(double){0};
    ASSERT_OK(pgw_engine_open(&(pgw_engine_options){budget, 2, PGW_IO_THREADS, .scratch_dir = ".",
                                                    .log = count_advice, .context = &count},
                              &engine, &test_error));
    ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));
    pgw_model_close(model);
    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
    delay = 0;
    return count;
}

START_TEST(auto_samples_a_large_table_and_takes_all_of_a_small_one)
{
    uint32_t rows = _i ? 2000000 : 100000;
    matrix data = matrix_create(rows, 1, false);
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 6, 2);
    pgw_engine_options machine = {PLENTY, .threads = 2};
    uint64_t seed = 1;

    for (uint32_t row = 0; row < rows; row++)
        data.labels[row] = (data.values[row] = (float)(row % 7)) + (float)test_uniform(&seed);
    write_cache(&data, "cache", 0, 0);
    matrix_free(&data);

    outcome exact = train_cache("cache", options, machine);

    options.subsample = PGW_SUBSAMPLE_AUTO;

    outcome chosen = train_cache("cache", options, machine);

    ck_assert_int_eq(chosen.file_hash != exact.file_hash, _i);
    ck_assert_uint_eq(chosen.passes_min, _i ? 0 : 2);

    /* Only an exact run that keeps waiting for the disk hears of it, and only once. */
    ck_assert_int_eq(advice_under(8 * MIB, 1), _i);
    ck_assert_int_eq(advice_under(8 * MIB, 0.9), 0);
    ck_assert_int_eq(advice_under(PLENTY, 1), 0);
}
END_TEST

/* Each view has a file, and each model one for each part of its sample, most on every disk. */
START_TEST(many_models_keep_within_the_descriptors)
{
    enum {
        MODELS = 40
    };
    matrix data = mixed_data(2000, 8, PGW_SQUARED_ERROR, true, 1);
    pgw_engine *engine = test_engine(PLENTY);
    const char *disks[] = {_i ? "disk" : NULL, NULL};
    pgw_dataset *datasets[MODELS];
    pgw_train_options options[MODELS];
    pgw_model *models[MODELS];
    struct rlimit usual;

    ck_assert_int_eq(mkdir("disk", 0777), 0);

    pgw_dataset *table =
        matrix_build(&data, engine, "cache", (pgw_build_options){.disks = disks}, 0);

    matrix_free(&data);
    ck_assert_uint_eq(pgw_dataset_info(table)->disks, 1 + _i);
    getrlimit(RLIMIT_NOFILE, &usual);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){96, usual.rlim_max}), 0);
    for (uint32_t i = 0; i < MODELS; i++) {
        pgw_view_options fold = {.folds = MODELS, .fold = i, .complement = true};

        ASSERT_OK(pgw_dataset_view(table, &fold, &datasets[i], &test_error));
        options[i] = options_for(PGW_SQUARED_ERROR, 3, 2);
        options[i].subsample = 0.5;
        options[i].subsample_freq = 2;
        options[i].sampling_method = "gradient_based";
    }
    ASSERT_OK(pgw_train_many(MODELS, datasets, options, models, &test_error));
    setrlimit(RLIMIT_NOFILE, &usual);
    for (uint32_t i = 0; i < MODELS; i++) {
        pgw_model_close(models[i]);
        pgw_dataset_close(datasets[i]);
    }
    pgw_dataset_close(table);
    test_engine_close(engine);
}
END_TEST

START_TEST(only_trees_that_a_draw_needs_are_kept_for_it)
{
    matrix data = mixed_data(2000, 8, PGW_SQUARED_ERROR, false, 1);
    pgw_train_options options = keeping(PGW_SQUARED_ERROR, 100000, 0.5, 100000, false);

    write_cache(&data, "cache", 0, 0);
    matrix_free(&data);
    ck_assert_uint_lt(least_budget("cache", options, 1), 8 * MIB);
    options.rounds++;
    ck_assert_uint_gt(least_budget("cache", options, 1), 100 * MIB);
    ck_assert_ptr_nonnull(strstr(test_error.message, "a lower `subsample_freq`"));
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, many_models_keep_within_the_descriptors, 0, 2);
    tcase_add_loop_test(tests, rounds_between_draws_see_the_same_rows_with_fresh_margins, 0, 2);
    tcase_add_test(tests, a_uniform_sample_grows_the_trees_of_a_view_of_its_rows);
    tcase_add_test(tests, a_sample_by_gradient_stands_for_all_rows_in_any_unit);
    tcase_add_loop_test(tests, the_table_is_left_alone_between_draws, 0, 2);
    tcase_add_loop_test(tests, a_sample_beyond_the_budget_is_paged, 0, 2);
    tcase_add_test(tests, only_trees_that_a_draw_needs_are_kept_for_it);
    tcase_add_loop_test(tests, auto_samples_a_large_table_and_takes_all_of_a_small_one, 0, 2);
}
