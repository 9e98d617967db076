#include "input/table.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

START_TEST(dialects_give_one_table)
{
    static const char *const spellings[] = {
        "y,a,b\n1,2.5,x\n0,-3,z\n",
        "y,a,b\r\n1,2.5,x\r\n0,-3,z\r\n",
        "y,a,b\r1,2.5,x\r0,-3,z\r",
        "y,a,b\n1,2.5,x\n0,-3,z",
        "\xEF\xBB\xBF\"y\",a,b\n1,2.5,x\n0,-3,z\n",
        "\n \r\ny,a,b\n\n1,2.5,x\n  \n0,-3,z\n\n",
        "y\ta\tb\n1\t2.5\tx\n0\t-3\tz\n",
        "y;a;b\n1;2.5;x\n0;-3;z\n",
        "y|a|b\n1|2.5|x\n0|-3|z\n",
        " y   a b\n 1 2.5 \"x\" \n 0  -3\tz\n",
        "y , a , b\n1 , 2.5 , x \n0,\t-3, \"z\" \n",
        "\"y\",\"a\",\"b\"\n\"1\",\" 2.5\",\"x\"\n\"0\",\"-3\",\"z\"\n",
        "y,a,b\n+1,25e-1,x\n0.,-.3E+1,z\n",
        "y,a,b\n1,2.5,x\ny,a,b\n0,-3,z\n",
        "y,a,b\n1,2.5,x\n\xEF\xBB\xBFy,a,b\n0,-3,z\n",
        ",,\ny,a,b\n,,\n1,2.5,x\n , ,\n\"\",\"\",\"\"\n0,-3,z\n,,,,\n",
        "\t\t\ny\ta\tb\n1\t2.5\tx\n\t\t\n0\t-3\tz\n",
        "y,a,b,\n1,2.5,x,\n0,-3,z,\n",
        "y,a,b\n1,2.5,x,\n0,-3,z, ,\n",
        "y,a,b,,\n1,2.5,x\n0,-3,z\n",
        "y;a;b\n1;2,5;x\n0;\u22123;z\n",
        "y,a,b\n1,\"2,5\",x\n0,-3,z\n",
        "sep=;\ny;a;b\n1;2.5;x\n0;-3;z\n",
        "# made by \"me\n#\n\n# of a, b, c\ny,a,b\n1,2.5,x\n0,-3,z\n",
        "# saved by numpy\n# y,a,b\n1,2.5,x\n0,-3,z\n",
        "# y a b\n1 2.5 x\n0 -3 z\n",
        "Y,\"a \",b\n1,2.5,x\n0,-3,z\n",
    };

    for (size_t i = 0; i < LENGTH_OF(spellings); i++) {
        ASSERT_ROWS(spellings[i], "1: 2.5,<x> | 0: -3,<z>", .options.label = "y");
        ck_assert_str_eq(names_text(), "a,b");
        ck_assert_str_eq(result.warnings, "");
    }
}
END_TEST

START_TEST(quotes_hold_anything)
{
    ASSERT_ROWS("\"a,\"\"1\"\"\",b\n\"x,y\",1\n\"p\r\nq\",2\n\"\"\"\",3\n5\" disk,4\n\" x \",5\n",
                "<x,y>,1 | <p\r\nq>,2 | <\">,3 | <5\" disk>,4 | < x >,5");
    ck_assert_str_eq(names_text(), "a,\"1\",b");
    ASSERT_REFUSED("a,b\n1,x\n2,\"y\n3,z\n",
                   "data, line 3, column 1 (\"b\"): \"\"y\" opens a quote that is never closed");
    ASSERT_REFUSED("a,b\n1,\"x\ny\"\n2,\"y\"z\n", "line 4, column 1 (\"b\"): \"\"y\"z\" has text");
    ASSERT_REFUSED("a,\"b\n", "line 1, column 1: \"\"b\" opens a quote");
}
END_TEST

