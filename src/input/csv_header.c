/* Whether a delimited file has a header, and the columns that follow from its first record. */
#include "input/csv.h"

#include <inttypes.h>

/* A cell of the first record, and what stands below it. */
typedef struct column_top {
    pgw_csv_field field;
    uint32_t numbers;
    uint32_t words;
    bool recurs;
} column_top;

typedef struct table_top {
    column_top *columns;
    uint32_t count;
    pgw_span record;
} table_top;

static pgw_status split_first_record(const pgw_csv *csv, const pgw_source *source,
                                     pgw_scanner *scanner, table_top *top, pgw_error *error)
{
    const char *begin = scanner->at;
    pgw_csv_field field;

    do {
        field = pgw_scan_field(scanner);
        if (field.fault)
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s, line %" PRIu64 ", column %" PRIu32 ": %s %s",
                            source->name, source->line, top->count, pgw_quote(field.cell).text,
                            field.fault);
        PGW_TRY(pgw_grow(csv->reader->engine, &top->columns, top->count + 1, sizeof(column_top),
                         "the columns of a table", error));
        top->columns[top->count++].field = field;
    } while (!field.last);
    top->record = span_between(begin, scanner->at - 1);
    return PGW_OK;
}

static void look_below(const pgw_csv *csv, pgw_scanner *scanner, table_top *top)
{
    while (pgw_scan_record(scanner)) {
        pgw_csv_field field = {0};

        for (uint32_t i = 0; !field.last; i++) {
            field = pgw_scan_field(scanner);
            if (i >= top->count)
                continue;

            pgw_look look = pgw_csv_look(csv, field.cell);

            top->columns[i].numbers += pgw_look_is_number(look);
            top->columns[i].words += look == PGW_LOOK_WORD;
            top->columns[i].recurs |= span_equals(field.cell, top->columns[i].field.cell);
        }
    }
}

static bool is_option(const char *option, pgw_span name)
{
    return option && span_equals(span_of(option), name);
}

/* Whether something other than this file says that a column has this name. */
static bool is_known_name(const pgw_csv *csv, pgw_span name)
{
    const pgw_schema *expected = csv->reader->input->expected;
    const pgw_columns *first = &csv->first.columns;

    return is_option(csv->reader->options->label, name) ||
           is_option(csv->reader->options->weight, name) ||
           (expected && pgw_names_find(&expected->names, name.text, name.length) != PGW_NONE) ||
           (first->has_header && pgw_names_find(&first->names, name.text, name.length) != PGW_NONE);
}

/* Cells of the first record, counted by what they suggest. */
typedef struct evidence {
    uint32_t known_names;
    uint32_t headings; /* words above numbers */
    uint32_t numbers;
    uint32_t gaps; /* missing cells above numbers, but for the unnamed index of a data frame */
    uint32_t words;
    uint32_t recurring_words;
} evidence;

static evidence weigh(const pgw_csv *csv, const table_top *top)
{
    evidence found = {0};

    for (uint32_t i = 0; i < top->count; i++) {
        const column_top *column = &top->columns[i];
        pgw_look look = pgw_csv_look(csv, column->field.cell);
        bool above_numbers = column->numbers > column->words;

        if (look == PGW_LOOK_WORD) {
            found.known_names += is_known_name(csv, column->field.cell);
            found.headings += above_numbers;
            found.words++;
            found.recurring_words += column->recurs;
        } else if (pgw_look_is_number(look)) {
            found.numbers++;
        } else {
            found.gaps += above_numbers && (i > 0 || column->field.cell.length > 0);
        }
    }
    return found;
}

static pgw_status decide(const pgw_csv *csv, const pgw_source *source, const table_top *top,
                         bool *has_header, pgw_error *error)
{
    const pgw_columns *first = &csv->first.columns;
    bool is_first = !first->targets;
    evidence found = weigh(csv, top);

    if (is_first && !found.known_names && found.headings && found.numbers)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s, line %" PRIu64 ": %s could be a header or a row; say which with "
                        "--header or --no-header",
                        source->name, source->line, pgw_quote(top->record).text);
    if (found.known_names || (found.headings && !found.numbers))
        *has_header = true;
    else if (found.numbers || found.gaps || 2 * found.recurring_words >= found.words)
        *has_header = false;
    else /* text above other text */
        *has_header = is_first || first->has_header;
    return PGW_OK;
}

static pgw_status name_columns(pgw_csv *csv, const pgw_source *source, const table_top *top,
                               pgw_csv_table *table, pgw_error *error)
{
    pgw_engine *engine = csv->reader->engine;

    for (uint32_t i = 0; i < top->count; i++) {
        pgw_span name = span_of("");

        if (table->columns.has_header)
            PGW_TRY(pgw_field_text(engine, &top->columns[i].field, &csv->scratch, &name, error));
        if (!pgw_is_utf8(name))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s, line %" PRIu64 ", column %" PRIu32 ": %s %s",
                            source->name, source->line, i, pgw_quote(name).text,
                            pgw_problem_text(PGW_PROBLEM_NOT_UTF8));
        PGW_TRY(pgw_columns_add(engine, &table->columns, name, error));
    }
    if (table->columns.has_header) {
        PGW_TRY(pgw_alloc(engine, &table->header, top->record.length, 1, "a header", error));
        memcpy(table->header, top->record.text, top->record.length);
        table->header_length = top->record.length;
    }
    return PGW_OK;
}

