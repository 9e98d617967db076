#include "dataset/build/replay.h"

#include "dataset/build/page_writer.h"

#include <inttypes.h>

/* Enough for the smallest chunks of batches on the device, converted and packed. */
#define DEVICE_CHUNKS_BYTES (512 * KIB)

struct pgw_page_hashes {
    uint64_t values;
    uint64_t rest; /* its shape and its metadata */
};

static uint64_t hash_values(const pgw_raw_page *page)
{
    if (page->shape.on_device)
        return page->device.hash;

    uint64_t values =
        page->shape.csr ? page->shape.present : (uint64_t)page->shape.rows * page->shape.width;
    uint64_t hash = pgw_hash(page->host.values, values * sizeof(float), 0);

    if (!page->shape.csr)
        return hash;
    hash = pgw_hash(page->host.offsets, (page->shape.rows + 1) * sizeof(uint32_t), hash);
    return pgw_hash(page->host.indices, page->shape.present * sizeof(uint32_t), hash);
}

static uint64_t hash_rest(const pgw_raw_page *page)
{
    uint64_t shape[] = {page->shape.rows, page->shape.features,     page->shape.width,
                        page->shape.csr,  page->fields.group_count, page->shape.present};
    uint64_t hash = pgw_hash(shape, sizeof shape, 0);

    for (uint32_t field = 0; field < PGW_FLOAT_FIELDS; field++)
        hash =
            pgw_hash(page->fields.floats[field],
                     sizeof(float) * page->shape.rows * page->fields.facts[field].width, hash + 1);
    hash = pgw_hash(page->fields.group_ids, page->fields.group_count * sizeof(uint64_t), hash);
    return pgw_hash(page->fields.group_offsets, page->fields.group_count * sizeof(uint32_t), hash);
}

/* What the page builder keeps on the host of a page on the device. */
static uint64_t field_bytes(const pgw_raw_page *page)
{
    uint64_t bytes = pgw_groups_bytes(page->fields.group_count);

    for (uint32_t field = 0; field < PGW_FLOAT_FIELDS; field++)
        bytes += sizeof(float) * page->shape.rows * page->fields.facts[field].width;
    return bytes;
}

pgw_status pgw_replay_note(pgw_replay *self, const pgw_raw_page *page, pgw_error *error)
{
    PGW_TRY(pgw_grow(page->engine, &self->page_hashes, page->shape.index + 1,
                     sizeof *self->page_hashes, "the page index", error));
    self->page_hashes[page->shape.index] =
        (struct pgw_page_hashes){hash_values(page), hash_rest(page)};
    self->on_device = page->shape.on_device;
    self->page_bytes_max = MAX(self->page_bytes_max, pgw_shape_bytes(&page->shape));
    self->field_bytes_max = MAX(self->field_bytes_max, field_bytes(page));
    return PGW_OK;
}

#define DIFFERS "the source differs from its first pass"

static pgw_status compare_page(pgw_replay *self, const pgw_raw_page *page, bool by_values,
                               pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(self->dataset);

    if (page->shape.index >= info->pages ||
        hash_rest(page) != self->page_hashes[page->shape.index].rest ||
        (by_values && hash_values(page) != self->page_hashes[page->shape.index].values))
        return PGW_FAIL(error, PGW_ERR_INPUT, DIFFERS ", somewhere in rows %" PRIu64 " to %" PRIu64,
                        page->shape.base_row, page->shape.base_row + page->shape.rows - 1);
    return pgw_progress(self->intake->engine, self->stage, page->shape.base_row, info->rows, error);
}

static pgw_status take_replayed(void *context, const pgw_raw_page *page, pgw_error *error)
{
    pgw_replay *self = context;

    PGW_TRY(compare_page(self, page, true, error));
    return pgw_page_queue_add(&self->queue, page, pgw_binning_of(self->dataset), self->recodings,
                              error);
}

static pgw_status end_loan(void *context, pgw_error *error)
{
    return pgw_page_queue_end_loan(&((pgw_replay *)context)->queue, error);
}

static pgw_status take_shifted(void *context, const pgw_raw_page *page, pgw_error *error)
{
    pgw_replay *self = context;

    PGW_TRY(compare_page(self, page, false, error));
    if (!page->shape.on_device)
        pgw_count_entries(page, self->table->entries);
    self->page_hashes[page->shape.index].values = hash_values(page);
    return PGW_OK;
}

static pgw_status replay(pgw_replay *self, pgw_error *error)
{
    pgw_page_builder *builder = &self->intake->builder;
    uint64_t rows = pgw_dataset_info(self->dataset)->rows;

    PGW_TRY(pgw_pull_drain(self->pull, self->intake, error));
    if (builder->counts_entries)
        PGW_TRY(pgw_collect_entries(&builder->page, self->table, error));
    PGW_TRY(pgw_page_builder_end(builder, error));
    if (pgw_intake_rows(self->intake) != rows)
        return PGW_FAIL(error, PGW_ERR_INPUT, DIFFERS ": it has %" PRIu64 " rows, not %" PRIu64,
                        pgw_intake_rows(self->intake), rows);

    const pgw_schema *names = pgw_intake_names(self->intake);
    if ((names ? pgw_hash_names(names, 0) : 0) != self->names_hash)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        DIFFERS ", in the names of its columns or categories");
    return pgw_progress(self->intake->engine, self->stage, rows, rows, error);
}

/* Later passes trust each feature's count of values, so that must not have changed. */
pgw_status pgw_replay_note_again(pgw_replay *self, pgw_error *error)
{
    pgw_table *table = self->table;
    uint64_t bytes = table->features * sizeof *table->entries;
    uint64_t before = pgw_hash(table->entries, bytes, 0);

    memset(table->entries, 0, bytes);
    self->stage = pgw_stage_name(true);
    pgw_intake_begin_pass(self->intake, (pgw_page_sink){take_shifted, .context = self});
    self->intake->builder.counts_entries = true;

    pgw_status status = replay(self, error);

    pgw_intake_end_pass(self->intake);
    if (status == PGW_OK && pgw_hash(table->entries, bytes, 0) != before)
        return PGW_FAIL(error, PGW_ERR_INPUT, DIFFERS ", in which values are missing");
    return status;
}

static pgw_status walk_source(const pgw_feed *feed, bool sketching, uint32_t pages_max,
                              pgw_window_sink *sink, void *context, pgw_error *error)
{
    pgw_replay *self = feed->source;

    self->queue = (pgw_page_queue){
        self->intake->engine, pages_max, feed->on_device, sketching, sink, .context = context};
    self->stage = pgw_stage_name(sketching);
    pgw_intake_begin_pass(self->intake, (pgw_page_sink){take_replayed, end_loan, self});

    pgw_status status = replay(self, error);

    pgw_intake_end_pass(self->intake);
    return pgw_page_queue_end(&self->queue, status, error);
}

pgw_feed pgw_replay_feed(pgw_replay *self)
{
    pgw_feed feed = pgw_describe_held_pages(self->intake->engine, self->on_device,
                                            pgw_dataset_info(self->dataset)->page_rows_max,
                                            self->page_bytes_max);

    feed.walk = walk_source;
    feed.source = self;
    feed.loading_bytes *= 2; /* the page builder stages a page, and its batches are converted */
    feed.host_bytes = self->on_device ? self->field_bytes_max * 9 / 8 : feed.loading_bytes;
    if (self->on_device)
        feed.loading_bytes += DEVICE_CHUNKS_BYTES;
    return feed;
}

void pgw_replay_clear(pgw_replay *self)
{
    pgw_free(self->page_hashes);
}
