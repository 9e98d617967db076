/* The pagewood command: finds the subcommand, runs it on an engine, and reports how it ended. */
#include "cli.h"

#include <pagewood/trace.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_USAGE 2
#define FOR_TRAINING (PGW_FOR_TRAINING | PGW_FOR_OBJECTIVE)

typedef struct command {
    const char *name;
    pgw_status (*run)(cli_job *job, pgw_error *error);
    const char *synopsis;
    const char *summary;
    const char *details;
    unsigned uses;      /* of options, besides PGW_FOR_ENGINE */
    unsigned arguments; /* that it needs */
    bool takes_more;
    bool needs_output;
} command;

static const command commands[] = {
    {"ingest", run_ingest, "INPUT... -o CACHE", "read files once, and make a cache of them",
     "INPUT is a file of CSV, LIBSVM or .npy, plain or gzip; a folder of shards; or -\n"
     "for standard input. CACHE is a directory: new, empty, or a cache. One that is\n"
     "up to date is reused, and any other is rebuilt. With --append, the options for\n"
     "reading files default to those that built the cache.\n",
     FOR_OUTPUT | PGW_FOR_READING | PGW_FOR_BUILDING | PGW_FOR_KEEPING, 1, .takes_more = true,
     .needs_output = true},
    {"recut", run_recut, "CACHE", "make a cache's cuts afresh, after appends",
     "Cuts and models are then those of one build of all the rows. It needs the raw pages,\n"
     "and room for a second copy of the cache until it is done.\n",
     0, 1, .takes_more = false},
    {"info", run_info, "CACHE", "describe a cache, and the memory that training needs",
     "Prints its shape, sizes and features, and the least and the fully resident budget.\n"
     "Those are for train with the same options and --threads. --valid must be a cache.\n",
     PGW_FOR_PLANNING, 1, .takes_more = false},
    {"cuts", run_cuts, "CACHE", "print the thresholds between each feature's bins",
     "A value that equals a threshold is in the bin above it.\n", 0, 1, .takes_more = false},
    {"verify", run_verify, "CACHE", "check every byte of a cache",
     "All damage is reported, with its files and pages. The exit status is 1 if any is left.\n",
     FOR_VERIFYING, 1, .takes_more = false},
    {"drop", run_drop, "CACHE PART", "remove pages or metadata from a cache",
     "PART is sparse (the raw values), ghist, columns, ellpack, cuts, or a field such as\n"
     "weight. The last pages that hold the features cannot be dropped.\n",
     PGW_FOR_CUTS, 2, .takes_more = false},
    {"remove", run_remove, "CACHE", "remove a cache, with its pages on other disks",
     "Files in its directory that are not the cache's stay.\n", 0, 1, .takes_more = false},
    {"scan", run_scan, "CACHE", "time passes over a cache's pages",
     "Shows what each pass fetches from disk, and what it finds in memory.\n", FOR_SCANNING, 1,
     .takes_more = false},
    {"train", run_train, "DATA... -o MODEL.json", "train boosted trees",
     "DATA is a cache, or what ingest takes, which is then cached for this run only.\n"
     "Options have XGBoost's names and defaults, and XGBoost loads the model.\n"
     "LightGBM's names, such as --num-leaves, are taken too.\n",
     FOR_OUTPUT | FOR_TRAINING | PGW_FOR_ONE_MODEL | PGW_FOR_READING | PGW_FOR_BUILDING, 1,
     .takes_more = true, .needs_output = true},
    {"cv", run_cv, "DATA...", "cross-validate, with all folds in the same passes",
     "DATA is as for train. Rows, or queries, are dealt to folds by --split. Prints each\n"
     "round's mean and deviation over the folds; --early-stopping goes by that mean.\n"
     "With -o MODEL.json, the folds' models are saved as MODEL.fold0.json and so on.\n",
     FOR_OUTPUT | FOR_FOLDING | FOR_TRAINING | PGW_FOR_READING | PGW_FOR_BUILDING, 1,
     .takes_more = true},
    {"predict", run_predict, "MODEL.json DATA...", "predict with a model",
     "DATA is a cache, or what ingest takes. Prints one line a row, with classes\n"
     "separated by commas. Columns and categories are matched to the model by name.\n",
     FOR_OUTPUT | PGW_FOR_PREDICTING | PGW_FOR_READING, 2, .takes_more = true},
    {"eval", run_eval, "MODEL.json DATA...", "score a model on labelled data",
     "DATA is a cache, or what ingest takes. Prints each metric's name and value.\n",
     PGW_FOR_EVALUATING | PGW_FOR_READING, 2, .takes_more = true},
    {"importance", run_importance, "MODEL.json", "show what a model's splits say of each feature",
     "For each feature that is split on: the number of splits (weight), their mean gain\n"
     "and hessian (cover), and the totals of those, as XGBoost's get_score has them.\n",
     0, 1, .takes_more = false},
};

