/* The rows of the benchmark: where each puts the bins, its targets, and what it prints. */
#include "bench.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#define DEPTH 6
#define ROW_STATE_BYTES 9 /* a label, a margin and a node */
#define HOST_WORKING_BYTES (64 * MIB)
#define SHARE_TOLERANCE 0.05 /* the spare working memory holds some bins too */
#define SLOW_ROUNDS 3
#define PLENTY 1.5

/* Seconds at FULL_ROWS, or 0 where there is no such figure. */
typedef struct targets {
    double must;
    double goal;
    double xgboost; /* 3.5-dev on an H100 */
} targets;

typedef struct placement {
    const char *name;
    const char *title;
    double device_share; /* of the bins, that its budget has room for */
    double host_share;   /* likewise; 0 for the default budget */
    targets tree;
    targets build;
} placement;

static const placement placements[PLACES] = {
    [ON_DEVICE] = {"device", "device", PLENTY, 0, {0.078, 0.040, 0.156}, {1.96, 1.96 / 3, 1.96}},
    [ON_BOTH] = {"half", "half device, half host", 0.5, 0, {0.52, 0.28, 0.606}, {0, 0, 0}},
    [ON_HOST] = {"host", "host", 0, 0, {1.05, 0.55, 1.21}, {6.44, 6.44 / 3, 6.44}},
    [CACHED] = {"disk", "disk, RAM plentiful", 0, 0, {1.05, 0.55, 10.6}, {0, 0, 0}},
    [STREAMED] =
        {"stream", "disk, a quarter each on host and device", 0.25, 0.25, {0, 0, 0}, {0, 0, 0}},
};

typedef struct table {
    const settings *settings;
    workload workload;
    char cache[PATH_MAX];
    char model[PATH_MAX];
    double disk_rate; /* 0 until there is a cache */
    timing earlier[PLACES + 2];
    uint32_t earlier_count;
    bool models_differ;
} table;

const char *place_name(place where)
{
    return placements[where].name;
}

static uint64_t bin_bytes(const table *self, double share)
{
    return (uint64_t)((double)(self->settings->rows * FEATURES) * share);
}

static targets scaled(const table *self, targets full)
{
    double scale = (double)self->settings->rows / FULL_ROWS;

    return (targets){full.must * scale, full.goal * scale, full.xgboost * scale};
}

static void print_header(const table *self)
{
    printf("%s; %" PRIu64 " rows x %d; pinned copies %.1f GB/s\n\n",
           pgw_engine_device(self->workload.engine)->name, self->settings->rows, FEATURES,
           self->workload.copy_rate / 1e9);
    puts("| bins | seconds | must | goal | XGBoost | result | device peak / budget, MiB "
         "| host peak / budget, MiB | passes | MiB copied | MiB excerpted | MiB read | on device | "
         "rounds "
         "| held-out loss | model |");
    puts("| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- | --- "
         "| --- | --- |");
    fflush(stdout);
}

static void print_seconds(double seconds)
{
    if (seconds > 0)
        printf(" %.3f", seconds);
    printf(" |");
}

static const char *verdict(double seconds, targets limits)
{
    if (limits.must == 0)
        return "";
    return seconds <= limits.goal ? "goal met" : seconds <= limits.must ? "met" : "missed";
}

/* Prints the cells that builds and trees both have. */
static void begin_row(const char *title, double seconds, targets limits, const char *result,
                      pgw_engine *engine)
{
    pgw_stats stats;

    pgw_engine_stats(engine, &stats);
    printf("| %s |", title);
    print_seconds(seconds);
    print_seconds(limits.must);
    print_seconds(limits.goal);
    print_seconds(limits.xgboost);
    printf(" %s | %" PRIu64 " / %" PRIu64 " | %" PRIu64 " / %" PRIu64 " |", result,
           stats.device_peak_bytes / MIB, stats.device_budget_bytes / MIB, stats.peak_bytes / MIB,
           stats.budget_bytes / MIB);
}

static void compare_models(table *self, const timing *tree)
{
    for (uint32_t i = 0; i < self->earlier_count; i++) {
        const timing *other = &self->earlier[i];

        if (other->depth == tree->depth && other->rounds == tree->rounds)
            self->models_differ |= other->hash != tree->hash;
    }
    self->earlier[self->earlier_count++] = *tree;
}

/* The disk's rate wanders, so the floor takes the better of the probe's and the training's own. */
static targets streaming_targets(table *self, const placement *row, const timing *tree)
{
    double streamed = DEPTH * (double)bin_bytes(self, 1 - row->device_share - row->host_share);
    double floor = streamed / fmax(self->disk_rate, tree->bytes_read / tree->seconds);

    return (targets){.must = 1.25 * floor, .goal = 1.05 * floor};
}

static pgw_status train_row(table *self, pgw_dataset *dataset, const placement *row, timing tree,
                            pgw_error *error)
{
    targets limits = scaled(self, row->tree);
    double loss;

    PGW_TRY(time_training(dataset, self->model, &tree, error));
    PGW_TRY(workload_score(&self->workload, self->model, &loss, error));
    compare_models(self, &tree);
    if (row == &placements[STREAMED])
        limits = streaming_targets(self, row, &tree);
    begin_row(row->title, tree.seconds, limits,
              tree.resident_share > row->device_share + SHARE_TOLERANCE
                  ? "void: too much on the device"
                  : verdict(tree.seconds, limits),
              pgw_dataset_info(dataset)->engine);
    printf(" %g | %.0f | %.0f | %.0f | %.1f%% | %u | %.5f | %016" PRIx64 " |\n", tree.passes,
           tree.bytes_to_device / MIB, tree.bytes_excerpted / MIB, tree.bytes_read / MIB,
           100 * tree.resident_share, tree.rounds, loss, tree.hash);
    fflush(stdout);
    return PGW_OK;
}

