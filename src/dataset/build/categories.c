#include "dataset/build/categories.h"

#include "input/columns/caseless.h"
#include "input/columns/conventions.h"
#include "input/columns/spellings.h"

#include <math.h>
#include <stdio.h>

/* Integers below this are their own codes. Above it, unused codes would cost too many bins. */
#define OWN_CODES_MAX 65536

static const char what[] = "the names of columns and categories";

typedef struct settling {
    /* Whose codes the names get; NULL: the found ones, sorted in place. */
    const pgw_schema *expected;
    bool fills;          /* a feature that has no categories in `expected` gains those found */
    bool strict_classes; /* a class that `expected` lacks is an error, not a missing label */
    bool is_text;        /* the names are as a file spelled them; see spellings.h */
    bool keeps_zeros;    /* likewise */
} settling;

static bool use_own_codes(pgw_dictionary *dictionary, float *codes)
{
    pgw_names *names = &dictionary->names;
    uint32_t count = 0;

    for (uint32_t i = 0; i < names->count; i++) {
        uint32_t code = pgw_own_code(pgw_names_get(names, i), pgw_names_length(names, i));

        if (code >= OWN_CODES_MAX)
            return false;
        codes[i] = (float)code;
        count = MAX(count, code + 1);
    }
    pgw_names_clear(names);
    dictionary->count = count;
    return true;
}

static pgw_status use_sorted_names(pgw_engine *engine, pgw_dictionary *dictionary, float *codes,
                                   pgw_error *error)
{
    PGW_AUTO(pgw_free) uint32_t *old_numbers = NULL;

    PGW_TRY(pgw_alloc(engine, &old_numbers, dictionary->count, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_names_sort(engine, &dictionary->names, old_numbers, error));
    for (uint32_t code = 0; code < dictionary->count; code++)
        codes[old_numbers[code]] = (float)code;
    return PGW_OK;
}

/* Gives codes to the names that the recoding does not have yet. */
static pgw_status use_expected(pgw_engine *engine, const pgw_dictionary *dictionary, settling how,
                               pgw_recoding *recoding, pgw_error *error)
{
    PGW_CLEANUP(pgw_category_finder_clear)
    pgw_category_finder finder = {engine, how.expected, dictionary->feature,
                                  .keeps_zeros = how.keeps_zeros};

    for (; recoding->count < dictionary->count; recoding->count++) {
        pgw_span name = pgw_name_span(&dictionary->names, recoding->count);
        uint32_t code;

        PGW_TRY(pgw_find_category(&finder, name, &code, error));
        if (code == PGW_NONE && how.strict_classes && dictionary->feature == PGW_LABEL)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the label %s is not one of the training set's classes",
                            pgw_quote(name).text);
        recoding->codes[recoding->count] = code == PGW_NONE ? NAN : (float)code;
    }
    recoding->count = dictionary->count;
    return PGW_OK;
}

pgw_status pgw_match_categories(const pgw_schema *found, const pgw_schema *expected,
                                pgw_recodings *features, pgw_error *error)
{
    for (uint32_t i = 0; i < found->dictionary_count && found->dictionaries[i].feature != PGW_LABEL;
         i++) {
        PGW_TRY(pgw_recodings_reserve(found->engine, features, i, &found->dictionaries[i], error));
        PGW_TRY(use_expected(found->engine, &found->dictionaries[i],
                             (settling){.expected = expected}, &features->list[i], error));
    }
    return PGW_OK;
}

/* Leaves only the names that are kept, and `numbers` with their old numbers' new. */
static pgw_status respell(pgw_engine *engine, pgw_names *names, bool is_text, float *numbers,
                          pgw_error *error)
{
    PGW_CLEANUP(pgw_names_clear) pgw_names kept = {0};
    pgw_names old = *names;

    PGW_TRY(pgw_respell_categories(engine, names, is_text, &kept, numbers, error));
    if (kept.count > 0) {
        *names = kept;
        kept = old;
    }
    return PGW_OK;
}

/* Gives the names their own codes, and moves them to `into` unless that is NULL. */
static pgw_status use_found(pgw_engine *engine, pgw_dictionary *dictionary, bool is_text,
                            pgw_recoding *recoding, pgw_dictionary *into, pgw_error *error)
{
    PGW_AUTO(pgw_free) float *codes = NULL;

    recoding->count = dictionary->count;
    PGW_TRY(respell(engine, &dictionary->names, is_text, recoding->codes, error));
    if (dictionary->names.count > 0)
        dictionary->count = dictionary->names.count;
    PGW_TRY(pgw_alloc(engine, &codes, dictionary->count, sizeof *codes, what, error));
    if (!use_own_codes(dictionary, codes))
        PGW_TRY(use_sorted_names(engine, dictionary, codes, error));
    for (uint32_t i = 0; i < recoding->count; i++)
        recoding->codes[i] = codes[(uint32_t)recoding->codes[i]];
    if (into) {
        *into = *dictionary;
        *dictionary = (pgw_dictionary){.feature = into->feature};
    }
    return PGW_OK;
}

