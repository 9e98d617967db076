/* Prediction on the device has the bits of the CPU's, for models that the CPU trained. */
#include "boost/fixtures.h"
#include "device/device.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS 1500
#define PAGE_ROWS 200
#define HOST_BYTES (64 * MIB)

typedef enum shape {
    MIXED,
    SPARSE
} shape;

/* The first page is full, and a few later rows are, which overflows their Ellpack pages. */
static matrix uneven_data(void)
{
    matrix data = sparse_data(ROWS, 300);
    uint64_t seed = 9;

    for (uint32_t row = 0; row < ROWS; row += row < PAGE_ROWS ? 1 : 97) {
        for (uint32_t feature = 0; feature < data.features; feature++)
            matrix_row(&data, row)[feature] = test_normal(&seed);
    }
    return data;
}

/* Leaves "model.json", and the data in "cache". Gives the CPU's results from the raw values. */
static void prepare(const matrix *data, pgw_train_options options, pgw_build_options build,
                    float **margins, float **values)
{
    trained cpu = trained_on(data, options);

    build.reference = cpu.dataset;
    build.page_rows = PAGE_ROWS;
    pgw_dataset_close(matrix_build(data, cpu.engine, "cache", build, 0));
    ASSERT_OK(pgw_model_save(cpu.model, "model.json", &test_error));
    *margins = predictions(cpu.model, cpu.dataset, true);
    *values = predictions(cpu.model, cpu.dataset, false);
    ck_assert_float_ne((*margins)[0], (*margins)[pgw_model_outputs(cpu.model)]);
    trained_close(&cpu);
}

typedef struct rig {
    pgw_engine *engine;
    pgw_dataset *dataset;
    pgw_model *model;
} rig;

static rig open_rig(pgw_engine *engine)
{
    rig self = {.engine = engine};

    ASSERT_OK(pgw_dataset_open(engine, "cache", &self.dataset, &test_error));
    ASSERT_OK(pgw_model_load(engine, "model.json", &self.model, &test_error));
    return self;
}

static pgw_stats close_rig(rig *self)
{
    pgw_stats stats;

    pgw_engine_stats(self->engine, &stats);
    ck_assert_uint_le(stats.peak_bytes, stats.budget_bytes);
    ck_assert_uint_le(stats.device_peak_bytes, stats.device_budget_bytes);
    pgw_model_close(self->model);
    pgw_dataset_close(self->dataset);
    test_device_engine_close(self->engine);
    return stats;
}

/* Frees `expected`. */
static void assert_predicts(const rig *self, bool margins, float *expected)
{
    float *found = predictions(self->model, self->dataset, margins);
    size_t count = pgw_dataset_info(self->dataset)->rows * pgw_model_outputs(self->model);

    for (size_t i = 0; i < count; i++)
        ASSERT(found[i] == expected[i] && !signbit(found[i]) == !signbit(expected[i]),
               "value %zu: %a, not %a", i, found[i], expected[i]);
    free(found);
    free(expected);
}

static const struct {
    shape shape;
    test_objective objective;
    uint32_t rounds;
    pgw_kind kind; /* of the only pages, or of the raw ones beside others */
    uint64_t device_bytes;
} cases[] = {
    {MIXED, PGW_LOGISTIC, 4, PGW_KIND_SPARSE, 64 * MIB},
    {MIXED, PGW_SOFTPROB, 20, PGW_KIND_ELLPACK, 80 * KIB}, /* groups of trees, and short slices */
    {SPARSE, PGW_SQUARED_ERROR, 6, PGW_KIND_SPARSE, 400 * KIB},
    {SPARSE, PGW_SQUARED_ERROR, 6, PGW_KIND_ELLPACK, 64 * MIB},
    {MIXED, PGW_SQUARED_ERROR, 4, PGW_KIND_GHIST, 64 * MIB},
};

START_TEST(every_kind_of_page_gives_the_bits_of_the_cpu)
{
    test_objective objective = cases[_i].objective;
    pgw_kind kind = cases[_i].kind;
    matrix data =
        cases[_i].shape == MIXED ? mixed_data(ROWS, 40, objective, false, 1) : uneven_data();
    float *margins;
    float *values;

    prepare(&data, options_for(objective, cases[_i].rounds, 6),
            (pgw_build_options){.kind = kind, .no_raw = kind != PGW_KIND_SPARSE}, &margins,
            &values);
    matrix_free(&data);
    stand_in_seed(_i % 2 ? 0 : _i + 1);

    rig gpu = open_rig(test_device_engine(HOST_BYTES, cases[_i].device_bytes));

    assert_predicts(&gpu, true, margins);
    assert_predicts(&gpu, false, values);
    ck_assert_uint_ge(
        close_rig(&gpu).device_fetches[kind == PGW_KIND_SPARSE ? kind : PGW_KIND_ELLPACK],
        ROWS / PAGE_ROWS);
}
END_TEST

/*
 * Columns and towns come in another order in each file, and each has a town that the other lacks.
 * Their days have different origins, and only training is told that a size of -9 is missing.
 */
