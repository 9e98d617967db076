/*
 * Turns a CSC batch into CSR, a window of rows at a time.
 *
 * A column whose rows rise is walked once by a cursor, so windows can be small. Any other column is
 * scanned for every window; windows then take up to a quarter of the free budget, to be few.
 */
#ifndef PGW_INPUT_ARRAYS_TRANSPOSE_H
#define PGW_INPUT_ARRAYS_TRANSPOSE_H

#include "input/arrays/numbers.h"

/* Lines, which are rows or columns, of entries. The offsets have been checked. */
typedef struct pgw_compressed {
    uint64_t lines;
    pgw_array offsets;
    pgw_array indices;
    pgw_array values;
} pgw_compressed;

/* Takes the rows from `first_row` on, which live until it returns. Values keep their type. */
typedef pgw_status pgw_csr_sink(void *context, const pgw_compressed *rows, uint64_t first_row,
                                pgw_error *error);

/* Refuses a row that is out of range, or twice in a column, as a fault of batch `number`. */
PGW_CHECKED pgw_status pgw_transpose_csc(pgw_engine *engine, const pgw_compressed *columns,
                                         uint64_t rows, uint64_t number, pgw_csr_sink *sink,
                                         void *context, pgw_error *error);

#endif
