/* The pages of one part, and the checks that each passes as it comes into memory. */
#ifndef PGW_DATASET_TABLE_PAGE_SET_H
#define PGW_DATASET_TABLE_PAGE_SET_H

#include "dataset/table/parts.h"
#include "dataset/table/recoding.h"
#include "dataset/table/table.h"
#include "pages/ghist.h"

/* Ends a message about damage to a part that follows cuts. */
#define PGW_REMEDY "`pagewood verify --repair` can rebuild that from sound raw pages"

/* What a page set's index file says of it. */
typedef struct pgw_set_facts {
    uint32_t width; /* of a field of floats, as are the next two */
    float least;
    float most;
    uint32_t blocks; /* in a page, so that checksums can be tested without the table and the cuts */
    uint64_t groups;
    double sparse_threshold;
} pgw_set_facts;

static_assert(sizeof(pgw_set_facts) == 32, "part of the file format");

/*
 * The pages of one part. It belongs to its store, and ends with it. It borrows the table and the
 * binning: only someone who holds a dataset can have its pages checked.
 */
typedef struct pgw_page_set {
    pgw_store *store;
    pgw_part part;
    const pgw_table *table;
    const pgw_binning *binning;
    const pgw_binning_kernels *kernels;
    pgw_set_facts facts;
    pgw_recodings recodings;
    uint64_t generation; /* in its file's name, if it has one */
} pgw_page_set;

/*
 * Opens the file `name` in `directory` as a part of a table, or makes it anew; see
 * pgw_directory_store. No dataset has the set until it is put.
 */
PGW_CHECKED pgw_status pgw_set_open(const pgw_table *table, const pgw_binning *binning,
                                    pgw_part part, const pgw_directory *directory, const char *name,
                                    pgw_access access, pgw_page_set **set, pgw_error *error);
/* Refuses a file that lacks some of its pages; or, `for_excess`, one that has more. */
PGW_CHECKED pgw_status pgw_set_check_length(const pgw_page_set *set, bool for_excess,
                                            pgw_error *error);
void pgw_set_release(pgw_page_set *set);
PGW_DEFINE_AUTO(pgw_set_release)
PGW_DEFINE_AUTO(pgw_store_release)
uint64_t pgw_set_largest_page(const pgw_page_set *set); /* decoded, in bytes */

/* A page of query groups is a count, padding, their ids and their offsets. */
static inline uint64_t pgw_groups_bytes(uint64_t count)
{
    return 8 + count * sizeof(uint64_t) + (count + 1) * sizeof(uint32_t);
}

/* `head` is where the host can read the block's first bytes. */
static inline pgw_groups pgw_groups_view_at(const uint8_t *head, const uint8_t *block)
{
    uint32_t count = *(const uint32_t *)head;
    const uint64_t *ids = (const uint64_t *)(block + 8);

    return (pgw_groups){count, (const uint32_t *)(ids + count), ids};
}

/* Changes the copy of a page before it is stored. */
typedef pgw_status pgw_page_editor(void *context, uint64_t page, uint8_t *bytes, pgw_error *error);

/* The copies are of the pages as readers see them, so they hold codes. */
PGW_CHECKED pgw_status pgw_copy_pages(const pgw_page_set *from, pgw_page_set *into,
                                      pgw_page_editor *edit, void *context, const char *stage,
                                      pgw_error *error);

#endif
