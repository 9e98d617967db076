/*
 * Gathering small nodes, to finish them in memory. One pass measures every bud, and each further
 * pass fills the arena with as many as it holds. The passes therefore follow the size of the data
 * over that of the arena, however deep the trees and however many their nodes.
 */
#include "backend/cpu/subtree.h"

static const char what[] = "gathering small nodes";

typedef struct tally {
    uint64_t rows;
    uint64_t cells;
} tally;

typedef struct pgw_gatherer {
    pgw_trainer *trainer;
    pgw_gathered *nodes; /* for each bud */
    tally *tallies;      /* for each thread and bud, within one page */
    uint32_t
        *row_words; /* for each thread: a page's targets, and its rows' numbers in their nodes */
    uint32_t begin; /* the buds of the pass at hand */
    uint32_t end;
    bool filling; /* rather than measuring */

    uint8_t *scratch;       /* at the back of the arena */
    uint64_t scratch_bytes; /* for each worker */
    uint32_t workers;
} gatherer;

/* One tree's rows in one page. Targets are the numbers of buds. */
typedef struct harvest {
    const gatherer *all;
    const pgw_rows *rows;
    uint32_t output;
    tally *tallies;
    uint32_t *targets;
    uint32_t *places;  /* by row */
    uint32_t *numbers; /* of the rows that have a target */
    uint32_t count;
} harvest;

static bool is_used(const harvest *self, uint32_t feature)
{
    const bool *features = self->all->trainer->growers[self->output].features;

    return !features || features[feature];
}

