/* Cutting CSR and CSC batches into chunks. */
#include "input/arrays/batch_chunks.h"

#include "input/arrays/transpose.h"

#define ENTRY_BYTES (sizeof(uint32_t) + sizeof(float))

static const char what[] = "converting a batch";

static pgw_status refuse_index(const pgw_batches *self, const pgw_plain_batch *chunk, size_t at,
                               uint64_t index, pgw_error *error)
{
    uint64_t row = 0;

    while (chunk->offsets[row + 1] <= at)
        row++;
    return PGW_FAIL_BATCH(error, self->fields.number,
                          ", row %" PRIu64 ", feature %" PRId64 ": there is no such feature",
                          chunk->first_row + row, (int64_t)index);
}

static pgw_status convert_device_indices(pgw_batches *self, pgw_array indices,
                                         pgw_plain_batch *chunk, pgw_error *error)
{
    size_t count = chunk->offsets[chunk->rows];
    size_t valid;

    PGW_TRY(pgw_device_indices(&self->device, indices, count, chunk->features,
                               self->features.order != NULL, &chunk->indices, &valid, error));
    if (valid == count)
        return PGW_OK;
    PGW_TRY(pgw_fetch_integers(&self->device, pgw_array_from(indices, valid), 1,
                               &self->fetched_offsets, error));
    return refuse_index(self, chunk, valid, self->fetched_offsets[0], error);
}

static pgw_status convert_indices(pgw_batches *self, pgw_array indices, pgw_plain_batch *chunk,
                                  pgw_error *error)
{
    const uint32_t *order = self->features.order;
    size_t count = chunk->offsets[chunk->rows];

    if (self->device.has_values)
        return convert_device_indices(self, indices, chunk, error);
    if (!order && pgw_array_is_plain(indices, PGW_TYPE_UINT32)) {
        chunk->indices = (const uint32_t *)indices.bytes;
        return PGW_OK;
    }
    PGW_TRY(pgw_grow(self->engine, &self->indices, count, sizeof(uint32_t), what, error));
    chunk->indices = self->indices;

    size_t valid = pgw_array_to_indices(indices, count, chunk->features, self->indices);

    for (size_t i = 0; order && i < valid; i++)
        self->indices[i] = order[self->indices[i]];
    if (valid == count)
        return PGW_OK;
    return refuse_index(self, chunk, valid, pgw_integer_at(indices, valid), error);
}

/* Makes the offsets of a chunk that starts at `first`, and so decides how many rows it has. */
static pgw_status cut_chunk(pgw_batches *self, const pgw_compressed *csr, uint64_t first,
                            pgw_plain_batch *chunk, pgw_error *error)
{
    uint64_t overhead = pgw_row_overhead(&self->fields);
    uint64_t bytes = pgw_chunk_bytes(self);
    uint64_t most = MIN(csr->lines - first, divide_up(bytes, overhead));
    uint64_t begin = pgw_integer_at(csr->offsets, first);
    uint64_t rows = 0;

    PGW_TRY(pgw_grow(self->engine, &self->offsets, most + 1, sizeof(uint64_t), what, error));
    do {
        rows++;
        self->offsets[rows] = pgw_integer_at(csr->offsets, first + rows) - begin;
    } while (rows < most && self->offsets[rows] * ENTRY_BYTES + rows * overhead < bytes);
    chunk->rows = rows;
    chunk->offsets = self->offsets;
    return PGW_OK;
}

/* A pgw_csr_sink, which also takes a whole CSR batch. */
static pgw_status push_csr(void *context, const pgw_compressed *csr, uint64_t first_row,
                           pgw_error *error)
{
    pgw_batches *self = context;

    for (uint64_t first = 0; first < csr->lines;) {
        pgw_plain_batch chunk = {.features = self->batch->features, .first_row = first_row + first};
        uint64_t begin = pgw_integer_at(csr->offsets, first);
        pgw_matrix values = pgw_matrix_of(csr->values, 1, NULL);

        PGW_TRY(cut_chunk(self, csr, first, &chunk, error));
        PGW_TRY(convert_indices(self, pgw_array_from(csr->indices, begin), &chunk, error));
        PGW_TRY(pgw_chunk_take_values(
            self, &values, begin, chunk.offsets[chunk.rows],
            (pgw_conversion){self->batch->missing, .copies = pgw_chunk_may_shift(self)}, &chunk,
            error));
        PGW_TRY(pgw_chunk_hand_on(self, &chunk, error));
        first += chunk.rows;
    }
    return PGW_OK;
}

