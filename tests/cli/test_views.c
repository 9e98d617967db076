/* --rows, --features, --holdout, and the folds of cv. */
#include "cli/run.h"

#include <stdlib.h>

#define TRAIN "train cache --objective binary:logistic --max-depth 3 --json "

static void ingest(void)
{
    write_table("t.csv", 1000, 1);
    RUN("ingest t.csv -o cache --label y --page-rows 300");
}

START_TEST(a_holdout_stops_training_and_resumes)
{
    ingest();
    RUN(TRAIN "-o whole --holdout 0.2 --early-stopping 3 --eta 0.9");
    ck_assert(number("model_rounds") < 20 && number("rounds/0/metrics/valid-logloss") < 0.6);

    double score = number("best_score");
    json_t *model = load_own_object("whole");
    const char *rows, *valid_rows;

    ck_assert(
        !json_unpack(model, "{s{ssss}}", "training", "rows", &rows, "valid_rows", &valid_rows));
    ck_assert_int_eq(strtol(rows, NULL, 10) + strtol(valid_rows, NULL, 10), 1000);
    ck_assert_double_eq_tol(strtod(valid_rows, NULL), 200, 45);
    json_decref(model);

    RUN(TRAIN "-o resumed --holdout 0.2 --early-stopping 3 --eta 0.9 --rounds 2");
    RUN(TRAIN "-o resumed --holdout 0.2 --early-stopping 3 --eta 0.9 --resume");
    ck_assert(same_files("whole", "resumed"));
    RUN(TRAIN "-o other --holdout 0.2 --early-stopping 3 --eta 0.9 --seed 1");
    ck_assert(number("best_score") != score);
}

START_TEST(a_class_may_fall_wholly_in_the_holdout)
{
    write_text("t.csv", "y,x\n0,1\n1,2\n2,3\n0,4\n1,5\n0,6\n1,7\n0,8\n1,9\n0,1\n1,2\n0,3\n");
    for (int seed = 0; seed < 4; seed++)
        RUN("train t.csv --label y -o m --objective multi:softprob --rounds 1 --holdout 0.6 "
            "--seed %d",
            seed);
}

START_TEST(a_model_of_some_features_needs_only_those)
{
    write_text("t.csv", "x,c,d,y\n1,u,13/01/2024,1\n2,v,01/06/2024,3\n3,u,02/06/2024,4\n");
    RUN("train t.csv --label y -o m --features d,1 --rounds 1 --eta 1 --lambda 0 "
        "--min-child-weight 0");
    RUN("train t.csv --label y -o same --features 1-2 --rounds 1 --eta 1 --lambda 0 "
        "--min-child-weight 0");
    RUN("train t.csv --label y -o copy --ignore x --rounds 1 --eta 1 --lambda 0 "
        "--min-child-weight 0");
    ck_assert(same_files("m", "same") && same_files("m", "copy"));
    write_text("new.csv", "d,c\n2024-06-02,u\n2024-01-13,u\n");
    RUN("predict m new.csv");
    ck_assert_str_eq(ran.out, "4\n1\n");
    RUN("predict m t.csv --rows 1:");
    ck_assert_str_eq(ran.out, "3\n4\n");
    run_expect(1, "cannot resume",
               "train t.csv --label y -o m --features x,c --rounds 2 --eta 1 --lambda 0 "
               "--min-child-weight 0 --resume");

    /* Without names they keep their places. */
    write_text("bare.csv", "1,5,1\n2,6,3\n");
    write_text("new.csv", "1,6\n2,5\n");
    RUN("train bare.csv --label 2 -o m --features 1 --rounds 1 --eta 1 --lambda 0");
    RUN("predict m new.csv");
    ck_assert_str_eq(ran.out, "3\n1\n");
}

