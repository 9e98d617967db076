/* Tables that strain the page layouts, and a check of any page against its table. */
#ifndef PGW_TESTS_SHAPES_H
#define PGW_TESTS_SHAPES_H

#include "pages/matrix.h"

typedef enum shape {
    SHAPE_DENSE,
    SHAPE_HOLES, /* a fifth is missing */
    SHAPE_SPARSE,
    SHAPE_CATEGORICAL,
    SHAPE_LONG_ROW,
    SHAPE_MANY_BINS, /* over 65,536 */
    SHAPES,
} shape;

enum {
    PAGINGS = 3
};

matrix shape_create(shape which, uint64_t seed);

/* For one page, four pages and many, as `paging` is 0, 1 and 2. */
pgw_build_options shape_options(shape which, const matrix *table, int paging);

/* Asserts that every way of reading a binned page gives its rows of the table. */
void assert_page_has_bins(const pgw_page *page, const matrix *table, const pgw_cuts *cuts);

/* The same for a SparsePage, of the table's own values or of those that stand for their bins. */
void assert_page_has_values(const pgw_page *page, const matrix *table, const pgw_cuts *binned_by);

/* Asserts that `counts` has the table's rows in each bin. */
void assert_hits(const uint64_t *counts, const matrix *table, const pgw_cuts *cuts);

/* Asserts that two pages, which were read whole, have the same bytes. */
void assert_same_bytes(const pgw_page *a, const pgw_page *b);

#endif
