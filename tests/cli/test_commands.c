/* What each command does, and what it prints. */
#include "run.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static size_t count_bytes(const char *text, char byte)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == byte;
    return count;
}

START_TEST(ingest_and_info_describe_the_cache)
{
    write_table("table.csv", 1000, 1);
    for (int i = 0; i < 2; i++) {
        RUN("%s --json", i ? "info cache" : "ingest table.csv -o cache --label y --page-rows 300");
        ck_assert_double_eq(number("rows"), 1000);
        ck_assert_double_eq(number("features"), 3);
        ck_assert_double_eq(number("entries"), 2800);
        ck_assert_double_eq(number("groups"), 0);
        ck_assert_double_eq(number("pages"), 4);
        ck_assert_str_eq(json_string_value(result("feature_names/2")), "town");
        ck_assert_double_eq(number("categorical/0/categories"), 6);
        ck_assert(number("bytes/sparse") > 0 && number("bytes/ghist") > 0);
        ck_assert(number("bytes/columns") == 0 && number("bytes/ellpack") == 0);
        ck_assert_str_eq(ran.err, "");
    }
    RUN("info cache");
    ck_assert(strstr(ran.out, "1,000") && strstr(ran.out, "town"));
    RUN("ingest table.csv -o cache --label y --quiet");
    ck_assert_str_eq(ran.out, "");
}
END_TEST

START_TEST(info_describes_each_column)
{
    write_table("table.csv", 4000, 1);
    RUN("ingest table.csv -o cache --label y");
    RUN("info cache --json");
    ck_assert_uint_eq(json_array_size(result("columns")), 3);
    ck_assert_str_eq(json_string_value(result("columns/1/type")), "numeric");
    ck_assert_str_eq(json_string_value(result("columns/2/type")), "categorical");
    ck_assert(number("columns/0/missing") == 0 && number("columns/1/missing") == 0.2);
    ck_assert(number("columns/0/bins") == 256 && number("columns/2/bins") == 6);
    ck_assert_double_eq_tol(number("columns/0/bytes"), 4000, 400);
    RUN("info cache");
    ck_assert(strstr(ran.out, "20.0%"));
    RUN("drop cache cuts");
    RUN("info cache --json");
    ck_assert(json_is_null(result("columns/0/bins")) && json_is_null(result("columns/0/bytes")));
    ck_assert(strstr(json_string_value(result("training/error")), "no binned pages"));
}
END_TEST

START_TEST(info_gives_the_budgets_of_train)
{
    const char *options = (const char *[]){
        "--objective multi:softprob", "--holdout 0.2 --objective binary:logistic --metric auc",
        "--valid valid --colsample-bytree 0.5 --threads 3",
        "--rows 150:5000 --features a,town --init-model first"}[_i];

    write_table("table.csv", 20000, 1);
    RUN("ingest table.csv -o cache --label y --page-rows 100");
    RUN("ingest table.csv -o valid --ref cache");
    RUN("train cache -o first --features a,town --rounds 1 --max-depth 2");
    RUN("info cache %s --json", options);
    ck_assert_double_eq(number("rows"), 20000);

    double least = number("training/least_bytes");
    double resident = number("training/resident_bytes");

    run_expect(1, "too small", "train cache -o m %s --memory %.0f", options, least - 1);
    RUN("train cache -o m --rounds 1 %s --memory %.0f", options, least);
    RUN("train cache -o m --rounds 3 %s --memory %.0f --json", options, resident);
    ck_assert_double_le(number("fetches/ghist"), _i == 2 ? 400 : 200);
    ck_assert_double_eq(number("bytes_written"), 0);
}
END_TEST

START_TEST(the_budget_covers_the_sort_of_a_query)
{
    enum {
        ROWS = 5000,
        THREADS = 2
    };
    FILE *file = fopen("t.csv", "w");

    for (int row = 0; row < ROWS; row++)
        fprintf(file, "%d,7,%d\n", row % 3, row % 5);
    fclose(file);
    RUN("ingest t.csv -o c --label 0 --qid 1");
    RUN("info c --valid c --metric rmse --threads %d --json", THREADS);

    double without = number("training/least_bytes");

    /* The keys, and the copy that qsort makes of them. */
    RUN("info c --valid c --metric ndcg --threads %d --json", THREADS);
    ck_assert_double_ge(number("training/least_bytes") - without, 2 * 8 * ROWS * THREADS);
}
END_TEST

