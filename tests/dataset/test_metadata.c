/* Fields travel with their rows, groups stay whole, and both can be replaced. */
#include "dataset/fixture.h"

#include <math.h>
#include <stdlib.h>

enum {
    ROWS = 500,
    PAGE_ROWS = 32,
    TARGETS = 3,
    OUTPUTS = 2
};

static table data;
static float labels[ROWS * TARGETS];
static float margins[ROWS * OUTPUTS];
static float weights[ROWS];
static float lower[ROWS];
static float upper[ROWS];
static uint64_t qids[ROWS];
static uint64_t groups;
static const float feature_weights[] = {1, 0, 2, 3, 4, 5, 6, 7, 8};
static pgw_engine *engine;

/* Ids need 64 bits and do not rise. One group has 20 rows from row 2, and one is over three pages.
 */
static void set_up(void)
{
    uint64_t seed = 7;

    data = table_mixed(ROWS, LENGTH_OF(feature_weights), 0.2);
    engine = test_engine(32 * MIB);
    groups = 0;
    for (uint64_t row = 0, end = 0, id = 0; row < ROWS; row++) {
        if (row == end) {
            end += groups < 3 ? (uint64_t[]){2, 20, 100}[groups] : 1 + test_random(&seed) % 9;
            id = test_random(&seed);
            groups++;
        }
        qids[row] = id;
        weights[row] = (float)(id % 5);
        lower[row] = row % 3 ? (float)row : -INFINITY;
        upper[row] = row % 4 ? (float)row + 1 : INFINITY;
    }
    for (size_t i = 0; i < LENGTH_OF(labels); i++)
        labels[i] = margins[i % LENGTH_OF(margins)] = test_normal(&seed);
}

static void tear_down(void)
{
    test_engine_close(engine);
    table_free(&data);
}

static pgw_status push_all(pgw_writer *writer, uint64_t step, bool with_values)
{
    for (uint64_t row = 0; row < ROWS; row += step) {
        uint64_t rows = MIN(step, ROWS - row);
        pgw_field fields[] = {
            {"label", labels + row * TARGETS, rows, .width = TARGETS},
            {"base_margin", margins + row * OUTPUTS, rows, .width = OUTPUTS},
            {"weight", weights + row, .count = rows},
            {"label_lower_bound", lower + row, .count = rows},
            {"label_upper_bound", upper + row, .count = rows},
            {"qid", qids + row, .count = rows},
            {"feature_weights", feature_weights, .count = LENGTH_OF(feature_weights)},
        };
        pgw_batch batch = {rows, .fields = fields, .field_count = LENGTH_OF(fields) - (row > 0)};

        if (with_values) {
            batch.features = data.features;
            batch.values = data.values + row * data.features;
        }
        PGW_TRY(pgw_writer_push(writer, &batch, &test_error));
    }
    return PGW_OK;
}

static pgw_dataset *finish(pgw_writer *writer)
{
    pgw_dataset *dataset;

    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    return dataset;
}

static void expect_floats(const float *found, const float *all, const pgw_page *page, size_t width)
{
    ASSERT(found &&
               memcmp(found, all + page->base_row * width, page->rows * width * sizeof *all) == 0,
           "page %ju has a wrong field", page->index);
}

