/* Batches on the device build what the same batches build on the host. */
#include "device/batches.h"

#include "device/runtime.h"
#include "input/arrays/numbers.h"

#include <math.h>
#include <stdlib.h>

#define BUDGET (128 * MIB)

static const pgw_build_options raw = {.page_rows = 64, .raw_only = true};

/* The engine under test has no device until a batch gives it one, unless it has `device_bytes`. */
static void compare_sides(source *from, int sides, const char *path, pgw_build_options options,
                          uint64_t device_bytes)
{
    pgw_engine *host = test_engine(BUDGET);
    pgw_engine *engine =
        device_bytes ? test_device_engine(BUDGET, device_bytes) : test_engine(BUDGET);
    pgw_build_options on_host = options;
    pgw_dataset *expected;
    pgw_dataset *built;

    if (!options.kind && (device_bytes || sides & VALUES_ON_DEVICE))
        on_host.kind = PGW_KIND_ELLPACK;
    ASSERT_OK(source_build(from, ON_HOST, host, NULL, on_host, &expected));
    ASSERT_OK(source_build(from, sides, engine, path, options, &built));
    ck_assert_ptr_null(pgw_engine_device(host));
    assert_same_datasets(expected, built);
    ck_assert_uint_le(stats_of(engine).device_peak_bytes, stats_of(engine).device_budget_bytes);
    pgw_dataset_close(expected);
    pgw_dataset_close(built);
    test_engine_close(host);
    test_device_engine_close(engine);
    source_free(from);
}

enum {
    DENSE,
    CSR,
    MIXED
};

/* Batches that end inside pages, between them, and not at all. The last rows are nearly empty. */
static source *ragged_source(uint32_t features, double missing, int form, bool weighted)
{
    static const uint64_t sizes[] = {128, 1, 0, 20, 330, 33, 200};
    table data = table_mixed(712, features, missing);
    source *from = source_create();

    if (weighted)
        table_weigh(&data);
    for (size_t i = (size_t)600 * features; i < data.rows * features; i++)
        data.values[i] = i % 97 ? NAN : 1;
    for (uint64_t i = 0, first = 0; i < LENGTH_OF(sizes); first += sizes[i++])
        source_add_rows(from, &data, first, sizes[i], form == CSR || (form == MIXED && i == 4));
    table_free(&data);
    return from;
}

START_TEST(raw_pages_are_the_hosts)
{
    pgw_build_options options = raw;

    stand_in_seed((uint64_t)_i);
    options.in_memory = _i % 2;
    if (_i == 3)
        options.page_rows = 2; /* a batch then has more pages than one survey takes */
    compare_sides(ragged_source(_i < 3 ? 71 : 9, _i < 3 ? 0.1 : 0.6, _i % 3, true),
                  _i == 4 ? VALUES_ON_DEVICE : ON_DEVICE, options.in_memory ? NULL : "cache",
                  options, _i < 3 ? MIB : 0);
}
END_TEST

/* More features than a block counts in shared memory, and more values than it surveys. */
START_TEST(wide_rows_are_counted_and_sorted)
{
    for (int csr = 0; csr < 2; csr++) {
        table data = table_noise(12, 5000, csr ? 0.9 : 0.3);
        source *from = source_create();

        source_add_rows(from, &data, 0, data.rows, csr);
        table_free(&data);
        compare_sides(from, ON_DEVICE, NULL, raw, 0);
    }
}
END_TEST

/* Pages with no values, and a dense page of odd NaNs that is just full when the rows turn to CSR.
 */
START_TEST(pages_at_the_extremes_are_the_hosts)
{
    table data = table_noise(300, _i ? 1 : 5, 0);
    pgw_build_options options = {.page_rows = 64, .max_bin = 8, .no_raw = _i == 2};
    source *from = source_create();

    for (size_t i = 0; i < data.rows * data.features; i++)
        if (i % 7 == 0 || i / data.features >= 140)
            data.values[i] = -NAN;
    source_add_rows(from, &data, 140, 64, false);
    source_add_rows(from, &data, 0, 64, false);
    source_add(from, (pgw_batch){130, data.features, .offsets = source_take(from, 131 * 8),
                                 .labels = source_copy(from, data.labels, 130 * 4)});
    source_add_rows(from, &data, 64, 236, true);
    table_free(&data);
    compare_sides(from, ON_DEVICE, NULL, options, 0);
}
END_TEST

static pgw_cuts even_cuts(uint32_t features)
{
    static uint32_t offsets[64];
    static float values[4 * LENGTH_OF(offsets)];

    for (uint32_t i = 0; i < 4 * features; i++) {
        offsets[i / 4 + 1] = i + 1;
        values[i] = (float)(i % 4) / 3;
    }
    return (pgw_cuts){.features = features, .offsets = offsets, .values = values};
}