START_TEST(headers_are_detected)
{
    ASSERT_ROWS("1,2,3\n4,5,6\n", "1: 2,3 | 4: 5,6", .options.label = "0");
    ck_assert_str_eq(names_text(), "f1,f2");
    ck_assert_str_eq(pgw_schema_label(result.schema), "f0");
    ASSERT_ROWS("T,2\nI,5\n", "<T>: 2 | <I>: 5", .options.label = "f0");
    ASSERT_ROWS("x,?\ny,5\n", "<x>, | <y>,5");
    ASSERT_ROWS("p,x\ne,x\np,b\n", "<p>,<x> | <e>,<x> | <p>,<b>");
    ASSERT_ROWS("class,cap\ne,x\np,b\n", "<e>,<x> | <p>,<b>");
    ASSERT_ROWS("a\n1\n2\n", "1 | 2");
    ASSERT_ROWS("a,b\n", "");
    ck_assert_str_eq(names_text(), "a,b");
}
END_TEST

START_TEST(doubtful_headers_are_settled_by_options)
{
    ASSERT_REFUSED("id,2020\n1,2\n", "line 1: \"id,2020\" could be a header or a row");
    ASSERT_ROWS("id,2020\n1,2\n", "1: 2", .options.label = "id");
    ASSERT_ROWS("id,2020\n1,2\n", "<id>,2020 | <1>,2", .options.header = PGW_HEADER_ABSENT);
    ASSERT_ROWS("0,1,2\n5,6,7\n", "0,1,2 | 5,6,7");
    ASSERT_WARNED("`header` or `no_header`");
    /* A name wins over a number. */
    ASSERT_ROWS("2,1,0\n5,6,7\n", "7: 5,6",
                .options = {.header = PGW_HEADER_PRESENT, .label = "0"});
}
END_TEST

START_TEST(empty_and_repeated_names_are_made_distinct)
{
    ASSERT_ROWS("b,a,a.1,a,,a\n0,1,2,3,4,5\n", "0,1,2,3,4,5");
    ck_assert_str_eq(names_text(), "b,a,a.1,a.2,f4,a.3");
    ASSERT_WARNED("column 4 has no name");
    ASSERT_WARNED("repeats \"a\"");
}
END_TEST

START_TEST(zero_is_not_missing)
{
    ASSERT_ROWS("a,b,c\n0,,\nNA,?,none\n-,N/A,-\nnan,\"\",x\n", "0,, | ,,<none> | ,,<-> | ,,<x>");
    ASSERT_ROWS("a,b\n-999.0,x\nunk,unk\ninf,-999\n1,y\n", ",<x> | , | , | 1,<y>",
                .options.missing = LIST("-999", "unk", "Inf"));
}
END_TEST

START_TEST(numbers_round_correctly)
{
    const float exact[] = {1 + FLT_EPSILON, FLT_MAX, 0x1p-149F, 0, 0, 0x1p24F};

    /* Rounding the first to a double and then to a float would give 1. */
    write_data("1.00000005960464477539062500001,3.4028235e38,1e-45,-0.0,1e-400,16777217\n");
    ASSERT_OK(READ());
    ck_assert_uint_eq(result.entries, LENGTH_OF(exact));
    for (size_t i = 0; i < LENGTH_OF(exact); i++)
        ck_assert_float_eq(result.values[i], exact[i]);
    ASSERT_REFUSED("a,b\n1,2\n1e300,2\n", "line 3, column 0 (\"a\"): \"1e300\" is not finite");
    ASSERT_REFUSED("a,b\n1,-inf\n", "line 2, column 1 (\"b\"): \"-inf\" is not finite");
    ASSERT_REFUSED("a,b\n1.5,0\n2.5,0\n+-1,0\n", "\"+-1\" is not a plain number");
}
END_TEST

