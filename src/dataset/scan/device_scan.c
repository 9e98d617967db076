#include "dataset/scan/device_scan.h"

#include "pages/ellpack.h"

#define TABLE_BYTES_UNASKED (64 * KIB)

static pgw_engine *engine_of(const pgw_device_scan *device)
{
    return device->scan->info->engine;
}

static pgw_replica **excerpt_at(const pgw_device_scan *device, uint64_t position)
{
    return (pgw_replica **)&device->excerpts[position % PGW_EXCERPTS_MAX];
}

/* The link is only worth saving where the disk is not in the way. */
static bool excerpts_suit(const pgw_device_scan *device)
{
    const pgw_info *info = device->scan->info;
    uint64_t window_bytes = pgw_tier_queue_bytes(info->engine->tier) +
                            pgw_bytes_now(info->page_bytes_max, PGW_KIND_ELLPACK);
    const pgw_binning *binning = pgw_binning_of(device->scan->dataset);
    bool held = pgw_dataset_table(device->scan->dataset)->directory.in_memory;

    if (device->scan->selection.kind != PGW_KIND_ELLPACK ||
        !pgw_engine_device(info->engine)->reads_host)
        return false;
    /* The last stripe is not laid out by row alone, so it is copied unless it has no feature. */
    device->scan->blocks_wanted[pgw_ellpack_last(binning)] = binning->dense_count < info->features;
    return pgw_device_available(info->engine) >= 6 * window_bytes &&
           (held || pgw_available(info->engine) / 9 * 8 >=
                        pgw_bytes_now(info->memory_bytes, PGW_KIND_ELLPACK) + 6 * window_bytes);
}

void pgw_device_scan_start(pgw_device_scan *device, const pgw_iter_options *options)
{
    pgw_device_window *window = &device->window;

    window->dataset = device->scan->dataset;
    window->kind = options->kind;
    for (uint32_t i = 0; i < PGW_STATES_MAX; i++)
        window->has_states[i] = options->states[i];
    if (options->on_device)
        window->stream = options->stream;
    device->excerpting =
        options->on_device && options->excerpts && options->features && excerpts_suit(device);
}

void pgw_device_scan_clear(pgw_device_scan *device)
{
    pgw_device_free(engine_of(device), device->window.pages);
    pgw_tier_drain(engine_of(device)->tier);
    pgw_free(device->table);
}

void pgw_drop_excerpts(pgw_device_scan *device, uint64_t position)
{
    uint64_t end = MIN(position, device->excerpted + PGW_EXCERPTS_MAX);

    for (uint64_t at = device->excerpted; device->excerpting && at < end; at++) {
        if (*excerpt_at(device, at))
            pgw_replica_unpin(*excerpt_at(device, at), PGW_RELEASE_READ);
        *excerpt_at(device, at) = NULL;
    }
    device->excerpted = MIN(position, device->scan->next);
}

static pgw_presence presence_of(const pgw_device_scan *device, uint32_t part, uint64_t position)
{
    if (part == PGW_PIN_FEATURES && *excerpt_at(device, position))
        return PGW_AWAITED;
    if (pgw_store_is_resident(device->scan->selection.parts[part].store))
        return PGW_RESIDENT;
    return pgw_replica_presence(device->scan->selection.parts[part].store,
                                pgw_index_at(device->scan, position));
}

/* The device memory of a page's parts that are no better than `presence`. */
static uint64_t bytes_if(const pgw_device_scan *device, uint64_t position, pgw_presence presence)
{
    uint64_t index = pgw_index_at(device->scan, position);
    uint64_t bytes = 0;

    for (uint32_t part = 0; part < PGW_PINS; part++) {
        pgw_store *store = pgw_store_at(device->scan, part, index);

        if (store && (presence == PGW_RESIDENT || presence_of(device, part, position) <= presence))
            bytes += pgw_replica_bytes(store, index);
    }
    return bytes;
}

pgw_status pgw_require_device_page(const pgw_device_scan *device, pgw_error *error)
{
    return pgw_device_require(engine_of(device), bytes_if(device, device->scan->next, PGW_RESIDENT),
                              "pages", error);
}

/* Chooses what the host must supply of a page. Row state that is blank needs nothing. */
static pgw_status select_absent(const pgw_device_scan *device, uint64_t position, bool urgent,
                                pgw_selection *absent, pgw_error *error)
{
    *absent = (pgw_selection){.kind = PGW_KIND_METADATA};
    for (uint32_t part = 0; part < PGW_PINS; part++) {
        pgw_store *store = pgw_store_at(device->scan, part, pgw_index_at(device->scan, position));
        bool made = false;

        if (!store || presence_of(device, part, position) != PGW_ABSENT)
            continue;
        if (part >= PGW_PIN_STATES)
            PGW_TRY(pgw_replica_make_zeros(store, pgw_index_at(device->scan, position), urgent,
                                           &made, error));
        absent->parts[part].store = made ? NULL : store;
        absent->parts[part].hint =
            part >= PGW_PIN_STATES ? PGW_RELEASE_READ : device->scan->selection.parts[part].hint;
    }
    return PGW_OK;
}

