#include "input/csv/sample.h"

/* float32 keeps apart any two numbers that are written as briefly as this. */
#define EXACT_LENGTH_MAX 7
#define COMPARED_CELLS_MAX 32768 /* each is parsed a second time */

typedef struct sample {
    pgw_csv *csv;
    pgw_tally *tallies;
    uint32_t records;
    size_t bytes; /* of records without their line ends, so that sharding changes nothing */
    uint32_t compared;
    bool closed;
} sample;

static pgw_status check_precision(sample *taken, uint32_t feature, pgw_span cell, char mark,
                                  pgw_tally *seen, pgw_error *error)
{
    pgw_reader *reader = taken->csv->reader;
    pgw_spelling plain;
    pgw_merge merge;

    if (cell.length <= EXACT_LENGTH_MAX || feature >= PGW_FEATURES_MAX || reader->merges.off ||
        taken->compared == COMPARED_CELLS_MAX || !pgw_respell(cell, mark, &plain))
        return PGW_OK;

    pgw_exact_value exact = {feature, pgw_parse_double(plain.text, plain.text + plain.length)};

    taken->compared++;
    seen->compared++;
    PGW_TRY(pgw_merges_compare(reader->engine, &reader->merges, exact, &merge, error));
    if (merge.values[0] != merge.values[1] && seen->merged++ == 0)
        seen->merge = merge;
    return PGW_OK;
}

static pgw_status tally_cell(sample *taken, const pgw_source *source, uint32_t target,
                             pgw_span cell, pgw_error *error)
{
    pgw_reader *reader = taken->csv->reader;
    pgw_tally *seen = &taken->tallies[pgw_slot(reader->schema, target)];
    pgw_clue clue = pgw_examine_cell(&reader->missing, cell);

    seen->looks[clue.look]++;
    seen->marks.points += clue.mark == '.';
    seen->marks.commas += clue.mark == ',';
    if (!seen->has_point && pgw_look_is_value(clue.look))
        seen->has_point = memchr(cell.text, '.', cell.length) != NULL;
    /* A date that contradicts those before it is refused when the parser reaches it. */
    if (clue.date_orders & ~seen->excluded_orders)
        seen->excluded_orders |= PGW_ALL_DATE_ORDERS & ~clue.date_orders;
    if (clue.look >= PGW_LOOK_BOOLEAN) {
        seen->numeric_words += is_digit(cell.text[0]);
        if (!seen->text_source) {
            seen->text_source = source;
            seen->text_offset = (size_t)(cell.text - pgw_source_ahead(source).text);
            seen->text_length = (uint32_t)cell.length;
        }
    }
    return clue.mark ? check_precision(taken, target, cell, clue.mark, seen, error) : PGW_OK;
}

static pgw_status tally_record(sample *taken, const pgw_source *source, pgw_scanner *scanner,
                               pgw_error *error)
{
    const pgw_binding *columns = &taken->csv->table.columns;
    pgw_scanner start = *scanner;
    pgw_csv_field field = {0};

    /* A malformed record is refused when the parser reaches it, after any earlier fault. */
    if (!pgw_scan_within(scanner, columns->names.count)) {
        taken->closed = true;
        return PGW_OK;
    }
    taken->bytes += (size_t)(scanner->at - start.at) - 1;
    taken->closed = ++taken->records == PGW_SAMPLE_RECORDS || taken->bytes >= PGW_SAMPLE_BYTES;
    for (uint32_t i = 0; i < columns->names.count && !field.last; i++) {
        field = pgw_scan_field(&start);
        if (columns->targets[i] != PGW_NONE)
            PGW_TRY(tally_cell(taken, source, columns->targets[i], field.cell, error));
    }
    return PGW_OK;
}

static pgw_status sample_source(sample *taken, pgw_source *source, pgw_error *error)
{
    pgw_csv *csv = taken->csv;
    pgw_span records;
    size_t offset = 0;

    PGW_TRY(pgw_csv_enter(csv, source, error));
    do {
        PGW_TRY(pgw_source_peek(source, pgw_csv_cutter(&csv->delimiter), offset, PGW_SNIFF_BYTES,
                                &records, error));
        offset += records.length;

        pgw_scanner scanner = pgw_scan(records, csv->delimiter);

        while (!taken->closed && pgw_csv_next_row(&csv->table, &scanner))
            PGW_TRY(tally_record(taken, source, &scanner, error));
    } while (records.length && !taken->closed);
    return PGW_OK;
}

pgw_status pgw_csv_sample(pgw_csv *csv, pgw_tally *tallies, pgw_error *error)
{
    sample taken = {.csv = csv, .tallies = tallies};

    for (pgw_source *source = csv->reader->source; source; source = source->next) {
        PGW_TRY(sample_source(&taken, source, error));
        if (taken.closed)
            break;
        PGW_TRY(pgw_reader_look_past(csv->reader, source, error));
    }
    return PGW_OK;
}
