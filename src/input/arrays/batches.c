#include "input/arrays/batch_chunks.h"

/* The host's share of a chunk whose values are on the device. */
#define DEVICE_CHUNK_HOST_BYTES (16 * MIB)

static const char what[] = "converting a batch";

pgw_status pgw_batches_open(pgw_engine *engine, pgw_precision *precision, pgw_batch_sink *sink,
                            void *context, pgw_batches **batches, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, batches, 1, sizeof **batches, what, error));
    **batches = (pgw_batches){engine, precision, sink, context, .device.engine = engine};
    precision->checks_seconds = true;
    return PGW_OK;
}

void pgw_batches_number_groups(pgw_batches *batches, uint64_t first_id)
{
    batches->groups.first_id = first_id;
}

void pgw_batches_close(pgw_batches *batches)
{
    if (!batches)
        return;
    pgw_features_clear(&batches->features);
    pgw_device_arrays_clear(&batches->device);
    pgw_free(batches->fetched_offsets);
    pgw_free(batches->values);
    pgw_free(batches->offsets);
    pgw_free(batches->indices);
    pgw_free(batches->qids);
    pgw_remainders_clear(&batches->noted);
    pgw_free(batches->has_large);
    for (size_t i = 0; i < LENGTH_OF(batches->fetched); i++)
        pgw_free(batches->fetched[i]);
    for (pgw_field_role role = 0; role < PGW_FLOAT_ROLES; role++)
        pgw_free(batches->metadata[role]);
    pgw_free(batches);
}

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

/* With no `features`, only the fields are handed on. */
static pgw_status push_dense(pgw_batches *self, uint32_t features, pgw_error *error)
{
    const pgw_batch *batch = self->batch;
    pgw_matrix matrix = pgw_matrix_of(
        pgw_array_of(batch->values, batch->value_type, PGW_TYPE_FLOAT32), features, batch->strides);
    pgw_matrix mask = pgw_matrix_of(pgw_array_of(batch->mask, PGW_TYPE_DEFAULT, PGW_TYPE_UINT8),
                                    features, batch->mask_strides);
    pgw_conversion how = {batch->missing, self->features.order, batch->mask ? &mask : NULL,
                          pgw_chunk_may_shift(self)};
    uint64_t value_bytes = features * sizeof(float);
    uint64_t step = MAX(1, PGW_CHUNK_BYTES / (value_bytes + pgw_row_overhead(&self->fields)));

    if (self->device.has_values)
        step = pgw_device_chunk_rows(self, pgw_matrix_is_plain(&matrix, how) ? 0 : value_bytes);
    for (uint64_t first = 0; first < batch->rows; first += step) {
        pgw_plain_batch chunk = {
            .rows = MIN(step, batch->rows - first), .features = features, .first_row = first};

        if (features)
            PGW_TRY(pgw_chunk_take_values(self, &matrix, first, chunk.rows, how, &chunk, error));
        PGW_TRY(pgw_chunk_hand_on(self, &chunk, error));
    }
    return PGW_OK;
}

static pgw_status push(pgw_batches *batches, const pgw_batch *batch, const pgw_schema *schema,
                       bool fields_only, pgw_error *error)
{
    uint64_t number = batches->pushed++;
    pgw_fields *fields = &batches->fields;

    batches->batch = batch;
    if (!pgw_type_is_known(batch->value_type) || !pgw_type_is_known(batch->offset_type) ||
        !pgw_type_is_known(batch->index_type))
        return PGW_FAIL_BATCH(error, number, " has an unknown type");
    if (fields_only && (batch->values || batch->offsets))
        return PGW_FAIL_BATCH(error, number, " has values, and only metadata can be replaced");
    if (fields_only && batch->mask)
        return PGW_FAIL_BATCH(error, number,
                              " has a validity mask, but metadata cannot be missing");
    PGW_TRY(pgw_fields_find(batch, number, batches->roles_seen, fields, error));
    PGW_TRY(pgw_device_arrays_begin(&batches->device, batch, fields, error));
    PGW_TRY(pgw_fetch_groups(&batches->device, fields, error));
    PGW_TRY(pgw_features_match(batches->engine, &batches->features, batch, fields, schema,
                               batch->rows && !fields_only, error));
    PGW_TRY(pgw_grouping_begin(&batches->groups, fields, error));
    if (batch->rows == 0)
        return PGW_OK;
    batches->roles_seen |= fields->given;
    if (batches->device.has_values && batches->features.order)
        PGW_TRY(pgw_device_take_order(&batches->device, batches->features.order, batch->features,
                                      error));

    if (fields_only)
        return push_dense(batches, 0, error);
    if (batch->offsets)
        return pgw_push_sparse(batches, error);
    if (batch->csc || batch->indices)
        return PGW_FAIL_BATCH(error, number, " lacks its offsets");
    if (!batch->values)
        return PGW_FAIL_BATCH(error, number, " lacks its values");
    return push_dense(batches, batch->features, error);
}

pgw_status pgw_batches_push(pgw_batches *batches, const pgw_batch *batch, const pgw_schema *schema,
                            bool fields_only, pgw_error *error)
{
    return pgw_device_arrays_end(&batches->device, push(batches, batch, schema, fields_only, error),
                                 error);
}

bool pgw_batches_have_group_sizes(const pgw_batches *batches)
{
    return batches->groups.by_size;
}

pgw_status pgw_batches_end(pgw_batches *batches, float **feature_weights, pgw_error *error)
{
    *feature_weights = NULL;
    PGW_TRY(pgw_grouping_end(&batches->groups, error));
    *feature_weights = batches->features.weights;
    batches->features.weights = NULL;
    return PGW_OK;
}
