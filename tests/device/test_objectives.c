/*
 * Every objective, base margins and the caller's own gradients: one model on every
 * machine, and clear refusals. tests/peer compares their gradients with XGBoost's.
 */
#include "boost/fixtures.h"
#include "device/device.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    ROWS = 900,
    FEATURES = 8,
    PAGE_ROWS = 128,
    DEPTH = 3,
    ROUNDS = 3
};

/* The metadata that a table has beside its labels and weights. */
enum {
    GROUPS = 1,
    BOUNDS = 2,
    MARGINS = 4,
};

static struct {
    matrix data;
    unsigned has;
    uint32_t outputs;
    uint64_t *qids;
    float *lower;
    float *upper;
    float *margins;
    uint8_t *mask; /* leaves out whole groups, and a page */
} table;

/* What the caller's objective has seen, and one value that it is to give row 700 in round 1. */
static struct caller {
    pthread_t thread;
    uint32_t round;
    uint64_t next_row;
    uint64_t rows;
    const float *spoiler; /* a gradient and a hessian */
    pgw_status status;
} caller;

/* Squared error, on labels that each output takes with a factor of its own. */
static pgw_status own_gradients(void *context, const pgw_gradient_task *task, pgw_error *error)
{
    struct caller *self = context;
    const pgw_page *page = task->page;

    ASSERT(pthread_equal(self->thread, pthread_self()), "called on another thread");
    ASSERT(task->round != self->round || page->base_row >= self->next_row, "pages out of order");
    ASSERT(!page->groups.count == !(table.has & GROUPS) &&
               !page->base_margins == !(table.has & MARGINS),
           "metadata is missing");
    self->round = task->round;
    self->next_row = page->base_row + page->rows;
    self->rows += page->rows;
    for (size_t output = 0; output < task->outputs; output++) {
        for (uint32_t row = 0; row < page->rows; row++) {
            size_t at = output * task->stride + row;
            float miss = task->margins[at] - page->labels[row] / (float)(output + 1);
            bool spoilt = self->spoiler && task->round == 1 && page->base_row + row == 700;

            task->gradients[at] = spoilt ? self->spoiler[0] : miss * page->weights[row];
            task->hessians[at] = spoilt ? self->spoiler[1] : page->weights[row];
            if (!pgw_is_selected(page->selected, row))
                task->gradients[at] = task->hessians[at] = NAN;
        }
    }
    return self->status == PGW_OK ? PGW_OK : PGW_FAIL(error, self->status, "no gradients today");
}

typedef struct recipe {
    test_objective objective;
    unsigned has;
    uint32_t extra_passes;
    const char *variant;  /* a distribution, or a way to make pairs */
    uint32_t own_outputs; /* unless 0, the objective is the caller's */
    double bound;
} recipe;

enum {
    COUNTS,
    NDCG,
    TIMES,
    OWN,
    OWN_BOUNDED,
    PAIRWISE,
    PERCENTILES,
    ABSOLUTE,
    AMOUNTS,
    PRECISION,
    CLASSES_FROM_MARGINS
};

static const recipe recipes[] = {
    [COUNTS] = {PGW_POISSON, MARGINS, 1},
    [NDCG] = {PGW_RANK_NDCG, GROUPS, 0, "topk"},
    [TIMES] = {PGW_AFT, BOUNDS, 0, "normal"},
    [OWN] = {PGW_SQUARED_ERROR, 0, 1, .own_outputs = 1},
    [OWN_BOUNDED] = {PGW_SQUARED_ERROR, GROUPS | MARGINS, 0, .own_outputs = 2, .bound = 1000},
    [PAIRWISE] = {PGW_RANK_PAIRWISE, GROUPS | MARGINS, 1, "mean"},
    [PERCENTILES] = {PGW_QUANTILE_ERROR, 0, 1},
    [ABSOLUTE] = {PGW_ABSOLUTE_ERROR, 0, 1},
    [AMOUNTS] = {PGW_TWEEDIE, MARGINS, 1},
    [PRECISION] = {PGW_RANK_MAP, GROUPS, 0, "topk"},
    [CLASSES_FROM_MARGINS] = {PGW_SOFTPROB, MARGINS},
    {PGW_AFT, BOUNDS | MARGINS, 0, "extreme"},
    {PGW_AFT, 0, 0, "logistic"},
    {PGW_LOGISTIC},
    {PGW_SQUARED_ERROR, MARGINS},
    {PGW_QUANTILE_ERROR, MARGINS, 1},
    {PGW_PSEUDO_HUBER},
    {PGW_SQUARED_LOG_ERROR, 0, 1},
    {PGW_GAMMA, 0, 1},
    {PGW_LOGISTIC_REGRESSION},
    {PGW_LOGIT_RAW},
    {PGW_SOFTMAX},
};

