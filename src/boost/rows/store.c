#include "rows/store.h"

#include "common/parallel.h"
#include "rows/row_math.h"

pgw_status pgw_row_store_open(pgw_row_store *self, pgw_grower *grower, const pgw_sharing *sharing,
                              pgw_error *error)
{
    const pgw_config *config = grower->config;

    const pgw_row_kernels *kernels = PGW_OF_ISA(pgw_rows_, config->isa);

    *self = (pgw_row_store){
        .config = config,
        .grower = grower,
        .kernels = kernels,
        .stored = {config, .kernels = kernels},
        .sampler = {config, kernels, &self->scales.loss, .copies = pgw_keeps_sample(config)},
        .smoother = {config},
        .scales = {config, .loss = config->loss},
        .first_round = config->init_rounds,
    };
    self->scales.loss.smoothing = self->smoother.outputs;
    PGW_TRY(pgw_row_set_open(&self->set, config, sharing, config->dataset,
                             !self->sampler.copies || pgw_is_on_device(config), error));
    if (!config->loss.stored)
        return PGW_OK;
    return pgw_state_create(config->dataset, pgw_gradient_row_bytes(config), &self->set.gradients,
                            error);
}

static uint64_t pending_max(const pgw_config *config)
{
    return (uint64_t)pgw_rounds_between_draws(config) * config->round_trees;
}

static size_t numbers_per_thread(const pgw_config *config)
{
    uint32_t rows = config->info->page_rows_max;

    for (uint32_t set = 0; set < config->valid_count; set++)
        rows = MAX(rows, pgw_valid_info(config, set)->page_rows_max);
    return pgw_padded(rows);
}

void pgw_row_store_reserve(pgw_row_store *self, pgw_fixed_memory *memory)
{
    const pgw_config *config = self->config;

    pgw_reserve(memory, &self->ranges, config->loss.outputs, sizeof *self->ranges);
    pgw_reserve(memory, &self->targets, config->round_trees, sizeof *self->targets);
    pgw_reserve(memory, &self->pending, pending_max(config), sizeof *self->pending);
    if (!pgw_is_on_device(config))
        pgw_reserve(memory, &self->numbers, config->threads * numbers_per_thread(config),
                    sizeof(uint32_t));
    pgw_stored_reserve(&self->stored, memory);
}

void pgw_row_store_close(pgw_row_store *self)
{
    pgw_row_set_close(&self->set);
    pgw_row_set_close(&self->table);
    pgw_stored_close(&self->stored);
    for (uint64_t i = 0; self->pending && i < pending_max(self->config); i++)
        pgw_routes_clear(&self->pending[i]);
    pgw_free(self->pending);
    for (uint32_t i = 0; self->targets && i < self->config->round_trees; i++)
        pgw_free(self->targets[i]);
    pgw_free(self->targets);
    pgw_free(self->ranges);
    pgw_free(self->node_scratch);
    pgw_free(self->numbers);
}

pgw_status pgw_row_store_drop_nodes(pgw_row_store *self, uint64_t bytes, pgw_error *error)
{
    pgw_state_close(self->set.nodes);
    self->set.nodes = NULL;
    return pgw_alloc(self->config->engine, &self->node_scratch, bytes, 1, "training", error);
}

void pgw_row_store_copy_samples(pgw_row_store *self)
{
    pgw_state_close(self->set.nodes);
    self->set.nodes = NULL;
    self->sampler.copies = true;
}

pgw_status pgw_row_store_enter_sample(pgw_row_store *self, pgw_sample_writer *writer,
                                      pgw_error *error)
{
    const pgw_config *config = self->config;

    self->table = self->set;
    self->pending_count = 0;
    self->sampler.state = PGW_SAMPLE_COPIED;
    PGW_TRY(pgw_row_set_open_copy(&self->set, &self->table, writer, true, error));
    if (pgw_samples_by_gradient(config))
        PGW_TRY(pgw_state_create(self->set.copy, sizeof(float), &self->set.weights, error));
    if (!pgw_keeps_sample(config))
        return PGW_OK;
    /* So that the table's pages make room before any that the rounds do walk. */
    return pgw_iter_restart(self->table.iter, &(pgw_iter_options){.kind = PGW_KIND_METADATA},
                            error);
}

