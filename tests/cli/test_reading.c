/* The options for reading files, and users' text on its way out again. */
#include "cli/run.h"

#include <stdio.h>

/* A table whose label is `labels[1]` exactly where x is from 20 up. */
static void write_labels(const char *path, const char *const labels[2])
{
    FILE *file = fopen(path, "w");

    fputs("y,x\n", file);
    for (int x = 0; x < 40; x++)
        fprintf(file, "%s,%d\n", labels[x >= 20], x);
    fclose(file);
}

START_TEST(an_export_gives_the_model_of_a_clean_file)
{
    write_text("clean.csv", "y,Größe,day\n1,1.234,2024-02-01\n0,7,2024-03-04\n1,2.5,2024-05-06\n");
    write_text("export.csv", "a:b:c\r\ny:Gr\xF6\xDF"
                             "e:day:\r\n1:1,234:01.02.2024:\r\n0:7:04.03.2024:\r\n"
                             "1:2,500:06.05.2024:\r\n:::");
    RUN("train clean.csv --label y --rounds 2 -o clean.json");
    RUN("train export.csv --label Y --rounds 2 -o export.json --encoding latin1 --delimiter : "
        "--first-line 2 --decimal comma --date-order dmy");
    ck_assert(same_files("clean.json", "export.json"));
    run_expect(2, "there is no encoding", "ingest clean.csv -o c --encoding runes");
    run_expect(2, "one character, tab or space", "ingest clean.csv -o c --delimiter comma");
}
END_TEST

START_TEST(the_summary_is_for_people)
{
    write_text("table.tsv", "y\tok\n1\ttrue\n");
    run_expect(0, "note: booleans, as 0 and 1: \"ok\"",
               "ingest table.tsv -o c --label y --delimiter tab");
    RUN("ingest table.tsv -o c --quiet");
    ck_assert_str_eq(ran.err, "");
    RUN("ingest table.tsv -o c --json");
    ck_assert_str_eq(ran.err, "");
}
END_TEST

START_TEST(queries_and_bounds_reach_the_cache)
{
    write_text("table.csv", "q,low,high,x\na,1,inf,1\na,2,3,2\nb,1,1,3\n");
    RUN("ingest table.csv -o c --qid q --label-lower-bound low --label-upper-bound high --json");
    ck_assert(number("groups") == 2 && number("features") == 1);
    ck_assert(json_is_true(result("has_lower_bounds")) && json_is_true(result("has_upper_bounds")));
    RUN("info c");
    ck_assert_ptr_nonnull(strstr(ran.out, "groups    2\n"));
    ck_assert_ptr_nonnull(strstr(ran.out, "training  survival:aft"));
    RUN("ingest table.csv -o d --label low --label-upper-bound high --base-margin x --json");
    ck_assert(number("base_margins") == 1);
    RUN("info d");
    ck_assert_ptr_nonnull(strstr(ran.out, "low: 1 to 2, with bounds, with base margins\n"));
}
END_TEST

START_TEST(censored_times_do_not_become_known_in_silence)
{
    write_text("t.csv", "time,high,x\n1,inf,1\n2,2,2\n3,inf,3\n");
    RUN("ingest t.csv -o c --label time --label-upper-bound high");
    RUN("train c -o m --objective survival:aft --rounds 1");
    RUN("eval m t.csv --json");
    ck_assert_str_eq(ran.err, "");
    RUN("train c -o v --init-model m --rounds 1 --valid t.csv");
    run_expect(0, "no time counts as censored", "eval m t.csv --ignore high");
    run_expect(0, "no time counts as censored",
               "train t.csv --label time --ignore high --init-model m --rounds 1 -o exact");
    write_text("bare.csv", "time,x\n1,1\n2,2\n");
    run_expect(1, "the validation set has none", "train c -o v --init-model m --valid bare.csv");
    RUN("eval exact t.csv --json");
    ck_assert_str_eq(ran.err, "");
}
END_TEST

#define VALIDATE "train a --valid b -o m --objective multi:softprob "

/* Faults that no row shows by itself. */
static const struct {
    const char *a;
    const char *b;
    const char *command;
    const char *message;
} late_faults[] = {
    {"1 qid:5 0:1\n0 qid:3 0:2\n", "# more\n1 qid:4 0:1\n\n1 qid:5 0:3\n", "ingest a b -o c",
     "b, line 4: the row returns to an earlier query"},
    {"q,x,y\r\nu,\"1\r\n2\",1\r\nv,z,\r\nw,z,1\r\nu,z,1\r\n", "q,x,y\nu,z,1\n",
     "ingest a b -o c --qid q --label y --drop-unlabeled", "a, line 6: the row returns"},
    {"x,y\n1,no\n2,yes\n", "x,y\n1,no\n\n2,Yes\n", VALIDATE "--label y",
     "b, line 4, column 1 (\"y\"): \"Yes\" is not one of the training set's classes"},
    {"y,x\n-3,1\n7,2\n", "7 0:1\n5 0:2\n", VALIDATE "--label y --categorical y",
     "b, line 2, label: \"5\" is not one of"},
    {"x,y\n1,0\n2,1\n", "x,y\n1,0\n2,2\n", VALIDATE "--label y", "b, line 3 has the label 2"},
    {"x,y\n1,0\n2,1\n", "x,y\n", VALIDATE "--label y", "b has no rows"},
};

