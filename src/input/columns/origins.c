/*
 * An origin is a whole number that is taken off a feature's values before they are rounded. It
 * gives the digits of float32 to the values near it, and takes them from small ones. So each
 * candidate is tried on all that is known of the feature: its large values from their list, and its
 * small ones from the cuts.
 */
#include "input/columns/origins.h"

#include <float.h>
#include <pagewood/ranks.h>
#include <stdlib.h>

/* A column that is left with fewer floats than this, many of them merged, has lost its meaning. */
#define FLOATS_MIN 8

/* This many cuts that are neighbours in float32 show that the bins could be finer. */
#define CROWDED_CUTS 8

static const char what[] = "keeping large values exact";

static const pgw_large_values *list_of(const pgw_precision *self, uint32_t feature)
{
    return feature < self->large_count && pgw_lists_large(self, feature) ? self->large[feature]
                                                                         : NULL;
}

/* Adds the list that rank `from` has for a feature to those of the others. */
static pgw_status pool_list(pgw_precision *self, uint32_t feature, uint32_t from,
                            pgw_large_values *room, pgw_error *error)
{
    const pgw_large_values *own = feature < self->large_count ? self->large[feature] : NULL;

    room->count = own ? own->count : 0;
    if (own && own->count <= self->max_bin)
        memcpy(room->list, own->list, own->count * sizeof *own->list);
    PGW_TRY(pgw_broadcast(self->engine, from, room,
                          sizeof *room + self->max_bin * sizeof *room->list, what, error));
    for (uint32_t i = 0; i < room->count && pgw_lists_large(self, feature); i++)
        PGW_TRY(pgw_precision_list(self, feature, room->list[i], error));
    return PGW_OK;
}

static pgw_status pool(pgw_precision *self, uint32_t features, pgw_error *error)
{
    PGW_AUTO(pgw_free) int64_t *counts = NULL;
    PGW_AUTO(pgw_free) pgw_large_values *room = NULL;

    PGW_TRY(pgw_alloc(self->engine, &counts, features, sizeof *counts, what, error));
    PGW_TRY(pgw_alloc(self->engine, &room, 1, sizeof *room + self->max_bin * sizeof *room->list,
                      what, error));
    for (uint32_t feature = 0; feature < self->large_count; feature++)
        counts[feature] = self->large[feature] ? self->large[feature]->count : 0;
    PGW_TRY(pgw_allreduce(self->engine, counts, features, PGW_REDUCE_MAX, what, error));
    for (uint32_t feature = 0; feature < features; feature++) {
        for (uint32_t rank = 0; counts[feature] && rank < pgw_rank_count(self->engine); rank++) {
            int64_t is_full = !pgw_lists_large(self, feature);

            /* A list that has overflowed cannot be sent, and settles the matter for all. */
            PGW_TRY(pgw_allreduce(self->engine, &is_full, 1, PGW_REDUCE_MAX, what, error));
            if (is_full && feature < self->large_count)
                pgw_free(pgw_steal(&self->large[feature]));
            if (is_full)
                break;
            PGW_TRY(pool_list(self, feature, rank, room, error));
        }
    }
    return PGW_OK;
}

static pgw_number least_of(const pgw_large_value *large)
{
    return (pgw_number){large->value, .remainder = large->least};
}

static pgw_number most_of(const pgw_large_value *large)
{
    return (pgw_number){large->value, .remainder = large->most};
}

/* Counts the floats that still stand for several values with this origin, and gives the first. */
static uint32_t count_merges(const pgw_large_values *large, double origin,
                             const pgw_large_value **first)
{
    uint32_t count = 0;

    for (const pgw_large_value *at = large->list + large->count; at-- > large->list;) {
        if (at->least != at->most &&
            pgw_less_origin(least_of(at), origin) == pgw_less_origin(most_of(at), origin)) {
            *first = at;
            count++;
        }
    }
    return count;
}

/*
 * Whether several values lie within a few steps of float32, so that rows that are appended or
 * predicted later will fall between them. Dates are whole days apart.
 */
static bool is_crowded(const pgw_precision *self, uint32_t feature)
{
    const pgw_large_values *large = self->large[feature];
    float least = large->list[0].value;

    return !pgw_convention_of(&self->conventions, feature).type &&
           (large->count > 1 || large->list[0].least != large->list[0].most) &&
           large->list[large->count - 1].value - least <=
               fabsf(least) * FLT_EPSILON * (float)self->max_bin;
}

