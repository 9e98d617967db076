/* A round: its sample, its trees and its scores. */
#include "trainer.h"

#include <float.h>
#include <math.h>

static pgw_status find_threshold(pgw_trainer *trainer, pgw_error *error)
{
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->census, PGW_IMPORTANCE_BUCKETS, sizeof(uint64_t),
                      "sampling", error));

    pgw_status status = trainer->device
                            ? pgw_device_count_importances(trainer, trainer->census, error)
                            : pgw_walk_pages(trainer, 0, pgw_count_importances, trainer, error);

    if (status == PGW_OK)
        trainer->threshold = pgw_solve_threshold(trainer);
    pgw_free(trainer->census);
    return status;
}

static pgw_status gather_sample(pgw_trainer *trainer, pgw_error *error)
{
    trainer->overflowed = false;
    pgw_subset_clear(trainer->subset);
    /* A pass over a view does not come to every page. */
    memset(trainer->copies, 0, trainer->info->pages * sizeof(pgw_page *));
    PGW_TRY(pgw_walk_pages(trainer, trainer->info->features, pgw_gather_page, trainer, error));
    trainer->gathered = !trainer->overflowed;
    trainer->copy_count = 0;
    for (uint64_t page = 0; page < trainer->info->pages; page++)
        if (trainer->copies[page])
            trainer->copies[trainer->copy_count++] = trainer->copies[page];
    return PGW_OK;
}

static pgw_status begin_round(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_train_options *options = &trainer->options;

    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        pgw_grower *grower = &trainer->growers[output];

        /* Only the copies' nodes were routed, so the dataset's rows are all at the root. */
        if (trainer->gathered)
            grower->routes.first = 0;
        grower->seed =
            pgw_derive(pgw_derive(~pgw_scramble(options->seed), trainer->round.index), output);
        pgw_choose_tree_features(trainer, output);
    }
    trainer->updating = true;
    trainer->gathered = trainer->routing = trainer->sampling = false;
    if (options->subsample < 1 && strcmp(options->sampling_method, "gradient_based") == 0)
        PGW_TRY(find_threshold(trainer, error));
    trainer->sampling = options->subsample < 1;
    pgw_choose_scales(trainer);
    return trainer->subset ? gather_sample(trainer, error) : PGW_OK;
}

pgw_status pgw_extend_reach(pgw_grower *grower, pgw_error *error)
{
    float largest = 0;

    for (uint32_t node = 0; node < grower->routes.count; node++)
        largest = fmaxf(largest, fabsf(grower->routes.values[node]));
    return pgw_extend_reach_by(grower, largest, error);
}

pgw_status pgw_extend_reach_by(pgw_grower *grower, float largest, pgw_error *error)
{
    /* Adding in float32 may round a margin outward. */
    grower->reach += largest + (fabsf(grower->base_margin) + grower->reach + largest) * FLT_EPSILON;
    if (fabsf(grower->base_margin) + grower->reach > FLT_MAX)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "the predictions grow too large for float32: scale the labels down or lower eta");
    return PGW_OK;
}

static pgw_status keep_tree(pgw_trainer *trainer, uint32_t output, pgw_error *error)
{
    pgw_grower *grower = &trainer->growers[output];
    bool takes_intercept = trainer->round.index == 0 && trainer->loss.objective == PGW_SOFTPROB;

    PGW_TRY(pgw_extend_reach(grower, error));
    return pgw_sapling_harvest(&grower->sapling, &trainer->rules, output,
                               takes_intercept ? grower->base_margin : 0, trainer->model, error);
}

pgw_status pgw_run_round(pgw_trainer *trainer, uint32_t index, pgw_error *error)
{
    pgw_round *round = &trainer->round;
    double start = pgw_seconds();
    pgw_stats before;
    pgw_stats after;

    *round = (pgw_round){.index = index};
    pgw_engine_stats(trainer->engine, &before);
    PGW_TRY(begin_round(trainer, error));
    round->histogram_seconds = pgw_seconds() - start;
    PGW_TRY(pgw_grow_trees(trainer, error));
    for (uint32_t output = 0; output < trainer->loss.outputs; output++)
        PGW_TRY(keep_tree(trainer, output, error));
    pgw_engine_stats(trainer->engine, &after);
    round->seconds = pgw_seconds() - start;
    round->stall_seconds = (double)(after.stall_ns - before.stall_ns) * 1e-9;
    round->bytes_read = after.bytes_read - before.bytes_read;
    round->bytes_to_device = after.bytes_to_device - before.bytes_to_device;

    return trainer->options.valid ? pgw_score_valid(trainer, error) : PGW_OK;
}
