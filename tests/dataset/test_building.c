/* From batches to pages and cuts: what is stored, that it has one answer, and what is refused. */
#include "dataset/fixture.h"

#include <math.h>
#include <unistd.h>

START_TEST(every_cell_reads_back)
{
    static const struct {
        double missing;
        uint32_t page_rows;
        uint32_t max_bin;
        bool csr;
    } cases[] = {
        {0, 0, 0, false},      {0, 1000, 2, true},    {0.05, 999, 0, false},  {0.3, 65, 16, true},
        {0.97, 777, 0, false}, {0.97, 0, 1000, true}, {0.05, 0, 4000, false}, {1, 500, 0, true},
    };
    table data = table_mixed(5003, 41, cases[_i].missing);
    pgw_engine *engine = test_engine(16 * MIB);
    recipe how = {.path = "cache",
                  .options = {.max_bin = cases[_i].max_bin, .page_rows = cases[_i].page_rows},
                  .batch_rows = 700,
                  .csr = cases[_i].csr};
    uint64_t entries = 0;
    uint64_t last_entries = 0; /* of the last feature */

    if (_i % 2)
        table_weigh(&data);
    for (uint64_t i = 0; i < data.rows * data.features; i++)
        entries += !isnan(data.values[i]);
    for (uint64_t row = 1; row <= data.rows; row++)
        last_entries += !isnan(data.values[row * data.features - 1]);
    /* As the build left it in memory, and then from disk. */
    for (int reopened = 0; reopened < 2; reopened++) {
        pgw_dataset *dataset = reopened ? open_cache(engine, "cache") : build(engine, &data, how);

        ck_assert_uint_eq(pgw_dataset_info(dataset)->entries, entries);
        ck_assert_uint_eq(pgw_dataset_info(dataset)->feature_entries[data.features - 1],
                          last_entries);
        ck_assert_float_eq(pgw_dataset_info(dataset)->label_max, data.rows - 1);
        check_dataset(dataset, &data);
        pgw_dataset_close(dataset);
    }
    test_engine_close(engine);
    table_free(&data);
}

START_TEST(categories_have_a_bin_each)
{
    table data = table_mixed(6000, 9, _i ? 0.8 : 0.05);
    pgw_engine *engine = test_engine(16 * MIB);
    pgw_schema *schema;

    ASSERT_OK(pgw_schema_create(engine, 9, &schema, &test_error));
    ASSERT_OK(pgw_schema_set_categorical(schema, 0, 0, &test_error));
    ASSERT_OK(pgw_schema_set_categorical(schema, 8, 300, &test_error));
    pgw_dataset_close(
        build(engine, &data, (recipe){.path = "cache", .options = {4, 1000, .schema = schema}}));
    pgw_schema_release(schema);

    pgw_dataset *dataset = open_cache(engine, "cache");
    const pgw_info *info = pgw_dataset_info(dataset);

    ck_assert(pgw_schema_is_categorical(info->schema, 8));
    ck_assert_uint_eq(info->cuts->offsets[1], 11);
    ck_assert_uint_eq(info->cuts->offsets[9] - info->cuts->offsets[8], 300);
    check_dataset(dataset, &data);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    table_free(&data);
}

static void expect_same_cuts(pgw_dataset *first, pgw_dataset *second, size_t variant)
{
    const pgw_cuts *a = pgw_dataset_info(first)->cuts;
    const pgw_cuts *b = pgw_dataset_info(second)->cuts;

    ck_assert_msg(memcmp(a->offsets, b->offsets, (a->features + 1) * sizeof(uint32_t)) == 0 &&
                      memcmp(a->values, b->values, a->offsets[a->features] * sizeof(float)) == 0 &&
                      a->fingerprint == b->fingerprint,
                  "variant %zu has other cuts", variant);
}

static void swap(float *a, float *b)
{
    float old = *a;

    *a = *b;
    *b = old;
}

static void shuffle_rows(table *data)
{
    uint64_t seed = 3;

    for (uint64_t row = 1; row < data->rows; row++) {
        uint64_t other = test_random(&seed) % (row + 1);

        for (uint32_t i = 0; i < data->features; i++)
            swap(&data->values[row * data->features + i],
                 &data->values[other * data->features + i]);
        if (data->weights)
            swap(&data->weights[row], &data->weights[other]);
    }
}

