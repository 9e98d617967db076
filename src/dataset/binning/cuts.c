#include "dataset/binning/cuts.h"

#include "dataset/binning/device_encoder.h"
#include "dataset/binning/device_sketch.h"
#include "dataset/binning/page_binner.h"

#include <float.h>
#include <math.h>
#include <pagewood/device.h>

pgw_status pgw_check_max_bin(uint32_t *max_bin, pgw_error *error)
{
    if (*max_bin == 1 || *max_bin > PGW_MAX_BIN_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "max_bin must be from 2 to %u", PGW_MAX_BIN_MAX);
    if (*max_bin == 0)
        *max_bin = PGW_MAX_BIN_DEFAULT;
    return PGW_OK;
}

static void set_cuts(pgw_bins *bins, pgw_cuts cuts)
{
    uint64_t hash = pgw_hash(cuts.offsets, (cuts.features + 1) * sizeof(uint32_t), 0);

    cuts.fingerprint = pgw_hash(cuts.values, cuts.offsets[cuts.features] * sizeof(float), hash);
    bins->binning.cuts = cuts;
}

typedef struct sketching {
    pgw_engine *engine;
    pgw_sketch *sketch;
    pgw_device_sketch *device; /* NULL for a feed on the host */
    uint32_t feature_begin;
    uint32_t feature_end;
    const pgw_window *window;
    pgw_transposed columns[PGW_WINDOW_PAGES_MAX];
} sketching;

static pgw_status transpose_page(void *context, uint64_t i, uint32_t thread, pgw_error *error)
{
    sketching *self = context;

    (void)thread;
    return pgw_transpose(self->engine, self->window->pages[i], self->feature_begin,
                         self->feature_end, &self->columns[i], error);
}

static pgw_status sketch_window(void *context, const pgw_window *window, pgw_error *error)
{
    sketching *self = context;

    self->window = window;
    PGW_TRY(pgw_parallel(self->engine, UINT32_MAX, window->count, transpose_page, self, error));
    return pgw_sketch_add(self->sketch, window, self->columns, error);
}

static pgw_status pass_on_host(sketching *self, const pgw_feed *feed, uint32_t pages_max,
                               pgw_error *error)
{
    pgw_status status = feed->walk(feed, true, pages_max, sketch_window, self, error);

    for (uint32_t i = 0; i < pages_max; i++)
        pgw_transposed_clear(&self->columns[i]);
    return status;
}

static pgw_status pass_on_device(sketching *self, const pgw_feed *feed, uint32_t pages_max,
                                 pgw_error *error)
{
    PGW_TRY(pgw_device_sketch_begin_pass(self->device, pgw_sketch_group_of(self->sketch), error));
    PGW_TRY(feed->walk(feed, true, pages_max, pgw_device_sketch_add, self->device, error));
    return pgw_device_sketch_end_pass(self->device, error);
}

static pgw_status run_sketch(sketching *self, const pgw_feed *feed, uint32_t pages_max,
                             pgw_error *error)
{
    for (;;) {
        PGW_TRY(
            pgw_sketch_next_pass(self->sketch, &self->feature_begin, &self->feature_end, error));
        if (self->feature_begin == self->feature_end)
            return PGW_OK;
        PGW_TRY((self->device ? pass_on_device : pass_on_host)(self, feed, pages_max, error));
    }
}

static pgw_sketch_input sketch_input(const pgw_info *info, const pgw_feed *feed, uint32_t max_bin)
{
    /* One page of a window: as read, and by column. */
    uint64_t reading_bytes =
        feed->loading_bytes + feed->page_bytes * 9 / 8 + info->features * sizeof(uint32_t);

    return (pgw_sketch_input){.schema = info->schema,
                              .entries = info->all_feature_entries,
                              .max_bin = max_bin,
                              .weighted = info->has_weights,
                              .weight_max = info->weight_max,
                              .reading_bytes = feed->on_device
                                                   ? feed->host_bytes + PGW_DEVICE_SKETCH_HOST_BYTES
                                                   : reading_bytes,
                              .queue_bytes = pgw_pager_queue_bytes(info->engine)};
}

