#include "train/facts.h"

#include <pagewood/ranks.h>
#include <stdio.h>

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

/* Of the places, names, categories and cuts of the features in use, and of the classes. */
static uint64_t hash_features(const pgw_config *config, const pgw_numbering *numbering)
{
    const pgw_info *info = config->info;
    const pgw_cuts *cuts = info->cuts;
    uint64_t hash = hash_categories(0, info->schema, PGW_LABEL);

    for (uint32_t feature = 0; feature < info->features; feature++) {
        if (!pgw_has_feature(info, feature))
            continue;
        hash = pgw_derive(hash, pgw_listed_number(numbering, feature));
        hash = hash_name(hash, pgw_schema_name(info->schema, feature));
        hash = hash_categories(hash, info->schema, feature);
        hash = hash_origin(hash, pgw_schema_origin(info->schema, feature));
        for (uint32_t bin = cuts->offsets[feature]; bin < cuts->offsets[feature + 1]; bin++)
            hash = pgw_derive(hash, pgw_float_key(cuts->values[bin]));
    }
    return hash;
}

static pgw_word word_unless_zero(uint64_t hash)
{
    return hash ? pgw_word_of_hash(hash) : (pgw_word){0};
}

/* The name of one of the caller's own does not say which way is better. */
static pgw_word word_of_last_metric(const pgw_config *config)
{
    uint32_t count = config->options.custom_metric_count;
    pgw_word word;

    if (count == 0)
        return pgw_word_of_text(config->metrics.items[config->metrics.count - 1].name);

    const pgw_custom_metric *own = &config->options.custom_metrics[count - 1];

    snprintf(word.text, sizeof word.text, "%s:%s", own->name,
             own->higher_is_better ? "max" : "min");
    return word;
}

static void note_data(const pgw_config *config, const pgw_label_summary *labels,
                      const pgw_numbering *numbering, pgw_model *model)
{
    pgw_word *facts = model->record.facts;
    const pgw_train_options *options = &config->options;
    const pgw_info *info = config->info;
    uint64_t feature_weights = 0;

    for (uint32_t feature = 0; feature < info->features; feature++)
        if (options->feature_weights && pgw_has_feature(info, feature))
            feature_weights =
                pgw_derive(feature_weights, pgw_float_key(options->feature_weights[feature]));
    facts[PGW_FACT_ROWS] = pgw_word_of_count(info->all_rows);
    facts[PGW_FACT_FEATURES] = pgw_word_of_count(pgw_schema_features(model->schema));
    facts[PGW_FACT_LABELS] = pgw_word_of_hash(labels->hashes.labels);
    facts[PGW_FACT_WEIGHTS] = pgw_word_of_hash(labels->hashes.weights);
    facts[PGW_FACT_BOUNDS] = word_unless_zero(labels->hashes.bounds);
    facts[PGW_FACT_GROUPS] = word_unless_zero(labels->hashes.groups);
    facts[PGW_FACT_BASE_MARGINS] = word_unless_zero(labels->hashes.base_margins);
    facts[PGW_FACT_CUTS] = pgw_word_of_hash(hash_features(config, numbering));
    if (config->loss.outputs > 1)
        facts[PGW_FACT_NUM_CLASS] = pgw_word_of_count(config->loss.outputs);
    if (options->feature_weights)
        facts[PGW_FACT_FEATURE_WEIGHTS] = pgw_word_of_hash(feature_weights);

    if (options->init_model)
        facts[PGW_FACT_INIT_MODEL] = pgw_word_of_hash(options->init_model->digest);

    /* A validation set that decides nothing leaves no trace. */
    if (!options->early_stopping)
        return;
    facts[PGW_FACT_EARLY_STOPPING] = pgw_word_of_count(options->early_stopping);
    facts[PGW_FACT_EVAL_METRIC] = word_of_last_metric(config);
    facts[PGW_FACT_VALID_ROWS] = pgw_word_of_count(config->valid->all_rows);
    facts[PGW_FACT_VALID_LABELS] =
        pgw_word_of_hash(labels->valid_hashes.labels + labels->valid_hashes.bounds +
                         labels->valid_hashes.groups + labels->valid_hashes.base_margins);
    facts[PGW_FACT_VALID_WEIGHTS] = pgw_word_of_hash(labels->valid_hashes.weights);
}

/* By what they come to, so that their spelling leaves no trace. */
static void note_constraints(const pgw_info *info, const pgw_split_rules *rules,
                             const pgw_numbering *numbering, pgw_record *record)
{
    uint64_t directions = 0;
    uint64_t lists[PGW_LISTS_MAX] = {0};
    uint64_t all_lists = 1;

    for (uint32_t feature = 0; feature < info->features; feature++) {
        if (!pgw_has_feature(info, feature))
            continue;

        uint64_t key = pgw_derive(1, pgw_listed_number(numbering, feature));

        if (rules->directions)
            directions += key * (uint64_t)rules->directions[feature];
        for (uint32_t i = 0; rules->lists && i < PGW_LISTS_MAX; i++)
            lists[i] += rules->lists[feature].words[i / 64] >> i % 64 & 1 ? key : 0;
    }
    for (uint32_t i = 0; i < PGW_LISTS_MAX; i++)
        all_lists += lists[i] ? pgw_scramble(lists[i]) : 0;
    *pgw_record_parameter(record, "monotone_constraints") = word_unless_zero(directions);
    *pgw_record_parameter(record, "interaction_constraints") =
        word_unless_zero(rules->lists ? all_lists : 0);
}

pgw_status pgw_note_facts(const pgw_config *config, const pgw_label_summary *labels,
                          const pgw_split_rules *rules, const pgw_numbering *numbering,
                          pgw_model *model, pgw_error *error)
{
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    pgw_word *facts = model->record.facts;

    if (!c_locale)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a locale");
    pgw_record_parameters(&model->record, &config->options, c_locale);
    note_constraints(config->info, rules, numbering, &model->record);
    note_data(config, labels, numbering, model);
    freelocale(c_locale);
    for (pgw_fact fact = 0; fact < PGW_FACTS; fact++)
        if (pgw_fact_key(fact))
            PGW_TRY(pgw_ranks_compare(config->engine, facts[fact].text, strlen(facts[fact].text),
                                      pgw_fact_key(fact), error));
    return PGW_OK;
}
