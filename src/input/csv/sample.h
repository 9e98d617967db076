/* What the leading records of delimited text have in each column. */
#ifndef PGW_INPUT_CSV_SAMPLE_H
#define PGW_INPUT_CSV_SAMPLE_H

#include "input/csv/csv.h"

/* How many cells fit only a decimal point, and how many only a decimal comma. */
typedef struct pgw_marks {
    uint32_t points;
    uint32_t commas;
} pgw_marks;

typedef struct pgw_tally {
    uint32_t looks[PGW_LOOK_WORD + 1];
    uint32_t numeric_words; /* that begin with a digit, as quantities do */
    pgw_marks marks;
    bool has_point;           /* in some number, as either mark */
    unsigned excluded_orders; /* that some date does not fit; never all */
    uint32_t compared;        /* long fractions */
    uint32_t merged;          /* of those, the ones that float32 makes equal to an earlier one */
    pgw_merge merge;          /* the first of those */

    /* The first cell that is text and not a number, by its offset because a buffer moves. */
    uint32_t text_length;
    size_t text_offset;
    const pgw_source *text_source;
} pgw_tally;

/* Fills a zeroed tally for each slot. Consumes no record. */
PGW_CHECKED pgw_status pgw_csv_sample(pgw_csv *csv, pgw_tally *tallies, pgw_error *error);

#endif
