/*
 * Spending the budget. Training takes its large memory once, before the first round, so a budget
 * that is too small is refused then. Whatever is left holds resident pages.
 *
 * A trainer joins a crew by taking what no budget changes. The rest is shared out among them all.
 */
#include "crew.h"

#include "lambdarank.h"

#include <pagewood/device.h>

#include <math.h>

/* Past this many to a tree, the histogram kernel spends its time on cache misses. */
#define BUDS_MAX 512
#define ARENA_SLOTS_MIN 16384
#define LEVEL_BYTES_MAX (8192 * MIB)
#define GATHERED_BYTES_MAX (512 * MIB)
#define KERNEL_SHARE 5        /* the kernel gets one part in this many of the spare */
#define SLACK_BYTES (MIB / 2) /* for what is small, or lives briefly */

static const char what[] = "training";

double pgw_round_entries(const pgw_trainer *trainer)
{
    const pgw_info *info = trainer->info;
    /* A view is taken to have its share of the table's. */
    double share = (double)info->rows / (double)info->table_rows * info->selected_feature_count /
                   info->features;

    return (double)info->entries * share * trainer->loss.outputs * trainer->options.subsample *
           trainer->options.colsample_bytree;
}

bool pgw_buds_are_small(const pgw_trainer *trainer, uint64_t buds, uint32_t levels)
{
    if (pgw_has_peers(trainer))
        return false;

    double slots = (double)buds * (double)trainer->slots;
    double arena = (double)trainer->arena_slots; /* 0 while it is being planned */
    /*
     * A slot of a histogram costs about as much as a value of a gathered node does on each level,
     * and gathering costs about four levels more. Below a million slots, either is too quick to
     * matter.
     */
    bool quicker = slots > 1e6 * trainer->loss.outputs &&
                   slots > pgw_round_entries(trainer) * (1 + 4.0 / levels);
    /* Two values take a slot of the arena, and half of it may go to scratch. */
    bool fewer_passes =
        arena > 0 && slots * MIN(levels, 2) > 2 * (pgw_round_entries(trainer) + 2 * arena);

    return quicker || fewer_passes ||
           (buds > (uint64_t)BUDS_MAX * trainer->loss.outputs && levels > 2);
}

/* Every node that is summed has a row, or a sibling that has. */
double pgw_most_buds(const pgw_trainer *trainer)
{
    return trainer->loss.outputs *
           fmin(ldexp(1, (int)trainer->options.max_depth - 1), (double)trainer->info->all_rows);
}

uint64_t pgw_level_bytes(const pgw_trainer *trainer)
{
    return (uint64_t)fmin(pgw_most_buds(trainer) * (double)trainer->slots * sizeof(pgw_pair),
                          LEVEL_BYTES_MAX);
}

pgw_status pgw_agree_on_arena(pgw_trainer *trainer, pgw_error *error)
{
    return pgw_agree_on(trainer->engine, PGW_REDUCE_MIN, &trainer->arena_slots, "the plan", error);
}

/* The arena that no level would find too small. */
static uint64_t arena_bytes_wanted(const pgw_trainer *trainer, bool *gathers)
{
    uint64_t buds = trainer->loss.outputs;

    *gathers = false;
    if (pgw_has_peers(trainer))
        return pgw_level_bytes(trainer);
    for (uint32_t depth = 1; depth < trainer->options.max_depth && !*gathers; depth++) {
        *gathers = pgw_buds_are_small(trainer, 2 * buds, trainer->options.max_depth - depth);
        buds *= *gathers ? 1 : 2;
    }

    /* Four times a node's own size, so that one with most of the rows still counts as small. */
    double gathered = 4 * (8 * pgw_round_entries(trainer) +
                           24.0 * (double)trainer->info->rows * trainer->loss.outputs);

    return MAX(buds * trainer->slots * sizeof(pgw_pair),
               *gathers ? (uint64_t)fmin(gathered, GATHERED_BYTES_MAX) : 0);
}

