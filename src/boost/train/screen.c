#include "train/screen.h"

#include "tree/bounds.h"

#define COMMON_FACTOR 16    /* a common feature has this many times the mean number of values */
#define SLOTS_MIN (1 << 18) /* a smaller histogram stays in cache */
#define SLOT_VALUES_MAX 16  /* a fuller one costs little beside its values, and saves passes */
#define RESTING_ROUNDS 8    /* after screening has ruled out too little to pay */

static uint64_t slots_of(const pgw_cuts *cuts, uint32_t feature)
{
    return pgw_first_slot(cuts, feature + 1) - pgw_first_slot(cuts, feature);
}

static bool table_suits_screening(const pgw_config *config)
{
    const pgw_info *info = config->info;

    return config->slots >= SLOTS_MIN &&
           info->all_entries / pgw_rank_count(config->engine) / SLOT_VALUES_MAX <= config->slots &&
           info->all_entries / info->features * COMMON_FACTOR <=
               MAX(info->table_rows, info->all_rows);
}

void pgw_screen_reserve(pgw_screen *self, pgw_backend *backend, pgw_fixed_memory *memory)
{
    const pgw_config *config = backend->config;

    self->backend = backend;
    if (!backend->table->bound_gains || !table_suits_screening(config))
        return;
    pgw_reserve(memory, &self->common, config->info->features, sizeof(bool));
    pgw_reserve(memory, &self->shortlist, config->info->features, sizeof(bool));
}

pgw_status pgw_screen_start(pgw_screen *self, pgw_exchange *exchange, pgw_error *error)
{
    const pgw_backend *backend = self->backend;
    const pgw_info *info = backend->config->info;
    uint64_t common_slots = 0;

    self->exchange = exchange;
    self->window_rows = self->common ? backend->store->window_rows : INT64_MAX;
    PGW_TRY(pgw_agree_on(info->engine, PGW_REDUCE_MAX, &self->window_rows, "screening", error));
    if (!self->common || self->window_rows == INT64_MAX)
        return PGW_OK;
    for (uint32_t feature = 0; feature < info->features; feature++) {
        self->common[feature] =
            info->all_feature_entries[feature] > COMMON_FACTOR * info->all_entries / info->features;
        common_slots += self->common[feature] ? slots_of(info->cuts, feature) : 0;
    }
    self->usable = common_slots > 0 && common_slots <= backend->config->slots / 4;
    return PGW_OK;
}

void pgw_screen_close(pgw_screen *self)
{
    pgw_free(self->common);
    pgw_free(self->shortlist);
}

static bool may_screen_level(const pgw_screen *self)
{
    const pgw_backend *backend = self->backend;

    return self->usable &&
           backend->store->round >=
               self->next_rounds[backend->grower->nodes->depth % PGW_DEPTH_MAX] &&
           backend->table->can_bound_gains(backend, self->window_rows);
}

bool pgw_screening_beats_gathering(const pgw_screen *self)
{
    const pgw_backend *backend = self->backend;
    double nodes = backend->grower->node_count;
    double entries = pgw_round_entries(backend->config);
    double arena = (double)backend->arena_slots;
    /* Gains shrink with depth, so the shortlists are taken to be twice the last level's. */
    bool quicker = 2 * nodes * (double)self->listed_slots <= entries;
    /* Features keep their places in a histogram, so a scattered shortlist saves no passes. */
    bool few_passes = nodes * (double)backend->config->slots <= 8 * (entries + 2 * arena);

    return may_screen_level(self) && quicker && few_passes;
}

const bool *pgw_shortlist_common(pgw_screen *self)
{
    const pgw_config *config = self->backend->config;
    bool any = false;

    self->listed_slots = config->slots;
    if (!may_screen_level(self))
        return NULL;
    for (uint32_t feature = 0; feature < config->info->features; feature++) {
        bool listed = false;

        for (uint32_t i = 0; self->common[feature] && !listed && i < config->round_trees; i++)
            listed = pgw_tree_has_feature(&self->backend->grower->trees[i].columns, feature);
        self->shortlist[feature] = listed;
        any |= listed;
    }
    return any ? self->shortlist : NULL;
}

pgw_status pgw_screen_rare(pgw_screen *self, pgw_error *error)
{
    pgw_backend *backend = self->backend;
    const pgw_grower *grower = backend->grower;

    for (uint32_t feature = 0; feature < backend->config->info->features; feature++)
        self->shortlist[feature] = !self->common[feature];
    PGW_TRY(pgw_row_store_set_targets(backend->store, grower->nodes, grower->node_count, error));
    return backend->table->bound_gains(backend, self->shortlist, error);
}

/* Shortlists the features whose bound is at least `least` for some node that may use them. */
static void list_features(pgw_screen *self, uint64_t least)
{
    const pgw_grower *grower = self->backend->grower;

    for (uint32_t feature = 0; feature < grower->config->info->features; feature++) {
        const uint64_t *bounds =
            pgw_gain_bounds(self->backend) + (size_t)feature * grower->node_count;
        bool listed = false;

        for (uint32_t i = 0; !listed && i < grower->node_count; i++)
            listed = bounds[i] >= least && pgw_node_may_use(grower, &grower->nodes[i], feature);
        self->shortlist[feature] = listed;
    }
}

pgw_status pgw_shortlist_rare(pgw_screen *self, pgw_error *error)
{
    const pgw_backend *backend = self->backend;
    const pgw_config *config = backend->config;
    double start = pgw_seconds();

    /* The ranks' bounds come to 1 only if some rank has its share. The others stay short of it. */
    if (self->exchange) {
        list_features(self, howmany(PGW_BOUND_ONE, pgw_rank_count(config->engine)));
        PGW_TRY(
            pgw_exchange_bounds(self->exchange, self->shortlist, pgw_gain_bounds(backend), error));
    }
    list_features(self, PGW_BOUND_ONE);
    self->listed_slots = 0;
    for (uint32_t feature = 0; feature < config->info->features; feature++)
        if (self->shortlist[feature] || self->common[feature])
            self->listed_slots += slots_of(config->info->cuts, feature);
    if (self->listed_slots > config->slots / 2)
        self->next_rounds[backend->grower->nodes->depth % PGW_DEPTH_MAX] =
            backend->store->round + 1 + RESTING_ROUNDS;
    backend->scan->report->histogram_seconds += pgw_seconds() - start;
    return PGW_OK;
}
