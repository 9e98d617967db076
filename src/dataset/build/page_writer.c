#include "dataset/build/page_writer.h"

#include "dataset/binning/cuts.h"
#include "dataset/build/categories.h"

#include <errno.h>
#include <unistd.h>

static pgw_engine *engine_of(const pgw_page_writer *self)
{
    return self->change->directory.engine;
}

static bool bins_on_device(const pgw_engine *engine, bool values_on_device)
{
    return values_on_device || engine->options.device == PGW_DEVICE_CUDA;
}

static pgw_status enter_in_table(pgw_table *table, const pgw_raw_page *page, pgw_error *error)
{
    PGW_TRY(pgw_widen_entries(page, table, error));
    PGW_TRY(pgw_grow(page->engine, &table->base_rows, table->pages + 2, sizeof(uint64_t),
                     "the page index", error));
    if (!page->shape.on_device)
        pgw_count_entries(page, table->entries);
    table->base_rows[++table->pages] = page->shape.base_row + page->shape.rows;
    return PGW_OK;
}

/* While raw pages stay resident, getting fresh memory from the system is most of a page's cost. */
static void fault_in(pgw_engine *engine, uint8_t *bytes, uint64_t size)
{
    uint64_t first = round_up((uintptr_t)bytes, HUGE_PAGE_BYTES) - (uintptr_t)bytes;

#pragma omp parallel for num_threads(                                                              \
    pgw_team(engine, engine->options.threads)) if (first + HUGE_PAGE_BYTES < size)
    for (uint64_t at = first; at < size; at += HUGE_PAGE_BYTES)
        bytes[at] = 0;
}

static uint64_t block_bytes(const pgw_raw_page *page, pgw_part part)
{
    if (part == PGW_PART_SPARSE)
        return pgw_shape_bytes(&page->shape);
    if (part == PGW_PART_QID)
        return pgw_groups_bytes(page->fields.group_count);
    return (uint64_t)page->shape.rows * page->fields.facts[pgw_field_of(part)].width *
           sizeof(float);
}

static void encode_groups(const pgw_raw_page *page, uint8_t *bytes)
{
    *(uint64_t *)bytes = page->fields.group_count;

    pgw_groups groups = pgw_groups_view_at(bytes, bytes);

    memcpy((void *)groups.ids, page->fields.group_ids, groups.count * sizeof *groups.ids);
    memcpy((void *)groups.offsets, page->fields.group_offsets,
           (groups.count + 1) * sizeof *groups.offsets);
}

static pgw_status write_block(pgw_page_writer *self, const pgw_raw_page *page, pgw_part part,
                              pgw_error *error)
{
    pgw_sparse values = pgw_raw_page_values(page);
    uint64_t size = block_bytes(page, part);
    pgw_frame *draft;
    uint8_t *bytes;

    PGW_TRY(pgw_draft_create(self->sets[part]->store, size, &draft, &bytes, error));
    fault_in(page->engine, bytes, size);
    if (part == PGW_PART_SPARSE)
        pgw_sparse_encode(&values, page->shape.rows, (uint32_t)page->shape.present, bytes);
    else if (part == PGW_PART_QID)
        encode_groups(page, bytes);
    else
        memcpy(bytes, page->fields.floats[pgw_field_of(part)], size);
    pgw_draft_seal(draft, &(uint32_t){(uint32_t)size});
    return pgw_draft_append(draft, error);
}

static pgw_status write_device_block(pgw_page_writer *self, const pgw_raw_page *page,
                                     pgw_error *error)
{
    _Alignas(8) uint8_t head[PGW_HEAD_BYTES];

    PGW_TRY(pgw_raw_page_encode_on_device(page, &self->device_block, head, error));
    return pgw_store_append_device(self->sets[PGW_PART_SPARSE]->store, self->device_block,
                                   &(uint32_t){(uint32_t)pgw_shape_bytes(&page->shape)}, head,
                                   page->device.staging->stream, error);
}

