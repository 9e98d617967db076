#include "backend/cpu/small_nodes.h"

#include <pagewood/trace.h>

#include <stdlib.h>

static const char what[] = "gathering small nodes";

typedef struct pgw_node_size {
    uint64_t rows;
    uint64_t cells;
} tally;

/* One tree's rows in one page. Targets are the numbers of nodes. */
typedef struct page_part {
    const pgw_gatherer *all;
    uint32_t page;
    const pgw_rows *rows;
    uint32_t tree;
    tally *tallies;
    uint32_t *targets;
    uint32_t *places;  /* by row */
    uint32_t *numbers; /* of the rows that have a target */
    uint32_t count;
} page_part;

static bool is_used(const page_part *self, uint32_t feature)
{
    return pgw_tree_has_feature(&self->all->backend->grower->trees[self->tree].columns, feature);
}

static int compare_features(const void *feature, const void *coded)
{
    return (int)*(const uint32_t *)feature - (int)((const pgw_coded_feature *)coded)->feature;
}

/* From the short list, since in a wide table the facts of a feature are in no cache. */
static bool is_coded(const pgw_gatherer *all, uint32_t feature)
{
    return bsearch(&feature, all->coded, all->backend->config->coded_features, sizeof *all->coded,
                   compare_features);
}

/* Describes the page's first feature from `at` on whose values become cells; or gives PGW_NONE. */
static uint32_t next_listed(const page_part *self, uint32_t at, pgw_column *column)
{
    const pgw_config *config = self->all->backend->config;

    if (config->listed_entries == 0)
        return PGW_NONE;
    while ((at = pgw_page_next_column(self->rows->page, at, column)) != PGW_NONE &&
           (!is_used(self, at) || is_coded(self->all, at)))
        at++;
    return at;
}

/* A page's codes give every row a cell, missing or not, so that this need not read the codes. */
static void tally_page(const page_part *self)
{
    uint32_t coded = 0;
    pgw_column column;

    for (uint32_t at = 0; (at = next_listed(self, at, &column)) != PGW_NONE; at++) {
        coded += column.codes != NULL;
        for (uint32_t i = 0; i < column.entry_count; i++) {
            uint32_t target = self->targets[pgw_column_entry(&column, i).row];

            if (target != PGW_NONE)
                self->tallies[target].cells++;
        }
    }
    for (uint32_t i = 0; i < self->count; i++) {
        self->tallies[self->targets[self->numbers[i]]].rows++;
        self->tallies[self->targets[self->numbers[i]]].cells += coded;
    }
}

static void fill_pairs(const page_part *self)
{
    pgw_pair pairs[PGW_GRADIENT_ROWS];

    for (uint32_t done = 0; done < self->count; done += PGW_GRADIENT_ROWS) {
        uint32_t count = MIN(self->count - done, PGW_GRADIENT_ROWS);

        pgw_pairs_of_rows(self->all->backend->store, self->page, self->tree, self->numbers + done,
                          count, pairs);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t row = self->numbers[done + i];

            self->places[row] = (uint32_t)self->tallies[self->targets[row]].rows++;
            self->all->gathered[self->targets[row]].pairs[self->places[row]] = pairs[i];
        }
    }
}

static inline void add_cell(const page_part *self, uint32_t row, uint32_t slot)
{
    uint32_t target = self->targets[row];

    self->all->gathered[target].cells[self->tallies[target].cells++] =
        (pgw_node_cell){slot, self->places[row]};
}

