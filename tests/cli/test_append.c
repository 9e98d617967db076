/* Appending to a cache and making its cuts afresh: by command, and then in C. */
#include "caches.h"

#include "dataset/fixture.h"
#include "dataset/format/change.h"
#include "dataset/table/pieces.h"

#include <fcntl.h>
#include <math.h>
#include <pagewood/view.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void expect_rows(const char *inputs, double rows)
{
    RUN(APPEND "%s --json", inputs);
    ck_assert_double_eq(number("rows"), rows);
}

START_TEST(a_folder_or_pattern_adds_only_its_new_files)
{
    const char *days = _i ? "days/*.csv" : "days";
    char command[64];

    snprintf(command, sizeof command, APPEND "%s", days);
    ck_assert_int_eq(mkdir("days", 0777), 0);
    write_table("days/1.csv", 100, 1);
    write_table("days/3.csv", 100, 3);
    RUN(INGEST "%s", days);
    write_table("days/2.csv", 100, 2);
    expect_rows(days, 300);
    expect_rows("days", 300);
    shell("mv days/2.csv days/two.csv");
    write_table("days/4.csv", 50, 4);
    expect_rows(days, 350);

    write_table("days/5.csv", 50, 5);
    shell("cp -r days moved && rm days/3.csv");
    expect_refusal(command, "days/3.csv has vanished");
    shell("cp moved/3.csv days");
    change_a_label("days/1.csv");
    expect_refusal(command, "days/1.csv has changed");
    expect_refusal(APPEND "days/1.csv", "days/1.csv has changed");
    run_prelude = "cd days &&";
    run_expect(1, "1.csv has changed", "ingest . -o ../cache --append >../stdout 2>../stderr");
    run_prelude = "";
    shell("rm -r days && mv moved/1.csv .");
    expect_refusal(APPEND "moved", "moved/1.csv has vanished");
    shell("mv 1.csv moved");
    expect_rows("moved", 400);
}
END_TEST

START_TEST(a_folder_whose_files_were_merged_is_refused)
{
    ck_assert_int_eq(mkdir("days", 0777), 0);
    write_table("days/1.csv", 100, 1);
    write_table("days/2.csv", 100, 2);
    RUN(INGEST "days");
    shell("(cat days/2.csv && sed 1d days/1.csv) >all.csv && rm days/* && mv all.csv days");
    expect_refusal(APPEND "days", "days/1.csv has vanished");
    write_table("days/3.csv", 10, 3);
    expect_rows("days/3.csv", 210);
}
END_TEST

/* Later days have further towns and classes, which sort before the old ones, and further shops. */
static void write_day(const char *path, uint32_t day, uint32_t rows)
{
    static const char *const towns[] = {"Ulm", "Oslo", "Pisa", "Bern", "Aachen", "Graz"};
    static const char *const classes[] = {"low", "mid", "high", "extreme"};
    static const char *const shops[] = {"1", "4", "9", "kiosk"};
    FILE *file = fopen(path, "w");
    uint64_t seed = day + 1;

    fputs("id;y;w;a;town;shop\n", file);
    for (uint32_t row = 0; row < rows; row++) {
        uint64_t town = test_random(&seed) % (4 + day);
        uint64_t shop = test_random(&seed) % (2 + day);
        float a = test_normal(&seed);

        fprintf(file, "%u;%s;%u;%.3f;%s;%s\n", row, classes[(town + shop + (a > 0)) % (2 + day)],
                1 + row % 3, a, row % 7 ? towns[town] : "?", shops[shop]);
    }
    ck_assert_int_eq(fclose(file), 0);
}

#define DAYS "--weight w --ignore id --categorical shop --missing '?' --max-bin 16"
#define CLASSES TRAIN "--objective multi:softprob "

