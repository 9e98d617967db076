/* The launches behind pgw_device_partition and pgw_device_histogram_add. */
#ifndef PGW_DEVICE_TRAINING_H
#define PGW_DEVICE_TRAINING_H

#include <pagewood/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a dataset's Ellpack pages have in common. The arrays are on the device. */
typedef struct pgw_device_binning {
    pgw_cuts cuts;          /* without its values */
    const uint32_t *ranks;  /* of each feature among the dense ones, or PGW_NONE */
    uint32_t listed_stripe; /* the last */
    uint32_t dense_bins_max;
} pgw_device_binning;

/* A window's rows, in the order of their targets. The arrays are on the device. */
typedef struct pgw_row_order {
    uint32_t *rows;    /* the page's place in the window, shifted left by 24, and the row */
    uint32_t *starts;  /* in `rows`, for each target and then the end */
    uint32_t *cursors; /* scratch for each target; zero before a sort */
} pgw_row_order;

typedef struct pgw_training_launches {
    pgw_status (*partition)(const pgw_device_binning *binning, const pgw_device_window *window,
                            const pgw_split *splits, pgw_device_nodes nodes, pgw_error *error);
    pgw_status (*fetch)(const pgw_device_window *window, const pgw_device_job *job,
                        uint32_t first_stripe, uint32_t stripes, pgw_error *error);
    pgw_status (*sort)(const pgw_device_window *window, const pgw_device_job *job,
                       pgw_row_order order, pgw_error *error);
    pgw_status (*sum_stripes)(const pgw_device_info *device, const pgw_device_binning *binning,
                              const pgw_device_window *window, const pgw_device_job *job,
                              pgw_row_order order, uint32_t first_stripe, uint32_t stripes,
                              pgw_error *error);
    pgw_status (*sum_listed)(const pgw_device_binning *binning, const pgw_device_window *window,
                             const pgw_device_job *job, pgw_error *error);
} pgw_training_launches;

extern const pgw_training_launches pgw_cuda_training;

#ifdef __cplusplus
}
#endif

#endif
