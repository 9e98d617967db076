/*
 * Scoring the validation set, whose margins are row state too. One pass a round; a device makes it,
 * and the host then scores the margins.
 */
#include "train/crew.h"

typedef struct scoring {
    pgw_trainer *trainer;
    const pgw_window *window;
} scoring;

pgw_status pgw_choose_metrics(pgw_trainer *trainer, pgw_error *error)
{
    pgw_dataset *valid = trainer->options.valid;

    if (!valid)
        return PGW_OK;
    PGW_TRY(pgw_metrics_parse(trainer->options.eval_metric, &trainer->loss, &trainer->metric_list,
                              error));
    return pgw_metrics_check(&trainer->metric_list, &trainer->loss, pgw_dataset_info(valid),
                             "the validation set", error);
}

uint64_t pgw_scoring_bytes(const pgw_trainer *trainer)
{
    pgw_dataset *valid = trainer->options.valid;

    return valid
               ? pgw_scorer_bytes(&trainer->metric_list, pgw_dataset_info(valid), trainer->threads)
               : 0;
}

void pgw_add_trees(const pgw_trainer *trainer, const pgw_page *page, bool first, uint32_t thread)
{
    void *nodes = trainer->workspaces[thread].numbers;
    size_t stride = pgw_padded(page->rows);

    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        const pgw_grower *grower = &trainer->growers[output];
        float *margins = (float *)page->states[PGW_STATE_MARGINS] + output * stride;

        if (first)
            pgw_start_margins(trainer, page, output, margins);
        memset(nodes, 0, stride * trainer->node_bytes);
        pgw_partition(page, grower->routes.splits, 0, grower->routes.count, nodes,
                      trainer->node_bytes);
        trainer->kernels->add_leaves(nodes, trainer->node_bytes, page->rows, grower->routes.values,
                                     margins);
    }
}

static pgw_status score_page(void *context, uint64_t number, uint32_t thread, pgw_error *error)
{
    const scoring *self = context;
    pgw_trainer *trainer = self->trainer;
    const pgw_page *page = self->window->pages[number];

    if (!trainer->device)
        pgw_add_trees(trainer, page, trainer->round.index == 0, thread);
    return pgw_scorer_add(trainer->scorer, page, page->states[PGW_STATE_MARGINS], thread, error);
}

/* From the scorer, which takes a share of the rest. A crew's scorers together take as much as one.
 */
static uint64_t bytes_to_keep(const pgw_trainer *trainer)
{
    const pgw_crew *crew = trainer->crew;
    uint64_t available = pgw_available(trainer->engine);
    uint64_t sure = crew->members[crew->count - 1]->sure_bytes; /* the last counted in the others */

    return available - (available - MIN(sure, available)) / crew->count;
}

pgw_status pgw_begin_scoring(pgw_trainer *trainer, pgw_error *error)
{
    pgw_iter_options options = pgw_scorer_walk(&trainer->metric_list);

    options.kind = trainer->device ? PGW_KIND_METADATA : PGW_KIND_GHIST;
    options.base_margins = trainer->round.index == 0;
    options.features = trainer->wanted;
    options.states[PGW_STATE_MARGINS] = trainer->valid_margins;
    options.writes[PGW_STATE_MARGINS] = !trainer->device;
    if (!trainer->scorer)
        PGW_TRY(pgw_scorer_open(&trainer->metric_list, &trainer->loss,
                                pgw_dataset_info(trainer->options.valid), trainer->threads,
                                bytes_to_keep(trainer), &trainer->scorer, error));
    memset(trainer->wanted, 0, trainer->info->features);
    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        pgw_routes whole = trainer->growers[output].routes;

        whole.first = 0;
        pgw_routes_flag_features(&whole, trainer->wanted);
    }
    return pgw_iter_restart(trainer->valid_iter, &options, error);
}

uint64_t pgw_scoring_rows(const pgw_trainer *trainer)
{
    return UINT64_C(2) * trainer->threads * pgw_dataset_info(trainer->options.valid)->page_rows_max;
}

pgw_status pgw_score_window(pgw_trainer *trainer, const pgw_window *window, pgw_error *error)
{
    PGW_TRY(pgw_parallel(trainer->engine, trainer->threads, window->count, score_page,
                         &(scoring){trainer, window}, error));
    return pgw_training_progress(trainer, error);
}

pgw_status pgw_end_scoring(pgw_trainer *trainer, pgw_error *error)
{
    trainer->round.metrics = trainer->metrics;
    trainer->round.metric_count = trainer->metric_list.count;
    return pgw_scorer_finish(trainer->scorer, "valid-", trainer->metrics, error);
}

void pgw_close_scoring(pgw_trainer *trainer)
{
    pgw_scorer_close(trainer->scorer);
}

pgw_status pgw_score_valid(pgw_trainer *trainer, pgw_error *error)
{
    pgw_window window;

    PGW_TRY(pgw_begin_scoring(trainer, error));
    do {
        PGW_TRY(
            pgw_iter_next_window(trainer->valid_iter, pgw_scoring_rows(trainer), &window, error));
        PGW_TRY(pgw_score_window(trainer, &window, error));
    } while (window.count > 0);
    return pgw_end_scoring(trainer, error);
}
