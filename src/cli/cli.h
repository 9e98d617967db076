/* What the commands share. A command's PGW_ERR_ARGUMENT is reported as wrong usage. */
#ifndef PGW_CLI_CLI_H
#define PGW_CLI_CLI_H

#include "console.h"
#include "numbers.h"
#include "options.h"

#include <pagewood/plumbing.h>
#include <pagewood/ranks.h>
#include <pagewood/view.h>

typedef struct cli_report {
    int fd; /* of a scratch file */
    uint64_t size;
    pgw_error failure; /* of the first write that failed */
} cli_report;

/* Does what pgw_ingest does. The Python package's command has one that reads Parquet too. */
typedef pgw_status cli_reader(pgw_engine *engine, const char *const *inputs,
                              const pgw_file_options *file_options, const char *path,
                              const pgw_build_options *options, pgw_dataset **dataset,
                              pgw_error *error);

/* Likewise, for pgw_append. */
typedef pgw_status cli_appender(pgw_dataset *dataset, const char *const *inputs,
                                const pgw_file_options *file_options,
                                const pgw_append_options *options, pgw_dataset **appended,
                                pgw_error *error);

typedef struct cli_files {
    cli_reader *read;
    cli_appender *append;
} cli_files;

/* Runs a command line, and returns the exit status of all its ranks. `ranks` may be NULL. */
int cli_main(int argc, char **argv, cli_files files, const pgw_collective *ranks);

/* restart.c. Starts the process again, from `argv`, if OpenMP has loaded with unfit settings. */
void restart_with_own_settings(char **argv);

/* One run of a command. What the command opens, it leaves here for main() to close. */
typedef struct cli_job {
    cli_options options;
    double start_seconds;
    cli_files files;
    pgw_engine *engine;
    pgw_dataset *dataset;
    pgw_dataset *companion; /* the held-out rows, ingest's reference, or what a change began with */
    pgw_valid_set valid_sets[PGW_VALID_SETS_MAX]; /* as in options.sets */
    pgw_model *model;
    pgw_model *init_model;
    float *feature_weights;
    cli_report report;
    char *trace_path; /* of a rank other than 0 */
} cli_job;

