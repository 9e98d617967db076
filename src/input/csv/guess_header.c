/* Whether a delimited file has a header, and the columns that follow from its first record. */
#include "input/csv/csv.h"

#include <inttypes.h>

#define YEAR_MIN 1900
#define YEAR_MAX 2100
#define LONG_COUNT 3 /* rows often begin 0 or 0,1 by chance, and seldom 0,1,2 */

/* The top of one file's table. It lies in the source's buffer, and is valid until the next peek. */
typedef struct table_top {
    const pgw_source *source;
    pgw_span records;
    pgw_span first; /* the first record, without its line end */
    pgw_evidence found;
} table_top;

static pgw_span records_below(const table_top *top)
{
    return span_between(span_end(top->first), span_end(top->records));
}

static pgw_status refuse_field(const table_top *top, uint32_t column, pgw_span cell,
                               const char *cause, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s, line %" PRIu64 ", column %" PRIu32 ": %s %s",
                    top->source->name, top->source->line, column, pgw_quote(cell).text, cause);
}

static pgw_status look_at_top(const pgw_csv *csv, pgw_source *source, table_top *top,
                              pgw_error *error)
{
    pgw_csv_field field = {0};

    *top = (table_top){.source = source};
    PGW_TRY(pgw_csv_peek_top(source, pgw_csv_splitter(&csv->delimiter), 0, &top->records, error));

    pgw_scanner scanner = pgw_scan(top->records, csv->delimiter);

    for (uint32_t column = 0; !field.last; column++) {
        field = pgw_scan_field(&scanner);
        if (field.fault)
            return refuse_field(top, column, field.cell, field.fault, error);
    }
    top->first = span_between(top->records.text, scanner.at - 1);
    return pgw_csv_weigh(csv, top->records, &top->found, error);
}

/*
 * Whether the numbers of the first record stand together and count up by one, from 0 as the columns
 * of a data frame do, or as years.
 */
static bool counts_up(const pgw_csv *csv, const table_top *top, uint32_t least_from_zero,
                      bool *from_zero)
{
    pgw_scanner scanner = pgw_scan(top->records, csv->delimiter);
    uint32_t start = PGW_NONE;
    uint32_t count = 0;

    for (uint32_t i = 0; i < top->found.used_fields && count < top->found.values; i++) {
        pgw_span cell = pgw_scan_field(&scanner).cell;
        uint32_t number = pgw_own_code(cell.text, cell.length);

        if (count == 0)
            start = number;
        if (start != PGW_NONE && number != start + count++)
            return false;
    }
    *from_zero = start == 0;
    return count == top->found.values &&
           (start == 0 ? count >= least_from_zero
                       : count >= 2 && start >= YEAR_MIN && start <= YEAR_MAX);
}

static bool begins_empty(const pgw_csv *csv, const table_top *top)
{
    pgw_scanner scanner = pgw_scan(top->records, csv->delimiter);

    return pgw_scan_field(&scanner).cell.length == 0;
}

static pgw_status ask(const table_top *top, const char *question, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s, line %" PRIu64 ": %s %s", top->source->name,
                    top->source->line, pgw_quote(top->first).text, question);
}

/* A lone cell is a title if the record below it is a header, which that record may leave open. */
static pgw_status check_lone_cell(const pgw_csv *csv, const table_top *top, pgw_error *error)
{
    pgw_scanner scanner = pgw_scan(records_below(top), csv->delimiter);
    table_top next = {.source = top->source};
    bool from_zero;

    if (!pgw_scan_record(&scanner))
        return PGW_OK;
    next.records = span_between(scanner.at, scanner.end);
    PGW_TRY(pgw_csv_weigh(csv, next.records, &next.found, error));
    if (next.found.words && (next.found.headings || counts_up(csv, &next, LONG_COUNT, &from_zero)))
        return ask(top, "could be a title or a row; use `first_line` or `no_header`", error);
    return PGW_OK;
}

