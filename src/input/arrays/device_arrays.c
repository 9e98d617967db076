#include "input/arrays/device_arrays.h"

#include "base/half.h"
#include "device/arrays.h"
#include "device/upload.h"

/* A chunk of this size takes the device long enough to hide the waits between chunks. */
#define CHUNK_BYTES_MAX (256 * MIB)

/* How many numbers are brought to the host at once, where there may be any number of them. */
#define FETCHED_MAX (UINT64_C(1) << 18)
#define RUN_ROWS_MAX (UINT64_C(1) << 30)

static const char what[] = "converting a batch";

void pgw_device_arrays_clear(pgw_device_arrays *self)
{
    const void *reserved[] = {self->values, self->offsets,  self->indices,
                              self->order,  self->outbound, self->findings};

    for (size_t i = 0; i < LENGTH_OF(reserved); i++)
        pgw_device_free(self->engine, reserved[i]);
    pgw_stream_close(self->engine, self->fetching);
    for (pgw_field_role role = 0; role < PGW_FIELD_ROLES; role++)
        pgw_free(self->copies[role]);
    *self = (pgw_device_arrays){.engine = self->engine};
}

uint64_t pgw_device_chunk_bytes(pgw_engine *engine)
{
    uint64_t share = MIN(MAX(pgw_device_available(engine) / 16, 64 * KIB), CHUNK_BYTES_MAX);

    return UINT64_C(1) << bit_length(share / 2);
}

static pgw_cells cells_of(const pgw_matrix *matrix, uint64_t first, size_t rows)
{
    return (pgw_cells){pgw_array_from(matrix->rows, first).bytes,
                       matrix->rows.stride,
                       matrix->column_stride,
                       (uint32_t)rows,
                       matrix->columns,
                       matrix->rows.type};
}

static pgw_cells column_of(pgw_array array, uint64_t first, size_t rows)
{
    return cells_of(&(pgw_matrix){array, 0, 1}, first, rows);
}

pgw_status pgw_device_take_order(pgw_device_arrays *self, const uint32_t *order, uint32_t features,
                                 pgw_error *error)
{
    return pgw_upload(self->engine, self->stream, &self->order, order, features * sizeof *order,
                      what, error);
}

pgw_status pgw_device_floats(pgw_device_arrays *self, const pgw_matrix *matrix, uint64_t first,
                             size_t rows, pgw_conversion how, const float **floats,
                             pgw_error *error)
{
    pgw_cells cells = cells_of(matrix, first, rows);

    if (pgw_matrix_is_plain(matrix, how)) {
        *floats = (const float *)cells.bytes;
        return PGW_OK;
    }
    PGW_TRY(pgw_device_reserve(self->engine, &self->values, rows * matrix->columns, sizeof(float),
                               what, error));
    *floats = self->values;
    return pgw_cuda_arrays.to_floats(
        cells, how.mask ? cells_of(how.mask, first, rows) : (pgw_cells){0},
        pgw_sentinel_of(cells.type, how.missing), how.order ? self->order : NULL, self->values,
        self->stream, error);
}

pgw_status pgw_device_indices(pgw_device_arrays *self, pgw_array array, size_t count,
                              uint32_t limit, bool reordering, const uint32_t **indices,
                              size_t *valid, pgw_error *error)
{
    uint32_t found = (uint32_t)count;

    PGW_TRY(pgw_device_reserve(self->engine, &self->indices, count, sizeof(uint32_t), what, error));
    PGW_TRY(
        pgw_upload(self->engine, self->stream, &self->findings, &found, sizeof found, what, error));
    PGW_TRY(pgw_cuda_arrays.to_indices(column_of(array, 0, count), limit,
                                       reordering ? self->order : NULL, self->indices,
                                       self->findings, self->stream, error));
    PGW_TRY(
        pgw_device_read(self->engine, self->stream, &found, self->findings, sizeof found, error));
    *indices = self->indices;
    *valid = found;
    return PGW_OK;
}

pgw_status pgw_device_offsets(pgw_device_arrays *self, pgw_plain_batch *chunk, pgw_error *error)
{
    PGW_TRY(pgw_upload(self->engine, self->stream, &self->offsets, chunk->offsets,
                       (chunk->rows + 1) * sizeof(uint64_t), what, error));
    chunk->offsets = self->offsets;
    return PGW_OK;
}

