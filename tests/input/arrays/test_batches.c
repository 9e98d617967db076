/* The values of dense, CSR and CSC batches, as the sink gets them. */
#include "input/arrays/forms.h"

#include <float.h>
#include <stdlib.h>

#define REFUSES(text, ...) ASSERT_FAILS(PUSH(__VA_ARGS__), PGW_ERR_INPUT, text)

static void assert_converts(const float *table, uint64_t rows, uint32_t features, arrangement how,
                            pgw_type value_type, pgw_type index_type)
{
    form given;

    form_make(&given, table, rows, features, how, value_type, index_type);
    gather_start(features, NULL, false);
    ASSERT_OK(push_batch(given.batch));
    form_free(&given);
    ASSERT(gathered.rows == rows, "rows are lost");
    assert_same_floats(gathered.values, table, rows * features);
}

START_TEST(every_type_and_arrangement_gives_the_same_table)
{
    float *table = random_table(9, 20, 0.5, 1);

    for (pgw_type values = PGW_TYPE_DEFAULT; values <= PGW_TYPE_UINT64; values++)
        for (pgw_type indices = PGW_TYPE_INT8; indices <= PGW_TYPE_UINT64; indices++)
            assert_converts(table, 9, 20, _i, values, indices);
    free(table);
}

START_TEST(a_large_batch_comes_in_chunks)
{
    static const uint32_t shapes[][2] = {{70000, 7}, {9000, 50}, {2, 270000}};

    for (size_t i = 0; i < LENGTH_OF(shapes); i++) {
        uint32_t features = shapes[i][1];
        float *table = random_table(shapes[i][0], features, 0.6, i);

        assert_converts(table, shapes[i][0], features, _i, PGW_TYPE_FLOAT64, PGW_TYPE_INT32);
        ck_assert_uint_ge(gathered.chunks, 2);
        ck_assert_uint_le(gathered.chunk_bytes_max, MIB + 8 * features);
        free(table);
    }
}

START_TEST(csc_larger_than_the_budget_stays_within_it)
{
    float *table = random_table(200000, 8, 1, 2);
    pgw_stats stats;

    assert_converts(table, 200000, 8, _i, PGW_TYPE_FLOAT64, PGW_TYPE_INT64);
    pgw_engine_stats(gathered.engine, &stats);
    ck_assert_uint_le(stats.peak_bytes, (_i == CSC ? 3 : 6) * MIB);
    free(table);
}

START_TEST(zero_strides_repeat_a_value)
{
    gather_start(2, NULL, false);
    ASSERT_OK(PUSH(2, 2, .values = ARRAY(float, 1, 2), .strides = ARRAY(int64_t, 0, 4)));
    ASSERT_OK(PUSH(2, 2, .values = ARRAY(float, 3, 4), .strides = ARRAY(int64_t, 4, 0)));
    ASSERT_OK(PUSH(2, 2, .values = ARRAY(float, 5), .strides = ARRAY(int64_t, 0, 0)));
    ASSERT_VALUES("1,2,1,2,3,3,4,4,5,5,5,5");
}

START_TEST(floats_of_16_bits_are_exact_and_round_their_missing_value)
{
    gather_start(3, NULL, false);
    ASSERT_OK(PUSH(2, 3, ARRAY(uint16_t, 0x3C00, 0xC100, 0x7BFF, 0x7E01, 0x2E66, 0),
                   .value_type = PGW_TYPE_FLOAT16, .missing = &(double){0.1}));
    ASSERT_OK(PUSH(1, 3, ARRAY(uint16_t, 0x3FC0, 0xC47A, 0xC479), .value_type = PGW_TYPE_BFLOAT16,
                   .missing = &(double){-999}));
    ASSERT_VALUES("1,-2.5,65504,,,0,1.5,,-996");
    ASSERT_OK(PUSH(1, 3, ARRAY(uint16_t, 1, 0x83FF, 0), .value_type = PGW_TYPE_FLOAT16,
                   .missing = &(double){1e-300}));
    assert_same_floats(gathered.values + 9, ARRAY(float, 0x1p-24F, -0x3FFp-24F, 0), 3);
}

START_TEST(a_mask_makes_values_missing)
{
    gather_start(2, NAMES("a", "b"), false);
    ASSERT_OK(PUSH(2, 2, ARRAY(float, 1, 2, INFINITY, 4), .mask = ARRAY(uint8_t, 1, 255, 0, 1)));
    ASSERT_OK(PUSH(2, 2, ARRAY(float, 5, 6, 7, 8), .names = NAMES("b", "a"),
                   .mask = ARRAY(uint8_t, 0, 1), .mask_strides = ARRAY(int64_t, 0, 1)));
    ASSERT_VALUES("1,2,,4,6,,8,");
}

