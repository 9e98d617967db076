/* The public face of the device's partition and histogram: their memory, and their arguments. */
#include "dataset/table/dataset.h"
#include "device/training.h"
#include "device/upload.h"
#include "pager/tier.h"
#include "pages/ellpack.h"

struct pgw_device_kernels {
    pgw_dataset *dataset;
    uint32_t window_rows;
    pgw_device_binning binning;
    pgw_row_order order;
};

PGW_DEFINE_AUTO(pgw_device_kernels_close)

static const char what[] = "the histogram kernel";

uint64_t pgw_device_kernels_bytes(const pgw_dataset *dataset, uint32_t window_rows)
{
    return (2 * (uint64_t)pgw_dataset_info(dataset)->features + window_rows) * sizeof(uint32_t) +
           4 * KIB;
}

static pgw_status copy_words(pgw_engine *engine, const uint32_t **copy, const uint32_t *words,
                             uint64_t count, pgw_error *error)
{
    pgw_stream stream = pgw_tier_stream(engine->tier);

    PGW_TRY(pgw_upload(engine, stream, copy, words, count * sizeof *words, what, error));
    return pgw_stream_wait(engine, stream, error);
}

static pgw_status describe_binning(pgw_device_kernels *self, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(self->dataset);
    const pgw_binning *binning = pgw_binning_of(self->dataset);
    uint32_t features = binning->cuts.features;
    PGW_AUTO(pgw_free) uint32_t *ranks = NULL;

    self->binning.cuts.features = features;
    self->binning.listed_stripe = pgw_ellpack_last(binning);
    PGW_TRY(copy_words(engine, &self->binning.cuts.offsets, binning->cuts.offsets, features + 1,
                       error));
    PGW_TRY(pgw_alloc(engine, &ranks, features, sizeof *ranks, what, error));
    memset(ranks, 0xff, features * sizeof *ranks);
    for (uint32_t rank = 0; rank < binning->dense_count; rank++) {
        uint32_t feature = binning->dense_features[rank];

        ranks[feature] = rank;
        self->binning.dense_bins_max =
            MAX(self->binning.dense_bins_max, pgw_bins_of(&binning->cuts, feature));
    }
    return copy_words(engine, &self->binning.ranks, ranks, features, error);
}

pgw_status pgw_device_kernels_create(const pgw_dataset *dataset, uint32_t window_rows,
                                     pgw_device_kernels **kernels, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    PGW_AUTO(pgw_device_kernels_close) pgw_device_kernels *self = NULL;

    *kernels = NULL;
    PGW_TRY(pgw_require_device(engine, error));
    PGW_TRY(pgw_require_cuts(dataset, error));
    PGW_TRY(pgw_alloc(engine, &self, 1, sizeof *self, what, error));
    self->dataset = pgw_dataset_retain((pgw_dataset *)dataset);
    self->window_rows = window_rows;
    PGW_TRY(describe_binning(self, error));
    PGW_TRY(
        pgw_device_reserve(engine, &self->order.rows, window_rows, sizeof(uint32_t), what, error));
    *kernels = pgw_steal(&self);
    return PGW_OK;
}

void pgw_device_kernels_close(pgw_device_kernels *kernels)
{
    if (!kernels)
        return;

    pgw_engine *engine = pgw_dataset_engine(kernels->dataset);

    pgw_device_free(engine, kernels->binning.cuts.offsets);
    pgw_device_free(engine, kernels->binning.ranks);
    pgw_device_free(engine, kernels->order.rows);
    pgw_device_free(engine, kernels->order.starts);
    pgw_dataset_close(kernels->dataset);
    pgw_free(kernels);
}

static pgw_status check_window(const pgw_device_kernels *self, const pgw_device_window *window,
                               pgw_error *error)
{
    if (window->kind != PGW_KIND_ELLPACK ||
        pgw_binning_of(window->dataset) != pgw_binning_of(self->dataset))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the device's kernels take only Ellpack pages of their own dataset");
    return PGW_OK;
}

