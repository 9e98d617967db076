/* What the parts of the CSV reader share. */
#ifndef PGW_INPUT_CSV_H
#define PGW_INPUT_CSV_H

#include "input/chunks.h"
#include "input/columns.h"
#include "input/csv_dialect.h"

/* Types come from the leading records, up to either limit. They are held in memory meanwhile. */
#define PGW_SAMPLE_RECORDS 50000
#define PGW_SAMPLE_BYTES (2 * MIB)

typedef enum pgw_csv_type {
    PGW_CSV_UNKNOWN, /* all missing so far, so its first value can still decide */
    PGW_CSV_NUMBERS,
    PGW_CSV_NAMES,
} pgw_csv_type;

/* One file. Zeroed is empty. */
typedef struct pgw_csv_table {
    pgw_columns columns;
    char *header; /* as it was written, without its line end; or NULL */
    size_t header_length;
} pgw_csv_table;

typedef struct pgw_csv {
    pgw_reader *reader;
    char delimiter;
    pgw_csv_table first;
    pgw_csv_table table; /* being sampled or read */
    uint8_t *types;      /* a pgw_csv_type for each slot */
    char *scratch;       /* for pgw_field_text, on the calling thread */
    pgw_chunks chunks;
} pgw_csv;

/* Slots number the features, then the label and the weight. */
static inline uint32_t pgw_csv_slot(const pgw_csv *csv, uint32_t target)
{
    uint32_t features = csv->reader->schema->features;

    return target < features ? target : features + (PGW_LABEL - target);
}

/* Passes over blank lines and the header, which also recurs in files that were joined. */
static inline bool pgw_csv_next_row(const pgw_csv_table *table, pgw_scanner *scanner)
{
    pgw_span header = {table->header, table->header_length};

    while (pgw_scan_record(scanner)) {
        if (!header.text || !span_starts_with(span_between(scanner->at, scanner->end), header) ||
            !is_line_end(scanner->at[header.length]))
            return true;
        scanner->at += header.length;
    }
    return false;
}

/* Finds the delimiter and the columns of the first file, and makes the schema. */
PGW_CHECKED pgw_status pgw_csv_begin(pgw_csv *csv, pgw_error *error);

/* Makes csv->table that of `source`, consuming nothing. */
PGW_CHECKED pgw_status pgw_csv_enter(pgw_csv *csv, pgw_source *source, pgw_error *error);

void pgw_csv_table_clear(pgw_csv_table *table);

typedef enum pgw_look {
    PGW_LOOK_MISSING,
    PGW_LOOK_FILLER, /* missing among numbers, and a name among names */
    PGW_LOOK_INTEGER,
    PGW_LOOK_FRACTION,
    PGW_LOOK_FORMATTED, /* a number that is not read, such as 1,5 or $3 */
    PGW_LOOK_WORD,
} pgw_look;

pgw_look pgw_csv_look(const pgw_csv *csv, pgw_span cell);

static inline bool pgw_look_is_number(pgw_look look)
{
    return look == PGW_LOOK_INTEGER || look == PGW_LOOK_FRACTION || look == PGW_LOOK_FORMATTED;
}

/* Fills csv->types, from the schema and from the leading records of as many files as it takes. */
PGW_CHECKED pgw_status pgw_csv_find_types(pgw_csv *csv, pgw_error *error);

PGW_CHECKED pgw_status pgw_csv_set_type(pgw_csv *csv, uint32_t target, pgw_csv_type type,
                                        pgw_error *error);

#endif
