/* --checkpoint, --resume and --early-stopping, on the real command and with real signals. */
#include "cli/run.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRAIN "train cache --objective binary:logistic --subsample 0.7 --colsample-bynode 0.7 "

static void ingest(void)
{
    write_table("table.csv", 3000, 1);
    RUN("ingest table.csv -o cache --label y --page-rows 1000");
}

static uint32_t saved_rounds(void)
{
    json_t *model = load_own_object("model.json");
    const char *rounds = "0";

    ck_assert_msg(model || access("model.json", F_OK) != 0, "the model is not whole");
    if (model)
        ck_assert_int_eq(json_unpack(model, "{s{ss}}", "training", "rounds", &rounds), 0);

    uint32_t count = (uint32_t)strtoul(rounds, NULL, 10);

    json_decref(model);
    return count;
}

/* Starts an endless run, and reads its lines until it has finished `round`. */
static pid_t start_until(uint32_t round, const char *options, FILE **lines)
{
    unlink("pipe");
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);

    pid_t child = run_start(TRAIN "-o model.json --rounds 1000000 %s >pipe", options);
    char line[256];

    *lines = fopen("pipe", "re");
    do
        ASSERT(fgets(line, sizeof line, *lines), "%s", test_read_file("stderr", NULL));
    while (strtoul(line + strlen("round"), NULL, 10) < round);
    return child;
}

/* Resumes for a few more rounds than were saved, and compares with one run of as many. */
static void assert_resumes(void)
{
    uint32_t saved = saved_rounds();

    RUN(TRAIN "-o model.json --rounds %u --resume --json --threads 1 --memory 8M", saved + 3);
    ck_assert_double_eq(number("rounds/0/index"), saved);
    ck_assert_double_eq(number("model_rounds"), saved + 3);
    RUN(TRAIN "-o unbroken.json --rounds %u -q", saved + 3);
    ck_assert(same_files("model.json", "unbroken.json"));
}

START_TEST(a_signal_saves_the_rounds_that_were_printed)
{
    uint32_t printed = 5;
    char line[256];
    FILE *lines;

    ingest();

    pid_t child = start_until(printed, "--checkpoint 1000000", &lines);

    run_stop(child, _i ? SIGTERM : SIGINT);
    while (fgets(line, sizeof line, lines))
        printed++;
    fclose(lines);
    ck_assert_ptr_nonnull(strstr(ran.err, "rounds to model.json"));
    ck_assert_uint_eq(saved_rounds(), printed);
    assert_resumes();
}
END_TEST

/* At Ctrl-C, the other commands of a pipeline end at once. */
START_TEST(a_closed_pipe_does_not_lose_the_rounds)
{
    FILE *lines;

    ingest();

    pid_t child = start_until(5, "--checkpoint 1000000", &lines);

    fclose(lines);
    usleep(100000);
    run_stop(child, SIGINT);
    ck_assert_uint_ge(saved_rounds(), 5);
}
END_TEST

START_TEST(one_command_line_outlives_any_number_of_kills)
{
    uint64_t seed = 1;
    FILE *lines;

    ingest();
    for (uint32_t kills = 0, saved = 0; kills < 8; kills++) {
        pid_t child = start_until(saved + 2, "--checkpoint 2 --resume", &lines);

        usleep((useconds_t)(test_random(&seed) % 5000));
        ck_assert_int_eq(kill(child, SIGKILL), 0);
        run_wait(child);
        fclose(lines);
        ck_assert_int_eq(ran.status, 128 + SIGKILL);
        ck_assert_ptr_nonnull(strstr(ran.err, kills ? "resuming model.json" : "starts at round 0"));
        ck_assert_uint_ge(saved_rounds(), saved + 2);
        saved = saved_rounds();
        ck_assert_uint_eq(saved % 2, 0);
    }
    assert_resumes();
}
END_TEST

START_TEST(without_checkpoints_a_resumed_run_leaves_the_file_alone)
{
    FILE *lines;

    ingest();
    RUN(TRAIN "-o model.json --rounds 7");
    run_stop(start_until(9, "--resume", &lines), SIGTERM);
    fclose(lines);
    ck_assert_uint_eq(saved_rounds(), 7);
    assert_resumes();
}
END_TEST

