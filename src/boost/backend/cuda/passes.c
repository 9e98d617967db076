#include "backend/cuda/passes.h"

#define PACKED_ALIGN 16

static const char what[] = "the trees of a round";

typedef struct pgw_device_tree {
    const pgw_split *splits;
    const float *values;
    const uint32_t *targets;
} pgw_device_tree;

void pgw_cuda_passes_lay_out(pgw_cuda_passes *self, const pgw_config *config, uint64_t window_rows,
                             pgw_cuda_layout *all)
{
    uint64_t normalized_rows = config->loss.normalized ? window_rows : 0;
    bool samples = config->options.subsample < 1 && !pgw_keeps_sample(config);
    uint32_t counts = MAX(pgw_counts_of(config, samples ? PGW_BY_IMPORTANCE : PGW_BY_EXPONENT),
                          pgw_counts_of(config, PGW_BY_RESIDUAL));

    self->rows.pairs = pgw_lay(all, window_rows, sizeof(pgw_pair));
    self->rows.targets = pgw_lay(all, window_rows, sizeof(uint32_t));
    self->rows.peaks = pgw_lay(all, normalized_rows, sizeof(float));
    self->rows.sums = pgw_lay(all, normalized_rows, sizeof(float));
    self->rows.sample = pgw_lay(all, samples ? window_rows : 0, sizeof(float));
    self->smoothing =
        pgw_lay(all, config->loss.smoothed ? config->loss.outputs : 0, sizeof(pgw_smoothing));
    self->counts = pgw_lay(all, counts, sizeof(uint64_t));
    self->totals = pgw_lay(all, config->round_trees, sizeof(pgw_pair));
    self->votes = pgw_lay(all, 1, sizeof(pgw_pair));
    self->largest = pgw_lay(all, config->loss.stored, 2 * sizeof(uint32_t));
}

pgw_status pgw_cuda_passes_open(pgw_cuda_passes *self, pgw_error *error)
{
    const pgw_config *config = self->base.config;
    const pgw_row_store *store = self->base.store;

    self->stream = store->set.sharing->stream;
    PGW_TRY(pgw_alloc(config->engine, &self->trees, config->round_trees, sizeof *self->trees,
                      "training", error));
    PGW_TRY(pgw_device_kernels_create(config->dataset, (uint32_t)store->window_rows, &self->kernels,
                                      error));
    for (uint32_t set = 0; set < config->valid_count; set++)
        PGW_TRY(pgw_device_kernels_create(config->valid_sets[set].dataset, 0,
                                          &self->valid_kernels[set], error));
    return PGW_OK;
}

void pgw_cuda_passes_close(pgw_cuda_passes *self)
{
    pgw_device_free(self->base.config->engine, self->routes.device);
    pgw_device_free(self->base.config->engine, self->targets.device);
    pgw_device_kernels_close(self->kernels);
    for (uint32_t set = 0; set < PGW_VALID_SETS_MAX; set++)
        pgw_device_kernels_close(self->valid_kernels[set]);
    pgw_free(self->routes.host);
    pgw_free(self->targets.host);
    pgw_free(self->trees);
}

static pgw_status fetch(const pgw_cuda_passes *self, void *into, const void *from, uint64_t bytes,
                        pgw_error *error)
{
    return pgw_device_read(self->base.config->engine, self->stream, into, from, bytes, error);
}

static pgw_status zero(const pgw_cuda_passes *self, void *memory, uint64_t bytes, pgw_error *error)
{
    return pgw_device_zero(self->base.config->engine, self->stream, memory, bytes, error);
}

/* Makes room for `arrays` that come to `bytes`. What the device had of the last ones is lost. */
static pgw_status begin_packing(pgw_engine *engine, pgw_packed_arrays *packed, uint64_t arrays,
                                uint64_t bytes, pgw_error *error)
{
    bytes += arrays * PACKED_ALIGN;
    packed->size = 0;
    PGW_TRY(pgw_grow(engine, &packed->host, bytes, 1, what, error));
    return pgw_device_reserve(engine, &packed->device, bytes, 1, what, error);
}

/* Returns where the array will be on the device. */
static void *pack(pgw_packed_arrays *packed, const void *array, uint64_t bytes)
{
    uint64_t start = packed->size;

    if (bytes > 0)
        memcpy(packed->host + start, array, bytes);
    packed->size += roundup(bytes, PACKED_ALIGN);
    return packed->device + start;
}