/* Times, for a trace, the kernels that are queued until the end of the enclosing block. */
#define TIME_KERNELS(window, name)                                                                 \
    PGW_CLEANUP(stop_timing) __attribute__((unused)) const timing timed = start_timing(window, name)

typedef struct timing {
    const pgw_device_window *window;
    pgw_timer *timer;
} timing;

static timing start_timing(const pgw_device_window *window, const char *name)
{
    pgw_engine *engine = pgw_dataset_engine(window->dataset);

    if (!engine->trace || pgw_is_inherited(engine))
        return (timing){0};
    return (timing){window,
                    pgw_timer_start(engine->tier, window->stream, (pgw_event){.name = name})};
}

static void stop_timing(const timing *self)
{
    if (self->timer)
        pgw_timer_stop(pgw_dataset_engine(self->window->dataset)->tier, self->window->stream,
                       self->timer);
}

pgw_status pgw_device_partition(pgw_device_kernels *kernels, const pgw_device_window *window,
                                const pgw_split *splits, pgw_device_nodes nodes, pgw_error *error)
{
    PGW_TRY(check_window(kernels, window, error));
    if (nodes.state >= PGW_STATES_MAX || !window->has_states[nodes.state] ||
        (nodes.node_bytes != 1 && nodes.node_bytes != 2 && nodes.node_bytes != 4))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "nodes are a row state of the window, of 1, 2 or 4 bytes each");

    TIME_KERNELS(window, "device partition");

    return pgw_cuda_training.partition(&kernels->binning, window, splits, nodes, error);
}

static pgw_status sum_stripes(pgw_device_kernels *self, const pgw_device_window *window,
                              const pgw_device_job *job, uint32_t first, uint32_t end,
                              pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(self->dataset);

    PGW_TRY(pgw_device_reserve(engine, &self->order.starts, 2 * (uint64_t)job->targets + 1,
                               sizeof(uint32_t), what, error));
    self->order.cursors = self->order.starts + job->targets + 1;
    PGW_TRY(pgw_device_zero(engine, window->stream, self->order.cursors,
                            job->targets * sizeof(uint32_t), error));
    if (window->has_excerpts) {
        PGW_TRY(pgw_cuda_training.fetch(window, job, first, end - first, error));
        /* The link falls idle here, so this is what the next copies wait for; see device_scan.c. */
        pgw_tier_end_use(engine->tier, window->stream);
    }
    PGW_TRY(pgw_cuda_training.sort(window, job, self->order, error));
    return pgw_cuda_training.sum_stripes(pgw_engine_device(engine), &self->binning, window, job,
                                         self->order, first, end - first, error);
}

pgw_status pgw_device_histogram_add_sized(pgw_device_kernels *kernels,
                                          const pgw_device_window *window,
                                          const pgw_device_job *given, size_t size,
                                          pgw_error *error)
{
    const pgw_binning *binning = pgw_binning_of(kernels->dataset);
    pgw_device_job job;

    PGW_TRY(pgw_take_options(&job, sizeof job, given, size, error));
    PGW_TRY(check_window(kernels, window, error));
    if (job.feature_begin > job.feature_end || job.feature_end > binning->cuts.features)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the dataset has no features %u to %u",
                        job.feature_begin, job.feature_end);
    if (window->rows > kernels->window_rows)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the window has more than the kernels' %u rows",
                        kernels->window_rows);
    if (window->count == 0 || job.targets == 0)
        return PGW_OK;

    uint32_t first = pgw_dense_rank(binning, job.feature_begin);
    uint32_t end = pgw_dense_rank(binning, job.feature_end);
    TIME_KERNELS(window, "device histograms");

    if (first < end)
        PGW_TRY(sum_stripes(kernels, window, &job, first / PGW_ELLPACK_COLUMNS,
                            (uint32_t)divide_up(end, PGW_ELLPACK_COLUMNS), error));
    if (end - first == job.feature_end - job.feature_begin)
        return PGW_OK;
    return pgw_cuda_training.sum_listed(&kernels->binning, window, &job, error);
}
