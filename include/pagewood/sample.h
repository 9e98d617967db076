/*
 * A sample is a compact, weighted copy of some of a dataset's rows. One pass makes it, and it is
 * then a dataset like any other, with the same cuts: iterators walk it, on the host or the device,
 * and the kernels that were made for its source take its pages.
 *
 *     PGW_TRY(pgw_sample_writer_open(dataset, &options, &writer, error));
 *     while (... pgw_iter_next_window(iter, UINT64_MAX, &window, error) ... window.count > 0)
 *         PGW_TRY(pgw_sample_writer_add(writer, &window, error));
 *     pgw_sample_writer_finish(writer, &sample, states);
 *
 * Its pages go to a scratch file only when they have to leave memory. The sample of a dataset that
 * is held in memory has no file either, and must fit the budget.
 */
#ifndef PAGEWOOD_SAMPLE_H
#define PAGEWOOD_SAMPLE_H

#include <pagewood/pages.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pgw_sample_options {
    /*
     * Writes the weight in the sample of each row of a page, or 0 to leave the row out. It runs
     * once for each page, on several threads, before anything is copied from the page. `page`
     * counts within the window, and `thread` is below `threads`. Rows outside a view are always
     * left out. NULL keeps all others, with their own weights.
     */
    void (*select)(void *context, uint32_t page, uint32_t thread, float *weights);
    void *context;
    const bool *features; /* one flag for each feature; the others may be left out. NULL: all */
    uint32_t threads;     /* default: the engine's. Each takes memory for about three pages */

    /*
     * Unless 0, that row state of the pages is copied too. It must be this many arrays of 4-byte
     * values, one after another, each padded to a multiple of 64 rows.
     */
    uint32_t state_arrays[PGW_STATES_MAX];

    bool own_weights; /* `select` only chooses, and the rows keep the weights that they have */
    bool row_numbers; /* it has pgw_page.row_numbers */
    bool favored;     /* it and its row state stay in memory before all other pages */
    bool reserved[1];
} pgw_sample_options;

typedef struct pgw_sample_writer pgw_sample_writer;

/* The options' pointers must last as long as the writer. */
PGW_API PGW_CHECKED pgw_status pgw_sample_writer_open_sized(pgw_dataset *dataset,
                                                            const pgw_sample_options *options,
                                                            size_t size, pgw_sample_writer **writer,
                                                            pgw_error *error);
PGW_WRAPPER pgw_status pgw_sample_writer_open(pgw_dataset *dataset,
                                              const pgw_sample_options *options,
                                              pgw_sample_writer **writer, pgw_error *error)
{
    return pgw_sample_writer_open_sized(dataset, options, sizeof *options, writer, error);
}

/*
 * Copies the chosen rows of a window of GHist or Ellpack pages on the host, in their order, with
 * all the metadata that the pages have. Every window must have the same. The chosen rows of a query
 * group are a group. GHist pages are joined within a window, so longer windows give fuller pages.
 * After a failure the writer can only be closed.
 */
PGW_API PGW_CHECKED pgw_status pgw_sample_writer_add(pgw_sample_writer *writer,
                                                     const pgw_window *window, pgw_error *error);

/*
 * Closes the writer, and gives the caller the sample and the row state that was copied; `states`
 * may be NULL if there is none. A sample may be empty. Its pgw_info is of this rank's rows alone,
 * has its source's range of labels, and has entries in proportion to its rows.
 */
PGW_API void pgw_sample_writer_finish(pgw_sample_writer *writer, pgw_dataset **sample,
                                      pgw_state *states[PGW_STATES_MAX]);

/* Discards what it has copied. */
PGW_API void pgw_sample_writer_close(pgw_sample_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
