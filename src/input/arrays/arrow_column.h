/* Brings some rows of one column of a record batch to the interpreter. */
#ifndef PGW_INPUT_ARRAYS_ARROW_COLUMN_H
#define PGW_INPUT_ARRAYS_ARROW_COLUMN_H

#include "input/arrays/arrow_header.h"

/* One chunk of rows, as it is made. The arrays grow, and are kept from chunk to chunk. */
typedef struct pgw_arrow_chunk {
    float *values;
    pgw_role_arrays roles;
    pgw_remainders noted;
    uint32_t *places; /* of each row of the slice; PGW_NONE for one that is dropped */
    float *column;    /* room for a float for each row */
} pgw_arrow_chunk;

typedef struct pgw_arrow_slice {
    pgw_arrow_header *header;
    pgw_arrow_chunk *chunk;
    const struct ArrowArray *batch;
    uint64_t number; /* of the batch */
    uint32_t column;
    uint64_t first_row;
    size_t rows;
    const double *missing;
} pgw_arrow_slice;

/* For a column of labels: drops the rows that have none, in the chunk's `places`. */
PGW_CHECKED pgw_status pgw_arrow_drop_unlabeled(const pgw_arrow_slice *slice, pgw_error *error);

/* Gives the chunk the column's values. */
PGW_CHECKED pgw_status pgw_arrow_read_column(const pgw_arrow_slice *slice, pgw_error *error);

#endif
