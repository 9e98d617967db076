/* Every way in, through the public interface and as far as a finished dataset. */
#include "input/arrays/forms.h"
#include "input/arrays/producer.h"

#include <float.h>
#include <stdlib.h>

#define ROWS 1000
#define FEATURES 6

static pgw_engine *engine;
static pgw_writer *writer;
static pgw_dataset *dataset;

#define WRITE(...) pgw_writer_push(writer, &(pgw_batch){__VA_ARGS__}, &test_error)

static void restart(const pgw_schema *schema)
{
    pgw_build_options options = {.max_bin = 16, .page_rows = 300, .schema = schema};

    pgw_writer_close(writer);
    ASSERT_OK(pgw_writer_open(engine, NULL, &options, &writer, &test_error));
}

static void set_up(void)
{
    engine = test_engine(64 * MIB);
    restart(NULL);
}

static void tear_down(void)
{
    pgw_writer_close(writer);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
}

static pgw_status write_stream(producer *source, const char *label)
{
    struct ArrowArrayStream stream = stream_of(source);
    pgw_status status = pgw_writer_push_arrow(
        writer, &stream, &(pgw_arrow_options){.labels = NAMES(label)}, &test_error);

    ck_assert_int_eq(source->unreleased, 0);
    return status;
}

static uint64_t hash_page(const pgw_page *page, uint32_t features, uint64_t hash)
{
    const pgw_groups *groups = &page->groups;

    for (uint32_t i = 0; i < page->rows * features; i++)
        hash = pgw_hash(&(uint32_t){pgw_page_bin(page, i / features, i % features)}, 4, hash);
    if (page->labels)
        hash = pgw_hash(page->labels, page->rows * sizeof(float), hash);
    if (page->weights)
        hash = pgw_hash(page->weights, page->rows * sizeof(float), hash);
    if (groups->count)
        hash = pgw_hash(groups->offsets, (groups->count + 1) * sizeof(uint32_t), hash);
    return hash;
}

/* Finishes the dataset and starts another. Returns a hash of its cuts, bins and metadata. */
static uint64_t finish(void)
{
    pgw_iter_options walk = {PGW_KIND_GHIST, .labels = true, .weights = true, .groups = true};
    const pgw_page *page;
    pgw_iter *iter;

    pgw_dataset_close(dataset);
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    restart(NULL);

    const pgw_cuts *cuts = pgw_dataset_info(dataset)->cuts;
    uint64_t hash = pgw_hash(cuts->values, cuts->offsets[cuts->features] * sizeof(float), 0);

    ASSERT_OK(pgw_iter_open(dataset, &walk, &iter, &test_error));
    do {
        ASSERT_OK(pgw_iter_next(iter, &page, &test_error));
        hash = page ? hash_page(page, cuts->features, hash) : hash;
    } while (page);
    pgw_iter_close(iter);
    return hash;
}

/* As uneven and empty record batches, which are slices of the same columns. */
static void write_as_arrow(const float *table)
{
    static const int64_t starts[] = {0, 0, 3, 301, 301, 999, ROWS, ROWS};
    static const char *const names[] = {"a", "b", "c", "d", "e", "f"};
    static int32_t values[FEATURES][ROWS];
    static uint8_t validity[FEATURES][ROWS / 8];
    producer source = {0};

    for (size_t i = 0; i < ROWS * FEATURES; i++) {
        size_t row = i / FEATURES;

        values[i % FEATURES][row] = isnan(table[i]) ? -1 : (int32_t)table[i];
        validity[i % FEATURES][row / 8] |= !isnan(table[i]) << row % 8;
    }
    for (size_t i = 0; i + 1 < LENGTH_OF(starts); i++) {
        source.records[i] = (record){starts[i + 1] - starts[i], .offset = starts[i]};
        for (size_t j = 0; j < FEATURES; j++)
            source.records[i].columns[j] =
                (column)COLUMN(names[j], "i", values[j], .validity = validity[j]);
    }
    ASSERT_OK(write_stream(&source, NULL));
}