/* Stops at a first record that is neither clearly a header nor clearly a row. */
static pgw_status check_first_row(const pgw_csv *csv, const table_top *top, pgw_error *error)
{
    const pgw_evidence *found = &top->found;
    bool from_zero = false;
    bool counts = counts_up(csv, top, LONG_COUNT, &from_zero);

    if (found->words && found->fields < pgw_usual_fields(top->records, csv->delimiter))
        return ask(top,
                   "is shorter than the records below it; use `first_line` if it is a title, or "
                   "`no_header` if it is a row",
                   error);
    if (found->words == 1 && !found->values && found->gaps)
        PGW_TRY(check_lone_cell(csv, top, error));
    if (found->headings || (counts && found->words))
        return ask(top,
                   "could be a header or a row; say which with `header` or `no_header`, or use "
                   "`first_line` if it is a title",
                   error);
    return PGW_OK;
}

/* Warns, once for all files, of a first row that could as well be the numbers of the columns. */
static void warn_of_counting_row(pgw_csv *csv, const table_top *top)
{
    bool has_row_signs = top->found.gaps || top->found.recurring_words;
    bool from_zero;

    if (csv->warned_of_counting || !counts_up(csv, top, has_row_signs ? LONG_COUNT : 1, &from_zero))
        return;
    csv->warned_of_counting = true;
    pgw_warn(csv->reader->engine,
             "%s, line %" PRIu64 ": %s is read as a row, but could be a header; say which with "
             "`header` or `no_header`",
             top->source->name, top->source->line, pgw_quote(top->first).text);
}

/* Whether the first cells of the next two records, or of the only one, are 0 and 1. */
static bool numbers_its_rows(const pgw_csv *csv, const table_top *top)
{
    pgw_scanner scanner = pgw_scan(records_below(top), csv->delimiter);
    uint32_t row = 0;

    for (; row < 2 && pgw_scan_record(&scanner); row++) {
        pgw_csv_field field = pgw_scan_field(&scanner);

        if (field.last || pgw_own_code(field.cell.text, field.cell.length) != row ||
            !pgw_scan_rest(&scanner))
            return false;
    }
    return row > 0;
}

/* ",0,1,2", as a data frame without names is saved. A shorter one needs its index as proof. */
static bool heads_data_frame(const pgw_csv *csv, const table_top *top)
{
    bool from_zero = false;

    return !top->found.words && begins_empty(csv, top) &&
           counts_up(csv, top, numbers_its_rows(csv, top) ? 1 : LONG_COUNT, &from_zero) &&
           from_zero;
}

/* Whether the training file had no header, as the name that it gave its first feature shows. */
static bool follows_headerless(const pgw_csv *csv)
{
    const pgw_schema *expected = csv->interpreter->intent.expected;
    const char *name = expected ? pgw_schema_name(expected, 0) : NULL;

    return name && name[0] == 'f' && pgw_own_code(name + 1, strlen(name + 1)) != PGW_NONE;
}

static bool repeats_first_header(const pgw_csv *csv, const table_top *top)
{
    return csv->first.header &&
           span_equals(top->first, (pgw_span){csv->first.header, csv->first.header_length});
}

static pgw_status decide(pgw_csv *csv, const table_top *top, bool *has_header, pgw_error *error)
{
    const pgw_evidence *found = &top->found;
    bool is_first = !csv->first.columns.targets;
    bool is_usual = is_first || csv->first.columns.has_header;

    *has_header = true;
    /* Not all, as they would in files that were joined. */
    if (is_first && found->headings && !found->known_names && found->recurring_words &&
        found->recurring_words < found->words)
        return ask(top, "could be a header or a row; say which with `header` or `no_header`",
                   error);
    if (pgw_is_surely_header(found) || (is_usual && heads_data_frame(csv, top)) ||
        repeats_first_header(csv, top))
        return PGW_OK;
    if (found->values || found->gaps || 2 * found->recurring_words >= found->words)
        *has_header = false;
    else /* text above other text */
        *has_header = is_usual && !follows_headerless(csv);
    if (*has_header)
        return PGW_OK;
    if (is_first)
        PGW_TRY(check_first_row(csv, top, error));
    warn_of_counting_row(csv, top);
    return PGW_OK;
}