static pgw_status sketch_cuts(pgw_dataset *dataset, const pgw_feed *feed, pgw_sketch_input input,
                              pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    uint64_t least = pgw_sketch_least_bytes(&input);
    uint64_t pages = pgw_dataset_table(dataset)->pages;
    sketching self = {.engine = engine};
    PGW_TRACE_SCOPE(engine, "make cuts", -1);
    PGW_AUTO(pgw_bins_release) pgw_bins *bins = NULL;
    uint32_t pages_max;

    PGW_TRY(pgw_bins_create(engine, input.schema, &bins, error));
    PGW_TRY(pgw_require(engine, least + input.reading_bytes, "the sketch", error));
    if (feed->on_device) {
        pages_max = pgw_device_pages_at_once(engine, pages, feed->loading_bytes,
                                             pgw_sketch_column_bytes(&input));
        input.reading_bytes = feed->host_bytes;
        PGW_TRY(pgw_device_sketch_open(engine, &input, pages_max * feed->loading_bytes,
                                       &self.device, error));
    } else {
        pages_max = pgw_pages_at_once(engine, pages, input.reading_bytes,
                                      least + pgw_sketch_cuts_bytes(&input));
        input.reading_bytes *= pages_max;
    }

    pgw_status status = pgw_sketch_create(engine, &input, &self.sketch, error);

    if (status == PGW_OK)
        status = run_sketch(&self, feed, pages_max, error);
    if (status == PGW_OK) {
        set_cuts(bins, pgw_sketch_take_cuts(self.sketch));
        pgw_dataset_put_bins(dataset, bins);
    }
    pgw_device_sketch_close(self.device);
    pgw_sketch_close(self.sketch);
    return status;
}

pgw_status pgw_borrow_cuts(pgw_engine *engine, const pgw_schema *schema, pgw_bins *owner,
                           pgw_bins **bins, pgw_error *error)
{
    PGW_TRY(pgw_bins_create(engine, schema, bins, error));
    owner->references++;
    (*bins)->cuts_owner = owner;
    (*bins)->binning.cuts = owner->binning.cuts;
    return PGW_OK;
}

pgw_status pgw_copy_cuts(pgw_engine *engine, const pgw_cuts *given, pgw_cuts *copy,
                         pgw_error *error)
{
    bool sound = given->offsets && given->values && given->features > 0 &&
                 given->features <= PGW_FEATURES_MAX && given->offsets[0] == 0 &&
                 given->max_bin <= PGW_MAX_BIN_MAX;

    for (uint32_t feature = 0; sound && feature < given->features; feature++)
        sound = given->offsets[feature] < given->offsets[feature + 1] &&
                given->offsets[feature + 1] <= UINT32_MAX - PGW_FEATURES_MAX;
    if (!sound)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the cuts need features, values, and offsets that rise from 0");

    *copy = (pgw_cuts){.features = given->features, .max_bin = MAX(given->max_bin, 2)};
    PGW_TRY(pgw_copy_array(engine, &copy->offsets, given->offsets, given->features + 1,
                           sizeof(uint32_t), "the cuts", error));
    return pgw_copy_array(engine, &copy->values, given->values, given->offsets[given->features],
                          sizeof(float), "the cuts", error);
}

