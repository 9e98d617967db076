/* Cuts and binned pages that are made on the device, against those that the host makes. */
#include "dataset/fixture.h"
#include "dataset/table/pieces.h"
#include "device/device.h"

#include "pages/ellpack.h"
#include "ranks/portrait.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define COUNTED_ROWS 20011 /* more than are collected and sorted */

static float *cell(table *data, uint64_t row, uint32_t feature)
{
    return &data->values[row * data->features + feature];
}

static table mixed(void)
{
    return table_mixed(COUNTED_ROWS, 9, 0.05);
}

static table weighted(void)
{
    table data = mixed();

    table_weigh(&data);
    return data;
}

/* Weights so uneven that a later pass wants more leaves than there are values. */
static table uneven(void)
{
    table data = table_noise(COUNTED_ROWS, 1, 0);

    table_weigh(&data);
    return data;
}

/* Whole stripes of bytes and a short one, with a ninth bit in one page. */
static table complete(void)
{
    table data = table_noise(2501, 67, 0);

    *cell(&data, 1500, 40) = NAN;
    return data;
}

/* Columns that the first pages misrepresent, or that are at the ends of float32. */
static table awkward(void)
{
    static const float ends[] = {-0.0F, 0, FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -FLT_TRUE_MIN, FLT_MIN};
    table data = table_noise(COUNTED_ROWS, 6, 0);
    uint64_t seed = 1;

    for (uint64_t row = 0; row < data.rows; row++) {
        *cell(&data, row, 0) = (float)row;
        *cell(&data, row, 1) = ends[test_random(&seed) % LENGTH_OF(ends)];
        *cell(&data, row, 2) = 1 + (float)(test_random(&seed) % 700) * FLT_EPSILON;
        *cell(&data, row, 3) = row < 3000 ? NAN : test_normal(&seed);
        *cell(&data, row, 4) = row % 3 ? 0.5F : 0.5F + test_normal(&seed) * 1e-5F;
    }
    return data;
}

/* CSR pages, in which two columns are counted and dense, and a few rows are long. */
static table sparse(void)
{
    table data = table_noise(COUNTED_ROWS, 40, 0.95);
    uint64_t seed = 1;

    for (uint64_t row = 0; row < data.rows; row++) {
        for (uint32_t feature = 0; feature < data.features; feature++)
            if (feature == 3 || (feature == 20 && row % 9) || row % 1013 == 5)
                *cell(&data, row, feature) = test_normal(&seed) + (float)row / 1000;
    }
    table_weigh(&data);
    return data;
}

static table wide(void)
{
    return table_noise(200, 30000, 0.995);
}

/* Pages of both forms, and some with nothing. */
static table patchy(void)
{
    table data = table_noise(3000, 45, 0.2);

    for (uint64_t row = 500; row < data.rows; row++)
        for (uint32_t feature = 0; feature < data.features; feature++)
            if (row >= 2000 || (feature % 4 && row % 40))
                *cell(&data, row, feature) = NAN;
    return data;
}

static table one_value(void)
{
    return table_noise(1, 1, 0);
}

static const uint32_t categories[] = {2, 300, 0, 70000, 5, 256};

/* The last two are rare, and so listed. */
static table categorical(void)
{
    table data = table_noise(2000, LENGTH_OF(categories), 0.1);

    for (uint64_t i = 0; i < data.rows * data.features; i++) {
        uint32_t count = categories[i % data.features];

        if (i % data.features >= 4 && i / data.features % 20)
            data.values[i] = NAN;
        if (count)
            data.values[i] = floorf(data.values[i] * (float)count);
    }
    return data;
}

static pgw_schema *categorical_schema(pgw_engine *engine)
{
    pgw_schema *schema;

    ASSERT_OK(pgw_schema_create(engine, LENGTH_OF(categories), &schema, &test_error));
    for (uint32_t feature = 0; feature < LENGTH_OF(categories); feature++)
        if (categories[feature])
            ASSERT_OK(
                pgw_schema_set_categorical(schema, feature, categories[feature], &test_error));
    return schema;
}

