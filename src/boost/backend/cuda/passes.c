/* Passes on the device. Each does for a window what passes.c does for a page. */
#include "backend/cuda/device_trainer.h"

#define PACKED_ALIGN 16

static const char what[] = "the trees of a round";

/* Makes room for `arrays` that come to `bytes`. What the device had of the parcel is lost. */
static pgw_status begin_parcel(const pgw_trainer *trainer, pgw_parcel *parcel, uint64_t arrays,
                               uint64_t bytes, pgw_error *error)
{
    bytes += arrays * PACKED_ALIGN;
    parcel->size = 0;
    PGW_TRY(pgw_grow(trainer->engine, &parcel->host, bytes, 1, what, error));
    return pgw_device_reserve(trainer->engine, &parcel->device, bytes, 1, what, error);
}

/* Returns where the array will be on the device. */
static void *pack(pgw_parcel *parcel, const void *array, uint64_t bytes)
{
    uint64_t start = parcel->size;

    if (bytes > 0)
        memcpy(parcel->host + start, array, bytes);
    parcel->size += roundup(bytes, PACKED_ALIGN);
    return parcel->device + start;
}

static pgw_status send(const pgw_trainer *trainer, const pgw_parcel *parcel, pgw_error *error)
{
    return pgw_device_write(trainer->engine, trainer->stream, parcel->device, parcel->host,
                            parcel->size, error);
}

static void pack_routes(pgw_parcel *parcel, const pgw_grower *grower, pgw_device_grower *packed)
{
    const pgw_routes *routes = &grower->routes;
    const uint32_t *categories =
        pack(parcel, routes->categories, grower->sapling.category_count * sizeof(uint32_t));
    pgw_split *splits = (pgw_split *)(parcel->host + parcel->size);

    packed->splits = pack(parcel, routes->splits, routes->count * sizeof(pgw_split));
    packed->values = pack(parcel, routes->values, routes->count * sizeof(float));
    for (uint32_t i = 0; i < routes->count; i++)
        splits[i].right_bins = categories + (splits[i].right_bins - routes->categories);
}

pgw_status pgw_device_update_routes(pgw_trainer *trainer, pgw_error *error)
{
    pgw_device_trainer *self = trainer->device;
    uint64_t outputs = trainer->loss.outputs;
    uint64_t bytes = 0;

    for (const pgw_grower *grower = trainer->growers; grower < trainer->growers + outputs; grower++)
        bytes += grower->routes.count * (sizeof(pgw_split) + sizeof(float)) +
                 grower->sapling.category_count * sizeof(uint32_t);
    PGW_TRY(begin_parcel(trainer, &self->routes, 3 * outputs, bytes, error));
    for (uint32_t output = 0; output < outputs; output++)
        pack_routes(&self->routes, &trainer->growers[output], &self->growers[output]);
    return send(trainer, &self->routes, error);
}

static pgw_device_nodes nodes_of(const pgw_trainer *trainer, uint32_t output)
{
    return (pgw_device_nodes){PGW_STATE_NODES, output, trainer->node_bytes};
}

static pgw_status start_margins(const pgw_trainer *trainer, const pgw_device_window *window,
                                uint32_t output, pgw_error *error)
{
    return pgw_cuda_rows.start(window, nodes_of(trainer, output), trainer->loss.outputs,
                               trainer->growers[output].base_margin, error);
}

static pgw_status add_tree(const pgw_trainer *trainer, pgw_device_kernels *kernels,
                           const pgw_device_window *window, uint32_t output, pgw_error *error)
{
    const pgw_device_grower *tree = &trainer->device->growers[output];

    PGW_TRY(pgw_device_partition(kernels, window, tree->splits, nodes_of(trainer, output), error));
    return pgw_cuda_rows.add_leaves(window, nodes_of(trainer, output), tree->values, error);
}

