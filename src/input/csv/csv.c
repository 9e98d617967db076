/* Reads delimited text: finds the table in each file, then the types, and then parses the rows. */
#include "input/csv/csv.h"

#include "input/columns/summary.h"

#include <inttypes.h>

static void warn_of_oddity(const pgw_csv *csv, const pgw_csv_oddity *oddity, const char *message)
{
    if (oddity->count)
        pgw_warn(csv->reader->engine, "%s, line %" PRIu64 ": %s (%" PRIu64 " such %s in all)",
                 oddity->file, oddity->line, message, oddity->count,
                 oddity->count == 1 ? "line" : "lines");
}

static void warn_of_rows(const pgw_csv *csv)
{
    const pgw_reader *reader = csv->reader;

    if (csv->short_rows.count)
        pgw_warn(reader->engine,
                 "filled %" PRIu64 " short %s with missing values; the first is %s, line %" PRIu64,
                 csv->short_rows.count, csv->short_rows.count == 1 ? "record" : "records",
                 csv->short_rows.file, csv->short_rows.line);
    warn_of_oddity(csv, &csv->totals,
                   "the last row looks like a total, but is read as data; remove it if it is one");
    if (csv->blank_lines)
        pgw_warn(reader->engine,
                 "%" PRIu64 " %s of a table of one column gave no row; a blank line is passed "
                 "over, so write NA for a missing value",
                 csv->blank_lines, csv->blank_lines == 1 ? "line" : "lines");
    /* Whoever pairs predictions with lines must know of it. */
    if (csv->empty_rows)
        pgw_report(reader->engine,
                   pgw_csv_keeps_empty_rows(csv) ? PGW_LEVEL_WARNING : PGW_LEVEL_INFO,
                   "passed over %" PRIu64 " %s of nothing but delimiters%s", csv->empty_rows,
                   csv->empty_rows == 1 ? "row" : "rows",
                   pgw_csv_keeps_empty_rows(csv) ? " at the end" : "");
}

/* The key of the first folder in which two paths differ, if that is named key=value. */
static pgw_span differing_key(const char *path, const char *other)
{
    const char *name = path;

    for (; *path && *path == *other; path++, other++)
        name = *path == '/' ? path + 1 : name;

    const char *equals = memchr(name, '=', (size_t)(path - name));

    return span_between(name, equals && strchr(path, '/') ? equals : name);
}

/* Spark and Hive leave a partition's column out of its files. */
static void warn_of_partitions(const pgw_csv *csv)
{
    const pgw_shards *shards = &csv->reader->shards;

    for (size_t i = 1; i < shards->count && !csv->interpreter->intent.expected; i++) {
        pgw_span key = differing_key(shards->paths[i - 1], shards->paths[i]);

        if (key.length &&
            pgw_names_find(&csv->first.columns.names, key.text, key.length) == PGW_NONE) {
            pgw_warn(csv->reader->engine,
                     "the folders' key %s is no column of these files, so it is no feature; "
                     "only Parquet files get columns from their folders",
                     pgw_quote(key).text);
            return;
        }
    }
}

/* A lone column of names may well have a category that is spelled as its header. */
static void pass_header(pgw_csv *csv, pgw_source *source)
{
    pgw_csv_table *table = &csv->table;
    uint32_t target = table->columns.targets[0];

    source->line = pgw_source_line(source, table->header_length);
    pgw_source_consume(source, table->header_length);
    if (table->columns.names.count == 1 && target != PGW_NONE &&
        pgw_reading_of(csv->interpreter, target)->type == PGW_CELLS_NAMES)
        table->header_may_recur = false;
}

static pgw_status read_table(pgw_csv *csv, pgw_source *source, pgw_error *error)
{
    pgw_grammar grammar = {pgw_csv_splitter(&csv->delimiter), pgw_csv_parse, pgw_csv_settle, csv};

    csv->total_line = 0;
    PGW_TRY(pgw_csv_enter(csv, source, error));

    const pgw_reader *reader = csv->reader;
    uint64_t first_line = source->line + csv->table.columns.has_header;
    uint64_t first_row = reader->interpreter.rows + reader->interpreter.dropped_rows;

    if (!csv->table.columns.has_header && pgw_csv_keeps_empty_rows(csv)) {
        csv->waiting_rows = source->empty_rows;
        csv->waiting_line = source->line - source->empty_rows;
    }
    if (pgw_csv_has_table(source))
        pass_header(csv, source);
    PGW_TRY(pgw_chunks_read(&csv->chunks, csv->reader, &grammar, error));
    csv->empty_rows += csv->waiting_rows;
    csv->waiting_rows = 0;

    uint64_t last_line =
        first_line + (reader->interpreter.rows + reader->interpreter.dropped_rows - first_row);

    /* With one column, a blank line may be how a missing value was saved. */
    if (csv->first.columns.names.count == 1 && source->line > last_line)
        csv->blank_lines += source->line - last_line;
    if (csv->total_line)
        pgw_csv_note(&csv->totals, 1, source->name, csv->total_line);
    return PGW_OK;
}

static pgw_status read_tables(pgw_csv *csv, pgw_error *error)
{
    pgw_reader *reader = csv->reader;
    uint64_t memory_bytes = reader->input->memory_bytes;

    PGW_TRY(pgw_csv_begin(csv, error));
    PGW_TRY(pgw_csv_find_types(csv, error));
    PGW_TRY(pgw_reader_keep_own(reader, error));
    PGW_TRY(pgw_chunks_init(reader->engine, &csv->chunks,
                            memory_bytes - MIN(memory_bytes, PGW_SAMPLE_BYTES), error));
    while (reader->source) {
        PGW_TRY(read_table(csv, reader->source, error));
        PGW_TRY(pgw_reader_advance(reader, error));
    }
    return PGW_OK;
}

pgw_status pgw_read_csv(pgw_reader *reader, pgw_error *error)
{
    pgw_csv csv = {reader, &reader->interpreter, .delimiter = reader->options->delimiter};
    pgw_status status = read_tables(&csv, error);

    /* Even after a failure, which a wrong guess here may have caused. */
    warn_of_oddity(
        &csv, &csv.titles,
        "passed over as a title above the table; `first_line` says where a table starts");
    if (status == PGW_OK) {
        warn_of_rows(&csv);
        warn_of_partitions(&csv);
        status = pgw_reader_finish(reader, &csv.first.columns, error);
    } else if (status == PGW_ERR_BUDGET) {
        pgw_warn_of_identifiers(csv.interpreter);
    }
    pgw_chunks_clear(&csv.chunks);
    pgw_csv_table_clear(&csv.first);
    pgw_csv_table_clear(&csv.table);
    pgw_free(csv.scratch);
    return status;
}
