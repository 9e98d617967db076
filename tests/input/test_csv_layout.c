/* Where the table lies in a file of delimited text, and which of its fields are columns. */
#include "input/table.h"

#include <stdio.h>
#include <stdlib.h>

START_TEST(titles_are_passed_over_with_a_warning)
{
    static const char *const files[] = {
        "Sales\na,b,c\n1,2,x\n3,4,z\n",
        "\"Sales\" report, final\n\nExported:,2024-01-31\nRows:,2\n\na,b,c\n1,2,x\n3,4,z\n",
        "Sales,,\n,,\na,b,c\n1,2,x\n3,4,z\n",
        "2024\na,b,c\n1,2,x\n3,4,z\n",
        "Sales, by town, 2024\na;b;c\n1;2;x\n3;4;z\n",
        "Amounts,,Place\na,b,c\n1,2,x\n3,4,z\n",
        ",Amounts,\na,b,c\n1,2,x\n3,4,z\n",
        "Sales of the whole year\na b c\n1 2 x\n3 4 z\n",
        "#sales\n# by town\na\tb\tc\n1\t2\tx\n3\t4\tz\n",
    };

    for (size_t i = 0; i < LENGTH_OF(files); i++) {
        ASSERT_ROWS(files[i], "1,2,<x> | 3,4,<z>");
        ck_assert_str_eq(names_text(), "a,b,c");
        ASSERT_WARNED("data, line 1: passed over as a title");
    }
    ASSERT_ROWS("Sales\n1,2,3\n4,5,6\n", "1,2,3 | 4,5,6");
    ASSERT_ROWS("Sales report,,\n1,2,3\n", "1,2,3");
    ck_assert_str_eq(names_text(), "f0,f1,f2");
    ASSERT_ROWS("Mushrooms\nclass,cap\ne,x\np,b\n", "<e>,<x> | <p>,<b>");
    ASSERT_ROWS("Sales\nid,2020,2021\n1,2,3\n", "1,2,3", .options.header = PGW_HEADER_PRESENT);
    ASSERT_REFUSED("Sales\n\na,b\n1.5,2\n2.5,3\nx,4\n", "line 6, column 0");
}
END_TEST

START_TEST(records_are_not_taken_for_titles_or_comments)
{
    ASSERT_ROWS("#,name\n1,x\n", "1,<x>");
    ck_assert_str_eq(names_text(), "#,name");
    ASSERT_ROWS("# of rooms,price\n1,2\n", "1,2");
    ck_assert_str_eq(names_text(), "# of rooms,price");
    ASSERT_ROWS("#ff0000,1\n#00ff00,2\n", "<#ff0000>,1 | <#00ff00>,2");
    ASSERT_ROWS("x,,\ny,1,2\nz,3,4\n", "<x>,, | <y>,1,2 | <z>,3,4");
    ASSERT_ROWS("% change,price\n1,2\n", "1,2");
    ck_assert_str_eq(names_text(), "% change,price");
    ASSERT_ROWS("% made, by hand\n// and more\n1,2\n", "1,2");
    ASSERT_ROWS("# name,town\nBo,Oslo\n", "<Bo>,<Oslo>");
    ASSERT_WARNED("line 1: the comment is read as the header");
    ASSERT_ROWS("# made today, by me\nname,town\nBo,Oslo\n", "<Bo>,<Oslo>",
                .options.first_line = 2);
    ASSERT_ROWS("# 7,8\n1,2\n", "1,2");
    ASSERT_ROWS("# a,b\n1,2\n", "1,2", .options.header = PGW_HEADER_ABSENT);
    ck_assert_str_eq(names_text(), "f0,f1");
    ASSERT_NO_WARNING();
    ASSERT_REFUSED("# nothing\n,,\n", "there are no rows");
}
END_TEST

