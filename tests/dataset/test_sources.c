/* The three ways to build give one answer, and a source that misbehaves gives an error. */
#include "dataset/fixture.h"

#include <float.h>
#include <math.h>
#include <unistd.h>

typedef enum fault {
    NO_FAULT,
    CHANGES_A_VALUE,
    CHANGES_A_LABEL,
    SWAPS_BATCHES,
    DROPS_A_ROW,
    DROPS_A_PAGE,
    ADDS_ROWS,
    FAULTS,
} fault;

enum {
    BATCH_ROWS = 700,
    PAGE_ROWS = 1000
};

typedef struct source {
    table *data;
    bool csr;
    fault fault; /* from this pass on: */
    int faulty_pass;
    uint64_t failing_batch; /* unless 0 */
    int passes;
    uint64_t batch;
} source;

static pgw_status next_batch(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    source *self = context;
    table part = *self->data;

    self->passes += self->batch == 0;

    fault now = self->passes >= self->faulty_pass ? self->fault : NO_FAULT;
    uint64_t rows = part.rows - (now == DROPS_A_ROW) - (now == DROPS_A_PAGE ? PAGE_ROWS : 0);
    uint64_t number = self->batch++;
    uint64_t first = (now == SWAPS_BATCHES && number < 2 ? 1 - number : number) * BATCH_ROWS;

    if (number == self->failing_batch && number > 0)
        return PGW_FAIL(error, PGW_ERR_IO, "the tape has snapped");
    *more = first < rows;
    if (!*more && now != ADDS_ROWS)
        return PGW_OK;
    first = *more ? first : 0;
    part.rows = MIN(BATCH_ROWS, rows - first);
    part.values += first * part.features;
    part.labels += first;
    part.weights = part.weights ? part.weights + first : NULL;
    if (now == CHANGES_A_VALUE || now == CHANGES_A_LABEL)
        *(now == CHANGES_A_VALUE ? part.values : part.labels) = 12345;
    return push_table(writer, &part, (recipe){.csr = self->csr, .empty_batches = true});
}

static pgw_status reset(void *context, pgw_error *error)
{
    (void)error;
    ((source *)context)->batch = 0;
    return PGW_OK;
}

static pgw_status try_pull(pgw_engine *engine, source *from, bool replayable, recipe how,
                           pgw_dataset **dataset)
{
    pgw_writer *writer;

    *dataset = NULL;
    how.options.page_rows = PAGE_ROWS;
    PGW_TRY(pgw_writer_open(engine, how.path, &how.options, &writer, &test_error));

    pgw_status status =
        pgw_writer_pull(writer, next_batch, replayable ? reset : NULL, from, &test_error);

    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, &test_error);
    pgw_writer_close(writer);
    return status;
}

static uint64_t fingerprint_of(const pgw_dataset *dataset)
{
    return pgw_dataset_info(dataset)->cuts->fingerprint;
}

START_TEST(every_way_gives_the_same_cuts_and_bins)
{
    const struct {
        pgw_build_options options;
        bool replayable;
        int passes_max;
    } ways[] = {
        {{0}, true, 1},
        {{.no_raw = true}, false, 1},
        {{.no_raw = true}, true, 5},
        {{.no_raw = true, .kind = PGW_KIND_ELLPACK}, true, 5},
        {{.in_memory = true}, false, 1},
        {{.in_memory = true, .no_raw = true}, true, 5},
    };
    table data = table_mixed(20011, 10, _i == 2 ? 0.9 : 0.1);
    pgw_engine *engine = test_engine(32 * MIB);

    if (_i == 1)
        table_weigh(&data);

    pgw_dataset *expected = build(engine, &data, (recipe){0});

    for (size_t way = 0; way < LENGTH_OF(ways); way++) {
        pgw_build_options options = ways[way].options;
        recipe how = {.path = options.in_memory ? NULL : "cache", .options = options};
        source from = {&data, .csr = _i == 2};
        uint64_t written = stats_of(engine).bytes_written;
        pgw_dataset *dataset;

        ASSERT_OK(try_pull(engine, &from, ways[way].replayable, how, &dataset));
        written = stats_of(engine).bytes_written - written;

        const pgw_info *info = pgw_dataset_info(dataset);
        const uint64_t *bytes = info->disk_bytes;

        ck_assert_uint_eq(fingerprint_of(dataset), fingerprint_of(expected));
        ck_assert_int_le(from.passes, ways[way].passes_max);
        ck_assert(options.no_raw == (info->memory_bytes[PGW_KIND_SPARSE] == 0));
        ck_assert_uint_gt(info->memory_bytes[options.kind ? options.kind : PGW_KIND_GHIST], 0);
        if (options.in_memory)
            ck_assert_uint_eq(written, 0);
        if (options.no_raw && ways[way].replayable)
            ck_assert_uint_eq(written, bytes[PGW_KIND_GHIST] + bytes[PGW_KIND_ELLPACK] +
                                           bytes[PGW_KIND_METADATA]);
        check_dataset(dataset, &data);
        pgw_dataset_close(dataset);
        if (how.path) {
            dataset = open_cache(engine, "cache");
            check_dataset(dataset, &data);
            pgw_dataset_close(dataset);
        }
    }
    pgw_dataset_close(expected);
    test_engine_close(engine);
    table_free(&data);
}