static pgw_status send(const pgw_cuda_passes *self, const pgw_packed_arrays *packed,
                       pgw_error *error)
{
    return pgw_device_write(self->base.config->engine, self->stream, packed->device, packed->host,
                            packed->size, error);
}

static void pack_routes(pgw_packed_arrays *packed, const pgw_routes *routes, pgw_device_tree *tree)
{
    const uint32_t *categories =
        pack(packed, routes->categories, routes->category_count * sizeof(uint32_t));
    pgw_split *splits = (pgw_split *)(packed->host + packed->size);

    tree->splits = pack(packed, routes->splits, routes->count * sizeof(pgw_split));
    tree->values = pack(packed, routes->values, routes->count * sizeof(float));
    for (uint32_t i = 0; i < routes->count; i++)
        splits[i].right_bins = categories + (splits[i].right_bins - routes->categories);
}

static const pgw_routes *routes_of(const pgw_cuda_passes *self, const pgw_routes *round,
                                   uint32_t tree)
{
    return round ? &round[tree] : &self->base.grower->trees[tree].routes;
}

/* Sends the trees of an earlier round, or the grower's if `round` is NULL. */
static pgw_status send_routes(pgw_cuda_passes *self, const pgw_routes *round, pgw_error *error)
{
    uint64_t trees = self->base.config->round_trees;
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < trees; i++)
        bytes += routes_of(self, round, i)->count * (sizeof(pgw_split) + sizeof(float)) +
                 routes_of(self, round, i)->category_count * sizeof(uint32_t);
    PGW_TRY(begin_packing(self->base.config->engine, &self->routes, 3 * trees, bytes, error));
    for (uint32_t i = 0; i < trees; i++)
        pack_routes(&self->routes, routes_of(self, round, i), &self->trees[i]);
    return send(self, &self->routes, error);
}

pgw_status pgw_cuda_route(pgw_backend *backend, pgw_error *error)
{
    return send_routes((pgw_cuda_passes *)backend, NULL, error);
}

static pgw_device_nodes nodes_of(const pgw_cuda_passes *self, uint32_t tree)
{
    return (pgw_device_nodes){PGW_STATE_NODES, tree, self->base.config->node_bytes};
}

/* Kernels serve all datasets that have the very same cuts, as views and copies do. */
static pgw_device_kernels *kernels_of(const pgw_cuda_passes *self, const pgw_row_set *set)
{
    for (uint32_t i = 0; set != &self->base.store->set && i < set->config->valid_count; i++)
        if (pgw_valid_info(set->config, i)->cuts->offsets == set->info->cuts->offsets)
            return self->valid_kernels[i];
    return self->kernels;
}

/* Starts the margins of a window of `set`, or adds the trees' leaves to them, or both. */
static pgw_status move_margins(const pgw_cuda_passes *self, const pgw_row_set *set, bool start,
                               bool add, pgw_error *error)
{
    const pgw_row_store *store = self->base.store;
    const pgw_device_window *window = pgw_iter_device_window(set->iter);
    pgw_device_kernels *kernels = kernels_of(self, set);
    const pgw_config *config = store->config;

    for (uint32_t i = 0; start && i < config->round_trees; i++)
        PGW_TRY(pgw_cuda_rows.start(window, nodes_of(self, i), pgw_output_of(config, i),
                                    config->loss.outputs,
                                    store->ranges[pgw_output_of(config, i)].base, error));
    for (uint32_t i = 0; add && i < config->round_trees; i++) {
        PGW_TRY(
            pgw_device_partition(kernels, window, self->trees[i].splits, nodes_of(self, i), error));
        PGW_TRY(pgw_cuda_rows.add_leaves(window, nodes_of(self, i), pgw_output_of(config, i),
                                         self->trees[i].values, error));
    }
    return PGW_OK;
}

pgw_status pgw_cuda_add_trees(pgw_backend *backend, const pgw_row_set *set, bool first,
                              pgw_error *error)
{
    return move_margins((pgw_cuda_passes *)backend, set, first, true, error);
}

static bool finds_largest(const pgw_row_store *store)
{
    return pgw_stored_is_measured(&store->stored) && !pgw_gradients_need_host(store->config);
}