/* Whether this round's passes find their rows at the root. */
static bool forgets_nodes(const pgw_row_store *self)
{
    return !self->set.nodes;
}

void pgw_row_store_begin_round(pgw_row_store *self, uint32_t round)
{
    bool in_sample = self->sampler.state == PGW_SAMPLE_COPIED;

    self->round = round;
    self->owed = PGW_OWES_UPDATE;
    memset(self->stored.largest, 0, sizeof self->stored.largest);
    pgw_smoother_reset(&self->smoother);
    if (in_sample && pgw_round_of_draw(self->config, round) < round)
        return;
    if (in_sample) {
        pgw_row_set_close(&self->set);
        self->set = self->table;
        self->table = (pgw_row_set){0};
    }
    pgw_sampler_reset(&self->sampler, round);
}

pgw_status pgw_row_store_route(pgw_row_store *self, pgw_error *error)
{
    PGW_TRY(pgw_grower_route(self->grower, error));
    if (forgets_nodes(self))
        pgw_grower_rewind(self->grower);
    for (uint32_t i = 0; i < self->config->round_trees; i++)
        if (self->grower->trees[i].routes.first < self->grower->trees[i].routes.count)
            self->owed = PGW_OWES_SPLITS;
    return PGW_OK;
}

void pgw_row_store_end_pass(pgw_row_store *self)
{
    if (self->owed != PGW_OWES_SPLITS || !forgets_nodes(self))
        self->owed = PGW_OWES_NOTHING;
}

pgw_status pgw_row_store_extend_bounds(pgw_row_store *self, pgw_error *error)
{
    for (uint32_t tree = 0; tree < self->config->round_trees; tree++) {
        const pgw_routes *routes = &self->grower->trees[tree].routes;
        float largest = 0;

        for (uint32_t node = 0; node < routes->count; node++)
            largest = fmaxf(largest, fabsf(routes->values[node]));
        PGW_TRY(pgw_extend_margin_bound(&self->ranges[pgw_output_of(self->config, tree)], largest,
                                        error));
    }
    return PGW_OK;
}

pgw_status pgw_row_store_end_round(pgw_row_store *self, pgw_error *error)
{
    bool keeps_trees = self->sampler.copies && pgw_rounds_between_draws(self->config) > 0;

    for (uint32_t i = 0; keeps_trees && i < self->config->round_trees; i++)
        PGW_TRY(pgw_builder_route(self->config->engine, &self->grower->trees[i].builder,
                                  &self->pending[self->pending_count++], error));
    return pgw_row_store_extend_bounds(self, error);
}

pgw_status pgw_row_store_set_targets(pgw_row_store *self, const pgw_open_node *nodes,
                                     uint32_t count, pgw_error *error)
{
    for (uint32_t tree = 0, i = 0; tree < self->config->round_trees; tree++) {
        uint32_t size = self->grower->trees[tree].builder.count;

        PGW_TRY(pgw_grow(self->config->engine, &self->targets[tree], size, sizeof(uint32_t),
                         "the trees of a round", error));
        memset(self->targets[tree], 0xff, size * sizeof(uint32_t));
        for (uint32_t target = 0; i < count && nodes[i].tree == tree; i++)
            if (!nodes[i].derived)
                self->targets[tree][nodes[i].number] = target++;
    }
    return PGW_OK;
}

uint32_t *pgw_thread_numbers(const pgw_row_store *self, uint32_t thread)
{
    return self->numbers + thread * numbers_per_thread(self->config);
}

float *pgw_page_scratch(const pgw_row_store *self, uint32_t page)
{
    float *scratch = self->set.sharing->row_scratch;

    for (uint32_t i = 0; i < page; i++)
        scratch += self->set.window.pages[i]->rows;
    return scratch;
}

