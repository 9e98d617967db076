/*
 * Predicts from raw pages. A window of pages is cut into slices whose margins fit in memory; each
 * group of trees in turn is added to a slice, which the threads share in blocks of rows. A row's
 * sum is always taken in tree order, so none of these sizes can change a bit of it.
 *
 * Where there are no raw pages, each binned page is turned into one of representative values. A
 * GPU takes the threads' place in summing a slice, and reads Ellpack pages as they are.
 *
 * Of a view's slice the threads sum only the rows that it has. A GPU sums all, and the rest are
 * dropped.
 */
#include "predict/predict.h"

#include "predict/device.h"
#include "predict/matching.h"

#include <omp.h>
#include <sys/param.h>

#define SLICE_VALUES_MAX (UINT64_C(1) << 20)
#define DEVICE_SLICE_VALUES_MAX (UINT64_C(1) << 24)
#define BLOCK_KEY_BYTES (UINT64_C(1) << 20) /* keeps a block's keys in a core's own cache */
#define THREAD_STEPS (UINT64_C(1) << 26)    /* between calls for progress: a tenth of a second */

typedef struct predictor {
    const pgw_model *model;
    const pgw_predict_options *options;
    const pgw_info *data;
    pgw_forest forest;
    pgw_matching matching;
    pgw_kind kind; /* of the pages that are read */
    pgw_iter *iter;
    bool planned;
    bool on_device;
    pgw_device_predictor device;

    uint32_t threads;
    uint32_t block_rows;
    uint32_t slice_rows;
    uint32_t *keys; /* for a block on each thread; all zero between blocks */
    float *margins; /* of a slice */

    uint64_t done;                             /* rows that the caller has been given */
    uint32_t starts[PGW_WINDOW_PAGES_MAX + 1]; /* of the window's pages, among its rows */
    uint32_t *picked; /* those of a slice that the view has; NULL if the dataset has every row */
    uint8_t *marks;   /* of a slice that is on the device */
} predictor;

static bool has_kind(const pgw_info *data, pgw_kind kind)
{
    return pgw_bytes_now(data->disk_bytes, kind) || pgw_bytes_now(data->memory_bytes, kind);
}

/* Every dataset has one of these three. For a GPU, Ellpack pages are made if need be. */
static pgw_kind choose_kind(const pgw_info *data, bool on_device)
{
    if (has_kind(data, PGW_KIND_SPARSE))
        return PGW_KIND_SPARSE;
    return has_kind(data, PGW_KIND_GHIST) && !on_device ? PGW_KIND_GHIST : PGW_KIND_ELLPACK;
}

/* Values that are made from bins are not measured before; this allows for twice the mean page. */
static uint64_t page_bytes(const predictor *run)
{
    const pgw_info *data = run->data;
    uint64_t dense = (uint64_t)data->page_rows_max * data->features * sizeof(float);
    uint64_t csr = (data->entries / MAX(1, data->pages) + 1) * (sizeof(float) + sizeof(uint32_t));

    return pgw_bytes_now(data->page_bytes_max, run->kind) + pgw_base_margin_bytes(data) +
           (run->kind == PGW_KIND_SPARSE || run->on_device ? 0 : 2 * MIN(dense, csr));
}

uint64_t pgw_prediction_bytes(const pgw_model *model, const pgw_info *data)
{
    uint64_t words = UINT64_C(2) * pgw_schema_features(model->schema) + data->features;

    for (uint32_t feature = 0; feature < data->features; feature++)
        words += pgw_schema_categories(data->schema, feature);
    return page_bytes(&(predictor){.data = data, .kind = choose_kind(data, false)}) +
           words * sizeof(uint32_t) + (UINT64_C(1) << 19);
}

static uint64_t row_key_bytes(const predictor *run)
{
    return MAX(run->forest.slot_count, 1) * sizeof(uint32_t);
}

/* Lowers the slice's rows to what the threads soon finish, and gives them blocks of keys. */
static pgw_status plan_threads(predictor *run, uint64_t key_bytes, pgw_error *error)
{
    uint64_t key_rows = 1 + key_bytes / row_key_bytes(run);

    run->threads = (uint32_t)MAX(1, MIN(run->threads, key_rows));

    uint64_t block_rows = MIN(key_rows / run->threads, 1 + BLOCK_KEY_BYTES / row_key_bytes(run));
    uint64_t timely_rows = 1 + THREAD_STEPS / (run->forest.group_steps + 1);

    run->block_rows = (uint32_t)MIN(block_rows, PGW_BLOCK_ROWS_MAX);
    run->slice_rows = (uint32_t)MIN(run->slice_rows, timely_rows * run->threads);
    return pgw_alloc(run->data->engine, &run->keys, (uint64_t)run->threads * run->block_rows,
                     row_key_bytes(run), "prediction", error);
}

