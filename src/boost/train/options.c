#include "train/options.h"

#include "objective/metadata.h"
#include "parameter/parameter.h"
#include "train/init_model.h"
#include "tree/constraints.h"

#include <float.h>

static pgw_status wrong(const char *message, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", message);
}

/* Adds it to the `*count` names of its kind, which go into messages, JSON keys and the record. */
static pgw_status add_name(const char *name, const char *noun, const char **names, uint32_t *count,
                           pgw_error *error)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.:@";
    size_t length = name ? strspn(name, letters) : 0;

    if (length == 0 || length > PGW_NAME_LETTERS_MAX || name[length])
        return PGW_FAIL(
            error, PGW_ERR_ARGUMENT,
            "a %s's name has 1 to %d letters, digits or any of _-+.:@, unlike \"%.99s\"", noun,
            PGW_NAME_LETTERS_MAX, name ? name : "");
    for (uint32_t i = 0; i < *count; i++)
        if (strcmp(names[i], name) == 0)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the %s %s is named twice", noun, name);
    names[(*count)++] = name;
    return PGW_OK;
}

static pgw_status check_valid_sets(const pgw_train_options *options, pgw_error *error)
{
    const char *names[PGW_VALID_SETS_MAX];
    uint32_t count = 0;

    if (options->score_training)
        names[count++] = "train";
    if (options->valid)
        names[count++] = "valid";
    if (options->valid_set_count > PGW_VALID_SETS_MAX - count)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "there are more sets to score than the limit of %d", PGW_VALID_SETS_MAX);
    for (uint32_t i = 0; i < options->valid_set_count; i++)
        PGW_TRY(add_name(options->valid_sets[i].name, "set", names, &count, error));
    return PGW_OK;
}

static pgw_status check_metrics(const pgw_train_options *options, pgw_error *error)
{
    pgw_loss loss =
        pgw_loss_of(pgw_objective_find(options->objective), pgw_parameters_of(options), 1, false);
    pgw_metric_list list;
    const char *names[PGW_METRICS_MAX];
    uint32_t count;

    PGW_TRY(pgw_metrics_parse(options->eval_metric, &loss, &list, error));
    if (options->custom_metric_count > PGW_METRICS_MAX - list.count)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are more metrics than the limit of %d",
                        PGW_METRICS_MAX);
    for (count = 0; count < list.count; count++)
        names[count] = list.items[count].name;
    for (uint32_t i = 0; i < options->custom_metric_count; i++) {
        const pgw_custom_metric *own = &options->custom_metrics[i];

        PGW_TRY(add_name(own->name, "metric", names, &count, error));
        if (!own->fill_terms || own->terms > PGW_TERMS_MAX)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "the metric %s needs a function for at most %d terms", own->name,
                            PGW_TERMS_MAX);
    }
    return PGW_OK;
}

/* Zero is a value here, so the members that the caller lacks are left at their defaults. */
pgw_status pgw_take_train_options(pgw_train_options *options, const pgw_train_options *given,
                                  size_t size, pgw_error *error)
{
    pgw_train_defaults(options);
    if (given)
        PGW_TRY(pgw_take_options(options, MIN(size, sizeof *options), given, size, error));
    PGW_TRY(pgw_settle_parameters(options, error));
    PGW_TRY(pgw_check_init_model(options, error));
    PGW_TRY(pgw_read_constraints(options, NULL, NULL, NULL, error));
    PGW_TRY(check_valid_sets(options, error));
    return check_metrics(options, error);
}

pgw_status pgw_train_check_sized(const pgw_train_options *options, size_t size, pgw_error *error)
{
    pgw_train_options whole;

    return pgw_take_train_options(&whole, options, size, error);
}

static pgw_status check_valid_set(const pgw_config *config, const pgw_info *valid, pgw_error *error)
{
    const pgw_info *info = config->info;

    PGW_TRY(pgw_check_metadata(info, valid, &config->options, error));
    if (!valid->cuts || valid->cuts->fingerprint != info->cuts->fingerprint)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the validation set has other cuts than the training set: "
                        "build it with that as its reference");
    for (uint32_t feature = 0; valid->selected_features && feature < info->features; feature++)
        if (pgw_has_feature(info, feature) && !pgw_has_feature(valid, feature))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the validation set is a view without feature %u, which the training "
                            "set has",
                            feature);
    return PGW_OK;
}

pgw_status pgw_check_data(const pgw_config *config, pgw_error *error)
{
    const pgw_info *info = config->info;
    const pgw_train_options *options = &config->options;
    bool any_weight = !options->feature_weights;

    PGW_TRY(pgw_check_metadata(info, NULL, options, error));
    if (options->early_stopping &&
        (!config->valid || config->valid_sets[config->valid_count - 1].dataset == config->dataset))
        return wrong("early_stopping needs a validation set other than the training set", error);
    if (options->custom_metric_count && !config->valid)
        return wrong("a custom metric needs a validation set, or score_training", error);
    if (!info->cuts)
        return wrong("the training set has no binned pages", error);
    for (uint32_t set = 0; set < config->valid_count; set++)
        PGW_TRY(pgw_name_the_set(
            config, set, check_valid_set(config, pgw_valid_info(config, set), error), error));
    for (uint32_t feature = 0; options->feature_weights && feature < info->features; feature++) {
        if (!(options->feature_weights[feature] >= 0 &&
              options->feature_weights[feature] <= FLT_MAX))
            return wrong("feature weights must be finite and not negative", error);
        any_weight |= options->feature_weights[feature] > 0 && pgw_has_feature(info, feature);
    }
    return any_weight ? PGW_OK : wrong("every feature weight is 0", error);
}
