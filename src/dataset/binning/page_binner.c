#include "dataset/binning/page_binner.h"

#include "dataset/binning/device_encoder.h"
#include "dataset/table/dataset.h"
#include "pager/tier.h"

static const char what[] = "binning";

/* An Ellpack page from the device, on its way to another kind. */
typedef struct fetched_page {
    pgw_page_view view;
    uint8_t *bytes;
} fetched_page;

struct pgw_page_binner {
    pgw_dataset *dataset;
    pgw_page_set *set;
    const pgw_window *window;
    pgw_converter *converters[PGW_WINDOW_PAGES_MAX];
    pgw_frame *drafts[PGW_WINDOW_PAGES_MAX];

    pgw_device_encoder *encoder;
    fetched_page *fetched;
    uint32_t fetched_count;
    uint32_t fetched_max;
};

uint64_t pgw_page_binner_page_bytes(const pgw_dataset *dataset, const pgw_feed *feed, pgw_kind kind)
{
    if (feed->on_device)
        return feed->loading_bytes;
    return feed->loading_bytes + pgw_converter_bytes(pgw_binning_of(dataset), feed->kind, kind,
                                                     feed->page_bytes, feed->rows_max);
}

pgw_status pgw_page_binner_open(const pgw_change *change, pgw_dataset *dataset, pgw_kind kind,
                                double sparse_threshold, pgw_page_binner **binner, pgw_error *error)
{
    PGW_TRY(pgw_alloc(pgw_dataset_engine(dataset), binner, 1, sizeof **binner, what, error));
    (*binner)->dataset = dataset;
    PGW_TRY(pgw_change_open_set(change, dataset, (pgw_part)kind, &(*binner)->set, error));
    (*binner)->set->facts.sparse_threshold = sparse_threshold;
    return pgw_store_reserve((*binner)->set->store, pgw_dataset_table(dataset)->pages, error);
}

static pgw_status make_draft(void *context, uint64_t i, uint32_t thread, pgw_error *error)
{
    pgw_page_binner *self = context;
    pgw_store *store = self->set->store;
    pgw_encoded page;
    uint8_t *bytes;

    (void)thread;
    PGW_TRY(pgw_convert(pgw_dataset_engine(self->dataset), &self->converters[i],
                        (const pgw_page_view *)self->window->pages[i], store->kind,
                        self->set->facts.sparse_threshold, &page, error));
    PGW_TRY(pgw_draft_create(store, page.size, &self->drafts[i], &bytes, error));
    memcpy(bytes, page.bytes, page.size);
    pgw_draft_seal(self->drafts[i], page.sizes);
    return PGW_OK;
}

static pgw_status convert_window(pgw_page_binner *self, const pgw_window *window, pgw_error *error)
{
    self->window = window;
    PGW_TRY(pgw_parallel(pgw_dataset_engine(self->dataset), UINT32_MAX, window->count, make_draft,
                         self, error));
    for (uint32_t i = 0; i < window->count; i++)
        PGW_TRY(pgw_draft_append(pgw_steal(&self->drafts[i]), error));
    return PGW_OK;
}

static pgw_status convert_fetched(pgw_page_binner *self, pgw_error *error)
{
    const pgw_page *pages[PGW_WINDOW_PAGES_MAX];
    pgw_window window = {pages, self->fetched_count};

    for (uint32_t i = 0; i < window.count; i++)
        pages[i] = &self->fetched[i].view.page;
    self->fetched_count = 0;
    return convert_window(self, &window, error);
}

/* The first page stands for the rest. */
static pgw_status begin_fetching(pgw_page_binner *self, uint32_t rows, uint64_t size,
                                 pgw_error *error)
{
    const pgw_dataset *dataset = self->dataset;
    const pgw_store *store = self->set->store;
    uint64_t page_bytes = size + pgw_converter_bytes(pgw_binning_of(dataset), PGW_KIND_ELLPACK,
                                                     store->kind, size, rows);
    uint32_t count = pgw_pages_at_once(
        pgw_dataset_engine(dataset), UINT64_MAX, page_bytes,
        pgw_store_in_memory(store) ? size * pgw_dataset_table(dataset)->pages * 9 / 8 : 0);

    PGW_TRY(pgw_alloc(pgw_dataset_engine(dataset), &self->fetched, count, sizeof(fetched_page),
                      what, error));
    self->fetched_max = count;
    return PGW_OK;
}

static pgw_status take_encoded(void *binner, uint32_t rows, pgw_encoded page, pgw_error *error)
{
    pgw_page_binner *self = binner;
    pgw_engine *engine = pgw_dataset_engine(self->dataset);
    pgw_stream stream = pgw_tier_stream(engine->tier);
    const pgw_binning *binning = pgw_binning_of(self->dataset);
    uint32_t blocks = pgw_layout_of(PGW_KIND_ELLPACK)->blocks(binning);

    if (self->set->store->kind == PGW_KIND_ELLPACK)
        return pgw_store_append_device(self->set->store, page.bytes, page.sizes, NULL, stream,
                                       error);
    if (!self->fetched)
        PGW_TRY(begin_fetching(self, rows, page.size, error));

    fetched_page *copy = &self->fetched[self->fetched_count];

    copy->view.page = (pgw_page){PGW_KIND_ELLPACK, .rows = rows};
    copy->view.binning = binning;
    PGW_TRY(pgw_grow(engine, &copy->view.stripes, blocks, sizeof(uint8_t *), what, error));
    PGW_TRY(pgw_grow(engine, &copy->bytes, page.size, 1, what, error));
    PGW_TRY(pgw_device_read(engine, stream, copy->bytes, page.bytes, page.size, error));
    pgw_locate_blocks(copy->bytes, page.sizes, blocks, copy->view.stripes);
    return ++self->fetched_count < self->fetched_max ? PGW_OK : convert_fetched(self, error);
}