START_TEST(a_late_fault_names_its_file_and_line)
{
    write_text("a", late_faults[_i].a);
    write_text("b", late_faults[_i].b);
    run_expect(1, late_faults[_i].message, "%s", late_faults[_i].command);
}
END_TEST

/* Each blank line begins a run of lines, of which only so many are kept. */
START_TEST(lines_are_counted_across_chunks_up_to_a_limit)
{
    FILE *file = fopen("a", "w");

    for (int row = 0; row < 60000; row++)
        fprintf(file, "1 qid:%d 0:1\n%s", row, _i || row == 30000 ? "\n" : "");
    fputs("1 qid:7 0:1\n", file);
    fclose(file);
    run_expect(1, _i ? "row 60000 (counted from 0) has qid 7" : "a, line 60002:", "ingest a -o c");
}
END_TEST

/* Two labels as written, and what --classes prints for them. */
static const struct {
    const char *labels[2];
    const char *printed;
} spellings[] = {
    {{"-1", "+1"}, "-1\n+1\n"},    {{"-1", "1"}, "-1\n1\n"},
    {{"0.0", "1.0"}, "0\n1\n"},    {{"FALSE", "True"}, "false\ntrue\n"},
    {{"no", "yes"}, "no\nyes\n"},  {{"\"a,\"\"b\"\"\"", "\"c\nd\""}, "\"a,\"\"b\"\"\"\n\"c\nd\"\n"},
    {{"-", "=1+1"}, "-\n'=1+1\n"},
};

START_TEST(labels_train_alike_however_spelled)
{
    write_text("new.csv", "x\n3\n30\n");
    write_labels("bits.csv", (const char *const[]){"0", "1"});
    RUN("train bits.csv --label y --objective binary:logistic --rounds 3 -o m");
    RUN("predict m new.csv -o bits.txt");
    write_labels("table.csv", spellings[_i].labels);
    RUN("train table.csv --valid table.csv --label y --objective binary:logistic --rounds 3 -o m");
    RUN("predict m new.csv");
    ck_assert(same_files("stdout", "bits.txt"));
    RUN("predict m new.csv --classes");
    ck_assert_str_eq(ran.out, spellings[_i].printed);
}
END_TEST

START_TEST(signed_labels_come_back_from_libsvm_by_way_of_a_cache)
{
    write_text("rows.txt", "-1 0:1\n+1 0:2\n");
    RUN("ingest rows.txt -o c");
    RUN("train c --objective binary:logistic --rounds 1 --min-child-weight 0 -o m");
    RUN("predict m rows.txt --classes --json");
    ck_assert_str_eq(json_string_value(result("classes/0")), "-1");
    ck_assert_str_eq(json_string_value(result("predictions/0")), "-1");
    ck_assert_str_eq(json_string_value(result("predictions/1")), "+1");
}
END_TEST

START_TEST(classes_are_exact_in_json_and_need_a_classifier)
{
    write_text("new.csv", "x\n30\n3\n");
    write_labels("table.csv", (const char *const[]){"=\x1B[2J", "猫"});
    RUN("train table.csv --label y --objective multi:softprob --rounds 3 -o m");
    RUN("predict m new.csv --classes --json");
    ck_assert_str_eq(json_string_value(result("predictions/0")), "猫");
    ck_assert_str_eq(json_string_value(result("predictions/1")), "=\x1B[2J");
    run_expect(2, "exclude each other", "predict m new.csv --classes --margins");

    write_labels("table.csv", (const char *const[]){"5", "9"});
    RUN("train table.csv --label y --rounds 3 -o m");
    run_expect(2, "--classes needs probabilities", "predict m new.csv --classes");
}
END_TEST

START_TEST(a_refused_budget_names_the_identifier_that_filled_it)
{
    FILE *file = fopen("table.csv", "w");

    fputs("user,x\n", file);
    for (int i = 0; i < 500000; i++)
        fprintf(file, "user-%035d,1\n", i);
    fclose(file);
    run_expect(1, "column \"user\" looks like an identifier", "ingest table.csv -o c --memory 20M");
    RUN("ingest table.csv -o c --memory 20M --ignore user");
}
END_TEST

START_TEST(too_many_trees_are_refused_at_once)
{
    write_labels("table.csv", (const char *const[]){"a", "b"});
    run_expect(1, "4000000000 trees, more than the limit of 2147483647",
               "train table.csv --label y --objective multi:softprob --rounds 2000000000 -o m");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, an_export_gives_the_model_of_a_clean_file);
    tcase_add_test(tests, the_summary_is_for_people);
    tcase_add_test(tests, queries_and_bounds_reach_the_cache);
    tcase_add_test(tests, censored_times_do_not_become_known_in_silence);
    tcase_add_loop_test(tests, a_late_fault_names_its_file_and_line, 0, LENGTH_OF(late_faults));
    tcase_add_loop_test(tests, lines_are_counted_across_chunks_up_to_a_limit, 0, 2);
    tcase_add_loop_test(tests, labels_train_alike_however_spelled, 0, LENGTH_OF(spellings));
    tcase_add_test(tests, signed_labels_come_back_from_libsvm_by_way_of_a_cache);
    tcase_add_test(tests, classes_are_exact_in_json_and_need_a_classifier);
    tcase_add_test(tests, a_refused_budget_names_the_identifier_that_filled_it);
    tcase_add_test(tests, too_many_trees_are_refused_at_once);
}
