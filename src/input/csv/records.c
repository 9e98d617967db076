/*
 * Turns delimited text into dense batches. The threads convert every field that they can without
 * changing anything. One that has a new name or a fault is postponed: the calling thread parses it
 * again, in file order, and adds the name or describes the fault.
 */
#include "input/csv/csv.h"

#include <inttypes.h>

#define ROW_NAMES_ADVICE                                                                           \
    "if rows begin with their names, as R's write.table has them, save with row.names=FALSE, or "  \
    "name that column in the header and `ignore` it; otherwise "

/* A record's fields from the first that was postponed to the last. */
typedef struct postponed {
    uint32_t row;
    uint32_t start;  /* of the record in its chunk */
    uint32_t offset; /* of the first field */
    uint32_t column_begin;
    uint32_t column_end; /* 0 for a malformed record, or an empty one that lacks a role */
} postponed;

typedef enum outcome {
    ROW_DONE,
    ROW_DROPPED,
    ROW_POSTPONED,
    ROW_MALFORMED,
} outcome;

static pgw_scanner scan_from(const pgw_csv *csv, const pgw_chunk *chunk, size_t offset)
{
    return pgw_scan(span_after((pgw_span){chunk->text, chunk->length}, offset), csv->delimiter);
}

/* Stays at the end of a record, and so gives empty fields for those that a short one lacks. */
static pgw_csv_field take_field(pgw_scanner *scanner)
{
    pgw_csv_field field = pgw_scan_field(scanner);

    scanner->at -= field.last;
    return field;
}

static bool is_sampled(const pgw_csv *csv, const pgw_chunk *chunk, uint32_t row)
{
    return pgw_is_sampled(csv->interpreter->precision, chunk->features, row);
}

/* Changes nothing shared. A name with quotes in it is left for the calling thread. */
static pgw_problem convert(const pgw_csv *csv, uint32_t target, const pgw_csv_field *field,
                           bool is_sampled, pgw_value *value)
{
    if (field->escaped && pgw_reading_of(csv->interpreter, target)->type == PGW_CELLS_NAMES)
        return PGW_PROBLEM_NEW_NAME;
    return pgw_convert_text(csv->interpreter, target, field->cell, is_sampled, value);
}

static pgw_status store(const pgw_csv *csv, pgw_chunk *chunk, uint32_t row, uint32_t target,
                        const pgw_value *value, pgw_error *error)
{
    if (target == PGW_QID)
        chunk->roles.qids[row] = value->qid;
    else if (target >= PGW_FEATURES_MAX)
        *pgw_role_value(&chunk->roles, target, row) = value->value;
    else
        chunk->values[(size_t)row * chunk->features + target] = value->value;
    return pgw_precision_note(csv->interpreter->precision, &chunk->noted, row, target,
                              value->number, is_sampled(csv, chunk, row), error);
}

/*
 * Converts a run of the commonest fields, which are plain numbers of numeric features with a
 * delimiter after them, and returns the first column that is not one.
 */
static uint32_t convert_plain(const pgw_csv *csv, pgw_scanner *scanner, uint32_t column,
                              float *values)
{
    const pgw_interpreter *interpreter = csv->interpreter;
    const pgw_reading *readings = interpreter->readings;
    const uint32_t *targets = csv->table.columns.targets;
    uint32_t last = csv->table.columns.names.count - 1;
    uint32_t features = interpreter->schema->features;
    pgw_scanner text = *scanner; /* a copy, which the compiler need not load after each call */

    for (; column < last; column++) {
        uint32_t target = targets[column];

        if (target >= features || !readings[target].plain)
            break;

        const char *stop = pgw_parse_float(text.at, text.end, &values[target]);

        if (!stop || *stop != text.delimiter || (*stop == ' ' && stop[1] <= ' ') ||
            !pgw_is_ordinary(interpreter, target, values[target]))
            break;
        text.at = stop + 1;
    }
    scanner->at = text.at;
    return column;
}

/* One record on its way. */
typedef struct record {
    outcome result;
    postponed note;
    bool is_short;
} record;

static pgw_status parse_fields(const pgw_csv *csv, pgw_scanner *scanner, pgw_chunk *chunk,
                               record *row)
{
    const pgw_binding *columns = &csv->table.columns;
    uint32_t count = columns->names.count;
    float *values = &chunk->values[(size_t)chunk->rows * chunk->features];
    bool sampled = is_sampled(csv, chunk, chunk->rows);
    pgw_csv_field field = {0};

