#include "dataset/raw/page_builder.h"

#include "dataset/raw/refusals.h"
#include "input/arrays/device_arrays.h"

#include <inttypes.h>
#include <math.h>

pgw_page_builder pgw_page_builder_of(pgw_engine *engine, uint32_t page_rows, pgw_page_sink sink)
{
    return (pgw_page_builder){.page = {.engine = engine,
                                       .shape.page_rows = page_rows,
                                       .fields.engine = engine,
                                       .host.engine = engine,
                                       .device.engine = engine},
                              .sink = sink};
}

static pgw_status end_page(pgw_page_builder *self, pgw_error *error)
{
    pgw_raw_page *page = &self->page;

    if (page->shape.rows == 0)
        return PGW_OK;
    PGW_TRY(self->sink.take(self->sink.context, page, error));
    page->shape.base_row += page->shape.rows;
    page->shape.index++;
    page->shape.rows = page->shape.width = page->fields.group_count = 0;
    page->shape.present = page->device.hash = 0;
    return PGW_OK;
}

static pgw_status check_codes(pgw_page_builder *self, const pgw_plain_batch *batch, uint64_t first,
                              uint32_t count, pgw_dictionary *dictionary, pgw_error *error)
{
    pgw_sparse staged = pgw_raw_page_values(&self->page);
    bool is_label = dictionary->feature == PGW_LABEL;
    uint32_t limit = pgw_code_limit(dictionary);

    if (is_label && batch->targets > 1)
        return PGW_BAD_ROW(batch, first, PGW_NONE, "classes are for one target, not several",
                           error);
    for (uint32_t done = 0; done < count && (!is_label || batch->labels); done++) {
        const float *code =
            is_label ? &batch->labels[first + done]
                     : pgw_sparse_find(&staged, self->page.shape.rows + done, dictionary->feature);

        if (!code || isnan(*code))
            continue;
        if (!pgw_is_code(*code, limit))
            return PGW_BAD_ROW(batch, first + done, is_label ? PGW_NONE : dictionary->feature,
                               is_label ? "the label is not a class's code" : PGW_NOT_A_CATEGORY,
                               error);
        if (self->counts_categories)
            dictionary->count = MAX(dictionary->count, (uint32_t)*code + 1);
    }
    return PGW_OK;
}

/* Completes `count` rows from `first` on, whose values are staged. */
static pgw_status complete_rows(pgw_page_builder *self, const pgw_plain_batch *batch,
                                uint64_t first, uint32_t count, pgw_error *error)
{
    pgw_raw_page *page = &self->page;

    PGW_TRY(pgw_page_fields_add(&page->fields, page->shape.rows, batch, first, count, error));
    for (uint32_t i = 0; self->schema && i < self->schema->dictionary_count; i++)
        if (!batch->on_device || self->schema->dictionaries[i].feature == PGW_LABEL)
            PGW_TRY(check_codes(self, batch, first, count, &self->schema->dictionaries[i], error));
    page->shape.rows += count;
    return PGW_OK;
}

static pgw_status add_on_host(pgw_page_builder *self, const pgw_plain_batch *batch,
                              pgw_error *error)
{
    pgw_raw_page *page = &self->page;
    pgw_page_shape *shape = &page->shape;

    if (batch->offsets && !shape->csr) {
        /* A page that takes no more rows stays as it is, as it does on a device. */
        if (!batch->qids && pgw_shape_is_full(shape, pgw_shape_full_rows(shape)))
            PGW_TRY(end_page(self, error));
        PGW_TRY(pgw_host_turn_to_csr(&page->host, shape, error));
    }

    uint32_t full = pgw_shape_full_rows(shape);
    for (uint64_t first = 0, count; first < batch->rows; first += count) {
        count = shape->csr ? 1 : batch->rows - first;
        PGW_TRY(
            pgw_shape_find_room(shape, batch, first, full, page->fields.qids.last, &count, error));
        if (count == 0) {
            PGW_TRY(end_page(self, error));
            full = pgw_shape_full_rows(shape);
            continue;
        }
        if (shape->csr)
            PGW_TRY(pgw_host_add_csr(&page->host, shape, batch, first, error));
        else if (!shape->paging)
            PGW_TRY(pgw_host_add_dense(&page->host, shape, batch, first, count, error));
        PGW_TRY(complete_rows(self, batch, first, (uint32_t)count, error));
    }
    return PGW_OK;
}