/*
 * Trees get up to half of what is left beside a page, on the host and on the device. On the host,
 * keys and margins get an eighth each.
 */
static pgw_status plan_memory(predictor *run, pgw_error *error)
{
    pgw_engine *engine = run->data->engine;
    uint64_t row_margin_bytes = run->model->outputs * sizeof(float);
    bool picks = run->data->rows < run->data->table_rows;
    uint64_t row_bytes = row_margin_bytes + (picks ? sizeof *run->picked + sizeof *run->marks : 0);
    uint64_t least = page_bytes(run) + run->forest.tree_bytes_max + row_key_bytes(run) +
                     row_margin_bytes + (UINT64_C(1) << 18);

    run->planned = true;
    PGW_TRY(pgw_require(engine, least, "prediction", error));

    uint64_t available = pgw_available(engine);
    uint64_t spare = available - MIN(least, available);
    uint64_t tree_bytes = (run->on_device ? MIN(spare, run->device.spare_bytes) : spare) / 2;
    uint64_t values_max = run->on_device ? DEVICE_SLICE_VALUES_MAX : SLICE_VALUES_MAX;
    uint64_t margin_rows = 1 + MIN(spare / 8, values_max * sizeof(float)) / row_bytes;

    PGW_TRY(pgw_forest_reserve(&run->forest, tree_bytes, error));
    PGW_TRY(pgw_forest_load(&run->forest, 0, error));
    run->slice_rows = (uint32_t)MIN(margin_rows, run->data->table_rows);
    PGW_TRY(run->on_device
                ? pgw_device_predictor_reserve(&run->device, &run->forest, &run->slice_rows, error)
                : plan_threads(run, spare / 8, error));
    if (picks)
        PGW_TRY(pgw_alloc(engine, &run->picked, run->slice_rows, sizeof *run->picked, "prediction",
                          error));
    if (picks && run->on_device)
        PGW_TRY(pgw_alloc(engine, &run->marks, run->slice_rows, 1, "prediction", error));
    return pgw_alloc(engine, &run->margins, run->slice_rows, row_margin_bytes, "prediction", error);
}

/* A run of a window's rows, and how many of them the dataset has. */
typedef struct slice {
    const pgw_window *window;
    uint32_t first;
    uint32_t rows;
    uint32_t count;
} slice;

/* The window's row that is number `at` of those. */
static uint32_t row_at(const predictor *run, const slice *part, uint32_t at)
{
    return run->picked ? run->picked[at] : part->first + at;
}

/* The place in the window of the page that holds one of its rows. */
static uint32_t find_page(const predictor *run, const pgw_window *window, uint32_t row)
{
    uint32_t first = 0;

    for (uint32_t count = window->count; count > 1; count -= count / 2)
        first += run->starts[first + count / 2] <= row ? count / 2 : 0;
    return first;
}

static pgw_status pick_rows(predictor *run, slice *part, pgw_error *error)
{
    uint32_t end = part->first + part->rows;

    part->count = 0;
    for (uint32_t row = part->first, at = find_page(run, part->window, row); row < end; at++) {
        const uint8_t *selected = part->window->pages[at]->selected;
        uint32_t count = MIN(end, run->starts[at + 1]) - row;

        if (selected)
            selected += row - run->starts[at];
        if (selected && run->on_device) {
            PGW_TRY(pgw_device_read(run->data->engine, run->device.stream, run->marks, selected,
                                    count, error));
            selected = run->marks;
        }
        for (uint32_t i = 0; i < count; i++, row++) {
            run->picked[part->count] = row;
            part->count += pgw_is_selected(selected, i);
        }
    }
    return PGW_OK;
}

typedef void row_visitor(const pgw_matching *, const pgw_sparse *, uint32_t row, uint32_t *keys);

static void visit_rows(const predictor *run, const slice *part, uint32_t start, uint32_t count,
                       uint32_t *keys, row_visitor *visit)
{
    uint32_t page = find_page(run, part->window, row_at(run, part, start));

    for (uint32_t at = start; at < start + count; at++, keys += run->forest.slot_count) {
        uint32_t row = row_at(run, part, at);

        while (row >= run->starts[page + 1])
            page++;
        visit(&run->matching, &part->window->pages[page]->sparse, row - run->starts[page], keys);
    }
}

