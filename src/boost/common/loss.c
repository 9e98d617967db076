#include "common/loss.h"

#include "model/model.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* The rows of a rare class may all be held out, and the model must still have a place for it. */
static float highest_label(const pgw_info *info, const pgw_train_options *options)
{
    const pgw_info *valid = options->valid ? pgw_dataset_info(options->valid) : info;

    return fmaxf(info->label_max, valid->table == info->table ? valid->label_max : 0);
}

static pgw_status count_classes(const pgw_info *info, const pgw_train_options *options,
                                pgw_loss *loss, pgw_error *error)
{
    const pgw_objective *objective = loss->objective;
    uint32_t named = pgw_schema_categories(info->schema, PGW_LABEL);
    uint32_t given = options->num_class;

    loss->outputs = 1;
    if (options->gradients && objective->task != PGW_MULTICLASS) {
        if (objective->several_targets)
            loss->outputs = given ? given : MAX(info->targets, 1);
        return PGW_OK;
    }
    if (objective->task != PGW_BINARY && objective->task != PGW_MULTICLASS &&
        pgw_has_named_classes(info->schema))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the labels are class names, so the objective must be binary:logistic or "
                        "multi:softprob");
    if (objective->task == PGW_BINARY && named > 2)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the labels have %u classes, so the objective must be multi:softprob",
                        named);
    if (objective->task != PGW_MULTICLASS)
        return PGW_OK;
    if (named > PGW_CLASSES_MAX || highest_label(info, options) >= PGW_CLASSES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the labels have more classes than the limit of %d",
                        PGW_CLASSES_MAX);
    if (given && given < named)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the labels have %u classes, not %u", named, given);
    loss->outputs =
        given ? given : MAX(MAX(named, 2), (uint32_t)fmaxf(highest_label(info, options), 0) + 1);
    return PGW_OK;
}

static pgw_status check_outputs(const pgw_info *info, const pgw_train_options *options,
                                const pgw_loss *loss, pgw_error *error)
{
    uint32_t outputs = loss->outputs;
    uint32_t base_margins = info->base_margins;

    if (base_margins && base_margins != outputs)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "a row has %u base margins, but the model needs one for each of its %u outputs",
            base_margins, outputs);
    if (options->valid && outputs > 1 && loss->objective->task != PGW_MULTICLASS)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "no metric scores several outputs of reg:squarederror, so there can be no "
                        "validation set");
    return PGW_OK;
}

pgw_status pgw_choose_loss(const pgw_info *info, const pgw_train_options *options, pgw_loss *loss,
                           pgw_error *error)
{
    *loss = pgw_loss_of(pgw_objective_find(options->objective), pgw_parameters_of(options), 1,
                        options->gradients);
    PGW_TRY(count_classes(info, options, loss, error));
    PGW_TRY(check_outputs(info, options, loss, error));

    /* The model file counts trees in 32 bits. */
    uint64_t trees = (uint64_t)options->rounds * loss->outputs;

    if (trees > INT32_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the model would have %" PRIu64 " trees, more than the limit of %d", trees,
                        INT32_MAX);
    return PGW_OK;
}