/* A deeper tree; and as few rounds as the slowest row has, for its model to be compared with. */
static pgw_status train_variants(table *self, pgw_dataset *dataset, pgw_error *error)
{
    const placement deep = {.title = "device, depth 8", PLENTY, .tree.xgboost = 0.209};
    const placement brief = {.title = "device, few rounds", PLENTY};
    uint32_t rounds = self->settings->rounds;

    PGW_TRY(train_row(self, dataset, &deep, (timing){.depth = 8, .rounds = rounds}, error));
    if (rounds <= SLOW_ROUNDS || !self->settings->chosen[STREAMED])
        return PGW_OK;
    return train_row(self, dataset, &brief, (timing){.depth = DEPTH, .rounds = SLOW_ROUNDS}, error);
}

static pgw_status train(table *self, pgw_dataset *dataset, place where, pgw_error *error)
{

    timing tree = {.depth = DEPTH, .rounds = self->settings->rounds};

    if (where == STREAMED)
        tree.rounds = tree.rounds < SLOW_ROUNDS ? tree.rounds : SLOW_ROUNDS;
    PGW_TRY(train_row(self, dataset, &placements[where], tree, error));
    return where == ON_DEVICE ? train_variants(self, dataset, error) : PGW_OK;
}

static pgw_status build_in_memory(table *self, pgw_engine *engine, const placement *row,
                                  pgw_dataset **dataset, pgw_error *error)
{
    targets limits = scaled(self, row->build);
    char title[64];
    double seconds;

    if (limits.must == 0)
        return workload_build(&self->workload, engine, NULL, dataset, NULL, error);
    PGW_TRY(workload_build(&self->workload, engine, NULL, dataset, &seconds, error));
    snprintf(title, sizeof title, "build to %s", row->name);
    begin_row(title, seconds, limits, verdict(seconds, limits), engine);
    puts(" | | | | | | | |");
    fflush(stdout);
    return PGW_OK;
}

static pgw_status open_engine(const table *self, const placement *row, pgw_engine **engine,
                              pgw_error *error)
{
    const settings *given = self->settings;
    pgw_engine_options options = {
        .memory_bytes =
            row->host_share > 0 ? bin_bytes(self, row->host_share) + HOST_WORKING_BYTES : 0,
        .scratch_dir = given->directory,
        .device = PGW_DEVICE_CUDA,
        .device_memory_bytes = bin_bytes(self, row->device_share) + given->rows * ROW_STATE_BYTES +
                               given->working_bytes,
    };

    return pgw_engine_open(&options, engine, error);
}

/* On an engine of its own, so that training starts with nothing in memory. */
static pgw_status build_on_disk(table *self, pgw_error *error)
{
    pgw_engine *engine;
    pgw_dataset *dataset = NULL;

    PGW_TRY(open_engine(self, &placements[ON_DEVICE], &engine, error));

    pgw_status status = workload_build(&self->workload, engine, self->cache, &dataset, NULL, error);

    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
    PGW_TRY(status);
    return measure_disk(self->cache, &self->disk_rate, error);
}

static pgw_status measure(table *self, place where, pgw_error *error)
{
    bool on_disk = where == CACHED || where == STREAMED;
    pgw_engine *engine;
    pgw_dataset *dataset = NULL;

    if (on_disk && self->disk_rate == 0)
        PGW_TRY(build_on_disk(self, error));
    PGW_TRY(open_engine(self, &placements[where], &engine, error));

    pgw_status status = on_disk
                            ? pgw_dataset_open(engine, self->cache, &dataset, error)
                            : build_in_memory(self, engine, &placements[where], &dataset, error);

    if (status == PGW_OK)
        status = train(self, dataset, where, error);
    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
    return status;
}

/* A row that fails leaves the others to be measured. */
static bool measure_all(table *self)
{
    bool whole = true;
    pgw_error error;

    print_header(self);
    for (place where = 0; where < PLACES; where++) {
        if (self->settings->chosen[where] && measure(self, where, &error) != PGW_OK) {
            fprintf(stderr, "bench-gpu: %s: %s\n", place_name(where), error.message);
            whole = false;
        }
    }
    if (self->disk_rate > 0)
        printf("\nDirect reads of the disk: %.2f GB/s\n", self->disk_rate / 1e9);
    if (self->models_differ)
        fprintf(stderr, "bench-gpu: models of the same depth and rounds differ\n");
    return whole && !self->models_differ;
}

bool print_table(const settings *given)
{
    table self = {.settings = given};
    pgw_error error;
    bool whole = false;

    snprintf(self.cache, sizeof self.cache, "%s/cache", given->directory);
    snprintf(self.model, sizeof self.model, "%s/model.json", given->directory);
    if (workload_open(&self.workload, given->rows, given->page_rows, &error) == PGW_OK)
        whole = measure_all(&self);
    else
        fprintf(stderr, "bench-gpu: %s\n", error.message);
    workload_close(&self.workload);
    return whole;
}