/* Host pages that are checked together, and then copied. */
typedef struct batch {
    uint32_t count;
    uint64_t bytes;
    pgw_page *pages[PGW_WINDOW_PAGES_MAX];
    uint64_t positions[PGW_WINDOW_PAGES_MAX];
} batch;

/*
 * Takes pages from `*position` on, up to half of what the disk is reading ahead. As much again as a
 * page stays free, for the row state that it may push off the device.
 */
static pgw_status gather(pgw_device_scan *device, uint64_t *position, uint64_t end, bool urgent,
                         batch *self, pgw_error *error)
{
    pgw_engine *engine = engine_of(device);
    uint64_t queue_bytes = pgw_pager_queue_bytes(engine);

    for (; *position < end && self->count < LENGTH_OF(self->pages); ++*position) {
        uint64_t index = pgw_index_at(device->scan, *position);
        pgw_selection absent;

        PGW_TRY(select_absent(device, *position, urgent, &absent, error));

        uint64_t bytes = pgw_loading_bytes(device->scan->dataset, &absent, index);

        if (bytes == 0)
            continue;
        if (self->count == 0)
            pgw_tier_make_host_room(engine->tier, 2 * bytes + queue_bytes);
        else if (self->bytes + bytes > queue_bytes / 2 ||
                 pgw_available(engine) < 2 * bytes + queue_bytes)
            break;
        PGW_TRY(pgw_page_acquire(device->scan->dataset, &absent, index, &self->pages[self->count],
                                 error));
        self->positions[self->count++] = *position;
        self->bytes += bytes;
    }
    pgw_read_up_to(device->prefetcher, *position);
    return PGW_OK;
}

static pgw_status send(pgw_device_scan *device, batch *self, bool urgent, pgw_error *error)
{
    pgw_read_ahead(device->prefetcher,
                   MAX(pgw_pager_queue_bytes(engine_of(device)), 2 * self->bytes));
    PGW_TRY(pgw_settle_pages(engine_of(device), self->pages, self->count, error));
    for (uint32_t i = 0; i < self->count; i++) {
        /* What the next pass will want of a page is not known yet. */
        bool excerpt = device->excerpting && self->positions[i] < device->scan->pass_end;

        PGW_TRY(pgw_page_upload(self->pages[i], urgent,
                                excerpt ? device->scan->blocks_wanted : NULL,
                                excerpt_at(device, self->positions[i]), error));
    }
    return PGW_OK;
}

/* Starts to copy what the device lacks of a run of positions. */
static pgw_status upload(pgw_device_scan *device, uint64_t position, uint64_t end, bool urgent,
                         pgw_error *error)
{
    pgw_status status = PGW_OK;

    while (position < end && status == PGW_OK) {
        batch self = {0};

        status = gather(device, &position, end, urgent, &self, error);
        if (status == PGW_OK && self.count > 0)
            status = send(device, &self, urgent, error);
        for (uint32_t i = 0; i < self.count; i++)
            pgw_page_drop(self.pages[i]);
        if (self.count > 0)
            pgw_tier_end_uploads(engine_of(device)->tier);
    }
    return status;
}

/* Where the next window ends. It leaves room for the one after it. */
static uint64_t window_end(const pgw_device_scan *device, uint64_t end, uint64_t rows_max)
{
    uint64_t queue_bytes = pgw_tier_queue_bytes(engine_of(device)->tier);
    uint64_t available = pgw_device_available(engine_of(device));
    uint64_t rows = 0;
    uint64_t bytes = 0;
    uint64_t copied = 0;
    uint64_t position = device->scan->next;

    for (; position < end && copied < queue_bytes; position++) {
        rows += pgw_page_rows(pgw_dataset_table(device->scan->dataset),
                              pgw_index_at(device->scan, position));
        bytes += bytes_if(device, position, PGW_RESIDENT);
        if (position > device->scan->next &&
            (rows > MIN(rows_max, INT32_MAX) || bytes > available / 2))
            break;
        copied += bytes_if(device, position, PGW_AWAITED);
    }
    return MAX(position, device->scan->next + 1);
}

static bool is_all_resident(const pgw_device_scan *device)
{
    for (uint32_t part = 0; part < PGW_PINS; part++)
        if (device->scan->selection.parts[part].store &&
            !pgw_store_is_resident(device->scan->selection.parts[part].store))
            return false;
    return true;
}

/* A failure here is met again, and reported, when the page is wanted. */
static void upload_ahead(pgw_device_scan *device)
{
    uint64_t queue_bytes = pgw_tier_queue_bytes(engine_of(device)->tier);
    uint64_t end = MIN(pgw_ahead_end(device->scan), device->scan->next + PGW_WINDOW_PAGES_MAX);
    uint64_t available = pgw_device_available(engine_of(device));
    uint64_t position = device->scan->next;

    for (uint64_t copied = 0; position < end && copied < queue_bytes; position++)
        if ((copied += bytes_if(device, position, PGW_AWAITED)) > available)
            break;

    pgw_status ignored = upload(device, device->scan->next, position, false, NULL);

    (void)ignored;
}

