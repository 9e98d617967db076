/* Copying pages from one set to the end of another. */
#ifndef PGW_DATASET_TABLE_PAGE_COPY_H
#define PGW_DATASET_TABLE_PAGE_COPY_H

#include "dataset/table/page_set.h"

/* Changes the copy of a page before it is stored. */
typedef pgw_status pgw_page_editor(void *context, uint64_t page, uint8_t *bytes, pgw_error *error);

/* The copies are of the pages as readers see them, so they hold codes. */
PGW_CHECKED pgw_status pgw_copy_pages(const pgw_page_set *from, pgw_page_set *into,
                                      pgw_page_editor *edit, void *context, const char *stage,
                                      pgw_error *error);

#endif
