#include "tree/bounds.h"

#include <math.h>

#define LEVEL_BYTES_MAX (8192 * MIB)
#define NODES_TO_ARENA 8 /* of the mean size. Nodes are uneven, and none may take over half */
#define LEVELS_AHEAD 4   /* for which nodes are trusted to double */

pgw_tree_bound pgw_bound_tree(const pgw_config *config, uint32_t depth)
{
    uint64_t rows = config->info->all_rows;
    uint64_t leaves = MIN(pgw_most_leaves(config, depth), rows);

    return (pgw_tree_bound){leaves, MIN(leaves * config->categories_max, rows * config->depth_max)};
}

/* Every node that is summed has a row, or a sibling that has. */
double pgw_most_open_nodes(const pgw_config *config)
{
    double nodes = fmin(ldexp(1, (int)config->depth_max - 1), (double)config->info->all_rows);

    return config->round_trees * (config->leaves_max ? fmin(nodes, config->leaves_max) : nodes);
}

uint64_t pgw_level_bytes(const pgw_config *config)
{
    return (uint64_t)fmin(pgw_most_open_nodes(config) * (double)config->slots * sizeof(pgw_pair),
                          LEVEL_BYTES_MAX);
}

double pgw_round_entries(const pgw_config *config)
{
    const pgw_info *info = config->info;
    /* A view is taken to have its share of the table's. */
    double share = (double)info->rows / (double)info->table_rows * info->selected_feature_count /
                   info->features;

    return (double)info->entries * share * config->round_trees * config->options.subsample *
           config->options.colsample_bytree;
}

pgw_gathered_size pgw_round_gathered_size(const pgw_config *config)
{
    const pgw_info *info = config->info;
    double rows = (double)info->rows * config->round_trees * config->options.subsample;
    double drawn = rows * config->options.colsample_bytree;

    return (pgw_gathered_size){.rows = rows,
                               .codes = drawn * config->coded_features,
                               .code_bytes = drawn * config->code_row_bytes,
                               .cells = drawn * (double)config->listed_entries /
                                        (double)MAX(1, info->table_rows)};
}

uint64_t pgw_gatherer_bytes(const pgw_config *config)
{
    return 2 * sizeof(uint32_t) *
           ((uint64_t)config->threads * config->info->page_rows_max + config->coded_features);
}

/* A row's pair takes a slot of the arena, and so do two cells. */
static double gathered_slots(const pgw_config *config)
{
    pgw_gathered_size size = pgw_round_gathered_size(config);

    return size.rows + size.code_bytes / sizeof(pgw_pair) + size.cells / 2;
}

/*
 * A slot of a histogram costs about as much as a cell does on each level, and gathering and sorting
 * it cost about four levels more. A code was measured at a tenth of that, and six levels more.
 * Below a million slots, either way is too quick to matter.
 */
static bool gathering_is_quicker(const pgw_config *config, pgw_level_shape level)
{
    pgw_gathered_size size = pgw_round_gathered_size(config);
    double slots = (double)level.nodes * (double)config->slots;
    double cost =
        size.cells * (1 + 4.0 / level.levels) + size.codes * (1 + 6.0 / level.levels) / 10;

    return slots > 1e6 * config->round_trees && slots > level.share * cost;
}

/*
 * A pass that gathers reads every feature, and one that sums only its own. So gathering must halve
 * the passes. It takes one to measure the nodes, and a third of the arena may go unfilled.
 */
static bool gathering_saves_passes(const pgw_config *config, double arena, pgw_level_shape level)
{
    /* No headroom is planned for this, but pages are left half as much as a cramped arena has. */
    if (arena * sizeof(pgw_pair) < 2 * (double)pgw_gatherer_bytes(config))
        return false;

    double passes = (double)level.nodes * (double)config->slots / arena;
    double arenas = level.share * gathered_slots(config) / arena;

    return passes > 1 && (double)level.nodes >= NODES_TO_ARENA * arenas &&
           passes * ((1U << MIN(level.levels, LEVELS_AHEAD)) - 1) > 2 * (2 + 1.5 * arenas);
}

bool pgw_nodes_are_small(const pgw_config *config, uint64_t arena_slots, pgw_level_shape level)
{
    if (!pgw_may_gather(config))
        return false;
    return gathering_is_quicker(config, level) ||
           gathering_saves_passes(config, (double)arena_slots, level) ||
           (level.nodes > (uint64_t)PGW_SUMMED_NODES_MAX * config->round_trees && level.levels > 2);
}

uint32_t pgw_feature_of_slot(const pgw_cuts *cuts, uint64_t slot)
{
    uint32_t low = 0;
    uint32_t high = cuts->features + 1;

    while (low + 1 < high) {
        uint32_t middle = low + (high - low) / 2;

        if (pgw_first_slot(cuts, middle) <= slot)
            low = middle;
        else
            high = middle;
    }
    return low;
}