/* Does what the window is owed. */
static pgw_status update_window(void *context, pgw_error *error)
{
    pgw_cuda_passes *self = context;
    const pgw_row_store *store = self->base.store;
    const pgw_config *config = store->config;
    const pgw_device_window *window = pgw_iter_device_window(store->set.iter);

    for (uint32_t i = 0; store->owed == PGW_OWES_SPLITS && i < config->round_trees; i++)
        if (store->grower->trees[i].routes.first < store->grower->trees[i].routes.count)
            PGW_TRY(pgw_device_partition(self->kernels, window, self->trees[i].splits,
                                         nodes_of(self, i), error));
    if (store->owed != PGW_OWES_UPDATE)
        return PGW_OK;
    PGW_TRY(move_margins(self, &store->set, store->round == 0,
                         pgw_leaves_are_owed(store) && !pgw_is_drawing(store), error));
    for (uint32_t i = 0; pgw_is_drawing(store) && i < store->pending_count;
         i += config->round_trees) {
        PGW_TRY(send_routes(self, store->pending + i, error));
        PGW_TRY(move_margins(self, &store->set, false, true, error));
    }
    if (!config->loss.stored || pgw_gradients_need_host(config))
        return PGW_OK;
    return pgw_cuda_rows.store(window, &config->loss, finds_largest(store) ? self->largest : NULL,
                               error);
}

/* Ends a pass that has made the stored gradients, if there are any. */
static pgw_status take_largest(void *context, pgw_error *error)
{
    const pgw_cuda_passes *self = context;
    pgw_stored *stored = &self->base.store->stored;

    if (!finds_largest(self->base.store))
        return PGW_OK;
    PGW_TRY(fetch(self, stored->largest, self->largest, sizeof stored->largest, error));
    return zero(self, self->largest, sizeof stored->largest, error);
}

pgw_status pgw_cuda_update(pgw_backend *backend, pgw_error *error)
{
    pgw_row_scan_task task = {.again = !pgw_is_drawing(backend->store),
                              .each_window = update_window,
                              .finish = take_largest,
                              .context = backend};

    return pgw_row_scan_begin(backend->scan, &task, error);
}

static pgw_status send_smoothing(const pgw_cuda_passes *self, pgw_error *error)
{
    const pgw_loss *loss = &self->base.store->scales.loss;

    if (!loss->smoothed)
        return PGW_OK;
    return pgw_device_write(self->base.config->engine, self->stream, self->smoothing,
                            loss->smoothing, loss->outputs * sizeof *loss->smoothing, error);
}

/* Updates the window, and draws its sample. Counts its importances, unless `counts` is NULL. */
static pgw_status prepare_window(pgw_cuda_passes *self, pgw_device_rows *rows, uint64_t *counts,
                                 pgw_error *error)
{
    const pgw_row_store *store = self->base.store;

    *rows = self->rows;
    rows->loss = store->scales.loss;
    rows->loss.smoothing = self->smoothing;
    rows->sample = store->sampler.state == PGW_SAMPLE_DRAWN ? rows->sample : NULL;
    rows->chances = store->sampler.chances;
    PGW_TRY(update_window(self, error));
    if (!rows->peaks && !rows->sample && !counts)
        return PGW_OK;
    return pgw_cuda_rows.prepare(pgw_iter_device_window(store->set.iter), rows, counts, error);
}

static pgw_status count_window(void *context, pgw_error *error)
{
    pgw_cuda_passes *self = context;
    pgw_device_rows rows;

    if (self->measure == PGW_BY_IMPORTANCE)
        return prepare_window(self, &rows, self->counts, error);
    PGW_TRY(prepare_window(self, &rows, NULL, error));
    return (self->measure == PGW_BY_EXPONENT ? pgw_cuda_rows.count_exponents
                                             : pgw_cuda_rows.sum_residuals)(
        pgw_iter_device_window(self->base.store->set.iter), &rows, self->counts, error);
}

static uint64_t count_bytes(const pgw_cuda_passes *self)
{
    return pgw_counts_of(self->base.config, self->measure) * sizeof(uint64_t);
}

static pgw_status take_counts(void *context, pgw_error *error)
{
    pgw_cuda_passes *self = context;

    PGW_TRY(fetch(self, self->host_counts, self->counts, count_bytes(self), error));
    return self->measure == PGW_BY_IMPORTANCE ? take_largest(self, error) : PGW_OK;
}

