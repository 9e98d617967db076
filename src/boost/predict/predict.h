/* The parts of prediction. predict_rows.h has what they do to a row. */
#ifndef PGW_BOOST_PREDICT_H
#define PGW_BOOST_PREDICT_H

#include "model/model.h"
#include "predict/predict_kernels.h"

#define PGW_BLOCK_ROWS_MAX 64 /* rows that go down a tree together */

/* What a page's base margins add to it. */
static inline uint64_t pgw_base_margin_bytes(const pgw_info *data)
{
    return data->base_margins ? data->page_bytes_max[PGW_KIND_METADATA] : 0;
}

/* The model's trees in a form that is quick to walk: all of them, or one group after another. */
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

/* predict.c. About the least that pgw_predict needs, for trees of the usual sizes. */
uint64_t pgw_prediction_bytes(const pgw_model *model, const pgw_info *data);

pgw_status pgw_refuse_lacking_margins(pgw_error *error);

/* Measures the trees and gives out the slots. The forest must be closed, even after a failure. */
PGW_CHECKED pgw_status pgw_forest_open(pgw_forest *forest, const pgw_model *model,
                                       pgw_error *error);
void pgw_forest_close(pgw_forest *forest);

/* A numeric split's threshold, among the data's values. */
float pgw_forest_threshold(const pgw_forest *forest, const pgw_node *split);

/* Takes `bytes` for the groups; less if all the trees need less, more if one needs more. */
PGW_CHECKED pgw_status pgw_forest_reserve(pgw_forest *forest, uint64_t bytes, pgw_error *error);

/* Brings in the group that starts at `position`, unless it is the one in memory. */
PGW_CHECKED pgw_status pgw_forest_load(pgw_forest *forest, uint64_t position, pgw_error *error);

/* Adds the group's leaves, in tree order, to the margins of at most PGW_BLOCK_ROWS_MAX rows. */
void pgw_forest_add(const pgw_forest *forest, const uint32_t *keys, uint32_t rows, float *margins);

/* Ends a refusal of a cache that was built without the model. */
#define PGW_READ_AGAIN "give its source instead, or ingest that with the training set as reference"

/* Counts the model's missing numbers that the data was built without, and gives up to the most. */
uint32_t pgw_forgotten_numbers(const pgw_schema *model, const pgw_schema *data,
                               double forgotten[PGW_FORGOTTEN_MAX]);

/* Refuses a feature of the data whose values are of another kind than the model's `number` had. */
PGW_CHECKED pgw_status pgw_check_kind(const pgw_schema *model, uint32_t number,
                                      const pgw_info *data, uint32_t feature, pgw_error *error);

/*
 * Matches the data's features and categories to the model's, and gives the forest its shifts. Close
 * it, even after a failure.
 */
PGW_CHECKED pgw_status pgw_matching_open(pgw_matching *matching, pgw_forest *forest,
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

/* What sums the leaves on the engine's device, for one slice of rows after another. */
typedef struct pgw_offload {
    const pgw_info *data;
    const pgw_cuts *cuts; /* NULL if the pages are raw */
    pgw_stream stream;
    uint64_t spare_bytes; /* of the device's budget, beside a page, a tree and a row */
    uint64_t group_start; /* of the trees that are there */

    /* These point to the device. */
    pgw_matching matching;
    pgw_device_slice slice;
    char *group;
} pgw_offload;

/* For raw or Ellpack pages. Close it even after a failure, and after the iterator on its stream. */
PGW_CHECKED pgw_status pgw_offload_open(pgw_offload *self, const pgw_info *data, pgw_kind kind,
                                        const pgw_forest *forest, const pgw_matching *matching,
                                        pgw_error *error);
void pgw_offload_close(pgw_offload *self);

/* Makes room for the forest's groups and for a slice, and lowers `*slice_rows` to what fits. */
PGW_CHECKED pgw_status pgw_offload_reserve(pgw_offload *self, const pgw_forest *forest,
                                           uint32_t *slice_rows, pgw_error *error);

/*
 * Starts on a slice of the iterator's window, in whose rows `first` counts; adds the forest's
 * group; and waits for the sums.
 */
PGW_CHECKED pgw_status pgw_offload_begin(pgw_offload *self, const pgw_iter *iter,
                                         const pgw_window *window, uint32_t first, uint32_t rows,
                                         float base, pgw_error *error);
PGW_CHECKED pgw_status pgw_offload_add(pgw_offload *self, const pgw_forest *forest,
                                       pgw_error *error);
PGW_CHECKED pgw_status pgw_offload_end(pgw_offload *self, float *margins, pgw_error *error);

#endif