/* The last offset is all that tells the arrays' length, so no entry is read before this passes. */
static pgw_status check_offsets(void *context, const pgw_compressed *lines, uint64_t first,
                                pgw_error *error)
{
    const pgw_batches *self = context;
    const pgw_batch *batch = self->batch;
    uint64_t longest = batch->csc ? batch->rows : batch->features;
    uint64_t begin = pgw_integer_at(lines->offsets, 0);

    for (uint64_t line = 0, end; line < lines->lines; line++, begin = end) {
        end = pgw_integer_at(lines->offsets, line + 1);
        if (end > INT64_MAX || end < begin || end - begin > longest)
            return PGW_FAIL_BATCH(error, self->fields.number,
                                  ", %s %" PRIu64 ": its offsets fall, are negative, or give more "
                                  "values than there are %s",
                                  batch->csc ? "feature" : "row", first + line,
                                  batch->csc ? "rows" : "features");
    }
    if (begin && (!batch->values || !batch->indices))
        return PGW_FAIL_BATCH(error, self->fields.number, " lacks its values or indices");
    return PGW_OK;
}

/* Gives `sink` the rows of a batch on the device in runs, whose offsets are on the host. */
static pgw_status walk_device_csr(pgw_batches *self, const pgw_compressed *csr, pgw_csr_sink *sink,
                                  pgw_error *error)
{
    uint64_t step = pgw_device_chunk_rows(self, 0);

    for (uint64_t first = 0; first < csr->lines; first += step) {
        pgw_compressed run = *csr;

        run.lines = MIN(step, csr->lines - first);
        PGW_TRY(pgw_fetch_integers(&self->device, pgw_array_from(csr->offsets, first),
                                   run.lines + 1, &self->fetched_offsets, error));
        run.offsets = pgw_array_of(self->fetched_offsets, PGW_TYPE_DEFAULT, PGW_TYPE_UINT64);
        PGW_TRY(sink(self, &run, first, error));
    }
    return PGW_OK;
}

pgw_status pgw_push_sparse(pgw_batches *self, pgw_error *error)
{
    const pgw_batch *batch = self->batch;
    pgw_compressed lines = {
        .lines = batch->csc ? batch->features : batch->rows,
        .offsets = pgw_array_of(batch->offsets, batch->offset_type, PGW_TYPE_UINT64),
        .indices = pgw_array_of(batch->indices, batch->index_type, PGW_TYPE_UINT32),
        .values = pgw_array_of(batch->values, batch->value_type, PGW_TYPE_FLOAT32),
    };

    if (!pgw_type_is_integer(lines.offsets.type) || !pgw_type_is_integer(lines.indices.type))
        return PGW_FAIL_BATCH(error, self->fields.number,
                              ": offsets and indices must have integer types");
    if (batch->mask)
        return PGW_FAIL_BATCH(error, self->fields.number,
                              " has a validity mask, which only a dense batch may have");
    if (self->device.has_values && batch->csc)
        return PGW_FAIL_BATCH(error, self->fields.number,
                              " is CSC on a device, where only dense and CSR batches are taken");
    if (self->device.has_values) {
        PGW_TRY(walk_device_csr(self, &lines, check_offsets, error));
        return walk_device_csr(self, &lines, push_csr, error);
    }
    PGW_TRY(check_offsets(self, &lines, 0, error));
    if (!batch->csc)
        return push_csr(self, &lines, 0, error);
    return pgw_transpose_csc(self->engine, &lines, batch->rows, self->fields.number, push_csr, self,
                             error);
}
