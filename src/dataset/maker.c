/* Making binned pages, several at a time. */
#include "dataset/binning.h"

struct pgw_maker {
    pgw_dataset *dataset;
    pgw_page_set *set;
    const pgw_window *window;
    pgw_converter *converters[PGW_WINDOW_PAGES_MAX];
    pgw_frame *drafts[PGW_WINDOW_PAGES_MAX];
};

static pgw_status walk_store(const pgw_feed *feed, bool sketching, uint32_t pages_max,
                             pgw_window_sink *sink, void *context, pgw_error *error)
{
    pgw_iter_options options = {feed->kind, .weights = sketching,
                                .transient = !sketching && feed->kind == PGW_KIND_SPARSE};

    return pgw_walk(feed->source, options, pages_max, pgw_stage_name(sketching), sink, context,
                    error);
}

pgw_feed pgw_stored_feed(pgw_dataset *dataset, pgw_kind kind)
{
    const pgw_info *info = &dataset->info;

    return (pgw_feed){walk_store,
                      dataset,
                      kind,
                      info->page_rows_max,
                      pgw_set_largest_page(dataset->sets[kind]),
                      info->page_bytes_max[kind] + info->page_bytes_max[PGW_KIND_METADATA],
                      false};
}

/*
 * A page for each thread, in up to half of the memory. Two even out their differences, where memory
 * is plentiful.
 */
uint32_t pgw_pages_at_once(pgw_engine *engine, uint64_t pages, uint64_t page_bytes,
                           uint64_t kept_bytes)
{
    uint64_t available = pgw_available(engine);
    uint64_t threads = engine->options.threads;
    uint64_t fitting = (available - MIN(available, kept_bytes)) / 2 / page_bytes;
    uint64_t wanted = fitting >= 8 * threads ? 2 * threads : MIN(fitting, threads);

    return (uint32_t)MAX(1, MIN(MIN(wanted, pages), PGW_WINDOW_PAGES_MAX));
}

pgw_status pgw_for_each(const pgw_engine *engine, uint32_t count,
                        pgw_status (*work)(void *, uint32_t, pgw_error *), void *context,
                        pgw_error *error)
{
    pgw_error first = {0};

#pragma omp parallel for schedule(dynamic) if (count > 1) num_threads(engine->options.threads)
    for (uint32_t i = 0; i < count; i++) {
        pgw_error own;

        if (work(context, i, &own) != PGW_OK)
            pgw_error_keep_first(&first, &own);
    }
    return first.status == PGW_OK ? PGW_OK : pgw_error_copy(error, &first);
}

uint64_t pgw_maker_page_bytes(const pgw_dataset *dataset, const pgw_feed *feed, pgw_kind kind)
{
    return feed->loading_bytes + pgw_converter_bytes(pgw_binning_of(dataset), feed->kind, kind,
                                                     feed->page_bytes, feed->rows_max);
}

pgw_status pgw_maker_open(const pgw_change *change, pgw_dataset *dataset, pgw_kind kind,
                          double sparse_threshold, pgw_maker **maker, pgw_error *error)
{
    PGW_TRY(pgw_alloc(dataset->info.engine, maker, 1, sizeof **maker, "binning", error));
    (*maker)->dataset = dataset;
    PGW_TRY(pgw_change_open_set(change, dataset, (pgw_part)kind, &(*maker)->set, error));
    (*maker)->set->facts.sparse_threshold = sparse_threshold;
    return pgw_store_reserve((*maker)->set->store, dataset->table->pages, error);
}

static pgw_status make_draft(void *context, uint32_t i, pgw_error *error)
{
    pgw_maker *self = context;
    pgw_store *store = self->set->store;
    pgw_encoded page;
    uint8_t *bytes;

    PGW_TRY(pgw_convert(self->dataset->info.engine, &self->converters[i],
                        (const pgw_page_view *)self->window->pages[i], store->kind,
                        self->set->facts.sparse_threshold, &page, error));
    PGW_TRY(pgw_draft_create(store, page.size, &self->drafts[i], &bytes, error));
    memcpy(bytes, page.bytes, page.size);
    pgw_draft_seal(self->drafts[i], page.sizes);
    return PGW_OK;
}

pgw_status pgw_maker_add(void *maker, const pgw_window *window, pgw_error *error)
{
    pgw_maker *self = maker;

    self->window = window;
    PGW_TRY(pgw_for_each(self->dataset->info.engine, window->count, make_draft, self, error));
    for (uint32_t i = 0; i < window->count; i++) {
        pgw_frame *draft = self->drafts[i];

        self->drafts[i] = NULL;
        PGW_TRY(pgw_draft_append(draft, error));
    }
    return PGW_OK;
}

pgw_status pgw_maker_close(pgw_maker *maker, pgw_status status, pgw_error *error)
{
    if (!maker)
        return status;
    for (uint32_t i = 0; i < PGW_WINDOW_PAGES_MAX; i++) {
        pgw_converter_close(maker->converters[i]);
        pgw_draft_discard(maker->drafts[i]);
    }
    if (status == PGW_OK)
        status = pgw_store_flush(maker->set->store, false, error);
    if (status == PGW_OK)
        pgw_dataset_put(maker->dataset, maker->set->part, maker->set, NULL);
    else
        pgw_set_release(maker->set);
    pgw_free(maker);
    return status;
}

/* About the memory that all pages will take, by those made so far or else by the feed's. */
static uint64_t bytes_of_all(const pgw_maker *self, const pgw_feed *feed)
{
    const pgw_store *store = self->set->store;
    uint64_t page_bytes = feed->page_bytes / (feed->kind == PGW_KIND_SPARSE ? 4 : 1);

    if (store->pages)
        page_bytes = pgw_set_largest_page(self->set);
    return page_bytes * self->dataset->table->pages;
}

pgw_status pgw_make_pages(const pgw_change *change, pgw_dataset *dataset, const pgw_feed *feed,
                          pgw_kind kind, double sparse_threshold, pgw_error *error)
{
    pgw_engine *engine = dataset->info.engine;
    uint64_t page_bytes = pgw_maker_page_bytes(dataset, feed, kind);
    uint64_t committed = engine->options.memory_bytes - pgw_available(engine);
    bool held = change->directory.in_memory;
    pgw_maker *maker;
    pgw_status status = pgw_maker_open(change, dataset, kind, sparse_threshold, &maker, error);

    if (status != PGW_OK)
        return pgw_maker_close(maker, status, error);

    uint32_t pages_max = pgw_pages_at_once(engine, dataset->table->pages, page_bytes,
                                           held ? bytes_of_all(maker, feed) * 9 / 8 : 0);

    status = feed->walk(feed, false, pages_max, pgw_maker_add, maker, error);
    if (status == PGW_ERR_BUDGET && held)
        pgw_budget_describe(engine, committed + bytes_of_all(maker, feed) + page_bytes + MIB,
                            "holding these pages in memory", error);
    return pgw_maker_close(maker, status, error);
}
