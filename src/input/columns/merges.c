#include "input/columns/merges.h"

#include "input/text.h"

#define RECENT_BITS 13

pgw_status pgw_merges_compare(pgw_engine *engine, pgw_merges *merges, pgw_exact_value exact,
                              pgw_merge *merge, pgw_error *error)
{
    float rounded = (float)exact.value;
    uint32_t bits;

    if (!merges->recent)
        PGW_TRY(pgw_alloc(engine, &merges->recent, 1U << RECENT_BITS, sizeof exact,
                          "checking the precision of values", error));
    memcpy(&bits, &rounded, sizeof bits);

    uint64_t key = ((uint64_t)exact.feature << 32 | bits) * UINT64_C(0x9e3779b97f4a7c15);
    pgw_exact_value *slot = &merges->recent[key >> (64 - RECENT_BITS)];
    /* An empty slot looks like a zero of feature 0. */
    bool twins =
        slot->feature == exact.feature && slot->value != 0 && (float)slot->value == rounded;

    *merge = (pgw_merge){exact.feature, {twins ? slot->value : exact.value, exact.value}};
    *slot = exact;
    return PGW_OK;
}

void pgw_merges_add(pgw_merges *merges, pgw_merge merge)
{
    if (merge.values[0] != merge.values[1] && pgw_merges_watch(merges, merge.feature))
        merges->found[merges->count++] = merge;
}

pgw_status pgw_merges_see(pgw_engine *engine, pgw_merges *merges, pgw_exact_value exact,
                          pgw_error *error)
{
    pgw_merge merge;

    if (!pgw_merges_watch(merges, exact.feature))
        return PGW_OK;
    PGW_TRY(pgw_merges_compare(engine, merges, exact, &merge, error));
    pgw_merges_add(merges, merge);
    return PGW_OK;
}

void pgw_merges_warn(const pgw_merges *merges, const pgw_schema *schema)
{
    for (const pgw_merge *merge = merges->found; merge < merges->found + merges->count; merge++) {
        const char *name = pgw_schema_name(schema, merge->feature);

        pgw_warn(schema->engine,
                 "column %s has values that float32 cannot tell apart, such as %s and %s; if the "
                 "difference matters, subtract an offset or use --categorical",
                 (name ? pgw_quote(span_of(name)) : pgw_format_number(merge->feature)).text,
                 pgw_format_number(merge->values[0]).text,
                 pgw_format_number(merge->values[1]).text);
    }
    if (merges->count == PGW_MERGES_MAX)
        pgw_warn(schema->engine, "further columns were not checked for such values");
}

void pgw_merges_clear(pgw_merges *merges)
{
    pgw_free(merges->recent);
    *merges = (pgw_merges){0};
}
