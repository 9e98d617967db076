/* Arrow streams, as the sink gets them. */
#include "input/arrays/forms.h"
#include "input/arrays/producer.h"

#include <stdlib.h>

#define OPTIONS(...) ((pgw_arrow_options){__VA_ARGS__})

static const pgw_arrow_options plain;

static void start(void)
{
    gather_start(0, NULL, false);
}

static pgw_status push(producer *source, pgw_arrow_options options)
{
    struct ArrowArrayStream stream = stream_of(source);
    pgw_status status = pgw_arrow_push(gathered.arrow, &stream, &options, &test_error);

    ck_assert_int_eq(source->unreleased, 0);
    return status;
}

static void assert_reads(column given, int64_t rows, double missing, const char *text)
{
    start();
    ASSERT_OK(push(STREAM({rows, .columns = {given}}), OPTIONS(.missing = &missing)));
    ASSERT_VALUES(text);
}

#define ASSERT_READS(format, data, rows, missing, text)                                            \
    assert_reads((column)COLUMN("x", format, data), rows, missing, text)

#define REFUSES(text, options, ...)                                                                \
    do {                                                                                           \
        start();                                                                                   \
        ASSERT_FAILS(push(STREAM(__VA_ARGS__), options), PGW_ERR_INPUT, text);                     \
    } while (0)

static void assert_categories(uint32_t feature, const char *const *names)
{
    const pgw_schema *schema = pgw_arrow_schema(gathered.arrow);
    uint32_t code = 0;

    for (; names[code]; code++)
        ck_assert_pstr_eq(pgw_schema_category(schema, feature, code), names[code]);
    ck_assert_uint_eq(pgw_schema_categories(schema, feature), code);
}

START_TEST(numbers_of_every_type_may_be_unaligned)
{
    static const char *const formats[] = {NULL, "f", "g", "c", "s", "i", "l", "C", "S", "I", "L"};
    bool is_signed = _i < PGW_TYPE_UINT8;
    char bytes[32];
    char *next = bytes + 1;

    next += store_number(next, _i, is_signed ? -100 : 200);
    next += store_number(next, _i, 7);
    store_number(next, _i, 0);
    ASSERT_READS(formats[_i], bytes + 1, 3, 7, is_signed ? "-100,,0" : "200,,0");
}

START_TEST(other_types_become_numbers)
{
    ASSERT_READS("n", NULL, 2, NAN, ",");
    ASSERT_READS("b", "\x05", 4, NAN, "1,0,1,0");
    ASSERT_READS("e", ARRAY(uint16_t, 0x3C00, 0xC100, 0x0001, 0x7BFF, 0x7E00, 0xE3D0), 6, -999.9,
                 "1,-2.5,5.96046e-08,65504,,");
    ASSERT_READS("d:5,1", ARRAY(int64_t, -9999, -1, -15, -1, 0, 1), 3, -999.9, ",-1.5,1.84467e+18");
    ASSERT_READS("d:5,-2,32", ARRAY(int32_t, -3), 1, NAN, "-300");
    ASSERT_READS("d:40,2,256", ARRAY(int64_t, -1, -1, -1, -1), 1, NAN, "-0.01");
    ASSERT_READS("tdD", ARRAY(int32_t, 2, -1), 2, NAN, "172800,-86400");
    ASSERT_READS("tdm", ARRAY(int64_t, 86400000), 1, NAN, "86400");
    ASSERT_READS("tsn:Europe/Paris", ARRAY(int64_t, 1700000000000000000), 1, NAN, "1.7e+09");
    ASSERT_READS("ttm", ARRAY(int32_t, 1500), 1, NAN, "1.5");
    ASSERT_READS("tDu", ARRAY(int64_t, -250000), 1, NAN, "-0.25");
}

START_TEST(offsets_and_nulls_of_batch_and_column_combine)
{
    const int16_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    record sliced = RECORD(4, COLUMN("i", "s", numbers, .validity = "\xBF\x0F", .offset = 3),
                           COLUMN("b", "b", "\x20\x01", .validity = "\x7F\xFF", .offset = 3),
                           TEXT("t", "zzabcb", 0, 1, 2, 3, 4, 5, 6));
    record empty = sliced;
    record masked = sliced;

    empty.rows = 0;
    sliced.offset = masked.offset = 2;
    masked.rows = 2;
    masked.validity = "\x08";
    ASSERT_OK(push(STREAM(empty, sliced, empty, masked), plain));
    ASSERT_VALUES("5,1,0,,0,1,7,,2,8,1,1,,,,,0,1");
    assert_categories(2, NAMES("a", "b", "c"));
    ck_assert_uint_eq(gathered.last.number, 3);
}