START_TEST(appends_keep_old_models_and_fresh_cuts_equal_one_build)
{
    write_day("0.csv", 0, 250);
    write_day("1.csv", 1, 130);
    write_day("2.csv", 2, 170);
    RUN(INGEST "0.csv " DAYS);
    RUN(CLASSES "cache --max-bin 4 -o coarse");
    RUN(CLASSES "cache -o old");
    RUN("scan cache --kind columns");

    run_expect(0, "new classes: 1", APPEND "1.csv");
    run_expect(0, "new categories: 2", APPEND "2.csv");
    ck_assert_ptr_null(strstr(ran.err, "warning"));
    RUN("info cache --json");
    ck_assert(number("rows") == 550 && number("appended_rows") == 300);
    ck_assert_str_eq(json_string_value(result("classes/2")), "high");
    RUN("verify cache");

    RUN("predict old 0.csv 1.csv 2.csv -o files.txt");
    RUN("predict old cache -o cache.txt");
    ck_assert(same_files("files.txt", "cache.txt"));
    shell("cp -r cache bins");
    RUN("drop bins sparse");
    RUN("predict old bins -o bins.txt");
    ck_assert(same_files("files.txt", "bins.txt"));
    run_expect(1, "need the raw pages", "recut bins");

    /* The pages are those that the same cuts give all the files. */
    RUN("ingest 0.csv 1.csv 2.csv -o same --ref cache");
    RUN(CLASSES "cache -o appended");
    RUN(CLASSES "same -o expected");
    ck_assert(same_files("appended", "expected"));

    RUN("recut cache --json");
    ck_assert(number("pages") == 6 && number("bytes/columns") > 0);
    RUN("verify cache");
    RUN("ingest 0.csv 1.csv 2.csv -o whole --label y " DAYS);
    for (int max_bin = 4; max_bin <= 16; max_bin *= 4) {
        RUN(CLASSES "cache --max-bin %d -o recut", max_bin);
        ck_assert_ptr_null(strstr(ran.err, "added cuts"));
        RUN(CLASSES "whole --max-bin %d -o expected", max_bin);
        ck_assert(same_files("recut", "expected"));
    }
    RUN("cuts cache >cache.txt");
    RUN("cuts whole >files.txt");
    ck_assert(same_files("files.txt", "cache.txt"));

    /* Rows are known by their names, whatever codes those have now. */
    shell("sed 's/;/;  /' 1.csv >spaced.csv");
    expect_refusal(APPEND "spaced.csv", "in the cache already, as rows 250 to 379");
}
END_TEST

START_TEST(a_validation_cache_stays_one)
{
    write_day("train.csv", 0, 250);
    write_day("0.csv", 0, 90);
    write_day("1.csv", 1, 130);
    shell("grep -v high 1.csv >known.csv");
    RUN("ingest train.csv -o train --label y " DAYS);
    RUN("ingest 0.csv -o cache --ref train --ignore id");
    expect_refusal(APPEND "1.csv", "\"high\" is not one of the training set's classes");
    RUN(APPEND "known.csv");
    RUN("verify cache");
    RUN("ingest 0.csv known.csv -o whole --ref train");
    RUN(CLASSES "train --valid cache -o model");
    RUN(CLASSES "train --valid whole -o expected");
    ck_assert(same_files("model", "expected"));
}
END_TEST

START_TEST(a_shard_that_is_in_is_refused_and_no_appended_row_is_lost)
{
    write_table("1.csv", 120, 1);
    write_table("2.csv", 120, 2);
    write_table("3.csv", 50, 3);
    write_text("none.csv", "y,a,b,town\n");
    run_expect(1, "no cache at cache", APPEND "1.csv");
    RUN(INGEST "1.csv none.csv");
    run_expect(2, "leave out --max-bin", APPEND "2.csv --max-bin 8");
    shell("gzip <1.csv >renamed.gz && sed 's/$/\\r/' 1.csv >windows.csv");
    expect_refusal(APPEND "2.csv renamed.gz", "renamed.gz is in the cache already, from 1.csv");
    expect_refusal(APPEND "- <1.csv", "standard input is in the cache already");
    expect_refusal(APPEND "windows.csv", "as rows 0 to 119");
    expect_refusal(APPEND "2.csv 2.csv", "2.csv has the same contents as 2.csv");
    RUN(APPEND "2.csv none.csv");
    expect_refusal(APPEND "2.csv", "2.csv is in the cache already");

    expect_refusal(INGEST "1.csv", "would lose 120 appended rows, such as those of 2.csv");
    expect_refusal(INGEST "3.csv", "use --append");
    expect_rebuild("1.csv 2.csv", "rows have been appended");
    RUN(APPEND "2.csv --force --json");
    ck_assert_double_eq(number("rows"), 360);
    RUN(INGEST "3.csv --force --json");
    ck_assert(number("rows") == 50 && number("appended_rows") == 0);
}
END_TEST

