#include "tree/bounds.h"

#include <math.h>

#define LEVEL_BYTES_MAX (8192 * MIB)

pgw_tree_bound pgw_bound_tree(const pgw_config *config, uint32_t depth)
{
    uint64_t rows = config->info->all_rows;
    uint64_t leaves = MIN(UINT64_C(1) << MIN(depth, config->options.max_depth), rows);

    return (pgw_tree_bound){leaves,
                            MIN(leaves * config->categories_max, rows * config->options.max_depth)};
}

/* Every node that is summed has a row, or a sibling that has. */
double pgw_most_open_nodes(const pgw_config *config)
{
    return config->loss.outputs *
           fmin(ldexp(1, (int)config->options.max_depth - 1), (double)config->info->all_rows);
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

    return (double)info->entries * share * config->loss.outputs * config->options.subsample *
           config->options.colsample_bytree;
}

bool pgw_nodes_are_small(const pgw_config *config, uint64_t arena_slots, uint64_t nodes,
                         uint32_t levels)
{
    if (pgw_has_peers(config))
        return false;

    double slots = (double)nodes * (double)config->slots;
    double arena = (double)arena_slots;
    /*
     * A slot of a histogram costs about as much as a value of a gathered node does on each level,
     * and gathering costs about four levels more. Below a million slots, either is too quick to
     * matter.
     */
    bool quicker = slots > 1e6 * config->loss.outputs &&
                   slots > pgw_round_entries(config) * (1 + 4.0 / levels);
    /* Two values take a slot of the arena, and half of it may go to scratch. */
    bool fewer_passes =
        arena > 0 && slots * MIN(levels, 2) > 2 * (pgw_round_entries(config) + 2 * arena);

    return quicker || fewer_passes ||
           (nodes > (uint64_t)PGW_SUMMED_NODES_MAX * config->loss.outputs && levels > 2);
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
