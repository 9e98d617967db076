/* What -o may replace: an empty file, or an earlier result of the same command. */
#include "cli.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Nothing in a column of numbers tells predictions from a user's data, so their file is marked. */
#define MARK_NAME "user.pagewood.predictions"

/* It holds only until something else writes to the file. */
typedef struct mark {
    char text[64];
} mark;

static mark mark_of(const struct stat *file)
{
    mark made = {0};

    snprintf(made.text, sizeof made.text, "%jd %jd.%09ld", (intmax_t)file->st_size,
             (intmax_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec);
    return made;
}

void mark_predictions(FILE *file)
{
    struct stat written;

    if (fstat(fileno(file), &written) != 0)
        return;

    mark made = mark_of(&written);

    /* Without it they are no less right, and the next run says what to do. */
    fsetxattr(fileno(file), MARK_NAME, made.text, strlen(made.text), 0);
}

static bool is_predictions(const char *path)
{
    mark found = {0};
    struct stat file;

    return stat(path, &file) == 0 &&
           getxattr(path, MARK_NAME, found.text, sizeof found.text - 1) > 0 &&
           strcmp(found.text, mark_of(&file).text) == 0;
}

static bool same_file(const struct stat *file, const struct stat *other)
{
    return file->st_dev == other->st_dev && file->st_ino == other->st_ino;
}

static bool lists_file(const text_list *paths, const struct stat *file)
{
    struct stat other;

    for (size_t i = 0; i < paths->count; i++) {
        if (stat(paths->items[i], &other) == 0 && same_file(file, &other))
            return true;
    }
    return false;
}

static bool is_input(const cli_options *options, const struct stat *file)
{
    for (uint32_t set = 0; set < options->set_count; set++)
        if (lists_file(&options->sets[set].paths, file))
            return true;
    return lists_file(&options->arguments, file);
}

bool is_same_file(const char *path, const char *other)
{
    struct stat files[2];

    return stat(path, &files[0]) == 0 && stat(other, &files[1]) == 0 &&
           same_file(&files[0], &files[1]);
}

bool is_standard_output(const char *path)
{
    struct stat file;
    struct stat standard;

    return stat(path, &file) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
           !S_ISCHR(file.st_mode) && same_file(&file, &standard);
}

static pgw_status check_replaceable(const cli_options *options, bool (*is_own)(const char *path),
                                    const char *own, pgw_error *error)
{
    const char *path = options->output;
    struct stat file;
    pgw_output_effect effect;

    PGW_TRY(pgw_output_check(path, &effect, error));
    if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && is_input(options, &file))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s is an input, and cannot be the output too",
                        path);
    if (effect == PGW_OUTPUT_REPLACES && !is_own(path))
        return PGW_FAIL(error, PGW_ERR_FOREIGN,
                        "%s exists and is not %s, so it is left alone: remove it, or choose "
                        "another name",
                        path, own);
    return PGW_OK;
}

pgw_status check_output(const cli_options *options, pgw_error *error)
{
    return check_replaceable(options, pgw_is_model, "a model that Pagewood wrote", error);
}

pgw_status check_predictions_output(const cli_options *options, pgw_error *error)
{
    return check_replaceable(options, is_predictions, "marked as Pagewood's predictions", error);
}

pgw_status check_trace_path(const cli_options *options, pgw_error *error)
{
    const char *path = options->engine.trace_path;
    struct stat file;

    if (!path)
        return PGW_OK;
    if (strcmp(path, "-") == 0 || is_standard_output(path))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the trace needs a file, not standard output");
    if (options->output && strcmp(path, options->output) == 0)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s cannot be both the output and the trace",
                        path);
    if (stat(path, &file) == 0 && is_input(options, &file))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s is an input, and cannot be the trace too",
                        path);
    return PGW_OK;
}
