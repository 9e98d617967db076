/* Walking the training rows, a window at a time. */
#include "trainer.h"

/* Flags the features that route rows, and a run of those that are summed. */
static void flag_features(pgw_trainer *trainer, uint32_t begin, uint32_t end)
{
    memset(trainer->wanted, 0, trainer->info->features);
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        const pgw_grower *grower = &trainer->growers[output];

        for (uint32_t feature = begin; feature < end && (output == 0 || grower->features);
             feature++)
            trainer->wanted[feature] |= pgw_is_shortlisted(trainer, feature) &&
                                        (!grower->features || grower->features[feature]);
        if (trainer->updating || trainer->routing)
            pgw_routes_flag_features(&grower->routes, trainer->wanted);
    }
}

pgw_status pgw_begin_pass(pgw_trainer *trainer, uint32_t feature_begin, uint32_t feature_end,
                          bool again, pgw_error *error)
{
    pgw_iter_options options = {
        .kind = trainer->kind,
        .labels = true,
        .weights = true,
        .features = trainer->wanted,
        .states = {[PGW_STATE_MARGINS] = trainer->margins, [PGW_STATE_NODES] = trainer->nodes},
        .writes = {[PGW_STATE_MARGINS] = trainer->updating,
                   [PGW_STATE_NODES] = trainer->updating || trainer->routing},
        .last_pass = !again,
        .on_device = trainer->device,
        .stream = trainer->stream,
        /* A round's first pass takes whole pages, so that those that fit stay on the device. */
        .excerpts = trainer->loss.outputs == 1 && !trainer->updating,
    };

    trainer->next_copy = 0;
    if (trainer->gathered)
        return PGW_OK;
    trainer->round.passes++;
    flag_features(trainer, feature_begin, trainer->device ? feature_begin : feature_end);
    return pgw_iter_restart(trainer->iter, &options, error);
}

static void take_copies(pgw_trainer *trainer)
{
    pgw_window *window = &trainer->window;
    uint64_t rows = 0;

    *window = (pgw_window){trainer->copies + trainer->next_copy, 0};
    while (trainer->next_copy < trainer->copy_count && window->count < PGW_WINDOW_PAGES_MAX &&
           (rows += trainer->copies[trainer->next_copy]->rows) <= trainer->window_rows) {
        trainer->next_copy++;
        window->count++;
    }
}

pgw_status pgw_next_window(pgw_trainer *trainer, pgw_error *error)
{
    if (trainer->gathered)
        take_copies(trainer);
    else
        PGW_TRY(pgw_iter_next_window(trainer->iter, trainer->window_rows, &trainer->window, error));
    if (trainer->window.count == 0) {
        trainer->updating = false;
        trainer->routing &= pgw_forgets_nodes(trainer);
    }
    return pgw_training_progress(trainer, error);
}

pgw_status pgw_clear_targets(pgw_trainer *trainer, pgw_error *error)
{
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        pgw_grower *grower = &trainer->growers[output];

        PGW_TRY(pgw_grow(trainer->engine, &grower->targets, grower->sapling.count, sizeof(uint32_t),
                         "the trees of a round", error));
        memset(grower->targets, 0xff, grower->sapling.count * sizeof(uint32_t));
    }
    return PGW_OK;
}

pgw_status pgw_update_routes(pgw_trainer *trainer, pgw_error *error)
{
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        pgw_grower *grower = &trainer->growers[output];

        PGW_TRY(pgw_sapling_route(trainer->engine, &grower->sapling, &grower->routes, error));
        if (pgw_forgets_nodes(trainer))
            grower->routes.first = 0;
        trainer->routing |= grower->routes.first < grower->routes.count;
    }
    return trainer->device ? pgw_device_update_routes(trainer, error) : PGW_OK;
}

pgw_status pgw_walk_pages(pgw_trainer *trainer, uint32_t feature_end, pgw_work *work, void *context,
                          pgw_error *error)
{
    PGW_TRY(pgw_begin_pass(trainer, 0, feature_end, feature_end > 0, error));
    do {
        PGW_TRY(pgw_next_window(trainer, error));
        PGW_TRY(pgw_parallel(trainer->engine, trainer->threads, trainer->window.count, work,
                             context, error));
    } while (trainer->window.count > 0);
    return PGW_OK;
}
