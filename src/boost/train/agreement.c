/*
 * What the ranks settle before they train. Each plans for its own budget, threads and pages, but
 * all must make the same exchanges in the same order. So they agree on who is in a crew, on the
 * size of the arena and on screening; and nodes are never gathered, since their rows lie apart.
 */
#include "train/crew.h"

#include <pagewood/device.h>

pgw_status pgw_agree_on(pgw_engine *engine, pgw_reduction reduction, uint64_t *value,
                        const char *what, pgw_error *error)
{
    return pgw_allreduce(engine, (int64_t *)value, 1, reduction, what, error);
}

pgw_status pgw_compare_count(pgw_engine *engine, uint64_t count, const char *what, pgw_error *error)
{
    return pgw_ranks_compare(engine, &count, sizeof count, what, error);
}

pgw_status pgw_agree_on_run(pgw_run *run, pgw_engine *engine, pgw_error *error)
{
    bool on_device = pgw_engine_device(engine);
    int64_t some[] = {on_device, !on_device};

    PGW_TRY(pgw_compare_count(engine, run->count, "the number of models", error));
    PGW_TRY(pgw_allreduce(engine, some, 2, PGW_REDUCE_MAX, "their devices", error));
    run->some_on_device = some[0];
    run->some_on_cpu = some[1];
    return PGW_OK;
}

pgw_status pgw_compare_options(const pgw_trainer *trainer, pgw_error *error)
{
    const pgw_train_options *options = &trainer->options;
    const pgw_metric_list *metrics = &trainer->metric_list;
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"init_model", trainer->init_rounds}, {"rounds", options->rounds},
        {"num_class", trainer->loss.outputs}, {"having a validation set", options->valid != NULL},
        {"eval_metric", metrics->count},      {"checkpoint_rounds", options->checkpoint_rounds},
        {"resume", options->resume},
    };

    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        PGW_TRY(pgw_compare_count(trainer->engine, counts[i].value, counts[i].name, error));
    for (uint32_t i = 0; i < metrics->count; i++)
        PGW_TRY(pgw_ranks_compare(trainer->engine, metrics->items[i].name,
                                  strlen(metrics->items[i].name), "eval_metric", error));
    return PGW_OK;
}

pgw_status pgw_compare_records(const pgw_trainer *trainer, pgw_error *error)
{
    const pgw_word *facts = trainer->model->record.facts;

    for (pgw_fact fact = 0; fact < PGW_FACTS; fact++)
        PGW_TRY(pgw_ranks_compare(trainer->engine, facts[fact].text, strlen(facts[fact].text),
                                  pgw_fact_key(fact), error));
    return PGW_OK;
}
