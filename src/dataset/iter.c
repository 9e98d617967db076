/*
 * The iterator. It hands out a window of pages, and keeps the pager reading ahead of it:
 *
 *     ... | window: pinned | next ... ahead: prefetched, at most a queue of bytes | ...
 *
 * Positions count on through the passes, so that reading ahead runs into the next one.
 */
#include "dataset/page.h"

#define AHEAD_PAGES_MAX 1024

struct pgw_iter {
    pgw_dataset *dataset;
    pgw_selection selection;
    bool last_pass;
    bool metadata_wanted[2];

    uint64_t next;     /* the position of the first page not yet handed out */
    uint64_t pass_end; /* the position at which this pass ends */
    uint64_t ahead;    /* the position of the first page not yet prefetched */
    uint64_t ahead_bytes;
    uint64_t prefetched_bytes[AHEAD_PAGES_MAX]; /* by position, from `next` to `ahead` */

    uint32_t count;
    pgw_page *window[PGW_WINDOW_PAGES_MAX];
    bool stripes_wanted[];
};

static void drop_window(pgw_iter *iter)
{
    for (uint32_t i = 0; i < iter->count; i++)
        pgw_page_drop(iter->window[i]);
    iter->count = 0;
}

/* The pages that were read ahead may not be the next ones wanted after all. */
static void stop_reading_ahead(pgw_iter *iter)
{
    for (; iter->ahead > iter->next; iter->ahead--)
        for (uint32_t part = 0; part < PGW_PARTS; part++)
            if (iter->selection.parts[part].store)
                pgw_store_cancel_prefetch(iter->selection.parts[part].store,
                                          (iter->ahead - 1) % iter->dataset->info.pages);
    iter->ahead_bytes = 0;
}

static void hold_stores(const pgw_selection *selection, bool hold)
{
    for (uint32_t part = 0; part < PGW_PARTS; part++) {
        pgw_store *store = selection->parts[part].store;

        if (!store)
            continue;
        pgw_store_watch(store, hold ? +1 : -1);
        if (hold)
            pgw_store_retain(store);
        else
            pgw_store_release(store);
    }
}

static pgw_status check_options(const pgw_dataset *dataset, const pgw_iter_options *options,
                                pgw_error *error)
{
    if (options->kind >= PGW_STORED_KINDS)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no pages of kind %u", options->kind);
    if (options->kind == PGW_KIND_GHIST && !dataset->stores[PGW_KIND_GHIST])
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the dataset has no GHist pages");
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        if (options->states[i] && options->states[i]->dataset != dataset)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "row state %u is another dataset's", i);
    return PGW_OK;
}

static void select_stripes(pgw_iter *iter, const bool *features)
{
    const pgw_binning *binning = &iter->dataset->binning;

    for (uint32_t stripe = 0; stripe < binning->stripes; stripe++) {
        uint32_t begin = binning->stripe_starts[stripe];

        iter->stripes_wanted[stripe] =
            memchr(features + begin, true, binning->stripe_starts[stripe + 1] - begin) != NULL;
    }
    iter->selection.parts[PGW_PART_FEATURES].wanted = iter->stripes_wanted;
}

static void select_parts(pgw_iter *iter, const pgw_iter_options *options)
{
    const pgw_dataset *dataset = iter->dataset;
    pgw_selection *selection = &iter->selection;
    bool labels = options->labels && dataset->info.has_labels;
    bool weights = options->weights && dataset->info.has_weights;

    *selection = (pgw_selection){.kind = options->kind};
    for (uint32_t part = 0; part < PGW_PARTS; part++)
        selection->parts[part].parting = PGW_PART_READ;
    if (options->kind != PGW_KIND_METADATA)
        selection->parts[PGW_PART_FEATURES].store = dataset->stores[options->kind];
    if (options->kind == PGW_KIND_GHIST && options->features)
        select_stripes(iter, options->features);

    iter->metadata_wanted[0] = labels;
    iter->metadata_wanted[dataset->info.has_labels] = weights;
    selection->parts[PGW_PART_METADATA].wanted = iter->metadata_wanted;
    if (labels || weights)
        selection->parts[PGW_PART_METADATA].store = dataset->stores[PGW_KIND_METADATA];

    for (uint32_t i = 0; i < PGW_STATES_MAX; i++) {
        if (options->states[i])
            selection->parts[PGW_PART_STATES + i].store = options->states[i]->store;
        if (options->writes[i])
            selection->parts[PGW_PART_STATES + i].parting = PGW_PART_WRITTEN;
    }
}

pgw_status pgw_iter_restart_sized(pgw_iter *iter, const pgw_iter_options *options, size_t size,
                                  pgw_error *error)
{
    pgw_iter_options given;
    pgw_selection old = iter->selection;

    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    PGW_TRY(check_options(iter->dataset, &given, error));
    drop_window(iter);
    stop_reading_ahead(iter);
    select_parts(iter, &given);
    hold_stores(&iter->selection, true);
    hold_stores(&old, false);
    iter->last_pass = given.last_pass;
    iter->next = iter->ahead = 0;
    iter->pass_end = iter->dataset->info.pages;
    return PGW_OK;
}

pgw_status pgw_iter_open_sized(pgw_dataset *dataset, const pgw_iter_options *options, size_t size,
                               pgw_iter **iter, pgw_error *error)
{
    PGW_TRY(pgw_alloc(dataset->info.engine, iter, 1, sizeof **iter + dataset->binning.stripes,
                      "an iterator", error));
    (*iter)->dataset = pgw_dataset_retain(dataset);

    pgw_status status = pgw_iter_restart_sized(*iter, options, size, error);

    if (status != PGW_OK) {
        pgw_iter_close(*iter);
        *iter = NULL;
    }
    return status;
}