START_TEST(texts_of_every_layout_are_categories_by_value)
{
    static const char *const long_name = "longer than twelve";
    const int32_t views[] = {18, 0, 1, 2, 1, 'a', 0, 0, 0, 0, 0, 0};

    ASSERT_OK(push(STREAM(RECORD(2, TEXT("x", "ba", 0, 1, 2))), plain));
    ASSERT_OK(
        push(STREAM(RECORD(2, COLUMN("x", "U", ARRAY(int64_t, 0, 1, 2), .more = {"ac"}))), plain));
    ASSERT_OK(
        push(STREAM(RECORD(3, COLUMN("x", "vu", views,
                                     .more = {"", "..longer than twelve", ARRAY(int64_t, 0, 20)}))),
             plain));
    ASSERT_VALUES("0,1,1,2,3,1,");
    assert_categories(0, NAMES("b", "a", "c", long_name));
}

START_TEST(dictionaries_may_differ_between_batches)
{
    column first = TEXT("", "unusedab", 0, 6, 7, 8);
    column second = TEXT("", "-b?c", 0, 1, 2, 3, 4);

    first.length = second.length = 3;
    second.offset = 1;
    second.validity = "\x0B";
    ASSERT_OK(
        push(STREAM(RECORD(4, COLUMN("x", "c", ARRAY(int8_t, 2, 99, 1, 2), .validity = "\x0D",
                                     .dictionary = &first)),
                    RECORD(1, COLUMN("x", "c", ARRAY(int8_t, 2), .dictionary = &second)),
                    RECORD(3, COLUMN("x", "c", ARRAY(int8_t, 0, 1, 2), .dictionary = &second))),
             plain));
    ASSERT_VALUES("0,,1,0,2,0,,2");
    assert_categories(0, NAMES("b", "a", "c"));
}

START_TEST(whole_numbers_name_categories_exactly)
{
    const column values = COLUMN("", "g", ARRAY(double, -3, NAN, 1e10), .length = 3);

    ASSERT_OK(
        push(STREAM(RECORD(3, COLUMN("id", "L", ARRAY(uint64_t, UINT64_MAX, 5, UINT64_MAX - 1)),
                           COLUMN("d", "C", "\2\1\0", .dictionary = &values))),
             OPTIONS(.categorical = NAMES("id"), .missing = &(double){5})));
    ASSERT_VALUES("0,0,,,1,1");
    assert_categories(0, NAMES("18446744073709551615", "18446744073709551614"));
    assert_categories(1, NAMES("10000000000", "-3"));
}

START_TEST(columns_take_their_roles)
{
    pgw_arrow_options options = {
        NAMES("y2", "y1"),      "w", "q", NAMES("m"), "low", "high", NAMES("list"),
        .missing = &(double){1}};

    ASSERT_OK(push(STREAM(RECORD(2, FLOATS("y1", 1, 2), FLOATS("x", 1, 9), FLOATS("y2", 3, 4),
                                 COLUMN("list", "+l", NULL), FLOATS("w", 1, 5), FLOATS("m", 6, 7),
                                 COLUMN("q", "l", ARRAY(int64_t, INT64_MAX, INT64_MAX - 1)),
                                 FLOATS("low", -INFINITY, 0),
                                 COLUMN("high", "g", ARRAY(double, 0, 1e300), .validity = "\2"))),
                   options));
    ASSERT_VALUES(",9");
    ASSERT_FLOATS(gathered.labels, 4, "3,1,4,2");
    ASSERT_FLOATS(gathered.weights, 2, "1,5");
    ASSERT_FLOATS(gathered.base_margins, 2, "6,7");
    ASSERT_FLOATS(gathered.lower_bounds, 2, "-inf,0");
    ASSERT_FLOATS(gathered.upper_bounds, 2, ",inf");
    ck_assert_uint_eq(gathered.qids[1], INT64_MAX - 1);
    ck_assert_str_eq(pgw_schema_name(pgw_arrow_schema(gathered.arrow), 0), "x");
    ck_assert_str_eq(pgw_schema_weight(pgw_arrow_schema(gathered.arrow)), "w");
}