/*
 * R's write.table begins each row with its name in quotes, and has no name for that column. Without
 * the quotes, the extra field could be any of them.
 */
static bool lacks_index_name(const pgw_csv *csv, const table_top *top, uint32_t usual_fields)
{
    pgw_scanner scanner = pgw_scan(records_below(top), csv->delimiter);

    return top->first.text[0] == '"' && pgw_scan_record(&scanner) && *scanner.at == '"' &&
           usual_fields == top->found.fields + 1 && !pgw_scan_within(&scanner, top->found.fields);
}

static pgw_status name_columns(pgw_csv *csv, const table_top *top, pgw_csv_table *table,
                               pgw_error *error)
{
    pgw_engine *engine = csv->reader->engine;
    pgw_binding *columns = &table->columns;
    pgw_scanner scanner = pgw_scan(top->records, csv->delimiter);
    uint32_t usual_fields = pgw_usual_fields(records_below(top), csv->delimiter);
    bool from_zero = false;

    columns->has_index = lacks_index_name(csv, top, usual_fields);
    table->has_short_header = usual_fields > top->found.fields && !columns->has_index;
    if (columns->has_index)
        PGW_TRY(pgw_binding_add(engine, columns, span_of(""), error));
    /* Unnamed, empty columns at the end are only delimiters that end each line. */
    for (uint32_t i = 0; i < MAX(top->found.used_fields, 1); i++) {
        pgw_csv_field field = pgw_scan_field(&scanner);
        pgw_span name;

        PGW_TRY(pgw_field_text(engine, &field, &csv->scratch, &name, error));
        if (!pgw_is_utf8(name))
            return refuse_field(top, i, name, pgw_problem_text(PGW_PROBLEM_NOT_UTF8), error);
        name = span_trimmed(name);
        if (i == 0 && top->found.used_fields > 1)
            columns->has_index |= pgw_names_index_column(name);
        PGW_TRY(pgw_binding_add(engine, columns, name, error));
        if (name.length == 0 && i > 0 && !table->unnamed)
            table->unnamed = columns->names.count - 1;
    }
    PGW_TRY(pgw_alloc(engine, &table->header, top->first.length, 1, "a header", error));
    memcpy(table->header, top->first.text, top->first.length);
    table->header_length = top->first.length;
    table->header_may_recur = top->found.words || begins_empty(csv, top) ||
                              !counts_up(csv, top, 1, &from_zero) || !from_zero;
    return PGW_OK;
}

/* The columns of a table without a header, whose first record may be a short one. */
static uint32_t count_columns(const pgw_csv *csv, const table_top *top)
{
    uint32_t usual = pgw_usual_fields(top->records, csv->delimiter);
    uint32_t count = MAX(top->found.fields, usual);
    const pgw_binding *first = &csv->first.columns;

    if (first->targets)
        return count == first->names.count + 1 && top->found.used_fields < count ? count - 1
                                                                                 : count;
    return count - (csv->delimiter_ends_lines && !csv->interpreter->intent.expected);
}

static pgw_status read_top(pgw_csv *csv, pgw_source *source, pgw_csv_table *table, pgw_error *error)
{
    pgw_header option = csv->reader->options->header;
    bool has_header = option == PGW_HEADER_PRESENT;
    table_top top;

    PGW_TRY(look_at_top(csv, source, &top, error));
    if (top.found.fields > PGW_FEATURES_MAX)
        return pgw_binding_refuse_count(source->name, error);
    if (option == PGW_HEADER_AUTO)
        PGW_TRY(decide(csv, &top, &has_header, error));
    pgw_csv_table_clear(table);
    table->columns = (pgw_binding){.file = source->name, .has_header = has_header};
    if (has_header)
        return name_columns(csv, &top, table, error);
    table->columns.ends_empty = csv->delimiter_ends_lines;
    for (uint32_t count = count_columns(csv, &top); count > 0; count--)
        PGW_TRY(pgw_binding_add(csv->reader->engine, &table->columns, span_of(""), error));
    return PGW_OK;
}