pgw_status pgw_page_binner_add(void *binner, const pgw_window *window, pgw_error *error)
{
    pgw_page_binner *self = binner;
    bool on_device = window->count > 0 && window->pages[0]->device_blocks;

    if (!on_device) {
        PGW_TRY(convert_fetched(self, error));
        return convert_window(self, window, error);
    }
    if (!self->encoder)
        PGW_TRY(pgw_device_encoder_open(pgw_dataset_engine(self->dataset),
                                        pgw_binning_of(self->dataset), &self->encoder, error));
    return pgw_device_encode(self->encoder, window, take_encoded, self, error);
}

pgw_status pgw_page_binner_close(pgw_page_binner *binner, pgw_status status, pgw_error *error)
{
    if (!binner)
        return status;
    if (status == PGW_OK)
        status = convert_fetched(binner, error);
    pgw_device_encoder_close(binner->encoder);
    for (uint32_t i = 0; i < binner->fetched_max; i++) {
        pgw_free(binner->fetched[i].view.stripes);
        pgw_free(binner->fetched[i].bytes);
    }
    pgw_free(binner->fetched);
    for (uint32_t i = 0; i < PGW_WINDOW_PAGES_MAX; i++) {
        pgw_converter_close(binner->converters[i]);
        pgw_draft_discard(binner->drafts[i]);
    }
    if (status == PGW_OK)
        status = pgw_store_flush(binner->set->store, false, error);
    if (status == PGW_OK)
        pgw_dataset_put(binner->dataset, binner->set->part, binner->set, NULL);
    else
        pgw_set_release(binner->set);
    pgw_free(binner);
    return status;
}

/* About the memory that all pages will take, by those made so far or else by the feed's. */
static uint64_t bytes_of_all(const pgw_page_binner *self, const pgw_feed *feed)
{
    const pgw_store *store = self->set->store;
    uint64_t page_bytes = feed->page_bytes / (feed->kind == PGW_KIND_SPARSE ? 4 : 1);

    if (store->pages)
        page_bytes = pgw_set_largest_page(self->set);
    return page_bytes * pgw_dataset_table(self->dataset)->pages;
}

static uint32_t pages_at_once(const pgw_page_binner *self, const pgw_feed *feed,
                              uint64_t encoder_bytes)
{
    pgw_engine *engine = pgw_dataset_engine(self->dataset);
    uint64_t pages = pgw_dataset_table(self->dataset)->pages;
    const pgw_store *store = self->set->store;
    uint64_t page_bytes = pgw_page_binner_page_bytes(self->dataset, feed, store->kind);

    if (feed->on_device)
        return pgw_device_pages_at_once(engine, pages, page_bytes, encoder_bytes);
    return pgw_pages_at_once(engine, pages, page_bytes,
                             pgw_store_in_memory(store) ? bytes_of_all(self, feed) * 9 / 8 : 0);
}

pgw_status pgw_make_pages(const pgw_change *change, pgw_dataset *dataset, const pgw_feed *feed,
                          pgw_kind kind, double sparse_threshold, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    const pgw_cuts *cuts = &pgw_binning_of(dataset)->cuts;
    uint64_t committed = engine->options.memory_bytes - pgw_available(engine);
    uint64_t encoder_bytes =
        pgw_device_encoder_bytes(cuts->features, cuts->offsets[cuts->features] * sizeof(float),
                                 feed->page_bytes, feed->rows_max);
    pgw_page_binner *binner;
    PGW_TRACE_SCOPE(engine, "make binned pages", -1);

    if (feed->on_device)
        PGW_TRY(pgw_device_require(engine, encoder_bytes + feed->loading_bytes,
                                   "binning this table", error));

    pgw_status status =
        pgw_page_binner_open(change, dataset, kind, sparse_threshold, &binner, error);

    if (status != PGW_OK)
        return pgw_page_binner_close(binner, status, error);
    status = feed->walk(feed, false, pages_at_once(binner, feed, encoder_bytes),
                        pgw_page_binner_add, binner, error);
    if (status == PGW_ERR_BUDGET && change->directory.in_memory) {
        uint64_t total = committed + bytes_of_all(binner, feed) +
                         pgw_page_binner_page_bytes(dataset, feed, kind) + MIB;

        /* Otherwise it may be the device that is short. */
        if (!feed->on_device || total > engine->options.memory_bytes)
            pgw_budget_describe(engine, total, "holding these pages in memory", error);
    }
    return pgw_page_binner_close(binner, status, error);
}
