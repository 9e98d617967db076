/*
 * Changing a finished cache: amending, appending, recutting, dropping parts, verifying and
 * repairing.
 *
 * An amendment and an append take rows, so each is a writer with a pgw_edit.
 *
 * 1. An edit never changes the dataset that it is given. It returns another, which shares the
 * pieces that stay.
 * 2. It takes the cache's lock, and is refused if the cache is no longer as that dataset saw it.
 * 3. It is published whole or not at all. Only a repair keeps each part that it has made.
 */
#ifndef PGW_DATASET_EDIT_EDIT_H
#define PGW_DATASET_EDIT_EDIT_H

#include "dataset/raw/page_builder.h"

/* A row of a raw page. Its values may be NaN. */
typedef struct pgw_raw_row {
    const float *values;
    const uint32_t *features; /* NULL: they count from 0 */
    uint32_t count;
} pgw_raw_row;

static inline pgw_raw_row pgw_raw_row_of(const pgw_sparse *page, uint32_t row)
{
    if (!page->offsets)
        return (pgw_raw_row){page->values + (size_t)row * page->width, NULL, page->width};

    uint32_t first = page->offsets[row];

    return (pgw_raw_row){page->values + first, page->indices + first,
                         page->offsets[row + 1] - first};
}

/* Hands a dataset's rows, with their codes as they are, to a page builder. */
PGW_CHECKED pgw_status pgw_copy_rows(pgw_page_builder *builder, pgw_dataset *source, pgw_kind kind,
                                     pgw_error *error);

#endif
