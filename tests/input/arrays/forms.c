#include "input/arrays/forms.h"

#include <stdlib.h>

static const double sentinel = 127;

float *random_table(uint64_t rows, uint32_t features, double present, uint64_t seed)
{
    float *table = calloc(rows * features, sizeof(float));

    ck_assert_ptr_nonnull(table);
    for (uint64_t i = 0; i < rows * features; i++)
        table[i] = test_uniform(&seed) < present ? (float)(test_random(&seed) % 100) : NAN;
    return table;
}

static int64_t size_of(pgw_type type)
{
    return (int64_t)store_number(&(double){0}, type, 0);
}

static void make_dense(form *self, const float *table, arrangement how)
{
    pgw_batch *batch = &self->batch;
    int64_t rows = (int64_t)batch->rows;
    int64_t features = batch->features;
    int64_t odd = how == PADDED;
    int64_t cell = size_of(batch->value_type) + odd;
    int64_t bytes = rows * features * cell;
    int64_t sign = how == REVERSED ? -1 : 1;

    self->memory[0] = malloc((size_t)bytes);
    self->strides[0] = sign * cell * (how == BY_COLUMN ? 1 : features);
    self->strides[1] = sign * cell * (how == BY_COLUMN ? rows : 1);

    char *first = self->memory[0] + (how == REVERSED ? bytes - cell : odd);

    for (int64_t i = 0; i < rows * features; i++)
        store_number(first + i / features * self->strides[0] + i % features * self->strides[1],
                     batch->value_type, isnan(table[i]) ? sentinel : table[i]);
    batch->values = first;
    batch->strides = how == BY_ROW ? NULL : self->strides;
    batch->missing = &sentinel;
}

/* Every array starts at an odd address, and the entries at position 1. */
static void make_sparse(form *self, const float *table, arrangement how)
{
    pgw_batch *batch = &self->batch;
    uint64_t lines = how == CSR ? batch->rows : batch->features;
    uint64_t length = how == CSR ? batch->features : batch->rows;
    size_t value_bytes = (size_t)size_of(batch->value_type);
    size_t index_bytes = (size_t)size_of(batch->index_type);
    size_t entries = 1;

    for (uint64_t i = 0; i < lines * length; i++)
        entries += !isnan(table[i]);

    char *values = (self->memory[0] = malloc(1 + entries * value_bytes)) + 1;
    char *indices = (self->memory[1] = malloc(1 + entries * index_bytes)) + 1;
    char *offsets = (self->memory[2] = malloc(1 + (lines + 1) * index_bytes)) + 1;

    entries = 1;
    store_number(offsets, batch->offset_type, 1);
    for (uint64_t line = 0; line < lines; line++) {
        for (uint64_t i = 0; i < length; i++) {
            uint64_t at = how == CSC_UNSORTED && line % 3 ? length - 1 - i : i;
            float value = table[how == CSR ? line * length + at : at * lines + line];

            if (isnan(value))
                continue;
            store_number(indices + entries * index_bytes, batch->index_type, (double)at);
            store_number(values + entries++ * value_bytes, batch->value_type, value);
        }
        store_number(offsets + (line + 1) * index_bytes, batch->offset_type, (double)entries);
    }
    batch->values = values;
    batch->indices = indices;
    batch->offsets = offsets;
    batch->csc = how != CSR;
}

void form_make(form *self, const float *table, uint64_t rows, uint32_t features, arrangement how,
               pgw_type value_type, pgw_type index_type)
{
    *self = (form){.batch = {rows, features, .value_type = value_type, .offset_type = index_type,
                             .index_type = index_type}};
    if (how < CSR)
        make_dense(self, table, how);
    else
        make_sparse(self, table, how);
}

void form_free(form *self)
{
    for (size_t i = 0; i < LENGTH_OF(self->memory); i++)
        free(self->memory[i]);
}
