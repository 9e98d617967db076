#include "backend/cpu/screen.h"

#include "tree/bounds.h"

#define COMMON_FACTOR 16    /* a common feature has this many times the mean number of values */
#define SLOTS_MIN (1 << 18) /* a smaller histogram stays in cache */
#define SLOT_VALUES_MAX 16  /* a fuller one costs little beside its values, and saves passes */
#define RESTING_ROUNDS 8    /* after screening has ruled out too little to pay */
#define TASK_FEATURES 2048
#define COLUMN_BATCH 64

/* A row's key is its term in fixed point, and below that its node's place among its tree's. */
#define NODE_BITS 8
#define NODE_MASK ((1U << NODE_BITS) - 1)
#define BOUND_ONE (1U << (31 - NODE_BITS))

/* What a node's terms are made from, in the units of the fixed-point sums. */
typedef struct coefficients {
    double mean;     /* G / H */
    double per_lead; /* 1 / T */
    double per_hess; /* 1 / H */
} coefficients;

/* One tree's part of a screening pass. Its arrays lie in the arena. */
typedef struct screening {
    const pgw_screen *screen;
    pgw_row_store *store;
    const pgw_grower *grower;
    uint32_t first_node;
    uint64_t *bounds;    /* for each feature and node */
    coefficients *nodes; /* for each node */
    uint32_t *keys;      /* for each row of the window */
    uint32_t *page_keys[PGW_WINDOW_PAGES_MAX];
} screening;

static uint64_t slots_of(const pgw_cuts *cuts, uint32_t feature)
{
    return pgw_first_slot(cuts, feature + 1) - pgw_first_slot(cuts, feature);
}

static bool table_suits_screening(const pgw_config *config)
{
    const pgw_info *info = config->info;

    return config->kind == PGW_KIND_GHIST && config->slots >= SLOTS_MIN &&
           info->all_entries / pgw_rank_count(config->engine) / SLOT_VALUES_MAX <= config->slots &&
           info->all_entries / info->features * COMMON_FACTOR <=
               MAX(info->table_rows, info->all_rows);
}

void pgw_screen_reserve(pgw_screen *self, const pgw_config *config, pgw_fixed_memory *memory)
{
    if (!table_suits_screening(config))
        return;
    pgw_reserve(memory, &self->common, config->info->features, sizeof(bool));
    pgw_reserve(memory, &self->shortlist, config->info->features, sizeof(bool));
}

pgw_status pgw_screen_start(pgw_screen *self, const pgw_backend *backend, pgw_exchange *exchange,
                            pgw_error *error)
{
    const pgw_info *info = backend->config->info;
    uint64_t common_slots = 0;

    self->backend = backend;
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
    uint32_t depth = backend->grower->nodes->depth;
    uint64_t node_bytes = backend->config->info->features * sizeof(uint64_t) + sizeof(coefficients);

    return self->usable && depth <= NODE_BITS &&
           backend->store->round >= self->next_rounds[depth] &&
           backend->grower->node_count * node_bytes + self->window_rows * sizeof(uint32_t) <=
               backend->arena_slots * sizeof(pgw_pair);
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

        for (uint32_t i = 0; self->common[feature] && !listed && i < config->loss.outputs; i++)
            listed = pgw_tree_has_feature(&self->backend->grower->trees[i].columns, feature);
        self->shortlist[feature] = listed;
        any |= listed;
    }
    return any ? self->shortlist : NULL;
}

static coefficients coefficients_of(const pgw_split_rules *rules, const pgw_open_node *node)
{
    double grad = (double)node->total.grad;
    double hess = (double)node->total.hess;
    double score_unit = rules->grad_unit * rules->grad_unit / rules->hess_unit;

    if (hess <= 0)
        return (coefficients){0}; /* it has no split at all */

    double lead =
        pgw_score_to_beat(rules, node->total, &node->best) / score_unit - grad * grad / hess;

    return lead > 0 ? (coefficients){grad / hess, 1 / lead, 1 / hess}
                    : (coefficients){.per_hess = 1};
}

/* Rounded up. No term need be more than 1, as that alone keeps the row's features in. */
static uint32_t term_of(const coefficients *node, pgw_pair pair)
{
    if (pair.hess <= 0)
        return pair.grad ? BOUND_ONE : 0;

    double hess = (double)pair.hess;
    double excess = (double)pair.grad - hess * node->mean;
    double term = excess * excess / hess * node->per_lead + hess * node->per_hess;

    return term < 1 ? (uint32_t)(term * BOUND_ONE) + 1 : BOUND_ONE;
}

static void write_keys(const screening *self, uint32_t page)
{
    const pgw_rows *rows = &self->store->rows[page];
    uint32_t output = self->grower->nodes[self->first_node].output;
    uint32_t *keys = self->page_keys[page];
    uint32_t numbers[PGW_GRADIENT_ROWS];
    pgw_pair pairs[PGW_GRADIENT_ROWS];

    pgw_target_rows(self->store, page, output, keys);
    for (uint32_t row = 0; row < rows->page->rows;) {
        uint32_t count = 0;

        for (; row < rows->page->rows && count < PGW_GRADIENT_ROWS; row++) {
            if (keys[row] == PGW_NONE)
                keys[row] = 0;
            else
                numbers[count++] = row;
        }
        if (count > 0)
            pgw_pairs_of_rows(self->store, page, output, numbers, count, pairs);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t *key = &keys[numbers[i]];

            *key |= term_of(&self->nodes[self->first_node + *key], pairs[i]) << NODE_BITS;
        }
    }
}

