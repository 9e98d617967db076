/* The commands that inspect and trim a cache: info, cuts and drop. */
#include "cli.h"
#include "decimal.h"

#include <string.h>

#define FEATURES_SHOWN 40 /* by info, unless in JSON */

static void put_feature_names(json_writer *json, const pgw_info *info)
{
    put_open(json, "feature_names", '[');
    for (uint32_t feature = 0; pgw_schema_name(info->schema, feature); feature++)
        put_text(json, NULL, pgw_schema_name(info->schema, feature));
    put_close(json, ']');
}

static void put_schema(json_writer *json, const pgw_info *info)
{
    const pgw_schema *schema = info->schema;

    put_feature_names(json, info);
    put_open(json, "categorical", '[');
    for (uint32_t feature = 0; feature < info->features; feature++) {
        if (!pgw_schema_is_categorical(schema, feature))
            continue;
        put_open(json, NULL, '{');
        put_integer(json, "feature", feature);
        put_integer(json, "categories", pgw_schema_categories(schema, feature));
        put_close(json, '}');
    }
    put_close(json, ']');
    put_text(json, "label", pgw_schema_label(schema));
    put_text(json, "weight", pgw_schema_weight(schema));
    put_open(json, "classes", '[');
    for (uint32_t code = 0; pgw_schema_category(schema, PGW_LABEL, code); code++)
        put_text(json, NULL, pgw_schema_category(schema, PGW_LABEL, code));
    put_close(json, ']');
}

void put_info(json_writer *json, const pgw_info *info)
{
    put_integer(json, "rows", info->rows);
    put_integer(json, "features", info->features);
    put_integer(json, "entries", info->entries);
    put_integer(json, "groups", info->groups);
    put_integer(json, "pages", info->pages);
    put_integer(json, "page_rows", info->page_rows_max);
    put_integer(json, "max_bin", info->cuts ? info->cuts->max_bin : 0);
    put_integer(json, "bins", info->cuts ? info->cuts->offsets[info->features] : 0);
    put_bool(json, "has_labels", info->has_labels);
    put_bool(json, "has_weights", info->has_weights);
    put_bool(json, "has_lower_bounds", info->has_lower_bounds);
    put_bool(json, "has_upper_bounds", info->has_upper_bounds);
    put_kinds(json, "bytes", info->disk_bytes);
    put_schema(json, info);
}

static void print_labels(const pgw_info *info)
{
    const char *name = pgw_schema_label(info->schema);

    fputs("label     ", stdout);
    if (info->has_labels && name) {
        print_escaped(stdout, name);
        fputs(": ", stdout);
    }
    if (!info->has_labels)
        fputs(info->has_lower_bounds || info->has_upper_bounds ? "bounds" : "none", stdout);
    else if (pgw_schema_category(info->schema, PGW_LABEL, 0))
        printf("%s classes", format_count(pgw_schema_categories(info->schema, PGW_LABEL)).text);
    else
        printf("%g to %g", info->label_min, info->label_max);
    puts(info->has_weights ? ", weighted" : "");
}

void print_summary(const pgw_info *info)
{
    double cells = (double)info->rows * info->features;
    uint32_t categorical = 0;

    for (uint32_t feature = 0; feature < info->features; feature++)
        categorical += pgw_schema_is_categorical(info->schema, feature);
    printf("rows      %s\n", format_count(info->rows).text);
    printf("features  %s (%s categorical)\n", format_count(info->features).text,
           format_count(categorical).text);
    printf("entries   %s (%.3g%% of the cells)\n", format_count(info->entries).text,
           cells > 0 ? 100 * (double)info->entries / cells : 0);
    print_labels(info);
    if (info->groups)
        printf("groups    %s\n", format_count(info->groups).text);
    printf("pages     %s of up to %s rows\n", format_count(info->pages).text,
           format_count(info->page_rows_max).text);
    fputs("on disk  ", stdout);
    for (uint32_t kind = 0, shown = 0; kind <= PGW_KIND_METADATA; kind++)
        if (info->disk_bytes[kind])
            printf("%s %s %s", shown++ ? "," : "", format_bytes(info->disk_bytes[kind]).text,
                   kind_name(kind));
    putchar('\n');
}

