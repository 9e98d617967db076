/*
 * Walking a dataset's pages.
 *
 *     pgw_iter_options options = {.kind = PGW_KIND_GHIST, .labels = true};
 *     PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));
 *     while ((status = pgw_iter_next(iter, &page, error)) == PGW_OK && page)
 *         use(page);
 *     pgw_iter_close(iter);
 *
 * Pages arrive in row order, and every kind of page has the same rows. A page is read-only but
 * for its row state, and lives until the iterator's next step unless it is retained. An iterator
 * belongs to one thread at a time; a dataset may have many.
 */
#ifndef PAGEWOOD_PAGES_H
#define PAGEWOOD_PAGES_H

#include <pagewood/dataset.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Row state is a writable array with `row_bytes` for each row, zero at first. It travels with the
 * pages, and spills to a scratch file when the budget is short. A page's part is aligned to 64 and
 * padded to a multiple of 64 rows; how it is arranged is up to the caller.
 */
typedef struct pgw_state pgw_state;

#define PGW_STATES_MAX 4 /* for one iterator */

PGW_API PGW_CHECKED pgw_status pgw_state_create(pgw_dataset *dataset, uint32_t row_bytes,
                                                pgw_state **state, pgw_error *error);
PGW_API void pgw_state_close(pgw_state *state);

/*
 * A SparsePage. In CSR form, row r has the entries offsets[r] to offsets[r + 1] - 1, by rising
 * feature. A page at least half full is dense: offsets and indices are NULL, and values has
 * `width` for each row. NaN is missing in both forms, as is every feature from `width` on.
 */
typedef struct pgw_sparse {
    uint32_t width;
    const uint32_t *offsets;
    const uint32_t *indices;
    const float *values;
} pgw_sparse;

/* A page's query groups, which are whole: group g has the rows offsets[g] to offsets[g + 1] - 1. */
typedef struct pgw_groups {
    uint32_t count;
    const uint32_t *offsets;
    const uint64_t *ids; /* their qids; groups that were given by size are numbered from 0 */
} pgw_groups;

/* Metadata is NULL or empty unless it was asked for and is present. */
typedef struct pgw_page {
    pgw_kind kind;
    uint32_t rows;
    uint64_t index;
    uint64_t base_row;
    const float *labels;  /* pgw_info.targets for each row */
    const float *weights; /* every row has its group's, if they were given by group */
    void *states[PGW_STATES_MAX];
    pgw_sparse sparse;         /* for PGW_KIND_SPARSE */
    const float *base_margins; /* pgw_info.base_margins for each row */
    const float *lower_bounds;
    const float *upper_bounds;
    pgw_groups groups;

    /*
     * NULL unless the page is on the device. Then every array above is there too, and this one, on
     * the host, has the device address of each of its blocks; see docs/page-layouts.md.
     */
    const uint8_t *const *device_blocks;
    uint32_t device_block_count;

    /*
     * NULL if the dataset has all of the page's rows. Otherwise a byte for each row: 1 if it is in
     * the view, and 0 if not. A query group is in or out as a whole.
     */
    const uint8_t *selected;

    const uint64_t *row_numbers; /* in a sample: each row's in the table that it was drawn from */
} pgw_page;

/* `selected` is that of a pgw_page or a pgw_device_page. */
PGW_ANYWHERE bool pgw_is_selected(const uint8_t *selected, uint32_t row)
{
    return !selected || selected[row];
}

typedef struct pgw_iter_options {
    pgw_kind kind; /* PGW_KIND_METADATA reads no features */
    bool labels;
    bool weights;
    bool base_margins;
    bool label_bounds;
    bool groups;
    bool last_pass; /* prefetch stops at the end, rather than run on into a new pass */
    bool transient; /* no resident set: pages leave memory as soon as nothing holds them */
    bool writes[PGW_STATES_MAX]; /* which of the states the caller may change */
    pgw_state *states[PGW_STATES_MAX];
    /* One flag for each feature; binned blocks that hold none of these are not read. NULL: all. */
    const bool *features;

    /*
     * Gives whole pages on the engine's device. They are ready for work that is queued on `stream`
     * before the next step, and the stream must last until then. The host does not wait for that
     * work; a retained page's release does.
     */
    pgw_stream stream;
    bool on_device;

    /*
     * For a pass on the device that routes rows by `features` and then sums only some of them.
     * Ellpack stripes with none of those features may stay in the host's memory, from where
     * pgw_device_histogram_add fetches the rows that it needs. Nothing else may read such a stripe.
     */
    bool excerpts;
    bool row_numbers;
    bool reserved[5];
} pgw_iter_options;

typedef struct pgw_iter pgw_iter;

/*
 * A binned kind that the dataset lacks is made first, as by pgw_dataset_prepare. Pages that an open
 * iterator walks keep their place in memory before those that none does.
 */
PGW_API PGW_CHECKED pgw_status pgw_iter_open_sized(pgw_dataset *dataset,
                                                   const pgw_iter_options *options, size_t size,
                                                   pgw_iter **iter, pgw_error *error);
PGW_WRAPPER pgw_status pgw_iter_open(pgw_dataset *dataset, const pgw_iter_options *options,
                                     pgw_iter **iter, pgw_error *error)
{
    return pgw_iter_open_sized(dataset, options, sizeof *options, iter, error);
}

/* Goes back to the first page, with new options. */
PGW_API PGW_CHECKED pgw_status pgw_iter_restart_sized(pgw_iter *iter,
                                                      const pgw_iter_options *options, size_t size,
                                                      pgw_error *error);
PGW_WRAPPER pgw_status pgw_iter_restart(pgw_iter *iter, const pgw_iter_options *options,
                                        pgw_error *error)
{
    return pgw_iter_restart_sized(iter, options, sizeof *options, error);
}

/* Gives the next page, or NULL at the end of a pass; the step after that begins a new pass. */
PGW_API PGW_CHECKED pgw_status pgw_iter_next(pgw_iter *iter, const pgw_page **page,
                                             pgw_error *error);

#define PGW_WINDOW_PAGES_MAX 256

typedef struct pgw_window {
    const pgw_page *const *pages;
    uint32_t count; /* 0 at the end of a pass */
} pgw_window;

/*
 * As pgw_iter_next, but gives as many pages as `rows_max` and the budget allow, and at least one.
 * They are checked and decoded in parallel.
 */
PGW_API PGW_CHECKED pgw_status pgw_iter_next_window(pgw_iter *iter, uint64_t rows_max,
                                                    pgw_window *window, pgw_error *error);

PGW_API void pgw_iter_close(pgw_iter *iter);

/*
 * Keeps a page, unchanged, until it is released, even past the closing of its iterator, dataset
 * and engine. Other passes share its bytes. Retained pages alone may exceed the budget, unless they
 * are held in memory with no file.
 */
PGW_API void pgw_page_retain(const pgw_page *page);
PGW_API void pgw_page_release(const pgw_page *page);

/*
 * Makes one page of `kind` from the features of `count` pages, which are of one dataset and were
 * read whole: a copy, a concatenation or a conversion. Bins become a SparsePage of representative
 * values, which bin to the same again. The result has the first page's index and base row, no
 * metadata and no row state, counts against the budget, and ends with pgw_page_release.
 */
PGW_API PGW_CHECKED pgw_status pgw_pages_join(const pgw_page *const *pages, uint32_t count,
                                              pgw_kind kind, const pgw_page **joined,
                                              pgw_error *error);

#ifdef __cplusplus
}
#endif

#endif
