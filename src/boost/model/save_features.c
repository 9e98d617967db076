/*
 * Describes the features as XGBoost does, so that it checks a data frame's columns and recodes its
 * categories. This is for other programs alone: loading reads Pagewood's own attribute.
 */
#include "model/writer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define INT64_ARRAY 15 /* among XGBoost's kinds of JSON value */

static const char what[] = "the names in a model file";

#define NUMBER_BYTES 32 /* for "f16777215", or " - 18446744073709551616" */

/* What another program must first do to a feature, as the end of a name; or empty. */
typedef struct suffix {
    char text[3 * NUMBER_BYTES];
} suffix;

/*
 * With an origin the trees split on a difference, as in "day - 20240103". And no tree knows the
 * numbers that were missing in training, which a frame may still have: "size without -999". A
 * matrix has a parameter for those, and a category that has a name is refused if it is unknown.
 */
static suffix suffix_of(const pgw_schema *schema, uint32_t feature)
{
    double origin = pgw_schema_origin(schema, feature);
    double number;
    uint32_t missing = pgw_schema_missing_numbers(schema, &number, 1);
    suffix end = {""};

    if (origin != 0)
        snprintf(end.text, NUMBER_BYTES, " %c %.0f", origin < 0 ? '+' : '-', fabs(origin));
    if (missing && pgw_schema_name(schema, feature) && !pgw_schema_category(schema, feature, 0))
        snprintf(end.text + strlen(end.text), sizeof end.text - NUMBER_BYTES, " without %.15g%s",
                 number, missing > 1 ? " etc" : "");
    return end;
}

/* Gives what the trees split on, or NULL unless some such feature has a suffix. */
static pgw_status find_used(const pgw_model *model, pgw_importance **used, pgw_error *error)
{
    uint32_t features = pgw_schema_features(model->schema);
    uint32_t feature = 0;

    while (feature < features && !*suffix_of(model->schema, feature).text)
        feature++;
    if (feature == features)
        return PGW_OK;
    PGW_TRY(pgw_alloc(model->engine, used, features, sizeof **used, what, error));
    PGW_TRY(pgw_model_importance(model, *used, error));
    for (; feature < features; feature++)
        if ((*used)[feature].weight && *suffix_of(model->schema, feature).text)
            return PGW_OK;
    pgw_free(pgw_steal(used));
    return PGW_OK;
}

/*
 * Gives the name by which XGBoost asks for a feature, in `*name` from pgw_grow. One that is not the
 * feature's own gets underscores until no other has it, and is noted in `renamed`.
 */
static pgw_status xgboost_name(const pgw_model *model, uint32_t feature, bool is_used,
                               pgw_schema *renamed, char **name, pgw_error *error)
{
    const char *own = pgw_schema_name(model->schema, feature);
    suffix end = is_used ? suffix_of(model->schema, feature) : (suffix){""};
    size_t size = (own ? strlen(own) : NUMBER_BYTES) + sizeof end;

    PGW_TRY(pgw_grow(model->engine, name, size, 1, what, error));

    size_t length = (size_t)(own ? snprintf(*name, size, "%s%s", own, end.text)
                                 : snprintf(*name, size, "f%u%s", feature, end.text));

    /* XGBoost takes no data with these in a name. */
    for (char *at = *name; (at = strpbrk(at, "[]<"));)
        *at = '_';
    if (!own || strcmp(*name, own) == 0)
        return PGW_OK;
    while (pgw_schema_find(model->schema, *name) != PGW_NONE ||
           pgw_schema_find(renamed, *name) != PGW_NONE) {
        PGW_TRY(pgw_grow(model->engine, name, length + 2, 1, what, error));
        memcpy(*name + length++, "_", 2);
    }
    return pgw_schema_add_name(renamed, *name, error);
}

PGW_DEFINE_AUTO(pgw_schema_release)

static pgw_status write_names(pgw_model_writer *writer, const pgw_importance *used, uint32_t count)
{
    const pgw_model *model = writer->model;
    PGW_AUTO(pgw_schema_release) pgw_schema *renamed = NULL;
    PGW_AUTO(pgw_free) char *name = NULL;

    PGW_TRY(pgw_schema_create(model->engine, pgw_schema_features(model->schema), &renamed,
                              writer->error));
    for (uint32_t feature = 0; feature < count; feature++) {
        PGW_TRY(xgboost_name(model, feature, used && used[feature].weight, renamed, &name,
                             writer->error));
        PGW_TRY(pgw_model_write_name(writer, NULL, name));
    }
    return PGW_OK;
}

static bool has_categories(const pgw_schema *schema)
{
    for (uint32_t feature = 0; feature < pgw_schema_features(schema); feature++)
        if (pgw_schema_categories(schema, feature))
            return true;
    return false;
}

pgw_status pgw_model_write_features(pgw_model_writer *writer)
{
    const pgw_schema *schema = writer->model->schema;
    pgw_emitter *json = &writer->json;
    PGW_AUTO(pgw_free) pgw_importance *used = NULL;

    PGW_TRY(find_used(writer->model, &used, writer->error));

    /* Numbers without names need no types, and may be millions. */
    bool named = pgw_schema_name(schema, 0) || used;
    bool typed = named || has_categories(schema);

    pgw_emit_open(json, "feature_names", '[');
    PGW_TRY(write_names(writer, used, named ? pgw_schema_features(schema) : 0));
    pgw_model_end_list(json);
    pgw_emit_open(json, "feature_types", '[');
    for (uint32_t feature = 0; typed && feature < pgw_schema_features(schema); feature++)
        pgw_emit_text(json, NULL, pgw_schema_is_categorical(schema, feature) ? "c" : "float");
    pgw_model_end_list(json);
    return PGW_OK;
}