static void fill_cells(page_part self)
{
    const pgw_cuts *cuts = self.all->backend->config->info->cuts;
    pgw_column next;

    for (uint32_t at = 0; (at = next_listed(&self, at, &next)) != PGW_NONE; at++) {
        const pgw_column column = next;
        uint32_t first_slot = (uint32_t)pgw_first_slot(cuts, at);
        uint32_t bins = cuts->offsets[at + 1] - cuts->offsets[at];

        for (uint32_t i = 0; column.codes && i < self.count; i++) {
            uint32_t code = pgw_column_code(&column, self.numbers[i]);

            add_cell(&self, self.numbers[i], first_slot + (code == column.null_code ? bins : code));
        }
        for (uint32_t i = 0; i < column.entry_count; i++) {
            pgw_entry entry = pgw_column_entry(&column, i);

            if (self.targets[entry.row] != PGW_NONE)
                add_cell(&self, entry.row, first_slot + entry.bin);
        }
    }
}

/* `offset` is the code bytes of the columns before this one. */
static inline void put_code(const page_part *self, const pgw_gathered *nodes, size_t offset,
                            uint32_t code_bytes, uint32_t row, uint32_t code)
{
    const pgw_gathered *node = &nodes[self->targets[row]];
    uint8_t *codes = node->codes + offset * node->column_rows;

    if (code_bytes == 1)
        codes[self->places[row]] = (uint8_t)code;
    else
        ((uint16_t *)codes)[self->places[row]] = (uint16_t)code;
}

static void fill_codes(page_part self)
{
    const pgw_config *config = self.all->backend->config;
    const uint32_t *first_bins = config->info->cuts->offsets;
    const pgw_gathered *nodes = self.all->gathered;
    size_t offset = 0;
    pgw_column next;

    for (uint32_t at = 0; at < config->coded_features; at++) {
        const pgw_coded_feature coded = self.all->coded[at];
        uint32_t missing = first_bins[coded.feature + 1] - first_bins[coded.feature];

        if (!is_used(&self, coded.feature))
            continue;
        pgw_page_column(self.rows->page, coded.feature, &next);

        const pgw_column column = next;

        for (uint32_t i = 0; i < self.count; i++) {
            uint32_t row = self.numbers[i];
            uint32_t code = column.codes ? pgw_column_code(&column, row) : column.null_code;

            put_code(&self, nodes, offset, coded.code_bytes, row,
                     code == column.null_code ? missing : code);
        }
        for (uint32_t i = 0; i < column.entry_count; i++) {
            pgw_entry entry = pgw_column_entry(&column, i);

            if (self.targets[entry.row] != PGW_NONE)
                put_code(&self, nodes, offset, coded.code_bytes, entry.row, entry.bin);
        }
        offset += coded.code_bytes;
    }
}

static void gather_tree(page_part *self, uint32_t begin, uint32_t end)
{
    self->count = 0;
    for (uint32_t row = 0; row < self->rows->page->rows; row++) {
        self->numbers[self->count] = row;
        self->count += self->targets[row] != PGW_NONE;
    }
    if (self->count == 0)
        return;
    memset(self->tallies + begin, 0, (end - begin) * sizeof(tally));
    tally_page(self);

    /* Adding to a node's counts also claims that much of its memory: the tallies become cursors. */
    for (uint32_t i = begin; i < end; i++) {
        pgw_gathered *node = &self->all->gathered[i];
        tally *here = &self->tallies[i];

        if (here->rows)
            *here = (tally){__atomic_fetch_add(&node->row_count, here->rows, __ATOMIC_RELAXED),
                            __atomic_fetch_add(&node->cell_count, here->cells, __ATOMIC_RELAXED)};
    }
    if (self->all->filling) {
        fill_pairs(self);
        fill_cells(*self);
        fill_codes(*self);
    }
}

static pgw_status gather_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    const pgw_gatherer *all = context;
    const pgw_row_store *store = all->backend->store;
    const pgw_grower *grower = store->grower;
    size_t page_rows = store->config->info->page_rows_max;
    page_part self = {
        .all = all,
        .page = (uint32_t)page,
        .rows = &store->rows[page],
        .tallies = all->tallies + (size_t)thread * grower->node_count,
        .targets = all->row_words + 2 * page_rows * thread,
        .places = all->row_words + 2 * page_rows * thread + page_rows,
        .numbers = pgw_thread_numbers(store, thread),
    };

    (void)error;
    for (uint32_t begin = all->begin, end; begin < all->end; begin = end) {
        self.tree = grower->nodes[begin].tree;
        for (end = begin; end < all->end && grower->nodes[end].tree == self.tree;)
            end++;
        pgw_target_rows(store, self.page, self.tree, self.targets);
        gather_tree(&self, begin, end);
    }
    return PGW_OK;
}

