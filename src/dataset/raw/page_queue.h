/* Raw pages, held only until there are enough to work on together. */
#ifndef PGW_DATASET_RAW_PAGE_QUEUE_H
#define PGW_DATASET_RAW_PAGE_QUEUE_H

#include "dataset/raw/raw_page.h"
#include "dataset/scan/iter.h"

/* The caller sets the first group of members and zeroes the rest. */
typedef struct pgw_page_queue {
    pgw_engine *engine;
    uint32_t count_max;
    bool on_device; /* as pgw_feed.on_device. Pages that are cut on the host are then uploaded */
    bool weighted;  /* whether the sink needs weights */
    pgw_window_sink *sink;
    void *context;

    uint32_t count;
    bool borrows;
    struct pgw_queued_page *pages;
} pgw_page_queue;

/* A page that was cut on the host is recoded. */
PGW_CHECKED pgw_status pgw_page_queue_add(pgw_page_queue *queue, const pgw_raw_page *page,
                                          const pgw_binning *binning,
                                          const pgw_recodings *recodings, pgw_error *error);

/* Hands the pages on, if any still lies in its batch. */
PGW_CHECKED pgw_status pgw_page_queue_end_loan(pgw_page_queue *queue, pgw_error *error);

/* Hands on the last pages if `status` is PGW_OK, and frees all. */
PGW_CHECKED pgw_status pgw_page_queue_end(pgw_page_queue *queue, pgw_status status,
                                          pgw_error *error);

#endif
