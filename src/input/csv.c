/*
 * Turns delimited text into dense batches. The threads convert every field that they can without
 * changing anything. One that has a new name or a fault is postponed: the calling thread parses it
 * again, in file order, and adds the name or describes the fault.
 */
#include "input/csv.h"

#include "input/number.h"

#include <inttypes.h>

/* A record's fields from the first that was postponed to the last. */
typedef struct postponed {
    uint32_t row;
    uint32_t offset; /* of the first field in its chunk */
    uint32_t column_begin;
    uint32_t column_end; /* 0 for a malformed record, whose start `offset` then is */
} postponed;

typedef enum outcome {
    ROW_DONE,
    ROW_DROPPED,
    ROW_POSTPONED,
    ROW_MALFORMED,
} outcome;

static float *place_of(const pgw_chunk *chunk, uint32_t row, uint32_t target)
{
    if (target == PGW_LABEL)
        return &chunk->labels[row];
    if (target == PGW_WEIGHT)
        return &chunk->weights[row];
    return &chunk->values[(size_t)row * chunk->features + target];
}

static pgw_problem convert_missing(uint32_t target, float *value)
{
    *value = NAN;
    return target == PGW_LABEL ? PGW_PROBLEM_NO_LABEL : PGW_PROBLEM_NONE;
}

/* Changes nothing shared. Text that no dictionary has yet gives PGW_PROBLEM_NOT_NUMBER. */
static pgw_problem convert(const pgw_csv *csv, uint32_t target, const pgw_csv_field *field,
                           float *value)
{
    const pgw_missing *missing = &csv->reader->missing;
    pgw_csv_type type = csv->types[pgw_csv_slot(csv, target)];

    if (type == PGW_CSV_NUMBERS) {
        if (pgw_read_number(missing, field->cell, value))
            return pgw_check_number(missing, target, value);
        return target == PGW_WEIGHT ? PGW_PROBLEM_BAD_WEIGHT : PGW_PROBLEM_NOT_NUMBER;
    }
    if (type == PGW_CSV_NAMES && !field->escaped) {
        pgw_span name = pgw_category_name(field->cell);
        uint32_t code =
            pgw_schema_find_category(csv->reader->schema, target, name.text, name.length);

        *value = (float)code;
        if (code != PGW_NONE)
            return PGW_PROBLEM_NONE;
    }
    if (pgw_is_missing(missing, field->cell))
        return convert_missing(target, value);
    return PGW_PROBLEM_NOT_NUMBER;
}

/*
 * Converts a run of the commonest fields, which are plain numbers of numeric features with a
 * delimiter after them, and returns the first column that is not one.
 */
static uint32_t convert_plain(const pgw_csv *csv, pgw_scanner *scanner, uint32_t column,
                              float *values)
{
    const pgw_missing *missing = &csv->reader->missing;
    const uint32_t *targets = csv->table.columns.targets;
    uint32_t last = csv->table.columns.names.count - 1;
    uint32_t features = csv->reader->schema->features;

    for (; column < last; column++) {
        uint32_t target = targets[column];

        if (target >= features || csv->types[target] != PGW_CSV_NUMBERS)
            break;

        const char *stop = pgw_parse_float(scanner->at, scanner->end, &values[target]);

        if (!stop || *stop != scanner->delimiter || isinf(values[target]) ||
            pgw_is_missing_number(missing, values[target]) || (*stop == ' ' && stop[1] <= ' '))
            break;
        scanner->at = stop + 1;
    }
    return column;
}