/* The memory of one page with all that travels with it. */
static uint64_t page_bytes(const pgw_info *info, pgw_kind kind, uint64_t state_row_bytes)
{
    return pgw_bytes_now(info->page_bytes_max, kind) + info->page_bytes_max[PGW_KIND_METADATA] +
           pgw_padded(info->page_rows_max) * state_row_bytes + 16384;
}

static uint32_t gradient_row_bytes(const pgw_trainer *trainer)
{
    return pgw_stores_gradients(trainer) ? trainer->loss.outputs * 2 * (uint32_t)sizeof(float) : 0;
}

static uint32_t state_row_bytes(const pgw_trainer *trainer)
{
    return trainer->loss.outputs * ((uint32_t)sizeof(float) + trainer->node_bytes) +
           gradient_row_bytes(trainer);
}

static bool is_on_device(const pgw_trainer *trainer)
{
    return trainer->kind == PGW_KIND_ELLPACK;
}

pgw_tree_bound pgw_bound_tree(const pgw_trainer *trainer, uint32_t depth)
{
    uint64_t rows = trainer->info->all_rows;
    uint64_t leaves = MIN(UINT64_C(1) << MIN(depth, trainer->options.max_depth), rows);

    return (pgw_tree_bound){
        leaves, MIN(leaves * trainer->rules.categories_max, rows * trainer->options.max_depth)};
}

/* The most that a round's trees can take, if they are no deeper than `depth`. */
static uint64_t tree_bytes(const pgw_trainer *trainer, uint32_t depth)
{
    pgw_tree_bound tree = pgw_bound_tree(trainer, depth);
    uint64_t grown = 2 * tree.leaves * PGW_NODE_BYTES + 3 * tree.categories * sizeof(uint32_t);
    uint64_t buds = MIN(tree.leaves / 2, pgw_has_peers(trainer) ? UINT64_MAX : 4 * BUDS_MAX);
    uint64_t bud_bytes = 4 * sizeof(pgw_bud) + trainer->rules.categories_max * sizeof(uint32_t);
    /* What the device has of them is put together here, in arrays that grow. */
    uint64_t parcels = is_on_device(trainer) ? 2 * pgw_device_tree_bytes(trainer, depth) : 0;

    return trainer->loss.outputs * (grown + grown / 8 + buds * bud_bytes) + parcels;
}

static uint64_t deep_tree_bytes(const pgw_trainer *trainer)
{
    return tree_bytes(trainer, PGW_DEPTH_MAX) - tree_bytes(trainer, PGW_SURE_DEPTH);
}

static void describe_features(pgw_trainer *trainer, bool *categorical)
{
    const pgw_cuts *cuts = trainer->info->cuts;

    for (uint32_t feature = 0; feature < cuts->features; feature++) {
        uint32_t bins = cuts->offsets[feature + 1] - cuts->offsets[feature];

        trainer->widest_slots = MAX(trainer->widest_slots, bins + 1);
        if (!pgw_schema_is_categorical(trainer->info->schema, feature))
            continue;
        if (categorical)
            categorical[feature] = true;
        trainer->rules.categories_max =
            MAX(trainer->rules.categories_max, MIN(bins, trainer->options.max_cat_threshold));
    }
    trainer->slots = pgw_first_slot(cuts, cuts->features);
}

/* Adds up what it is asked for, and takes it only if `taking`. */
typedef struct purse {
    pgw_engine *engine;
    bool taking;
    uint64_t bytes;
    pgw_status status;
    pgw_error *error;
} purse;

static void spend(purse *self, void *pointer, uint64_t count, uint64_t size)
{
    self->bytes += count * size + (count * size < 8192 ? 128 : 8192);
    if (self->taking && self->status == PGW_OK)
        self->status = pgw_alloc(self->engine, pointer, count, size, what, self->error);
}

