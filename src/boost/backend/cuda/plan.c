/* Spending the device's budget. As on the host, whatever is left holds resident pages. */
#include "backend/cuda/device_trainer.h"
#include "train/crew.h"

#include <math.h>

#define WINDOW_ROWS_MAX (8 * MIB) /* beyond which a window's launches cost nothing to speak of */
#define SEARCH_BYTES_MAX (8 * MIB)
#define QUERIES_MAX 1024
#define SLACK_BYTES (MIB * 3 / 8) /* for the iterators' tables, and arrays that grow by steps */
#define PAGE_INDEX_BYTES 1536     /* for the five parts of a page */

static const char what[] = "training";

/* Lays arrays end to end from `memory`, which may be NULL while they are only measured. */
typedef struct layout {
    uint8_t *memory;
    uint64_t bytes;
} layout;

static void *lay(layout *self, uint64_t count, uint64_t size)
{
    uint64_t start = self->bytes;

    self->bytes += roundup(count * size, 256);
    return self->memory && count > 0 ? self->memory + start : NULL;
}

static uint64_t searcher_bytes(const pgw_trainer *trainer)
{
    uint64_t categories = trainer->rules.categories_max;

    return sizeof(pgw_candidate) + categories * sizeof(uint32_t) +
           (categories + 1) * sizeof(pgw_ranked);
}

static uint64_t lay_out(pgw_trainer *trainer, uint8_t *memory)
{
    pgw_device_trainer *self = trainer->device;
    pgw_device_search *search = &self->search;
    uint64_t features = trainer->info->features;
    uint64_t categories = trainer->rules.categories_max;
    uint64_t rows = trainer->window_rows;
    uint64_t normalized_rows = trainer->loss.formula == PGW_SOFTMAX_PAIRS ? rows : 0;
    layout all = {memory, 0};

    trainer->arena = lay(&all, trainer->arena_slots, sizeof(pgw_pair));
    self->rows.pairs = lay(&all, rows, sizeof(pgw_pair));
    self->rows.targets = lay(&all, rows, sizeof(uint32_t));
    self->rows.peaks = lay(&all, normalized_rows, sizeof(float));
    self->rows.sums = lay(&all, normalized_rows, sizeof(float));
    self->rows.sample = lay(&all, trainer->options.subsample < 1 ? rows : 0, sizeof(float));
    self->census =
        lay(&all, trainer->options.subsample < 1 ? PGW_IMPORTANCE_BUCKETS : PGW_SIZE_COUNTS,
            sizeof(uint64_t));
    self->totals = lay(&all, trainer->loss.outputs, sizeof(pgw_pair));
    self->votes = lay(&all, 1, sizeof(pgw_pair));
    self->largest = lay(&all, pgw_stores_gradients(trainer), sizeof trainer->stored.largest);
    self->rules = lay(&all, 1, sizeof *self->rules);
    self->offsets = lay(&all, features + 1, sizeof(uint32_t));
    self->categorical = lay(&all, features, sizeof(bool));
    search->feature_weights =
        lay(&all, trainer->options.feature_weights ? features : 0, sizeof(float));
    search->features = lay(&all, trainer->info->selected_features ? features : 0, sizeof(bool));
    search->queries = lay(&all, self->queries_max, sizeof(pgw_query));
    search->results = lay(&all, self->queries_max, sizeof(pgw_candidate));
    search->result_categories = lay(&all, self->queries_max * categories, sizeof(uint32_t));
    search->candidates = lay(&all, self->searchers_max, sizeof(pgw_candidate));
    search->categories = lay(&all, self->searchers_max * categories, sizeof(uint32_t));
    search->ranked = lay(&all, self->searchers_max * (categories + 1), sizeof(pgw_ranked));
    return all.bytes;
}

uint64_t pgw_device_tree_bytes(const pgw_trainer *trainer, uint32_t depth)
{
    pgw_tree_bound tree = pgw_bound_tree(trainer, depth);
    uint64_t node_bytes = sizeof(pgw_split) + sizeof(float) + sizeof(uint32_t);
    uint64_t sum_bytes = sizeof(pgw_pair *) + 2 * sizeof(uint32_t);

    return trainer->loss.outputs *
           (tree.leaves * (2 * node_bytes + sum_bytes) + tree.categories * sizeof(uint32_t));
}

uint64_t pgw_device_index_bytes(const pgw_trainer *trainer)
{
    pgw_dataset *valid = trainer->options.valid;
    uint64_t pages = trainer->info->pages + (valid ? pgw_dataset_info(valid)->pages : 0);

    return pages * PAGE_INDEX_BYTES;
}

pgw_status pgw_device_open(pgw_trainer *trainer, pgw_error *error)
{
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->device, 1, sizeof *trainer->device, what, error));
    trainer->window_rows = trainer->info->page_rows_max;
    trainer->arena_slots = trainer->widest_slots;
    trainer->device->queries_max = trainer->device->searchers_max = 1;
    trainer->device->least_bytes = lay_out(trainer, NULL);
    return PGW_OK;
}

uint64_t pgw_device_least_bytes(const pgw_trainer *trainer)
{
    pgw_dataset *valid = trainer->options.valid;

    return trainer->device->least_bytes +
           pgw_device_kernels_bytes(trainer->dataset, trainer->info->page_rows_max) +
           (valid ? pgw_device_kernels_bytes(valid, 0) : 0) +
           pgw_device_tree_bytes(trainer, PGW_SURE_DEPTH) + SLACK_BYTES;
}

