/* The commands that write a cache's rows: ingest and recut. */
#include "cli.h"

#include <string.h>

static pgw_status report_cache(const cli_job *job, pgw_error *error)
{
    pgw_info info;

    PGW_TRY(total_info(job->dataset, &info, error));

    double seconds = monotonic_seconds() - job->start_seconds;
    pgw_emitter json = {.file = stdout};
    pgw_stats stats;

    pgw_engine_stats(job->engine, &stats);
    console_erase_bar();
    if (job->options.json) {
        pgw_emit_open(&json, NULL, '{');
        emit_info(&json, &info);
        emit_bool(&json, "reused", info.reused);
        pgw_emit_text(&json, "why_rebuilt", info.why_rebuilt);
        emit_double(&json, "seconds", seconds);
        emit_traffic(&json, &stats);
        emit_engine(&json, &stats);
        pgw_emit_close(&json, '}');
    } else if (!job->options.quiet) {
        print_summary(&info);
        printf("took      %s, and %s of a %s budget\n", format_seconds(seconds).text,
               format_bytes(stats.peak_bytes).text, format_bytes(stats.budget_bytes).text);
        print_device(job->engine, &stats);
    }
    return PGW_OK;
}

static const char *shaping_option(const cli_options *options)
{
    if (options->reference)
        return "ref";
    if (options->build.max_bin)
        return "max-bin";
    if (options->build.page_rows)
        return "page-rows";
    if (options->build.disks)
        return "disks";
    return options->build.no_raw ? "no-raw" : NULL;
}

static pgw_status append(cli_job *job, pgw_error *error)
{
    const cli_options *options = &job->options;

    if (shaping_option(options))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "--append keeps the cache's cuts, disks and kinds of page: leave out --%s",
                        shaping_option(options));
    if (!pgw_is_cache(options->output))
        return PGW_FAIL(error, PGW_ERR_FOREIGN,
                        "there is no cache at %s to append to: build it first, without --append",
                        options->output);
    PGW_TRY(pgw_dataset_open(job->engine, options->output, &job->companion, error));
    PGW_TRY(job->files.append(job->companion, (const char *const *)options->arguments.items,
                              &options->file, &(pgw_append_options){.force = options->build.force},
                              &job->dataset, error));
    return report_cache(job, error);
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
    if (options->append)
        return append(job, error);
    if (options->reference) {
        PGW_TRY(pgw_dataset_open(job->engine, options->reference, &job->companion, error));

        const pgw_cuts *cuts = pgw_dataset_info(job->companion)->cuts;

        if (cuts && options->build.max_bin && options->build.max_bin != cuts->max_bin)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "--ref takes the cuts of %s, which was made with --max-bin %u",
                            options->reference, cuts->max_bin);
        options->build.reference = job->companion;
    }
    PGW_TRY(job->files.read(job->engine, (const char *const *)inputs, &options->file,
                            options->output, &options->build, &job->dataset, error));
    return report_cache(job, error);
}

pgw_status run_recut(cli_job *job, pgw_error *error)
{
    PGW_TRY(pgw_dataset_open(job->engine, job->options.arguments.items[0], &job->companion, error));
    PGW_TRY(pgw_dataset_recut(job->companion, &job->dataset, error));
    return report_cache(job, error);
}
