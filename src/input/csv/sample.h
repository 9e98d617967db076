/* What the leading records of delimited text have in each column. */
#ifndef PGW_INPUT_CSV_SAMPLE_H
#define PGW_INPUT_CSV_SAMPLE_H

#include "input/csv/csv.h"

/* How many cells fit only a decimal point, and how many only a decimal comma. */
typedef struct pgw_marks {
    uint32_t points;
    uint32_t commas;
} pgw_marks;

typedef struct pgw_sampled_column {
    uint32_t looks[PGW_LOOKS];
    pgw_marks marks;
    bool has_point;           /* in some number, as either mark */
    unsigned excluded_orders; /* that some date does not fit; never all */
} pgw_sampled_column;

/* Fills a zeroed entry for each slot. Consumes no record. */
PGW_CHECKED pgw_status pgw_csv_sample(pgw_csv *csv, pgw_sampled_column *sampled, pgw_error *error);

#endif
