/* Finds the model's features and categories in a dataset, and turns its rows into keys. */
#include "predict/matching.h"

#include <pagewood/view.h>

#include <float.h>
#include <stdlib.h>

static const char what[] = "matching the data to the model";

/* The first of the model's feature names that the data lacks, or NULL. */
static const char *first_absent_name(const pgw_schema *model, const pgw_schema *data)
{
    for (uint32_t feature = 0; feature < pgw_schema_features(model); feature++) {
        if (pgw_schema_find(data, pgw_schema_name(model, feature)) == PGW_NONE)
            return pgw_schema_name(model, feature);
    }
    return NULL;
}

/* As the columns of a file without a header are called, which says nothing of them. */
static bool has_numbered_names(const pgw_schema *schema)
{
    for (uint32_t feature = 0; feature < pgw_schema_features(schema); feature++) {
        const char *name = pgw_schema_name(schema, feature);

        if (name[0] != 'f' || name[1 + strspn(name + 1, "0123456789")] != '\0')
            return false;
    }
    return true;
}

static pgw_status choose_rule(const pgw_schema *model, const pgw_info *data, bool *by_name,
                              pgw_error *error)
{
    uint32_t features = pgw_schema_features(model);
    bool data_named = pgw_schema_name(data->schema, 0) != NULL;
    bool both_named = data_named && pgw_schema_name(model, 0) != NULL;
    const char *absent = both_named ? first_absent_name(model, data->schema) : NULL;

    *by_name = both_named && !absent;
    if (absent && data->features != features)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "the data has no feature \"%s\", and has %u features where the model has %u", absent,
            data->features, features);
    if (absent && !has_numbered_names(model) && !has_numbered_names(data->schema))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the data has no feature \"%s\": give its columns the model's names",
                        absent);
    if (absent)
        pgw_report(data->engine, PGW_LEVEL_WARNING,
                   "the data has no feature \"%s\": features are matched by position", absent);
    if (data_named && !both_named && data->features != features)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "the data has %u features, but the model has %u and no names to match them by",
            data->features, features);
    if (!data_named && data->features > features)
        pgw_report(data->engine, PGW_LEVEL_WARNING,
                   "the data has %u features, and those after the model's %u are passed over",
                   data->features, features);
    return PGW_OK;
}

static pgw_status type_mismatch(const pgw_schema *model, uint32_t feature, pgw_error *error)
{
    const char *name = pgw_schema_name(model, feature);
    const char *fault = pgw_schema_is_categorical(model, feature)
                            ? "is categorical in the model but numeric in the data"
                            : "is numeric in the model but categorical in the data";

    if (name)
        return PGW_FAIL(error, PGW_ERR_INPUT, "feature \"%s\" %s", name, fault);
    return PGW_FAIL(error, PGW_ERR_INPUT, "feature %u %s", feature, fault);
}

/* A matrix, which has no names, gives dates as bare seconds. */
pgw_status pgw_check_kind(const pgw_schema *model, uint32_t number, const pgw_info *data,
                          uint32_t feature, pgw_error *error)
{
    const char *then = pgw_schema_source_type(model, number);
    const char *now = pgw_schema_source_type(data->schema, feature);
    const char *name = pgw_schema_name(data->schema, feature);

    if (!name || pgw_schema_is_categorical(model, number) || data->feature_entries[feature] == 0 ||
        pgw_schema_takes_type(model, number, now))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT, "feature \"%s\" has %s in the model, but %s in the data",
                    name, then ? then : "numbers", now ? now : "numbers");
}

