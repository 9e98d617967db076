/*
 * From pages of one kind to cuts, and to binned pages of any kind.
 *
 * A feed gives pages, again and again. The sketch makes cuts of them (cuts.h), and a page binner
 * makes binned pages (page_binner.h). derive.h does both for a dataset that is finished.
 *
 * 1. Cuts and binned bytes follow from the rows alone: not from the budget, the threads, the size
 * of a window, or the side that the pages are on.
 * 2. A dataset gets a kind of page only when all of its pages are made.
 * 3. What is made here can be made again from raw pages, so it need not last if the cache is busy.
 */
#ifndef PGW_DATASET_BINNING_FEED_H
#define PGW_DATASET_BINNING_FEED_H

#include "dataset/scan/iter.h"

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
 * The dataset must have pages of the kind. Raw pages are fed on the device if the engine
 * was opened for one, or has had any of them there.
 */
pgw_feed pgw_stored_feed(pgw_dataset *dataset, pgw_kind kind);
/* The best pages to make a binned kind from. The dataset must have some with features. */
pgw_feed pgw_best_feed(pgw_dataset *dataset);

/* How many pages to work on at once, if each takes `page_bytes` and `kept_bytes` are spoken for. */
uint32_t pgw_pages_at_once(pgw_engine *engine, uint64_t pages, uint64_t page_bytes,
                           uint64_t kept_bytes);
/* The same for pages on the device, and bytes of its budget. */
uint32_t pgw_device_pages_at_once(pgw_engine *engine, uint64_t pages, uint64_t page_bytes,
                                  uint64_t kept_bytes);

#endif