static void print_features(const pgw_info *info)
{
    printf("\n%7s  %-11s  %9s  %s\n", "feature", "type", "bins", "name");
    for (uint32_t feature = 0; feature < info->features && feature < FEATURES_SHOWN; feature++) {
        const char *name = pgw_schema_name(info->schema, feature);
        const uint32_t *offsets = info->cuts ? info->cuts->offsets + feature : NULL;

        printf("%7u  %-11s  %9s  ", feature,
               pgw_schema_is_categorical(info->schema, feature) ? "categorical" : "numeric",
               offsets ? format_count(offsets[1] - offsets[0]).text : "-");
        print_escaped(stdout, name ? name : "-");
        putchar('\n');
    }
    if (info->features > FEATURES_SHOWN)
        printf("and %s more\n", format_count(info->features - FEATURES_SHOWN).text);
}

pgw_status run_info(cli_job *job, pgw_error *error)
{
    json_writer json = {.file = stdout};

    PGW_TRY(pgw_dataset_open(job->engine, job->options.arguments.items[0], &job->dataset, error));

    const pgw_info *info = pgw_dataset_info(job->dataset);

    console_erase_bar();
    if (job->options.json) {
        put_open(&json, NULL, '{');
        put_info(&json, info);
        put_close(&json, '}');
    } else {
        print_summary(info);
        print_features(info);
    }
    return PGW_OK;
}

/* A feature's last edge is infinity, and lies between no bins: these two leave it out. */
static void put_thresholds(json_writer *json, const pgw_cuts *cuts, uint32_t feature)
{
    put_open(json, NULL, '[');
    for (uint32_t bin = cuts->offsets[feature]; bin + 1 < cuts->offsets[feature + 1]; bin++)
        put_float(json, NULL, cuts->values[bin]);
    put_close(json, ']');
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
    json_writer json = {.file = stdout};

    PGW_TRY(pgw_dataset_open(job->engine, path, &job->dataset, error));

    const pgw_info *info = pgw_dataset_info(job->dataset);

    if (!info->cuts)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has raw pages only, and no cuts", path);
    console_disable_bar();
    if (job->options.json) {
        put_open(&json, NULL, '{');
        put_feature_names(&json, info);
        put_open(&json, "cuts", '[');
    }
    for (uint32_t feature = 0; feature < info->features && !ferror(stdout); feature++) {
        PGW_TRY(pgw_progress(job->engine, "printing cuts", feature, info->features, error));
        if (job->options.json)
            put_thresholds(&json, info->cuts, feature);
        else
            print_thresholds(info, feature);
    }
    if (job->options.json) {
        put_close(&json, ']');
        put_close(&json, '}');
    }
    return PGW_OK;
}

pgw_status run_drop(cli_job *job, pgw_error *error)
{
    char **words = job->options.arguments.items;
    uint32_t max_bin = job->options.build.max_bin;
    json_writer json = {.file = stdout};

    PGW_TRY(pgw_dataset_open(job->engine, words[0], &job->dataset, error));
    if (max_bin)
        PGW_TRY(use_max_bin(&job->dataset, max_bin, error));
    job->companion = job->dataset;
    PGW_TRY(pgw_dataset_drop(job->companion, words[1], &job->dataset, error));
    console_erase_bar();
    if (job->options.json) {
        put_open(&json, NULL, '{');
        put_info(&json, pgw_dataset_info(job->dataset));
        put_close(&json, '}');
    } else if (!job->options.quiet) {
        print_summary(pgw_dataset_info(job->dataset));
    }
    return PGW_OK;
}