START_TEST(rows_that_do_not_fit_are_refused)
{
    write_text("1.svm", "1 qid:5 0:1 2:3\n0 qid:5 1:2\n1 qid:2 0:4\n");
    write_text("wide.svm", "1 2:1 3:1\n0 9:1\n");
    write_text("plain.svm", "1 0:1\n");
    write_text("back.svm", "1 qid:7 0:1\n0 qid:2 0:2\n");
    write_text("2.svm", "1 qid:7 0:1\n0 qid:1 0:5\n");
    RUN("ingest 1.svm -o cache");
    expect_refusal(APPEND "plain.svm", "lack the field \"qid\"");
    expect_refusal(APPEND "back.svm", "row 4 (counted from 0) has qid 2");
    RUN(APPEND "2.svm --json");
    ck_assert(number("groups") == 4 && number("entries") == 6);
    RUN("drop cache qid");
    RUN(APPEND "back.svm --json");
    ck_assert(number("groups") == 0 && number("rows") == 7);
    run_expect(0, "passed over 2 entries with an index above 2", APPEND "wide.svm --json");
    ck_assert(number("rows") == 9 && number("features") == 3 && number("entries") == 9);

    write_text("1.csv", "y,a\n1,2\n0,3\n");
    write_text("2.csv", "extra,a,y\n7,5,1\n");
    RUN(INGEST "1.csv --force");
    expect_refusal(APPEND "2.csv --weight extra",
                   "have the field \"weight\", which the cache lacks");
    run_expect(0, "the earlier rows have no column \"extra\"", APPEND "2.csv");

    write_text("1.csv", "y,town\n1,Ulm\n0,Oslo\n");
    write_text("2.csv", "y,town\n1,ULM\n");
    RUN(INGEST "1.csv --force");
    run_expect(0, "the new name \"ULM\" looks like \"Ulm\"", APPEND "2.csv");
}
END_TEST

START_TEST(a_file_that_has_grown_is_refused_and_one_written_anew_is_not)
{
    write_table("log.csv", 300, 1);
    RUN(INGEST "log.csv");
    shell("echo 1,2,3,Ulm >>log.csv");
    expect_refusal(APPEND "log.csv", "log.csv has grown, and its first 300 rows are in the cache");
    write_table("log.csv", 400, 2);
    RUN(APPEND "log.csv");
    shell("echo 1,2,3,Ulm >>log.csv && mv log.csv rotated.csv");
    expect_refusal(APPEND "rotated.csv", "its first 400 rows");
    RUN(APPEND "rotated.csv --force --json");
    ck_assert_double_eq(number("rows"), 1101);
}
END_TEST

#define SURVIVAL TRAIN "--objective survival:aft "
#define BY_NUMBER "--label-lower-bound 0 --label-upper-bound 1 --base-margin 2"

/* The rows of the two files differ only in their bounds, and their margins. */
START_TEST(columns_given_by_number_are_found_again_by_name)
{
    write_text("1.csv", "from,to,start,a\n1,2,0.5,1\n3,inf,0,2\n");
    write_text("2.csv", "start,from,to,a\n0.25,5,6,1\n1,7,9,2\n");
    RUN("ingest 1.csv -o cache " BY_NUMBER);
    run_expect(0, "is up to date", "ingest 1.csv -o cache " BY_NUMBER);
    RUN(APPEND "2.csv");
    RUN(SURVIVAL "cache -o appended");
    RUN(SURVIVAL "1.csv 2.csv -o expected " BY_NUMBER);
    ck_assert(same_files("appended", "expected"));
    shell("sed 's/,/, /' 2.csv >spaced.csv");
    expect_refusal(APPEND "spaced.csv", "as rows 2 to 3");
}
END_TEST

START_TEST(lost_cuts_do_not_take_appended_rows_with_them)
{
    write_table("1.csv", 150, 1);
    write_table("2.csv", 150, 2);
    RUN(INGEST "1.csv --max-bin 8");
    RUN(TRAIN "cache --max-bin 4 -o model");
    RUN("scan cache --kind columns");
    RUN(APPEND "2.csv");
    shell("rm cache/cuts-* cache/columns-*.pages");
    run_expect(0, "for max_bin 4, with fresh cuts", "verify cache --repair");
    RUN("verify cache");
    RUN("info cache --json");
    ck_assert(number("appended_rows") == 150 && number("bytes/columns") > 0);
    for (int max_bin = 4; max_bin <= 8; max_bin *= 2) {
        RUN(TRAIN "cache --max-bin %d -o model", max_bin);
        RUN(TRAIN "1.csv 2.csv --label y --max-bin %d -o expected", max_bin);
        ck_assert(same_files("model", "expected"));
    }
}
END_TEST

