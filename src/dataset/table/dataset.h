/*
 * An open dataset, in memory. This folder reads no manifest and walks no pages.
 *
 * A dataset is made of counted pieces, which datasets that differ in other pieces share: a table, a
 * schema, bins, and a set of pages for each paged part. A view is a copy of its base's pieces, with
 * a choice of rows and features.
 *
 * 1. A piece that is shared never changes. An edit copies the dataset and replaces pieces.
 * 2. Only binned kinds and hit counts are added to a dataset that other threads may have, under its
 *    two locks. For a view they are made for the base, so that all views share them.
 * 3. `info` follows from the pieces: pgw_dataset_describe comes after every change to them.
 * 4. A page is checked, and its categories recoded, as it comes into memory; see page_set.c.
 */
#ifndef PGW_DATASET_TABLE_DATASET_H
#define PGW_DATASET_TABLE_DATASET_H

#include "dataset/table/page_set.h"

#include <pagewood/writer.h>

/* Cuts, and the plans of the pages that are binned by them. */
typedef struct pgw_bins {
    atomic_uint references;
    pgw_binning binning; /* holds a reference to its schema; the fingerprint leaves out names */
    struct pgw_bins *cuts_owner; /* NULL if the cuts' arrays are its own */
} pgw_bins;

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

struct pgw_dataset {
    atomic_uint references; /* the caller's, and those of iterators, row state and pages */
    pgw_info info;
    pgw_cuts cuts; /* the bins', with a fingerprint that covers this dataset's names */
    pgw_table *table;
    pgw_schema *schema;
    pgw_bins *bins;       /* NULL for a raw_only cache */
    pgw_binning unbinned; /* what its pages are viewed with then: no cuts */
    float *feature_weights;

    /* All NULL but in a view. */
    pgw_dataset *base;      /* never a view itself */
    pgw_row_choice *choice; /* NULL for all rows */
    bool *features;         /* NULL for all */

    /* Binned kinds and hit counts are added while other threads use the dataset. */
    pthread_mutex_t making; /* held throughout, and taken before `lock` */
    pthread_mutex_t lock;   /* guards their entries in what follows, and in info */
    pgw_page_set *sets[PGW_PAGED_PARTS];
    pgw_listing listings[PGW_PARTS];
    uint64_t *hits;
};

PGW_DEFINE_AUTO(pgw_dataset_close)

/* Makes a dataset that has an empty table, whose directory the caller opens. */
PGW_CHECKED pgw_status pgw_dataset_create(pgw_engine *engine, pgw_dataset **dataset,
                                          pgw_error *error);
/* Makes a dataset of the same pieces, some of which the caller will replace. */
PGW_CHECKED pgw_status pgw_dataset_copy(pgw_dataset *from, pgw_dataset **copy, pgw_error *error);
pgw_dataset *pgw_dataset_retain(pgw_dataset *dataset);

/* Gives the dataset bins without cuts, in place of any that it had and of all that follows them. */
PGW_CHECKED pgw_status pgw_dataset_begin_bins(pgw_dataset *dataset, pgw_error *error);
void pgw_dataset_end_bins(pgw_dataset *dataset);

/* Replaces the schema with a copy that no other dataset or caller has. */
PGW_CHECKED pgw_status pgw_dataset_own_schema(pgw_dataset *dataset, pgw_error *error);

/* Takes over `set` in place of the part's. It and `listing` may be NULL. */
void pgw_dataset_put(pgw_dataset *dataset, pgw_part part, pgw_page_set *set,
                     const pgw_listing *listing);
/* The store of a part, retained; or NULL. */
pgw_store *pgw_dataset_store(pgw_dataset *dataset, pgw_part part);

/* Brings `info` up to date, while no other thread has the dataset. */
void pgw_dataset_describe(pgw_dataset *dataset);
/* The part of that which follows from the listings and the history alone. */
void pgw_dataset_describe_listings(pgw_dataset *dataset);
/* Ends the making of a dataset: describes it, or after a failure closes it. Returns `status`. */
PGW_CHECKED pgw_status pgw_dataset_settle(pgw_dataset **dataset, pgw_status status);

PGW_CHECKED pgw_status pgw_require_cuts(const pgw_dataset *dataset, pgw_error *error);
/* Fails if the dataset is a view. `action` completes "a view cannot ...". */
PGW_CHECKED pgw_status pgw_refuse_view(const pgw_dataset *dataset, const char *action,
                                       pgw_error *error);
void pgw_row_choice_release(pgw_row_choice *choice);
PGW_DEFINE_AUTO(pgw_row_choice_release)

static inline const pgw_binning *pgw_binning_of(const pgw_dataset *dataset)
{
    return dataset->bins ? &dataset->bins->binning : &dataset->unbinned;
}

/* Whether it has pages that any binned kind can be made from. */
static inline bool pgw_has_features(const pgw_dataset *dataset)
{
    return dataset->sets[PGW_PART_SPARSE] || dataset->sets[PGW_PART_GHIST] ||
           dataset->sets[PGW_PART_ELLPACK];
}

/* The index of the dataset's page number `number`, which is below pgw_info.selected_pages. */
static inline uint64_t pgw_selected_page(const pgw_dataset *dataset, uint64_t number)
{
    return dataset->choice ? dataset->choice->indices[number] : number;
}

static inline uint32_t pgw_selected_rows(const pgw_dataset *dataset, uint64_t index)
{
    return dataset->choice ? dataset->choice->counts[index] : pgw_page_rows(dataset->table, index);
}

/* Whether the dataset has only some of that page's rows. */
static inline bool pgw_page_is_marked(const pgw_dataset *dataset, uint64_t index)
{
    return pgw_selected_rows(dataset, index) < pgw_page_rows(dataset->table, index);
}

/*
 * Whether two files lie in folders named key=value that give a column of `dataset`
 * (NULL: any column) different values. Their rows then differ even if their bytes do not.
 */
bool pgw_partitions_differ(const pgw_dataset *dataset, const char *path, const char *other);

#endif
