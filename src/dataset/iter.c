/* The iterator: its options, its passes, and windows on the host. */
#include "dataset/iter.h"

#include "dataset/binning.h"

static void drop_window(pgw_iter *iter)
{
    pgw_device_window *device = &iter->device_window;

    if (iter->traced.window_ns)
        pgw_trace_window_end(iter);
    pgw_drop_excerpts(iter, iter->next - iter->count);
    device->has_excerpts = false;
    if (device->count > 0)
        pgw_tier_end_use(iter->dataset->info.engine->tier, device->stream);
    device->count = device->rows = device->page_rows_max = 0;
    for (uint32_t i = 0; i < iter->count; i++)
        pgw_page_drop(iter->window[i]);
    iter->count = 0;
}

/* Lets go of all that was fetched early. */
static void stop_fetching(pgw_iter *iter)
{
    pgw_drop_excerpts(iter, UINT64_MAX);
    pgw_stop_reading_ahead(iter);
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
    return options->on_device ? pgw_require_device(dataset->info.engine, error) : PGW_OK;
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
                    pgw_layout_of(kind)->blocks(pgw_binning_of(dataset)), 2 * sizeof(bool),
                    "an iterator", error);
}

/* Flags the blocks that are both asked for and in the view. Either set of features may be NULL. */
static void select_blocks(pgw_iter *iter, pgw_kind kind, const bool *asked, const bool *in_view)
{
    const pgw_layout *layout = pgw_layout_of(kind);
    const pgw_binning *binning = pgw_binning_of(iter->dataset);
    uint32_t blocks = layout->blocks(binning);

    layout->select(binning, asked ? asked : in_view, iter->blocks_wanted);
    if (!asked || !in_view)
        return;
    layout->select(binning, in_view, iter->blocks_wanted + blocks);
    for (uint32_t i = 0; i < blocks; i++)
        iter->blocks_wanted[i] &= iter->blocks_wanted[blocks + i];
}

