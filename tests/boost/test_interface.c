/* The booster with callers of other releases, and with datasets that lack or add something. */
#include "boost/fixtures.h"

#include <stdlib.h>

#define ROWS 2000
#define FEATURES 8

/* A struct as a later release has it. */
#define LONGER(type)                                                                               \
    struct {                                                                                       \
        type known;                                                                                \
        uint64_t added;                                                                            \
    }

static matrix data;
static trained base;
static pgw_train_options options;

static void set_up(void)
{
    data = mixed_data(ROWS, FEATURES, PGW_SQUARED_ERROR, false, 1);
    options = options_for(PGW_SQUARED_ERROR, 5, 5);
    base = trained_on(&data, options);
}

static void tear_down(void)
{
    trained_close(&base);
    matrix_free(&data);
}

static pgw_dataset *build(const matrix *table, pgw_build_options how)
{
    how.max_bin = how.max_bin ? how.max_bin : 32;
    how.page_rows = 700;
    return matrix_build(table, base.engine, NULL, how, 0);
}

/* Whether a model on a dataset predicts what the base model does on `raw`. */
static bool predicts_alike(const pgw_model *model, pgw_dataset *dataset, pgw_dataset *raw)
{
    float *found = predictions(model, dataset, true);
    float *wanted = predictions(base.model, raw, true);
    bool alike = true;

    for (uint32_t row = 0; row < ROWS; row++)
        alike &= found[row] == wanted[row];
    free(found);
    free(wanted);
    return alike;
}

static pgw_dataset *with_field(pgw_field field, uint64_t rows)
{
    pgw_writer *writer;
    pgw_dataset *amended;

    ASSERT_OK(pgw_writer_amend(base.dataset, NULL, &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &(pgw_batch){rows, .fields = &field, .field_count = 1},
                              &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &amended, &test_error));
    pgw_writer_close(writer);
    return amended;
}

START_TEST(an_older_caller_gets_the_defaults_that_it_lacks)
{
    const size_t size = offsetof(pgw_train_options, eta);
    pgw_train_options *older = malloc(size);
    pgw_model *model;

    ck_assert_ptr_nonnull(older);
    pgw_train_defaults_sized(older, size);
    ASSERT_OK(pgw_train_check_sized(older, size, &test_error));
    memcpy(older, &options, size);
    ASSERT_OK(pgw_train_sized(base.dataset, older, size, &model, &test_error));
    ck_assert(predicts_alike(model, base.dataset, base.dataset));
    pgw_model_close(model);
    free(older);
}

START_TEST(a_newer_caller_may_set_only_what_the_library_has)
{
    LONGER(pgw_train_options) newer = {.added = 1};
    pgw_model *model;

    pgw_train_defaults_sized(&newer.known, sizeof newer);
    newer.known.rounds = options.rounds;
    newer.known.max_depth = options.max_depth;
    ASSERT_OK(pgw_train_sized(base.dataset, &newer.known, sizeof newer, &model, &test_error));
    ck_assert(predicts_alike(model, base.dataset, base.dataset));
    pgw_model_close(model);

    newer.added = 1;
    ASSERT_FAILS(pgw_train_check_sized(&newer.known, sizeof newer, &test_error), PGW_ERR_ARGUMENT,
                 "an option is set that Pagewood");
    ASSERT_FAILS(pgw_train_sized(base.dataset, &newer.known, sizeof newer, &model, &test_error),
                 PGW_ERR_ARGUMENT, "an option is set that Pagewood");
}

START_TEST(reserved_members_must_be_zero)
{
    pgw_field field = {"feature_weights", .reserved[2] = 1};
    pgw_collective table = {.reserved[7] = 1};
    pgw_writer *writer;
    pgw_engine *engine;

    ASSERT_OK(pgw_writer_amend(base.dataset, NULL, &writer, &test_error));
    ASSERT_FAILS(
        pgw_writer_push(writer, &(pgw_batch){.fields = &field, .field_count = 1}, &test_error),
        PGW_ERR_ARGUMENT, "an option is set that Pagewood");
    pgw_writer_close(writer);
    ASSERT_FAILS(pgw_engine_open(&(pgw_engine_options){.collective = &table}, &engine, &test_error),
                 PGW_ERR_ARGUMENT, "an option is set that Pagewood");
}

