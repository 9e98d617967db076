/*
 * Building a cache from the caller's batches. A cache is whole or absent: it appears when a build
 * finishes, and a build that fails leaves what was there before. A writer belongs to one thread at
 * a time. docs/c-api.md compares the ways to build.
 */
#ifndef PAGEWOOD_WRITER_H
#define PAGEWOOD_WRITER_H

#include <pagewood/dataset.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PGW_PAGE_ROWS_MAX (UINT32_C(1) << 24)
#define PGW_FIELD_WIDTH_MAX 4096 /* labels or base margins for one row */

typedef struct pgw_writer pgw_writer;

typedef struct pgw_build_options {
    uint32_t max_bin; /* the most bins of a numeric feature, from 2; default 256 */

    /*
     * Rows in a page; default: about 4 MiB of values, or 32 MiB if the batches have them on a
     * device, and at most 65,536 rows. A page runs on to the end of its last query group.
     */
    uint32_t page_rows;

    /*
     * The features that the data has. Files and Arrow streams are matched to it by column name, and
     * their other columns are passed over; a category that it lacks becomes a missing value.
     * Batches give its codes. Default: what the data shows.
     */
    const pgw_schema *schema;

    /* Take schema and cuts from this dataset, as a validation set must. */
    pgw_dataset *reference;

    /*
     * Or take these cuts, which are copied. Edges rise, and each feature's last is not looked at,
     * nor are those of a categorical feature, which has a category for each bin.
     */
    const pgw_cuts *cuts;

    /*
     * The binned kind to make now: GHist or Ellpack. Default: Ellpack if the engine's device is
     * CUDA or the batches have their values on one, and otherwise GHist.
     */
    pgw_kind kind;

    bool raw_only;  /* make no cuts and no binned pages, which is enough for prediction */
    bool no_raw;    /* keep no raw pages */
    bool in_memory; /* use no file: all pages count against the budget, and `path` must be NULL */
    bool force;     /* replace a cache that is up to date, or has appended rows or amendments */

    /*
     * The rows go on from those of `schema`, as when training on from a model: they are read as
     * those were, and a category that it lacks is added to a copy of it.
     */
    bool extends;
    bool needs_labels; /* refuse at once rows that have neither labels nor their bounds */
    bool reserved[6];

    /*
     * Up to 15 directories on further disks, and then NULL. Pages are striped over the cache's own
     * directory and these, which other caches may use too. Later changes keep to them.
     */
    const char *const *disks;
} pgw_build_options;

typedef enum pgw_type {
    PGW_TYPE_DEFAULT, /* float32 for values, uint64 for offsets and ids, uint32 for the rest */
    PGW_TYPE_FLOAT32,
    PGW_TYPE_FLOAT64,
    PGW_TYPE_INT8,
    PGW_TYPE_INT16,
    PGW_TYPE_INT32,
    PGW_TYPE_INT64,
    PGW_TYPE_UINT8, /* also for bool */
    PGW_TYPE_UINT16,
    PGW_TYPE_UINT32,
    PGW_TYPE_UINT64,
    PGW_TYPE_FLOAT16,
    PGW_TYPE_BFLOAT16,
} pgw_type;

/*
 * Metadata that comes with a batch.
 *
 *     name                 one for each                    values
 *     "label"              row, `width` targets            finite
 *     "weight"             row                             finite, not negative
 *     "base_margin"        row, `width` outputs            finite
 *     "label_lower_bound"  row                             any
 *     "label_upper_bound"  row                             any
 *     "qid"                row                             64-bit integers
 *     "group"              group that starts in the batch  its rows, an integer
 *     "group_weight"       group that starts in the batch  finite, not negative
 *     "feature_weights"    feature                         finite, not negative
 *
 * Rows with one qid are a query group, and must be adjacent. A group may run on into later batches.
 * Every batch with rows has the same fields, but "feature_weights" need come only once; so a batch
 * in which no group starts has a "group" of no values. Groups of no rows are passed over.
 */
typedef struct pgw_field {
    const char *name;
    const void *values;
    uint64_t count; /* of rows, groups or features */
    uint32_t width; /* 0 means 1 */
    pgw_type type;
    const int64_t *strides; /* in bytes: to the next of `count`, and of `width`; NULL: compact */
    const void *mask;       /* must be NULL: metadata cannot be missing */
    pgw_stream stream;      /* NULL, or one more to wait for; see pgw_batch */
    uint64_t reserved[3];
} pgw_field;

