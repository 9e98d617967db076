/* A table's pages of every kind, made by the converter alone from a dataset's raw pages and cuts.
 */
#ifndef PGW_TESTS_BOOK_H
#define PGW_TESTS_BOOK_H

#include "pages/convert.h"
#include "pages/shapes.h"

#define BOOK_PAGES_MAX 32

typedef struct book {
    pgw_engine *engine;
    pgw_dataset *dataset;
    const pgw_binning *binning;
    uint32_t count;
    const pgw_page *pages[PGW_KIND_ELLPACK + 1][BOOK_PAGES_MAX];
    pgw_joined owners[PGW_KIND_ELLPACK + 1][BOOK_PAGES_MAX];
} book;

/* The book takes over the dataset. */
book *book_open(pgw_dataset *dataset);
book *book_of(const matrix *table, pgw_engine *engine, pgw_build_options options);
void book_close(book *self);

/* pgw_join, which must succeed and give sound blocks with zeros between. */
const pgw_page *book_join(const book *self, const pgw_page *const *pages, uint32_t count,
                          pgw_kind kind, pgw_joined *joined);

/* The bytes of a page, with their padding. */
uint64_t joined_bytes(const pgw_joined *page);

#endif
