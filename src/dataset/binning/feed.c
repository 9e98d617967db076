#include "dataset/binning/feed.h"

#include "dataset/table/dataset.h"
#include "pager/tier.h"

/* Enough work that the host's one wait for a window does not show. */
#define DEVICE_WINDOW_BYTES (512 * MIB)

static pgw_status walk_store(const pgw_feed *feed, bool sketching, uint32_t pages_max,
                             pgw_window_sink *sink, void *context, pgw_error *error)
{
    pgw_iter_options options = {feed->kind, .weights = sketching,
                                .transient = !sketching && feed->kind == PGW_KIND_SPARSE};

    if (feed->on_device) {
        options.on_device = true;
        options.stream = pgw_tier_stream(pgw_dataset_engine(feed->source)->tier);
    }
    return pgw_walk(feed->source, options, pages_max, pgw_stage_name(sketching), sink, context,
                    error);
}

pgw_feed pgw_stored_feed(pgw_dataset *dataset, pgw_kind kind)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    const pgw_page_set *set = pgw_dataset_set(dataset, (pgw_part)kind);
    uint64_t loading_bytes = info->page_bytes_max[kind] + info->page_bytes_max[PGW_KIND_METADATA];
    bool on_device = kind == PGW_KIND_SPARSE &&
                     (info->engine->options.device == PGW_DEVICE_CUDA || set->store->on_device);

    return (pgw_feed){.walk = walk_store,
                      .source = dataset,
                      .kind = kind,
                      .rows_max = info->page_rows_max,
                      .page_bytes = pgw_set_largest_page(set),
                      .loading_bytes = loading_bytes,
                      .on_device = on_device,
                      .host_bytes = loading_bytes};
}

/* GHist is the smallest and quickest to convert, and raw pages the largest. */
pgw_feed pgw_best_feed(pgw_dataset *dataset)
{
    if (pgw_dataset_set(dataset, PGW_PART_GHIST))
        return pgw_stored_feed(dataset, PGW_KIND_GHIST);
    return pgw_stored_feed(dataset, pgw_dataset_set(dataset, PGW_PART_ELLPACK) ? PGW_KIND_ELLPACK
                                                                               : PGW_KIND_SPARSE);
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

/* A quarter of the memory, since the next window may be on its way. */
uint32_t pgw_device_pages_at_once(pgw_engine *engine, uint64_t pages, uint64_t page_bytes,
                                  uint64_t kept_bytes)
{
    uint64_t available = pgw_device_available(engine);
    uint64_t room = MIN((available - MIN(available, kept_bytes)) / 4, DEVICE_WINDOW_BYTES);

    return (uint32_t)MAX(1, MIN(MIN(room / MAX(page_bytes, 1), pages), PGW_WINDOW_PAGES_MAX));
}