START_TEST(training_on_warns_of_forgotten_options)
{
    static const char *const cases[][3] = {
        {"binary:logistic", "--scale-pos-weight 3.3", "scale_pos_weight 3.3, and this run has 1"},
        {"rank:ndcg", "--lambdarank-pair-method mean", "other lambdarank parameters"},
        {"rank:pairwise", "--ndcg-exp-gain false", "another ndcg_exp_gain"},
    };

    write_text("t.csv", "y,q,x\n0,1,1\n1,1,2\n");
    RUN("ingest t.csv -o c --label y --qid q");
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        RUN("train c -o m --rounds 1 --objective %s %s", cases[i][0], cases[i][1]);
        run_expect(0, cases[i][2], "train c -o n --rounds 1 --init-model m");
        RUN("train c -o n --rounds 1 --init-model m --min-child-weight 0 %s", cases[i][1]);
        ck_assert_str_eq(ran.err, "");
    }
}
END_TEST

START_TEST(the_likelihood_of_large_counts_keeps_its_digits)
{
    /* No tree moves these margins. The count is the float32 that is nearest to e^20. */
    write_text("t.csv", "y,start,x\n485165184,20,1\n");
    RUN("train t.csv -o m --label y --base-margin start --objective count:poisson --eta 0 "
        "--rounds 1 --valid t.csv --json");
    ck_assert_double_eq_tol(number("rounds/0/metrics/valid-poisson-nloglik"), 10.918939, 1e-4);
}
END_TEST

START_TEST(a_trace_is_whole_after_a_failure_and_spares_other_files)
{
    write_table("table.csv", 4000, 1);
    write_table("copy.csv", 4000, 1);
    RUN("ingest table.csv -o cache --label y --page-rows 40 --trace trace.json");
    ck_assert_uint_eq(count_events("trace.json", "make cuts"), 1);
    run_expect(1, "too small", "train cache -o m --memory 600K --trace trace.json");
    ck_assert_uint_eq(count_events("trace.json", "make cuts"), 0);

    run_prelude = "ulimit -f 200;";
    run_expect(1, "cannot write the trace", "scan cache --passes 50 --trace trace.json");
    run_prelude = "";
    ck_assert_uint_gt(count_events("trace.json", "read"), 0);

    run_expect(1, "left alone", "info cache --trace table.csv");
    run_expect(2, "is an input", "ingest table.csv -o other --trace ./table.csv");
    run_expect(2, "both the output and the trace", "train cache -o m --trace m");
    run_expect(2, "standard output", "info cache --trace -");
    ck_assert(same_files("table.csv", "copy.csv"));
}
END_TEST

START_TEST(cuts_are_the_exact_thresholds_between_bins)
{
    pgw_engine *engine = test_engine(16 * MIB);
    pgw_dataset *dataset;

    write_table("table.csv", 1000, 1);
    RUN("ingest table.csv -o cache --label y --max-bin 20");
    RUN("cuts cache --json");
    ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));

    const pgw_cuts *cuts = pgw_dataset_info(dataset)->cuts;

    ck_assert_uint_eq(json_array_size(result("cuts")), 3);
    for (uint32_t feature = 0; feature < 3; feature++) {
        json_t *printed = json_array_get(result("cuts"), feature);

        ck_assert_uint_eq(json_array_size(printed), feature < 2 ? 19 : 5);
        for (size_t i = 0; i < json_array_size(printed); i++)
            ck_assert_float_eq((float)json_number_value(json_array_get(printed, i)),
                               cuts->values[cuts->offsets[feature] + i]);
    }
    RUN("cuts cache");
    ck_assert_uint_eq(count_bytes(ran.out, ' '), 19 + 19 + 5);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}
