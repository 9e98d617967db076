/*
 * A tree while it grows. Its nodes are numbered as they are made, which depends on the budget;
 * the tree that goes into the model is renumbered breadth first, which does not.
 */
#ifndef PGW_BOOST_TREE_BUILDER_H
#define PGW_BOOST_TREE_BUILDER_H

#include "tree/numbering.h"
#include "tree/splits.h"

typedef struct pgw_built_node {
    pgw_node node;
    uint32_t bin;

    /* The rest serves a limit on leaves. */
    uint32_t children; /* node.left, even once the split is pruned */
    uint32_t turn;     /* the split's place, from 1, among those that fit the limit; or 0 */
    double gain;       /* of its best split, made or not; 0 if none is known or worthwhile */
} pgw_built_node;

/* A tree as the partition kernel takes it. It stays as it is while the tree grows on. */
typedef struct pgw_routes {
    uint32_t count;
    uint32_t first; /* no row's stored node is a split numbered below this */
    uint32_t category_count;
    pgw_split *splits;
    float *values; /* of the leaves */
    uint32_t *categories;
} pgw_routes;

typedef struct pgw_tree_builder {
    uint32_t count;
    uint32_t category_count;
    uint32_t first_unrouted; /* the lowest node that was split since the last pgw_builder_route */
    pgw_built_node *nodes;
    uint32_t *categories;
} pgw_tree_builder;

/* A node costs this much, with its routes and its copy for the model. */
#define PGW_NODE_BYTES                                                                             \
    (sizeof(pgw_built_node) + sizeof(pgw_split) + 3 * sizeof(float) + sizeof(pgw_node))

/* Starts again, as one leaf with these sums. */
PGW_CHECKED pgw_status pgw_builder_reset(pgw_engine *engine, pgw_tree_builder *builder,
                                         const pgw_split_rules *rules, pgw_pair total,
                                         pgw_error *error);

/* Splits a leaf, whose sums are `total`, and gives the number of its left child. */
PGW_CHECKED pgw_status pgw_builder_split(pgw_engine *engine, pgw_tree_builder *builder,
                                         const pgw_split_rules *rules, uint32_t node,
                                         pgw_weight_range weights, pgw_pair total,
                                         const pgw_candidate *split, uint32_t *left,
                                         pgw_error *error);

/*
 * Makes leaves of the splits that have no turn. Rows may be below them already, so the nodes there
 * stay in the routes, as leaves of the same value.
 */
void pgw_builder_prune(pgw_tree_builder *builder, const pgw_split_rules *rules);

/* Brings `routes` up to date, for rows that have been through the last ones. */
PGW_CHECKED pgw_status pgw_builder_route(pgw_engine *engine, pgw_tree_builder *builder,
                                         pgw_routes *routes, pgw_error *error);

/* Flags the features of the splits from node `first` on. */
void pgw_routes_flag_features(const pgw_routes *routes, uint32_t first, bool *features);

/* Appends the tree to the model, with `intercept` added to its leaves. */
PGW_CHECKED pgw_status pgw_builder_finish(const pgw_tree_builder *builder,
                                          const pgw_numbering *numbering, uint32_t output,
                                          float intercept, pgw_model *model, pgw_error *error);

/*
 * The reverse, without the intercept, for a tree that has yet to be routed. PGW_ERR_DAMAGED, with
 * no message, if a split is not one that the rules' cuts allow.
 */
PGW_CHECKED pgw_status pgw_builder_restore(pgw_engine *engine, pgw_tree_builder *builder,
                                           const pgw_split_rules *rules,
                                           const pgw_numbering *numbering, const pgw_tree *tree,
                                           pgw_error *error);

void pgw_builder_clear(pgw_tree_builder *builder);
void pgw_routes_clear(pgw_routes *routes);

#endif