#define COMMAND_COUNT (sizeof commands / sizeof *commands)

static void print_overview(FILE *file)
{
    fputs("Usage: pagewood COMMAND [ARGUMENT]... [OPTION]...\n\n"
          "Trains boosted trees on data larger than memory, within one memory budget.\n\n"
          "Commands:\n",
          file);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(file, "  %-12s%s\n", commands[i].name, commands[i].summary);
    fputs("\nExample:\n"
          "  pagewood ingest sales.csv.gz -o sales.pgw --label price\n"
          "  pagewood train sales.pgw -o model.json --memory 2G\n"
          "  pagewood predict model.json new.csv\n\n"
          "`pagewood COMMAND --help` lists a command's options, and `pagewood --version`\n"
          "prints the version. The exit status is 0, 1 for a failure, or 2 for wrong usage.\n",
          file);
}

static void print_command_help(const command *chosen)
{
    printf("Usage: pagewood %s %s [OPTION]...\n  %s\n\n%s", chosen->name, chosen->synopsis,
           chosen->summary, chosen->details);
    options_print(chosen->uses | PGW_FOR_ENGINE);
}

static pgw_status parse_job(const command *chosen, char **words, cli_job *job, pgw_error *error)
{
    cli_options *options = &job->options;

    PGW_TRY(options_parse(options, chosen->uses | PGW_FOR_ENGINE, words, error));
    if (options->help) {
        print_command_help(chosen);
        return PGW_OK;
    }
    if (options->arguments.count < chosen->arguments || (chosen->needs_output && !options->output))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s needs %s", chosen->name, chosen->synopsis);
    if (options->arguments.count > chosen->arguments && !chosen->takes_more)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s takes one %s, and \"%s\" is a second",
                        chosen->name, chosen->synopsis,
                        options->arguments.items[chosen->arguments]);
    return check_trace_path(options, error);
}

static pgw_status name_own_trace(cli_job *job, uint32_t rank, pgw_error *error)
{
    const char **path = &job->options.engine.trace_path;

    if (!*path || rank == 0)
        return PGW_OK;
    if (asprintf(&job->trace_path, "%s.%u", *path, rank) < 0) {
        job->trace_path = NULL;
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for the trace's name");
    }
    *path = job->trace_path;
    return PGW_OK;
}

static pgw_status run_on_engine(const command *chosen, cli_job *job, pgw_error *error)
{
    PGW_TRY(compare_commands(job, chosen->name, error));
    PGW_TRY(chosen->run(job, error));
    console_erase_bar();
    return check_written(stdout, NULL, error);
}