static pgw_status pin_window(pgw_device_scan *device, uint64_t end, pgw_error *error)
{
    uint64_t start = device->scan->next;
    bool whole = true;

    for (; device->scan->next < end; device->scan->next++) {
        PGW_TRY(pgw_device_page_create(device->scan->dataset, &device->scan->selection,
                                       pgw_index_at(device->scan, device->scan->next),
                                       &device->scan->window[device->scan->count], error));
        whole &= pgw_device_page_pin(device->scan->window[device->scan->count++],
                                     *excerpt_at(device, device->scan->next));
    }
    /* One upload may displace another before it is pinned, but each round pins at least one. */
    while (!whole) {
        PGW_TRY(upload(device, start, end, true, error));
        whole = true;
        for (uint32_t i = 0; i < device->scan->count; i++)
            whole &= pgw_device_page_pin(device->scan->window[i], *excerpt_at(device, start + i));
    }
    pgw_read_up_to(device->prefetcher, end);
    return PGW_OK;
}

/* The table has a pgw_device_page for each page, and then each one's blocks and host blocks. */
static uint64_t table_bytes(const pgw_device_scan *device, uint64_t pages)
{
    const pgw_store *features = device->scan->selection.parts[PGW_PIN_FEATURES].store;

    return pages * (sizeof(pgw_device_page) +
                    (features ? features->blocks_per_page : 0) * sizeof(void *) * 2);
}

/* Growing waits for the device, so there is room for any window if that takes little. */
static pgw_status reserve_table(pgw_device_scan *device, uint64_t pages, uint64_t pages_max,
                                pgw_error *error)
{
    uint64_t most = table_bytes(device, MIN(pages_max, device->scan->info->selected_pages));
    uint64_t bytes = MAX(table_bytes(device, pages), MIN(most, TABLE_BYTES_UNASKED));

    PGW_TRY(pgw_grow(engine_of(device), &device->table, bytes, 1, "an iterator", error));
    return pgw_device_reserve(engine_of(device), &device->window.pages, bytes, 1, "an iterator",
                              error);
}

/* Adds a page's addresses, unless NULL, at `*at` in the table. Returns their place on the device.
 */
static const uint8_t *const *enter_blocks(pgw_device_scan *device, uint64_t *at,
                                          const uint8_t *const *blocks, uint32_t count)
{
    uint64_t start = *at;

    if (!blocks)
        return NULL;
    memcpy(device->table + start, blocks, count * sizeof *blocks);
    *at += count * sizeof *blocks;
    return (const uint8_t *const *)((const uint8_t *)device->window.pages + start);
}

static pgw_status hand_out(pgw_device_scan *device, pgw_error *error)
{
    pgw_device_window *window = &device->window;
    pgw_device_page *pages = (pgw_device_page *)device->table;
    uint64_t at = device->scan->count * sizeof *pages;
    pgw_tickets tickets = {0};

    for (; window->count < device->scan->count; window->count++) {
        pgw_page *page = device->scan->window[window->count];
        const uint8_t *const *left = pgw_device_page_hand_out(page, &tickets);
        const uint8_t *const *blocks =
            enter_blocks(device, &at, page->device_blocks, page->device_block_count);

        pages[window->count] = (pgw_device_page){
            .rows = page->rows,
            .first = window->rows,
            .base_row = page->base_row,
            .labels = page->labels,
            .weights = page->weights,
            .blocks = blocks,
            .host_blocks = enter_blocks(device, &at, left, page->device_block_count),
            .sparse = page->sparse,
            .selected = page->selected,
            .base_margins = page->base_margins,
            .lower_bounds = page->lower_bounds,
            .upper_bounds = page->upper_bounds,
            .groups = page->groups,
        };
        memcpy(pages[window->count].states, page->states, sizeof page->states);
        window->has_excerpts |= left != NULL;
        window->rows += page->rows;
        window->page_rows_max = MAX(window->page_rows_max, page->rows);
    }
    PGW_TRY(pgw_device_write(engine_of(device), window->stream, (void *)window->pages, pages, at,
                             error));
    return pgw_tier_begin_use(engine_of(device)->tier, window->stream, tickets, error);
}

pgw_status pgw_fill_device_window(pgw_device_scan *device, uint64_t rows_max, uint32_t pages_max,
                                  pgw_error *error)
{
    uint64_t end =
        window_end(device, MIN(device->scan->pass_end, device->scan->next + pages_max), rows_max);

    PGW_TRY(reserve_table(device, end - device->scan->next, pages_max, error));
    PGW_TRY(pin_window(device, end, error));
    PGW_TRY(hand_out(device, error));
    if (!is_all_resident(device))
        upload_ahead(device);
    return PGW_OK;
}

void pgw_end_device_window(pgw_device_scan *device)
{
    pgw_device_window *window = &device->window;

    pgw_drop_excerpts(device, device->scan->next - device->scan->count);
    window->has_excerpts = false;
    if (window->count > 0)
        pgw_tier_end_use(engine_of(device)->tier, window->stream);
    window->count = window->rows = window->page_rows_max = 0;
}
