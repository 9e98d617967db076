/* Prediction's memory on the device, and the steps of a slice there. */
#include "predict/device.h"

#include <float.h>
#include <sys/param.h>

#define SLICE_ROWS_MAX (UINT64_C(1) << 18) /* about the threads that a large GPU runs at once */
#define SLICE_KEY_BYTES_MAX (UINT64_C(1) << 30)
#define SLICE_STEPS (UINT64_C(1) << 34) /* between calls for progress: a tenth of a second */

static const char what[] = "prediction";

/* How many keys a source looks up: one for each code of the data, or else for each bin. */
static uint32_t table_keys(const pgw_slot_source *source, const pgw_cuts *cuts)
{
    if (source->categorical)
        return source->code_keys ? source->codes : 0;
    if (!cuts || source->feature == PGW_NONE)
        return 0;
    return cuts->offsets[source->feature + 1] - cuts->offsets[source->feature];
}

/* Every threshold is an edge, so a bin goes where the least value in it does. */
static void fill_bin_keys(const pgw_cuts *cuts, uint32_t feature, uint32_t bins, uint32_t *keys)
{
    const float *edges = cuts->values + cuts->offsets[feature];

    for (uint32_t bin = 0; bin < bins; bin++)
        keys[bin] = pgw_order_key(bin ? edges[bin - 1] : -FLT_MAX);
}

/* The device's copy of a matching is one block: the sources, the slots, and each source's keys. */
static uint64_t matching_bytes(const pgw_device_predictor *self, const pgw_matching *matching)
{
    uint64_t words = self->data->features;

    for (uint32_t slot = 0; slot < matching->slot_count; slot++)
        words += table_keys(&matching->sources[slot], self->cuts);
    return matching->slot_count * sizeof(pgw_slot_source) + words * sizeof(uint32_t);
}

/* Lays that block out on the host, with the device's addresses. Bins are looked up as codes are. */
static void lay_out_matching(pgw_device_predictor *self, const pgw_matching *matching,
                             pgw_slot_source *sources)
{
    uint32_t *words = (uint32_t *)(sources + matching->slot_count);
    size_t used = self->data->features;

    self->matching.slot_count = matching->slot_count;
    self->matching.slots = (uint32_t *)(self->matching.sources + matching->slot_count);
    memcpy(words, matching->slots, used * sizeof *words);
    for (uint32_t slot = 0; slot < matching->slot_count; slot++) {
        const pgw_slot_source *source = &matching->sources[slot];
        uint32_t count = table_keys(source, self->cuts);

        sources[slot] = *source;
        if (count == 0)
            continue;
        if (source->categorical)
            memcpy(words + used, source->code_keys, count * sizeof *words);
        else
            fill_bin_keys(self->cuts, source->feature, count, words + used);
        sources[slot] = (pgw_slot_source){source->feature, true, count,
                                          .code_keys = self->matching.slots + used};
        used += count;
    }
}

/* The largest page, the iterator's description of a window, and room for sizes to be rounded. */
static uint64_t walking_bytes(const pgw_info *data, pgw_kind kind)
{
    uint64_t blocks = kind == PGW_KIND_SPARSE ? 1 : data->features / PGW_ELLPACK_COLUMNS + 2;

    return pgw_bytes_now(data->page_bytes_max, kind) + pgw_base_margin_bytes(data) +
           (UINT64_C(1) << 14) +
           MIN(data->pages, PGW_WINDOW_PAGES_MAX) *
               (sizeof(pgw_device_page) + blocks * sizeof(void *));
}

/* Keys and margins of a row. */
static uint64_t row_bytes(const pgw_forest *forest)
{
    return ((uint64_t)forest->slot_count + forest->model->outputs) * sizeof(uint32_t);
}

