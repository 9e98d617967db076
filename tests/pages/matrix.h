/* A table in plain memory, to build datasets from and to check them against. */
#ifndef PGW_TESTS_MATRIX_H
#define PGW_TESTS_MATRIX_H

#include "support/support.h"

typedef struct matrix {
    uint32_t rows;
    uint32_t features;
    float *values;        /* by row; missing at first */
    uint32_t *categories; /* for each feature; 0 for a numeric one */
    float *labels;
    float *weights; /* NULL unless asked for */
} matrix;

/* Zeroed memory, for free(). */
void *zeroed(size_t count, size_t size);

matrix matrix_create(uint32_t rows, uint32_t features, bool weighted);
void matrix_free(matrix *self);
void matrix_shuffle(matrix *self, uint64_t seed);

static inline float *matrix_row(const matrix *self, uint32_t row)
{
    return self->values + (size_t)row * self->features;
}

/* Pushes `batch_rows` at a time, or all at once for 0. `path` is as for pgw_writer_open. */
pgw_dataset *matrix_build(const matrix *self, pgw_engine *engine, const char *path,
                          pgw_build_options options, uint32_t batch_rows);

/* The bin that the cuts give a value, or PGW_NONE. */
uint32_t bin_of(const pgw_cuts *cuts, uint32_t feature, float value);

/* With scratch files in the working directory, and plain C if the processor lacks options.isa. */
pgw_engine *engine_with(pgw_engine_options options);

#endif
