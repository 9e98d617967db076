#include "plan/plan.h"

#include "backend/cpu/cpu.h"
#include "backend/cuda/cuda.h"
#include "rows/draw.h"
#include "tree/bounds.h"

#include <pagewood/device.h>
#include <sys/resource.h>

#define KERNEL_SHARE 5 /* the kernel gets one part in this many of the spare */
#define DRAW_SHARE 10  /* likewise a draw's threads, and its windows */
#define DRAW_PAGES 16  /* in those, for each thread; more would leave the processor's cache */

static const char what[] = "training";

/* What must be available to the group, before its last model takes its fixed memory. */
static uint64_t least_bytes(const pgw_memory_plan *self)
{
    return self->fixed_bytes + pgw_estimate_host(&self->group).least;
}

void pgw_plan_add(pgw_memory_plan *self, pgw_backend *backend, uint64_t taken, uint64_t fixed)
{
    uint32_t last = self->group.count++;

    self->group.configs[last] = backend->config;
    self->group.shares_pages = last > 0 || backend->config->valid_count > 1;
    self->backends[last] = backend;
    self->fixed_bytes = fixed;
    self->sure_bytes[last] = taken + least_bytes(self) + pgw_deep_tree_bytes(backend->config);
}

/* Names a budget that is sure to do, and what would make a large one smaller. */
static pgw_status refuse(const pgw_config *config, uint64_t least, uint64_t deep, pgw_error *error)
{
    uint64_t state = (uint64_t)config->info->page_rows_max * pgw_state_row_bytes(config);
    const char *cause =
        pgw_pending_bytes(config, PGW_ANY_DEPTH) > (least + deep) / 2
            ? "the largest trees that there could be between two draws (a lower `subsample_freq` "
              "needs less)"
        : deep > least ? "the largest trees that the depth or leaves allow (most need far less)"
        : state > least / 2
            ? "this many trees a round, in pages of this many rows (fewer page rows need less)"
            : what;

    return pgw_require(config->engine, least + deep, cause, error);
}

pgw_status pgw_plan_check_least(const pgw_memory_plan *self, pgw_error *error)
{
    const pgw_config *last = self->group.configs[self->group.count - 1];
    uint64_t least = least_bytes(self);

    return pgw_available(last->engine) < least
               ? refuse(last, least, pgw_deep_tree_bytes(last), error)
               : PGW_OK;
}

static uint64_t sure_device_bytes(const pgw_group_shape *group)
{
    pgw_device_estimate estimate = pgw_estimate_device(group);

    return estimate.least + estimate.deep;
}

/*
 * Whether a group of several can be sure of its deepest trees, and has the arenas that keep its
 * passes few. Where not even a group of eight would have whole ones, parts will do.
 */
static bool has_room_for_all(const pgw_group_shape *group)
{
    pgw_engine *engine = group->configs[0]->engine;
    bool on_device = pgw_is_on_device(group->configs[0]);
    pgw_host_estimate estimate = pgw_estimate_host(group);
    uint64_t host = estimate.least + estimate.deep;
    uint64_t available = (on_device ? pgw_device_available : pgw_available)(engine);
    uint64_t needed = on_device ? sure_device_bytes(group) : host;

    for (uint32_t i = 0; i < group->count; i++) {
        const pgw_config *config = group->configs[i];

        needed += MIN(available / 8,
                      on_device ? pgw_level_bytes(config)
                                : pgw_arena_bytes_max(config) - pgw_arena_bytes_min(config));
    }
    return host <= pgw_available(engine) && needed <= available;
}

/* Half of them are left to the caches, their views and the caller. */
static bool has_descriptors_for_all(const pgw_group_shape *group)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    return pgw_estimate_descriptors(group) <= limit.rlim_cur / 2;
}

pgw_status pgw_plan_check_room(const pgw_memory_plan *self, pgw_error *error)
{
    const pgw_group_shape *group = &self->group;
    const pgw_config *first = group->configs[0];

    if (group->count > 1)
        return has_room_for_all(group) && has_descriptors_for_all(group)
                   ? PGW_OK
                   : PGW_FAIL(error, PGW_ERR_BUDGET, "the group is full");
    if (pgw_is_on_device(first) &&
        pgw_device_available(first->engine) < pgw_estimate_device(group).least)
        return pgw_device_require(first->engine, sure_device_bytes(group), what, error);
    return PGW_OK;
}