START_TEST(every_route_gives_the_hosts_cuts_and_bins)
{
    enum {
        STORED,
        DIRECT,
        REPLAYED
    } route = _i % 3;
    int variant = _i / 3;
    pgw_cuts cuts = even_cuts(9);
    pgw_build_options options = {.page_rows = 64,
                                 .max_bin = route == DIRECT ? 0 : 16,
                                 .cuts = route == DIRECT ? &cuts : NULL,
                                 .kind = variant == 1 ? PGW_KIND_GHIST : 0,
                                 .no_raw = route != STORED,
                                 .in_memory = variant == 0};

    stand_in_seed((uint64_t)variant);
    compare_sides(ragged_source(9, 0.1, variant == 1 ? MIXED : DENSE, variant > 0),
                  variant == 2 ? ON_HOST : ON_DEVICE, NULL, options, variant == 2 ? BUDGET : 0);
}
END_TEST

/* Feature 0 has whole numbers that float32 would merge, and feature 1 has small ones. */
static source *source_of_large_numbers(bool csr)
{
    enum {
        ROWS = 90
    };
    source *from = source_create();

    for (int64_t batch = 0; batch < 3; batch++) {
        int64_t *values = source_take(from, sizeof(int64_t[ROWS][2]));
        uint64_t *offsets = source_take(from, sizeof(uint64_t[ROWS + 1]));
        uint32_t *indices = source_take(from, sizeof(uint32_t[ROWS][2]));

        for (int64_t row = 0; row < ROWS; row++) {
            values[2 * row] = 1700000000 - 3 * batch + row % 3;
            values[2 * row + 1] = row % 5;
            indices[2 * row + 1] = 1;
            offsets[row + 1] = 2 * (uint64_t)row + 2;
        }
        source_add(from,
                   (pgw_batch){ROWS, 2, values, .value_type = PGW_TYPE_INT64,
                               .offsets = csr ? offsets : NULL, .indices = csr ? indices : NULL});
    }
    return from;
}

START_TEST(large_numbers_stay_apart_on_every_route)
{
    pgw_build_options options = {.page_rows = 64, .no_raw = _i & 2, .in_memory = _i & 4};
    pgw_engine *engine = test_engine(BUDGET);
    source *from = source_of_large_numbers(_i & 1);
    pgw_dataset *dataset;

    ASSERT_OK(source_build(from, ON_HOST, engine, NULL, options, &dataset));

    const pgw_info *info = pgw_dataset_info(dataset);

    ck_assert_double_eq(pgw_schema_origin(info->schema, 0), 1700000000 - 6);
    ck_assert_double_eq(pgw_schema_origin(info->schema, 1), 0);
    ck_assert_uint_eq(info->cuts->offsets[1], 9);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    compare_sides(from, ON_DEVICE, NULL, options, 0);
}
END_TEST

/* Each refusal is for a later stage, however small the batches are beside a page. */
START_TEST(the_device_budget_that_a_refusal_names_leads_to_a_build)
{
    static const int64_t one_value[] = {0, 0};
    table data = table_noise(3000, 40, 0.1);
    source *from = source_create();
    pgw_build_options options = {.page_rows = 2048, .max_bin = 4, .no_raw = true};
    uint64_t budget = 64 * KIB;

    for (uint64_t first = 0; _i < 2 && first < data.rows; first += 1000)
        source_add_rows(from, &data, first, 1000, _i);
    if (_i == 2) {
        options = (pgw_build_options){.page_rows = 2048, .raw_only = true};
        source_add(from, (pgw_batch){2048, 512, source_take(from, 4), .strides = one_value});
    }
    for (int refusals = 0;; refusals++) {
        pgw_engine *engine = test_device_engine(BUDGET, budget);
        pgw_dataset *dataset;
        pgw_status status = source_build(from, ON_DEVICE, engine, NULL, options, &dataset);

        pgw_dataset_close(dataset);
        test_device_engine_close(engine);
        if (status == PGW_OK)
            break;
        ASSERT_FAILS(status, PGW_ERR_BUDGET, "device memory");
        ck_assert_int_eq(refusals, 0);
        budget =
            strtoull(strstr(test_error.message, "at least ") + strlen("at least "), NULL, 10) * MIB;
    }
    ck_assert_uint_gt(budget, 64 * KIB);
    source_free(from);
    table_free(&data);
}
END_TEST

