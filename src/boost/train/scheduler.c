#include "train/scheduler.h"

#include "tree/bounds.h"

#include <pagewood/trace.h>

/* A pass over fewer than 8 features would read them with their stripe anyway. */
#define STRIPE_SLOTS (UINT64_C(8) * 257)

static const char what[] = "the nodes of a level";

void pgw_scheduler_reserve(pgw_scheduler *self, pgw_fixed_memory *memory)
{
    const pgw_config *config = self->backend->config;

    if (pgw_has_peers(config))
        pgw_reserve(memory, &self->exchange, 1, pgw_exchange_bytes(config));
    pgw_screen_reserve(&self->screen, self->backend, memory);
}

pgw_status pgw_scheduler_start(pgw_scheduler *self, pgw_error *error)
{
    if (self->exchange)
        pgw_exchange_start(self->exchange, self->backend);
    return pgw_screen_start(&self->screen, self->exchange, error);
}

void pgw_scheduler_close(pgw_scheduler *self)
{
    pgw_screen_close(&self->screen);
    pgw_free(self->exchange);
    pgw_free(self->batch.sums);
}

static bool histograms_fit(const pgw_backend *backend)
{
    return backend->grower->node_count <= backend->arena_slots / backend->config->slots;
}

void pgw_scheduler_begin(pgw_scheduler *self)
{
    if (!self->parents_kept || !histograms_fit(self->backend))
        pgw_grower_forget_histograms(self->backend->grower);
    self->stage = PGW_SCHEDULE_GATHER;
}

/* Of the round's rows, in the open nodes. Rows are not counted, so it goes by their hessians. */
static double open_share(const pgw_grower *grower)
{
    double open = 0;
    double all = 0;

    for (uint32_t i = 0; i < grower->node_count; i++)
        open += (double)grower->nodes[i].total.hess * grower->rules.hess_unit;
    for (uint32_t i = 0; i < grower->config->round_trees; i++)
        all += grower->trees[i].builder.nodes->node.hessian;
    return open < all ? open / all : 1;
}

static bool should_gather(const pgw_scheduler *self)
{
    const pgw_backend *backend = self->backend;
    const pgw_grower *grower = backend->grower;
    uint32_t depth = grower->nodes->depth;
    pgw_level_shape level = {grower->node_count, backend->config->depth_max - depth,
                             open_share(grower)};

    return depth > 0 && backend->table->finish_small_nodes &&
           pgw_nodes_are_small(backend->config, backend->arena_slots, level) &&
           !pgw_screening_beats_gathering(&self->screen);
}

/* Puts the batch before the first nodes. */
static void rewind_batch(pgw_scheduler *self)
{
    self->batch.nodes = self->backend->grower->nodes;
    self->batch.node_count = 0;
}

static pgw_status prepare(pgw_scheduler *self, pgw_error *error)
{
    const pgw_backend *backend = self->backend;
    pgw_scales *scales = &backend->store->scales;
    pgw_node_batch *batch = &self->batch;

    batch->arena = backend->arena;
    batch->votes = scales->voting ? &scales->votes : NULL;
    batch->shortlist = pgw_shortlist_common(&self->screen);
    /* Shortlists differ from level to level, so nothing can be derived from a parent's sums. */
    if (batch->shortlist)
        pgw_grower_forget_histograms(backend->grower);
    self->parents_kept = !batch->shortlist && histograms_fit(backend);
    self->screened = false;
    rewind_batch(self);
    PGW_TRY(pgw_grow(backend->config->engine, &batch->sums, backend->grower->node_count,
                     sizeof(pgw_pair *), what, error));
    return pgw_grower_ready(backend->grower, error);
}

/* Gives the other nodes the places in the arena that derived ones do not hold. */
static pgw_status place_histograms(pgw_engine *engine, pgw_open_node *nodes, uint32_t count,
                                   pgw_error *error)
{
    uint32_t next = 0;
    bool *held;

    PGW_TRY(pgw_alloc(engine, &held, count, sizeof *held, what, error));
    for (uint32_t i = 0; i < count; i++)
        if (nodes[i].derived && nodes[i].histogram < count)
            held[nodes[i].histogram] = true;
    for (uint32_t i = 0; i < count; i++) {
        while (!nodes[i].derived && held[next])
            next++;
        if (!nodes[i].derived)
            nodes[i].histogram = next++;
    }
    pgw_free(held);
    return PGW_OK;
}

/* Moves the batch on to the nodes after its own, if any, and back to the first features. */
static pgw_status take_next_nodes(pgw_scheduler *self, pgw_error *error)
{
    const pgw_backend *backend = self->backend;
    const pgw_config *config = backend->config;
    pgw_node_batch *batch = &self->batch;
    uint64_t least_slots =
        config->slots < 2 * STRIPE_SLOTS ? config->slots : MAX(config->widest_slots, STRIPE_SLOTS);

    batch->nodes += batch->node_count;

    uint64_t left = (uint64_t)(backend->grower->nodes + backend->grower->node_count - batch->nodes);

    batch->node_count = (uint32_t)MIN(left, MAX(1, backend->arena_slots / least_slots));
    batch->feature_end = 0;
    if (left == 0)
        return PGW_OK;
    batch->totalling = batch->nodes->depth == 0 && !self->screened;
    return place_histograms(config->engine, batch->nodes, batch->node_count, error);
}

