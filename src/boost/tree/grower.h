/*
 * A round's trees while they grow, and their open nodes: the leaves that are to be searched
 * next. This folder knows nothing of rows, pages or devices, only of sums:
 *
 *     policy.h           which open nodes are split, and which are open next
 *     search.h           a node's best split among its sums; splits.h has what a split is worth
 *     column_sampling.h  the features that a node may use
 *     constraints.h      monotone and interaction constraints
 *     builder.h          one tree's nodes; numbering.h gives them the model's features
 *     bounds.h           how large trees and levels can be
 *
 * Invariants:
 *  1. Open nodes are in the order of their trees, and a derived node follows its sibling.
 *  2. A node's split follows from its integer sums, its depth and its path. So the order of the
 *     searches, and the way in which the sums were made, never change a tree.
 *  3. Routes change only in pgw_grower_route and pgw_grower_rewind. So rows can still be taken down
 *     the last round's trees after pgw_grower_reset.
 */
#ifndef PGW_BOOST_TREE_GROWER_H
#define PGW_BOOST_TREE_GROWER_H

#include "common/fixed_memory.h"
#include "tree/builder.h"
#include "tree/column_sampling.h"

#include <pthread.h>

typedef struct pgw_growing_tree {
    pgw_tree_builder builder;
    pgw_routes routes;
    pgw_column_sample columns;
} pgw_growing_tree;

typedef struct pgw_open_node {
    pgw_pair total;
    uint32_t tree;   /* among the round's */
    uint32_t number; /* in its tree's builder */
    uint32_t depth;
    uint32_t path;      /* 1 at the root, then a bit more at each turn, or a hash: see child_path */
    uint32_t histogram; /* its place in the arena, or PGW_NONE */
    bool derived;    /* that holds its parent's sums, less which the previous node's are its own */
    bool splittable; /* if not, it is only summed for its sibling's sake */
    pgw_choice choice;
    pgw_node_limits limits;
    pgw_candidate best;
} pgw_open_node;

typedef struct pgw_grower {
    const pgw_config *config;
    pgw_split_rules rules;
    pgw_growing_tree *trees;
    pthread_mutex_t lock; /* of the builders. A fork could leave `omp critical` held */
    pgw_open_node *nodes;
    uint32_t node_count;
    pgw_open_node *children; /* room for two of each open node, once those are ready */
    bool any_split;          /* in any round */
} pgw_grower;

/* Close it even after a failure. It can be used once its memory is taken and it is started. */
PGW_CHECKED pgw_status pgw_grower_open(pgw_grower *self, const pgw_config *config,
                                       pgw_error *error);
void pgw_grower_reserve(pgw_grower *self, pgw_fixed_memory *memory);
PGW_CHECKED pgw_status pgw_grower_start(pgw_grower *self, pgw_error *error);
void pgw_grower_close(pgw_grower *self);

void pgw_grower_sample_columns(pgw_grower *self, uint32_t round);

/* Makes each tree one open node, whose sums will have the scales of `loss`. */
PGW_CHECKED pgw_status pgw_grower_reset(pgw_grower *self, const pgw_loss *loss, pgw_error *error);

/* Readies the open nodes for their search: each has its features, and no candidate. */
PGW_CHECKED pgw_status pgw_grower_ready(pgw_grower *self, pgw_error *error);

/* Leaves open only the nodes that can be split, each to be summed itself. */
void pgw_grower_forget_histograms(pgw_grower *self);

/* Splits a node by its best candidate, and describes its children. Thread-safe. */
PGW_CHECKED pgw_status pgw_grower_split(pgw_grower *self, const pgw_open_node *node,
                                        pgw_open_node children[2], pgw_error *error);

/* Brings the routes up to date, for rows that have been through the last ones. */
PGW_CHECKED pgw_status pgw_grower_route(pgw_grower *self, pgw_error *error);

/* Makes the routes serve rows that are at the roots instead. */
void pgw_grower_rewind(pgw_grower *self);

/* Flags the features of all the splits that the routes have. */
void pgw_grower_flag_features(const pgw_grower *self, bool *features);

static inline bool pgw_should_split(const pgw_split_rules *rules, const pgw_open_node *node)
{
    return pgw_candidate_is_worthwhile(rules, node->limits.weights, node->total, &node->best);
}

static inline pgw_choice pgw_choose_node_features(const pgw_grower *self, const pgw_open_node *node)
{
    return pgw_sample_node_columns(&self->trees[node->tree].columns, self->config, node->depth,
                                   node->path);
}

static inline bool pgw_node_may_use(const pgw_grower *self, const pgw_open_node *node,
                                    uint32_t feature)
{
    const pgw_column_sample *columns = &self->trees[node->tree].columns;
    const float *weights = self->config->options.feature_weights;

    return pgw_tree_has_feature(columns, feature) &&
           pgw_is_chosen(weights, pgw_level_choice(columns, node->depth), feature) &&
           pgw_is_chosen(weights, node->choice, feature) &&
           pgw_may_interact(&self->rules, &node->limits, feature);
}

#endif
