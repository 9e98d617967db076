/*
 * A GPU as the engine's third tier: its memory, its streams, and pages that are on it. The engine
 * must have a device. Each of these functions, and each step of an iterator on the device, makes
 * that the thread's current CUDA device.
 *
 * Work is queued, so its failure may be reported by a later call. After PGW_ERR_DEVICE the device
 * is of no more use to the engine; all that was made from it can still be closed.
 */
#ifndef PAGEWOOD_DEVICE_H
#define PAGEWOOD_DEVICE_H

#include <pagewood/kernels.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pgw_device_info {
    uint32_t number;
    uint32_t processors;
    uint32_t shared_bytes; /* the most that one block of threads can have */
    bool reads_host;       /* kernels can read locked host memory at the host's own addresses */
    char name[256];
} pgw_device_info;

/* NULL for an engine that has no device. */
PGW_API const pgw_device_info *pgw_engine_device(pgw_engine *engine);

/* A stream that does not wait for the default one. Any other of the same device serves as well. */
PGW_API PGW_CHECKED pgw_status pgw_stream_open(pgw_engine *engine, pgw_stream *stream,
                                               pgw_error *error);
PGW_API PGW_CHECKED pgw_status pgw_stream_wait(pgw_engine *engine, pgw_stream stream,
                                               pgw_error *error);
PGW_API void pgw_stream_close(pgw_engine *engine, pgw_stream stream);

/*
 * Makes `*pointer`, which is NULL or from this function, hold at least `count * size` bytes of the
 * device's budget, aligned to 256. If it had fewer they are freed, and the new ones are zero.
 * Resident pages give way to them.
 */
PGW_API PGW_CHECKED pgw_status pgw_device_reserve(pgw_engine *engine, void *pointer, uint64_t count,
                                                  uint64_t size, const char *what,
                                                  pgw_error *error);

/* Waits for all work on the device, and frees the memory. */
PGW_API void pgw_device_free(pgw_engine *engine, const void *memory);

/* As pgw_available and pgw_require, for the device's budget. */
PGW_API uint64_t pgw_device_available(pgw_engine *engine);
PGW_API PGW_CHECKED pgw_status pgw_device_require(pgw_engine *engine, uint64_t bytes,
                                                  const char *what, pgw_error *error);

/* Queues a copy from the host, whose bytes may change as soon as this returns. */
PGW_API PGW_CHECKED pgw_status pgw_device_write(pgw_engine *engine, pgw_stream stream, void *to,
                                                const void *from, uint64_t bytes, pgw_error *error);

/* Copies to the host after the stream's work, and waits. */
PGW_API PGW_CHECKED pgw_status pgw_device_read(pgw_engine *engine, pgw_stream stream, void *to,
                                               const void *from, uint64_t bytes, pgw_error *error);
PGW_API PGW_CHECKED pgw_status pgw_device_zero(pgw_engine *engine, pgw_stream stream, void *to,
                                               uint64_t bytes, pgw_error *error);

/* A page as a kernel sees it: this, and all that it points to, is on the device. */
typedef struct pgw_device_page {
    uint32_t rows;
    uint32_t first; /* how many of the window's rows come before its own */
    uint64_t base_row;
    const float *labels;
    const float *weights;
    void *states[PGW_STATES_MAX];
    const uint8_t *const *blocks;
    const uint8_t *const *host_blocks; /* NULL, or for each block: unless NULL, where it was left */
    pgw_sparse sparse;
    const uint8_t *selected;
    const float *base_margins;
    const float *lower_bounds;
    const float *upper_bounds;
    pgw_groups groups;
} pgw_device_page;

typedef struct pgw_device_window {
    const pgw_device_page *pages; /* on the device */
    const pgw_dataset *dataset;
    pgw_stream stream;
    pgw_kind kind;
    uint32_t count;
    uint32_t rows;
    uint32_t page_rows_max;
    bool has_states[PGW_STATES_MAX];
    bool has_excerpts; /* some of its pages have host_blocks */
} pgw_device_window;

/* The pages of a device iterator's last step, for kernels that take them all in one launch. */
PGW_API const pgw_device_window *pgw_iter_device_window(const pgw_iter *iter);

/*
 * Partition and histogram for Ellpack pages, with the results of those in <pagewood/kernels.h>.
 * They are queued on the window's stream. One of these serves one stream at a time.
 */
typedef struct pgw_device_kernels pgw_device_kernels;

/* The device memory that pgw_device_kernels_create takes. */
PGW_API uint64_t pgw_device_kernels_bytes(const pgw_dataset *dataset, uint32_t window_rows);

/* For windows of up to `window_rows` rows of this dataset. Partition alone needs none. */
PGW_API PGW_CHECKED pgw_status pgw_device_kernels_create(const pgw_dataset *dataset,
                                                         uint32_t window_rows,
                                                         pgw_device_kernels **kernels,
                                                         pgw_error *error);
PGW_API void pgw_device_kernels_close(pgw_device_kernels *kernels);

/* Where the rows' nodes are: array number `array` of a row state, each padded as row state is. */
typedef struct pgw_device_nodes {
    uint32_t state;
    uint32_t array;
    uint32_t node_bytes;
} pgw_device_nodes;

/* As pgw_partition. `splits`, and the bins that they point to, are on the device. */
PGW_API PGW_CHECKED pgw_status pgw_device_partition(pgw_device_kernels *kernels,
                                                    const pgw_device_window *window,
                                                    const pgw_split *splits, pgw_device_nodes nodes,
                                                    pgw_error *error);

/* As pgw_histogram_job. Every pointer is to the device. */
typedef struct pgw_device_job {
    uint32_t feature_begin;
    uint32_t feature_end;
    uint32_t targets;
    pgw_pair *const *sums;
    const uint32_t *row_targets; /* for each row of the window; PGW_NONE leaves it out */
    const pgw_pair *row_pairs;   /* likewise; read only where the row has a target */
} pgw_device_job;

PGW_API PGW_CHECKED pgw_status pgw_device_histogram_add_sized(pgw_device_kernels *kernels,
                                                              const pgw_device_window *window,
                                                              const pgw_device_job *job,
                                                              size_t size, pgw_error *error);
PGW_WRAPPER pgw_status pgw_device_histogram_add(pgw_device_kernels *kernels,
                                                const pgw_device_window *window,
                                                const pgw_device_job *job, pgw_error *error)
{
    return pgw_device_histogram_add_sized(kernels, window, job, sizeof *job, error);
}

#ifdef __cplusplus
}
#endif

#endif