static pgw_status open_set(const pgw_page_writer *self, pgw_part part, pgw_page_set **set,
                           pgw_error *error)
{
    if (part == PGW_PART_SPARSE && self->options->no_raw)
        return pgw_set_open(self->table, pgw_binning_of(self->dataset), part,
                            &self->change->directory, NULL, PGW_ACCESS_CREATE, set, error);
    return pgw_change_open_set(self->change, self->dataset, part, set, error);
}

static pgw_status begin_part(pgw_page_writer *self, pgw_part part, pgw_error *error)
{
    PGW_TRY(open_set(self, part, &self->sets[part], error));
    pgw_dataset_put(self->dataset, part, self->sets[part], NULL);
    return PGW_OK;
}

pgw_status pgw_page_writer_add_fields(void *writer, const pgw_raw_page *page, pgw_error *error)
{
    for (pgw_part part = PGW_PART_LABEL; part < PGW_PAGED_PARTS; part++) {
        if (page->fields.facts[pgw_field_of(part)].width == 0)
            continue;
        if (page->shape.index == 0)
            PGW_TRY(begin_part(writer, part, error));
        PGW_TRY(write_block(writer, page, part, error));
    }
    return PGW_OK;
}

pgw_feed pgw_describe_held_pages(const pgw_engine *engine, bool values_on_device, uint32_t rows,
                                 uint64_t bytes)
{
    return (pgw_feed){.kind = PGW_KIND_SPARSE,
                      .rows_max = rows,
                      .page_bytes = bytes,
                      .loading_bytes = bytes * 9 / 8 + rows * sizeof(float),
                      .on_device = bins_on_device(engine, values_on_device)};
}

/* The rows to come are not known, so the reference's stand for them, or else the first page's. */
static pgw_status begin_direct(pgw_page_writer *self, const pgw_raw_page *page, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    const pgw_dataset *like = self->options->reference ? self->options->reference : dataset;
    pgw_feed pages = pgw_describe_held_pages(page->engine, page->shape.on_device, page->shape.rows,
                                             pgw_shape_bytes(&page->shape));

    PGW_TRY(pgw_plan_pages(dataset, pgw_dataset_table(like), error));
    PGW_TRY(pgw_page_binner_open(self->change, dataset, self->kind, 0, &self->binner, error));

    uint64_t page_bytes = pgw_page_binner_page_bytes(dataset, &pages, self->kind);
    uint32_t count = pages.on_device
                         ? pgw_device_pages_at_once(page->engine, UINT64_MAX, page_bytes, 0)
                         : pgw_pages_at_once(page->engine, UINT64_MAX, MAX(page_bytes, 8 * MIB), 0);

    self->queue = (pgw_page_queue){page->engine, count, pages.on_device,
                                   .sink = pgw_page_binner_add, self->binner};
    return PGW_OK;
}

static pgw_status end_direct(pgw_page_writer *self, pgw_status status, pgw_error *error)
{
    status = pgw_page_queue_end(&self->queue, status, error);
    return pgw_page_binner_close(pgw_steal(&self->binner), status, error);
}

pgw_status pgw_page_writer_begin(pgw_page_writer *self, const pgw_raw_page *page, bool can_replay,
                                 pgw_error *error)
{
    bool on_device = bins_on_device(page->engine, page->shape.on_device);

    if (self->options->no_raw && pgw_dataset_bins(self->dataset))
        self->route = PGW_ROUTE_DIRECT;
    else
        self->route = self->options->no_raw && can_replay ? PGW_ROUTE_REPLAYED : PGW_ROUTE_STORED;
    self->kind = self->options->kind;
    if (!self->kind)
        self->kind = on_device ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;
    return pgw_collect_entries(page, self->table, error);
}

static pgw_status bin_at_once(pgw_page_writer *self, const pgw_raw_page *page,
                              const pgw_schema *found, pgw_error *error)
{
    const pgw_binning *binning = pgw_binning_of(self->dataset);

    if (page->shape.index == 0)
        PGW_TRY(begin_direct(self, page, error));
    if (found)
        PGW_TRY(pgw_match_categories(found, binning->schema, &self->recodings, error));
    return pgw_page_queue_add(&self->queue, page, binning, &self->recodings, error);
}