static void check_same_cuts(const pgw_dataset *found, const pgw_dataset *expected)
{
    const pgw_cuts *cuts = &expected->cuts;

    ck_assert_uint_eq(found->cuts.features, cuts->features);
    ck_assert(memcmp(found->cuts.offsets, cuts->offsets, (cuts->features + 1) * sizeof(uint32_t)) ==
              0);
    ck_assert(memcmp(found->cuts.values, cuts->values,
                     cuts->offsets[cuts->features] * sizeof(float)) == 0);
}

/* Compares the padding too. Returns how many symbols are in overflows. */
static uint64_t check_same_pages(pgw_dataset *found, pgw_dataset *expected, pgw_kind kind)
{
    ck_assert(found->sets[kind] && expected->sets[kind]);

    const pgw_store *stores[] = {found->sets[kind]->store, expected->sets[kind]->store};
    pgw_iter *iters[] = {open_iter(found, (pgw_iter_options){.kind = kind}),
                         open_iter(expected, (pgw_iter_options){.kind = kind})};
    uint32_t blocks = stores[1]->blocks_per_page;
    uint64_t overflow = 0;

    ck_assert_uint_eq(stores[0]->pages, stores[1]->pages);
    ck_assert_uint_eq(stores[0]->blocks_per_page, blocks);
    for (uint64_t page = 0; page < stores[1]->pages; page++) {
        const pgw_page *pages[] = {next_page(iters[0]), next_page(iters[1])};

        for (uint32_t block = 0; block < blocks; block++) {
            uint32_t size = stores[1]->blocks[page * blocks + block].size;

            ASSERT(stores[0]->blocks[page * blocks + block].size == size &&
                       memcmp(pgw_view_of(pages[0])->stripes[block],
                              pgw_view_of(pages[1])->stripes[block],
                              round_up(size, PGW_BLOCK_ALIGN)) == 0,
                   "page %ju differs in block %u", page, block);
        }
        overflow += pgw_ellpack_listed(pages[0]).overflow_count;
    }
    pgw_iter_close(iters[0]);
    pgw_iter_close(iters[1]);
    return overflow;
}

static void close_device_engine(pgw_engine *engine)
{
    pgw_stats stats = stats_of(engine);

    ck_assert_uint_le(stats.peak_bytes, stats.budget_bytes);
    ck_assert_uint_le(stats.device_peak_bytes, stats.device_budget_bytes);
    test_device_engine_close(engine);
}

/* The device budget that a refusal names. */
static uint64_t named_budget(void)
{
    const char *figure = strstr(test_error.message, "at least ");

    ck_assert_msg(figure && strstr(test_error.message, "device memory"), "%s", test_error.message);
    return strtoull(figure + strlen("at least "), NULL, 10) * MIB;
}

#define LEAST 0 /* of device memory: what the refusal of less names */

typedef struct example {
    table (*make)(void);
    uint32_t page_rows;
    uint32_t max_bin;
    uint64_t device_bytes;
    bool in_memory;
    bool overflows;
    pgw_kind kind;
} example;

static const example examples[] = {
    {mixed, 4099, 256, .device_bytes = 64 * MIB},
    {weighted, 2048, 100, .device_bytes = LEAST, .in_memory = true},
    {uneven, 65536, 15000, .device_bytes = LEAST},
    {complete, 1100, 256, .device_bytes = 64 * MIB, .in_memory = true},
    {awkward, 1000, 256, .device_bytes = LEAST},
    {awkward, 65536, 3000, .device_bytes = 64 * MIB, .in_memory = true},
    {sparse, 3000, 64, .device_bytes = LEAST, .overflows = true},
    {wide, 64, 256, .device_bytes = LEAST, .overflows = true},
    {patchy, 500, 2, .device_bytes = 64 * MIB, .in_memory = true, .overflows = true},
    {patchy, 250, 700, .device_bytes = 64 * MIB, .kind = PGW_KIND_GHIST},
    {categorical, 777, 16, .device_bytes = 64 * MIB, .overflows = true},
    {one_value, 0, 256, .device_bytes = 64 * MIB},
};

