/*
 * The parts of prediction. Each row is first reduced to one key for each feature that the model
 * splits on, its "slot". Keys are unsigned integers in the order of the values, and 0 is missing.
 * So the trees need not know how a page is stored, or how the data numbers its categories.
 */
#ifndef PGW_BOOST_PREDICT_H
#define PGW_BOOST_PREDICT_H

#include "model.h"

#include <math.h>
#include <pagewood/pages.h>
#include <string.h>

#define PGW_BLOCK_ROWS_MAX 64 /* rows that go down a tree together */

static inline uint32_t pgw_predict_key(float value)
{
    uint32_t bits;

    value += 0.0F; /* -0 becomes 0 */
    memcpy(&bits, &value, sizeof bits);
    bits ^= (0 - (bits >> 31)) | UINT32_C(1) << 31;
    return isnan(value) ? 0 : bits;
}

/* The model's trees in a form that is quick to walk: all of them, or one group after another. */
typedef struct pgw_forest {
    const pgw_model *model;
    uint32_t *slots; /* for each of the model's features; PGW_NONE where no tree splits on it */
    uint32_t slot_count;
    uint64_t bytes;          /* that all the trees take */
    uint64_t tree_bytes_max; /* that the largest takes */

    char *group; /* the trees in memory, end to end */
    uint64_t group_capacity;
    uint64_t group_bytes;
    uint64_t group_start; /* the positions in the model between which they lie */
    uint64_t group_end;
    uint64_t group_steps; /* that a row takes through them */
    pgw_tree tree;        /* the last that was read */
} pgw_forest;

/* Measures the trees and gives out the slots. The forest must be closed, even after a failure. */
PGW_CHECKED pgw_status pgw_forest_open(pgw_forest *forest, const pgw_model *model,
                                       pgw_error *error);
void pgw_forest_close(pgw_forest *forest);

/* Takes `bytes` for the groups; less if all the trees need less, more if one needs more. */
PGW_CHECKED pgw_status pgw_forest_reserve(pgw_forest *forest, uint64_t bytes, pgw_error *error);

/* Brings in the group that starts at `position`, unless it is the one in memory. */
PGW_CHECKED pgw_status pgw_forest_load(pgw_forest *forest, uint64_t position, pgw_error *error);

/* Adds the group's leaves, in tree order, to the margins of at most PGW_BLOCK_ROWS_MAX rows. */
void pgw_forest_add(const pgw_forest *forest, const uint32_t *keys, uint32_t rows, float *margins);

/* Where a slot's values are in the data, and what they mean. */
typedef struct pgw_source {
    uint32_t feature; /* of the data, or PGW_NONE */
    bool categorical;
    uint32_t codes;      /* a value that is not below this is missing */
    uint32_t *code_keys; /* for each code of the data; NULL where the model has the same codes */
} pgw_source;

typedef struct pgw_matching {
    uint32_t slot_count;
    pgw_source *sources; /* for each slot */
    uint32_t *slots;     /* for each feature of the data, or PGW_NONE */
} pgw_matching;

/* Matches the data's features and categories to the model's. Close it, even after a failure. */
PGW_CHECKED pgw_status pgw_matching_open(pgw_matching *matching, const pgw_forest *forest,
                                         const pgw_info *data, pgw_error *error);
void pgw_matching_close(pgw_matching *matching);

/* Refuses data whose bins do not tell which way each of the model's numeric splits sends a row. */
PGW_CHECKED pgw_status pgw_matching_check_cuts(const pgw_matching *matching, pgw_forest *forest,
                                               const pgw_info *data, pgw_error *error);

/* Writes a row's keys over zeros; and restores the zeros, at a cost that follows the entries. */
void pgw_matching_fill(const pgw_matching *matching, const pgw_sparse *page, uint32_t row,
                       uint32_t *keys);
void pgw_matching_clear(const pgw_matching *matching, const pgw_sparse *page, uint32_t row,
                        uint32_t *keys);

#endif
