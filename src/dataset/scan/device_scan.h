/*
 * Windows on the device. While the caller's kernels work on one window, the next is being copied
 * and those after it are being read. A window has about one queue of bytes that had to be copied,
 * and any number of resident pages between them.
 *
 * With excerpts the kernels use the link too, and copies should fill the time in which they do not.
 * A copy waits for the memory that it reuses, so a window's excerpts are kept through the next, and
 * released as of the moment that the next one's rows have been fetched.
 */
#ifndef PGW_DATASET_SCAN_DEVICE_SCAN_H
#define PGW_DATASET_SCAN_DEVICE_SCAN_H

#include "dataset/scan/read_ahead.h"

/* Those of the last window, this one and the next. */
#define PGW_EXCERPTS_MAX (3 * PGW_WINDOW_PAGES_MAX)

typedef struct pgw_device_scan {
    pgw_position *scan;
    pgw_prefetcher *prefetcher;
    pgw_device_window window;
    uint8_t *table; /* the host's draft of what that points to */

    bool excerpting;    /* then the scan's `blocks_wanted` are those that are copied */
    uint64_t excerpted; /* no position before this one has an excerpt */
    pgw_replica *excerpts[PGW_EXCERPTS_MAX]; /* by position */
} pgw_device_scan;

/* Readies it for a scan that has just been given these options. */
void pgw_device_scan_start(pgw_device_scan *device, const pgw_iter_options *options);
void pgw_device_scan_clear(pgw_device_scan *device);

/* Fills the empty window, of which there is at least one page left in the pass. */
PGW_CHECKED pgw_status pgw_fill_device_window(pgw_device_scan *device, uint64_t rows_max,
                                              uint32_t pages_max, pgw_error *error);
/* Comes before the pages of the window are dropped. */
void pgw_end_device_window(pgw_device_scan *device);
/* Refuses a device budget that has no room for the next page. */
PGW_CHECKED pgw_status pgw_require_device_page(const pgw_device_scan *device, pgw_error *error);
/* Lets go of the excerpts before `position`, which may be UINT64_MAX. */
void pgw_drop_excerpts(pgw_device_scan *device, uint64_t position);

#endif