static void add_group(const predictor *run, const slice *part)
{
    uint32_t rows = part->count;
    size_t block_keys = (size_t)run->block_rows * run->forest.slot_count;

#pragma omp parallel for num_threads(pgw_team(run->data->engine, run->threads)) schedule(guided)
    for (uint32_t start = 0; start < rows; start += run->block_rows) {
        uint32_t *keys = run->keys + (size_t)omp_get_thread_num() * block_keys;
        uint32_t count = MIN(run->block_rows, rows - start);

        visit_rows(run, part, start, count, keys, pgw_matching_fill);
        pgw_forest_add(&run->forest, keys, count,
                       run->margins + (size_t)start * run->model->outputs);
        visit_rows(run, part, start, count, keys, pgw_matching_clear);
    }
}

static void transform_margins(const predictor *run, uint32_t rows)
{
    const pgw_model *model = run->model;

#pragma omp parallel for num_threads(pgw_team(run->data->engine, run->threads))
    for (uint32_t row = 0; row < rows; row++)
        pgw_transform_row(model->objective->link, run->margins + (size_t)row * model->outputs,
                          model->outputs);
    if (pgw_prediction_width(model, false) < model->outputs)
        for (uint32_t row = 0; row < rows; row++)
            run->margins[row] = run->margins[(size_t)row * model->outputs];
}

static pgw_status fetch_sums(predictor *run, const slice *part, pgw_error *error)
{
    size_t outputs = run->model->outputs;

    PGW_TRY(pgw_device_predictor_end(&run->device, run->margins, error));
    for (uint32_t at = 0; run->picked && at < part->count; at++)
        memmove(run->margins + at * outputs,
                run->margins + (run->picked[at] - part->first) * outputs, outputs * sizeof(float));
    return PGW_OK;
}

static void start_sums(const predictor *run, const slice *part, float base)
{
    size_t outputs = run->model->outputs;
    uint32_t page = find_page(run, part->window, part->first);

    for (size_t i = 0; !run->data->base_margins && i < part->count * outputs; i++)
        run->margins[i] = base;
    for (uint32_t at = 0; run->data->base_margins && at < part->count; at++) {
        uint32_t row = row_at(run, part, at);

        while (row >= run->starts[page + 1])
            page++;
        memcpy(run->margins + at * outputs,
               part->window->pages[page]->base_margins + (row - run->starts[page]) * outputs,
               outputs * sizeof(float));
    }
}

static pgw_status sum_leaves(predictor *run, const slice *part, pgw_error *error)
{
    const pgw_model *model = run->model;
    float base = pgw_margin_of_score(model->objective, model->base_score);
    uint64_t position = 0;

    if (run->on_device)
        PGW_TRY(pgw_device_predictor_begin(&run->device, run->iter, part->window, part->first,
                                           part->rows, base, error));
    else
        start_sums(run, part, base);
    do {
        PGW_TRY(pgw_progress(run->data->engine, "predicting", run->done, run->data->rows, error));
        PGW_TRY(pgw_forest_load(&run->forest, position, error));
        if (run->on_device)
            PGW_TRY(pgw_device_predictor_add(&run->device, &run->forest, error));
        else
            add_group(run, part);
        position = run->forest.group_end;
    } while (position < model->tree_bytes);
    return run->on_device ? fetch_sums(run, part, error) : PGW_OK;
}

static pgw_status predict_slice(predictor *run, slice *part, pgw_error *error)
{
    part->count = part->rows;
    if (run->picked)
        PGW_TRY(pick_rows(run, part, error));
    if (part->count == 0)
        return PGW_OK;
    PGW_TRY(sum_leaves(run, part, error));
    if (!run->options->margins && run->model->objective->link != PGW_IDENTITY_LINK)
        transform_margins(run, part->count);
    run->done += part->count;
    return run->options->on_rows(run->options->context, run->done - part->count, part->count,
                                 run->margins, error);
}

static pgw_status predict_window(predictor *run, const pgw_window *window, pgw_error *error)
{
    for (uint32_t page = 0; page < window->count; page++)
        run->starts[page + 1] = run->starts[page] + window->pages[page]->rows;

    uint32_t end = run->starts[window->count];

    for (slice part = {.window = window}; part.first < end; part.first += part.rows) {
        part.rows = MIN(run->slice_rows, end - part.first);
        PGW_TRY(predict_slice(run, &part, error));
    }
    return PGW_OK;
}

PGW_DEFINE_AUTO(pgw_page_release)

static pgw_status predict_from_bins(predictor *run, pgw_error *error)
{
    for (;;) {
        const pgw_page *bins;
        PGW_AUTO(pgw_page_release) const pgw_page *values = NULL;

        PGW_TRY(pgw_iter_next(run->iter, &bins, error));
        if (!bins)
            return PGW_OK;
        PGW_TRY(pgw_pages_join(&bins, 1, PGW_KIND_SPARSE, &values, error));

        /* A joined page has no metadata of its own. */
        pgw_page whole = *values;

        whole.base_margins = bins->base_margins;
        PGW_TRY(predict_window(run, &(pgw_window){&(const pgw_page *){&whole}, 1}, error));
    }
}

