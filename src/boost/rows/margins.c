#include "rows/margins.h"

#include <float.h>
#include <math.h>

pgw_status pgw_extend_margin_bound(pgw_margin_range *range, float largest, pgw_error *error)
{
    /* Adding in float32 may round a margin outward. */
    range->bound += largest + (fabsf(range->base) + range->bound + largest) * FLT_EPSILON;
    if (fabsf(range->base) + range->bound > FLT_MAX)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "the predictions grow too large for float32: scale the labels down or lower eta");
    return PGW_OK;
}

static pgw_status complete(pgw_row_set *self, pgw_dataset *dataset, bool with_nodes,
                           pgw_error *error)
{
    const pgw_config *config = self->config;

    self->info = pgw_dataset_info(dataset);
    if (with_nodes)
        PGW_TRY(pgw_state_create(dataset, config->round_trees * config->node_bytes, &self->nodes,
                                 error));
    return pgw_iter_open(dataset, &(pgw_iter_options){.kind = PGW_KIND_METADATA}, &self->iter,
                         error);
}

pgw_status pgw_row_set_open(pgw_row_set *self, const pgw_config *config, const pgw_sharing *sharing,
                            pgw_dataset *dataset, bool with_nodes, pgw_error *error)
{
    pgw_iter_options options = {config->kind, .labels = true, .weights = true};

    *self = (pgw_row_set){config, .sharing = sharing};
    PGW_TRY(pgw_state_create(dataset, config->loss.outputs * sizeof(float), &self->margins, error));
    PGW_TRY(complete(self, dataset, with_nodes, error));
    /* Watched, the pages that a build left resident are not the first to make room for the plan. */
    return pgw_iter_restart(self->iter, &options, error);
}

pgw_status pgw_row_set_open_copy(pgw_row_set *self, const pgw_row_set *source,
                                 pgw_sample_writer *writer, bool with_nodes, pgw_error *error)
{
    pgw_state *states[PGW_STATES_MAX];

    *self = (pgw_row_set){source->config, .sharing = source->sharing};
    pgw_sample_writer_finish(writer, &self->copy, states);
    self->margins = states[PGW_STATE_MARGINS];
    self->gradients = states[PGW_STATE_GRADIENTS];
    return complete(self, self->copy, with_nodes, error);
}

void pgw_row_set_close(pgw_row_set *self)
{
    pgw_iter_close(self->iter);
    pgw_state_close(self->margins);
    pgw_state_close(self->nodes);
    pgw_state_close(self->gradients);
    pgw_state_close(self->weights);
    pgw_dataset_close(self->copy);
}

pgw_status pgw_row_set_restart_for_trees(pgw_row_set *self, pgw_iter_options options,
                                         const bool *features, pgw_error *error)
{
    options.kind = self->config->kind;
    options.states[PGW_STATE_MARGINS] = self->margins;
    options.writes[PGW_STATE_MARGINS] = true;
    if (pgw_is_on_device(self->config)) {
        options.states[PGW_STATE_NODES] = self->nodes;
        options.writes[PGW_STATE_NODES] = true;
        options.on_device = true;
        options.stream = self->sharing->stream;
    } else {
        options.features = features;
    }
    return pgw_iter_restart(self->iter, &options, error);
}

pgw_status pgw_row_set_next(pgw_row_set *self, uint64_t rows, pgw_error *error)
{
    const pgw_info *info = self->info;

    if (self->sharing->window_pages > 0 && info->pages > 0)
        rows = MIN(rows, self->sharing->window_pages * howmany(info->table_rows, info->pages));
    return pgw_iter_next_window(self->iter, rows, &self->window, error);
}