static inline void add_column(const pgw_column column, uint32_t rows, const uint32_t *keys,
                              uint64_t *bounds)
{
    for (uint32_t row = 0; column.codes && row < rows; row++)
        if (pgw_column_code(&column, row) != column.null_code)
            bounds[keys[row] & NODE_MASK] += keys[row] >> NODE_BITS;
    for (uint32_t i = 0; i < column.entry_count; i++) {
        uint32_t key = keys[pgw_column_entry(&column, i).row];

        bounds[key & NODE_MASK] += key >> NODE_BITS;
    }
}

static void add_terms(const screening *self, uint32_t page_number, uint32_t begin, uint32_t end)
{
    const pgw_page *page = self->store->set.window.pages[page_number];
    uint32_t features[COLUMN_BATCH];
    pgw_column columns[COLUMN_BATCH];

    for (uint32_t found;
         (found = pgw_page_columns(page, begin, end, COLUMN_BATCH, features, columns)) > 0;
         begin = features[found - 1] + 1)
        for (uint32_t i = 0; i < found; i++)
            if (!self->screen->common[features[i]])
                add_column(columns[i], page->rows, self->page_keys[page_number],
                           self->bounds + (size_t)features[i] * self->grower->node_count +
                               self->first_node);
}

static screening lay_out(const pgw_screen *screen)
{
    const pgw_backend *backend = screen->backend;
    size_t count = backend->grower->node_count;
    screening self = {screen, backend->store, backend->grower,
                      .bounds = (uint64_t *)backend->arena};

    self.nodes = (coefficients *)(self.bounds + backend->config->info->features * count);
    self.keys = (uint32_t *)(self.nodes + count);
    return self;
}

static pgw_status screen_window(void *screen, pgw_error *error)
{
    screening self = lay_out(screen);
    const pgw_config *config = self.store->config;
    const pgw_window *window = &self.store->set.window;
    uint32_t pages = window->count;
    uint32_t *keys = self.keys;

    (void)error;
    for (uint32_t page = 0; page < pages; keys += window->pages[page++]->rows)
        self.page_keys[page] = keys;
    for (self.first_node = 0; self.first_node < self.grower->node_count; self.first_node++) {
        const pgw_open_node *node = &self.grower->nodes[self.first_node];

        if (self.first_node > 0 && node->output == node[-1].output)
            continue;
#pragma omp parallel num_threads(pgw_whole_team(config))
        {
#pragma omp for schedule(dynamic)
            for (uint32_t page = 0; page < pages; page++) {
                if (self.first_node == 0)
                    pgw_prepare_page(self.store, page);
                write_keys(&self, page);
            }
#pragma omp for schedule(dynamic) nowait
            for (uint32_t begin = 0; begin < config->info->features; begin += TASK_FEATURES)
                for (uint32_t page = 0; page < pages; page++)
                    add_terms(&self, page, begin, begin + TASK_FEATURES);
        }
    }
    return PGW_OK;
}

/* Shortlists the features whose bound is at least `least` for some node that may use them. */
static void list_features(const screening *self, uint64_t least)
{
    const pgw_grower *grower = self->grower;

    for (uint32_t feature = 0; feature < grower->config->info->features; feature++) {
        const uint64_t *bounds = self->bounds + (size_t)feature * grower->node_count;
        bool listed = false;

        for (uint32_t i = 0; !listed && i < grower->node_count; i++)
            listed = bounds[i] >= least && pgw_node_may_use(grower, &grower->nodes[i], feature);
        self->screen->shortlist[feature] = listed;
    }
}

static pgw_status list_contenders(void *context, pgw_error *error)
{
    pgw_screen *screen = context;
    screening self = lay_out(screen);
    const pgw_config *config = self.store->config;
    double start = pgw_seconds();

    /* The ranks' bounds come to 1 only if some rank has its share. The others stay short of it. */
    if (screen->exchange) {
        list_features(&self, howmany(BOUND_ONE, pgw_rank_count(config->engine)));
        PGW_TRY(pgw_exchange_bounds(screen->exchange, screen->shortlist, self.bounds, error));
    }
    list_features(&self, BOUND_ONE);
    screen->listed_slots = 0;
    for (uint32_t feature = 0; feature < config->info->features; feature++)
        if (screen->shortlist[feature] || screen->common[feature])
            screen->listed_slots += slots_of(config->info->cuts, feature);
    if (screen->listed_slots > config->slots / 2)
        screen->next_rounds[self.grower->nodes->depth] = self.store->round + 1 + RESTING_ROUNDS;
    screen->backend->scan->report->histogram_seconds += pgw_seconds() - start;
    return PGW_OK;
}

pgw_status pgw_shortlist_rare(pgw_screen *self, pgw_error *error)
{
    screening all = lay_out(self);
    const pgw_grower *grower = all.grower;
    uint32_t features = grower->config->info->features;
    pgw_row_scan_task task = {0,
                              features,
                              self->shortlist,
                              .each_window = screen_window,
                              .finish = list_contenders,
                              .context = self};

    memset(all.bounds, 0, (size_t)features * grower->node_count * sizeof *all.bounds);
    for (uint32_t feature = 0; feature < features; feature++)
        self->shortlist[feature] = !self->common[feature];
    for (uint32_t i = 0; i < grower->node_count; i++)
        all.nodes[i] = coefficients_of(&grower->rules, &grower->nodes[i]);
    PGW_TRY(pgw_row_store_set_targets(all.store, grower->nodes, grower->node_count, error));
    return pgw_row_scan_begin(self->backend->scan, &task, error);
}
