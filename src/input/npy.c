/*
 * Turns .npy arrays into dense batches. A batch is small enough to stay in the processor's cache
 * from the read to the push, and its cells are looked at singly only if some need it.
 */
#include "input/columns.h"
#include "input/npy_header.h"

#include <inttypes.h>
#include <stdio.h>

#define BATCH_CELLS (64 * KIB)

/* Neighbouring columns that are neighbouring features. */
typedef struct run {
    uint32_t column;
    uint32_t feature;
    uint32_t count;
} run;

typedef struct npy {
    pgw_reader *reader;
    pgw_npy_header header; /* of the current array */
    pgw_columns columns;   /* of every array; `file` follows the current one */
    uint32_t label_column;
    uint32_t weight_column;
    run *runs;
    uint32_t run_count;

    float *converted; /* a batch's cells, unless they are floats in the file */
    float *values;
    float *labels;
    float *weights;
} npy;

static const char what[] = "the rows of an array";

static pgw_status plan_runs(npy *array, pgw_error *error)
{
    run *last = NULL;

    for (uint32_t column = 0; column < array->columns.names.count; column++) {
        uint32_t target = array->columns.targets[column];

        if (target == PGW_LABEL) {
            array->label_column = column;
        } else if (target == PGW_WEIGHT) {
            array->weight_column = column;
        } else if (last && column == last->column + last->count &&
                   target == last->feature + last->count) {
            last->count++;
        } else if (target != PGW_NONE) {
            PGW_TRY(pgw_grow(array->reader->engine, &array->runs, array->run_count + 1, sizeof(run),
                             what, error));
            last = &array->runs[array->run_count++];
            *last = (run){column, target, 1};
        }
    }
    return PGW_OK;
}

static pgw_status bind_columns(npy *array, pgw_error *error)
{
    pgw_columns *columns = &array->columns;

    columns->file = array->reader->source->name;
    if (!columns->targets) {
        for (uint32_t i = 0; i < array->header.columns; i++)
            PGW_TRY(pgw_columns_add(array->reader->engine, columns, span_of(""), error));
        PGW_TRY(pgw_columns_bind(array->reader, columns, error));
        return plan_runs(array, error);
    }
    if (array->header.columns != columns->names.count)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s has %" PRIu32 " columns, but the first file has %" PRIu32,
                        columns->file, array->header.columns, columns->names.count);
    return PGW_OK;
}

static pgw_status reserve_rows(npy *array, uint64_t rows, pgw_error *error)
{
    pgw_engine *engine = array->reader->engine;

    if (array->header.convert)
        PGW_TRY(pgw_grow(engine, &array->converted, rows * array->header.columns, sizeof(float),
                         what, error));
    if (array->columns.has_labels)
        PGW_TRY(pgw_grow(engine, &array->labels, rows, sizeof(float), what, error));
    if (array->columns.has_weights)
        PGW_TRY(pgw_grow(engine, &array->weights, rows, sizeof(float), what, error));
    return pgw_grow(engine, &array->values, rows * array->reader->schema->features, sizeof(float),
                    what, error);
}

static float cell_at(const char *cells, size_t number)
{
    float value;

    memcpy(&value, cells + number * sizeof value, sizeof value);
    return value;
}

static bool has_infinity(const float *values, size_t count)
{
    int found = 0;

    for (size_t i = 0; i < count; i++)
        found |= fabsf(values[i]) == INFINITY;
    return found;
}

/* Copies rows as they are, and returns whether that made a valid batch. */
static bool copy_rows(npy *array, const char *cells, uint64_t rows)
{
    uint32_t features = array->reader->schema->features;
    bool valid = true;

    for (uint64_t row = 0; row < rows; row++, cells += array->header.columns * sizeof(float)) {
        for (const run *part = array->runs; part < array->runs + array->run_count; part++)
            memcpy(array->values + row * features + part->feature,
                   cells + part->column * sizeof(float), part->count * sizeof(float));
        if (array->labels) {
            array->labels[row] = cell_at(cells, array->label_column);
            valid &= isfinite(array->labels[row]) != 0;
        }
        if (array->weights) {
            array->weights[row] = cell_at(cells, array->weight_column);
            valid &= isfinite(array->weights[row]) && array->weights[row] >= 0;
        }
    }
    return valid && !has_infinity(array->values, rows * features);
}

static pgw_status refuse_cell(const npy *array, uint64_t row, uint32_t column, float value,
                              pgw_problem problem, pgw_error *error)
{
    char text[32];

    snprintf(text, sizeof text, "%.9g", (double)value);
    return pgw_columns_refuse(&array->columns, "row", row, column, span_of(text),
                              pgw_problem_text(problem), error);
}

