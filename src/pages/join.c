/* Joining pages. Bins are merged, column by column, into a GHist page, which is then converted. */
#include "pages/columns.h"
#include "pages/convert.h"
#include "pages/unpack.h"

#include <pagewood/writer.h>

static const char what[] = "joining pages";

/* One of the pages, by column. */
typedef struct part {
    pgw_unpacker column;
    uint32_t first_row;
    pgw_joined ghist; /* in place of a page that is by row */
} part;

typedef struct joiner {
    pgw_engine *engine;
    pgw_converter *converter;
    uint32_t rows;
    uint32_t count;
    part *parts;
    uint64_t *heap; /* for each part, the feature that it is at << 32 | its number; least first */
    uint64_t *entries; /* by feature */
    uint32_t *column_rows;
    pgw_encoder encoder;
    uint8_t **merged_blocks;
} joiner;

static uint32_t count_blocks(const pgw_binning *binning, pgw_kind kind)
{
    return kind == PGW_KIND_SPARSE ? 1 : pgw_layout_of(kind)->blocks(binning);
}

static pgw_status check_page(const pgw_page *const *pages, uint32_t number, pgw_kind kind,
                             pgw_error *error)
{
    const pgw_page_view *first = pgw_view_of(pages[0]);
    const pgw_page_view *view = pgw_view_of(pages[number]);

    if (!view)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "page %u of those to join is NULL", number);
    PGW_TRY(pgw_check_conversion(&view->page, kind, error));
    if (view->page.kind != first->page.kind)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "page %u of those to join is of another kind than the first", number);
    if (view->binning->schema != first->binning->schema ||
        view->binning->cuts.values != first->binning->cuts.values)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "page %u of those to join is of another dataset than the first", number);
    for (uint32_t i = 0; i < count_blocks(view->binning, view->page.kind); i++)
        if (!view->stripes[i] && !view->narrowed)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "page %u of those to join was read without some of its features",
                            number);
    return PGW_OK;
}

