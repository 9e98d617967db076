/* Files for prediction are read as the training file was, or else not without a word. */
#include "cli/run.h"

/* One tree that gives each training row its own label. */
#define TRAIN "train first.csv -o m --rounds 1 --eta 1 --lambda 0 --min-child-weight 0 --label "

static const struct {
    const char *first;
    const char *options; /* from the label on */
    const char *later;
    const char *printed; /* NULL for a refusal */
    const char *message; /* or NULL */
} cases[] = {
    {"x,y\n-999,5\n1,1\n10,3\n", "y --missing -999", "x\n-999\nNA\n1\n", "5\n5\n1\n", NULL},
    {"x,y\nNA,5\nDE,1\n,3\n", "y --not-missing NA", "x\nNA\n\"\"\n", "5\n3\n", NULL},
    {"x\ty\n0,5\t1\n900,5\t2\n1.200\t3\n", "y", "x\tz\n1.200\t0\n", NULL, "--decimal"},
    {"x\ty\n0,5\t1\n900,5\t2\n1.200\t3\n", "y", "x\tz\n1.200\t0\n0,5\t0\n", "3\n1\n", NULL},
    {"x;y\n1.200;5\n2.500;1\n900;3\n", "y --decimal comma", "x\n1.200\n", NULL, "--decimal"},
    {"d,y\n13/01/2024,1\n01/06/2024,3\n", "y", "d\n20240601\n", NULL, "is not a date"},
    {"d,y\n13/01/2024,1\n01/06/2024,3\n", "y", "d\n2024-06-01\n", "3\n", NULL},
    {"x,y\n1,1\n2,3\n", "y", "x\n2024-01-01\n", NULL, "had numbers in training"},
    {"10,20,y\n5,6,1\n7,4,3\n", "y --header", "20,10\n6,5\n4,7\n", "1\n3\n", NULL},
    {"red,u,1\nblue,v,3\n", "2 --no-header", "red,u\nblue,v\n", "1\n3\n", NULL},
    {"x,y\n1,1\n2,3\n", "y", "x\r\n1\r\n\r\n2\r\n", "1\n3\n", "1 line of a table of one column"},
    {"home town,y\nNew York,1\nLos Angeles,3\n", "y", "home town\nNew York\n", "1\n", NULL},
    {"c,y\nx,2\nz,2\n", "y", "c\nX\nZ\n", "2\n2\n", "none of the 2 categories"},
};

START_TEST(a_later_file_follows_the_first)
{
    write_text("first.csv", cases[_i].first);
    write_text("later.csv", cases[_i].later);
    RUN(TRAIN "%s", cases[_i].options);
    run_expect(!cases[_i].printed, cases[_i].message, "predict m later.csv");
    ck_assert_str_eq(ran.out, cases[_i].printed ? cases[_i].printed : "");
    if (!cases[_i].message)
        ck_assert_str_eq(ran.err, "");
}
END_TEST

START_TEST(a_cache_keeps_the_conventions_for_its_validation_sets)
{
    write_text("first.csv", "x,y\n-999,5\n1,1\n");
    RUN("ingest first.csv -o cache --label y --missing -999");
    RUN("ingest first.csv -o valid --ref cache --json");
    ck_assert(number("entries") == 1);
}
END_TEST

static const struct {
    const char *text;
    int rows; /* 0 for a refusal */
    int features;
    const char *message; /* or NULL */
} tops[] = {
    {",0\n0,5.5\n1,7.5\n", 2, 1, "passed over as an index"},
    {",0,1\n0,5.5,6.5\n1,7.5,8.5\n", 2, 2, "passed over as an index"},
    {",0,1\n4,5.5,6.5\n1,7.5,8.5\n", 3, 3, "--header or --no-header"},
    {"\"mpg\"\t\"cyl\"\n\"Mazda RX4\"\t21\t6\n\"Datsun\"\t22.8\t4\n", 2, 2, "as an index"},
    {"Sales report,,\nRegion,2023,2024\nN,1,2\nS,3,4\n", 0, 0, "--first-line"},
    {"ann,unknown,red\nbob,31,blue\ncat,32,red\n", 0, 0, "--no-header"},
    {"# 1,red,3\n# 2,blue,4\n5,green,6\n7,red,8\n", 2, 3, "has the fields of a row"},
    {"a;b\n1,234;0.5\n2,500;1.5\n", 0, 0, "--decimal"},
};

START_TEST(the_top_of_a_table_is_never_guessed_in_silence)
{
    write_text("table.csv", tops[_i].text);
    run_expect(tops[_i].rows == 0, tops[_i].message, "ingest table.csv -o c --json");
    if (tops[_i].rows)
        ck_assert(number("rows") == tops[_i].rows && number("features") == tops[_i].features);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_later_file_follows_the_first, 0, LENGTH_OF(cases));
    tcase_add_test(tests, a_cache_keeps_the_conventions_for_its_validation_sets);
    tcase_add_loop_test(tests, the_top_of_a_table_is_never_guessed_in_silence, 0, LENGTH_OF(tops));
}
