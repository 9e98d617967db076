/*
 * What the first release stored must open whole. Its archive is never made again, and has
 *
 *     built    0.csv
 *     grown    that with 1.csv appended, and every kind of page; model.json was trained on it
 *     full     the generated rows below, of which the last were appended: every part, every kind of
 *              page in each of its forms, both methods of compression, and a second set of cuts
 *     shared   the first of those rows, from two ranks
 *     models   for each objective, one of "full" without its base margins, and its predictions
 *     cuts     the edges of each cache
 */
#include "run.h"

#include "dataset/fixture.h"
#include "support/ranks.h"

#include <math.h>
#include <pagewood/boost.h>
#include <stdlib.h>

#define FEATURES 48
#define COMMON_FEATURES 34 /* more than an Ellpack stripe has */
#define GROUP_ROWS 10
#define DENSE_ROWS 1100 /* the first page; the second is mostly empty */
#define BUILT_ROWS 1300
#define FULL_ROWS 1340
#define SHARE_ROWS 50
#define SECOND_MAX_BIN 8

typedef struct contents {
    uint32_t rows;
    uint32_t features;
    bool has_bounds;
    float values[FULL_ROWS * FEATURES];
    float labels[FULL_ROWS];
    float weights[FULL_ROWS];
    float margins[FULL_ROWS];
    float lower[FULL_ROWS];
    float upper[FULL_ROWS];
    uint64_t qids[FULL_ROWS];
} contents;

static const char *const towns[] = {"Oslo", "Pisa", "Ulm", "Bern"};

static const char *const objectives[] = {"reg:squarederror", "binary:logistic", "multi:softprob",
                                         "count:poisson",    "rank:ndcg",       "rank:pairwise",
                                         "survival:aft"};

static float generated_value(uint32_t row, uint32_t feature)
{
    /* The first feature is a town, and the next two fill 16 bits and 8 with a missing value. */
    static const uint32_t levels[] = {3, 300, 256, 16, 4, 2, 1};
    uint32_t count = feature < LENGTH_OF(levels) ? levels[feature] : 2;
    bool thin = row >= DENSE_ROWS && row < BUILT_ROWS;
    bool has_rare = row == 5 || (thin ? COMMON_FEATURES + row % 14 : row % 97) == feature;

    if (feature >= COMMON_FEATURES)
        return has_rare ? (float)(row % 7) - 3.5F : NAN;
    if ((feature == 2 && row % 50 == 1) || (thin && feature % 5 != row % 5))
        return NAN;
    return (float)((row + feature) % count);
}

static contents *generate(uint32_t first, uint32_t rows)
{
    contents *self = calloc(1, sizeof *self);

    ck_assert_ptr_nonnull(self);
    self->rows = rows;
    self->features = FEATURES;
    self->has_bounds = true;
    for (uint32_t at = 0, row = first; at < rows; at++, row++) {
        for (uint32_t feature = 0; feature < FEATURES; feature++)
            self->values[at * FEATURES + feature] = generated_value(row, feature);
        self->labels[at] = (float)(row % 3 == 1 || row % 16 > 12);
        self->weights[at] = (float)(1 + row / GROUP_ROWS % 3);
        self->margins[at] = (float)(row % 5) / 4;
        self->lower[at] = (float)(1 + row % 12);
        self->upper[at] = row % 4 ? self->lower[at] + 1 : INFINITY;
        self->qids[at] = row / GROUP_ROWS;
    }
    return self;
}

/* A line has id;y;w;q;m;a;rare;day;town. The id was ignored, and the days are in January 2024. */
static void add_line(contents *self, char *line)
{
    float *values = self->values + (size_t)self->rows * self->features;
    const char *cells[9];
    uint32_t town = 0;

    for (size_t i = 0; i < LENGTH_OF(cells); i++)
        cells[i] = strsep(&line, ";");
    while (town < LENGTH_OF(towns) && strcmp(cells[8], towns[town]) != 0)
        town++;
    self->labels[self->rows] = (float)(strcmp(cells[1], "yes") == 0);
    self->weights[self->rows] = strtof(cells[2], NULL);
    self->qids[self->rows] = strtoull(cells[3], NULL, 10);
    self->margins[self->rows++] = strtof(cells[4], NULL);
    values[0] = strtof(cells[5], NULL);
    values[1] = cells[6][0] == '?' ? NAN : strtof(cells[6], NULL);
    values[2] = (float)(1704067200 + 86400 * (strtol(cells[7] + strlen("2024-01-"), NULL, 10) - 1));
    values[3] = (float)town;
}

static void add_file(contents *self, const char *path)
{
    char *text = test_read_file(path, NULL);

    for (char *rest = strchr(text, '\n') + 1; *rest;)
        add_line(self, strsep(&rest, "\n"));
    free(text);
}

static void unpack(void)
{
    shell("tar -xozf \"$PAGEWOOD_FORMAT_1\"");
}

static bool same_floats(const float *found, const float *expected, const pgw_page *page)
{
    return found && memcmp(found, expected + page->base_row, page->rows * sizeof *found) == 0;
}