START_TEST(one_table_has_the_same_cuts_and_bins_by_every_route)
{
    static const pgw_type types[] = {PGW_TYPE_FLOAT32, PGW_TYPE_FLOAT64, PGW_TYPE_UINT8};
    float *table = random_table(ROWS, FEATURES, (double[]){1, 0.8, 0.05}[_i], 3);

    ASSERT_OK(WRITE(ROWS, FEATURES, .values = table));
    uint64_t wanted = finish();

    for (arrangement how = 0; how < ARRANGEMENTS; how++) {
        for (size_t i = 0; i < LENGTH_OF(types); i++) {
            form given;

            form_make(&given, table, ROWS, FEATURES, how, types[i], PGW_TYPE_INT32);
            ASSERT_OK(pgw_writer_push(writer, &given.batch, &test_error));
            form_free(&given);
            ck_assert_msg(finish() == wanted, "arrangement %d of type %d", how, types[i]);
        }
    }
    write_as_arrow(table);
    ck_assert_uint_eq(finish(), wanted);
    free(table);
}

START_TEST(empty_batches_change_nothing)
{
    const float values[] = {1, 2, 3};

    ASSERT_OK(WRITE(3, 1, values, .labels = values));
    uint64_t wanted = finish();

    for (int i = 0; i < 3; i++) {
        ASSERT_OK(WRITE(.features = i));
        ASSERT_OK(WRITE(1, 1, values + i, .labels = values + i));
    }
    ASSERT_OK(WRITE(.rows = 0));
    ck_assert_uint_eq(finish(), wanted);

    pgw_dataset *none;

    ASSERT_OK(WRITE(.features = 1));
    ASSERT_FAILS(pgw_writer_finish(writer, &none, &test_error), PGW_ERR_INPUT, "no rows");
    restart(NULL);
    ASSERT_OK(write_stream(STREAM(RECORD(0, FLOATS("x", 0))), NULL));
    ASSERT_FAILS(pgw_writer_finish(writer, &none, &test_error), PGW_ERR_INPUT, "no rows");
}

/* Writes two rows of two features, of which `value` is the last. */
static pgw_status write_value(int route, double value)
{
    const double values[] = {0, 1, 2, value};
    const float floats[] = {0, 1, 2, (float)value};

    if (route == 0)
        return WRITE(2, 2, .values = floats);
    if (route == 1)
        return WRITE(2, 2, values, .value_type = PGW_TYPE_FLOAT64);
    if (route == 2)
        return WRITE(2, 2, floats, ARRAY(uint64_t, 0, 2, 4),
                     .indices = ARRAY(uint32_t, 0, 1, 0, 1));
    if (route == 3)
        return WRITE(2, 2, ARRAY(float, 0, 2, 1, (float)value), ARRAY(uint64_t, 0, 2, 4),
                     ARRAY(uint32_t, 0, 1, 0, 1), .csc = true);
    return write_stream(
        STREAM(RECORD(2, FLOATS("a", 0, 2), COLUMN("b", "g", ARRAY(double, 1, value)))), NULL);
}

START_TEST(only_what_is_finite_as_float32_gets_in)
{
    static const double refused[] = {INFINITY, -INFINITY, 1e300};
    static const double taken[] = {FLT_MAX, -FLT_MAX, -0.0, 1e-45};

    for (size_t i = 0; i < LENGTH_OF(refused); i++) {
        ASSERT_FAILS(write_value(_i, refused[i]), PGW_ERR_INPUT,
                     _i < 4 ? "batch 0, row 1, feature 1" : "batch 0, row 1, column \"b\"");
        restart(NULL);
    }
    for (size_t i = 0; i < LENGTH_OF(taken); i++) {
        ASSERT_OK(write_value(_i, taken[i]));
        uint64_t found = finish();

        ASSERT_OK(write_value(0, taken[i] + 0.0));
        ck_assert_uint_eq(found, finish());
        ck_assert_uint_eq(pgw_dataset_info(dataset)->entries, 4);
    }
}