PGW_CHECKED pgw_status run_ingest(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_recut(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_info(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_cuts(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_verify(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_drop(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_remove(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_scan(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_train(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_cv(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_predict(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_eval(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status run_importance(cli_job *job, pgw_error *error);

/* train.c, for cv too. The first needs no data, and completes job->options.train. */
PGW_CHECKED pgw_status check_training_options(cli_job *job, pgw_error *error);
PGW_CHECKED pgw_status open_training_data(cli_job *job, pgw_error *error);

/* The first gives job->options.train the validation sets; the second opens those that are caches.
 */
void name_valid_sets(cli_job *job);
PGW_CHECKED pgw_status open_cached_sets(cli_job *job, pgw_error *error);

/* The start of a round's line, and the summary's lines on passes and memory. */
void print_round_heading(const cli_job *job, uint32_t index, double seconds);
void print_training_costs(const cli_job *job, uint64_t passes, const pgw_stats *stats);

/* files.c. Lists of paths end with NULL. */

/* Refuses files that cannot be read, and a cache among other paths. */
PGW_CHECKED pgw_status check_data(char *const *paths, pgw_error *error);

/* Opens a cache, or builds a temporary one from files. */
PGW_CHECKED pgw_status open_data(cli_job *job, char *const *paths, const pgw_build_options *build,
                                 pgw_dataset **dataset, pgw_error *error);

/* Replaces `*dataset` by the same rows with cuts of `max_bin`, which are made if need be. */
PGW_CHECKED pgw_status use_max_bin(pgw_dataset **dataset, uint32_t max_bin, pgw_error *error);

/* Opens the data that follows the model among the arguments, as job->dataset for job->model. */
PGW_CHECKED pgw_status open_data_for_model(cli_job *job, pgw_error *error);

/* Refuses options that a cache cannot follow. `other_files` says that some files are read too. */
PGW_CHECKED pgw_status check_cache_options(const cli_options *options, const pgw_dataset *cache,
                                           bool other_files, pgw_error *error);

/* Reports any write to `file` that has failed. `path` is NULL for standard output. */
PGW_CHECKED pgw_status check_written(FILE *file, const char *path, pgw_error *error);

/* views.c. Refuses what is wrong with --rows, --features and --holdout whatever the data. */
PGW_CHECKED pgw_status check_view_options(const cli_options *options, pgw_error *error);

/* Narrows job->dataset by those options. What --holdout takes from it becomes job->companion. */
PGW_CHECKED pgw_status apply_views(cli_job *job, pgw_error *error);

/* describe.c. A cache's description, as members of an open object or as lines of text. */
void emit_info(pgw_emitter *json, const pgw_info *info);
void emit_feature_names(pgw_emitter *json, const pgw_info *info);
void print_summary(const pgw_info *info);

/* ranks.c. All of these are collective, and do the plain thing for a process that is alone. */

/* Refuses ranks that differ in more than the options that describe their machines. */
PGW_CHECKED pgw_status compare_commands(const cli_job *job, const char *name, pgw_error *error);

/* Ends the joint work that a command is, and returns its outcome on all ranks. */
PGW_CHECKED pgw_status end_joint_command(pgw_engine *engine, pgw_status status, pgw_error *error);

/* For a rank that has no command to run: tells the others, which may have. `ranks` may be NULL. */
PGW_CHECKED pgw_status stand_aside(const pgw_collective *ranks, pgw_status status,
                                   pgw_error *error);

/* The dataset's info, with the rows, groups, entries, pages and disk bytes of all ranks. */
PGW_CHECKED pgw_status total_info(const pgw_dataset *dataset, pgw_info *total, pgw_error *error);

/* As pgw_predict, but the rows of all ranks come to rank 0's callback, in order. */
PGW_CHECKED pgw_status predict_in_order(cli_job *job, const pgw_predict_options *options,
                                        pgw_error *error);

/* report.c */

/*
 * A JSON report that grows during long work is kept in a scratch file, so that a failure prints
 * none of it. Finishing closes the file, and prints it if `status`, which is returned, is PGW_OK.
 */
PGW_CHECKED pgw_status report_begin(cli_job *job, pgw_emitter *json, pgw_error *error);
PGW_CHECKED pgw_status report_finish(cli_job *job, pgw_emitter *json, pgw_status status,
                                     pgw_error *error);

/* output.c */

/* Refuses a path for a model that could not be written, is an input, or holds something else. */
PGW_CHECKED pgw_status check_output(const cli_options *options, pgw_error *error);

/* The same for predictions, which are known by the mark that a flushed file of them is given. */
PGW_CHECKED pgw_status check_predictions_output(const cli_options *options, pgw_error *error);
void mark_predictions(FILE *file);

bool is_same_file(const char *path, const char *other);

/* Refuses a path for --trace that the command also uses for something else. */
PGW_CHECKED pgw_status check_trace_path(const cli_options *options, pgw_error *error);

/* Whether `path` is the file or pipe that takes standard output. Terminals do not count. */
bool is_standard_output(const char *path);

/* counters.c */

/* The engine's counters, less those of `before`; the fields that do not count are as they stand. */
pgw_stats counters_since(pgw_engine *engine, const pgw_stats *before);
uint64_t sum_kinds(const uint64_t *counts);
const char *kind_name(pgw_kind kind);
const char *io_name(pgw_io io);

/* An object with a count for each kind of page, from an array that pgw_kind indexes. */
void emit_kinds(pgw_emitter *json, const char *key, const uint64_t *counts);

/* Members for what was read and written; and for how the engine runs, and its memory. */
void emit_traffic(pgw_emitter *json, const pgw_stats *stats);
void emit_engine(pgw_emitter *json, const pgw_stats *stats);

/* A summary's line for the GPU, if the job has one. */
void print_device(pgw_engine *engine, const pgw_stats *stats);

#endif
