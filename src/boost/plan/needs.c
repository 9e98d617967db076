/* What trainers and crews need of the budget. Nothing here takes any of it. */
#include "plan/needs.h"

#include <math.h>

/* Past this many to a tree, the histogram kernel spends its time on cache misses. */
#define BUDS_MAX 512
#define ARENA_SLOTS_MIN 16384
#define LEVEL_BYTES_MAX (8192 * MIB)
#define GATHERED_BYTES_MAX (512 * MIB)
#define SLACK_BYTES (MIB / 2) /* for what is small, or lives briefly */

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

uint64_t pgw_arena_bytes_wanted(const pgw_trainer *trainer, bool *gathers)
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
static uint64_t page_bytes(const pgw_info *info, pgw_kind kind, uint64_t row_bytes)
{
    return pgw_bytes_now(info->page_bytes_max, kind) + info->page_bytes_max[PGW_KIND_METADATA] +
           pgw_padded(info->page_rows_max) * row_bytes + 16384;
}

uint32_t pgw_gradient_row_bytes(const pgw_trainer *trainer)
{
    return pgw_stores_gradients(trainer) ? trainer->loss.outputs * 2 * (uint32_t)sizeof(float) : 0;
}

uint32_t pgw_state_row_bytes(const pgw_trainer *trainer)
{
    return trainer->loss.outputs * ((uint32_t)sizeof(float) + trainer->node_bytes) +
           pgw_gradient_row_bytes(trainer);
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
    uint64_t parcels = pgw_is_on_device(trainer) ? 2 * pgw_device_tree_bytes(trainer, depth) : 0;

    return trainer->loss.outputs * (grown + grown / 8 + buds * bud_bytes) + parcels;
}

uint64_t pgw_deep_tree_bytes(const pgw_trainer *trainer)
{
    return tree_bytes(trainer, PGW_DEPTH_MAX) - tree_bytes(trainer, PGW_SURE_DEPTH);
}

static uint32_t scratch_arrays(const pgw_trainer *trainer)
{
    return trainer->loss.formula == PGW_SOFTMAX_PAIRS ? 3 : trainer->options.subsample < 1;
}

static uint64_t largest_page_bytes(const pgw_trainer *trainer)
{
    pgw_dataset *valid = trainer->options.valid;
    uint32_t row_bytes = pgw_state_row_bytes(trainer);

    return MAX(page_bytes(trainer->info, trainer->kind, row_bytes),
               valid ? page_bytes(pgw_dataset_info(valid), trainer->kind, row_bytes) : 0) +
           pgw_init_model_bytes(trainer);
}

/* What must stay free for one trainer while it runs, pages aside. */
static uint64_t headroom_bytes(const pgw_trainer *trainer)
{
    bool gathers;

    pgw_arena_bytes_wanted(trainer, &gathers);
    gathers &= !pgw_is_on_device(trainer);
    return tree_bytes(trainer, PGW_SURE_DEPTH) + SLACK_BYTES + pgw_scoring_bytes(trainer) +
           (gathers ? UINT64_C(8) * trainer->threads * trainer->info->page_rows_max : 0);
}

/* What a pass holds of a page beside the others of its sweep. */
static uint64_t unshared_bytes(const pgw_trainer *trainer, const pgw_info *info)
{
    uint64_t row_bytes = pgw_state_row_bytes(trainer) + 1; /* with a view's mark */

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

uint64_t pgw_arena_bytes_min(const pgw_trainer *trainer)
{
    return MAX(trainer->widest_slots, ARENA_SLOTS_MIN) * sizeof(pgw_pair);
}

uint64_t pgw_arena_bytes_max(const pgw_trainer *trainer)
{
    bool gathers;

    return MAX(pgw_arena_bytes_min(trainer), pgw_arena_bytes_wanted(trainer, &gathers));
}

uint64_t pgw_state_rows(const pgw_info *info)
{
    return MIN(info->table_rows, info->selected_pages * info->page_rows_max);
}

static uint64_t state_bytes_in(const pgw_trainer *trainer, const pgw_info *info)
{
    return (pgw_state_rows(info) + 4096 * info->pages / 2) * pgw_state_row_bytes(trainer);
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

static uint64_t scratch_row_bytes(const pgw_crew *crew)
{
    uint64_t arrays = 0;

    for (uint32_t i = 0; i < crew->count; i++)
        arrays = MAX(arrays, scratch_arrays(crew->members[i]));
    return arrays * sizeof(float);
}

static uint64_t least_bytes(const pgw_crew *crew)
{
    const pgw_trainer *first = crew->members[0];
    uint64_t headroom = total(crew, headroom_bytes) + sweep_bytes(crew);

    /* The host holds a page on its way to the device, and another on its way back. */
    if (pgw_is_on_device(first))
        return headroom + sweep_bytes(crew) + total(crew, pgw_device_index_bytes);
    return headroom + total(crew, pgw_arena_bytes_min) +
           pgw_histogrammer_bytes_min(first->dataset) +
           first->info->page_rows_max * scratch_row_bytes(crew);
}

static uint64_t deep_device_bytes(const pgw_trainer *trainer)
{
    return pgw_device_tree_bytes(trainer, PGW_DEPTH_MAX) -
           pgw_device_tree_bytes(trainer, PGW_SURE_DEPTH);
}

pgw_needs pgw_needs_of(const pgw_crew *crew)
{
    return (pgw_needs){
        .least = least_bytes(crew),
        .headroom = total(crew, headroom_bytes),
        .sweep = sweep_bytes(crew),
        .deep = total(crew, pgw_deep_tree_bytes),
        .arenas = total(crew, pgw_arena_bytes_max) - total(crew, pgw_arena_bytes_min),
        .data = table_bytes(crew->members[0], crew->members[0]->info) + total(crew, own_data_bytes),
        .scratch_row = scratch_row_bytes(crew)};
}

pgw_device_needs pgw_device_needs_of(const pgw_crew *crew)
{
    return (pgw_device_needs){.least = total(crew, pgw_device_least_bytes) + sweep_bytes(crew),
                              .deep = total(crew, deep_device_bytes)};
}