    for (uint32_t column = 0; column < count && !field.fault; column++) {
        if (!sampled)
            column = convert_plain(csv, scanner, column, values);

        uint32_t offset = (uint32_t)(scanner->at - chunk->text);
        uint32_t target = columns->targets[column];

        field = take_field(scanner);
        row->is_short |= field.last && column + 1 < count;
        if (target == PGW_NONE || row->result == ROW_DROPPED || field.fault)
            continue;

        pgw_value value;
        pgw_problem problem = convert(csv, target, &field, sampled, &value);

        if (problem == PGW_PROBLEM_NONE) {
            if (target == PGW_LABEL &&
                pgw_reading_of(csv->interpreter, target)->type != PGW_CELLS_NAMES)
                chunk->plus_labels |= value.value == 1 && field.cell.text[0] == '+';
            PGW_TRY(store(csv, chunk, chunk->rows, target, &value, &chunk->error));
        } else if (problem == PGW_PROBLEM_NO_LABEL && csv->reader->options->drop_unlabeled) {
            row->result = ROW_DROPPED;
        } else {
            if (row->result == ROW_DONE)
                row->note =
                    (postponed){.row = chunk->rows, .offset = offset, .column_begin = column};
            row->note.column_end = column + 1;
            row->result = ROW_POSTPONED;
        }
    }
    if (field.fault || !(field.last || pgw_scan_within(scanner, 0)))
        row->result = ROW_MALFORMED;
    scanner->at += field.last;
    return PGW_OK;
}

/* The role that an empty record cannot do without, or PGW_NONE. */
static uint32_t needed_role(const pgw_csv *csv)
{
    for (uint32_t role = PGW_WEIGHT; role >= PGW_QID; role--)
        if (pgw_binding_has(&csv->first.columns, role))
            return role;
    return PGW_NONE;
}

static void parse_empty(const pgw_csv *csv, pgw_scanner *scanner, pgw_chunk *chunk, record *row)
{
    for (uint32_t feature = 0; feature < chunk->features; feature++)
        chunk->values[(size_t)chunk->rows * chunk->features + feature] = NAN;
    row->result = needed_role(csv) == PGW_NONE ? ROW_DONE : ROW_MALFORMED;
    pgw_scan_rest(scanner);
}

static pgw_status parse_record(const pgw_csv *csv, pgw_scanner *scanner, pgw_chunk *chunk,
                               bool is_empty, record *row)
{
    const char *start = scanner->at;
    uint64_t noted_count = chunk->noted.count;

    *row = (record){ROW_DONE};
    if (is_empty)
        parse_empty(csv, scanner, chunk, row);
    else
        PGW_TRY(parse_fields(csv, scanner, chunk, row));
    chunk->last_row = start;
    if (row->is_short && chunk->short_rows++ == 0)
        chunk->first_short_row = start;
    if (row->result == ROW_DROPPED) {
        chunk->noted.count = noted_count;
        chunk->dropped_rows++;
        return PGW_OK;
    }
    chunk->starts[chunk->rows++] = (uint32_t)(start - chunk->text);
    if (row->result == ROW_DONE)
        return PGW_OK;
    if (row->result == ROW_MALFORMED)
        row->note.column_end = 0;
    row->note.start = (uint32_t)(start - chunk->text);
    PGW_TRY(pgw_chunk_grow(csv->reader->engine, chunk, &chunk->notes, chunk->note_count + 1,
                           sizeof row->note));
    ((postponed *)chunk->notes)[chunk->note_count++] = row->note;
    return PGW_OK;
}

static void find_empty_row(pgw_scanner *scanner, const char *end)
{
    while (scanner->at < end && !pgw_is_empty_row(*scanner)) {
        pgw_span rest = span_between(scanner->at, scanner->end);

        pgw_take_line(&rest);
        scanner->at = rest.text;
    }
}

/*
 * Moves to the next record that gives a row. Empty ones do if they are kept and another follows;
 * `*followed` is where the last such other is known to begin.
 */
static bool find_row(const pgw_csv *csv, pgw_scanner *scanner, const char **followed)
{
    pgw_scanner ahead = *scanner;

    if (scanner->at >= *followed) {
        bool found = pgw_csv_next_row(&csv->table, &ahead);

        if (!found || ahead.empty_rows == scanner->empty_rows || !pgw_csv_keeps_empty_rows(csv)) {
            *scanner = ahead;
            return found;
        }
        *followed = ahead.at;
    }
    find_empty_row(scanner, *followed);
    scanner->at = MIN(scanner->at, *followed);
    return true;
}