#define RECIPES ((int)(sizeof recipes / sizeof *recipes))

static void fill_row(const recipe *dish, uint32_t row, uint64_t *seed)
{
    float *label = &table.data.labels[row];
    float time = expf(*label / 2);

    if (dish->objective == PGW_POISSON || dish->objective == PGW_TWEEDIE ||
        is_ranking(dish->objective))
        *label = fminf(floorf(time), dish->objective == PGW_RANK_MAP ? 1 : 4);
    if (dish->objective == PGW_AFT || dish->objective == PGW_GAMMA ||
        dish->objective == PGW_SQUARED_LOG_ERROR)
        *label = time;
    table.lower[row] = row % 4 == 1 ? 0 : time;
    table.upper[row] = row % 4 == 2 ? INFINITY : row % 4 == 3 ? 2 * time : time;
    for (size_t output = 0; output < table.outputs; output++)
        table.margins[(size_t)row * table.outputs + output] = test_normal(seed);
}

/* The first group has 20 rows and the second is larger than a page; some later ones have one. */
static pgw_train_options begin(const recipe *dish, uint32_t rows)
{
    pgw_train_options options = options_for(dish->objective, ROUNDS, DEPTH);
    pgw_task task = objective_of(dish->objective)->task;
    test_objective labels = task == PGW_BINARY       ? PGW_LOGISTIC
                            : task == PGW_MULTICLASS ? PGW_SOFTPROB
                                                     : PGW_SQUARED_ERROR;
    uint64_t seed = 2;

    table.data = mixed_data(rows, FEATURES, labels, true, 1);
    table.has = dish->has;
    table.outputs =
        task == PGW_MULTICLASS || options.quantile_alpha ? CLASSES : MAX(dish->own_outputs, 1);
    table.qids = zeroed(rows, sizeof(uint64_t));
    table.lower = zeroed(rows, sizeof(float));
    table.upper = zeroed(rows, sizeof(float));
    table.margins = zeroed((size_t)rows * table.outputs, sizeof(float));
    table.mask = zeroed(rows, 1);
    for (uint32_t row = 0, first = 0; row < rows; row++) {
        if (row == 20 || row == 220 || (row > 220 && test_uniform(&seed) < 0.15))
            first = row;
        table.qids[row] = first;
        table.mask[row] = first % 3 != 1 && (first < 400 || first > 690);
        if (dish->has & GROUPS)
            table.data.weights[row] = table.data.weights[first];
        fill_row(dish, row, &seed);
    }

    if (task == PGW_BINARY)
        options.scale_pos_weight = 2.5;
    if (dish->objective == PGW_PSEUDO_HUBER)
        options.huber_slope = 1.7;
    if (dish->objective == PGW_TWEEDIE)
        options.tweedie_variance_power = 1.3;
    if (dish->objective == PGW_AFT)
        options.aft_loss_distribution = dish->variant;
    if (is_ranking(dish->objective))
        options.lambdarank_pair_method = dish->variant;
    options.gradients = dish->own_outputs ? own_gradients : NULL;
    options.gradients_context = &caller;
    options.gradient_bound = dish->bound;
    options.num_class = dish->own_outputs;
    options.min_child_weight = 0.1;
    return options;
}

static void end(void)
{
    matrix_free(&table.data);
    free(table.qids);
    free(table.lower);
    free(table.upper);
    free(table.margins);
    free(table.mask);
}

static void push(pgw_writer *writer, size_t first, uint64_t rows)
{
    pgw_field fields[4];
    pgw_batch batch = {rows,
                       FEATURES,
                       table.data.values + first * FEATURES,
                       .labels = table.data.labels + first,
                       .weights = table.data.weights + first,
                       .fields = fields};

    if (table.has & GROUPS)
        fields[batch.field_count++] = (pgw_field){"qid", table.qids + first, .count = rows};
    if (table.has & BOUNDS) {
        fields[batch.field_count++] =
            (pgw_field){"label_lower_bound", table.lower + first, .count = rows};
        fields[batch.field_count++] =
            (pgw_field){"label_upper_bound", table.upper + first, .count = rows};
        batch.labels = NULL;
    }
    if (table.has & MARGINS)
        fields[batch.field_count++] = (pgw_field){
            "base_margin", table.margins + first * table.outputs, rows, .width = table.outputs};
    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
}