START_TEST(a_pass_that_differs_is_noticed)
{
    for (int pass = 2; pass <= 3; pass++) {
        table data = table_noise(5000, 4, 0.1);
        pgw_engine *engine = test_engine(16 * MIB);
        source from = {&data, .fault = _i, .faulty_pass = pass};
        pgw_dataset *dataset;

        ASSERT_FAILS(
            try_pull(engine, &from, true, (recipe){"cache", .options = {.no_raw = true}}, &dataset),
            PGW_ERR_INPUT, "differs from its first pass");
        ck_assert_int_eq(from.passes, pass);
        ck_assert_int_ne(access("cache", F_OK), 0);
        test_engine_close(engine);
        table_free(&data);
    }
}

static pgw_status ignore_a_failure(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    pgw_dataset *dataset;

    (void)context, (void)error;
    ck_assert_int_eq(pgw_writer_finish(writer, &dataset, NULL), PGW_ERR_ARGUMENT);
    ck_assert_int_eq(
        pgw_writer_push(writer, &(pgw_batch){1, 1, .values = &(float){INFINITY}}, NULL),
        PGW_ERR_INPUT);
    *more = true;
    return PGW_OK;
}

START_TEST(a_failing_source_is_reported_as_itself)
{
    table data = table_noise(5000, 4, 0);
    pgw_engine *engine = test_engine(16 * MIB);
    source from = {&data, .failing_batch = 3};
    pgw_dataset *dataset;
    pgw_writer *writer;

    ASSERT_FAILS(try_pull(engine, &from, true, (recipe){.path = "cache"}, &dataset), PGW_ERR_IO,
                 "the tape has snapped");
    ck_assert_int_ne(access("cache", F_OK), 0);

    from = (source){.data = &(table){0}};
    ASSERT_FAILS(try_pull(engine, &from, true, (recipe){.path = "cache"}, &dataset), PGW_ERR_INPUT,
                 "no rows");

    ASSERT_OK(pgw_writer_open(engine, "cache", NULL, &writer, &test_error));
    ASSERT_FAILS(pgw_writer_pull(writer, ignore_a_failure, NULL, NULL, &test_error), PGW_ERR_INPUT,
                 "batch 0, row 0, feature 0");
    ck_assert_int_ne(access("cache", F_OK), 0);
    pgw_writer_close(writer);
    test_engine_close(engine);
    table_free(&data);
}

/* The reference holds Ellpack pages alone, or only its cuts' arrays are given. */
START_TEST(known_cuts_bin_in_one_pass)
{
    table train = table_mixed(3000, 9, 0.1);
    table valid = table_mixed(4100, 9, 0.3);
    table narrow = table_noise(10, 8, 0);
    pgw_engine *engine = test_engine(32 * MIB);
    pgw_dataset *reference =
        build(engine, &train, (recipe){.options = {15, .kind = PGW_KIND_ELLPACK, .no_raw = true}});
    recipe how = {"cache", .options = {.no_raw = true}};
    source from = {.data = &valid};
    uint64_t written = stats_of(engine).bytes_written;
    pgw_dataset *dataset;

    if (_i)
        how.options.cuts = pgw_dataset_info(reference)->cuts;
    else
        how.options.reference = reference;
    ASSERT_OK(try_pull(engine, &from, true, how, &dataset));

    const uint64_t *bytes = pgw_dataset_info(dataset)->disk_bytes;

    ck_assert_int_eq(from.passes, 1);
    ck_assert_uint_eq(stats_of(engine).bytes_written - written,
                      bytes[PGW_KIND_GHIST] + bytes[PGW_KIND_METADATA]);
    pgw_dataset_close(dataset);
    ASSERT_FAILS(try_build(engine, &narrow, how, &dataset), PGW_ERR_INPUT, "8 features");

    dataset = open_cache(engine, "cache");
    ck_assert_uint_eq(fingerprint_of(dataset), fingerprint_of(reference));
    ck_assert_uint_eq(pgw_dataset_info(dataset)->cuts->max_bin, 15);
    check_dataset(dataset, &valid);
    pgw_dataset_close(dataset);
    pgw_dataset_close(reference);
    test_engine_close(engine);
    table_free(&train);
    table_free(&valid);
    table_free(&narrow);
}