END_TEST

START_TEST(a_file_a_pipe_gzip_and_a_folder_are_the_same_data)
{
    static const char *const sources[] = {"- <table.csv", "table.csv.gz", "- <table.csv.gz",
                                          "shards", "shards/0.csv shards/1.csv"};

    write_table("table.csv", 1000, 1);

    char *text = test_read_file("table.csv", NULL);
    const char *middle = strchr(text + strlen(text) / 2, '\n') + 1;
    gzFile packed = gzopen("table.csv.gz", "w");

    ck_assert(gzputs(packed, text) > 0 && gzclose(packed) == Z_OK);
    ck_assert_int_eq(mkdir("shards", 0700), 0);
    test_write_file("shards/0.csv", text, (size_t)(middle - text));
    memmove(strchr(text, '\n') + 1, middle, strlen(middle) + 1);
    write_text("shards/1.csv", text);
    free(text);

    RUN("train table.csv --label y --rounds 3 -o first.json");
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        RUN("train %s --label y --rounds 3 -o other.json", sources[i]);
        ck_assert_msg(same_files("first.json", "other.json"), "%s", sources[i]);
    }
}
END_TEST

START_TEST(a_bad_line_leaves_no_cache_and_spares_an_old_one)
{
    write_text("bad.csv", "y,a\n0,1\n1,2\n0,3,4\n");
    run_expect(1, "bad.csv", "ingest bad.csv -o cache --label y --json");
    ck_assert_ptr_nonnull(strchr(ran.err, '4'));
    ck_assert_str_eq(ran.out, "");
    ck_assert_int_ne(access("cache", F_OK), 0);

    write_table("table.csv", 10, 1);
    RUN("ingest table.csv -o cache --label y");
    run_expect(1, "bad.csv", "ingest bad.csv -o cache --label y");
    RUN("info cache --json");
    ck_assert_double_eq(number("rows"), 10);
}
END_TEST

START_TEST(a_moved_cache_needs_no_source)
{
    write_table("table.csv", 1000, 1);
    RUN("train table.csv --label y --rounds 3 -o first.json");
    RUN("ingest table.csv -o cache --label y");
    ck_assert(rename("cache", "moved") == 0 && unlink("table.csv") == 0);
    for (int process = 0; process < 2; process++) {
        RUN("train moved --rounds 3 -o other.json --json");
        ck_assert(same_files("first.json", "other.json"));
        ck_assert_double_eq(number("fetches/sparse") + number("bytes_written"), 0);
    }
}
END_TEST

START_TEST(verify_names_all_damage_and_repairs_what_it_can)
{
    write_table("table.csv", 900, 1);
    RUN("ingest table.csv -o cache --label y --page-rows 300");
    RUN("train cache --rounds 2 -o right.json");
    RUN("verify cache --json");
    ck_assert(json_is_true(result("ok")) && json_array_size(result("damage")) == 0);

    test_flip_middle("cache/ghist-1.pages");
    run_expect(1, "ghist-1.pages is damaged: page 1 fails its checksum; `pagewood verify --repair`",
               "train cache --rounds 2 -o model.json");
    test_flip_middle("cache/cuts-1.index");
    test_flip_middle("cache/label-1.pages");
    run_expect(1, "cache has 3 faults", "verify cache");
    ck_assert(strstr(ran.err, "label-1.pages is damaged: page 1") &&
              strstr(ran.err, "cuts-1.index is damaged") &&
              strstr(ran.err, "ghist-1.pages is damaged: page 1"));

    run_expect(1, "cache is still damaged", "verify cache --repair --json");
    ck_assert(json_is_false(result("ok")) && json_array_size(result("damage")) == 3);
    ck_assert_str_eq(json_string_value(result("damage/2/file")), "ghist-1.pages");
    ck_assert(number("damage/2/first_page") == 1 && number("damage/2/pages") == 1);
    ck_assert_str_eq(json_string_value(result("repairs/0/part")), "label");
    ck_assert(json_is_false(result("repairs/0/repaired")) &&
              json_is_true(result("repairs/2/repaired")));

    test_flip_middle("cache/label-1.pages");
    ck_assert_int_eq(unlink("cache/ghist-3.index"), 0);
    run_expect(0, "ghist-3.index is missing", "info cache");
    run_expect(0, "rebuilt the \"ghist\"", "verify cache --repair");
    RUN("train cache --rounds 2 -o model.json");
    ck_assert(same_files("model.json", "right.json"));
    run_expect(1, "not a Pagewood cache", "verify table.csv --json");
    ck_assert_str_eq(ran.out, "");
}
END_TEST