START_TEST(wrong_views_are_refused)
{
    static const struct {
        int status;
        const char *options;
        const char *message;
    } cases[] = {
        {2, "--holdout 0", "above 0 and below 1"},
        {2, "--holdout 0.5 --valid t.csv", "exclude each other"},
        {2, "--rows 5", "takes A:B"},
        {2, "--rows 1:2x", "takes A:B"},
        {2, "--rows :0", "has no rows"},
        {1, "--rows 5:1001", "only 1000 rows"},
        {1, "--rows :1 --holdout 0.5", "would have no rows"},
        {1, "--features y", "\"y\" is not a feature's name"},
        {1, "--features 2-1", "rising range"},
        {1, "--features 1-3", "numbered from 0 to 2"},
    };

    ingest();
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        run_expect(cases[i].status, cases[i].message, TRAIN "-o m %s", cases[i].options);
}

START_TEST(a_scan_fetches_only_the_pages_of_its_rows)
{
    ingest();
    RUN("scan cache --rows 299:600 --features a --json");
    ck_assert(number("passes/0/fetches/ghist") == 2);
}

#define CV "cv cache --objective binary:logistic --max-depth 3 "

START_TEST(cv_reports_the_folds_and_stops_by_their_mean)
{
    ingest();
    RUN(CV "--folds 3 --eta 0.9 --metric logloss,auc --early-stopping 3 --json -o stopped.json");

    double best = number("best_iteration");
    double sum = 0;

    ck_assert(json_array_size(result("rounds")) == best + 4 && number("model_rounds") == best + 1);
    ck_assert(number("best_score") >= number("rounds/1/metrics/valid-auc/mean"));
    ck_assert(number("best_score") > 0.7 && number("best_deviation") > 0);
    for (size_t fold = 0; fold < 3; fold++)
        sum +=
            json_real_value(json_array_get(result("rounds/0/metrics/valid-logloss/folds"), fold));
    ck_assert_double_eq_tol(number("rounds/0/metrics/valid-logloss/mean"), sum / 3, 1e-12);
    ck_assert(number("rounds/1/passes") == 3);
    ck_assert_str_eq(json_string_value(result("models/2")), "stopped.fold2.json");

    RUN(CV "--folds 3 --eta 0.9 --rounds %.0f -o short", best + 1);
    ck_assert(strstr(ran.out, "valid-logloss 0.") && strstr(ran.out, "\nbest      round "));
    ck_assert(same_files("stopped.fold2.json", "short.fold2.json"));
    ck_assert(other_trees("short.fold1.json", "short.fold2.json"));
    RUN(CV "--folds 3 --eta 0.9 --rounds %.0f -o seeded --seed 1 -q", best + 1);
    ck_assert(*ran.out == '\0' && other_trees("seeded.fold2.json", "short.fold2.json"));

    RUN("cv t.csv --label y --init-model short.fold0.json --rounds 2 --rows :900 --json");
    ck_assert(number("folds") == 5 && number("rounds/0/index") == best + 1);
    ck_assert(number("model_rounds") == best + 3 && json_array_size(result("models")) == 0);
}

START_TEST(cv_refuses_what_it_cannot_do)
{
    ingest();
    run_expect(2, "--folds", CV "--folds 1");
    run_expect(2, "--holdout", CV "--holdout 0.5");
    run_expect(2, "--resume", CV "--resume");
    run_expect(2, "need files", CV "-o -");
    run_expect(1, "would have no rows", CV "--rows :3");
    write_text("m.fold4.json", "mine");
    run_expect(1, "m.fold4.json exists", CV "-o m.json");
    RUN("cv --help");
    ck_assert(strstr(ran.out, "--folds") && !strstr(ran.out, "--valid"));
}

void test_suite(TCase *tests)
{
    tcase_add_test(tests, a_holdout_stops_training_and_resumes);
    tcase_add_test(tests, a_class_may_fall_wholly_in_the_holdout);
    tcase_add_test(tests, a_model_of_some_features_needs_only_those);
    tcase_add_test(tests, cv_reports_the_folds_and_stops_by_their_mean);
    tcase_add_test(tests, cv_refuses_what_it_cannot_do);
    tcase_add_test(tests, wrong_views_are_refused);
    tcase_add_test(tests, a_scan_fetches_only_the_pages_of_its_rows);
}
