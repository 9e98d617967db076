/*
 * A view is a dataset that has some of another's rows and features. It copies no page: it gives the
 * cache's own, with the same index, base row and rows, and shares those that are in memory.
 * pgw_page.selected marks its rows, and pgw_info.selected_features its features, which keep their
 * numbers. Pages with none of its rows are neither read nor given.
 */
#ifndef PAGEWOOD_VIEW_H
#define PAGEWOOD_VIEW_H

#include <pagewood/dataset.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A view has the rows that pass all three of range, mask and draw. Zeros choose everything. */
typedef struct pgw_view_options {
    /*
     * The range and the mask count the rows of the dataset that is given, be it a view. Neither may
     * split a query group. With several ranks, the range counts the rows of all, and the mask this
     * rank's.
     */
    uint64_t row_begin;
    uint64_t row_end;    /* exclusive; 0: the end of the dataset */
    const uint8_t *mask; /* 0 leaves a row out. It need not outlive the call */
    uint64_t mask_rows;  /* its length, which must be pgw_info.rows */

    /*
     * The draw is a hash of the seed and the row's qid, or without groups its number in the table.
     * So an append moves no row to another fold. Give `folds` or `share`. A draw within a drawn
     * view is independent of that one, even by the same seed.
     */
    uint64_t seed;
    double share;   /* of the rows or groups, above 0 and below 1 */
    uint32_t folds; /* at least 2 */
    uint32_t fold;  /* from 0 */

    const bool *features; /* one flag for each feature; NULL: all that the dataset has */
    bool complement;      /* the draw keeps the rows that it would leave out, and no others */
    bool reserved[7];

    /*
     * In place of `mask`, for more rows than memory holds. It is asked for runs of the mask in
     * order, none longer than a page, until the view is made.
     */
    pgw_status (*read_mask)(void *context, uint64_t first_row, uint32_t rows, uint8_t *mask,
                            pgw_error *error);
    void *context;
} pgw_view_options;

/*
 * Choosing rows takes one pass over their labels, weights and groups. A view with no row or no
 * feature is refused. It may outlive `dataset`, and ends with pgw_dataset_close.
 */
PGW_API PGW_CHECKED pgw_status pgw_dataset_view_sized(pgw_dataset *dataset,
                                                      const pgw_view_options *options, size_t size,
                                                      pgw_dataset **view, pgw_error *error);
PGW_WRAPPER pgw_status pgw_dataset_view(pgw_dataset *dataset, const pgw_view_options *options,
                                        pgw_dataset **view, pgw_error *error)
{
    return pgw_dataset_view_sized(dataset, options, sizeof *options, view, error);
}

static inline bool pgw_has_feature(const pgw_info *info, uint32_t feature)
{
    return !info->selected_features || info->selected_features[feature];
}

/* Makes the schema of the flagged features alone, numbered anew, as a model of them needs. */
PGW_API PGW_CHECKED pgw_status pgw_schema_select(const pgw_schema *schema, const bool *features,
                                                 pgw_schema **selected, pgw_error *error);

#ifdef __cplusplus
}
#endif

#endif
