#include "input/table.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define C_ORDER(type, shape) "{'descr': '" type "', 'fortran_order': False, 'shape': " shape ", }\n"
#define FORTRAN_ORDER(type, shape)                                                                 \
    "{'descr': '" type "', 'fortran_order': True, 'shape': " shape ", }\n"

/* The header is not padded, so the cells are usually not aligned. */
static void write_npy(const char *path, int version, const char *dictionary, const void *cells,
                      size_t bytes)
{
    FILE *file = fopen(path, "wb");
    uint32_t length = (uint32_t)strlen(dictionary);

    fprintf(file, "\x93NUMPY%c%c", version, 0);
    fwrite(&length, version == 1 ? 2 : 4, 1, file);
    fputs(dictionary, file);
    fwrite(cells, 1, bytes, file);
    fclose(file);
}

#define WRITE(dictionary, type, ...)                                                               \
    write_npy("data", 1, dictionary, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void assert_rows(const char *rows, request wanted)
{
    ASSERT_OK(read_table(wanted));
    ck_assert_str_eq(rows_text(), rows);
}

START_TEST(types_and_byte_orders_convert)
{
    static const struct {
        const char *type;
        const char *cell;
        const char *value;
    } cases[] = {
        {"|b1", "\x01", "1"},
        {"|i1", "\xFE", "-2"},
        {"|u1", "\xFE", "254"},
        {"<i2", "\xFE\xFF", "-2"},
        {"<u2", "\xFE\xFF", "65534"},
        {"<i4", "\xFE\xFF\xFF\xFF", "-2"},
        {"<u4", "\0\0\0\x80", "2.14748365e+09"},
        {"<i8", "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF", "-2"},
        {"<u8", "\0\0\0\0\0\0\0\x80", "9.22337204e+18"},
        {"<f2", "\0\xBE", "-1.5"},
        {"<f2", "\x01\0", "5.96046448e-08"},
        {"<f2", "\xFF\x7B", "65504"},
        {"<f4", "\0\0\xC0\x3F", "1.5"},
        {"<f8", "\0\0\0\0\0\0\xF8\x3F", "1.5"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        size_t size = (size_t)(cases[i].type[2] - '0');
        char dictionary[100];
        char reversed[8];

        snprintf(dictionary, sizeof dictionary, C_ORDER("%s", "(1, 1)"), cases[i].type);
        write_npy("data", 1 + (int)i % 3, dictionary, cases[i].cell, size);
        assert_rows(cases[i].value, (request){0});
        if (size == 1)
            continue;
        for (size_t j = 0; j < size; j++)
            reversed[j] = cases[i].cell[size - 1 - j];
        snprintf(dictionary, sizeof dictionary, C_ORDER(">%s", "(1, 1)"), cases[i].type + 1);
        write_npy("data", 1, dictionary, reversed, size);
        assert_rows(cases[i].value, (request){0});
    }
}
END_TEST

START_TEST(options_give_columns_their_roles)
{
    WRITE(C_ORDER("<f4", "(2, 6)"), float, 1, 2, 3, INFINITY, 5, 6, NAN, 0, 9, 10, -7, 0.5F);
    assert_rows("2*6: 1,3,5 | 0*0.5: ,9,-7",
                (request){.options = {.label = "1", .weight = "f5", .ignore = LIST("3")}});
    ck_assert_str_eq(names_text(), "f0,f2,f4");
    assert_rows("<1>: 2,,,<5>,6", (request){.options = {.label = "0",
                                                        .categorical = LIST("0", "4"),
                                                        .missing = LIST("inf", "3"),
                                                        .drop_unlabeled = true}});
    ASSERT_WARNED("dropped 1 row ");
    assert_rows("5,2 | -7,0", (request){.expected = make_schema(LIST("f4", "f1"), "f0", NULL)});
}
END_TEST

START_TEST(bad_cells_are_refused_with_their_place)
{
    WRITE(C_ORDER("<f8", "(2, 3)"), double, 1, 0.5, 3, NAN, -1, 1e300);
    ASSERT_FAILS(READ(), PGW_ERR_INPUT, "data, row 1, column 2 (\"f2\"): \"1e+300\" is not finite");
    ASSERT_FAILS(READ(.options = {.label = "0", .ignore = LIST("2")}), PGW_ERR_INPUT,
                 "row 1, column 0 (\"f0\"): \"nan\" is a missing label");
    ASSERT_FAILS(READ(.options = {.weight = "1", .ignore = LIST("2")}), PGW_ERR_INPUT,
                 "\"-1\" cannot be a weight");
}
END_TEST

START_TEST(any_number_can_be_a_category)
{
    WRITE(C_ORDER("<f4", "(2, 1)"), float, 0.1F, -3);
    assert_rows("<0.1> | <-3>", (request){.options.categorical = LIST("0")});
    WRITE(C_ORDER("<i8", "(1, 1)"), int64_t, INT64_MAX);
    assert_rows("<9223372036854775807>", (request){.options.categorical = LIST("0")});
}
END_TEST

START_TEST(every_spelling_of_a_type_is_read)
{
    static const char *const bytes[] = {C_ORDER("<u1", "(2,)"),  C_ORDER(">u1", "(2,)"),
                                        C_ORDER("<b1", "(2,)"),  C_ORDER("=i1", "(2,)"),
                                        C_ORDER("u1", "(2,)"),   C_ORDER("?", "(2,)"),
                                        C_ORDER("uint8", "(2,)")};
    static const char *const floats[] = {C_ORDER("=f4", "(2,)"), C_ORDER("|f4", "(2,)"),
                                         C_ORDER("f4", "(2,)"), C_ORDER("<f", "(2,)"),
                                         C_ORDER("float32", "(2,)")};

    for (size_t i = 0; i < LENGTH_OF(bytes); i++) {
        WRITE(bytes[i], uint8_t, 1, 0);
        assert_rows("1 | 0", (request){0});
    }
    for (size_t i = 0; i < LENGTH_OF(floats); i++) {
        WRITE(floats[i], float, 1.5F, -2);
        assert_rows("1.5 | -2", (request){0});
    }
}
END_TEST

START_TEST(other_arrays_are_refused)
{
    static const char *const cases[][2] = {
        {C_ORDER("<f4", "()"), "two dimensions"},
        {C_ORDER("<f4", "(1, 2, 2)"), "two dimensions"},
        {C_ORDER("<f4", "(4, 0)"), "1 to 16777216 columns"},
        {C_ORDER("<c8", "(1, 2)"), "type is complex"},
        {C_ORDER("<U4", "(1, 1)"), "type is str"},
        {C_ORDER("<f4", "(3, 2)"), "truncated: it ends after 2 of its 3 rows"},
        {C_ORDER("<f4", "(1, 2)"), "goes on after its array ends"},
        {FORTRAN_ORDER("<f4", "(2, 3)"), "truncated: it ends after 2 of its 3 columns"},
        {FORTRAN_ORDER("<f4", "(4611686018427387904, 4)"), "damaged"},
        {"{'descr': '<f4', 'shape': (2, 2), }", "damaged"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        WRITE(cases[i][0], float, 1, 2, 3, 4);
        ASSERT_FAILS(READ(), PGW_ERR_INPUT, cases[i][1]);
    }
    ASSERT_REFUSED("\x93NUMPY\x01", "header is truncated");
}
END_TEST

START_TEST(vectors_and_long_doubles_are_read)
{
    const long double cells[] = {1.5L, -2};

    write_npy("data", 1, C_ORDER("<f16", "(2,)"), cells, sizeof cells);
    assert_rows("1.5 | -2", (request){0});
}
END_TEST

START_TEST(queries_keep_all_their_bits)
{
    WRITE(C_ORDER("<i8", "(2, 2)"), int64_t, INT64_MAX, 20180131, -1, 20180132);
    assert_rows("#9223372036854775807: 20180132 | #18446744073709551615: 20180132",
                (request){.options.qid = "0"});
    WRITE(C_ORDER("<f4", "(1, 2)"), float, NAN, 1);
    ASSERT_FAILS(READ(.options.qid = "0"), PGW_ERR_INPUT, "\"nan\" cannot name a query");
}
END_TEST

START_TEST(places_count_the_rows_that_were_dropped)
{
    WRITE(C_ORDER("<f4", "(3, 2)"), float, 0, 1, NAN, 2, 1, 3);
    ASSERT_OK(READ(.options = {.label = "0", .drop_unlabeled = true}));
    ck_assert_str_eq(result.last_place, "data, row 2");
}
END_TEST

START_TEST(fortran_order_comes_by_row_within_the_allowance)
{
    const size_t rows = 300001;
    double *cells = malloc(3 * rows * sizeof *cells);

    for (size_t column = 0; column < 3; column++)
        for (size_t row = 0; row < rows; row++)
            cells[column * rows + row] = (double)(3 * row + column);
    write_npy("data", 1, FORTRAN_ORDER("<f8", "(300001, 3)"), cells, 3 * rows * sizeof *cells);
    free(cells);
    ASSERT_OK(READ(.memory_bytes = 3 * MIB));
    ck_assert_uint_eq(result.entries, 3 * rows);
    for (uint32_t i = 0; i < result.entries; i++)
        ASSERT(result.values[i] == (float)i, "cell %u", i);
    ck_assert_uint_lt(result.engine->peak_bytes, 3 * MIB);
}
END_TEST

START_TEST(shards_are_joined)
{
    const uint32_t cells = 7 * 50000;
    float *values = malloc(cells * sizeof(float));

    for (uint32_t i = 0; i < cells; i++)
        values[i] = (float)i;
    write_npy("large", 1, C_ORDER("<f4", "(50000, 7)"), values, cells * sizeof(float));
    write_npy("empty", 1, C_ORDER("<f8", "(0, 7)"), values, 0);
    free(values);
    WRITE(C_ORDER("<i4", "(1, 7)"), int32_t, 350000, 350001, 350002, 350003, 350004, 350005,
          350006);
    ASSERT_OK(READ(.paths = LIST("large", "empty", "data"), .options.label = "0"));
    ck_assert_uint_eq(result.entries, 6 * 50001);
    for (uint32_t i = 0; i < cells + 7; i++) {
        float value = i % 7 ? result.values[i - i / 7 - 1] : result.labels[i / 7];

        ASSERT(value == (float)i, "cell %u", i);
    }

    WRITE(C_ORDER("<f4", "(1, 2)"), float, 1, 2);
    ASSERT_FAILS(READ(.paths = LIST("large", "data")), PGW_ERR_INPUT, "data has 2 columns");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, forget_table);
    tcase_add_test(tests, types_and_byte_orders_convert);
    tcase_add_test(tests, options_give_columns_their_roles);
    tcase_add_test(tests, bad_cells_are_refused_with_their_place);
    tcase_add_test(tests, any_number_can_be_a_category);
    tcase_add_test(tests, every_spelling_of_a_type_is_read);
    tcase_add_test(tests, other_arrays_are_refused);
    tcase_add_test(tests, vectors_and_long_doubles_are_read);
    tcase_add_test(tests, queries_keep_all_their_bits);
    tcase_add_test(tests, places_count_the_rows_that_were_dropped);
    tcase_add_test(tests, fortran_order_comes_by_row_within_the_allowance);
    tcase_add_test(tests, shards_are_joined);
}