/* Published files are shared with the copy, so each cache must grow its own. */
START_TEST(a_copy_by_hard_links_is_left_alone)
{
    write_table("1.csv", 120, 1);
    write_table("2.csv", 120, 2);
    write_table("3.csv", 120, 3);
    RUN(INGEST "1.csv");
    shell("cp -al cache copy");

    uint64_t before = hash_tree("copy");

    RUN(APPEND "2.csv");
    ck_assert_uint_eq(hash_tree("copy"), before);
    RUN("ingest 3.csv -o copy --append");
    RUN("verify cache");
    RUN("recut cache");
    RUN(TRAIN "cache -o model");
    RUN(TRAIN "1.csv 2.csv --label y -o expected");
    ck_assert(same_files("model", "expected"));
}
END_TEST

static table rows_of(const table *data, uint64_t first, uint64_t end)
{
    return (table){end - first, data->features, data->values + first * data->features,
                   data->labels + first, data->weights ? data->weights + first : NULL};
}

static pgw_status try_append(pgw_dataset *dataset, table rows, recipe how, pgw_dataset **appended)
{
    pgw_writer *writer;

    *appended = NULL;
    PGW_TRY(pgw_writer_append(dataset, NULL, &writer, &test_error));

    pgw_status status = push_table(writer, &rows, how);

    if (status == PGW_OK)
        status = pgw_writer_finish(writer, appended, &test_error);
    pgw_writer_close(writer);
    return status;
}

static void append_in_place(pgw_dataset **dataset, table rows)
{
    pgw_dataset *old = *dataset;

    ASSERT_OK(try_append(old, rows, (recipe){0}, dataset));
    pgw_dataset_close(old);
}

static uint64_t sum_hits(pgw_dataset *dataset)
{
    const pgw_cuts *cuts = pgw_dataset_info(dataset)->cuts;
    const uint64_t *hits;
    uint64_t sum = 0;

    ASSERT_OK(pgw_dataset_hit_counts(dataset, &hits, &test_error));
    for (uint32_t bin = 0; bin < cuts->offsets[cuts->features]; bin++)
        sum += hits[bin];
    return sum;
}

START_TEST(every_kind_grows_and_readers_keep_their_rows)
{
    const recipe recipes[] = {{"cache", .options = {.page_rows = 64}},
                              {"cache", .options = {.page_rows = 64, .no_raw = true}},
                              {NULL, .options = {.page_rows = 64}},
                              {NULL, .options = {.page_rows = 64, .in_memory = true}}};
    recipe how = recipes[_i];
    pgw_engine *engine = test_engine(32 * MIB);
    table data = table_mixed(500, 40, 0.2);
    pgw_dataset *appended;
    pgw_dataset *other;

    table_weigh(&data);

    table first = rows_of(&data, 0, 200);
    pgw_dataset *built = build(engine, &first, how);
    pgw_dataset *reader = how.path ? open_cache(engine, how.path) : NULL;
    pgw_dataset *view;

    ASSERT_OK(pgw_dataset_view(built, &(pgw_view_options){.row_begin = 150}, &view, &test_error));
    ASSERT_OK(pgw_dataset_prepare(built, PGW_KIND_COLUMNS, NULL, &test_error));
    ASSERT_OK(pgw_dataset_prepare(built, PGW_KIND_ELLPACK, NULL, &test_error));
    ck_assert_uint_eq(sum_hits(built), pgw_dataset_info(built)->entries);
    ASSERT_OK(try_append(built, rows_of(&data, 200, 330), (recipe){.csr = true}, &appended));
    ASSERT_FAILS(try_append(appended, rows_of(&data, 200, 330), (recipe){.batch_rows = 7}, &other),
                 PGW_ERR_INPUT, "as rows 200 to 329");
    if (!how.options.no_raw)
        ASSERT_FAILS(try_append(appended, first, how, &other), PGW_ERR_INPUT, "as rows 0 to 199");
    append_in_place(&appended, rows_of(&data, 330, 500));

    const pgw_info *info = pgw_dataset_info(appended);

    ck_assert(info->memory_bytes[PGW_KIND_COLUMNS] && info->memory_bytes[PGW_KIND_ELLPACK]);
    ck_assert_uint_eq(info->cuts->fingerprint, pgw_dataset_info(built)->cuts->fingerprint);
    ck_assert_uint_eq(sum_hits(appended), info->entries);
    check_dataset(appended, &data);
    check_dataset(built, &first);

    pgw_iter *iter = open_iter(view, (pgw_iter_options){PGW_KIND_GHIST, .labels = true});
    uint64_t end = 0;

    for (const pgw_page *page; (page = next_page(iter));)
        end = page->base_row + page->rows;
    ck_assert(end == 200 && pgw_dataset_info(view)->rows == 50);
    pgw_iter_close(iter);
    pgw_dataset_close(view);
    if (reader) {
        check_dataset(reader, &first);
        ASSERT_OK(pgw_dataset_verify(reader, &test_error));
        ASSERT_FAILS(try_append(reader, first, how, &other), PGW_ERR_LOCKED, "open it again");
        pgw_dataset_close(reader);
        check_dataset(reader = open_cache(engine, how.path), &data);
    }
    if (!how.options.no_raw) {
        pgw_dataset *whole = build(engine, &data, (recipe){0});

        ASSERT_OK(pgw_dataset_recut(appended, &other, &test_error));
        ck_assert_uint_eq(pgw_dataset_info(other)->cuts->fingerprint,
                          pgw_dataset_info(whole)->cuts->fingerprint);
        check_dataset(other, &data);
        check_dataset(appended, &data);
        pgw_dataset_close(other);
        pgw_dataset_close(whole);
    }
    pgw_dataset_close(reader);
    pgw_dataset_close(appended);
    pgw_dataset_close(built);
    table_free(&data);
    test_engine_close(engine);
}
END_TEST