START_TEST(options_overrule_the_layout)
{
    ASSERT_ROWS("a,b\nkg,m\n\nc,d\n1,2\n", "1,2", .options.first_line = 3);
    ck_assert_str_eq(names_text(), "c,d");
    ASSERT_REFUSED("x\n1,5\n2,5\n", "`delimiter`");
    ASSERT_ROWS("x\n1,5\n2,5\n", "1.5 | 2.5", .options.delimiter = ';');
    ASSERT_ROWS("1:2\n3:4\n", "1,2 | 3,4", .options.delimiter = ':');
    ASSERT_FAILS(READ(.options.delimiter = '.'), PGW_ERR_ARGUMENT, "\".\" cannot be a delimiter");
}
END_TEST

START_TEST(delimiters_are_told_from_what_fields_hold)
{
    ASSERT_ROWS("1,5;2,5\n3,5;4,5\n", "1.5,2.5 | 3.5,4.5");
    ASSERT_ROWS("1,2,a|b\n3,4,c|d\n", "1,2,<a|b> | 3,4,<c|d>");
    ASSERT_ROWS("town\nNew York\nSan Jose\n", "<New York> | <San Jose>");
}
END_TEST

START_TEST(short_records_are_filled_and_counted)
{
    ASSERT_ROWS("a,b,c\r\n1,2,x\r\n3\r\n4,5\r\n", "1,2,<x> | 3,, | 4,5,");
    ASSERT_WARNED("filled 2 short records with missing values; the first is data, line 3");
    ASSERT_ROWS("1 2\n3 4 5\n6 7 8 \n", "1,2, | 3,4,5 | 6,7,8");
    ASSERT_REFUSED("a,y\n1,0\n2\n", "line 3, column 1 (\"y\"): \"2\" ends before its label",
                   .options.label = "y");
    ASSERT_ROWS("a,y\nx,0\ngone\n", "0: <x>", .options = {.label = "y", .drop_unlabeled = true});
}
END_TEST

START_TEST(short_records_stay_within_the_allowance)
{
    FILE *file = fopen("data", "w");

    for (uint32_t i = 0; i < 200; i++)
        fprintf(file, "c%u%c", i, i < 199 ? ',' : '\n');
    for (uint32_t i = 0; i < 60000; i++)
        fprintf(file, "%u,x\n", i);
    fclose(file);
    ASSERT_OK(READ(.threads = 16));
    ck_assert(result.rows == 60000 && result.features == 200);
    for (size_t i = 0; i < result.rows; i++)
        ASSERT(result.values[2 * i] == (float)i, "row %zu", i);
    ASSERT_WARNED("filled 60000 short records");
    ck_assert_str_eq(result.last_place, "data, line 60001");
    ck_assert_uint_lt(result.engine->peak_bytes, 5 * MIB);
}
END_TEST

START_TEST(a_final_delimiter_is_told_from_an_empty_column)
{
    ASSERT_ROWS("1,2,\n3,4,\n", "1,2 | 3,4");
    ASSERT_ROWS("1,2,\n3,4,5\n", "1,2, | 3,4,5");
    ASSERT_ROWS("a,b,c\n1,2,\n", "1,2,");
    write_text("full", "3,4,5\n");
    ASSERT_ROWS("1,2,\n", "1,2, | 3,4,5", .paths = LIST("data", "full"));
    ASSERT_ROWS("6,7,8,\n", "3,4,5 | 6,7,8", .paths = LIST("full", "data"));

    const pgw_schema *schema = make_schema(LIST("f1", "f2"), "f0", NULL);

    ASSERT_ROWS("1,2,3,\n", "2,3", .expected = schema);
    ASSERT_ROWS("2,\n", "2,", .expected = schema);
    ASSERT_REFUSED("2,3,\n", "column 2 is empty, and could be a feature", .expected = schema);
    ASSERT_ROWS("2,3,\n", "2,3", .expected = schema, .options.ignore = LIST("2"));
}
END_TEST

START_TEST(empty_rows_are_warned_of_where_lines_must_match)
{
    ASSERT_ROWS("a,b\n1,2\n,\n", "1,2", .expected = make_schema(LIST("a", "b"), NULL, NULL));
    ASSERT_WARNED("passed over 1 row of nothing but delimiters");
    ASSERT_ROWS("a\n1\n\"\"\n2\n", "1 |  | 2");
}
END_TEST

