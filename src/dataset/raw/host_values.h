/*
 * The values of the page being filled, where batches have them on the host. These functions keep
 * the shape's width and count of values, and leave its rows to the caller.
 */
#ifndef PGW_DATASET_RAW_HOST_VALUES_H
#define PGW_DATASET_RAW_HOST_VALUES_H

#include "dataset/raw/shape.h"

typedef struct pgw_host_values {
    pgw_engine *engine;
    float *values;
    uint32_t *offsets;
    uint32_t *indices;
} pgw_host_values;

PGW_CHECKED pgw_status pgw_host_add_dense(pgw_host_values *host, pgw_page_shape *shape,
                                          const pgw_plain_batch *batch, uint64_t first,
                                          uint64_t count, pgw_error *error);
/* Adds one row, of a dense batch or a CSR one. */
PGW_CHECKED pgw_status pgw_host_add_csr(pgw_host_values *host, pgw_page_shape *shape,
                                        const pgw_plain_batch *batch, uint64_t row,
                                        pgw_error *error);
/* Restages the page's dense rows as CSR, in place. */
PGW_CHECKED pgw_status pgw_host_turn_to_csr(pgw_host_values *host, pgw_page_shape *shape,
                                            pgw_error *error);
void pgw_host_values_clear(pgw_host_values *host);

#endif