/* The arrays whose size no budget changes. */
static void spend_on_fixed(pgw_trainer *trainer, purse *self)
{
    const pgw_train_options *options = &trainer->options;
    uint32_t features = trainer->info->features;
    uint64_t page_rows = trainer->info->page_rows_max;
    if (options->valid)
        page_rows = MAX(page_rows, pgw_dataset_info(options->valid)->page_rows_max);
    spend(self, &trainer->rules.categorical, features, sizeof(bool));
    spend(self, &trainer->wanted, features, sizeof(bool));
    if (pgw_has_peers(trainer))
        spend(self, &trainer->exchange, 1, pgw_exchange_bytes(trainer));
    if (pgw_table_suits_screening(trainer)) {
        spend(self, &trainer->screen.common, features, sizeof(bool));
        spend(self, &trainer->screen.flags, features, sizeof(bool));
    }

    uint64_t group_rows = trainer->stored.group_rows_max;

    if (group_rows)
        spend(self, &trainer->stored.scratch, trainer->threads * group_rows, PGW_RANKING_ROW_BYTES);
    if (group_rows && trainer->loss.objective == PGW_RANK_NDCG)
        spend(self, &trainer->stored.discounts, group_rows, sizeof(double));

    bool some_features = options->colsample_bytree < 1 || trainer->info->selected_features;

    for (uint32_t i = 0; i < trainer->loss.outputs && some_features; i++)
        spend(self, &trainer->growers[i].features, features, sizeof(bool));
    for (uint32_t i = 0; i < trainer->threads; i++) {
        pgw_workspace *workspace = &trainer->workspaces[i];

        workspace->search.rules = &trainer->rules;
        spend(self, &workspace->search.best.categories, trainer->rules.categories_max,
              sizeof(uint32_t));
        spend(self, &workspace->search.ranked, trainer->rules.categories_max + 1,
              sizeof(pgw_ranked));
        spend(self, &workspace->numbers, pgw_padded(page_rows), sizeof(uint32_t));
    }
}

static pgw_status open_walks(pgw_trainer *trainer, pgw_error *error)
{
    uint32_t outputs = trainer->loss.outputs;
    pgw_iter_options walk = {trainer->kind, .labels = true, .weights = true};

    PGW_TRY(pgw_state_create(trainer->dataset, outputs * sizeof(float), &trainer->margins, error));
    PGW_TRY(
        pgw_state_create(trainer->dataset, outputs * trainer->node_bytes, &trainer->nodes, error));
    if (pgw_stores_gradients(trainer))
        PGW_TRY(pgw_state_create(trainer->dataset, gradient_row_bytes(trainer),
                                 &trainer->stored.state, error));
    PGW_TRY(pgw_iter_open(trainer->dataset, &walk, &trainer->iter, error));
    if (!trainer->options.valid)
        return PGW_OK;
    PGW_TRY(pgw_state_create(trainer->options.valid, outputs * sizeof(float),
                             &trainer->valid_margins, error));
    if (is_on_device(trainer))
        PGW_TRY(pgw_state_create(trainer->options.valid, outputs * trainer->node_bytes,
                                 &trainer->valid_nodes, error));
    return pgw_iter_open(trainer->options.valid, &walk, &trainer->valid_iter, error);
}

static uint32_t scratch_arrays(const pgw_trainer *trainer)
{
    return trainer->loss.formula == PGW_SOFTMAX_PAIRS ? 3 : trainer->options.subsample < 1;
}

static uint64_t largest_page_bytes(const pgw_trainer *trainer)
{
    pgw_dataset *valid = trainer->options.valid;
    uint32_t row_bytes = state_row_bytes(trainer);

    return MAX(page_bytes(trainer->info, trainer->kind, row_bytes),
               valid ? page_bytes(pgw_dataset_info(valid), trainer->kind, row_bytes) : 0) +
           pgw_init_model_bytes(trainer);
}

/* What must stay free for one trainer while it runs, pages aside. */
static uint64_t headroom_bytes(const pgw_trainer *trainer)
{
    bool gathers;

    arena_bytes_wanted(trainer, &gathers);
    gathers &= !is_on_device(trainer);
    return tree_bytes(trainer, PGW_SURE_DEPTH) + SLACK_BYTES + pgw_scoring_bytes(trainer) +
           (gathers ? UINT64_C(8) * trainer->threads * trainer->info->page_rows_max : 0);
}