/* Returns a hash of where the pages begin. */
static uint64_t expect_all(pgw_dataset *dataset)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    pgw_iter *iter = open_iter(
        dataset, (pgw_iter_options){PGW_KIND_GHIST, true, true, true, true, .groups = true});
    uint64_t found_groups = 0;
    uint64_t paging = 0;

    ck_assert(info->rows == ROWS && info->targets == TARGETS && info->base_margins == OUTPUTS);
    ck_assert(info->has_lower_bounds && info->has_upper_bounds && info->weight_max == 4);
    ck_assert_mem_eq(info->feature_weights, feature_weights, sizeof feature_weights);
    for (const pgw_page *page; (page = next_page(iter));) {
        expect_floats(page->labels, labels, page, TARGETS);
        expect_floats(page->base_margins, margins, page, OUTPUTS);
        expect_floats(page->weights, weights, page, 1);
        expect_floats(page->lower_bounds, lower, page, 1);
        expect_floats(page->upper_bounds, upper, page, 1);
        for (uint32_t group = 0; group < page->groups.count; group++)
            for (uint32_t row = page->groups.offsets[group]; row < page->groups.offsets[group + 1];
                 row++)
                ASSERT(page->groups.ids[group] == qids[page->base_row + row], "a qid is wrong");
        found_groups += page->groups.count;
        paging = pgw_hash(&page->base_row, sizeof page->base_row, paging);
    }
    ck_assert_uint_eq(found_groups, groups);
    ck_assert_uint_eq(info->groups, groups);
    ASSERT_OK(pgw_iter_restart(iter, &(pgw_iter_options){.kind = PGW_KIND_GHIST}, &test_error));
    for (const pgw_page *page; (page = next_page(iter));) {
        ck_assert(!page->labels && !page->base_margins && !page->lower_bounds &&
                  !page->groups.count);
        check_page(page, &data, info->cuts);
    }
    pgw_iter_close(iter);
    ASSERT_OK(pgw_dataset_verify(dataset, &test_error));
    return paging;
}

static uint64_t paging_of_a_build(uint64_t step)
{
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_open(engine, "built", &(pgw_build_options){.page_rows = PAGE_ROWS},
                              &writer, &test_error));
    ASSERT_OK(push_all(writer, step, true));
    pgw_dataset_close(finish(writer));

    pgw_dataset *dataset = open_cache(engine, "built");
    uint64_t paging = expect_all(dataset);

    pgw_dataset_close(dataset);
    return paging;
}

START_TEST(fields_and_pages_do_not_depend_on_batches)
{
    uint64_t paging = paging_of_a_build(ROWS);

    ck_assert_uint_eq(paging_of_a_build(10), paging);
    ck_assert_uint_eq(paging_of_a_build(1), paging);
}

/* Groups that cross pages make all pages anew: from raw ones, from bins, and in memory. */
START_TEST(all_fields_can_be_set_later_and_the_cuts_stay)
{
    pgw_build_options options = {16, PAGE_ROWS, .no_raw = _i > 0, .in_memory = _i == 3,
                                 .kind = _i == 2 ? PGW_KIND_ELLPACK : PGW_KIND_GHIST};
    recipe how = {.path = options.in_memory ? NULL : "cache", .options = options};
    pgw_dataset *old = build(engine, &data, how);
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_amend(old, NULL, &writer, &test_error));
    ASSERT_OK(push_all(writer, 77, false));

    pgw_dataset *dataset = finish(writer);

    if (how.path) {
        pgw_dataset_close(dataset);
        dataset = open_cache(engine, "cache");
        ck_assert_int_eq(count_files("cache"), options.no_raw ? 20 : 22);
    }
    ck_assert_uint_eq(expect_all(dataset), paging_of_a_build(ROWS));
    ck_assert_uint_eq(pgw_dataset_info(dataset)->cuts->fingerprint,
                      pgw_dataset_info(old)->cuts->fingerprint);
    check_dataset(old, &data);
    pgw_dataset_close(old);
    pgw_dataset_close(dataset);
}

static pgw_status try_amend(pgw_dataset *old, const pgw_schema *schema, pgw_batch batch,
                            pgw_dataset **dataset)
{
    pgw_writer *writer;

    *dataset = NULL;
    PGW_TRY(pgw_writer_amend(old, schema, &writer, &test_error));

    pgw_status status = pgw_writer_push(writer, &batch, &test_error);

    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, &test_error);
    pgw_writer_close(writer);
    return status;
}