/* The most features from `begin` on that fit in `slots`, if possible whole stripes. */
static uint32_t end_of_range(const pgw_cuts *cuts, uint32_t begin, uint64_t slots)
{
    uint32_t end = pgw_feature_of_slot(cuts, pgw_first_slot(cuts, begin) + slots);

    return end < cuts->features && end - begin >= 32 ? end / 8 * 8 : end;
}

/* Moves the batch on to the features after its own. Returns false if there are none. */
static bool take_next_features(pgw_node_batch *batch, const pgw_info *info, uint64_t arena_slots)
{
    uint32_t begin = batch->feature_end;

    while (begin < info->features && !pgw_is_shortlisted(info, batch->shortlist, begin))
        begin++;
    if (begin == info->features || batch->node_count == 0)
        return false;

    uint32_t end = end_of_range(info->cuts, begin, arena_slots / batch->node_count);

    while (!pgw_is_shortlisted(info, batch->shortlist, end - 1))
        end--;
    batch->feature_begin = begin;
    batch->feature_end = end;
    batch->first_slot = pgw_first_slot(info->cuts, begin);
    batch->slots = pgw_first_slot(info->cuts, end) - batch->first_slot;
    return true;
}

/* Leaves it without nodes if there is no next. */
static pgw_status take_next_batch(pgw_scheduler *self, pgw_error *error)
{
    const pgw_backend *backend = self->backend;

    while (!take_next_features(&self->batch, backend->config->info, backend->arena_slots)) {
        PGW_TRY(take_next_nodes(self, error));
        if (self->batch.node_count == 0)
            break;
    }
    return PGW_OK;
}

static pgw_status sum_batch(pgw_backend *backend, pgw_node_batch *batch, pgw_error *error)
{
    double start = pgw_seconds();

    PGW_TRY(pgw_row_store_set_targets(backend->store, batch->nodes, batch->node_count, error));
    batch->sum_count = 0;
    for (uint32_t i = 0; i < batch->node_count; i++)
        if (!batch->nodes[i].derived)
            batch->sums[batch->sum_count++] = pgw_sums_of(batch, &batch->nodes[i]);
    PGW_TRY(backend->table->sum(backend, batch, error));
    backend->scan->report->histogram_seconds += pgw_seconds() - start;
    return PGW_OK;
}

static pgw_status search_batch(pgw_scheduler *self, pgw_error *error)
{
    pgw_backend *backend = self->backend;
    pgw_round *report = backend->scan->report;
    double start = pgw_seconds();

    if (self->exchange) {
        PGW_TRY(pgw_exchange_sums(self->exchange, &self->batch, error));
        report->exchange_seconds += pgw_seconds() - start;
    }
    self->batch.totalling = false;

    PGW_TRACE_SCOPE(backend->config->engine, "split search", -1);

    start = pgw_seconds();
    PGW_TRY(backend->table->search(backend, &self->batch, &backend->grower->rules, error));
    if (self->batch.nodes->depth == 0)
        PGW_TRY(pgw_study_roots(&self->roots, backend, &self->batch, error));
    report->split_seconds += pgw_seconds() - start;
    return PGW_OK;
}

pgw_status pgw_scheduler_step(pgw_scheduler *self, pgw_error *error)
{
    pgw_backend *backend = self->backend;

    switch (self->stage) {
    case PGW_SCHEDULE_GATHER:
        self->stage = PGW_SCHEDULE_PREPARE;
        return should_gather(self) ? backend->table->finish_small_nodes(backend, error) : PGW_OK;
    case PGW_SCHEDULE_PREPARE:
        self->stage = backend->grower->node_count > 0 ? PGW_SCHEDULE_SUM : PGW_SCHEDULE_DONE;
        return self->stage == PGW_SCHEDULE_SUM ? prepare(self, error) : PGW_OK;
    case PGW_SCHEDULE_SUM:
        PGW_TRY(take_next_batch(self, error));
        self->stage = self->batch.node_count > 0                 ? PGW_SCHEDULE_SEARCH
                      : self->batch.shortlist && !self->screened ? PGW_SCHEDULE_SCREEN
                                                                 : PGW_SCHEDULE_DONE;
        return self->stage == PGW_SCHEDULE_SEARCH ? sum_batch(backend, &self->batch, error)
                                                  : PGW_OK;
    case PGW_SCHEDULE_SEARCH:
        self->stage = PGW_SCHEDULE_SUM;
        return search_batch(self, error);
    case PGW_SCHEDULE_SCREEN:
        self->stage = PGW_SCHEDULE_SHORTLIST;
        return pgw_screen_rare(&self->screen, error);
    case PGW_SCHEDULE_SHORTLIST:
        self->stage = PGW_SCHEDULE_SUM;
        self->screened = true;
        rewind_batch(self);
        return pgw_shortlist_rare(&self->screen, error);
    default:
        return PGW_OK;
    }
}
