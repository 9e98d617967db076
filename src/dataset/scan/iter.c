#include "dataset/scan/iter.h"

#include "dataset/scan/device_scan.h"
#include "dataset/scan/row_state.h"
#include "dataset/scan/trace.h"
#include "pages/convert.h"

struct pgw_iter {
    pgw_position scan;
    pgw_prefetcher prefetcher;
    pgw_device_scan device;
    pgw_scan_trace trace;
};

static void drop_window(pgw_iter *iter)
{
    pgw_trace_window_end(&iter->trace, iter->device.window.stream);
    pgw_end_device_window(&iter->device);
    for (uint32_t i = 0; i < iter->scan.count; i++)
        pgw_page_drop(iter->scan.window[i]);
    iter->scan.count = 0;
}

/* Lets go of all that was fetched early. */
static void stop_fetching(pgw_iter *iter)
{
    pgw_drop_excerpts(&iter->device, UINT64_MAX);
    pgw_stop_reading_ahead(&iter->prefetcher);
}

static void release_stores(const pgw_selection *selection)
{
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        if (selection->parts[part].store)
            pgw_store_watch(selection->parts[part].store, -1);
        pgw_store_release(selection->parts[part].store);
    }
}

pgw_status pgw_check_iter_options(const pgw_dataset *dataset, const pgw_iter_options *options,
                                  pgw_error *error)
{
    if (options->kind > PGW_KIND_METADATA)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no pages of kind %u", options->kind);
    if (options->kind == PGW_KIND_SPARSE && !pgw_has_raw_pages(dataset))
        return PGW_FAIL(error, PGW_ERR_INPUT, "the dataset's raw pages were dropped or never kept");
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        if (options->states[i] &&
            pgw_dataset_table(options->states[i]->dataset) != pgw_dataset_table(dataset))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "row state %u is another dataset's", i);
    return options->on_device ? pgw_require_device(pgw_dataset_engine(dataset), error) : PGW_OK;
}

/* Flags the blocks that are both asked for and in the view. Either set of features may be NULL. */
static void select_blocks(pgw_iter *iter, pgw_kind kind, const bool *asked, const bool *in_view)
{
    const pgw_layout *layout = pgw_layout_of(kind);
    const pgw_binning *binning = pgw_binning_of(iter->scan.dataset);
    uint32_t blocks = layout->blocks(binning);

    layout->select(binning, asked ? asked : in_view, iter->scan.blocks_wanted);
    if (!asked || !in_view)
        return;
    layout->select(binning, in_view, iter->scan.blocks_wanted + blocks);
    for (uint32_t i = 0; i < blocks; i++)
        iter->scan.blocks_wanted[i] &= iter->scan.blocks_wanted[blocks + i];
}

static void select_parts(pgw_iter *iter, const pgw_iter_options *options)
{
    pgw_dataset *dataset = iter->scan.dataset;
    pgw_selection *selection = &iter->scan.selection;
    const pgw_row_choice *choice = pgw_dataset_choice(dataset);
    pgw_store *row_numbers = pgw_dataset_table(dataset)->row_numbers;
    const bool *features = iter->scan.info->selected_features;
    bool fields[PGW_FIELDS] = {options->labels,       options->weights,      options->base_margins,
                               options->label_bounds, options->label_bounds, options->groups};

    *selection = (pgw_selection){options->kind, .narrowed = features && !options->features};
    if (options->kind != PGW_KIND_METADATA)
        selection->parts[PGW_PIN_FEATURES].store =
            pgw_dataset_store(dataset, (pgw_part)options->kind);
    if (pgw_part_is_binned((pgw_part)options->kind) && (options->features || features)) {
        select_blocks(iter, options->kind, options->features, features);
        selection->parts[PGW_PIN_FEATURES].wanted =
            options->on_device ? NULL : iter->scan.blocks_wanted;
    }
    if (choice && choice->marks)
        pgw_store_retain(selection->parts[PGW_PIN_MARKS].store = choice->marks);
    if (options->row_numbers && row_numbers)
        pgw_store_retain(selection->parts[PGW_PIN_ROW_NUMBERS].store = row_numbers);
    for (uint32_t field = 0; field < PGW_FIELDS; field++)
        if (fields[field])
            selection->parts[PGW_PIN_FIELDS + field].store =
                pgw_dataset_store(dataset, PGW_PART_LABEL + field);
    for (uint32_t part = 0; part < PGW_PINS; part++)
        selection->parts[part].hint =
            options->transient && part < PGW_PIN_STATES ? PGW_RELEASE_FOR_GOOD : PGW_RELEASE_READ;

    for (uint32_t i = 0; i < PGW_STATES_MAX; i++) {
        if (!options->states[i])
            continue;
        pgw_store_retain(options->states[i]->store);
        selection->parts[PGW_PIN_STATES + i].store = options->states[i]->store;
        if (options->writes[i])
            selection->parts[PGW_PIN_STATES + i].hint = PGW_RELEASE_WRITTEN;
    }
    for (uint32_t part = 0; part < PGW_PINS; part++)
        if (selection->parts[part].store)
            pgw_store_watch(selection->parts[part].store, +1);
}