START_TEST(a_fault_far_into_a_batch_has_its_own_row)
{
    const size_t rows = 400000;
    float *zeros = calloc(rows, sizeof(float));

    ck_assert_ptr_nonnull(zeros);
    zeros[rows - 1] = _i ? NAN : INFINITY;
    ASSERT_OK(WRITE(.rows = 0));
    ASSERT_FAILS(WRITE(rows, 1, zeros, .labels = _i ? zeros : NULL), PGW_ERR_INPUT,
                 "batch 1, row 399999");
    free(zeros);
}

START_TEST(batches_may_reorder_their_columns_but_not_change_them)
{
    const float values[] = {1, 2, 4, 3};

    ASSERT_OK(WRITE(2, 2, ARRAY(float, 1, 2, 3, 4), .labels = values));
    uint64_t wanted = finish();

    ASSERT_OK(WRITE(1, 2, values, .labels = values, .names = NAMES("a", "b")));
    ASSERT_OK(WRITE(1, 2, values + 2, .labels = values + 1, .names = NAMES("b", "a")));
    ck_assert_uint_eq(finish(), wanted);
    ck_assert_pstr_eq(pgw_schema_name(pgw_dataset_info(dataset)->schema, 1), "b");

    const struct {
        pgw_batch batch;
        const char *message;
    } drifts[] = {
        {{1, 3, values, .labels = values}, "batch 1 has 3 features, not 2"},
        {{1, 2, .values = values}, "batch 1"},
        {{1, 2, values, .labels = values, .weights = values}, "batch 1"},
        {{1, 2, values, FIELDS(FIELD("label", float, 1, 2))}, "batch 1: the field \"label\" has 2"},
    };

    for (size_t i = 0; i < LENGTH_OF(drifts); i++) {
        restart(NULL);
        ASSERT_OK(WRITE(1, 2, values, .labels = values));
        ASSERT_FAILS(pgw_writer_push(writer, &drifts[i].batch, &test_error), PGW_ERR_INPUT,
                     drifts[i].message);
    }
}

START_TEST(a_group_may_be_split_over_batches)
{
    float *table = random_table(25, 1, 1, 4);

    ASSERT_OK(WRITE(25, 1, table,
                    FIELDS(FIELD("group", uint32_t, 20, 5), FIELD("group_weight", float, 2, 3))));
    uint64_t wanted = finish();

    ASSERT_OK(
        WRITE(8, 1, table, FIELDS(FIELD("group", uint32_t, 20), FIELD("group_weight", float, 2))));
    ASSERT_OK(WRITE(17, 1, table + 8,
                    FIELDS(FIELD("group", uint32_t, 5), FIELD("group_weight", float, 3))));
    ck_assert_uint_eq(finish(), wanted);
    ck_assert_uint_eq(pgw_dataset_info(dataset)->groups, 2);
    free(table);
}

START_TEST(categories_follow_their_sorted_names_or_the_schema)
{
    column dictionary = TEXT("", "cb", 0, 1, 2);

    dictionary.length = 2;
    ASSERT_OK(write_stream(STREAM(RECORD(2, COLUMN("x", "C", "\0\1", .dictionary = &dictionary),
                                         TEXT("y", "yesno", 0, 3, 5))),
                           "y"));
    ASSERT_OK(write_stream(STREAM(RECORD(1, TEXT("y", "no", 0, 2), TEXT("x", "a", 0, 1))), "y"));
    uint64_t found = finish();
    pgw_schema *schema = pgw_schema_retain(pgw_dataset_info(dataset)->schema);

    ck_assert_pstr_eq(pgw_schema_category(schema, 0, 0), "a");
    ck_assert_pstr_eq(pgw_schema_category(schema, PGW_LABEL, 1), "yes");
    restart(schema);
    ASSERT_OK(WRITE(3, 1, ARRAY(float, 2, 1, 0), .labels = ARRAY(float, 1, 0, 0)));
    ck_assert_uint_eq(finish(), found);

    restart(schema);
    ASSERT_OK(write_stream(
        STREAM(RECORD(2, TEXT("x", "newc", 0, 3, 4), TEXT("y", "nono", 0, 2, 4))), NULL));
    found = finish();
    restart(schema);
    ASSERT_OK(WRITE(2, 1, ARRAY(float, NAN, 2), .labels = ARRAY(float, 0, 0)));
    ck_assert_uint_eq(finish(), found);
    pgw_schema_release(schema);
}

