#include "plan/estimate.h"

#include "backend/cpu/subtree.h"
#include "backend/cuda/cuda.h"
#include "metric/custom.h"
#include "predict/predict.h"
#include "tree/bounds.h"

#define ARENA_SLOTS_MIN 16384
#define GATHERED_BYTES_MAX (512 * MIB)
#define SLACK_BYTES (MIB / 2) /* for what is small, or lives briefly */
#define DEVICE_SLACK_BYTES                                                                         \
    (MIB * 3 / 8)               /* for the iterators' tables, and arrays that grow by steps */
#define BLOCK_INDEX_BYTES 96    /* in an index that grows by doubling */
#define SAMPLE_PAGE_BYTES 24576 /* that the rounding of its parts' sizes adds */
#define PAGE_INDEX_BYTES 1536   /* on the host, for the five parts of a page on the device */

/* The most scratch files of a model: row state and trees; a sample; a copy of a set's held-out
 * rows; the row state of each set after the first. */
#define MODEL_FILES 8
#define SAMPLE_FILES 12
#define HELD_OUT_FILES 8
#define FURTHER_SET_FILES 2

uint64_t pgw_arena_bytes_wanted(const pgw_config *config, bool *gathers)
{
    uint64_t nodes = config->round_trees;

    *gathers = false;
    if (!pgw_may_gather(config))
        return pgw_level_bytes(config);
    for (uint32_t depth = 1; depth < config->depth_max && !*gathers; depth++) {
        *gathers = pgw_nodes_are_small(config, 0,
                                       (pgw_level_shape){2 * nodes, config->depth_max - depth, 1});
        nodes *= *gathers ? 1 : 2;
    }

    /* So that a node with most of the rows counts as small: twice its size, or four scratches. */
    pgw_gathered_size size = pgw_round_gathered_size(config);
    double gathered = 2 * size.code_bytes +
                      4 * (sizeof(pgw_node_cell) * size.cells + PGW_SUBTREE_ROW_BYTES * size.rows);

    return MAX(nodes * config->slots * sizeof(pgw_pair),
               *gathers ? (uint64_t)fmin(gathered, GATHERED_BYTES_MAX) : 0);
}

/* The memory of one page with all that travels with it. */
static uint64_t page_bytes(const pgw_info *info, pgw_kind kind, uint64_t row_bytes)
{
    return pgw_bytes_now(info->page_bytes_max, kind) + info->page_bytes_max[PGW_KIND_METADATA] +
           pgw_padded(info->page_rows_max) * row_bytes + 16384;
}

uint32_t pgw_state_row_bytes(const pgw_config *config)
{
    return config->loss.outputs * (uint32_t)sizeof(float) +
           config->round_trees * config->node_bytes + pgw_gradient_row_bytes(config);
}

uint64_t pgw_pending_bytes(const pgw_config *config, uint32_t depth)
{
    pgw_tree_bound tree = pgw_bound_tree(config, depth);
    uint64_t routes = 2 * tree.leaves * (sizeof(pgw_split) + sizeof(float)) +
                      tree.categories * sizeof(uint32_t) + 512;
    uint64_t rounds = pgw_keeps_sample(config) ? pgw_rounds_between_draws(config) : 0;

    return 2 * rounds * config->round_trees * routes; /* in arrays that grow by doubling */
}

/* The most that a round's trees can take, if they are no deeper than `depth`. */
static uint64_t tree_bytes(const pgw_config *config, uint32_t depth)
{
    pgw_tree_bound tree = pgw_bound_tree(config, depth);
    uint64_t grown = 2 * tree.leaves * PGW_NODE_BYTES + 3 * tree.categories * sizeof(uint32_t);
    uint64_t nodes =
        MIN(tree.leaves / 2, pgw_may_gather(config) ? 4 * PGW_SUMMED_NODES_MAX
                                                    : (uint64_t)pgw_most_open_nodes(config));
    uint64_t node_bytes = 4 * sizeof(pgw_open_node) + config->categories_max * sizeof(uint32_t);
    /* What the device has of them is put together here, in arrays that grow. */
    uint64_t packed = pgw_is_on_device(config) ? 2 * pgw_cuda_tree_bytes(config, depth) : 0;

    return config->round_trees * (grown + grown / 8 + nodes * node_bytes) + packed +
           pgw_pending_bytes(config, depth);
}

uint64_t pgw_deep_tree_bytes(const pgw_config *config)
{
    return tree_bytes(config, PGW_ANY_DEPTH) - tree_bytes(config, PGW_SURE_DEPTH);
}

static uint32_t scratch_arrays(const pgw_config *config)
{
    return config->loss.normalized ? 3 : config->options.subsample < 1 && !pgw_keeps_sample(config);
}

