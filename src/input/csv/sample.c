#include "input/csv/sample.h"

typedef struct sample {
    pgw_csv *csv;
    pgw_sampled_column *sampled;
    uint32_t records;
    size_t bytes; /* of records without their line ends, so that sharding changes nothing */
    bool closed;
} sample;

static void tally_cell(sample *taken, uint32_t target, pgw_span cell)
{
    const pgw_interpreter *interpreter = taken->csv->interpreter;
    pgw_sampled_column *seen =
        &taken->sampled[pgw_column_slot(interpreter->schema->features, target)];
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

pgw_status pgw_csv_sample(pgw_csv *csv, pgw_sampled_column *sampled, pgw_error *error)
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
