/* What training would need: a trainer is set up as far as its plan, and is never started. */
#include "train/trainer.h"

/* Opening the trainer would make them. */
static pgw_status require_pages(const pgw_config *config, const pgw_info *info, pgw_error *error)
{
    if (pgw_bytes_now(info->memory_bytes, config->kind) == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the %s pages that training reads are yet to be made",
                        pgw_is_on_device(config) ? "ellpack" : "ghist");
    return PGW_OK;
}

pgw_status pgw_train_budgets_sized(pgw_dataset *dataset, const pgw_train_options *options,
                                   size_t size, pgw_budgets *budgets, size_t budgets_size,
                                   pgw_error *error)
{
    pgw_training_job job = {0, dataset, options, size, .progress = &(pgw_round_count){0}};
    pgw_memory_plan plan = {0};
    pgw_trainer trainer;
    pgw_config *config = &trainer.config;

    memset(budgets, 0, budgets_size);
    PGW_TRY(pgw_trainer_init(&trainer, &job, error));
    PGW_TRY(require_pages(config, config->info, error));
    for (uint32_t set = 0; set < config->valid_count; set++)
        PGW_TRY(require_pages(config, pgw_valid_info(config, set), error));
    config->options.path = NULL;

    pgw_status status = pgw_trainer_open(&trainer, &plan, error);

    if (status == PGW_OK) {
        pgw_budgets own = pgw_plan_budgets(&plan);

        memcpy(budgets, &own, MIN(budgets_size, sizeof own));
    }
    pgw_trainer_release(&trainer);
    return status;
}
