/* Raw pages from a cutter, held only until there are enough to work on together. */
#ifndef PGW_DATASET_HELD_H
#define PGW_DATASET_HELD_H

#include "dataset/cutter.h"

/* The caller sets the first group of members and zeroes the rest. */
typedef struct pgw_held_pages {
    pgw_engine *engine;
    uint32_t count_max;
    bool on_device; /* as pgw_feed.on_device. Pages that are cut on the host are then uploaded */
    bool weighted;  /* whether the sink needs weights */
    pgw_window_sink *sink;
    void *context;

    uint32_t count;
    bool borrows;
    struct pgw_held_page *pages;
} pgw_held_pages;

/* A page that was cut on the host is recoded. */
PGW_CHECKED pgw_status pgw_held_add(pgw_held_pages *held, const pgw_cutter *page,
                                    const pgw_binning *binning, const pgw_recodings *recodings,
                                    pgw_error *error);

/* Hands the pages on, if any still lies in its batch. */
PGW_CHECKED pgw_status pgw_held_end_loan(pgw_held_pages *held, pgw_error *error);

/* Hands on the last pages if `status` is PGW_OK, and frees all. */
PGW_CHECKED pgw_status pgw_held_end(pgw_held_pages *held, pgw_status status, pgw_error *error);

#endif
