/* The checksum of a model file. It is of the values, so that a JSON formatter does not break it. */
#include "model/file.h"
#include "rows/rows.h"

static uint64_t add_text(uint64_t sum, const char *text)
{
    for (const char *at = text; at && *at; at++)
        sum = pgw_derive(sum, (uint8_t)*at);
    return pgw_derive(sum, text ? 256 : 257);
}

static uint64_t add_categories(uint64_t sum, const pgw_schema *schema, uint32_t feature)
{
    if (!pgw_schema_is_categorical(schema, feature))
        return sum;
    sum = pgw_derive(pgw_derive(sum, feature), pgw_schema_categories(schema, feature));
    for (uint32_t code = 0; pgw_schema_category(schema, feature, code); code++)
        sum = add_text(sum, pgw_schema_category(schema, feature, code));
    return sum;
}

static uint64_t add_schema(uint64_t sum, const pgw_schema *schema)
{
    sum = pgw_derive(sum, pgw_schema_features(schema));
    for (uint32_t feature = 0; pgw_schema_name(schema, feature); feature++)
        sum = add_text(sum, pgw_schema_name(schema, feature));
    for (uint32_t feature = 0; feature < pgw_schema_features(schema); feature++)
        sum = add_categories(sum, schema, feature);
    sum = add_categories(sum, schema, PGW_LABEL);
    sum = add_text(sum, pgw_schema_label(schema));
    sum = add_text(sum, pgw_schema_weight(schema));
    return add_text(sum, pgw_schema_conventions(schema));
}

uint64_t pgw_model_checksum(const pgw_model *model)
{
    const pgw_objective_parameters *parameters = &model->parameters;
    uint64_t sum = add_text(model->digest, pgw_objective_name(model->objective));

    if (model->objective == PGW_AFT) {
        sum = add_text(sum, pgw_distribution_name(parameters->aft.distribution));
        sum = pgw_derive(sum, pgw_float_key(parameters->aft.scale));
    }
    if (pgw_is_ranking(model->objective))
        sum = pgw_derive(sum, parameters->rank.exp_gain);
    sum = pgw_derive(sum, model->outputs);
    sum = pgw_derive(sum, pgw_float_key(model->base_score));
    sum = pgw_derive(sum, model->had_base_margins + 2U * model->needs_base_margins);
    sum = pgw_derive(sum, model->negative_label != 0);
    return add_schema(sum, model->schema);
}
