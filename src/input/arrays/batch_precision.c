/*
 * Goes back from a chunk's floats to the caller's numbers, where more than float32 is wanted of
 * them: to take off a feature's origin, or to note a remainder. See columns/precision.h. Numbers on
 * a device are fetched for that, a column at a time, so both sides have one arithmetic.
 */
#include "input/arrays/batch_chunks.h"

/* How many remainders are noted before they are handed on, and numbers fetched at once. */
#define RUN_CELLS 16384
#define RUN_ROWS_MIN 256

static bool is_wide(pgw_type type)
{
    return type == PGW_TYPE_FLOAT64 || type == PGW_TYPE_INT32 || type == PGW_TYPE_INT64 ||
           type == PGW_TYPE_UINT32 || type == PGW_TYPE_UINT64;
}

static bool is_sampled(const pgw_batches *self, const pgw_plain_batch *chunk, uint64_t row)
{
    return self->batch->value_type == PGW_TYPE_FLOAT64 && !chunk->offsets &&
           pgw_is_sampled(self->precision, chunk->features, row);
}

static bool is_wanted(const pgw_batches *self, uint32_t feature, bool is_large, bool sampled)
{
    return sampled || pgw_origin_of(self->precision, feature) != 0 ||
           pgw_checks_seconds(self->precision, feature) ||
           (is_large && pgw_lists_large(self->precision, feature));
}

/* `*value` is what `cell` became. It is written only if the feature has an origin. */
static pgw_status refine(pgw_batches *self, const pgw_plain_batch *chunk, uint64_t row,
                         uint32_t feature, pgw_array cell, float *value, pgw_error *error)
{
    bool sampled = is_sampled(self, chunk, row);

    /* The sink refuses an index that is out of range. */
    if (!isfinite(*value) || feature >= chunk->features ||
        !is_wanted(self, feature, pgw_is_large(*value), sampled))
        return PGW_OK;

    pgw_number number = pgw_number_at(cell, 0);
    double origin = pgw_origin_of(self->precision, feature);

    if (origin != 0)
        *value = pgw_less_origin(number, origin);
    return pgw_precision_note(self->precision, &self->noted, row, feature, number, sampled, error);
}

static uint32_t feature_of(const pgw_batches *self, uint32_t column)
{
    return self->features.order ? self->features.order[column] : column;
}

static pgw_array column_of(const pgw_matrix *matrix, uint64_t first, uint32_t column)
{
    pgw_array cells = pgw_array_from(matrix->rows, first);

    cells.bytes += column * matrix->column_stride;
    return cells;
}

static pgw_status refine_on_host(pgw_batches *self, const pgw_matrix *matrix, uint64_t first,
                                 const pgw_plain_batch *chunk, pgw_error *error)
{
    float *values = (float *)chunk->values;
    const uint64_t *offsets = chunk->offsets;

    for (uint64_t row = 0; row < chunk->rows; row++) {
        uint64_t begin = offsets ? offsets[row] : row * chunk->features;
        uint64_t count = offsets ? offsets[row + 1] - begin : chunk->features;

        if (!pgw_chunk_may_shift(self) && !is_sampled(self, chunk, row) &&
            !pgw_has_large(values + begin, count))
            continue;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t feature = offsets ? chunk->indices[begin + i] : feature_of(self, i);

            PGW_TRY(refine(self, chunk, row, feature,
                           offsets ? column_of(matrix, first + begin + i, 0)
                                   : column_of(matrix, first + row, i),
                           &values[begin + (offsets ? i : feature)], error));
        }
        if (self->noted.count >= RUN_CELLS)
            PGW_TRY(pgw_precision_take(self->precision, &self->noted, chunk->features, error));
    }
    return PGW_OK;
}

/* Rows of a chunk on the device: one column of dense ones, or all the entries of CSR ones. */
typedef struct run {
    uint64_t row;
    uint64_t rows;
    uint32_t feature; /* of dense rows */
    pgw_array cells;
} run;

static pgw_status refine_run(pgw_batches *self, const pgw_plain_batch *chunk, run part,
                             pgw_error *error)
{
    const uint64_t *offsets = chunk->offsets;
    uint64_t begin = offsets ? offsets[part.row] : part.row * chunk->features + part.feature;
    size_t count = offsets ? offsets[part.row + part.rows] - begin : part.rows;
    uint32_t step = offsets ? 1 : chunk->features;
    pgw_array floats = {(const char *)(chunk->values + begin), step * (int64_t)sizeof(float),
                        PGW_TYPE_FLOAT32};

    PGW_TRY(pgw_fetch_bits(&self->device, part.cells, count, &self->fetched[0], error));
    PGW_TRY(pgw_fetch_bits(&self->device, floats, count, &self->fetched[1], error));
    if (offsets)
        PGW_TRY(pgw_fetch_bits(&self->device,
                               pgw_array_of(chunk->indices + begin, PGW_TYPE_UINT32, 0), count,
                               &self->fetched[2], error));
    PGW_TRY(
        pgw_grow(self->engine, &self->values, count, sizeof(float), "converting a batch", error));
    for (uint64_t i = 0, row = part.row; i < count; i++) {
        while (offsets ? offsets[row + 1] <= begin + i : row < part.row + i)
            row++;
        memcpy(&self->values[i], &self->fetched[1][i], sizeof(float));
        PGW_TRY(refine(self, chunk, row, offsets ? (uint32_t)self->fetched[2][i] : part.feature,
                       (pgw_array){(const char *)&self->fetched[0][i], 0, part.cells.type},
                       &self->values[i], error));
    }
    if (offsets ? !pgw_chunk_may_shift(self) : pgw_origin_of(self->precision, part.feature) == 0)
        return PGW_OK;
    return pgw_device_scatter(&self->device, self->values, count, (float *)floats.bytes, step,
                              error);
}

