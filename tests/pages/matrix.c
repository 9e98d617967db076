#include "pages/matrix.h"

#include <math.h>
#include <stdlib.h>

void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (!memory)
        abort();
    return memory;
}

matrix matrix_create(uint32_t rows, uint32_t features, bool weighted)
{
    matrix self = {rows,
                   features,
                   zeroed((size_t)rows * features, sizeof(float)),
                   zeroed(features, sizeof(uint32_t)),
                   zeroed(rows, sizeof(float)),
                   weighted ? zeroed(rows, sizeof(float)) : NULL};

    for (size_t i = 0; i < (size_t)rows * features; i++)
        self.values[i] = NAN;
    return self;
}

void matrix_free(matrix *self)
{
    free(self->values);
    free(self->categories);
    free(self->labels);
    free(self->weights);
}

static void swap(float *a, float *b)
{
    float kept = *a;

    *a = *b;
    *b = kept;
}

void matrix_shuffle(matrix *self, uint64_t seed)
{
    for (uint32_t row = 1; row < self->rows; row++) {
        uint32_t other = test_random(&seed) % (row + 1);

        for (uint32_t feature = 0; feature < self->features; feature++)
            swap(matrix_row(self, row) + feature, matrix_row(self, other) + feature);
        swap(self->labels + row, self->labels + other);
        if (self->weights)
            swap(self->weights + row, self->weights + other);
    }
}

pgw_dataset *matrix_build(const matrix *self, pgw_engine *engine, const char *path,
                          pgw_build_options options, uint32_t batch_rows)
{
    uint32_t step = batch_rows ? batch_rows : self->rows;
    pgw_schema *schema;
    pgw_writer *writer;
    pgw_dataset *dataset;

    ASSERT_OK(pgw_schema_create(engine, self->features, &schema, &test_error));
    for (uint32_t i = 0; i < self->features; i++)
        if (self->categories[i])
            ASSERT_OK(pgw_schema_set_categorical(schema, i, self->categories[i], &test_error));
    options.schema = options.reference ? NULL : schema;
    ASSERT_OK(pgw_writer_open(engine, path, &options, &writer, &test_error));
    for (uint32_t row = 0; row < self->rows; row += step) {
        pgw_batch batch = {MIN(step, self->rows - row), self->features, matrix_row(self, row),
                           .labels = self->labels ? self->labels + row : NULL,
                           .weights = self->weights ? self->weights + row : NULL};

        ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    }
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    pgw_schema_release(schema);
    return dataset;
}

uint32_t bin_of(const pgw_cuts *cuts, uint32_t feature, float value)
{
    const float *edges = cuts->values + cuts->offsets[feature];
    uint32_t low = 0;
    uint32_t high = cuts->offsets[feature + 1] - cuts->offsets[feature] - 1;

    while (low < high) {
        uint32_t middle = (low + high) / 2;

        if (edges[middle] > value)
            high = middle;
        else
            low = middle + 1;
    }
    return isnan(value) ? PGW_NONE : low;
}

pgw_engine *engine_with(pgw_engine_options options)
{
    pgw_engine *engine;

    options.scratch_dir = ".";
    if (!test_isa_supported(options.isa))
        options.isa = PGW_ISA_PLAIN;
    ASSERT_OK(pgw_engine_open(&options, &engine, &test_error));
    return engine;
}
