/* A model's trees in a form that is quick to walk: all of them, or one group after another. */
#ifndef PGW_BOOST_PREDICT_FOREST_H
#define PGW_BOOST_PREDICT_FOREST_H

#include "model/model.h"
#include "predict/predict_rows.h"

#define PGW_BLOCK_ROWS_MAX 64 /* rows that go down a tree together */

typedef struct pgw_forest {
    const pgw_model *model;
    uint32_t *slots; /* for each of the model's features; PGW_NONE where no tree splits on it */
    uint32_t slot_count;
    double *shifts; /* by slot, what the data's values gain in the model; NULL if nothing */
    uint64_t bytes; /* that all the trees take */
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

/* The least value that is not below `threshold` once it has gained `shift` and been rounded. */
float pgw_shift_threshold(float threshold, double shift);

/* A numeric split's threshold, among the data's values. */
float pgw_forest_threshold(const pgw_forest *forest, const pgw_node *split);

/* Takes `bytes` for the groups; less if all the trees need less, more if one needs more. */
PGW_CHECKED pgw_status pgw_forest_reserve(pgw_forest *forest, uint64_t bytes, pgw_error *error);

/* Brings in the group that starts at `position`, unless it is the one in memory. */
PGW_CHECKED pgw_status pgw_forest_load(pgw_forest *forest, uint64_t position, pgw_error *error);

/* Adds the group's leaves, in tree order, to the margins of at most PGW_BLOCK_ROWS_MAX rows. */
void pgw_forest_add(const pgw_forest *forest, const uint32_t *keys, uint32_t rows, float *margins);

#endif