START_TEST(later_streams_are_matched_by_name)
{
    const column a = FLOATS("a", 1);
    const column b = TEXT("b", "x", 0, 1);
    const column y = TEXT("y", "yes", 0, 3);

    ASSERT_OK(push(STREAM(RECORD(1, a, COLUMN("b", "n", NULL), TEXT("y", "no", 0, 2))),
                   OPTIONS(.labels = NAMES("y"))));
    ASSERT_OK(push(STREAM(RECORD(1, y, b, a)), plain));
    ASSERT_VALUES("1,,1,0");
    ASSERT_FLOATS(gathered.labels, 2, "0,1");
    assert_categories(PGW_LABEL, NAMES("no", "yes"));
    ck_assert_str_eq(pgw_schema_label(pgw_arrow_schema(gathered.arrow)), "y");
    ASSERT_FAILS(push(STREAM(RECORD(1, y, b)), plain), PGW_ERR_INPUT,
                 "Arrow stream 2 has no column \"a\"");
    ASSERT_FAILS(push(STREAM(RECORD(1, a, b, y, FLOATS("c", 0))), plain), PGW_ERR_INPUT,
                 "Arrow stream 3 has a column \"c\" that the first table lacks");
    ASSERT_FAILS(push(STREAM(RECORD(1, TEXT("a", "x", 0, 1), b, y)), plain), PGW_ERR_INPUT,
                 "column \"a\": \"x\" is not a plain number");
}

START_TEST(an_expected_schema_picks_columns_and_types)
{
    const column seven = COLUMN("", "i", ARRAY(int32_t, 7), .length = 1);

    gather_start(2, NAMES("a", "b"), true);
    ASSERT_OK(pgw_schema_set_categorical(gathered.schema, 1, 9, &test_error));
    ASSERT_OK(pgw_schema_set_roles(gathered.schema, "y", "w", &test_error));
    ASSERT_OK(push(STREAM(RECORD(1, COLUMN("other", "+s", NULL), FLOATS("b", 8), FLOATS("y", 3),
                                 COLUMN("a", "c", "", .dictionary = &seven))),
                   OPTIONS(.ignore = NAMES("absent"))));
    ASSERT_VALUES("7,0");
    ASSERT_FLOATS(gathered.labels, 1, "3");
    ck_assert_ptr_null(gathered.weights);
    assert_categories(1, NAMES("8"));

    gather_start(2, NULL, true);
    ASSERT_OK(push(STREAM(RECORD(1, FLOATS("p", 1), FLOATS("q", 2))), plain));
    ASSERT_OK(push(STREAM(RECORD(1, FLOATS("q", 4), FLOATS("p", 3))), plain));
    ASSERT_VALUES("1,2,3,4");

    gather_start(2, NULL, true);
    ASSERT_FAILS(push(STREAM(RECORD(1, FLOATS("p", 1))), plain), PGW_ERR_INPUT,
                 "has 1 feature columns where 2 are expected");
}

START_TEST(a_large_batch_comes_in_chunks)
{
    const int64_t rows = 300000;
    float *table = random_table(2, rows, 0.9, 1);

    ASSERT_OK(push(STREAM(RECORD(rows, COLUMN("x", "f", table), COLUMN("y", "f", table + rows))),
                   OPTIONS(.label_lower_bound = "y")));
    ck_assert_uint_ge(gathered.chunks, 3);
    assert_same_floats(gathered.values, table, rows);
    assert_same_floats(gathered.lower_bounds, table + rows, rows);
    free(table);
}

