/*
 * Binning without raw pages on disk. The cutter's pages are held in memory, a window at a time. If
 * the cuts are known they are binned in the first pass. Otherwise that pass only counts and hashes
 * them, and the source is replayed for the sketch and for the binning. No page of a later pass is
 * used unless it has the hash that it had in the first.
 */
#include "dataset/writer.h"

#include <inttypes.h>

/* Enough for the smallest chunks of batches on the device, converted and packed. */
#define DEVICE_CHUNKS_BYTES (512 * KIB)

struct pgw_page_hashes {
    uint64_t values;
    uint64_t rest; /* its shape and its metadata */
};

static pgw_status hold(pgw_writer *self, const pgw_cutter *page, pgw_error *error)
{
    return pgw_held_add(&self->held, page, pgw_binning_of(self->dataset), &self->recodings, error);
}

static pgw_feed describe_pages(const pgw_writer *self, uint32_t rows, uint64_t bytes)
{
    return (pgw_feed){.kind = PGW_KIND_SPARSE,
                      .rows_max = rows,
                      .page_bytes = bytes,
                      .loading_bytes = bytes * 9 / 8 + rows * sizeof(float),
                      .on_device = pgw_writer_uses_device(self)};
}

/* The rows to come are not known, so the reference's stand for them, or else the first page's. */
static pgw_status begin_direct(pgw_writer *self, const pgw_cutter *page, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    const pgw_dataset *like = self->options.reference ? self->options.reference : dataset;
    pgw_feed pages = describe_pages(self, page->rows, pgw_cutter_page_bytes(page));

    PGW_TRY(pgw_plan_pages(dataset, like->table, error));
    PGW_TRY(pgw_maker_open(&self->change, dataset, self->options.kind, 0, &self->maker, error));

    uint64_t page_bytes = pgw_maker_page_bytes(dataset, &pages, self->options.kind);
    uint32_t count = pages.on_device
                         ? pgw_device_pages_at_once(self->engine, UINT64_MAX, page_bytes, 0)
                         : pgw_pages_at_once(self->engine, UINT64_MAX, MAX(page_bytes, 8 * MIB), 0);

    self->held =
        (pgw_held_pages){self->engine, count, pages.on_device, .sink = pgw_maker_add, self->maker};
    return PGW_OK;
}

pgw_status pgw_bin_at_once(pgw_writer *self, const pgw_cutter *page, pgw_error *error)
{
    if (page->pages == 0)
        PGW_TRY(begin_direct(self, page, error));
    if (self->arrow)
        PGW_TRY(pgw_match_categories(pgw_arrow_schema(self->arrow), self->dataset->schema,
                                     &self->recodings, error));
    return hold(self, page, error);
}

pgw_status pgw_end_direct(pgw_writer *self, pgw_status status, pgw_error *error)
{
    pgw_maker *maker = self->maker;

    self->maker = NULL;
    return pgw_maker_close(maker, pgw_held_end(&self->held, status, error), error);
}

static uint64_t hash_values(const pgw_cutter *page)
{
    if (page->stage)
        return page->hash;

    uint64_t values = page->csr ? page->present : (uint64_t)page->rows * page->width;
    uint64_t hash = pgw_hash(page->values, values * sizeof(float), 0);

    if (!page->csr)
        return hash;
    hash = pgw_hash(page->offsets, (page->rows + 1) * sizeof(uint32_t), hash);
    return pgw_hash(page->indices, page->present * sizeof(uint32_t), hash);
}

static uint64_t hash_rest(const pgw_cutter *page)
{
    uint64_t shape[] = {page->rows, page->features,    page->width,
                        page->csr,  page->group_count, page->present};
    uint64_t hash = pgw_hash(shape, sizeof shape, 0);

    for (uint32_t field = 0; field < PGW_FLOAT_FIELDS; field++)
        hash = pgw_hash(page->fields[field], sizeof(float) * page->rows * page->facts[field].width,
                        hash + 1);
    hash = pgw_hash(page->group_ids, page->group_count * sizeof(uint64_t), hash);
    return pgw_hash(page->group_offsets, page->group_count * sizeof(uint32_t), hash);
}

/* What the cutter keeps on the host of a page on the device. */
static uint64_t field_bytes(const pgw_cutter *page)
{
    uint64_t bytes = pgw_groups_bytes(page->group_count);

    for (uint32_t field = 0; field < PGW_FLOAT_FIELDS; field++)
        bytes += sizeof(float) * page->rows * page->facts[field].width;
    return bytes;
}