/* In batches of `batch_rows`, of the rows that `mask` has, unless that is NULL. */
static pgw_dataset *build(pgw_engine *engine, const char *path, pgw_build_options options,
                          uint32_t batch_rows, const uint8_t *mask)
{
    pgw_writer *writer;
    pgw_dataset *dataset;

    options.max_bin = options.reference ? 0 : 16;
    ASSERT_OK(pgw_writer_open(engine, path, &options, &writer, &test_error));
    for (uint32_t row = 0; row < table.data.rows; row += batch_rows)
        if (pgw_is_selected(mask, row))
            push(writer, row, MIN(batch_rows, table.data.rows - row));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    return dataset;
}

static pgw_dataset *build_paged(pgw_engine *engine, const char *path)
{
    return build(engine, path, (pgw_build_options){.page_rows = PAGE_ROWS}, 8, NULL);
}

static pgw_dataset *view_of(pgw_dataset *dataset)
{
    pgw_view_options options = {.mask = table.mask, .mask_rows = table.data.rows};
    pgw_dataset *view;

    ASSERT_OK(pgw_dataset_view(dataset, &options, &view, &test_error));
    return view;
}

static pgw_round last_round;
static pgw_metric last_metric;

static void note_round(void *context, const pgw_round *round)
{
    (void)context;
    last_round = *round;
    if (round->metric_count)
        last_metric = round->metrics[round->metric_count - 1];
}

static pgw_status train(pgw_dataset *dataset, pgw_train_options options, pgw_model **model)
{
    caller.thread = pthread_self();
    caller.round = UINT32_MAX;
    caller.rows = 0;
    options.on_round = note_round;
    return pgw_train(dataset, &options, model, &test_error);
}

/* Leaves the model in model.json, and hashes that. */
static uint64_t model_of(pgw_dataset *dataset, pgw_train_options options)
{
    pgw_model *model;
    size_t length;

    ASSERT_OK(train(dataset, options, &model));
    ASSERT_OK(pgw_model_save(model, "model.json", &test_error));
    pgw_model_close(model);

    char *file = test_read_file("model.json", &length);
    uint64_t hash = pgw_hash(file, length, 0);

    ck_assert_ptr_nonnull(strstr(file, "\"left_children\":[1,3,5"));
    free(file);
    return hash;
}

static pgw_train_options resuming(pgw_train_options options)
{
    options.path = "model.json";
    options.resume = true;
    return options;
}

static pgw_train_options shorter(pgw_train_options options)
{
    options.rounds--;
    return options;
}

START_TEST(every_machine_gives_one_model)
{
    const recipe *dish = &recipes[_i];
    pgw_train_options options = begin(dish, ROWS);
    pgw_engine *plain =
        engine_with((pgw_engine_options){PLENTY, .threads = 1, .isa = PGW_ISA_PLAIN});
    pgw_engine *small = test_engine(2 * MIB);
    pgw_engine *device = test_device_engine(PLENTY, 2 * MIB);
    pgw_dataset *whole = build(plain, NULL, (pgw_build_options){0}, ROWS, NULL);
    pgw_dataset *paged, *remote;

    pgw_dataset_close(build_paged(plain, "cache"));
    ASSERT_OK(pgw_dataset_open(small, "cache", &paged, &test_error));
    ASSERT_OK(pgw_dataset_open(device, "cache", &remote, &test_error));

    /* Without a sample; with one small enough to be copied; with one by gradient; and both kept. */
    for (int sample = 0; sample < 5; sample++) {
        options.subsample = (double[]){1, 0.24, 0.6, 0.6, 0.6}[sample];
        options.sampling_method = sample == 2 || sample == 4 ? "gradient_based" : "uniform";
        options.subsample_freq = sample < 3 ? 1 : 2;
        options.rounds = sample < 4 ? ROUNDS : 8;

        uint64_t expected = model_of(whole, options);

        if (sample == 0)
            ck_assert_uint_eq(last_round.passes, DEPTH + dish->extra_passes);
        ck_assert_uint_eq(model_of(paged, options), expected);
        if (sample < 3)
            ck_assert_uint_eq(caller.rows, options.gradients ? ROUNDS * ROWS : 0);
        else
            ck_assert_uint_eq(model_of(remote, options), expected);
        model_of(sample ? whole : remote, shorter(options));
        ck_assert_uint_eq(model_of(sample == 1 ? paged : remote, resuming(options)), expected);
    }
    pgw_dataset_close(whole);
    pgw_dataset_close(paged);
    pgw_dataset_close(remote);
    test_engine_close(plain);
    test_engine_close(small);
    test_device_engine_close(device);
    end();
}

