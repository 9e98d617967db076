/* What becomes of each page that the cutter fills, in a first pass or an amendment. */
#include "dataset/writer.h"

#include <math.h>

void pgw_count_entries(const pgw_cutter *page, uint64_t *entries)
{
    if (page->csr) {
        for (uint64_t i = 0; i < page->present; i++)
            entries[page->indices[i]]++;
    } else if (page->present == (uint64_t)page->rows * page->width) {
        for (uint32_t feature = 0; feature < page->width; feature++)
            entries[feature] += page->rows;
    } else {
        for (size_t row = 0; row < page->rows; row++)
            for (size_t feature = 0; feature < page->width; feature++)
                entries[feature] += !isnan(page->values[row * page->width + feature]);
    }
}

static pgw_status begin_entries(pgw_table *table, const pgw_cutter *page, pgw_error *error)
{
    table->features = page->features;
    return pgw_grow(page->engine, &table->entries, table->features, sizeof(uint64_t),
                    "counting each feature's values", error);
}

pgw_status pgw_writer_collect_entries(pgw_writer *self, pgw_error *error)
{
    pgw_table *table = self->dataset->table;

    if (!self->cutter.stage)
        return PGW_OK;
    PGW_TRY(begin_entries(table, &self->cutter, error));
    return pgw_stage_collect(self->cutter.stage, table->features, table->entries, error);
}

