/* Building a cache from files. docs/input.md says how they are read. */
#ifndef PAGEWOOD_FILES_H
#define PAGEWOOD_FILES_H

#include <pagewood/writer.h>

#ifdef __cplusplus
extern "C" {
#endif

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
    const char *label;   /* default: the schema's, unless raw_only; LIBSVM has its own */
    const char *weight;  /* default: the schema's, unless raw_only or the file lacks it */
    bool drop_unlabeled; /* skip rows whose label is missing, rather than refuse them */
    const char *const *ignore;
    const char *const *categorical;
    const char *const *missing; /* tokens that mean missing, besides the usual ones */
} pgw_file_options;

/*
 * Builds a cache from `inputs`, a list that ends with NULL: files (plain or gzip), folders of
 * shards, or "-" for standard input. Each is read once. `path` is as for pgw_writer_open.
 */
PGW_API PGW_CHECKED pgw_status pgw_ingest_sized(pgw_engine *engine, const char *const *inputs,
                                                const pgw_file_options *file_options,
                                                size_t file_size, const char *path,
                                                const pgw_build_options *options, size_t size,
                                                pgw_dataset **dataset, pgw_error *error);
PGW_WRAPPER pgw_status pgw_ingest(pgw_engine *engine, const char *const *inputs,
                                  const pgw_file_options *file_options, const char *path,
                                  const pgw_build_options *options, pgw_dataset **dataset,
                                  pgw_error *error)
{
    return pgw_ingest_sized(engine, inputs, file_options, sizeof *file_options, path, options,
                            sizeof *options, dataset, error);
}

#ifdef __cplusplus
}
#endif

#endif