pgw_status pgw_cuda_count(pgw_backend *backend, pgw_row_measure measure, uint64_t *counts,
                          pgw_error *error)
{
    pgw_cuda_passes *self = (pgw_cuda_passes *)backend;
    pgw_row_scan_task task = {
        .again = true, .each_window = count_window, .finish = take_counts, .context = self};

    self->measure = measure;
    self->host_counts = counts;
    PGW_TRY(zero(self, self->counts, count_bytes(self), error));
    PGW_TRY(send_smoothing(self, error));
    return pgw_row_scan_begin(backend->scan, &task, error);
}

/* Sends the nodes' targets, and the histograms that those stand for. */
static pgw_status send_targets(pgw_cuda_passes *self, pgw_error *error)
{
    const pgw_config *config = self->base.config;
    const pgw_growing_tree *trees = self->base.grower->trees;
    uint64_t sum_bytes = self->batch->sum_count * sizeof(pgw_pair *);
    uint64_t bytes = sum_bytes;

    for (uint32_t i = 0; i < config->round_trees; i++)
        bytes += trees[i].builder.count * sizeof(uint32_t);
    PGW_TRY(begin_packing(config->engine, &self->targets, 1 + config->round_trees, bytes, error));
    self->sums = pack(&self->targets, self->batch->sums, sum_bytes);
    for (uint32_t i = 0; i < config->round_trees; i++)
        self->trees[i].targets = pack(&self->targets, self->base.store->targets[i],
                                      trees[i].builder.count * sizeof(uint32_t));
    return send(self, &self->targets, error);
}

static pgw_status sum_window(void *context, pgw_error *error)
{
    pgw_cuda_passes *self = context;
    const pgw_config *config = self->base.config;
    const pgw_node_batch *batch = self->batch;
    const pgw_device_window *window = pgw_iter_device_window(self->base.store->set.iter);
    pgw_device_job job = {batch->feature_begin, batch->feature_end, 0,
                          self->sums,           self->rows.targets, self->rows.pairs};
    pgw_device_rows rows;

    PGW_TRY(prepare_window(self, &rows, NULL, error));
    for (uint32_t begin = 0, end; begin < batch->node_count; begin = end) {
        uint32_t tree = batch->nodes[begin].tree;

        end = pgw_end_of_tree(batch, begin, &job.targets);
        PGW_TRY(pgw_cuda_rows.fill_pairs(
            window, &rows, nodes_of(self, tree), pgw_output_of(config, tree),
            pgw_tree_chances(config, self->base.store->round, tree), self->trees[tree].targets,
            batch->totalling ? self->totals + begin : NULL,
            batch->totalling && batch->votes ? self->votes : NULL, error));
        PGW_TRY(pgw_device_histogram_add(self->kernels, window, &job, error));
        job.sums += job.targets;
    }
    return PGW_OK;
}

static pgw_status end_sums(void *context, pgw_error *error)
{
    const pgw_cuda_passes *self = context;
    const pgw_node_batch *batch = self->batch;
    double start = pgw_seconds();
    pgw_pair votes;

    for (uint32_t i = 0; batch->totalling && i < batch->node_count; i++)
        PGW_TRY(fetch(self, &batch->nodes[i].total, self->totals + i, sizeof(pgw_pair), error));
    if (batch->totalling && batch->votes) {
        PGW_TRY(fetch(self, &votes, self->votes, sizeof votes, error));
        PGW_TRY(zero(self, self->votes, sizeof votes, error));
        *batch->votes = pgw_pair_add(*batch->votes, votes);
    }
    PGW_TRY(pgw_stream_wait(self->base.config->engine, self->stream, error));
    self->base.scan->report->histogram_seconds += pgw_seconds() - start;
    return PGW_OK;
}

pgw_status pgw_cuda_sum(pgw_backend *backend, const pgw_node_batch *batch, pgw_error *error)
{
    pgw_cuda_passes *self = (pgw_cuda_passes *)backend;
    pgw_row_scan_task task = {.again = batch->slots == backend->config->slots,
                              .each_window = sum_window,
                              .finish = end_sums,
                              .context = self};

    self->batch = batch;
    PGW_TRY(pgw_row_scan_begin(backend->scan, &task, error));
    PGW_TRY(send_targets(self, error));
    PGW_TRY(send_smoothing(self, error));
    PGW_TRY(pgw_cuda_search.clear(self->sums, batch->sum_count, batch->slots, self->stream, error));
    return zero(self, self->totals, batch->totalling ? batch->node_count * sizeof(pgw_pair) : 0,
                error);
}
