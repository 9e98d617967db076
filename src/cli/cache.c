/* The commands that inspect and trim a cache: cuts and drop. */
#include "cli.h"

/* A feature's last edge is infinity, and lies between no bins: these two leave it out. */
static void emit_thresholds(pgw_emitter *json, const pgw_cuts *cuts, uint32_t feature)
{
    pgw_emit_open(json, NULL, '[');
    for (uint32_t bin = cuts->offsets[feature]; bin + 1 < cuts->offsets[feature + 1]; bin++)
        emit_float(json, NULL, cuts->values[bin]);
    pgw_emit_close(json, ']');
}

static void print_thresholds(const pgw_info *info, uint32_t feature)
{
    const pgw_cuts *cuts = info->cuts;
    const char *name = pgw_schema_name(info->schema, feature);
    char text[1 + DECIMAL_BYTES] = " ";

    if (name)
        print_escaped(stdout, name);
    else
        printf("%u", feature);
    putchar(':');
    for (uint32_t bin = cuts->offsets[feature]; bin + 1 < cuts->offsets[feature + 1]; bin++)
        fwrite(text, 1, (size_t)(decimal_float(text + 1, cuts->values[bin]) - text), stdout);
    putchar('\n');
}

pgw_status run_cuts(cli_job *job, pgw_error *error)
{
    const char *path = job->options.arguments.items[0];
    pgw_emitter json = {.file = stdout};

    PGW_TRY(pgw_dataset_open(job->engine, path, &job->dataset, error));

    const pgw_info *info = pgw_dataset_info(job->dataset);

    if (!info->cuts)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has raw pages only, and no cuts", path);
    console_disable_bar();
    if (job->options.json) {
        pgw_emit_open(&json, NULL, '{');
        emit_feature_names(&json, info);
        pgw_emit_open(&json, "cuts", '[');
    }
    for (uint32_t feature = 0; feature < info->features && !ferror(stdout); feature++) {
        PGW_TRY(pgw_progress(job->engine, "printing cuts", feature, info->features, error));
        if (job->options.json)
            emit_thresholds(&json, info->cuts, feature);
        else
            print_thresholds(info, feature);
    }
    if (job->options.json) {
        pgw_emit_close(&json, ']');
        pgw_emit_close(&json, '}');
    }
    return PGW_OK;
}

pgw_status run_drop(cli_job *job, pgw_error *error)
{
    char **words = job->options.arguments.items;
    uint32_t max_bin = job->options.build.max_bin;
    pgw_emitter json = {.file = stdout};
    pgw_info total;

    PGW_TRY(pgw_dataset_open(job->engine, words[0], &job->dataset, error));
    if (max_bin)
        PGW_TRY(use_max_bin(&job->dataset, max_bin, error));
    job->companion = job->dataset;
    PGW_TRY(pgw_dataset_drop(job->companion, words[1], &job->dataset, error));
    PGW_TRY(total_info(job->dataset, &total, error));
    console_erase_bar();
    if (job->options.json) {
        pgw_emit_open(&json, NULL, '{');
        emit_info(&json, &total);
        pgw_emit_close(&json, '}');
    } else if (!job->options.quiet) {
        print_summary(&total);
    }
    return PGW_OK;
}

pgw_status run_remove(cli_job *job, pgw_error *error)
{
    PGW_TRY(pgw_cache_remove(job->engine, job->options.arguments.items[0], error));
    if (job->options.json)
        puts("{}");
    return PGW_OK;
}
