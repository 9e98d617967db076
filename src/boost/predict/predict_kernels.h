/* The kernels of prediction. Every pointer in these structs is to the device. */
#ifndef PGW_BOOST_PREDICT_KERNELS_H
#define PGW_BOOST_PREDICT_KERNELS_H

#include "predict/predict_rows.h"

#include <pagewood/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A run of a window's rows. */
typedef struct pgw_device_slice {
    uint32_t first;
    uint32_t rows;
    uint32_t outputs;
    uint32_t *keys; /* by slot, so that a warp's rows lie together */
    float *margins; /* by row */
} pgw_device_slice;

typedef struct pgw_predict_kernels {
    /*
     * Writes the keys over zeros, and sets the margins to the pages' base margins or else to
     * `base`. Ellpack pages have `stripes`, and their bins are taken for values; raw pages have
     * none.
     */
    pgw_status (*begin)(const pgw_device_slice *slice, const pgw_device_window *window,
                        uint32_t stripes, const pgw_matching *matching, float base,
                        pgw_error *error);

    /* As pgw_forest_add. */
    pgw_status (*add)(const pgw_device_slice *slice, const char *group, uint64_t group_bytes,
                      pgw_stream stream, pgw_error *error);
} pgw_predict_kernels;

extern const pgw_predict_kernels pgw_cuda_predict;

#ifdef __cplusplus
}
#endif

#endif