static outcome parse_record(const pgw_csv *csv, pgw_scanner *scanner, pgw_chunk *chunk,
                            postponed *note)
{
    const pgw_columns *columns = &csv->table.columns;
    uint32_t start = (uint32_t)(scanner->at - chunk->text);
    float *values = place_of(chunk, chunk->rows, 0);
    outcome result = ROW_DONE;

    for (uint32_t column = 0; column < columns->names.count; column++) {
        column = convert_plain(csv, scanner, column, values);

        uint32_t offset = (uint32_t)(scanner->at - chunk->text);
        uint32_t target = columns->targets[column];
        pgw_csv_field field = pgw_scan_field(scanner);

        if (field.fault || field.last != (column + 1 == columns->names.count)) {
            *note = (postponed){.offset = start};
            return ROW_MALFORMED;
        }
        if (target == PGW_NONE || result == ROW_DROPPED)
            continue;

        pgw_problem problem = convert(csv, target, &field, place_of(chunk, chunk->rows, target));

        if (problem == PGW_PROBLEM_NO_LABEL && csv->reader->options->drop_unlabeled) {
            result = ROW_DROPPED;
        } else if (problem != PGW_PROBLEM_NONE) {
            if (result == ROW_DONE)
                *note = (postponed){.row = chunk->rows, .offset = offset, .column_begin = column};
            note->column_end = column + 1;
            result = ROW_POSTPONED;
        }
    }
    return result;
}

static pgw_status reserve_rows(const pgw_csv *csv, pgw_chunk *chunk)
{
    const pgw_columns *columns = &csv->table.columns;
    pgw_engine *engine = csv->reader->engine;
    /* Every field takes a byte at least, but the last record may be malformed. */
    uint64_t rows = MIN(chunk->lines, chunk->length / columns->names.count + 1);

    chunk->features = csv->reader->schema->features;
    if (columns->has_labels)
        PGW_TRY(pgw_chunk_grow(engine, chunk, &chunk->labels, rows, sizeof(float)));
    if (columns->has_weights)
        PGW_TRY(pgw_chunk_grow(engine, chunk, &chunk->weights, rows, sizeof(float)));
    return pgw_chunk_grow(engine, chunk, &chunk->values, rows * chunk->features, sizeof(float));
}

static pgw_status parse_chunk(const void *context, pgw_chunk *chunk)
{
    const pgw_csv *csv = context;
    pgw_scanner scanner = pgw_scan((pgw_span){chunk->text, chunk->length}, csv->delimiter);
    outcome result = ROW_DONE;

    PGW_TRY(reserve_rows(csv, chunk));
    while (result != ROW_MALFORMED && pgw_csv_next_row(&csv->table, &scanner)) {
        postponed note;

        result = parse_record(csv, &scanner, chunk, &note);
        if (result == ROW_POSTPONED || result == ROW_MALFORMED) {
            PGW_TRY(pgw_chunk_grow(csv->reader->engine, chunk, &chunk->notes, chunk->note_count + 1,
                                   sizeof note));
            ((postponed *)chunk->notes)[chunk->note_count++] = note;
        }
        if (result == ROW_DROPPED)
            chunk->dropped_rows++;
        else
            chunk->rows++;
    }
    return PGW_OK;
}

static pgw_status refuse_cell(const pgw_csv *csv, const pgw_chunk *chunk, uint32_t column,
                              pgw_span cell, const char *cause, pgw_error *error)
{
    return pgw_columns_refuse(&csv->table.columns, "line",
                              pgw_chunk_line(csv->reader, chunk, cell.text), column, cell, cause,
                              error);
}

static pgw_status refuse_record(const pgw_csv *csv, const pgw_chunk *chunk, pgw_scanner scanner,
                                pgw_error *error)
{
    const pgw_columns *columns = &csv->table.columns;
    const char *record = scanner.at;
    pgw_csv_field field = {0};
    uint32_t count = 0;

    for (; !field.last; count++) {
        field = pgw_scan_field(&scanner);
        if (field.fault && count < columns->names.count)
            return refuse_cell(csv, chunk, count, field.cell, field.fault, error);
    }
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "%s, line %" PRIu64 ": %s has %" PRIu32 " %s, but the %s has %" PRIu32,
                    columns->file, pgw_chunk_line(csv->reader, chunk, record),
                    pgw_quote(span_between(record, scanner.at - 1)).text, count,
                    count == 1 ? "field" : "fields", columns->has_header ? "header" : "first line",
                    columns->names.count);
}