static pgw_status run_job(const command *chosen, char **words, const pgw_collective *ranks,
                          cli_job *job, pgw_error *error)
{
    cli_options *options = &job->options;
    pgw_status status = parse_job(chosen, words, job, error);

    if (status == PGW_OK && options->help)
        return stand_aside(ranks, check_written(stdout, NULL, error), error);
    if (status == PGW_OK && ranks)
        status = name_own_trace(job, ranks->rank, error);
    if (status != PGW_OK)
        return stand_aside(ranks, status, error);
    options->engine.collective = ranks;
    console_start(&options->engine, options->quiet, options->json);
    PGW_TRY(pgw_engine_open(&options->engine, &job->engine, error));
    pgw_ranks_begin(job->engine);
    return end_joint_command(job->engine, run_on_engine(chosen, job, error), error);
}

static pgw_status run_command(const command *chosen, char **words, cli_files files,
                              const pgw_collective *ranks, pgw_error *error)
{
    cli_job job = {.start_seconds = monotonic_seconds(), .files = files};
    pgw_status status = run_job(chosen, words, ranks, &job, error);

    console_erase_bar();
    pgw_model_close(job.model);
    pgw_model_close(job.init_model);
    pgw_free(job.feature_weights);
    for (uint32_t set = 0; set < PGW_VALID_SETS_MAX; set++)
        pgw_dataset_close(job.valid_sets[set].dataset);
    pgw_dataset_close(job.companion);
    pgw_dataset_close(job.dataset);
    if (status == PGW_OK && job.engine)
        status = pgw_trace_flush(job.engine, error);
    pgw_engine_close(job.engine);
    options_free(&job.options);
    free(job.trace_path);
    return status;
}

static pgw_status run_without_command(const char *word, pgw_error *error)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        print_overview(stdout);
    else if (strcmp(word, "--version") == 0)
        printf("pagewood %s\n", pgw_version());
    else if (word[0] == '-')
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a command must come before %s", word);
    else
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there is no command \"%s\"", word);
    return check_written(stdout, NULL, error);
}

/*
 * A file opened later would take the number of a closed stream, and what is printed would land in
 * it. The stand-in is opened the wrong way round, so using the stream still fails.
 */
static bool stand_in_for_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 &&
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
            return false;
    }
    return true;
}

/* Ranks other than 0 print their results to nowhere. */
static bool ready_streams(bool speaks)
{
    /* Messages are escaped byte by byte, and should still arrive whole. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    return stand_in_for_closed_streams() && (speaks || freopen("/dev/null", "w", stdout));
}

static const command *find_command(const char *name)
{
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    }
    return NULL;
}

static void report_failure(const command *chosen, const pgw_error *error, pgw_status status)
{
    /* A signal may surface as a failed system call, whose message would mislead. */
    console_report("error", console_interrupted() ? "interrupted" : error->message);
    if (status == PGW_ERR_ARGUMENT)
        fprintf(stderr, "Try `pagewood %s%s--help`.\n", chosen ? chosen->name : "",
                chosen ? " " : "");
}

int cli_main(int argc, char **argv, cli_files files, const pgw_collective *ranks)
{
    const command *chosen = argc < 2 ? NULL : find_command(argv[1]);
    bool speaks = !ranks || ranks->rank == 0;
    pgw_error error = {0};
    pgw_status status;

    if (!ready_streams(speaks))
        status = PGW_FAIL(&error, PGW_ERR_IO,
                          "a standard stream is closed, and /dev/null cannot be opened");
    else if (argc < 2)
        status = PGW_FAIL(&error, PGW_ERR_ARGUMENT, "there is no command");
    else
        status = chosen ? PGW_OK : run_without_command(argv[1], &error);
    status = chosen && status == PGW_OK ? run_command(chosen, argv + 2, files, ranks, &error)
                                        : stand_aside(ranks, status, &error);
    if (status == PGW_OK)
        return EXIT_SUCCESS;
    if (speaks && argc < 2 && status == PGW_ERR_ARGUMENT)
        print_overview(stderr);
    else if (speaks)
        report_failure(chosen, &error, status);
    return status == PGW_ERR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
}
