/* Where a batch's arrays are, and when they may be read. */
#include "input/arrays/device_arrays.h"

#include "device/runtime.h"
#include "pager/tier.h"

/* Says whether an array is on a device, which must then be the engine's. */
static pgw_status locate(pgw_device_arrays *self, const void *array, uint64_t number, bool *there,
                         pgw_error *error)
{
    uint32_t device = array ? pgw_cuda_runtime.locate(array) : PGW_NONE;

    *there = device != PGW_NONE;
    if (!*there)
        return PGW_OK;
    PGW_TRY(pgw_tier_attach(self->engine, &pgw_cuda_runtime, device, error));

    uint32_t own = pgw_engine_device(self->engine)->number;

    if (device != own)
        return PGW_FAIL_BATCH(error, number,
                              " has an array on GPU %" PRIu32
                              ", but the engine works on GPU %" PRIu32
                              ": all batches must be on one device",
                              device, own);
    self->in_use = true;
    self->stream = pgw_tier_stream(self->engine->tier);
    return self->fetching ? PGW_OK : pgw_stream_open(self->engine, &self->fetching, error);
}

static pgw_status locate_values(pgw_device_arrays *self, const pgw_batch *batch, uint64_t number,
                                pgw_error *error)
{
    const void *others[] = {batch->values, batch->indices, batch->mask};

    PGW_TRY(locate(self, batch->offsets ? batch->offsets : batch->values, number, &self->has_values,
                   error));
    for (size_t i = 0; i < LENGTH_OF(others); i++) {
        bool there;

        PGW_TRY(locate(self, others[i], number, &there, error));
        if (others[i] && there != self->has_values)
            return PGW_FAIL_BATCH(error, number,
                                  ": its values, offsets, indices and mask must all be on the "
                                  "host, or all on the device");
    }
    return PGW_OK;
}

static pgw_status follow(const pgw_device_arrays *self, pgw_stream producer, pgw_error *error)
{
    PGW_TRY(pgw_tier_follow(self->engine->tier, self->fetching, producer, error));
    return pgw_tier_follow(self->engine->tier, self->stream, producer, error);
}

pgw_status pgw_device_arrays_begin(pgw_device_arrays *self, const pgw_batch *batch,
                                   const pgw_fields *fields, pgw_error *error)
{
    self->has_values = false;
    self->roles = 0;
    if (!batch->maybe_on_device)
        return PGW_OK;
    if (batch->rows)
        PGW_TRY(locate_values(self, batch, fields->number, error));
    for (pgw_field_role role = 0; role < PGW_FIELD_ROLES; role++) {
        const void *values = fields->counts[role] ? fields->values[role].rows.bytes : NULL;
        bool there;

        PGW_TRY(locate(self, values, fields->number, &there, error));
        self->roles |= (uint32_t)there << role;
    }

    pgw_tier *tier = self->engine->tier;

    /* A device that has failed no longer knows its pointers, and none may pass for the host's. */
    if (!self->in_use)
        return tier ? pgw_stream_wait(self->engine, pgw_tier_stream(tier), error) : PGW_OK;
    for (uint32_t i = 0; i < batch->field_count; i++)
        if (batch->fields[i].stream)
            PGW_TRY(follow(self, batch->fields[i].stream, error));
    return follow(self, batch->stream, error);
}

pgw_status pgw_device_arrays_end(pgw_device_arrays *self, pgw_status status, pgw_error *error)
{
    if (!self->in_use)
        return status;
    self->in_use = false;
    if (status == PGW_OK)
        status = pgw_stream_wait(self->engine, self->stream, error);
    if (status != PGW_OK)
        pgw_tier_wait_for_all(self->engine->tier);
    return status;
}
