/* Batches on the device are refused in the host's words, and a failing device leaks nothing. */
#include "device/batches.h"

#include "device/runtime.h"

#include <math.h>
#include <stdlib.h>

#define BUDGET (128 * MIB)

static const pgw_build_options raw = {.page_rows = 64, .raw_only = true};

/* Spoils the last batch, of 200 full rows of 3 features, and gives the words that must refuse it.
 */
static const char *spoil(source *from, int fault)
{
    pgw_batch *batch = &from->batches[from->count - 1];
    float *values = (float *)batch->values;
    int64_t *indices = (int64_t *)batch->indices;
    uint64_t *words = source_take(from, 600 * sizeof *words);
    pgw_field field = {"feature_weights", words, .count = 3};

    switch (fault) {
    case 0:
        values[3 * 170 + 2] = -INFINITY;
        return "batch 1, row 170, feature 2: the value is infinite";
    case 1:
        values[3 + 3 * 170 + 2] = INFINITY;
        return "batch 1, row 170, feature 2: the value is infinite";
    case 2:
        memcpy(&words[3 * 99 + 1], &(double){1e300}, sizeof *words);
        batch->values = words;
        batch->value_type = PGW_TYPE_FLOAT64;
        return "batch 1, row 99, feature 1: the value is infinite, or too large";
    case 3:
        indices[3 + 3 * 50] = -4;
        return "batch 1, row 50, feature -4: there is no such feature";
    case 4:
        values[3 * 130] = 0.5F;
        return "batch 1, row 130, feature 0: the value is not a category's code";
    case 5:
        indices[3 + 3 * 50] = 2;
        return "batch 1, row 50, feature 2: the row has two values for it";
    case 6:
        ((float *)batch->weights)[77] = -1;
        return "batch 1, row 77: the weight is negative";
    case 7:
        ((int32_t *)batch->offsets)[101] = 0;
        return "batch 1, row 100: its offsets fall";
    case 8:
        ((float *)batch->labels)[199] = NAN;
        return "batch 1, row 199: the label is not a finite number";
    case 9:
        batch->mask = words;
        return "batch 1 has a validity mask, which only a dense batch may have";
    case 10:
        memcpy(words, (float[]){1, -1}, sizeof *words);
        source_add_field(from, field);
        return "batch 1, feature 1: its weight is negative";
    case 11:
        field.mask = words;
        source_add_field(from, field);
        return "\"feature_weights\" has a validity mask";
    case 12:
        source_add_field(from, (pgw_field){"group", words, 1, .type = PGW_TYPE_FLOAT16});
        return "\"group\" must have an integer type";
    case 13:
        words[1] = UINT64_C(1) << 63;
        source_add_field(from, (pgw_field){"group", words, 2, .type = PGW_TYPE_UINT64});
        return "batch 1: group 1 has a negative size";
    case 14:
        memcpy(words, (uint32_t[]){150, 50}, sizeof *words);
        memcpy(words + 1, (float[]){1, -1}, sizeof *words);
        source_add_field(from, (pgw_field){"group", words, .count = 2});
        source_add_field(from, (pgw_field){"group_weight", words + 1, .count = 2});
        batch->weights = NULL;
        from->batches[0].rows = 0;
        return "batch 1, row 150: the weight is negative";
    default:
        words[100] = 1;
        source_add_field(from, (pgw_field){"qid", words, .count = 200});
        from->batches[0].rows = 0;
        return "row 101 (counted from 0) has qid 0, which earlier rows had";
    }
}

START_TEST(faults_have_the_hosts_words)
{
    table data = table_mixed(210, 3, 0);
    pgw_engine *engine = test_device_engine(BUDGET, BUDGET);
    pgw_build_options options = raw;
    pgw_dataset *dataset;
    pgw_schema *schema;

    table_weigh(&data);
    ASSERT_OK(pgw_schema_create(engine, data.features, &schema, &test_error));
    ASSERT_OK(pgw_schema_set_categorical(schema, 0, 0, &test_error));
    options.schema = schema;
    for (int fault = 0; fault < 16; fault++) {
        source *from = source_create();

        source_add_rows(from, &data, 0, 10, false);
        source_add_rows(from, &data, 10, 200, fault % 2);

        const char *words = spoil(from, fault);

        ASSERT_FAILS(source_build(from, ON_HOST, engine, NULL, options, &dataset), PGW_ERR_INPUT,
                     words);

        pgw_error on_host = test_error;

        ck_assert(source_build(from, ON_DEVICE, engine, NULL, options, &dataset) == PGW_ERR_INPUT);
        ck_assert_str_eq(test_error.message, on_host.message);
        source_free(from);
    }
    pgw_schema_release(schema);
    test_device_engine_close(engine);
    table_free(&data);
}
END_TEST

/* Pushes `first`, which must pass, and gives what becomes of `second`. */
static pgw_status push_two(pgw_engine *engine, pgw_batch first, pgw_batch second)
{
    pgw_writer *writer;

    first.maybe_on_device = second.maybe_on_device = true;
    ASSERT_OK(pgw_writer_open(engine, NULL, &raw, &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &first, &test_error));

    pgw_status status = pgw_writer_push(writer, &second, &test_error);

    pgw_writer_close(writer);
    return status;
}

