/*
 * Finishing a small node in memory, a feature at a time, with no histogram of a whole node.
 *
 * A feature that most rows have is a column of codes. Each node of the subtree is a run of row
 * numbers, by which it sums a column into a histogram that stays in L1. The other features' values
 * are listed as cells, and sorted by slot once; each node is a run of those too, which is its own
 * sparse histogram. So time follows the values present, however many bins there are.
 */
#ifndef PGW_BOOST_BACKEND_CPU_SUBTREE_H
#define PGW_BOOST_BACKEND_CPU_SUBTREE_H

#include "tree/grower.h"
#include "tree/search.h"

typedef struct pgw_node_cell {
    uint32_t slot; /* a feature's scratch slot stands for nothing */
    uint32_t row;  /* among the node's */
} pgw_node_cell;

typedef struct pgw_coded_feature {
    uint32_t feature;
    uint32_t code_bytes;
} pgw_coded_feature;

/* A node's rows and values, gathered. */
typedef struct pgw_gathered {
    uint64_t row_count;
    uint64_t cell_count;
    pgw_pair *pairs;
    pgw_node_cell *cells;
    uint8_t *codes;       /* a column for each coded feature that the node's tree has, in order */
    uint64_t column_rows; /* row_count, made even so that all columns are aligned */
    uint32_t row_bytes;   /* of all columns together */
} pgw_gathered;

#define PGW_SUBTREE_ROW_BYTES (2 * sizeof(pgw_pair) + 3 * sizeof(uint32_t)) /* of scratch */

/* The scratch memory that pgw_grow_subtree needs; a multiple of 64. */
uint64_t pgw_subtree_scratch_bytes(const pgw_gathered *node);

/* `coded` has the configuration's coded features, in rising order. */
PGW_CHECKED pgw_status pgw_grow_subtree(pgw_grower *grower, const pgw_open_node *root,
                                        const pgw_gathered *gathered,
                                        const pgw_coded_feature *coded, void *scratch,
                                        pgw_search *search, pgw_error *error);

#endif
