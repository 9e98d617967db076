/* pagewood train */
#include "cli.h"

#include <float.h>
#include <math.h>
#include <signal.h>
#include <string.h>

typedef struct training {
    cli_job *job;
    pgw_emitter json; /* its file is NULL without --json */
    uint32_t rounds;
    uint64_t passes;
} training;

static void emit_round(pgw_emitter *json, const pgw_round *round)
{
    pgw_emit_open(json, NULL, '{');
    emit_integer(json, "index", round->index);
    emit_double(json, "seconds", round->seconds);
    emit_integer(json, "passes", round->passes);
    emit_integer(json, "sample_rows", round->sample_rows);
    emit_integer(json, "bytes_read", round->bytes_read);
    emit_integer(json, "bytes_to_device", round->bytes_to_device);
    emit_integer(json, "bytes_exchanged", round->bytes_exchanged);
    emit_double(json, "stall_seconds", round->stall_seconds);
    emit_double(json, "histogram_seconds", round->histogram_seconds);
    emit_double(json, "split_seconds", round->split_seconds);
    emit_double(json, "exchange_seconds", round->exchange_seconds);
    pgw_emit_open(json, "metrics", '{');
    for (uint32_t i = 0; i < round->metric_count; i++)
        emit_double(json, round->metrics[i].name, round->metrics[i].value);
    pgw_emit_close(json, '}');
    pgw_emit_close(json, '}');
}

static void emit_model(pgw_emitter *json, const pgw_model *model)
{
    uint32_t best;
    double score;

    emit_integer(json, "model_rounds", pgw_model_rounds(model));
    if (pgw_model_best(model, &best, &score)) {
        emit_integer(json, "best_iteration", best);
        emit_double(json, "best_score", score);
    }
}

void print_round_heading(const cli_job *job, uint32_t index, double seconds)
{
    uint32_t rounds =
        job->options.train.rounds + (job->init_model ? pgw_model_rounds(job->init_model) : 0);

    console_erase_bar();
    printf("round %*u/%u  %7s", snprintf(NULL, 0, "%u", rounds), index + 1, rounds,
           format_seconds(seconds).text);
}

static void print_round(const cli_job *job, const pgw_round *round)
{
    print_round_heading(job, round->index, round->seconds);
    for (uint32_t i = 0; i < round->metric_count; i++)
        printf("  %s %#.6g", round->metrics[i].name, round->metrics[i].value);
    putchar('\n');
    fflush(stdout);
}

static void on_round(void *context, const pgw_round *round)
{
    training *run = context;

    run->rounds++;
    run->passes += round->passes;
    if (run->json.file)
        emit_round(&run->json, round);
    else if (!run->job->options.quiet)
        print_round(run->job, round);
}

void print_training_costs(const cli_job *job, uint64_t passes, const pgw_stats *stats)
{
    const uint64_t *fetches = stats->fetches;
    pgw_kind binned = job->options.build.kind;

    printf("passes    %s, which read %s\n", format_count(passes).text,
           format_bytes(stats->bytes_read).text);
    printf("fetches   %s sparse, %s %s, %s metadata, %s state\n",
           format_count(fetches[PGW_KIND_SPARSE]).text, format_count(fetches[binned]).text,
           kind_name(binned), format_count(fetches[PGW_KIND_METADATA]).text,
           format_count(fetches[PGW_KIND_STATE]).text);
    if (stats->samples > 0)
        printf("samples   %s, which copied %s rows\n", format_count(stats->samples).text,
               format_count(stats->sampled_rows).text);
    printf("hits      %s\n", format_count(sum_kinds(stats->hits)).text);
    printf("memory    %s at the peak, of a %s budget\n", format_bytes(stats->peak_bytes).text,
           format_bytes(stats->budget_bytes).text);
    print_device(job->engine, stats);
}

static void print_totals(const training *run, double seconds, const pgw_stats *stats)
{
    uint32_t best;
    double score;

    console_erase_bar();
    printf("\ntrained   %s rounds in %s, %s of it waiting for the disk\n",
           format_count(run->rounds).text, format_seconds(seconds).text,
           format_seconds((double)stats->stall_ns / 1e9).text);
    if (pgw_model_best(run->job->model, &best, &score))
        printf("best      round %u, with a score of %#.6g; the model ends there\n", best + 1,
               score);
    print_training_costs(run->job, run->passes, stats);
    fputs("model     ", stdout);
    print_escaped(stdout, run->job->options.output);
    putchar('\n');
}