pgw_status pgw_device_update_window(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_device_trainer *self = trainer->device;
    const pgw_device_window *window = pgw_iter_device_window(trainer->iter);

    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        const pgw_routes *routes = &trainer->growers[output].routes;

        if (trainer->updating && trainer->round.index == 0)
            PGW_TRY(start_margins(trainer, window, output, error));
        else if (trainer->updating && pgw_leaves_are_owed(trainer))
            PGW_TRY(add_tree(trainer, self->kernels, window, output, error));
        else if (trainer->routing && routes->first < routes->count)
            PGW_TRY(pgw_device_partition(self->kernels, window, self->growers[output].splits,
                                         nodes_of(trainer, output), error));
    }
    if (!trainer->updating || !pgw_stores_gradients(trainer) || pgw_gradients_need_host(trainer))
        return PGW_OK;
    return pgw_cuda_rows.store(window, &trainer->loss,
                               pgw_gradients_are_measured(trainer) ? self->largest : NULL, error);
}

pgw_status pgw_device_take_largest(pgw_trainer *trainer, pgw_error *error)
{
    uint32_t *largest = trainer->device->largest;
    size_t bytes = sizeof trainer->stored.largest;

    PGW_TRY(pgw_device_read(trainer->engine, trainer->stream, trainer->stored.largest, largest,
                            bytes, error));
    return pgw_device_zero(trainer->engine, trainer->stream, largest, bytes, error);
}

pgw_status pgw_device_take_votes(pgw_trainer *trainer, pgw_error *error)
{
    pgw_pair *votes = trainer->device->votes;

    PGW_TRY(pgw_device_read(trainer->engine, trainer->stream, &trainer->scales.votes, votes,
                            sizeof *votes, error));
    return pgw_device_zero(trainer->engine, trainer->stream, votes, sizeof *votes, error);
}

/* Updates the window, and draws its sample. `census` may be NULL. */
static pgw_status prepare_window(pgw_trainer *trainer, const pgw_device_rows *rows,
                                 uint64_t *census, pgw_error *error)
{
    PGW_TRY(pgw_device_update_window(trainer, error));
    if (!rows->peaks && !rows->sample && !census)
        return PGW_OK;
    return pgw_cuda_rows.prepare(pgw_iter_device_window(trainer->iter), rows, census, error);
}

static pgw_device_rows rows_of_pass(const pgw_trainer *trainer)
{
    pgw_device_rows rows = trainer->device->rows;

    rows.loss = trainer->loss;
    rows.sample = trainer->sampling ? rows.sample : NULL;
    rows.seed = pgw_draw_seed(trainer);
    rows.share = (float)trainer->options.subsample;
    rows.threshold = trainer->threshold;
    return rows;
}

pgw_status pgw_device_begin_census(pgw_trainer *trainer, uint64_t counts, pgw_error *error)
{
    return pgw_device_zero(trainer->engine, trainer->stream, trainer->device->census,
                           counts * sizeof(uint64_t), error);
}

pgw_status pgw_device_count_importances(pgw_trainer *trainer, pgw_error *error)
{
    pgw_device_rows rows = rows_of_pass(trainer);

    return prepare_window(trainer, &rows, trainer->device->census, error);
}

pgw_status pgw_device_count_exponents(pgw_trainer *trainer, pgw_error *error)
{
    pgw_device_rows rows = rows_of_pass(trainer);

    PGW_TRY(prepare_window(trainer, &rows, NULL, error));
    return pgw_cuda_rows.count_exponents(pgw_iter_device_window(trainer->iter), &rows,
                                         trainer->device->census, error);
}

pgw_status pgw_device_end_census(pgw_trainer *trainer, uint64_t counts, pgw_error *error)
{
    return pgw_device_read(trainer->engine, trainer->stream, trainer->census,
                           trainer->device->census, counts * sizeof(uint64_t), error);
}

