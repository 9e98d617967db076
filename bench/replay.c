/*
 * Builds a cache of the workload `tall` from a source that is replayed for each pass, so that no
 * file of its rows and no raw page is needed. A row depends only on its number.
 */
#include <pagewood/writer.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define COLUMNS 8
#define BATCH_ROWS 16384
#define LEVELS 65536 /* a normal value is one of this many quantiles, which 16 bits choose */

typedef struct source {
    uint64_t rows;
    uint64_t next_row;
    float normal[LEVELS];
    float sine[LEVELS]; /* of three times that */
    float values[BATCH_ROWS][COLUMNS];
    float labels[BATCH_ROWS];
} source;

static void fill_quantiles(source *tall)
{
    for (uint32_t level = 0; level < LEVELS; level++) {
        double share = (level + 0.5) / LEVELS, x = 0;

        for (int halving = 0; halving < 28; halving++)
            x += ldexp(erfc(-x / sqrt(2)) / 2 < share ? 4 : -4, -halving);
        tall->normal[level] = (float)x;
        tall->sine[level] = (float)sin(3 * x);
    }
}

/* SplitMix64's output at a place in its sequence. */
static uint64_t random_bits(uint64_t place)
{
    uint64_t bits = (place + 1) * UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* Returns the row's label. */
static float fill_row(const source *tall, uint64_t row, float x[COLUMNS])
{
    uint64_t bits[] = {random_bits(3 * row), random_bits(3 * row + 1)};
    float score = tall->normal[random_bits(3 * row + 2) % LEVELS];

    for (uint32_t j = 0; j < COLUMNS; j++) {
        x[j] = tall->normal[(bits[j / 4] >> 16 * (j % 4)) % LEVELS];
        score += x[j] * (4 / (4 + (float)j));
    }
    return (float)(score + x[0] * x[1] + tall->sine[(bits[0] >> 32) % LEVELS] > 0);
}

static pgw_status next_batch(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    source *tall = context;
    uint64_t left = tall->rows - tall->next_row;
    pgw_batch batch = {.rows = left < BATCH_ROWS ? left : BATCH_ROWS,
                       .features = COLUMNS,
                       .values = tall->values,
                       .labels = tall->labels};

    *more = left > 0;
    for (uint64_t i = 0; i < batch.rows; i++)
        tall->labels[i] = fill_row(tall, tall->next_row++, tall->values[i]);
    return *more ? pgw_writer_push(writer, &batch, error) : PGW_OK;
}

static pgw_status rewind_source(void *context, pgw_error *error)
{
    (void)error;
    ((source *)context)->next_row = 0;
    return PGW_OK;
}

int main(int argc, char **argv)
{
    static source tall;

    if (argc != 5) {
        fprintf(stderr, "usage: replay ROWS BUDGET_BYTES THREADS CACHE\n");
        return 2;
    }
    tall.rows = strtoull(argv[1], NULL, 10);
    fill_quantiles(&tall);

    pgw_engine_options options = {.memory_bytes = strtoull(argv[2], NULL, 10),
                                  .threads = (uint32_t)strtoul(argv[3], NULL, 10)};
    pgw_build_options build = {.no_raw = true};
    pgw_engine *engine;
    pgw_writer *writer = NULL;
    pgw_dataset *dataset = NULL;
    pgw_error error;
    pgw_status status = pgw_engine_open(&options, &engine, &error);

    if (status == PGW_OK)
        status = pgw_writer_open(engine, argv[4], &build, &writer, &error);
    if (status == PGW_OK)
        status = pgw_writer_pull(writer, next_batch, rewind_source, &tall, &error);
    if (status == PGW_OK)
        status = pgw_writer_finish(writer, &dataset, &error);
    pgw_writer_close(writer);
    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
    if (status != PGW_OK)
        fprintf(stderr, "replay: %s\n", error.message);
    return status == PGW_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