static bool may_need_origin(const pgw_precision *self, uint32_t feature)
{
    const pgw_large_value *first;

    return list_of(self, feature) &&
           (pgw_has_only_packed_days(self->large[feature]) ||
            count_merges(self->large[feature], 0, &first) || is_crowded(self, feature));
}

pgw_status pgw_survey_origins(pgw_precision *self, const pgw_schema *schema, bool *any,
                              pgw_error *error)
{
    *any = false;
    if (self->max_bin == 0)
        return PGW_OK;
    if (pgw_rank_count(self->engine) > 1)
        PGW_TRY(pool(self, schema->features, error));
    PGW_TRY(pgw_conventions_load(self->engine, schema, true, &self->conventions, error));
    for (uint32_t feature = 0; feature < self->large_count; feature++)
        *any |= may_need_origin(self, feature);
    return PGW_OK;
}

/* What is known of one feature's values, rising. */
typedef struct outline {
    pgw_number *values;
    uint32_t count;
    uint32_t small_count;
} outline;

static int compare_numbers(const void *a, const void *b)
{
    long double one = pgw_exact(*(const pgw_number *)a);
    long double other = pgw_exact(*(const pgw_number *)b);

    return (one > other) - (one < other);
}

static void add_small(outline *known, float value)
{
    known->values[known->count++] = (pgw_number){.value = value};
    known->small_count++;
}

/* Cuts are values, but the lowest value is none. It is taken to be as near as it can be. */
static void draw_outline(const pgw_large_values *large, const float *cuts, uint32_t cut_count,
                         outline *known)
{
    *known = (outline){.values = known->values};
    if (cut_count && large->list[0].value >= cuts[0]) {
        float below = cuts[0] == truncf(cuts[0]) ? cuts[0] - 1 : nextafterf(cuts[0], -INFINITY);

        add_small(known, pgw_is_large(cuts[0]) ? 0 : below);
    }
    for (uint32_t i = 0; i < cut_count; i++)
        if (!pgw_is_large(cuts[i]))
            add_small(known, cuts[i]);
    for (const pgw_large_value *at = large->list; at < large->list + large->count; at++) {
        known->values[known->count++] = least_of(at);
        if (at->most != at->least)
            known->values[known->count++] = most_of(at);
    }
    qsort(known->values, known->count, sizeof *known->values, compare_numbers);
}

/* The number of floats that the values become, or 0 if that would merge small ones. */
static uint32_t count_distinct(const outline *known, double origin)
{
    uint32_t distinct = 1;

    for (const pgw_number *at = known->values; at + 1 < known->values + known->count; at++) {
        bool apart = pgw_less_origin(at[0], origin) != pgw_less_origin(at[1], origin);

        if (!apart && !(pgw_is_large(at[0].value) && pgw_is_large(at[1].value)))
            return 0;
        distinct += apart;
    }
    return distinct;
}

static double whole_part(pgw_number number)
{
    return floor((double)pgw_exact(number));
}

/* The first that keeps the most apart, of: none, each large value, and the middle of all. */
static double best_origin(const pgw_large_values *large, const outline *known)
{
    uint32_t most = count_distinct(known, 0);
    double best = 0;

    for (uint32_t i = 0; i <= large->count && most < known->count; i++) {
        double origin = i < large->count ? whole_part(least_of(&large->list[i]))
                                         : floor((whole_part(known->values[0]) +
                                                  whole_part(known->values[known->count - 1])) /
                                                 2);
        uint32_t distinct = count_distinct(known, origin);

        if (distinct > most) {
            most = distinct;
            best = origin;
        }
    }
    return best;
}

/* A chance pair among scattered values costs little. Many, among few values, are its meaning. */
static pgw_status check_rest(const pgw_precision *self, const pgw_schema *schema, uint32_t feature,
                             const outline *known, double origin, pgw_error *error)
{
    const pgw_large_values *large = self->large[feature];
    const pgw_large_value *first = NULL;
    uint32_t merges = count_merges(large, origin, &first);

    if (!first)
        return PGW_OK;
    if (4 * merges < large->count + known->small_count || 2 * known->count > self->max_bin ||
        large->count >= FLOATS_MIN) {
        pgw_warn_of_merge(schema, feature, least_of(first), most_of(first),
                          "split it into two columns or use `categorical`");
        return PGW_OK;
    }
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "column %s has values so far apart, and others so close together, that "
                    "float32 would merge such as %s and %s; give it to `categorical`, split it "
                    "into two columns, or give any value that stands for none to `missing`",
                    pgw_feature_title(schema, feature).text, pgw_spell_number(least_of(first)).text,
                    pgw_spell_number(most_of(first)).text);
}