/* Measures all the nodes of the pass, or fills those that have memory. */
static pgw_status begin_pass(pgw_gatherer *self, pgw_pass_step *finish, pgw_error *error)
{
    const pgw_backend *backend = self->backend;
    /* Codes are measured by their rows alone. */
    bool reads = self->filling || backend->config->listed_entries > 0;
    pgw_row_scan_task task = {.feature_end = reads ? backend->config->info->features : 0,
                              .again = reads,
                              .each_page = gather_page,
                              .finish = finish,
                              .context = self};

    PGW_TRY(pgw_row_store_set_targets(backend->store, NULL, 0, error));
    for (uint32_t i = self->begin; i < self->end; i++) {
        const pgw_open_node *node = &backend->grower->nodes[i];

        if (self->filling && !self->gathered[i].pairs)
            continue;
        backend->store->targets[node->tree][node->number] = i;
        self->gathered[i].row_count = self->gathered[i].cell_count = 0;
    }
    return pgw_row_scan_begin(backend->scan, &task, error);
}

/* What a node takes of the arena. */
static uint64_t slots_of(const pgw_gathered *node)
{
    return node->row_count + node->cell_count / 2 + 1 +
           howmany(node->column_rows * node->row_bytes, sizeof(pgw_pair));
}

/* It fits beside the scratch of two workers. */
static bool is_small(const pgw_gatherer *self, const pgw_gathered *node)
{
    uint64_t arena_slots = self->backend->arena_slots;

    return node->cell_count < UINT32_MAX && node->row_count < UINT32_MAX &&
           slots_of(node) <= arena_slots / 2 &&
           pgw_subtree_scratch_bytes(node) <= arena_slots * sizeof(pgw_pair) / 4;
}

/* Once the nodes' rows are counted. */
static void size_columns(pgw_gatherer *self)
{
    const pgw_grower *grower = self->backend->grower;
    uint32_t row_bytes = 0;

    for (uint32_t i = 0; i < grower->node_count; i++) {
        uint32_t tree = grower->nodes[i].tree;

        if (i == 0 || tree != grower->nodes[i - 1].tree) {
            row_bytes = 0;
            for (uint32_t at = 0; at < grower->config->coded_features; at++)
                if (pgw_tree_has_feature(&grower->trees[tree].columns, self->coded[at].feature))
                    row_bytes += self->coded[at].code_bytes;
        }
        self->gathered[i].row_bytes = row_bytes;
        self->gathered[i].column_rows = roundup(self->gathered[i].row_count, 2);
    }
}

static void set_scratch_aside(pgw_gatherer *self)
{
    const pgw_backend *backend = self->backend;
    uint64_t arena_bytes = backend->arena_slots * sizeof(pgw_pair);

    self->scratch_bytes = 64;
    for (uint32_t i = 0; i < backend->grower->node_count; i++)
        if (is_small(self, &self->gathered[i]))
            self->scratch_bytes =
                MAX(self->scratch_bytes, pgw_subtree_scratch_bytes(&self->gathered[i]));
    self->workers = (uint32_t)MIN(backend->config->threads, arena_bytes / 2 / self->scratch_bytes);
    self->scratch = (uint8_t *)backend->arena + arena_bytes - self->workers * self->scratch_bytes;
}

