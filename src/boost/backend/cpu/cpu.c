#include "backend/cpu/cpu.h"

#include "backend/cpu/gain_bounds.h"
#include "backend/cpu/small_nodes.h"
#include "tree/bounds.h"

#include <omp.h>

#define TASK_SLOTS 4096 /* of a histogram, searched by one thread at a time */
#define CLEAR_SLOTS 16384

typedef struct cpu {
    pgw_backend base;
    pgw_histogrammer *histogrammer;
    const pgw_node_batch *batch; /* these two are the pass's at hand */
    uint64_t *counts;
    pgw_gatherer gatherer;
    pthread_mutex_t lock; /* of the nodes' best splits */
    pgw_thread_search searches[];
} cpu;

static pgw_status open_cpu(const pgw_backend *base, pgw_backend **backend, pgw_error *error)
{
    const pgw_config *config = base->config;
    cpu *self;

    PGW_TRY(pgw_alloc(config->engine, &self, 1,
                      sizeof *self + config->threads * sizeof *self->searches, "training", error));
    *self = (cpu){*base, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (uint32_t i = 0; i < config->threads; i++)
        self->searches[i].search.kernels = PGW_OF_ISA(pgw_search_, config->isa);
    *backend = &self->base;
    return PGW_OK;
}

static void reserve(pgw_backend *backend, pgw_fixed_memory *memory)
{
    uint32_t categories = backend->config->categories_max;

    for (uint32_t i = 0; i < backend->config->threads; i++) {
        pgw_search *search = &((cpu *)backend)->searches[i].search;

        pgw_reserve(memory, &search->best.categories, categories, sizeof(uint32_t));
        pgw_reserve(memory, &search->ranked, categories + 1, sizeof(pgw_ranked));
    }
}

pgw_status pgw_cpu_provide(pgw_backend *backend, pgw_histogrammer *histogrammer,
                           uint64_t arena_slots, pgw_error *error)
{
    ((cpu *)backend)->histogrammer = histogrammer;
    backend->arena_slots = arena_slots;
    return pgw_alloc(backend->config->engine, &backend->arena, arena_slots, sizeof(pgw_pair),
                     "histograms", error);
}

static void close_cpu(pgw_backend *backend)
{
    cpu *self = (cpu *)backend;

    for (uint32_t i = 0; i < backend->config->threads; i++) {
        pgw_free(self->searches[i].search.best.categories);
        pgw_free(self->searches[i].search.ranked);
    }
    pgw_gatherer_clear(&self->gatherer);
    pgw_free(backend->arena);
    pgw_free(self);
}

static pgw_status update(pgw_backend *backend, pgw_error *error)
{
    return pgw_row_scan_begin(backend->scan, &(pgw_row_scan_task){0}, error);
}

static pgw_status count_importances(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const cpu *self = context;
    const pgw_row_store *store = self->base.store;

    (void)thread, (void)error;
    pgw_find_importances(&store->sampler, &store->rows[page],
                         pgw_page_scratch(store, (uint32_t)page), self->counts);
    return PGW_OK;
}

static pgw_status count_exponents(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const cpu *self = context;
    const pgw_row_store *store = self->base.store;
    uint64_t counts[PGW_SIZE_COUNTS] = {0};

    (void)thread, (void)error;
    for (uint32_t output = 0; output < store->config->loss.outputs; output++)
        store->kernels->count_exponents(&store->scales.loss, &store->rows[page], output, counts);
    for (uint32_t i = 0; i < PGW_SIZE_COUNTS; i++)
        if (counts[i])
            __atomic_fetch_add(&self->counts[i], counts[i], __ATOMIC_RELAXED);
    return PGW_OK;
}

static pgw_status sum_residuals(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const cpu *self = context;
    const pgw_row_store *store = self->base.store;

    (void)thread, (void)error;
    pgw_sum_residuals(&store->smoother, &store->rows[page], self->counts);
    return PGW_OK;
}

static pgw_status count_rows(pgw_backend *backend, pgw_row_measure measure, uint64_t *counts,
                             pgw_error *error)
{
    static pgw_work *const counters[] = {[PGW_BY_IMPORTANCE] = count_importances,
                                         [PGW_BY_EXPONENT] = count_exponents,
                                         [PGW_BY_RESIDUAL] = sum_residuals};
    pgw_row_scan_task task = {.each_page = counters[measure], .context = backend};

    ((cpu *)backend)->counts = counts;
    return pgw_row_scan_begin(backend->scan, &task, error);
}

/* The histogram kernel's context: one tree's part of a batch. */
typedef struct summing {
    pgw_row_store *store;
    uint32_t tree;
    bool first;      /* for this window */
    pgw_pair *total; /* these two may be NULL */
    pgw_pair *votes;
} summing;

static void add_atomically(pgw_pair *sum, pgw_pair more)
{
    __atomic_fetch_add(&sum->grad, more.grad, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum->hess, more.hess, __ATOMIC_RELAXED);
}

static void select_rows(void *context, uint32_t page, uint32_t *targets)
{
    const summing *self = context;
    pgw_row_store *store = self->store;

    if (self->first)
        pgw_prepare_page(store, page);
    pgw_target_rows(store, page, self->tree, targets);
    if (self->total && self->votes)
        add_atomically(self->votes, store->kernels->vote(&store->scales.loss, &store->rows[page],
                                                         pgw_output_of(store->config, self->tree)));
}

static void make_gradients(void *context, uint32_t page, const uint32_t *rows, uint32_t count,
                           pgw_pair *pairs)
{
    const summing *self = context;
    pgw_pair total = {0};

    pgw_pairs_of_rows(self->store, page, self->tree, rows, count, pairs);
    if (!self->total)
        return;
    for (uint32_t i = 0; i < count; i++)
        total = pgw_pair_add(total, pairs[i]);
    add_atomically(self->total, total);
}

static pgw_status sum_window(void *context, pgw_error *error)
{
    const cpu *self = context;
    const pgw_node_batch *batch = self->batch;
    pgw_row_store *store = self->base.store;
    pgw_pair *const *sums = batch->sums;

    for (uint32_t begin = 0, end; begin < batch->node_count; begin = end) {
        pgw_open_node *first = &batch->nodes[begin];
        summing tree = {store, first->tree, begin == 0, batch->totalling ? &first->total : NULL,
                        batch->votes};
        pgw_histogram_job job = {
            .feature_begin = batch->feature_begin,
            .feature_end = batch->feature_end,
            .features = batch->shortlist ? batch->shortlist
                                         : store->grower->trees[first->tree].columns.features,
            .sums = sums,
            .select = select_rows,
            .gradients = make_gradients,
            .context = &tree,
        };

        end = pgw_end_of_tree(batch, begin, &job.targets);
        PGW_TRY(pgw_histogram_add(self->histogrammer, &store->set.window, &job, error));
        sums += job.targets;
    }
    return PGW_OK;
}

static void clear_all(const pgw_config *config, const pgw_node_batch *batch)
{
    uint64_t pieces = howmany(batch->slots, CLEAR_SLOTS);

#pragma omp parallel for schedule(static) num_threads(pgw_whole_team(config))
    for (uint64_t i = 0; i < batch->sum_count * pieces; i++) {
        uint64_t start = i % pieces * CLEAR_SLOTS;

        memset(batch->sums[i / pieces] + start, 0,
               MIN(CLEAR_SLOTS, batch->slots - start) * sizeof(pgw_pair));
    }
}

static void clear_shortlisted(const pgw_config *config, const pgw_node_batch *batch)
{
    const pgw_cuts *cuts = config->info->cuts;

#pragma omp parallel for schedule(dynamic, 64) num_threads(pgw_whole_team(config))
    for (uint32_t feature = batch->feature_begin; feature < batch->feature_end; feature++) {
        uint64_t start = pgw_first_slot(cuts, feature);

        for (uint32_t i = 0; batch->shortlist[feature] && i < batch->sum_count; i++)
            memset(batch->sums[i] + (start - batch->first_slot), 0,
                   (pgw_first_slot(cuts, feature + 1) - start) * sizeof(pgw_pair));
    }
}

static pgw_status sum(pgw_backend *backend, const pgw_node_batch *batch, pgw_error *error)
{
    pgw_row_scan_task task = {batch->feature_begin, batch->feature_end,
                              batch->shortlist,     batch->slots == backend->config->slots,
                              sum_window,           .context = backend};

    ((cpu *)backend)->batch = batch;
    /* Begun first, so that pages are read meanwhile. */
    PGW_TRY(pgw_row_scan_begin(backend->scan, &task, error));
    (batch->shortlist ? clear_shortlisted : clear_all)(backend->config, batch);
    return PGW_OK;
}

static pgw_status finish_small_nodes(pgw_backend *backend, pgw_error *error)
{
    cpu *self = (cpu *)backend;

    return pgw_gatherer_begin(&self->gatherer, backend, self->searches, error);
}

/* Searches the features that begin in one piece of a node's histogram. */
static void search_piece(cpu *self, const pgw_node_batch *batch, pgw_open_node *node,
                         uint64_t piece, pgw_search *search)
{
    const pgw_info *info = self->base.config->info;
    const pgw_cuts *cuts = info->cuts;
    uint64_t start = batch->first_slot + piece * TASK_SLOTS;
    uint32_t feature = piece ? pgw_feature_of_slot(cuts, start - 1) + 1 : batch->feature_begin;

    pgw_search_begin(search, &node->limits, node->total);
    pthread_mutex_lock(&self->lock);
    pgw_raise_bar(search, node->best.gain);
    pthread_mutex_unlock(&self->lock);
    for (; feature < batch->feature_end && pgw_first_slot(cuts, feature) < start + TASK_SLOTS;
         feature++) {
        uint64_t slot = pgw_first_slot(cuts, feature) - batch->first_slot;
        uint32_t bins = cuts->offsets[feature + 1] - cuts->offsets[feature];
        pgw_pair *sums = pgw_sums_of(batch, node) + slot;

        if (node->derived) {
            const pgw_pair *sibling = pgw_sums_of(batch, node - 1) + slot;

            for (uint32_t bin = 0; bin < bins; bin++)
                sums[bin] = pgw_pair_subtract(sums[bin], sibling[bin]);
        }
        if (pgw_is_shortlisted(info, batch->shortlist, feature) &&
            pgw_node_may_use(self->base.grower, node, feature))
            pgw_search_feature(search, feature, sums, NULL, bins);
    }
    if (search->best.gain > 0) {
        pthread_mutex_lock(&self->lock);
        pgw_candidate_merge(&node->best, &search->best);
        pthread_mutex_unlock(&self->lock);
    }
}

static pgw_status search(pgw_backend *backend, const pgw_node_batch *batch,
                         const pgw_split_rules *rules, pgw_error *error)
{
    cpu *self = (cpu *)backend;
    uint64_t pieces = howmany(batch->slots, TASK_SLOTS);

    (void)error;
    for (uint32_t i = 0; i < backend->config->threads; i++)
        self->searches[i].search.rules = rules;
#pragma omp parallel for schedule(dynamic) num_threads(pgw_whole_team(backend->config))
    for (uint64_t i = 0; i < batch->node_count * pieces; i++) {
        uint64_t piece = i / batch->node_count;
        pgw_open_node *node = &batch->nodes[i % batch->node_count];
        pgw_search *own = &self->searches[omp_get_thread_num()].search;

        /* A derived node goes with its sibling, whose sums are then in the thread's cache. */
        if (node->derived && node[-1].splittable)
            search_piece(self, batch, node - 1, piece, own);
        if (node->splittable && !(node + 1 < batch->nodes + batch->node_count && node[1].derived))
            search_piece(self, batch, node, piece, own);
    }
    return PGW_OK;
}

/* Passes read the grower's own routes. */
static pgw_status route(pgw_backend *backend, pgw_error *error)
{
    (void)backend, (void)error;
    return PGW_OK;
}

typedef struct adding {
    const pgw_row_store *store;
    const pgw_window *window;
    bool first;
} adding;

static pgw_status add_to_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const adding *self = context;

    (void)error;
    pgw_add_trees(self->store, self->window->pages[page], self->first, thread);
    return PGW_OK;
}

static pgw_status add_trees(pgw_backend *backend, const pgw_row_set *set, bool first,
                            pgw_error *error)
{
    return pgw_parallel(backend->config->engine, backend->config->threads, set->window.count,
                        add_to_page, &(adding){backend->store, &set->window, first}, error);
}

const pgw_backend_table pgw_cpu_backend = {
    .open = open_cpu,
    .reserve = reserve,
    .close = close_cpu,
    .update = update,
    .count = count_rows,
    .sum = sum,
    .finish_small_nodes = finish_small_nodes,
    .bound_gains = pgw_cpu_bound_gains,
    .can_bound_gains = pgw_cpu_can_bound_gains,
    .search = search,
    .route = route,
    .add_trees = add_trees,
};