/* That is more likely another spelling than all new categories. */
static void warn_if_none_is_known(const pgw_schema *expected, const pgw_dictionary *dictionary,
                                  const pgw_recoding *recoding)
{
    const char *name = pgw_schema_name(expected, dictionary->feature);

    for (uint32_t i = 0; i < recoding->count; i++)
        if (!isnan(recoding->codes[i]))
            return;
    if (recoding->count > 1 && dictionary->feature != PGW_LABEL)
        pgw_warn(expected->engine,
                 "none of the %u categories of feature %u (\"%.200s\") was seen in training, so "
                 "all are missing",
                 recoding->count, dictionary->feature, name ? name : "");
}

static bool leaves_categories_open(const pgw_schema *schema)
{
    for (uint32_t i = 0; i < schema->dictionary_count; i++)
        if (schema->dictionaries[i].count == 0)
            return true;
    return false;
}

/* Completes the recodings of the names as `found`. */
static pgw_status settle_categories(pgw_schema *found, settling how, pgw_recodings *features,
                                    pgw_recodings *classes, pgw_error *error)
{
    for (uint32_t i = 0; i < found->dictionary_count; i++) {
        pgw_dictionary *dictionary = &found->dictionaries[i];
        pgw_dictionary *open =
            how.fills ? pgw_schema_dictionary(how.expected, dictionary->feature) : NULL;
        bool is_label = dictionary->feature == PGW_LABEL;
        pgw_recodings *into = is_label ? classes : features;
        uint32_t at = is_label ? 0 : i;

        PGW_TRY(pgw_recodings_reserve(found->engine, into, at, dictionary, error));
        if (!how.expected || (open && open->count == 0))
            PGW_TRY(
                use_found(found->engine, dictionary, how.is_text, &into->list[at], open, error));
        else
            PGW_TRY(use_expected(found->engine, dictionary, how, &into->list[at], error));
        if (how.expected)
            warn_if_none_is_known(how.expected, dictionary, &into->list[at]);
    }
    return PGW_OK;
}

/* One above the highest code that the names spell, or PGW_NONE if not all can be own codes. */
static uint32_t own_code_count(const pgw_names *names, uint32_t count)
{
    uint32_t limit = MAX(count, OWN_CODES_MAX);

    for (uint32_t i = 0; i < names->count; i++) {
        uint32_t code = pgw_own_code(pgw_names_get(names, i), pgw_names_length(names, i));

        if (code >= limit)
            return PGW_NONE;
        count = MAX(count, code + 1);
    }
    return count;
}

/* Values that were their own codes keep them, under the names that they spell. */
static pgw_status name_own_codes(pgw_engine *engine, pgw_dictionary *dictionary, pgw_error *error)
{
    for (uint32_t code = dictionary->names.count; code < dictionary->count;) {
        char name[16];
        int length = snprintf(name, sizeof name, "%u", code);

        PGW_TRY(pgw_names_add(engine, &dictionary->names, name, (size_t)length, &code, error));
        code++;
    }
    return PGW_OK;
}

static pgw_status list_unknown(const pgw_schema *schema, const pgw_dictionary *found, settling how,
                               pgw_names *unknown, pgw_error *error)
{
    PGW_CLEANUP(pgw_category_finder_clear)
    pgw_category_finder finder = {schema->engine, schema, found->feature,
                                  .keeps_zeros = how.keeps_zeros};

    for (uint32_t i = 0; i < found->names.count; i++) {
        pgw_span name = pgw_name_span(&found->names, i);
        uint32_t code;

        PGW_TRY(pgw_find_category(&finder, name, &code, error));
        if (code == PGW_NONE)
            PGW_TRY(pgw_names_add(schema->engine, unknown, name.text, name.length, &code, error));
    }
    return PGW_OK;
}