uint32_t pgw_forgotten_numbers(const pgw_schema *model, const pgw_schema *data,
                               double forgotten[PGW_FORGOTTEN_MAX])
{
    double kept[PGW_FORGOTTEN_MAX];
    const char *then = pgw_schema_conventions(model);
    const char *now = pgw_schema_conventions(data);

    if (!then || (now && strcmp(then, now) == 0))
        return 0;

    uint32_t count = pgw_schema_missing_numbers(model, forgotten, PGW_FORGOTTEN_MAX);
    uint32_t kept_count = pgw_schema_missing_numbers(data, kept, PGW_FORGOTTEN_MAX);

    /* Of more than can be compared, only the count is known. */
    if (count > PGW_FORGOTTEN_MAX)
        return kept_count >= count ? 0 : count;
    for (uint32_t i = 0; i < kept_count && i < PGW_FORGOTTEN_MAX; i++)
        for (uint32_t at = 0; at < count; at++)
            if (forgotten[at] == kept[i])
                forgotten[at--] = forgotten[--count];
    return count;
}

/* A cache that was built without the model has origins and missing numbers of its own. */
static pgw_status match_numbers(pgw_slot_source *source, pgw_forest *forest, uint32_t number,
                                const pgw_info *data, pgw_error *error)
{
    const pgw_schema *model = forest->model->schema;
    double model_origin = pgw_schema_origin(model, number);
    double origin = pgw_schema_origin(data->schema, source->feature);
    double forgotten[PGW_FORGOTTEN_MAX];

    PGW_TRY(pgw_check_kind(model, number, data, source->feature, error));
    source->forgotten_count = pgw_forgotten_numbers(model, data->schema, forgotten);
    if (source->forgotten_count > (data->page_bytes_max[PGW_KIND_SPARSE] ? PGW_FORGOTTEN_MAX : 0))
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "%g was missing in training, and the cache was built without that: " PGW_READ_AGAIN,
            forgotten[0]);
    for (uint32_t i = 0; i < source->forgotten_count; i++)
        source->forgotten[i] = (float)(forgotten[i] - origin);
    if (origin == model_origin || data->feature_entries[source->feature] == 0)
        return PGW_OK;
    if (origin == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "the model tells apart values of feature %u near %.0f, which the cache has "
                        "rounded to float32: " PGW_READ_AGAIN,
                        source->feature, model_origin);
    PGW_TRY(
        pgw_grow(data->engine, &forest->shifts, forest->slot_count, sizeof(double), what, error));
    forest->shifts[forest->slots[number]] = origin - model_origin;
    return PGW_OK;
}

static pgw_status refuse_left_out(const pgw_info *data, uint32_t feature, pgw_error *error)
{
    static const char fault[] = "which the view of the data leaves out";
    const char *name = pgw_schema_name(data->schema, feature);

    if (name)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the model splits on \"%s\", %s", name, fault);
    return PGW_FAIL(error, PGW_ERR_INPUT, "the model splits on feature %u, %s", feature, fault);
}

