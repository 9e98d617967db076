/* --rows, --features and --holdout. */
#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Reads the digits at `*text`, if there are any, and moves past them. */
static bool take_number(const char **text, uint64_t *number)
{
    char *end;

    if (!isdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return errno == 0;
}

static pgw_status parse_rows(const char *given, pgw_view_options *view, pgw_error *error)
{
    const char *text = given;
    bool sound = (*text == ':' || take_number(&text, &view->row_begin)) && *text++ == ':';
    bool ended = sound && *text;

    if (!sound || (ended && (!take_number(&text, &view->row_end) || *text)))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "--rows takes A:B, A: or :B, with rows counted from 0, not \"%s\"", given);
    if (ended && view->row_end <= view->row_begin)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--rows %s has no rows: B is the first left out",
                        given);
    return PGW_OK;
}

pgw_status check_view_options(const cli_options *options, pgw_error *error)
{
    if (!isnan(options->holdout) && !(options->holdout > 0 && options->holdout < 1))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--holdout must be above 0 and below 1");
    if (!isnan(options->holdout) && options->valid.count)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "--holdout and --valid exclude each other");
    return options->rows ? parse_rows(options->rows, &(pgw_view_options){0}, error) : PGW_OK;
}

/* A name comes first, since it may look like a number or a range. */
static pgw_status flag_item(const pgw_info *info, const char *item, bool *flags, pgw_error *error)
{
    uint64_t first = pgw_schema_find(info->schema, item);
    uint64_t last = first;
    const char *text = item;

    if (first == PGW_NONE) {
        bool sound = take_number(&text, &first);

        last = first;
        if (sound && *text == '-') {
            text++;
            sound = take_number(&text, &last) && first <= last;
        }
        if (!sound || *text)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "--features: \"%s\" is not a feature's name, a number or a rising "
                            "range such as 3-7",
                            item);
    }
    if (last >= info->features)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "--features has %s, but the features are numbered from 0 to %u", item,
                        info->features - 1);
    memset(flags + first, true, last - first + 1);
    return PGW_OK;
}

static pgw_status replace_by_view(pgw_dataset **dataset, const pgw_view_options *view,
                                  pgw_error *error)
{
    pgw_dataset *old = *dataset;
    pgw_status status = pgw_dataset_view(old, view, dataset, error);

    pgw_dataset_close(old);
    return status;
}

static pgw_status narrow(cli_job *job, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(job->dataset);
    const text_list *items = &job->options.features;
    pgw_view_options view = {0};
    PGW_AUTO(pgw_free) bool *flags = NULL;

    if (job->options.rows)
        PGW_TRY(parse_rows(job->options.rows, &view, error));
    if (items->count)
        PGW_TRY(pgw_alloc(job->engine, &flags, info->features, sizeof *flags, "a view", error));
    for (size_t i = 0; i < items->count; i++)
        PGW_TRY(flag_item(info, items->items[i], flags, error));
    view.features = flags;
    return replace_by_view(&job->dataset, &view, error);
}

pgw_status apply_views(cli_job *job, pgw_error *error)
{
    const cli_options *options = &job->options;
    pgw_view_options draw = {.seed = options->train.seed, .share = options->holdout};

    if (options->rows || options->features.count)
        PGW_TRY(narrow(job, error));
    if (isnan(options->holdout))
        return PGW_OK;
    PGW_TRY(pgw_dataset_view(job->dataset, &draw, &job->companion, error));
    draw.complement = true;
    return replace_by_view(&job->dataset, &draw, error);
}