START_TEST(gradients_spill_under_the_least_budget)
{
    uint32_t rows = 150000;
    pgw_train_options options = shorter(begin(&recipes[_i], rows));
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *dataset =
        build(engine, "cache", (pgw_build_options){.page_rows = 2000}, rows, NULL);

    options.lambdarank_num_pair_per_sample = _i == NDCG ? 2 : 0;

    uint64_t expected = model_of(dataset, options);

    pgw_dataset_close(dataset);
    test_engine_close(engine);

    outcome tight = train_cache(
        "cache", options, (pgw_engine_options){least_budget("cache", options, 2), .threads = 2});

    ck_assert_uint_eq(tight.file_hash, expected);
    ck_assert_uint_gt(tight.bytes_written, rows * sizeof(float));
    end();
}

/* The rows that it leaves out have what no objective could take, or what would change the scales.
 */
START_TEST(a_view_gives_the_model_of_its_copy)
{
    pgw_train_options options = begin(&recipes[_i], ROWS);
    pgw_engine *engines[] = {test_engine(PLENTY), test_device_engine(PLENTY, PLENTY)};

    for (uint32_t row = 0; row < ROWS; row++)
        if (!table.mask[row])
            table.data.labels[row] = table.lower[row] = table.margins[(size_t)row * table.outputs] =
                -1e30F;
    for (int i = 0; i < 2; i++) {
        pgw_dataset *dataset = build_paged(engines[i], NULL);
        pgw_dataset *view = view_of(dataset);
        pgw_dataset *copy =
            build(engines[0], NULL, (pgw_build_options){.reference = dataset}, 1, table.mask);

        ck_assert_uint_eq(model_of(view, options), model_of(copy, options));
        pgw_dataset_close(copy);
        pgw_dataset_close(view);
        pgw_dataset_close(dataset);
    }
    test_engine_close(engines[0]);
    test_device_engine_close(engines[1]);
    end();
}

START_TEST(objectives_share_passes_and_train_on)
{
    static const char *const names[] = {"count:poisson", "rank:ndcg", "rank:pairwise",
                                        "reg:squarederror"};
    pgw_train_options first = begin(&recipes[PAIRWISE], ROWS);
    pgw_engine *engine = _i ? test_device_engine(PLENTY, PLENTY) : test_engine(PLENTY);
    pgw_dataset *dataset = build_paged(engine, NULL);
    pgw_dataset *datasets[] = {dataset, dataset, dataset, dataset};
    pgw_train_options options[4];
    pgw_model *together[4];

    for (int i = 0; i < 4; i++) {
        options[i] = i == 2 ? first : options_for(PGW_POISSON, ROUNDS, DEPTH);
        options[i].objective = names[i];
    }
    options[3].gradients = own_gradients;
    options[3].gradients_context = &caller;
    caller = (struct caller){pthread_self(), .round = UINT32_MAX};
    ASSERT_OK(pgw_train_many(4, datasets, options, together, &test_error));
    for (int i = 0; i < 4; i++) {
        pgw_model *initial, *model;

        ASSERT_OK(train(dataset, shorter(options[i]), &initial));
        options[i].init_model = initial;
        options[i].rounds = 1;
        ASSERT_OK(train(dataset, options[i], &model));
        ck_assert_uint_eq(model->digest, together[i]->digest);
        pgw_model_close(model);
        pgw_model_close(initial);
        pgw_model_close(together[i]);
    }
    pgw_dataset_close(dataset);
    _i ? test_device_engine_close(engine) : test_engine_close(engine);
    end();
}

