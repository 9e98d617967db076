/*
 * The inside of a dataset, for the files that put one together or replace its pieces. No header
 * includes this one, and whatever only reads a dataset goes by dataset.h.
 */
#ifndef PGW_DATASET_TABLE_PIECES_H
#define PGW_DATASET_TABLE_PIECES_H

#include "dataset/table/dataset.h"

/* Cuts, and the plans of the pages that are binned by them. */
typedef struct pgw_bins {
    atomic_uint references;
    pgw_binning binning; /* holds a reference to its schema; the fingerprint leaves out names */
    struct pgw_bins *cuts_owner; /* NULL if the cuts' arrays are its own */
} pgw_bins;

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
    pthread_mutex_t lock;   /* dataset.c's; guards their entries in what follows, and in info */
    pgw_page_set *sets[PGW_PAGED_PARTS];
    pgw_listing listings[PGW_PARTS];
    uint64_t *hits;
};

/* Makes a dataset that has an empty table, whose directory the caller opens. */
PGW_CHECKED pgw_status pgw_dataset_create(pgw_engine *engine, pgw_dataset **dataset,
                                          pgw_error *error);
/* Makes a dataset of the same pieces, some of which the caller will replace. */
PGW_CHECKED pgw_status pgw_dataset_copy(pgw_dataset *from, pgw_dataset **copy, pgw_error *error);

/* Gives the dataset bins without cuts, in place of any that it had and of all that follows them. */
PGW_CHECKED pgw_status pgw_dataset_begin_bins(pgw_dataset *dataset, pgw_error *error);
void pgw_dataset_end_bins(pgw_dataset *dataset);

/* Replaces the schema with a copy that no other dataset or caller has. */
PGW_CHECKED pgw_status pgw_dataset_own_schema(pgw_dataset *dataset, pgw_error *error);

/* Notes where the manifest has a part that the dataset already holds. */
void pgw_dataset_list(pgw_dataset *dataset, pgw_part part, pgw_listing listing);

/* Brings `info` up to date, while no other thread has the dataset. */
void pgw_dataset_describe(pgw_dataset *dataset);
/* The part of that which follows from the listings and the history alone. */
void pgw_dataset_describe_listings(pgw_dataset *dataset);
/* Ends the making of a dataset: describes it, or after a failure closes it. Returns `status`. */
PGW_CHECKED pgw_status pgw_dataset_settle(pgw_dataset **dataset, pgw_status status);

/* Whether it has pages that any binned kind can be made from. */
static inline bool pgw_has_features(const pgw_dataset *dataset)
{
    return dataset->sets[PGW_PART_SPARSE] || dataset->sets[PGW_PART_GHIST] ||
           dataset->sets[PGW_PART_ELLPACK];
}

#endif