/* Threads meet names in any order, so they are sorted. */
static pgw_status add_unknown(pgw_schema *schema, uint32_t feature, pgw_names *unknown,
                              pgw_error *error)
{
    pgw_dictionary *dictionary = pgw_schema_dictionary(schema, feature);
    uint32_t count = own_code_count(unknown, dictionary->count);

    if (dictionary->names.count == 0 && count != PGW_NONE) {
        dictionary->count = count;
        return PGW_OK;
    }
    PGW_TRY(name_own_codes(schema->engine, dictionary, error));
    PGW_TRY(pgw_sort_names(schema->engine, unknown, error));
    for (uint32_t i = 0; i < unknown->count; i++)
        PGW_TRY(pgw_schema_add_category(schema, feature, pgw_names_get(unknown, i),
                                        pgw_names_length(unknown, i), NULL, error));
    return PGW_OK;
}

/* Gives the names that `schema` lacks its next codes, in sorted order. */
static pgw_status extend_categories(pgw_schema *schema, const pgw_schema *found, settling how,
                                    pgw_error *error)
{
    for (uint32_t i = 0; i < found->dictionary_count; i++) {
        uint32_t feature = found->dictionaries[i].feature;
        PGW_CLEANUP(pgw_names_clear) pgw_names unknown = {0};
        PGW_AUTO(pgw_free) float *numbers = NULL;

        if (!pgw_schema_is_categorical(schema, feature))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the rows have names where the cache has numbers");
        PGW_TRY(list_unknown(schema, &found->dictionaries[i], how, &unknown, error));
        PGW_TRY(pgw_alloc(schema->engine, &numbers, unknown.count, sizeof *numbers, what, error));
        PGW_TRY(respell(schema->engine, &unknown, how.is_text, numbers, error));
        PGW_TRY(add_unknown(schema, feature, &unknown, error));
    }
    return PGW_OK;
}

pgw_status pgw_sort_names(pgw_engine *engine, pgw_names *names, pgw_error *error)
{
    PGW_AUTO(pgw_free) uint32_t *old_numbers = NULL;

    PGW_TRY(pgw_alloc(engine, &old_numbers, names->count, sizeof(uint32_t), what, error));
    return pgw_names_sort(engine, names, old_numbers, error);
}

static void describe_classes(pgw_page_set *labels)
{
    const pgw_recoding *classes = labels->recodings.list;

    labels->facts.least = INFINITY;
    labels->facts.most = -INFINITY;
    for (uint32_t i = 0; i < classes->count; i++) {
        labels->facts.least = fminf(labels->facts.least, classes->codes[i]);
        labels->facts.most = fmaxf(labels->facts.most, classes->codes[i]);
    }
}

pgw_status pgw_settle_names(const pgw_build_options *options, const pgw_dataset *appended_to,
                            pgw_schema *found, bool is_text, pgw_schema **schema,
                            pgw_recodings *features, pgw_page_set *labels, pgw_error *error)
{
    const pgw_schema *expected = options->schema;
    bool extends = appended_to || options->extends;
    /* Cuts from elsewhere gain no categories, so that a validation set matches its reference. */
    bool adds_names =
        appended_to ? pgw_dataset_table(appended_to)->history.cut_rows > 0 : options->extends;
    settling how = {.fills = expected && !options->reference && !extends &&
                             leaves_categories_open(expected),
                    .strict_classes = !options->raw_only || appended_to,
                    .is_text = is_text,
                    .keeps_zeros = extends && is_text};
    PGW_CLEANUP(pgw_recodings_clear) pgw_recodings classes = {0};

    if (how.fills || extends)
        PGW_TRY(pgw_schema_copy(found->engine, expected, schema, error));
    else if (!*schema)
        *schema = pgw_schema_retain(expected ? expected : found);
    if (options->extends) {
        PGW_TRY(pgw_schema_set_roles(*schema, found->label, found->weight, error));
        PGW_TRY(pgw_schema_set_conventions(*schema, found->conventions, error));
    }
    if (appended_to)
        PGW_TRY(pgw_conventions_fill_types(found, pgw_dataset_table(appended_to)->entries, *schema,
                                           error));
    /* The readers take names for a numeric feature only if it has been empty. */
    for (uint32_t i = 0; appended_to && adds_names && i < found->dictionary_count; i++) {
        uint32_t feature = found->dictionaries[i].feature;

        if (feature != PGW_LABEL && !pgw_schema_is_categorical(*schema, feature))
            PGW_TRY(pgw_schema_set_categorical(*schema, feature, 0, error));
    }
    if (adds_names)
        PGW_TRY(extend_categories(*schema, found, how, error));
    how.expected = expected ? *schema : NULL;
    PGW_TRY(settle_categories(found, how, features, labels ? &labels->recodings : &classes, error));
    if (labels && labels->recodings.count)
        describe_classes(labels);
    return PGW_OK;
}
