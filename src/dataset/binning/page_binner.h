/*
 * Makes the pages of one binned kind from windows of pages, which come in order. A window is on the
 * host, or as a feed on the device gives it.
 */
#ifndef PGW_DATASET_BINNING_PAGE_BINNER_H
#define PGW_DATASET_BINNING_PAGE_BINNER_H

#include "dataset/binning/feed.h"
#include "dataset/format/change.h"

typedef struct pgw_page_binner pgw_page_binner;

/* The memory for each page of a window, on the side where the feed has them. */
uint64_t pgw_page_binner_page_bytes(const pgw_dataset *dataset, const pgw_feed *feed,
                                    pgw_kind kind);

PGW_CHECKED pgw_status pgw_page_binner_open(const pgw_change *change, pgw_dataset *dataset,
                                            pgw_kind kind, double sparse_threshold,
                                            pgw_page_binner **binner, pgw_error *error);
PGW_CHECKED pgw_status pgw_page_binner_add(void *binner, const pgw_window *window,
                                           pgw_error *error);
/* Gives the dataset the pages if `status` is PGW_OK, and frees the binner, which may be NULL. */
PGW_CHECKED pgw_status pgw_page_binner_close(pgw_page_binner *binner, pgw_status status,
                                             pgw_error *error);

/* All three, over one pass of a feed. */
PGW_CHECKED pgw_status pgw_make_pages(const pgw_change *change, pgw_dataset *dataset,
                                      const pgw_feed *feed, pgw_kind kind, double sparse_threshold,
                                      pgw_error *error);

#endif