pgw_status pgw_iter_create(pgw_dataset *dataset, pgw_iter **iter, pgw_error *error)
{
    PGW_TRY(pgw_alloc(pgw_dataset_engine(dataset), iter, 1, sizeof **iter, "an iterator", error));

    pgw_iter *self = *iter;
    self->scan.dataset = pgw_dataset_retain(dataset);
    self->scan.info = pgw_dataset_info(dataset);
    self->prefetcher.scan = self->trace.scan = self->device.scan = &self->scan;
    self->device.prefetcher = &self->prefetcher;
    return PGW_OK;
}

pgw_dataset *pgw_iter_dataset(const pgw_iter *iter)
{
    return iter->scan.dataset;
}

const pgw_device_window *pgw_iter_device_window(const pgw_iter *iter)
{
    return &iter->device.window;
}

pgw_status pgw_iter_start(pgw_iter *iter, const pgw_iter_options *options, pgw_error *error)
{
    if (pgw_part_is_binned((pgw_part)options->kind))
        PGW_TRY(pgw_grow(iter->scan.info->engine, &iter->scan.blocks_wanted,
                         pgw_layout_of(options->kind)->blocks(pgw_binning_of(iter->scan.dataset)),
                         2 * sizeof(bool), "an iterator", error));

    /* Kernels on the last stream may still be reading the table of its window. */
    if (iter->device.window.pages && options->on_device &&
        options->stream != iter->device.window.stream)
        pgw_tier_wait_for_all(iter->scan.info->engine->tier);

    pgw_selection old = iter->scan.selection;

    drop_window(iter);
    pgw_trace_pass_end(&iter->trace);
    stop_fetching(iter);
    select_parts(iter, options);
    release_stores(&old);
    iter->scan.last_pass = options->last_pass;
    iter->scan.on_device = options->on_device;
    pgw_device_scan_start(&iter->device, options);
    pgw_iter_confine(iter, 0, iter->scan.info->selected_pages);
    return PGW_OK;
}

void pgw_iter_confine(pgw_iter *iter, uint64_t begin, uint64_t end)
{
    iter->scan.next = iter->prefetcher.unread = iter->prefetcher.ahead = iter->device.excerpted =
        begin;
    iter->scan.pass_end = end;
}

void pgw_iter_close(pgw_iter *iter)
{
    if (!iter || pgw_is_inherited(iter->scan.info->engine))
        return;
    drop_window(iter);
    pgw_trace_pass_end(&iter->trace);
    stop_fetching(iter);
    pgw_device_scan_clear(&iter->device);
    release_stores(&iter->scan.selection);
    pgw_free(iter->scan.blocks_wanted);
    pgw_dataset_close(iter->scan.dataset);
    pgw_free(iter);
}

/* The queue is refilled once a window, so with less than two windows in it the disk would idle. */
static uint64_t ahead_bytes_max(const pgw_iter *iter)
{
    const pgw_engine *engine = iter->scan.info->engine;
    uint64_t windows =
        2 * iter->scan.count *
        pgw_loading_bytes(iter->scan.dataset, &iter->scan.selection, iter->scan.window[0]->index);

    return MAX(pgw_pager_queue_bytes(engine), MIN(windows, engine->options.memory_bytes / 4));
}

/* A window stops short of the memory that reading ahead needs. */
static bool has_room_for_another(const pgw_iter *iter)
{
    pgw_engine *engine = iter->scan.info->engine;
    uint64_t bytes = pgw_loading_bytes(iter->scan.dataset, &iter->scan.selection,
                                       pgw_index_at(&iter->scan, iter->scan.next));

    return pgw_available(engine) >= bytes + pgw_pager_queue_bytes(engine);
}