static pgw_status adopt_numeric(pgw_cuts *cuts, uint32_t feature, pgw_error *error)
{
    float *edges = (float *)cuts->values + cuts->offsets[feature];
    uint32_t bins = pgw_bins_of(cuts, feature);

    if (bins > PGW_MAX_BIN_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the cuts give feature %u more than %u bins",
                        feature, PGW_MAX_BIN_MAX);
    for (uint32_t bin = 0; bin + 1 < bins; bin++) {
        /* No value lies below -FLT_MAX, so the first bin would have nothing to stand for it. */
        if (!isfinite(edges[bin]) || edges[bin] <= (bin ? edges[bin - 1] : -FLT_MAX))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "the cuts of feature %u are not finite and rising", feature);
        edges[bin] += 0.0F; /* -0 becomes 0 */
    }
    cuts->max_bin = MAX(cuts->max_bin, bins);
    return PGW_OK;
}

static pgw_status adopt_categorical(pgw_cuts *cuts, pgw_dictionary *dictionary, pgw_error *error)
{
    float *edges = (float *)cuts->values + cuts->offsets[dictionary->feature];
    uint32_t bins = pgw_bins_of(cuts, dictionary->feature);

    if (dictionary->count > bins || bins > PGW_CATEGORIES_MAX ||
        (dictionary->names.count && dictionary->count != bins))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "feature %u has %u categories, but the cuts give it %u bins",
                        dictionary->feature, dictionary->count, bins);
    dictionary->count = bins;
    for (uint32_t code = 1; code < bins; code++)
        edges[code - 1] = (float)code;
    return PGW_OK;
}

pgw_status pgw_adopt_cuts(pgw_engine *engine, pgw_schema *schema, pgw_cuts *cuts, pgw_bins **bins,
                          pgw_error *error)
{
    if (cuts->features != schema->features)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has %u features, but the cuts have %u",
                        schema->features, cuts->features);
    for (uint32_t feature = 0; feature < cuts->features; feature++) {
        pgw_dictionary *dictionary = pgw_schema_dictionary(schema, feature);

        PGW_TRY(dictionary ? adopt_categorical(cuts, dictionary, error)
                           : adopt_numeric(cuts, feature, error));
        ((float *)cuts->values)[cuts->offsets[feature + 1] - 1] = INFINITY;
    }
    PGW_TRY(pgw_bins_create(engine, schema, bins, error));
    set_cuts(*bins, *cuts);
    *cuts = (pgw_cuts){0};
    return PGW_OK;
}

static uint32_t widened_bins(const pgw_schema *schema, const pgw_cuts *old, uint32_t feature)
{
    return MAX(pgw_bins_of(old, feature), pgw_schema_categories(schema, feature));
}

static pgw_status copy_plan(pgw_engine *engine, const pgw_binning *from, pgw_binning *into,
                            pgw_error *error)
{
    into->stripes = from->stripes;
    into->dense_count = from->dense_count;
    PGW_TRY(pgw_copy_array(engine, &into->stripe_starts, from->stripe_starts, from->stripes + 1,
                           sizeof(uint32_t), "the page index", error));
    return pgw_copy_array(engine, &into->dense_features, from->dense_features, from->dense_count,
                          sizeof(uint32_t), "the page index", error);
}