START_TEST(measurements_never_become_categories)
{
    ASSERT_REFUSED("a,b\n1,2\n3,#DIV/0!\n", "\"#DIV/0!\" is not a plain number");
    ASSERT_REFUSED("a,b\n1,2\n3,4-\n", "\"4-\" is not a plain number");
    ASSERT_REFUSED("a,b\n1,$3\n", "\"$3\" is not a plain number");
    ASSERT_REFUSED("a,b\n1,2.5\n2,oops\n3,3.5\n", "line 3, column 1 (\"b\"): \"oops\"");
    ASSERT_ROWS("a,b\n1,2\n2,3+\n3,0\n4,x\n", "1,<2> | 2,<3+> | 3,<0> | 4,<x>");
    ASSERT_WARNED("column \"b\" is read as categories, because \"3+\" (data, line 3)");
    ASSERT_ROWS("a,b\n1,5 kg\n", "1,<5 kg>");
    ASSERT_WARNED("because \"5 kg\"");
}
END_TEST

START_TEST(options_give_columns_their_roles)
{
    ASSERT_ROWS("id,w,k,y,x\n9,0.5,7.0,2,1\n8,0,07,1,2\n", "<2>*0.5: <7.0>,1 | <1>*0: <07>,2",
                .options = {.label = "y",
                            .weight = "1",
                            .ignore = LIST("id"),
                            .categorical = LIST("k", "y", "id")});
    ck_assert_str_eq(names_text(), "k,x");
    ck_assert_str_eq(pgw_schema_weight(result.schema), "w");

    ASSERT_REFUSED("a,b\n1,2\n", "no column \"c\" for the label: its header has \"a\", \"b\"",
                   .options.label = "c");
    ASSERT_REFUSED("1,2\n", "no column \"2\" to ignore", .options.ignore = LIST("2"));
    ASSERT_REFUSED("y\n1\n", "no column left to be a feature", .options.label = "y");
    ASSERT_REFUSED("a,w\n1,-2\n", "\"-2\" cannot be a weight", .options.weight = "w");
    ASSERT_REFUSED("a,w\n1,\n", "\"\" cannot be a weight", .options.weight = "w");
    ASSERT_FAILS(READ(.options = {.label = "a", .weight = "0"}), PGW_ERR_ARGUMENT, "two roles");
}
END_TEST

START_TEST(unlabeled_rows_are_refused_or_dropped)
{
    const char *text = "c,y\nx,1\ngone,NA\nz,0\ngone,\n";

    ASSERT_REFUSED(text, "line 3, column 1 (\"y\"): \"NA\" is a missing label; `drop_unlabeled`",
                   .options.label = "y");
    ASSERT_ROWS(text, "1: <x> | 0: <z>", .options = {.label = "y", .drop_unlabeled = true});
    ASSERT_WARNED("dropped 2 rows");
    ck_assert_uint_eq(pgw_schema_categories(result.schema, 0), 2);
}
END_TEST

START_TEST(bad_lines_are_quoted_safely)
{
    ASSERT_REFUSED("a,b\r\n\r\n1,2\r\n3,4,5\r\n",
                   "line 4: \"3,4,5\" has 3 fields, but the header has 2");
    ASSERT_REFUSED("1,2\r3,4,5\r6,7\r", "line 2: \"3,4,5\" has 3 fields, but the table has 2");
    ASSERT_REFUSED("a,b\n1,2,3\n4,5,6\n", "line 2: \"1,2,3\" has 3 fields");
    ASSERT_REFUSED("a,caf\xE9\n1,2\n", "line 1, column 1: \"caf\\xe9\" is not UTF-8");
    ASSERT_REFUSED("a,b\n1,\xED\xA0\x80\n", "line 2, column 1 (\"b\"): \"\\xed\\xa0\\x80\" is not");
    ASSERT_REFUSED("a\n1.5\n2.5\n\x1B[2Jé45678901234567890123456789012345678901234567890\n",
                   "\"\\x1b[2Jé456789012345678901234567890123456789012...\"");
}
END_TEST

