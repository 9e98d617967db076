/* The description of a cache that several commands print. */
#include "cli.h"

void emit_feature_names(pgw_emitter *json, const pgw_info *info)
{
    pgw_emit_open(json, "feature_names", '[');
    for (uint32_t feature = 0; pgw_schema_name(info->schema, feature); feature++)
        pgw_emit_text(json, NULL, pgw_schema_name(info->schema, feature));
    pgw_emit_close(json, ']');
}

static void emit_schema(pgw_emitter *json, const pgw_info *info)
{
    const pgw_schema *schema = info->schema;

    emit_feature_names(json, info);
    pgw_emit_open(json, "categorical", '[');
    for (uint32_t feature = 0; feature < info->features; feature++) {
        if (!pgw_schema_is_categorical(schema, feature))
            continue;
        pgw_emit_open(json, NULL, '{');
        emit_integer(json, "feature", feature);
        emit_integer(json, "categories", pgw_schema_categories(schema, feature));
        pgw_emit_close(json, '}');
    }
    pgw_emit_close(json, ']');
    pgw_emit_text(json, "label", pgw_schema_label(schema));
    pgw_emit_text(json, "weight", pgw_schema_weight(schema));
    pgw_emit_open(json, "classes", '[');
    for (uint32_t code = 0; pgw_schema_category(schema, PGW_LABEL, code); code++)
        pgw_emit_text(json, NULL, pgw_schema_category(schema, PGW_LABEL, code));
    pgw_emit_close(json, ']');
}

void emit_info(pgw_emitter *json, const pgw_info *info)
{
    emit_integer(json, "rows", info->rows);
    emit_integer(json, "appended_rows", info->appended_rows);
    emit_integer(json, "features", info->features);
    emit_integer(json, "entries", info->entries);
    emit_integer(json, "groups", info->groups);
    emit_integer(json, "ranks", pgw_rank_count(info->engine));
    emit_integer(json, "pages", info->pages);
    emit_integer(json, "page_rows", info->page_rows_max);
    emit_integer(json, "max_bin", info->cuts ? info->cuts->max_bin : 0);
    emit_integer(json, "bins", info->cuts ? info->cuts->offsets[info->features] : 0);
    emit_bool(json, "has_labels", info->has_labels);
    emit_bool(json, "has_weights", info->has_weights);
    emit_bool(json, "has_lower_bounds", info->has_lower_bounds);
    emit_bool(json, "has_upper_bounds", info->has_upper_bounds);
    emit_integer(json, "base_margins", info->base_margins);
    emit_kinds(json, "bytes", info->disk_bytes);
    emit_schema(json, info);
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
