#include "dataset/raw/host_values.h"

#include "dataset/raw/refusals.h"
#include "pages/vector.h"

#include <math.h>
#include <stdlib.h>

static const char what[] = "filling a page";

pgw_status pgw_host_add_dense(pgw_host_values *self, pgw_page_shape *shape,
                              const pgw_plain_batch *batch, uint64_t first, uint64_t count,
                              pgw_error *error)
{
    size_t width = batch->features;
    const float *values = batch->values + first * width;

    PGW_TRY(pgw_grow(self->engine, &self->values, (shape->rows + count) * width, sizeof(float),
                     what, error));
    memcpy(self->values + shape->rows * width, values, count * width * sizeof(float));

    uint64_t missing =
        pgw_kernels_for(self->engine->options.isa).binning->count_missing(values, count * width);

    for (uint64_t i = 0; missing == UINT64_MAX; i++)
        if (isinf(values[i]))
            return PGW_BAD_ROW(batch, first + i / width, (uint32_t)(i % width),
                               "the value is infinite", error);
    shape->width = batch->features;
    shape->present += count * width - missing;
    return PGW_OK;
}

typedef struct entry {
    uint32_t feature;
    float value;
} entry;

static int compare_entries(const void *a, const void *b)
{
    uint32_t first = ((const entry *)a)->feature;
    uint32_t second = ((const entry *)b)->feature;

    return (first > second) - (first < second);
}

/* Sorts the entries of the row being staged, and refuses a repeated feature. */
static pgw_status sort_row(pgw_host_values *self, const pgw_page_shape *shape,
                           const pgw_plain_batch *batch, uint64_t row, pgw_error *error)
{
    uint32_t *indices = self->indices + self->offsets[shape->rows];
    float *values = self->values + self->offsets[shape->rows];
    size_t count = shape->present - self->offsets[shape->rows];
    entry *entries;

    PGW_TRY(pgw_alloc(self->engine, &entries, count, sizeof *entries, what, error));
    for (size_t i = 0; i < count; i++)
        entries[i] = (entry){indices[i], values[i]};
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        indices[i] = entries[i].feature;
        values[i] = entries[i].value;
    }
    pgw_free(entries);
    for (size_t i = 1; i < count; i++)
        if (indices[i - 1] == indices[i])
            return PGW_BAD_ROW(batch, row, indices[i], PGW_REPEATED, error);
    return PGW_OK;
}

pgw_status pgw_host_add_csr(pgw_host_values *self, pgw_page_shape *shape,
                            const pgw_plain_batch *batch, uint64_t row, pgw_error *error)
{
    uint64_t begin = batch->offsets ? batch->offsets[row] : row * batch->features;
    uint64_t end = batch->offsets ? batch->offsets[row + 1] : begin + batch->features;
    uint64_t present = shape->present;
    uint32_t next = 0;
    bool sorted = true;

    if (end < begin || end - begin > batch->features)
        return PGW_BAD_ROW(batch, row, PGW_NONE,
                           "its offsets fall, or give more values than there are features", error);
    if (present + (end - begin) > PGW_PAGE_BYTES_MAX / sizeof(float))
        return PGW_FAIL(error, PGW_ERR_INPUT, PGW_PAGE_TOO_LARGE);
    PGW_TRY(pgw_grow(self->engine, &self->offsets, shape->rows + 2, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(self->engine, &self->indices, present + (end - begin), sizeof(uint32_t), what,
                     error));
    PGW_TRY(
        pgw_grow(self->engine, &self->values, present + (end - begin), sizeof(float), what, error));
    for (uint64_t i = begin; i < end; i++) {
        uint32_t feature = batch->offsets ? batch->indices[i] : (uint32_t)(i - begin);
        float value = batch->values[i];

        if (feature >= batch->features)
            return PGW_BAD_ROW(batch, row, feature, "there is no such feature", error);
        if (isinf(value))
            return PGW_BAD_ROW(batch, row, feature, "the value is infinite", error);
        if (isnan(value))
            continue;
        sorted &= feature >= next;
        next = MAX(next, feature + 1);
        self->indices[present] = feature;
        self->values[present++] = value;
    }
    shape->width = MAX(shape->width, next);
    shape->present = present;
    self->offsets[shape->rows + 1] = (uint32_t)present;
    return sorted ? PGW_OK : sort_row(self, shape, batch, row, error);
}

pgw_status pgw_host_turn_to_csr(pgw_host_values *self, pgw_page_shape *shape, pgw_error *error)
{
    size_t width = shape->width;
    uint32_t count = 0;

    PGW_TRY(pgw_grow(self->engine, &self->offsets, shape->rows + 1, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(self->engine, &self->indices, shape->present, sizeof(uint32_t), what, error));
    for (size_t row = 0; row < shape->rows; row++) {
        for (uint32_t feature = 0; feature < width; feature++) {
            if (!isnan(self->values[row * width + feature])) {
                self->indices[count] = feature;
                self->values[count++] = self->values[row * width + feature];
            }
        }
        self->offsets[row + 1] = count;
    }
    shape->csr = true;
    return PGW_OK;
}

void pgw_host_values_clear(pgw_host_values *self)
{
    pgw_free(self->values);
    pgw_free(self->offsets);
    pgw_free(self->indices);
    *self = (pgw_host_values){.engine = self->engine};
}
