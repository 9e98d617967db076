#include "objective/metadata.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static pgw_status check_columns(const pgw_info *info, const char *role, const char *name,
                                pgw_error *error)
{
    pgw_task task = pgw_objective_find(name)->task;

    if (task == PGW_SURVIVAL && !info->has_labels &&
        !(info->has_lower_bounds && info->has_upper_bounds))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the %s set has no survival times: name the columns of their lower and "
                        "upper bounds when it is read",
                        role);
    if (task != PGW_SURVIVAL && !info->has_labels)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the %s set has no labels: %s", role,
                        pgw_has_bounds(info) ? "its bounds serve only survival:aft"
                                             : "name their column when it is read");
    if (info->targets > 1)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the %s set has several targets, but %s takes one",
                        role, name);
    if (task == PGW_RANKING && info->all_groups == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the %s set has no query groups, which %s needs: name the column of qids "
                        "when it is read",
                        role, name);
    return PGW_OK;
}

pgw_status pgw_check_metadata(const pgw_info *info, const pgw_info *valid,
                              const pgw_train_options *options, pgw_error *error)
{
    /* The caller's own objective makes of the training set's metadata what it will. */
    if (!options->gradients)
        PGW_TRY(check_columns(info, "training", options->objective, error));
    if (!valid)
        return PGW_OK;
    if (valid->base_margins != info->base_margins)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "a row has %u base margins in the training set and %u in the validation "
                        "set: read both with the same",
                        info->base_margins, valid->base_margins);
    PGW_TRY(check_columns(valid, "validation", options->objective, error));
    /* Its labels would stand in for them, and every censored time would count as known. */
    if (pgw_objective_find(options->objective)->task == PGW_SURVIVAL && pgw_has_bounds(info) &&
        !pgw_has_bounds(valid))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the training set has bounds on its times and the validation set has "
                        "none: name their columns when it is read");
    return PGW_OK;
}

const char *pgw_place_row(const pgw_dataset *dataset, const char *role, uint64_t row,
                          char place[PGW_PLACE_BYTES])
{
    if (!pgw_dataset_locate(dataset, row, place, PGW_PLACE_BYTES))
        snprintf(place, PGW_PLACE_BYTES, "row %" PRIu64 " of the %s set",
                 pgw_dataset_info(dataset)->rank_base_row + row, role);
    return place;
}

/* NULL for a label that the objective can take, or else what it needs. */
static const char *fault_of_label(const pgw_loss *loss, const pgw_info *info, float label)
{
    const pgw_objective *objective = loss->objective;
    const char *fault = objective->check_label ? objective->check_label(loss, info, label) : NULL;

    return fault || isfinite(label) ? fault : "finite labels";
}

static const char *fault_of_bounds(float lower, float upper)
{
    if (isnan(lower) || isnan(upper))
        return "both: 0 stands for no lower bound, and inf for no upper one";
    if (!(lower >= 0 && isfinite(lower) && upper > 0))
        return "times above 0; only a lower bound may be 0, and only an upper one infinite";
    return lower <= upper ? NULL : "a lower bound that is not above the upper one";
}

/* A group has one weight, so a row that starts none must have the weight of the row before it. */
static pgw_status check_group_weights(const pgw_dataset *dataset, const char *role,
                                      const pgw_page *page, pgw_error *error)
{
    const uint32_t *offsets = page->groups.offsets;
    char place[PGW_PLACE_BYTES];

    for (uint32_t group = 0; page->weights && group < page->groups.count; group++)
        for (uint32_t row = offsets[group] + 1; row < offsets[group + 1]; row++)
            if (pgw_is_selected(page->selected, row) &&
                page->weights[row] != page->weights[row - 1])
                return PGW_FAIL(error, PGW_ERR_INPUT,
                                "%s has the weight %g and the row before it %g, but ranking needs "
                                "one weight for each query group",
                                pgw_place_row(dataset, role, page->base_row + row, place),
                                page->weights[row], page->weights[row - 1]);
    return PGW_OK;
}

pgw_status pgw_check_rows(const pgw_loss *loss, const pgw_dataset *dataset, const char *role,
                          const pgw_page *page, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    const float *lower = pgw_bounds_or_labels(page->lower_bounds, page->labels);
    const float *upper = pgw_bounds_or_labels(page->upper_bounds, page->labels);
    const char *name = loss->objective->name;
    pgw_task task = loss->objective->task;
    char place[PGW_PLACE_BYTES];
    const char *fault;

    for (uint32_t row = 0; row < page->rows; row++) {
        if (!pgw_is_selected(page->selected, row))
            continue;
        if (task == PGW_SURVIVAL && (fault = fault_of_bounds(lower[row], upper[row])))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s has the bounds %g and %g, but %s needs %s",
                            pgw_place_row(dataset, role, page->base_row + row, place), lower[row],
                            upper[row], name, fault);
        if (task != PGW_SURVIVAL && (fault = fault_of_label(loss, info, page->labels[row])))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s has the label %g, but %s needs %s",
                            pgw_place_row(dataset, role, page->base_row + row, place),
                            page->labels[row], name, fault);
    }
    return task == PGW_RANKING ? check_group_weights(dataset, role, page, error) : PGW_OK;
}