START_TEST(a_pass_that_differs_is_refused)
{
    pgw_engine *engine = test_engine(BUDGET);
    pgw_build_options options = {.page_rows = 64, .max_bin = 4, .no_raw = true};
    pgw_dataset *dataset;

    for (int change = 0; change < 3; change++) {
        source *from = ragged_source(1, 0, change == 2 ? CSR : DENSE, false);
        const pgw_batch *batch = &from->batches[0];

        from->fickle =
            (uint8_t *)(change == 1 ? batch->labels : batch->values) + 70 * sizeof(float);
        ASSERT_FAILS(source_build(from, ON_DEVICE, engine, NULL, options, &dataset), PGW_ERR_INPUT,
                     "differs from its first pass, somewhere in rows 64 to 127");
        source_free(from);
    }
    test_device_engine_close(engine);
}
END_TEST

/* Random bits, but none that would be infinite as a float32. */
static void *random_cells(source *from, pgw_type type, size_t count, uint64_t *seed)
{
    pgw_array cells = pgw_array_of(NULL, type, type);
    char *bytes = (char *)source_take(from, count * (size_t)cells.stride + 1) + type % 2;

    for (size_t i = 0; i < count;) {
        uint64_t bits = test_random(seed);
        double small = (double)(int8_t)bits / 7;
        float value;

        if (type == PGW_TYPE_FLOAT64 && i % 5)
            memcpy(&bits, &small, sizeof bits);
        bits = i % 7 == 3 ? ~UINT64_C(0) << i % 2 : i % 7 ? bits : 0;
        cells.bytes = memcpy(bytes + i * (size_t)cells.stride, &bits, (size_t)cells.stride);
        pgw_array_to_floats(cells, 1, NULL, &value, 1);
        i += !isinf(value);
    }
    return bytes;
}

START_TEST(any_type_stride_mask_and_order_is_read_as_on_the_host)
{
    enum {
        ROWS = 50,
        FEATURES = 3,
        CELLS = ROWS * FEATURES
    };
    static const char *const names[2][FEATURES] = {{"a", "b", "c"}, {"c", "a", "b"}};
    static const double missing[] = {0, -1, 255};
    static const int64_t by_column[] = {0, 1};
    int64_t strides[PGW_TYPE_BFLOAT16 + 1][2];
    source *from = source_create();
    uint64_t seed = 1;

    for (pgw_type type = PGW_TYPE_FLOAT32; type <= PGW_TYPE_BFLOAT16; type++) {
        int64_t size = pgw_array_of(NULL, type, type).stride;
        int layout = ((int)type + _i) % 4;
        int64_t layouts[][2] = {
            {FEATURES * size, size}, {size, ROWS * size}, {-FEATURES * size, -size}, {size, 0}};
        const char *cells = random_cells(from, type, CELLS, &seed);

        memcpy(strides[type], layouts[layout], sizeof *layouts);
        source_add(from,
                   (pgw_batch){
                       ROWS, FEATURES, cells + (layout == 2 ? (CELLS - 1) * size : 0),
                       .value_type = type, .strides = strides[type],
                       .missing = _i ? &missing[_i - 1] : NULL, .names = names[type % 3 == 0],
                       .mask = layout % 2 ? random_cells(from, PGW_TYPE_UINT8, CELLS, &seed) : NULL,
                       .mask_strides = layout == 3 ? by_column : NULL});
        source_add_field(from, (pgw_field){"base_margin",
                                           random_cells(from, PGW_TYPE_INT16, CELLS, &seed), ROWS,
                                           FEATURES, .type = PGW_TYPE_INT16});
        source_add_field(from,
                         (pgw_field){"label_lower_bound", from->batches[from->count - 1].values,
                                     ROWS, .type = type, .strides = strides[type]});
    }
    compare_sides(from, ON_DEVICE, NULL, raw, 0);
}
END_TEST

/* Adds groups of `length` rows to the last batch, whose first row is `first`. Ids fall. */
static void add_groups(source *from, uint64_t first, uint32_t length, bool by_size)
{
    uint64_t rows = from->batches[from->count - 1].rows;
    uint64_t groups = divide_up(first + rows, length) - divide_up(first, length);
    int32_t *qids = source_take(from, rows * sizeof *qids);
    uint16_t *sizes = source_take(from, groups * sizeof *sizes);
    double *weights = source_take(from, groups * sizeof *weights);

    for (uint64_t row = 0; row < rows; row++)
        qids[row] = 5 - (int32_t)((first + row) / length);
    for (uint64_t group = 0; group < groups; group++) {
        sizes[group] = (uint16_t)length;
        weights[group] = (double)(first + group) / 3;
    }
    source_add_field(from, by_size ? (pgw_field){"group", sizes, groups, .type = PGW_TYPE_UINT16}
                                   : (pgw_field){"qid", qids, rows, .type = PGW_TYPE_INT32});
    source_add_field(from, (pgw_field){"group_weight", weights, groups, .type = PGW_TYPE_FLOAT64});
}

