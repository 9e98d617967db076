#include "dataset/scan/view.h"

#include <inttypes.h>

static pgw_status wrong(const char *message, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", message);
}

static pgw_status check_draw(const pgw_view_options *options, pgw_error *error)
{
    if (options->share != 0 && !(options->share > 0 && options->share < 1))
        return wrong("a view's share must be above 0 and below 1", error);
    if (options->share != 0 && options->folds)
        return wrong("give a view folds or a share, not both", error);
    if (options->folds == 1 || (options->fold && !options->folds))
        return wrong("a fold needs at least 2 folds", error);
    if (options->folds && options->fold >= options->folds)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there is no fold %u: the %u folds count from 0",
                        options->fold, options->folds);
    if (options->complement && !options->folds && options->share == 0)
        return wrong("only a fold or a share has a complement", error);
    return PGW_OK;
}

static pgw_status check_rows(const pgw_info *info, const pgw_view_options *options,
                             pgw_error *error)
{
    if (options->row_end > info->all_rows || options->row_begin >= info->all_rows)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the range of rows %s at %" PRIu64 ", but there are only %" PRIu64 " rows",
                        options->row_end > info->all_rows ? "ends" : "begins",
                        options->row_end > info->all_rows ? options->row_end : options->row_begin,
                        info->all_rows);
    if (options->row_begin >= options->row_end)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the range of rows from %" PRIu64 " to %" PRIu64 " is empty",
                        options->row_begin, options->row_end);
    if (options->mask_rows != (options->mask ? info->rows : 0))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the mask has %" PRIu64 " rows, but the dataset has %" PRIu64,
                        options->mask ? options->mask_rows : 0, info->rows);
    if (options->mask && options->read_mask)
        return wrong("give a view a mask or read_mask, not both", error);
    return check_draw(options, error);
}

static pgw_status check_features(const pgw_info *info, const bool *features, pgw_error *error)
{
    if (!memchr(features, true, info->features))
        return PGW_FAIL(error, PGW_ERR_INPUT, "the view would have no features");
    for (uint32_t feature = 0; info->selected_features && feature < info->features; feature++)
        if (features[feature] && !info->selected_features[feature])
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "feature %u is not in the view that is being narrowed", feature);
    return PGW_OK;
}

/* Gives whether any rows may be left out. A rank without rows needs no mask to have one. */
static pgw_status agree_on_options(const pgw_info *info, const pgw_view_options *options,
                                   bool *chooses, pgw_error *error)
{
    uint64_t choices[] = {options->row_begin,
                          options->row_end,
                          options->seed,
                          options->folds,
                          options->fold,
                          options->complement,
                          pgw_hash(&options->share, sizeof options->share, 0),
                          pgw_hash(options->features, options->features ? info->features : 0, 0)};
    uint32_t masking;

    PGW_TRY(pgw_ranks_compare(info->engine, choices, sizeof choices, "their options for a view",
                              error));
    PGW_TRY(pgw_ranks_first(info->engine, options->mask || options->read_mask, &masking,
                            "making a view", error));
    *chooses = options->row_end - options->row_begin < info->all_rows ||
               masking < pgw_rank_count(info->engine) || options->folds || options->share != 0;
    return PGW_OK;
}

/* How many of this rank's rows come before a row of all ranks. */
static uint64_t own_rows_before(const pgw_info *info, uint64_t row)
{
    return MIN(row - MIN(row, info->rows_before), info->rows);
}

static pgw_status choose_view(pgw_dataset *dataset, const pgw_view_options *options, size_t size,
                              pgw_dataset **view, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    PGW_AUTO(pgw_row_choice_release) pgw_row_choice *fresh = NULL;
    pgw_view_options given;
    bool chooses;

    PGW_TRY(pgw_refuse_inherited(info->engine, error));
    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    given.row_end = given.row_end ? given.row_end : info->all_rows;
    PGW_TRY(check_rows(info, &given, error));
    if (given.features)
        PGW_TRY(check_features(info, given.features, error));
    PGW_TRY(agree_on_options(info, &given, &chooses, error));
    given.row_begin = own_rows_before(info, given.row_begin);
    given.row_end = own_rows_before(info, given.row_end);
    if (chooses)
        PGW_TRY(pgw_choose_rows(dataset, &given, &fresh, error));
    return pgw_make_view(pgw_dataset_base(dataset), fresh ? fresh : pgw_dataset_choice(dataset),
                         given.features ? given.features : info->selected_features, view, error);
}

pgw_status pgw_dataset_view_sized(pgw_dataset *dataset, const pgw_view_options *options,
                                  size_t size, pgw_dataset **view, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);

    *view = NULL;
    pgw_ranks_begin(engine);

    pgw_status status = choose_view(dataset, options, size, view, error);

    return pgw_dataset_settle(view, pgw_ranks_end(engine, status, "making a view", error));
}
