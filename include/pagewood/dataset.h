/*
 * Building and opening caches. A cache is whole or absent: it appears when a build finishes, and
 * a build that fails leaves what was there before. A dataset is an open cache. It never changes,
 * and any number of threads may use it at once.
 */
#ifndef PAGEWOOD_DATASET_H
#define PAGEWOOD_DATASET_H

#include <pagewood/engine.h>
#include <pagewood/schema.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PGW_MAX_BIN_MAX (UINT32_C(1) << 20)
#define PGW_PAGE_ROWS_MAX (UINT32_C(1) << 24)

typedef struct pgw_dataset pgw_dataset;
typedef struct pgw_writer pgw_writer;

typedef struct pgw_build_options {
    uint32_t max_bin;   /* the most bins of a numeric feature, from 2; default 256 */
    uint32_t page_rows; /* rows in a page; default: about 4 MiB of values, at most 65,536 rows */
    bool raw_only;      /* make no cuts and no GHist pages, which is enough for prediction */

    /*
     * The features that the data has. Files are matched to it by column name, and their other
     * columns are passed over; a category that it lacks becomes a missing value. Batches give its
     * codes. Default: what the files show, or numeric features for batches.
     */
    const pgw_schema *schema;

    /* Take schema and cuts from this dataset, as a validation set must. */
    pgw_dataset *reference;
} pgw_build_options;

/*
 * Rows of float32 values, dense or CSR. NaN is missing, as is an entry that a CSR row lacks; zero
 * is a value. Infinities are refused. Every batch has the same feature count, and all or none have
 * labels, and likewise weights.
 */
typedef struct pgw_batch {
    uint64_t rows;
    uint32_t features;
    const float *values;     /* dense: rows x features, by row. CSR: one for each index */
    const uint64_t *offsets; /* CSR: rows + 1 positions in values and indices. Dense: NULL */
    const uint32_t *indices; /* CSR: features, in any order within a row, none repeated */
    const float *labels;     /* one for each row, finite; or NULL */
    const float *weights;    /* one for each row, finite and not negative; or NULL */
} pgw_batch;

/*
 * Starts a cache in the directory `path`, which must be new, empty or a cache (replaced when this
 * one is finished). A NULL path makes a temporary cache, whose files have no names.
 */
PGW_API PGW_CHECKED pgw_status pgw_writer_open(pgw_engine *engine, const char *path,
                                               const pgw_build_options *options,
                                               pgw_writer **writer, pgw_error *error);

/* Copies the batch. After a failure the writer can only be closed. */
PGW_API PGW_CHECKED pgw_status pgw_writer_push(pgw_writer *writer, const pgw_batch *batch,
                                               pgw_error *error);

/* Makes cuts and GHist pages, publishes the cache and opens it. The writer must still be closed. */
PGW_API PGW_CHECKED pgw_status pgw_writer_finish(pgw_writer *writer, pgw_dataset **dataset,
                                                 pgw_error *error);

/* Discards whatever was not published. */
PGW_API void pgw_writer_close(pgw_writer *writer);

typedef enum pgw_format {
    PGW_FORMAT_AUTO,
    PGW_FORMAT_CSV, /* any delimited text */
    PGW_FORMAT_LIBSVM,
    PGW_FORMAT_NPY,
} pgw_format;

typedef enum pgw_header {
    PGW_HEADER_AUTO,
    PGW_HEADER_PRESENT,
    PGW_HEADER_ABSENT,
} pgw_header;

/* A column is a name, or a number from 0. Lists end with NULL, and may be NULL. */
typedef struct pgw_file_options {
    pgw_format format;
    pgw_header header;
    const char *label;  /* default: the schema's, unless raw_only; LIBSVM has its own */
    const char *weight; /* default: the schema's, unless raw_only or the file lacks it */
    const char *const *ignore;
    const char *const *categorical;
    const char *const *missing; /* tokens that mean missing, besides the usual ones */
    bool drop_unlabeled;        /* skip rows whose label is missing, rather than refuse them */
} pgw_file_options;

/*
 * Builds a cache from `inputs`, a list that ends with NULL: files (plain or gzip), folders of
 * shards, or "-" for standard input. Each is read once. `path` is as for pgw_writer_open.
 */
PGW_API PGW_CHECKED pgw_status pgw_ingest(pgw_engine *engine, const char *const *inputs,
                                          const pgw_file_options *file_options, const char *path,
                                          const pgw_build_options *options, pgw_dataset **dataset,
                                          pgw_error *error);

/* Whether `path` is a directory that Pagewood made, be the cache in it whole or not. */
PGW_API bool pgw_is_cache(const char *path);

PGW_API PGW_CHECKED pgw_status pgw_dataset_open(pgw_engine *engine, const char *path,
                                                pgw_dataset **dataset, pgw_error *error);

/* Iterators, row state and retained pages stay valid. */
PGW_API void pgw_dataset_close(pgw_dataset *dataset);

/* Reads and checks every byte of the cache. A failure names the file and the page. */
PGW_API PGW_CHECKED pgw_status pgw_dataset_verify(pgw_dataset *dataset, pgw_error *error);

/*
 * Feature f has the bins offsets[f] to offsets[f + 1] - 1, at least one. values[] holds each bin's
 * exclusive upper edge, so a value belongs to the first bin whose edge is above it; the last edge
 * is infinity. A categorical feature has one bin for each code.
 */
typedef struct pgw_cuts {
    uint32_t features;
    uint32_t max_bin;
    const uint32_t *offsets;
    const float *values;
    uint64_t fingerprint; /* equal for datasets whose bins mean the same, names included */
} pgw_cuts;

typedef struct pgw_info {
    pgw_engine *engine;
    const pgw_schema *schema;
    const pgw_cuts *cuts; /* NULL for a raw_only cache */
    uint64_t rows;
    uint64_t entries; /* values that are not missing */
    uint64_t pages;
    uint32_t features;
    uint32_t page_rows_max;
    bool has_labels;
    bool has_weights;
    float label_min;
    float label_max;
    float weight_max;                        /* 1 without weights */
    uint64_t disk_bytes[PGW_KIND_SLOTS];     /* of all pages of a kind */
    uint64_t memory_bytes[PGW_KIND_SLOTS];   /* the same, were all resident */
    uint64_t page_bytes_max[PGW_KIND_SLOTS]; /* the most memory that loading one page takes */
} pgw_info;

/* The result and all that it points to live until the dataset is closed. */
PGW_API const pgw_info *pgw_dataset_info(const pgw_dataset *dataset);

#ifdef __cplusplus
}
#endif

#endif
