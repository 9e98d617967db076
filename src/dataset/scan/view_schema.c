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

pgw_status pgw_schema_select(const pgw_schema *schema, const bool *features, pgw_schema **selected,
                             pgw_error *error)
{
    PGW_AUTO(pgw_schema_release) pgw_schema *into = NULL;
    uint32_t count = 0;

    *selected = NULL;
    for (uint32_t feature = 0; feature < schema->features; feature++)
        count += features[feature];
    PGW_TRY(pgw_schema_create(schema->engine, count, &into, error));
    for (uint32_t feature = 0, number = 0; feature < schema->features; feature++) {
        if (!features[feature])
            continue;
        if (schema->names.count)
            PGW_TRY(pgw_schema_add_name(into, pgw_schema_name(schema, feature), error));
        PGW_TRY(copy_categories(schema, feature, into, number++, error));
    }
    PGW_TRY(copy_categories(schema, PGW_LABEL, into, PGW_LABEL, error));
    PGW_TRY(pgw_schema_set_roles(into, schema->label, schema->weight, error));
    PGW_TRY(pgw_conventions_select(schema, features, into, error));
    *selected = pgw_steal(&into);
    return PGW_OK;
}
