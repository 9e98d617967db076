/*
 * The inside of a dataset. It is made of counted pieces, which datasets that differ in other pieces
 * share: a table, a schema, bins, and a set of pages for each paged part.
 */
#ifndef PGW_DATASET_DATASET_H
#define PGW_DATASET_DATASET_H

#include "dataset/categories.h"
#include "dataset/history.h"
#include "dataset/manifest.h"
#include "input/places.h"
#include "pages/convert.h"

#include <pagewood/writer.h>

#define PGW_ROWS_MAX (UINT64_C(1) << 40)

/* Ends a message about damage to a part that follows cuts. */
#define PGW_REMEDY "`pagewood verify --repair` can rebuild that from sound raw pages"

/* Where a table stands among those of several ranks; see share.h. All zero for a lone process. */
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

/* The rows, and how they are cut into pages. */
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
} pgw_table;

/* Cuts, and the plans of the pages that are binned by them. */
typedef struct pgw_bins {
    atomic_uint references;
    pgw_binning binning; /* holds a reference to its schema; the fingerprint leaves out names */
    struct pgw_bins *cuts_owner; /* NULL if the cuts' arrays are its own */
} pgw_bins;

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

struct pgw_dataset {
    atomic_uint references; /* the caller's, and those of iterators, row state and pages */
    pgw_info info;
    pgw_cuts cuts; /* the bins', with a fingerprint that covers this dataset's names */
    pgw_table *table;
    pgw_schema *schema;
    pgw_bins *bins;       /* NULL for a raw_only cache */
    pgw_binning unbinned; /* what its pages are viewed with then: no cuts */
    float *feature_weights;

    /* All NULL but in a view; see view.h. */
    pgw_dataset *base;             /* never a view itself */
    struct pgw_row_choice *choice; /* NULL for all rows */
    bool *features;                /* NULL for all */

    /* Binned kinds and hit counts are added while other threads use the dataset. */
    pthread_mutex_t making; /* held throughout, and taken before `lock` */
    pthread_mutex_t lock;   /* guards their entries in what follows, and in info */
    pgw_page_set *sets[PGW_PAGED_PARTS];
    pgw_listing listings[PGW_PARTS];
    uint64_t *hits;
};

/* Makes a dataset that has an empty table, whose directory the caller opens. */
PGW_CHECKED pgw_status pgw_dataset_create(pgw_engine *engine, pgw_dataset **dataset,
                                          pgw_error *error);

/* Makes a dataset of the same pieces, some of which the caller will replace. */
PGW_CHECKED pgw_status pgw_dataset_copy(pgw_dataset *from, pgw_dataset **copy, pgw_error *error);
pgw_dataset *pgw_dataset_retain(pgw_dataset *dataset);

/* Gives the dataset bins without cuts, in place of any that it had and of all that follows them. */
PGW_CHECKED pgw_status pgw_dataset_begin_bins(pgw_dataset *dataset, pgw_error *error);
void pgw_dataset_end_bins(pgw_dataset *dataset);

/* Takes over `set` in place of the part's. It and `listing` may be NULL. */
void pgw_dataset_put(pgw_dataset *dataset, pgw_part part, pgw_page_set *set,
                     const pgw_listing *listing);

/* The store of a part, retained; or NULL. */
pgw_store *pgw_dataset_store(pgw_dataset *dataset, pgw_part part);

/* Brings `info` up to date, while no other thread has the dataset. */
void pgw_dataset_describe(pgw_dataset *dataset);

/* The part of that which follows from the listings and the history alone. */
void pgw_dataset_describe_listings(pgw_dataset *dataset);

/* Ends the making of a dataset: describes it, or after a failure closes it. Returns `status`. */
PGW_CHECKED pgw_status pgw_dataset_settle(pgw_dataset **dataset, pgw_status status);

PGW_CHECKED pgw_status pgw_require_cuts(const pgw_dataset *dataset, pgw_error *error);

static inline const pgw_binning *pgw_binning_of(const pgw_dataset *dataset)
{
    return dataset->bins ? &dataset->bins->binning : &dataset->unbinned;
}

/* Whether it has pages that any binned kind can be made from. */
static inline bool pgw_has_features(const pgw_dataset *dataset)
{
    return dataset->sets[PGW_PART_SPARSE] || dataset->sets[PGW_PART_GHIST] ||
           dataset->sets[PGW_PART_ELLPACK];
}