static pgw_status match_categories(pgw_slot_source *source, const pgw_schema *model,
                                   uint32_t feature, const pgw_info *data, pgw_error *error)
{
    bool named = pgw_schema_category(model, feature, 0) ||
                 pgw_schema_category(data->schema, source->feature, 0);

    source->categorical = true;
    if (!named || model == data->schema) {
        source->codes = pgw_schema_categories(model, feature);
        return PGW_OK;
    }
    source->codes = pgw_schema_categories(data->schema, source->feature);
    PGW_TRY(
        pgw_alloc(data->engine, &source->code_keys, source->codes, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_schema_match_categories(data->schema, source->feature, model, feature,
                                        source->code_keys, error));
    for (uint32_t *key = source->code_keys; key < source->code_keys + source->codes; key++)
        *key = *key == PGW_NONE ? 0 : pgw_order_key((float)*key);
    return PGW_OK;
}

pgw_status pgw_matching_open(pgw_matching *matching, pgw_forest *forest, const pgw_info *data,
                             pgw_error *error)
{
    const pgw_schema *model = forest->model->schema;
    bool by_name;

    *matching = (pgw_matching){0};
    PGW_TRY(choose_rule(model, data, &by_name, error));
    PGW_TRY(
        pgw_alloc(data->engine, &matching->slots, data->features, sizeof(uint32_t), what, error));
    memset(matching->slots, 0xff, data->features * sizeof(uint32_t));
    PGW_TRY(pgw_alloc(data->engine, &matching->sources, forest->slot_count, sizeof(pgw_slot_source),
                      what, error));
    matching->slot_count = forest->slot_count;

    for (uint32_t feature = 0; feature < pgw_schema_features(model); feature++) {
        uint32_t found =
            by_name ? pgw_schema_find(data->schema, pgw_schema_name(model, feature)) : feature;
        uint32_t slot = forest->slots[feature];
        bool present = found < data->features;
        bool categorical = pgw_schema_is_categorical(model, feature);

        if (present && categorical != pgw_schema_is_categorical(data->schema, found))
            return type_mismatch(model, feature, error);
        if (slot == PGW_NONE)
            continue;
        if (present && !pgw_has_feature(data, found))
            return refuse_left_out(data, found, error);
        matching->sources[slot].feature = present ? found : PGW_NONE;
        if (present)
            matching->slots[found] = slot;
        if (present && categorical)
            PGW_TRY(match_categories(&matching->sources[slot], model, feature, data, error));
        else if (present && model != data->schema)
            PGW_TRY(match_numbers(&matching->sources[slot], forest, feature, data, error));
    }
    return PGW_OK;
}

void pgw_matching_close(pgw_matching *matching)
{
    for (uint32_t slot = 0; slot < matching->slot_count; slot++)
        pgw_free(matching->sources[slot].code_keys);
    pgw_free(matching->sources);
    pgw_free(matching->slots);
}

static int compare_floats(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* No value is below -FLT_MAX, so that threshold divides no bin either. */
static bool is_edge(const pgw_cuts *cuts, uint32_t feature, float threshold)
{
    return threshold <= -FLT_MAX || bsearch(&threshold, cuts->values + cuts->offsets[feature],
                                            cuts->offsets[feature + 1] - cuts->offsets[feature],
                                            sizeof(float), compare_floats) != NULL;
}

pgw_status pgw_matching_check_cuts(const pgw_matching *matching, pgw_forest *forest,
                                   const pgw_info *data, pgw_error *error)
{
    const pgw_model *model = forest->model;
    pgw_tree *tree = &forest->tree;

    for (uint64_t position = 0, done = 0; done < model->tree_count; done++) {
        PGW_TRY(pgw_progress(data->engine, "checking trees", done, model->tree_count, error));
        PGW_TRY(pgw_model_read(model, &position, tree, error));
        for (const pgw_node *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            if (!node->left || node->category_count)
                continue;

            uint32_t feature = matching->sources[forest->slots[node->feature]].feature;

            if (feature != PGW_NONE &&
                !is_edge(data->cuts, feature, pgw_forest_threshold(forest, node)))
                return PGW_FAIL(error, PGW_ERR_INPUT,
                                "the dataset has no raw pages, and the model splits feature %u "
                                "inside one of its bins: build it with raw pages, or with the "
                                "training set as its reference",
                                feature);
        }
    }
    return PGW_OK;
}

void pgw_matching_fill(const pgw_matching *matching, const pgw_sparse *page, uint32_t row,
                       uint32_t *keys)
{
    pgw_put_keys(matching, page, row, keys, 1);
}

void pgw_matching_clear(const pgw_matching *matching, const pgw_sparse *page, uint32_t row,
                        uint32_t *keys)
{
    if (!page->offsets) {
        memset(keys, 0, matching->slot_count * sizeof *keys);
        return;
    }
    for (uint32_t at = page->offsets[row]; at < page->offsets[row + 1]; at++) {
        uint32_t slot = matching->slots[page->indices[at]];

        if (slot != PGW_NONE)
            keys[slot] = 0;
    }
}