static uint64_t rows_without_context;

static pgw_status count_rows(void *context, uint64_t base_row, uint32_t rows, const float *values,
                             pgw_error *error)
{
    (void)base_row;
    (void)values;
    (void)error;
    *(context ? (uint64_t *)context : &rows_without_context) += rows;
    return PGW_OK;
}

START_TEST(the_options_of_prediction_can_grow)
{
    uint64_t rows = 0;
    LONGER(pgw_predict_options) given = {.known = {.on_rows = count_rows, .context = &rows}};

    ASSERT_OK(pgw_predict_sized(base.model, base.dataset, &given.known,
                                offsetof(pgw_predict_options, context), &test_error));
    ASSERT_OK(pgw_predict_sized(base.model, base.dataset, &given.known, sizeof given, &test_error));
    ck_assert_uint_eq(rows_without_context, ROWS);
    ck_assert_uint_eq(rows, ROWS);
    given.added = 1;
    ASSERT_FAILS(
        pgw_predict_sized(base.model, base.dataset, &given.known, sizeof given, &test_error),
        PGW_ERR_ARGUMENT, "an option is set");
}

static void select_first_row(void *context, uint32_t page, uint32_t *targets)
{
    (void)context;
    (void)page;
    for (uint32_t row = 0; row < pgw_dataset_info(base.dataset)->page_rows_max; row++)
        targets[row] = row ? PGW_NONE : 0;
}

static void tell_context(void *context, uint32_t page, const uint32_t *rows, uint32_t count,
                         pgw_pair *pairs)
{
    (void)page;
    (void)rows;
    for (uint32_t i = 0; i < count; i++)
        pairs[i] = (pgw_pair){context ? 10 : 1, 1};
}

START_TEST(a_histogram_job_can_grow)
{
    pgw_pair slots[33] = {{0}};
    pgw_pair *sums = slots;
    LONGER(pgw_histogram_job)
    job = {.known = {0, 1, NULL, 1, &sums, select_first_row, tell_context, slots}};
    pgw_histogrammer *kernel;
    pgw_iter *iter;
    pgw_window window;

    ASSERT_OK(pgw_histogrammer_create(base.dataset, 0, &kernel, &test_error));
    ASSERT_OK(pgw_iter_open(base.dataset, &(pgw_iter_options){.kind = PGW_KIND_GHIST}, &iter,
                            &test_error));
    ASSERT_OK(pgw_iter_next_window(iter, 1, &window, &test_error));
    ASSERT_OK(pgw_histogram_add_sized(kernel, &window, &job.known,
                                      offsetof(pgw_histogram_job, context), &test_error));
    ASSERT_OK(pgw_histogram_add_sized(kernel, &window, &job.known, sizeof job, &test_error));
    ck_assert_int_eq(slots[pgw_page_bin(window.pages[0], 0, 0)].grad, 11);
    job.added = 1;
    ASSERT_FAILS(pgw_histogram_add_sized(kernel, &window, &job.known, sizeof job, &test_error),
                 PGW_ERR_ARGUMENT, "an option is set");
    pgw_iter_close(iter);
    pgw_histogrammer_close(kernel);
}