pgw_status pgw_page_writer_add(pgw_page_writer *self, const pgw_raw_page *page,
                               const pgw_schema *found, pgw_error *error)
{
    PGW_TRY(enter_in_table(self->table, page, error));
    PGW_TRY(pgw_page_writer_add_fields(self, page, error));
    if (self->route == PGW_ROUTE_DIRECT)
        return bin_at_once(self, page, found, error);
    if (self->route == PGW_ROUTE_REPLAYED)
        return PGW_OK;
    if (page->shape.index == 0)
        PGW_TRY(begin_part(self, PGW_PART_SPARSE, error));
    if (page->shape.on_device)
        return write_device_block(self, page, error);
    return write_block(self, page, PGW_PART_SPARSE, error);
}

pgw_status pgw_page_writer_widen(pgw_page_writer *self, const pgw_raw_page *last, pgw_error *error)
{
    pgw_table *table = self->table;

    PGW_TRY(pgw_widen_entries(last, table, error));
    if (last->fields.has_rows)
        return PGW_OK;
    PGW_TRY(
        pgw_grow(last->engine, &table->base_rows, 1, sizeof(uint64_t), "the page index", error));
    PGW_TRY(pgw_page_writer_begin(self, last, false, error));
    self->route = PGW_ROUTE_STORED;
    PGW_TRY(begin_part(self, PGW_PART_SPARSE, error));
    for (pgw_part part = PGW_PART_LABEL; part < PGW_PAGED_PARTS; part++)
        if (last->fields.facts[pgw_field_of(part)].width)
            PGW_TRY(begin_part(self, part, error));
    return PGW_OK;
}

pgw_status pgw_page_writer_end(pgw_page_writer *self, const pgw_page_fields *fields,
                               pgw_error *error)
{
    pgw_device_free(engine_of(self), pgw_steal(&self->device_block));
    PGW_TRY(end_direct(self, PGW_OK, error));
    for (pgw_part part = PGW_PART_LABEL; part < PGW_PAGED_PARTS; part++) {
        if (fields->facts[pgw_field_of(part)].width == 0)
            continue;
        self->sets[part]->facts = fields->facts[pgw_field_of(part)];
        self->sets[part]->facts.blocks = self->sets[part]->store->blocks_per_page;
        PGW_TRY(pgw_store_flush(self->sets[part]->store, false, error));
    }
    if (self->route != PGW_ROUTE_STORED)
        return PGW_OK;
    return pgw_store_flush(self->sets[PGW_PART_SPARSE]->store, false, error);
}

/* The new file takes the name of the old one, which is not published and stays open to be read. */
pgw_status pgw_page_writer_rewrite(pgw_page_writer *self, pgw_page_editor *edit, void *context,
                                   const char *stage, pgw_error *error)
{
    const pgw_page_set *old = self->sets[PGW_PART_SPARSE];
    PGW_AUTO(pgw_set_release) pgw_page_set *set = NULL;

    if (self->change->lasting && !self->options->no_raw && unlink(old->store->path) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot remove %s", old->store->path);
    PGW_TRY(open_set(self, PGW_PART_SPARSE, &set, error));
    PGW_TRY(pgw_copy_pages(old, set, edit, context, stage, error));
    PGW_TRY(pgw_store_flush(set->store, false, error));
    self->sets[PGW_PART_SPARSE] = set;
    pgw_dataset_put(self->dataset, PGW_PART_SPARSE, pgw_steal(&set), NULL);
    return PGW_OK;
}

void pgw_page_writer_clear(pgw_page_writer *self)
{
    pgw_status abandoned = end_direct(self, PGW_ERR_CANCELLED, NULL);

    (void)abandoned;
    pgw_device_free(engine_of(self), pgw_steal(&self->device_block));
    pgw_recodings_clear(&self->recodings);
}
