/*
 * An open dataset, in memory. This folder reads no manifest and walks no pages.
 *
 * A dataset is made of counted pieces, which datasets that differ in other pieces share: a table, a
 * schema, bins, and a set of pages for each paged part. A view is a copy of its base's pieces, with
 * a choice of rows and features. Only the files that include pieces.h see its fields.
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

PGW_DEFINE_AUTO(pgw_dataset_close)

pgw_dataset *pgw_dataset_retain(pgw_dataset *dataset);

/* Its pieces, borrowed. pgw_dataset_info has the schema, the cuts and a view's features. */
pgw_engine *pgw_dataset_engine(const pgw_dataset *dataset);
const pgw_table *pgw_dataset_table(const pgw_dataset *dataset);
const pgw_binning *pgw_binning_of(const pgw_dataset *dataset);
const pgw_row_choice *pgw_dataset_choice(const pgw_dataset *dataset); /* NULL for all rows */
bool pgw_has_raw_pages(const pgw_dataset *dataset);
pgw_listing pgw_dataset_listing(pgw_dataset *dataset, pgw_part part);

/* Takes over `set` in place of the part's. It and `listing` may be NULL. */
void pgw_dataset_put(pgw_dataset *dataset, pgw_part part, pgw_page_set *set,
                     const pgw_listing *listing);
/* The store of a part, retained; or NULL. */
pgw_store *pgw_dataset_store(pgw_dataset *dataset, pgw_part part);

PGW_CHECKED pgw_status pgw_require_cuts(const pgw_dataset *dataset, pgw_error *error);
/* Fails if the dataset is a view. `action` completes "a view cannot ...". */
PGW_CHECKED pgw_status pgw_refuse_view(const pgw_dataset *dataset, const char *action,
                                       pgw_error *error);
void pgw_row_choice_release(pgw_row_choice *choice);
PGW_DEFINE_AUTO(pgw_row_choice_release)

/* The index of the dataset's page number `number`, which is below pgw_info.selected_pages. */
uint64_t pgw_selected_page(const pgw_dataset *dataset, uint64_t number);
uint32_t pgw_selected_rows(const pgw_dataset *dataset, uint64_t index);

/*
 * Whether two files lie in folders named key=value that give a column of `dataset`
 * (NULL: any column) different values. Their rows then differ even if their bytes do not.
 */
bool pgw_partitions_differ(const pgw_dataset *dataset, const char *path, const char *other);

#endif
