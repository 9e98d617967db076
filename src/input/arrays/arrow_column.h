/* Reads some rows of one column of a record batch: numbers, categories or qids. */
#ifndef PGW_INPUT_ARRAYS_ARROW_COLUMN_H
#define PGW_INPUT_ARRAYS_ARROW_COLUMN_H

#include "input/arrays/arrow_roles.h"

typedef struct pgw_arrow_slice {
    const pgw_arrow_roles *roles; /* whose schema gains the categories that are new */
    const struct ArrowArray *batch;
    uint64_t number; /* of the batch */
    uint32_t column;
    uint64_t first_row;
    size_t rows;
    const double *missing;
} pgw_arrow_slice;

/* Writes a float for each row, `step` apart. `memo` has room for one for each row. */
PGW_CHECKED pgw_status pgw_arrow_read_floats(const pgw_arrow_slice *slice, float *floats,
                                             size_t step, float *memo, pgw_error *error);
PGW_CHECKED pgw_status pgw_arrow_read_qids(const pgw_arrow_slice *slice, uint64_t *qids,
                                           pgw_error *error);

/* Refuses a cell. `row` counts from the start of the slice. */
pgw_status pgw_arrow_refuse(const pgw_arrow_slice *slice, size_t row, const char *cause,
                            pgw_error *error);

#endif