/* Gives windows, searches and histograms their shares of `spare`. */
static void share_out(pgw_trainer *trainer, uint64_t spare)
{
    pgw_device_trainer *self = trainer->device;
    const pgw_info *info = trainer->info;
    const uint64_t row_bytes = sizeof(pgw_pair) + 5 * sizeof(uint32_t);
    double buds = pgw_most_buds(trainer);
    uint64_t searchers = MIN(spare / 64, SEARCH_BYTES_MAX) / searcher_bytes(trainer);

    trainer->window_rows = MAX(trainer->window_rows,
                               MIN(spare / 16 / row_bytes, MIN(info->table_rows, WINDOW_ROWS_MAX)));
    self->searchers_max = (uint32_t)fmin(1 + (double)searchers, buds * info->features);
    self->queries_max =
        (uint32_t)fmin(buds, MIN(MIN(self->searchers_max, QUERIES_MAX),
                                 1 + pgw_available(trainer->engine) / 16 / trainer->crew->count /
                                         (sizeof(pgw_query) + searcher_bytes(trainer))));
    /* A level that does not fit costs passes, so histograms come before resident pages. */
    trainer->arena_slots =
        MAX(trainer->arena_slots, MIN(pgw_level_bytes(trainer), spare * 3 / 4) / sizeof(pgw_pair));
}

uint64_t pgw_device_spare_wanted(pgw_trainer *trainer)
{
    uint64_t least = trainer->device->least_bytes +
                     pgw_device_kernels_bytes(trainer->dataset, trainer->info->page_rows_max);

    share_out(trainer, UINT64_MAX / 4);
    return lay_out(trainer, NULL) +
           pgw_device_kernels_bytes(trainer->dataset, (uint32_t)trainer->window_rows) - least;
}

static pgw_status send_constants(const pgw_trainer *trainer, pgw_error *error)
{
    const pgw_device_trainer *self = trainer->device;
    uint64_t features = trainer->info->features;

    PGW_TRY(pgw_device_write(trainer->engine, trainer->stream, self->offsets,
                             trainer->info->cuts->offsets, (features + 1) * sizeof(uint32_t),
                             error));
    PGW_TRY(pgw_device_write(trainer->engine, trainer->stream, self->categorical,
                             trainer->rules.categorical, features, error));
    if (trainer->info->selected_features)
        PGW_TRY(pgw_device_write(trainer->engine, trainer->stream, (void *)self->search.features,
                                 trainer->info->selected_features, features, error));
    if (!trainer->options.feature_weights)
        return PGW_OK;
    return pgw_device_write(trainer->engine, trainer->stream, (void *)self->search.feature_weights,
                            trainer->options.feature_weights, features * sizeof(float), error);
}

static pgw_status take_host_memory(pgw_trainer *trainer, pgw_error *error)
{
    pgw_device_trainer *self = trainer->device;
    pgw_engine *engine = trainer->engine;

    PGW_TRY(pgw_alloc(engine, &self->growers, trainer->loss.outputs, sizeof *self->growers, what,
                      error));
    PGW_TRY(pgw_alloc(engine, &self->queries, self->queries_max, sizeof(pgw_query), what, error));
    PGW_TRY(
        pgw_alloc(engine, &self->results, self->queries_max, sizeof(pgw_candidate), what, error));
    return pgw_alloc(engine, &self->result_categories, self->queries_max,
                     trainer->rules.categories_max * sizeof(uint32_t), what, error);
}

pgw_status pgw_device_plan(pgw_trainer *trainer, uint64_t spare, pgw_error *error)
{
    pgw_device_trainer *self = trainer->device;
    pgw_engine *engine = trainer->engine;
    pgw_dataset *valid = trainer->options.valid;

    share_out(trainer, spare);
    PGW_TRY(pgw_agree_on_arena(trainer, error));
    PGW_TRY(take_host_memory(trainer, error));
    PGW_TRY(pgw_device_reserve(engine, &self->memory, lay_out(trainer, NULL), 1, what, error));
    lay_out(trainer, self->memory);
    PGW_TRY(send_constants(trainer, error));
    PGW_TRY(pgw_device_kernels_create(trainer->dataset, (uint32_t)trainer->window_rows,
                                      &self->kernels, error));
    return valid ? pgw_device_kernels_create(valid, 0, &self->valid_kernels, error) : PGW_OK;
}

void pgw_device_unplan(pgw_trainer *trainer)
{
    pgw_device_trainer *self = trainer->device;

    if (!self)
        return;
    trainer->arena = NULL;
    pgw_device_free(trainer->engine, self->memory);
    pgw_device_free(trainer->engine, self->routes.device);
    pgw_device_free(trainer->engine, self->targets.device);
    pgw_device_kernels_close(self->kernels);
    pgw_device_kernels_close(self->valid_kernels);
    pgw_free(self->routes.host);
    pgw_free(self->targets.host);
    pgw_free(self->growers);
    pgw_free(self->queries);
    pgw_free(self->results);
    pgw_free(self->result_categories);
    pgw_free(self);
}