/* What a pass holds of a page beside the others of its sweep. */
static uint64_t unshared_bytes(const pgw_trainer *trainer, const pgw_info *info)
{
    uint64_t row_bytes = state_row_bytes(trainer) + 1; /* with a view's mark */

    /* One that skips pages may be ahead of all the others. */
    if (info->table != trainer->info->table || info->selected_pages < info->pages)
        return page_bytes(info, trainer->kind, row_bytes);
    return pgw_padded(info->page_rows_max) * row_bytes + 16384;
}

/* What a sweep holds for each page of its windows' length. */
static uint64_t sweep_bytes(const pgw_crew *crew)
{
    uint64_t largest = 0;
    uint64_t unshared = 0;

    for (uint32_t i = 0; i < crew->count; i++) {
        const pgw_trainer *trainer = crew->members[i];

        largest = MAX(largest, largest_page_bytes(trainer));
        unshared += unshared_bytes(trainer, trainer->info);
        if (trainer->options.valid)
            unshared += unshared_bytes(trainer, pgw_dataset_info(trainer->options.valid));
    }
    /* One pass moves on while the others still hold the window before. */
    return crew->shares_pages ? 2 * largest + unshared : largest;
}

static uint64_t arena_bytes_min(const pgw_trainer *trainer)
{
    return MAX(trainer->widest_slots, ARENA_SLOTS_MIN) * sizeof(pgw_pair);
}

static uint64_t arena_bytes_max(const pgw_trainer *trainer)
{
    bool gathers;

    return MAX(arena_bytes_min(trainer), arena_bytes_wanted(trainer, &gathers));
}

/* The rows that have row state: those of every page that it walks. */
static uint64_t state_rows(const pgw_info *info)
{
    return MIN(info->table_rows, info->selected_pages * info->page_rows_max);
}

static uint64_t state_bytes_in(const pgw_trainer *trainer, const pgw_info *info)
{
    return (state_rows(info) + 4096 * info->pages / 2) * state_row_bytes(trainer);
}

static uint64_t table_bytes(const pgw_trainer *trainer, const pgw_info *info)
{
    return pgw_bytes_now(info->memory_bytes, trainer->kind) + info->memory_bytes[PGW_KIND_METADATA];
}

/* Of the pages that a trainer walks besides those of its training set, were all resident. */
static uint64_t own_data_bytes(const pgw_trainer *trainer)
{
    const pgw_info *info = trainer->info;
    const pgw_info *valid =
        trainer->options.valid ? pgw_dataset_info(trainer->options.valid) : NULL;
    uint64_t bytes = state_bytes_in(trainer, info);

    if (!valid)
        return bytes;
    bytes += state_bytes_in(trainer, valid);
    if (valid->table != info->table || info->selected_pages < info->pages)
        return bytes + table_bytes(trainer, valid);
    return bytes + valid->memory_bytes[PGW_KIND_METADATA]; /* for its marks */
}

static uint64_t total(const pgw_crew *crew, uint64_t (*bytes)(const pgw_trainer *))
{
    uint64_t sum = 0;

    for (uint32_t i = 0; i < crew->count; i++)
        sum += bytes(crew->members[i]);
    return sum;
}

static uint64_t crew_data_bytes(const pgw_crew *crew)
{
    return table_bytes(crew->members[0], crew->members[0]->info) + total(crew, own_data_bytes);
}

static uint64_t scratch_row_bytes(const pgw_crew *crew)
{
    uint64_t arrays = 0;

    for (uint32_t i = 0; i < crew->count; i++)
        arrays = MAX(arrays, scratch_arrays(crew->members[i]));
    return arrays * sizeof(float);
}

/* What the crew has yet to take of the host, at the least. */
static uint64_t least_bytes(const pgw_crew *crew)
{
    const pgw_trainer *first = crew->members[0];
    uint64_t headroom = total(crew, headroom_bytes) + sweep_bytes(crew);

    /* The host holds a page on its way to the device, and another on its way back. */
    if (is_on_device(first))
        return headroom + sweep_bytes(crew) + total(crew, pgw_device_index_bytes);
    return headroom + total(crew, arena_bytes_min) + pgw_histogrammer_bytes_min(first->dataset) +
           first->info->page_rows_max * scratch_row_bytes(crew);
}

