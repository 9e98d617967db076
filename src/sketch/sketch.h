/*
 * Makes a dataset's cuts in passes over its raw pages. Columns are worked in groups that fit the
 * budget. A short column is collected and sorted in one pass, and a long one is counted, in one
 * or two. Neither choice can change the cuts; see buckets.h.
 */
#ifndef PGW_SKETCH_SKETCH_H
#define PGW_SKETCH_SKETCH_H

#include "pages/schema.h"
#include "sketch/counter.h"

typedef struct pgw_sketch pgw_sketch;

typedef struct pgw_sketch_column {
    pgw_counter *counter; /* NULL for a collected column */
    /* Collected keys, then as many weights if there are any. The thresholds replace them. */
    uint32_t *words;
    uint32_t count; /* of keys, and then of thresholds */
    bool done;
} pgw_sketch_column;

static inline bool pgw_column_wants_preview(const pgw_sketch_column *column)
{
    return column->counter && !column->done && pgw_counter_wants_preview(column->counter);
}

/* The columns that are being worked on. */
typedef struct pgw_sketch_group {
    uint32_t begin;
    uint32_t end;
    pgw_sketch_column *columns;
    uint32_t
        *words; /* of all columns, in order. None has thresholds while any is being collected */
} pgw_sketch_group;

typedef struct pgw_sketch_input {
    const pgw_schema *schema;
    const uint64_t *entries; /* for each feature, no fewer than its values */
    uint32_t max_bin;
    bool weighted;
    float weight_max;
    uint64_t reading_bytes; /* of the budget, that the passes themselves must have */
    uint64_t queue_bytes;   /* and that they could use besides */

    /* Unless NULL, approves each pass. PGW_ERR_BUDGET makes the group shorter. */
    pgw_status (*approve)(void *context, pgw_sketch_group group, pgw_error *error);
    void *context;
} pgw_sketch_input;

/* The memory of a sketch that works one small group at a time, the cuts aside. */
uint64_t pgw_sketch_least_bytes(const pgw_sketch_input *input);

/* About the most that one column's tables take in any pass. */
uint64_t pgw_sketch_column_bytes(const pgw_sketch_input *input);

/* The most that the cuts can take. */
uint64_t pgw_sketch_cuts_bytes(const pgw_sketch_input *input);

/* What `input` points to must outlive the sketch. */
PGW_CHECKED pgw_status pgw_sketch_create(pgw_engine *engine, const pgw_sketch_input *input,
                                         pgw_sketch **sketch, pgw_error *error);

/* Ends the last pass, if any, and gives the features that the next must add: none at the end. */
PGW_CHECKED pgw_status pgw_sketch_next_pass(pgw_sketch *sketch, uint32_t *feature_begin,
                                            uint32_t *feature_end, pgw_error *error);

/* Adds pages, in any order, on the engine's threads. `columns` has them transposed. */
PGW_CHECKED pgw_status pgw_sketch_add(pgw_sketch *sketch, const pgw_window *window,
                                      const pgw_transposed *columns, pgw_error *error);

/* For a caller that fills a pass's counters and collects its keys by other means. */
pgw_sketch_group pgw_sketch_group_of(const pgw_sketch *sketch);

/* Hands over the finished cuts, whose two arrays the caller frees with pgw_free. */
pgw_cuts pgw_sketch_take_cuts(pgw_sketch *sketch);

void pgw_sketch_close(pgw_sketch *sketch);

#endif
