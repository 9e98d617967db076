/* How each column of a delimited file is read: its type, decimal mark and order of dates. */
#include "input/csv/csv.h"

/* How many cells fit only a decimal point, and how many only a decimal comma. */
typedef struct mark_counts {
    uint32_t points;
    uint32_t commas;
} mark_counts;

/* What the leading records have in one column. */
typedef struct sampled_column {
    uint32_t looks[PGW_LOOKS];
    mark_counts marks;
    bool has_point;           /* in some number, as either mark */
    unsigned excluded_orders; /* that some date does not fit; never all */
} sampled_column;

typedef struct sample {
    pgw_csv *csv;
    sampled_column *sampled;
    uint32_t records;
    size_t bytes; /* of records without their line ends, so that sharding changes nothing */
    bool closed;
} sample;

static void tally_cell(sample *taken, uint32_t target, pgw_span cell)
{
    const pgw_interpreter *interpreter = taken->csv->interpreter;
    sampled_column *seen = &taken->sampled[pgw_column_slot(interpreter->schema->features, target)];
    pgw_clue clue = pgw_examine_cell(&interpreter->conventions.missing, cell);

    seen->looks[clue.look]++;
    seen->marks.points += clue.mark == '.';
    seen->marks.commas += clue.mark == ',';
    if (!seen->has_point && pgw_look_is_value(clue.look))
        seen->has_point = memchr(cell.text, '.', cell.length) != NULL;
    /* A date that contradicts those before it is refused when the parser reaches it. */
    if (clue.date_orders & ~seen->excluded_orders)
        seen->excluded_orders |= PGW_ALL_DATE_ORDERS & ~clue.date_orders;
}

static void tally_record(sample *taken, pgw_scanner *scanner)
{
    const pgw_binding *columns = &taken->csv->table.columns;
    pgw_scanner start = *scanner;
    pgw_csv_field field = {0};

    /* A malformed record is refused when the parser reaches it, after any earlier fault. */
    if (!pgw_scan_within(scanner, columns->names.count)) {
        taken->closed = true;
        return;
    }
    taken->bytes += (size_t)(scanner->at - start.at) - 1;
    taken->closed = ++taken->records == PGW_SAMPLE_RECORDS || taken->bytes >= PGW_SAMPLE_BYTES;
    for (uint32_t i = 0; i < columns->names.count && !field.last; i++) {
        field = pgw_scan_field(&start);
        if (columns->targets[i] != PGW_NONE)
            tally_cell(taken, columns->targets[i], field.cell);
    }
}

static pgw_status sample_source(sample *taken, pgw_source *source, pgw_error *error)
{
    pgw_csv *csv = taken->csv;
    pgw_span records;

    PGW_TRY(pgw_csv_enter(csv, source, error));

    size_t offset = pgw_csv_has_table(source) ? csv->table.header_length : 0;

    do {
        PGW_TRY(pgw_source_peek(source, pgw_csv_splitter(&csv->delimiter), offset, PGW_SNIFF_BYTES,
                                &records, error));
        offset += records.length;

        pgw_scanner scanner = pgw_scan(records, csv->delimiter);

        while (!taken->closed && pgw_csv_next_row(&csv->table, &scanner))
            tally_record(taken, &scanner);
    } while (records.length && !taken->closed);
    return PGW_OK;
}

/* Fills a zeroed entry for each slot. Consumes no record. */
static pgw_status take_sample(pgw_csv *csv, sampled_column *sampled, pgw_error *error)
{
    sample taken = {.csv = csv, .sampled = sampled};

    for (pgw_source *source = csv->reader->source; source; source = source->next) {
        PGW_TRY(sample_source(&taken, source, error));
        if (taken.closed)
            break;
        PGW_TRY(pgw_reader_look_past(csv->reader, source, error));
    }
    return PGW_OK;
}

/* The column's own cells settle its mark if they can, and otherwise those of all columns. */
static pgw_notation choose_notation(const pgw_csv *csv, mark_counts own, mark_counts all)
{
    pgw_decimal option = csv->reader->options->decimal;

    if (option != PGW_DECIMAL_AUTO)
        return option == PGW_DECIMAL_COMMA ? PGW_NOTATION_COMMA : PGW_NOTATION_POINT;
    if (own.points || own.commas)
        return own.commas > own.points ? PGW_NOTATION_COMMA : PGW_NOTATION_POINT;
    /* Between commas, a quoted "1,5" may as well be a list. */
    if (all.commas)
        return all.points || csv->delimiter == ',' ? PGW_NOTATION_UNKNOWN : PGW_NOTATION_COMMA;
    /* Semicolons are the delimiter where the comma is taken. */
    if (all.points)
        return csv->delimiter == ';' ? PGW_NOTATION_LIKELY_POINT : PGW_NOTATION_POINT;
    return csv->delimiter == ';' || csv->interpreter->conventions.grouping_points
               ? PGW_NOTATION_UNKNOWN
               : PGW_NOTATION_LIKELY_POINT;
}

