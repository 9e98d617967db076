#include "pages/schema.h"

pgw_status pgw_schema_create(pgw_engine *engine, uint32_t features, pgw_schema **schema,
                             pgw_error *error)
{
    *schema = NULL;
    if (features > PGW_FEATURES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%u features are more than the limit of %u", features,
                        PGW_FEATURES_MAX);
    PGW_TRY(pgw_alloc(engine, schema, 1, sizeof **schema, "a schema", error));
    (*schema)->engine = engine;
    (*schema)->references = 1;
    (*schema)->features = features;
    return PGW_OK;
}

pgw_schema *pgw_schema_retain(const pgw_schema *schema)
{
    pgw_schema *retained = (pgw_schema *)schema;

    retained->references++;
    return retained;
}

void pgw_schema_release(pgw_schema *schema)
{
    if (!schema || atomic_fetch_sub(&schema->references, 1) > 1)
        return;
    for (uint32_t i = 0; i < schema->dictionary_count; i++)
        pgw_names_clear(&schema->dictionaries[i].names);
    pgw_names_clear(&schema->names);
    pgw_free(schema->dictionaries);
    pgw_free(schema->label);
    pgw_free(schema->weight);
    pgw_free(schema->conventions);
    pgw_free(schema);
}

pgw_status pgw_schema_add_name(pgw_schema *schema, const char *name, pgw_error *error)
{
    uint32_t number;

    if (schema->names.count == schema->features)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are more names than the %u features",
                        schema->features);
    if (pgw_schema_find(schema, name) != PGW_NONE)
        return PGW_FAIL(error, PGW_ERR_INPUT, "two features are named \"%s\"", name);
    return pgw_names_add(schema->engine, &schema->names, name, strlen(name), &number, error);
}

static pgw_status replace_text(pgw_engine *engine, char **place, const char *text, pgw_error *error)
{
    char *copy = NULL;

    if (text)
        PGW_TRY(pgw_copy_text(engine, &copy, text, error));
    pgw_free(*place);
    *place = copy;
    return PGW_OK;
}

pgw_status pgw_schema_set_roles(pgw_schema *schema, const char *label, const char *weight,
                                pgw_error *error)
{
    PGW_TRY(replace_text(schema->engine, &schema->label, label, error));
    return replace_text(schema->engine, &schema->weight, weight, error);
}

pgw_status pgw_schema_set_conventions(pgw_schema *schema, const char *text, pgw_error *error)
{
    return replace_text(schema->engine, &schema->conventions, text, error);
}

const char *pgw_schema_conventions(const pgw_schema *schema)
{
    return schema->conventions;
}

/* The position of the first dictionary whose feature is not below `feature`. */
static uint32_t dictionary_position(const pgw_schema *schema, uint32_t feature)
{
    return count_below((const uint32_t *)schema->dictionaries,
                       sizeof(pgw_dictionary) / sizeof(uint32_t), schema->dictionary_count,
                       feature);
}

pgw_dictionary *pgw_schema_dictionary(const pgw_schema *schema, uint32_t feature)
{
    uint32_t at = dictionary_position(schema, feature);

    if (at == schema->dictionary_count || schema->dictionaries[at].feature != feature)
        return NULL;
    return &schema->dictionaries[at];
}

static pgw_status ensure_dictionary(pgw_schema *schema, uint32_t feature,
                                    pgw_dictionary **dictionary, pgw_error *error)
{
    uint32_t at = dictionary_position(schema, feature);

    if (feature >= schema->features && feature != PGW_LABEL)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there is no feature %u among %u", feature,
                        schema->features);
    if (at == schema->dictionary_count || schema->dictionaries[at].feature != feature) {
        PGW_TRY(pgw_grow(schema->engine, &schema->dictionaries, schema->dictionary_count + 1,
                         sizeof(pgw_dictionary), "a schema", error));
        memmove(&schema->dictionaries[at + 1], &schema->dictionaries[at],
                (schema->dictionary_count++ - at) * sizeof(pgw_dictionary));
        schema->dictionaries[at] = (pgw_dictionary){.feature = feature};
    }
    *dictionary = &schema->dictionaries[at];
    return PGW_OK;
}

static pgw_status too_many_categories(pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "a column has more categories than the limit of %u",
                    PGW_CATEGORIES_MAX);
}

static pgw_status mixed_codes(uint32_t feature, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                    "feature %u cannot have categories both with and without names", feature);
}

pgw_status pgw_schema_set_categorical(pgw_schema *schema, uint32_t feature, uint32_t categories,
                                      pgw_error *error)
{
    pgw_dictionary *dictionary;

    if (categories > PGW_CATEGORIES_MAX)
        return too_many_categories(error);
    PGW_TRY(ensure_dictionary(schema, feature, &dictionary, error));
    if (dictionary->names.count && categories > dictionary->count)
        return mixed_codes(feature, error);
    dictionary->count = MAX(dictionary->count, categories);
    return PGW_OK;
}

