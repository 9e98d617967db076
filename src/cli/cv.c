/* pagewood cv */
#include "cli.h"

#include <limits.h>
#include <string.h>

typedef struct validating {
    cli_job *job;
    pgw_emitter json; /* its file is NULL without --json */
    pgw_model *models[PGW_CV_FOLDS_MAX];
    uint32_t rounds;
    uint64_t passes;

    /* The best round so far, by the last metric. */
    uint32_t best;
    char metric[sizeof((pgw_metric){0}).name];
    double mean;
    double deviation;
} validating;

static void emit_round(pgw_emitter *json, const pgw_cv_round *round, uint32_t folds)
{
    pgw_emit_open(json, NULL, '{');
    emit_integer(json, "index", round->index);
    emit_double(json, "seconds", round->seconds);
    emit_integer(json, "passes", round->passes);
    emit_integer(json, "bytes_read", round->bytes_read);
    emit_integer(json, "bin_bytes_read", round->bin_bytes_read);
    pgw_emit_open(json, "metrics", '{');
    for (const pgw_cv_metric *metric = round->metrics;
         metric < round->metrics + round->metric_count; metric++) {
        pgw_emit_open(json, metric->name, '{');
        emit_double(json, "mean", metric->mean);
        emit_double(json, "deviation", metric->deviation);
        pgw_emit_open(json, "folds", '[');
        for (uint32_t fold = 0; fold < folds; fold++)
            emit_double(json, NULL, metric->values[fold]);
        pgw_emit_close(json, ']');
        pgw_emit_close(json, '}');
    }
    pgw_emit_close(json, '}');
    pgw_emit_close(json, '}');
}

static void print_round(const cli_job *job, const pgw_cv_round *round)
{
    print_round_heading(job, round->index, round->seconds);
    for (uint32_t i = 0; i < round->metric_count; i++)
        printf("  %s %#.6g +- %#.3g", round->metrics[i].name, round->metrics[i].mean,
               round->metrics[i].deviation);
    putchar('\n');
    fflush(stdout);
}

static void on_round(void *context, const pgw_cv_round *round)
{
    validating *run = context;
    const pgw_cv_metric *last = &round->metrics[round->metric_count - 1];

    run->rounds++;
    run->passes += round->passes;
    if (round->best == round->index) {
        run->best = round->best;
        snprintf(run->metric, sizeof run->metric, "%s", last->name);
        run->mean = last->mean;
        run->deviation = last->deviation;
    }
    if (run->json.file)
        emit_round(&run->json, round, run->job->options.folding.folds);
    else if (!run->job->options.quiet)
        print_round(run->job, round);
}

typedef struct path {
    char text[PATH_MAX + 32]; /* so one that is cut short is still too long to be opened */
} path;

/* model.json becomes model.fold0.json, and so does model. */
static path path_of_fold(const char *output, uint32_t fold)
{
    const char *dot = strrchr(output, '.');
    size_t length = dot && strcmp(dot, ".json") == 0 ? (size_t)(dot - output) : strlen(output);
    path made;

    snprintf(made.text, sizeof made.text, "%.*s.fold%u.json",
             (int)(length < PATH_MAX ? length : PATH_MAX), output, fold);
    return made;
}

static pgw_status check_model_paths(const cli_options *options, pgw_error *error)
{
    cli_options own = *options;

    if (options->output && strcmp(options->output, "-") == 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the models need files, not \"-\"");
    for (uint32_t fold = 0; options->output && fold < options->folding.folds; fold++) {
        path fold_path = path_of_fold(options->output, fold);

        own.output = fold_path.text;
        PGW_TRY(check_output(&own, error));
    }
    return PGW_OK;
}

static void print_totals(const validating *run, double seconds, const pgw_stats *stats)
{
    const cli_options *options = &run->job->options;

    console_erase_bar();
    printf("\ntrained   %u folds for %s rounds in %s, %s of it waiting for the disk\n",
           options->folding.folds, format_count(run->rounds).text, format_seconds(seconds).text,
           format_seconds((double)stats->stall_ns / 1e9).text);
    printf("best      round %u, with %s %#.6g +- %#.3g\n", run->best + 1, run->metric, run->mean,
           run->deviation);
    print_training_costs(run->job, run->passes, stats);
    if (!options->output)
        return;
    fputs("models    ", stdout);
    print_escaped(stdout, path_of_fold(options->output, 0).text);
    fputs(" to ", stdout);
    print_escaped(stdout, path_of_fold(options->output, options->folding.folds - 1).text);
    printf(", of %u rounds\n", pgw_model_rounds(run->models[0]));
}

static void emit_totals(validating *run, double start, double seconds, const pgw_stats *stats)
{
    const cli_options *options = &run->job->options;
    pgw_emitter *json = &run->json;

    emit_integer(json, "folds", options->folding.folds);
    emit_integer(json, "best_iteration", run->best);
    emit_double(json, "best_score", run->mean);
    emit_double(json, "best_deviation", run->deviation);
    emit_integer(json, "model_rounds", pgw_model_rounds(run->models[0]));
    pgw_emit_open(json, "models", '[');
    for (uint32_t fold = 0; options->output && fold < options->folding.folds; fold++)
        pgw_emit_text(json, NULL, path_of_fold(options->output, fold).text);
    pgw_emit_close(json, ']');
    emit_double(json, "load_seconds", start - run->job->start_seconds);
    emit_double(json, "seconds", seconds);
    emit_integer(json, "passes", run->passes);
    emit_traffic(json, stats);
    emit_engine(json, stats);
}

static pgw_status validate_and_save(validating *run, pgw_error *error)
{
    cli_job *job = run->job;
    const cli_options *options = &job->options;
    pgw_cv_options folding = options->folding;
    double start = monotonic_seconds();
    pgw_stats stats;

    folding.seed = options->train.seed;
    folding.on_round = on_round;
    folding.context = run;
    pgw_engine_stats(job->engine, &stats);
    if (run->json.file)
        pgw_emit_open(&run->json, "rounds", '[');
    PGW_TRY(pgw_cross_validate(job->dataset, &options->train, &folding, run->models, error));

    double seconds = monotonic_seconds() - start;
    bool saves = options->output && pgw_rank(job->engine) == 0;

    /* Again, for what has been put there meanwhile. */
    if (saves)
        PGW_TRY(check_model_paths(options, error));
    for (uint32_t fold = 0; saves && fold < options->folding.folds; fold++)
        PGW_TRY(pgw_model_save(run->models[fold], path_of_fold(options->output, fold).text, error));
    stats = counters_since(job->engine, &stats);
    if (run->json.file) {
        pgw_emit_close(&run->json, ']');
        emit_totals(run, start, seconds, &stats);
    } else if (!options->quiet) {
        print_totals(run, seconds, &stats);
    }
    return PGW_OK;
}

pgw_status run_cv(cli_job *job, pgw_error *error)
{
    validating run = {.job = job};

    PGW_TRY(pgw_cv_check(&job->options.folding, error));
    PGW_TRY(check_training_options(job, error));
    PGW_TRY(check_data(job->options.arguments.items, error));
    if (pgw_rank(job->engine) == 0)
        PGW_TRY(check_model_paths(&job->options, error));
    PGW_TRY(open_training_data(job, error));

    pgw_status status = report_begin(job, &run.json, error);

    if (status == PGW_OK)
        status = validate_and_save(&run, error);
    for (uint32_t fold = 0; fold < job->options.folding.folds; fold++)
        pgw_model_close(run.models[fold]);
    return report_finish(job, &run.json, status, error);
}
