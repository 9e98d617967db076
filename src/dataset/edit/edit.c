#include "dataset/edit/edit.h"

#include "dataset/scan/iter.h"
#include "dataset/table/dataset.h"
#include "pages/convert.h"

typedef struct copier {
    pgw_page_builder *builder;
    const pgw_info *info;
    pgw_converter *converter;
    uint64_t *offsets;
    uint32_t *indices;
    uint64_t *qids;
} copier;

static const char copying[] = "cutting pages anew";

/* A dense page that lacks its last features is given as CSR, with its NaNs. */
static pgw_status give_values(copier *self, pgw_sparse values, pgw_plain_batch *batch,
                              pgw_error *error)
{
    pgw_engine *engine = self->info->engine;
    uint64_t cells = batch->rows * values.width;

    batch->values = values.values;
    if (!values.offsets && values.width == batch->features)
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, &self->offsets, batch->rows + 1, sizeof(uint64_t), copying, error));
    for (uint64_t row = 0; row <= batch->rows; row++)
        self->offsets[row] = values.offsets ? values.offsets[row] : row * values.width;
    batch->offsets = self->offsets;
    batch->indices = values.indices;
    if (values.offsets)
        return PGW_OK;
    PGW_TRY(pgw_grow(engine, &self->indices, cells, sizeof(uint32_t), copying, error));
    for (uint64_t i = 0; i < cells; i++)
        self->indices[i] = (uint32_t)(i % values.width);
    batch->indices = self->indices;
    return PGW_OK;
}

static pgw_status copy_page(void *context, const pgw_window *window, pgw_error *error)
{
    copier *self = context;
    const pgw_info *info = self->info;
    const pgw_page *page = window->pages[0];
    pgw_sparse values = page->sparse;
    pgw_plain_batch batch = {.rows = page->rows,
                             .features = info->features,
                             .labels = page->labels,
                             .weights = page->weights,
                             .base_margins = page->base_margins,
                             .lower_bounds = page->lower_bounds,
                             .upper_bounds = page->upper_bounds,
                             .targets = info->targets,
                             .margin_width = info->base_margins,
                             .first_row = page->base_row};

    if (page->kind != PGW_KIND_SPARSE) {
        pgw_encoded raw;

        PGW_TRY(pgw_convert(info->engine, &self->converter, (const pgw_page_view *)page,
                            PGW_KIND_SPARSE, 0, &raw, error));
        values = pgw_sparse_view(raw.bytes);
    }
    PGW_TRY(give_values(self, values, &batch, error));
    if (page->groups.count) {
        PGW_TRY(pgw_grow(info->engine, &self->qids, page->rows, sizeof(uint64_t), copying, error));
        for (uint32_t group = 0, row = 0; row < page->rows; row++) {
            group += row == page->groups.offsets[group + 1];
            self->qids[row] = page->groups.ids[group];
        }
        batch.qids = self->qids;
    }
    return pgw_page_builder_add(self->builder, &batch, error);
}

pgw_status pgw_copy_rows(pgw_page_builder *builder, pgw_dataset *source, pgw_kind kind,
                         pgw_error *error)
{
    pgw_iter_options all = {kind, true, true, true, true, true, .transient = true};
    copier pages = {.builder = builder, .info = pgw_dataset_info(source)};
    pgw_status status = pgw_walk(source, all, 1, "cutting pages", copy_page, &pages, error);

    pgw_converter_close(pages.converter);
    pgw_free(pages.offsets);
    pgw_free(pages.indices);
    pgw_free(pages.qids);
    return status;
}