/* Checks and encodes the array's row `number`, whose cells these are, as the batch's `row`. */
static pgw_status convert_row(npy *array, const char *cells, uint64_t number, uint64_t row,
                              pgw_error *error)
{
    pgw_schema *schema = array->reader->schema;

    for (uint32_t column = 0; column < array->header.columns; column++) {
        uint32_t target = array->columns.targets[column];
        float value = cell_at(cells, column);

        if (target == PGW_NONE)
            continue;

        pgw_problem problem = pgw_check_number(&array->reader->missing, target, &value);
        bool categorical = schema->dictionary_count && pgw_schema_is_categorical(schema, target);

        if (problem == PGW_PROBLEM_NONE && categorical && !pgw_can_name_category(value))
            problem = PGW_PROBLEM_NOT_WHOLE;
        if (problem != PGW_PROBLEM_NONE)
            return refuse_cell(array, number, column, cell_at(cells, column), problem, error);
        if (categorical)
            PGW_TRY(pgw_encode_number(schema, target, &value, error));
        if (target == PGW_LABEL)
            array->labels[row] = value;
        else if (target == PGW_WEIGHT)
            array->weights[row] = value;
        else
            array->values[row * schema->features + target] = value;
    }
    return PGW_OK;
}

static bool is_dropped(const npy *array, const char *cells)
{
    float label = cell_at(cells, array->label_column);

    return array->labels && array->reader->options->drop_unlabeled &&
           pgw_check_number(&array->reader->missing, PGW_LABEL, &label) == PGW_PROBLEM_NO_LABEL;
}

/* Pushes the `rows` that lie ahead in the source, of which the first is the array's `first`. */
static pgw_status push_rows(npy *array, uint64_t first, uint64_t rows, pgw_error *error)
{
    pgw_reader *reader = array->reader;
    const char *cells = pgw_source_ahead(reader->source).text;
    uint64_t kept = rows;

    PGW_TRY(reserve_rows(array, rows, error));
    if (array->header.convert) {
        array->header.convert(cells, rows * array->header.columns, array->converted);
        cells = (const char *)array->converted;
    }
    if (reader->missing.number_count || reader->schema->dictionary_count ||
        !copy_rows(array, cells, rows)) {
        kept = 0;
        for (uint64_t i = 0; i < rows; i++, cells += array->header.columns * sizeof(float))
            if (!is_dropped(array, cells))
                PGW_TRY(convert_row(array, cells, first + i, kept++, error));
        reader->dropped_rows += rows - kept;
    }

    pgw_plain_batch batch = {.rows = kept,
                             .features = reader->schema->features,
                             .values = array->values,
                             .labels = array->labels,
                             .weights = array->weights};

    return kept ? reader->input->push(reader->input->context, &batch, error) : PGW_OK;
}

static pgw_status read_array(npy *array, pgw_error *error)
{
    pgw_source *source = array->reader->source;
    const pgw_npy_header *header = &array->header;

    PGW_TRY(pgw_npy_read_header(source, &array->header, error));
    PGW_TRY(bind_columns(array, error));

    size_t row_bytes = (size_t)header->columns * header->cell_bytes;

    /* Taking all that one read brought leaves the source less than a row to move. */
    for (uint64_t done = 0; done < header->rows;) {
        PGW_TRY(pgw_source_fill(source, row_bytes, error));

        uint64_t rows = MIN(pgw_source_ahead(source).length / row_bytes, header->rows - done);

        if (rows == 0)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "%s is truncated: it ends after %" PRIu64 " of its %" PRIu64 " rows",
                            source->name, done, header->rows);
        rows = MIN(rows, divide_up(BATCH_CELLS, header->columns));
        PGW_TRY(push_rows(array, done, rows, error));
        pgw_source_consume(source, rows * row_bytes);
        done += rows;
    }
    PGW_TRY(pgw_source_fill(source, 1, error));
    if (pgw_source_ahead(source).length)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s goes on after its array ends; save each array in a file of its own",
                        source->name);
    return PGW_OK;
}

pgw_status pgw_read_npy(pgw_reader *reader, pgw_error *error)
{
    npy array = {.reader = reader};
    pgw_status status = PGW_OK;

    while (status == PGW_OK && reader->source) {
        status = read_array(&array, error);
        if (status == PGW_OK)
            status = pgw_reader_advance(reader, error);
    }
    pgw_columns_clear(&array.columns);
    pgw_free(array.runs);
    pgw_free(array.converted);
    pgw_free(array.values);
    pgw_free(array.labels);
    pgw_free(array.weights);
    return status;
}