static pgw_status try_example(pgw_engine *engine, const example *self, const table *data,
                              pgw_dataset **dataset)
{
    pgw_schema *schema = self->make == categorical ? categorical_schema(engine) : NULL;
    recipe how = {.options = {.max_bin = self->max_bin,
                              .page_rows = self->page_rows,
                              .schema = schema,
                              .kind = self->kind ? self->kind : PGW_KIND_ELLPACK,
                              .in_memory = self->in_memory}};
    pgw_status status = try_build(engine, data, how, dataset);

    pgw_schema_release(schema);
    return status;
}

static uint64_t least_device_bytes(const example *self, const table *data)
{
    pgw_engine *engine = test_device_engine(256 * MIB, 64 * KIB);
    pgw_dataset *dataset;

    ck_assert_int_eq(try_example(engine, self, data, &dataset), PGW_ERR_BUDGET);

    uint64_t bytes = named_budget();

    close_device_engine(engine);
    return bytes;
}

static void check_example(const example *self, const table *data, uint64_t host_bytes)
{
    pgw_engine *host = test_engine(256 * MIB);
    pgw_engine *device =
        test_device_engine(host_bytes, self->device_bytes == LEAST ? least_device_bytes(self, data)
                                                                   : self->device_bytes);
    pgw_dataset *expected;
    pgw_dataset *found;

    ASSERT_OK(try_example(host, self, data, &expected));
    ASSERT_OK(try_example(device, self, data, &found));
    ck_assert_uint_gt(stats_of(device).device_fetches[PGW_KIND_SPARSE], 0);
    check_same_cuts(found, expected);

    uint64_t overflow =
        check_same_pages(found, expected, self->kind ? self->kind : PGW_KIND_ELLPACK);

    ck_assert(overflow > 0 || !self->overflows);
    pgw_dataset_close(expected);
    pgw_dataset_close(found);
    test_engine_close(host);
    close_device_engine(device);
}

START_TEST(the_device_builds_the_bytes_that_the_host_does)
{
    table data = examples[_i].make();

    stand_in_seed((uint64_t)_i);
    check_example(&examples[_i], &data, examples[_i].make == uneven ? 256 * MIB : 16 * MIB);
    table_free(&data);
}
END_TEST

/* Blocks by the thousand, which contend for the leaves of ties. The stand-in would take minutes. */
START_TEST(so_it_does_at_full_occupancy)
{
    example large = {.page_rows = 65536, .device_bytes = 512 * MIB, .in_memory = _i};
    table data = table_mixed(300000, 70, _i ? 0.6 : 0);

    if (_i)
        table_weigh(&data);
    check_example(&large, &data, 512 * MIB);
    table_free(&data);
}
END_TEST

START_TEST(a_cache_from_the_device_serves_the_host)
{
    table data = table_mixed(3000, 40, 0.1);
    pgw_engine *device = test_device_engine(16 * MIB, 16 * MIB);
    pgw_engine *host = test_engine(64 * MIB);
    pgw_dataset *expected = build(host, &data, (recipe){.options = {.page_rows = 1024}});

    pgw_dataset_close(
        build(device, &data,
              (recipe){"cache",
                       .options = {.page_rows = 1024, .kind = PGW_KIND_ELLPACK, .no_raw = true}}));
    close_device_engine(device);

    pgw_dataset *found = open_cache(host, "cache");

    ASSERT_OK(pgw_dataset_verify(found, &test_error));
    ASSERT_OK(pgw_dataset_prepare(found, PGW_KIND_GHIST, NULL, &test_error));
    check_same_pages(found, expected, PGW_KIND_GHIST);
    check_dataset(found, &data);
    pgw_dataset_close(found);
    pgw_dataset_close(expected);
    test_engine_close(host);
    table_free(&data);
}
END_TEST

