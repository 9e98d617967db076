/*
 * Predicts from raw pages. A window of pages is cut into slices whose margins fit in memory; each
 * group of trees in turn is added to a slice, which the threads share in blocks of rows. A row's
 * sum is always taken in tree order, so none of these sizes can change a bit of it.
 *
 * Where there are no raw pages, each binned page is turned into one of representative values. A
 * GPU takes the threads' place in summing a slice, and reads Ellpack pages as they are.
 */
#include "predict.h"

#include "arithmetic.h"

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
    bool on_device;
    pgw_offload offload;

    uint32_t threads;
    uint32_t block_rows;
    uint32_t slice_rows;
    uint32_t *keys; /* for a block on each thread; all zero between blocks */
    float *margins; /* of a slice */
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
    uint64_t csr = (data->entries / data->pages + 1) * (sizeof(float) + sizeof(uint32_t));

    return pgw_bytes_now(data->page_bytes_max, run->kind) +
           (run->kind == PGW_KIND_SPARSE || run->on_device ? 0 : 2 * MIN(dense, csr));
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
    uint64_t least = page_bytes(run) + run->forest.tree_bytes_max + row_key_bytes(run) +
                     row_margin_bytes + (UINT64_C(1) << 18);

    PGW_TRY(pgw_require(engine, least, "prediction", error));

    uint64_t available = pgw_available(engine);
    uint64_t spare = available - MIN(least, available);
    uint64_t tree_bytes = (run->on_device ? MIN(spare, run->offload.spare_bytes) : spare) / 2;
    uint64_t values_max = run->on_device ? DEVICE_SLICE_VALUES_MAX : SLICE_VALUES_MAX;
    uint64_t margin_rows = 1 + MIN(spare / 8, values_max * sizeof(float)) / row_margin_bytes;

    PGW_TRY(pgw_forest_reserve(&run->forest, tree_bytes, error));
    PGW_TRY(pgw_forest_load(&run->forest, 0, error));
    run->slice_rows = (uint32_t)MIN(margin_rows, run->data->rows);
    PGW_TRY(run->on_device
                ? pgw_offload_reserve(&run->offload, &run->forest, &run->slice_rows, error)
                : plan_threads(run, spare / 8, error));
    return pgw_alloc(engine, &run->margins, run->slice_rows, row_margin_bytes, "prediction", error);
}

/* The place in the window of the page that holds a row of the dataset. */
static uint32_t find_page(const pgw_window *window, uint64_t row)
{
    uint32_t first = 0;

    for (uint32_t count = window->count; count > 1; count -= count / 2)
        first += window->pages[first + count / 2]->base_row <= row ? count / 2 : 0;
    return first;
}

typedef void row_visitor(const pgw_matching *, const pgw_sparse *, uint32_t row, uint32_t *keys);

static void visit_rows(const predictor *run, const pgw_window *window, uint64_t first,
                       uint32_t rows, uint32_t *keys, row_visitor *visit)
{
    const pgw_page *const *page = &window->pages[find_page(window, first)];

    for (uint64_t row = first; row < first + rows; row++, keys += run->forest.slot_count) {
        while (row - (*page)->base_row >= (*page)->rows)
            page++;
        visit(&run->matching, &(*page)->sparse, (uint32_t)(row - (*page)->base_row), keys);
    }
}

static void add_group(const predictor *run, const pgw_window *window, uint64_t first, uint32_t rows)
{
    size_t block_keys = (size_t)run->block_rows * run->forest.slot_count;

#pragma omp parallel for num_threads(pgw_team(run->data->engine, run->threads)) schedule(guided)
    for (uint32_t start = 0; start < rows; start += run->block_rows) {
        uint32_t *keys = run->keys + (size_t)omp_get_thread_num() * block_keys;
        uint32_t count = MIN(run->block_rows, rows - start);

        visit_rows(run, window, first + start, count, keys, pgw_matching_fill);
        pgw_forest_add(&run->forest, keys, count,
                       run->margins + (size_t)start * run->model->outputs);
        visit_rows(run, window, first + start, count, keys, pgw_matching_clear);
    }
}

static void softmax(float *values, uint32_t count)
{
    float largest = values[0];
    double sum = 0;

    for (uint32_t i = 1; i < count; i++)
        largest = MAX(largest, values[i]);
    for (uint32_t i = 0; i < count; i++) {
        values[i] = pgw_exp(values[i] - largest);
        sum += values[i];
    }
    for (uint32_t i = 0; i < count; i++)
        values[i] /= (float)sum;
}

