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

    uint64_t next;     /* the position of the first page not yet handed out */
    uint64_t pass_end; /* the position at which this pass ends */
    uint64_t ahead;    /* the position of the first page not yet prefetched */
    uint64_t ahead_bytes;
    uint64_t prefetched_bytes[AHEAD_PAGES_MAX]; /* by position, from `next` to `ahead` */

    uint32_t count;
    pgw_page *window[PGW_WINDOW_PAGES_MAX];
    bool *blocks_wanted;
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
        for (uint32_t part = 0; part < PGW_PINS; part++)
            if (iter->selection.parts[part].store)
                pgw_store_cancel_prefetch(iter->selection.parts[part].store,
                                          (iter->ahead - 1) % iter->dataset->info.pages);
    iter->ahead_bytes = 0;
}

static void release_stores(const pgw_selection *selection)
{
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        if (selection->parts[part].store)
            pgw_store_watch(selection->parts[part].store, -1);
        pgw_store_release(selection->parts[part].store);
    }
}

static pgw_status check_options(pgw_dataset *dataset, const pgw_iter_options *options,
                                pgw_error *error)
{
    if (options->kind > PGW_KIND_METADATA)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no pages of kind %u", options->kind);
    if (options->kind == PGW_KIND_SPARSE && !dataset->sets[PGW_PART_SPARSE])
        return PGW_FAIL(error, PGW_ERR_INPUT, "the dataset's raw pages were dropped or never kept");
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        if (options->states[i] && options->states[i]->dataset->table != dataset->table)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "row state %u is another dataset's", i);
    return PGW_OK;
}

/* Makes sure of the binned pages, and of room to choose among their blocks. */
static pgw_status prepare_kind(pgw_iter *iter, pgw_kind kind, pgw_error *error)
{
    pgw_dataset *dataset = iter->dataset;
    pgw_store *store = pgw_dataset_store(dataset, (pgw_part)kind);

    if (!store)
        PGW_TRY(pgw_dataset_prepare(dataset, kind, NULL, error));
    pgw_store_release(store);
    return pgw_grow(dataset->info.engine, &iter->blocks_wanted,
                    pgw_layout_of(kind)->blocks(pgw_binning_of(dataset)), sizeof(bool),
                    "an iterator", error);
}

static void select_parts(pgw_iter *iter, const pgw_iter_options *options)
{
    pgw_dataset *dataset = iter->dataset;
    pgw_selection *selection = &iter->selection;
    bool fields[PGW_FIELDS] = {options->labels,       options->weights,      options->base_margins,
                               options->label_bounds, options->label_bounds, options->groups};

    *selection = (pgw_selection){.kind = options->kind};
    if (options->kind != PGW_KIND_METADATA)
        selection->parts[PGW_PIN_FEATURES].store =
            pgw_dataset_store(dataset, (pgw_part)options->kind);
    if (pgw_part_is_binned((pgw_part)options->kind) && options->features) {
        pgw_layout_of(options->kind)
            ->select(pgw_binning_of(dataset), options->features, iter->blocks_wanted);
        selection->parts[PGW_PIN_FEATURES].wanted = iter->blocks_wanted;
    }
    for (uint32_t field = 0; field < PGW_FIELDS; field++)
        if (fields[field])
            selection->parts[PGW_PIN_FIELDS + field].store =
                pgw_dataset_store(dataset, PGW_PART_LABEL + field);
    for (uint32_t part = 0; part < PGW_PINS; part++)
        selection->parts[part].parting =
            options->transient && part < PGW_PIN_STATES ? PGW_PARTING_FOR_GOOD : PGW_PARTING_READ;

    for (uint32_t i = 0; i < PGW_STATES_MAX; i++) {
        if (!options->states[i])
            continue;
        pgw_store_retain(options->states[i]->store);
        selection->parts[PGW_PIN_STATES + i].store = options->states[i]->store;
        if (options->writes[i])
            selection->parts[PGW_PIN_STATES + i].parting = PGW_PARTING_WRITTEN;
    }
    for (uint32_t part = 0; part < PGW_PINS; part++)
        if (selection->parts[part].store)
            pgw_store_watch(selection->parts[part].store, +1);
}

pgw_status pgw_iter_restart_sized(pgw_iter *iter, const pgw_iter_options *options, size_t size,
                                  pgw_error *error)
{
    pgw_iter_options given;

    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    PGW_TRY(check_options(iter->dataset, &given, error));
    if (pgw_part_is_binned((pgw_part)given.kind))
        PGW_TRY(prepare_kind(iter, given.kind, error));

    pgw_selection old = iter->selection;

    drop_window(iter);
    stop_reading_ahead(iter);
    select_parts(iter, &given);
    release_stores(&old);
    iter->last_pass = given.last_pass;
    iter->next = iter->ahead = 0;
    iter->pass_end = iter->dataset->info.pages;
    return PGW_OK;
}

pgw_status pgw_iter_open_sized(pgw_dataset *dataset, const pgw_iter_options *options, size_t size,
                               pgw_iter **iter, pgw_error *error)
{
    PGW_TRY(pgw_alloc(dataset->info.engine, iter, 1, sizeof **iter, "an iterator", error));
    (*iter)->dataset = pgw_dataset_retain(dataset);

    pgw_status status = pgw_iter_restart_sized(*iter, options, size, error);

    if (status != PGW_OK) {
        pgw_iter_close(*iter);
        *iter = NULL;
    }
    return status;
}

void pgw_iter_close(pgw_iter *iter)
{
    if (!iter)
        return;
    drop_window(iter);
    stop_reading_ahead(iter);
    release_stores(&iter->selection);
    pgw_free(iter->blocks_wanted);
    pgw_dataset_close(iter->dataset);
    pgw_free(iter);
}

static uint64_t loading_bytes(const pgw_iter *iter, uint64_t index)
{
    uint64_t bytes = 0;

    for (uint32_t part = 0; part < PGW_PINS; part++)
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

        for (uint32_t part = 0; part < PGW_PINS; part++) {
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

        rows += pgw_page_rows(dataset->table, index);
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

static pgw_status take(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max, pgw_window *window,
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
    return take(iter, rows_max, PGW_WINDOW_PAGES_MAX, window, error);
}

pgw_status pgw_iter_next(pgw_iter *iter, const pgw_page **page, pgw_error *error)
{
    pgw_window window;
    pgw_status status = take(iter, 0, 1, &window, error);

    *page = window.count ? window.pages[0] : NULL;
    return status;
}

static pgw_status walk(pgw_iter *iter, uint32_t pages_max, const char *stage, pgw_window_sink *sink,
                       void *context, pgw_error *error)
{
    const pgw_info *info = &iter->dataset->info;

    for (pgw_window window;;) {
        PGW_TRY(take(iter, UINT64_MAX, pages_max, &window, error));
        PGW_TRY(pgw_progress(info->engine, stage,
                             window.count ? window.pages[0]->base_row : info->rows, info->rows,
                             error));
        if (window.count == 0)
            return PGW_OK;
        if (sink)
            PGW_TRY(sink(context, &window, error));
    }
}

pgw_status pgw_walk(pgw_dataset *dataset, pgw_iter_options options, uint32_t pages_max,
                    const char *stage, pgw_window_sink *sink, void *context, pgw_error *error)
{
    pgw_iter *iter;

    options.last_pass = true;
    PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));

    pgw_status status = walk(iter, pages_max, stage, sink, context, error);

    pgw_iter_close(iter);
    return status;
}