pgw_status pgw_schema_add_category(pgw_schema *schema, uint32_t feature, const char *name,
                                   size_t length, uint32_t *code, pgw_error *error)
{
    pgw_dictionary *dictionary;
    uint32_t number;

    PGW_TRY(ensure_dictionary(schema, feature, &dictionary, error));
    if (dictionary->count != dictionary->names.count)
        return mixed_codes(feature, error);
    if (memchr(name, '\0', length))
        return PGW_FAIL(error, PGW_ERR_INPUT, "a category's name contains a NUL byte");
    if (dictionary->count == PGW_CATEGORIES_MAX &&
        pgw_names_find(&dictionary->names, name, length) == PGW_NONE)
        return too_many_categories(error);
    PGW_TRY(pgw_names_add(schema->engine, &dictionary->names, name, length, &number, error));
    dictionary->count = dictionary->names.count;
    if (code)
        *code = number;
    return PGW_OK;
}

pgw_status pgw_schema_copy_categories(pgw_schema *schema, uint32_t feature,
                                      const pgw_dictionary *from, pgw_error *error)
{
    if (!from)
        return PGW_OK;
    for (uint32_t code = 0; code < from->names.count; code++)
        PGW_TRY(pgw_schema_add_category(schema, feature, pgw_names_get(&from->names, code),
                                        pgw_names_length(&from->names, code), NULL, error));
    return pgw_schema_set_categorical(schema, feature, from->count, error);
}

pgw_status pgw_schema_copy(pgw_engine *engine, const pgw_schema *from, pgw_schema **copy,
                           pgw_error *error)
{
    PGW_AUTO(pgw_schema_release) pgw_schema *self = NULL;

    *copy = NULL;
    PGW_TRY(pgw_schema_create(engine, from->features, &self, error));
    for (uint32_t i = 0; i < from->names.count; i++)
        PGW_TRY(pgw_schema_add_name(self, pgw_names_get(&from->names, i), error));
    for (uint32_t i = 0; i < from->dictionary_count; i++)
        PGW_TRY(pgw_schema_copy_categories(self, from->dictionaries[i].feature,
                                           &from->dictionaries[i], error));
    PGW_TRY(pgw_schema_set_conventions(self, from->conventions, error));
    PGW_TRY(pgw_schema_set_roles(self, from->label, from->weight, error));
    *copy = pgw_steal(&self);
    return PGW_OK;
}

uint32_t pgw_schema_features(const pgw_schema *schema)
{
    return schema->features;
}

const char *pgw_schema_name(const pgw_schema *schema, uint32_t feature)
{
    return feature < schema->names.count ? pgw_names_get(&schema->names, feature) : NULL;
}

uint32_t pgw_schema_find(const pgw_schema *schema, const char *name)
{
    return pgw_names_find(&schema->names, name, strlen(name));
}

const char *pgw_schema_label(const pgw_schema *schema)
{
    return schema->label;
}

const char *pgw_schema_weight(const pgw_schema *schema)
{
    return schema->weight;
}

bool pgw_schema_is_categorical(const pgw_schema *schema, uint32_t feature)
{
    return pgw_schema_dictionary(schema, feature) != NULL;
}

uint32_t pgw_schema_categories(const pgw_schema *schema, uint32_t feature)
{
    const pgw_dictionary *dictionary = pgw_schema_dictionary(schema, feature);

    return dictionary ? dictionary->count : 0;
}

const char *pgw_schema_category(const pgw_schema *schema, uint32_t feature, uint32_t code)
{
    const pgw_dictionary *dictionary = pgw_schema_dictionary(schema, feature);

    if (!dictionary || code >= dictionary->names.count)
        return NULL;
    return pgw_names_get(&dictionary->names, code);
}

uint32_t pgw_own_code(const char *name, size_t length)
{
    uint32_t code = 0;

    /* "007" is a name: were it a code, it would merge with "7". */
    if (length == 0 || length > 8 || (length > 1 && name[0] == '0'))
        return PGW_NONE;
    for (size_t i = 0; i < length; i++) {
        if (name[i] < '0' || name[i] > '9')
            return PGW_NONE;
        code = code * 10 + (uint32_t)(name[i] - '0');
    }
    return code < PGW_CATEGORIES_MAX ? code : PGW_NONE;
}

uint32_t pgw_schema_find_category(const pgw_schema *schema, uint32_t feature, const char *name,
                                  size_t length)
{
    const pgw_dictionary *dictionary = pgw_schema_dictionary(schema, feature);
    uint32_t code;

    if (!dictionary)
        return PGW_NONE;
    if (dictionary->names.count)
        return pgw_names_find(&dictionary->names, name, length);
    code = pgw_own_code(name, length);
    return code < dictionary->count ? code : PGW_NONE;
}
