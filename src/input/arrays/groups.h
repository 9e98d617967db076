/* Follows query groups from batch to batch, and gives every row its qid and its group's weight. */
#ifndef PGW_INPUT_ARRAYS_GROUPS_H
#define PGW_INPUT_ARRAYS_GROUPS_H

#include "input/arrays/fields.h"

/* Zeroed before the first batch. */
typedef struct pgw_grouping {
    uint64_t first_id; /* of groups that are given by size */
    uint64_t started;  /* groups, not counting empty ones */
    uint64_t next;     /* position in this batch's "group" and "group_weight" */
    uint64_t next_run; /* and in its runs of qids */

    bool by_size;

    /* Of the last group that started. */
    uint64_t qid;
    uint64_t rows_left; /* where sizes are given */
    uint64_t batch;
    float weight;
} pgw_grouping;

/* Checks a batch's groups against its rows, which must then all be expanded, in order. */
PGW_CHECKED pgw_status pgw_grouping_begin(pgw_grouping *groups, const pgw_fields *fields,
                                          pgw_error *error);

/* For a batch with "qid" or "group". `weights` is written only if it has "group_weight". */
void pgw_grouping_expand(pgw_grouping *groups, const pgw_fields *fields, uint64_t first,
                         size_t rows, uint64_t *qids, float *weights);

/* Of the weights that go to the rows of the groups that start in a batch, if a device found it. */
pgw_range pgw_range_of_group_weights(const pgw_fields *fields);

PGW_CHECKED pgw_status pgw_grouping_end(const pgw_grouping *groups, pgw_error *error);

#endif
