/*
 * Where an iterator is. Positions count the dataset's pages (a view's own), and on through the
 * passes, so that reading ahead runs into the next one:
 *
 *     ... | window: pinned | next: on their way to the device | staged: being read | ahead ...
 */
#ifndef PGW_DATASET_SCAN_POSITION_H
#define PGW_DATASET_SCAN_POSITION_H

#include "dataset/scan/page.h"

typedef struct pgw_position {
    pgw_dataset *dataset;
    const pgw_info *info; /* the dataset's */
    pgw_selection selection;
    bool *blocks_wanted; /* of features */
    bool on_device;
    bool last_pass;
    uint64_t next;     /* the position of the first page not yet handed out */
    uint64_t pass_end; /* the position at which this pass ends */
    uint32_t count;
    pgw_page *window[PGW_WINDOW_PAGES_MAX];
} pgw_position;

static inline uint64_t pgw_index_at(const pgw_position *scan, uint64_t position)
{
    return pgw_selected_page(scan->dataset, position % scan->info->selected_pages);
}

static inline pgw_store *pgw_store_at(const pgw_position *scan, uint32_t part, uint64_t index)
{
    return pgw_part_store(scan->dataset, &scan->selection, part, index);
}

/* The position beyond which nothing is fetched early. */
static inline uint64_t pgw_ahead_end(const pgw_position *scan)
{
    return scan->last_pass ? scan->pass_end : scan->next + scan->info->selected_pages - scan->count;
}

#endif