/* The "qid" of a query that goes by a name, as files and Arrow streams have it. */
PGW_API uint64_t pgw_query_id(const char *text, size_t length);

/*
 * Rows of values: dense, CSR or CSC. Values become float32, and must then be finite unless they are
 * missing. NaN is always missing, as is an entry that a sparse batch lacks; zero is a value. Every
 * batch with rows has the same features. Arrays need no alignment.
 */
typedef struct pgw_batch {
    uint64_t rows;
    uint32_t features;
    const void *values;   /* dense: rows x features. Sparse: one for each index */
    const void *offsets;  /* CSR: rows + 1 positions in values and indices. Dense: NULL */
    const void *indices;  /* CSR: features, in any order within a row, none repeated */
    const float *labels;  /* short for the field "label", of one target; or NULL */
    const float *weights; /* short for the field "weight"; or NULL */
    const pgw_field *fields;
    uint32_t field_count;

    pgw_type value_type;
    pgw_type offset_type;
    pgw_type index_type;
    bool csc;               /* there are features + 1 offsets, and the indices are rows */
    const int64_t *strides; /* dense, in bytes: to the next row, and feature; NULL: by row */
    const double *missing;  /* NULL, or one more value that means missing; compared in value_type */

    /* NULL, or one for each feature. Features are then matched by name, and may come in any order.
     */
    const char *const *names;

    /*
     * Whether to ask CUDA where each array is: values, offsets, indices and mask, which must be on
     * one side, and those of each field. All else is on the host. An engine without a device takes
     * the first that a batch is on; no other is then allowed. A source has all its values on the
     * host or all on the device.
     */
    bool maybe_on_device;

    /*
     * Arrays on a device are read after the work that is queued on this stream, and no longer once
     * the push has returned. NULL and 1 are CUDA's legacy default stream, and 2 the thread's own.
     */
    pgw_stream stream;

    /* Dense: NULL, or a byte for each value, which is missing if that is 0. Strides as above. */
    const void *mask;
    const int64_t *mask_strides;
} pgw_batch;

/*
 * Starts a cache in the directory `path`, which must be new, empty or a cache (replaced when this
 * one is finished). A NULL path makes a temporary cache, whose files have no names.
 */
PGW_API PGW_CHECKED pgw_status pgw_writer_open_sized(pgw_engine *engine, const char *path,
                                                     const pgw_build_options *options, size_t size,
                                                     pgw_writer **writer, pgw_error *error);
PGW_WRAPPER pgw_status pgw_writer_open(pgw_engine *engine, const char *path,
                                       const pgw_build_options *options, pgw_writer **writer,
                                       pgw_error *error)
{
    return pgw_writer_open_sized(engine, path, options, sizeof *options, writer, error);
}

/*
 * Starts to replace metadata of a finished dataset. Batches then have rows and fields but no
 * features, and together cover every row; a batch of no rows may carry "feature_weights". `schema`,
 * unless NULL, gives the features' types, and replaces what names it has, code for code.
 * pgw_writer_finish publishes the result and gives it as a new dataset. The cuts stay, unless a
 * feature's type or number of categories changes: that makes all cuts anew from the raw pages.
 */
PGW_API PGW_CHECKED pgw_status pgw_writer_amend(pgw_dataset *dataset, const pgw_schema *schema,
                                                pgw_writer **writer, pgw_error *error);

typedef struct pgw_append_options {
    bool force; /* take rows that the cache has already */
    bool reserved[7];

    /*
     * For pgw_append, if the caller has expanded folders or fnmatch patterns to the inputs: those,
     * in a list that ends with NULL. A "**" matches slashes too. Default: the inputs.
     */
    const char *const *origins;
} pgw_append_options;

/*
 * Starts to add rows to the end of a dataset's cache. Batches or Arrow streams must have its
 * features and fields, and new qids; the sizes in "group" are numbered on from its groups. The cuts
 * stay, and new categories and classes get the next codes; but if the cuts were given or are a
 * reference's, new names are treated as in that build. pgw_writer_finish refuses rows that are
 * exactly those of an earlier build or append, warns of columns that have drifted from the cuts,
 * publishes the result and gives it as a new dataset.
 */
PGW_API PGW_CHECKED pgw_status pgw_writer_append_sized(pgw_dataset *dataset,
                                                       const pgw_append_options *options,
                                                       size_t size, pgw_writer **writer,
                                                       pgw_error *error);