START_TEST(the_callers_cuts_are_checked_and_used_as_xgboost_writes_them)
{
    /* A sentinel ends the numeric feature; the categorical one lists its codes. */
    float edges[] = {2, 3, 6.00001F, 0, 1, 2};
    pgw_cuts cuts = {2, .offsets = (uint32_t[]){0, 3, 6}, .values = edges};
    table data = {4, 2, (float[]){-5, 0, 2, 2, 2.5F, 7, 100, NAN}, (float[4]){0}, NULL};
    const uint32_t bins[] = {0, 0, 1, 2, 1, PGW_NONE, 2, PGW_NONE};
    pgw_engine *engine = test_engine(16 * MIB);
    pgw_dataset *dataset;
    pgw_schema *schema;

    ASSERT_OK(pgw_schema_create(engine, 2, &schema, &test_error));
    ASSERT_OK(pgw_schema_set_categorical(schema, 1, 0, &test_error));

    recipe how = {"cache", .options = {.schema = schema, .cuts = &cuts}};

    pgw_dataset_close(build(engine, &data, how));
    dataset = open_cache(engine, "cache");

    pgw_iter *iter = open_iter(dataset, (pgw_iter_options){.kind = PGW_KIND_GHIST});
    const pgw_page *page = next_page(iter);

    for (uint32_t i = 0; i < LENGTH_OF(bins); i++)
        ck_assert_uint_eq(pgw_page_bin(page, i / 2, i % 2), bins[i]);
    pgw_iter_close(iter);
    pgw_dataset_close(dataset);

    for (size_t i = 0; i < 3; i++) {
        edges[0] = (float[]){3, NAN, -FLT_MAX}[i];
        ASSERT_FAILS(try_build(engine, &data, how, &dataset), PGW_ERR_ARGUMENT,
                     "cuts of feature 0");
    }
    cuts.offsets = (uint32_t[]){0, 3, 3};
    ASSERT_FAILS(try_build(engine, &data, how, &dataset), PGW_ERR_ARGUMENT, "offsets");
    pgw_schema_release(schema);
    test_engine_close(engine);
}

START_TEST(a_dataset_in_memory_needs_no_directory_and_keeps_the_budget)
{
    table data = table_noise(60000, 20, 0);
    table large = table_noise(300000, 20, 0);
    pgw_engine_options options = {24 * MIB, 2, .scratch_dir = "absent"};
    recipe how = {.options = {.in_memory = true}};
    pgw_iter_options walk = {PGW_KIND_ELLPACK, .transient = true, .writes[0] = true};
    pgw_dataset *dataset;
    pgw_engine *engine;
    void *memory;

    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    ASSERT_FAILS(try_build(engine, &large, how, &dataset), PGW_ERR_BUDGET, "held in memory");
    dataset = build(engine, &data, how);
    ASSERT_OK(pgw_state_create(dataset, 4, &walk.states[0], &test_error));

    pgw_iter *iter = open_iter(dataset, walk);

    for (const pgw_page *page; (page = next_page(iter));)
        *(uint64_t *)page->states[0] = page->index + 1;
    ASSERT_OK(pgw_alloc(engine, &memory, pgw_available(engine) - MIB, 1, "the rest", &test_error));
    for (const pgw_page *page; (page = next_page(iter));)
        ck_assert_uint_eq(*(uint64_t *)page->states[0], page->index + 1);
    ASSERT_OK(pgw_dataset_verify(dataset, &test_error));
    check_dataset(dataset, &data);
    ck_assert_uint_eq(stats_of(engine).bytes_read + stats_of(engine).bytes_written, 0);
    ck_assert_uint_le(stats_of(engine).peak_bytes, options.memory_bytes);
    pgw_free(memory);
    pgw_iter_close(iter);
    pgw_state_close(walk.states[0]);
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    table_free(&data);
    table_free(&large);
}

void test_suite(TCase *tests)
{
    tcase_add_loop_test(tests, every_way_gives_the_same_cuts_and_bins, 0, 3);
    tcase_add_loop_test(tests, a_pass_that_differs_is_noticed, NO_FAULT + 1, FAULTS);
    tcase_add_test(tests, a_failing_source_is_reported_as_itself);
    tcase_add_loop_test(tests, known_cuts_bin_in_one_pass, 0, 2);
    tcase_add_test(tests, the_callers_cuts_are_checked_and_used_as_xgboost_writes_them);
    tcase_add_test(tests, a_dataset_in_memory_needs_no_directory_and_keeps_the_budget);
}