pgw_status pgw_fetch_integers(pgw_device_arrays *self, pgw_array array, size_t count,
                              uint64_t **buffer, pgw_error *error)
{
    PGW_TRY(pgw_grow(self->engine, buffer, count, sizeof **buffer, what, error));
    for (size_t done = 0, step; done < count; done += step) {
        step = MIN(FETCHED_MAX, count - done);
        PGW_TRY(
            pgw_device_reserve(self->engine, &self->outbound, step, sizeof **buffer, what, error));
        PGW_TRY(pgw_cuda_arrays.to_integers(column_of(array, done, step), self->outbound,
                                            self->fetching, error));
        PGW_TRY(pgw_device_read(self->engine, self->fetching, *buffer + done, self->outbound,
                                step * sizeof **buffer, error));
    }
    return PGW_OK;
}

pgw_status pgw_fetch_bits(pgw_device_arrays *self, pgw_array array, size_t count, uint64_t **buffer,
                          pgw_error *error)
{
    static const pgw_type of_size[] = {
        [1] = PGW_TYPE_UINT8, [2] = PGW_TYPE_UINT16, [4] = PGW_TYPE_UINT32, [8] = PGW_TYPE_UINT64};

    array.type = of_size[pgw_array_of(NULL, array.type, array.type).stride];
    return pgw_fetch_integers(self, array, count, buffer, error);
}

pgw_status pgw_device_find_large(pgw_device_arrays *self, const float *floats, size_t count,
                                 uint32_t columns, uint32_t **flags, pgw_error *error)
{
    uint64_t bytes = columns * sizeof **flags;

    PGW_TRY(pgw_grow(self->engine, flags, bytes, 1, what, error));
    memset(*flags, 0, bytes);
    if (count == 0)
        return PGW_OK;
    PGW_TRY(pgw_upload(self->engine, self->stream, &self->findings, *flags, bytes, what, error));
    PGW_TRY(pgw_cuda_arrays.find_large(floats, (uint32_t)count, columns, self->findings,
                                       self->stream, error));
    return pgw_device_read(self->engine, self->stream, *flags, self->findings, bytes, error);
}

pgw_status pgw_device_scatter(pgw_device_arrays *self, const float *floats, size_t count,
                              float *into, uint32_t step, pgw_error *error)
{
    float first;

    PGW_TRY(pgw_upload(self->engine, self->fetching, &self->outbound, floats,
                       count * sizeof *floats, what, error));
    PGW_TRY(pgw_cuda_arrays.scatter(self->outbound, (uint32_t)count, into, step, self->fetching,
                                    error));
    return pgw_device_read(self->engine, self->fetching, &first, into, sizeof first, error);
}

/* Finds the range of some rows of a field, and leaves them as floats in `outbound`. */
static pgw_status survey_field(pgw_device_arrays *self, pgw_cells cells, pgw_range *range,
                               pgw_error *error)
{
    pgw_ordered_range found = {UINT32_MAX, 0};

    PGW_TRY(pgw_device_reserve(self->engine, &self->outbound, cells.rows,
                               cells.columns * sizeof(float), what, error));
    PGW_TRY(pgw_upload(self->engine, self->fetching, &self->findings, &found, sizeof found, what,
                       error));
    PGW_TRY(pgw_cuda_arrays.to_field(cells, self->outbound, self->findings, self->fetching, error));
    PGW_TRY(
        pgw_device_read(self->engine, self->fetching, &found, self->findings, sizeof found, error));
    *range = (pgw_range){true, pgw_float_of_bits(pgw_bits_of_rank(found.least)),
                         pgw_float_of_bits(pgw_bits_of_rank(found.most))};
    return PGW_OK;
}

pgw_status pgw_fetch_field(pgw_device_arrays *self, const pgw_matrix *matrix, uint64_t first,
                           size_t rows, float **buffer, pgw_range *range, pgw_error *error)
{
    uint64_t bytes = rows * matrix->columns * sizeof(float);

    PGW_TRY(pgw_grow(self->engine, buffer, bytes, 1, what, error));
    PGW_TRY(survey_field(self, cells_of(matrix, first, rows), range, error));
    return pgw_device_read(self->engine, self->fetching, *buffer, self->outbound, bytes, error);
}