pgw_status pgw_note_for_replay(pgw_writer *self, const pgw_cutter *page, pgw_error *error)
{
    PGW_TRY(pgw_grow(self->engine, &self->page_hashes, page->pages + 1, sizeof *self->page_hashes,
                     "the page index", error));
    self->page_hashes[page->pages] = (struct pgw_page_hashes){hash_values(page), hash_rest(page)};
    self->page_bytes_max = MAX(self->page_bytes_max, pgw_cutter_page_bytes(page));
    self->field_bytes_max = MAX(self->field_bytes_max, field_bytes(page));
    return PGW_OK;
}

#define DIFFERS "the source differs from its first pass"

static pgw_status compare_page(pgw_writer *self, const pgw_cutter *page, bool by_values,
                               pgw_error *error)
{
    const pgw_info *info = &self->dataset->info;

    if (page->pages >= info->pages || hash_rest(page) != self->page_hashes[page->pages].rest ||
        (by_values && hash_values(page) != self->page_hashes[page->pages].values))
        return PGW_FAIL(error, PGW_ERR_INPUT, DIFFERS ", somewhere in rows %" PRIu64 " to %" PRIu64,
                        page->base_row, page->base_row + page->rows - 1);
    return pgw_progress(self->engine, self->stage, page->base_row, info->rows, error);
}

static pgw_status take_replayed(void *writer, const pgw_cutter *page, pgw_error *error)
{
    PGW_TRY(compare_page(writer, page, true, error));
    return hold(writer, page, error);
}

static pgw_status take_shifted(void *writer, const pgw_cutter *page, pgw_error *error)
{
    pgw_writer *self = writer;

    PGW_TRY(compare_page(self, page, false, error));
    if (!page->stage)
        pgw_count_entries(page, self->dataset->table->entries);
    self->page_hashes[page->pages].values = hash_values(page);
    return PGW_OK;
}

static pgw_status replay(pgw_writer *self, pgw_error *error)
{
    uint64_t rows = self->dataset->info.rows;

    PGW_TRY(pgw_writer_drain(self, error));
    if (self->cutter.counts_entries)
        PGW_TRY(pgw_writer_collect_entries(self, error));
    PGW_TRY(pgw_cutter_end(&self->cutter, error));
    if (self->cutter.base_row != rows)
        return PGW_FAIL(error, PGW_ERR_INPUT, DIFFERS ": it has %" PRIu64 " rows, not %" PRIu64,
                        self->cutter.base_row, rows);
    if ((self->arrow ? pgw_hash_names(pgw_arrow_schema(self->arrow), 0) : 0) != self->names_hash)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        DIFFERS ", in the names of its columns or categories");
    return pgw_progress(self->engine, self->stage, rows, rows, error);
}

/* Later passes trust each feature's count of values, so that must not have changed. */
pgw_status pgw_note_again(pgw_writer *self, pgw_error *error)
{
    pgw_table *table = self->dataset->table;
    uint64_t bytes = table->features * sizeof *table->entries;
    uint64_t before = pgw_hash(table->entries, bytes, 0);

    memset(table->entries, 0, bytes);
    self->stage = pgw_stage_name(true);
    pgw_writer_begin_pass(self, take_shifted);
    self->cutter.counts_entries = true;

    pgw_status status = replay(self, error);

    pgw_writer_end_pass(self);
    if (status == PGW_OK && pgw_hash(table->entries, bytes, 0) != before)
        return PGW_FAIL(error, PGW_ERR_INPUT, DIFFERS ", in which values are missing");
    return status;
}

static pgw_status walk_source(const pgw_feed *feed, bool sketching, uint32_t pages_max,
                              pgw_window_sink *sink, void *context, pgw_error *error)
{
    pgw_writer *self = feed->source;

    self->held = (pgw_held_pages){self->engine, pages_max, feed->on_device,
                                  sketching,    sink,      .context = context};
    self->stage = pgw_stage_name(sketching);
    pgw_writer_begin_pass(self, take_replayed);

    pgw_status status = replay(self, error);

    pgw_writer_end_pass(self);
    return pgw_held_end(&self->held, status, error);
}

pgw_feed pgw_replayed_feed(pgw_writer *self)
{
    pgw_feed feed = describe_pages(self, self->dataset->info.page_rows_max, self->page_bytes_max);

    feed.walk = walk_source;
    feed.source = self;
    feed.loading_bytes *= 2; /* the cutter stages a page, and its batches are converted */
    feed.host_bytes = self->on_device ? self->field_bytes_max * 9 / 8 : feed.loading_bytes;
    if (self->on_device)
        feed.loading_bytes += DEVICE_CHUNKS_BYTES;
    return feed;
}
