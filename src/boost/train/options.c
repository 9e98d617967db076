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

static pgw_status check_metrics(const pgw_train_options *options, pgw_error *error)
{
    pgw_loss loss =
        pgw_loss_of(pgw_objective_find(options->objective), pgw_parameters_of(options), 1, false);
    pgw_metric_list list;

    return pgw_metrics_parse(options->eval_metric, &loss, &list, error);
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
    return check_metrics(options, error);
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