static uint64_t beyond(uint64_t bytes, uint64_t taken)
{
    return bytes - MIN(bytes, taken);
}

/* What is left of `available` once the group has its least, and room for deep trees. */
static uint64_t spare_of(uint64_t available, uint64_t least, uint64_t deep)
{
    uint64_t spare = beyond(available, least);

    return spare - (deep <= spare ? deep : spare / 2);
}

static uint64_t host_spare(const pgw_group_shape *group)
{
    pgw_host_estimate estimate = pgw_estimate_host(group);

    return spare_of(pgw_available(group->configs[0]->engine), estimate.least, estimate.deep);
}

static uint64_t device_spare(const pgw_group_shape *group)
{
    pgw_device_estimate estimate = pgw_estimate_device(group);

    return spare_of(pgw_device_available(group->configs[0]->engine), estimate.least, estimate.deep);
}

/*
 * Copying a sample that serves one round pays if it saves reading, or else leaves the kernels far
 * fewer rows to pass over and no page without room.
 */
static bool copying_pays(const pgw_row_store *store, const pgw_host_estimate *estimate)
{
    const pgw_config *config = store->config;
    const pgw_train_options *options = &config->options;
    uint32_t models = store->set.sharing->models;
    double share =
        options->subsample * (1 - pow(1 - options->colsample_bytree, config->round_trees));
    uint64_t available = pgw_available(config->engine);
    uint64_t headroom = estimate->headroom + estimate->sweep;
    uint64_t drawing = headroom + models * pgw_drawing_bytes(config) + available / 16;
    uint64_t copies = models * pgw_copy_bytes(config, config->info, share);

    /* Copies are walked outside the sweeps, which keep a group's exchanges in one order. */
    if (share >= 1 || config->info->rows == 0 || (pgw_has_peers(config) && models > 1) ||
        drawing > available || pgw_trees_draw_rows(config))
        return false;
    if (estimate->data + headroom <= available)
        return options->subsample <= 0.25 && estimate->data + drawing + copies <= available;
    /* Copies that do not fit are read on each level, and written once, at about twice that cost. */
    return drawing + copies <= available ||
           1 + models * options->subsample * (config->depth_max + 2) < config->depth_max;
}

/* Gives the passes that copy rows their threads and windows, from a share of `spare`. */
static pgw_status plan_draws(pgw_memory_plan *self, uint64_t spare, pgw_error *error)
{
    const pgw_group_shape *group = &self->group;
    const pgw_config *first = group->configs[0];
    pgw_sharing *sharing = &self->sharing;
    uint64_t arrays = 0;

    for (uint32_t i = 0; i < group->count; i++)
        if (self->backends[i]->store->sampler.copies)
            arrays = MAX(arrays, pgw_draw_scratch_arrays(group->configs[i]));
    if (arrays == 0)
        return PGW_OK;
    sharing->draw_threads = (uint32_t)MIN(first->threads, 1 + spare / DRAW_SHARE / group->count /
                                                                  pgw_copier_bytes(first));
    sharing->draw_pages = MAX(1, MIN(spare / DRAW_SHARE / pgw_estimate_host(group).sweep,
                                     (uint64_t)DRAW_PAGES * sharing->draw_threads));
    return pgw_alloc(first->engine, &sharing->draw_scratch, sharing->draw_threads * arrays,
                     first->info->page_rows_max * sizeof(float), what, error);
}

/*
 * Gives up the nodes' row state if it would spill with the margins. That suits only a tree whose
 * splits are few, and whose passes read every feature anyway.
 */