PGW_WRAPPER pgw_status pgw_writer_append(pgw_dataset *dataset, const pgw_append_options *options,
                                         pgw_writer **writer, pgw_error *error)
{
    return pgw_writer_append_sized(dataset, options, sizeof *options, writer, error);
}

/* Copies the batch. After a failure the writer can only be closed. */
PGW_API PGW_CHECKED pgw_status pgw_writer_push_sized(pgw_writer *writer, const pgw_batch *batch,
                                                     size_t size, pgw_error *error);
PGW_WRAPPER pgw_status pgw_writer_push(pgw_writer *writer, const pgw_batch *batch, pgw_error *error)
{
    return pgw_writer_push_sized(writer, batch, sizeof *batch, error);
}

/*
 * Which columns of an Arrow stream are not features. Lists end with NULL. All may be NULL. A role
 * defaults to the columns that had it in the schema or the first stream, if present. The options
 * from `categorical` to `predicting`, but for `missing`, are the first stream's.
 */
typedef struct pgw_arrow_options {
    const char *const *labels; /* one for each target. Text makes classes, of one target */
    const char *weight;
    const char *qid;
    const char *const *base_margins;
    const char *label_lower_bound;
    const char *label_upper_bound;
    const char *const *ignore;
    const char *const *categorical; /* of numbers; text and dictionary columns always are */
    const double *missing;          /* as in pgw_batch; even NaN takes the place of the schema's */
    const char *missing_token;      /* how text spells it; the schema keeps that */

    const char *const *missing_tokens; /* more of those, which need not be numbers */
    bool drop_unlabeled; /* skip rows whose label is missing, rather than refuse them */
    bool spares_labels;  /* no missing token applies to the labels */
    bool predicting;     /* of the schema's roles, only the base margins are wanted */
    bool reserved[5];

    const char *name;   /* for messages, in place of the numbers of the stream and its batches */
    uint64_t first_row; /* and the number that they then give its first row */
} pgw_arrow_options;

struct ArrowArrayStream;

/*
 * Copies every record batch of an Arrow C stream, and releases the stream even on failure. Nulls
 * are missing. Later streams are matched by column name. A writer takes streams or batches, not
 * both.
 */
PGW_API PGW_CHECKED pgw_status pgw_writer_push_arrow_sized(pgw_writer *writer,
                                                           struct ArrowArrayStream *stream,
                                                           const pgw_arrow_options *options,
                                                           size_t size, pgw_error *error);
PGW_WRAPPER pgw_status pgw_writer_push_arrow(pgw_writer *writer, struct ArrowArrayStream *stream,
                                             const pgw_arrow_options *options, pgw_error *error)
{
    return pgw_writer_push_arrow_sized(writer, stream, options, sizeof *options, error);
}

/*
 * `next` pushes one or more batches or streams to the writer, or sets `*more` to false. `reset`
 * goes back to the first, and is called before every pass but the first; it is NULL for a source
 * that can be read only once. What either returns and describes in `error`, the build does too.
 */
typedef pgw_status pgw_source_next(void *context, pgw_writer *writer, bool *more, pgw_error *error);
typedef pgw_status pgw_source_reset(void *context, pgw_error *error);

/*
 * Reads a whole source into a new writer, which must then be finished. That is one pass, unless the
 * build has `no_raw`, must make its own cuts (or name an Arrow stream's categories without a
 * reference), and has `reset`. Then no raw page is written: the source is read once to count, once
 * to bin, and between them once for each pass of the sketch, which is usually one or two. A pass
 * that differs from the first is an error.
 */
PGW_API PGW_CHECKED pgw_status pgw_writer_pull(pgw_writer *writer, pgw_source_next *next,
                                               pgw_source_reset *reset, void *context,
                                               pgw_error *error);

/* Says about how many rows will be pushed in all, so that a refusal can name a budget for them. */
PGW_API void pgw_writer_expect_rows(pgw_writer *writer, uint64_t rows);

/* Makes cuts and binned pages, publishes the cache and opens it. The writer must still be closed.
 */
PGW_API PGW_CHECKED pgw_status pgw_writer_finish(pgw_writer *writer, pgw_dataset **dataset,
                                                 pgw_error *error);

/* Discards whatever was not published. */
PGW_API void pgw_writer_close(pgw_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