/* A coded column gives every row a cell, missing or not, so that this need not read the codes. */
static void tally_page(const harvest *self)
{
    uint32_t coded = 0;
    pgw_column column;

    for (uint32_t at = 0; (at = pgw_page_next_column(self->rows->page, at, &column)) != PGW_NONE;
         at++) {
        if (!is_used(self, at))
            continue;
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

static void fill_pairs(const harvest *self)
{
    const pgw_trainer *trainer = self->all->trainer;
    pgw_pair pairs[PGW_GRADIENT_ROWS];

    for (uint32_t done = 0; done < self->count; done += PGW_GRADIENT_ROWS) {
        uint32_t count = MIN(self->count - done, PGW_GRADIENT_ROWS);

        trainer->kernels->pairs(&trainer->loss, self->rows, self->output, self->numbers + done,
                                count, pairs);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t row = self->numbers[done + i];

            self->places[row] = (uint32_t)self->tallies[self->targets[row]].rows++;
            self->all->nodes[self->targets[row]].pairs[self->places[row]] = pairs[i];
        }
    }
}

static inline void add_cell(const harvest *self, uint32_t row, uint32_t slot)
{
    uint32_t target = self->targets[row];

    self->all->nodes[target].cells[self->tallies[target].cells++] =
        (pgw_cell){slot, self->places[row]};
}

static void fill_cells(harvest self)
{
    const pgw_cuts *cuts = self.all->trainer->info->cuts;
    pgw_column next;

    for (uint32_t at = 0; (at = pgw_page_next_column(self.rows->page, at, &next)) != PGW_NONE;
         at++) {
        const pgw_column column = next;
        uint32_t first_slot = (uint32_t)pgw_first_slot(cuts, at);
        uint32_t bins = cuts->offsets[at + 1] - cuts->offsets[at];

        if (!is_used(&self, at))
            continue;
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

static void harvest_tree(harvest *self, uint32_t begin, uint32_t end)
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
    for (uint32_t bud = begin; bud < end; bud++) {
        pgw_gathered *node = &self->all->nodes[bud];
        tally *here = &self->tallies[bud];

        if (here->rows)
            *here = (tally){__atomic_fetch_add(&node->row_count, here->rows, __ATOMIC_RELAXED),
                            __atomic_fetch_add(&node->cell_count, here->cells, __ATOMIC_RELAXED)};
    }
    if (self->all->filling) {
        fill_pairs(self);
        fill_cells(*self);
    }
}

static pgw_status harvest_page(void *context, uint64_t page, uint32_t thread, pgw_error *error)
{
    pgw_trainer *trainer = context;
    const gatherer *all = trainer->gatherer;
    size_t page_rows = trainer->info->page_rows_max;
    harvest self = {
        .all = all,
        .rows = &trainer->rows[page],
        .tallies = all->tallies + (size_t)thread * trainer->bud_count,
        .targets = all->row_words + 2 * page_rows * thread,
        .places = all->row_words + 2 * page_rows * thread + page_rows,
        .numbers = trainer->workspaces[thread].numbers,
    };

    (void)error;
    pgw_prepare_page(trainer, (uint32_t)page);
    for (uint32_t begin = all->begin, end; begin < all->end; begin = end) {
        self.output = trainer->buds[begin].output;
        for (end = begin; end < all->end && trainer->buds[end].output == self.output;)
            end++;
        pgw_target_rows(trainer, (uint32_t)page, self.output, self.targets);
        harvest_tree(&self, begin, end);
    }
    return PGW_OK;
}

/* Measures all the buds of the pass, or fills those that have memory. */
static pgw_status await_pass(gatherer *self, pgw_training_step *then, pgw_error *error)
{
    pgw_trainer *trainer = self->trainer;

    PGW_TRY(pgw_clear_targets(trainer, error));
    for (uint32_t i = self->begin; i < self->end; i++) {
        if (self->filling && !self->nodes[i].pairs)
            continue;
        trainer->growers[trainer->buds[i].output].targets[trainer->buds[i].node] = i;
        self->nodes[i].row_count = self->nodes[i].cell_count = 0;
    }
    return pgw_await_pages(trainer, trainer->info->features, harvest_page, then, error);
}

/* It takes no more than its scratch does, so it fits beside the scratch of two workers. */
static bool is_small(const gatherer *self, const pgw_gathered *node)
{
    uint64_t arena_bytes = self->trainer->arena_slots * sizeof(pgw_pair);

    return node->cell_count < UINT32_MAX && node->row_count < UINT32_MAX &&
           pgw_subtree_scratch_bytes(node) <= arena_bytes / 4;
}

static void set_scratch_aside(gatherer *self)
{
    const pgw_trainer *trainer = self->trainer;
    uint64_t arena_bytes = trainer->arena_slots * sizeof(pgw_pair);

    self->scratch_bytes = 64;
    for (uint32_t i = 0; i < trainer->bud_count; i++)
        if (is_small(self, &self->nodes[i]))
            self->scratch_bytes =
                MAX(self->scratch_bytes, pgw_subtree_scratch_bytes(&self->nodes[i]));
    self->workers = (uint32_t)MIN(trainer->threads, arena_bytes / 2 / self->scratch_bytes);
    self->scratch = (uint8_t *)trainer->arena + arena_bytes - self->workers * self->scratch_bytes;
}

/* Gives memory to the next small buds. Returns false if there are none. */
static bool next_batch(gatherer *self)
{
    pgw_pair *free_memory = self->trainer->arena;

    for (self->begin = self->end; self->end < self->trainer->bud_count; self->end++) {
        pgw_gathered *node = &self->nodes[self->end];
        uint64_t slots = node->row_count + node->cell_count / 2 + 1;

        if (!is_small(self, node))
            continue;
        if (slots > (uint64_t)((pgw_pair *)self->scratch - free_memory))
            break;
        node->pairs = free_memory;
        node->cells = (pgw_cell *)(free_memory + node->row_count);
        free_memory += slots;
    }
    return free_memory != self->trainer->arena;
}

static pgw_status finish_bud(void *context, uint64_t item, uint32_t thread, pgw_error *error)
{
    const gatherer *self = context;
    pgw_trainer *trainer = self->trainer;
    pgw_bud *bud = &trainer->buds[self->begin + item];

    if (!self->nodes[self->begin + item].pairs)
        return PGW_OK;
    /* Thread 0 is the caller's, and a batch may take longer than anyone waits for Ctrl-C. */
    if (thread == 0)
        PGW_TRY(pgw_training_progress(trainer, error));
    bud->splittable = false;
    return pgw_grow_subtree(trainer, bud, &self->nodes[self->begin + item],
                            self->scratch + thread * self->scratch_bytes, thread, error);
}

static pgw_training_step finish_batch;

static pgw_status gather_batch(pgw_trainer *trainer, pgw_error *error)
{
    if (next_batch(trainer->gatherer))
        return await_pass(trainer->gatherer, finish_batch, error);
    pgw_forget_histograms(trainer); /* and with them the buds that are now finished */
    pgw_close_gatherer(trainer);
    trainer->step = pgw_search_level;
    return PGW_OK;
}

static pgw_status finish_batch(pgw_trainer *trainer, pgw_error *error)
{
    gatherer *self = trainer->gatherer;
    double start = pgw_seconds();
    uint64_t trace_start = pgw_trace_now(trainer->engine);

    PGW_TRY(pgw_parallel(trainer->engine, self->workers, self->end - self->begin, finish_bud, self,
                         error));
    pgw_trace_span(trainer->engine, "finish small nodes", -1, trace_start);
    trainer->round.split_seconds += pgw_seconds() - start;
    return gather_batch(trainer, error);
}

static pgw_status begin_filling(pgw_trainer *trainer, pgw_error *error)
{
    gatherer *self = trainer->gatherer;

    set_scratch_aside(self);
    self->filling = true;
    self->end = 0;
    return gather_batch(trainer, error);
}

pgw_status pgw_finish_small_buds(pgw_trainer *trainer, pgw_error *error)
{
    pgw_engine *engine = trainer->engine;

    pgw_forget_histograms(trainer);
    PGW_TRY(pgw_alloc(engine, &trainer->gatherer, 1, sizeof(gatherer), what, error));

    gatherer *self = trainer->gatherer;

    *self = (gatherer){.trainer = trainer, .end = trainer->bud_count};
    PGW_TRY(pgw_alloc(engine, &self->nodes, trainer->bud_count, sizeof(pgw_gathered), what, error));
    PGW_TRY(pgw_alloc(engine, &self->tallies, trainer->bud_count, trainer->threads * sizeof(tally),
                      what, error));
    PGW_TRY(pgw_alloc(engine, &self->row_words, trainer->info->page_rows_max,
                      trainer->threads * 2 * sizeof(uint32_t), what, error));
    return await_pass(self, begin_filling, error);
}

void pgw_close_gatherer(pgw_trainer *trainer)
{
    gatherer *self = trainer->gatherer;

    if (!self)
        return;
    pgw_free(self->nodes);
    pgw_free(self->tallies);
    pgw_free(self->row_words);
    pgw_free(self);
    trainer->gatherer = NULL;
}