static void check_fields(pgw_dataset *dataset, const contents *expected)
{
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){PGW_KIND_METADATA, .base_margins = true,
                                                           .label_bounds = true, .groups = true});
    uint64_t row = 0;

    for (const pgw_page *page; (page = next_page(iter));) {
        ck_assert(same_floats(page->base_margins, expected->margins, page));
        ck_assert(same_floats(page->lower_bounds, expected->lower, page) == expected->has_bounds);
        ck_assert(same_floats(page->upper_bounds, expected->upper, page) == expected->has_bounds);
        for (uint32_t group = 0; group < page->groups.count; group++)
            for (; row < page->base_row + page->groups.offsets[group + 1]; row++)
                ASSERT(page->groups.ids[group] == expected->qids[row], "row %ju has another qid",
                       row);
    }
    ck_assert_uint_eq(row, expected->rows);
    pgw_iter_close(iter);
}

static void write_cuts(const pgw_cuts *cuts, const char *path)
{
    FILE *file = fopen(path, "w");

    ck_assert_ptr_nonnull(file);
    for (uint32_t feature = 0; feature < cuts->features; feature++) {
        for (uint32_t bin = cuts->offsets[feature]; bin < cuts->offsets[feature + 1]; bin++)
            fprintf(file, " %.9g", cuts->values[bin]);
        fputc('\n', file);
    }
    ck_assert_int_eq(fclose(file), 0);
}

/* `last` is the last of the kinds that it must have, and `cuts` the record of its edges. */
static void check_cache(pgw_dataset *dataset, contents *expected, pgw_kind last, const char *cuts)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    char found[32];

    for (pgw_kind kind = 0; kind <= last; kind++)
        ck_assert_uint_gt(info->disk_bytes[kind], 0);
    snprintf(found, sizeof found, "found-%u", pgw_rank(info->engine));
    write_cuts(info->cuts, found);
    ck_assert(same_files(found, cuts));
    check_dataset(dataset, &(table){expected->rows, expected->features, expected->values,
                                    expected->labels, expected->weights});
    check_fields(dataset, expected);
}

START_TEST(caches_of_files_have_their_rows_and_names)
{
    static const char *const names[] = {"a", "rare", "day", "town"};
    pgw_engine *engine = test_engine(32 * MIB);
    contents *expected = generate(0, 0);

    unpack();
    expected->features = LENGTH_OF(names);
    expected->has_bounds = false;
    for (uint32_t grown = 0; grown < 2; grown++) {
        pgw_dataset *dataset = open_cache(engine, grown ? "grown" : "built");
        const pgw_schema *schema = pgw_dataset_info(dataset)->schema;

        add_file(expected, grown ? "1.csv" : "0.csv");
        check_cache(dataset, expected, grown ? PGW_KIND_ELLPACK : PGW_KIND_GHIST,
                    grown ? "cuts/grown" : "cuts/built");
        ck_assert_uint_eq(pgw_dataset_info(dataset)->appended_rows, grown ? 60 : 0);
        for (uint32_t feature = 0; feature < LENGTH_OF(names); feature++)
            ck_assert_str_eq(pgw_schema_name(schema, feature), names[feature]);
        ck_assert_uint_eq(pgw_schema_categories(schema, 3), 3 + grown);
        for (uint32_t code = 0; code < 3 + grown; code++)
            ck_assert_str_eq(pgw_schema_category(schema, 3, code), towns[code]);
        ck_assert_str_eq(pgw_schema_category(schema, PGW_LABEL, 0), "no");
        ck_assert_str_eq(pgw_schema_category(schema, PGW_LABEL, 1), "yes");
        ck_assert_str_eq(pgw_schema_label(schema), "y");
        ck_assert_str_eq(pgw_schema_weight(schema), "w");
        ck_assert_str_eq(pgw_schema_conventions(schema), "missing ?\ndates 2\n");
        pgw_dataset_close(dataset);
    }
    free(expected);
    test_engine_close(engine);
}
END_TEST

static void check_counts(pgw_dataset *dataset, const contents *expected)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    const uint64_t *hits;

    ASSERT_OK(pgw_dataset_hit_counts(dataset, &hits, &test_error));
    for (uint32_t feature = 0; feature < FEATURES; feature++) {
        uint64_t counted = 0;

        for (uint32_t bin = info->cuts->offsets[feature]; bin < info->cuts->offsets[feature + 1];
             bin++) {
            uint64_t below = 0;

            for (uint32_t row = 0; row < expected->rows; row++)
                below += expected->values[row * FEATURES + feature] < info->cuts->values[bin];
            counted += hits[bin];
            ASSERT(counted == below, "bin %u has another count", bin);
        }
        ck_assert_uint_eq(info->feature_entries[feature], counted);
        ck_assert(info->feature_weights[feature] == (float)(feature + 1));
    }
}