static pgw_status acquire_window(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max,
                                 pgw_error *error)
{
    pgw_dataset *dataset = iter->scan.dataset;
    uint64_t rows = 0;

    while (iter->scan.next < iter->scan.pass_end && iter->scan.count < pages_max) {
        uint64_t index = pgw_index_at(&iter->scan, iter->scan.next);

        rows += pgw_page_rows(pgw_dataset_table(dataset), index);
        if (iter->scan.count > 0 && (rows > rows_max || !has_room_for_another(iter)))
            break;
        PGW_TRY(pgw_page_acquire(dataset, &iter->scan.selection, index,
                                 &iter->scan.window[iter->scan.count], error));
        iter->scan.count++;
        pgw_read_up_to(&iter->prefetcher, ++iter->scan.next);
    }
    return PGW_OK;
}

static pgw_status fill_host_window(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max,
                                   pgw_error *error)
{
    PGW_TRY(acquire_window(iter, rows_max, pages_max, error));
    pgw_read_ahead(&iter->prefetcher, ahead_bytes_max(iter));
    return pgw_settle_pages(iter->scan.info->engine, iter->scan.window, iter->scan.count, error);
}

/* On failure no page is skipped: another step tries the same ones again. */
static pgw_status fill_window(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max,
                              pgw_error *error)
{
    uint64_t start = iter->scan.next;
    pgw_status status = iter->scan.on_device
                            ? pgw_fill_device_window(&iter->device, rows_max, pages_max, error)
                            : fill_host_window(iter, rows_max, pages_max, error);

    if (status != PGW_OK) {
        drop_window(iter);
        iter->scan.next = start;
        stop_fetching(iter);
    }
    return status;
}

/* Enough for all parts of the largest page. */
static pgw_status require_host_page(const pgw_iter *iter, pgw_error *error)
{
    const pgw_info *info = iter->scan.info;
    uint64_t bytes = 256 * KIB + info->page_bytes_max[PGW_KIND_METADATA];

    if (iter->scan.selection.kind != PGW_KIND_METADATA)
        bytes += pgw_bytes_now(info->page_bytes_max, iter->scan.selection.kind);
    for (uint32_t part = PGW_PIN_STATES; part < PGW_PIN_STATES + PGW_STATES_MAX; part++) {
        const pgw_store *store = iter->scan.selection.parts[part].store;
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

    iter->device.excerpting = false;

    pgw_status status = fill_window(iter, 0, 1, error);

    if (status == PGW_ERR_BUDGET && iter->scan.on_device)
        PGW_TRY(pgw_require_device_page(&iter->device, error));
    return status;
}

static pgw_status take(pgw_iter *iter, uint64_t rows_max, uint32_t pages_max, pgw_window *window,
                       pgw_error *error)
{
    pgw_status status;

    *window = (pgw_window){(const pgw_page *const *)iter->scan.window, 0};
    PGW_TRY(pgw_refuse_inherited(iter->scan.info->engine, error));
    drop_window(iter);
    if (iter->scan.next == iter->scan.pass_end) {
        pgw_trace_pass_end(&iter->trace);
        pgw_drop_excerpts(&iter->device, iter->scan.next);
        iter->scan.pass_end += iter->scan.info->selected_pages;
        return PGW_OK;
    }
    pgw_trace_step_begin(&iter->trace);
    status = fill_window(iter, rows_max, MIN(pages_max, PGW_WINDOW_PAGES_MAX), error);
    if (status == PGW_ERR_BUDGET)
        status = pgw_await_memory(iter->scan.info->engine, fill_least_window, iter, error);
    window->count = iter->scan.count;
    pgw_trace_window_begin(&iter->trace, iter->device.window.stream);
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

pgw_status pgw_walk(pgw_dataset *dataset, pgw_iter_options options, uint32_t pages_max,
                    const char *stage, pgw_window_sink *sink, void *context, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    PGW_TRACE_SCOPE(info->engine, stage, -1);
    PGW_AUTO(pgw_iter_close) pgw_iter *iter = NULL;

    options.last_pass = true;
    PGW_TRY(pgw_check_iter_options(dataset, &options, error));
    PGW_TRY(pgw_iter_create(dataset, &iter, error));
    PGW_TRY(pgw_iter_start(iter, &options, error));
    for (pgw_window window;;) {
        PGW_TRY(take(iter, UINT64_MAX, pages_max, &window, error));
        PGW_TRY(pgw_progress(info->engine, stage,
                             window.count ? window.pages[0]->base_row : info->table_rows,
                             info->table_rows, error));
        if (window.count == 0)
            return PGW_OK;
        PGW_TRY(sink(context, &window, error));
    }
}
