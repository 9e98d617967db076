/*
 * Why GHist pages are by column: the engine's histogram kernel beside the two layouts that it was
 * chosen over, on one core, from the root down to a level of 64 summed nodes.
 */
#include <pagewood/pagewood.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    FEATURES = 96,
    SLOTS = 257, /* of a feature */
    WINDOW_ROWS = 1 << 18,
    ROWS = 8 * WINDOW_ROWS,
    NODES_MAX = 64,
    LEVEL_PERCENT = 40, /* of the rows are in the smaller children */
    REPEATS = 5,
};

typedef int64_t pair_vector __attribute__((vector_size(16), may_alias));

typedef struct bench {
    pgw_iter *iter;
    pgw_histogrammer *histogrammer;
    pgw_window window;
    uint32_t nodes;
    uint32_t *node_of_row;
    uint8_t *by_row;
    uint8_t *by_stripe;
    uint32_t *sorted_rows; /* of a window, by node */
    pgw_pair *sums;
} bench;

static uint64_t next_random(void)
{
    static uint64_t state = 1;

    state = state * UINT64_C(6364136223846793005) + 1;
    return state >> 32;
}

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Every value from 0 to 255 occurs, so each is its own bin. */
static pgw_status make_rows(bench *self, pgw_writer *writer, pgw_error *error)
{
    for (size_t row = 0; row < ROWS; row++) {
        float values[FEATURES];

        for (size_t feature = 0; feature < FEATURES; feature++) {
            uint8_t bin = (uint8_t)(next_random() >> 24);

            values[feature] = bin;
            self->by_row[row * FEATURES + feature] = bin;
            self->by_stripe[(feature / 8 * ROWS + row) * 8 + feature % 8] = bin;
        }
        PGW_TRY(pgw_writer_push(writer, &(pgw_batch){1, FEATURES, .values = values}, error));
    }
    return PGW_OK;
}

static void select_rows(void *context, uint32_t page, uint32_t *targets)
{
    const bench *self = context;
    const pgw_page *rows = self->window.pages[page];

    memcpy(targets, self->node_of_row + rows->base_row, rows->rows * sizeof *targets);
}

static void make_pairs(void *context, uint32_t page, const uint32_t *rows, uint32_t count,
                       pgw_pair *pairs)
{
    const bench *self = context;

    for (uint32_t i = 0; i < count; i++)
        pairs[i] = (pgw_pair){(int64_t)self->window.pages[page]->base_row + rows[i], 1};
}

static pgw_status sum_by_column(bench *self, pgw_error *error)
{
    pgw_pair *sums[NODES_MAX];
    pgw_histogram_job job = {0, FEATURES, NULL, self->nodes, sums, select_rows, make_pairs, self};

    for (size_t node = 0; node < self->nodes; node++)
        sums[node] = self->sums + node * FEATURES * SLOTS;
    for (;;) {
        PGW_TRY(pgw_iter_next_window(self->iter, pgw_histogrammer_rows(self->histogrammer),
                                     &self->window, error));
        if (self->window.count == 0)
            return PGW_OK;
        PGW_TRY(pgw_histogram_add(self->histogrammer, &self->window, &job, error));
    }
}

/* Afterwards ends[n] is where node n's rows end. */
static void sort_window(const bench *self, uint32_t base, uint32_t *ends)
{
    memset(ends, 0, (NODES_MAX + 2) * sizeof *ends);
    for (uint32_t row = base; row < base + WINDOW_ROWS; row++)
        ends[self->node_of_row[row] == PGW_NONE ? NODES_MAX + 1 : self->node_of_row[row] + 1]++;
    for (uint32_t node = 0; node < NODES_MAX; node++)
        ends[node + 1] += ends[node];
    for (uint32_t row = base; row < base + WINDOW_ROWS; row++)
        self->sorted_rows[ends[self->node_of_row[row] == PGW_NONE ? NODES_MAX
                                                                  : self->node_of_row[row]]++] =
            row;
}

/* Node by node, with prefetch, over rows that have `width` bins side by side. */
static inline __attribute__((always_inline)) void sum_rows(const bench *self, const uint8_t *bins,
                                                           size_t width)
{
    uint32_t ends[NODES_MAX + 2];

    for (uint32_t base = 0; base < ROWS; base += WINDOW_ROWS) {
        sort_window(self, base, ends);
        for (size_t first = 0; first < FEATURES; first += width) {
            const uint8_t *stripe = bins + first * ROWS;

            for (size_t node = 0, i = 0; node < self->nodes; node++) {
                pair_vector *sums = (pair_vector *)self->sums + (node * FEATURES + first) * SLOTS;

                for (size_t end = ends[node]; i < end; i++) {
                    size_t row = self->sorted_rows[i];

                    for (size_t byte = 0; byte < width; byte += 47)
                        __builtin_prefetch(stripe + self->sorted_rows[i + 16] * width + byte);
#pragma GCC unroll 96
                    for (size_t j = 0; j < width; j++)
                        sums[j * SLOTS + stripe[row * width + j]] += (pair_vector){(int64_t)row, 1};
                }
            }
        }
    }
}