START_TEST(new_weights_write_only_themselves)
{
    pgw_dataset *old = build(engine, &data, (recipe){"cache", .options = {16, PAGE_ROWS}});
    uint64_t written = stats_of(engine).bytes_written;
    pgw_batch batch = {ROWS, .weights = weights};
    pgw_dataset *dataset;
    pgw_dataset *rest;

    ASSERT_OK(try_amend(old, NULL, batch, &dataset));
    ck_assert_uint_eq(stats_of(engine).bytes_written - written,
                      pgw_dataset_info(old)->pages * 4096);
    pgw_dataset_close(dataset);
    ASSERT_FAILS(try_amend(old, NULL, batch, &dataset), PGW_ERR_LOCKED, "has changed");
    check_dataset(old, &data);

    table weighted = data;

    weighted.weights = weights;
    dataset = open_cache(engine, "cache");
    ck_assert_uint_eq(pgw_dataset_info(dataset)->cuts->fingerprint,
                      pgw_dataset_info(old)->cuts->fingerprint);
    check_dataset(dataset, &weighted);
    ASSERT_OK(pgw_dataset_drop(dataset, "weight", &rest, &test_error));
    check_dataset(rest, &data);
    check_dataset(dataset, &weighted);
    pgw_dataset_close(rest);
    pgw_dataset_close(dataset);
    pgw_dataset_close(old);
}

START_TEST(a_bad_amendment_changes_nothing)
{
    pgw_dataset *old = build(engine, &data, (recipe){"cache", .options = {.page_rows = PAGE_ROWS}});
    int files = count_files("cache");
    pgw_field returning = {"qid", qids, .count = ROWS};
    pgw_dataset *dataset;

    ASSERT_FAILS(try_amend(old, NULL, (pgw_batch){ROWS - 1, .labels = labels}, &dataset),
                 PGW_ERR_INPUT, "499 rows");
    ASSERT_FAILS(try_amend(old, NULL, (pgw_batch){ROWS + 1, .labels = labels}, &dataset),
                 PGW_ERR_INPUT, "batch 0 runs past");
    ASSERT_FAILS(try_amend(old, NULL, (pgw_batch){.labels = labels}, &dataset), PGW_ERR_INPUT,
                 "no rows");
    labels[400] = NAN;
    ASSERT_FAILS(try_amend(old, NULL, (pgw_batch){ROWS, .labels = labels}, &dataset), PGW_ERR_INPUT,
                 "row 400: the label");
    qids[ROWS - 1] = qids[0];
    ASSERT_FAILS(try_amend(old, NULL, (pgw_batch){ROWS, .fields = &returning, 1}, &dataset),
                 PGW_ERR_INPUT, "row 499 ");
    ck_assert_int_eq(count_files("cache"), files);
    pgw_dataset_close(old);
    dataset = open_cache(engine, "cache");
    check_dataset(dataset, &data);
    pgw_dataset_close(dataset);
}

