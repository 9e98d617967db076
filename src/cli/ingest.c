/* The ingest command. */
#include "cli.h"

#include <string.h>

static void report_ingest(const cli_job *job)
{
    const pgw_info *info = pgw_dataset_info(job->dataset);
    double seconds = monotonic_seconds() - job->start_seconds;
    json_writer json = {.file = stdout};
    pgw_stats stats;

    pgw_engine_stats(job->engine, &stats);
    console_erase_bar();
    if (job->options.json) {
        put_open(&json, NULL, '{');
        put_info(&json, info);
        put_double(&json, "seconds", seconds);
        put_traffic(&json, &stats);
        put_engine(&json, &stats);
        put_close(&json, '}');
    } else if (!job->options.quiet) {
        print_summary(info);
        printf("took      %s, and %s of a %s budget\n", format_seconds(seconds).text,
               format_bytes(stats.peak_bytes).text, format_bytes(stats.budget_bytes).text);
        print_device(job->engine, &stats);
    }
}

pgw_status run_ingest(cli_job *job, pgw_error *error)
{
    cli_options *options = &job->options;
    char **inputs = options->arguments.items;

    if (strcmp(options->output, "-") == 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the cache needs a directory, not \"-\"");
    PGW_TRY(check_data(inputs, error));
    if (pgw_is_cache(inputs[0]))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s is a cache already", inputs[0]);
    if (options->reference) {
        PGW_TRY(pgw_dataset_open(job->engine, options->reference, &job->companion, error));

        const pgw_cuts *cuts = pgw_dataset_info(job->companion)->cuts;

        if (cuts && options->build.max_bin && options->build.max_bin != cuts->max_bin)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "--ref takes the cuts of %s, which was made with --max-bin %u",
                            options->reference, cuts->max_bin);
        options->build.reference = job->companion;
    }
    PGW_TRY(job->read_files(job->engine, (const char *const *)inputs, &options->file,
                            options->output, &options->build, &job->dataset, error));
    report_ingest(job);
    return PGW_OK;
}