START_TEST(bins_of_either_kind_predict_as_raw_values_do)
{
    pgw_kind kind = _i ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;
    matrix other = mixed_data(ROWS, FEATURES, PGW_SQUARED_ERROR, false, 2);
    pgw_dataset *raw = build(&other, (pgw_build_options){.raw_only = true});
    pgw_dataset *binned =
        build(&other, (pgw_build_options){.reference = base.dataset, .kind = kind, .no_raw = true});
    const pgw_info *info = pgw_dataset_info(binned);

    ck_assert(predicts_alike(base.model, binned, raw));
    for (pgw_kind held = PGW_KIND_SPARSE; held <= PGW_KIND_ELLPACK; held++)
        ck_assert_int_eq(info->memory_bytes[held] > 0, held == kind);
    pgw_dataset_close(binned);
    pgw_dataset_close(raw);
    matrix_free(&other);
}

START_TEST(bins_that_a_threshold_divides_are_refused)
{
    pgw_dataset *coarse = build(&data, (pgw_build_options){.max_bin = 3, .no_raw = true});

    ASSERT_FAILS(
        pgw_predict(base.model, coarse, &(pgw_predict_options){.on_rows = count_rows}, &test_error),
        PGW_ERR_INPUT, "has no raw pages, and the model splits feature");
    ck_assert_uint_eq(rows_without_context, 0);
    pgw_dataset_close(coarse);
}

START_TEST(training_makes_the_pages_that_it_needs)
{
    pgw_build_options how = {.kind = PGW_KIND_ELLPACK, .no_raw = true};
    pgw_dataset *dataset = build(&data, how);
    pgw_model *model;

    how.reference = dataset;
    options.valid = build(&data, how);
    ASSERT_OK(pgw_train(dataset, &options, &model, &test_error));
    ck_assert(predicts_alike(model, dataset, base.dataset));
    pgw_model_close(model);
    pgw_dataset_close(options.valid);
    pgw_dataset_close(dataset);
}

START_TEST(the_feature_weights_of_the_dataset_are_the_default)
{
    const float weights[FEATURES] = {0, 1};
    const float equal[FEATURES] = {1, 1, 1, 1, 1, 1, 1, 1};
    pgw_dataset *weighted =
        with_field((pgw_field){"feature_weights", weights, .count = FEATURES}, 0);
    pgw_model *model;

    options.feature_weights = equal;
    ASSERT_OK(pgw_train(weighted, &options, &model, &test_error));
    ck_assert(predicts_alike(model, weighted, base.dataset));
    pgw_model_close(model);

    options.feature_weights = NULL;
    options.colsample_bytree = 1.0 / FEATURES;
    pgw_model_close(base.model);
    ASSERT_OK(pgw_train(weighted, &options, &base.model, &test_error));
    for (const pgw_tree *tree; (tree = trained_next_tree(&base));)
        ck_assert_uint_eq(tree->nodes[0].feature, 1);
    pgw_dataset_close(weighted);
}

START_TEST(several_targets_are_refused)
{
    pgw_field field = {"label", &(float){1}, ROWS, 2, .strides = (int64_t[]){0, 0}};
    pgw_dataset *dataset = with_field(field, ROWS);
    pgw_model *model;

    ASSERT_FAILS(pgw_train(dataset, &options, &model, &test_error), PGW_ERR_INPUT,
                 "the training set has several targets");
    options.valid = dataset;
    ASSERT_FAILS(pgw_train(base.dataset, &options, &model, &test_error), PGW_ERR_INPUT,
                 "the validation set has");
    pgw_dataset_close(dataset);
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, an_older_caller_gets_the_defaults_that_it_lacks);
    tcase_add_test(tests, a_newer_caller_may_set_only_what_the_library_has);
    tcase_add_test(tests, reserved_members_must_be_zero);
    tcase_add_test(tests, the_options_of_prediction_can_grow);
    tcase_add_test(tests, a_histogram_job_can_grow);
    tcase_add_loop_test(tests, bins_of_either_kind_predict_as_raw_values_do, 0, 2);
    tcase_add_test(tests, bins_that_a_threshold_divides_are_refused);
    tcase_add_test(tests, training_makes_the_pages_that_it_needs);
    tcase_add_test(tests, the_feature_weights_of_the_dataset_are_the_default);
    tcase_add_test(tests, several_targets_are_refused);
}
