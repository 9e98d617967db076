/* Walking the training rows, a window at a time. */
#include "train/crew.h"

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
        .base_margins = trainer->updating && trainer->round.index == 0,
        .features = trainer->wanted,
        .states = {[PGW_STATE_MARGINS] = trainer->margins, [PGW_STATE_NODES] = trainer->nodes},
        .writes = {[PGW_STATE_MARGINS] = trainer->updating,
                   [PGW_STATE_NODES] = trainer->updating || trainer->routing},
        .last_pass = !again,
        .on_device = trainer->device,
        .stream = trainer->stream,
        /*
         * A round's first pass takes whole pages, so that those that fit stay on the device. So do
         * passes that others share, since an excerpt serves only one.
         */
        .excerpts = trainer->loss.outputs == 1 && !trainer->updating && trainer->crew->count == 1,
    };

    trainer->next_copy = 0;
    if (trainer->gathered)
        return PGW_OK;
    if (pgw_stores_gradients(trainer))
        pgw_ask_for_gradients(
            trainer, trainer->updating && !(trainer->device && pgw_gradients_need_host(trainer)),
            &options);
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

static pgw_status advance(pgw_trainer *trainer, pgw_error *error)
{
    double start = pgw_seconds();

    if (trainer->gathered)
        take_copies(trainer);
    else
        PGW_TRY(pgw_iter_next_window(
            trainer->iter, pgw_window_rows(trainer->crew, trainer->info, trainer->window_rows),
            &trainer->window, error));
    PGW_TRY(pgw_training_progress(trainer, error));
    if (trainer->window.count > 0) {
        if (trainer->updating && pgw_stores_gradients(trainer) && !trainer->device)
            PGW_TRY(pgw_make_gradients(trainer, error));
        if (trainer->window_work)
            PGW_TRY(trainer->window_work(trainer, error));
    } else {
        trainer->updating = false;
        trainer->routing &= pgw_forgets_nodes(trainer);
    }
    trainer->round.histogram_seconds += pgw_seconds() - start;
    return PGW_OK;
}

pgw_status pgw_await_pass(pgw_trainer *trainer, pgw_training_step *work, pgw_training_step *then,
                          pgw_error *error)
{
    trainer->window_work = work;
    trainer->step = then;
    if (!trainer->gathered) {
        trainer->pass = (pgw_pass){advance, &trainer->window, trainer->info->table, 0};
        return PGW_OK;
    }
    /* Nobody else walks these copies, so there is no sweep to wait for. */
    do
        PGW_TRY(advance(trainer, error));
    while (trainer->window.count > 0);
    return PGW_OK;
}

static pgw_status work_on_pages(pgw_trainer *trainer, pgw_error *error)
{
    return pgw_parallel(trainer->engine, trainer->threads, trainer->window.count,
                        trainer->page_work, trainer, error);
}

pgw_status pgw_await_pages(pgw_trainer *trainer, uint32_t feature_end, pgw_work *work,
                           pgw_training_step *then, pgw_error *error)
{
    trainer->page_work = work;
    PGW_TRY(pgw_begin_pass(trainer, 0, feature_end, feature_end > 0, error));
    return pgw_await_pass(trainer, work_on_pages, then, error);
}

pgw_status pgw_await_census(pgw_trainer *trainer, uint64_t counts, pgw_work *on_host,
                            pgw_training_step *on_device, pgw_training_step *then, pgw_error *error)
{
    PGW_TRY(
        pgw_alloc(trainer->engine, &trainer->census, counts, sizeof(uint64_t), "training", error));
    if (!trainer->device)
        return pgw_await_pages(trainer, 0, on_host, then, error);
    PGW_TRY(pgw_device_begin_census(trainer, counts, error));
    PGW_TRY(pgw_begin_pass(trainer, 0, 0, true, error));
    return pgw_await_pass(trainer, on_device, then, error);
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