pgw_status pgw_widen_cuts(pgw_engine *engine, const pgw_schema *schema, const pgw_binning *old,
                          pgw_bins **bins, pgw_error *error)
{
    const pgw_cuts *from = &old->cuts;
    uint64_t total = 0;

    for (uint32_t feature = 0; feature < from->features; feature++)
        total += widened_bins(schema, from, feature);
    if (total > UINT32_MAX - PGW_FEATURES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the new categories would make too many bins");
    PGW_TRY(pgw_bins_create(engine, schema, bins, error));

    pgw_cuts *cuts = &(*bins)->binning.cuts;

    *cuts = (pgw_cuts){.features = from->features, .max_bin = from->max_bin};
    PGW_TRY(
        pgw_alloc(engine, &cuts->offsets, from->features + 1, sizeof(uint32_t), "the cuts", error));
    PGW_TRY(pgw_alloc(engine, &cuts->values, total, sizeof(float), "the cuts", error));
    for (uint32_t feature = 0; feature < from->features; feature++) {
        uint32_t had = pgw_bins_of(from, feature);
        uint32_t has = widened_bins(schema, from, feature);
        float *edges = (float *)cuts->values + cuts->offsets[feature];

        memcpy(edges, from->values + from->offsets[feature], had * sizeof(float));
        for (uint32_t code = had; code < has; code++)
            edges[code - 1] = (float)code;
        edges[has - 1] = INFINITY;
        ((uint32_t *)cuts->offsets)[feature + 1] = cuts->offsets[feature] + has;
    }
    set_cuts(*bins, *cuts);
    return copy_plan(engine, old, &(*bins)->binning, error);
}

pgw_status pgw_plan_pages(pgw_dataset *dataset, const pgw_table *table, pgw_error *error)
{
    return pgw_binning_plan(pgw_dataset_engine(dataset), &pgw_dataset_bins(dataset)->binning,
                            table->entries, table->base_rows[table->pages], table->pages, error);
}

pgw_status pgw_make_cuts(pgw_dataset *dataset, const pgw_feed *feed, uint32_t max_bin,
                         pgw_error *error)
{
    PGW_TRY(
        sketch_cuts(dataset, feed, sketch_input(pgw_dataset_info(dataset), feed, max_bin), error));
    return pgw_plan_pages(dataset, pgw_dataset_table(dataset), error);
}

/* The memory for binning one raw page, whatever the cuts turn out to be. */
static uint64_t binning_bytes(const pgw_feed *feed, const pgw_sketch_input *input)
{
    /* At worst two bytes for every four of a raw page, and an entry in a directory. */
    uint64_t encoded = feed->page_bytes / 2 +
                       sizeof(pgw_coded) * MIN(input->schema->features, feed->page_bytes / 8);

    return input->reading_bytes + encoded * 9 / 4 + UINT64_C(8) * feed->rows_max + 256 * KIB;
}

/* Before the first pass, so that one refusal names enough for the sketch and for the binning. */
static pgw_status require_device(pgw_engine *engine, const pgw_feed *feed,
                                 const pgw_sketch_input *input, pgw_error *error)
{
    uint64_t sketch_bytes = pgw_sketch_column_bytes(input);
    uint64_t encoder_bytes = pgw_device_encoder_bytes(
        input->schema->features, pgw_sketch_cuts_bytes(input), feed->page_bytes, feed->rows_max);

    return pgw_device_require(engine, feed->loading_bytes + MAX(sketch_bytes, encoder_bytes),
                              "binning this table", error);
}

pgw_status pgw_bin_feed(const pgw_change *change, pgw_dataset *dataset, const pgw_feed *feed,
                        uint32_t max_bin, pgw_kind kind, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    pgw_sketch_input input = sketch_input(pgw_dataset_info(dataset), feed, max_bin);
    uint64_t sure_bytes = engine->options.memory_bytes - pgw_available(engine) +
                          binning_bytes(feed, &input) * (kind == PGW_KIND_GHIST ? 1 : 2) + MIB;
    pgw_status status = PGW_OK;

    if (!pgw_dataset_bins(dataset)) {
        if (feed->on_device)
            PGW_TRY(require_device(engine, feed, &input, error));
        sure_bytes += pgw_sketch_least_bytes(&input) + pgw_sketch_cuts_bytes(&input);
        status = sketch_cuts(dataset, feed, input, error);
    }
    if (status == PGW_OK)
        status = pgw_plan_pages(dataset, pgw_dataset_table(dataset), error);
    if (status == PGW_OK) {
        status = pgw_make_pages(change, dataset, feed, kind, 0, error);
        if (change->directory.in_memory)
            return status;
    }

    /* A step says only what it lacks itself, and the caller should not read the source for each. */
    if (status == PGW_ERR_BUDGET && sure_bytes > engine->options.memory_bytes)
        return pgw_budget_refuse_total(engine, sure_bytes, "binning this table", error);
    return status;
}