static pgw_status settle_cell(pgw_csv *csv, const pgw_chunk *chunk, uint32_t column,
                              const pgw_csv_field *field, float *value, pgw_error *error)
{
    uint32_t target = csv->table.columns.targets[column];
    const uint8_t *type = &csv->types[pgw_csv_slot(csv, target)];
    pgw_problem problem = convert(csv, target, field, value);
    pgw_span name;
    uint32_t code;

    if (problem == PGW_PROBLEM_NOT_NUMBER && *type == PGW_CSV_UNKNOWN) {
        bool is_word = pgw_csv_look(csv, field->cell) == PGW_LOOK_WORD;

        PGW_TRY(pgw_csv_set_type(csv, target, is_word ? PGW_CSV_NAMES : PGW_CSV_NUMBERS, error));
        problem = convert(csv, target, field, value);
    }
    if (problem == PGW_PROBLEM_NONE)
        return PGW_OK;
    if (problem != PGW_PROBLEM_NOT_NUMBER || *type != PGW_CSV_NAMES)
        return refuse_cell(csv, chunk, column, field->cell, pgw_problem_text(problem), error);
    if (!pgw_is_utf8(field->cell))
        return refuse_cell(csv, chunk, column, field->cell, pgw_problem_text(PGW_PROBLEM_NOT_UTF8),
                           error);

    PGW_TRY(pgw_field_text(csv->reader->engine, field, &csv->scratch, &name, error));
    name = pgw_category_name(name);

    pgw_status status =
        pgw_schema_add_category(csv->reader->schema, target, name.text, name.length, &code, error);

    if (status == PGW_ERR_INPUT)
        return refuse_cell(csv, chunk, column, field->cell,
                           "is one category more than a column may have; --ignore skips the column",
                           error);
    if (status == PGW_OK)
        *value = (float)code;
    return status;
}

static pgw_status settle_chunk(void *context, pgw_chunk *chunk, pgw_error *error)
{
    pgw_csv *csv = context;

    for (uint32_t i = 0; i < chunk->note_count; i++) {
        postponed note = ((const postponed *)chunk->notes)[i];
        pgw_span rest = span_between(chunk->text + note.offset, chunk->text + chunk->length);
        pgw_scanner scanner = pgw_scan(rest, csv->delimiter);

        if (note.column_end == 0)
            return refuse_record(csv, chunk, scanner, error);
        for (uint32_t column = note.column_begin; column < note.column_end; column++) {
            uint32_t target = csv->table.columns.targets[column];
            pgw_csv_field field = pgw_scan_field(&scanner);

            if (target != PGW_NONE)
                PGW_TRY(settle_cell(csv, chunk, column, &field, place_of(chunk, note.row, target),
                                    error));
        }
    }
    return PGW_OK;
}

static pgw_status read_tables(pgw_csv *csv, pgw_error *error)
{
    pgw_reader *reader = csv->reader;
    pgw_grammar grammar = {pgw_csv_cutter(&csv->delimiter), parse_chunk, settle_chunk, csv};
    uint64_t memory_bytes = reader->input->memory_bytes;

    PGW_TRY(pgw_csv_begin(csv, error));
    PGW_TRY(pgw_csv_find_types(csv, error));
    PGW_TRY(pgw_chunks_init(reader->engine, &csv->chunks,
                            memory_bytes - MIN(memory_bytes, PGW_SAMPLE_BYTES), error));
    while (reader->source) {
        PGW_TRY(pgw_csv_enter(csv, reader->source, error));
        PGW_TRY(pgw_chunks_read(&csv->chunks, reader, &grammar, error));
        PGW_TRY(pgw_reader_advance(reader, error));
    }
    return PGW_OK;
}

pgw_status pgw_read_csv(pgw_reader *reader, pgw_error *error)
{
    pgw_csv csv = {.reader = reader};
    pgw_status status = read_tables(&csv, error);

    pgw_chunks_clear(&csv.chunks);
    pgw_csv_table_clear(&csv.first);
    pgw_csv_table_clear(&csv.table);
    pgw_free(csv.types);
    pgw_free(csv.scratch);
    return status;
}