START_TEST(an_unnamed_index_is_no_feature)
{
    static const char *const files[] = {
        ",a,b\n0,1,2\n1,3,4\n",
        "\"\",\"a\",\"b\"\n\"x\",1,2\n\"y\",3,4\n",
        "Unnamed: 0,a,b\n7,1,2\n5,3,4\n",
        "\"a\" \"b\"\n\"1\" 1 2\n\"2\" 3 4\n",
    };

    for (size_t i = 0; i < LENGTH_OF(files); i++) {
        ASSERT_ROWS(files[i], "1,2 | 3,4");
        ck_assert_str_eq(names_text(), "a,b");
        ASSERT_WARNED("passed over as an index");
    }
    ASSERT_ROWS(",0,1,2\n0,5,6,7\n", "5,6,7");
    ASSERT_ROWS(",a\nx,1\n", "<x>: 1", .options.label = "0");
    ASSERT_ROWS(",a\nx,1\n", "<x>,1", .options.categorical = LIST("0"));
    write_text("plain", "b,a\n6,5\n");
    ASSERT_ROWS(files[0], "6,5 | 2,1 | 4,3", .paths = LIST("plain", "data"));
}
END_TEST

START_TEST(a_doubtful_first_line_is_a_question)
{
    const char *details = "Source,World Bank\nUpdated,2024-01-02\ntown,2020,2021\nx,1,2\nz,3,4\n";

    ASSERT_REFUSED("town,2020,2021\nx,1,2\n", "could be a header or a row");
    ASSERT_REFUSED(details, "`first_line`");
    ASSERT_ROWS(details, "<x>,1,2 | <z>,3,4",
                .options = {.first_line = 3, .header = PGW_HEADER_PRESENT});
    ASSERT_REFUSED("x,1\ny,2,3\nz,4,5\n", "is shorter than the records below it");
    ASSERT_ROWS("x,1\ny,2,3\nz,4,5\n", "<x>,1, | <y>,2,3 | <z>,4,5",
                .options.header = PGW_HEADER_ABSENT);
}
END_TEST

START_TEST(a_first_row_that_counts_the_columns_is_warned_of)
{
    static const char *const files[][2] = {
        {"0\n5.5\n", "0 | 5.5"},
        {"0,1\n5.5,6.5\n", "0,1 | 5.5,6.5"},
        {"0,1,2\n5,6,7\n", "0,1,2 | 5,6,7"},
        {",0,1\n7,5,6\n", ",0,1 | 7,5,6"},
        {"0,1,y\n5,6,a\n", "0,1,<y> | 5,6,<a>"},
        {"town,0\nOslo,5\n", "<town>,0 | <Oslo>,5"},
    };

    for (size_t i = 0; i < LENGTH_OF(files); i++) {
        ASSERT_ROWS(files[i][0], files[i][1]);
        ASSERT_WARNED("could be a header; say which with `header` or `no_header`");
        ASSERT_ROWS(files[i][0], files[i][1], .options.header = PGW_HEADER_ABSENT);
        ASSERT_NO_WARNING();
    }
    ASSERT_ROWS("0,1\n5.5,6.5\n", "5.5,6.5", .options.header = PGW_HEADER_PRESENT);
    ASSERT_ROWS("red,0\nred,1\n", "<red>,0 | <red>,1");
    ASSERT_NO_WARNING();
    write_text("later", "0,1\n7,8\n");
    ASSERT_ROWS("5,6\n", "5,6 | 0,1 | 7,8", .paths = LIST("data", "later"));
    ASSERT_WARNED("later, line 1: \"0,1\" is read as a row");
    write_text("later", ",0,1\n1,7,8\n");
    ASSERT_ROWS(",0,1\n0,5,6\n", "5,6 | 7,8", .paths = LIST("data", "later"));
}
END_TEST