START_TEST(smoothed_losses_share_passes_and_train_on)
{
    pgw_train_options options[] = {begin(&recipes[PERCENTILES], ROWS),
                                   options_for(PGW_ABSOLUTE_ERROR, ROUNDS, DEPTH)};
    pgw_engine *engine = _i ? test_device_engine(PLENTY, PLENTY) : test_engine(PLENTY);
    pgw_dataset *dataset = build_paged(engine, NULL);
    pgw_model *together[2], *initial, *model;

    ASSERT_OK(
        pgw_train_many(2, (pgw_dataset *[]){dataset, dataset}, options, together, &test_error));
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(train(dataset, shorter(options[i]), &initial));
        options[i].init_model = initial;
        options[i].rounds = 1;
        ASSERT_OK(train(dataset, options[i], &model));
        ck_assert_uint_eq(model->digest, together[i]->digest);
        options[i].quantile_alpha = "0.1,0.5,0.9";
        ASSERT_FAILS(pgw_train_check(&options[i], &test_error), PGW_ERR_ARGUMENT,
                     i ? "only for reg:quantileerror" : "has quantile_alpha 0.1,0.5,0.8, and");
        pgw_model_close(model);
        pgw_model_close(initial);
        pgw_model_close(together[i]);
    }
    pgw_dataset_close(dataset);
    _i ? test_device_engine_close(engine) : test_engine_close(engine);
    end();
}

START_TEST(a_kept_sample_gives_the_scale_of_the_residuals)
{
    pgw_train_options options = begin(&recipes[PERCENTILES], ROWS);
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *dataset = build_paged(engine, NULL);

    options.subsample = 0.6;
    options.subsample_freq = 2;
    model_of(dataset, options);
    ck_assert_uint_eq(last_round.passes, 1);
    model_of(dataset, shorter(options));
    ck_assert_uint_eq(last_round.passes, 0);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    end();
}

/* A group of 20 rows comes in batches of 8, and the next is larger than a page. */
START_TEST(groups_and_ndcg_are_those_of_one_batch)
{
    pgw_train_options options = begin(&recipes[NDCG], ROWS);
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *whole = build(engine, NULL, (pgw_build_options){0}, ROWS, NULL);
    pgw_dataset *paged = build_paged(engine, NULL);

    ck_assert_uint_eq(pgw_dataset_info(paged)->groups, pgw_dataset_info(whole)->groups);
    ck_assert_uint_gt(pgw_dataset_info(paged)->page_rows_max, PAGE_ROWS);
    options.valid = whole;

    uint64_t expected = model_of(whole, options);
    double ndcg = last_metric.value;

    options.valid = paged;
    ck_assert_uint_eq(model_of(paged, options), expected);
    ck_assert_str_eq(last_metric.name, "valid-ndcg@32");
    ck_assert(last_metric.value == ndcg && ndcg > 0.8 && ndcg < 1);
    pgw_dataset_close(whole);
    pgw_dataset_close(paged);
    test_engine_close(engine);
    end();
}

/* With and without raw pages, on the CPU and on the device. */
START_TEST(base_margins_start_validation_and_prediction)
{
    pgw_train_options options = begin(&recipes[CLASSES_FROM_MARGINS], ROWS);
    pgw_engine *engine = _i % 2 ? test_device_engine(PLENTY, PLENTY) : test_engine(PLENTY);
    pgw_build_options building = {.page_rows = PAGE_ROWS, .no_raw = _i / 2};
    pgw_dataset *dataset = build(engine, NULL, building, ROWS, NULL);
    pgw_dataset *view = options.valid = view_of(dataset);
    pgw_metric metrics[PGW_METRICS_MAX];
    pgw_model *model;
    uint32_t count;

    model_of(dataset, shorter(options));
    ASSERT_OK(train(dataset, resuming(options), &model));
    ASSERT_OK(pgw_evaluate(model, view, NULL, metrics, &count, &test_error));
    ck_assert(metrics[count - 1].value == last_metric.value);

    table.has = 0;

    pgw_dataset *bare = build(engine, NULL, building, ROWS, NULL);
    float *leaves = predictions(model, bare, true);
    float *margins = predictions(model, view, true);

    for (uint32_t i = 0, at = 0; i < ROWS * CLASSES; i++)
        if (table.mask[i / CLASSES])
            ASSERT(fabsf(margins[at++] - table.margins[i] - leaves[i]) < 1e-5, "value %u", i);
    free(leaves);
    free(margins);
    pgw_model_close(model);
    pgw_dataset_close(bare);
    pgw_dataset_close(view);
    pgw_dataset_close(dataset);
    _i % 2 ? test_device_engine_close(engine) : test_engine_close(engine);
    end();
}

