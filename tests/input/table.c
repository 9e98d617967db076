#include "input/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

table result;

static char *rendered;
static pgw_schema *made_schema;

static void on_log(void *context, pgw_level level, const char *message)
{
    char *log = level == PGW_LEVEL_WARNING ? result.warnings : result.notes;
    size_t used = strlen(log);

    (void)context;
    snprintf(log + used, sizeof result.warnings - used, "%s\n", message);
}

static bool on_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)context;
    ASSERT(strcmp(stage, "reading") == 0 && done >= result.progress_done, "%s", stage);
    result.progress_done = done;
    result.progress_total = total;
    return --result.reports_left != 0;
}

static void *resize(void *memory, uint64_t count, size_t size)
{
    memory = realloc(memory, (UINT64_C(1) << bit_length(count)) * size);
    ck_assert_ptr_nonnull(memory);
    return memory;
}

static void add_row(const pgw_plain_batch *batch, uint64_t row)
{
    uint64_t begin = batch->offsets ? batch->offsets[row] : row * batch->features;
    uint64_t end = batch->offsets ? batch->offsets[row + 1] : begin + batch->features;

    for (uint64_t i = begin; i < end; i++) {
        uint32_t index = batch->offsets ? batch->indices[i] : (uint32_t)(i - begin);

        ASSERT(index < batch->features && !isinf(batch->values[i]), "index %u", index);
        ASSERT(!batch->offsets || i == begin || index > batch->indices[i - 1], "index %u", index);
        if (!isnan(batch->values[i])) {
            result.indices[result.entries] = index;
            result.values[result.entries++] = batch->values[i];
        }
    }
    if (batch->labels) {
        ASSERT(isfinite(batch->labels[row]), "label");
        result.labels[result.rows] = batch->labels[row];
    }
    if (batch->weights) {
        ASSERT(batch->weights[row] >= 0, "weight");
        result.weights[result.rows] = batch->weights[row];
    }
    if (batch->upper_bounds)
        result.upper_bounds[result.rows] = batch->upper_bounds[row];
    if (batch->qids)
        result.qids[result.rows] = batch->qids[row];
    result.offsets[++result.rows] = result.entries;
}

static pgw_status on_batch(void *context, const pgw_plain_batch *batch, pgw_error *error)
{
    uint64_t rows = result.rows + batch->rows;
    uint64_t entries = result.entries + (batch->offsets ? batch->offsets[batch->rows]
                                                        : batch->rows * batch->features);

    (void)context, (void)error;
    ck_assert(batch->rows > 0 && batch->features >= result.features);
    ck_assert(result.rows == 0 ||
              (!batch->labels == !result.labels && !batch->weights == !result.weights));
    result.features = batch->features;
    result.offsets = resize(result.offsets, rows + 1, sizeof(uint64_t));
    result.indices = resize(result.indices, entries, sizeof(uint32_t));
    result.values = resize(result.values, entries, sizeof(float));
    if (batch->labels)
        result.labels = resize(result.labels, rows, sizeof(float));
    if (batch->weights)
        result.weights = resize(result.weights, rows, sizeof(float));
    if (batch->upper_bounds)
        result.upper_bounds = resize(result.upper_bounds, rows, sizeof(float));
    if (batch->qids)
        result.qids = resize(result.qids, rows, sizeof(uint64_t));
    result.offsets[0] = 0;
    for (uint64_t row = 0; row < batch->rows; row++)
        add_row(batch, row);
    return PGW_OK;
}

void forget_table(void)
{
    pgw_schema_release(result.schema);
    if (result.engine)
        test_engine_close(result.engine);
    free(result.offsets);
    free(result.indices);
    free(result.values);
    free(result.labels);
    free(result.weights);
    free(result.upper_bounds);
    free(result.qids);
    result = (table){0};
}

