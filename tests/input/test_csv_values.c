/* What the cells of delimited text become. */
#include "input/table.h"

#include "input/columns/dates.h"

#include <stdio.h>
#include <time.h>

/* Writes a header, a line that is repeated beyond the sample, and then `rest`. */
static void write_beyond_sample(const char *header, const char *line, const char *rest)
{
    FILE *file = fopen("data", "w");

    fputs(header, file);
    for (uint32_t i = 0; i < 50000; i++)
        fputs(line, file);
    fputs(rest, file);
    fclose(file);
}

static float last_value(void)
{
    return result.values[result.entries - 1];
}

static void assert_date(const char *text, double expected)
{
    pgw_date date;
    long double nanos;

    ASSERT(pgw_parse_date(span_of(text), &date) &&
               pgw_date_value(&date, PGW_ALL_DATE_ORDERS, &nanos) == PGW_PROBLEM_NONE &&
               nanos == expected * PGW_SECOND_NANOS,
           "%s", text);
}

START_TEST(separators_are_read_where_they_are_clear)
{
    static const char *const spellings[] = {
        "1,234,567.5", "1.234.567,5", "1 234 567,5", "1\u00A0234\u00A0567.5",
        "1'234'567.5", "12,34,567.5", "+1234567,5",  "1,2345675E+6",
    };
    char text[64];

    for (size_t i = 0; i < LENGTH_OF(spellings); i++) {
        snprintf(text, sizeof text, "a\tb\n0\t%s\n", spellings[i]);
        ASSERT_ROWS(text, "0,1234567.5");
    }
    ASSERT_ROWS("a;b\n0,125;1\n1.500;2\n", "0.125,1 | 1500,2");
    ASSERT_ROWS("a;b\n0.125;1\n1,500;2\n", "0.125,1 | 1500,2");
    ASSERT_ROWS("a;b\n1,5;1.500\nNaN;-\n", "1.5,1500 | ,");
    ASSERT_ROWS("a,b\n1.5,\"1,500\"\n", "1.5,1500");
    ASSERT_ROWS("a,b\n1,1.500\n", "1,1.5");
    ASSERT_ROWS("a;b\n-999,5;-999\n1,5;2\n", ", | 1.5,2",
                .options.missing = LIST("-999,5", "-999"));
    ASSERT_REFUSED("a;b\n1,5;1\n2,5;1\n1.23.4,5;1\n", "\"1.23.4,5\" is not a plain number");
    ASSERT_ROWS("ip,n\n192.168.100.200,1.250\n10.0.0.1,2\n",
                "<192.168.100.200>,1.25 | <10.0.0.1>,2");
}
END_TEST

START_TEST(a_decimal_comma_rounds_correctly)
{
    ASSERT_ROWS("a;b\n1,00000005960464477539062500001;0\n", "1.00000012,0");
    ASSERT_REFUSED("a;b\n1,5;0\n1,5e300;0\n", "\"1,5e300\" is not finite");
    ASSERT_REFUSED("a;b\n1,5;0\n-inf;0\n", "\"-inf\" is not finite");
}
END_TEST

START_TEST(an_unclear_mark_is_a_question)
{
    ASSERT_REFUSED("a,b\n1,7\n2,\"1,234\"\n",
                   "data, line 3, column 1 (\"b\"): \"1,234\" could be a fraction or have a "
                   "thousands separator; name the decimal mark with `decimal`");
    ASSERT_ROWS("a,b\n2,\"1,234\"\n", "2,1234", .options.decimal = PGW_DECIMAL_POINT);
    ASSERT_ROWS("a,b\n2,\"1,250\"\n", "2,1.25", .options.decimal = PGW_DECIMAL_COMMA);
    ASSERT_REFUSED("a;b\n1;1.234\n", "\"1.234\" could be a fraction");
    ASSERT_REFUSED("a,b\n\"1,2\",1.234\n", "\"1.234\" could be a fraction");
    ASSERT_REFUSED("a;b\n1,5;1\n2,5;1\n3.5;1\n",
                   "line 4, column 0 (\"a\"): \"3.5\" does not have the decimal mark");

    write_beyond_sample("a;b\n", "1;2\n", "1;2,5\n");
    ASSERT_OK(READ());
    ck_assert_float_eq(last_value(), 2.5F);
    write_beyond_sample("a;b\n", "1;2\n", "1;1.000\n");
    ASSERT_FAILS(READ(), PGW_ERR_INPUT, "line 50002, column 1 (\"b\"): \"1.000\" could be");
}
END_TEST