static uint64_t least_device_bytes(const pgw_crew *crew)
{
    return total(crew, pgw_device_least_bytes) + sweep_bytes(crew);
}

static uint64_t deep_device_bytes(const pgw_trainer *trainer)
{
    return pgw_device_tree_bytes(trainer, PGW_DEPTH_MAX) -
           pgw_device_tree_bytes(trainer, PGW_SURE_DEPTH);
}

static uint64_t beyond(uint64_t bytes, uint64_t taken)
{
    return bytes - MIN(bytes, taken);
}

/* What is left of the host or the device once the crew has its least, and room for deep trees. */
static uint64_t spare_bytes(const pgw_crew *crew, bool of_device)
{
    pgw_engine *engine = crew->members[0]->engine;
    uint64_t spare = of_device ? beyond(pgw_device_available(engine), least_device_bytes(crew))
                               : beyond(pgw_available(engine), least_bytes(crew));
    uint64_t deep = total(crew, of_device ? deep_device_bytes : deep_tree_bytes);

    return spare - (deep <= spare ? deep : spare / 2);
}

/* Gathering a sample pays if it saves reading, or leaves the kernels far fewer rows to pass over.
 */
static pgw_status plan_sample(pgw_trainer *trainer, uint32_t sharers, uint64_t data_bytes,
                              uint64_t headroom, pgw_error *error)
{
    /* Copies are walked outside the sweeps, which keep a crew's exchanges in one order. */
    if (trainer->info->rows == 0 || (pgw_has_peers(trainer) && trainer->crew->count > 1))
        return PGW_OK;

    const pgw_train_options *options = &trainer->options;
    uint64_t available = pgw_available(trainer->engine);
    uint64_t bytes = pgw_sample_bytes(trainer);
    uint64_t copier_bytes =
        2 * (bytes / trainer->info->pages) + 16 * (uint64_t)trainer->info->page_rows_max;
    uint64_t needed = headroom + available / 8 +
                      trainer->crew->count * trainer->threads * copier_bytes + sharers * bytes;

    if ((options->subsample >= 1 && options->colsample_bytree >= 1) || needed > available ||
        (data_bytes + headroom <= available &&
         (options->subsample > 0.25 || data_bytes + needed > available)))
        return PGW_OK;
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->copies, trainer->info->pages, sizeof(pgw_page *),
                      what, error));
    return pgw_subset_create(trainer->dataset, bytes, &trainer->subset, error);
}

/*
 * Gives up the nodes' row state if it would spill with the margins. That suits only a tree whose
 * splits are few, and whose passes read every feature anyway.
 */
static pgw_status plan_nodes(pgw_trainer *trainer, bool levels_fit, pgw_error *error)
{
    const pgw_info *info = trainer->info;
    uint64_t available = pgw_available(trainer->engine) / trainer->crew->count;
    uint64_t window_pages = MIN(trainer->window_rows, PGW_WINDOW_PAGES_MAX);
    uint64_t bytes = (trainer->window_rows + 63 * window_pages) * trainer->loss.outputs;

    if (trainer->node_bytes > 1 || !levels_fit || bytes > available / 16 ||
        pgw_bytes_now(info->disk_bytes, PGW_KIND_GHIST) == 0 ||
        state_rows(info) * state_row_bytes(trainer) <= available * 3 / 4)
        return PGW_OK;
    pgw_state_close(trainer->nodes);
    trainer->nodes = NULL;
    return pgw_alloc(trainer->engine, &trainer->node_scratch, bytes, 1, what, error);
}

