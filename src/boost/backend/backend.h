/*
 * Where a round's work is done: cpu/ or cuda/. A back end moves rows, sums them and searches the
 * sums. It decides nothing: the order of a round, the trees and the choice of passes lie above it,
 * on the host, and are the same for both.
 *
 * Invariants:
 *  1. Both give the same bits. Sums are integers, and the arithmetic of a row and the search of a
 *     histogram are each written once, in headers that both compile.
 *  2. An entry that needs the rows only begins a pass (see rows/scan.h). Its results are on the
 *     host, but for histograms, once the pass is finished. Every pass does what the rows are owed.
 *  3. No entry is collective: its results are this rank's alone.
 */
#ifndef PGW_BOOST_BACKEND_BACKEND_H
#define PGW_BOOST_BACKEND_BACKEND_H

#include "rows/scan.h"

/* The open nodes and the run of features that one pass sums. */
typedef struct pgw_node_batch {
    pgw_open_node *nodes;
    uint32_t node_count;
    uint32_t feature_begin;
    uint32_t feature_end;
    const bool *shortlist; /* among those; NULL for all */
    uint64_t first_slot;
    uint64_t slots;
    pgw_pair *arena;
    pgw_pair **sums; /* of the nodes that are not derived, in the order of their targets */
    uint32_t sum_count;
    bool totalling;  /* the nodes are roots, whose totals this pass finds, */
    pgw_pair *votes; /* and unless this is NULL, their rows' votes on the scales are added to it */
} pgw_node_batch;

static inline pgw_pair *pgw_sums_of(const pgw_node_batch *batch, const pgw_open_node *node)
{
    return batch->arena + node->histogram * batch->slots;
}

/* Where the nodes of one tree end, from its first on; and how many of them are not derived. */
static inline uint32_t pgw_end_of_tree(const pgw_node_batch *batch, uint32_t begin,
                                       uint32_t *summed)
{
    uint32_t end = begin;

    for (*summed = 0; end < batch->node_count && batch->nodes[end].tree == batch->nodes[begin].tree;
         end++)
        *summed += !batch->nodes[end].derived;
    return end;
}

/* What rows can be counted by. */
typedef enum pgw_row_measure {
    PGW_BY_IMPORTANCE,
    PGW_BY_EXPONENT,
    PGW_BY_RESIDUAL, /* the sums of rows/smoother.h */
} pgw_row_measure;

static inline uint32_t pgw_counts_of(const pgw_config *config, pgw_row_measure measure)
{
    if (measure == PGW_BY_RESIDUAL)
        return config->loss.smoothed ? (config->loss.outputs + 1) * PGW_SUM_LIMBS : 0;
    return measure == PGW_BY_IMPORTANCE ? PGW_IMPORTANCE_BUCKETS : PGW_SIZE_COUNTS;
}

/* The first member of each back end's own state. */
typedef struct pgw_backend {
    const struct pgw_backend_table *table;
    const pgw_config *config;
    pgw_grower *grower;
    pgw_row_store *store;
    pgw_row_scan *scan;
    pgw_pair *arena; /* in the back end's memory: for histograms, gain bounds or gathered nodes */
    uint64_t arena_slots;
} pgw_backend;

/* For each feature and open node. Under PGW_BOUND_ONE, it cannot beat the node's best split. */
#define PGW_BOUND_ONE (1U << 23)
static inline uint64_t *pgw_gain_bounds(const pgw_backend *backend)
{
    return (uint64_t *)backend->arena;
}

typedef struct pgw_backend_table {
    /* The plan then gives it the memory that depends on the budget. */
    pgw_status (*open)(const pgw_backend *base, pgw_backend **backend, pgw_error *error);
    void (*reserve)(pgw_backend *self, pgw_fixed_memory *memory);
    void (*close)(pgw_backend *self);

    /* A pass that does only what is owed. */
    pgw_status (*update)(pgw_backend *self, pgw_error *error);
    /* A pass that fills in `counts`, which are zero. */
    pgw_status (*count)(pgw_backend *self, pgw_row_measure measure, uint64_t *counts,
                        pgw_error *error);
    /* A pass that fills in the batch's histograms from the rows that have a target. */
    pgw_status (*sum)(pgw_backend *self, const pgw_node_batch *batch, pgw_error *error);
    /* Passes that grow whole subtrees for the open nodes that fit the arena. May be NULL. */
    pgw_status (*finish_small_nodes)(pgw_backend *self, pgw_error *error);
    /* A pass that fills in pgw_gain_bounds for the flagged features; and whether the open nodes
     * allow it, with windows of so many rows. Both may be NULL. */
    pgw_status (*bound_gains)(pgw_backend *self, const bool *features, pgw_error *error);
    bool (*can_bound_gains)(const pgw_backend *self, uint64_t window_rows);

    /* Completes the derived nodes' sums, and improves each node's best split from its sums. */
    pgw_status (*search)(pgw_backend *self, const pgw_node_batch *batch,
                         const pgw_split_rules *rules, pgw_error *error);
    /* Takes note that the grower's routes have changed. */
    pgw_status (*route)(pgw_backend *self, pgw_error *error);
    /* Adds the whole trees to the margins of the set's window, which are started if `first`. */
    pgw_status (*add_trees)(pgw_backend *self, const pgw_row_set *set, bool first,
                            pgw_error *error);
} pgw_backend_table;

#endif
