/*
 * Splitting delimited text into records and fields. A quote is special only at the start of a
 * field, so 5" is plain text. All text here finishes with a line end, as pgw_source_peek gives it.
 */
#ifndef PGW_INPUT_CSV_DIALECT_H
#define PGW_INPUT_CSV_DIALECT_H

#include "input/source/source.h"

typedef struct pgw_scanner {
    const char *at;
    const char *end;
    char delimiter;      /* a space stands for any run of spaces and tabs */
    uint32_t empty_rows; /* of delimiters alone, that were passed over */
} pgw_scanner;

typedef struct pgw_csv_field {
    pgw_span cell;     /* without the quotes or the spaces around it */
    bool escaped;      /* its quotes are still doubled */
    bool last;         /* of its record */
    const char *fault; /* why the record cannot be split any further, to follow the cell; or NULL */
} pgw_csv_field;

static inline pgw_scanner pgw_scan(pgw_span text, char delimiter)
{
    return (pgw_scanner){text.text, span_end(text), delimiter, 0};
}

/* Passes over blank lines and rows of empty fields, and returns whether a record follows. */
bool pgw_scan_record(pgw_scanner *scanner);

/* Whether the next line is such a row, and not blank. */
bool pgw_is_empty_row(pgw_scanner scanner);

pgw_csv_field pgw_scan_field(pgw_scanner *scanner);

/* For text that cannot be split: a fault if its first line has \" in it, or else NULL. */
const char *pgw_backslash_fault(pgw_span text);

/* Passes over the rest of a record, and returns how many fields that was, or 0 at a fault. */
uint32_t pgw_scan_rest(pgw_scanner *scanner);

/* The same, and returns whether it had no fault and nothing after its first `count` fields. */
bool pgw_scan_within(pgw_scanner *scanner, uint32_t count);

/* Gives a field's text with its quotes single, in `*scratch` (from pgw_grow) if need be. */
PGW_CHECKED pgw_status pgw_field_text(pgw_engine *engine, const pgw_csv_field *field,
                                      char **scratch, pgw_span *text, pgw_error *error);

/* Cuts between records. `delimiter` must outlive the splitter. */
pgw_splitter pgw_csv_splitter(const char *delimiter);

/* The delimiter that splits the first lines most evenly. */
char pgw_detect_delimiter(pgw_span lines);

/* The number of fields that most of the first records have; of those that tie, the earliest. */
uint32_t pgw_usual_fields(pgw_span records, char delimiter);

#endif
