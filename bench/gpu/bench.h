/* What the parts of the GPU benchmark share. bench/README.md says what it measures. */
#ifndef PGW_BENCH_GPU_H
#define PGW_BENCH_GPU_H

#include <pagewood/boost.h>
#include <pagewood/device.h>
#include <pagewood/writer.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FEATURES 128
#define BATCHES 16 /* for training; one more is held out */
#define ROUNDS_MAX 1000
#define MIB (UINT64_C(1) << 20)

/* device.cu */

/* Queues the making of rows. Each depends on its number alone. */
pgw_status generate_rows(uint64_t rows, float *values, float *labels, pgw_error *error);
pgw_status wait_for_device(pgw_error *error);

/* Bytes a second, from `host`, which is pinned meanwhile. */
pgw_status measure_copies(void *device, void *host, uint64_t bytes, double *rate, pgw_error *error);

/* disk.c */

double seconds_now(void);

/* Bytes a second of direct reads from a cache's Ellpack pages. */
pgw_status measure_disk(const char *cache, double *rate, pgw_error *error);

/* workload.c */

typedef struct workload {
    pgw_engine *engine; /* holds all of this, so that none counts against a measured budget */
    uint64_t batch_rows;
    uint32_t page_rows;
    float *values; /* on the device, as are the labels */
    float *labels;
    uint32_t next_batch;
    pgw_dataset *held_out;
    float *held_out_labels;
    double copy_rate;
    pgw_cuts cuts; /* of the first build */
} workload;

pgw_status workload_open(workload *self, uint64_t rows, uint32_t page_rows, pgw_error *error);
void workload_close(workload *self);

/*
 * Builds Ellpack pages by replay, in memory unless there is a `path`. Without `seconds` to report,
 * it saves time by taking the cuts of an earlier build.
 */
pgw_status workload_build(workload *self, pgw_engine *engine, const char *path,
                          pgw_dataset **dataset, double *seconds, pgw_error *error);

/* The held-out log loss of a model file. */
pgw_status workload_score(workload *self, const char *path, double *loss, pgw_error *error);

/* training.c */

/* Figures for a tree are medians over the rounds after the first. */
typedef struct timing {
    uint32_t depth;
    uint32_t rounds;
    double seconds;
    double passes;
    double bytes_to_device;
    double bytes_excerpted; /* the mean */
    double bytes_read;
    double resident_share; /* of the Ellpack pages asked for, those that were on the device */
    uint64_t hash;         /* of the model file */
} timing;

/* Trains to the depth and rounds of `result`, fills in the rest, and leaves the model at `path`. */
pgw_status time_training(pgw_dataset *dataset, const char *path, timing *result, pgw_error *error);

/* table.c */

#define FULL_ROWS (UINT64_C(1) << 26)

/* Where the bins are. The last two start from a cache on disk, which only the first has room for.
 */
typedef enum place {
    ON_DEVICE,
    ON_BOTH,
    ON_HOST,
    CACHED,
    STREAMED,
    PLACES
} place;

typedef struct settings {
    uint64_t rows;
    uint32_t page_rows;
    uint32_t rounds;
    uint64_t working_bytes; /* of the device's budget, beside bins and row state */
    const char *directory;
    bool chosen[PLACES];
} settings;

const char *place_name(place where);

/* Prints each row as soon as it is measured. Returns false, having said why, if any failed. */
bool print_table(const settings *given);

#ifdef __cplusplus
}
#endif

#endif
