#include "tree/numbering.h"

#include <pagewood/view.h>

#include <stdlib.h>

pgw_status pgw_numbering_select(pgw_numbering *self, const pgw_info *table, pgw_model *model,
                                pgw_error *error)
{
    pgw_schema *schema;

    if (!table->selected_features || !pgw_schema_name(table->schema, 0))
        return PGW_OK;
    PGW_TRY(pgw_alloc(table->engine, &self->listed, table->selected_feature_count, sizeof(uint32_t),
                      "a model", error));
    for (uint32_t feature = 0; feature < table->features; feature++)
        if (table->selected_features[feature])
            self->listed[self->listed_count++] = feature;
    PGW_TRY(pgw_schema_select(table->schema, table->selected_features, &schema, error));
    pgw_schema_release(model->schema);
    model->schema = schema;
    return PGW_OK;
}

void pgw_numbering_close(pgw_numbering *self, const pgw_info *table)
{
    for (uint32_t feature = 0; self->codes && feature < table->features; feature++)
        pgw_free(self->codes[feature]);
    pgw_free(self->codes);
    pgw_free(self->features);
    pgw_free(self->listed);
    pgw_schema_release(self->schema);
}

static int compare_codes(const void *a, const void *b)
{
    return (*(const uint32_t *)a > *(const uint32_t *)b) -
           (*(const uint32_t *)a < *(const uint32_t *)b);
}

void pgw_sort_codes(uint32_t *codes, uint32_t count)
{
    qsort(codes, count, sizeof *codes, compare_codes);
}

uint32_t pgw_listed_number(const pgw_numbering *self, uint32_t feature)
{
    if (!self->listed)
        return feature;

    const uint32_t *found =
        bsearch(&feature, self->listed, self->listed_count, sizeof feature, compare_codes);

    return (uint32_t)(found - self->listed);
}

uint32_t pgw_table_number(const pgw_numbering *self, uint32_t number)
{
    if (!self->listed)
        return number;
    return number < self->listed_count ? self->listed[number] : PGW_NONE;
}

void pgw_renumber_split(const pgw_numbering *self, pgw_node *split, uint32_t *categories)
{
    if (self->codes && split->category_count) {
        uint32_t *codes = categories + split->category_start;

        for (uint32_t i = 0; i < split->category_count; i++)
            codes[i] = self->codes[split->feature][codes[i]];
        pgw_sort_codes(codes, split->category_count);
    }
    split->feature =
        self->features ? self->features[split->feature] : pgw_listed_number(self, split->feature);
}
