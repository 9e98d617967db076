/*
 * An open dataset, in memory. This folder reads no manifest and walks no pages.
 *
 * A dataset is made of counted pieces, which datasets that differ in other pieces share: a table, a
 * schema, bins, and a set of pages for each paged part. A view is a copy of its base's pieces, with
 * a choice of rows and features. Whoever makes a piece fills it in, and puts it in a dataset.
 *
 * 1. A piece that is shared never changes. An edit copies the dataset and replaces pieces.
 * 2. Only binned kinds and hit counts are added to a dataset that other threads may have, under its
 *    two locks. For a view they are made for the base, so that all views share them.
 * 3. `info` follows from the pieces. Putting one in updates what points to it and its bytes;
 *    pgw_dataset_describe does the rest, before a user or an iterator has the dataset.
 * 4. A page is checked, and its categories recoded, as it comes into memory; see page_set.c.
 */
#ifndef PGW_DATASET_TABLE_DATASET_H
#define PGW_DATASET_TABLE_DATASET_H

#include "dataset/table/page_set.h"

#include <pagewood/writer.h>

/* Chosen rows. They never change, and views that differ only in features or cuts share them. */
typedef struct pgw_row_choice {
    atomic_uint references;
    uint32_t draws;    /* that went into it */
    uint32_t *counts;  /* for each page of the table */
    uint64_t *indices; /* of the pages that have any */
    uint64_t pages;

    /*
     * pgw_page.selected for each page that has only some of its rows chosen; NULL if there is none.
     * They are paged like metadata, from a scratch file that has about a bit for each row.
     */
    pgw_store *marks;

    uint64_t rows;
    uint64_t groups;
    pgw_running_sum all_rows; /* over the ranks, as are the rest */
    pgw_running_sum all_groups;
    float label_min;
    float label_max;
    float weight_max;
} pgw_row_choice;

void pgw_row_choice_release(pgw_row_choice *choice);
PGW_DEFINE_AUTO(pgw_row_choice_release)

/* Cuts, and the plans of the pages that are binned by them. */
typedef struct pgw_bins {
    atomic_uint references;
    pgw_binning binning; /* holds a reference to its schema; the fingerprint leaves out names */
    struct pgw_bins *cuts_owner; /* NULL if the cuts' arrays are its own */
} pgw_bins;

/* Makes bins that have no cuts yet. */
PGW_CHECKED pgw_status pgw_bins_create(pgw_engine *engine, const pgw_schema *schema,
                                       pgw_bins **bins, pgw_error *error);
void pgw_bins_release(pgw_bins *bins);
PGW_DEFINE_AUTO(pgw_bins_release)

/* What binning/derive.c keeps with a dataset. */
typedef struct pgw_derived {
    pthread_mutex_t making; /* held while a binned kind or the hit counts are made */
    uint64_t *hits;
} pgw_derived;

PGW_DEFINE_AUTO(pgw_dataset_close)

/* Makes a dataset that has only a table, which it retains. */
PGW_CHECKED pgw_status pgw_dataset_create(const pgw_table *table, pgw_dataset **dataset,
                                          pgw_error *error);
/* Makes a dataset of the same pieces, some of which the caller will replace. */
PGW_CHECKED pgw_status pgw_dataset_copy(pgw_dataset *from, pgw_dataset **copy, pgw_error *error);
/* `base` is no view. `choice` and `features` are NULL for all. */
PGW_CHECKED pgw_status pgw_make_view(pgw_dataset *base, const pgw_row_choice *choice,
                                     const bool *features, pgw_dataset **view, pgw_error *error);
pgw_dataset *pgw_dataset_retain(pgw_dataset *dataset);

