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

typedef enum pgw_decimal {
    PGW_DECIMAL_AUTO,
    PGW_DECIMAL_POINT, /* 1,234.5 */
    PGW_DECIMAL_COMMA, /* 1.234,5 */
} pgw_decimal;

/* The order of day, month and year in a date such as 01/02/03. */
typedef enum pgw_date_order {
    PGW_DATE_ORDER_AUTO,
    PGW_DATE_ORDER_DMY,
    PGW_DATE_ORDER_MDY,
    PGW_DATE_ORDER_YMD,
} pgw_date_order;

/* A column is a name, or a number from 0. Lists end with NULL, and may be NULL. */
typedef struct pgw_file_options {
    pgw_format format;
    pgw_header header;
    const char *label;   /* default: the schema's, unless raw_only; LIBSVM has its own */
    const char *weight;  /* default: the schema's, unless raw_only or the file lacks it */
    bool drop_unlabeled; /* skip rows whose label is missing, rather than refuse them */
    bool labeled;        /* read a raw_only build as any other, labels and all, for pgw_evaluate */
    const char *const *ignore;
    const char *const *categorical;
    const char *const *missing; /* tokens that mean missing, besides the usual ones */

    /* By default these come from the file, and what it leaves unclear is an error. */
    pgw_decimal decimal;
    pgw_date_order date_order;
    uint32_t first_line; /* from 1: the lines above it are passed over, in every file */
    char delimiter;      /* a space stands for any run of spaces and tabs */

    const char *encoding; /* of text, as iconv names it; default UTF-8 */
    const char *qid;      /* adjacent rows with one value are a query group; LIBSVM has its own */
    const char *label_lower_bound;
    const char *label_upper_bound;
    const char *const *not_missing; /* usual missing tokens that are values here, such as "NA" */
    const char *base_margin;

    /*
     * Unless NULL, a reader for a format that the library lacks. It is called for each of this
     * rank's files, and pushes all of that to the writer; and then with a NULL path. `options` are
     * these, with what an append inherits. So that it can be known again, a file is first read for
     * a hash, unless the cache is temporary.
     */
    pgw_status (*read)(void *context, pgw_writer *writer, const char *path,
                       const struct pgw_file_options *options, pgw_error *error);
    void *read_context;
    /* Stands for all else that decides its rows; another means a rebuild. */
    const char *reader_name;
} pgw_file_options;

/*
 * Builds a cache from `inputs`, a list that ends with NULL: files (plain or gzip), folders of
 * shards, or "-" for standard input. Each is read once, and one that is given twice is refused.
 * `path` is as for pgw_writer_open.
 *
 * A cache at `path` that these files and options have made, and that has not changed since, is
 * opened instead, with pgw_info.reused set. Any other is rebuilt, and a message says why; but one
 * that would lose appended rows or amendments is refused, unless the build has `force`.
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

/*
 * Adds the rows of `inputs` to a dataset's cache, as pgw_writer_append does, and gives the result.
 * File options that are left out are those that built the cache. Unless `force`, files that it has
 * already are passed over, and it is an error if one that it has from among the inputs has changed
 * or vanished. If no file is new, a folder gives the dataset as it is, and plain files an error.
 */
PGW_API PGW_CHECKED pgw_status pgw_append_sized(pgw_dataset *dataset, const char *const *inputs,
                                                const pgw_file_options *file_options,
                                                size_t file_size, const pgw_append_options *options,
                                                size_t size, pgw_dataset **appended,
                                                pgw_error *error);
PGW_WRAPPER pgw_status pgw_append(pgw_dataset *dataset, const char *const *inputs,
                                  const pgw_file_options *file_options,
                                  const pgw_append_options *options, pgw_dataset **appended,
                                  pgw_error *error)
{
    return pgw_append_sized(dataset, inputs, file_options, sizeof *file_options, options,
                            sizeof *options, appended, error);
}

#ifdef __cplusplus
}
#endif

#endif
