/* The checksum of a model file. It is of the values, so that a JSON formatter does not break it. */
#include "math/hash.h"
#include "model/format.h"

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

static uint64_t add_parameter(uint64_t sum, const pgw_objective_field *field,
                              const pgw_objective_parameters *parameters)
{
    char text[PGW_QUANTILES_BYTES];

    if (field->is_quantiles)
        return add_text(sum, pgw_print_quantiles(&parameters->quantiles, text));

    const pgw_option *option = &pgw_parameter_find(field->name)->option;
    double value = pgw_field_get(field, parameters);

    if (option->type == PGW_OPTION_TEXT)
        return add_text(sum, option->choices((size_t)value));
    return pgw_derive(sum, option->type == PGW_OPTION_REAL ? pgw_float_key((float)value)
                                                           : (uint64_t)value);
}

uint64_t pgw_model_checksum(const pgw_model *model)
{
    uint64_t sum = add_text(model->digest, model->objective->name);

    for (const pgw_objective_field *field = model->objective->fields; field->name; field++)
        if (field->in_checksum)
            sum = add_parameter(sum, field, &model->parameters);
    sum = pgw_derive(sum, model->outputs);
    if (model->parallel_trees > 1)
        sum = pgw_derive(sum, model->parallel_trees);
    sum = pgw_derive(sum, pgw_float_key(model->base_score));
    sum = pgw_derive(sum, model->had_base_margins + 2U * model->needs_base_margins);
    sum = pgw_derive(sum, model->negative_label != 0);
    return add_schema(sum, model->schema);
}