static inline uint32_t pgw_page_rows(const pgw_table *table, uint64_t page)
{
    return (uint32_t)(table->base_rows[page + 1] - table->base_rows[page]);
}

/*
 * page_set.c. Opens the file `name` in `directory` as a part of the dataset, or makes it anew; see
 * pgw_directory_store. The dataset does not have the set until it is put.
 */
PGW_CHECKED pgw_status pgw_set_open(const pgw_dataset *dataset, pgw_part part,
                                    const pgw_directory *directory, const char *name,
                                    pgw_access access, pgw_page_set **set, pgw_error *error);

/* Refuses a file that lacks some of its pages; or, `for_excess`, one that has more. */
PGW_CHECKED pgw_status pgw_set_check_length(const pgw_page_set *set, bool for_excess,
                                            pgw_error *error);
void pgw_set_release(pgw_page_set *set);
uint64_t pgw_set_largest_page(const pgw_page_set *set); /* decoded, in bytes */

/* Changes the copy of a page before it is stored. */
typedef pgw_status pgw_page_editor(void *context, uint64_t page, uint8_t *bytes, pgw_error *error);

/* page_copy.c. The copies are of the pages as readers see them, so they hold codes. */
PGW_CHECKED pgw_status pgw_copy_pages(const pgw_page_set *from, pgw_page_set *into,
                                      pgw_page_editor *edit, void *context, const char *stage,
                                      pgw_error *error);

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

/* index.c. Writes the synced index file of one of the dataset's parts, and fills in `listing`. */
PGW_CHECKED pgw_status pgw_index_write(pgw_dataset *dataset, pgw_part part, uint64_t generation,
                                       pgw_listing *listing, pgw_error *error);

/* Gives the dataset a part. It must have the table, and the schema and cuts that the part needs. */
PGW_CHECKED pgw_status pgw_index_read(pgw_dataset *dataset, const pgw_listing *listing,
                                      pgw_error *error);

/*
 * Opens the pages of a part, however long their file is, and does not give them to the dataset. If
 * `blind`, that need only have its directory, and pages are checked by their checksums alone.
 */
PGW_CHECKED pgw_status pgw_index_open_set(const pgw_dataset *dataset, const pgw_listing *listing,
                                          bool blind, pgw_page_set **set, pgw_error *error);

/* Tests an index file's checksum. `facts` is NULL, or gets those of a part that has pages. */
PGW_CHECKED pgw_status pgw_index_check(const pgw_directory *directory, const pgw_listing *listing,
                                       pgw_set_facts *facts, pgw_error *error);

/* That of listed binned pages, or the default if their index is lost. */
double pgw_listed_sparse_threshold(const pgw_directory *directory, const pgw_listing *listing);

/* open.c. Gives the dataset the listed cuts of `max_bin`, and their binned pages. */
PGW_CHECKED pgw_status pgw_dataset_load_bins(pgw_dataset *dataset, const pgw_manifest *manifest,
                                             uint32_t max_bin, pgw_error *error);

/* Refuses a budget too small for the parts that a dataset opens with. */
PGW_CHECKED pgw_status pgw_require_listed(pgw_engine *engine, const pgw_manifest *manifest,
                                          pgw_error *error);

/* Reads the cache's manifest as it is now. False unless that works, and it is of the same build. */
bool pgw_dataset_reread(const pgw_dataset *dataset, pgw_manifest *manifest);

/*
 * Whether it lists just the dataset's parts. What follows cuts is left out: others may add it at
 * any time, and it changes no answer.
 */
bool pgw_manifest_is_as_seen(const pgw_manifest *manifest, const pgw_dataset *dataset);

/* What a build has seen of its qids. */
typedef struct pgw_qid_run {
    uint64_t first;
    uint64_t last;
    bool fall;
} pgw_qid_run;

/* groups.c. Refuses a qid that comes back after others, or that two ranks have. Collective. */
PGW_CHECKED pgw_status pgw_check_groups(pgw_dataset *dataset, pgw_qid_run qids, pgw_error *error);

/* iter.c. Takes the windows of one pass, in order. */
typedef pgw_status pgw_window_sink(void *context, const pgw_window *window, pgw_error *error);

/* Walks the pages once, at most `pages_max` at a time, and reports that as `stage`. */
PGW_CHECKED pgw_status pgw_walk(pgw_dataset *dataset, pgw_iter_options options, uint32_t pages_max,
                                const char *stage, pgw_window_sink *sink, void *context,
                                pgw_error *error);

#endif
