/* The schema of some of a table's features. */
#include "input/columns/conventions.h"

#include <pagewood/view.h>

static pgw_status copy_categories(const pgw_schema *from, uint32_t feature, pgw_schema *into,
                                  uint32_t number, pgw_error *error)
{
    const pgw_dictionary *dictionary = pgw_schema_dictionary(from, feature);

    if (!dictionary)
        return PGW_OK;
    for (uint32_t code = 0; code < dictionary->names.count; code++)
        PGW_TRY(pgw_schema_add_category(into, number, pgw_names_get(&dictionary->names, code),
                                        pgw_names_length(&dictionary->names, code), NULL, error));
    return dictionary->names.count
               ? PGW_OK
               : pgw_schema_set_categorical(into, number, dictionary->count, error);
}

static pgw_status fill(const pgw_schema *from, const bool *features, pgw_schema *into,
                       pgw_error *error)
{
    for (uint32_t feature = 0, number = 0; feature < from->features; feature++) {
        if (!features[feature])
            continue;
        if (from->names.count)
            PGW_TRY(pgw_schema_add_name(into, pgw_schema_name(from, feature), error));
        PGW_TRY(copy_categories(from, feature, into, number++, error));
    }
    PGW_TRY(copy_categories(from, PGW_LABEL, into, PGW_LABEL, error));
    PGW_TRY(pgw_schema_set_roles(into, from->label, from->weight, error));
    return pgw_conventions_select(from, features, into, error);
}

pgw_status pgw_schema_select(const pgw_schema *schema, const bool *features, pgw_schema **selected,
                             pgw_error *error)
{
    uint32_t count = 0;

    for (uint32_t feature = 0; feature < schema->features; feature++)
        count += features[feature];
    PGW_TRY(pgw_schema_create(schema->engine, count, selected, error));

    pgw_status status = fill(schema, features, *selected, error);

    if (status != PGW_OK) {
        pgw_schema_release(*selected);
        *selected = NULL;
    }
    return status;
}