/* Adds the runs of `rows` qids from `first` on to the `*count` that the host has. */
static pgw_status fetch_runs(pgw_device_arrays *self, pgw_array qids, uint64_t first, size_t rows,
                             uint32_t *tiles, uint64_t *count, pgw_error *error)
{
    const uint64_t run_bytes = 2 * sizeof(uint64_t);
    pgw_cells cells = column_of(qids, first, rows);
    uint64_t tile_count = divide_up(rows, PGW_RUN_TILE_ROWS);
    uint64_t tile_bytes = tile_count * sizeof *tiles;
    uint32_t found = 0;

    PGW_TRY(pgw_device_reserve(self->engine, &self->findings, tile_bytes, 1, what, error));
    PGW_TRY(pgw_cuda_arrays.find_runs(cells, self->findings, NULL, self->fetching, error));
    PGW_TRY(
        pgw_device_read(self->engine, self->fetching, tiles, self->findings, tile_bytes, error));
    for (uint64_t tile = 0; tile < tile_count; tile++) {
        found += tiles[tile];
        tiles[tile] = found - tiles[tile];
    }
    PGW_TRY(
        pgw_upload(self->engine, self->fetching, &self->findings, tiles, tile_bytes, what, error));
    PGW_TRY(pgw_device_reserve(self->engine, &self->outbound, found, run_bytes, what, error));
    PGW_TRY(
        pgw_cuda_arrays.find_runs(cells, self->findings, self->outbound, self->fetching, error));
    PGW_TRY(pgw_grow(self->engine, &self->copies[PGW_ROLE_QID], *count + found, run_bytes, what,
                     error));

    uint64_t *runs = (uint64_t *)self->copies[PGW_ROLE_QID] + 2 * *count;

    PGW_TRY(pgw_device_read(self->engine, self->fetching, runs, self->outbound, found * run_bytes,
                            error));
    for (uint64_t run = 0; run < found; run++)
        runs[2 * run + 1] += first;
    *count += found;
    return PGW_OK;
}

static pgw_status fetch_qids(pgw_device_arrays *self, pgw_fields *fields, pgw_error *error)
{
    pgw_array *qids = &fields->values[PGW_ROLE_QID].rows;
    uint64_t step = MIN(fields->rows, RUN_ROWS_MAX);
    uint64_t count = 0;
    PGW_AUTO(pgw_free) uint32_t *tiles = NULL;

    PGW_TRY(pgw_alloc(self->engine, &tiles, divide_up(step, PGW_RUN_TILE_ROWS), sizeof *tiles, what,
                      error));
    for (uint64_t first = 0; first < fields->rows; first += step)
        PGW_TRY(
            fetch_runs(self, *qids, first, MIN(step, fields->rows - first), tiles, &count, error));
    *qids = (pgw_array){self->copies[PGW_ROLE_QID], 2 * sizeof(uint64_t), PGW_TYPE_UINT64};
    fields->run_starts = (pgw_array){qids->bytes + sizeof(uint64_t), qids->stride, qids->type};
    fields->counts[PGW_ROLE_QID] = count;
    return PGW_OK;
}

static pgw_status fetch_whole(pgw_device_arrays *self, pgw_fields *fields, pgw_field_role role,
                              pgw_error *error)
{
    pgw_matrix *field = &fields->values[role];
    pgw_range *range = &fields->ranges[role];
    uint64_t count = fields->counts[role];
    uint64_t *integers = self->copies[role];
    float *floats = self->copies[role];
    bool integral = role == PGW_ROLE_GROUP;

    if (count > INT32_MAX)
        return PGW_FAIL_BATCH(error, fields->number,
                              ": the field \"%s\" has too many values for one batch on a device",
                              pgw_field_role_name(role));
    if (integral)
        PGW_TRY(survey_field(self, cells_of(field, 0, count), range, error));

    pgw_status status = integral ? pgw_fetch_integers(self, field->rows, count, &integers, error)
                                 : pgw_fetch_field(self, field, 0, count, &floats, range, error);

    self->copies[role] = integral ? (void *)integers : floats;
    field->rows = pgw_array_of(self->copies[role], PGW_TYPE_DEFAULT,
                               integral ? PGW_TYPE_UINT64 : PGW_TYPE_FLOAT32);
    return status;
}

pgw_status pgw_fetch_groups(pgw_device_arrays *self, pgw_fields *fields, pgw_error *error)
{
    for (pgw_field_role role = PGW_FLOAT_ROLES; role < PGW_FIELD_ROLES; role++)
        if (self->roles >> role & 1)
            PGW_TRY(role == PGW_ROLE_QID ? fetch_qids(self, fields, error)
                                         : fetch_whole(self, fields, role, error));
    return PGW_OK;
}