START_TEST(arrays_in_the_wrong_place_are_refused)
{
    static const uint64_t zeros[4];
    pgw_engine *owner = test_device_engine(BUDGET, BUDGET);
    pgw_engine *engine = test_engine(BUDGET);
    void *there = test_to_device(owner, zeros, sizeof zeros);
    pgw_batch host = {1, 1, .values = zeros};
    pgw_batch device = {1, 1, .values = there};

    ASSERT_OK(push_two(engine, host, host));
    ck_assert_ptr_null(pgw_engine_device(engine));
    ASSERT_FAILS(push_two(engine, host, device), PGW_ERR_INPUT,
                 "batch 1 has its values on the device, and earlier ones did not");
    ASSERT_FAILS(push_two(engine, device, host), PGW_ERR_INPUT, "its values on the host");
    ASSERT_FAILS(push_two(engine, device, (pgw_batch){1, 1, there, .mask = zeros}), PGW_ERR_INPUT,
                 "must all be on the host, or all on the device");
    ASSERT_FAILS(push_two(engine, device, (pgw_batch){1, 1, there, there, there, .csc = true}),
                 PGW_ERR_INPUT, "batch 1 is CSC on a device");
    if (stand_in_is_used()) {
        pgw_engine_options options = {.device = PGW_DEVICE_CUDA, .device_number = 1};
        pgw_engine *other;

        ASSERT_OK(pgw_engine_open(&options, &other, &test_error));

        pgw_batch elsewhere = {1, 1, .values = test_to_device(other, zeros, sizeof zeros)};

        ASSERT_FAILS(push_two(engine, device, elsewhere), PGW_ERR_INPUT,
                     "batch 1 has an array on GPU 1, but the engine works on GPU 0");
        test_device_engine_close(engine);
        engine = test_engine(BUDGET);
        ASSERT_OK(push_two(engine, elsewhere, elsewhere));
        ck_assert_uint_eq(pgw_engine_device(engine)->number, 1);
        pgw_device_free(other, elsewhere.values);
        test_device_engine_close(other);
    }
    pgw_device_free(owner, there);
    test_device_engine_close(owner);
    test_device_engine_close(engine);
}
END_TEST

START_TEST(default_pages_are_large_and_a_small_budget_is_refused)
{
    static const int64_t one_value[] = {0, 0};
    pgw_build_options options = {.raw_only = true, .in_memory = true};
    pgw_engine *engine = test_device_engine(BUDGET, MIB);
    source *from = source_create();
    pgw_dataset *dataset;

    source_add(from, (pgw_batch){8200, 1024, source_take(from, 4), .strides = one_value});
    ASSERT_FAILS(source_build(from, ON_DEVICE, engine, NULL, options, &dataset), PGW_ERR_BUDGET,
                 "device memory");
    test_device_engine_close(engine);
    engine = test_engine(BUDGET);
    ASSERT_OK(source_build(from, ON_DEVICE, engine, NULL, options, &dataset));
    ck_assert_uint_eq(dataset->info.page_rows_max, 8192);
    ck_assert_uint_eq(dataset->table->entries[1023], 8200);
    pgw_dataset_close(dataset);
    test_device_engine_close(engine);
    source_free(from);
}
END_TEST

START_TEST(any_failure_of_the_device_is_an_error_and_leaks_nothing)
{
    static const uint64_t offsets[] = {0, 1, 1, 1, 1, 1};
    pgw_engine *owner = test_device_engine(BUDGET, BUDGET);
    const char *there = test_to_device(owner, offsets, sizeof offsets);
    pgw_field qids = {"qid", there, .count = 5};
    pgw_batch batch = {5,
                       2,
                       there,
                       .labels = (const float *)there,
                       .fields = &qids,
                       .field_count = 1,
                       .value_type = PGW_TYPE_INT8,
                       .maybe_on_device = true};
    uint64_t call = 0;

    for (bool failed = true; failed;) {
        pgw_engine *engine = test_device_engine(BUDGET, BUDGET);
        pgw_build_options options = {.page_rows = 1, .raw_only = true, .in_memory = true};
        pgw_status status = PGW_OK;
        pgw_writer *writer;

        ASSERT_OK(pgw_writer_open(engine, NULL, &options, &writer, &test_error));
        stand_in_fail_call(++call);
        for (int csr = 0; status == PGW_OK && csr < 2; csr++) {
            batch.offsets = batch.indices = csr ? there : NULL;
            status = pgw_writer_push(writer, &batch, &test_error);
        }
        failed = stand_in_fail_call(0) >= call;
        ASSERT(status == PGW_OK || (failed && status == PGW_ERR_DEVICE), "%s", test_error.message);
        pgw_writer_close(writer);
        test_device_engine_close(engine);
    }
    ck_assert_uint_gt(call, 100);
    pgw_device_free(owner, there);
    test_device_engine_close(owner);
}
END_TEST

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_test(tests, faults_have_the_hosts_words);
    tcase_add_test(tests, arrays_in_the_wrong_place_are_refused);
    tcase_add_test(tests, default_pages_are_large_and_a_small_budget_is_refused);
    if (stand_in_is_used())
        tcase_add_test(tests, any_failure_of_the_device_is_an_error_and_leaks_nothing);
}
