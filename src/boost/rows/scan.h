/*
 * Passes over the training rows, one at a time. Whoever needs one only begins it, and returns. A
 * sweep then makes it along with other models' passes, and pgw_row_scan_continue finishes it.
 */
#ifndef PGW_BOOST_ROWS_SCAN_H
#define PGW_BOOST_ROWS_SCAN_H

#include "common/parallel.h"
#include "rows/store.h"
#include "rows/sweep.h"

/* What a pass reads besides what the rows are owed, and what it does. Any step may be NULL. */
typedef struct pgw_row_scan_task {
    uint32_t feature_begin;
    uint32_t feature_end;
    const bool *shortlist; /* of those; NULL for all that the trees have drawn */
    bool again;            /* the next pass is likely to want the same */

    pgw_pass_step *each_window; /* on the host, it must prepare each of the window's pages, once */
    pgw_work *each_page;        /* or this, in parallel, once the page is prepared */
    pgw_pass_step *finish;      /* may be collective, and may begin another pass */
    void *context;
    uint64_t window_rows; /* 0 for the store's */
} pgw_row_scan_task;

typedef struct pgw_row_scan {
    pgw_row_store *store;
    pgw_round *report; /* that passes and their time are charged to */
    bool *wanted;      /* the features that the last pass was begun with */
    pgw_row_scan_task task;
    pgw_pass pass;
} pgw_row_scan;

void pgw_row_scan_reserve(pgw_row_scan *self, pgw_fixed_memory *memory);
void pgw_row_scan_close(pgw_row_scan *self);

PGW_CHECKED pgw_status pgw_row_scan_begin(pgw_row_scan *self, const pgw_row_scan_task *task,
                                          pgw_error *error);

/* The same, for a task that says itself what it reads. Its features may be self->wanted. */
PGW_CHECKED pgw_status pgw_row_scan_begin_with(pgw_row_scan *self, const pgw_row_scan_task *task,
                                               const pgw_iter_options *options, pgw_error *error);

/* Begins the pass in which the host makes gradients from a device's margins. It reads no bins. */
PGW_CHECKED pgw_status pgw_row_scan_host_gradients(pgw_row_scan *self, pgw_error *error);

/* Goes on until no pass is unfinished, or one awaits a sweep. */
PGW_CHECKED pgw_status pgw_row_scan_continue(pgw_row_scan *self, pgw_error *error);

/* Flags the features that the routes split on, for another iterator. They last until the next pass
 * is begun. */
const bool *pgw_row_scan_tree_features(pgw_row_scan *self);

static inline bool pgw_is_shortlisted(const pgw_info *info, const bool *shortlist, uint32_t feature)
{
    return shortlist ? shortlist[feature] : pgw_has_feature(info, feature);
}

#endif
