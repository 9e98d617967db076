/* Folders named key=value, which give columns to the files in them. */
#include "dataset/table/dataset.h"
#include "input/source/text.h"

#include <limits.h>
#include <stdio.h>

/* Gives the next folder of the path that is named key=value, with its slash, or an empty span. */
static pgw_span take_partition(const char **path)
{
    for (const char *slash; (slash = strchr(*path, '/'));) {
        pgw_span folder = {*path, (size_t)(slash + 1 - *path)};

        *path = slash + 1;
        if (memchr(folder.text, '=', folder.length))
            return folder;
    }
    return (pgw_span){0};
}

/* A key that is percent-encoded may be any column. */
static bool may_be_column(const pgw_dataset *dataset, pgw_span key)
{
    const pgw_settings *settings = &pgw_dataset_table(dataset)->history.settings;
    const pgw_schema *schema = pgw_dataset_info(dataset)->schema;
    char name[NAME_MAX + 1];

    snprintf(name, sizeof name, "%.*s", (int)key.length, key.text);
    /* An option may have given it a role. */
    for (uint32_t i = 0; i < settings->count; i++)
        if (strcmp(settings->list[i].value, name) == 0)
            return true;
    return strchr(name, '%') || pgw_schema_find(schema, name) != PGW_NONE ||
           (schema->label && strcmp(name, schema->label) == 0);
}

bool pgw_partitions_differ(const pgw_dataset *dataset, const char *path, const char *other)
{
    for (pgw_span own; (own = take_partition(&path)).length;) {
        pgw_span key = {own.text, strcspn(own.text, "=")};
        const char *rest = other;
        bool has_key = false;
        bool has_value = false;

        for (pgw_span theirs; (theirs = take_partition(&rest)).length;) {
            has_key |= span_starts_with(theirs, (pgw_span){key.text, key.length + 1});
            has_value |= span_starts_with(theirs, own);
        }
        if (has_key && !has_value && (!dataset || may_be_column(dataset, key)))
            return true;
    }
    return false;
}
