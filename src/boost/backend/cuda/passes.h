/* Passes on the device. Each does for a window what rows/store.c and cpu/cpu.c do for a page. */
#ifndef PGW_BOOST_BACKEND_CUDA_PASSES_H
#define PGW_BOOST_BACKEND_CUDA_PASSES_H

#include "backend/backend.h"
#include "backend/cuda/launches.h"
#include "backend/cuda/layout.h"

/* Arrays that change from level to level: put together on the host, and sent in one piece. */
typedef struct pgw_packed_arrays {
    uint8_t *host;
    uint8_t *device;
    uint64_t size;
} pgw_packed_arrays;

typedef struct pgw_cuda_passes {
    pgw_backend base;
    pgw_stream stream;
    pgw_device_kernels *kernels;
    pgw_device_kernels *valid_kernels[PGW_VALID_SETS_MAX];
    pgw_packed_arrays routes;
    pgw_packed_arrays targets;
    struct pgw_device_tree *trees; /* where each one's arrays lie in those */

    /* The pass's at hand. */
    const pgw_node_batch *batch;
    pgw_pair *const *sums; /* among the targets */
    pgw_row_measure measure;
    uint64_t *host_counts;

    /* On the device. */
    pgw_device_rows rows;
    pgw_smoothing *smoothing;
    uint64_t *counts;
    pgw_pair *totals;  /* for each tree */
    pgw_pair *votes;   /* zero between passes */
    uint32_t *largest; /* likewise; as in pgw_stored */
} pgw_cuda_passes;

void pgw_cuda_passes_lay_out(pgw_cuda_passes *self, const pgw_config *config, uint64_t window_rows,
                             pgw_cuda_layout *all);

/* Close it even after a failure. */
PGW_CHECKED pgw_status pgw_cuda_passes_open(pgw_cuda_passes *self, pgw_error *error);
void pgw_cuda_passes_close(pgw_cuda_passes *self);

/* Entries of the back end's table, whose `backend` is the base of a pgw_cuda_passes. */
pgw_status pgw_cuda_update(pgw_backend *backend, pgw_error *error);
pgw_status pgw_cuda_count(pgw_backend *backend, pgw_row_measure measure, uint64_t *counts,
                          pgw_error *error);
pgw_status pgw_cuda_sum(pgw_backend *backend, const pgw_node_batch *batch, pgw_error *error);
pgw_status pgw_cuda_route(pgw_backend *backend, pgw_error *error);
pgw_status pgw_cuda_add_trees(pgw_backend *backend, const pgw_row_set *set, bool first,
                              pgw_error *error);

#endif