pgw_status read_table(request wanted)
{
    pgw_engine_options options = {.memory_bytes = 256 * MIB,
                                  .threads = wanted.threads ? wanted.threads : 2,
                                  .io = PGW_IO_THREADS,
                                  .scratch_dir = ".",
                                  .log = on_log,
                                  .progress = on_progress};
    pgw_places places = {0};
    pgw_input input = {
        .paths = wanted.paths ? wanted.paths : LIST("data"),
        .options = &wanted.options,
        .intent = {wanted.expected, wanted.labels_wanted, .has_all_classes = wanted.labels_wanted},
        .memory_bytes = wanted.memory_bytes ? wanted.memory_bytes : 4 * MIB,
        .push = on_batch,
        .places = &places};

    forget_table();
    result.reports_left = wanted.cancel_at;
    ASSERT_OK(pgw_engine_open(&options, &result.engine, &test_error));

    pgw_status status = pgw_input_read(result.engine, &input, &result.schema, &test_error);

    pgw_places_describe(&places, result.rows - 1, result.last_place, sizeof result.last_place);
    pgw_places_clear(&places);
    if (status != PGW_OK)
        ck_assert(!result.schema && pgw_available(result.engine) == options.memory_bytes);
    else if (result.rows)
        ck_assert_uint_eq(result.features, pgw_schema_features(result.schema));
    return status;
}

void write_text(const char *path, const char *text)
{
    test_write_file(path, text, strlen(text));
}

void write_data(const char *text)
{
    write_text("data", text);
}

static void print_value(FILE *out, uint32_t feature, float value)
{
    if (pgw_schema_is_categorical(result.schema, feature))
        fprintf(out, "<%s>", pgw_schema_category(result.schema, feature, (uint32_t)value));
    else
        fprintf(out, "%.9g", (double)value);
}

static FILE *start_text(void)
{
    static size_t size;

    free(rendered);
    return open_memstream(&rendered, &size);
}

const char *rows_text(void)
{
    FILE *out = start_text();

    for (uint64_t row = 0; row < result.rows; row++) {
        uint64_t at = result.offsets[row];

        fputs(row ? " | " : "", out);
        if (result.labels)
            print_value(out, PGW_LABEL, result.labels[row]);
        if (result.weights)
            fprintf(out, "*%.9g", (double)result.weights[row]);
        if (result.qids)
            fprintf(out, "#%" PRIu64, result.qids[row]);
        fputs(result.labels || result.weights || result.qids ? ": " : "", out);
        for (uint32_t feature = 0; feature < result.features; feature++) {
            fputs(feature ? "," : "", out);
            if (at < result.offsets[row + 1] && result.indices[at] == feature)
                print_value(out, feature, result.values[at++]);
        }
    }
    fclose(out);
    return rendered;
}

const char *names_text(void)
{
    FILE *out = start_text();

    for (uint32_t i = 0; pgw_schema_name(result.schema, i); i++)
        fprintf(out, "%s%s", i ? "," : "", pgw_schema_name(result.schema, i));
    fclose(out);
    return rendered;
}

/* Makes the feature categorical if the name is so marked, and gives the length of the mark. */
static uint32_t take_type_mark(const char *name, uint32_t feature)
{
    if (name[0] == '<')
        ASSERT_OK(pgw_schema_set_categorical(made_schema, feature, 0, &test_error));
    return name[0] == '<';
}

const pgw_schema *make_schema(const char *const *names, const char *label, const char *weight)
{
    pgw_engine *engine = test_engine(64 * MIB);
    uint32_t count = 0;

    while (names[count])
        count++;
    pgw_schema_release(made_schema);
    ASSERT_OK(pgw_schema_create(engine, count, &made_schema, &test_error));
    pgw_engine_close(engine);
    for (uint32_t i = 0; i < count; i++) {
        const char *name = names[i] + take_type_mark(names[i], i);

        if (*name)
            ASSERT_OK(pgw_schema_add_name(made_schema, name, &test_error));
    }
    if (label)
        label += take_type_mark(label, PGW_LABEL);
    ASSERT_OK(pgw_schema_set_roles(made_schema, label, weight, &test_error));
    return made_schema;
}
