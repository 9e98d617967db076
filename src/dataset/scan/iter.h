/*
 * Reading a dataset: iterators, the pages that they hand out, and views.
 *
 * An iterator is a position (position.h) and three parts that follow it, each with its own state:
 * reading ahead, windows on the device, and the trace.
 *
 * 1. Nothing here makes pages. The public pgw_iter_open, which does, is in binning/on_demand.c.
 * 2. A page that is handed out is pinned and checked, until the next step or its last release.
 * 3. A step that fails skips no page: the next step tries the same ones again.
 * 4. A refusal of the budget stands only for one page, with nothing else held.
 */
#ifndef PGW_DATASET_SCAN_ITER_H
#define PGW_DATASET_SCAN_ITER_H

#include <pagewood/pages.h>
#include <pagewood/plumbing.h>

PGW_DEFINE_AUTO(pgw_iter_close)

/* Makes an iterator that has no pass until it is started. */
PGW_CHECKED pgw_status pgw_iter_create(pgw_dataset *dataset, pgw_iter **iter, pgw_error *error);
pgw_dataset *pgw_iter_dataset(const pgw_iter *iter);

PGW_CHECKED pgw_status pgw_check_iter_options(const pgw_dataset *dataset,
                                              const pgw_iter_options *options, pgw_error *error);
/* Ends any pass, and begins one over pages that the dataset has. */
PGW_CHECKED pgw_status pgw_iter_start(pgw_iter *iter, const pgw_iter_options *options,
                                      pgw_error *error);
/* Confines a last pass that has not begun to a run of positions. */
void pgw_iter_confine(pgw_iter *iter, uint64_t begin, uint64_t end);

/* Takes the windows of one pass, in order. */
typedef pgw_status pgw_window_sink(void *context, const pgw_window *window, pgw_error *error);

/* Walks pages that exist once, at most `pages_max` at a time, and reports that as `stage`. */
PGW_CHECKED pgw_status pgw_walk(pgw_dataset *dataset, pgw_iter_options options, uint32_t pages_max,
                                const char *stage, pgw_window_sink *sink, void *context,
                                pgw_error *error);

#endif