/* Its pieces, borrowed. pgw_dataset_info has the schema, the cuts and a view's features. */
pgw_engine *pgw_dataset_engine(const pgw_dataset *dataset);
const pgw_table *pgw_dataset_table(const pgw_dataset *dataset);
const pgw_binning *pgw_binning_of(const pgw_dataset *dataset);
const pgw_row_choice *pgw_dataset_choice(const pgw_dataset *dataset); /* NULL for all rows */
pgw_bins *pgw_dataset_bins(const pgw_dataset *dataset);               /* NULL without cuts */
const pgw_page_set *pgw_dataset_set(const pgw_dataset *dataset, pgw_part part); /* or NULL */
pgw_set_facts pgw_dataset_facts(const pgw_dataset *dataset, pgw_part part);     /* or zeros */
pgw_dataset *pgw_dataset_base(pgw_dataset *dataset); /* itself, unless it is a view */
pgw_derived *pgw_dataset_derived(pgw_dataset *dataset);

/* These two are safe while another thread adds a binned kind. The store is retained, or NULL. */
pgw_store *pgw_dataset_store(pgw_dataset *dataset, pgw_part part);
pgw_listing pgw_dataset_listing(const pgw_dataset *dataset, pgw_part part);

/* Takes over `set` in place of the part's. It and `listing` may be NULL. */
void pgw_dataset_put(pgw_dataset *dataset, pgw_part part, pgw_page_set *set,
                     const pgw_listing *listing);
/* Takes over one weight for each feature, or NULL. */
void pgw_dataset_put_weights(pgw_dataset *dataset, float *weights);
/* These two retain the piece. `bins` may be NULL, and the binned pages go with the old. */
void pgw_dataset_put_schema(pgw_dataset *dataset, const pgw_schema *schema);
void pgw_dataset_put_bins(pgw_dataset *dataset, pgw_bins *bins);
/* Notes where the manifest has a part that the dataset already holds. */
void pgw_dataset_list(pgw_dataset *dataset, pgw_part part, pgw_listing listing);
/* Notes what an ingest did, as pgw_info has it. Takes over `why_rebuilt`. */
void pgw_dataset_note_ingest(pgw_dataset *dataset, bool reused, const char *why_rebuilt);

/* Brings `info` up to date, while no other thread has the dataset. */
void pgw_dataset_describe(pgw_dataset *dataset);
/* Ends the making of a dataset: describes it, or after a failure closes it. Returns `status`. */
PGW_CHECKED pgw_status pgw_dataset_settle(pgw_dataset **dataset, pgw_status status);

/* As pgw_info.amended, for a table with that history and a listing for each part. */
bool pgw_is_amended(const pgw_history *history, const pgw_listing listings[PGW_PARTS]);

static inline bool pgw_has_raw_pages(const pgw_dataset *dataset)
{
    return pgw_dataset_set(dataset, PGW_PART_SPARSE);
}

/* Whether it has pages that any binned kind can be made from. */
static inline bool pgw_has_features(const pgw_dataset *dataset)
{
    return pgw_has_raw_pages(dataset) || pgw_dataset_set(dataset, PGW_PART_GHIST) ||
           pgw_dataset_set(dataset, PGW_PART_ELLPACK);
}

/* 0 without cuts. */
static inline uint32_t pgw_max_bin_of(const pgw_dataset *dataset)
{
    return pgw_binning_of(dataset)->cuts.max_bin;
}

PGW_CHECKED pgw_status pgw_require_cuts(const pgw_dataset *dataset, pgw_error *error);
/* Fails if the dataset is a view. `action` completes "a view cannot ...". */
PGW_CHECKED pgw_status pgw_refuse_view(const pgw_dataset *dataset, const char *action,
                                       pgw_error *error);

/* The index of the dataset's page number `number`, which is below pgw_info.selected_pages. */
uint64_t pgw_selected_page(const pgw_dataset *dataset, uint64_t number);
uint32_t pgw_selected_rows(const pgw_dataset *dataset, uint64_t index);

/*
 * Whether two files lie in folders named key=value that give a column of `dataset`
 * (NULL: any column) different values. Their rows then differ even if their bytes do not.
 */
bool pgw_partitions_differ(const pgw_dataset *dataset, const char *path, const char *other);

#endif
