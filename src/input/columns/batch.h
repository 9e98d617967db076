/* The one kind of batch that every input is turned into. */
#ifndef PGW_INPUT_COLUMNS_BATCH_H
#define PGW_INPUT_COLUMNS_BATCH_H

#include "base/common.h"

#define PGW_TOO_LARGE "the value is infinite, or too large for a 32-bit float"

/* The extremes of a field that has been surveyed, and has no -0. A NaN makes one of them NaN. */
typedef struct pgw_range {
    bool known;
    float least;
    float most;
} pgw_range;

/* If so, the field has passed on the device. If not, the host must look for the fault, if any. */
static inline bool pgw_range_is_within(pgw_range range, float least, float most)
{
    return range.known && range.least >= least && range.most <= most;
}

/*
 * Compact, aligned float32 rows, dense or CSR, in which NaN is missing. Fields that are absent are
 * NULL. The writer refuses what is not finite, negative weights, bad CSR offsets and indices, and a
 * qid that comes back; for batches from the caller, its message names batch, row and feature.
 */
typedef struct pgw_plain_batch {
    uint64_t rows;
    uint32_t features;
    const float *values;     /* dense: rows x features, by row. CSR: one for each index */
    const uint64_t *offsets; /* CSR: rows + 1 positions in values and indices. Dense: NULL */
    const uint32_t *indices; /* CSR: features, in any order within a row */

    const float *labels;
    const float *weights;
    const float *base_margins;
    const float *lower_bounds;
    const float *upper_bounds;
    const uint64_t *qids;
    uint32_t targets;      /* labels for each row; 0 means 1 */
    uint32_t margin_width; /* likewise */
    pgw_range ranges[5];   /* of the five fields of floats, in order */

    /* Values, offsets and indices are on the engine's device, for work on pgw_tier_stream. */
    bool on_device;
    bool was_double; /* and have been narrowed there, but not checked */

    /* Where these rows were in what the caller gave, for messages. */
    uint64_t number;
    uint64_t first_row;
} pgw_plain_batch;

typedef pgw_status pgw_batch_sink(void *context, const pgw_plain_batch *batch, pgw_error *error);

#endif