/* The caller frees top->columns, whose cells lie in the source's buffer. */
static pgw_status read_top(pgw_csv *csv, pgw_source *source, table_top *top, pgw_csv_table *table,
                           pgw_error *error)
{
    pgw_header option = csv->reader->options->header;
    pgw_cutter cutter = pgw_csv_cutter(&csv->delimiter);
    pgw_span head;
    pgw_span below;

    /* Twice, so that there is a record below the first however long that is. */
    PGW_TRY(pgw_source_peek(source, cutter, 0, KIB, &head, error));
    PGW_TRY(pgw_source_peek(source, cutter, head.length, PGW_SNIFF_BYTES, &below, error));

    pgw_scanner scanner =
        pgw_scan(span_between(below.text - head.length, span_end(below)), csv->delimiter);

    pgw_csv_table_clear(table);
    table->columns =
        (pgw_columns){.file = source->name, .has_header = option == PGW_HEADER_PRESENT};
    PGW_TRY(split_first_record(csv, source, &scanner, top, error));
    if (option == PGW_HEADER_AUTO) {
        look_below(csv, &scanner, top);
        PGW_TRY(decide(csv, source, top, &table->columns.has_header, error));
    }
    return name_columns(csv, source, top, table, error);
}

/* Whether the record reads 0,1,2 and so on, perhaps after an empty cell. */
static bool counts_columns(const table_top *top)
{
    uint32_t skipped = top->columns[0].field.cell.length == 0;

    for (uint32_t i = skipped; i < top->count; i++) {
        pgw_span cell = top->columns[i].field.cell;

        if (pgw_own_code(cell.text, cell.length) != i - skipped)
            return false;
    }
    return top->count - skipped >= 3;
}

/* Tells of guesses that the user may want to overrule. */
static void warn_of_guesses(const pgw_csv *csv, const table_top *top)
{
    const pgw_columns *columns = &csv->first.columns;
    pgw_engine *engine = csv->reader->engine;
    uint32_t unnamed = PGW_NONE;
    uint32_t repeated = PGW_NONE;

    if (!columns->has_header && csv->reader->options->header == PGW_HEADER_AUTO &&
        counts_columns(top))
        pgw_warn(engine, "%s: the first line, %s, is read as a row; use --header if it is not one",
                 columns->file, pgw_quote(top->record).text);
    if (!columns->has_header || csv->reader->input->expected)
        return;
    for (uint32_t i = 0; i < top->count; i++) {
        if (top->columns[i].field.cell.length == 0 && columns->targets[i] < PGW_FEATURES_MAX)
            unnamed = MIN(unnamed, i);
        if (columns->repeats[i])
            repeated = MIN(repeated, i);
    }
    if (unnamed != PGW_NONE)
        pgw_warn(engine,
                 "%s: column %" PRIu32 " has no name in the header, %s; use --ignore %" PRIu32
                 " if it is not a feature",
                 columns->file, unnamed, pgw_quote(top->record).text, unnamed);
    if (repeated != PGW_NONE)
        pgw_warn(engine, "%s: the header repeats %s; repeated names get .1, .2 and so on",
                 columns->file, pgw_quote(pgw_column_name(columns, repeated)).text);
}

pgw_status pgw_csv_begin(pgw_csv *csv, pgw_error *error)
{
    pgw_source *source = csv->reader->source;
    table_top top = {0};
    pgw_span lines;

    PGW_TRY(pgw_source_peek(source, (pgw_cutter){0}, 0, PGW_SNIFF_BYTES, &lines, error));
    csv->delimiter = pgw_detect_delimiter(lines);

    pgw_status status = read_top(csv, source, &top, &csv->first, error);

    if (status == PGW_OK)
        status = pgw_columns_bind(csv->reader, &csv->first.columns, error);
    if (status == PGW_OK)
        warn_of_guesses(csv, &top);
    pgw_free(top.columns);
    return status;
}

pgw_status pgw_csv_enter(pgw_csv *csv, pgw_source *source, pgw_error *error)
{
    table_top top = {0};
    pgw_status status = read_top(csv, source, &top, &csv->table, error);

    pgw_free(top.columns);
    if (status != PGW_OK)
        return status;
    return pgw_columns_follow(csv->reader, &csv->first.columns, &csv->table.columns, error);
}

void pgw_csv_table_clear(pgw_csv_table *table)
{
    pgw_columns_clear(&table->columns);
    pgw_free(table->header);
    *table = (pgw_csv_table){0};
}
