/* The rows of a dataset, and how they are cut into pages. */
#ifndef PGW_DATASET_TABLE_TABLE_H
#define PGW_DATASET_TABLE_TABLE_H

#include "dataset/table/history.h"
#include "input/source/places.h"
#include "pager/files.h"

#define PGW_ROWS_MAX (UINT64_C(1) << 40)

/* Where a table stands among those of several ranks. All zero for a lone process. */
typedef struct pgw_rank_share {
    uint64_t build;       /* random, and the same in all */
    uint64_t first_group; /* is added to stored qids, which were numbered from 0 if given by size */
    uint32_t rank;
    uint32_t ranks;
} pgw_rank_share;

static_assert(sizeof(pgw_rank_share) == 24, "part of the file format");

/* Of all ranks' shares. */
typedef struct pgw_totals {
    pgw_running_sum rows;
    pgw_running_sum groups;
    uint64_t *entries; /* for each feature; NULL until the ranks have counted */
} pgw_totals;

typedef struct pgw_table {
    atomic_uint references;
    pgw_directory directory; /* never locked */
    uint64_t id;             /* random, so that no other build's parts are taken for this one's */
    uint64_t pages;
    uint32_t features;
    uint32_t page_rows;  /* as the build was asked; 0 for the default */
    uint64_t *base_rows; /* pages + 1 */
    uint64_t *entries;   /* for each feature */
    pgw_history history;
    pgw_places places; /* of rows that this process read from files; not stored */
    pgw_rank_share share;
    pgw_totals totals; /* not stored */

    /* Only in a sample, which is never stored. */
    struct pgw_table *source; /* beside whose cache its scratch files lie */
    pgw_store *row_numbers;   /* may be NULL */
    bool favored;             /* as its stores are, those of row state too */
} pgw_table;

/* Makes an empty one, in no directory. Only its maker may write to it, until it is shared. */
PGW_CHECKED pgw_status pgw_table_create(pgw_engine *engine, pgw_table **table, pgw_error *error);
pgw_table *pgw_table_retain(const pgw_table *table);
void pgw_table_release(pgw_table *table);
PGW_DEFINE_AUTO(pgw_table_release)

static inline uint32_t pgw_page_rows(const pgw_table *self, uint64_t page)
{
    return (uint32_t)(self->base_rows[page + 1] - self->base_rows[page]);
}

#endif