pgw_status pgw_device_predictor_open(pgw_device_predictor *self, const pgw_info *data,
                                     pgw_kind kind, const pgw_forest *forest,
                                     const pgw_matching *matching, pgw_error *error)
{
    PGW_AUTO(pgw_free) pgw_slot_source *block = NULL;

    *self = (pgw_device_predictor){.data = data,
                                   .cuts = kind == PGW_KIND_SPARSE ? NULL : data->cuts,
                                   .slice.outputs = forest->model->outputs,
                                   .group_start = UINT64_MAX};

    uint64_t bytes = matching_bytes(self, matching);
    uint64_t least = bytes + walking_bytes(data, kind) + forest->tree_bytes_max + row_bytes(forest);

    PGW_TRY(pgw_device_require(data->engine, least, what, error));

    uint64_t available = pgw_device_available(data->engine);

    self->spare_bytes = available - MIN(least, available);
    PGW_TRY(pgw_stream_open(data->engine, &self->stream, error));
    PGW_TRY(pgw_device_reserve(data->engine, &self->matching.sources, bytes, 1, what, error));
    PGW_TRY(pgw_alloc(data->engine, &block, bytes, 1, what, error));
    lay_out_matching(self, matching, block);
    return pgw_device_write(data->engine, self->stream, self->matching.sources, block, bytes,
                            error);
}

pgw_status pgw_device_predictor_reserve(pgw_device_predictor *self, const pgw_forest *forest,
                                        uint32_t *slice_rows, pgw_error *error)
{
    pgw_engine *engine = self->data->engine;
    uint64_t roomy_rows = 1 + MIN(self->spare_bytes / 4, SLICE_KEY_BYTES_MAX) / row_bytes(forest);
    uint64_t timely_rows = 1 + SLICE_STEPS / (forest->group_steps + 1);
    uint64_t rows = MIN(MIN(roomy_rows, timely_rows), MIN(SLICE_ROWS_MAX, *slice_rows));

    *slice_rows = (uint32_t)rows;
    PGW_TRY(pgw_device_reserve(engine, &self->group, forest->group_capacity, 1, what, error));
    PGW_TRY(pgw_device_reserve(engine, &self->slice.keys, rows * forest->slot_count,
                               sizeof(uint32_t), what, error));
    return pgw_device_reserve(engine, &self->slice.margins, rows * self->slice.outputs,
                              sizeof(float), what, error);
}

void pgw_device_predictor_close(pgw_device_predictor *self)
{
    if (!self->data)
        return;
    pgw_device_free(self->data->engine, self->slice.margins);
    pgw_device_free(self->data->engine, self->slice.keys);
    pgw_device_free(self->data->engine, self->group);
    pgw_device_free(self->data->engine, self->matching.sources);
    pgw_stream_close(self->data->engine, self->stream);
}

pgw_status pgw_device_predictor_begin(pgw_device_predictor *self, const pgw_iter *iter,
                                      const pgw_window *window, uint32_t first, uint32_t rows,
                                      float base, pgw_error *error)
{
    const pgw_page *page = window->pages[0];

    self->slice.first = first;
    self->slice.rows = rows;
    PGW_TRY(pgw_device_zero(self->data->engine, self->stream, self->slice.keys,
                            sizeof(uint32_t) * rows * self->matching.slot_count, error));
    return pgw_cuda_predict.begin(&self->slice, pgw_iter_device_window(iter),
                                  self->cuts ? page->device_block_count : 0, &self->matching, base,
                                  error);
}

pgw_status pgw_device_predictor_add(pgw_device_predictor *self, const pgw_forest *forest,
                                    pgw_error *error)
{
    if (self->group_start != forest->group_start)
        PGW_TRY(pgw_device_write(self->data->engine, self->stream, self->group, forest->group,
                                 forest->group_bytes, error));
    self->group_start = forest->group_start;
    return pgw_cuda_predict.add(&self->slice, self->group, forest->group_bytes, self->stream,
                                error);
}

pgw_status pgw_device_predictor_end(pgw_device_predictor *self, float *margins, pgw_error *error)
{
    return pgw_device_read(self->data->engine, self->stream, margins, self->slice.margins,
                           sizeof(float) * self->slice.rows * self->slice.outputs, error);
}
