#include "backend/cpu/gain_bounds.h"

#define TASK_FEATURES 2048
#define COLUMN_BATCH 64

/* A row's key is its term in fixed point, and below that its node's place among its tree's. */
#define NODE_BITS 8
#define NODE_MASK ((1U << NODE_BITS) - 1)
_Static_assert(PGW_BOUND_ONE <= UINT32_MAX >> NODE_BITS, "a term fits a key");

/* What a node's terms are made from, in the units of the fixed-point sums. */
typedef struct coefficients {
    double mean;     /* G / H */
    double per_lead; /* 1 / T */
    double per_hess; /* 1 / H */
} coefficients;

/* One tree's part of a screening pass. Its arrays lie in the arena. */
typedef struct screening {
    const bool *features;
    pgw_row_store *store;
    const pgw_grower *grower;
    uint32_t first_node;
    uint64_t *bounds;    /* for each feature and node */
    coefficients *nodes; /* for each node */
    uint32_t *keys;      /* for each row of the window */
    uint32_t *page_keys[PGW_WINDOW_PAGES_MAX];
} screening;

bool pgw_cpu_can_bound_gains(const pgw_backend *backend, uint64_t window_rows)
{
    uint64_t node_bytes = backend->config->info->features * sizeof(uint64_t) + sizeof(coefficients);

    uint32_t leaves = backend->config->leaves_max;

    return (backend->grower->nodes->depth <= NODE_BITS || (leaves && leaves <= 1U << NODE_BITS)) &&
           backend->grower->node_count * node_bytes + window_rows * sizeof(uint32_t) <=
               backend->arena_slots * sizeof(pgw_pair);
}

static coefficients coefficients_of(const pgw_split_rules *rules, const pgw_open_node *node)
{
    double grad = (double)node->total.grad;
    double hess = (double)node->total.hess;
    double score_unit = rules->grad_unit * rules->grad_unit / rules->hess_unit;

    if (hess <= 0)
        return (coefficients){0}; /* it has no split at all */

    double lead =
        pgw_score_to_beat(rules, node->limits.weights, node->total, &node->best) / score_unit -
        grad * grad / hess;

    return lead > 0 ? (coefficients){grad / hess, 1 / lead, 1 / hess}
                    : (coefficients){.per_hess = 1};
}

/* Rounded up. No term need be more than 1, as that alone keeps the row's features in. */
static uint32_t term_of(const coefficients *node, pgw_pair pair)
{
    if (pair.hess <= 0)
        return pair.grad ? PGW_BOUND_ONE : 0;

    double hess = (double)pair.hess;
    double excess = (double)pair.grad - hess * node->mean;
    double term = excess * excess / hess * node->per_lead + hess * node->per_hess;

    return term < 1 ? (uint32_t)(term * PGW_BOUND_ONE) + 1 : PGW_BOUND_ONE;
}

static void write_keys(const screening *self, uint32_t page)
{
    const pgw_rows *rows = &self->store->rows[page];
    uint32_t tree = self->grower->nodes[self->first_node].tree;
    uint32_t *keys = self->page_keys[page];
    uint32_t numbers[PGW_GRADIENT_ROWS];
    pgw_pair pairs[PGW_GRADIENT_ROWS];

    pgw_target_rows(self->store, page, tree, keys);
    for (uint32_t row = 0; row < rows->page->rows;) {
        uint32_t count = 0;

        for (; row < rows->page->rows && count < PGW_GRADIENT_ROWS; row++) {
            if (keys[row] == PGW_NONE)
                keys[row] = 0;
            else
                numbers[count++] = row;
        }
        if (count > 0)
            pgw_pairs_of_rows(self->store, page, tree, numbers, count, pairs);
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
            if (self->features[features[i]])
                add_column(columns[i], page->rows, self->page_keys[page_number],
                           self->bounds + (size_t)features[i] * self->grower->node_count +
                               self->first_node);
}

static screening lay_out(const pgw_backend *backend)
{
    size_t count = backend->grower->node_count;
    screening self = {backend->scan->task.shortlist, backend->store, backend->grower,
                      .bounds = pgw_gain_bounds(backend)};

    self.nodes = (coefficients *)(self.bounds + backend->config->info->features * count);
    self.keys = (uint32_t *)(self.nodes + count);
    return self;
}

static pgw_status screen_window(void *backend, pgw_error *error)
{
    screening self = lay_out(backend);
    const pgw_config *config = self.store->config;
    const pgw_window *window = &self.store->set.window;
    uint32_t pages = window->count;
    uint32_t *keys = self.keys;

    (void)error;
    for (uint32_t page = 0; page < pages; keys += window->pages[page++]->rows)
        self.page_keys[page] = keys;
    for (self.first_node = 0; self.first_node < self.grower->node_count; self.first_node++) {
        const pgw_open_node *node = &self.grower->nodes[self.first_node];

        if (self.first_node > 0 && node->tree == node[-1].tree)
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

pgw_status pgw_cpu_bound_gains(pgw_backend *backend, const bool *features, pgw_error *error)
{
    screening all = lay_out(backend);
    const pgw_grower *grower = backend->grower;
    uint32_t count = backend->config->info->features;
    pgw_row_scan_task task = {0, count, features, .each_window = screen_window, .context = backend};

    memset(all.bounds, 0, (size_t)count * grower->node_count * sizeof *all.bounds);
    for (uint32_t i = 0; i < grower->node_count; i++)
        all.nodes[i] = coefficients_of(&grower->rules, &grower->nodes[i]);
    return pgw_row_scan_begin(backend->scan, &task, error);
}
