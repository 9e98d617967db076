/*
 * Gathering small nodes, to finish them in memory. One pass measures every node, and each further
 * pass fills the arena with as many as it holds. The passes therefore follow the size of the data
 * over that of the arena, however deep the trees and however many their nodes.
 */
#ifndef PGW_BOOST_BACKEND_CPU_SMALL_NODES_H
#define PGW_BOOST_BACKEND_CPU_SMALL_NODES_H

#include "backend/backend.h"
#include "backend/cpu/subtree.h"

/* Apart from the other threads' in the cache. */
typedef struct pgw_thread_search {
    _Alignas(64) pgw_search search;
} pgw_thread_search;

typedef struct pgw_gatherer {
    pgw_backend *backend;
    pgw_thread_search *searches;
    pgw_coded_feature *coded;
    pgw_gathered *gathered;        /* for each open node */
    struct pgw_node_size *tallies; /* for each thread and open node, within one page */
    uint32_t *row_words;           /* for each thread: a page's targets and places */
    uint32_t begin;                /* the open nodes of the pass at hand */
    uint32_t end;
    bool filling; /* rather than measuring */

    uint8_t *scratch;       /* at the back of the arena */
    uint64_t scratch_bytes; /* for each worker */
    uint32_t workers;
} pgw_gatherer;

/* Begins the first pass. After the last, only the large nodes are open, and have no histograms. */
PGW_CHECKED pgw_status pgw_gatherer_begin(pgw_gatherer *self, pgw_backend *backend,
                                          pgw_thread_search *searches, pgw_error *error);

/* For one whose passes were never finished. It does no harm to another. */
void pgw_gatherer_clear(pgw_gatherer *self);

#endif
