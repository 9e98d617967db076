/* Keeping the disk busy with the pages that an iterator will want. */
#ifndef PGW_DATASET_SCAN_READ_AHEAD_H
#define PGW_DATASET_SCAN_READ_AHEAD_H

#include "dataset/scan/position.h"

#define PGW_AHEAD_PAGES_MAX 1024

typedef struct pgw_prefetcher {
    const pgw_position *scan;
    uint64_t unread; /* the position of the first page that is still wanted from the host */
    uint64_t ahead;  /* the position of the first page not yet prefetched */
    uint64_t ahead_bytes;
    uint64_t prefetched_bytes[PGW_AHEAD_PAGES_MAX]; /* by position, from `unread` to `ahead` */
} pgw_prefetcher;

/* Says that the pages before `position` have been pinned, or are not wanted. */
void pgw_read_up_to(pgw_prefetcher *prefetcher, uint64_t position);
/* Prefetches until `bytes_max` await the iterator. */
void pgw_read_ahead(pgw_prefetcher *prefetcher, uint64_t bytes_max);
/* The pages that were read ahead may not be the next ones wanted after all. */
void pgw_stop_reading_ahead(pgw_prefetcher *prefetcher);

#endif
