/* The launches of the booster's kernels for training. Every pointer in here is to the device. */
#ifndef PGW_BOOST_BACKEND_CUDA_LAUNCHES_H
#define PGW_BOOST_BACKEND_CUDA_LAUNCHES_H

#include "rows/rows.h"
#include "tree/choice.h"
#include "tree/search.h"

#include <pagewood/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How a pass sees its rows. The arrays are for a window, and NULL where it has no use for them. */
typedef struct pgw_device_rows {
    pgw_loss loss;
    float *peaks;
    float *sums;
    float *sample; /* the weights of one that each pass draws */
    pgw_chances chances;
    uint32_t *targets;
    pgw_pair *pairs;
} pgw_device_rows;

typedef struct pgw_row_launches {
    /* Gives each row its base margin, or else `base_margin`, and takes it to the root. */
    pgw_status (*start)(const pgw_device_window *window, pgw_device_nodes nodes, uint32_t output,
                        uint32_t outputs, float base_margin, pgw_error *error);
    /* Adds each row's leaf to its margin and takes it back to the root. */
    pgw_status (*add_leaves)(const pgw_device_window *window, pgw_device_nodes nodes,
                             uint32_t output, const float *values, pgw_error *error);
    /* As pgw_row_kernels.store. Raises `largest`, unless NULL, as pgw_stored has it. */
    pgw_status (*store)(const pgw_device_window *window, const pgw_loss *loss, uint32_t *largest,
                        pgw_error *error);
    /* Fills in the peaks, sums and sample. Counts importances by bucket, unless that is NULL. */
    pgw_status (*prepare)(const pgw_device_window *window, const pgw_device_rows *rows,
                          uint64_t *bucket_counts, pgw_error *error);
    /* Fills in one tree's targets, by node from `table`, and pairs. The sums may be NULL. */
    pgw_status (*fill_pairs)(const pgw_device_window *window, const pgw_device_rows *rows,
                             pgw_device_nodes nodes, uint32_t output, pgw_chances chances,
                             const uint32_t *table, pgw_pair *total, pgw_pair *votes,
                             pgw_error *error);
    /* As pgw_row_kernels.count_exponents, for all outputs of a prepared window. */
    pgw_status (*count_exponents)(const pgw_device_window *window, const pgw_device_rows *rows,
                                  uint64_t *counts, pgw_error *error);
    /* As pgw_sum_residuals, for a prepared window. */
    pgw_status (*sum_residuals)(const pgw_device_window *window, const pgw_device_rows *rows,
                                uint64_t *sums, pgw_error *error);
} pgw_row_launches;

/* A node whose best split is wanted. */
typedef struct pgw_query {
    pgw_pair total;
    pgw_pair *sums;
    const pgw_pair *sibling; /* unless NULL, `sums` are the parent's, and these are taken off */
    pgw_choice choices[3];   /* the tree's, the level's and its own */
    pgw_node_limits limits;
} pgw_query;

/* The search of some nodes' histograms, which cover one run of features. */
typedef struct pgw_device_search {
    const pgw_split_rules *rules;
    const float *feature_weights;
    const bool *features; /* a view's; NULL for all */
    const pgw_query *queries;
    uint32_t query_count;
    uint32_t feature_begin;
    uint32_t feature_end;
    uint32_t searchers; /* for each query, which share out the features */

    /* For each searcher. */
    pgw_candidate *candidates;
    uint32_t *categories;
    pgw_ranked *ranked;

    /* For each query. */
    pgw_candidate *results;
    uint32_t *result_categories;
} pgw_device_search;

typedef struct pgw_search_launches {
    pgw_status (*clear)(pgw_pair *const *sums, uint32_t count, uint64_t slots, pgw_stream stream,
                        pgw_error *error);
    pgw_status (*search)(const pgw_device_search *search, uint64_t slots, pgw_stream stream,
                         pgw_error *error);
} pgw_search_launches;

extern const pgw_row_launches pgw_cuda_rows;
extern const pgw_search_launches pgw_cuda_search;

#ifdef __cplusplus
}
#endif

#endif
