/* A trace agrees with the counters, and the budgets and sizes that `info` shows are the real ones.
 */
#include "boost/fixtures.h"
#include "device/device.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct span {
    const char *name;
    int64_t thread; /* 0 for one on a track of its own */
    int64_t start_ns;
    int64_t end_ns;
    json_t *arguments;
} span;

static json_t *document;
static span *spans;
static size_t span_count;

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int64_t integer_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static int64_t ns_of(const json_t *event, const char *key)
{
    return llround(1000 * json_number_value(json_object_get(event, key)));
}

static void load_trace(void)
{
    json_error_t fault;

    json_decref(document);
    document = json_load_file("trace.json", JSON_REJECT_DUPLICATES, &fault);
    ck_assert_msg(document, "%s", fault.text);

    json_t *events = json_object_get(document, "traceEvents");

    free(spans);
    spans = calloc(json_array_size(events), sizeof *spans);
    span_count = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        span found = {text_of(event, "name"), integer_of(event, "tid"), ns_of(event, "ts"),
                      ns_of(event, "ts") + ns_of(event, "dur"), json_object_get(event, "args")};
        char phase = text_of(event, "ph")[0];

        ASSERT(strchr("XbCM", phase), "event %zu has the phase %c", i, phase);
        if (phase == 'b') {
            json_t *end = json_array_get(events, ++i);

            ASSERT(end && strcmp(text_of(end, "ph"), "e") == 0 &&
                       json_equal(json_object_get(end, "id2"), json_object_get(event, "id2")),
                   "event %zu has no end", i);
            found.thread = 0;
            found.end_ns = ns_of(end, "ts");
        }
        ASSERT(found.end_ns >= found.start_ns, "event %zu ends before it starts", i);
        if (phase == 'X' || phase == 'b')
            spans[span_count++] = found;
    }
}

typedef struct total {
    uint64_t count;
    uint64_t bytes;
    uint64_t ns;
} total;

static total total_of(const char *name)
{
    total sum = {0};

    for (const span *at = spans; at < spans + span_count; at++) {
        if (strcmp(at->name, name) != 0)
            continue;
        sum.count++;
        sum.bytes += (uint64_t)integer_of(at->arguments, "bytes");
        sum.ns += (uint64_t)(at->end_ns - at->start_ns);
        ASSERT(!json_object_get(at->arguments, "untimed"), "a %s is untimed", name);
    }
    return sum;
}

static void assert_threads_nest(void)
{
    for (const span *outer = spans; outer < spans + span_count; outer++)
        for (const span *inner = spans; outer->thread && inner < spans + span_count; inner++)
            ASSERT(inner->thread != outer->thread || inner->start_ns <= outer->start_ns ||
                       inner->start_ns >= outer->end_ns || inner->end_ns <= outer->end_ns,
                   "a %s outlasts the %s in which it starts", inner->name, outer->name);
}

static void assert_each_within(const char *name, const char *outer_name)
{
    ck_assert_msg(total_of(name).count > 0, "there is no %s", name);
    for (const span *inner = spans; inner < spans + span_count; inner++) {
        bool within = strcmp(inner->name, name) != 0;

        for (const span *outer = spans; !within && outer < spans + span_count; outer++)
            within = outer->start_ns <= inner->start_ns && inner->end_ns <= outer->end_ns &&
                     strcmp(outer->name, outer_name) == 0;
        ASSERT(within, "a %s is in no %s", name, outer_name);
    }
}

static void write_table(test_objective objective, uint32_t rows, uint32_t features, pgw_kind kind)
{
    matrix data = mixed_data(rows, features, objective, false, 1);
    pgw_engine *engine = test_engine(PLENTY);

    pgw_dataset_close(matrix_build(&data, engine, "cache",
                                   (pgw_build_options){.page_rows = 1000, .kind = kind}, 0));
    test_engine_close(engine);
    matrix_free(&data);
}

static pgw_engine *open_engine(pgw_engine_options machine)
{
    pgw_engine *engine;

    machine.threads = 2;
    machine.scratch_dir = ".";
    ASSERT_OK(pgw_engine_open(&machine, &engine, &test_error));
    return engine;
}

static bool has_io(pgw_io io)
{
    pgw_engine *engine;
    pgw_status status = pgw_engine_open(&(pgw_engine_options){.io = io}, &engine, NULL);

    pgw_engine_close(engine);
    return status == PGW_OK;
}

/* What came of training on "cache". */
typedef struct run {
    pgw_status status;
    pgw_stats stats;
    uint64_t passes;
    pgw_stats after_first_round;
    pgw_engine *engine;
} run;

static void note_round(void *context, const pgw_round *round)
{
    run *self = context;

    self->passes += round->passes;
    if (round->index == 0)
        pgw_engine_stats(self->engine, &self->after_first_round);
}