START_TEST(expected_features_match_by_name)
{
    const pgw_schema *schema = make_schema(LIST("a", "<b"), "<y", "w");

    ASSERT_ROWS("b,extra,y,a\n7,\xFF,1,2\n", "<1>: 2,<7>", .expected = schema,
                .labels_wanted = true);
    ck_assert_str_eq(names_text(), "a,b");
    ASSERT_ROWS("b,w,y,a\n7,3,1,2\n", "<1>*3: 2,<7>", .expected = schema, .labels_wanted = true);
    ASSERT_ROWS("b,w,y,a\n7,3,,2\n", "2,<7>", .expected = schema, .options.ignore = LIST("gone"));
    ASSERT_REFUSED("a,c\n1,2\n", "no column \"b\"", .expected = schema);
    ASSERT_REFUSED("a,b\n1,2\n", "no column \"y\" for the label", .expected = schema,
                   .labels_wanted = true);
    ASSERT_REFUSED("a,b\nx,2\n", "\"x\" is not a plain number", .expected = schema);
}
END_TEST

START_TEST(expected_features_match_by_position)
{
    const pgw_schema *schema = make_schema(LIST("f1", "f2"), "f0", NULL);

    ASSERT_ROWS("1,2,3\n", "1: 2,3", .expected = schema, .labels_wanted = true);
    ASSERT_ROWS("1,2,3\n", "2,3", .expected = schema);
    ASSERT_ROWS("2,3\n", "2,3", .expected = schema);
    ASSERT_ROWS("2,3,1\n", "1: 2,3", .expected = schema, .options.label = "2");
    ASSERT_REFUSED("2,3\n", "no column \"f2\"", .expected = schema, .labels_wanted = true);

    schema = make_schema(LIST("", ""), NULL, NULL);
    ASSERT_ROWS("a,y,b\n1,2,3\n", "1,3", .expected = schema, .options.ignore = LIST("y"));
    ASSERT_REFUSED("a,y,b\n1,2,3\n", "3 feature columns where 2 are expected", .expected = schema);
}
END_TEST

START_TEST(shards_match_by_name)
{
    write_text("header-only", "y,a,b\n");
    write_text("reordered", "b,y,a\nx,0,4\n");
    write_text("headerless", "1,5,z\n");
    ASSERT_ROWS("y,a,b\n1,2,3\n", "1: 2,<3> | 0: 4,<x> | 1: 5,<z>", .options.label = "0",
                .paths = LIST("header-only", "data", "reordered", "headerless"));
    ASSERT_REFUSED("y,a\n1,2\n", "data has no column \"b\"", .paths = LIST("reordered", "data"));
    ASSERT_REFUSED("y,a,b,c\n1,2,3,4\n", "data has a column \"c\" that reordered lacks",
                   .paths = LIST("reordered", "data"));
    ASSERT_REFUSED("1,2\n", "data has 2 columns, but headerless has 3",
                   .paths = LIST("headerless", "data"));
}
END_TEST

/* Two lines a row; `late` and `late_number` are empty until long after the sample. */
static void write_long_table(uint32_t rows, uint32_t first_bad_row)
{
    FILE *file = fopen("data", "w");

    fputs("y,n,note,late,late_number\r\n", file);
    for (uint32_t i = 0; i < rows; i++) {
        fprintf(file, "%u,%u%s,\"%u,\"\"\n%u\",", i % 2, i, i >= first_bad_row ? "x" : "", i / 50,
                i % 3);
        if (i >= 60000)
            fprintf(file, "%u\" disk,%u\r\n", i % 5, i);
        else
            fputs(",\r\n", file);
    }
    fclose(file);
}

static const request machines[] = {
    {.threads = 1, .memory_bytes = 3 * MIB},
    {.threads = 3, .memory_bytes = 3 * MIB},
    {.threads = 16, .memory_bytes = 64 * MIB},
};

