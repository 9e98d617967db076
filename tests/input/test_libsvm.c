#include "input/table.h"

#include <stdio.h>

START_TEST(lines_are_read_as_written)
{
    ASSERT_ROWS("# 1 2:3\n-1\n+1 3:0.5 1:0\t2:-2e1 # 4:4\r\n\n0.5 0:1 2:nan#x\n2",
                "-1: ,,, | 1: ,0,-20,0.5 | 0.5: 1,,, | 2: ,,,");
    ck_assert_str_eq(names_text(), "");
    ASSERT_ROWS("1\n0\n", "1:  | 0: ", .options.format = PGW_FORMAT_LIBSVM);
}
END_TEST

START_TEST(a_date_and_a_time_are_not_an_entry)
{
    ASSERT_ROWS("1,2024-01-31 12:30\n", "1,1.70670426e+09");
    ASSERT_ROWS("2024-01-31 12:30,1\n", "1.70670426e+09,1");
    ASSERT_ROWS("2024-01-31 12:30\n", "1.7066592e+09,45000");
    ASSERT_ROWS("id\ttime\n1\t12:30\n", "1,45000");
    ASSERT_ROWS("1\t12:30\t5\n", "1,45000,5");
    ASSERT_ROWS("id\tshape\n1\t16:9\n", "1,<16:9>");
    ASSERT_ROWS("1;won 2:1\n2;lost 0:1\n", "1,<won 2:1> | 2,<lost 0:1>");
    ASSERT_REFUSED("cat 1:0.5\ndog 2:1\n", "label: \"cat\" is not a number");
    ASSERT_ROWS("Exported 12:30\na,b\n1,2\n", "1,2");
    ASSERT_REFUSED("My data\n1 1:0.5\n0 2:1\n", "line 1, label: \"My\" is not a number");
    ASSERT_ROWS("My data\n1 1:0.5\n", "1: ,0.5", .options.first_line = 2);
}
END_TEST

START_TEST(weights_are_on_all_lines_or_none)
{
    ASSERT_ROWS("1:0.5 0:7\n0:2 1:8\n", "1*0.5: 7, | 0*2: ,8");
    ASSERT_REFUSED("1:0.5 0:7\n0 1:8\n", "line 2, label: \"0\" has no weight");
    ASSERT_REFUSED("1 0:7\n0:2 1:8\n", "line 2, label: \"0:2\" has a weight");
    ASSERT_REFUSED("1:-1 0:7\n", "line 1, weight: \"-1\" cannot be a weight");
}
END_TEST

START_TEST(queries_are_on_all_lines_or_none)
{
    ASSERT_ROWS("2:3 qid:7 0:1\n0:1 qid:18446744073709551615\n",
                "2*3#7: 1 | 0*1#18446744073709551615: ");
    ASSERT_REFUSED("1 qid:18446744073709551616 0:1\n", "a whole number of at most 64 bits");
    ASSERT_REFUSED("1 qid:1 0:1\n0 0:2\n", "line 2, label: \"0\" has no qid after it");
    ASSERT_REFUSED("1 0:1\n0 qid:1 0:2\n", "line 2, label: \"0\" has a qid after it");
    /* Prediction has no use for them. */
    ASSERT_ROWS("1 qid:1 0:1\n0 0:2\n", "1: 1 | 0: 2",
                .expected = make_schema(LIST(""), NULL, NULL));
}
END_TEST

