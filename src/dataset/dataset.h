/* The inside of a dataset, which the writer fills and the manifest stores. */
#ifndef PGW_DATASET_DATASET_H
#define PGW_DATASET_DATASET_H

#include "pager/files.h"
#include "pages/ghist.h"

#include <pagewood/writer.h>

#define PGW_STORED_KINDS 5 /* those before PGW_KIND_STATE */
#define PGW_ROWS_MAX (UINT64_C(1) << 40)

/*
 * Raw pages are written before all of a column's names are known, so they hold the names' numbers
 * in the order met. A recoding turns those into codes as a page comes into memory.
 */
typedef struct pgw_recoding {
    uint32_t feature; /* or PGW_LABEL */
    uint32_t count;
    float *codes; /* NaN for a name that the schema lacks */
} pgw_recoding;

struct pgw_dataset {
    atomic_uint references; /* the caller's, and those of iterators, row state and pages */
    pgw_info info;
    pgw_directory directory;
    uint64_t source_fingerprint;
    pgw_schema *schema;
    pgw_recoding *recodings; /* by rising feature */
    uint32_t recoding_count;
    uint64_t *base_rows;                 /* pages + 1 */
    uint64_t *entries;                   /* for each feature */
    pgw_binning binning;                 /* no stripes for a raw_only cache */
    pgw_dataset *cuts_owner;             /* NULL if the cuts' arrays are this dataset's own */
    pgw_store *stores[PGW_STORED_KINDS]; /* NULL for a kind that it lacks */
};

PGW_CHECKED pgw_status pgw_dataset_create(pgw_engine *engine, pgw_dataset **dataset,
                                          pgw_error *error);
pgw_dataset *pgw_dataset_retain(pgw_dataset *dataset);

static inline uint32_t pgw_page_rows(const pgw_dataset *dataset, uint64_t page)
{
    return (uint32_t)(dataset->base_rows[page + 1] - dataset->base_rows[page]);
}

/* Opens, or makes anew, the store of a kind. */
PGW_CHECKED pgw_status pgw_dataset_add_store(pgw_dataset *dataset, pgw_kind kind, bool create,
                                             pgw_error *error);

/* Brings the fields of `info` that follow from the rest up to date. */
void pgw_dataset_describe(pgw_dataset *dataset);

/* manifest.c. Writing leaves a synced file, ready to be published. */
PGW_CHECKED pgw_status pgw_manifest_write(pgw_dataset *dataset, pgw_error *error);
PGW_CHECKED pgw_status pgw_manifest_read(pgw_dataset *dataset, pgw_error *error);
uint64_t pgw_manifest_generation(const pgw_directory *directory); /* 0 if there is none */

/*
 * categories.c. Gives the dataset its schema and recodings, from the names as `found`: those of
 * `expected` if there is one, and otherwise the sorted names, which `found` then holds.
 */
PGW_CHECKED pgw_status pgw_settle_categories(pgw_dataset *dataset, pgw_schema *found,
                                             const pgw_schema *expected, bool strict_classes,
                                             pgw_error *error);
bool pgw_recode_value(const pgw_recoding *recoding, float *value);

/* build.c. From raw pages to cuts, or else the reference's, and on to GHist pages. */
PGW_CHECKED pgw_status pgw_build_bins(pgw_dataset *dataset, uint32_t max_bin,
                                      pgw_dataset *reference, pgw_error *error);

/* iter.c. pgw_iter_next_window, with a limit on pages too. */
PGW_CHECKED pgw_status pgw_iter_take(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max,
                                     pgw_window *window, pgw_error *error);

/* Says that the iterator's feature pages will not be wanted again. */
void pgw_iter_discard_pages(pgw_iter *iter);

#endif