static run train(pgw_train_options options, pgw_engine_options machine)
{
    run self = {.engine = open_engine(machine)};
    pgw_dataset *dataset;
    pgw_model *model;

    options.on_round = note_round;
    options.context = &self;
    ASSERT_OK(pgw_dataset_open(self.engine, "cache", &dataset, &test_error));
    self.status = pgw_train(dataset, &options, &model, &test_error);
    pgw_model_close(model);
    pgw_dataset_close(dataset);
    pgw_engine_stats(self.engine, &self.stats);
    test_engine_close(self.engine);
    return self;
}

static const pgw_engine_options machines[] = {
    {.io = PGW_IO_THREADS},
    {.io = PGW_IO_URING},
    {.io = PGW_IO_THREADS, .device = PGW_DEVICE_CUDA},
};

static pgw_kind kind_for(pgw_engine_options machine)
{
    return machine.device ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;
}

START_TEST(events_agree_with_the_counters_and_nest)
{
    pgw_engine_options machine = machines[_i];
    pgw_train_options options = options_for(PGW_SOFTPROB, 2, 2);

    if (!has_io(machine.io)) {
        test_skip("io_uring");
        return;
    }
    write_table(PGW_SOFTPROB, machine.device ? 10000 : 30000, 40, kind_for(machine));
    machine.memory_bytes = 3 * MIB;
    machine.device_memory_bytes = machine.device ? 640 * KIB : 0;
    machine.trace_path = "trace.json";

    run done = train(options, machine);

    ASSERT_OK(done.status);
    load_trace();
    ck_assert_uint_gt(done.stats.bytes_read, 0);
    ck_assert_uint_eq(total_of("read").bytes, done.stats.bytes_read);
    ck_assert_uint_eq(total_of("write").bytes, done.stats.bytes_written);
    ck_assert_uint_eq(total_of("stall").ns, done.stats.stall_ns);
    ck_assert_uint_eq(total_of("copy to device").bytes, done.stats.bytes_to_device);
    ck_assert_uint_eq(total_of("copy from device").bytes, done.stats.bytes_from_device);
    ck_assert_uint_ge(total_of("decode").count, done.stats.fetches[kind_for(machine)]);
    ck_assert_uint_le(total_of("decode").count, total_of("read").count);
    /* One more studies the labels. */
    ck_assert_uint_eq(total_of("pass").count, done.passes + 1);
    assert_threads_nest();
    assert_each_within("compute", "pass");
    ck_assert_uint_eq(total_of("round").count, options.rounds);
    assert_each_within("split search", "round");
    if (machine.device) {
        ck_assert_uint_gt(done.stats.bytes_to_device, done.after_first_round.bytes_to_device);
        ck_assert_uint_gt(total_of("device histograms").ns, 0);
        ck_assert_uint_ge(total_of("device compute").ns, total_of("device histograms").ns);
    } else {
        ck_assert_uint_gt(done.stats.bytes_read, done.after_first_round.bytes_read);
        assert_each_within("histograms", "compute");
    }
}
END_TEST

static pgw_budgets budgets_of(pgw_train_options options, pgw_engine_options machine)
{
    pgw_engine *engine = open_engine(machine);
    pgw_dataset *dataset;
    pgw_budgets budgets;
    pgw_stats stats;

    ASSERT_OK(pgw_dataset_open(engine, "cache", &dataset, &test_error));
    ASSERT_OK(pgw_train_budgets(dataset, &options, &budgets, &test_error));
    pgw_dataset_close(dataset);
    pgw_engine_stats(engine, &stats);
    ck_assert_uint_eq(stats.bytes_read, 0);
    test_engine_close(engine);
    return budgets;
}

START_TEST(training_is_refused_below_the_least_and_reads_once_when_resident)
{
    test_objective objective = _i == 1 ? PGW_SOFTPROB : PGW_LOGISTIC;
    pgw_train_options options = options_for(objective, 2, _i == 2 ? 2 : 4);
    pgw_engine_options machine = {1 * MIB, .device = _i == 2 ? PGW_DEVICE_CUDA : PGW_DEVICE_CPU};

    options.subsample = _i == 1 ? 0.2 : 1;
    write_table(objective, machine.device ? 6000 : 30000, 40, kind_for(machine));

    pgw_budgets budgets = budgets_of(options, machine);

    machine.memory_bytes = budgets.least_bytes - 1;
    machine.device_memory_bytes = budgets.device_least_bytes;
    ASSERT_FAILS(train(options, machine).status, PGW_ERR_BUDGET, "a memory budget");
    machine.memory_bytes++;

    run least = train(options, machine);

    ASSERT_OK(least.status);
    if (machine.device) {
        machine.device_memory_bytes--;
        ASSERT_FAILS(train(options, machine).status, PGW_ERR_BUDGET, "device");
    } else {
        ck_assert_uint_gt(least.stats.bytes_read, least.after_first_round.bytes_read);
    }
    machine.memory_bytes = budgets.resident_bytes;
    machine.device_memory_bytes = budgets.device_resident_bytes;

    run resident = train(options, machine);

    ASSERT_OK(resident.status);
    ck_assert_uint_eq(resident.stats.bytes_read, resident.after_first_round.bytes_read);
    ck_assert_uint_eq(resident.stats.bytes_to_device, resident.after_first_round.bytes_to_device);
    ck_assert_uint_eq(resident.stats.bytes_written + resident.stats.bytes_from_device, 0);
    /* Nor is it a figure far above the need. */
    if (machine.device)
        ck_assert_uint_gt(resident.stats.device_peak_bytes, budgets.device_resident_bytes * 2 / 5);
    else
        ck_assert_uint_gt(resident.stats.peak_bytes, budgets.resident_bytes * 2 / 3);
}
END_TEST