/* Sends the growers' targets, and the histograms that those stand for. */
static pgw_status send_targets(const pgw_group *group, pgw_pair *const **sums, pgw_error *error)
{
    const pgw_trainer *trainer = group->trainer;
    pgw_device_trainer *self = trainer->device;
    uint64_t bytes = group->sum_count * sizeof(pgw_pair *);

    for (uint32_t output = 0; output < trainer->loss.outputs; output++)
        bytes += trainer->growers[output].sapling.count * sizeof(uint32_t);
    PGW_TRY(begin_parcel(trainer, &self->targets, 1 + trainer->loss.outputs, bytes, error));
    *sums = pack(&self->targets, group->sums, group->sum_count * sizeof(pgw_pair *));
    for (uint32_t output = 0; output < trainer->loss.outputs; output++)
        self->growers[output].targets =
            pack(&self->targets, trainer->growers[output].targets,
                 trainer->growers[output].sapling.count * sizeof(uint32_t));
    return send(trainer, &self->targets, error);
}

pgw_status pgw_device_sum_window(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_group *group = &trainer->growth.group;
    const pgw_device_trainer *self = trainer->device;
    const pgw_device_window *window = pgw_iter_device_window(trainer->iter);
    pgw_device_rows rows = rows_of_pass(trainer);
    pgw_device_job job = {group->feature_begin, group->feature_end, 0,
                          self->sums,           rows.targets,       rows.pairs};

    PGW_TRY(prepare_window(trainer, &rows, NULL, error));
    for (uint32_t begin = 0, end; begin < group->bud_count; begin = end) {
        uint32_t output = group->buds[begin].output;

        end = pgw_end_of_tree(group, begin, &job.targets);
        PGW_TRY(pgw_cuda_rows.aim(
            window, &rows, nodes_of(trainer, output), self->growers[output].targets,
            group->totalling ? self->totals + begin : NULL,
            group->totalling && trainer->scales.voting ? self->votes : NULL, error));
        PGW_TRY(pgw_device_histogram_add(self->kernels, window, &job, error));
        job.sums += job.targets;
    }
    return PGW_OK;
}

static uint32_t roots_of(const pgw_group *group)
{
    return group->totalling ? group->bud_count : 0;
}

pgw_status pgw_device_begin_sums(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_group *group = &trainer->growth.group;
    pgw_device_trainer *self = trainer->device;

    PGW_TRY(send_targets(group, &self->sums, error));
    PGW_TRY(
        pgw_cuda_search.clear(self->sums, group->sum_count, group->slots, trainer->stream, error));
    return pgw_device_zero(trainer->engine, trainer->stream, self->totals,
                           roots_of(group) * sizeof(pgw_pair), error);
}

pgw_status pgw_device_end_sums(pgw_trainer *trainer, pgw_error *error)
{
    const pgw_group *group = &trainer->growth.group;

    for (uint32_t i = 0; i < roots_of(group); i++)
        PGW_TRY(pgw_device_read(trainer->engine, trainer->stream, &group->buds[i].total,
                                trainer->device->totals + i, sizeof(pgw_pair), error));
    return pgw_stream_wait(trainer->engine, trainer->stream, error);
}

pgw_status pgw_device_add_trees(const pgw_trainer *trainer, bool valid, bool first,
                                pgw_error *error)
{
    pgw_device_kernels *kernels = valid ? trainer->device->valid_kernels : trainer->device->kernels;
    const pgw_device_window *window =
        pgw_iter_device_window(valid ? trainer->valid_iter : trainer->iter);

    for (uint32_t output = 0; output < trainer->loss.outputs; output++) {
        if (first)
            PGW_TRY(start_margins(trainer, window, output, error));
        PGW_TRY(add_tree(trainer, kernels, window, output, error));
    }
    return PGW_OK;
}

pgw_status pgw_device_begin_valid(pgw_trainer *trainer, pgw_error *error)
{
    pgw_iter_options options = {
        PGW_KIND_ELLPACK,
        .base_margins = trainer->round.index == 0,
        .states = {[PGW_STATE_MARGINS] = trainer->valid_margins,
                   [PGW_STATE_NODES] = trainer->valid_nodes},
        .writes = {true, true},
        .last_pass = true,
        .on_device = true,
        .stream = trainer->stream,
    };

    return pgw_iter_restart(trainer->valid_iter, &options, error);
}
