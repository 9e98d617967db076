/* The schema of some of a table's features. */
#include "input/columns/conventions.h"

#include <pagewood/view.h>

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
        PGW_TRY(pgw_schema_copy_categories(into, number++, pgw_schema_dictionary(schema, feature),
                                           error));
    }
    PGW_TRY(pgw_schema_copy_categories(into, PGW_LABEL, pgw_schema_dictionary(schema, PGW_LABEL),
                                       error));
    PGW_TRY(pgw_schema_set_roles(into, schema->label, schema->weight, error));
    PGW_TRY(pgw_conventions_select(schema, features, into, error));
    *selected = pgw_steal(&into);
    return PGW_OK;
}