/* Gives the trainer its least arena, and `share` of the rest that it wants. */
static pgw_status plan_arena(pgw_trainer *trainer, double share, pgw_error *error)
{
    uint64_t least = arena_bytes_min(trainer);
    bool gathers;
    uint64_t wanted = MAX(least, arena_bytes_wanted(trainer, &gathers));

    trainer->arena_slots =
        (least + (uint64_t)((double)(wanted - least) * share)) / sizeof(pgw_pair);
    PGW_TRY(pgw_agree_on_arena(trainer, error));
    PGW_TRY(pgw_alloc(trainer->engine, &trainer->arena, trainer->arena_slots, sizeof(pgw_pair),
                      "histograms", error));
    return plan_nodes(trainer, !gathers && trainer->arena_slots * sizeof(pgw_pair) >= wanted,
                      error);
}

/* The windows of a sweep may take half of what is left. */
static void limit_windows(pgw_crew *crew, uint64_t left)
{
    crew->window_pages = MAX(1, left / 2 / MAX(1, sweep_bytes(crew)));
}

static pgw_status plan_on_cpu(pgw_crew *crew, pgw_error *error)
{
    const pgw_trainer *first = crew->members[0];
    uint64_t data_bytes = crew_data_bytes(crew);
    uint64_t headroom = total(crew, headroom_bytes);
    uint64_t spare = spare_bytes(crew, false);
    uint64_t kernel_bytes = spare / KERNEL_SHARE;
    uint64_t wanted = total(crew, arena_bytes_max) - total(crew, arena_bytes_min);

    PGW_TRY(pgw_histogrammer_create(
        first->dataset, pgw_histogrammer_bytes_min(first->dataset) + kernel_bytes * 2 / 3,
        &crew->histogrammer, error));

    uint64_t window_rows = pgw_histogrammer_rows(crew->histogrammer);

    PGW_TRY(pgw_alloc(first->engine, &crew->row_scratch, window_rows, scratch_row_bytes(crew), what,
                      error));

    /* A level that does not fit costs passes, so histograms come before resident pages. */
    spare -= kernel_bytes;

    uint64_t limit = MAX(spare * 2 / 3, beyond(spare, data_bytes));
    double share = wanted <= MAX(limit, spare * 7 / 8) ? 1 : (double)limit / (double)wanted;

    for (uint32_t i = 0; i < crew->count; i++) {
        pgw_trainer *trainer = crew->members[i];

        trainer->histogrammer = crew->histogrammer;
        trainer->row_scratch = crew->row_scratch;
        trainer->window_rows = window_rows;
        PGW_TRY(plan_arena(trainer, share, error));
    }
    for (uint32_t i = 0; i < crew->count; i++)
        PGW_TRY(plan_sample(crew->members[i], crew->count - i, data_bytes,
                            headroom + sweep_bytes(crew), error));
    limit_windows(crew,
                  beyond(pgw_available(first->engine), headroom + total(crew, deep_tree_bytes)));
    return PGW_OK;
}

static pgw_status plan_on_device(pgw_crew *crew, pgw_error *error)
{
    pgw_engine *engine = crew->members[0]->engine;
    uint64_t spare = spare_bytes(crew, true);
    bool host_walks = false; /* in a sweep, and then holds windows too */

    /* One stream, so that a page is done with once its last user is. */
    PGW_TRY(pgw_stream_open(engine, &crew->stream, error));
    for (uint32_t i = 0; i < crew->count; i++) {
        host_walks |= pgw_gradients_need_host(crew->members[i]);
        crew->members[i]->stream = crew->stream;
        PGW_TRY(pgw_device_plan(crew->members[i], spare / crew->count, error));
    }
    limit_windows(crew, host_walks ? MIN(spare / 8, spare_bytes(crew, false)) : spare / 8);
    return PGW_OK;
}

/* Names a budget that is sure to do, and what would make a large one smaller. */
static pgw_status refuse(const pgw_trainer *trainer, uint64_t least, uint64_t deep,
                         pgw_error *error)
{
    uint64_t state = (uint64_t)trainer->info->page_rows_max * state_row_bytes(trainer);
    const char *cause =
        deep > least ? "the largest trees that this depth allows (most need far less)"
        : state > least / 2
            ? "this many classes in pages of this many rows (fewer page rows need less)"
            : what;

    return pgw_require(trainer->engine, least + deep, cause, error);
}

