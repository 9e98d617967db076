/* The header of a NumPy .npy file, versions 1 to 3, and the cell types that it can name. */
#ifndef PGW_INPUT_NPY_HEADER_H
#define PGW_INPUT_NPY_HEADER_H

#include "input/source/source.h"

/* Turns `count` cells, which need not be aligned, into floats. */
typedef void pgw_npy_converter(const char *cells, size_t count, float *values);

/* Gives one cell without loss, even an integer of 64 bits. */
typedef long double pgw_npy_reader(const char *cell);

typedef struct pgw_npy_header {
    uint64_t rows;
    uint32_t columns;
    uint32_t cell_bytes;
    pgw_npy_converter *convert; /* NULL if the cells are floats already */
    pgw_npy_reader *read;
    bool by_column; /* Fortran order */
    bool is_single; /* its type is a float of at most 32 bits */
} pgw_npy_header;

/* Consumes the header. Refuses what is not a table of real numbers. */
PGW_CHECKED pgw_status pgw_npy_read_header(pgw_source *source, pgw_npy_header *header,
                                           pgw_error *error);

#endif