/* Gives memory to the next small nodes. Returns false if there are none. */
static bool next_batch(pgw_gatherer *self)
{
    pgw_pair *free_memory = self->backend->arena;

    for (self->begin = self->end; self->end < self->backend->grower->node_count; self->end++) {
        pgw_gathered *node = &self->gathered[self->end];
        uint64_t slots = slots_of(node);

        if (!is_small(self, node))
            continue;
        if (slots > (uint64_t)((pgw_pair *)self->scratch - free_memory))
            break;
        node->pairs = free_memory;
        node->cells = (pgw_node_cell *)(free_memory + node->row_count);
        node->codes = (uint8_t *)(node->cells + node->cell_count);
        free_memory += slots;
    }
    return free_memory != self->backend->arena;
}

static pgw_status finish_node(void *context, uint64_t item, uint32_t thread, pgw_error *error)
{
    const pgw_gatherer *self = context;
    pgw_grower *grower = self->backend->grower;
    pgw_open_node *node = &grower->nodes[self->begin + item];
    const pgw_gathered *gathered = &self->gathered[self->begin + item];

    if (!gathered->pairs)
        return PGW_OK;
    /* Thread 0 is the caller's, and a batch may take longer than anyone waits for Ctrl-C. */
    if (thread == 0)
        PGW_TRY(pgw_training_progress(grower->config, error));
    PGW_TRY(pgw_grow_subtree(grower, node, gathered, self->coded,
                             self->scratch + thread * self->scratch_bytes,
                             &self->searches[thread].search, error));
    node->splittable = false;
    return PGW_OK;
}

static pgw_pass_step finish_batch;

static pgw_status gather_batch(pgw_gatherer *self, pgw_error *error)
{
    if (next_batch(self))
        return begin_pass(self, finish_batch, error);
    pgw_grower_forget_histograms(self->backend->grower); /* and the nodes that are now finished */
    pgw_gatherer_clear(self);
    return PGW_OK;
}

static pgw_status finish_batch(void *context, pgw_error *error)
{
    pgw_gatherer *self = context;
    pgw_engine *engine = self->backend->config->engine;
    double start = pgw_seconds();
    uint64_t trace_start = pgw_trace_now(engine);

    PGW_TRY(pgw_parallel(engine, self->workers, self->end - self->begin, finish_node, self, error));
    pgw_trace_span(engine, "finish small nodes", -1, trace_start);
    self->backend->scan->report->split_seconds += pgw_seconds() - start;
    return gather_batch(self, error);
}

static pgw_status begin_filling(void *context, pgw_error *error)
{
    pgw_gatherer *self = context;

    size_columns(self);
    set_scratch_aside(self);
    self->filling = true;
    self->end = 0;
    return gather_batch(self, error);
}

pgw_status pgw_gatherer_begin(pgw_gatherer *self, pgw_backend *backend, pgw_thread_search *searches,
                              pgw_error *error)
{
    const pgw_config *config = backend->config;
    pgw_engine *engine = config->engine;

    pgw_grower_forget_histograms(backend->grower);

    uint32_t count = backend->grower->node_count;

    *self = (pgw_gatherer){backend, searches, .end = count};
    PGW_TRY(pgw_alloc(engine, &self->gathered, count, sizeof(pgw_gathered), what, error));
    PGW_TRY(pgw_alloc(engine, &self->tallies, count, config->threads * sizeof(tally), what, error));
    PGW_TRY(pgw_alloc(engine, &self->row_words, config->info->page_rows_max,
                      config->threads * 2 * sizeof(uint32_t), what, error));
    PGW_TRY(
        pgw_alloc(engine, &self->coded, config->coded_features, sizeof *self->coded, what, error));
    for (uint32_t feature = 0, at = 0; at < config->coded_features; feature++) {
        self->coded[at] = (pgw_coded_feature){feature, pgw_code_bytes(config->info, feature)};
        at += self->coded[at].code_bytes > 0;
    }
    return begin_pass(self, begin_filling, error);
}

void pgw_gatherer_clear(pgw_gatherer *self)
{
    pgw_free(self->coded);
    pgw_free(self->gathered);
    pgw_free(self->tallies);
    pgw_free(self->row_words);
    *self = (pgw_gatherer){0};
}