static pgw_dataset *build_by_reference(pgw_engine *engine, table *data)
{
    table training = categorical();
    pgw_dataset *reference;
    pgw_dataset *dataset;

    ASSERT_OK(try_example(engine, &(example){.make = categorical}, &training, &reference));
    dataset = build(
        engine, data,
        (recipe){.options = {.page_rows = 600, .reference = reference, .kind = PGW_KIND_ELLPACK}});
    pgw_dataset_close(reference);
    table_free(&training);
    return dataset;
}

START_TEST(values_beyond_a_reference_are_binned_alike)
{
    table data = categorical();
    pgw_engine *device = test_device_engine(16 * MIB, 16 * MIB);
    pgw_engine *host = test_engine(64 * MIB);

    for (uint64_t row = 0; row < data.rows; row++) {
        *cell(&data, row, 1) *= 2;
        *cell(&data, row, 2) = 3 * *cell(&data, row, 2) - 1;
        *cell(&data, row, 4) += 2;
    }

    pgw_dataset *expected = build_by_reference(host, &data);
    pgw_dataset *found = build_by_reference(device, &data);

    check_same_pages(found, expected, PGW_KIND_ELLPACK);
    pgw_dataset_close(found);
    pgw_dataset_close(expected);
    test_engine_close(host);
    close_device_engine(device);
    table_free(&data);
}
END_TEST

static uint64_t raw_pages_used(pgw_engine *engine)
{
    pgw_stats stats = stats_of(engine);

    return stats.device_fetches[PGW_KIND_SPARSE] + stats.device_hits[PGW_KIND_SPARSE];
}

START_TEST(raw_pages_are_rebinned_and_prepared_on_the_device)
{
    table data = table_mixed(3000, 20, 0.1);
    recipe how = {.options = {.max_bin = 40, .page_rows = 1000, .kind = PGW_KIND_ELLPACK}};
    pgw_engine *device = test_device_engine(16 * MIB, 16 * MIB);
    pgw_engine *host = test_engine(64 * MIB);
    pgw_dataset *expected = build(host, &data, how);
    pgw_dataset *found;

    build_cache(&data, (recipe){"cache", .options = {.page_rows = 1000, .raw_only = true}});

    pgw_dataset *raw = open_cache(device, "cache");

    ASSERT_OK(pgw_dataset_rebin(raw, 40, &found, &test_error));
    ck_assert_uint_eq(raw_pages_used(device), 6);
    check_same_cuts(found, expected);
    check_same_pages(found, expected, PGW_KIND_ELLPACK);

    pgw_dataset_put(found, PGW_PART_ELLPACK, NULL, NULL);
    ASSERT_OK(pgw_dataset_prepare(found, PGW_KIND_ELLPACK,
                                  &(pgw_prepare_options){.in_memory = true}, &test_error));
    ck_assert_uint_eq(raw_pages_used(device), 9);
    check_same_pages(found, expected, PGW_KIND_ELLPACK);

    pgw_dataset_close(found);
    pgw_dataset_close(raw);
    pgw_dataset_close(expected);
    test_engine_close(host);
    close_device_engine(device);
    table_free(&data);
}
END_TEST

/* Passes beyond those of ample budgets show that the columns were worked in groups. */
START_TEST(a_short_budget_on_either_side_costs_only_passes)
{
    table data = table_noise(16500, _i ? 8 : 16, 0);
    recipe how = {
        .options = {.max_bin = _i ? 256 : 4096, .page_rows = 5500, .kind = PGW_KIND_ELLPACK}};
    pgw_engine *engines[] = {test_device_engine(64 * MIB, 64 * MIB),
                             _i ? test_device_engine(64 * MIB, 2 * MIB)
                                : test_device_engine(16 * MIB, 64 * MIB)};
    pgw_dataset *datasets[] = {build(engines[0], &data, how), build(engines[1], &data, how)};

    ck_assert_uint_gt(raw_pages_used(engines[1]), raw_pages_used(engines[0]));
    check_same_cuts(datasets[1], datasets[0]);
    for (uint32_t i = 0; i < 2; i++) {
        pgw_dataset_close(datasets[i]);
        close_device_engine(engines[i]);
    }
    table_free(&data);
}
END_TEST