pgw_status pgw_csv_parse(const void *context, pgw_chunk *chunk)
{
    const pgw_csv *csv = context;
    const pgw_binding *columns = &csv->table.columns;
    pgw_engine *engine = csv->reader->engine;
    pgw_scanner scanner = scan_from(csv, chunk, chunk->parsed);
    /* Every field that is there takes a byte. Short records may need more than one turn. */
    uint64_t rows = MIN(chunk->lines, chunk->length / columns->names.count + 1);
    const char *followed = scanner.at;
    record row = {ROW_DONE};

    chunk->features = csv->interpreter->schema->features;
    chunk->short_rows = 0;
    chunk->last_row = NULL;
    PGW_TRY(pgw_role_arrays_grow(engine, &chunk->roles, columns->widths, rows, &chunk->error));
    PGW_TRY(pgw_chunk_grow(engine, chunk, &chunk->starts, rows, sizeof(uint32_t)));
    PGW_TRY(pgw_chunk_grow(engine, chunk, &chunk->values, rows * chunk->features, sizeof(float)));
    chunk->after_rows = scanner.at;
    while (row.result != ROW_MALFORMED && find_row(csv, &scanner, &followed) &&
           chunk->rows < rows) {
        PGW_TRY(parse_record(csv, &scanner, chunk, scanner.at < followed, &row));
        chunk->after_rows = scanner.at;
    }
    chunk->parsed = (size_t)(scanner.at - chunk->text);
    chunk->empty_rows = scanner.empty_rows;
    return PGW_OK;
}

static pgw_status refuse_cell(const pgw_csv *csv, const pgw_chunk *chunk, uint32_t column,
                              pgw_span cell, const char *cause, pgw_error *error)
{
    return pgw_binding_refuse(&csv->table.columns, "line",
                              pgw_chunk_line(csv->reader, chunk, cell.text), column, cell, cause,
                              error);
}

/* Describes a problem with a cell, which a short record may lack. */
static pgw_status refuse_value(const pgw_csv *csv, const pgw_chunk *chunk, const postponed *note,
                               uint32_t column, pgw_span cell, pgw_problem problem,
                               pgw_error *error)
{
    pgw_scanner scanner = scan_from(csv, chunk, note->start);
    const char *start = scanner.at;

    if (pgw_scan_rest(&scanner) > column)
        return refuse_cell(csv, chunk, column, cell, pgw_problem_text(problem), error);
    return refuse_cell(csv, chunk, column, span_between(start, scanner.at - 1),
                       problem == PGW_PROBLEM_NO_LABEL
                           ? "ends before its label; `drop_unlabeled` skips such rows"
                           : "ends before this column, which every row must have",
                       error);
}

static pgw_status refuse_empty(const pgw_csv *csv, uint64_t line, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "%s, line %" PRIu64 ": the record is empty, and every row must have its %s",
                    csv->reader->source->name, line, pgw_role_name(needed_role(csv)));
}

static pgw_status refuse_record(const pgw_csv *csv, const pgw_chunk *chunk, pgw_scanner scanner,
                                pgw_error *error)
{
    const pgw_binding *columns = &csv->table.columns;
    const char *start = scanner.at;
    pgw_csv_field field = {0};
    uint32_t count = 0;

    if (pgw_is_empty_row(scanner))
        return refuse_empty(csv, pgw_chunk_line(csv->reader, chunk, start), error);
    for (; !field.last; count++) {
        field = pgw_scan_field(&scanner);
        if (field.fault && count < columns->names.count)
            return refuse_cell(csv, chunk, count, field.cell, field.fault, error);
    }

    pgw_span text = span_between(start, scanner.at - 1);
    uint64_t line = pgw_chunk_line(csv->reader, chunk, start);
    const char *fault = pgw_backslash_fault(text);

    if (fault)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s, line %" PRIu64 ": %s %s", columns->file, line,
                        pgw_quote(text).text, fault);
    return PGW_FAIL(
        error, PGW_ERR_INPUT,
        "%s, line %" PRIu64 ": %s has %" PRIu32 " fields, but the %s has %" PRIu32
        "; %sa field with %s in it needs quotes, and `delimiter` or `first_line` corrects "
        "a wrong guess",
        columns->file, line, pgw_quote(text).text, count, columns->has_header ? "header" : "table",
        columns->names.count, csv->table.has_short_header ? ROW_NAMES_ADVICE : "",
        pgw_quote((pgw_span){&csv->delimiter, 1}).text);
}

