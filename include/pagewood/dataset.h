/*
 * A dataset is an open cache. Any number of threads may use it at once. Its rows, metadata and cuts
 * never change: what changes those gives a new dataset, which shares the rest with the old one.
 */
#ifndef PAGEWOOD_DATASET_H
#define PAGEWOOD_DATASET_H

#include <pagewood/engine.h>
#include <pagewood/schema.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PGW_MAX_BIN_MAX (UINT32_C(1) << 20)

typedef struct pgw_dataset pgw_dataset;

/*
 * Whether `path` is a directory that Pagewood made, be the cache in it whole or not. One that
 * cannot be searched counts, so that opening it says why.
 */
PGW_API bool pgw_is_cache(const char *path);

/* Binned pages that cannot be opened are left out with a warning, if others hold the features. */
PGW_API PGW_CHECKED pgw_status pgw_dataset_open(pgw_engine *engine, const char *path,
                                                pgw_dataset **dataset, pgw_error *error);

/* Iterators, row state and retained pages stay valid. */
PGW_API void pgw_dataset_close(pgw_dataset *dataset);

/* A file of a cache that is damaged, missing or unreadable; or a run of such pages in one. */
typedef struct pgw_damage {
    const char *file; /* its name in the directory */
    uint64_t first_page;
    uint64_t pages; /* 0 unless the fault lies in pages */
    const char *message;
} pgw_damage;

/* What came of a damaged part. */
typedef struct pgw_repair {
    const char *part; /* "ghist", "label" and so on */
    uint32_t max_bin; /* 0 for a part that depends on no cuts */
    bool repaired;
    const char *message;
} pgw_repair;

/* The callbacks may be NULL. What they are given lasts until they return. */
typedef struct pgw_verify_options {
    void (*on_damage)(void *context, const pgw_damage *damage);
    void (*on_repair)(void *context, const pgw_repair *repair); /* after the last on_damage */
    void *context;

    /*
     * Make damaged binned pages, cuts and hit counts again from the sound parts. Each is published
     * by itself, under the writer's lock.
     */
    bool repair;
    bool reserved[7];
} pgw_verify_options;

/*
 * Reads and checks every byte of a cache, which need not open, and goes on past damage. Succeeds if
 * the cache is sound in the end. Otherwise `error` has the first fault, or with `repair` the first
 * reason why one remains.
 */
PGW_API PGW_CHECKED pgw_status pgw_cache_verify_sized(pgw_engine *engine, const char *path,
                                                      const pgw_verify_options *options,
                                                      size_t size, pgw_error *error);
PGW_WRAPPER pgw_status pgw_cache_verify(pgw_engine *engine, const char *path,
                                        const pgw_verify_options *options, pgw_error *error)
{
    return pgw_cache_verify_sized(engine, path, options, sizeof *options, error);
}

/*
 * Checks the dataset's cache likewise, unless that has been moved or replaced, and whatever pages
 * the dataset has in other files.
 */
PGW_API PGW_CHECKED pgw_status pgw_dataset_verify(pgw_dataset *dataset, pgw_error *error);

/*
 * Removes a cache, sound or not, with its pages on other disks. Other files in its directory stay,
 * and so do open datasets. Several ranks each remove their own share, and one process all.
 */
PGW_API PGW_CHECKED pgw_status pgw_cache_remove(pgw_engine *engine, const char *path,
                                                pgw_error *error);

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
    uint64_t entries; /* values that the source had, those of categories that the schema lacks
                         included */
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
    uint32_t targets;                        /* labels for each row */
    uint32_t base_margins;                   /* for each row */
    uint64_t groups;
    bool has_lower_bounds;
    bool has_upper_bounds;
    const float *feature_weights;    /* one for each feature, or NULL */
    const uint64_t *feature_entries; /* each feature's part of `entries` */

    /*
     * In a view, `rows`, `groups` and the ranges of labels and weights are of its own rows, and the
     * bytes are of its own pages. `pages`, `features` and the entries are the table's.
     */
    const void *table;             /* only to compare: equal for all views of one dataset */
    uint64_t table_rows;           /* what pgw_page.base_row counts in */
    uint64_t selected_pages;       /* that a pass gives */
    const bool *selected_features; /* one flag for each feature; NULL: all */
    uint32_t selected_feature_count;

    uint64_t appended_rows;  /* of the table's, those that came after its build */
    bool reused;             /* pgw_ingest found the cache up to date, and built nothing */
    const char *why_rebuilt; /* NULL, or why pgw_ingest replaced a cache */

    /*
     * With several ranks, the counts and bytes above are of this rank's rows, which may be none.
     * The schema, cuts, fields and ranges of labels and weights are the same on all. These have
     * their plain meaning for a process that is alone, too.
     */
    uint64_t all_rows;
    uint64_t all_groups;
    uint64_t all_entries;
    const uint64_t *all_feature_entries;
    uint64_t rows_before;   /* the lower ranks' part of `all_rows` */
    uint64_t rank_base_row; /* added to pgw_page.base_row, numbers a row as one process would */

    bool amended; /* its cache has fields or names that pgw_writer_amend gave it */

    /*
     * Equal only for caches with the same rows, fields and names. It stays when binned pages or
     * cuts come and go. A view has its table's, and a temporary dataset has 0.
     */
    uint64_t fingerprint;

    uint32_t disks; /* that its pages and row state are striped over; each file takes as many
                       descriptors */
} pgw_info;

