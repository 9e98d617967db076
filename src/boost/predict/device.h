/* Sums the leaves on the engine's device, for one slice of rows after another. */
#ifndef PGW_BOOST_PREDICT_DEVICE_H
#define PGW_BOOST_PREDICT_DEVICE_H

#include "predict/forest.h"
#include "predict/predict_kernels.h"

/* What a page's base margins add to it. */
static inline uint64_t pgw_base_margin_bytes(const pgw_info *data)
{
    return data->base_margins ? data->page_bytes_max[PGW_KIND_METADATA] : 0;
}

typedef struct pgw_device_predictor {
    const pgw_info *data;
    const pgw_cuts *cuts; /* NULL if the pages are raw */
    pgw_stream stream;
    uint64_t spare_bytes; /* of the device's budget, beside a page, a tree and a row */
    uint64_t group_start; /* of the trees that are there */

    /* These point to the device. */
    pgw_matching matching;
    pgw_device_slice slice;
    char *group;
} pgw_device_predictor;

/* For raw or Ellpack pages. Close it even after a failure, and after the iterator on its stream. */
PGW_CHECKED pgw_status pgw_device_predictor_open(pgw_device_predictor *self, const pgw_info *data,
                                                 pgw_kind kind, const pgw_forest *forest,
                                                 const pgw_matching *matching, pgw_error *error);
void pgw_device_predictor_close(pgw_device_predictor *self);

/* Makes room for the forest's groups and for a slice, and lowers `*slice_rows` to what fits. */
PGW_CHECKED pgw_status pgw_device_predictor_reserve(pgw_device_predictor *self,
                                                    const pgw_forest *forest, uint32_t *slice_rows,
                                                    pgw_error *error);

/*
 * Starts on a slice of the iterator's window, in whose rows `first` counts; adds the forest's
 * group; and waits for the sums.
 */
PGW_CHECKED pgw_status pgw_device_predictor_begin(pgw_device_predictor *self, const pgw_iter *iter,
                                                  const pgw_window *window, uint32_t first,
                                                  uint32_t rows, float base, pgw_error *error);
PGW_CHECKED pgw_status pgw_device_predictor_add(pgw_device_predictor *self,
                                                const pgw_forest *forest, pgw_error *error);
PGW_CHECKED pgw_status pgw_device_predictor_end(pgw_device_predictor *self, float *margins,
                                                pgw_error *error);

#endif
