/*
 * Counts a long column by key prefix, with no sort. The first pass counts all keys, most finely
 * where a preview of its first values found most, and is usually enough. Each later one counts only
 * inside the buckets that pgw_cut_buckets found too coarse.
 */
#ifndef PGW_SKETCH_COUNTER_H
#define PGW_SKETCH_COUNTER_H

#include "pages/sparse.h"
#include "sketch/leaves.h"

/* A page's row weights, and what turns them into integers. */
typedef struct pgw_row_weights {
    const float *weights; /* NULL: every row counts alike */
    int top_exponent;     /* of the dataset's largest weight, as float32 stores it */
} pgw_row_weights;

/* Zeroed, a counter is ready for its first pass. */
typedef struct pgw_counter {
    pgw_bucket *buckets; /* as of the last pass */
    uint32_t bucket_count;

    /* During a pass. */
    pgw_key_range *ranges; /* one for each bucket that is being refined */
    uint32_t range_count;
    uint32_t route_shift;
    /* By key prefix. First pass: its count in the preview, then its first leaf and shift. Later:
     * the first range that reaches it. */
    uint32_t *route;
    bool shaped; /* the preview is over */
    pgw_leaf *leaves;
    uint64_t *carries; /* with weights: each leaf's upper 64 bits */
    uint32_t leaf_count;
} pgw_counter;

/* About the most memory that a counter holds for an ordinary column. */
uint64_t pgw_counter_bytes(uint64_t entries, uint32_t max_bin, bool weighted);

/* These two leave the counter as it was if they fail, and do nothing if called again. */
PGW_CHECKED pgw_status pgw_counter_begin_pass(pgw_engine *engine, pgw_counter *counter,
                                              uint64_t entries, uint32_t max_bin, bool weighted,
                                              pgw_error *error);
PGW_CHECKED pgw_status pgw_counter_end_pass(pgw_engine *engine, pgw_counter *counter,
                                            pgw_error *error);

static inline bool pgw_counter_wants_preview(const pgw_counter *counter)
{
    return !counter->buckets && !counter->shaped;
}

/* Values that are previewed must still be added. */
void pgw_counter_preview(pgw_counter *counter, pgw_values column);
void pgw_counter_shape(pgw_counter *counter); /* ends the preview, as adding does */
void pgw_counter_add(pgw_counter *counter, pgw_isa isa, pgw_values column, pgw_row_weights weights);
void pgw_counter_clear(pgw_counter *counter);

#endif