/*
 * Whether a crew of several can be sure of its deepest trees, and has the arenas that keep its
 * passes few. Where not even a crew of eight would have whole ones, parts will do.
 */
static bool has_room_for_all(const pgw_crew *crew)
{
    pgw_engine *engine = crew->members[0]->engine;
    bool on_device = is_on_device(crew->members[0]);
    uint64_t host = least_bytes(crew) + total(crew, deep_tree_bytes);
    uint64_t available = (on_device ? pgw_device_available : pgw_available)(engine);
    uint64_t needed = on_device ? least_device_bytes(crew) + total(crew, deep_device_bytes) : host;

    for (uint32_t i = 0; i < crew->count; i++) {
        const pgw_trainer *trainer = crew->members[i];

        needed +=
            MIN(available / 8, on_device ? pgw_level_bytes(trainer)
                                         : arena_bytes_max(trainer) - arena_bytes_min(trainer));
    }
    return host <= pgw_available(engine) && needed <= available;
}

/* Opens the last member's walks, and finds what must be available after that. */
static pgw_status find_least(pgw_crew *crew, uint64_t *least, pgw_error *error)
{
    pgw_trainer *trainer = crew->members[crew->count - 1];
    purse fixed = {0};

    crew->shares_pages = crew->count > 1;
    describe_features(trainer, NULL);
    spend_on_fixed(trainer, &fixed);
    PGW_TRY(open_walks(trainer, error));
    *least = fixed.bytes + least_bytes(crew);
    return PGW_OK;
}

/* The spare with which plan_on_cpu grants all that is wanted, and leaves room for every page. */
static uint64_t resident_spare_on_cpu(const pgw_crew *crew)
{
    const pgw_dataset *dataset = crew->members[0]->dataset;
    uint64_t bytes =
        crew_data_bytes(crew) + total(crew, arena_bytes_max) - total(crew, arena_bytes_min);
    uint64_t kernel_bytes =
        (pgw_histogrammer_bytes_max(dataset) - pgw_histogrammer_bytes_min(dataset)) * 3 / 2;

    return bytes + MIN(kernel_bytes, bytes / (KERNEL_SHARE - 1));
}

pgw_status pgw_plan_budgets(pgw_crew *crew, pgw_budgets *budgets, pgw_error *error)
{
    pgw_trainer *trainer = crew->members[0];
    pgw_engine *engine = trainer->engine;
    pgw_stats stats;
    uint64_t least;

    PGW_TRY(find_least(crew, &least, error));
    pgw_engine_stats(engine, &stats);
    budgets->least_bytes = stats.budget_bytes - pgw_available(engine) + least;
    budgets->resident_bytes =
        budgets->least_bytes + deep_tree_bytes(trainer) +
        (is_on_device(trainer) ? crew_data_bytes(crew) : resident_spare_on_cpu(crew));
    if (!is_on_device(trainer))
        return PGW_OK;
    PGW_TRY(pgw_device_open(trainer, error));
    budgets->device_least_bytes =
        stats.device_budget_bytes - pgw_device_available(engine) + least_device_bytes(crew);
    budgets->device_resident_bytes = budgets->device_least_bytes + deep_device_bytes(trainer) +
                                     pgw_device_spare_wanted(trainer) + crew_data_bytes(crew);
    return PGW_OK;
}

pgw_status pgw_plan_member(pgw_crew *crew, pgw_error *error)
{
    pgw_trainer *trainer = crew->members[crew->count - 1];
    pgw_engine *engine = trainer->engine;
    purse fixed = {.engine = engine, .taking = true, .error = error};
    uint64_t before_walks = pgw_available(engine);
    uint64_t least;

    PGW_TRY(find_least(crew, &least, error));

    uint64_t available = pgw_available(engine);
    uint64_t deep = deep_tree_bytes(trainer);

    trainer->sure_bytes = before_walks - available + least + deep;
    if (available < least)
        return refuse(trainer, least, deep, error);
    spend_on_fixed(trainer, &fixed);
    PGW_TRY(fixed.status);
    describe_features(trainer, (bool *)trainer->rules.categorical);
    if (is_on_device(trainer))
        PGW_TRY(pgw_device_open(trainer, error));
    if (crew->count > 1)
        return has_room_for_all(crew) ? PGW_OK
                                      : PGW_FAIL(error, PGW_ERR_BUDGET, "the crew is full");
    /* A refusal names a budget that is sure to do. */
    if (trainer->device && pgw_device_available(engine) < least_device_bytes(crew))
        return pgw_device_require(engine, least_device_bytes(crew) + deep_device_bytes(trainer),
                                  what, error);
    return PGW_OK;
}