static pgw_status parse_feature_weights(cli_job *job, pgw_error *error)
{
    const text_list *list = &job->options.feature_weights;

    if (list->count == 0)
        return PGW_OK;
    PGW_TRY(pgw_alloc(job->engine, &job->feature_weights, list->count, sizeof(float),
                      "feature weights", error));
    for (size_t i = 0; i < list->count; i++) {
        double weight;

        if (!parse_real(list->items[i], &weight) || weight < 0 || weight > FLT_MAX)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "--feature-weights takes numbers that are not negative, not \"%s\"",
                            list->items[i]);
        job->feature_weights[i] = (float)weight;
    }
    job->options.train.feature_weights = job->feature_weights;
    return PGW_OK;
}

static pgw_status load_init_model(cli_job *job, pgw_error *error)
{
    pgw_train_options *options = &job->options.train;
    pgw_train_options defaults;

    PGW_TRY(pgw_model_load(job->engine, job->options.init_model, &job->init_model, error));
    options->init_model = job->init_model;
    /* An --objective that was given points into the command line. */
    pgw_train_defaults(&defaults);
    if (options->objective == defaults.objective)
        options->objective = pgw_model_objective(job->init_model);
    return PGW_OK;
}

void name_valid_sets(cli_job *job)
{
    for (uint32_t set = 0; set < job->options.set_count; set++)
        job->valid_sets[set].name = job->options.sets[set].name;
    job->options.train.valid_sets = job->valid_sets;
    job->options.train.valid_set_count = job->options.set_count;
}

pgw_status open_cached_sets(cli_job *job, pgw_error *error)
{
    for (uint32_t set = 0; set < job->options.set_count; set++) {
        const char *path = job->options.sets[set].paths.items[0];

        if (pgw_is_cache(path))
            PGW_TRY(pgw_dataset_open(job->engine, path, &job->valid_sets[set].dataset, error));
    }
    return PGW_OK;
}

pgw_status check_training_options(cli_job *job, pgw_error *error)
{
    cli_options *options = &job->options;

    if (options->init_model)
        PGW_TRY(load_init_model(job, error));
    name_valid_sets(job);
    PGW_TRY(pgw_train_check(&options->train, error));
    PGW_TRY(parse_feature_weights(job, error));
    return check_view_options(options, error);
}

static bool lists_standard_input(const text_list *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        if (strcmp(paths->items[i], "-") == 0)
            return true;
    }
    return false;
}

/* A model that a formatter has rewritten is known only by reading all of it. */
static pgw_status check_model_path(const cli_job *job, pgw_error *error)
{
    pgw_status status = check_output(&job->options, error);
    pgw_model *model = NULL;

    if (status == PGW_ERR_FOREIGN && job->options.train.resume &&
        pgw_model_load(job->engine, job->options.output, &model, NULL) == PGW_OK)
        status = PGW_OK;
    pgw_model_close(model);
    return status;
}

static pgw_status check_usage(training *run, pgw_error *error)
{
    const cli_options *options = &run->job->options;
    bool scores = options->set_count || !isnan(options->holdout);
    uint32_t readers = lists_standard_input(&options->arguments);

    PGW_TRY(check_training_options(run->job, error));
    if (options->train.early_stopping && !scores)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--early-stopping needs --valid or --holdout");
    if (options->train.eval_metric && !scores && !options->train.score_training)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--metric needs --valid or --holdout");
    if (options->train.path && options->init_model &&
        is_same_file(options->init_model, options->output))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "a checkpoint cannot replace --init-model, which --resume needs");
    if (strcmp(options->output, "-") == 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the model needs a file, not \"-\"");
    if (options->json && is_standard_output(options->output))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the model and the report of --json cannot share standard output");
    for (uint32_t set = 0; set < options->set_count; set++)
        readers += lists_standard_input(&options->sets[set].paths);
    if (readers > 1)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "standard input can be read only once");
    PGW_TRY(check_data(options->arguments.items, error));
    for (uint32_t set = 0; set < options->set_count; set++)
        PGW_TRY(check_data(options->sets[set].paths.items, error));
    return pgw_rank(run->job->engine) == 0 ? check_model_path(run->job, error) : PGW_OK;
}