START_TEST(a_stream_is_released_whatever_goes_wrong)
{
    producer *source = STREAM(RECORD(2, FLOATS("x", 1, 2), FLOATS("y", 1, NAN)));

    ASSERT_FAILS(write_stream(source, "y"), PGW_ERR_INPUT, "batch 0, row 1");
    ck_assert_int_ne(write_stream(source, NULL), PGW_OK);
    restart(NULL);
    ASSERT_OK(WRITE(1, 2, .values = ARRAY(float, 1, 2)));
    ck_assert_int_ne(write_stream(source, NULL), PGW_OK);
}

static pgw_status next_colours(void *passes, pgw_writer *into, bool *more, pgw_error *error)
{
    producer *source =
        STREAM(RECORD(2, TEXT("x", "rg", 0, 1, 2)), RECORD(3, TEXT("x", "brg", 0, 1, 2, 3)));
    struct ArrowArrayStream stream = stream_of(source);

    ++*(int *)passes;
    *more = false;
    return pgw_writer_push_arrow(into, &stream, NULL, error);
}

static pgw_status reset_nothing(void *context, pgw_error *error)
{
    (void)context, (void)error;
    return PGW_OK;
}

/* With a schema that leaves the categories open; replayed; and in one pass by a reference. */
START_TEST(a_streams_categories_get_their_codes_by_every_way)
{
    pgw_build_options options = {.page_rows = 2, .no_raw = _i > 0};
    uint32_t bins[] = {2, 1, 0, 2, 1};
    const pgw_page *page;
    pgw_schema *schema;
    pgw_iter *iter;
    int passes = 0;

    ASSERT_OK(pgw_schema_create(engine, 1, &schema, &test_error));
    ASSERT_OK(pgw_schema_set_categorical(schema, 0, 0, &test_error));
    options.schema = _i == 0 ? schema : NULL;
    if (_i == 2) {
        ASSERT_OK(write_stream(STREAM(RECORD(2, TEXT("x", "rg", 0, 1, 2))), NULL));
        finish();
        options.reference = dataset;
        memcpy(bins, ARRAY(uint32_t, 1, 0, PGW_NONE, 1, 0), sizeof bins);
    }
    pgw_writer_close(writer);
    ASSERT_OK(pgw_writer_open(engine, NULL, &options, &writer, &test_error));
    ASSERT_OK(pgw_writer_pull(writer, next_colours, reset_nothing, &passes, &test_error));
    finish();
    ck_assert_int_eq(passes, _i == 1 ? 2 : 1);
    ck_assert_uint_eq(pgw_schema_categories(schema, 0), 0);
    ASSERT_OK(
        pgw_iter_open(dataset, &(pgw_iter_options){.kind = PGW_KIND_GHIST}, &iter, &test_error));
    for (uint32_t row = 0; row < LENGTH_OF(bins); row++) {
        if (row % 2 == 0)
            ASSERT_OK(pgw_iter_next(iter, &page, &test_error));
        ck_assert_uint_eq(pgw_page_bin(page, row % 2, 0), bins[row]);
    }
    pgw_iter_close(iter);
    pgw_schema_release(schema);
}

void test_suite(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, one_table_has_the_same_cuts_and_bins_by_every_route, 0, 3);
    tcase_add_test(tests, empty_batches_change_nothing);
    tcase_add_loop_test(tests, only_what_is_finite_as_float32_gets_in, 0, 5);
    tcase_add_loop_test(tests, a_fault_far_into_a_batch_has_its_own_row, 0, 2);
    tcase_add_test(tests, batches_may_reorder_their_columns_but_not_change_them);
    tcase_add_test(tests, a_group_may_be_split_over_batches);
    tcase_add_test(tests, categories_follow_their_sorted_names_or_the_schema);
    tcase_add_loop_test(tests, a_streams_categories_get_their_codes_by_every_way, 0, 3);
    tcase_add_test(tests, a_stream_is_released_whatever_goes_wrong);
}