static pgw_status sum_by_row(bench *self, pgw_error *error)
{
    (void)error;
    sum_rows(self, self->by_row, FEATURES);
    return PGW_OK;
}

static pgw_status sum_by_stripe(bench *self, pgw_error *error)
{
    (void)error;
    sum_rows(self, self->by_stripe, 8);
    return PGW_OK;
}

/* Prints the best time for a value. The layouts' sums must agree. */
static pgw_status time_level(bench *self, uint64_t rows, pgw_error *error)
{
    pgw_status (*const layouts[])(bench *, pgw_error *) = {sum_by_column, sum_by_row,
                                                           sum_by_stripe};
    size_t slots = (size_t)self->nodes * FEATURES * SLOTS;
    uint64_t digests[3] = {0};

    for (size_t layout = 0; layout < 3; layout++) {
        double best = 1e9;

        for (int repeat = 0; repeat < REPEATS; repeat++) {
            memset(self->sums, 0, slots * sizeof(pgw_pair));

            double start = seconds();

            PGW_TRY(layouts[layout](self, error));

            double taken = seconds() - start;

            best = taken < best ? taken : best;
        }
        for (size_t i = 0; i < slots; i++)
            digests[layout] =
                digests[layout] * 31 + (uint64_t)(self->sums[i].grad + self->sums[i].hess);
        if (digests[layout] != digests[0])
            return PGW_FAIL(error, PGW_ERR_DAMAGED, "the layouts' sums differ");
        printf(" %10.2f", best * 1e9 / (double)(rows * FEATURES));
    }
    putchar('\n');
    return PGW_OK;
}

static pgw_status time_levels(bench *self, pgw_error *error)
{
    printf("ns a value\n%5s %10s %10s %10s\n", "nodes", "by column", "by row", "by stripe");
    for (self->nodes = 1; self->nodes <= NODES_MAX; self->nodes *= 4) {
        uint64_t rows = 0;

        for (size_t row = 0; row < ROWS; row++) {
            bool summed = self->nodes == 1 || next_random() % 100 < LEVEL_PERCENT;

            self->node_of_row[row] = summed ? (uint32_t)(next_random() % self->nodes) : PGW_NONE;
            rows += summed;
        }
        printf("%5u", self->nodes);
        PGW_TRY(time_level(self, rows, error));
    }
    return PGW_OK;
}

/* What this takes lasts as long as the process. */
static pgw_status run(bench *self, pgw_error *error)
{
    pgw_engine *engine;
    pgw_writer *writer;
    pgw_dataset *dataset;

    PGW_TRY(pgw_engine_open(&(pgw_engine_options){.memory_bytes = UINT64_C(1) << 30, .threads = 1},
                            &engine, error));
    PGW_TRY(pgw_alloc(engine, &self->by_row, ROWS, FEATURES, "bins", error));
    PGW_TRY(pgw_alloc(engine, &self->by_stripe, ROWS, FEATURES, "bins", error));
    PGW_TRY(pgw_alloc(engine, &self->node_of_row, ROWS, sizeof(uint32_t), "nodes", error));
    PGW_TRY(
        pgw_alloc(engine, &self->sorted_rows, WINDOW_ROWS + 16, sizeof(uint32_t), "rows", error));
    PGW_TRY(pgw_alloc(engine, &self->sums, NODES_MAX * FEATURES * SLOTS, sizeof(pgw_pair),
                      "histograms", error));
    PGW_TRY(pgw_writer_open(engine, NULL, NULL, &writer, error));
    PGW_TRY(make_rows(self, writer, error));
    PGW_TRY(pgw_writer_finish(writer, &dataset, error));
    PGW_TRY(
        pgw_iter_open(dataset, &(pgw_iter_options){.kind = PGW_KIND_GHIST}, &self->iter, error));
    PGW_TRY(pgw_histogrammer_create(dataset, UINT64_MAX, &self->histogrammer, error));
    return time_levels(self, error);
}

int main(void)
{
    bench self = {0};
    pgw_error error;

    if (run(&self, &error) == PGW_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "layouts: %s\n", error.message);
    return EXIT_FAILURE;
}