START_TEST(names_are_replaced_and_a_new_type_is_binned_anew)
{
    pgw_dataset *old = build(engine, &data, (recipe){"cache", .options = {4, PAGE_ROWS}});
    pgw_dataset *named;
    pgw_dataset *dataset;
    pgw_schema *schema;

    ASSERT_OK(pgw_schema_create(engine, data.features, &schema, &test_error));
    for (char name[] = "a"; *name < 'a' + (char)data.features; ++*name)
        ASSERT_OK(pgw_schema_add_name(schema, name, &test_error));
    ASSERT_OK(try_amend(old, schema, (pgw_batch){0}, &named));
    ck_assert_uint_eq(pgw_schema_find(pgw_dataset_info(named)->schema, "c"), 2);
    ck_assert_ptr_eq(pgw_dataset_info(named)->cuts->values, pgw_dataset_info(old)->cuts->values);
    ck_assert_uint_ne(pgw_dataset_info(named)->cuts->fingerprint,
                      pgw_dataset_info(old)->cuts->fingerprint);

    ASSERT_OK(pgw_schema_set_categorical(schema, 0, 0, &test_error));
    ASSERT_OK(try_amend(named, schema, (pgw_batch){0}, &dataset));
    pgw_dataset_close(dataset);
    pgw_dataset_close(named);
    pgw_dataset_close(old);
    old = open_cache(engine, "cache");
    ck_assert_uint_eq(pgw_dataset_info(old)->cuts->offsets[1], 11);
    check_dataset(old, &data);

    ASSERT_OK(pgw_schema_set_categorical(schema, 1, 0, &test_error));
    ASSERT_FAILS(try_amend(old, schema, (pgw_batch){0}, &dataset), PGW_ERR_INPUT,
                 "feature 1: the value is not a category's code");
    ASSERT_OK(pgw_dataset_drop(old, "sparse", &named, &test_error));
    ASSERT_FAILS(try_amend(named, schema, (pgw_batch){0}, &dataset), PGW_ERR_INPUT,
                 "need the raw pages");
    pgw_dataset_close(named);
    pgw_dataset_close(old);
    pgw_schema_release(schema);
}

static pgw_schema *schema_of(uint32_t feature, const char *categories)
{
    pgw_schema *schema;

    ASSERT_OK(pgw_schema_create(engine, 1, &schema, &test_error));
    ASSERT_OK(pgw_schema_set_categorical(schema, 0, 0, &test_error));
    for (; *categories; categories++)
        ASSERT_OK(pgw_schema_add_category(schema, feature, categories, 1, NULL, &test_error));
    return schema;
}

START_TEST(a_new_schema_keeps_what_it_does_not_name_and_moves_no_name)
{
    const char text[] = "colour,y\nr,no\ng,yes\nb,no\n";
    pgw_schema *moved = schema_of(0, "rgb");
    pgw_schema *renamed = schema_of(0, "");
    pgw_schema *classes = schema_of(PGW_LABEL, "ab");
    pgw_dataset *sets[5];

    test_write_file("colours.csv", text, strlen(text));
    ASSERT_OK(pgw_ingest(engine, (const char *[]){"colours.csv", NULL},
                         &(pgw_file_options){.label = "y"}, "cache", NULL, &sets[0], &test_error));
    ASSERT_FAILS(try_amend(sets[0], moved, (pgw_batch){0}, &sets[1]), PGW_ERR_INPUT,
                 "\"b\" the code 2");
    ASSERT_OK(pgw_schema_add_name(renamed, "hue", &test_error));
    ASSERT_OK(try_amend(sets[0], renamed, (pgw_batch){0}, &sets[1]));

    const pgw_schema *schema = pgw_dataset_info(sets[1])->schema;

    ck_assert_str_eq(pgw_schema_name(schema, 0), "hue");
    ck_assert_str_eq(pgw_schema_label(schema), "y");
    ck_assert_str_eq(pgw_schema_category(schema, 0, 2), "r");
    ck_assert_str_eq(pgw_schema_category(schema, PGW_LABEL, 1), "yes");

    ASSERT_OK(pgw_dataset_drop(sets[1], "label", &sets[2], &test_error));
    ASSERT_OK(try_amend(sets[2], NULL, (pgw_batch){3, .labels = (float[]){0, 0.5F, 1}}, &sets[3]));
    ASSERT_FAILS(try_amend(sets[3], classes, (pgw_batch){0}, &sets[4]), PGW_ERR_INPUT,
                 "label of row 1");
    for (size_t i = 0; i < LENGTH_OF(sets); i++)
        pgw_dataset_close(sets[i]);
    pgw_schema_release(moved);
    pgw_schema_release(renamed);
    pgw_schema_release(classes);
}