static uint8_t *nodes_of(const pgw_row_store *self, const pgw_rows *rows, uint32_t tree)
{
    return rows->nodes + tree * rows->stride * self->config->node_bytes;
}

static uint8_t *nodes_at_root(const pgw_row_store *self, uint32_t page)
{
    uint64_t row_bytes = (uint64_t)self->config->round_trees * self->config->node_bytes;
    uint8_t *nodes = self->node_scratch;

    for (uint32_t i = 0; i < page; i++)
        nodes += pgw_padded(self->set.window.pages[i]->rows) * row_bytes;
    return memset(nodes, 0, pgw_padded(self->set.window.pages[page]->rows) * row_bytes);
}

pgw_rows pgw_rows_of_page(const pgw_row_store *self, const pgw_page *page)
{
    size_t stride = pgw_padded(page->rows);
    float *gradients = page->states[PGW_STATE_GRADIENTS];

    /* The caller's own gradients have their weights in them. */
    return (pgw_rows){page,
                      stride,
                      page->labels,
                      self->config->options.gradients ? NULL : page->weights,
                      .margins = page->states[PGW_STATE_MARGINS],
                      .nodes = page->states[PGW_STATE_NODES],
                      .gradients = gradients,
                      .hessians =
                          gradients ? gradients + self->config->loss.outputs * stride : NULL};
}

/* Its base margins, if the pass has asked for them and it has any, or else the outputs' own. */
static void start_margins(const pgw_row_store *self, const pgw_page *page)
{
    size_t outputs = self->config->loss.outputs;
    float *margins = page->states[PGW_STATE_MARGINS];

    for (size_t output = 0; output < outputs; output++, margins += pgw_padded(page->rows))
        for (size_t row = 0; row < page->rows; row++)
            margins[row] = page->base_margins ? page->base_margins[row * outputs + output]
                                              : self->ranges[output].base;
}

/* Takes rows from `nodes` to the leaves of one tree, and adds those to their margins. */
static void add_tree(const pgw_row_store *self, const pgw_page *page, const pgw_routes *routes,
                     uint32_t first, void *nodes, float *margins)
{
    pgw_partition(page, routes->splits, first, routes->count, nodes, self->config->node_bytes);
    self->kernels->add_leaves(nodes, self->config->node_bytes, page->rows, routes->values,
                              routes->count, margins);
}

static void add_whole_tree(const pgw_row_store *self, const pgw_page *page, uint32_t tree,
                           const pgw_routes *routes, uint32_t thread)
{
    void *nodes = pgw_thread_numbers(self, thread);
    size_t stride = pgw_padded(page->rows);

    memset(nodes, 0, stride * self->config->node_bytes);
    add_tree(self, page, routes, 0, nodes,
             (float *)page->states[PGW_STATE_MARGINS] + pgw_output_of(self->config, tree) * stride);
}

void pgw_add_trees(const pgw_row_store *self, const pgw_page *page, bool first, uint32_t thread)
{
    if (first)
        start_margins(self, page);
    for (uint32_t tree = 0; tree < self->config->round_trees; tree++)
        add_whole_tree(self, page, tree, &self->grower->trees[tree].routes, thread);
}

void pgw_catch_up(const pgw_row_store *self, const pgw_page *page, uint32_t thread)
{
    if (self->round == 0)
        start_margins(self, page);
    for (uint32_t i = 0; i < self->pending_count; i++)
        add_whole_tree(self, page, i % self->config->round_trees, &self->pending[i], thread);
}

static void update_margins(const pgw_row_store *self, const pgw_rows *rows)
{
    if (self->round == 0)
        start_margins(self, rows->page);
    for (uint32_t i = 0; pgw_leaves_are_owed(self) && i < self->config->round_trees; i++) {
        const pgw_routes *routes = &self->grower->trees[i].routes;
        uint8_t *nodes = nodes_of(self, rows, i);

        add_tree(self, rows->page, routes, routes->first, nodes,
                 rows->margins + pgw_output_of(self->config, i) * rows->stride);
        memset(nodes, 0, rows->stride * self->config->node_bytes);
    }
}