static pgw_status enter_in_table(pgw_table *table, const pgw_cutter *page, pgw_error *error)
{
    PGW_TRY(begin_entries(table, page, error));
    PGW_TRY(pgw_grow(page->engine, &table->base_rows, table->pages + 2, sizeof(uint64_t),
                     "the page index", error));
    if (!page->stage)
        pgw_count_entries(page, table->entries);
    table->base_rows[++table->pages] = page->base_row + page->rows;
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

static uint64_t block_bytes(const pgw_cutter *page, pgw_part part)
{
    if (part == PGW_PART_SPARSE)
        return pgw_cutter_page_bytes(page);
    if (part == PGW_PART_QID)
        return pgw_groups_bytes(page->group_count);
    return (uint64_t)page->rows * page->facts[pgw_field_of(part)].width * sizeof(float);
}

static void encode_groups(const pgw_cutter *page, uint8_t *bytes)
{
    *(uint64_t *)bytes = page->group_count;

    pgw_groups groups = pgw_groups_view_at(bytes, bytes);

    memcpy((void *)groups.ids, page->group_ids, groups.count * sizeof *groups.ids);
    memcpy((void *)groups.offsets, page->group_offsets,
           (groups.count + 1) * sizeof *groups.offsets);
}

static pgw_status write_block(pgw_writer *self, const pgw_cutter *page, pgw_part part,
                              pgw_error *error)
{
    pgw_sparse values = pgw_cutter_values(page);
    uint64_t size = block_bytes(page, part);
    pgw_frame *draft;
    uint8_t *bytes;

    PGW_TRY(pgw_draft_create(self->dataset->sets[part]->store, size, &draft, &bytes, error));
    fault_in(self->engine, bytes, size);
    if (part == PGW_PART_SPARSE)
        pgw_sparse_encode(&values, page->rows, (uint32_t)page->present, bytes);
    else if (part == PGW_PART_QID)
        encode_groups(page, bytes);
    else
        memcpy(bytes, page->fields[pgw_field_of(part)], size);
    pgw_draft_seal(draft, &(uint32_t){(uint32_t)size});
    return pgw_draft_append(draft, error);
}

static pgw_status write_device_block(pgw_writer *self, const pgw_cutter *page, pgw_error *error)
{
    _Alignas(8) uint8_t head[PGW_HEAD_BYTES];

    PGW_TRY(pgw_cutter_encode_on_device(page, &self->device_block, head, error));
    return pgw_store_append_device(self->dataset->sets[PGW_PART_SPARSE]->store, self->device_block,
                                   &(uint32_t){(uint32_t)pgw_cutter_page_bytes(page)}, head,
                                   page->stage->stream, error);
}

pgw_status pgw_writer_open_set(pgw_writer *self, pgw_part part, pgw_page_set **set,
                               pgw_error *error)
{
    if (part == PGW_PART_SPARSE && self->options.no_raw)
        return pgw_set_open(self->dataset, part, &self->change.directory, NULL, PGW_ACCESS_CREATE,
                            set, error);
    return pgw_change_open_set(&self->change, self->dataset, part, set, error);
}

static pgw_status begin_part(pgw_writer *self, pgw_part part, pgw_error *error)
{
    pgw_page_set *set;

    PGW_TRY(pgw_writer_open_set(self, part, &set, error));
    pgw_dataset_put(self->dataset, part, set, NULL);
    return PGW_OK;
}

pgw_status pgw_writer_take_fields(void *writer, const pgw_cutter *page, pgw_error *error)
{
    for (pgw_part part = PGW_PART_LABEL; part < PGW_PAGED_PARTS; part++) {
        if (page->facts[pgw_field_of(part)].width == 0)
            continue;
        if (page->pages == 0)
            PGW_TRY(begin_part(writer, part, error));
        PGW_TRY(write_block(writer, page, part, error));
    }
    return PGW_OK;
}

static pgw_route choose_route(const pgw_writer *self)
{
    if (!self->options.no_raw)
        return PGW_ROUTE_STORED;
    if (self->dataset->bins)
        return PGW_ROUTE_DIRECT;
    return self->reset ? PGW_ROUTE_REPLAYED : PGW_ROUTE_STORED;
}

static pgw_status begin_pages(pgw_writer *self, const pgw_cutter *page, pgw_error *error)
{
    self->route = choose_route(self);
    self->on_device = page->stage != NULL;
    if (!self->options.kind)
        self->options.kind = pgw_writer_uses_device(self) ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;
    return pgw_writer_collect_entries(self, error);
}

pgw_status pgw_writer_take_page(void *writer, const pgw_cutter *page, pgw_error *error)
{
    pgw_writer *self = writer;

    PGW_TRY(pgw_require_room_to_build(self, error));
    if (page->pages == 0)
        PGW_TRY(begin_pages(self, page, error));
    PGW_TRY(enter_in_table(self->dataset->table, page, error));
    PGW_TRY(pgw_writer_take_fields(self, page, error));
    if (self->route == PGW_ROUTE_DIRECT)
        return pgw_bin_at_once(self, page, error);
    if (self->route == PGW_ROUTE_REPLAYED)
        return pgw_note_for_replay(self, page, error);
    if (page->pages == 0)
        PGW_TRY(begin_part(self, PGW_PART_SPARSE, error));
    if (page->stage)
        return write_device_block(self, page, error);
    return write_block(self, page, PGW_PART_SPARSE, error);
}

pgw_status pgw_writer_widen_pages(pgw_writer *self, pgw_error *error)
{
    pgw_table *table = self->dataset->table;

    PGW_TRY(begin_entries(table, &self->cutter, error));
    if (self->cutter.has_rows)
        return PGW_OK;
    PGW_TRY(
        pgw_grow(self->engine, &table->base_rows, 1, sizeof(uint64_t), "the page index", error));
    PGW_TRY(begin_pages(self, &self->cutter, error));
    self->route = PGW_ROUTE_STORED;
    PGW_TRY(begin_part(self, PGW_PART_SPARSE, error));
    for (pgw_part part = PGW_PART_LABEL; part < PGW_PAGED_PARTS; part++)
        if (self->cutter.facts[pgw_field_of(part)].width)
            PGW_TRY(begin_part(self, part, error));
    return PGW_OK;
}

pgw_status pgw_writer_end_pages(pgw_writer *self, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    const pgw_set_facts *labels = &self->cutter.facts[pgw_field_of(PGW_PART_LABEL)];

    if (labels->width)
        PGW_TRY(pgw_precision_check_labels(&self->precision, labels->least, labels->most, error));
    PGW_TRY(pgw_end_direct(self, PGW_OK, error));
    for (pgw_part part = PGW_PART_LABEL; part < PGW_PAGED_PARTS; part++) {
        if (self->cutter.facts[pgw_field_of(part)].width == 0)
            continue;
        dataset->sets[part]->facts = self->cutter.facts[pgw_field_of(part)];
        dataset->sets[part]->facts.blocks = dataset->sets[part]->store->blocks_per_page;
        PGW_TRY(pgw_store_flush(dataset->sets[part]->store, false, error));
    }
    if (self->amended || self->route != PGW_ROUTE_STORED)
        return PGW_OK;
    return pgw_store_flush(dataset->sets[PGW_PART_SPARSE]->store, false, error);
}
