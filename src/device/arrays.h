/* Kernels that read the caller's arrays, of any type, stride and alignment, on the device. */
#ifndef PGW_DEVICE_ARRAYS_H
#define PGW_DEVICE_ARRAYS_H

#include <pagewood/device.h>
#include <pagewood/writer.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PGW_RUN_TILE_ROWS 1024

/* Rows of numbers. A plain array has one column. */
typedef struct pgw_cells {
    const char *bytes;
    int64_t row_stride;
    int64_t column_stride;
    uint32_t rows;
    uint32_t columns;
    pgw_type type;
} pgw_cells;

/* The number of some type that means missing: `real` for floats, and `integer` for the rest. */
typedef struct pgw_sentinel {
    bool exists;
    double real;
    uint64_t integer; /* a negative one wraps around */
} pgw_sentinel;

/* The extremes of some floats, as ranks. */
typedef struct pgw_ordered_range {
    uint32_t least;
    uint32_t most;
} pgw_ordered_range;

/* Turns a float's bits into a number of the same order, and back. NaNs lie beyond the infinities.
 */
PGW_ANYWHERE uint32_t pgw_rank_of_bits(uint32_t bits)
{
    return bits >> 31 ? ~bits : bits | 0x80000000;
}

PGW_ANYWHERE uint32_t pgw_bits_of_rank(uint32_t rank)
{
    return rank >> 31 ? rank & 0x7fffffff : ~rank;
}

/* Every pointer is to the device. A launch takes fewer than 2^31 cells. */
typedef struct pgw_array_kernels {
    /* As pgw_matrix_floats. The mask's bytes may be NULL. */
    pgw_status (*to_floats)(pgw_cells cells, pgw_cells mask, pgw_sentinel missing,
                            const uint32_t *order, float *floats, pgw_stream stream,
                            pgw_error *error);

    /* Converts a field, in which -0 becomes 0, and widens `extremes` to hold it. */
    pgw_status (*to_field)(pgw_cells cells, float *floats, pgw_ordered_range *extremes,
                           pgw_stream stream, pgw_error *error);

    pgw_status (*to_integers)(pgw_cells cells, uint64_t *integers, pgw_stream stream,
                              pgw_error *error);

    /* Narrows and reorders indices. Lowers `*valid` to the first that is not in [0, limit). */
    pgw_status (*to_indices)(pgw_cells cells, uint32_t limit, const uint32_t *order,
                             uint32_t *indices, uint32_t *valid, pgw_stream stream,
                             pgw_error *error);

    /*
     * Finds runs of equal integers. If `runs` is NULL, writes how many start in each tile of
     * PGW_RUN_TILE_ROWS. Otherwise `tiles` has how many start before each, and `runs` gets two
     * numbers for every run: its integer, and its first row.
     */
    pgw_status (*find_runs)(pgw_cells cells, uint32_t *tiles, uint64_t *runs, pgw_stream stream,
                            pgw_error *error);

    /* Sets the flag of each column of compact floats that has a magnitude from 2^24 on. */
    pgw_status (*find_large)(const float *floats, uint32_t count, uint32_t columns, uint32_t *flags,
                             pgw_stream stream, pgw_error *error);

    /* Copies floats to places that lie `step` apart. */
    pgw_status (*scatter)(const float *floats, uint32_t count, float *into, uint32_t step,
                          pgw_stream stream, pgw_error *error);
} pgw_array_kernels;

extern const pgw_array_kernels pgw_cuda_arrays;

#ifdef __cplusplus
}
#endif

#endif
