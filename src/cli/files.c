/* The paths that a command is given: what can be wrong with them is found before long work. */
#include "cli.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

pgw_status check_data(char *const *paths, pgw_error *error)
{
    for (char *const *path = paths; *path; path++) {
        if (strcmp(*path, "-") != 0 && access(*path, R_OK) != 0)
            return PGW_FAIL(error, PGW_ERR_IO, "cannot read %s: %s", *path, strerror(errno));
        if (paths[1] && pgw_is_cache(*path))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "%s is a cache, and cannot be joined to other data", *path);
    }
    return PGW_OK;
}

pgw_status open_data(cli_job *job, char *const *paths, const pgw_build_options *build,
                     pgw_dataset **dataset, pgw_error *error)
{
    if (pgw_is_cache(paths[0]))
        return pgw_dataset_open(job->engine, paths[0], dataset, error);
    PGW_TRY(job->files.read(job->engine, (const char *const *)paths, &job->options.file, NULL,
                            build, dataset, error));
    return console_relay_warnings(job->engine, error);
}

pgw_status use_max_bin(pgw_dataset **dataset, uint32_t max_bin, pgw_error *error)
{
    pgw_dataset *old = *dataset;
    pgw_status status = pgw_dataset_rebin(old, max_bin, dataset, error);

    pgw_dataset_close(old);
    return status;
}

static pgw_status refuse_option(const char *name, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                    "`%s` cannot change a cache that exists: leave it out, or ingest again", name);
}

/* Whether `column` is surely not the one that the cache took for a role. */
static bool other_column(const char *column, const char *role)
{
    bool number = column && column[strspn(column, "0123456789")] == '\0';

    return column && !number && (!role || strcmp(column, role) != 0);
}

pgw_status check_cache_options(const cli_options *options, const pgw_dataset *cache,
                               bool other_files, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(cache);
    const pgw_build_options *build = &options->build;

    if (build->page_rows && build->page_rows != info->page_rows_max &&
        !(info->pages <= 1 && build->page_rows > info->rows))
        return refuse_option("page_rows", error);
    if (options->reading_option && !other_files)
        return refuse_option(options->reading_option, error);

    /* The options are for the other files, but must not contradict the cache. */
    if (other_column(options->file.label, pgw_schema_label(info->schema)))
        return refuse_option("label", error);
    if (other_column(options->file.weight, pgw_schema_weight(info->schema)))
        return refuse_option("weight", error);
    for (const char *const *column = options->file.ignore; column && *column; column++) {
        if (pgw_schema_find(info->schema, *column) != PGW_NONE)
            return refuse_option("ignore", error);
    }
    return options->file.categorical ? refuse_option("categorical", error) : PGW_OK;
}

pgw_status open_data_for_model(cli_job *job, pgw_error *error)
{
    pgw_build_options build = {.raw_only = true, .schema = pgw_model_schema(job->model)};
    char **paths = job->options.arguments.items + 1;

    PGW_TRY(open_data(job, paths, &build, &job->dataset, error));
    if (pgw_is_cache(paths[0]))
        PGW_TRY(check_cache_options(&job->options, job->dataset, false, error));
    return apply_views(job, error);
}

pgw_status check_written(FILE *file, const char *path, pgw_error *error)
{
    if (fflush(file) == 0 && !ferror(file))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_IO, "cannot write %s: %s", path ? path : "standard output",
                    strerror(errno));
}
