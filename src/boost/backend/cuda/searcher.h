/* Searching a batch's histograms on the device, as many nodes at a time as there is room for. */
#ifndef PGW_BOOST_BACKEND_CUDA_SEARCHER_H
#define PGW_BOOST_BACKEND_CUDA_SEARCHER_H

#include "backend/backend.h"
#include "backend/cuda/launches.h"
#include "backend/cuda/layout.h"

typedef struct pgw_cuda_searcher {
    const pgw_grower *grower;
    pgw_stream stream;
    uint32_t queries_max; /* these two are set before it is laid out */
    uint32_t searchers_max;

    pgw_query *queries; /* these three are the host's side of a search */
    pgw_candidate *results;
    uint32_t *result_categories;

    /* On the device. */
    pgw_device_search search;
    struct pgw_device_rules *rules;
    uint32_t *offsets;
    bool *categorical;
    int8_t *directions;
    pgw_list_set *lists;
} pgw_cuda_searcher;

void pgw_searcher_lay_out(pgw_cuda_searcher *self, const pgw_config *config, pgw_cuda_layout *all);

/* Once it is laid out. Close it even after a failure. */
PGW_CHECKED pgw_status pgw_searcher_open(pgw_cuda_searcher *self, const pgw_grower *grower,
                                         pgw_stream stream, pgw_error *error);
void pgw_searcher_close(pgw_cuda_searcher *self);

PGW_CHECKED pgw_status pgw_searcher_search(const pgw_cuda_searcher *self,
                                           const pgw_node_batch *batch,
                                           const pgw_split_rules *rules, pgw_error *error);

#endif
