#include "input/arrays/batch_features.h"

#include "input/source/text.h"

#include <float.h>
#include <math.h>

static const char what[] = "matching the features of a batch";

static pgw_status check_count(uint64_t number, uint32_t count, const pgw_schema *schema,
                              pgw_error *error)
{
    if (count == 0)
        return PGW_FAIL_BATCH(error, number, " has no features");
    if (count != schema->features)
        return PGW_FAIL_BATCH(error, number, " has %" PRIu32 " features, not %" PRIu32, count,
                              schema->features);
    return PGW_OK;
}

static pgw_status find_name(uint64_t number, uint32_t feature, const char *name,
                            const pgw_schema *schema, uint32_t *place, pgw_error *error)
{
    if (!name)
        return PGW_FAIL_BATCH(error, number, ", feature %" PRIu32 ": it has no name", feature);
    *place = pgw_schema_find(schema, name);
    if (*place == PGW_NONE)
        return PGW_FAIL_BATCH(error, number, ", feature %" PRIu32 ": the name %s is unknown",
                              feature, pgw_quote(span_of(name)).text);
    return PGW_OK;
}

static pgw_status match_names(pgw_engine *engine, pgw_features *self, uint64_t number,
                              const char *const *names, const pgw_schema *schema, pgw_error *error)
{
    uint32_t count = schema->features;

    PGW_TRY(pgw_grow(engine, &self->places, count, sizeof(uint32_t) + sizeof(bool), what, error));

    bool *taken = memset(self->places + count, 0, count * sizeof(bool));

    for (uint32_t feature = 0; feature < count; feature++) {
        uint32_t place;

        PGW_TRY(find_name(number, feature, names[feature], schema, &place, error));
        if (taken[place])
            return PGW_FAIL_BATCH(error, number, ", feature %" PRIu32 ": the name %s is repeated",
                                  feature, pgw_quote(span_of(names[feature])).text);
        taken[place] = true;
        self->places[feature] = place;
        if (place != feature)
            self->order = self->places;
    }
    return PGW_OK;
}

static pgw_status take_weights(pgw_engine *engine, pgw_features *self, const pgw_fields *fields,
                               uint32_t count, pgw_error *error)
{
    pgw_array given = fields->values[PGW_ROLE_FEATURE_WEIGHTS].rows;
    bool passed = pgw_range_is_within(fields->ranges[PGW_ROLE_FEATURE_WEIGHTS], 0, FLT_MAX);
    bool repeated = self->weights != NULL;

    PGW_TRY(pgw_fields_check_count(fields, PGW_ROLE_FEATURE_WEIGHTS, count, "features", error));
    PGW_TRY(pgw_grow(engine, &self->weights, count, sizeof(float), what, error));
    for (uint32_t feature = 0; feature < count; feature++) {
        float *kept = &self->weights[self->order ? self->order[feature] : feature];
        const char *fault = NULL;
        float weight;

        pgw_array_to_floats(pgw_array_from(given, feature), 1, NULL, &weight, 1);
        if (!passed && (!isfinite(weight) || weight < 0))
            fault = "is negative or not a finite number";
        else if (repeated && weight != *kept)
            fault = "differs from an earlier batch's";
        if (fault)
            return PGW_FAIL_BATCH(error, fields->number, ", feature %" PRIu32 ": its weight %s",
                                  feature, fault);
        *kept = fabsf(weight); /* -0 becomes 0 */
    }
    return PGW_OK;
}

static pgw_status make_provisional(pgw_engine *engine, pgw_features *self, const pgw_batch *batch,
                                   const pgw_fields *fields, pgw_error *error)
{
    uint64_t count = batch->names ? batch->features : fields->counts[PGW_ROLE_FEATURE_WEIGHTS];

    self->provisional_batch = fields->number;
    PGW_TRY(pgw_schema_create(engine, (uint32_t)MIN(count, UINT32_MAX), &self->provisional, error));

    /* Faulty names are left for match_names to describe. */
    for (uint32_t i = 0; batch->names && i < count; i++)
        if (batch->names[i] && pgw_schema_find(self->provisional, batch->names[i]) == PGW_NONE)
            PGW_TRY(pgw_schema_add_name(self->provisional, batch->names[i], error));
    return PGW_OK;
}

/* Brings the weights from the provisional schema's order into that of the real one. */
static pgw_status replace_provisional(pgw_engine *engine, pgw_features *self,
                                      const pgw_schema *schema, pgw_error *error)
{
    const pgw_schema *old = self->provisional;
    pgw_status status = PGW_OK;
    float *weights;

    PGW_TRY(check_count(self->provisional_batch, old->features, schema, error));
    PGW_TRY(pgw_alloc(engine, &weights, old->features, sizeof(float), what, error));
    for (uint32_t feature = 0; status == PGW_OK && feature < old->features; feature++) {
        uint32_t place = feature;

        if (old->names.count && schema->names.count)
            status = find_name(self->provisional_batch, feature, pgw_schema_name(old, feature),
                               schema, &place, error);
        if (status == PGW_OK)
            weights[place] = self->weights[feature];
    }
    pgw_features_clear(self);
    self->weights = weights;
    return status;
}

pgw_status pgw_features_match(pgw_engine *engine, pgw_features *features, const pgw_batch *batch,
                              const pgw_fields *fields, const pgw_schema *schema, bool has_values,
                              pgw_error *error)
{
    bool has_weights = pgw_fields_have(fields, PGW_ROLE_FEATURE_WEIGHTS);

    features->order = NULL;
    if (!has_values && !has_weights)
        return PGW_OK;
    if (!schema && !features->provisional)
        PGW_TRY(make_provisional(engine, features, batch, fields, error));
    if (has_values || batch->names)
        PGW_TRY(check_count(fields->number, batch->features,
                            schema ? schema : features->provisional, error));
    if (!schema)
        schema = features->provisional;
    else if (features->provisional)
        PGW_TRY(replace_provisional(engine, features, schema, error));
    if (batch->names && schema->names.count)
        PGW_TRY(match_names(engine, features, fields->number, batch->names, schema, error));
    return has_weights ? take_weights(engine, features, fields, schema->features, error) : PGW_OK;
}

void pgw_features_clear(pgw_features *features)
{
    pgw_schema_release(features->provisional);
    pgw_free(features->weights);
    pgw_free(features->places);
    *features = (pgw_features){0};
}
