/* Caches that ranks build from their own batches and streams, against those of one process. */
#include "ranks/portrait.h"
#include "ranks/suites.h"

#include "input/arrays/producer.h"

#include <unistd.h>

#define BUDGET (32 * MIB)

typedef struct long_case {
    float_table table;
    portrait whole;
} long_case;

/* The sketch has room for all columns on the first ranks, and not on the last. */
static void push_part(const test_rank *self)
{
    static const uint32_t starts[] = {0, 0, 3000, 17000};
    const long_case *given = self->context;
    pgw_engine *engine = test_rank_engine(self, self->rank < 2 ? 64 * MIB : 16 * MIB);

    check_share(build_floats(engine, &given->table, starts[self->rank], starts[self->rank + 1]),
                &given->whole);
    test_engine_close(engine);
}

START_TEST(counts_add_up_whatever_the_budgets)
{
    pgw_engine *engine = test_engine(64 * MIB);
    long_case given = {.table = make_floats(17000, _i ? 4 : 48, _i)};
    pgw_dataset *dataset = build_floats(engine, &given.table, 0, given.table.rows);

    given.whole = take_portrait(dataset);
    pgw_dataset_close(dataset);
    test_run_ranks(3, push_part, &given);
    free_portrait(&given.whole);
    free_floats(&given.table);
    test_engine_close(engine);
}

/* Three parts, which one process pushes in turn, and four ranks one each or none. */
typedef struct parts {
    pgw_status (*push)(pgw_writer *writer, uint32_t part, bool alone, pgw_error *error);
    bool categorical; /* feature 0 */
    bool replayed;
    portrait whole;

    uint32_t begin;
    uint32_t next;
    uint32_t end;
} parts;

/* Only ranks may differ in width. The groups are given by size, and the last part has weights. */
static pgw_status push_sparse(pgw_writer *writer, uint32_t part, bool alone, pgw_error *error)
{
    pgw_field fields[] = {{"group", ARRAY(uint32_t, 1, 2), .count = 2},
                          {"feature_weights", ARRAY(float, 1, 2, 3, 4), .count = 4}};
    pgw_batch batch = {.rows = 3,
                       .features = alone ? 4 : 2 + part,
                       .values = ARRAY(float, 1, (float)part, 2),
                       .offsets = ARRAY(uint64_t, 0, 1, 2, 3),
                       .indices = ARRAY(uint32_t, 0, 1, 1 + part),
                       .labels = ARRAY(float, 0, 1, (float)part),
                       .fields = fields,
                       .field_count = 1 + (part == 2)};

    return pgw_writer_push(writer, &batch, error);
}

static pgw_status push_codes(pgw_writer *writer, uint32_t part, bool alone, pgw_error *error)
{
    pgw_batch batch = {.rows = 2,
                       .features = 2,
                       .values = ARRAY(float, (float)(part * 5 % 6), 0.5F, 1, (float)part),
                       .names = ARRAY(const char *, "code", "x")};

    (void)alone;
    return pgw_writer_push(writer, &batch, error);
}

static pgw_status push_stream(pgw_writer *writer, uint32_t part, bool alone, pgw_error *error)
{
    const char *towns = "RomeOsloBernApia" + 4 * part;
    producer *source = STREAM(RECORD(2, TEXT("town", towns, 0, 4, 8), TEXT("y", towns, 0, 1, 2),
                                     FLOATS("x", 1, (float)part)));
    struct ArrowArrayStream stream = stream_of(source);
    pgw_arrow_options options = {.labels = ARRAY(const char *, "y", NULL)};

    (void)alone;
    return pgw_writer_push_arrow(writer, &stream, &options, error);
}

static pgw_status next_part(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    parts *self = context;

    *more = self->next < self->end;
    return *more ? self->push(writer, self->next++, self->end - self->begin == 3, error) : PGW_OK;
}

static pgw_status rewind_parts(void *context, pgw_error *error)
{
    (void)error;
    ((parts *)context)->next = ((parts *)context)->begin;
    return PGW_OK;
}