/* Looks at the leading lines of one source, while they end in the delimiter and `*bytes` lasts. */
static pgw_status check_line_ends(pgw_csv *csv, pgw_source *source, size_t *bytes, pgw_error *error)
{
    pgw_span lines;
    size_t offset = 0;

    PGW_TRY(pgw_csv_skip_preamble(csv, source, error));
    do {
        PGW_TRY(pgw_source_peek(source, (pgw_splitter){0}, offset, KIB, &lines, error));
        offset += lines.length;
        for (pgw_span rest = lines; rest.length && *bytes;) {
            pgw_span line = pgw_take_line(&rest);

            *bytes -= MIN(*bytes, line.length + 1);
            while (line.length && span_end(line)[-1] == ' ')
                line.length--;
            if (line.length && span_end(line)[-1] != csv->delimiter) {
                csv->delimiter_ends_lines = false;
                *bytes = 0;
            }
        }
    } while (lines.length && *bytes);
    return PGW_OK;
}

/* Without a header, only a large sample tells that from a last column that is often empty. */
static pgw_status detect_final_delimiter(pgw_csv *csv, pgw_error *error)
{
    size_t bytes = PGW_SAMPLE_BYTES;

    csv->delimiter_ends_lines = true;
    for (pgw_source *source = csv->reader->source; source && bytes; source = source->next) {
        PGW_TRY(check_line_ends(csv, source, &bytes, error));
        if (bytes)
            PGW_TRY(pgw_reader_look_past(csv->reader, source, error));
    }
    return PGW_OK;
}

static void warn_of_unnamed(const pgw_csv *csv)
{
    const pgw_binding *columns = &csv->first.columns;
    uint32_t unnamed = csv->first.unnamed;

    if (unnamed && columns->targets[unnamed] < PGW_FEATURES_MAX)
        pgw_warn(csv->reader->engine,
                 "%s: column %" PRIu32 " has no name in the header, %s; use `ignore` %" PRIu32
                 " if it is not a feature",
                 columns->file, unnamed,
                 pgw_quote((pgw_span){csv->first.header, csv->first.header_length}).text, unnamed);
}

pgw_status pgw_csv_begin(pgw_csv *csv, pgw_error *error)
{
    pgw_reader *reader = csv->reader;
    const char *name = reader->source->name;

    PGW_TRY(pgw_csv_skip_preamble(csv, reader->source, error));
    while (!pgw_csv_has_table(reader->source)) {
        PGW_TRY(pgw_reader_advance(reader, error));
        if (!reader->source)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "there are no rows: %s has only comments and empty rows", name);
        PGW_TRY(pgw_csv_skip_preamble(csv, reader->source, error));
    }
    PGW_TRY(detect_final_delimiter(csv, error));
    PGW_TRY(read_top(csv, reader->source, &csv->first, error));
    PGW_TRY(pgw_reader_bind(reader, &csv->first.columns, error));
    if (!reader->interpreter.intent.expected)
        warn_of_unnamed(csv);
    return PGW_OK;
}

pgw_status pgw_csv_enter(pgw_csv *csv, pgw_source *source, pgw_error *error)
{
    PGW_TRY(pgw_csv_skip_preamble(csv, source, error));
    if (!pgw_csv_has_table(source))
        return PGW_OK;
    PGW_TRY(read_top(csv, source, &csv->table, error));
    return pgw_binding_follow(csv->interpreter, &csv->first.columns, &csv->table.columns, error);
}

void pgw_csv_table_clear(pgw_csv_table *table)
{
    pgw_binding_clear(&table->columns);
    pgw_free(table->header);
    *table = (pgw_csv_table){0};
}
