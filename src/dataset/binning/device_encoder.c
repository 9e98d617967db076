#include "dataset/binning/device_encoder.h"

#include "device/packing.h"
#include "device/upload.h"
#include "pager/tier.h"
#include "pages/ellpack.h"

#define STAGED_FEATURES 1024

static const char what[] = "making an Ellpack page";

struct pgw_device_encoder {
    pgw_engine *engine;
    const pgw_binning *binning;
    pgw_packing packing;
    uint64_t batch_words; /* of measures, unless one page has more */
    pgw_ellpack_encoder lists;
    uint32_t *sizes;
    uint32_t *measures;
    pgw_stripe_plan *plans;

    uint32_t *device_measures;
    pgw_stripe_plan *device_plans;
    uint8_t *device_page;
    uint64_t device_page_bytes;
};

uint64_t pgw_device_encoder_bytes(uint32_t features, uint64_t cuts_bytes, uint64_t page_bytes,
                                  uint32_t rows)
{
    /* A dense feature has values in a good share of the rows. */
    uint64_t stripes =
        divide_up(MIN(features, 8 * page_bytes / MAX(rows, 1)), PGW_ELLPACK_COLUMNS) + 1;
    uint64_t encoded = page_bytes + stripes * sizeof(pgw_stripe_plan);

    return cuts_bytes + features * sizeof(pgw_packed_feature) +
           2 * stripes * sizeof(pgw_stripe_plan) + rows * sizeof(uint32_t) + encoded * 17 / 8 +
           128 * KIB;
}

static pgw_status put(const pgw_device_encoder *self, void *to, const void *from, uint64_t count,
                      uint64_t size, pgw_error *error)
{
    return pgw_device_write(self->engine, self->packing.stream, to, from, count * size, error);
}

static pgw_packed_feature describe_feature(const pgw_binning *binning, uint32_t feature)
{
    bool categorical = pgw_schema_is_categorical(binning->schema, feature);

    return (pgw_packed_feature){.first_edge = binning->cuts.offsets[feature],
                                .count = categorical
                                             ? pgw_schema_categories(binning->schema, feature)
                                             : pgw_bins_of(&binning->cuts, feature) - 1,
                                .categorical = categorical,
                                .dense = pgw_is_dense(binning, feature)};
}

static pgw_status put_binning(pgw_device_encoder *self, pgw_error *error)
{
    const pgw_binning *binning = self->binning;
    pgw_packing *packing = &self->packing;
    uint32_t features = binning->cuts.features;
    uint32_t bins = binning->cuts.offsets[features];
    pgw_packed_feature staged[STAGED_FEATURES];

    PGW_TRY(pgw_device_reserve(self->engine, &packing->features, features, sizeof *staged, what,
                               error));
    for (uint32_t first = 0; first < features; first += STAGED_FEATURES) {
        uint32_t count = MIN(features - first, STAGED_FEATURES);

        for (uint32_t i = 0; i < count; i++)
            staged[i] = describe_feature(binning, first + i);
        PGW_TRY(put(self, packing->features + first, staged, count, sizeof *staged, error));
    }
    PGW_TRY(pgw_upload(self->engine, packing->stream, &packing->edges, binning->cuts.values,
                       bins * sizeof(float), what, error));
    return pgw_upload(self->engine, packing->stream, &packing->dense_features,
                      binning->dense_features, binning->dense_count * sizeof(uint32_t), what,
                      error);
}