/*
 * The result and all that it points to live until the dataset is closed. The bytes of a kind change
 * when that kind is made, and nothing else does.
 */
PGW_API const pgw_info *pgw_dataset_info(const pgw_dataset *dataset);

/* Reads one of its arrays of bytes, where another thread may be making that kind. */
static inline uint64_t pgw_bytes_now(const uint64_t bytes[PGW_KIND_SLOTS], pgw_kind kind)
{
    return __atomic_load_n(&bytes[kind], __ATOMIC_RELAXED);
}

/*
 * Writes, for each feature, the bytes that it takes in the stored GHist or Ellpack pages, which
 * must exist. They add up to the kind's `disk_bytes`, less the padding that ends each page. The
 * sizes of blocks are known, and about 32 MiB of pages are read to divide each among its features.
 * `*sampled` says that those were not all of the pages.
 */
PGW_API PGW_CHECKED pgw_status pgw_dataset_feature_bytes(pgw_dataset *dataset, pgw_kind kind,
                                                         uint64_t *bytes, bool *sampled,
                                                         pgw_error *error);

#define PGW_PLACE_BYTES 1024

/*
 * For messages: writes where a row came from, as in "sales.csv, line 7", cut to `size`. Returns
 * false if that is not known. Only the dataset that pgw_ingest gave knows; a cache does not keep
 * it.
 */
PGW_API bool pgw_dataset_locate(const pgw_dataset *dataset, uint64_t row, char *text, size_t size);

typedef struct pgw_prepare_options {
    /*
     * In a column page, a column with less than this share of its rows present is sparse. Default:
     * that of the pages that exist, or else 0.2. If negative, none is.
     */
    double sparse_threshold;
    bool in_memory; /* hold the pages in memory, under the budget, with no file */
    bool reserved[7];
} pgw_prepare_options;

/*
 * Makes the GHist, column or Ellpack pages, unless the dataset has them as the options ask. They
 * come from another binned kind if there is one, or else from raw pages. They are published in the
 * cache if it can be written and no writer holds it, and otherwise go to a scratch file.
 */
PGW_API PGW_CHECKED pgw_status pgw_dataset_prepare_sized(pgw_dataset *dataset, pgw_kind kind,
                                                         const pgw_prepare_options *options,
                                                         size_t size, pgw_error *error);
PGW_WRAPPER pgw_status pgw_dataset_prepare(pgw_dataset *dataset, pgw_kind kind,
                                           const pgw_prepare_options *options, pgw_error *error)
{
    return pgw_dataset_prepare_sized(dataset, kind, options, sizeof *options, error);
}

/*
 * Gives the rows in each bin, indexed as pgw_cuts.values is. They are counted in one pass on first
 * request, kept as binned pages are, and live until the dataset is closed.
 */
PGW_API PGW_CHECKED pgw_status pgw_dataset_hit_counts(pgw_dataset *dataset, const uint64_t **counts,
                                                      pgw_error *error);

/*
 * Gives the same rows with cuts of another `max_bin`. Unless the cache has those already, they are
 * made from the raw pages, and kept beside the first as binned pages are.
 */
PGW_API PGW_CHECKED pgw_status pgw_dataset_rebin(pgw_dataset *dataset, uint32_t max_bin,
                                                 pgw_dataset **rebinned, pgw_error *error);

/*
 * Makes all of the cache's cuts and binned pages afresh from the raw pages, and sorts the category
 * and class names that appends have brought in among the rest. Cuts and models are then those that
 * one build of all the rows gives. The result is published as a whole, and given as a new dataset.
 */
PGW_API PGW_CHECKED pgw_status pgw_dataset_recut(pgw_dataset *dataset, pgw_dataset **recut,
                                                 pgw_error *error);

/*
 * Removes from the cache a kind of page ("sparse", "ghist", "columns", "ellpack"), a field
 * ("label", "weight", "qid" and so on) or the dataset's "cuts" with their pages, and gives what is
 * left. The last pages that hold the features cannot go. The disk is freed when every dataset that
 * has the part is closed.
 */
PGW_API PGW_CHECKED pgw_status pgw_dataset_drop(pgw_dataset *dataset, const char *part,
                                                pgw_dataset **rest, pgw_error *error);

#ifdef __cplusplus
}
#endif

#endif