/* One feature's categories; a numeric feature has none. */
typedef struct category_list {
    const pgw_schema *schema;
    uint32_t feature;
    uint32_t count;
    bool integers; /* XGBoost matches these by value, and others by their bytes */
} category_list;

static const char *name_of(const category_list *list, uint32_t code)
{
    return pgw_schema_category(list->schema, list->feature, code);
}

/* A code that stands for itself is spelt in `digits`. */
static const char *text_of(const category_list *list, uint32_t code, char digits[NUMBER_BYTES])
{
    if (name_of(list, code))
        return name_of(list, code);
    snprintf(digits, NUMBER_BYTES, "%u", code);
    return digits;
}

static int64_t value_of(const category_list *list, uint32_t code)
{
    const char *name = name_of(list, code);

    return name ? strtoll(name, NULL, 10) : code;
}

static category_list categories_of(const pgw_schema *schema, uint32_t feature)
{
    category_list list = {schema, feature, pgw_schema_categories(schema, feature), false};

    /* "007" and "+7" are text: as numbers they would merge with "7". */
    list.integers = list.count > 0 && !pgw_schema_source_type(schema, feature);
    for (uint32_t code = 0; list.integers && name_of(&list, code); code++) {
        char plain[24];

        snprintf(plain, sizeof plain, "%" PRId64, value_of(&list, code));
        list.integers = strcmp(plain, name_of(&list, code)) == 0;
    }
    return list;
}

static void write_integers(pgw_emitter *json, const category_list *list)
{
    pgw_emit(json, "type", "%d", INT64_ARRAY);
    pgw_emit_open(json, "values", '[');
    for (uint32_t code = 0; code < list->count; code++)
        pgw_emit(json, NULL, "%" PRId64, value_of(list, code));
    pgw_emit_close(json, ']');
}

/* As an Arrow array of strings. */
static void write_texts(pgw_emitter *json, const category_list *list)
{
    uint64_t bytes = 0;
    char digits[NUMBER_BYTES];

    pgw_emit_open(json, "offsets", '[');
    for (uint32_t code = 0; list->count && code <= list->count; code++) {
        bytes += code ? strlen(text_of(list, code - 1, digits)) : 0;
        pgw_emit(json, NULL, "%" PRIu64, bytes);
    }
    pgw_emit_close(json, ']');
    pgw_emit_open(json, "values", '[');
    for (uint32_t code = 0; code < list->count; code++)
        for (const char *at = text_of(list, code, digits); *at; at++)
            pgw_emit(json, NULL, "%d", (int8_t)*at);
    pgw_emit_close(json, ']');
}

/* The order of XGBoost's binary search, whose bytes are signed. */
static int compare_categories(const void *a, const void *b, void *context)
{
    const category_list *list = context;
    uint32_t one = *(const uint32_t *)a;
    uint32_t other = *(const uint32_t *)b;

    if (list->integers)
        return (value_of(list, one) > value_of(list, other)) -
               (value_of(list, one) < value_of(list, other));

    char digits[2][NUMBER_BYTES];
    const int8_t *left = (const int8_t *)text_of(list, one, digits[0]);
    const int8_t *right = (const int8_t *)text_of(list, other, digits[1]);

    for (; *left && *left == *right; left++)
        right++;
    return *left && *right ? *left - *right : !*right - !*left;
}

static bool is_in_order(category_list *list)
{
    for (uint32_t code = 1; code < list->count; code++)
        if (compare_categories(&(uint32_t){code - 1}, &code, list) > 0)
            return false;
    return true;
}

static pgw_status write_order(pgw_model_writer *writer, category_list *list)
{
    PGW_AUTO(pgw_free) uint32_t *codes = NULL;

    /* Most lists are in order, and so a checkpoint of them needs no memory. */
    if (!is_in_order(list)) {
        /* The second half stays untouched: it pays for the copy that qsort makes. */
        PGW_TRY(pgw_alloc(writer->model->engine, &codes, list->count, 2 * sizeof *codes, what,
                          writer->error));
        for (uint32_t code = 0; code < list->count; code++)
            codes[code] = code;
        qsort_r(codes, list->count, sizeof *codes, compare_categories, list);
    }
    for (uint32_t i = 0; i < list->count; i++)
        pgw_emit(&writer->json, NULL, "%u", codes ? codes[i] : i);
    return PGW_OK;
}

pgw_status pgw_model_write_cats(pgw_model_writer *writer)
{
    const pgw_schema *schema = writer->model->schema;
    uint32_t features = pgw_schema_features(schema);
    pgw_emitter *json = &writer->json;
    uint64_t total = 0;

    if (!has_categories(schema))
        return PGW_OK;
    pgw_emit_open(json, "cats", '{');
    pgw_emit_open(json, "enc", '[');
    for (uint32_t feature = 0; feature < features; feature++) {
        category_list list = categories_of(schema, feature);

        pgw_emit_open(json, NULL, '{');
        (list.integers ? write_integers : write_texts)(json, &list);
        pgw_emit_close(json, '}');
    }
    pgw_model_end_list(json);
    pgw_emit_open(json, "sorted_idx", '[');
    for (uint32_t feature = 0; feature < features; feature++) {
        category_list list = categories_of(schema, feature);

        PGW_TRY(write_order(writer, &list));
    }
    pgw_model_end_list(json);
    pgw_emit_open(json, "feature_segments", '[');
    pgw_emit(json, NULL, "0");
    for (uint32_t feature = 0; feature < features; feature++) {
        total += pgw_schema_categories(schema, feature);
        pgw_emit(json, NULL, "%" PRIu64, total);
    }
    pgw_emit_close(json, ']');
    pgw_emit_close(json, '}');
    pgw_emit_line(json);
    return PGW_OK;
}