START_TEST(scan_fetches_once_what_fits)
{
    write_table("table.csv", 1000, 1);
    RUN("ingest table.csv -o cache --label y --page-rows 100");
    RUN("scan cache --passes 3 --io threads --json");
    ck_assert_str_eq(json_string_value(result("io")), "threads");
    ck_assert_uint_eq(json_array_size(result("passes")), 3);
    ck_assert(number("passes/0/seconds") > 0 && number("passes/0/bytes_read") > 0);
    ck_assert(number("passes/0/fetches/ghist") == 10 && number("passes/0/fetches/sparse") == 0);
    ck_assert(number("passes/0/fetches/columns") == 0 && number("passes/0/fetches/ellpack") == 0);
    ck_assert(number("passes/2/fetches/ghist") == 0 && number("passes/2/bytes_read") == 0);
    ck_assert(number("passes/0/hits") == 0 && number("passes/2/hits") == 10);
    RUN("scan cache --kind sparse --json");
    ck_assert(number("passes/0/fetches/ghist") == 0 && number("passes/0/fetches/sparse") == 10);
    RUN("scan cache --passes 2");
    ck_assert_uint_eq(count_bytes(ran.out, '\n'), 4);
}
END_TEST

/* The log loss of the last run's lines against the labels of a table. */
static double printed_log_loss(const char *table)
{
    char *text = test_read_file(table, NULL);
    char *printed = ran.out;
    double sum = 0;

    for (char *line = strchr(text, '\n') + 1; *line; line = strchr(line, '\n') + 1) {
        double probability = strtod(printed, &printed);

        sum -= log(*line == '1' ? probability : 1 - probability);
    }
    free(text);
    return sum / (double)count_bytes(ran.out, '\n');
}

START_TEST(validation_and_prediction_agree)
{
    static const char train[] = "train cache -o m --objective binary:logistic --rounds 8";

    write_table("table.csv", 3000, 1);
    write_table("valid.csv", 500, 2);
    RUN("ingest table.csv -o cache --label y");
    RUN("ingest valid.csv -o valid --ref cache");
    RUN("%s --valid valid --max-depth 3 --json", train);
    ck_assert_uint_eq(json_array_size(result("rounds")), 8);
    ck_assert(number("peak_bytes") > 0 && number("rounds/0/bytes_read") > 0);
    ck_assert(number("rounds/4/seconds") > 0 && number("rounds/4/passes") == 3);
    ck_assert_double_eq(number("fetches/sparse"), 0);

    double loss = number("rounds/7/metrics/valid-logloss");

    ck_assert_double_lt(loss, 0.4);
    RUN("%s --valid valid.csv --max-depth 3 --json", train);
    ck_assert_double_eq(number("rounds/7/metrics/valid-logloss"), loss);
    RUN("predict m valid.csv");
    ck_assert_double_eq_tol(printed_log_loss("valid.csv"), loss, 1e-5);
    RUN("predict m valid");
    ck_assert_double_eq_tol(printed_log_loss("valid.csv"), loss, 1e-5);

    RUN("%s --valid valid", train);
    ck_assert(strstr(ran.out, "round 8/8") && strstr(ran.out, "valid-logloss"));
    ck_assert(strstr(ran.out, "fetches") && strstr(ran.out, "peak"));
    RUN("ingest valid.csv -o foreign --label y");
    run_wait(run_start("%s --valid foreign", train));
    ck_assert(ran.status != 0 && strstr(ran.err, "cuts"));
}
END_TEST

