/*
 * The inside of a dataset: for dataset.c, and for format/index.c, which stores and loads each
 * piece. Other files make pieces of their own and put them in, as dataset.h says.
 */
#ifndef PGW_DATASET_TABLE_PIECES_H
#define PGW_DATASET_TABLE_PIECES_H

#include "dataset/table/dataset.h"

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
    pgw_derived derived;
    pthread_mutex_t lock; /* guards their entries in what follows, and in info */
    pgw_page_set *sets[PGW_PAGED_PARTS];
    pgw_listing listings[PGW_PARTS];
};

#endif