START_TEST(wrong_columns_are_refused)
{
    const column x = FLOATS("x", 1, 1.5F);
    const column t = TEXT("t", "a", 0, 1);

    REFUSES("column \"l\": its type, list, cannot be read; convert it, or give it to "
            "`ignore`",
            plain, RECORD(0, x, COLUMN("l", "+l", NULL)));
    REFUSES("no column \"y\" for the label", OPTIONS(.labels = NAMES("y")), RECORD(1, x));
    REFUSES("no column \"y\" to ignore", OPTIONS(.ignore = NAMES("y")), RECORD(1, x));
    REFUSES("no column left to be a feature", OPTIONS(.weight = "x"), RECORD(1, x));
    REFUSES("\"t\": \"a\" cannot be a weight", OPTIONS(.weight = "t"), RECORD(1, x, t));
    REFUSES("\"t\": \"a\" is not a plain number", OPTIONS(.labels = NAMES("t", "x")),
            RECORD(1, x, t, x));
    start();
    ASSERT_FAILS(push(STREAM(RECORD(1, x, t)), OPTIONS(NAMES("x"), .weight = "x")),
                 PGW_ERR_ARGUMENT, "two roles");
}

START_TEST(wrong_cells_and_shapes_are_refused)
{
    const column x = FLOATS("x", 1, 1.5F);
    const column one = COLUMN("", "f", ARRAY(float, 1), .length = 1);

    REFUSES("batch 1, row 1, column \"g\": inf is not finite as a 32-bit float", plain,
            RECORD(1, x, COLUMN("g", "g", ARRAY(double, 0))),
            RECORD(2, x, COLUMN("g", "g", ARRAY(double, 0, 1e300))));
    REFUSES("row 1, column \"q\": null cannot name a query", OPTIONS(.qid = "q"),
            RECORD(2, x, COLUMN("q", "C", "\1\1", .validity = "\1")));
    REFUSES("row 0, column \"d\": the index is outside the dictionary", plain,
            RECORD(1, COLUMN("d", "c", "\xFF", .dictionary = &one)));
    REFUSES("row 0, column \"t\": \"\\xff\" is not UTF-8", plain,
            RECORD(1, TEXT("t", "\xFF", 0, 1)));
    REFUSES("the text lies outside its buffer", plain, RECORD(2, TEXT("t", "a", 0, 9, 1)));
    REFUSES("the text lies outside its buffer", plain,
            RECORD(1, COLUMN("v", "vu", ARRAY(int32_t, 13, 0, 0, 0),
                             .more = {"short", ARRAY(int64_t, 5)})));
    REFUSES("batch 1 has 2 columns, not 1", plain, RECORD(1, x), RECORD(1, x, x));
    REFUSES("batch 0, column \"f0\": it is shorter than the batch", plain, RECORD(2, one));
    REFUSES("lacks a buffer", plain, RECORD(1, COLUMN("x", "f", NULL)));
}

START_TEST(a_stream_that_fails_is_described_and_released)
{
    producer source = {.records = {RECORD(1, FLOATS("x", 1))}, .fail_at = 1};

    ASSERT_FAILS(push(&source, plain), PGW_ERR_IO, "failed: Input/output error");
    source.fail_at = 3;
    source.failure = "the query was cancelled";
    ASSERT_FAILS(push(&source, plain), PGW_ERR_IO,
                 "batch 1: the Arrow stream failed: the query was cancelled");

    struct ArrowArrayStream stream = stream_of(&source);

    pgw_arrow_discard(&stream);
    ck_assert_int_eq(source.unreleased, 0);
    ASSERT_FAILS(pgw_arrow_push(gathered.arrow, &stream, &plain, &test_error), PGW_ERR_ARGUMENT,
                 "already been released");
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, gather_end);
    tcase_add_loop_test(tests, numbers_of_every_type_may_be_unaligned, PGW_TYPE_FLOAT32,
                        PGW_TYPE_UINT64 + 1);
    tcase_add_test(tests, other_types_become_numbers);
    tcase_add_test(tests, offsets_and_nulls_of_batch_and_column_combine);
    tcase_add_test(tests, texts_of_every_layout_are_categories_by_value);
    tcase_add_test(tests, dictionaries_may_differ_between_batches);
    tcase_add_test(tests, whole_numbers_name_categories_exactly);
    tcase_add_test(tests, columns_take_their_roles);
    tcase_add_test(tests, later_streams_are_matched_by_name);
    tcase_add_test(tests, an_expected_schema_picks_columns_and_types);
    tcase_add_test(tests, a_large_batch_comes_in_chunks);
    tcase_add_test(tests, wrong_columns_are_refused);
    tcase_add_test(tests, wrong_cells_and_shapes_are_refused);
    tcase_add_test(tests, a_stream_that_fails_is_described_and_released);
}