START_TEST(booleans_are_numbers_and_classes)
{
    ASSERT_ROWS("a,b\ntrue,FALSE\nFalse,1\nNA,0\n", "1,0 | 0,1 | ,0");
    ASSERT_ROWS("a,b\ntrue,1\nmaybe,2\n", "<true>,1 | <maybe>,2");
    ASSERT_ROWS("y,a\nTRUE,1\nFalse,2\n", "<true>: 1 | <false>: 2", .options.label = "y");
    ck_assert(result.labels[0] == 1 && result.labels[1] == 0);

    pgw_schema *trained = pgw_schema_retain(result.schema);
    pgw_engine *engine = result.engine;

    result.engine = NULL;
    ASSERT_ROWS("y,a\n0,true\nTrue,false\n", "<false>: 1 | <true>: 0", .expected = trained,
                .labels_wanted = true);
    pgw_schema_release(trained);
    test_engine_close(engine);

    write_beyond_sample("a,b\n", "true,2\n", "2,2\n");
    ASSERT_FAILS(READ(), PGW_ERR_INPUT, "\"2\" is neither true nor false");
    write_beyond_sample("a,b\n", "true,2\n", "false,true\n");
    ASSERT_FAILS(READ(), PGW_ERR_INPUT, "\"true\" is not a plain number");
}
END_TEST

START_TEST(the_calendar_agrees_with_the_c_library)
{
    for (time_t seconds = -11670912000 + 3723; seconds < 14000000000; seconds += 86400) {
        struct tm parts;
        char text[32];

        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
        assert_date(text, (double)seconds);
    }
}
END_TEST

START_TEST(dates_have_many_spellings)
{
    static const char *const days[] = {
        "2024-01-31",  "2024/1/31",        "2024.01.31",
        "31/01/2024",  "1/31/2024",        "31.1.2024",
        "1/31/24",     "31 Jan 2024",      "31-JAN-24",
        "31jan2024",   "January 31, 2024", "Jan. 31 2024",
        "2024-Jan-31", "2024-01-30 24:00", "1/31/2024 12:00:00 AM",
    };
    static const char *const moments[] = {
        "2024-01-31T13:05:00Z",      "2024-01-31 13:05",          "2024-01-31 14:05:00.000+01",
        "2024-01-31T07:35:00-05:30", "2024-01-31 15:05:00 +0200", "2024-01-31 13:05:00 UTC",
        "1/31/2024, 1:05 pm",
    };
    static const char *const others[] = {
        "2023-02-29",
        "1900-02-29",
        "2024-04-31",
        "2024-13-01",
        "0000-00-00",
        "1.2.10",
        "2024-01/31",
        "31/31/2024",
        "2024-01-31 25:00",
        "2024-01-31x",
        "2023-02-29T10:00:00Z",
        "2024-01-31T10:60:00",
        "2024-0x-31 10:00:00",
        "2024-01-31 10:00:00Y",
        "May",
        "May 2024",
        "555-12-3456",
    };
    pgw_date date;

    for (size_t i = 0; i < LENGTH_OF(days); i++)
        assert_date(days[i], 1706659200);
    for (size_t i = 0; i < LENGTH_OF(moments); i++)
        assert_date(moments[i], 1706706300);
    assert_date("1970-01-01 00:00:01,25", 1.25);
    for (size_t i = 0; i < LENGTH_OF(others); i++)
        ASSERT(!pgw_parse_date(span_of(others[i]), &date), "%s", others[i]);
}
END_TEST

START_TEST(dates_and_times_become_seconds)
{
    ASSERT_ROWS("d,t\n1970-01-02,1:30 PM\nNaT,00:00:01.5\n", "86400,48600 | ,1.5");
    ASSERT_ROWS("d,x\n00:00:01,\n-00:00:03,\n48:00:00.5,\n-1 days +23:59:58,0\n",
                "1, | -3, | 172800.5, | -2,0");
    ASSERT_ROWS("d,n\n1970-01-02,1\n", "<1970-01-02>,1", .options.categorical = LIST("d"));
    ASSERT_ROWS("d,n\n1970-01-02,1\n1900-01-01,2\n", "86400,1 | ,2",
                .options.missing = LIST("1900-01-01"));
    ASSERT_ROWS("d,n\n02 Jan 1970,1\n", "86400,1",
                .expected = make_schema(LIST("d", "n"), NULL, NULL));
    ASSERT_REFUSED("d,n\n2023-02-27,1\n2023-02-28,1\n2023-02-29,1\n",
                   "line 4, column 0 (\"d\"): \"2023-02-29\" is not a date");
    write_beyond_sample("n,d\n", "1,\n", "1,1970-01-03\n");
    ASSERT_OK(READ());
    ck_assert_float_eq(last_value(), 172800);
}
END_TEST

START_TEST(an_unclear_order_is_a_question)
{
    const char *unclear = "d,n\n01/01/1970,1\n01/02/1970,2\n";

    ASSERT_REFUSED(unclear, "data, line 3, column 0 (\"d\"): \"01/02/1970\" could be more than one "
                            "date; name the order of day, month and year with `date_order`");
    ASSERT_ROWS(unclear, "0,1 | 2678400,2", .options.date_order = PGW_DATE_ORDER_DMY);
    ASSERT_ROWS(unclear, "0,1 | 86400,2", .options.date_order = PGW_DATE_ORDER_MDY);
    ASSERT_ROWS("d,n\n01/02/1970,1\n13/01/1970,2\n", "2678400,1 | 1036800,2");
    ASSERT_ROWS("d,e\n01/02/1970,01/13/1970\n", "86400,1036800");
    ASSERT_REFUSED("d,n\n13/01/1970,1\n01/13/1970,2\n",
                   "\"01/13/1970\" is not a date in the order");
    ASSERT_REFUSED("d,n\n24/01/31,1\n", "could be more than one date");
}
END_TEST