static pgw_status add_slice(pgw_page_builder *self, pgw_slice rows, pgw_error *error)
{
    pgw_raw_page *page = &self->page;
    pgw_device_values *device = &page->device;
    pgw_page_plan plan;

    if (page->shape.csr)
        PGW_TRY(pgw_device_values_pack(device, &rows, error));
    PGW_TRY(
        pgw_device_values_check_codes(device, self->schema, self->counts_categories, &rows, error));
    for (uint32_t first = 0; first < rows.rows;) {
        PGW_TRY(pgw_device_values_plan(device, page->shape, page->fields.qids.last, &rows, &first,
                                       &plan, error));
        PGW_TRY(pgw_staging_survey(device->staging, rows.values, plan.pieces, plan.count,
                                   self->counts_entries, error));
        for (uint32_t i = 0; i < plan.count; i++) {
            const pgw_segment *taken = &plan.segments[i];

            PGW_TRY(
                pgw_device_values_add(device, &page->shape, &rows, taken, &plan.pieces[i], error));
            if (taken->rows)
                PGW_TRY(
                    complete_rows(self, rows.batch, rows.first + taken->first, taken->rows, error));
            if (taken->ends_page)
                PGW_TRY(end_page(self, error));
        }
    }
    return PGW_OK;
}

static pgw_status add_on_device(pgw_page_builder *self, const pgw_plain_batch *batch,
                                pgw_error *error)
{
    pgw_raw_page *page = &self->page;
    uint64_t step = batch->rows;

    PGW_TRY(pgw_device_values_begin(&page->device, &page->shape, batch, error));

    /* Dense rows may be the caller's own, and so more than can be packed at once. */
    if (page->shape.csr && !batch->offsets)
        step = MAX(1, pgw_device_chunk_bytes(page->engine) / sizeof(float) / batch->features);
    for (uint64_t first = 0; first < batch->rows; first += step) {
        pgw_slice rows = {batch, first, (uint32_t)MIN(step, batch->rows - first),
                          .values = {batch->features, .values = batch->values}};

        PGW_TRY(add_slice(self, rows, error));
    }
    return self->sink.end_loan ? self->sink.end_loan(self->sink.context, error) : PGW_OK;
}

static pgw_status check_shape(const pgw_page_shape *shape, bool has_rows,
                              const pgw_plain_batch *batch, pgw_error *error)
{
    uint64_t rows_max =
        shape->paging ? shape->paging->base_rows[shape->paging->pages] : PGW_ROWS_MAX;

    if (batch->rows > rows_max - shape->base_row - shape->rows)
        return shape->paging
                   ? PGW_FAIL(error, PGW_ERR_INPUT,
                              "batch %" PRIu64 " runs past the dataset's %" PRIu64 " rows",
                              batch->number, rows_max)
                   : PGW_FAIL(error, PGW_ERR_INPUT, "there are more rows than the limit of 2^40");
    if (batch->features > PGW_FEATURES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%u features are more than the limit of %u",
                        batch->features, PGW_FEATURES_MAX);
    if (batch->features == 0 && !batch->offsets && !shape->paging)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has no features");
    if (has_rows && batch->on_device != shape->on_device)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "batch %" PRIu64 " has its values on the %s, and earlier ones did not",
                        batch->number, batch->on_device ? "device" : "host");
    if (shape->rows > 0 && !shape->csr && !batch->offsets && batch->features != shape->features)
        return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 " has %u features, not %u",
                        batch->number, batch->features, shape->features);
    return PGW_OK;
}

pgw_status pgw_page_builder_add(pgw_page_builder *self, const pgw_plain_batch *batch,
                                pgw_error *error)
{
    pgw_page_shape *shape = &self->page.shape;
    pgw_page_fields *fields = &self->page.fields;

    if (batch->rows == 0)
        return PGW_OK;
    PGW_TRY(check_shape(shape, fields->has_rows, batch, error));
    PGW_TRY(pgw_page_fields_check(fields, batch, error));
    shape->features = MAX(shape->features, batch->features);
    for (uint32_t field = 0; field < PGW_FIELDS; field++)
        shape->field_width = MAX(shape->field_width, fields->facts[field].width);
    return (batch->on_device ? add_on_device : add_on_host)(self, batch, error);
}

void pgw_page_builder_clear(pgw_page_builder *self)
{
    pgw_raw_page *page = &self->page;

    pgw_page_fields_clear(&page->fields);
    pgw_host_values_clear(&page->host);
    pgw_staging_close(page->device.staging);
    page->device.staging = NULL;
    page->shape.on_device = false;
}

pgw_status pgw_page_builder_end(pgw_page_builder *self, pgw_error *error)
{
    PGW_TRY(end_page(self, error));
    pgw_page_builder_clear(self);
    return PGW_OK;
}
