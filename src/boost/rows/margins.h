/* The row state of the training set, the validation set, or a copy of rows of either. */
#ifndef PGW_BOOST_ROWS_MARGINS_H
#define PGW_BOOST_ROWS_MARGINS_H

#include "common/config.h"
#include "rows/rows.h"

#include <pagewood/sample.h>

/* What the models that are trained together share. The plan owns it. */
typedef struct pgw_sharing {
    uint32_t models;
    uint64_t window_pages; /* that all passes of a sweep can hold at once; 0 if it has only one */
    float *row_scratch;    /* for one window at a time: sampled weights, peaks and sums */
    pgw_stream stream;

    /* For the passes that copy rows; see draw.h. */
    uint32_t draw_threads;
    uint64_t draw_pages; /* in a window */
    float *draw_scratch;
} pgw_sharing;

/* Where one output's margins lie, in every row. */
typedef struct pgw_margin_range {
    float base;   /* at which rows without base margins start */
    double bound; /* no margin is farther than this from `base` */
} pgw_margin_range;

/* Takes in a tree whose largest leaf has this size. Refuses margins that could overflow. */
PGW_CHECKED pgw_status pgw_extend_margin_bound(pgw_margin_range *range, float largest,
                                               pgw_error *error);

typedef struct pgw_row_set {
    const pgw_config *config;
    const pgw_sharing *sharing;
    const pgw_info *info;
    pgw_state *margins;
    pgw_state *nodes;     /* each row's in each tree. This and the next two may be NULL */
    pgw_state *gradients; /* see stored.h */
    pgw_state *weights;   /* see draw.h */
    pgw_dataset *copy;    /* that the set is of, and owns; or NULL */
    pgw_iter *iter;
    pgw_window window; /* at which `iter` is */
} pgw_row_set;

/* Close it even after a failure. */
PGW_CHECKED pgw_status pgw_row_set_open(pgw_row_set *self, const pgw_config *config,
                                        const pgw_sharing *sharing, pgw_dataset *dataset,
                                        bool with_nodes, pgw_error *error);
/* Finishes the writer, and opens the set of its copy, which was made from the rows of `source`. */
PGW_CHECKED pgw_status pgw_row_set_open_copy(pgw_row_set *self, const pgw_row_set *source,
                                             pgw_sample_writer *writer, bool with_nodes,
                                             pgw_error *error);
void pgw_row_set_close(pgw_row_set *self);

/* Starts a pass in which a back end adds whole trees, which split on `features`, to the margins.
 * `options` say what else it reads. */
PGW_CHECKED pgw_status pgw_row_set_restart_for_trees(pgw_row_set *self, pgw_iter_options options,
                                                     const bool *features, pgw_error *error);

/* Moves the window on by up to `rows`, or as many as the other passes of a sweep leave room for. */
PGW_CHECKED pgw_status pgw_row_set_next(pgw_row_set *self, uint64_t rows, pgw_error *error);

#endif