START_TEST(rows_do_not_depend_on_threads_or_memory)
{
    write_long_table(100000, UINT32_MAX);
    ASSERT_OK(read_table(machines[_i]));
    ck_assert_uint_eq(result.rows, 100000);
    for (uint32_t i = 0; i < result.rows; i++) {
        const float *row = result.values + result.offsets[i];
        float parity = (float)(i % 2);
        float size = (float)(i % 5);
        char note[32];

        snprintf(note, sizeof note, "%u,\"\n%u", i / 50, i % 3);
        ASSERT(result.offsets[i + 1] - result.offsets[i] == (i < 60000 ? 3 : 5), "row %u", i);
        ASSERT(row[0] == parity && row[1] == (float)i, "row %u", i);
        ASSERT(strcmp(pgw_schema_category(result.schema, 2, (uint32_t)row[2]), note) == 0, "%u", i);
        ASSERT(i < 60000 || (row[3] == size && row[4] == (float)i), "row %u", i);
    }
    ck_assert_str_eq(pgw_schema_category(result.schema, 3, 4), "4\" disk");
    ck_assert(!pgw_schema_is_categorical(result.schema, 4));
}
END_TEST

START_TEST(the_first_fault_is_reported)
{
    write_long_table(100000, 70000);
    ASSERT_FAILS(read_table(machines[_i]), PGW_ERR_INPUT,
                 "data, line 140002, column 1 (\"n\"): \"70000x\" is not a plain number like "
                 "-1234.5; give the column to `categorical`");
}
END_TEST

START_TEST(buffers_stay_within_their_allowance)
{
    FILE *file = fopen("data", "w");

    /* Empty cells make the most floats of the least text. */
    for (uint32_t i = 0; i < 300000; i++)
        fputs("1,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,\n", file);
    fclose(file);
    ASSERT_OK(READ(.threads = 16));
    ck_assert_uint_eq(result.entries, 300000);
    ck_assert_uint_lt(result.engine->peak_bytes, 5 * MIB);
    ASSERT_ROWS("a,b\n1,2\n", "1,2", .memory_bytes = 64 * MIB);
    ck_assert_uint_lt(result.engine->peak_bytes, 64 * KIB);
}
END_TEST

START_TEST(records_may_be_longer_than_chunks)
{
    const uint32_t columns = 200000;
    FILE *file = fopen("data", "w");

    for (uint32_t i = 0; i < 3 * columns; i++)
        fprintf(file, "%u%c", i + 1, (i + 1) % columns ? ',' : '\n');
    fclose(file);
    ASSERT_OK(READ());
    ck_assert(result.rows == 3 && result.entries == 3 * columns);
    for (uint32_t i = 0; i < result.entries; i++)
        ASSERT(result.values[i] == (float)(i + 1), "cell %u", i);
}
END_TEST

START_TEST(an_open_quote_stops_at_the_limit)
{
    size_t size = 65 * MIB;
    char *text = calloc(size + 1, 1);
    size_t start = (size_t)sprintf(text, "a,b\n1,2\n3,\"");

    memset(text + start, '\n', size - start);
    ASSERT_REFUSED(text, "line 3: the record is longer than the limit of 64 MiB");
    free(text);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, forget_table);
    tcase_add_test(tests, dialects_give_one_table);
    tcase_add_test(tests, quotes_hold_anything);
    tcase_add_test(tests, headers_are_detected);
    tcase_add_test(tests, doubtful_headers_are_settled_by_options);
    tcase_add_test(tests, empty_and_repeated_names_are_made_distinct);
    tcase_add_test(tests, zero_is_not_missing);
    tcase_add_test(tests, numbers_round_correctly);
    tcase_add_test(tests, measurements_never_become_categories);
    tcase_add_test(tests, options_give_columns_their_roles);
    tcase_add_test(tests, unlabeled_rows_are_refused_or_dropped);
    tcase_add_test(tests, bad_lines_are_quoted_safely);
    tcase_add_test(tests, expected_features_match_by_name);
    tcase_add_test(tests, expected_features_match_by_position);
    tcase_add_test(tests, shards_match_by_name);
    tcase_add_loop_test(tests, rows_do_not_depend_on_threads_or_memory, 0, LENGTH_OF(machines));
    tcase_add_loop_test(tests, the_first_fault_is_reported, 0, LENGTH_OF(machines));
    test_add_large(tests, buffers_stay_within_their_allowance);
    tcase_add_test(tests, records_may_be_longer_than_chunks);
    tcase_add_test(tests, an_open_quote_stops_at_the_limit);
}
