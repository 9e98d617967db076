#include "backend/cuda/cuda.h"

#include "backend/cuda/passes.h"
#include "backend/cuda/searcher.h"
#include "tree/bounds.h"

#define WINDOW_ROWS_MAX (8 * MIB) /* beyond which a window's launches cost nothing to speak of */
#define SEARCH_BYTES_MAX (8 * MIB)
#define QUERIES_MAX 1024

typedef struct cuda {
    pgw_cuda_passes passes;
    pgw_cuda_searcher searcher;
    uint8_t *memory;
} cuda;

pgw_cuda_sizes pgw_cuda_least_sizes(const pgw_config *config)
{
    return (pgw_cuda_sizes){config->info->page_rows_max, config->widest_slots, 1, 1};
}

static uint64_t searcher_bytes(const pgw_config *config)
{
    uint64_t categories = config->categories_max;

    return sizeof(pgw_candidate) + categories * sizeof(uint32_t) +
           (categories + 1) * sizeof(pgw_ranked);
}

pgw_cuda_sizes pgw_cuda_share_out(const pgw_config *config, uint64_t spare, uint32_t models)
{
    const pgw_info *info = config->info;
    const uint64_t row_bytes = sizeof(pgw_pair) + 5 * sizeof(uint32_t);
    pgw_cuda_sizes sizes = pgw_cuda_least_sizes(config);
    double nodes = pgw_most_open_nodes(config);
    uint64_t searchers = MIN(spare / 64, SEARCH_BYTES_MAX) / searcher_bytes(config);
    uint64_t host_queries =
        pgw_available(config->engine) / 16 / models / (sizeof(pgw_query) + searcher_bytes(config));

    sizes.window_rows =
        MAX(sizes.window_rows, MIN(spare / 16 / row_bytes, MIN(info->table_rows, WINDOW_ROWS_MAX)));
    sizes.searchers = (uint32_t)fmin(1 + (double)searchers, nodes * info->features);
    sizes.queries = (uint32_t)fmin(nodes, MIN(MIN(sizes.searchers, QUERIES_MAX), 1 + host_queries));
    /* A level that does not fit costs passes, so histograms come before resident pages. */
    sizes.arena_slots =
        MAX(sizes.arena_slots, MIN(pgw_level_bytes(config), spare * 3 / 4) / sizeof(pgw_pair));
    return sizes;
}

/* In self->memory, or nowhere while that is NULL. Returns the bytes. */
static uint64_t lay_out(cuda *self, const pgw_config *config, pgw_cuda_sizes sizes)
{
    pgw_cuda_layout all = {self->memory, 0};

    self->passes.base.arena_slots = sizes.arena_slots;
    self->passes.base.arena = pgw_lay(&all, sizes.arena_slots, sizeof(pgw_pair));
    self->searcher.queries_max = sizes.queries;
    self->searcher.searchers_max = sizes.searchers;
    pgw_cuda_passes_lay_out(&self->passes, config, sizes.window_rows, &all);
    pgw_searcher_lay_out(&self->searcher, config, &all);
    return all.bytes;
}

uint64_t pgw_cuda_bytes(const pgw_config *config, pgw_cuda_sizes sizes)
{
    /* The validation sets have the training set's features. */
    return lay_out(&(cuda){0}, config, sizes) +
           pgw_device_kernels_bytes(config->dataset, (uint32_t)sizes.window_rows) +
           config->valid_count * pgw_device_kernels_bytes(config->dataset, 0);
}

uint64_t pgw_cuda_tree_bytes(const pgw_config *config, uint32_t depth)
{
    pgw_tree_bound tree = pgw_bound_tree(config, depth);
    uint64_t node_bytes = sizeof(pgw_split) + sizeof(float) + sizeof(uint32_t);
    uint64_t sum_bytes = sizeof(pgw_pair *) + 2 * sizeof(uint32_t);

    return config->round_trees *
           (tree.leaves * (2 * node_bytes + sum_bytes) + tree.categories * sizeof(uint32_t));
}

static pgw_status open_cuda(const pgw_backend *base, pgw_backend **backend, pgw_error *error)
{
    cuda *self;

    PGW_TRY(pgw_alloc(base->config->engine, &self, 1, sizeof *self, "training", error));
    self->passes.base = *base;
    *backend = &self->passes.base;
    return PGW_OK;
}

/* All its arrays on the host depend on the device's budget. */
static void reserve(pgw_backend *backend, pgw_fixed_memory *memory)
{
    (void)backend, (void)memory;
}

pgw_status pgw_cuda_provide(pgw_backend *backend, pgw_cuda_sizes sizes, pgw_error *error)
{
    cuda *self = (cuda *)backend;
    const pgw_config *config = backend->config;

    PGW_TRY(pgw_device_reserve(config->engine, &self->memory, lay_out(self, config, sizes), 1,
                               "training", error));
    lay_out(self, config, sizes);
    PGW_TRY(pgw_cuda_passes_open(&self->passes, error));
    return pgw_searcher_open(&self->searcher, backend->grower, self->passes.stream, error);
}

static void close_cuda(pgw_backend *backend)
{
    cuda *self = (cuda *)backend;

    pgw_device_free(backend->config->engine, self->memory);
    pgw_cuda_passes_close(&self->passes);
    pgw_searcher_close(&self->searcher);
    pgw_free(self);
}

static pgw_status search(pgw_backend *backend, const pgw_node_batch *batch,
                         const pgw_split_rules *rules, pgw_error *error)
{
    return pgw_searcher_search(&((cuda *)backend)->searcher, batch, rules, error);
}

const pgw_backend_table pgw_cuda_backend = {
    .open = open_cuda,
    .reserve = reserve,
    .close = close_cuda,
    .update = pgw_cuda_update,
    .count = pgw_cuda_count,
    .sum = pgw_cuda_sum,
    .search = search,
    .route = pgw_cuda_route,
    .add_trees = pgw_cuda_add_trees,
};
