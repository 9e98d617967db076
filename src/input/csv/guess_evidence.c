/* What a record and those below it say about its being a header. */
#include "input/csv/csv.h"

#define RECORDS_BELOW 1000

/* A cell of the record, and what stands below it. */
typedef struct column_top {
    pgw_span cell;
    uint32_t values;
    uint32_t words;
    bool recurs;
    bool used;
} column_top;

pgw_status pgw_csv_peek_top(pgw_source *source, pgw_splitter splitter, size_t offset,
                            pgw_span *records, pgw_error *error)
{
    static const size_t steps[] = {KIB, KIB, PGW_SNIFF_BYTES};
    size_t length = 0;

    for (size_t i = 0; i < LENGTH_OF(steps); i++) {
        PGW_TRY(pgw_source_peek(source, splitter, offset + length, steps[i], records, error));
        length += records->length;
    }
    *records = (pgw_span){pgw_source_ahead(source).text + offset, length};
    return PGW_OK;
}

static void look_below(const pgw_csv *csv, pgw_scanner *scanner, column_top *columns,
                       uint32_t count)
{
    for (uint32_t record = 0; record < RECORDS_BELOW && pgw_scan_record(scanner); record++) {
        pgw_csv_field field = {0};

        for (uint32_t i = 0; !field.last; i++) {
            field = pgw_scan_field(scanner);
            if (i >= count)
                continue;

            pgw_look look =
                pgw_examine_cell(&csv->interpreter->conventions.missing, field.cell).look;

            columns[i].values += pgw_look_is_value(look);
            columns[i].words += look == PGW_LOOK_WORD;
            columns[i].recurs |= span_equals(field.cell, columns[i].cell);
            columns[i].used |= field.cell.length > 0;
        }
    }
}

static bool is_option(const char *option, pgw_span name)
{
    return option && pgw_compare_caseless(span_of(option), name) == 0;
}

/* Whether something other than this file says that a column has this name. */
static bool is_known_name(const pgw_csv *csv, pgw_span name)
{
    const pgw_file_options *options = csv->reader->options;
    const pgw_schema *expected = csv->interpreter->intent.expected;
    const pgw_binding *first = &csv->first.columns;

    return is_option(options->label, name) || is_option(options->weight, name) ||
           is_option(options->qid, name) || is_option(options->base_margin, name) ||
           is_option(options->label_lower_bound, name) ||
           is_option(options->label_upper_bound, name) ||
           (expected && pgw_names_find(&expected->names, name.text, name.length) != PGW_NONE) ||
           (first->has_header && pgw_names_find(&first->names, name.text, name.length) != PGW_NONE);
}

static void weigh_column(const pgw_csv *csv, const column_top *column, uint32_t number,
                         pgw_evidence *found)
{
    pgw_look look = pgw_examine_cell(&csv->interpreter->conventions.missing, column->cell).look;
    bool above_values = column->values > column->words;

    if (column->used || column->cell.length)
        found->used_fields = number + 1;
    if (look == PGW_LOOK_WORD) {
        found->known_names += is_known_name(csv, column->cell);
        found->headings += above_values;
        found->words++;
        found->recurring_words += column->recurs;
    } else if (pgw_look_is_value(look)) {
        found->values++;
    } else {
        found->gaps += above_values && (number > 0 || column->cell.length > 0);
    }
}

/* Whether the record has every name that is looked for. Then names that are numbers count too. */
static pgw_status has_all_names(const pgw_csv *csv, const column_top *columns, uint32_t count,
                                bool *all, pgw_error *error)
{
    const pgw_schema *expected = csv->interpreter->intent.expected;
    const pgw_names *names = expected ? &expected->names : &csv->first.columns.names;
    uint32_t found = 0;
    bool *seen;

    if (names->count == 0 || names->count > count)
        return PGW_OK;
    PGW_TRY(pgw_alloc(csv->reader->engine, &seen, names->count, sizeof *seen,
                      "the columns of a table", error));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = pgw_names_find(names, columns[i].cell.text, columns[i].cell.length);

        if (number != PGW_NONE && !seen[number]) {
            seen[number] = true;
            found++;
        }
    }
    pgw_free(seen);
    *all = found == names->count;
    return PGW_OK;
}

pgw_status pgw_csv_weigh(const pgw_csv *csv, pgw_span records, pgw_evidence *found,
                         pgw_error *error)
{
    pgw_scanner scanner = pgw_scan(records, csv->delimiter);
    pgw_scanner counter = scanner;
    PGW_AUTO(pgw_free) column_top *columns = NULL;

    *found = (pgw_evidence){.fields = records.length ? pgw_scan_rest(&counter) : 0};
    if (found->fields > PGW_FEATURES_MAX) {
        found->used_fields = found->fields;
        return PGW_OK;
    }
    PGW_TRY(pgw_alloc(csv->reader->engine, &columns, found->fields, sizeof *columns,
                      "the columns of a table", error));
    for (uint32_t i = 0; i < found->fields; i++)
        columns[i].cell = pgw_scan_field(&scanner).cell;
    look_below(csv, &scanner, columns, found->fields);
    for (uint32_t i = 0; i < found->fields; i++)
        weigh_column(csv, &columns[i], i, found);
    return has_all_names(csv, columns, found->fields, &found->all_names, error);
}
