/*
 * The histogram kernel. A window is cut into shares of whole pages, and worked in two phases.
 *
 * Staging (histogram.c) sorts each share's selected rows by target, and lays their pairs out in
 * that order. Summing (histogram_codes.c) takes a stripe of a share at a time: it turns 8 columns
 * into a tile of rows in the same order, and runs through the tile one target after another. So
 * the sums being added to are always in L1 and everything else is read in sequence, and a deep
 * level costs little more for each value than the root. Making a tile waits for memory and summing
 * for stores, so the next tile's columns are prefetched while this one is summed.
 */
#ifndef PGW_PAGES_HISTOGRAM_H
#define PGW_PAGES_HISTOGRAM_H

#include "pages/ghist.h"

#include <pthread.h>

#define PGW_SUM_LOCKS 256
#define PGW_END_MARKS 8
#define PGW_PRIVATE_SLOTS (PGW_TILE_LANES * 17 * 17) /* a lane: 256 bins, or two features of 16 */

typedef struct pgw_staged_page {
    const pgw_page_view *view;
    uint32_t share;
    uint32_t selected;
    uint32_t *targets; /* by row */
    uint32_t *places;  /* by selected row: where it is in the share's order */
    uint32_t *rows;    /* the selected ones, rising, and then PGW_END_MARKS of PGW_NONE */
    uint32_t *cursors; /* by target: at first its rows here, then the next place for one */
} pgw_staged_page;

typedef struct pgw_share {
    uint32_t first_page;
    uint32_t end_page;
    pgw_pair *pairs;
    uint32_t *starts; /* targets + 1 places */
} pgw_share;

struct pgw_histogrammer {
    pgw_engine *engine;
    const pgw_binning *binning;
    uint64_t window_rows;
    uint32_t share_rows;
    uint32_t threads; /* that have a tile */

    uint32_t *row_words;                  /* behind the staged pages' targets, places and rows */
    pgw_pair *pairs;                      /* behind the shares' */
    uint32_t *counts;                     /* behind cursors and starts */
    pgw_tile_row *tiles;                  /* for each thread */
    pgw_pair *private_sums;               /* for each thread; zero between uses */
    pthread_mutex_t locks[PGW_SUM_LOCKS]; /* for sums that several shares add to */

    const pgw_histogram_job *job;
    uint32_t page_count;
    uint32_t share_count;
    pgw_staged_page pages[PGW_WINDOW_PAGES_MAX];
    pgw_share shares[PGW_WINDOW_PAGES_MAX];
};

static inline uint64_t pgw_tile_rows(uint64_t share_rows)
{
    return round_up(share_rows, 64) + 64; /* a page's padding may be written past its rows */
}

static inline const pgw_stripe *pgw_staged_stripe(const pgw_staged_page *page, uint32_t stripe)
{
    return (const pgw_stripe *)page->view->stripes[stripe];
}

static inline uint64_t pgw_slot_in_job(const pgw_histogrammer *self, uint32_t feature)
{
    const pgw_cuts *cuts = &self->binning->cuts;

    return pgw_first_slot(cuts, feature) - pgw_first_slot(cuts, self->job->feature_begin);
}

/* The dataset layer, which knows what a dataset is, exports these. */
uint64_t pgw_histogrammer_least(const pgw_info *info);
uint64_t pgw_histogrammer_most(const pgw_info *info, const pgw_binning *binning);
PGW_CHECKED pgw_status pgw_histogrammer_make(const pgw_info *info, const pgw_binning *binning,
                                             uint64_t bytes_max, pgw_histogrammer **histogrammer,
                                             pgw_error *error);

/* A thread's task: the coded columns of a stripe, over a share. */
typedef struct pgw_sum_task {
    const pgw_share *share; /* NULL if there is no such task */
    uint32_t stripe;
} pgw_sum_task;

/* Does a task with the tile of `thread`, and prefetches the beginning of the next. */
void pgw_sum_codes(pgw_histogrammer *self, pgw_sum_task task, pgw_sum_task next, uint32_t thread);

/* Sums the lists of a stripe over the window. Nothing else may be summing the stripe. */
void pgw_sum_lists(const pgw_histogrammer *self, uint32_t stripe);

#endif