static unsigned choose_date_orders(const pgw_csv *csv, unsigned own_excluded, unsigned all_excluded)
{
    pgw_date_order option = csv->reader->options->date_order;

    if (option != PGW_DATE_ORDER_AUTO)
        return 1U << option;
    /* Columns that contradict each other say nothing of a third. */
    return PGW_ALL_DATE_ORDERS &
           ~(all_excluded == PGW_ALL_DATE_ORDERS ? own_excluded : all_excluded);
}

static pgw_status set_type(pgw_csv *csv, const pgw_binding *columns, uint32_t column,
                           pgw_cell_type type, pgw_error *error)
{
    uint32_t target = columns->targets[column];

    /* Any thread must be able to tell a missing label, and that depends on the type. */
    if (type == PGW_CELLS_UNKNOWN && target == PGW_LABEL)
        type = PGW_CELLS_NUMBERS;
    return pgw_find_type(csv->interpreter, target, type, false,
                         pgw_describe_column(columns, column).message, error);
}

pgw_status pgw_csv_type_late(pgw_csv *csv, uint32_t column, pgw_span cell, pgw_error *error)
{
    uint64_t looks[PGW_LOOKS] = {0};

    looks[pgw_examine_cell(&csv->interpreter->conventions.missing, cell).look]++;

    pgw_cell_type type = pgw_judge_looks(looks);

    return set_type(csv, &csv->table.columns, column, type ? type : PGW_CELLS_NUMBERS, error);
}

static pgw_status assign_types(pgw_csv *csv, const sampled_column *sampled, pgw_error *error)
{
    const pgw_binding *columns = &csv->first.columns;

    for (uint32_t i = 0; i < columns->names.count; i++) {
        uint32_t target = columns->targets[i];
        uint64_t looks[PGW_LOOKS];

        if (target == PGW_NONE || target == PGW_QID)
            continue;
        for (pgw_look look = 0; look < PGW_LOOKS; look++)
            looks[look] =
                sampled[pgw_column_slot(csv->interpreter->schema->features, target)].looks[look];
        PGW_TRY(set_type(csv, columns, i, pgw_judge_looks(looks), error));
    }
    return PGW_OK;
}

static void assign_notations(pgw_csv *csv, const sampled_column *sampled)
{
    pgw_interpreter *interpreter = csv->interpreter;
    const pgw_reading *readings = interpreter->readings;
    uint32_t features = interpreter->schema->features;
    mark_counts marks = {0};
    unsigned excluded_orders = 0;
    bool grouping_points = false;

    for (uint32_t i = 0; i < features + PGW_ROLES; i++) {
        if (readings[i].type == PGW_CELLS_NUMBERS) {
            marks.points += sampled[i].marks.points;
            marks.commas += sampled[i].marks.commas;
        }
        if (readings[i].type == PGW_CELLS_DATES)
            excluded_orders |= sampled[i].excluded_orders;
    }
    for (uint32_t i = 0; i < features + PGW_ROLES; i++) {
        pgw_set_notation(interpreter, i < features ? i : PGW_LABEL - (i - features),
                         choose_notation(csv, sampled[i].marks, marks),
                         choose_date_orders(csv, sampled[i].excluded_orders, excluded_orders));
        grouping_points |= readings[i].type == PGW_CELLS_NUMBERS &&
                           readings[i].notation == PGW_NOTATION_COMMA && sampled[i].has_point;
    }
    /* Between semicolons 1.234 is a question anyway, but a file of one column has no delimiter. */
    interpreter->conventions.grouping_points |=
        grouping_points && (csv->delimiter != ';' || features == 1);
}

pgw_status pgw_csv_find_types(pgw_csv *csv, pgw_error *error)
{
    PGW_AUTO(pgw_free) sampled_column *sampled = NULL;

    PGW_TRY(pgw_begin_types(csv->interpreter, error));
    PGW_TRY(pgw_alloc(csv->reader->engine, &sampled, csv->interpreter->schema->features + PGW_ROLES,
                      sizeof *sampled, "the types of columns", error));
    PGW_TRY(take_sample(csv, sampled, error));
    PGW_TRY(assign_types(csv, sampled, error));
    assign_notations(csv, sampled);
    return PGW_OK;
}
