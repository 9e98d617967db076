#include "dataset/categories.h"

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

static pgw_status use_expected(const pgw_dictionary *dictionary, const pgw_schema *expected,
                               bool strict, float *codes, pgw_error *error)
{
    for (uint32_t i = 0; i < dictionary->count; i++) {
        const char *name = pgw_names_get(&dictionary->names, i);
        uint32_t code = pgw_schema_find_category(expected, dictionary->feature, name, strlen(name));

        if (code == PGW_NONE && strict)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the label \"%.200s\" is not one of the reference's classes", name);
        codes[i] = code == PGW_NONE ? NAN : (float)code;
    }
    return PGW_OK;
}

pgw_status pgw_settle_categories(pgw_schema *found, const pgw_schema *expected, bool strict_classes,
                                 pgw_recodings *features, pgw_recodings *classes, pgw_error *error)
{
    pgw_engine *engine = found->engine;

    for (uint32_t i = 0; i < found->dictionary_count; i++) {
        pgw_dictionary *dictionary = &found->dictionaries[i];
        bool is_label = dictionary->feature == PGW_LABEL;
        pgw_recodings *into = is_label ? classes : features;

        PGW_TRY(pgw_grow(engine, &into->list, into->count + 1, sizeof(pgw_recoding), what, error));

        pgw_recoding *recoding = &into->list[into->count++];

        *recoding = (pgw_recoding){dictionary->feature, dictionary->count, NULL};
        PGW_TRY(pgw_alloc(engine, &recoding->codes, recoding->count, sizeof(float), what, error));
        if (expected)
            PGW_TRY(use_expected(dictionary, expected, is_label && strict_classes, recoding->codes,
                                 error));
        else if (!use_own_codes(dictionary, recoding->codes))
            PGW_TRY(use_sorted_names(engine, dictionary, recoding->codes, error));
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
