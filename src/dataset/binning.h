/* From pages of one kind to cuts, and to binned pages of any kind. */
#ifndef PGW_DATASET_BINNING_H
#define PGW_DATASET_BINNING_H

#include "dataset/change.h"

#define PGW_MAX_BIN_DEFAULT 256

/* Pages that can be walked again and again: those of a store, or of a source that is replayed. */
typedef struct pgw_feed {
    /* One pass. Unless `sketching`, the pages need no weights, and will not be wanted again. */
    pgw_status (*walk)(const struct pgw_feed *feed, bool sketching, uint32_t pages_max,
                       pgw_window_sink *sink, void *context, pgw_error *error);
    void *source;
    pgw_kind kind;
    uint32_t rows_max;      /* of a page, as are the next two */
    uint64_t page_bytes;    /* decoded */
    uint64_t loading_bytes; /* with its weights, and whatever reading it takes */

    /*
     * The pages are SparsePages with their values and weights on the device, and `device_blocks`
     * set. They serve the work that a sink queues on pgw_tier_stream before it returns. Then
     * `loading_bytes` are of the device's budget, and reading takes `host_bytes` of the host's.
     */
    bool on_device;
    uint64_t host_bytes;
} pgw_feed;

static inline const char *pgw_stage_name(bool sketching)
{
    return sketching ? "sketching" : "binning";
}

/*
 * maker.c. The dataset must have pages of the kind. Raw pages are fed on the device if the engine
 * was opened for one, or has had any of them there.
 */
pgw_feed pgw_stored_feed(pgw_dataset *dataset, pgw_kind kind);

/* How many pages to work on at once, if each takes `page_bytes` and `kept_bytes` are spoken for. */
uint32_t pgw_pages_at_once(pgw_engine *engine, uint64_t pages, uint64_t page_bytes,
                           uint64_t kept_bytes);

/* The same for pages on the device, and bytes of its budget. */
uint32_t pgw_device_pages_at_once(pgw_engine *engine, uint64_t pages, uint64_t page_bytes,
                                  uint64_t kept_bytes);

/* Runs `work` on 0 to count - 1 on the engine's threads, and reports the first failure. */
PGW_CHECKED pgw_status pgw_for_each(pgw_engine *engine, uint32_t count,
                                    pgw_status (*work)(void *, uint32_t, pgw_error *),
                                    void *context, pgw_error *error);

/*
 * Makes the pages of one binned kind from windows of pages, which come in order. A window is on the
 * host, or as a feed on the device gives it.
 */
typedef struct pgw_maker pgw_maker;

/* The memory for each page of a window, on the side where the feed has them. */
uint64_t pgw_maker_page_bytes(const pgw_dataset *dataset, const pgw_feed *feed, pgw_kind kind);

PGW_CHECKED pgw_status pgw_maker_open(const pgw_change *change, pgw_dataset *dataset, pgw_kind kind,
                                      double sparse_threshold, pgw_maker **maker, pgw_error *error);
PGW_CHECKED pgw_status pgw_maker_add(void *maker, const pgw_window *window, pgw_error *error);

/* Gives the dataset the pages if `status` is PGW_OK, and frees the maker, which may be NULL. */
PGW_CHECKED pgw_status pgw_maker_close(pgw_maker *maker, pgw_status status, pgw_error *error);

/* All three, over one pass of a feed. */
PGW_CHECKED pgw_status pgw_make_pages(const pgw_change *change, pgw_dataset *dataset,
                                      const pgw_feed *feed, pgw_kind kind, double sparse_threshold,
                                      pgw_error *error);

/* cuts.c. These two give the dataset bins, whose pages are not yet planned. */
PGW_CHECKED pgw_status pgw_borrow_cuts(pgw_dataset *dataset, const pgw_dataset *reference,
                                       pgw_error *error);

/* Takes the arrays of `cuts`, which are from pgw_copy_cuts. The schema may gain categories. */
PGW_CHECKED pgw_status pgw_adopt_cuts(pgw_dataset *dataset, pgw_cuts *cuts, pgw_error *error);

/* The caller frees the copy's arrays, even after a failure. */
PGW_CHECKED pgw_status pgw_copy_cuts(pgw_engine *engine, const pgw_cuts *given, pgw_cuts *copy,
                                     pgw_error *error);

/*
 * Gives the dataset the cuts and the plan of `old`, whose pages then suit it too. Categories that
 * only its own schema has get further bins.
 */
PGW_CHECKED pgw_status pgw_widen_cuts(pgw_dataset *dataset, const pgw_dataset *old,
                                      pgw_error *error);

/* Plans the dataset's binned pages for rows like those of `table`. */
PGW_CHECKED pgw_status pgw_plan_pages(pgw_dataset *dataset, const pgw_table *table,
                                      pgw_error *error);

/* Makes cuts of `max_bin` unless the dataset has bins, and then pages of `kind`. */
PGW_CHECKED pgw_status pgw_bin_feed(const pgw_change *change, pgw_dataset *dataset,
                                    const pgw_feed *feed, uint32_t max_bin, pgw_kind kind,
                                    pgw_error *error);

/* Gives the dataset the cuts that the sketch makes, with their plan and no pages. */
PGW_CHECKED pgw_status pgw_make_cuts(pgw_dataset *dataset, const pgw_feed *feed, uint32_t max_bin,
                                     pgw_error *error);

PGW_CHECKED pgw_status pgw_check_max_bin(uint32_t *max_bin, pgw_error *error);

/* derive.c. The best pages to make a binned kind from. The dataset must have some with features. */
pgw_feed pgw_best_feed(pgw_dataset *dataset);

/* Makes binned pages from those, and publishes the change. */
PGW_CHECKED pgw_status pgw_make_kind(pgw_change *change, pgw_dataset *dataset, pgw_kind kind,
                                     double sparse_threshold, pgw_error *error);

/* Gives hit counts to a dataset that has cuts. */
PGW_CHECKED pgw_status pgw_make_hits(pgw_dataset *dataset, pgw_error *error);

#endif