START_TEST(cuts_have_one_answer)
{
    static const struct {
        pgw_engine_options engine;
        recipe how;
        bool shuffle;
    } variants[] = {
        {.how.options.page_rows = 100},
        {.how.options.page_rows = 10007},
        {.how.batch_rows = 1},
        {.how = {.batch_rows = 100, .empty_batches = true}},
        {.how = {.batch_rows = 100, .csr = true}},
        {.engine.memory_bytes = 16 * MIB},
        {.engine.threads = 1},
        {.engine.threads = 5, .how.options.page_rows = 512},
        {.engine.isa = PGW_ISA_PLAIN},
        {.engine.isa = PGW_ISA_AVX2},
        {.engine = {.memory_bytes = 16 * MIB, .io = PGW_IO_THREADS}},
        {.shuffle = true},
    };
    table data = table_mixed(10007, 180, _i / 2 ? 0.6 : 0.02);
    pgw_engine *engine = test_engine(256 * MIB);

    if (_i % 2)
        table_weigh(&data);

    pgw_dataset *expected = build(engine, &data, (recipe){0});

    for (size_t i = 0; i < LENGTH_OF(variants); i++) {
        pgw_engine_options options = variants[i].engine;
        pgw_engine *other;

        if (!test_isa_supported(options.isa))
            continue;
        options.scratch_dir = ".";
        ASSERT_OK(pgw_engine_open(&options, &other, &test_error));
        if (variants[i].shuffle)
            shuffle_rows(&data);

        pgw_dataset *dataset = build(other, &data, variants[i].how);

        expect_same_cuts(expected, dataset, i);
        pgw_dataset_close(dataset);
        test_engine_close(other);
    }
    pgw_dataset_close(expected);
    test_engine_close(engine);
    table_free(&data);
}

START_TEST(batching_does_not_change_the_layout)
{
    static const uint64_t batch_rows[] = {1, 100, 0};
    table data = table_mixed(140000, 9, 0.1);
    pgw_info infos[LENGTH_OF(batch_rows)];
    uint64_t peaks[LENGTH_OF(batch_rows)];

    for (size_t i = 0; i < LENGTH_OF(batch_rows); i++) {
        pgw_engine *engine = test_engine(64 * MIB);
        pgw_dataset *dataset =
            build(engine, &data,
                  (recipe){.batch_rows = batch_rows[i], .csr = _i, .empty_batches = i == 1});

        infos[i] = *pgw_dataset_info(dataset);
        peaks[i] = stats_of(engine).peak_bytes;
        ck_assert_uint_eq(infos[i].pages, 3);
        ck_assert_uint_eq(infos[i].page_rows_max, infos[0].page_rows_max);
        ck_assert_mem_eq(infos[i].disk_bytes, infos[0].disk_bytes, sizeof infos->disk_bytes);
        ck_assert_double_eq_tol(peaks[i], peaks[0], 0.25 * peaks[0]);
        pgw_dataset_close(dataset);
        test_engine_close(engine);
    }
    table_free(&data);
}

START_TEST(a_reference_lends_its_cuts)
{
    table train = table_mixed(3000, 18, 0.1);
    table valid = table_mixed(1001, 18, 0.1);
    pgw_engine *engine = test_engine(32 * MIB);
    pgw_dataset *reference =
        build(engine, &train, (recipe){.path = "train", .options = {.max_bin = 15}});
    pgw_dataset *dataset;

    valid.values[1] = -1e30F;
    valid.values[4] = 1e30F;
    valid.values[7] = 5; /* in a column that the reference has no values of */
    ASSERT_FAILS(
        try_build(engine, &valid, (recipe){.options = {16, .reference = reference}}, &dataset),
        PGW_ERR_ARGUMENT, "the reference's is 15");
    dataset = build(engine, &valid, (recipe){.path = "valid", .options = {.reference = reference}});
    pgw_dataset_close(reference);
    check_dataset(dataset, &valid);
    pgw_dataset_close(dataset);

    reference = open_cache(engine, "train");
    dataset = open_cache(engine, "valid");
    expect_same_cuts(reference, dataset, 0);
    ck_assert_uint_eq(pgw_dataset_info(dataset)->cuts->max_bin, 15);
    pgw_dataset_close(dataset);
    pgw_dataset_close(reference);
    test_engine_close(engine);
    table_free(&train);
    table_free(&valid);
}