static pgw_status refine_csr_on_device(pgw_batches *self, const pgw_matrix *matrix, uint64_t first,
                                       const pgw_plain_batch *chunk, pgw_error *error)
{
    const uint64_t *offsets = chunk->offsets;

    for (uint64_t row = 0, end = 0; row < chunk->rows; row = end) {
        while (end < chunk->rows && offsets[end] - offsets[row] < RUN_CELLS)
            end++;
        if (offsets[end] > offsets[row])
            PGW_TRY(refine_run(
                self, chunk,
                (run){row, end - row, .cells = column_of(matrix, first + offsets[row], 0)}, error));
        PGW_TRY(pgw_precision_take(self->precision, &self->noted, chunk->features, error));
    }
    return PGW_OK;
}

static pgw_status refine_on_device(pgw_batches *self, const pgw_matrix *matrix, uint64_t first,
                                   const pgw_plain_batch *chunk, pgw_error *error)
{
    uint64_t cells = chunk->offsets ? chunk->offsets[chunk->rows] : chunk->rows * chunk->features;

    PGW_TRY(pgw_device_find_large(&self->device, chunk->values, cells, matrix->columns,
                                  &self->has_large, error));
    if (chunk->offsets)
        return self->has_large[0] || pgw_chunk_may_shift(self)
                   ? refine_csr_on_device(self, matrix, first, chunk, error)
                   : PGW_OK;

    /* Most columns that have large values soon have too many, so the first runs are short. */
    for (uint64_t row = 0, wanted = chunk->features, rows; wanted && row < chunk->rows;
         row += rows) {
        bool sampled = is_sampled(self, chunk, row);

        rows = MIN(chunk->rows - row, MAX(RUN_ROWS_MIN, RUN_CELLS / wanted));
        wanted = 0;
        for (uint32_t column = 0; column < chunk->features; column++) {
            uint32_t feature = feature_of(self, column);

            if (!is_wanted(self, feature, self->has_large[feature], sampled))
                continue;
            wanted++;
            PGW_TRY(refine_run(self, chunk,
                               (run){row, rows, feature, column_of(matrix, first + row, column)},
                               error));
        }
        PGW_TRY(pgw_precision_take(self->precision, &self->noted, chunk->features, error));
    }
    return PGW_OK;
}

pgw_status pgw_chunk_refine_values(pgw_batches *self, const pgw_matrix *matrix, uint64_t first,
                                   const pgw_plain_batch *chunk, pgw_error *error)
{
    if (!pgw_chunk_may_shift(self) && !(is_wide(matrix->rows.type) && self->precision->max_bin))
        return PGW_OK;
    return chunk->on_device ? refine_on_device(self, matrix, first, chunk, error)
                            : refine_on_host(self, matrix, first, chunk, error);
}

static pgw_status note_labels(pgw_batches *self, pgw_field_role role, const pgw_plain_batch *chunk,
                              pgw_error *error)
{
    const pgw_matrix *field = &self->fields.values[role];

    if (!self->precision->watches_labels || !field->columns || !is_wide(field->rows.type))
        return PGW_OK;
    for (uint64_t row = 0; row < chunk->rows; row += RUN_CELLS) {
        size_t rows = MIN(RUN_CELLS, chunk->rows - row);

        for (uint32_t column = 0; column < field->columns; column++) {
            pgw_array labels = column_of(field, chunk->first_row + row, column);

            if (self->device.roles >> role & 1) {
                PGW_TRY(pgw_fetch_bits(&self->device, labels, rows, &self->fetched[0], error));
                labels = (pgw_array){(const char *)self->fetched[0], sizeof(uint64_t), labels.type};
            }
            for (size_t i = 0; i < rows; i++)
                PGW_TRY(pgw_precision_note(self->precision, &self->noted, row + i, PGW_LABEL,
                                           pgw_number_at(labels, i), false, error));
        }
    }
    return PGW_OK;
}

pgw_status pgw_chunk_note_labels(pgw_batches *self, const pgw_plain_batch *chunk, pgw_error *error)
{
    PGW_TRY(note_labels(self, PGW_ROLE_LABEL, chunk, error));
    PGW_TRY(note_labels(self, PGW_ROLE_LOWER_BOUND, chunk, error));
    return note_labels(self, PGW_ROLE_UPPER_BOUND, chunk, error);
}