START_TEST(each_training_option_reaches_the_model)
{
    static const char *const changes[] = {
        "--eta 0.1",
        "--lambda 9",
        "--alpha 2",
        "--gamma 3",
        "--min_child_weight 90",
        "--max-delta-step 0.1",
        "--base-score 0.2",
        "--max-depth 2",
        "--max-cat-to-onehot 9",
        "--max-cat-threshold 2",
        "--subsample 0.5",
        "--subsample 0.5 --seed 1",
        "--subsample 0.5 --sampling-method gradient_based",
        "--colsample-bytree 0.4",
        "--colsample-bylevel 0.4",
        "--colsample-bynode 0.4",
        "--colsample-bynode 0.4 --feature-weights 1,100,1",
        "--objective multi:softprob",
        "--objective multi:softprob --num-class 3",
    };
    char paths[sizeof changes / sizeof *changes][16];

    write_table("table.csv", 1000, 1);
    RUN("ingest table.csv -o cache --label y");
    RUN("train cache --rounds 4 -o plain");
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        snprintf(paths[i], sizeof paths[i], "model-%zu", i);
        RUN("train cache --rounds 4 -o %s %s", paths[i], changes[i]);
        ck_assert_msg(other_trees(paths[i], "plain"), "%s", changes[i]);
        for (size_t k = 0; k < i; k++)
            ck_assert_msg(other_trees(paths[i], paths[k]), "%s, %s", changes[i], changes[k]);
    }
}
END_TEST

START_TEST(predict_matches_columns_and_prints_classes)
{
    write_table("table.csv", 1000, 1);
    RUN("train table.csv --label town --objective multi:softprob --rounds 3 -o m");
    write_text("new.csv", "y,a,b\n1,0.5,\n0,-2,1\n");
    write_text("shuffled.csv", "b,note,a,y\n,x,0.5,1\n1,x,-2,0\n");
    RUN("predict m shuffled.csv -o shuffled.txt");
    ck_assert_str_eq(ran.out, "");
    RUN("predict m new.csv");
    ck_assert(same_files("stdout", "shuffled.txt"));
    ck_assert(count_bytes(ran.out, '\n') == 2 && count_bytes(ran.out, ',') == 10);

    double first = strtod(ran.out, NULL);

    RUN("predict m new.csv --json");
    ck_assert_str_eq(json_string_value(result("classes/0")), "Bern");
    ck_assert_double_eq(number("predictions/0/0"), first);

    double ratio = number("predictions/1/5") / number("predictions/1/0");

    RUN("predict m new.csv --json --margins");
    ck_assert_double_eq_tol(number("predictions/1/5") - number("predictions/1/0"), log(ratio),
                            1e-5);
    run_expect(1, "cannot write standard output", "predict m new.csv >/dev/full");
    run_expect(1, "cannot write /dev/full", "predict m new.csv -o /dev/full");
}
END_TEST

START_TEST(an_unseen_category_is_missing)
{
    write_table("table.csv", 1000, 1);
    RUN("train table.csv --label y --rounds 5 -o m");
    write_text("new.csv", "a,b,town\n0,0,Atlantis\n0,0,\n0,0,Ulm\n0,0,Bern\n");
    RUN("predict m new.csv --json");
    ck_assert_double_eq(number("predictions/0"), number("predictions/1"));
    ck_assert_double_lt(number("predictions/2"), number("predictions/3"));
}
END_TEST

START_TEST(flights_are_ingested)
{
    RUN("ingest '%s' -o flights.pgw --label arr_delay --drop-unlabeled --ignore arr_time,air_time "
        "--json",
        test_data_path("nycflights13_flights.csv.gz"));
    ck_assert_double_eq(number("rows"), 336776 - 9430);
    ck_assert_double_eq(number("features"), 16);
    ck_assert_uint_eq(json_array_size(result("categorical")), 4);
    RUN("train flights.pgw --memory 100M --rounds 2 -o model.json --json");
    ck_assert_double_le(number("peak_bytes"), 100.0 * MIB);
}
END_TEST