START_TEST(the_callers_squared_error_is_the_built_in_one)
{
    pgw_train_options options = begin(&recipes[OWN], ROWS);
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *dataset = build_paged(engine, NULL);
    float *values[2];

    for (int i = 0; i < 2; i++) {
        pgw_model *model;

        ASSERT_OK(train(dataset, options, &model));
        values[i] = predictions(model, dataset, false);
        pgw_model_close(model);
        options.gradients = NULL;
        options.base_score = options.num_class = 0;
    }
    for (uint32_t row = 0; row < ROWS; row++)
        ASSERT(fabsf(values[0][row] - values[1][row]) < 1e-5, "row %u", row);
    free(values[0]);
    free(values[1]);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    end();
}

START_TEST(a_model_file_keeps_the_objectives_parameters)
{
    pgw_train_options options = begin(&recipes[_i], ROWS);
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *dataset = build_paged(engine, NULL);
    pgw_model *model;

    options.max_delta_step = 0.6;
    if (_i == TIMES)
        options.aft_loss_distribution_scale = 1.1;
    if (_i == NDCG)
        options.ndcg_exp_gain = options.lambdarank_normalization =
            options.lambdarank_score_normalization = false;
    model_of(dataset, options);
    ASSERT_OK(pgw_model_load(engine, "model.json", &model, &test_error));
    ASSERT_OK(pgw_model_save(model, "again.json", &test_error));

    char *files[] = {test_read_file("model.json", NULL), test_read_file("again.json", NULL)};

    ck_assert(strcmp(files[0], files[1]) == 0);
    free(files[0]);
    free(files[1]);
    pgw_model_close(model);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    end();
}