/* To predict the margins that training starts from. */
static uint64_t init_model_bytes(const pgw_config *config)
{
    const pgw_model *initial = config->options.init_model;

    if (!initial)
        return 0;

    uint64_t bytes = pgw_prediction_bytes(initial, config->info);

    for (uint32_t set = 0; set < config->valid_count; set++)
        bytes = MAX(bytes, pgw_prediction_bytes(initial, pgw_valid_info(config, set)));
    return bytes;
}

static uint64_t scoring_bytes(const pgw_config *config)
{
    const pgw_train_options *options = &config->options;
    uint64_t scorers = 0;
    uint64_t custom = 0; /* one at a time */

    for (uint32_t set = 0; set < config->valid_count; set++) {
        const pgw_info *valid = pgw_valid_info(config, set);

        scorers += pgw_scorer_bytes(&config->metrics, valid, config->threads);
        for (uint32_t i = 0; i < options->custom_metric_count; i++)
            custom = MAX(
                custom, pgw_custom_metric_bytes(&options->custom_metrics[i], &config->loss, valid));
    }
    return scorers + custom;
}

static uint64_t largest_page_bytes(const pgw_config *config)
{
    uint32_t row_bytes = pgw_state_row_bytes(config);
    uint64_t bytes = page_bytes(config->info, config->kind, row_bytes);

    for (uint32_t set = 0; set < config->valid_count; set++)
        bytes = MAX(bytes, page_bytes(pgw_valid_info(config, set), config->kind, row_bytes));
    return bytes + init_model_bytes(config);
}

/* With its row state, its weights and its rows' numbers. */
uint64_t pgw_copy_bytes(const pgw_config *config, const pgw_info *info, double share)
{
    double bytes = (double)(pgw_bytes_now(info->memory_bytes, config->kind) +
                            info->memory_bytes[PGW_KIND_METADATA]) /
                   (double)MAX(1, pgw_state_rows(info));

    return (uint64_t)((double)info->rows * share * (bytes + pgw_state_row_bytes(config) + 12)) +
           info->selected_pages * SAMPLE_PAGE_BYTES;
}

uint64_t pgw_copier_bytes(const pgw_config *config)
{
    return 3 * page_bytes(config->info, config->kind, pgw_state_row_bytes(config) + 16);
}

uint64_t pgw_drawing_bytes(const pgw_config *config)
{
    const pgw_info *info = config->info;
    /* At worst a sample has a page for each of the table's. */
    uint64_t blocks = pgw_bytes_now(info->page_bytes_max, config->kind) / 65536 + 8;
    uint64_t bytes = pgw_copier_bytes(config) + info->selected_pages * blocks * BLOCK_INDEX_BYTES;

    /* One that cannot spill must fit, though the rows that are drawn may be the larger ones. */
    return pgw_is_in_memory(config)
               ? bytes + pgw_copy_bytes(config, info, fmin(1, 2 * config->options.subsample))
               : bytes;
}

/* What must stay free for one model while it runs, pages aside. */
static uint64_t headroom_bytes(const pgw_config *config)
{
    bool gathers;

    pgw_arena_bytes_wanted(config, &gathers);
    gathers &= !pgw_is_on_device(config);
    return tree_bytes(config, PGW_SURE_DEPTH) + SLACK_BYTES + scoring_bytes(config) +
           (pgw_keeps_sample(config) ? pgw_drawing_bytes(config) : 0) +
           (gathers ? pgw_gatherer_bytes(config) : 0);
}

/* What a pass holds of a page beside the others of its sweep. */
static uint64_t unshared_bytes(const pgw_config *config, const pgw_info *info)
{
    uint64_t row_bytes = pgw_state_row_bytes(config) + 1; /* with a view's mark */

    /* One that skips pages may be ahead of all the others. */
    if (info->table != config->info->table || info->selected_pages < info->pages)
        return page_bytes(info, config->kind, row_bytes);
    return pgw_padded(info->page_rows_max) * row_bytes + 16384;
}

/* What a sweep holds for each page of its windows' length. */
static uint64_t sweep_bytes(const pgw_group_shape *group)
{
    uint64_t largest = 0;
    uint64_t unshared = 0;

    for (uint32_t i = 0; i < group->count; i++) {
        const pgw_config *config = group->configs[i];

        largest = MAX(largest, largest_page_bytes(config));
        unshared += unshared_bytes(config, config->info);
        for (uint32_t set = 0; set < config->valid_count; set++)
            unshared += unshared_bytes(config, pgw_valid_info(config, set));
    }
    /* One pass moves on while the others still hold the window before. */
    return group->shares_pages ? 2 * largest + unshared : largest;
}

uint64_t pgw_arena_bytes_min(const pgw_config *config)
{
    return MAX(config->widest_slots, ARENA_SLOTS_MIN) * sizeof(pgw_pair);
}

