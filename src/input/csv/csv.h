/*
 * What the parts of the CSV reader share. dialect.c and records.c split text into fields. The files
 * named guess_* work out what a file does not say of itself, as spreadsheets and people save it:
 * where its table starts, whether that has a header, and how it writes numbers and dates.
 */
#ifndef PGW_INPUT_CSV_CSV_H
#define PGW_INPUT_CSV_CSV_H

#include "input/csv/dialect.h"
#include "input/reader/chunks.h"

/* Types come from the leading records, up to either limit. They are held in memory meanwhile. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* so that a small file outlasts its sample */
#define PGW_SAMPLE_RECORDS 6
#else
#define PGW_SAMPLE_RECORDS 50000
#endif
#define PGW_SAMPLE_BYTES (2 * MIB)

/* One file. Zeroed is empty. */
typedef struct pgw_csv_table {
    pgw_binding columns;
    char *header; /* as it was written, without its line end; or NULL */
    size_t header_length;
    bool header_may_recur; /* as in files that were joined; otherwise it could be a row */
    bool has_short_header; /* most records have more fields */
    uint32_t unnamed; /* the first column after column 0 that the header has no name for, or 0 */
} pgw_csv_table;

/* Records of one kind that are worth a warning, and where the first is. */
typedef struct pgw_csv_oddity {
    uint64_t count;
    const char *file;
    uint64_t line;
} pgw_csv_oddity;

typedef struct pgw_csv {
    pgw_reader *reader;
    pgw_interpreter *interpreter; /* the reader's */
    char delimiter;
    bool delimiter_ends_lines; /* of a table without a header, and begins no column */
    pgw_csv_table first;
    pgw_csv_table table; /* being sampled or read */
    char *scratch;       /* for pgw_field_text, on the calling thread */
    pgw_chunks chunks;

    bool warned_of_counting; /* of a first row such as 0,1 */
    uint64_t empty_rows;     /* that gave no row */
    uint64_t waiting_rows;   /* empty ones, which give rows once a record follows in their file */
    uint64_t waiting_line;   /* of the first of those */
    uint64_t blank_lines;    /* of a table of one column */
    pgw_csv_oddity titles;
    pgw_csv_oddity short_rows;
    pgw_csv_oddity totals;
    uint64_t total_line; /* of the current file's last row so far, if it looks like a total */
} pgw_csv;

static inline void pgw_csv_note(pgw_csv_oddity *oddity, uint64_t count, const char *file,
                                uint64_t line)
{
    if (oddity->count == 0)
        *oddity = (pgw_csv_oddity){0, file, line};
    oddity->count += count;
}

/* A record of empty fields is a row of missing values, unless it would need a label. */
static inline bool pgw_csv_keeps_empty_rows(const pgw_csv *csv)
{
    const pgw_binding *columns = &csv->first.columns;

    return !pgw_binding_has(columns, PGW_LABEL) && !pgw_binding_has(columns, PGW_LOWER_BOUND) &&
           !pgw_binding_has(columns, PGW_UPPER_BOUND);
}

/* Passes over empty rows and repeats of the header. */
static inline bool pgw_csv_next_row(const pgw_csv_table *table, pgw_scanner *scanner)
{
    pgw_span header = {table->header, table->header_length};

    while (pgw_scan_record(scanner)) {
        pgw_span rest = span_between(scanner->at, scanner->end);

        span_take(&rest, PGW_BYTE_ORDER_MARK);
        scanner->at = rest.text;
        if (!table->header_may_recur || !span_starts_with(rest, header) ||
            !is_line_end(rest.text[header.length]))
            return true;
        scanner->at += header.length;
    }
    return false;
}

/* guess_evidence.c */

/* The cells of a record, counted by what they suggest. */
typedef struct pgw_evidence {
    uint32_t fields;
    uint32_t used_fields; /* up to the last that is not empty, in this record or below it */
    uint32_t known_names;
    uint32_t headings; /* words above values */
    uint32_t values;
    uint32_t gaps; /* missing cells above values, but for the unnamed index of a data frame */
    uint32_t words;
    uint32_t recurring_words;
    bool all_names; /* of the expected features, or else of the first file */
} pgw_evidence;

/* Weighs the first record against those below it. One that cannot be split has no fields. */
PGW_CHECKED pgw_status pgw_csv_weigh(const pgw_csv *csv, pgw_span records, pgw_evidence *found,
                                     pgw_error *error);

static inline bool pgw_is_surely_header(const pgw_evidence *found)
{
    return found->known_names || found->all_names || (found->headings && !found->values);
}

/* Gives the records from `offset` ahead: three at least, however long, if there are as many. */
PGW_CHECKED pgw_status pgw_csv_peek_top(pgw_source *source, pgw_splitter splitter, size_t offset,
                                        pgw_span *records, pgw_error *error);

/* guess_preamble.c */

/*
 * Consumes the comments and titles above a source's table, after which nothing lies ahead if it has
 * none. The first source with a table sets the delimiter.
 */
PGW_CHECKED pgw_status pgw_csv_skip_preamble(pgw_csv *csv, pgw_source *source, pgw_error *error);

static inline bool pgw_csv_has_table(const pgw_source *source)
{
    return pgw_source_ahead(source).length > 0;
}

/* guess_header.c */

/* Moves to the first file that has a table, finds its columns, and makes the schema. */
PGW_CHECKED pgw_status pgw_csv_begin(pgw_csv *csv, pgw_error *error);

/* Makes csv->table that of `source`, if it has one. Consumes no record. */
PGW_CHECKED pgw_status pgw_csv_enter(pgw_csv *csv, pgw_source *source, pgw_error *error);

void pgw_csv_table_clear(pgw_csv_table *table);

/* guess_types.c */

/* Gives the columns their types, from the leading records of as many files as it takes. */
PGW_CHECKED pgw_status pgw_csv_find_types(pgw_csv *csv, pgw_error *error);

/* Lets its first value decide the type of a column that had none in the sample. */
PGW_CHECKED pgw_status pgw_csv_type_late(pgw_csv *csv, uint32_t column, pgw_span cell,
                                         pgw_error *error);

/* records.c: the grammar, whose context is a pgw_csv. */

pgw_status pgw_csv_parse(const void *context, pgw_chunk *chunk);
pgw_status pgw_csv_settle(void *context, pgw_chunk *chunk, pgw_error *error);

#endif
