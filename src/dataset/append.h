/* What an append learns of its rows before it writes any. `added` has them, with raw pages. */
#ifndef PGW_DATASET_APPEND_H
#define PGW_DATASET_APPEND_H

#include "dataset/dataset.h"

#include <pagewood/writer.h>

/*
 * arrivals.c. Gives those of the inputs' files that `old` lacks, which may be none, in a list that
 * ends with NULL. The caller frees it, even after a failure. `origins` is as in the options.
 */
PGW_CHECKED pgw_status pgw_find_arrivals(pgw_dataset *old, const char *const *inputs,
                                         const char *const *origins, const char ***arrivals,
                                         pgw_error *error);

/*
 * repeats.c. Whether two files lie in folders named key=value that give a column of `dataset`
 * (NULL: any column) different values. Their rows then differ even if their bytes do not.
 */
bool pgw_partitions_differ(const pgw_dataset *dataset, const char *path, const char *other);

/*
 * Enters the rows in `history`, which is a copy of the old one. Unless `force`, refuses
 * a file that is in it already, and rows that are those of an earlier load.
 */
PGW_CHECKED pgw_status pgw_enter_load(pgw_dataset *old, pgw_dataset *added, bool force,
                                      pgw_history *history, pgw_error *error);

/* ingest.c. Refuses a build, unless it has `force`, that would lose appended rows or amendments. */
PGW_CHECKED pgw_status pgw_writer_refuse_loss(pgw_writer *writer, pgw_error *error);

/* drift.c. Leaves a warning in the message of `drift`, or nothing. `old` must have cuts. */
PGW_CHECKED pgw_status pgw_measure_drift(const pgw_dataset *old, pgw_dataset *added,
                                         pgw_error *drift, pgw_error *error);

/* A row of a raw page. Its values may be NaN. */
typedef struct pgw_raw_row {
    const float *values;
    const uint32_t *features; /* NULL: they count from 0 */
    uint32_t count;
} pgw_raw_row;

static inline pgw_raw_row pgw_raw_row_of(const pgw_sparse *page, uint32_t row)
{
    if (!page->offsets)
        return (pgw_raw_row){page->values + (size_t)row * page->width, NULL, page->width};

    uint32_t first = page->offsets[row];

    return (pgw_raw_row){page->values + first, page->indices + first,
                         page->offsets[row + 1] - first};
}

#endif