START_TEST(any_failure_of_the_device_is_an_error_and_leaks_nothing)
{
    table data = table_mixed(40, 9, 0.1);
    recipe how = {.options = {.page_rows = 20,
                              .kind = _i ? PGW_KIND_GHIST : PGW_KIND_ELLPACK,
                              .in_memory = true}};
    uint32_t failures = 0;

    for (uint64_t call = 1, calls = 1; call <= calls; call += 1 + 4 * (uint64_t)_i) {
        pgw_engine *engine = test_device_engine(16 * MIB, 4 * MIB);
        pgw_dataset *dataset;

        stand_in_fail_call(call);

        pgw_status status = try_build(engine, &data, how, &dataset);

        calls = stand_in_fail_call(0) + 5;
        ASSERT(status == PGW_OK || status == PGW_ERR_DEVICE, "call %ju: %s", call,
               test_error.message);
        failures += status != PGW_OK;
        pgw_dataset_close(dataset);
        close_device_engine(engine);
    }
    ck_assert_uint_gt(failures, 20);
    table_free(&data);
}
END_TEST

typedef struct shared_table {
    float_table table;
    portrait whole;
} shared_table;

/* The first rank has no rows, and the last no device. */
static void build_own_rows(const test_rank *self)
{
    static const uint32_t starts[] = {0, 0, 12000, COUNTED_ROWS};
    const shared_table *given = self->context;
    pgw_engine_options options = {.memory_bytes = 32 * MIB,
                                  .threads = 1,
                                  .scratch_dir = ".",
                                  .device = self->rank < 2 ? PGW_DEVICE_CUDA : PGW_DEVICE_CPU,
                                  .device_number = PGW_DEVICE_BY_RANK,
                                  .device_memory_bytes = 32 * MIB,
                                  .collective = self->table};
    pgw_engine *engine;

    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    if (self->rank < 2 && stand_in_is_used())
        ck_assert_uint_eq(pgw_engine_device(engine)->number, self->rank);
    check_share(build_floats(engine, &given->table, starts[self->rank], starts[self->rank + 1]),
                &given->whole);
    test_engine_close(engine);
}

START_TEST(ranks_on_devices_and_on_the_host_make_the_same_cuts)
{
    pgw_engine *engine = test_engine(32 * MIB);
    shared_table given = {.table = make_floats(COUNTED_ROWS, 3, _i)};
    pgw_dataset *dataset = build_floats(engine, &given.table, 0, COUNTED_ROWS);

    given.whole = take_portrait(dataset);
    pgw_dataset_close(dataset);
    test_run_ranks(3, build_own_rows, &given);
    free_portrait(&given.whole);
    free_floats(&given.table);
    test_engine_close(engine);
}

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, the_device_builds_the_bytes_that_the_host_does, 0,
                        LENGTH_OF(examples));
    tcase_add_loop_test(tests, ranks_on_devices_and_on_the_host_make_the_same_cuts, 0, 2);
    tcase_add_test(tests, a_cache_from_the_device_serves_the_host);
    tcase_add_test(tests, values_beyond_a_reference_are_binned_alike);
    tcase_add_test(tests, raw_pages_are_rebinned_and_prepared_on_the_device);
    tcase_add_loop_test(tests, a_short_budget_on_either_side_costs_only_passes, 0, 2);
    if (stand_in_is_used())
        tcase_add_loop_test(tests, any_failure_of_the_device_is_an_error_and_leaks_nothing, 0, 2);
    else
        tcase_add_loop_test(tests, so_it_does_at_full_occupancy, 0, 2);
}
