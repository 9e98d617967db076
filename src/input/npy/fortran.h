/*
 * An array in Fortran order, whose first row is complete only at the end of the file. It is copied
 * to a scratch file, so that a pipe or gzip works too, and comes back in blocks of rows.
 */
#ifndef PGW_INPUT_NPY_FORTRAN_H
#define PGW_INPUT_NPY_FORTRAN_H

#include "input/npy/header.h"

typedef struct pgw_npy_columns {
    const pgw_npy_header *header;
    const pgw_source *source;
    int fd;
    uint64_t block_rows;
    char *column; /* one column of a block */
    char *block;  /* by row */
} pgw_npy_columns;

/*
 * Consumes the cells of the array, and plans for blocks of about `memory_bytes`. `columns` must be
 * closed even after a failure.
 */
PGW_CHECKED pgw_status pgw_npy_columns_open(pgw_source *source, const pgw_npy_header *header,
                                            uint64_t memory_bytes, pgw_npy_columns *columns,
                                            pgw_error *error);

/* Fills the block with `rows` from `first` on, which are at most block_rows. */
PGW_CHECKED pgw_status pgw_npy_columns_read(pgw_npy_columns *columns, uint64_t first, uint64_t rows,
                                            pgw_error *error);

void pgw_npy_columns_close(pgw_npy_columns *columns);

#endif