START_TEST(every_part_is_read_and_none_is_made_again)
{
    pgw_engine *engine = test_engine(32 * MIB);
    contents *expected = generate(0, FULL_ROWS);

    unpack();

    uint64_t before = hash_tree("full");
    pgw_dataset *dataset = open_cache(engine, "full");
    pgw_dataset *second;

    ASSERT_OK(pgw_dataset_verify(dataset, &test_error));
    ck_assert_uint_eq(pgw_dataset_info(dataset)->appended_rows, FULL_ROWS - BUILT_ROWS);
    check_cache(dataset, expected, PGW_KIND_ELLPACK, "cuts/full");
    check_counts(dataset, expected);
    ASSERT_OK(pgw_dataset_rebin(dataset, SECOND_MAX_BIN, &second, &test_error));
    check_cache(second, expected, PGW_KIND_GHIST, "cuts/second");
    ck_assert_uint_eq(stats_of(engine).bytes_written, 0);
    ck_assert_uint_eq(hash_tree("full"), before);
    pgw_dataset_close(second);
    pgw_dataset_close(dataset);
    free(expected);
    test_engine_close(engine);
}
END_TEST

static void check_share(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, 32 * MIB);
    contents *expected = generate(self->rank * SHARE_ROWS, SHARE_ROWS);
    pgw_dataset *dataset = open_cache(engine, "shared");

    check_cache(dataset, expected, PGW_KIND_GHIST, "cuts/shared");
    pgw_dataset_close(dataset);
    free(expected);
    test_engine_close(engine);
}

START_TEST(each_rank_has_its_share)
{
    unpack();
    test_run_ranks(2, check_share, NULL);
}
END_TEST

/* What a model file says, less the differences between the formats. */
static json_t *load_contents(const char *path)
{
    json_t *model = json_load_file(path, 0, NULL);
    json_t *learner = json_object_get(model, "learner");
    json_t *own = load_own_object(path);

    ck_assert(learner && own);
    json_object_del(own, "format");
    json_object_del(own, "checksum");

    static const char added[] = "untold-durations\n";
    const char *conventions = json_string_value(json_object_get(own, "conventions"));

    if (conventions && strcmp(conventions, added) == 0)
        json_object_del(own, "conventions");
    else if (conventions && strncmp(conventions, added, strlen(added)) == 0)
        json_object_set_new(own, "conventions", json_string(conventions + strlen(added)));
    json_object_set_new(model, "pagewood", own);
    json_object_del(json_object_get(learner, "attributes"), "pagewood");
    json_object_del(learner, "feature_names");
    json_object_del(learner, "feature_types");
    json_object_del(json_object_get(json_object_get(learner, "gradient_booster"), "model"), "cats");
    return model;
}

static void check_saved_again(const char *path)
{
    pgw_engine *engine = test_engine(32 * MIB);
    pgw_model *model;

    ASSERT_OK(pgw_model_load(engine, path, &model, &test_error));
    ASSERT_OK(pgw_model_save(model, "again.json", &test_error));
    ck_assert(pgw_is_model(path) && pgw_is_model("again.json"));

    json_t *before = load_contents(path);
    json_t *after = load_contents("again.json");

    ck_assert_msg(json_equal(before, after), "%s has lost something", path);
    json_decref(before);
    json_decref(after);
    pgw_model_close(model);
    test_engine_close(engine);
}

START_TEST(models_are_whole_and_predict_as_they_did)
{
    char path[64];

    unpack();
    check_saved_again("model.json");
    RUN("predict model.json 0.csv 1.csv --base-margin m -o now.txt");
    ck_assert(same_files("now.txt", "predictions.txt"));

    RUN("drop full base_margin");
    for (size_t i = 0; i < LENGTH_OF(objectives); i++) {
        snprintf(path, sizeof path, "models/%s.json", objectives[i]);
        check_saved_again(path);
        RUN("predict %s full --rows %d: -o now.txt", path, BUILT_ROWS - 2 * GROUP_ROWS);
        snprintf(path, sizeof path, "models/%s.txt", objectives[i]);
        ck_assert_msg(same_files("now.txt", path), "%s predicts otherwise", objectives[i]);
    }
}
END_TEST

START_TEST(a_newer_model_is_refused_whatever_else_has_changed)
{
    static const char message[] = "has model format 1000, from a newer Pagewood";

    unpack();
    shell("sed 's/\"format\":1,/\"format\":1000,/; s/\"classes\":/\"classes\":7,\"kinds\":/; "
          "s/\"trees\"/\"forest\"/' model.json >newer.json && cp newer.json copy.json");
    run_expect(1, message, "predict newer.json grown");
    run_expect(1, message, "train grown --init-model newer.json -o other.json");
    run_expect(1, message, "train grown --objective binary:logistic --resume -o newer.json");
    ck_assert(same_files("newer.json", "copy.json"));
}
END_TEST

void test_suite(TCase *tests)
{
    tcase_add_test(tests, caches_of_files_have_their_rows_and_names);
    tcase_add_test(tests, every_part_is_read_and_none_is_made_again);
    tcase_add_test(tests, each_rank_has_its_share);
    tcase_add_test(tests, models_are_whole_and_predict_as_they_did);
    tcase_add_test(tests, a_newer_model_is_refused_whatever_else_has_changed);
}
