/*
 * Turns .npy arrays into dense batches. A batch is small enough to stay in the processor's cache
 * from the read to the push, and its cells are looked at singly only if some need it.
 */
#include "input/npy/fortran.h"
#include "input/reader/reader.h"

#include <inttypes.h>

#define BATCH_CELLS (64 * KIB)

/* Neighbouring columns that are neighbouring features. */
typedef struct run {
    uint32_t column;
    uint32_t feature;
    uint32_t count;
} run;

typedef struct npy {
    pgw_reader *reader;
    pgw_interpreter *interpreter; /* the reader's */
    pgw_npy_header header;        /* of the current array */
    pgw_binding columns;          /* of every array; `file` follows the current one */
    uint32_t role_columns[PGW_ROLES];
    run *runs;
    uint32_t run_count;

    float *converted; /* a batch's cells, unless they are floats in the file */
    float *values;
    pgw_role_arrays roles;
    pgw_remainders noted;
} npy;

static const char what[] = "the rows of an array";

static pgw_status plan_runs(npy *array, pgw_error *error)
{
    run *last = NULL;

    for (uint32_t column = 0; column < array->columns.names.count; column++) {
        uint32_t target = array->columns.targets[column];

        if (target == PGW_NONE)
            continue;
        if (target >= PGW_FEATURES_MAX) {
            array->role_columns[pgw_role_number(target)] = column;
        } else if (last && column == last->column + last->count &&
                   target == last->feature + last->count) {
            last->count++;
        } else {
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
    pgw_binding *columns = &array->columns;

    columns->file = array->reader->source->name;
    if (!columns->targets) {
        for (uint32_t i = 0; i < array->header.columns; i++)
            PGW_TRY(pgw_binding_add(array->reader->engine, columns, span_of(""), error));
        PGW_TRY(pgw_reader_bind(array->reader, columns, error));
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
    PGW_TRY(pgw_role_arrays_grow(engine, &array->roles, array->columns.widths, rows, error));
    return pgw_grow(engine, &array->values, rows * array->interpreter->schema->features,
                    sizeof(float), what, error);
}

/* Rows of the array, as they are stored and as floats. */
typedef struct slice {
    uint64_t first;
    uint64_t rows;
    const char *stored;
    const char *floats;
} slice;

static pgw_number number_at(const npy *array, const slice *part, uint64_t row, uint32_t column)
{
    const pgw_npy_header *header = &array->header;
    size_t at = row * header->columns + column;
    pgw_number number = {.is_single = header->is_single};

    if (!header->is_single)
        return pgw_number_of(header->read(part->stored + at * header->cell_bytes));
    memcpy(&number.value, part->floats + at * sizeof(float), sizeof(float));
    return number;
}

/* Converts one cell of the slice's `row`, which is the batch's `kept`. */
static pgw_status convert_cell(npy *array, const slice *part, uint64_t row, uint32_t column,
                               uint64_t kept, pgw_error *error)
{
    pgw_interpreter *interpreter = array->interpreter;
    uint32_t features = interpreter->schema->features;
    uint32_t target = array->columns.targets[column];
    pgw_number number = number_at(array, part, row, column);
    pgw_value value;
    pgw_problem problem = pgw_convert_number(interpreter, target, number, &value);

    PGW_TRY(pgw_add_name(interpreter, target, &value, &problem, error));
    if (problem != PGW_PROBLEM_NONE) {
        const pgw_npy_header *header = &array->header;
        long double stored =
            header->read(part->stored + (row * header->columns + column) * header->cell_bytes);

        return pgw_binding_refuse(&array->columns, "row", part->first + row, column,
                                  span_of(pgw_format_number((double)stored).text),
                                  pgw_problem_text(problem), error);
    }
    if (target == PGW_QID)
        array->roles.qids[kept] = value.qid;
    else if (target >= PGW_FEATURES_MAX)
        *pgw_role_value(&array->roles, target, kept) = value.value;
    else
        array->values[kept * features + target] = value.value;
    return pgw_precision_note(interpreter->precision, &array->noted, kept, target, value.number,
                              pgw_is_sampled(interpreter->precision, features, kept), error);
}

static bool is_dropped(const npy *array, const slice *part, uint64_t row)
{
    pgw_value value;

    return array->interpreter->drop_unlabeled && pgw_binding_has(&array->columns, PGW_LABEL) &&
           pgw_convert_number(array->interpreter, PGW_LABEL,
                              number_at(array, part, row, array->role_columns[0]),
                              &value) == PGW_PROBLEM_NO_LABEL;
}

/* Copies a row's features as they are, and returns whether they are all ordinary. */
static bool copy_features(npy *array, const slice *part, uint64_t row, uint64_t kept)
{
    const pgw_interpreter *interpreter = array->interpreter;
    uint32_t features = interpreter->schema->features;
    float *values = array->values + kept * features;

    if (interpreter->schema->dictionary_count ||
        interpreter->precision->conventions.feature_count ||
        (!array->header.is_single && pgw_is_sampled(interpreter->precision, features, kept)))
        return false;
    for (const run *each = array->runs; each < array->runs + array->run_count; each++)
        memcpy(values + each->feature,
               part->floats + (row * array->header.columns + each->column) * sizeof(float),
               each->count * sizeof(float));
    if (!interpreter->conventions.missing.number_count && !pgw_has_large(values, features))
        return true;
    for (uint32_t feature = 0; feature < features; feature++)
        if (!pgw_is_ordinary(interpreter, feature, values[feature]))
            return false;
    return true;
}

static pgw_status convert_row(npy *array, const slice *part, uint64_t row, uint64_t kept,
                              pgw_error *error)
{
    if (copy_features(array, part, row, kept)) {
        for (uint32_t role = PGW_LABEL; role >= PGW_QID; role--)
            if (pgw_binding_has(&array->columns, role))
                PGW_TRY(convert_cell(array, part, row, array->role_columns[pgw_role_number(role)],
                                     kept, error));
        return PGW_OK;
    }
    for (uint32_t column = 0; column < array->header.columns; column++)
        if (array->columns.targets[column] != PGW_NONE)
            PGW_TRY(convert_cell(array, part, row, column, kept, error));
    return PGW_OK;
}

static pgw_status place_rows(const npy *array, const slice *part, uint64_t kept, pgw_error *error)
{
    if (kept == part->rows)
        return pgw_reader_place(array->reader, part->first, kept, error);
    for (uint64_t row = 0; row < part->rows; row++)
        PGW_TRY(pgw_reader_place(array->reader, part->first + row, !is_dropped(array, part, row),
                                 error));
    return PGW_OK;
}

static pgw_status push_slice(npy *array, slice part, pgw_error *error)
{
    pgw_reader *reader = array->reader;
    pgw_plain_batch batch = {.features = array->interpreter->schema->features};

    PGW_TRY(reserve_rows(array, part.rows, error));
    part.floats = part.stored;
    if (array->header.convert) {
        array->header.convert(part.stored, part.rows * array->header.columns, array->converted);
        part.floats = (const char *)array->converted;
    }
    for (uint64_t row = 0; row < part.rows; row++)
        if (!is_dropped(array, &part, row))
            PGW_TRY(convert_row(array, &part, row, batch.rows++, error));
    if (pgw_reader_wants_places(reader))
        PGW_TRY(place_rows(array, &part, batch.rows, error));
    array->interpreter->dropped_rows += part.rows - batch.rows;
    batch.values = array->values;
    return pgw_reader_push(reader, &batch, &array->roles, &array->noted, error);
}

/* Pushes `rows` whose cells lie row after row, and of which the first is the array's `first`. */
static pgw_status push_rows(npy *array, const char *cells, uint64_t first, uint64_t rows,
                            pgw_error *error)
{
    const pgw_npy_header *header = &array->header;
    uint64_t step = divide_up(BATCH_CELLS, header->columns);

    for (uint64_t done = 0; done < rows; done += step) {
        const char *stored = cells + done * header->columns * header->cell_bytes;

        PGW_TRY(
            push_slice(array, (slice){first + done, MIN(step, rows - done), stored, NULL}, error));
    }
    return PGW_OK;
}

static pgw_status read_by_row(npy *array, pgw_error *error)
{
    pgw_source *source = array->reader->source;
    const pgw_npy_header *header = &array->header;
    size_t row_bytes = (size_t)header->columns * header->cell_bytes;

    /* Taking all that one read brought leaves the source less than a row to move. */
    for (uint64_t done = 0; done < header->rows;) {
        PGW_TRY(pgw_source_fill(source, row_bytes, error));

        uint64_t rows = MIN(pgw_source_ahead(source).length / row_bytes, header->rows - done);

        if (rows == 0)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "%s is truncated: it ends after %" PRIu64 " of its %" PRIu64 " rows",
                            source->name, done, header->rows);
        PGW_TRY(push_rows(array, pgw_source_ahead(source).text, done, rows, error));
        pgw_source_consume(source, rows * row_bytes);
        done += rows;
    }
    return PGW_OK;
}

static pgw_status push_blocks(npy *array, pgw_npy_columns *columns, pgw_error *error)
{
    for (uint64_t done = 0; done < array->header.rows; done += columns->block_rows) {
        uint64_t rows = MIN(columns->block_rows, array->header.rows - done);

        PGW_TRY(pgw_npy_columns_read(columns, done, rows, error));
        PGW_TRY(push_rows(array, columns->block, done, rows, error));
        PGW_TRY(pgw_reader_poll(array->reader, error));
    }
    return PGW_OK;
}

static pgw_status read_by_column(npy *array, pgw_error *error)
{
    pgw_reader *reader = array->reader;
    pgw_npy_columns columns;
    pgw_status status = pgw_npy_columns_open(reader->source, &array->header,
                                             reader->input->memory_bytes / 2, &columns, error);

    if (status == PGW_OK)
        status = push_blocks(array, &columns, error);
    pgw_npy_columns_close(&columns);
    return status;
}

static pgw_status read_array(npy *array, pgw_error *error)
{
    pgw_source *source = array->reader->source;

    PGW_TRY(pgw_npy_read_header(source, &array->header, error));
    PGW_TRY(bind_columns(array, error));
    PGW_TRY(array->header.by_column ? read_by_column(array, error) : read_by_row(array, error));
    PGW_TRY(pgw_source_fill(source, 1, error));
    if (pgw_source_ahead(source).length)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s goes on after its array ends; save each array in a file of its own",
                        source->name);
    return PGW_OK;
}

/* The first array has the columns for all ranks. */
static pgw_status go_to_own(npy *array, pgw_error *error)
{
    pgw_reader *reader = array->reader;

    if (!pgw_reader_owns(reader, reader->source)) {
        PGW_TRY(pgw_npy_read_header(reader->source, &array->header, error));
        PGW_TRY(bind_columns(array, error));
    }
    return pgw_reader_keep_own(reader, error);
}

pgw_status pgw_read_npy(pgw_reader *reader, pgw_error *error)
{
    npy array = {reader, .interpreter = &reader->interpreter};
    pgw_status status = go_to_own(&array, error);

    while (status == PGW_OK && reader->source) {
        status = read_array(&array, error);
        if (status == PGW_OK)
            status = pgw_reader_advance(reader, error);
    }
    if (status == PGW_OK)
        status = pgw_reader_finish(reader, &array.columns, error);
    pgw_binding_clear(&array.columns);
    pgw_free(array.runs);
    pgw_free(array.converted);
    pgw_free(array.values);
    pgw_role_arrays_clear(&array.roles);
    pgw_remainders_clear(&array.noted);
    return status;
}