static pgw_dataset *push_groups(pgw_writer *writer, float first)
{
    const float values[] = {first, first + 1, first + 2};
    const pgw_field fields[] = {{"group", (uint32_t[]){1, 2}, .count = 2},
                                {"base_margin", values, .count = 3},
                                {"label_lower_bound", values, .count = 3},
                                {"label_upper_bound", values, .count = 3},
                                {"feature_weights", values, .count = 1}};
    pgw_batch batch = {3,
                       1,
                       values,
                       .labels = values,
                       .fields = fields,
                       .field_count = LENGTH_OF(fields) - (first > 1)};
    pgw_dataset *dataset;

    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    return dataset;
}

START_TEST(all_metadata_goes_on)
{
    pgw_engine *engine = test_engine(32 * MIB);
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_open(engine, "cache", NULL, &writer, &test_error));

    pgw_dataset *dataset = push_groups(writer, 1);

    ASSERT_OK(pgw_writer_append(dataset, NULL, &writer, &test_error));
    pgw_dataset_close(dataset);
    pgw_dataset_close(push_groups(writer, 4));
    dataset = open_cache(engine, "cache");

    const pgw_info *info = pgw_dataset_info(dataset);
    pgw_iter *iter = open_iter(
        dataset, (pgw_iter_options){PGW_KIND_METADATA, true, true, true, true, .groups = true});
    const pgw_page *page = next_page(iter) ? next_page(iter) : NULL;

    ck_assert(info->groups == 4 && info->label_min == 1 && info->label_max == 6);
    ck_assert_float_eq(info->feature_weights[0], 1);
    ck_assert(page && page->groups.ids[0] == 2 && page->groups.ids[1] == 3);
    ck_assert(page->base_margins[0] == 4 && page->lower_bounds[1] == 5 &&
              page->upper_bounds[2] == 6);
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}
END_TEST

START_TEST(a_year_of_days_takes_no_more_files_and_reads_no_old_page)
{
    uint32_t days = test_is_brief() ? 20 : 365;
    table data = table_noise(2000 + 3 * days, 2, 0);
    table first = rows_of(&data, 0, 2000);

    build_cache(&first, (recipe){"cache", .options = {.page_rows = 100}});

    pgw_engine *engine = test_engine(32 * MIB);
    pgw_dataset *dataset = open_cache(engine, "cache");
    int files = count_files("cache");
    uint64_t daily_bytes = 0;

    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}), 0);
    for (uint32_t day = 0; day < days; day++) {
        append_in_place(&dataset, rows_of(&data, 2000 + 3 * day, 2003 + 3 * day));
        daily_bytes = day ? daily_bytes : stats_of(engine).bytes_written;
    }
    /* A page of each of three parts, to scratch and then to the cache. */
    ck_assert_uint_eq(daily_bytes, 6 * PGW_IO_ALIGN);
    ck_assert_uint_eq(stats_of(engine).bytes_written, days * daily_bytes);
    ck_assert_uint_eq(stats_of(engine).bytes_read, 0);
    ck_assert_int_eq(count_files("cache"), files);
    check_dataset(dataset, &data);
    pgw_dataset_close(dataset);
    table_free(&data);
    test_engine_close(engine);
}
END_TEST

