#include "dataset/table/recoding.h"

#include "pages/lookup.h"

#include <math.h>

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

/* Makes sure of recoding number `at`, with room for all the dictionary's names. */
pgw_status pgw_recodings_reserve(pgw_engine *engine, pgw_recodings *recodings, uint32_t at,
                                 const pgw_dictionary *dictionary, pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &recodings->list, at + 1, sizeof(pgw_recoding), what, error));
    recodings->count = MAX(recodings->count, at + 1);
    recodings->list[at].feature = dictionary->feature;
    return pgw_grow(engine, &recodings->list[at].codes, dictionary->count, sizeof(float), what,
                    error);
}

pgw_status pgw_recodings_copy(pgw_engine *engine, const pgw_recodings *from, pgw_recodings *copy,
                              pgw_error *error)
{
    for (uint32_t i = 0; i < from->count; i++) {
        const pgw_recoding *recoding = &from->list[i];

        PGW_TRY(pgw_recodings_reserve(
            engine, copy, i, &(pgw_dictionary){recoding->feature, .count = recoding->count},
            error));
        copy->list[i].count = recoding->count;
        memcpy(copy->list[i].codes, recoding->codes, recoding->count * sizeof(float));
    }
    copy->plain_pages = from->plain_pages;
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
