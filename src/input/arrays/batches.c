#include "input/arrays/batch_chunks.h"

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