static pgw_error warning;

static void keep_warning(void *context, pgw_level level, const char *message)
{
    (void)context;
    if (level == PGW_LEVEL_WARNING)
        pgw_error_set(&warning, PGW_OK, "%s", message);
}

/* Smooth, few values, mostly one value, constant, long-tailed counts and rare. */
static table draw_rows(uint64_t rows, uint64_t seed)
{
    table data = table_noise(rows, 6, 0);

    for (float *row = data.values; row < data.values + 6 * rows; row += 6) {
        row[0] = test_normal(&seed);
        row[1] = (float)(test_random(&seed) % 3);
        row[2] = test_uniform(&seed) < 0.8 ? 0 : (float)test_uniform(&seed);
        row[3] = 7;
        row[4] = floorf(1 / (float)(1e-6 + test_uniform(&seed)));
        row[5] = test_uniform(&seed) < 0.02 ? test_normal(&seed) : NAN;
    }
    return data;
}

START_TEST(drift_is_named_and_like_rows_raise_no_alarm)
{
    static const uint32_t sizes[] = {2, 30, 300, 3000};
    pgw_engine_options options = {32 * MIB, 1, .log = keep_warning};
    pgw_engine *engine;

    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    for (uint32_t i = 0; i < 32; i++) {
        table old = draw_rows(sizes[i / 4 % 4], 2 * i + 1);
        table new = draw_rows(sizes[i % 4], 2 * i + 2);
        recipe how = {.options = {i < 16 ? 256 : 8, .in_memory = true}};
        pgw_dataset *dataset = build(engine, &old, how);

        append_in_place(&dataset, new);
        ASSERT(!*warning.message, "case %u: %s", i, warning.message);
        for (float *row = new.values; i == 15 && row < new.values + 6 * new.rows; row += 6) {
            row[0] += 1;
            row[1] += 3;
            row[4] = NAN;
        }
        if (i == 15) {
            append_in_place(&dataset, new);
            ck_assert_msg(strstr(warning.message, "in feature 0 (") &&
                              strstr(warning.message, "feature 1 (100% out of place), feature 4 "
                                                      "(100% missing, was 0%); `pagewood recut`"),
                          "%s", warning.message);
            warning = (pgw_error){0};
        }
        pgw_dataset_close(dataset);
        table_free(&old);
        table_free(&new);
    }
    test_engine_close(engine);

    write_table("1.csv", 300, 1);
    RUN(INGEST "1.csv");
    shell("sed '2,$s/,[^,]*,/,9.5,/; 2,$s/$/ Nord/' 1.csv >2.csv");
    run_expect(0, "drifted from the cuts in \"a\" (100% out of place), \"town\" (100% in new",
               APPEND "2.csv");
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, a_folder_or_pattern_adds_only_its_new_files, 0, 2);
    tcase_add_test(tests, a_folder_whose_files_were_merged_is_refused);
    tcase_add_test(tests, appends_keep_old_models_and_fresh_cuts_equal_one_build);
    tcase_add_test(tests, a_validation_cache_stays_one);
    tcase_add_test(tests, a_shard_that_is_in_is_refused_and_no_appended_row_is_lost);
    tcase_add_test(tests, rows_that_do_not_fit_are_refused);
    tcase_add_test(tests, a_file_that_has_grown_is_refused_and_one_written_anew_is_not);
    tcase_add_test(tests, columns_given_by_number_are_found_again_by_name);
    tcase_add_test(tests, lost_cuts_do_not_take_appended_rows_with_them);
    tcase_add_test(tests, a_copy_by_hard_links_is_left_alone);
    tcase_add_loop_test(tests, every_kind_grows_and_readers_keep_their_rows, 0, 4);
    tcase_add_test(tests, all_metadata_goes_on);
    tcase_add_test(tests, a_year_of_days_takes_no_more_files_and_reads_no_old_page);
    tcase_add_test(tests, drift_is_named_and_like_rows_raise_no_alarm);
}
