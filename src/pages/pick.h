/* Making a binned page from chosen rows of others. */
#ifndef PGW_PAGES_PICK_H
#define PGW_PAGES_PICK_H

#include "pages/ghist.h"

/* Of 64 rows: which are chosen, and how many chosen ones come before them. */
typedef struct pgw_row_ranks {
    uint64_t chosen;
    uint32_t before;
} pgw_row_ranks;

/* The chosen rows of one page. Its arrays are reused for the next. */
typedef struct pgw_picked {
    const pgw_page *page;
    uint32_t count;
    uint32_t *rows; /* rising */

    /* The picker's own. */
    pgw_row_ranks *ranks;
    bool ranked;
    uint32_t feature; /* the page's next one, which `column` describes */
    pgw_column column;
} pgw_picked;

/* One thread's working memory. Zeroed is ready. */
typedef struct pgw_picker {
    pgw_encoder encoder; /* the result is its page */
    uint32_t *rows;      /* of a column's bins, unless every row has one */
} pgw_picker;

/* Joins `count` parts of GHist pages, which come to `rows`, with the flagged features or all. */
PGW_CHECKED pgw_status pgw_pick_ghist(pgw_picker *self, pgw_engine *engine, pgw_picked *parts,
                                      uint32_t count, uint32_t rows, const bool *features,
                                      pgw_error *error);

/* Ellpack pages differ in their rows' widths, so they are not joined. Rows are copied as bytes. */
PGW_CHECKED pgw_status pgw_pick_ellpack(pgw_picker *self, pgw_engine *engine, pgw_picked *part,
                                        pgw_error *error);

void pgw_picker_clear(pgw_picker *self);

#endif