static pgw_status make_page_gradients(void *context, uint64_t page, uint32_t thread,
                                      pgw_error *error)
{
    pgw_row_store *self = context;
    pgw_rows rows = pgw_rows_of_page(self, self->set.window.pages[page]);

    (void)error;
    if (self->owed == PGW_OWES_UPDATE && pgw_is_drawing(self)) {
        pgw_catch_up(self, rows.page, thread);
    } else if (self->owed == PGW_OWES_UPDATE) {
        if (forgets_nodes(self))
            rows.nodes = nodes_at_root(self, (uint32_t)page);
        update_margins(self, &rows);
    }
    if (!self->config->options.gradients)
        pgw_stored_make(&self->stored, &rows, self->round, thread);
    return PGW_OK;
}

pgw_status pgw_row_store_make_gradients(pgw_row_store *self, pgw_error *error)
{
    const pgw_config *config = self->config;
    const pgw_window *window = &self->set.window;

    PGW_TRY(pgw_parallel(config->engine, config->threads, window->count, make_page_gradients, self,
                         error));
    for (uint32_t i = 0; config->options.gradients && i < window->count; i++) {
        pgw_rows rows = pgw_rows_of_page(self, window->pages[i]);

        PGW_TRY(pgw_stored_ask_caller(&self->stored, &rows, self->round, error));
    }
    return PGW_OK;
}

const pgw_rows *pgw_prepare_page(pgw_row_store *self, uint32_t page)
{
    const pgw_config *config = self->config;
    const pgw_page *bins = self->set.window.pages[page];
    pgw_rows *rows = &self->rows[page];

    *rows = pgw_rows_of_page(self, bins);
    if (forgets_nodes(self))
        rows->nodes = nodes_at_root(self, page);
    /* Where gradients are stored, making them has done this. */
    if (self->owed == PGW_OWES_UPDATE && !config->loss.stored)
        update_margins(self, rows);
    for (uint32_t i = 0; self->owed == PGW_OWES_SPLITS && i < config->round_trees; i++) {
        const pgw_routes *routes = &self->grower->trees[i].routes;

        if (routes->first < routes->count)
            pgw_partition(bins, routes->splits, routes->first, routes->count,
                          nodes_of(self, rows, i), config->node_bytes);
    }
    if (config->loss.normalized) {
        rows->peaks = pgw_page_scratch(self, page) + self->window_rows;
        rows->sums = rows->peaks + self->window_rows;
        self->kernels->normalize(rows, config->loss.outputs);
    }

    float *sample = bins->states[PGW_STATE_WEIGHTS];

    if (self->sampler.state == PGW_SAMPLE_DRAWN) {
        sample = pgw_page_scratch(self, page);
        pgw_sampler_weigh(&self->sampler, rows, sample);
    }
    rows->thinned = sample;
    rows->weights = sample ? sample : rows->weights;
    return rows;
}

void pgw_target_rows(const pgw_row_store *self, uint32_t page, uint32_t tree, uint32_t *targets)
{
    const pgw_rows *rows = &self->rows[page];

    self->kernels->look_up(nodes_of(self, rows, tree), self->config->node_bytes, rows->page->rows,
                           self->targets[tree], self->grower->trees[tree].builder.count,
                           rows->thinned ? rows->weights : NULL, targets);

    const uint8_t *selected = rows->page->selected;

    for (uint32_t row = 0, count = selected ? rows->page->rows : 0; row < count; row++)
        targets[row] |= selected[row] ? 0 : PGW_NONE;

    pgw_chances chances = pgw_tree_chances(self->config, self->round, tree);

    for (uint32_t row = 0, count = chances.share < 1 ? rows->page->rows : 0; row < count; row++)
        targets[row] |= tree_skips_row(chances, rows->page->base_row + row) ? PGW_NONE : 0;
}
