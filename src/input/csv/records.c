/*
 * Turns delimited text into dense batches. The threads convert every field that they can without
 * changing anything. One that has a new name or a fault is postponed: the calling thread parses it
 * again, in file order, and adds the name or describes the fault.
 */
#include "input/csv/csv.h"

#include <inttypes.h>

#define ROW_NAMES_ADVICE                                                                           \
    "if rows begin with their names, as R's write.table has them, save with row.names=FALSE, or "  \
    "name that column in the header and --ignore it; otherwise "

/* A record's fields from the first that was postponed to the last. */
typedef struct postponed {
    uint32_t row;
    uint32_t start;  /* of the record in its chunk */
    uint32_t offset; /* of the first field */
    uint32_t column_begin;
    uint32_t column_end; /* 0 for a malformed record */
} postponed;

typedef enum outcome {
    ROW_DONE,
    ROW_DROPPED,
    ROW_POSTPONED,
    ROW_MALFORMED,
} outcome;

static float *place_of(const pgw_chunk *chunk, uint32_t row, uint32_t target)
{
    if (target >= PGW_FEATURES_MAX)
        return pgw_role_value(&chunk->roles, target, row);
    return &chunk->values[(size_t)row * chunk->features + target];
}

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

/* A query that is not a whole number goes by the hash of its name. */
static pgw_problem convert_qid(const pgw_missing *missing, pgw_span cell, uint64_t *qid)
{
    if (pgw_is_missing(missing, cell))
        return PGW_PROBLEM_BAD_QID;
    if (!pgw_parse_qid(pgw_category_name(cell), qid))
        *qid = pgw_hash(cell.text, cell.length, 0);
    return PGW_PROBLEM_NONE;
}

static pgw_problem convert_missing(uint32_t target, float *value)
{
    *value = NAN;
    return target == PGW_LABEL ? PGW_PROBLEM_NO_LABEL : PGW_PROBLEM_NONE;
}

/*
 * Changes nothing shared. Text that no dictionary has yet gives PGW_PROBLEM_NOT_NUMBER. `large` is
 * as for pgw_read_cell.
 */
