/*
 * The two kernels that every booster runs on GHist pages: partition and histogram. Both are exact
 * integer work, so their results do not depend on threads, pages or instruction set.
 */
#ifndef PAGEWOOD_KERNELS_H
#define PAGEWOOD_KERNELS_H

#include <pagewood/layouts.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a tree node does with its rows. Children have higher numbers than their parent. */
typedef struct pgw_split {
    uint32_t left; /* the left child, or 0 at a leaf; the right child is left + 1 */
    uint32_t feature;
    uint32_t bin; /* bins below this go left */
    bool missing_left;
    uint32_t right_count;       /* unless 0, `bin` is not used: */
    const uint32_t *right_bins; /* these, in rising order, go right and all others left */
} pgw_split;

/*
 * Moves each row of a GHist page down from its node in `nodes` until it reaches a leaf. `splits`
 * has `count` nodes; no row starts at a split numbered below `first`. `nodes` has `node_bytes`
 * (1, 2 or 4) for each row, padded as row state is. Runs on the calling thread.
 */
PGW_API void pgw_partition(const pgw_page *page, const pgw_split *splits, uint32_t first,
                           uint32_t count, void *nodes, uint32_t node_bytes);

/* A gradient and a hessian in fixed point. The caller's scale keeps every sum within 63 bits. */
typedef struct pgw_pair {
    int64_t grad;
    int64_t hess;
} __attribute__((aligned(16))) pgw_pair;

/*
 * In a histogram, a feature has one slot for each bin and then one that the kernel uses as
 * scratch. The sum over missing values is the node's total less the feature's bins.
 */
PGW_ANYWHERE uint64_t pgw_first_slot(const pgw_cuts *cuts, uint32_t feature)
{
    return (uint64_t)cuts->offsets[feature] + feature;
}

/* Sums into `targets` histograms, each of which covers the same run of features. */
typedef struct pgw_histogram_job {
    uint32_t feature_begin;
    uint32_t feature_end;
    const bool *features; /* one flag for each feature of the dataset; NULL: all in the run */
    uint32_t targets;
    pgw_pair *const *sums; /* for each target, the slots from that of feature_begin on */

    /*
     * The callbacks run on several threads, never two at once for one page. `page` counts within
     * the window. `select` writes each row's target, or PGW_NONE to leave it out; `gradients` then
     * gives the pairs of `count` (at most PGW_GRADIENT_ROWS) selected rows, in rising order.
     */
    void (*select)(void *context, uint32_t page, uint32_t *targets);
    void (*gradients)(void *context, uint32_t page, const uint32_t *rows, uint32_t count,
                      pgw_pair *pairs);
    void *context;
} pgw_histogram_job;

#define PGW_GRADIENT_ROWS 512

/* The histogram kernel's working memory. It serves one call at a time. */
typedef struct pgw_histogrammer pgw_histogrammer;

/* The least and the most memory that pgw_histogrammer_create takes for a dataset. */
PGW_API uint64_t pgw_histogrammer_bytes_min(const pgw_dataset *dataset);
PGW_API uint64_t pgw_histogrammer_bytes_max(const pgw_dataset *dataset);

/* Takes at most `bytes_max`, or its least if that is more. More memory gives longer windows. */
PGW_API PGW_CHECKED pgw_status pgw_histogrammer_create(const pgw_dataset *dataset,
                                                       uint64_t bytes_max,
                                                       pgw_histogrammer **histogrammer,
                                                       pgw_error *error);
PGW_API void pgw_histogrammer_close(pgw_histogrammer *histogrammer);

/* The most rows that a window may have. */
PGW_API uint64_t pgw_histogrammer_rows(const pgw_histogrammer *histogrammer);

/* Adds the selected rows of a window of GHist pages to the job's sums, on the engine's threads. */
PGW_API PGW_CHECKED pgw_status pgw_histogram_add_sized(pgw_histogrammer *histogrammer,
                                                       const pgw_window *window,
                                                       const pgw_histogram_job *job, size_t size,
                                                       pgw_error *error);
PGW_WRAPPER pgw_status pgw_histogram_add(pgw_histogrammer *histogrammer, const pgw_window *window,
                                         const pgw_histogram_job *job, pgw_error *error)
{
    return pgw_histogram_add_sized(histogrammer, window, job, sizeof *job, error);
}

#ifdef __cplusplus
}
#endif

#endif
