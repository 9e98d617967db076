#include "train/options.h"

#include "objective/metadata.h"
#include "train/init_model.h"

#include <float.h>
#include <math.h>

static const pgw_train_options defaults = {
    .objective = "reg:squarederror",
    .rounds = 100,
    .max_depth = 6,
    .eta = 0.3,
    .reg_lambda = 1,
    .min_child_weight = 1,
    .max_delta_step = NAN,
    .base_score = NAN,
    .max_cat_to_onehot = 4,
    .max_cat_threshold = 64,
    .scale_pos_weight = 1,
    .aft_loss_distribution = "normal",
    .aft_loss_distribution_scale = 1,
    .lambdarank_pair_method = "topk",
    .lambdarank_normalization = true,
    .lambdarank_score_normalization = true,
    .ndcg_exp_gain = true,
    .subsample = 1,
    .sampling_method = "uniform",
    .colsample_bytree = 1,
    .colsample_bylevel = 1,
    .colsample_bynode = 1,
};

void pgw_train_defaults_sized(pgw_train_options *options, size_t size)
{
    memset(options, 0, size);
    memcpy(options, &defaults, MIN(size, sizeof defaults));
}

static pgw_status check_numbers(const pgw_train_options *options, pgw_error *error)
{
    const struct {
        const char *name;
        double value;
        bool is_share;
    } numbers[] = {
        {"eta", options->eta, false},
        {"lambda", options->reg_lambda, false},
        {"alpha", options->reg_alpha, false},
        {"gamma", options->gamma, false},
        {"min_child_weight", options->min_child_weight, false},
        {"max_delta_step", options->max_delta_step, false},
        {"subsample", options->subsample, true},
        {"colsample_bytree", options->colsample_bytree, true},
        {"colsample_bylevel", options->colsample_bylevel, true},
        {"colsample_bynode", options->colsample_bynode, true},
    };

    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        double value = numbers[i].value;

        if (numbers[i].is_share ? !(value > 0 && value <= 1) : !(value >= 0 && value <= FLT_MAX))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s must be %s", numbers[i].name,
                            numbers[i].is_share ? "above 0 and at most 1"
                                                : "finite and not negative");
    }
    return PGW_OK;
}

static pgw_status wrong(const char *message, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", message);
}

static pgw_status check_options(const pgw_train_options *options, pgw_error *error)
{
    if (!options->sampling_method || (strcmp(options->sampling_method, "uniform") != 0 &&
                                      strcmp(options->sampling_method, "gradient_based") != 0))
        return wrong("sampling_method must be uniform or gradient_based", error);
    if (options->max_depth < 1 || options->max_depth > PGW_DEPTH_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "max_depth must be from 1 to %d", PGW_DEPTH_MAX);
    if (options->rounds == 0)
        return wrong("rounds must be at least 1", error);
    if (options->max_cat_threshold == 0)
        return wrong("max_cat_threshold must be at least 1", error);
    if ((options->checkpoint_rounds || options->resume) && !options->path)
        return wrong("checkpoint_rounds and resume need a path", error);
    return check_numbers(options, error);
}

static pgw_status check_metrics(const pgw_train_options *options, pgw_error *error)
{
    pgw_loss loss = {.parameters = pgw_parameters_of(options)};
    pgw_metric_list list;

    pgw_objective_find(options->objective, &loss.objective);
    return pgw_metrics_parse(options->eval_metric, &loss, &list, error);
}

/* Zero is a value here, so the members that the caller lacks are left at their defaults. */
pgw_status pgw_take_train_options(pgw_train_options *options, const pgw_train_options *given,
                                  size_t size, pgw_error *error)
{
    *options = defaults;
    if (given)
        PGW_TRY(pgw_take_options(options, MIN(size, sizeof *options), given, size, error));
    PGW_TRY(pgw_settle_objective(options, error));
    PGW_TRY(pgw_check_init_model(options, error));
    PGW_TRY(check_metrics(options, error));
    return check_options(options, error);
}

pgw_status pgw_train_check_sized(const pgw_train_options *options, size_t size, pgw_error *error)
{
    pgw_train_options whole;

    return pgw_take_train_options(&whole, options, size, error);
}

static pgw_status check_valid_features(const pgw_info *info, const pgw_info *valid,
                                       pgw_error *error)
{
    for (uint32_t feature = 0; valid->selected_features && feature < info->features; feature++)
        if (pgw_has_feature(info, feature) && !pgw_has_feature(valid, feature))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the validation set is a view without feature %u, which the training "
                            "set has",
                            feature);
    return PGW_OK;
}

pgw_status pgw_check_data(const pgw_info *info, const pgw_train_options *options, pgw_error *error)
{
    const pgw_info *valid = options->valid ? pgw_dataset_info(options->valid) : NULL;
    bool any_weight = !options->feature_weights;

    PGW_TRY(pgw_check_metadata(info, valid, options, error));
    if (!valid && options->early_stopping)
        return wrong("early_stopping needs a validation set", error);
    if (!info->cuts)
        return wrong("the training set has no binned pages", error);
    if (valid && (!valid->cuts || valid->cuts->fingerprint != info->cuts->fingerprint))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the validation set has other cuts than the training set: "
                        "build it with that as its reference");
    if (valid)
        PGW_TRY(check_valid_features(info, valid, error));
    for (uint32_t feature = 0; options->feature_weights && feature < info->features; feature++) {
        if (!(options->feature_weights[feature] >= 0 &&
              options->feature_weights[feature] <= FLT_MAX))
            return wrong("feature weights must be finite and not negative", error);
        any_weight |= options->feature_weights[feature] > 0 && pgw_has_feature(info, feature);
    }
    return any_weight ? PGW_OK : wrong("every feature weight is 0", error);
}
