#include "pages/book.h"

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

book *book_open(pgw_dataset *dataset)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    pgw_kind last = info->cuts ? PGW_KIND_ELLPACK : PGW_KIND_SPARSE;
    pgw_iter_options options = {PGW_KIND_SPARSE, .last_pass = true};
    book *self = zeroed(1, sizeof *self);
    pgw_iter *iter;

    ck_assert_uint_le(info->pages, BOOK_PAGES_MAX);
    self->engine = info->engine;
    self->dataset = dataset;
    self->count = (uint32_t)info->pages;
    ASSERT_OK(pgw_iter_open(dataset, &options, &iter, &test_error));
    for (uint32_t i = 0; i < self->count; i++) {
        const pgw_page *raw;

        ASSERT_OK(pgw_iter_next(iter, &raw, &test_error));
        self->binning = pgw_view_of(raw)->binning;
        for (pgw_kind kind = PGW_KIND_SPARSE; kind <= last; kind++)
            self->pages[kind][i] = book_join(self, &raw, 1, kind, &self->owners[kind][i]);
    }
    pgw_iter_close(iter);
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
    pgw_dataset_close(self->dataset);
    free(self);
}