START_TEST(a_group_too_large_for_the_budget_is_named)
{
    static const float values[4096 * 16];
    pgw_field group = {"qid", &(uint64_t){77}, 4096, .strides = (int64_t[]){0, 0}};
    pgw_batch batch = {4096, 16, values, .fields = &group, 1};
    pgw_status status = PGW_OK;
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_open(engine, NULL, NULL, &writer, &test_error));
    for (int i = 0; i < 200 && status == PGW_OK; i++)
        status = pgw_writer_push(writer, &batch, &test_error);
    ASSERT_FAILS(status, PGW_ERR_BUDGET, "group of qid 77");
    pgw_writer_close(writer);
}

/* The ids alone take more than the budget. Two come back, and the earlier is named. */
START_TEST(a_returning_qid_is_found_within_the_budget)
{
    enum {
        STEP = 1 << 16,
        STEPS = 36
    };
    pgw_engine *small = test_engine(16 * MIB);
    uint64_t *ids = calloc(STEP, sizeof *ids);
    float *values = calloc(STEP, sizeof *values);
    pgw_batch batch = {STEP, 1, values, .fields = &(pgw_field){"qid", ids, .count = STEP}, 1};
    pgw_dataset *dataset;
    pgw_writer *writer;

    ASSERT_OK(
        pgw_writer_open(small, NULL, &(pgw_build_options){.raw_only = true}, &writer, &test_error));
    for (uint64_t step = 0; step < STEPS; step++) {
        for (uint64_t i = 0; i < STEP; i++)
            ids[i] = (step * STEP + i) ^ 1;
        if (_i && step >= STEPS - 2)
            ids[5] = step;
        ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    }
    if (_i) {
        ASSERT_FAILS(pgw_writer_finish(writer, &dataset, &test_error), PGW_ERR_INPUT,
                     "row 2228229 (counted from 0) has qid 34,");
    } else {
        ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
        ck_assert_uint_eq(pgw_dataset_info(dataset)->groups, (uint64_t)STEP * STEPS);
    }
    ck_assert_uint_le(stats_of(small).peak_bytes, 16 * MIB);
    pgw_writer_close(writer);
    pgw_dataset_close(dataset);
    test_engine_close(small);
    free(ids);
    free(values);
}

START_TEST(a_group_goes_on_from_a_dense_batch_into_a_sparse_one)
{
    pgw_field group = {"qid", (uint64_t[]){9, 9}, .count = 2};
    table both = {4, 2, (float[]){1, NAN, 2, 3, NAN, 4, 5, NAN}, NULL, NULL};
    pgw_batch dense = {2, 2, both.values, .fields = &group, 1};
    pgw_batch sparse = {
        2, 2, (float[]){4, 5}, (uint64_t[]){0, 1, 2}, (uint32_t[]){1, 0}, .fields = &group, 1};
    pgw_writer *writer;

    ASSERT_OK(
        pgw_writer_open(engine, NULL, &(pgw_build_options){.page_rows = 1}, &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &dense, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &sparse, &test_error));

    pgw_dataset *dataset = finish(writer);
    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){PGW_KIND_SPARSE, .groups = true});
    const pgw_page *page = next_page(iter);

    ck_assert(page->rows == 4 && page->groups.count == 1);
    check_page(page, &both, NULL);
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, fields_and_pages_do_not_depend_on_batches);
    tcase_add_loop_test(tests, all_fields_can_be_set_later_and_the_cuts_stay, 0, 4);
    tcase_add_test(tests, new_weights_write_only_themselves);
    tcase_add_test(tests, a_bad_amendment_changes_nothing);
    tcase_add_test(tests, names_are_replaced_and_a_new_type_is_binned_anew);
    tcase_add_test(tests, a_new_schema_keeps_what_it_does_not_name_and_moves_no_name);
    tcase_add_test(tests, a_group_too_large_for_the_budget_is_named);
    tcase_add_loop_test(tests, a_returning_qid_is_found_within_the_budget, 0, 2);
    tcase_add_test(tests, a_group_goes_on_from_a_dense_batch_into_a_sparse_one);
}