/* A caller's own objective is not asked about a round before the last has been reported. */
static bool could_score_late(const pgw_trainer *trainer)
{
    pgw_dataset *valid = trainer->options.valid;

    return valid && pgw_dataset_info(valid)->table == trainer->info->table &&
           !trainer->options.gradients;
}

/* A lone trainer makes two passes at once only if that leaves it most of its spare. */
static bool should_share_alone(pgw_crew *crew)
{
    bool on_device = is_on_device(crew->members[0]);

    crew->shares_pages = true; /* for the measuring; the caller settles it */

    uint64_t extra = 4 * sweep_bytes(crew);

    return could_score_late(crew->members[0]) && spare_bytes(crew, false) >= extra &&
           (!on_device || spare_bytes(crew, true) >= extra);
}

pgw_status pgw_plan_crew(pgw_crew *crew, pgw_error *error)
{
    crew->shares_pages = crew->count > 1 || should_share_alone(crew);
    for (uint32_t i = 0; i < crew->count; i++)
        crew->members[i]->scores_late = crew->shares_pages && could_score_late(crew->members[i]);
    return (is_on_device(crew->members[0]) ? plan_on_device : plan_on_cpu)(crew, error);
}

void pgw_unplan_crew(pgw_crew *crew)
{
    pgw_histogrammer_close(crew->histogrammer);
    pgw_free(crew->row_scratch);
    if (crew->stream)
        pgw_stream_close(crew->members[0]->engine, crew->stream);
}

void pgw_unplan(pgw_trainer *trainer)
{
    for (uint32_t i = 0; trainer->workspaces && i < trainer->threads; i++) {
        pgw_free(trainer->workspaces[i].search.best.categories);
        pgw_free(trainer->workspaces[i].search.ranked);
        pgw_free(trainer->workspaces[i].numbers);
    }
    for (uint32_t i = 0; trainer->growers && i < trainer->loss.outputs; i++) {
        pgw_sapling_clear(&trainer->growers[i].sapling);
        pgw_routes_clear(&trainer->growers[i].routes);
        pgw_free(trainer->growers[i].features);
        pgw_free(trainer->growers[i].targets);
    }
    pgw_iter_close(trainer->iter);
    pgw_iter_close(trainer->valid_iter);
    pgw_close_scoring(trainer);
    pgw_forget_init_model(trainer);
    pgw_device_unplan(trainer);
    pgw_state_close(trainer->margins);
    pgw_state_close(trainer->stored.state);
    pgw_free(trainer->stored.discounts);
    pgw_free(trainer->stored.scratch);
    pgw_state_close(trainer->nodes);
    pgw_state_close(trainer->valid_margins);
    pgw_state_close(trainer->valid_nodes);
    pgw_close_gatherer(trainer);
    pgw_subset_close(trainer->subset);
    pgw_free((void *)trainer->rules.categorical);
    pgw_free(trainer->rules.listed);
    pgw_free(trainer->wanted);
    pgw_free(trainer->screen.common);
    pgw_free(trainer->screen.flags);
    pgw_free(trainer->exchange);
    pgw_free(trainer->census);
    pgw_free(trainer->growth.next);
    pgw_free(trainer->node_scratch);
    pgw_free(trainer->copies);
    pgw_free(trainer->arena);
    pgw_free(trainer->buds);
    pgw_free(trainer->workspaces);
    pgw_free(trainer->growers);
}