static pgw_status plan_nodes(pgw_row_store *store, bool levels_fit, pgw_error *error)
{
    const pgw_config *config = store->config;
    uint64_t available = pgw_available(config->engine) / store->set.sharing->models;
    uint64_t window_pages = MIN(store->window_rows, PGW_WINDOW_PAGES_MAX);
    uint64_t bytes = (store->window_rows + 63 * window_pages) * config->round_trees;

    if (config->node_bytes > 1 || !levels_fit || bytes > available / 16 ||
        pgw_is_in_memory(config) ||
        pgw_state_rows(config->info) * pgw_state_row_bytes(config) <= available * 3 / 4)
        return PGW_OK;
    return pgw_row_store_drop_nodes(store, bytes, error);
}

static pgw_status agree_on_arena(pgw_engine *engine, uint64_t *slots, pgw_error *error)
{
    return pgw_agree_on(engine, PGW_REDUCE_MIN, slots, "the plan", error);
}

/* Gives a model its least arena, and `share` of the rest that it wants. */
static pgw_status plan_arena(pgw_backend *backend, pgw_histogrammer *histogrammer, double share,
                             const pgw_host_estimate *estimate, pgw_error *error)
{
    uint64_t least = pgw_arena_bytes_min(backend->config);
    bool gathers;
    uint64_t wanted = MAX(least, pgw_arena_bytes_wanted(backend->config, &gathers));
    uint64_t slots = (least + (uint64_t)((double)(wanted - least) * share)) / sizeof(pgw_pair);

    PGW_TRY(agree_on_arena(backend->config->engine, &slots, error));
    PGW_TRY(pgw_cpu_provide(backend, histogrammer, slots, error));
    if (backend->store->sampler.copies || copying_pays(backend->store, estimate)) {
        pgw_row_store_copy_samples(backend->store);
        return PGW_OK;
    }
    return plan_nodes(backend->store, !gathers && slots * sizeof(pgw_pair) >= wanted, error);
}

/* The windows of a sweep may take half of what is left. */
static void limit_windows(pgw_memory_plan *self, uint64_t left)
{
    if (self->group.shares_pages)
        self->sharing.window_pages =
            MAX(1, left / 2 / MAX(1, pgw_estimate_host(&self->group).sweep));
}

static pgw_status plan_on_cpu(pgw_memory_plan *self, pgw_error *error)
{
    const pgw_group_shape *group = &self->group;
    const pgw_config *first = group->configs[0];
    pgw_host_estimate estimate = pgw_estimate_host(group);
    uint64_t spare = host_spare(group);
    uint64_t kernel_bytes = spare / KERNEL_SHARE;

    PGW_TRY(pgw_histogrammer_create(
        first->dataset, pgw_histogrammer_bytes_min(first->dataset) + kernel_bytes * 2 / 3,
        &self->histogrammer, error));

    uint64_t window_rows = pgw_histogrammer_rows(self->histogrammer);

    PGW_TRY(pgw_alloc(first->engine, &self->sharing.row_scratch, window_rows, estimate.scratch_row,
                      what, error));

    /* A level that does not fit costs passes, so histograms come before resident pages. */
    spare -= kernel_bytes;

    uint64_t limit = MAX(spare * 2 / 3, beyond(spare, estimate.data));
    double share =
        estimate.arenas <= MAX(limit, spare * 7 / 8) ? 1 : (double)limit / (double)estimate.arenas;

    for (uint32_t i = 0; i < group->count; i++) {
        self->backends[i]->store->window_rows = window_rows;
        PGW_TRY(plan_arena(self->backends[i], self->histogrammer, share, &estimate, error));
    }
    spare = beyond(pgw_available(first->engine), estimate.headroom + estimate.deep);
    limit_windows(self, spare);
    return plan_draws(self, beyond(spare, estimate.sweep), error);
}

static pgw_status plan_on_device(pgw_memory_plan *self, pgw_error *error)
{
    const pgw_group_shape *group = &self->group;
    pgw_engine *engine = group->configs[0]->engine;
    uint64_t spare = device_spare(group);
    bool host_walks = false; /* in a sweep, and then holds windows too */

    /* One stream, so that a page is done with once its last user is. */
    PGW_TRY(pgw_stream_open(engine, &self->sharing.stream, error));
    for (uint32_t i = 0; i < group->count; i++) {
        pgw_cuda_sizes sizes =
            pgw_cuda_share_out(group->configs[i], spare / group->count, group->count);

        host_walks |=
            pgw_gradients_need_host(group->configs[i]) || pgw_keeps_sample(group->configs[i]);
        self->backends[i]->store->window_rows = sizes.window_rows;
        PGW_TRY(agree_on_arena(engine, &sizes.arena_slots, error));
        PGW_TRY(pgw_cuda_provide(self->backends[i], sizes, error));
    }
    limit_windows(self, host_walks ? MIN(spare / 8, host_spare(group)) : spare / 8);
    return plan_draws(self, host_spare(group), error);
}