static void make_probabilities(const predictor *run, uint32_t rows)
{
    const pgw_model *model = run->model;

#pragma omp parallel for num_threads(pgw_team(run->data->engine, run->threads))
    for (uint32_t row = 0; row < rows; row++) {
        if (model->objective == PGW_SOFTPROB)
            softmax(run->margins + (size_t)row * model->outputs, model->outputs);
        else
            run->margins[row] = pgw_sigmoid(run->margins[row]);
    }
}

static pgw_status sum_leaves(predictor *run, const pgw_window *window, uint64_t first,
                             uint32_t rows, pgw_error *error)
{
    const pgw_model *model = run->model;
    float base =
        model->objective == PGW_LOGISTIC ? pgw_logit(model->base_score) : model->base_score;
    uint64_t position = 0;

    if (run->on_device)
        PGW_TRY(pgw_offload_begin(&run->offload, run->iter, window, first, rows, base, error));
    else
        for (size_t i = 0; i < (size_t)rows * model->outputs; i++)
            run->margins[i] = base;
    do {
        PGW_TRY(pgw_progress(run->data->engine, "predicting", first, run->data->rows, error));
        PGW_TRY(pgw_forest_load(&run->forest, position, error));
        if (run->on_device)
            PGW_TRY(pgw_offload_add(&run->offload, &run->forest, error));
        else
            add_group(run, window, first, rows);
        position = run->forest.group_end;
    } while (position < model->tree_bytes);
    return run->on_device ? pgw_offload_end(&run->offload, run->margins, error) : PGW_OK;
}

static pgw_status predict_slice(predictor *run, const pgw_window *window, uint64_t first,
                                uint32_t rows, pgw_error *error)
{
    PGW_TRY(sum_leaves(run, window, first, rows, error));
    if (!run->options->margins && run->model->objective != PGW_SQUARED_ERROR)
        make_probabilities(run, rows);
    return run->options->on_rows(run->options->context, first, rows, run->margins, error);
}

static pgw_status predict_window(predictor *run, const pgw_window *window, pgw_error *error)
{
    const pgw_page *last = window->pages[window->count - 1];
    uint64_t end = last->base_row + last->rows;

    for (uint64_t first = window->pages[0]->base_row; first < end; first += run->slice_rows)
        PGW_TRY(
            predict_slice(run, window, first, (uint32_t)MIN(run->slice_rows, end - first), error));
    return PGW_OK;
}

static pgw_status predict_from_bins(predictor *run, pgw_error *error)
{
    for (;;) {
        const pgw_page *bins;
        const pgw_page *values;

        PGW_TRY(pgw_iter_next(run->iter, &bins, error));
        if (!bins)
            return PGW_OK;
        PGW_TRY(pgw_pages_join(&bins, 1, PGW_KIND_SPARSE, &values, error));

        pgw_status status = predict_window(run, &(pgw_window){&values, 1}, error);

        pgw_page_release(values);
        PGW_TRY(status);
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

        PGW_TRY(pgw_iter_next_window(run->iter, window_rows(run), &window, error));
        if (window.count == 0)
            return PGW_OK;
        PGW_TRY(predict_window(run, &window, error));
    }
}

static pgw_status predict_pages(predictor *run, pgw_dataset *dataset, pgw_error *error)
{
    pgw_stats stats;

    pgw_engine_stats(run->data->engine, &stats);
    run->threads = stats.threads;
    run->on_device = stats.device == PGW_DEVICE_CUDA;
    run->kind = choose_kind(run->data, run->on_device);

    bool raw = run->kind == PGW_KIND_SPARSE;

    PGW_TRY(pgw_forest_open(&run->forest, run->model, error));
    PGW_TRY(pgw_matching_open(&run->matching, &run->forest, run->data, error));
    if (!raw) {
        PGW_TRY(pgw_matching_check_cuts(&run->matching, &run->forest, run->data, error));
        PGW_TRY(pgw_dataset_prepare(dataset, run->kind, NULL, error));
    }
    if (run->on_device)
        PGW_TRY(pgw_offload_open(&run->offload, run->data, run->kind, &run->forest, &run->matching,
                                 error));
    PGW_TRY(plan_memory(run, error));

    pgw_iter_options walk = {.kind = run->kind,
                             .last_pass = true,
                             .stream = run->offload.stream,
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
    pgw_offload_close(&run.offload);
    pgw_free(run.margins);
    pgw_free(run.keys);
    pgw_matching_close(&run.matching);
    pgw_forest_close(&run.forest);
    return status;
}
