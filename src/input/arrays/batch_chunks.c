/* A chunk of a batch: its size, its values and its fields. */
#include "input/arrays/batch_chunks.h"

#include <inttypes.h>

/* The host's share of a chunk whose values are on the device. */
#define DEVICE_CHUNK_HOST_BYTES (16 * MIB)

static const char what[] = "converting a batch";

uint64_t pgw_row_overhead(const pgw_fields *fields)
{
    uint64_t bytes = sizeof(uint64_t);

    for (pgw_field_role role = 0; role < PGW_ROLE_FEATURE_WEIGHTS; role++)
        bytes += fields->values[role].columns * sizeof(float);
    return bytes;
}

uint64_t pgw_chunk_bytes(const pgw_batches *self)
{
    return self->device.has_values ? pgw_device_chunk_bytes(self->engine) : PGW_CHUNK_BYTES;
}

uint64_t pgw_device_chunk_rows(const pgw_batches *self, uint64_t value_bytes)
{
    uint64_t overhead = pgw_row_overhead(&self->fields);
    uint64_t host_bytes = MIN(pgw_available(self->engine) / 16, DEVICE_CHUNK_HOST_BYTES);
    uint64_t rows = MIN(host_bytes / overhead, pgw_chunk_bytes(self) / MAX(value_bytes, overhead));

    return UINT64_C(1) << bit_length(rows / 2);
}

pgw_status pgw_chunk_take_values(pgw_batches *self, const pgw_matrix *matrix, uint64_t first,
                                 size_t rows, pgw_conversion how, pgw_plain_batch *chunk,
                                 pgw_error *error)
{
    chunk->on_device = self->device.has_values;
    if (chunk->on_device)
        PGW_TRY(pgw_device_floats(&self->device, matrix, first, rows, how, &chunk->values, error));
    else
        PGW_TRY(pgw_matrix_floats(self->engine, matrix, first, rows, how, &self->values,
                                  &chunk->values, error));
    return pgw_chunk_refine_values(self, matrix, first, chunk, error);
}

static pgw_status convert_field(pgw_batches *self, pgw_field_role role, pgw_plain_batch *chunk,
                                const float **floats, pgw_error *error)
{
    const pgw_matrix *field = &self->fields.values[role];

    if (!(self->device.roles >> role & 1))
        return pgw_matrix_floats(self->engine, field, chunk->first_row, chunk->rows,
                                 (pgw_conversion){0}, &self->metadata[role], floats, error);
    PGW_TRY(pgw_fetch_field(&self->device, field, chunk->first_row, chunk->rows,
                            &self->metadata[role], &chunk->ranges[role], error));
    *floats = self->metadata[role];
    return PGW_OK;
}

static pgw_status add_groups(pgw_batches *self, pgw_plain_batch *chunk, pgw_error *error)
{
    float **weights = &self->metadata[PGW_ROLE_WEIGHT];

    PGW_TRY(pgw_grow(self->engine, &self->qids, chunk->rows, sizeof(uint64_t), what, error));
    chunk->qids = self->qids;
    if (pgw_fields_have(&self->fields, PGW_ROLE_GROUP_WEIGHT)) {
        PGW_TRY(pgw_grow(self->engine, weights, chunk->rows, sizeof(float), what, error));
        chunk->weights = *weights;
        chunk->ranges[PGW_ROLE_WEIGHT] = pgw_range_of_group_weights(&self->fields);
    }
    pgw_grouping_expand(&self->groups, &self->fields, chunk->first_row, chunk->rows, self->qids,
                        *weights);
    return PGW_OK;
}

/* Only doubles become infinite on the way, and the sink could not tell that they had not been. */
static pgw_status check_range(const pgw_batches *self, const pgw_plain_batch *chunk,
                              pgw_error *error)
{
    size_t count = chunk->offsets ? chunk->offsets[chunk->rows] : chunk->rows * chunk->features;
    size_t at = pgw_find_infinity(chunk->values, count);
    uint64_t row = 0;

    if (at == count)
        return PGW_OK;
    while (chunk->offsets ? chunk->offsets[row + 1] <= at : (row + 1) * chunk->features <= at)
        row++;
    return PGW_FAIL_BATCH(
        error, self->fields.number, ", row %" PRIu64 ", feature %" PRIu64 ": " PGW_TOO_LARGE,
        chunk->first_row + row, chunk->offsets ? chunk->indices[at] : at - row * chunk->features);
}

pgw_status pgw_chunk_hand_on(pgw_batches *self, pgw_plain_batch *chunk, pgw_error *error)
{
    const pgw_fields *fields = &self->fields;
    const float **places[PGW_FLOAT_ROLES] = {&chunk->labels, &chunk->weights, &chunk->base_margins,
                                             &chunk->lower_bounds, &chunk->upper_bounds};

    chunk->was_double = self->batch->value_type == PGW_TYPE_FLOAT64;
    if (chunk->on_device && chunk->offsets)
        PGW_TRY(pgw_device_offsets(&self->device, chunk, error));
    if (!chunk->on_device && chunk->values && chunk->was_double)
        PGW_TRY(check_range(self, chunk, error));
    for (pgw_field_role role = 0; role < PGW_FLOAT_ROLES; role++)
        if (pgw_fields_have(fields, role))
            PGW_TRY(convert_field(self, role, chunk, places[role], error));
    if (pgw_fields_have(fields, PGW_ROLE_QID) || pgw_fields_have(fields, PGW_ROLE_GROUP))
        PGW_TRY(add_groups(self, chunk, error));
    chunk->targets = fields->values[PGW_ROLE_LABEL].columns;
    chunk->margin_width = fields->values[PGW_ROLE_BASE_MARGIN].columns;
    chunk->number = fields->number;
    PGW_TRY(pgw_chunk_note_labels(self, chunk, error));
    PGW_TRY(pgw_precision_take(self->precision, &self->noted, chunk->features, error));
    return self->sink(self->context, chunk, error);
}