START_TEST(a_checkpoint_that_cannot_be_saved_is_reported)
{
    FILE *lines;

    ingest();

    pid_t child = start_until(1, "--checkpoint 1000000", &lines);

    ck_assert_int_eq(mkdir("model.json", 0700), 0);
    run_stop(child, SIGTERM);
    fclose(lines);
    ck_assert(strstr(ran.err, "the last rounds are lost") && strstr(ran.err, "model.json"));
}
END_TEST

START_TEST(the_command_stops_early_and_says_what_it_finds)
{
    static const char train[] = "train table.csv --label y --objective binary:logistic --eta 0.5 "
                                "-o model.json --resume --early-stopping 4";

    write_table("table.csv", 500, 1);
    write_table("new.csv", 500, 2);
    write_text("model.json", "");
    run_expect(2, "--early-stopping needs --valid", "%s", train);
    RUN("%s --valid new.csv --json", train);

    double best = number("best_iteration");
    char path[64];

    snprintf(path, sizeof path, "rounds/%.0f/metrics/valid-logloss", best);
    ck_assert_double_eq(number("best_score"), number(path));
    ck_assert_double_eq(number("model_rounds"), best + 1);
    ck_assert_double_eq((double)json_array_size(result("rounds")), best + 5);
    run_expect(0, "model.json needs no more rounds", "%s --valid new.csv", train);
    ck_assert_ptr_nonnull(strstr(ran.out, "best      round "));
    run_expect(1, "max_depth = 6, and this run has 5", "%s --valid new.csv --max-depth 5", train);
    run_expect(1, "max_bin", "%s --valid new.csv --max-bin 16", train);
    run_expect(1, "features = 3, and this run has 2", "%s --valid new.csv --ignore b", train);
}
END_TEST

START_TEST(a_formatted_model_is_resumed_and_other_json_is_left_alone)
{
    ingest();
    RUN(TRAIN "-o model.json --rounds 3");

    json_t *model = json_load_file("model.json", 0, NULL);

    ck_assert_int_eq(json_dump_file(model, "model.json", JSON_INDENT(2) | JSON_SORT_KEYS), 0);
    ck_assert_int_eq(
        json_object_clear(json_object_get(json_object_get(model, "learner"), "attributes")), 0);
    ck_assert_int_eq(json_dump_file(model, "xgboost.json", 0), 0);
    json_decref(model);
    run_expect(1, "is left alone", TRAIN "-o xgboost.json --resume");
    assert_resumes();
}
END_TEST

/* The names of the categories take most of the budget. */
START_TEST(the_least_budget_that_starts_a_run_resumes_it)
{
    static const char train[] = "train cache -o model.json --threads 1 --max-depth 2 --resume";
    FILE *table = fopen("table.csv", "we");

    fputs("y,name\n", table);
    for (int row = 0; row < 10000; row++)
        fprintf(table, "%d,n%0200d\n", row % 7, row);
    ck_assert_int_eq(fclose(table), 0);
    RUN("ingest table.csv -o cache --label y --categorical name");
    run_expect(1, "too small for training", "%s --memory 3M", train);

    unsigned long least = strtoul(strstr(ran.err, "at least ") + strlen("at least "), NULL, 10);

    RUN("%s --memory %luM --rounds 2", train, least);
    RUN("%s --memory %luM --rounds 3", train, least);
    ck_assert_uint_eq(saved_rounds(), 3);
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_signal_saves_the_rounds_that_were_printed, 0, 2);
    tcase_add_test(tests, a_closed_pipe_does_not_lose_the_rounds);
    tcase_add_test(tests, one_command_line_outlives_any_number_of_kills);
    tcase_add_test(tests, without_checkpoints_a_resumed_run_leaves_the_file_alone);
    tcase_add_test(tests, a_checkpoint_that_cannot_be_saved_is_reported);
    tcase_add_test(tests, the_command_stops_early_and_says_what_it_finds);
    tcase_add_test(tests, a_formatted_model_is_resumed_and_other_json_is_left_alone);
    tcase_add_test(tests, the_least_budget_that_starts_a_run_resumes_it);
}