/* A caller's own objective is not asked about a round before the last has been reported. */
bool pgw_plan_scores_late(const pgw_memory_plan *self, const pgw_config *config)
{
    bool same_table = false;

    for (uint32_t set = 0; set < config->valid_count; set++)
        same_table |= pgw_valid_info(config, set)->table == config->info->table;
    return self->group.shares_pages && same_table && !config->options.gradients &&
           !pgw_keeps_sample(config);
}

pgw_status pgw_plan_share_out(pgw_memory_plan *self, uint32_t count, pgw_error *error)
{
    pgw_group_shape *group = &self->group;
    bool on_device = pgw_is_on_device(group->configs[0]);

    group->count = self->sharing.models = count;
    group->shares_pages = true;

    /* A lone model with one set makes two passes at once only if that leaves most of its spare. */
    uint64_t extra = 4 * pgw_estimate_host(group).sweep;

    group->shares_pages =
        count > 1 || group->configs[0]->valid_count > 1 ||
        (pgw_plan_scores_late(self, group->configs[0]) && host_spare(group) >= extra &&
         (!on_device || device_spare(group) >= extra));
    return (on_device ? plan_on_device : plan_on_cpu)(self, error);
}

uint64_t pgw_plan_bytes_to_spare(const pgw_memory_plan *self)
{
    return beyond(pgw_available(self->group.configs[0]->engine),
                  self->sure_bytes[self->group.count - 1]) /
           self->group.count;
}

void pgw_plan_close(pgw_memory_plan *self)
{
    pgw_histogrammer_close(self->histogrammer);
    pgw_free(self->sharing.row_scratch);
    pgw_free(self->sharing.draw_scratch);
    if (self->sharing.stream)
        pgw_stream_close(self->group.configs[0]->engine, self->sharing.stream);
}

/* The spare with which plan_on_cpu grants all that is wanted, and leaves room for every page. */
static uint64_t resident_spare_on_cpu(const pgw_group_shape *group)
{
    const pgw_dataset *dataset = group->configs[0]->dataset;
    pgw_host_estimate estimate = pgw_estimate_host(group);
    uint64_t bytes = estimate.data + estimate.arenas;
    uint64_t kernel_bytes =
        (pgw_histogrammer_bytes_max(dataset) - pgw_histogrammer_bytes_min(dataset)) * 3 / 2;

    return bytes + MIN(kernel_bytes, bytes / (KERNEL_SHARE - 1));
}

pgw_budgets pgw_plan_budgets(const pgw_memory_plan *self)
{
    const pgw_group_shape *group = &self->group;
    const pgw_config *config = group->configs[0];
    pgw_host_estimate estimate = pgw_estimate_host(group);
    pgw_budgets budgets = {0};
    pgw_stats stats;

    pgw_engine_stats(config->engine, &stats);
    budgets.least_bytes = stats.budget_bytes - pgw_available(config->engine) + least_bytes(self);
    budgets.resident_bytes =
        budgets.least_bytes + estimate.deep +
        (pgw_is_on_device(config) ? estimate.data : resident_spare_on_cpu(group));
    if (!pgw_is_on_device(config))
        return budgets;

    pgw_device_estimate device = pgw_estimate_device(group);
    uint64_t wanted = pgw_cuda_bytes(config, pgw_cuda_share_out(config, UINT64_MAX / 4, 1)) -
                      pgw_cuda_bytes(config, pgw_cuda_least_sizes(config));

    budgets.device_least_bytes =
        stats.device_budget_bytes - pgw_device_available(config->engine) + device.least;
    budgets.device_resident_bytes =
        budgets.device_least_bytes + device.deep + wanted + estimate.data;
    return budgets;
}