/* Whether the large values are packed days, and the others are a few whole numbers, such as 0. */
static bool suits_packed_days(const pgw_large_values *large, uint32_t max_bin, const float *cuts,
                              uint32_t count)
{
    uint32_t small = 0;

    for (uint32_t i = 0; large->count < max_bin && i < large->count; i++)
        if (fmod(large->list[i].least, 1) != 0 || fmod(large->list[i].most, 1) != 0)
            return false;
    for (; small < count && !pgw_is_large(cuts[small]); small++)
        if ((float)(cuts[small] - PGW_PACKED_DAY_ORIGIN) + PGW_PACKED_DAY_ORIGIN != cuts[small])
            return false;
    return small < FLOATS_MIN && pgw_has_only_packed_days(large);
}

static pgw_status choose_origin(pgw_precision *self, const pgw_schema *schema, const pgw_cuts *cuts,
                                uint32_t feature, outline *known, pgw_error *error)
{
    const pgw_large_values *large = self->large[feature];
    pgw_feature_convention convention = pgw_convention_of(&self->conventions, feature);
    uint32_t bins = cuts->offsets[feature + 1] - cuts->offsets[feature];
    const float *edges = cuts->values + cuts->offsets[feature];

    if (suits_packed_days(large, self->max_bin, edges, bins - 1)) {
        convention.origin = PGW_PACKED_DAY_ORIGIN;
        return pgw_conventions_set(self->engine, &self->conventions, feature, convention, error);
    }
    /* A list that is full may lack packed days, and which ones depends on the order of the rows. */
    if ((bins >= self->max_bin && bins > large->count) ||
        (large->count == self->max_bin && pgw_has_only_packed_days(large)))
        return PGW_OK;
    draw_outline(large, edges, bins - 1, known);
    convention.origin = known->small_count == 0 && is_crowded(self, feature)
                            ? whole_part(known->values[0])
                            : best_origin(large, known);
    PGW_TRY(check_rest(self, schema, feature, known, convention.origin, error));
    return pgw_conventions_set(self->engine, &self->conventions, feature, convention, error);
}

pgw_status pgw_choose_origins(pgw_precision *self, const pgw_schema *schema, const pgw_cuts *cuts,
                              bool *chosen, pgw_error *error)
{
    pgw_status status = PGW_OK;
    outline known;

    PGW_TRY(pgw_alloc(self->engine, &known.values, self->max_bin, 3 * sizeof *known.values, what,
                      error));
    for (uint32_t feature = 0; status == PGW_OK && feature < self->large_count; feature++) {
        if (!may_need_origin(self, feature))
            continue;
        status = choose_origin(self, schema, cuts, feature, &known, error);
        chosen[feature] = pgw_origin_of(self, feature) != 0;
    }
    pgw_free(known.values);
    return status;
}

void pgw_warn_of_lacking_origins(const pgw_precision *self, const pgw_schema *schema)
{
    for (uint32_t feature = 0; feature < self->large_count; feature++) {
        const pgw_large_value *first = NULL;

        if (list_of(self, feature) && count_merges(self->large[feature], 0, &first) && first)
            pgw_warn_of_merge(schema, feature, least_of(first), most_of(first),
                              "ingest all the rows anew");
    }
}

void pgw_warn_of_crowded_cuts(const pgw_schema *schema, const pgw_cuts *cuts)
{
    for (uint32_t feature = 0; feature < cuts->features; feature++) {
        const float *end = cuts->values + cuts->offsets[feature + 1];
        uint32_t count = 0;

        for (const float *at = cuts->values + cuts->offsets[feature]; at + 1 < end; at++)
            count += pgw_is_large(*at) && nextafterf(*at, INFINITY) == at[1];
        if (count >= CROWDED_CUTS)
            pgw_warn(schema->engine,
                     "column %s has many large values so close together that float32 may have "
                     "merged them; if the difference matters, subtract an offset",
                     pgw_feature_title(schema, feature).text);
    }
}