pgw_status pgw_device_encoder_open(pgw_engine *engine, const pgw_binning *binning,
                                   pgw_device_encoder **encoder, pgw_error *error)
{
    uint32_t stripes = pgw_ellpack_last(binning);

    PGW_TRY(pgw_alloc(engine, encoder, 1, sizeof **encoder, what, error));

    pgw_device_encoder *self = *encoder;

    self->engine = engine;
    self->binning = binning;
    self->packing = (pgw_packing){.feature_count = binning->cuts.features,
                                  .dense_count = binning->dense_count,
                                  .stream = pgw_tier_stream(engine->tier)};
    PGW_TRY(pgw_alloc(engine, &self->sizes, stripes + 1, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_alloc(engine, &self->plans, stripes, sizeof(pgw_stripe_plan), what, error));
    PGW_TRY(pgw_device_reserve(engine, &self->device_plans, stripes, sizeof(pgw_stripe_plan), what,
                               error));
    PGW_TRY(put_binning(self, error));

    uint64_t host_bytes = pgw_available(engine);
    uint64_t device_bytes = pgw_device_available(engine);

    self->batch_words = MIN(host_bytes, device_bytes) / 32 / sizeof(uint32_t);
    return PGW_OK;
}

/* Measures as many of the pages as fit a batch, and sets `*count` to that. */
static pgw_status measure(pgw_device_encoder *self, const pgw_page *const *pages, uint32_t *count,
                          pgw_error *error)
{
    const pgw_packing *packing = &self->packing;
    uint64_t words = pgw_measures_words(packing, pages[0]->rows);
    uint32_t taken = 1;

    while (taken < *count &&
           words + pgw_measures_words(packing, pages[taken]->rows) <= self->batch_words)
        words += pgw_measures_words(packing, pages[taken++]->rows);
    *count = taken;
    PGW_TRY(pgw_grow(self->engine, &self->measures, words, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_device_reserve(self->engine, &self->device_measures, words, sizeof(uint32_t), what,
                               error));
    PGW_TRY(pgw_device_zero(self->engine, packing->stream, self->device_measures,
                            words * sizeof(uint32_t), error));
    for (uint64_t i = 0, at = 0; i < taken; at += pgw_measures_words(packing, pages[i++]->rows))
        PGW_TRY(pgw_cuda_packing.measure(packing, pages[i], self->device_measures + at, error));
    return pgw_device_read(self->engine, packing->stream, self->measures, self->device_measures,
                           words * sizeof(uint32_t), error);
}

/* Returns the bytes of the stripes of columns. */
static uint64_t plan_columns(pgw_device_encoder *self, uint32_t rows,
                             const pgw_column_measures *measured)
{
    const pgw_binning *binning = self->binning;
    uint64_t offset = 0;

    for (uint32_t stripe = 0, rank = 0; rank < binning->dense_count; stripe++) {
        pgw_stripe_plan *plan = &self->plans[stripe];
        uint32_t count = MIN(binning->dense_count - rank, PGW_ELLPACK_COLUMNS);

        for (uint32_t slot = 0; slot < count; slot++, rank++)
            plan->columns[slot] = pgw_ellpack_choose_column(
                binning->dense_features[rank], measured[rank].bin_limit, measured[rank].missing);
        plan->header = pgw_ellpack_place_columns(plan->columns, count, rows);
        plan->offset = offset;
        self->sizes[stripe] = (uint32_t)pgw_ellpack_extents_of(&plan->header).size;
        offset += round_up(self->sizes[stripe], PGW_BLOCK_ALIGN);
    }
    return offset;
}

/* Replaces the rows' lengths with their places in the overflow. */
static void place_overflow(const pgw_ellpack_header *header, uint32_t *lengths)
{
    for (uint32_t row = 0, place = 0; row < header->rows; row++) {
        uint32_t excess = lengths[row] - MIN(lengths[row], header->row_stride);

        lengths[row] = place;
        place += excess;
    }
}

/* Growing waits for the device, so it leaves room for pages that are a little larger. */
static pgw_status clear_page(pgw_device_encoder *self, uint64_t size, pgw_error *error)
{
    PGW_TRY(pgw_check_page_bytes(size, error));
    if (size > self->device_page_bytes) {
        self->device_page_bytes = 0;
        PGW_TRY(
            pgw_device_reserve(self->engine, &self->device_page, size + size / 8, 1, what, error));
        self->device_page_bytes = size + size / 8;
    }
    return pgw_device_zero(self->engine, self->packing.stream, self->device_page, size, error);
}

/* `at` is where the page's measures are in the batch. */
static pgw_status pack(pgw_device_encoder *self, const pgw_page *page, uint64_t at,
                       pgw_encoded *result, pgw_error *error)
{
    const pgw_packing *packing = &self->packing;
    const pgw_list_measures *listed = (const pgw_list_measures *)(self->measures + at);
    uint32_t *lengths = pgw_measured_rows(packing, self->measures + at);
    uint32_t *overflow_starts = pgw_measured_rows(packing, self->device_measures + at);
    uint64_t lists_offset =
        plan_columns(self, page->rows, pgw_measured_columns(self->measures + at));
    uint32_t last = pgw_ellpack_last(self->binning);
    pgw_list_facts facts = {listed->feature_limit, listed->highest_bin, lengths};
    pgw_ellpack_header header;

    PGW_TRY(
        pgw_ellpack_choose_lists(&self->lists, self->engine, facts, page->rows, &header, error));
    self->sizes[last] = (uint32_t)pgw_ellpack_extents_of(&header).size;
    if (header.overflow_count) {
        place_overflow(&header, lengths);
        PGW_TRY(put(self, overflow_starts, lengths, page->rows, sizeof *lengths, error));
    }

    uint64_t size = lists_offset + round_up(self->sizes[last], PGW_BLOCK_ALIGN);

    PGW_TRY(clear_page(self, size, error));
    PGW_TRY(put(self, self->device_plans, self->plans, last, sizeof *self->plans, error));
    PGW_TRY(
        pgw_cuda_packing.pack_columns(packing, page, self->device_plans, self->device_page, error));
    *result = (pgw_encoded){self->device_page, self->sizes, size};
    return pgw_cuda_packing.pack_lists(packing, page, header, overflow_starts,
                                       self->device_page + lists_offset, error);
}

pgw_status pgw_device_encode(pgw_device_encoder *self, const pgw_window *window,
                             pgw_encoded_sink *sink, void *context, pgw_error *error)
{
    for (uint32_t first = 0, count; first < window->count; first += count) {
        const pgw_page *const *pages = window->pages + first;
        uint64_t at = 0;

        count = window->count - first;
        PGW_TRY(measure(self, pages, &count, error));
        for (uint32_t i = 0; i < count; i++) {
            pgw_encoded page;

            PGW_TRY(pack(self, pages[i], at, &page, error));
            PGW_TRY(sink(context, pages[i]->rows, page, error));
            at += pgw_measures_words(&self->packing, pages[i]->rows);
        }
    }
    return PGW_OK;
}

void pgw_device_encoder_close(pgw_device_encoder *self)
{
    if (!self)
        return;
    pgw_device_free(self->engine, self->packing.features);
    pgw_device_free(self->engine, self->packing.edges);
    pgw_device_free(self->engine, self->packing.dense_features);
    pgw_device_free(self->engine, self->device_measures);
    pgw_device_free(self->engine, self->device_plans);
    pgw_device_free(self->engine, self->device_page);
    pgw_ellpack_encoder_clear(&self->lists);
    pgw_free(self->sizes);
    pgw_free(self->measures);
    pgw_free(self->plans);
    pgw_free(self);
}