static uint64_t window_rows(const predictor *run)
{
    /* Trees that are read again for every slice deserve full slices; else a page a thread does. */
    bool resident = run->forest.group_capacity == run->forest.bytes;

    if (run->on_device)
        return run->slice_rows;
    return MAX((uint64_t)run->threads * run->data->page_rows_max,
               resident ? MIN(run->slice_rows, 16384) : run->slice_rows);
}

static pgw_status predict_windows(predictor *run, pgw_error *error)
{
    for (;;) {
        pgw_window window;

        PGW_TRY(pgw_iter_next_window(run->iter, MIN(window_rows(run), UINT32_MAX), &window, error));
        if (window.count == 0)
            return PGW_OK;
        PGW_TRY(predict_window(run, &window, error));
    }
}

pgw_status pgw_refuse_lacking_margins(pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "the model was trained with base margins, and these rows have none: give them "
                    "its column or `base_margin`, or use `no_base_margin` to start from its base "
                    "score");
}

static pgw_status check_base_margins(const predictor *run, pgw_error *error)
{
    const pgw_model *model = run->model;
    const pgw_info *data = run->data;

    if (data->base_margins && data->base_margins != model->outputs)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "a row has %u base margins, but the model needs one for each of its %u outputs",
            data->base_margins, model->outputs);
    if (data->base_margins || run->options->no_base_margin)
        return PGW_OK;
    if (model->needs_base_margins)
        return pgw_refuse_lacking_margins(error);
    if (model->had_base_margins)
        pgw_report(data->engine, PGW_LEVEL_WARNING,
                   "the model was trained with base margins and these rows have none, so they "
                   "start from its base score");
    return PGW_OK;
}

static pgw_status predict_pages(predictor *run, pgw_dataset *dataset, pgw_error *error)
{
    pgw_stats stats;

    pgw_engine_stats(run->data->engine, &stats);
    run->threads = stats.threads;
    run->on_device = stats.device == PGW_DEVICE_CUDA;
    run->kind = choose_kind(run->data, run->on_device);

    bool raw = run->kind == PGW_KIND_SPARSE;

    PGW_TRY(check_base_margins(run, error));
    PGW_TRY(pgw_forest_open(&run->forest, run->model, error));
    PGW_TRY(pgw_matching_open(&run->matching, &run->forest, run->data, error));
    if (run->data->rows == 0) /* as one of several ranks may have */
        return PGW_OK;
    if (!raw) {
        PGW_TRY(pgw_matching_check_cuts(&run->matching, &run->forest, run->data, error));
        PGW_TRY(pgw_dataset_prepare(dataset, run->kind, NULL, error));
    }
    if (run->on_device)
        PGW_TRY(pgw_device_predictor_open(&run->device, run->data, run->kind, &run->forest,
                                          &run->matching, error));
    PGW_TRY(plan_memory(run, error));

    pgw_iter_options walk = {.kind = run->kind,
                             .base_margins = true,
                             .last_pass = true,
                             .stream = run->device.stream,
                             .on_device = run->on_device};

    PGW_TRY(pgw_iter_open(dataset, &walk, &run->iter, error));
    return raw || run->on_device ? predict_windows(run, error) : predict_from_bins(run, error);
}

pgw_status pgw_predict_sized(const pgw_model *model, pgw_dataset *dataset,
                             const pgw_predict_options *options, size_t size, pgw_error *error)
{
    pgw_predict_options whole;
    pgw_model guest = *model;
    predictor run = {.model = &guest, .options = &whole, .data = pgw_dataset_info(dataset)};
    pgw_status status;

    PGW_TRY(pgw_take_options(&whole, sizeof whole, options, size, error));
    if (!whole.on_rows)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "prediction needs on_rows to take its results");
    /* The model's own engine may have another budget, or belong to the parent of a fork. */
    guest.engine = run.data->engine;
    status = predict_pages(&run, dataset, error);
    pgw_iter_close(run.iter);
    pgw_device_predictor_close(&run.device);
    pgw_free(run.margins);
    pgw_free(run.picked);
    pgw_free(run.marks);
    pgw_free(run.keys);
    pgw_matching_close(&run.matching);
    pgw_forest_close(&run.forest);
    /* The steps before the plan cannot tell what it will ask for. */
    if (status == PGW_ERR_BUDGET && !run.planned) {
        uint64_t trees = run.forest.tree_bytes_max ? run.forest.tree_bytes_max : model->tree_bytes;

        PGW_TRY(pgw_require(guest.engine, pgw_prediction_bytes(model, run.data) + trees,
                            "prediction", error));
    }
    return status;
}
