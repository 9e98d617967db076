/*
 * The features of a model that is trained on some of a table's. If they have names, the model lists
 * only those, numbered anew, and is what a table of just those columns would give. Without names
 * they keep their places, which are all that data can be matched by.
 */
#include "train/trainer.h"

pgw_status pgw_check_valid_features(const pgw_info *info, const pgw_info *valid, pgw_error *error)
{
    for (uint32_t feature = 0; valid->selected_features && feature < info->features; feature++)
        if (pgw_has_feature(info, feature) && !pgw_has_feature(valid, feature))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the validation set is a view without feature %u, which the training "
                            "set has",
                            feature);
    return PGW_OK;
}

pgw_status pgw_number_features(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_info *info = trainer->info;
    pgw_split_rules *rules = &trainer->rules;
    pgw_schema *schema;

    if (!info->selected_features || !pgw_schema_name(info->schema, 0))
        return PGW_OK;
    PGW_TRY(pgw_alloc(trainer->engine, &rules->listed, info->selected_feature_count,
                      sizeof(uint32_t), "a model", error));
    for (uint32_t feature = 0; feature < info->features; feature++)
        if (info->selected_features[feature])
            rules->listed[rules->listed_count++] = feature;
    PGW_TRY(pgw_schema_select(info->schema, info->selected_features, &schema, error));
    pgw_schema_release(trainer->model->schema);
    trainer->model->schema = schema;
    return PGW_OK;
}

static uint64_t hash_name(uint64_t hash, const char *name)
{
    for (; name && *name; name++)
        hash = pgw_derive(hash, (uint8_t)*name);
    return pgw_derive(hash, 0);
}

static uint64_t hash_categories(uint64_t hash, const pgw_schema *schema, uint32_t feature)
{
    hash = pgw_derive(hash, pgw_schema_is_categorical(schema, feature));
    for (uint32_t code = 0; pgw_schema_category(schema, feature, code); code++)
        hash = hash_name(hash, pgw_schema_category(schema, feature, code));
    return hash;
}

static uint64_t hash_origin(uint64_t hash, double origin)
{
    uint64_t bits;

    memcpy(&bits, &origin, sizeof bits);
    return origin == 0 ? hash : pgw_derive(hash, bits);
}

uint64_t pgw_hash_features(const pgw_trainer *trainer)
{
    const pgw_info *info = trainer->info;
    const pgw_cuts *cuts = info->cuts;
    uint64_t hash = hash_categories(0, info->schema, PGW_LABEL);

    for (uint32_t feature = 0; feature < info->features; feature++) {
        if (!pgw_has_feature(info, feature))
            continue;
        hash = pgw_derive(hash, pgw_model_number(&trainer->rules, feature));
        hash = hash_name(hash, pgw_schema_name(info->schema, feature));
        hash = hash_categories(hash, info->schema, feature);
        hash = hash_origin(hash, pgw_schema_origin(info->schema, feature));
        for (uint32_t bin = cuts->offsets[feature]; bin < cuts->offsets[feature + 1]; bin++)
            hash = pgw_derive(hash, pgw_float_key(cuts->values[bin]));
    }
    return hash;
}