START_TEST(a_bad_batch_is_named_and_leaves_no_cache)
{
    const float good[] = {0, 1, 2, 3, 4, 5};
    const uint64_t offsets[] = {0, 1, 3};
    const struct {
        pgw_batch batch;
        const char *message;
    } cases[] = {
        {{2, 3, (float[]){0, 1, 2, 3, 4, INFINITY}, .labels = good, .weights = good},
         "batch 1, row 1, feature 2: the value is infinite"},
        {{2, 3, (float[]){0, -INFINITY, 2}, offsets, (uint32_t[]){0, 1, 2}, .labels = good,
          .weights = good},
         "batch 1, row 1, feature 1: the value is infinite"},
        {{2, 3, good, offsets, (uint32_t[]){0, 1, 3}, .labels = good, .weights = good},
         "batch 1, row 1, feature 3"},
        {{2, 3, good, offsets, (uint32_t[]){0, 2, 2}, .labels = good, .weights = good},
         "batch 1, row 1, feature 2"},
        {{2, 3, good, (uint64_t[]){0, 2, 1}, (uint32_t[]){0, 1}, .labels = good, .weights = good},
         "batch 1, row 1: "},
        {{2, 3, (float[]){0, 1, 2, 0.5F, 4, 5}, .labels = good, .weights = good},
         "batch 1, row 1, feature 0: the value is not a category's code"},
        {{2, 3, good, .labels = (float[]){0, NAN}, .weights = good}, "batch 1, row 1: the label"},
        {{2, 3, good, .labels = good, .weights = (float[]){1, -1}}, "batch 1, row 1: the weight"},
        {{2, 3, good, .weights = good}, "batch 1 lacks the labels"},
        {{2, 3, good, .labels = good}, "batch 1 lacks the weights"},
        {{2, 3, .labels = good, .weights = good}, "batch 1 lacks its values"},
        {{3, 2, good, .labels = good, .weights = good}, "batch 1 has 2 features, not 3"},
    };
    pgw_batch first = {2, 3, good, .labels = good, .weights = good};
    pgw_engine *engine = test_engine(16 * MIB);
    pgw_dataset *dataset;
    pgw_schema *schema;
    pgw_writer *writer;

    ASSERT_OK(pgw_schema_create(engine, 3, &schema, &test_error));
    ASSERT_OK(pgw_schema_set_categorical(schema, 0, 0, &test_error));
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        pgw_build_options options = {.page_rows = 1 + i % 3, .schema = schema};

        ASSERT_OK(pgw_writer_open(engine, "cache", &options, &writer, &test_error));
        ASSERT_OK(pgw_writer_push(writer, &first, &test_error));
        ASSERT_FAILS(pgw_writer_push(writer, &cases[i].batch, &test_error), PGW_ERR_INPUT,
                     cases[i].message);
        ck_assert_int_eq(pgw_writer_finish(writer, &dataset, NULL), PGW_ERR_ARGUMENT);
        pgw_writer_close(writer);
        ck_assert_int_ne(access("cache", F_OK), 0);
    }
    ASSERT_FAILS(
        try_build(engine, &(table){0}, (recipe){.path = "cache", .empty_batches = true}, &dataset),
        PGW_ERR_INPUT, "no rows");
    ck_assert_int_ne(access("cache", F_OK), 0);
    pgw_schema_release(schema);
    test_engine_close(engine);
}

static double binned_bytes_a_cell(const table *data)
{
    pgw_engine *engine = test_engine(128 * MIB);
    pgw_dataset *dataset = build(engine, data, (recipe){0});
    uint64_t bytes = pgw_dataset_info(dataset)->memory_bytes[PGW_KIND_GHIST];

    pgw_dataset_close(dataset);
    test_engine_close(engine);
    return (double)bytes / (double)(data->rows * data->features);
}

START_TEST(missing_values_make_no_cliff)
{
    table data = table_noise(30000, 200, 0);
    table holey = table_noise(30000, 200, 0.05);
    double whole = binned_bytes_a_cell(&data);

    ck_assert_double_le(whole, 1.02);
    ck_assert_double_le(binned_bytes_a_cell(&holey), 1.05);
    for (uint64_t row = 0; row < data.rows; row += data.rows / 20)
        for (uint32_t feature = 0; feature < data.features; feature++)
            data.values[row * data.features + feature] = NAN;
    ck_assert_double_le(binned_bytes_a_cell(&data), 1.03 * whole);
    table_free(&data);
    table_free(&holey);
}

START_TEST(sixteen_values_take_half_a_byte_beside_a_wide_column)
{
    table data = table_noise(30000, 100, 0);

    for (uint64_t i = 0; i < data.rows * data.features; i++)
        if (i % data.features != 50)
            data.values[i] = floorf(data.values[i] * 15.99F);
    ck_assert_double_le(binned_bytes_a_cell(&data), 0.52);
    table_free(&data);
}

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, every_cell_reads_back, 0, 8);
    tcase_add_loop_test(tests, categories_have_a_bin_each, 0, 2);
    tcase_add_loop_test(tests, cuts_have_one_answer, 0, 4);
    tcase_add_loop_test(tests, batching_does_not_change_the_layout, 0, 2);
    tcase_add_test(tests, a_reference_lends_its_cuts);
    tcase_add_test(tests, a_bad_batch_is_named_and_leaves_no_cache);
    tcase_add_test(tests, missing_values_make_no_cliff);
    tcase_add_test(tests, sixteen_values_take_half_a_byte_beside_a_wide_column);
}
