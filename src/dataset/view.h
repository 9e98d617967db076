/*
 * The inside of a view. It is a copy of its base dataset's pieces, with a choice of rows and
 * features. Whatever is made on request is made for the base, so that all views share it.
 */
#ifndef PGW_DATASET_VIEW_H
#define PGW_DATASET_VIEW_H

#include "dataset/dataset.h"

#include <pagewood/view.h>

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

/* view_rows.c. Collective. The options are sound. Their range is of this rank's rows, and may be
 * empty. */
PGW_CHECKED pgw_status pgw_choose_rows(pgw_dataset *dataset, const pgw_view_options *options,
                                       pgw_row_choice **choice, pgw_error *error);
void pgw_row_choice_release(pgw_row_choice *choice);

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

/* view.c. Narrows the info of a view, which so far describes its base. */
void pgw_view_describe(pgw_dataset *view);

/* Fails if the dataset is a view. `action` completes "a view cannot ...". */
PGW_CHECKED pgw_status pgw_refuse_view(const pgw_dataset *dataset, const char *action,
                                       pgw_error *error);

/* What pgw_dataset_prepare and pgw_dataset_rebin do for a view. */
PGW_CHECKED pgw_status pgw_view_prepare(pgw_dataset *view, pgw_kind kind,
                                        const pgw_prepare_options *options, pgw_error *error);
PGW_CHECKED pgw_status pgw_view_rebin(pgw_dataset *view, uint32_t max_bin, pgw_dataset **rebinned,
                                      pgw_error *error);

#endif