void pgw_iter_discard_pages(pgw_iter *iter)
{
    uint32_t part =
        iter->selection.kind == PGW_KIND_METADATA ? PGW_PART_METADATA : PGW_PART_FEATURES;

    iter->selection.parts[part].parting = PGW_PART_FOR_GOOD;
}

void pgw_iter_close(pgw_iter *iter)
{
    if (!iter)
        return;
    drop_window(iter);
    stop_reading_ahead(iter);
    hold_stores(&iter->selection, false);
    pgw_dataset_close(iter->dataset);
    pgw_free(iter);
}

static uint64_t loading_bytes(const pgw_iter *iter, uint64_t index)
{
    uint64_t bytes = 0;

    for (uint32_t part = 0; part < PGW_PARTS; part++)
        if (iter->selection.parts[part].store)
            bytes += pgw_store_loading_bytes(iter->selection.parts[part].store, index);
    return bytes;
}

/* The queue is refilled once a window, so with less than two windows in it the disk would idle. */
static uint64_t ahead_bytes_max(const pgw_iter *iter)
{
    const pgw_engine *engine = iter->dataset->info.engine;
    uint64_t windows = 2 * iter->count * loading_bytes(iter, iter->window[0]->index);

    return MAX(pgw_pager_queue_bytes(engine), MIN(windows, engine->options.memory_bytes / 4));
}

static void read_ahead(pgw_iter *iter)
{
    uint64_t bytes_max = ahead_bytes_max(iter);
    const pgw_info *info = &iter->dataset->info;
    uint64_t end = iter->last_pass ? iter->pass_end : iter->next + info->pages - iter->count;

    end = MIN(end, iter->next + AHEAD_PAGES_MAX);
    while (iter->ahead < end && iter->ahead_bytes < bytes_max) {
        uint64_t bytes = 0;

        for (uint32_t part = 0; part < PGW_PARTS; part++) {
            pgw_store *store = iter->selection.parts[part].store;

            if (store && !pgw_store_prefetch(store, iter->ahead % info->pages,
                                             iter->selection.parts[part].wanted, &bytes))
                return;
        }
        iter->prefetched_bytes[iter->ahead++ % AHEAD_PAGES_MAX] = bytes;
        iter->ahead_bytes += bytes;
    }
}

/* A window stops short of the memory that reading ahead needs. */
static bool has_room_for_another(const pgw_iter *iter)
{
    pgw_engine *engine = iter->dataset->info.engine;
    uint64_t bytes = loading_bytes(iter, iter->next % iter->dataset->info.pages);

    return pgw_available(engine) >= bytes + pgw_pager_queue_bytes(engine);
}

static pgw_status acquire_window(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max,
                                 pgw_error *error)
{
    pgw_dataset *dataset = iter->dataset;
    uint64_t rows = 0;

    while (iter->next < iter->pass_end && iter->count < MIN(pages_max, PGW_WINDOW_PAGES_MAX)) {
        uint64_t index = iter->next % dataset->info.pages;

        rows += pgw_page_rows(dataset, index);
        if (iter->count > 0 && (rows > rows_max || !has_room_for_another(iter)))
            break;
        PGW_TRY(
            pgw_page_acquire(dataset, &iter->selection, index, &iter->window[iter->count], error));
        iter->count++;
        if (iter->next < iter->ahead)
            iter->ahead_bytes -= iter->prefetched_bytes[iter->next % AHEAD_PAGES_MAX];
        iter->next++;
        iter->ahead = MAX(iter->ahead, iter->next);
    }
    return PGW_OK;
}

static pgw_status settle_window(pgw_iter *iter, pgw_error *error)
{
    pgw_error first = {0};

#pragma omp parallel for schedule(dynamic) if (iter->count > 1)                                    \
    num_threads(iter->dataset->info.engine->options.threads)
    for (uint32_t i = 0; i < iter->count; i++) {
        pgw_error own;

        if (pgw_page_settle(iter->window[i], &own) != PGW_OK)
            pgw_error_keep_first(&first, &own);
    }
    return first.status == PGW_OK ? PGW_OK : pgw_error_copy(error, &first);
}

pgw_status pgw_iter_take(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max, pgw_window *window,
                         pgw_error *error)
{
    uint64_t start = iter->next;
    pgw_status status;

    *window = (pgw_window){(const pgw_page *const *)iter->window, 0};
    drop_window(iter);
    if (iter->next == iter->pass_end) {
        iter->pass_end += iter->dataset->info.pages;
        return PGW_OK;
    }
    status = acquire_window(iter, rows_max, pages_max, error);
    if (status == PGW_OK) {
        read_ahead(iter);
        status = settle_window(iter, error);
    }
    if (status != PGW_OK) {
        /* No page is skipped: another step tries the same ones again. */
        drop_window(iter);
        iter->next = start;
        stop_reading_ahead(iter);
    }
    window->count = iter->count;
    return status;
}

pgw_status pgw_iter_next_window(pgw_iter *iter, uint64_t rows_max, pgw_window *window,
                                pgw_error *error)
{
    return pgw_iter_take(iter, rows_max, PGW_WINDOW_PAGES_MAX, window, error);
}

pgw_status pgw_iter_next(pgw_iter *iter, const pgw_page **page, pgw_error *error)
{
    pgw_window window;
    pgw_status status = pgw_iter_take(iter, 0, 1, &window, error);

    *page = window.count ? window.pages[0] : NULL;
    return status;
}
