#include "dataset/categories.h"

#include "base/engine.h"
#include "pages/sparse.h"

#include <math.h>

/* Integers below this are their own codes. Above it, unused codes would cost too many bins. */
#define OWN_CODES_MAX 65536

static const char what[] = "the names of columns and categories";

bool pgw_recode_value(const pgw_recoding *recoding, float *value)
{
    if (isnan(*value))
        return true;
    if (*value < 0 || *value >= (float)recoding->count)
        return false;
    *value = recoding->codes[(uint32_t)*value];
    return true;
}

bool pgw_recode_page(const pgw_recodings *recodings, const pgw_sparse *page, uint32_t rows)
{
    for (uint32_t row = 0; recodings->count && row < rows; row++) {
        for (uint32_t i = 0; i < recodings->count; i++) {
            float *value = (float *)pgw_sparse_find(page, row, recodings->list[i].feature);

            if (value && !pgw_recode_value(&recodings->list[i], value))
                return false;
        }
    }
    return true;
}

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
    uint32_t *old_numbers;
    pgw_status status;

    PGW_TRY(pgw_alloc(engine, &old_numbers, dictionary->count, sizeof(uint32_t), what, error));
    status = pgw_names_sort(engine, &dictionary->names, old_numbers, error);
    for (uint32_t code = 0; status == PGW_OK && code < dictionary->count; code++)
        codes[old_numbers[code]] = (float)code;
    pgw_free(old_numbers);
    return status;
}

/* Gives codes to the names that the recoding does not have yet. */
static pgw_status use_expected(const pgw_dictionary *dictionary, const pgw_schema *expected,
                               bool strict, pgw_recoding *recoding, pgw_error *error)
{
    for (uint32_t i = recoding->count; i < dictionary->count; i++) {
        const char *name = pgw_names_get(&dictionary->names, i);
        uint32_t code = pgw_schema_find_category(expected, dictionary->feature, name, strlen(name));

        if (code == PGW_NONE && strict)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the label \"%.200s\" is not one of the training set's classes", name);
        recoding->codes[i] = code == PGW_NONE ? NAN : (float)code;
    }
    recoding->count = dictionary->count;
    return PGW_OK;
}

/* Makes sure of recoding number `at`, with room for all the dictionary's names. */
static pgw_status reserve(pgw_engine *engine, pgw_recodings *recodings, uint32_t at,
                          const pgw_dictionary *dictionary, pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &recodings->list, at + 1, sizeof(pgw_recoding), what, error));
    recodings->count = MAX(recodings->count, at + 1);
    recodings->list[at].feature = dictionary->feature;
    return pgw_grow(engine, &recodings->list[at].codes, dictionary->count, sizeof(float), what,
                    error);
}

pgw_status pgw_match_categories(const pgw_schema *found, const pgw_schema *expected,
                                pgw_recodings *features, pgw_error *error)
{
    for (uint32_t i = 0; i < found->dictionary_count && found->dictionaries[i].feature != PGW_LABEL;
         i++) {
        PGW_TRY(reserve(found->engine, features, i, &found->dictionaries[i], error));
        PGW_TRY(use_expected(&found->dictionaries[i], expected, false, &features->list[i], error));
    }
    return PGW_OK;
}

/* Gives the names their own codes, and moves them to `into` unless that is NULL. */
static pgw_status use_found(pgw_engine *engine, pgw_dictionary *dictionary, pgw_recoding *recoding,
                            pgw_dictionary *into, pgw_error *error)
{
    recoding->count = dictionary->count;
    if (!use_own_codes(dictionary, recoding->codes))
        PGW_TRY(use_sorted_names(engine, dictionary, recoding->codes, error));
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

bool pgw_leaves_categories_open(const pgw_schema *schema)
{
    for (uint32_t i = 0; i < schema->dictionary_count; i++)
        if (schema->dictionaries[i].count == 0)
            return true;
    return false;
}

pgw_status pgw_settle_categories(pgw_schema *found, pgw_settling how, pgw_recodings *features,
                                 pgw_recodings *classes, pgw_error *error)
{
    for (uint32_t i = 0; i < found->dictionary_count; i++) {
        pgw_dictionary *dictionary = &found->dictionaries[i];
        pgw_dictionary *open =
            how.fills ? pgw_schema_dictionary(how.expected, dictionary->feature) : NULL;
        bool is_label = dictionary->feature == PGW_LABEL;
        pgw_recodings *into = is_label ? classes : features;
        uint32_t at = is_label ? 0 : i;

        PGW_TRY(reserve(found->engine, into, at, dictionary, error));
        if (!how.expected || (open && open->count == 0))
            PGW_TRY(use_found(found->engine, dictionary, &into->list[at], open, error));
        else
            PGW_TRY(use_expected(dictionary, how.expected, is_label && how.strict_classes,
                                 &into->list[at], error));
        if (how.expected)
            warn_if_none_is_known(how.expected, dictionary, &into->list[at]);
    }
    return PGW_OK;
}

void pgw_recodings_clear(pgw_recodings *recodings)
{
    for (uint32_t i = 0; recodings->list && i < recodings->count; i++)
        pgw_free(recodings->list[i].codes);
    pgw_free(recodings->list);
    *recodings = (pgw_recodings){0};
}

static uint64_t hash_list(const pgw_names *names, uint64_t seed)
{
    return pgw_hash(names->text, pgw_names_text_bytes(names), seed);
}

uint64_t pgw_hash_names(const pgw_schema *schema, uint64_t seed)
{
    uint64_t hash = hash_list(&schema->names, seed);

    for (uint32_t i = 0; i < schema->dictionary_count; i++)
        hash = hash_list(&schema->dictionaries[i].names, hash + schema->dictionaries[i].feature);
    return hash;
}
