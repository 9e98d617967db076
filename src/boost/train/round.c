/*
 * A round: its sample, its trees and its scores.
 *
 * Scoring and the next round's first pass both take rows down the same trees. Where the validation
 * set is a view of the table that is trained on, the two therefore share a sweep. If the scores
 * then end the training, that first pass is all that was in vain.
 */
#include "train/crew.h"

#include <float.h>
#include <math.h>

static pgw_status take_sample(pgw_trainer *trainer, pgw_error *error)
{
    trainer->gathered = !trainer->overflowed;
    trainer->copy_count = 0;
    for (uint64_t page = 0; page < trainer->info->pages; page++)
        if (trainer->copies[page])
            trainer->copies[trainer->copy_count++] = trainer->copies[page];
    return pgw_choose_scales(trainer, error);
}

static pgw_status find_largest_gradients(pgw_trainer *trainer, pgw_error *error)
{
    uint32_t *largest = trainer->stored.largest;

    if (trainer->device && !pgw_gradients_need_host(trainer))
        PGW_TRY(pgw_device_take_largest(trainer, error));

    int64_t all[] = {largest[0], largest[1]};

    PGW_TRY(pgw_allreduce(trainer->engine, all, 2, PGW_REDUCE_MAX, "gradients", error));
    largest[0] = (uint32_t)all[0];
    largest[1] = (uint32_t)all[1];
    return PGW_OK;
}

static pgw_status draw_sample(pgw_trainer *trainer, pgw_error *error)
{
    trainer->sampling = trainer->options.subsample < 1;
    if (pgw_gradients_are_measured(trainer))
        PGW_TRY(find_largest_gradients(trainer, error));
    if (!trainer->subset)
        return pgw_choose_scales(trainer, error);
    trainer->overflowed = false;
    pgw_subset_clear(trainer->subset);
    memset(trainer->copies, 0, trainer->info->pages * sizeof(pgw_page *)); /* a view skips some */
    return pgw_await_pages(trainer, trainer->info->features, pgw_gather_page, take_sample, error);
}

static pgw_status take_census(pgw_trainer *trainer, pgw_error *error)
{
    if (trainer->device)
        PGW_TRY(pgw_device_end_census(trainer, PGW_IMPORTANCE_BUCKETS, error));
    PGW_TRY(pgw_allreduce(trainer->engine, (int64_t *)trainer->census, PGW_IMPORTANCE_BUCKETS,
                          PGW_REDUCE_SUM, "sampling", error));
    trainer->threshold = pgw_solve_threshold(trainer);
    pgw_free(trainer->census);
    trainer->census = NULL;
    return draw_sample(trainer, error);
}

static bool takes_census(const pgw_train_options *options)
{
    return options->subsample < 1 && strcmp(options->sampling_method, "gradient_based") == 0;
}

static pgw_status begin_sample(pgw_trainer *trainer, pgw_error *error)
{
    if (!takes_census(&trainer->options))
        return draw_sample(trainer, error);
    return pgw_await_census(trainer, PGW_IMPORTANCE_BUCKETS, pgw_count_importances,
                            pgw_device_count_importances, take_census, error);
}

/* The device has brought the margins up to date. This pass reads no bins. */
static pgw_status make_gradients_on_host(pgw_trainer *trainer, pgw_error *error)
{
    pgw_iter_options options = {
        PGW_KIND_METADATA, .states = {[PGW_STATE_MARGINS] = trainer->margins}, .last_pass = true};

    pgw_ask_for_gradients(trainer, true, &options);
    PGW_TRY(pgw_iter_restart(trainer->iter, &options, error));
    return pgw_await_pass(trainer, pgw_make_gradients, begin_sample, error);
}

/* Gives stored gradients a pass of their own, where the next cannot make them on its way. */
static pgw_status begin_gradients(pgw_trainer *trainer, pgw_error *error)
{
    bool hands_over = trainer->device && pgw_gradients_need_host(trainer);

    memset(trainer->stored.largest, 0, sizeof trainer->stored.largest);
    if (!hands_over && (!pgw_gradients_are_measured(trainer) || takes_census(&trainer->options)))
        return begin_sample(trainer, error);
    PGW_TRY(pgw_begin_pass(trainer, 0, 0, trainer->device, error));
    return pgw_await_pass(trainer, trainer->device ? pgw_device_update_window : NULL,
                          hands_over ? make_gradients_on_host : begin_sample, error);
}

static pgw_status begin_round(pgw_trainer *trainer, uint32_t index, pgw_error *error)
{
    const pgw_train_options *options = &trainer->options;

    trainer->round = (pgw_round){.index = index};
    trainer->round_start = pgw_seconds();
    trainer->round_trace_start = pgw_trace_now(trainer->engine);
    pgw_engine_stats(trainer->engine, &trainer->stats_before);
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
    return begin_gradients(trainer, error);
}

