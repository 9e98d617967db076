#include "train/facts.h"

#include <pagewood/ranks.h>

#include <math.h>
#include <stdio.h>

static pgw_word word_of_text(const char *text)
{
    pgw_word word;

    snprintf(word.text, sizeof word.text, "%s", text);
    return word;
}

static void note_parameters(const pgw_train_options *options, locale_t c_locale, pgw_word *facts)
{
    const struct {
        pgw_fact fact;
        double value;
    } numbers[] = {
        {PGW_FACT_MAX_DEPTH, options->max_depth},
        {PGW_FACT_ETA, options->eta},
        {PGW_FACT_LAMBDA, options->reg_lambda},
        {PGW_FACT_ALPHA, options->reg_alpha},
        {PGW_FACT_GAMMA, options->gamma},
        {PGW_FACT_MIN_CHILD_WEIGHT, options->min_child_weight},
        {PGW_FACT_MAX_DELTA_STEP, options->max_delta_step},
        {PGW_FACT_BASE_SCORE, options->base_score},
        {PGW_FACT_MAX_CAT_TO_ONEHOT, options->max_cat_to_onehot},
        {PGW_FACT_MAX_CAT_THRESHOLD, options->max_cat_threshold},
        {PGW_FACT_SUBSAMPLE, options->subsample},
        {PGW_FACT_COLSAMPLE_BYTREE, options->colsample_bytree},
        {PGW_FACT_COLSAMPLE_BYLEVEL, options->colsample_bylevel},
        {PGW_FACT_COLSAMPLE_BYNODE, options->colsample_bynode},
    };

    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (!isnan(numbers[i].value))
            facts[numbers[i].fact] = pgw_word_of_real(numbers[i].value, c_locale);
    facts[PGW_FACT_OBJECTIVE] = word_of_text(options->objective);
    facts[PGW_FACT_SAMPLING_METHOD] = word_of_text(options->sampling_method);
    facts[PGW_FACT_SEED] = pgw_word_of_count(options->seed);
}

/* Only the parameters that bear on the objective. */
static void note_objective(const pgw_config *config, locale_t c_locale, pgw_word *facts)
{
    const pgw_train_options *options = &config->options;
    const pgw_lambdarank *rank = &config->loss.parameters.rank;

    if (options->gradients) {
        facts[PGW_FACT_GRADIENTS] = word_of_text("custom");
        facts[PGW_FACT_GRADIENT_BOUND] = pgw_word_of_real(options->gradient_bound, c_locale);
    }
    if (options->scale_pos_weight != 1)
        facts[PGW_FACT_SCALE_POS_WEIGHT] = pgw_word_of_real(options->scale_pos_weight, c_locale);
    if (config->loss.objective == PGW_AFT) {
        facts[PGW_FACT_AFT_LOSS_DISTRIBUTION] = word_of_text(options->aft_loss_distribution);
        facts[PGW_FACT_AFT_LOSS_DISTRIBUTION_SCALE] =
            pgw_word_of_real(options->aft_loss_distribution_scale, c_locale);
    }
    if (!pgw_is_ranking(config->loss.objective))
        return;
    facts[PGW_FACT_LAMBDARANK_PAIR_METHOD] = word_of_text(options->lambdarank_pair_method);
    facts[PGW_FACT_LAMBDARANK_NUM_PAIR_PER_SAMPLE] = pgw_word_of_count(rank->pairs);
    facts[PGW_FACT_LAMBDARANK_NORMALIZATION] = pgw_word_of_count(rank->normalization);
    facts[PGW_FACT_LAMBDARANK_SCORE_NORMALIZATION] = pgw_word_of_count(rank->score_normalization);
    facts[PGW_FACT_NDCG_EXP_GAIN] = pgw_word_of_count(rank->exp_gain);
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

/* Of the places, names, categories and cuts of the features that are trained on, and the classes.
 */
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
    facts[PGW_FACT_EVAL_METRIC] =
        word_of_text(config->metrics.items[config->metrics.count - 1].name);
    facts[PGW_FACT_VALID_ROWS] = pgw_word_of_count(pgw_dataset_info(options->valid)->all_rows);
    facts[PGW_FACT_VALID_LABELS] =
        pgw_word_of_hash(labels->valid_hashes.labels + labels->valid_hashes.bounds +
                         labels->valid_hashes.groups + labels->valid_hashes.base_margins);
    facts[PGW_FACT_VALID_WEIGHTS] = pgw_word_of_hash(labels->valid_hashes.weights);
}

pgw_status pgw_note_facts(const pgw_config *config, const pgw_label_summary *labels,
                          const pgw_numbering *numbering, pgw_model *model, pgw_error *error)
{
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    pgw_word *facts = model->record.facts;

    if (!c_locale)
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for a locale");
    note_parameters(&config->options, c_locale, facts);
    note_objective(config, c_locale, facts);
    note_data(config, labels, numbering, model);
    freelocale(c_locale);
    for (pgw_fact fact = 0; fact < PGW_FACTS; fact++)
        PGW_TRY(pgw_ranks_compare(config->engine, facts[fact].text, strlen(facts[fact].text),
                                  pgw_fact_key(fact), error));
    return PGW_OK;
}
