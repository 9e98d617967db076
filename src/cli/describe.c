/* The description of a cache that several commands print. */
#include "cli.h"

void put_feature_names(json_writer *json, const pgw_info *info)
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
    put_integer(json, "appended_rows", info->appended_rows);
    put_integer(json, "features", info->features);
    put_integer(json, "entries", info->entries);
    put_integer(json, "groups", info->groups);
    put_integer(json, "ranks", pgw_rank_count(info->engine));
    put_integer(json, "pages", info->pages);
    put_integer(json, "page_rows", info->page_rows_max);
    put_integer(json, "max_bin", info->cuts ? info->cuts->max_bin : 0);
    put_integer(json, "bins", info->cuts ? info->cuts->offsets[info->features] : 0);
    put_bool(json, "has_labels", info->has_labels);
    put_bool(json, "has_weights", info->has_weights);
    put_bool(json, "has_lower_bounds", info->has_lower_bounds);
    put_bool(json, "has_upper_bounds", info->has_upper_bounds);
    put_integer(json, "base_margins", info->base_margins);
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
    if (info->has_labels && (info->has_lower_bounds || info->has_upper_bounds))
        fputs(", with bounds", stdout);
    if (info->base_margins)
        fputs(", with base margins", stdout);
    puts(info->has_weights ? ", weighted" : "");
}

void print_summary(const pgw_info *info)
{
    double cells = (double)info->rows * info->features;
    uint32_t categorical = 0;

    for (uint32_t feature = 0; feature < info->features; feature++)
        categorical += pgw_schema_is_categorical(info->schema, feature);
    printf("rows      %s", format_count(info->rows).text);
    if (info->appended_rows)
        printf(" (%s appended)", format_count(info->appended_rows).text);
    putchar('\n');
    printf("features  %s (%s categorical)\n", format_count(info->features).text,
           format_count(categorical).text);
    printf("entries   %s (%.3g%% of the cells)\n", format_count(info->entries).text,
           cells > 0 ? 100 * (double)info->entries / cells : 0);
    print_labels(info);
    if (info->groups)
        printf("groups    %s\n", format_count(info->groups).text);
    if (pgw_rank_count(info->engine) > 1)
        printf("ranks     %s\n", format_count(pgw_rank_count(info->engine)).text);
    printf("pages     %s of up to %s rows\n", format_count(info->pages).text,
           format_count(info->page_rows_max).text);
    fputs("on disk  ", stdout);
    for (uint32_t kind = 0, shown = 0; kind <= PGW_KIND_METADATA; kind++)
        if (info->disk_bytes[kind])
            printf("%s %s %s", shown++ ? "," : "", format_bytes(info->disk_bytes[kind]).text,
                   kind_name(kind));
    putchar('\n');
}