START_TEST(broken_lines_are_refused)
{
    ASSERT_REFUSED("1 1:1\n1 2:1 1:1 2:nan\n", "data, line 2: index 2 is repeated");
    ASSERT_REFUSED("1 1:1 2\n", "line 1, entry: \"2\" is not of the form index:value");
    ASSERT_REFUSED("1 1:1 2: 3\n", "\"2:\" is not of the form");
    ASSERT_REFUSED("1 1:1 -2:3\n", "\"-2:3\" is not of the form");
    ASSERT_REFUSED("1 1:1 2:3:4\n", "\"2:3:4\" has a value that is not a number");
    ASSERT_REFUSED("1 1:1 2:1e300\n", "\"2:1e300\" is not finite");
    ASSERT_REFUSED("1 16777216:1\n", "above the limit");
    ASSERT_REFUSED("1 18446744073709551617:1\n", "above the limit");
    ASSERT_REFUSED("1,2 1:1\n", "label: \"1,2\" is not a number");
    ASSERT_REFUSED("1 qid:x 1:1\n", "\"qid:x\" does not end in a whole number");
    ASSERT_REFUSED("1 1:1\nnan 1:1\n", "line 2, label: \"nan\" is a missing label");
}
END_TEST

START_TEST(options_name_indices)
{
    ASSERT_ROWS("1 0:-999 1:5 2:40\n? 9:1\n0 0:1 2:7\n", "1: ,,<40> | 0: 1,,<7>",
                .options = {.ignore = LIST("1"),
                            .categorical = LIST("f2"),
                            .missing = LIST("-999"),
                            .drop_unlabeled = true});
    ASSERT_WARNED("dropped 1 row ");
    ASSERT_ROWS("1 2:0.5\n0 2:16777217 0:1\n", "1: ,,<0.5> | 0: 1,,<16777217>",
                .options.categorical = LIST("2"));
    ASSERT_FAILS(READ(.options.ignore = LIST("age")), PGW_ERR_ARGUMENT, "no column \"age\"");
    ASSERT_ROWS("1 0:2\n", "1: 2", .options.label = "3");
    ASSERT_WARNED("`label` and `weight` do not apply");
}
END_TEST

START_TEST(expected_features_set_the_width)
{
    const pgw_schema *schema = make_schema(LIST("", "<", ""), NULL, NULL);

    ASSERT_ROWS("1 0:1\n", "1: 1,,", .expected = schema);
    ASSERT_ROWS("1 7:1 1:4 3:1\n", "1: ,<4>,", .expected = schema);
}
END_TEST

START_TEST(shards_may_differ_in_width)
{
    write_text("bare", "0\n");
    write_text("wide", "1 2:5\n");
    ASSERT_ROWS("1 0:4\n", "1: 4,, | 0: ,, | 1: ,,5", .paths = LIST("data", "bare", "wide"));
}
END_TEST

START_TEST(nothing_depends_on_threads)
{
    const uint32_t rows = 60000;
    FILE *file = fopen("data", "w");

    for (uint32_t i = 0; i < rows; i++)
        fprintf(file, "%u %u:%u.5 0:1 # comment\n", i, i + 1, i);
    fflush(file);
    ASSERT_OK(READ(.threads = (uint32_t)_i * _i));
    ck_assert(result.rows == rows && result.entries == 2 * rows && result.features == rows + 1);
    for (uint32_t i = 0; i < rows; i++)
        ASSERT(result.labels[i] == (float)i && result.indices[2 * i + 1] == i + 1 &&
                   result.values[2 * i + 1] == (float)i + 0.5F,
               "row %u", i);

    for (uint32_t i = 0; i < rows; i++)
        fputs("1 oops\n", file);
    fclose(file);
    ASSERT_FAILS(READ(.threads = (uint32_t)_i * _i), PGW_ERR_INPUT, "line 60001, entry");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, forget_table);
    tcase_add_test(tests, lines_are_read_as_written);
    tcase_add_test(tests, a_date_and_a_time_are_not_an_entry);
    tcase_add_test(tests, weights_are_on_all_lines_or_none);
    tcase_add_test(tests, queries_are_on_all_lines_or_none);
    tcase_add_test(tests, broken_lines_are_refused);
    tcase_add_test(tests, options_name_indices);
    tcase_add_test(tests, expected_features_set_the_width);
    tcase_add_test(tests, shards_may_differ_in_width);
    tcase_add_loop_test(tests, nothing_depends_on_threads, 1, 4);
}
