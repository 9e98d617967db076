/*
 * Finishing a small node in memory. Its values are sorted by slot once; from then on each node of
 * the subtree is a run of them, which is its own sparse histogram. So time follows the values
 * present, however many bins there are.
 */
#ifndef PGW_BOOST_BACKEND_CPU_SUBTREE_H
#define PGW_BOOST_BACKEND_CPU_SUBTREE_H

#include "tree/grower.h"
#include "tree/search.h"

typedef struct pgw_node_cell {
    uint32_t slot; /* a feature's scratch slot stands for nothing */
    uint32_t row;  /* among the node's */
} pgw_node_cell;

/* A node's rows and values, gathered. */
typedef struct pgw_gathered {
    uint64_t row_count;
    uint64_t cell_count;
    pgw_pair *pairs;
    pgw_node_cell *cells;
} pgw_gathered;

/* The scratch memory that pgw_grow_subtree needs; a multiple of 64. */
uint64_t pgw_subtree_scratch_bytes(const pgw_gathered *node);

PGW_CHECKED pgw_status pgw_grow_subtree(pgw_grower *grower, const pgw_open_node *root,
                                        const pgw_gathered *gathered, void *scratch,
                                        pgw_search *search, pgw_error *error);

#endif