START_TEST(other_dialects_are_refused_by_name)
{
    ASSERT_REFUSED("a b\n1 5.5 x\n2 6.5 y\n", "row.names=FALSE");
    ASSERT_REFUSED("mpg\tcyl\nMazda RX4\t21\t6\nDatsun\t22.8\t4\n", "row.names=FALSE");
    ASSERT_REFUSED("x\n1 5.5\n2 6.5\n", "row.names=FALSE");
    ASSERT_REFUSED("a,b\n1,2\n3,4\n5,6,7\n", "the header has 2; a field with");
    ASSERT_REFUSED("a,b\n\"x \\\"q\\\" y\",1\n", "Spark");
    ASSERT_REFUSED("a,b\n\"5\\\"\",1\nz,2\n", "Spark");
    ASSERT_REFUSED("a,b\n\"x\\\",y\",1\nz,2\n", "Spark");
    ASSERT_REFUSED("1\t\"a \\\"b\\\"\"\n2\t\"\\\"c\\\"\"\n", "Spark");
    ASSERT_ROWS("a,b\n\"C:\\\",1\n", "<C:\\>,1");
}
END_TEST

START_TEST(a_total_is_warned_of)
{
    ASSERT_ROWS("town,n\nx,1\nTotal,1\n", "<x>,1 | <Total>,1");
    ASSERT_WARNED("data, line 3: the last row looks like a total");
    ASSERT_ROWS("town,n\nTotal,1\nx,1\n", "<Total>,1 | <x>,1");
    ASSERT_NO_WARNING();
}
END_TEST

START_TEST(names_match_in_any_case_unless_two_do)
{
    ASSERT_ROWS("ЦЕНА,ΟΔΟΣ,名前,É\n1,2,3,4\n", "1*2: 3",
                .options = {.label = "цена", .weight = "οδος", .ignore = LIST("é")});
    ASSERT_ROWS("ab,AB\n1,2\n", "2: 1", .options.label = "AB");
    ASSERT_REFUSED("ab,AB\n1,2\n", "no column \"Ab\"", .options.label = "Ab");
    ASSERT_ROWS("B,A\n1,2\n", "2,1", .expected = make_schema(LIST("a", "b"), NULL, NULL));
    ASSERT_REFUSED("a,b\n1,2\n", "no column \"A\"",
                   .expected = make_schema(LIST("a", "A"), NULL, NULL));
    write_text("capitals", "Report\nB,A\n4,3\n");
    write_text("comments", "# no rows today\n");
    write_text("more", "# nor here\n");
    ASSERT_ROWS("a,b\n1,2\n", "1,2 | 3,4", .paths = LIST("comments", "data", "more", "capitals"));
}
END_TEST

START_TEST(too_many_columns_are_refused_in_little_memory)
{
    char *text = calloc(PGW_FEATURES_MAX + 3, 1);

    memset(text, ',', PGW_FEATURES_MAX + 1);
    text[0] = '1';
    ASSERT_REFUSED(text, "data has more columns than the limit of 16777216");
    ck_assert_uint_lt(result.engine->peak_bytes, 40 * MIB);
    free(text);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, forget_table);
    tcase_add_test(tests, titles_are_passed_over_with_a_warning);
    tcase_add_test(tests, records_are_not_taken_for_titles_or_comments);
    tcase_add_test(tests, options_overrule_the_layout);
    tcase_add_test(tests, delimiters_are_told_from_what_fields_hold);
    tcase_add_test(tests, short_records_are_filled_and_counted);
    tcase_add_test(tests, short_records_stay_within_the_allowance);
    tcase_add_test(tests, a_final_delimiter_is_told_from_an_empty_column);
    tcase_add_test(tests, empty_rows_are_warned_of_where_lines_must_match);
    tcase_add_test(tests, an_unnamed_index_is_no_feature);
    tcase_add_test(tests, a_doubtful_first_line_is_a_question);
    tcase_add_test(tests, a_first_row_that_counts_the_columns_is_warned_of);
    tcase_add_test(tests, other_dialects_are_refused_by_name);
    tcase_add_test(tests, a_total_is_warned_of);
    tcase_add_test(tests, names_match_in_any_case_unless_two_do);
    tcase_add_test(tests, too_many_columns_are_refused_in_little_memory);
}
