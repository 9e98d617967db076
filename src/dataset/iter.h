/*
 * The inside of an iterator.
 *
 *     iter.c         options, passes and windows on the host
 *     read_ahead.c   keeping the disk busy
 *     iter_device.c  windows on the device
 *
 * Positions count the dataset's pages (a view's own), and on through the passes, so that reading
 * ahead runs into the next one:
 *
 *     ... | window: pinned | next: on their way to the device | staged: being read | ahead ...
 */
#ifndef PGW_DATASET_ITER_H
#define PGW_DATASET_ITER_H

#include "dataset/page.h"

#define PGW_AHEAD_PAGES_MAX 1024

/* Those of the last window, this one and the next. */
#define PGW_EXCERPTS_MAX (3 * PGW_WINDOW_PAGES_MAX)

struct pgw_iter {
    pgw_dataset *dataset;
    pgw_selection selection;
    bool last_pass;

    uint64_t next;     /* the position of the first page not yet handed out */
    uint64_t pass_end; /* the position at which this pass ends */
    uint32_t count;
    pgw_page *window[PGW_WINDOW_PAGES_MAX];
    bool *blocks_wanted;

    uint64_t unread; /* the position of the first page that is still wanted from the host */
    uint64_t ahead;  /* the position of the first page not yet prefetched */
    uint64_t ahead_bytes;
    uint64_t prefetched_bytes[PGW_AHEAD_PAGES_MAX]; /* by position, from `unread` to `ahead` */

    bool on_device;
    pgw_device_window device_window;
    uint8_t *table; /* the host's draft of what that points to */

    bool excerpting;                         /* then `blocks_wanted` are those that are copied */
    uint64_t excerpted;                      /* no position before this one has an excerpt */
    pgw_replica *excerpts[PGW_EXCERPTS_MAX]; /* by position */

    struct {
        uint64_t pass_ns; /* when the pass began; these are 0 if there is none, or no trace */
        uint64_t window_ns;
        pgw_timer *timer;
    } traced;
};

static inline uint64_t pgw_index_at(const pgw_iter *iter, uint64_t position)
{
    return pgw_selected_page(iter->dataset, position % iter->dataset->info.selected_pages);
}

static inline pgw_store *pgw_store_at(const pgw_iter *iter, uint32_t part, uint64_t index)
{
    return pgw_part_store(iter->dataset, &iter->selection, part, index);
}

/* iter_trace.c. For an engine that has a trace; what ends must have begun. */
void pgw_trace_step_begin(pgw_iter *iter);
void pgw_trace_window_begin(pgw_iter *iter);
void pgw_trace_window_end(pgw_iter *iter);
void pgw_trace_pass_end(pgw_iter *iter);

/* read_ahead.c. The host memory that loading a page takes. */
uint64_t pgw_loading_bytes(const pgw_dataset *dataset, const pgw_selection *selection,
                           uint64_t index);

/* The position beyond which nothing is fetched early. */
uint64_t pgw_ahead_end(const pgw_iter *iter);

/* Says that the pages before `position` have been pinned, or are not wanted. */
void pgw_read_up_to(pgw_iter *iter, uint64_t position);

/* Prefetches until `bytes_max` await the iterator. */
void pgw_read_ahead(pgw_iter *iter, uint64_t bytes_max);

/* The pages that were read ahead may not be the next ones wanted after all. */
void pgw_stop_reading_ahead(pgw_iter *iter);

/* iter.c. Confines a last pass that has not begun to a run of positions. */
void pgw_iter_confine(pgw_iter *iter, uint64_t begin, uint64_t end);

/* Settles pages on the engine's threads. */
PGW_CHECKED pgw_status pgw_settle_pages(const pgw_iter *iter, pgw_page **pages, uint32_t count,
                                        pgw_error *error);

/* iter_device.c. Fills the empty window, of which there is at least one page left in the pass. */
PGW_CHECKED pgw_status pgw_fill_device_window(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max,
                                              pgw_error *error);

/* Refuses a device budget that has no room for the next page. */
PGW_CHECKED pgw_status pgw_require_device_page(const pgw_iter *iter, pgw_error *error);

/* Whether leaving stripes on the host would pay, and both budgets have room for it. */
bool pgw_excerpts_suit(const pgw_iter *iter);

/* Lets go of the excerpts before `position`, which may be UINT64_MAX. */
void pgw_drop_excerpts(pgw_iter *iter, uint64_t position);

#endif