START_TEST(merges_by_chance_are_not)
{
    FILE *file = fopen("data", "w");
    uint64_t seed = 1;

    for (uint32_t i = 0; i < 50000; i++)
        fprintf(file, "%.17g\n", test_uniform(&seed));
    fclose(file);
    ASSERT_OK(READ());
    ASSERT_NO_WARNING();
}
END_TEST

START_TEST(identifiers_are_warned_of)
{
    FILE *file = fopen("data", "w");

    fputs("user,town\n", file);
    for (uint32_t i = 0; i < 200; i++)
        fprintf(file, "u%u,t%u\n", i, i % 50);
    fclose(file);
    ASSERT_OK(READ());
    ASSERT_WARNED(
        "column \"user\" looks like an identifier: it has 200 different values in 200 rows");
    ck_assert_ptr_null(strstr(result.warnings, "town"));
    ASSERT_OK(READ(.options.categorical = LIST("user")));
    ASSERT_NO_WARNING();
}
END_TEST

START_TEST(categories_that_look_alike_are_warned_of)
{
    static const char *const pairs[] = {"Oslo\nOSLO", "Oslo\nOslo.", "Caf\u00E9\nCafe\u0301",
                                        "Oslo\n\uFF2Fslo", "Омск\nОМСК"};
    char text[64];

    for (size_t i = 0; i < LENGTH_OF(pairs); i++) {
        snprintf(text, sizeof text, "town\nBern\n%s\n", pairs[i]);
        write_data(text);
        ASSERT_OK(READ());
        ASSERT_WARNED("which look alike but are different categories");
    }
    ASSERT_ROWS("town\n東京\n大阪\nBern\n", "<東京> | <大阪> | <Bern>");
    ASSERT_NO_WARNING();
}
END_TEST

START_TEST(queries_are_numbers_or_names)
{
    ASSERT_ROWS("q,a\n9007199254740993,1\n7.0,2\n-1,3\n",
                "#9007199254740993: 1 | #7: 2 | #18446744073709551615: 3", .options.qid = "q");
    write_data("q,a\ncats,1\n\"cats\",2\ndogs,3\n");
    ASSERT_OK(READ(.options.qid = "q"));
    ck_assert(result.qids[0] == result.qids[1] && result.qids[1] != result.qids[2]);
    ASSERT_REFUSED("q,a\n1,1\nNA,2\n", "line 3, column 0 (\"q\"): \"NA\" cannot name a query",
                   .options.qid = "q");
    ASSERT_ROWS("q,a\n1,1\nNA,2\n", "1 | 2", .options.qid = "q",
                .expected = make_schema(LIST("a"), NULL, NULL));
}
END_TEST

START_TEST(the_summary_tells_what_each_column_became)
{
    write_data("id;y;price;ok;day;at;town;none\n1;a;1,5;true;31.01.2024;10:00;x;\n2;b;2;false;01."
               "02.2024;11:00;z;\n");
    ASSERT_OK(READ(.options = {.label = "y", .ignore = LIST("id")}));
    ck_assert_str_eq(result.notes, "numbers with a decimal comma: \"price\"\n"
                                   "booleans, as 0 and 1: \"ok\"\n"
                                   "dates with the day first, as seconds since 1970: \"day\"\n"
                                   "times, as seconds since midnight: \"at\"\n"
                                   "categories: \"town\" (2)\n"
                                   "empty: \"none\"\n"
                                   "passed over: \"id\"\n"
                                   "label: \"y\" (2 classes)\n");
    ASSERT_ROWS("1,1,1,1,1,1,1,1,1,1,1,1,1,1\n", "1,1,1,1,1,1,1,1,1,1,1,1,1,1");
    ck_assert_ptr_nonnull(strstr(result.notes, "\"f11\" and 2 more\n"));
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, forget_table);
    tcase_add_test(tests, separators_are_read_where_they_are_clear);
    tcase_add_test(tests, a_decimal_comma_rounds_correctly);
    tcase_add_test(tests, an_unclear_mark_is_a_question);
    tcase_add_test(tests, booleans_are_numbers_and_classes);
    tcase_add_test(tests, the_calendar_agrees_with_the_c_library);
    tcase_add_test(tests, dates_have_many_spellings);
    tcase_add_test(tests, dates_and_times_become_seconds);
    tcase_add_test(tests, an_unclear_order_is_a_question);
    tcase_add_test(tests, merges_by_chance_are_not);
    tcase_add_test(tests, identifiers_are_warned_of);
    tcase_add_test(tests, categories_that_look_alike_are_warned_of);
    tcase_add_test(tests, queries_are_numbers_or_names);
    tcase_add_test(tests, the_summary_tells_what_each_column_became);
}
