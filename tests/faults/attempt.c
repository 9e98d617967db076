#include "attempt.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct watch {
    const attempt *plan;
    attempted seen;
} watch;

static void note_round(void *context, const pgw_round *round)
{
    attempted *seen = &((watch *)context)->seen;

    if (seen->rounds++ == 0)
        seen->first_round = round->index;
    if (round->metric_count == 0)
        return;

    const pgw_metric *last = &round->metrics[round->metric_count - 1];
    double score = last->value;

    if (seen->rounds == 1 ||
        (last->higher_is_better ? score > seen->best_score : score < seen->best_score)) {
        seen->best_round = round->index;
        seen->best_score = score;
    }
}

/* As after a signal, the answer stays no. */
static bool goes_on(void *context, const char *stage, uint64_t done, uint64_t total)
{
    watch *self = context;
    const attempt *plan = self->plan;

    (void)stage, (void)done, (void)total;
    self->seen.calls++;
    return !(plan->stop_call && self->seen.calls >= plan->stop_call) &&
           !(plan->stop_round && self->seen.first_round + self->seen.rounds >= plan->stop_round);
}

attempted attempt_run(attempt self, const char *path)
{
    watch watcher = {.plan = &self};
    pgw_dataset *dataset;
    pgw_model *model;
    pgw_stats stats;

    self.machine.progress = goes_on;
    self.machine.context = self.options.context = &watcher;
    self.options.on_round = note_round;
    self.options.path = path;

    pgw_engine *engine = engine_with(self.machine);

    ASSERT_OK(pgw_dataset_open(engine, self.data, &dataset, &test_error));
    if (self.valid)
        ASSERT_OK(pgw_dataset_open(engine, self.valid, &self.options.valid, &test_error));
    watcher.seen.status = pgw_train(dataset, &self.options, &model, &test_error);
    pgw_model_close(model);
    pgw_dataset_close(self.options.valid);
    pgw_dataset_close(dataset);
    pgw_engine_stats(engine, &stats);
    ASSERT(stats.peak_bytes <= stats.budget_bytes, "the budget did not hold");
    ASSERT(stats.device_peak_bytes <= stats.device_budget_bytes, "the device's did not hold");
    watcher.seen.pages = stats.fetches[PGW_KIND_GHIST] + stats.hits[PGW_KIND_GHIST];
    test_engine_close(engine);
    return watcher.seen;
}

void attempt_stop(attempt self, uint32_t round)
{
    self.options.checkpoint_rounds = UINT32_MAX;
    self.stop_round = round;
    ck_assert_int_eq(attempt_run(self, "resumed").status, PGW_ERR_CANCELLED);
    ck_assert_uint_eq(rounds_in("resumed"), round);
}

attempted attempt_resume(attempt self)
{
    self.options.resume = true;

    attempted seen = attempt_run(self, "resumed");

    ASSERT_OK(seen.status);

    char *resumed = test_read_file("resumed", NULL);
    char *unbroken = test_read_file("unbroken", NULL);

    ASSERT(strcmp(resumed, unbroken) == 0, "the models differ, from round %u on", seen.first_round);
    free(resumed);
    free(unbroken);
    return seen;
}

void write_valid(const matrix *data, uint32_t page_rows)
{
    pgw_engine *engine = test_engine(PLENTY);
    pgw_build_options build = {.page_rows = page_rows};
    pgw_dataset *reference;

    ASSERT_OK(pgw_dataset_open(engine, "cache", &reference, &test_error));
    build.reference = reference;
    pgw_dataset_close(matrix_build(data, engine, "valid", build, 0));
    pgw_dataset_close(reference);
    test_engine_close(engine);
}

uint32_t rounds_in(const char *path)
{
    if (access(path, F_OK) != 0)
        return 0;

    pgw_engine *engine = test_engine(PLENTY);
    pgw_model *model;

    ASSERT_OK(pgw_model_load(engine, path, &model, &test_error));

    uint32_t rounds = pgw_model_rounds(model);

    pgw_model_close(model);
    test_engine_close(engine);
    return rounds;
}