static void assert_refused(pgw_train_options options, pgw_status status, const char *text)
{
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *dataset = build_paged(engine, NULL);
    pgw_model *model;

    ASSERT_FAILS(train(dataset, options, &model), status, text);
    ck_assert_ptr_null(model);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

static void assert_value_refused(pgw_train_options options, float *place, float value,
                                 const char *text)
{
    float before = *place;

    *place = value;
    assert_refused(options, PGW_ERR_INPUT, text);
    *place = before;
}

START_TEST(bad_metadata_is_refused)
{
    pgw_train_options options = begin(&recipes[COUNTS], ROWS);

    assert_value_refused(options, &table.data.labels[700], -1,
                         "row 700 of the training set has the label -1");
    options.objective = "reg:tweedie";
    assert_value_refused(options, &table.data.labels[700], -1, "labels that are not negative");
    options.objective = "reg:squaredlogerror";
    assert_value_refused(options, &table.data.labels[700], -1, "needs labels above -1");
    options.objective = "reg:gamma";
    assert_refused(options, PGW_ERR_INPUT, "the label 0, but reg:gamma needs labels above 0");
    options.objective = "reg:logistic";
    assert_refused(options, PGW_ERR_INPUT, "reg:logistic needs labels from 0 to 1");
    options.objective = "multi:softprob";
    assert_refused(options, PGW_ERR_INPUT,
                   "1 base margins, but the model needs one for each of its 5");
    options.objective = "rank:ndcg";
    assert_refused(options, PGW_ERR_INPUT, "no query groups");
    end();

    options = begin(&recipes[NDCG], ROWS);
    assert_value_refused(options, &table.data.labels[5], 32, "from 0 to 31");
    assert_value_refused(options, &table.data.labels[5], 0.5F, "whole numbers");
    assert_value_refused(options, &table.data.weights[30], 9, "one weight for each query group");
    options.ndcg_exp_gain = false;
    assert_value_refused(options, &table.data.labels[5], -1, "not negative");
    options.objective = "rank:map";
    assert_refused(options, PGW_ERR_INPUT, "rank:map needs the labels 0 and 1");
    end();

    options = begin(&recipes[TIMES], ROWS);
    assert_value_refused(options, &table.lower[4], -1,
                         "row 4 of the training set has the bounds -1");
    assert_value_refused(options, &table.lower[4], 1e9F, "not above the upper");
    assert_value_refused(options, &table.lower[2], INFINITY, "only an upper one infinite");
    assert_value_refused(options, &table.upper[1], 0, "times above 0");
    assert_value_refused(options, &table.upper[4], NAN, "inf for no upper one");
    options.objective = "reg:squarederror";
    assert_refused(options, PGW_ERR_INPUT, "its bounds serve only survival:aft");
    end();
}

START_TEST(bad_gradients_are_refused)
{
    pgw_train_options options = begin(&recipes[OWN_BOUNDED], ROWS);

    caller.spoiler = (float[]){NAN, 1};
    assert_refused(options, PGW_ERR_INPUT,
                   "row 700 of the training set the gradient nan and the hessian 1 (round 1");
    caller.spoiler = (float[]){1, INFINITY};
    assert_refused(options, PGW_ERR_INPUT, "must be finite");
    caller.spoiler = (float[]){1, -1};
    assert_refused(options, PGW_ERR_INPUT, "must not be negative");
    caller.spoiler = (float[]){-1001, 1};
    assert_refused(options, PGW_ERR_INPUT, "larger than gradient_bound");
    caller.status = PGW_ERR_IO;
    assert_refused(options, PGW_ERR_IO, "no gradients today");
    caller = (struct caller){0};
    end();
}

START_TEST(another_run_is_not_resumed)
{
    const recipe everything = {PGW_AFT, BOUNDS | MARGINS | GROUPS, .variant = "normal"};
    pgw_train_options options = begin(&everything, ROWS);
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *dataset = build_paged(engine, NULL);
    pgw_model *model;

    model_of(dataset, shorter(options));
    options = resuming(options);
    assert_value_refused(options, &table.upper[0], INFINITY, "other bounds");
    assert_value_refused(options, &table.margins[0], 7, "other base margins");
    options.aft_loss_distribution = "extreme";
    assert_refused(options, PGW_ERR_INPUT, "aft_loss_distribution = normal");

    table.has = BOUNDS;
    options.valid = build(engine, NULL, (pgw_build_options){.reference = dataset}, ROWS, NULL);
    ASSERT_FAILS(train(dataset, options, &model), PGW_ERR_INPUT, "0 in the validation set");
    pgw_dataset_close(options.valid);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    end();
}

START_TEST(options_that_have_no_effect_are_refused)
{
    static const char *const texts[] = {"scale_pos_weight",
                                        "only for survival:aft",
                                        "only for rank:",
                                        "gradient_bound",
                                        "topk or mean",
                                        "above 0 for count:poisson",
                                        "normal, logistic or extreme",
                                        "only for reg:pseudohubererror",
                                        "only for reg:tweedie"};
    pgw_train_options options[9];

    for (int i = 0; i < 9; i++)
        options[i] = options_for(PGW_POISSON, 1, 1);
    options[0].scale_pos_weight = 2;
    options[1].aft_loss_distribution_scale = 2;
    options[2].lambdarank_num_pair_per_sample = 2;
    options[3].gradient_bound = 2;
    options[4].lambdarank_pair_method = "all";
    options[5].base_score = 0;
    options[6].aft_loss_distribution = "weibull";
    options[7].huber_slope = 2;
    options[8].tweedie_variance_power = 1.2;
    for (int i = 0; i < 9; i++)
        ASSERT_FAILS(pgw_train_check(&options[i], &test_error), PGW_ERR_ARGUMENT, texts[i]);
}

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, every_machine_gives_one_model, 0, RECIPES);
    tcase_add_loop_test(tests, a_view_gives_the_model_of_its_copy, 0, CLASSES_FROM_MARGINS + 1);
    tcase_add_loop_test(tests, objectives_share_passes_and_train_on, 0, 2);
    tcase_add_loop_test(tests, smoothed_losses_share_passes_and_train_on, 0, 2);
    tcase_add_test(tests, a_kept_sample_gives_the_scale_of_the_residuals);
    tcase_add_test(tests, groups_and_ndcg_are_those_of_one_batch);
    tcase_add_loop_test(tests, base_margins_start_validation_and_prediction, 0, 4);
    tcase_add_test(tests, the_callers_squared_error_is_the_built_in_one);
    tcase_add_loop_test(tests, a_model_file_keeps_the_objectives_parameters, 0, RECIPES);
    tcase_add_test(tests, bad_metadata_is_refused);
    tcase_add_test(tests, bad_gradients_are_refused);
    tcase_add_test(tests, another_run_is_not_resumed);
    tcase_add_test(tests, options_that_have_no_effect_are_refused);
    test_require(!test_is_brief(), "the full set");
    tcase_add_loop_test(tests, gradients_spill_under_the_least_budget, COUNTS, NDCG + 1);
    tcase_add_loop_test(tests, gradients_spill_under_the_least_budget, PERCENTILES, ABSOLUTE);
}