START_TEST(higgs_is_learned_and_predicted)
{
    const char *path = test_data_path("higgs_7k.tsv.gz");
    double sum = 0;

    RUN("train '%s' --label 0 --objective binary:logistic -o model.json", path);
    RUN("predict model.json '%s' --json", path);
    ck_assert_uint_eq(json_array_size(result("predictions")), 7000);
    for (size_t row = 0; row < 7000; row++)
        sum += json_number_value(json_array_get(result("predictions"), row)) > 0.5;
    ck_assert_double_eq_tol(sum, 3716, 100);
}
END_TEST

START_TEST(a_cache_gains_and_loses_parts)
{
    write_table("table.csv", 500, 1);
    RUN("ingest table.csv -o cache --label y --page-rows 100");
    RUN("train table.csv --label y --max-bin 8 --rounds 3 -o fresh.json");
    run_expect(0, "added cuts and GHist pages",
               "train cache --max-bin 8 --rounds 3 -o coarse.json");
    ck_assert(same_files("fresh.json", "coarse.json"));
    RUN("predict coarse.json cache -o raw.txt");

    RUN("scan cache --kind ellpack --json");
    ck_assert_str_eq(json_string_value(result("kind")), "ellpack");
    RUN("scan cache --kind ellpack --json");
    ck_assert(number("passes/0/fetches/ellpack") == 5 && number("passes/0/fetches/sparse") == 0);
    RUN("scan cache --kind columns");
    RUN("drop cache sparse --json");
    ck_assert(number("bytes/sparse") == 0 && number("bytes/columns") > 0 &&
              number("bytes/ellpack") > 0);

    run_expect(1, "dropped", "train cache --max-bin 9 -o m");
    RUN("drop cache cuts --max-bin 256 --json");
    ck_assert(number("max_bin") == 8);
    RUN("predict coarse.json cache -o binned.txt");
    ck_assert(same_files("raw.txt", "binned.txt"));
    run_expect(1, "cannot be dropped", "drop cache ghist");
    run_expect(2, "\"rows\" is not a kind of page", "drop cache rows");
    RUN("ingest table.csv -o cache --label y --no-raw --json");
    ck_assert(number("bytes/sparse") == 0 && number("bytes/ghist") > 0);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, a_cache_gains_and_loses_parts);
    tcase_add_test(tests, ingest_and_info_describe_the_cache);
    tcase_add_test(tests, info_describes_each_column);
    tcase_add_loop_test(tests, info_gives_the_budgets_of_train, 0, 4);
    tcase_add_test(tests, the_budget_covers_the_sort_of_a_query);
    tcase_add_test(tests, training_on_warns_of_forgotten_options);
    tcase_add_test(tests, the_likelihood_of_large_counts_keeps_its_digits);
    tcase_add_test(tests, a_trace_is_whole_after_a_failure_and_spares_other_files);
    tcase_add_test(tests, cuts_are_the_exact_thresholds_between_bins);
    tcase_add_test(tests, a_file_a_pipe_gzip_and_a_folder_are_the_same_data);
    tcase_add_test(tests, a_bad_line_leaves_no_cache_and_spares_an_old_one);
    tcase_add_test(tests, a_moved_cache_needs_no_source);
    tcase_add_test(tests, verify_names_all_damage_and_repairs_what_it_can);
    tcase_add_test(tests, scan_fetches_once_what_fits);
    tcase_add_test(tests, validation_and_prediction_agree);
    tcase_add_test(tests, each_training_option_reaches_the_model);
    tcase_add_test(tests, predict_matches_columns_and_prints_classes);
    tcase_add_test(tests, an_unseen_category_is_missing);
    test_require(test_data_path("nycflights13_flights.csv.gz"), "the flights");
    tcase_add_test(tests, flights_are_ingested);
    test_require(test_data_path("higgs_7k.tsv.gz"), "the Higgs table");
    tcase_add_test(tests, higgs_is_learned_and_predicted);
}