START_TEST(a_callers_spans_keep_their_text)
{
    const char *name = "\"a\\b\"\n";
    pgw_engine *engine = open_engine((pgw_engine_options){.trace_path = "trace.json"});

    load_trace();
    for (int64_t i = 0; i < 3000; i++) {
        PGW_TRACE_SCOPE(engine, name, i);
    }
    /* They outgrow the buffer, and the file is whole before any flush. */
    load_trace();
    ck_assert_uint_gt(total_of(name).count, 1000);
    if (fork() == 0) {
        pgw_trace_span(engine, name, 0, pgw_trace_now(engine));
        pgw_engine_close(engine);
        _exit(0);
    }
    wait(NULL);
    ASSERT_OK(pgw_trace_flush(engine, &test_error));
    load_trace();
    ck_assert_uint_eq(total_of(name).count, 3000);
    ck_assert_int_eq(integer_of(spans[2999].arguments, "index"), 2999);
    test_engine_close(engine);
}
END_TEST

START_TEST(a_trace_replaces_only_a_finished_trace)
{
    const char *foreign = "{\"traceEvents\":[]}";
    pgw_engine_options machine = {.trace_path = "trace.json"};
    pgw_engine *engine = open_engine(machine);
    pgw_engine *second;

    pgw_trace_span(engine, "old", -1, pgw_trace_now(engine));
    ASSERT_FAILS(pgw_engine_open(&machine, &second, &test_error), PGW_ERR_LOCKED, "another run");
    test_engine_close(engine);
    load_trace();
    ck_assert_uint_eq(span_count, 1);
    test_engine_close(open_engine(machine));
    load_trace();
    ck_assert_uint_eq(span_count, 0);

    test_write_file("trace.json", foreign, strlen(foreign));
    ASSERT_FAILS(pgw_engine_open(&machine, &second, &test_error), PGW_ERR_FOREIGN, "left alone");

    char *kept = test_read_file("trace.json", NULL);

    ck_assert_str_eq(kept, foreign);
    free(kept);
}
END_TEST

START_TEST(features_bytes_add_up_and_follow_their_bins)
{
    pgw_kind kind = _i % 2 ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;
    bool many_pages = _i / 2;
    matrix data = mixed_data(many_pages ? 300 * 64 : 8192, 40, PGW_SQUARED_ERROR, false, 1);
    pgw_engine *engine = test_engine(PLENTY);
    pgw_dataset *dataset =
        matrix_build(&data, engine, "cache",
                     (pgw_build_options){.page_rows = many_pages ? 64 : 4096, .kind = kind}, 0);
    const pgw_info *info = pgw_dataset_info(dataset);
    uint64_t bytes[40];
    uint64_t sum = 0;
    bool sampled;

    ASSERT_OK(pgw_dataset_feature_bytes(dataset, kind, bytes, &sampled, &test_error));
    ck_assert(sampled == many_pages);
    for (uint32_t i = 0; i < 40; i++)
        sum += bytes[i];
    ck_assert_uint_le(sum, info->disk_bytes[kind]);
    ck_assert_uint_gt(sum + (4096 + 256) * info->pages, info->disk_bytes[kind]);
    ck_assert(bytes[0] >= data.rows && bytes[0] < 2 * data.rows);
    if (!many_pages) {
        /* 256 bins take a byte, and 3 categories two bits. */
        ck_assert_double_eq_tol((double)bytes[0], 8192, 1200);
        ck_assert_double_eq_tol((double)bytes[3], 2048, 400);
        ck_assert_uint_lt(bytes[5], bytes[0] / 2); /* which is rare */
    }
    ASSERT_FAILS(pgw_dataset_feature_bytes(dataset, PGW_KIND_GHIST + PGW_KIND_ELLPACK - kind, bytes,
                                           &sampled, &test_error),
                 PGW_ERR_INPUT, "no pages of that kind");
    pgw_dataset_close(dataset);
    test_engine_close(engine);
    matrix_free(&data);
}
END_TEST

void test_suite(TCase *tests)
{
    if (!test_has_device())
        return;
    tcase_add_loop_test(tests, events_agree_with_the_counters_and_nest, 0, 3);
    tcase_add_loop_test(tests, training_is_refused_below_the_least_and_reads_once_when_resident, 0,
                        3);
    tcase_add_test(tests, a_callers_spans_keep_their_text);
    tcase_add_test(tests, a_trace_replaces_only_a_finished_trace);
    tcase_add_loop_test(tests, features_bytes_add_up_and_follow_their_bins, 0, 4);
}