START_TEST(plain_arrays_are_not_copied)
{
    const float values[] = {1, NAN, 3, 4};
    const uint32_t indices[] = {0, 1, 1, 0};

    gather_start(2, NULL, false);
    ASSERT_OK(PUSH(2, 2, values, .labels = values + 2, .missing = &(double){NAN}));
    ck_assert_ptr_eq(gathered.last.values, values);
    ck_assert_ptr_eq(gathered.last.labels, values + 2);
    ASSERT_OK(PUSH(2, 2, values, ARRAY(uint64_t, 1, 2, 4), .indices = indices));
    ck_assert_ptr_eq(gathered.last.values, values + 1);
    ck_assert_ptr_eq(gathered.last.indices, indices + 1);
    ASSERT_VALUES("1,,3,4,,,4,3");
}

static const char *with_missing(pgw_type type, const void *values, double missing)
{
    gather_start(3, NULL, false);
    ASSERT_OK(PUSH(1, 3, values, .value_type = type, .missing = &missing));
    return floats_text(gathered.values, 3);
}

#define ASSERT_MISSING(type, values, missing, text)                                                \
    ck_assert_str_eq(with_missing(PGW_TYPE_##type, values, missing), text)

START_TEST(missing_is_compared_in_the_type_of_the_values)
{
    ASSERT_MISSING(FLOAT32, ARRAY(float, -999.9F, NAN, 0), -999.9, ",,0");
    ASSERT_MISSING(FLOAT64, ARRAY(double, -999.9, -999.9F, 0), -999.9, ",-999.9,0");
    ASSERT_MISSING(FLOAT32, ARRAY(float, 0, -0.0F, 1e-45F), 0, ",,1.4013e-45");
    ASSERT_MISSING(FLOAT64, ARRAY(double, 0, -0.0, 1e-300), 0, ",,0");
    ASSERT_MISSING(FLOAT32, ARRAY(float, 0, 1, 2), 1e-300, "0,1,2");
    ASSERT_MISSING(FLOAT32, ARRAY(float, INFINITY, -INFINITY, 1), INFINITY, ",-inf,1");
    ASSERT_MISSING(FLOAT32, ARRAY(float, INFINITY, FLT_MAX, 1), 1e300, "inf,3.40282e+38,1");
    ASSERT_MISSING(FLOAT64, ARRAY(double, 1e300, FLT_MAX, 1), 1e300, ",3.40282e+38,1");
    ASSERT_MISSING(INT8, ARRAY(int8_t, -128, -1, 127), -128, ",-1,127");
    ASSERT_MISSING(UINT8, ARRAY(uint8_t, 255, 0, 1), -1, "255,0,1");
    ASSERT_MISSING(INT16, ARRAY(int16_t, 1, 2, 0), 1.5, "1,2,0");
    ASSERT_MISSING(INT32, ARRAY(int32_t, 16777216, 16777217, 0), 16777217, "1.67772e+07,,0");
    ASSERT_MISSING(INT32, ARRAY(int32_t, INT32_MIN, 0, 1), NAN, "-2.14748e+09,0,1");
    ASSERT_MISSING(INT64, ARRAY(int64_t, INT64_MAX, INT64_MAX - 1, 0), 0x1p63, ",9.22337e+18,0");
    ASSERT_MISSING(UINT64, ARRAY(uint64_t, UINT64_MAX, 1, 0), 0x1p64, ",1,0");
}

START_TEST(a_double_beyond_float32_is_refused_with_its_place)
{
    const size_t rows = 200000;
    double *values = calloc(rows * 2, sizeof(double));

    ck_assert_ptr_nonnull(values);
    values[2 * rows - 1] = 1e300;
    gather_start(2, NULL, false);
    REFUSES("batch 0, row 199999, feature 1: the value is infinite, or too large", rows, 2, values,
            .value_type = PGW_TYPE_FLOAT64, .missing = &(double){INFINITY});
    REFUSES("batch 1, row 2, feature 0: the value", 3, 2, ARRAY(double, 1, -1e39),
            ARRAY(uint64_t, 0, 1, 1, 2), ARRAY(uint32_t, 1, 0), .value_type = PGW_TYPE_FLOAT64);
    REFUSES("batch 2, row 0, feature 1: the value", 3, 2, ARRAY(double, 1, -1e39),
            ARRAY(uint64_t, 0, 1, 2), ARRAY(uint32_t, 1, 0), .value_type = PGW_TYPE_FLOAT64,
            .csc = true);
    free(values);
}

START_TEST(features_are_matched_by_name)
{
    const float values[] = {3, 1, 2};
    const uint64_t offsets[] = {0, 1, 1, 2};
    const char *const *names = NAMES("c", "a", "b");

    gather_start(3, NAMES("a", "b", "c"), false);
    ASSERT_OK(PUSH(1, 3, values, .names = names));
    ASSERT_OK(PUSH(1, 3, .values = values));
    ASSERT_OK(PUSH(1, 3, values, ARRAY(uint64_t, 0, 2), ARRAY(uint32_t, 0, 1), .names = names));
    ASSERT_OK(PUSH(1, 3, values, offsets, ARRAY(uint32_t, 0, 0), .csc = true, .names = names));
    ASSERT_VALUES("1,2,3,3,1,2,1,,3,,1,3");
    REFUSES("batch 4, feature 2: the name \"d\" is unknown", 1, 3, values,
            .names = NAMES("a", "b", "d"));
    REFUSES("batch 5, feature 1: the name \"a\" is repeated", 1, 3, values,
            .names = NAMES("a", "a", "b"));
    REFUSES("batch 6, feature 2: it has no name", 1, 3, values, .names = NAMES("a", "b"));
    REFUSES("batch 7, row 0, feature 3: there is no such", 1, 3, values, offsets,
            ARRAY(uint32_t, 3), .names = names);
}

START_TEST(empty_batches_and_rows_are_fine_and_counted)
{
    const float values[] = {1, 2, 3};

    gather_start(3, NULL, false);
    ASSERT_OK(pgw_batches_push(gathered.batches, &(pgw_batch){0}, NULL, false, &test_error));
    ASSERT_OK(PUSH(2, 3, .offsets = ARRAY(uint64_t, 0, 0, 0)));
    ASSERT_OK(PUSH(0, .features = 9));
    ASSERT_OK(PUSH(1, 3, .offsets = ARRAY(uint64_t, 0, 0, 0, 0), .csc = true));
    ASSERT_VALUES(",,,,,,,,");
    ck_assert_uint_eq(gathered.last.number, 3);
    REFUSES("batch 4 has 2 features, not 3", 1, 2, .values = values);
    REFUSES("batch 5 has no features", 1, 0, .values = values);
    REFUSES("batch 6 lacks its values", 1, .features = 3);
    REFUSES("batch 7 lacks its values or indices", 1, 3, values, .offsets = ARRAY(uint64_t, 0, 1));
    REFUSES("batch 8 lacks its offsets", 1, 3, values, .csc = true);
    REFUSES("batch 9 has an unknown type", 1, 3, values, .value_type = 99);
}

START_TEST(bad_offsets_and_indices_are_refused_before_they_are_followed)
{
    const float values[] = {1, 2};
    const uint32_t indices[] = {0, 1};
    const uint64_t offsets[] = {0, 2, 2};

    gather_start(2, NULL, false);
    REFUSES("batch 0, row 2: its offsets fall", 3, 2, values, ARRAY(uint64_t, 0, 2, 4, 2),
            .indices = indices);
    REFUSES("batch 1, row 0: its offsets", 1, 2, values, ARRAY(int8_t, -2, -1), indices,
            .offset_type = PGW_TYPE_INT8);
    REFUSES("batch 2, feature 0: its offsets", 2, 2, values, ARRAY(uint64_t, 0, 1ULL << 40, 2),
            indices, .csc = true);
    REFUSES("batch 3, row 0, feature -1: there is no such feature", 2, 2, values, offsets,
            ARRAY(int16_t, 0, -1), .index_type = PGW_TYPE_INT16);
    REFUSES("batch 4, row 0, feature 4294967296: there is no such feature", 2, 2, values, offsets,
            ARRAY(uint64_t, 1ULL << 32, 1), .index_type = PGW_TYPE_UINT64);
    REFUSES("batch 5, row 2, feature 0: there is no such row", 2, 2, values, offsets,
            ARRAY(uint32_t, 0, 2), .csc = true);
    REFUSES("batch 6, row 1, feature 0: the row has two values", 2, 2, values, offsets,
            ARRAY(uint32_t, 1, 1), .csc = true);
    REFUSES("batch 7: offsets and indices must have integer types", 2, 2, values, offsets, values,
            .index_type = PGW_TYPE_FLOAT32);
    ck_assert_uint_eq(gathered.rows, 0);
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, gather_end);
    tcase_add_loop_test(tests, every_type_and_arrangement_gives_the_same_table, 0, ARRANGEMENTS);
    tcase_add_loop_test(tests, a_large_batch_comes_in_chunks, 0, ARRANGEMENTS);
    tcase_add_loop_test(tests, csc_larger_than_the_budget_stays_within_it, CSC, ARRANGEMENTS);
    tcase_add_test(tests, zero_strides_repeat_a_value);
    tcase_add_test(tests, floats_of_16_bits_are_exact_and_round_their_missing_value);
    tcase_add_test(tests, a_mask_makes_values_missing);
    tcase_add_test(tests, plain_arrays_are_not_copied);
    tcase_add_test(tests, missing_is_compared_in_the_type_of_the_values);
    tcase_add_test(tests, a_double_beyond_float32_is_refused_with_its_place);
    tcase_add_test(tests, features_are_matched_by_name);
    tcase_add_test(tests, empty_batches_and_rows_are_fine_and_counted);
    tcase_add_test(tests, bad_offsets_and_indices_are_refused_before_they_are_followed);
}
