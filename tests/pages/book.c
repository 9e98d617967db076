#include "pages/book.h"

#include <math.h>
#include <stdlib.h>

static uint32_t count_blocks(const pgw_page_view *view)
{
    const pgw_layout *layout = pgw_layout_of(view->page.kind);

    return layout ? layout->blocks(view->binning) : 1;
}

uint64_t joined_bytes(const pgw_joined *page)
{
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < count_blocks(&page->view); i++)
        bytes += round_up(page->sizes[i], 64);
    return bytes;
}

const pgw_page *book_join(const book *self, const pgw_page *const *pages, uint32_t count,
                          pgw_kind kind, pgw_joined *joined)
{
    const pgw_page_view *view = &joined->view;

    *joined = (pgw_joined){0};
    ASSERT_OK(pgw_join(self->engine, pages, count, kind, joined, &test_error));
    ASSERT(pgw_binning_plan_is_sound(view->binning), "the plan is not sound");
    for (uint32_t i = 0; i < count_blocks(view); i++) {
        const uint8_t *block = view->stripes[i];
        uint32_t size = joined->sizes[i];

        ASSERT(
            kind == PGW_KIND_SPARSE
                ? pgw_sparse_is_sound(block, size, view->page.rows, view->binning->schema->features)
                : pgw_layout_of(kind)->is_sound(view->binning, i, block, size, view->page.rows),
            "block %u of kind %d is not sound", i, kind);
        for (; size % 64 != 0; size++)
            ASSERT(block[size] == 0, "block %u of kind %d is not padded with zeros", i, kind);
    }
    return &view->page;
}

static void count_entries(const pgw_page *page, uint64_t *entries)
{
    const pgw_sparse *raw = &page->sparse;
    size_t count = raw->offsets ? raw->offsets[page->rows] : (size_t)page->rows * raw->width;

    for (size_t i = 0; i < count; i++)
        entries[raw->offsets ? raw->indices[i] : i % raw->width] += !isnan(raw->values[i]);
}

static void read_raw_pages(book *self, uint64_t *entries)
{
    pgw_iter_options options = {PGW_KIND_SPARSE, .last_pass = true};
    const pgw_page *page;
    pgw_iter *iter;

    ASSERT_OK(pgw_iter_open(self->dataset, &options, &iter, &test_error));
    for (uint32_t i = 0; i < self->count; i++) {
        ASSERT_OK(pgw_iter_next(iter, &page, &test_error));

        pgw_page_view view = {*page, &self->binning, pgw_view_of(page)->stripes};

        page = &view.page;
        count_entries(page, entries);
        self->pages[PGW_KIND_SPARSE][i] =
            book_join(self, &page, 1, PGW_KIND_SPARSE, &self->owners[PGW_KIND_SPARSE][i]);
    }
    pgw_iter_close(iter);
}

book *book_open(pgw_dataset *dataset)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    uint64_t *entries = zeroed(info->features, sizeof *entries);
    book *self = zeroed(1, sizeof *self);

    ck_assert_uint_le(info->pages, BOOK_PAGES_MAX);
    self->engine = info->engine;
    self->dataset = dataset;
    self->count = (uint32_t)info->pages;
    self->binning.schema = info->schema;
    self->binning.kernels = pgw_kernels_for(info->engine->options.isa);
    read_raw_pages(self, entries);
    if (info->cuts) {
        self->binning.cuts = *info->cuts;
        ASSERT_OK(pgw_binning_plan(self->engine, &self->binning, entries, info->rows, info->pages,
                                   &test_error));
        for (pgw_kind kind = PGW_KIND_GHIST; kind <= PGW_KIND_ELLPACK; kind++)
            for (uint32_t i = 0; i < self->count; i++)
                self->pages[kind][i] = book_join(self, &self->pages[PGW_KIND_SPARSE][i], 1, kind,
                                                 &self->owners[kind][i]);
    }
    free(entries);
    return self;
}

book *book_of(const matrix *table, pgw_engine *engine, pgw_build_options options)
{
    return book_open(matrix_build(table, engine, NULL, options, 0));
}

void book_close(book *self)
{
    for (pgw_kind kind = PGW_KIND_SPARSE; kind <= PGW_KIND_ELLPACK; kind++)
        for (uint32_t i = 0; i < self->count; i++)
            pgw_joined_clear(&self->owners[kind][i]);
    pgw_free(self->binning.stripe_starts);
    pgw_free(self->binning.dense_features);
    pgw_dataset_close(self->dataset);
    free(self);
}