static pgw_problem convert(const pgw_csv *csv, uint32_t target, const pgw_csv_field *field,
                           pgw_chunk *chunk, uint32_t row, double *large)
{
    const pgw_missing *missing = &csv->reader->missing;

    if (target == PGW_QID)
        return convert_qid(missing, field->cell, &chunk->roles.qids[row]);

    const pgw_reading *reading = pgw_csv_reading(csv, target);
    float *value = place_of(chunk, row, target);

    if (reading->type != PGW_CELLS_NAMES && reading->type != PGW_CELLS_UNKNOWN) {
        pgw_problem problem = pgw_read_cell(missing, reading, field->cell, value, large);

        if (target == PGW_LABEL && problem == PGW_PROBLEM_NONE)
            chunk->plus_labels |= *value == 1 && field->cell.text[0] == '+';
        if (problem == PGW_PROBLEM_NOT_NUMBER && target == PGW_WEIGHT)
            return PGW_PROBLEM_BAD_WEIGHT;
        if (problem == PGW_PROBLEM_NOT_NUMBER && target == PGW_BASE_MARGIN)
            return PGW_PROBLEM_BAD_MARGIN;
        return problem == PGW_PROBLEM_NONE ? pgw_check_number(missing, target, value) : problem;
    }
    if (reading->type == PGW_CELLS_NAMES && !field->escaped) {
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
    const pgw_reader *reader = csv->reader;
    const pgw_reading *readings = csv->readings;
    const uint32_t *targets = csv->table.columns.targets;
    uint32_t last = csv->table.columns.names.count - 1;
    uint32_t features = reader->schema->features;
    /* Copies, which the compiler need not load again after each call. */
    const pgw_missing missing = reader->missing;
    pgw_scanner text = *scanner;

    for (; column < last; column++) {
        uint32_t target = targets[column];

        if (target >= features || !readings[target].plain)
            break;

        const char *stop = pgw_parse_float(text.at, text.end, &values[target]);

        if (!stop || *stop != text.delimiter || (*stop == ' ' && stop[1] <= ' ') ||
            pgw_is_missing_number(&missing, values[target]))
            break;
        if (fabsf(values[target]) >= PGW_LARGE_VALUE &&
            (isinf(values[target]) || pgw_merges_watch(&reader->merges, target)))
            break;
        text.at = stop + 1;
    }
    scanner->at = text.at;
    return column;
}

/* Whether a large value of this column must be checked for a merge. */
static bool is_watched(const pgw_csv *csv, uint32_t target)
{
    /* Which cells of a column that is typed late reach the threads depends on the chunks. */
    return target < PGW_FEATURES_MAX && !csv->readings[target].typed_late &&
           pgw_merges_watch(&csv->reader->merges, target);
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
    pgw_csv_field field = {0};

    for (uint32_t column = 0; column < count && !field.fault; column++) {
        column = convert_plain(csv, scanner, column, values);

        uint32_t offset = (uint32_t)(scanner->at - chunk->text);
        uint32_t target = columns->targets[column];

        field = take_field(scanner);
        row->is_short |= field.last && column + 1 < count;
        if (target == PGW_NONE || row->result == ROW_DROPPED || field.fault)
            continue;

        double large = 0;
        pgw_problem problem = convert(csv, target, &field, chunk, chunk->rows, &large);

        if (problem == PGW_PROBLEM_NONE) {
            if (large != 0 && is_watched(csv, target) && !isnan(values[target]))
                PGW_TRY(pgw_chunk_add_large(csv->reader->engine, chunk,
                                            (pgw_exact_value){target, large}));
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

static pgw_status parse_record(const pgw_csv *csv, pgw_scanner *scanner, pgw_chunk *chunk,
                               record *row)
{
    const char *start = scanner->at;
    uint32_t large_count = chunk->large_count;

    *row = (record){ROW_DONE};
    PGW_TRY(parse_fields(csv, scanner, chunk, row));
    chunk->last_row = start;
    if (row->is_short && chunk->short_rows++ == 0)
        chunk->first_short_row = start;
    if (row->result == ROW_DROPPED) {
        chunk->large_count = large_count;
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

pgw_status pgw_csv_parse(const void *context, pgw_chunk *chunk)
{
    const pgw_csv *csv = context;
    const pgw_binding *columns = &csv->table.columns;
    pgw_engine *engine = csv->reader->engine;
    pgw_scanner scanner = scan_from(csv, chunk, chunk->parsed);
    /* Every field that is there takes a byte. Short records may need more than one turn. */
    uint64_t rows = MIN(chunk->lines, chunk->length / columns->names.count + 1);
    record row = {ROW_DONE};

    chunk->features = csv->reader->schema->features;
    chunk->short_rows = 0;
    chunk->last_row = NULL;
    PGW_TRY(pgw_role_arrays_grow(engine, &chunk->roles, columns->roles, rows, &chunk->error));
    PGW_TRY(pgw_chunk_grow(engine, chunk, &chunk->starts, rows, sizeof(uint32_t)));
    PGW_TRY(pgw_chunk_grow(engine, chunk, &chunk->values, rows * chunk->features, sizeof(float)));
    while (row.result != ROW_MALFORMED && pgw_csv_next_row(&csv->table, &scanner) &&
           chunk->rows < rows)
        PGW_TRY(parse_record(csv, &scanner, chunk, &row));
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
                           ? "ends before its label; --drop-unlabeled skips such rows"
                           : "ends before this column, which every row must have",
                       error);
}

static pgw_status refuse_record(const pgw_csv *csv, const pgw_chunk *chunk, pgw_scanner scanner,
                                pgw_error *error)
{
    const pgw_binding *columns = &csv->table.columns;
    const char *start = scanner.at;
    pgw_csv_field field = {0};
    uint32_t count = 0;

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
        "; %sa field with %s in it needs quotes, and --delimiter or --first-line corrects "
        "a wrong guess",
        columns->file, line, pgw_quote(text).text, count, columns->has_header ? "header" : "table",
        columns->names.count, csv->table.has_short_header ? ROW_NAMES_ADVICE : "",
        pgw_quote((pgw_span){&csv->delimiter, 1}).text);
}

static pgw_status add_category(pgw_csv *csv, const pgw_chunk *chunk, uint32_t column,
                               const pgw_csv_field *field, float *value, pgw_error *error)
{
    pgw_schema *schema = csv->reader->schema;
    uint32_t target = csv->table.columns.targets[column];
    pgw_span name;
    uint32_t code;

    if (!pgw_is_utf8(field->cell))
        return refuse_cell(csv, chunk, column, field->cell, pgw_problem_text(PGW_PROBLEM_NOT_UTF8),
                           error);
    PGW_TRY(pgw_field_text(csv->reader->engine, field, &csv->scratch, &name, error));
    name = pgw_category_name(name);
    if (target == PGW_LABEL && pgw_reader_lacks_class(csv->reader, name))
        return refuse_cell(csv, chunk, column, field->cell, pgw_problem_text(PGW_PROBLEM_NEW_CLASS),
                           error);

    pgw_status status =
        pgw_schema_add_category(schema, target, name.text, name.length, &code, error);

    if (status == PGW_ERR_INPUT)
        return refuse_cell(
            csv, chunk, column, field->cell,
            "is one category more than the limit of 16777216; --ignore skips the column", error);
    if (status == PGW_OK)
        *value = (float)code;
    return status;
}

static pgw_status settle_cell(pgw_csv *csv, pgw_chunk *chunk, const postponed *note,
                              uint32_t column, const pgw_csv_field *field, pgw_error *error)
{
    uint32_t target = csv->table.columns.targets[column];
    uint32_t row = note->row;
    const pgw_reading *reading = pgw_csv_reading(csv, target);
    double large;
    pgw_problem problem = convert(csv, target, field, chunk, row, &large);

    if (problem == PGW_PROBLEM_NOT_NUMBER && reading->type == PGW_CELLS_UNKNOWN) {
        PGW_TRY(pgw_csv_type_late(csv, target, field->cell, error));
        problem = convert(csv, target, field, chunk, row, &large);
    }
    if (problem == PGW_PROBLEM_NONE)
        return PGW_OK;
    if (problem == PGW_PROBLEM_NOT_NUMBER && reading->type == PGW_CELLS_NAMES)
        return add_category(csv, chunk, column, field, place_of(chunk, row, target), error);
    return refuse_value(csv, chunk, note, column, field->cell, problem, error);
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

    csv->empty_rows += chunk->empty_rows;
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