static pgw_status check_pages(const pgw_page *const *pages, uint32_t count, pgw_kind kind,
                              uint32_t *rows, pgw_error *error)
{
    if (!pages || count == 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no pages to join");
    *rows = 0;
    for (uint32_t i = 0; i < count; i++) {
        PGW_TRY(check_page(pages, i, kind, error));
        *rows += pages[i]->rows;
        if (*rows > PGW_PAGE_ROWS_MAX)
            return PGW_FAIL(error, PGW_ERR_INPUT, "a joined page can have at most %u rows",
                            PGW_PAGE_ROWS_MAX);
    }
    return PGW_OK;
}

/* Completes a page that has its bytes, sizes and binning. */
static pgw_status describe(pgw_engine *engine, pgw_joined *joined, pgw_kind kind, uint32_t rows,
                           pgw_error *error)
{
    pgw_page_view *view = &joined->view;
    uint32_t blocks = count_blocks(view->binning, kind);

    PGW_TRY(pgw_alloc(engine, &view->stripes, blocks, sizeof *view->stripes, what, error));
    pgw_locate_blocks(joined->bytes, joined->sizes, blocks, view->stripes);
    view->page.kind = kind;
    view->page.rows = rows;
    if (kind == PGW_KIND_SPARSE)
        view->page.sparse = pgw_sparse_view(joined->bytes);
    return PGW_OK;
}

/* Makes `joined` a conversion of `from`, with the same binning. */
static pgw_status convert(joiner *self, const pgw_page_view *from, pgw_kind kind,
                          double sparse_threshold, pgw_joined *joined, pgw_error *error)
{
    uint32_t blocks = count_blocks(from->binning, kind);
    pgw_encoded page;

    PGW_TRY(
        pgw_convert(self->engine, &self->converter, from, kind, sparse_threshold, &page, error));
    PGW_TRY(pgw_alloc(self->engine, &joined->bytes, page.size, 1, what, error));
    PGW_TRY(pgw_alloc(self->engine, &joined->sizes, blocks, sizeof *page.sizes, what, error));
    memcpy(joined->bytes, page.bytes, page.size);
    memcpy(joined->sizes, page.sizes, blocks * sizeof *page.sizes);
    joined->view.binning = from->binning;
    return describe(self->engine, joined, kind, from->page.rows, error);
}

/* Puts each part at its first column, and counts each feature's entries. */
static pgw_status open_parts(joiner *self, const pgw_page *const *pages, uint32_t features,
                             pgw_error *error)
{
    PGW_TRY(pgw_alloc(self->engine, &self->parts, self->count, sizeof(part), what, error));
    PGW_TRY(pgw_alloc(self->engine, &self->entries, features, sizeof(uint64_t), what, error));
    for (uint32_t i = 0, row = 0; i < self->count; row += pages[i++]->rows) {
        const pgw_page *page = pages[i];
        part *next = &self->parts[i];
        pgw_scan scan;

        if (!pgw_is_by_column(page->kind)) {
            PGW_TRY(convert(self, pgw_view_of(page), PGW_KIND_GHIST, 0, &next->ghist, error));
            page = &next->ghist.view.page;
        }
        for (pgw_scan_begin(&scan, page, 0, PGW_NONE); pgw_scan_next(&scan);)
            self->entries[scan.feature] += scan.count;
        next->first_row = row;
        pgw_unpacker_seek(&next->column, page, 0);
    }
    return PGW_OK;
}

static void close_parts(joiner *self)
{
    for (uint32_t i = 0; self->parts && i < self->count; i++)
        pgw_joined_clear(&self->parts[i].ghist);
    pgw_free(self->parts);
    self->parts = NULL;
}

/* Puts a part into the heap at `at` or below, where the heap is otherwise in order. */
static void sift_down(joiner *self, uint64_t at, uint32_t number)
{
    uint64_t key = (uint64_t)self->parts[number].column.feature << 32 | number;

    for (uint64_t child; (child = 2 * at + 1) < self->count; at = child) {
        child += child + 1 < self->count && self->heap[child + 1] < self->heap[child];
        if (key < self->heap[child])
            break;
        self->heap[at] = self->heap[child];
    }
    self->heap[at] = key;
}

/* Adds the lowest feature that any part is at. Parts without it cost nothing. */
static pgw_status merge_column(joiner *self, pgw_error *error)
{
    uint32_t feature = (uint32_t)(self->heap[0] >> 32);
    uint32_t count = 0;

    while (self->heap[0] >> 32 == feature) {
        uint32_t number = (uint32_t)self->heap[0];
        pgw_unpacker *column = &self->parts[number].column;
        uint32_t first_row = self->parts[number].first_row;
        uint32_t *rows = self->column_rows + count;
        uint32_t places = column->places;
        bool listed = column->listed;

        pgw_unpack(column, places, self->encoder.bins + count, rows);
        for (uint32_t i = 0; i < places; i++)
            rows[i] = first_row + (listed ? rows[i] : i);
        count += places;
        pgw_unpacker_next(column);
        sift_down(self, 0, number);
    }
    return pgw_encoder_add(&self->encoder, feature, count < self->rows ? self->column_rows : NULL,
                           count, error);
}

static pgw_status merge(joiner *self, const pgw_binning *binning, pgw_error *error)
{
    PGW_TRY(pgw_alloc(self->engine, &self->heap, self->count, sizeof(uint64_t), what, error));
    PGW_TRY(pgw_alloc(self->engine, &self->column_rows, self->rows, sizeof(uint32_t), what, error));
    for (uint32_t i = self->count; i-- > 0;)
        sift_down(self, i, i);
    PGW_TRY(pgw_encoder_begin(&self->encoder, self->engine, binning, self->rows, error));
    while (self->heap[0] >> 32 != PGW_NONE)
        PGW_TRY(merge_column(self, error));
    return pgw_encoder_end(&self->encoder, error);
}

static pgw_status join_bins(joiner *self, const pgw_page *const *pages, pgw_kind kind,
                            double sparse_threshold, pgw_joined *joined, pgw_error *error)
{
    pgw_binning *binning = &joined->binning;
    pgw_output *page = &self->encoder.page;

    PGW_TRY(open_parts(self, pages, binning->cuts.features, error));
    PGW_TRY(pgw_binning_choose_stripes(self->engine, binning, self->entries, self->rows, 1, error));
    PGW_TRY(merge(self, binning, error));
    close_parts(self);
    if (kind == PGW_KIND_GHIST) {
        joined->bytes = page->bytes;
        joined->sizes = page->sizes;
        *page = (pgw_output){0};
        return describe(self->engine, joined, kind, self->rows, error);
    }

    PGW_TRY(pgw_alloc(self->engine, &self->merged_blocks, binning->stripes, sizeof(uint8_t *), what,
                      error));
    pgw_locate_blocks(page->bytes, page->sizes, binning->stripes, self->merged_blocks);

    pgw_page_view merged = {
        {PGW_KIND_GHIST, .rows = self->rows}, binning, .stripes = self->merged_blocks};

    return convert(self, &merged, kind, sparse_threshold, joined, error);
}

static pgw_status join_values(joiner *self, const pgw_page *const *pages, pgw_joined *joined,
                              pgw_error *error)
{
    pgw_binning *binning = &joined->binning;
    pgw_output page = {0};
    pgw_status status = pgw_sparse_concatenate(&page, self->engine, pages, self->count, error);

    joined->bytes = page.bytes;
    joined->sizes = page.sizes;
    PGW_TRY(status);

    /* Any stripes will do, since a page that is joined from this one chooses its own. */
    if (binning->stripes > 0) {
        PGW_TRY(pgw_alloc(self->engine, &binning->stripe_starts, 2, sizeof(uint32_t), what, error));
        binning->stripes = 1;
        binning->stripe_starts[1] = binning->cuts.features;
    }
    return describe(self->engine, joined, PGW_KIND_SPARSE, self->rows, error);
}

/* Every block of a column page has the page's own. */
static double sparse_threshold_of(const pgw_page_view *view)
{
    for (uint32_t i = 0; view->page.kind == PGW_KIND_COLUMNS && i < view->binning->stripes; i++)
        if (view->stripes[i])
            return ((const pgw_matrix_header *)view->stripes[i])->sparse_threshold;
    return PGW_SPARSE_THRESHOLD;
}

static pgw_status join(joiner *self, const pgw_page *const *pages, pgw_kind kind,
                       pgw_joined *joined, pgw_error *error)
{
    const pgw_page_view *first = pgw_view_of(pages[0]);
    double sparse_threshold = sparse_threshold_of(first);

    joined->view.page.index = first->page.index;
    joined->view.page.base_row = first->page.base_row;

    /* The kernels take only pages with their dataset's binning, so a copy keeps it. */
    if (self->count == 1 && !first->binning->joined)
        return convert(self, first, kind, sparse_threshold, joined, error);

    joined->binning = *first->binning;
    joined->binning.stripe_starts = NULL;
    joined->binning.joined = true;
    joined->view.binning = &joined->binning;
    if (first->page.kind == PGW_KIND_SPARSE && kind == PGW_KIND_SPARSE)
        return join_values(self, pages, joined, error);
    return join_bins(self, pages, kind, sparse_threshold, joined, error);
}

pgw_status pgw_join(pgw_engine *engine, const pgw_page *const *pages, uint32_t count, pgw_kind kind,
                    pgw_joined *joined, pgw_error *error)
{
    joiner self = {.engine = engine, .count = count};

    PGW_TRY(check_pages(pages, count, kind, &self.rows, error));

    pgw_status status = join(&self, pages, kind, joined, error);

    close_parts(&self);
    pgw_converter_close(self.converter);
    pgw_free(self.heap);
    pgw_free(self.entries);
    pgw_free(self.column_rows);
    pgw_encoder_clear(&self.encoder);
    pgw_free(self.merged_blocks);
    return status;
}

void pgw_joined_clear(pgw_joined *joined)
{
    pgw_free(joined->view.stripes);
    pgw_free(joined->binning.stripe_starts);
    pgw_free(joined->bytes);
    pgw_free(joined->sizes);
    *joined = (pgw_joined){0};
}