pgw_status pgw_next_round(pgw_trainer *trainer, pgw_error *error)
{
    trainer->step = NULL;
    if (trainer->repeating || pgw_training_is_over(trainer))
        return PGW_OK;
    return begin_round(trainer, trainer->model->record.rounds, error);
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

static pgw_status report_round(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_train_options *options = &trainer->options;
    pgw_run *run = trainer->crew->run;

    if (trainer->repeating)
        return PGW_OK;
    PGW_TRY(pgw_record_round(trainer, error));
    PGW_TRY(pgw_checkpoint_if_due(trainer, error));
    if (options->on_round)
        options->on_round(options->context, &trainer->round);
    if (run->referee)
        PGW_TRY(run->referee(run->context, trainer, error));
    if (pgw_training_is_over(trainer))
        trainer->step = NULL;
    return pgw_training_progress(trainer, error);
}

/* Takes a step with the round that is being scored as the one at hand. */
static pgw_status for_scored_round(pgw_trainer *trainer, pgw_training_step *step, pgw_error *error)
{
    pgw_round later = trainer->round;

    trainer->round = trainer->scored;

    pgw_status status = step(trainer, error);

    trainer->scored = trainer->round;
    trainer->round = later;
    return status;
}

static pgw_status score_window(pgw_trainer *trainer, pgw_error *error)
{
    pgw_window *window = &trainer->valid_window;
    uint64_t rows = trainer->device ? UINT64_MAX : pgw_scoring_rows(trainer);

    PGW_TRY(pgw_iter_next_window(
        trainer->valid_iter,
        pgw_window_rows(trainer->crew, pgw_dataset_info(trainer->options.valid), rows), window,
        error));
    if (!trainer->device)
        return pgw_score_window(trainer, window, error);
    if (window->count > 0)
        PGW_TRY(pgw_device_add_trees(trainer, true, trainer->round.index == 0, error));
    return pgw_training_progress(trainer, error);
}

static pgw_status advance_scoring(pgw_trainer *trainer, pgw_error *error)
{
    return for_scored_round(trainer, score_window, error);
}

/* A device has only brought the margins up to date. The host scores them, and needs no bins. */
static pgw_status finish_scoring(pgw_trainer *trainer, pgw_error *error)
{
    PGW_TRY((trainer->device ? pgw_score_valid : pgw_end_scoring)(trainer, error));
    return report_round(trainer, error);
}

pgw_status pgw_take_scores(pgw_trainer *trainer, pgw_error *error)
{
    if (!trainer->owes_scores)
        return PGW_OK;
    trainer->owes_scores = false;
    return for_scored_round(trainer, finish_scoring, error);
}

static pgw_status begin_scoring(pgw_trainer *trainer, pgw_error *error)
{
    uint32_t next = trainer->round.index + 1;

    PGW_TRY((trainer->device ? pgw_device_begin_valid : pgw_begin_scoring)(trainer, error));
    trainer->scoring = (pgw_pass){advance_scoring, &trainer->valid_window,
                                  pgw_dataset_info(trainer->options.valid)->table, 0};
    trainer->scored = trainer->round;
    trainer->owes_scores = true;
    if (!trainer->scores_late || trainer->repeating || next >= trainer->options.rounds)
        return PGW_OK;
    return begin_round(trainer, next, error);
}

pgw_status pgw_end_round(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_stats *before = &trainer->stats_before;
    pgw_round *round = &trainer->round;
    pgw_stats after;

    for (uint32_t output = 0; output < trainer->loss.outputs; output++)
        PGW_TRY(keep_tree(trainer, output, error));
    pgw_engine_stats(trainer->engine, &after);
    round->seconds = pgw_seconds() - trainer->round_start;
    round->stall_seconds = (double)(after.stall_ns - before->stall_ns) * 1e-9;
    round->bytes_read = after.bytes_read - before->bytes_read;
    round->bytes_to_device = after.bytes_to_device - before->bytes_to_device;
    round->bytes_exchanged = after.bytes_exchanged - before->bytes_exchanged;
    /* The rounds of a crew overlap, and a thread's spans must nest. */
    if (trainer == trainer->crew->members[0])
        pgw_trace_span(trainer->engine, "round", round->index, trainer->round_trace_start);

    trainer->step = pgw_next_round;
    return (trainer->options.valid ? begin_scoring : report_round)(trainer, error);
}

pgw_status pgw_run_round(pgw_trainer *trainer, uint32_t index, pgw_error *error)
{
    trainer->repeating = true;
    PGW_TRY(begin_round(trainer, index, error));
    while (trainer->step) {
        PGW_TRY(pgw_take_steps(trainer, NULL, error));
        PGW_TRY(pgw_sweep(&trainer, 1, error));
    }
    trainer->repeating = false;
    if (trainer->options.valid)
        trainer->round = trainer->scored;
    return PGW_OK;
}
