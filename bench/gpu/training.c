/* One timed training. */
#include "bench.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct history {
    pgw_engine *engine;
    pgw_stats after_first;
    double seconds[ROUNDS_MAX];
    double passes[ROUNDS_MAX];
    double bytes_to_device[ROUNDS_MAX];
    double bytes_read[ROUNDS_MAX];
} history;

static void note_round(void *context, const pgw_round *round)
{
    history *self = context;

    if (round->index == 0)
        pgw_engine_stats(self->engine, &self->after_first);
    self->seconds[round->index] = round->seconds;
    self->passes[round->index] = round->passes;
    self->bytes_to_device[round->index] = (double)round->bytes_to_device;
    self->bytes_read[round->index] = (double)round->bytes_read;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

static double median_after_first(double *values, uint32_t rounds)
{
    qsort(values + 1, rounds - 1, sizeof *values, by_value);
    return (values[rounds / 2] + values[(rounds + 1) / 2]) / 2;
}

static double excerpted_each_round(const history *self, uint32_t rounds)
{
    pgw_stats now;

    pgw_engine_stats(self->engine, &now);
    return (double)(now.bytes_excerpted - self->after_first.bytes_excerpted) / (rounds - 1);
}

static double resident_share(const history *self)
{
    const pgw_kind kind = PGW_KIND_ELLPACK;
    pgw_stats now;

    pgw_engine_stats(self->engine, &now);

    uint64_t hits = now.device_hits[kind] - self->after_first.device_hits[kind];
    uint64_t fetches = now.device_fetches[kind] - self->after_first.device_fetches[kind];

    return hits ? (double)hits / (double)(hits + fetches) : 0;
}

/* FNV-1a */
static pgw_status hash_file(const char *path, uint64_t *hash, pgw_error *error)
{
    FILE *file = fopen(path, "rbe");

    if (!file)
        return PGW_FAIL(error, PGW_ERR_IO, "cannot open %s: %s", path, strerror(errno));
    *hash = UINT64_C(0xCBF29CE484222325);
    for (int byte; (byte = getc(file)) != EOF;)
        *hash = (*hash ^ (uint64_t)byte) * UINT64_C(0x100000001B3);
    fclose(file);
    return PGW_OK;
}

pgw_status time_training(pgw_dataset *dataset, const char *path, timing *result, pgw_error *error)
{
    history rounds = {.engine = pgw_dataset_info(dataset)->engine};
    pgw_train_options options;
    pgw_model *model;

    pgw_train_defaults(&options);
    options.objective = "binary:logistic";
    options.eta = 0.1;
    options.max_depth = result->depth;
    options.rounds = result->rounds;
    options.on_round = note_round;
    options.context = &rounds;
    PGW_TRY(pgw_train(dataset, &options, &model, error));

    pgw_status status = pgw_model_save(model, path, error);

    pgw_model_close(model);
    PGW_TRY(status);
    result->seconds = median_after_first(rounds.seconds, result->rounds);
    result->passes = median_after_first(rounds.passes, result->rounds);
    result->bytes_to_device = median_after_first(rounds.bytes_to_device, result->rounds);
    result->bytes_read = median_after_first(rounds.bytes_read, result->rounds);
    result->bytes_excerpted = excerpted_each_round(&rounds, result->rounds);
    result->resident_share = resident_share(&rounds);
    return hash_file(path, &result->hash, error);
}