pgw_status open_training_data(cli_job *job, pgw_error *error)
{
    const cli_options *options = &job->options;
    bool other_files = false;
    pgw_build_options reading = options->build;

    reading.needs_labels = true;
    reading.extends = job->init_model != NULL;
    reading.schema = job->init_model ? pgw_model_schema(job->init_model) : NULL;

    /* A cache opens at once, and its faults should not wait for an ingest. */
    PGW_TRY(open_cached_sets(job, error));
    for (uint32_t set = 0; set < options->set_count; set++)
        other_files |= !job->valid_sets[set].dataset;
    PGW_TRY(open_data(job, options->arguments.items, &reading, &job->dataset, error));
    if (pgw_is_cache(options->arguments.items[0]))
        PGW_TRY(check_cache_options(options, job->dataset, other_files, error));
    if (options->build.max_bin)
        PGW_TRY(use_max_bin(&job->dataset, options->build.max_bin, error));
    PGW_TRY(apply_views(job, error));

    uint32_t features = pgw_dataset_info(job->dataset)->features;
    pgw_build_options build = {.page_rows = options->build.page_rows,
                               .reference = job->dataset,
                               .kind = options->build.kind};

    if (options->feature_weights.count && options->feature_weights.count != features)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "--feature-weights has %zu numbers for %u features",
                        options->feature_weights.count, features);
    for (uint32_t set = 0; set < options->set_count; set++)
        if (!job->valid_sets[set].dataset)
            PGW_TRY(open_data(job, options->sets[set].paths.items, &build,
                              &job->valid_sets[set].dataset, error));
    return PGW_OK;
}

static bool are_same_files(const text_list *paths, const text_list *others)
{
    bool same = paths->count == others->count;

    for (size_t i = 0; same && i < paths->count; i++)
        same = is_same_file(paths->items[i], others->items[i]);
    return same;
}

static pgw_status train_and_save(training *run, pgw_error *error)
{
    cli_job *job = run->job;
    pgw_emitter *json = &run->json;
    pgw_train_options options = job->options.train;
    double start = monotonic_seconds();
    pgw_valid_set sets[PGW_VALID_SETS_MAX];
    pgw_stats stats;

    /* Early stopping knows the training set only by its handle. */
    memcpy(sets, job->valid_sets, sizeof sets);
    for (uint32_t set = 0; set < options.valid_set_count; set++)
        if (options.early_stopping && !job->companion && !job->options.rows &&
            are_same_files(&job->options.sets[set].paths, &job->options.arguments))
            sets[set].dataset = job->dataset;
    options.valid_sets = sets;
    options.valid = job->companion;
    options.on_round = on_round;
    options.context = run;

    /* The totals leave out what an ingest has read. */
    pgw_engine_stats(job->engine, &stats);
    if (json->file)
        pgw_emit_open(json, "rounds", '[');
    PGW_TRY(pgw_train(job->dataset, &options, &job->model, error));

    double seconds = monotonic_seconds() - start;

    if (!options.path && pgw_rank(job->engine) == 0)
        PGW_TRY(pgw_model_save(job->model, job->options.output, error));
    stats = counters_since(job->engine, &stats);
    if (json->file) {
        pgw_emit_close(json, ']');
        emit_model(json, job->model);
        emit_double(json, "load_seconds", start - job->start_seconds);
        emit_double(json, "seconds", seconds);
        emit_integer(json, "passes", run->passes);
        emit_traffic(json, &stats);
        emit_engine(json, &stats);
    } else if (!job->options.quiet) {
        print_totals(run, seconds, &stats);
    }
    return PGW_OK;
}

pgw_status run_train(cli_job *job, pgw_error *error)
{
    pgw_train_options *options = &job->options.train;
    training run = {.job = job};

    /* Otherwise the model is saved afterwards, and that is not timed as training. */
    if (options->checkpoint_rounds || options->resume)
        options->path = job->options.output;
    /* Ctrl-C also ends the reader of a pipe, and a round's line must not kill the run unsaved. */
    if (options->checkpoint_rounds)
        signal(SIGPIPE, SIG_IGN);
    /* Rounds and totals would end up in the model. */
    if (is_standard_output(job->options.output))
        job->options.quiet = true;

    PGW_TRY(check_usage(&run, error));
    PGW_TRY(open_training_data(job, error));
    PGW_TRY(report_begin(job, &run.json, error));
    return report_finish(job, &run.json, train_and_save(&run, error), error);
}