static pgw_status settle_cell(pgw_csv *csv, pgw_chunk *chunk, const postponed *note,
                              uint32_t column, const pgw_csv_field *field, pgw_error *error)
{
    pgw_interpreter *interpreter = csv->interpreter;
    uint32_t target = csv->table.columns.targets[column];
    const pgw_reading *reading = pgw_reading_of(interpreter, target);
    bool sampled = is_sampled(csv, chunk, note->row);
    pgw_span text = field->cell;
    pgw_value value;

    if (reading->type == PGW_CELLS_UNKNOWN &&
        pgw_convert_text(interpreter, target, text, sampled, &value) == PGW_PROBLEM_NOT_NUMBER)
        PGW_TRY(pgw_csv_type_late(csv, column, text, error));
    if (reading->type == PGW_CELLS_NAMES)
        PGW_TRY(pgw_field_text(interpreter->engine, field, &csv->scratch, &text, error));

    pgw_problem problem = pgw_convert_text(interpreter, target, text, sampled, &value);

    PGW_TRY(pgw_add_name(interpreter, target, &value, &problem, error));
    if (problem != PGW_PROBLEM_NONE)
        return refuse_value(csv, chunk, note, column, field->cell, problem, error);

    pgw_survey *survey = reading->survey ? &interpreter->surveys[reading->survey - 1] : NULL;

    if (survey && !survey->file && survey->first_text != PGW_NONE) {
        survey->file = csv->table.columns.file;
        survey->line = pgw_chunk_line(csv->reader, chunk, field->cell.text);
    }
    return store(csv, chunk, note->row, target, &value, error);
}

/* Pushes the empty records that ended earlier chunks, now that another has followed them. */
static pgw_status push_waiting(pgw_csv *csv, pgw_error *error)
{
    pgw_reader *reader = csv->reader;
    pgw_plain_batch batch = {.rows = 1, .features = csv->interpreter->schema->features};
    PGW_AUTO(pgw_free) float *values = NULL;

    if (needed_role(csv) != PGW_NONE)
        return refuse_empty(csv, csv->waiting_line, error);
    PGW_TRY(pgw_alloc(reader->engine, &values, batch.features, sizeof *values, "a row", error));
    for (uint32_t feature = 0; feature < batch.features; feature++)
        values[feature] = NAN;
    batch.values = values;
    if (pgw_reader_wants_places(reader))
        PGW_TRY(pgw_reader_place(reader, csv->waiting_line, csv->waiting_rows, error));
    for (; csv->waiting_rows; csv->waiting_rows--)
        PGW_TRY(
            pgw_reader_push(reader, &batch, &(pgw_role_arrays){0}, &(pgw_remainders){0}, error));
    return PGW_OK;
}

static bool is_total(pgw_span cell)
{
    if (span_take_word(&cell, "grand"))
        span_take(&cell, " ");
    if (!span_take_word(&cell, "total") && !span_take_word(&cell, "sum"))
        return false;
    span_take_word(&cell, "s");
    span_take(&cell, ":");
    return cell.length == 0;
}

static void note_oddities(pgw_csv *csv, const pgw_chunk *chunk)
{
    const pgw_reader *reader = csv->reader;

    if (chunk->empty_rows && !csv->waiting_rows && pgw_csv_keeps_empty_rows(csv)) {
        pgw_scanner rest = scan_from(csv, chunk, (size_t)(chunk->after_rows - chunk->text));

        find_empty_row(&rest, rest.end);
        csv->waiting_line = pgw_chunk_line(reader, chunk, rest.at);
    }
    *(pgw_csv_keeps_empty_rows(csv) ? &csv->waiting_rows : &csv->empty_rows) += chunk->empty_rows;
    if (chunk->short_rows)
        pgw_csv_note(&csv->short_rows, chunk->short_rows, reader->source->name,
                     csv->short_rows.count ? 0
                                           : pgw_chunk_line(reader, chunk, chunk->first_short_row));
    if (!chunk->last_row)
        return;

    pgw_scanner scanner = scan_from(csv, chunk, (size_t)(chunk->last_row - chunk->text));

    csv->total_line = is_total(pgw_scan_field(&scanner).cell)
                          ? pgw_chunk_line(reader, chunk, chunk->last_row)
                          : 0;
}

pgw_status pgw_csv_settle(void *context, pgw_chunk *chunk, pgw_error *error)
{
    pgw_csv *csv = context;

    if (csv->waiting_rows && chunk->rows)
        PGW_TRY(push_waiting(csv, error));
    for (uint32_t i = 0; i < chunk->note_count; i++) {
        postponed note = ((const postponed *)chunk->notes)[i];
        pgw_scanner scanner = scan_from(csv, chunk, note.offset);

        if (note.column_end == 0)
            return refuse_record(csv, chunk, scan_from(csv, chunk, note.start), error);
        for (uint32_t column = note.column_begin; column < note.column_end; column++) {
            pgw_csv_field field = take_field(&scanner);

            if (csv->table.columns.targets[column] != PGW_NONE)
                PGW_TRY(settle_cell(csv, chunk, &note, column, &field, error));
        }
    }
    note_oddities(csv, chunk);
    return PGW_OK;
}
