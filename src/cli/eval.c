/* pagewood eval */
#include "cli.h"

pgw_status run_eval(cli_job *job, pgw_error *error)
{
    const cli_options *options = &job->options;
    char **data = options->arguments.items + 1;
    const char *const *names = options->train.eval_metric;
    pgw_emitter json = {.file = stdout};
    pgw_metric metrics[PGW_METRICS_MAX];
    uint32_t count;

    PGW_TRY(check_view_options(options, error));
    PGW_TRY(check_data(data, error));
    PGW_TRY(pgw_model_load(job->engine, options->arguments.items[0], &job->model, error));

    /* A metric that is wrong should not wait for an ingest. */
    pgw_train_options like_model;

    pgw_train_defaults(&like_model);
    like_model.objective = pgw_model_objective(job->model);
    like_model.eval_metric = names;
    PGW_TRY(pgw_train_check(&like_model, error));
    job->options.file.labeled = true;
    PGW_TRY(open_data_for_model(job, error));
    PGW_TRY(pgw_evaluate_with(
        job->model, job->dataset,
        &(pgw_evaluate_options){names, .no_base_margin = options->train.no_base_margin}, metrics,
        &count, error));

    console_erase_bar();
    if (!options->json) {
        for (uint32_t i = 0; i < count; i++)
            printf("%-16s %#.6g\n", metrics[i].name, metrics[i].value);
        return PGW_OK;
    }
    pgw_emit_open(&json, NULL, '{');
    emit_integer(&json, "rows", pgw_dataset_info(job->dataset)->all_rows);
    pgw_emit_open(&json, "metrics", '{');
    for (uint32_t i = 0; i < count; i++)
        emit_double(&json, metrics[i].name, metrics[i].value);
    pgw_emit_close(&json, '}');
    pgw_emit_close(&json, '}');
    return PGW_OK;
}