static pgw_dataset *ingest_towns(pgw_engine *engine, bool training)
{
    static const char *const towns[] = {"Ulm", "Bern", "Oslo", "Graz", "Aachen", "Pisa"};
    static const char *const missing[] = {"-9", NULL};
    FILE *file = fopen("towns.csv", "w");
    uint64_t seed = 1 + training;
    pgw_file_options reading = {.label = "y", .missing = training ? missing : NULL};
    pgw_dataset *dataset;

    fputs(training ? "y,size,town,day\n" : "day,town,extra,size,y\n", file);
    for (uint32_t row = 0; row < 400; row++) {
        uint32_t town = test_random(&seed) % 5 + !training;
        double size = row % 9 ? test_normal(&seed) : -9;
        uint32_t day = 20240101 + row % 4 + !training;

        if (training)
            fprintf(file, "%g,%g,%s,%u\n", fabs(size) + town * town + 5 * (day % 2), size,
                    towns[town], day);
        else
            fprintf(file, "%u,%s,%u,%g,0\n", day, towns[town], row, size);
    }
    fclose(file);
    ASSERT_OK(pgw_ingest(engine, (const char *[]){"towns.csv", NULL}, &reading,
                         training ? NULL : "cache", NULL, &dataset, &test_error));
    return dataset;
}

START_TEST(rows_are_read_as_the_model_s_were)
{
    pgw_train_options options = options_for(PGW_SQUARED_ERROR, 4, 4);
    trained cpu = {.engine = test_engine(HOST_BYTES)};
    pgw_dataset *other = ingest_towns(cpu.engine, false);

    cpu.dataset = ingest_towns(cpu.engine, true);
    ASSERT_OK(pgw_train(cpu.dataset, &options, &cpu.model, &test_error));
    ASSERT_OK(pgw_model_save(cpu.model, "model.json", &test_error));

    float *expected = predictions(cpu.model, other, false);
    rig gpu = open_rig(test_device_engine(HOST_BYTES, MIB));

    pgw_dataset_close(other);
    trained_close(&cpu);
    assert_predicts(&gpu, false, expected);
    close_rig(&gpu);
}
END_TEST

static pgw_status ignore_rows(void *context, uint64_t base_row, uint32_t rows, const float *values,
                              pgw_error *error)
{
    (void)context, (void)base_row, (void)rows, (void)values, (void)error;
    return PGW_OK;
}

static pgw_status try_predict(const rig *self)
{
    return pgw_predict(self->model, self->dataset, &(pgw_predict_options){.on_rows = ignore_rows},
                       &test_error);
}

static float *prepare_small(void)
{
    matrix data = mixed_data(2 * PAGE_ROWS, 8, PGW_LOGISTIC, false, 2);
    float *margins;
    float *values;

    prepare(&data, options_for(PGW_LOGISTIC, 3, 3), (pgw_build_options){0}, &margins, &values);
    matrix_free(&data);
    free(values);
    return margins;
}

START_TEST(the_least_budget_that_is_not_refused_does)
{
    float *margins = prepare_small();
    pgw_engine *engine = test_device_engine(HOST_BYTES, 64 * KIB);
    rig gpu = open_rig(engine);
    void *ballast = NULL;
    pgw_status status = PGW_ERR_BUDGET;

    for (uint64_t left = 8 * KIB; status != PGW_OK; left += 512) {
        pgw_device_free(engine, ballast);
        ballast = NULL;
        ASSERT_OK(pgw_device_reserve(engine, &ballast, 64 * KIB - left, 1, "ballast", &test_error));
        status = try_predict(&gpu);
        ASSERT(status == PGW_OK
                   ? left > 8 * KIB
                   : status == PGW_ERR_BUDGET && strstr(test_error.message, "device") &&
                         strstr(test_error.message, "prediction"),
               "%s", test_error.message);
    }
    assert_predicts(&gpu, true, margins);
    pgw_device_free(engine, ballast);
    close_rig(&gpu);
}
END_TEST

START_TEST(any_failure_of_the_device_is_an_error_and_leaks_nothing)
{
    uint32_t failures = 0;
    bool reached = true;

    free(prepare_small());
    for (uint64_t call = 1; reached; call++) {
        rig gpu = open_rig(test_device_engine(HOST_BYTES, MIB));

        stand_in_fail_call(call);

        pgw_status status = try_predict(&gpu);

        ASSERT(status == PGW_OK || status == PGW_ERR_DEVICE, "%s", test_error.message);
        failures += status != PGW_OK;
        close_rig(&gpu);
        reached = stand_in_fail_call(0) >= call;
    }
    ck_assert_uint_gt(failures, 30);
}
END_TEST

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, every_kind_of_page_gives_the_bits_of_the_cpu, 0, LENGTH_OF(cases));
    tcase_add_test(tests, rows_are_read_as_the_model_s_were);
    tcase_add_test(tests, the_least_budget_that_is_not_refused_does);
    if (stand_in_is_used())
        tcase_add_test(tests, any_failure_of_the_device_is_an_error_and_leaks_nothing);
}
