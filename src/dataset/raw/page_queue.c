#include "dataset/raw/page_queue.h"

#include "dataset/raw/refusals.h"
#include "device/upload.h"

struct pgw_queued_page {
    pgw_page_view view;
    uint8_t *block;
    float *weights;

    /* Work on the engine's stream may overwrite these, as it follows the sink's. */
    uint8_t *device_block;
    float *device_weights;
};

static const char what[] = "a page of the source";

static pgw_status hand_on(pgw_page_queue *self, pgw_error *error)
{
    const pgw_page *pages[PGW_WINDOW_PAGES_MAX];
    pgw_window window = {pages, self->count};

    for (uint32_t i = 0; i < self->count; i++)
        pages[i] = &self->pages[i].view.page;
    self->count = 0;
    self->borrows = false;
    return window.count ? self->sink(self->context, &window, error) : PGW_OK;
}

pgw_status pgw_page_queue_end_loan(pgw_page_queue *self, pgw_error *error)
{
    return self->borrows ? hand_on(self, error) : PGW_OK;
}

pgw_status pgw_page_queue_end(pgw_page_queue *self, pgw_status status, pgw_error *error)
{
    if (status == PGW_OK)
        status = hand_on(self, error);
    for (uint32_t i = 0; self->pages && i < self->count_max; i++) {
        pgw_free(self->pages[i].block);
        pgw_free(self->pages[i].weights);
        pgw_device_free(self->engine, self->pages[i].device_block);
        pgw_device_free(self->engine, self->pages[i].device_weights);
    }
    pgw_free(self->pages);
    *self = (pgw_page_queue){0};
    return status;
}

static pgw_status encode_on_host(const pgw_raw_page *page, const pgw_recodings *recodings,
                                 uint8_t **block, pgw_error *error)
{
    pgw_sparse values = pgw_raw_page_values(page);

    if (pgw_shape_bytes(&page->shape) > PGW_PAGE_BYTES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, PGW_PAGE_TOO_LARGE);
    PGW_TRY(pgw_grow(page->engine, block, pgw_shape_bytes(&page->shape), 1, what, error));
    pgw_sparse_encode(&values, page->shape.rows, (uint32_t)page->shape.present, *block);
    values = pgw_sparse_view(*block);
    /* These values were numbered by the names that the recodings were made from. */
    pgw_recode_page(recodings, &values, page->shape.rows);
    return PGW_OK;
}

static pgw_status keep_on_host(const pgw_raw_page *page, const float *weights,
                               const pgw_recodings *recodings, struct pgw_queued_page *copy,
                               pgw_error *error)
{
    PGW_TRY(encode_on_host(page, recodings, &copy->block, error));
    copy->view.page.sparse = pgw_sparse_view(copy->block);
    if (!weights)
        return PGW_OK;
    PGW_TRY(pgw_grow(page->engine, &copy->weights, page->shape.rows, sizeof *weights, what, error));
    copy->view.page.weights = memcpy(copy->weights, weights, page->shape.rows * sizeof *weights);
    return PGW_OK;
}

static bool stays_in_batch(const pgw_raw_page *page)
{
    return page->device.borrowed &&
           pgw_sparse_is_dense(page->shape.rows, page->shape.width, page->shape.present);
}

static pgw_status keep_on_device(pgw_page_queue *self, const pgw_raw_page *page,
                                 const float *weights, const pgw_recodings *recodings,
                                 struct pgw_queued_page *copy, pgw_error *error)
{
    pgw_page *kept = &copy->view.page;
    pgw_stream stream = pgw_tier_stream(self->engine->tier);
    _Alignas(8) uint8_t head[PGW_HEAD_BYTES];

    kept->device_blocks = (const uint8_t *const *)&copy->device_block;
    kept->device_block_count = !stays_in_batch(page);
    if (stays_in_batch(page)) {
        kept->sparse = page->device.view;
        self->borrows = true;
    } else if (page->shape.on_device) {
        PGW_TRY(pgw_raw_page_encode_on_device(page, &copy->device_block, head, error));
        kept->sparse = pgw_sparse_view_at(head, copy->device_block);
    } else {
        uint8_t **block = &self->pages[0].block; /* one serves all, as an upload reads it at once */

        PGW_TRY(encode_on_host(page, recodings, block, error));
        PGW_TRY(pgw_upload(self->engine, stream, &copy->device_block, *block,
                           pgw_shape_bytes(&page->shape), what, error));
        kept->sparse = pgw_sparse_view_at(*block, copy->device_block);
    }
    if (weights)
        PGW_TRY(pgw_upload(self->engine, stream, &copy->device_weights, weights,
                           page->shape.rows * sizeof *weights, what, error));
    kept->weights = weights ? copy->device_weights : NULL;
    return PGW_OK;
}

/* A window ends early rather than take device memory that its sink may need. */
static bool is_short_of_room(const pgw_page_queue *self, const pgw_raw_page *page)
{
    return self->on_device && !stays_in_batch(page) && !self->pages[self->count].device_block &&
           pgw_device_available(self->engine) / 4 <
               (self->count + 1) * pgw_shape_bytes(&page->shape);
}

pgw_status pgw_page_queue_add(pgw_page_queue *self, const pgw_raw_page *page,
                              const pgw_binning *binning, const pgw_recodings *recodings,
                              pgw_error *error)
{
    const float *weights =
        self->weighted ? page->fields.floats[pgw_field_of(PGW_PART_WEIGHT)] : NULL;

    if (!self->pages)
        PGW_TRY(pgw_alloc(self->engine, &self->pages, self->count_max, sizeof *self->pages, what,
                          error));
    if (is_short_of_room(self, page))
        PGW_TRY(hand_on(self, error));

    struct pgw_queued_page *copy = &self->pages[self->count];

    copy->view = (pgw_page_view){
        .page = {PGW_KIND_SPARSE, page->shape.rows, page->shape.index,
                 .base_row = page->shape.base_row},
        .binning = binning,
        .stripes = &copy->block,
    };
    PGW_TRY(self->on_device ? keep_on_device(self, page, weights, recodings, copy, error)
                            : keep_on_host(page, weights, recodings, copy, error));
    return ++self->count < self->count_max ? PGW_OK : hand_on(self, error);
}