static void select_parts(pgw_iter *iter, const pgw_iter_options *options)
{
    pgw_dataset *dataset = iter->dataset;
    pgw_selection *selection = &iter->selection;
    bool fields[PGW_FIELDS] = {options->labels,       options->weights,      options->base_margins,
                               options->label_bounds, options->label_bounds, options->groups};

    *selection =
        (pgw_selection){options->kind, .narrowed = dataset->features && !options->features};
    if (options->kind != PGW_KIND_METADATA)
        selection->parts[PGW_PIN_FEATURES].store =
            pgw_dataset_store(dataset, (pgw_part)options->kind);
    if (pgw_part_is_binned((pgw_part)options->kind) && (options->features || dataset->features)) {
        select_blocks(iter, options->kind, options->features, dataset->features);
        selection->parts[PGW_PIN_FEATURES].wanted = options->on_device ? NULL : iter->blocks_wanted;
    }
    if (dataset->choice && dataset->choice->marks)
        pgw_store_retain(selection->parts[PGW_PIN_MARKS].store = dataset->choice->marks);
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

    PGW_TRY(pgw_refuse_inherited(iter->dataset->info.engine, error));
    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    PGW_TRY(check_options(iter->dataset, &given, error));
    if (pgw_part_is_binned((pgw_part)given.kind))
        PGW_TRY(prepare_kind(iter, given.kind, error));

    /* Kernels on the last stream may still be reading the table of its window. */
    if (iter->device_window.pages && given.on_device && given.stream != iter->device_window.stream)
        pgw_tier_wait_for_all(iter->dataset->info.engine->tier);

    pgw_selection old = iter->selection;

    drop_window(iter);
    if (iter->traced.pass_ns)
        pgw_trace_pass_end(iter);
    stop_fetching(iter);
    select_parts(iter, &given);
    release_stores(&old);
    iter->last_pass = given.last_pass;
    iter->on_device = given.on_device;
    iter->device_window.dataset = iter->dataset;
    iter->device_window.kind = given.kind;
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        iter->device_window.has_states[i] = given.states[i];
    if (given.on_device)
        iter->device_window.stream = given.stream;
    iter->excerpting =
        given.on_device && given.excerpts && given.features && pgw_excerpts_suit(iter);
    iter->next = iter->unread = iter->ahead = iter->excerpted = 0;
    iter->pass_end = iter->dataset->info.selected_pages;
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

void pgw_iter_confine(pgw_iter *iter, uint64_t begin, uint64_t end)
{
    iter->next = iter->unread = iter->ahead = iter->excerpted = begin;
    iter->pass_end = end;
}

void pgw_iter_close(pgw_iter *iter)
{
    if (!iter || pgw_is_inherited(iter->dataset->info.engine))
        return;
    drop_window(iter);
    if (iter->traced.pass_ns)
        pgw_trace_pass_end(iter);
    stop_fetching(iter);
    pgw_device_free(iter->dataset->info.engine, iter->device_window.pages);
    pgw_tier_drain(iter->dataset->info.engine->tier);
    release_stores(&iter->selection);
    pgw_free(iter->table);
    pgw_free(iter->blocks_wanted);
    pgw_dataset_close(iter->dataset);
    pgw_free(iter);
}

/* The queue is refilled once a window, so with less than two windows in it the disk would idle. */
static uint64_t ahead_bytes_max(const pgw_iter *iter)
{
    const pgw_engine *engine = iter->dataset->info.engine;
    uint64_t windows = 2 * iter->count *
                       pgw_loading_bytes(iter->dataset, &iter->selection, iter->window[0]->index);

    return MAX(pgw_pager_queue_bytes(engine), MIN(windows, engine->options.memory_bytes / 4));
}

/* A window stops short of the memory that reading ahead needs. */
static bool has_room_for_another(const pgw_iter *iter)
{
    pgw_engine *engine = iter->dataset->info.engine;
    uint64_t bytes =
        pgw_loading_bytes(iter->dataset, &iter->selection, pgw_index_at(iter, iter->next));

    return pgw_available(engine) >= bytes + pgw_pager_queue_bytes(engine);
}

static pgw_status acquire_window(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max,
                                 pgw_error *error)
{
    pgw_dataset *dataset = iter->dataset;
    uint64_t rows = 0;

    while (iter->next < iter->pass_end && iter->count < pages_max) {
        uint64_t index = pgw_index_at(iter, iter->next);

        rows += pgw_page_rows(dataset->table, index);
        if (iter->count > 0 && (rows > rows_max || !has_room_for_another(iter)))
            break;
        PGW_TRY(
            pgw_page_acquire(dataset, &iter->selection, index, &iter->window[iter->count], error));
        iter->count++;
        pgw_read_up_to(iter, ++iter->next);
    }
    return PGW_OK;
}

static pgw_status settle_page(void *pages, uint32_t i, pgw_error *error)
{
    return pgw_page_settle(((pgw_page **)pages)[i], error);
}

pgw_status pgw_settle_pages(const pgw_iter *iter, pgw_page **pages, uint32_t count,
                            pgw_error *error)
{
    return pgw_for_each(iter->dataset->info.engine, count, settle_page, pages, error);
}

static pgw_status fill_host_window(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max,
                                   pgw_error *error)
{
    PGW_TRY(acquire_window(iter, rows_max, pages_max, error));
    pgw_read_ahead(iter, ahead_bytes_max(iter));
    return pgw_settle_pages(iter, iter->window, iter->count, error);
}

/* On failure no page is skipped: another step tries the same ones again. */
static pgw_status fill_window(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max,
                              pgw_error *error)
{
    uint64_t start = iter->next;
    pgw_status status = (iter->on_device ? pgw_fill_device_window
                                         : fill_host_window)(iter, rows_max, pages_max, error);

    if (status != PGW_OK) {
        drop_window(iter);
        iter->next = start;
        stop_fetching(iter);
    }
    return status;
}

/* Enough for all parts of the largest page. */
static pgw_status require_host_page(const pgw_iter *iter, pgw_error *error)
{
    const pgw_info *info = &iter->dataset->info;
    uint64_t bytes = 256 * KIB + info->page_bytes_max[PGW_KIND_METADATA];

    if (iter->selection.kind != PGW_KIND_METADATA)
        bytes += pgw_bytes_now(info->page_bytes_max, iter->selection.kind);
    for (uint32_t part = PGW_PIN_STATES; part < PGW_PIN_STATES + PGW_STATES_MAX; part++) {
        const pgw_store *store = iter->selection.parts[part].store;
        uint64_t largest = 0;

        for (uint64_t page = 0; store && page < store->pages; page++)
            largest = MAX(largest, pgw_store_page_bytes(store, page));
        bytes += largest;
    }
    return pgw_require(info->engine, bytes, "pages", error);
}

/*
 * Others may have taken the memory that a window counted on. So a refusal stands only for one page,
 * with nothing else held, and names enough for all of its parts.
 */
static pgw_status fill_least_window(void *context, pgw_error *error)
{
    pgw_iter *iter = context;

    iter->excerpting = false;

    pgw_status status = fill_window(iter, 0, 1, error);

    if (status == PGW_ERR_BUDGET && iter->on_device)
        PGW_TRY(pgw_require_device_page(iter, error));
    return status;
}

static pgw_status take(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max, pgw_window *window,
                       pgw_error *error)
{
    pgw_status status;

    *window = (pgw_window){(const pgw_page *const *)iter->window, 0};
    PGW_TRY(pgw_refuse_inherited(iter->dataset->info.engine, error));
    drop_window(iter);
    if (iter->next == iter->pass_end) {
        if (iter->traced.pass_ns)
            pgw_trace_pass_end(iter);
        pgw_drop_excerpts(iter, iter->next);
        iter->pass_end += iter->dataset->info.selected_pages;
        return PGW_OK;
    }
    if (iter->dataset->info.engine->trace)
        pgw_trace_step_begin(iter);
    status = fill_window(iter, rows_max, MIN(pages_max, PGW_WINDOW_PAGES_MAX), error);
    if (status == PGW_ERR_BUDGET)
        status = pgw_await_memory(iter->dataset->info.engine, fill_least_window, iter, error);
    window->count = iter->count;
    if (iter->traced.pass_ns && iter->count > 0)
        pgw_trace_window_begin(iter);
    if (status == PGW_ERR_BUDGET && error && pgw_is_shortage_of(error, "memory"))
        PGW_TRY(require_host_page(iter, error));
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
                             window.count ? window.pages[0]->base_row : info->table_rows,
                             info->table_rows, error));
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
    PGW_TRACE_SCOPE(dataset->info.engine, stage, -1);

    options.last_pass = true;
    PGW_TRY(pgw_iter_open(dataset, &options, &iter, error));

    pgw_status status = walk(iter, pages_max, stage, sink, context, error);

    pgw_iter_close(iter);
    return status;
}
