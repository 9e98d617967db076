/* How large a round's trees and levels can be, and what they cost. */
#ifndef PGW_BOOST_TREE_BOUNDS_H
#define PGW_BOOST_TREE_BOUNDS_H

#include "common/config.h"

/* Few deep trees come near their bound, so levels below this are planned for only given room. */
#define PGW_SURE_DEPTH 8

/* Past this many open nodes to a tree, the histogram kernel spends its time on cache misses. */
#define PGW_SUMMED_NODES_MAX 512

/* The most that one tree can have, if it is no deeper than `depth`. */
typedef struct pgw_tree_bound {
    uint64_t leaves;
    uint64_t categories;
} pgw_tree_bound;

pgw_tree_bound pgw_bound_tree(const pgw_config *config, uint32_t depth);

/* The most nodes that a level can have, and the arena that is wanted where none is gathered. */
double pgw_most_open_nodes(const pgw_config *config);
uint64_t pgw_level_bytes(const pgw_config *config);

/* The values that a round's trees look at. */
double pgw_round_entries(const pgw_config *config);

/* What all the rows of a round's trees come to, were they gathered. */
typedef struct pgw_gathered_size {
    double rows;
    double codes;
    double code_bytes;
    double cells;
} pgw_gathered_size;

pgw_gathered_size pgw_round_gathered_size(const pgw_config *config);

/* What gathering takes beside the arena: two words for each row at hand and each coded feature. */
uint64_t pgw_gatherer_bytes(const pgw_config *config);

/* A subtree that is grown by itself can neither add up ranks nor compete for leaves. */
static inline bool pgw_may_gather(const pgw_config *config)
{
    return !pgw_has_peers(config) && !config->leaves_max;
}

typedef struct pgw_level_shape {
    uint64_t nodes;
    uint32_t levels; /* to go, with this one */
    double share;    /* of the round's rows that the nodes have */
} pgw_level_shape;

/* Whether they are better gathered than given histograms. `arena_slots` is 0 while it is planned.
 */
bool pgw_nodes_are_small(const pgw_config *config, uint64_t arena_slots, pgw_level_shape level);

/* The feature that a slot of a whole histogram belongs to. */
uint32_t pgw_feature_of_slot(const pgw_cuts *cuts, uint64_t slot);

#endif
