/* What training would need: a trainer is set up as far as its plan, and takes no step. */
#include "train/crew.h"

/* Setting up would make them. */
static pgw_status require_pages(const pgw_dataset *dataset, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    pgw_stats stats;

    pgw_engine_stats(info->engine, &stats);

    bool on_cpu = stats.device == PGW_DEVICE_CPU;

    if (pgw_bytes_now(info->memory_bytes, on_cpu ? PGW_KIND_GHIST : PGW_KIND_ELLPACK) == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the %s pages that training reads are yet to be made",
                        on_cpu ? "ghist" : "ellpack");
    return PGW_OK;
}

pgw_status pgw_train_budgets_sized(pgw_dataset *dataset, const pgw_train_options *options,
                                   size_t size, pgw_budgets *budgets, size_t budgets_size,
                                   pgw_error *error)
{
    pgw_run run = {1, &dataset, options, .options_size = size};
    pgw_trainer trainer;
    pgw_crew crew = {&run, 1, .members = {&trainer}};
    pgw_budgets own = {0};

    memset(budgets, 0, budgets_size);
    PGW_TRY(pgw_take_job(&trainer, &run, 0, error));
    PGW_TRY(require_pages(dataset, error));
    if (trainer.options.valid)
        PGW_TRY(require_pages(trainer.options.valid, error));
    trainer.crew = &crew;
    trainer.options.path = NULL;
    trainer.options.resume = false;

    pgw_status status = pgw_set_up(&trainer, error);

    if (status == PGW_OK)
        status = pgw_plan_budgets(&crew, &own, error);
    pgw_retire(&trainer);
    if (status == PGW_OK)
        memcpy(budgets, &own, MIN(budgets_size, sizeof own));
    return status;
}