START_TEST(groups_categories_and_feature_weights_are_the_hosts)
{
    static const uint64_t sizes[] = {75, 10, 2300, 15};
    table data = table_mixed(2400, 4, 0.2);
    source *from = source_create();
    pgw_engine *engine = test_engine(BUDGET);
    pgw_build_options options = raw;
    pgw_schema *schema;

    ASSERT_OK(pgw_schema_create(engine, data.features, &schema, &test_error));
    ASSERT_OK(pgw_schema_set_categorical(schema, 0, 0, &test_error));
    ASSERT_OK(pgw_schema_set_categorical(schema, 3, 0, &test_error));
    options.schema = schema;
    for (uint64_t i = 0, first = 0; i < LENGTH_OF(sizes); first += sizes[i++]) {
        source_add_rows(from, &data, first, sizes[i], _i == 1);
        add_groups(from, first, _i == 2 ? 150 : 25, _i == 1);
    }
    source_add_field(from, (pgw_field){"feature_weights", source_copy(from, "\1\0\3\4", 4), 4,
                                       .type = PGW_TYPE_UINT8});
    compare_sides(from, _i == 2 ? FIELDS_ON_DEVICE : ON_DEVICE, NULL, options, 0);
    pgw_schema_release(schema);
    test_engine_close(engine);
    table_free(&data);
}
END_TEST

START_TEST(only_groups_with_rows_have_their_weights_judged)
{
    static const uint32_t sizes[2][3] = {{4, 0, 9}, {2, 3, 2}};
    static const float weights[2][3] = {{2, 100, -0.0F}, {3, 1, 0.5F}};
    table data = table_noise(20, 2, 0);
    source *from = source_create();

    for (uint64_t i = 0; i < 2; i++) {
        source_add_rows(from, &data, 10 * i, 10, false);
        source_add_field(
            from, (pgw_field){"group", source_copy(from, sizes[i], sizeof *sizes), .count = 3});
        source_add_field(from,
                         (pgw_field){"group_weight", source_copy(from, weights[i], sizeof *weights),
                                     .count = 3});
    }
    table_free(&data);
    compare_sides(from, ON_DEVICE, NULL, raw, 0);
}
END_TEST

START_TEST(an_amendment_takes_fields_from_the_device)
{
    table data = table_noise(300, 3, 0);
    pgw_engine *engine = test_engine(BUDGET);
    source *from = source_create();
    pgw_dataset *amended[2];

    source_add(from,
               (pgw_batch){300, .labels = source_copy(from, data.values, 300 * sizeof(float))});
    add_groups(from, 0, 30, false);
    for (int i = 0; i < 2; i++) {
        pgw_dataset *dataset = build(engine, &data, (recipe){.options.page_rows = 64});
        pgw_writer *writer;

        ASSERT_OK(pgw_writer_amend(dataset, NULL, &writer, &test_error));
        ASSERT_OK(source_pour(from, i ? ON_DEVICE : ON_HOST, writer, &amended[i]));
        pgw_dataset_close(dataset);
    }
    ck_assert_uint_eq(amended[1]->info.groups, 10);
    assert_same_datasets(amended[0], amended[1]);
    pgw_dataset_close(amended[0]);
    pgw_dataset_close(amended[1]);
    test_device_engine_close(engine);
    source_free(from);
    table_free(&data);
}
END_TEST

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, raw_pages_are_the_hosts, 0, stand_in_is_used() ? 6 : 3);
    tcase_add_test(tests, wide_rows_are_counted_and_sorted);
    tcase_add_loop_test(tests, pages_at_the_extremes_are_the_hosts, 0, stand_in_is_used() ? 3 : 1);
    tcase_add_test(tests, only_groups_with_rows_have_their_weights_judged);
    tcase_add_loop_test(tests, every_route_gives_the_hosts_cuts_and_bins, 0, 9);
    tcase_add_loop_test(tests, the_device_budget_that_a_refusal_names_leads_to_a_build, 0,
                        stand_in_is_used() ? 3 : 1);
    tcase_add_loop_test(tests, large_numbers_stay_apart_on_every_route, 0, 8);
    tcase_add_test(tests, a_pass_that_differs_is_refused);
    tcase_add_loop_test(tests, any_type_stride_mask_and_order_is_read_as_on_the_host, 0,
                        stand_in_is_used() ? 4 : 2);
    tcase_add_loop_test(tests, groups_categories_and_feature_weights_are_the_hosts, 0,
                        stand_in_is_used() ? 3 : 2);
    tcase_add_test(tests, an_amendment_takes_fields_from_the_device);
}