uint64_t pgw_arena_bytes_max(const pgw_config *config)
{
    bool gathers;

    return MAX(pgw_arena_bytes_min(config), pgw_arena_bytes_wanted(config, &gathers));
}

uint64_t pgw_state_rows(const pgw_info *info)
{
    return MIN(info->table_rows, info->selected_pages * info->page_rows_max);
}

static uint64_t state_bytes_in(const pgw_config *config, const pgw_info *info)
{
    return (pgw_state_rows(info) + 4096 * info->pages / 2) * pgw_state_row_bytes(config);
}

static uint64_t table_bytes(const pgw_config *config, const pgw_info *info)
{
    return pgw_bytes_now(info->memory_bytes, config->kind) + info->memory_bytes[PGW_KIND_METADATA];
}

/* Of the pages that a model walks besides those of its training set, were all resident. */
static uint64_t own_data_bytes(const pgw_config *config)
{
    const pgw_info *info = config->info;
    uint64_t bytes = state_bytes_in(config, info);

    for (uint32_t set = 0; set < config->valid_count; set++) {
        const pgw_info *valid = pgw_valid_info(config, set);
        bool shared = valid->table == info->table && info->selected_pages == info->pages;

        /* One that shares the pages still has its marks. */
        bytes += state_bytes_in(config, valid) +
                 (shared ? valid->memory_bytes[PGW_KIND_METADATA] : table_bytes(config, valid));
    }
    return bytes;
}

static uint64_t total(const pgw_group_shape *group, uint64_t (*bytes)(const pgw_config *))
{
    uint64_t sum = 0;

    for (uint32_t i = 0; i < group->count; i++)
        sum += bytes(group->configs[i]);
    return sum;
}

static uint64_t scratch_row_bytes(const pgw_group_shape *group)
{
    uint64_t arrays = 0;

    for (uint32_t i = 0; i < group->count; i++)
        arrays = MAX(arrays, scratch_arrays(group->configs[i]));
    return arrays * sizeof(float);
}

static uint64_t device_index_bytes(const pgw_config *config)
{
    uint64_t pages = config->info->pages;

    for (uint32_t set = 0; set < config->valid_count; set++)
        pages += pgw_valid_info(config, set)->pages;
    return pages * PAGE_INDEX_BYTES;
}

static uint64_t least_bytes(const pgw_group_shape *group)
{
    const pgw_config *first = group->configs[0];
    uint64_t headroom = total(group, headroom_bytes) + sweep_bytes(group);

    /* The host holds a page on its way to the device, and another on its way back. */
    if (pgw_is_on_device(first))
        return headroom + sweep_bytes(group) + total(group, device_index_bytes);
    return headroom + total(group, pgw_arena_bytes_min) +
           pgw_histogrammer_bytes_min(first->dataset) +
           first->info->page_rows_max * scratch_row_bytes(group);
}

static uint64_t device_least_bytes(const pgw_config *config)
{
    return pgw_cuda_bytes(config, pgw_cuda_least_sizes(config)) +
           pgw_cuda_tree_bytes(config, PGW_SURE_DEPTH) + DEVICE_SLACK_BYTES;
}

static uint64_t deep_device_bytes(const pgw_config *config)
{
    return pgw_cuda_tree_bytes(config, PGW_ANY_DEPTH) - pgw_cuda_tree_bytes(config, PGW_SURE_DEPTH);
}

static uint64_t descriptors(const pgw_config *config)
{
    bool may_copy = config->options.subsample < 1 || config->options.colsample_bytree < 1;
    uint64_t files = MODEL_FILES + (may_copy ? SAMPLE_FILES : 0);
    uint32_t disks = config->info->disks;

    for (uint32_t set = 0; set < config->valid_count; set++) {
        files +=
            (set > 0 ? FURTHER_SET_FILES : 0) + (pgw_keeps_sample(config) ? HELD_OUT_FILES : 0);
        disks = MAX(disks, pgw_valid_info(config, set)->disks);
    }
    return files * disks;
}

uint64_t pgw_estimate_descriptors(const pgw_group_shape *group)
{
    return total(group, descriptors);
}

pgw_host_estimate pgw_estimate_host(const pgw_group_shape *group)
{
    return (pgw_host_estimate){
        .least = least_bytes(group),
        .headroom = total(group, headroom_bytes),
        .sweep = sweep_bytes(group),
        .deep = total(group, pgw_deep_tree_bytes),
        .arenas = total(group, pgw_arena_bytes_max) - total(group, pgw_arena_bytes_min),
        .data =
            table_bytes(group->configs[0], group->configs[0]->info) + total(group, own_data_bytes),
        .scratch_row = scratch_row_bytes(group)};
}

pgw_device_estimate pgw_estimate_device(const pgw_group_shape *group)
{
    return (pgw_device_estimate){.least = total(group, device_least_bytes) + sweep_bytes(group),
                                 .deep = total(group, deep_device_bytes)};
}