static pgw_dataset *pull_parts(pgw_engine *engine, parts source, uint32_t begin, uint32_t end)
{
    pgw_schema *schema = NULL;
    pgw_dataset *dataset;
    pgw_writer *writer;

    if (source.categorical) {
        ASSERT_OK(pgw_schema_create(engine, 2, &schema, &test_error));
        ASSERT_OK(pgw_schema_set_categorical(schema, 0, 0, &test_error));
    }

    pgw_build_options options = {.schema = schema, .no_raw = source.replayed};

    source.begin = source.next = begin;
    source.end = end;
    ASSERT_OK(pgw_writer_open(engine, NULL, &options, &writer, &test_error));
    ASSERT_OK(pgw_writer_pull(writer, next_part, rewind_parts, &source, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    pgw_schema_release(schema);
    return dataset;
}

static void pull_own_part(const test_rank *self)
{
    const parts *given = self->context;
    pgw_engine *engine = test_rank_engine(self, BUDGET);

    check_share(pull_parts(engine, *given, self->rank - (self->rank > 0), self->rank),
                &given->whole);
    test_engine_close(engine);
}

START_TEST(ranks_agree_on_widths_names_and_groups)
{
    parts kinds[] = {
        {.push = push_sparse}, {.push = push_codes, .categorical = true}, {.push = push_stream}};
    parts given = kinds[_i / 2];
    pgw_engine *engine = test_engine(BUDGET);

    given.replayed = _i % 2;

    pgw_dataset *dataset = pull_parts(engine, given, 0, 3);

    given.whole = take_portrait(dataset);
    pgw_dataset_close(dataset);
    test_run_ranks(4, pull_own_part, &given);
    free_portrait(&given.whole);
    test_engine_close(engine);
}

static void expect_refusal(pgw_engine *engine, pgw_batch batch, const char *message)
{
    pgw_dataset *dataset;
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_open(engine, NULL, NULL, &writer, &test_error));
    ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    ASSERT_FAILS(pgw_writer_finish(writer, &dataset, &test_error), PGW_ERR_INPUT, message);
    pgw_writer_close(writer);
}

static void push_unlike_batches(const test_rank *self)
{
    pgw_engine *engine = test_rank_engine(self, BUDGET);
    const float values[] = {1, 2};
    pgw_batch plain = {.rows = 1, .features = 1, .values = values};
    pgw_batch wider = plain;
    pgw_batch labelled = plain;
    pgw_batch named = plain;
    pgw_status status = PGW_OK;
    pgw_writer *writer;

    wider.features += self->rank;
    labelled.labels = self->rank ? values : NULL;
    named.names = ARRAY(const char *, self->rank ? "b" : "a");
    expect_refusal(engine, wider, "rank 1: its rows have 2 features, but those of rank 0 have 1");
    expect_refusal(engine, labelled, "rank 1: its rows have 1 of the field \"label\"");
    expect_refusal(engine, named, "rank 1: its columns differ from those of rank 0");

    /* Rank 0 would push for ever. */
    ASSERT_OK(pgw_writer_open(engine, NULL, NULL, &writer, &test_error));
    for (; self->rank == 0 && status == PGW_OK; usleep(1000))
        status = pgw_writer_push(writer, &plain, &test_error);
    if (self->rank == 0)
        ASSERT_FAILS(status, PGW_ERR_CANCELLED, "rank 1: its writer was closed");
    pgw_writer_close(writer);
    test_engine_close(engine);
}

START_TEST(batches_that_do_not_fit_together_are_refused)
{
    test_run_ranks(2, push_unlike_batches, NULL);
}

void add_batch_tests(TCase *tests)
{
    tcase_add_loop_test(tests, counts_add_up_whatever_the_budgets, 0, 2);
    tcase_add_loop_test(tests, ranks_agree_on_widths_names_and_groups, 0, 6);
    tcase_add_test(tests, batches_that_do_not_fit_together_are_refused);
}
