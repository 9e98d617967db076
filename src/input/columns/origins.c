/*
 * An origin is a whole number that is taken off a feature's values before they are rounded. It
 * gives the digits of float32 to the values near it, and takes them from small ones. So each
 * candidate is tried on all that is known of the feature: its large values from their list, and its
 * others from the cuts. Where the values outnumber the bins, only those floats matter that are
 * heavy: that have enough rows to fill several bins.
 */
#include "input/columns/origins.h"

#include <float.h>
#include <pagewood/ranks.h>
#include <stdlib.h>

/* A column that is left with fewer floats than this, many of them merged, has lost its meaning. */
#define FLOATS_MIN 8

/* This many cuts that are neighbours in float32 show that the bins could be finer. */
#define CROWDED_CUTS 8

#define HEAVY_BINS 2

/* Rows that cannot have the origin that they need are refused if one in this many of all merges. */
#define MERGE_RARITY 20

/* Days written as 20240131 all get one origin, which keeps smaller whole numbers exact too. */
#define PACKED_DAY_ORIGIN 1e7

static const char what[] = "keeping large values exact";

static pgw_number least_of(const pgw_rounding *large, double origin)
{
    return pgw_number_of((long double)large->value + origin + large->least);
}

static pgw_number most_of(const pgw_rounding *large, double origin)
{
    return pgw_number_of((long double)large->value + origin + large->most);
}

/* The floats that stand for several values. */
typedef struct merges {
    uint32_t count;
    uint64_t rows;
    const pgw_rounding *first;
} merges;

/* Those that are left if `origin` is taken off. */
static merges find_merges(const pgw_roundings *large, double origin)
{
    merges found = {0};

    for (uint32_t i = large->count; i-- > 0;) {
        const pgw_rounding *at = &large->list[i];

        if (at->least != at->most &&
            pgw_less_origin(least_of(at, 0), origin) == pgw_less_origin(most_of(at, 0), origin))
            found = (merges){found.count + 1, found.rows + at->rows, at};
    }
    return found;
}

/*
 * Whether several values lie within a few steps of float32, so that rows that are appended or
 * predicted later will fall between them. Dates are whole days apart.
 */
static bool is_crowded(const pgw_precision *self, uint32_t feature)
{
    const pgw_roundings *large = &self->features[feature].large;

    return large->state == PGW_LIST_WHOLE && !pgw_convention_of(&self->conventions, feature).type &&
           (large->count > 1 || find_merges(large, 0).count) &&
           large->most - large->least <= fabsf(large->least) * FLT_EPSILON * (float)self->max_bin;
}

static bool has_packed_days(const pgw_roundings *large)
{
    return large->least > 19000000 && large->most < 21000000 && !large->has_fractions;
}

static bool may_need_origin(const pgw_precision *self, uint32_t feature)
{
    const pgw_roundings *large = &self->features[feature].large;

    if (!large->has_values || large->state == PGW_LIST_DROPPED)
        return false;
    if (large->state == PGW_LIST_THINNED ? large->has_remainders : find_merges(large, 0).count)
        return true;
    return pgw_origin_of(self, feature) == 0 &&
           (has_packed_days(large) || is_crowded(self, feature));
}

static pgw_status pool_lists(pgw_precision *self, uint32_t features, pgw_error *error)
{
    PGW_AUTO(pgw_free) int64_t *has_list = NULL;

    PGW_TRY(pgw_alloc(self->engine, &has_list, features, sizeof *has_list, what, error));
    for (uint32_t feature = 0; feature < self->feature_count; feature++)
        has_list[feature] = self->features[feature].large.has_values;
    PGW_TRY(pgw_allreduce(self->engine, has_list, features, PGW_REDUCE_MAX, what, error));
    for (uint32_t feature = 0; feature < features; feature++) {
        if (!has_list[feature])
            continue;
        PGW_TRY(pgw_precision_widen(self, feature + 1, error));
        PGW_TRY(
            pgw_roundings_pool(self->engine, &self->features[feature].large, self->max_bin, error));
    }
    return PGW_OK;
}

pgw_status pgw_survey_origins(pgw_precision *self, const pgw_schema *schema, bool *any,
                              pgw_error *error)
{
    *any = false;
    if (self->max_bin == 0)
        return PGW_OK;
    if (pgw_rank_count(self->engine) > 1)
        PGW_TRY(pool_lists(self, schema->features, error));
    PGW_TRY(pgw_conventions_load(self->engine, schema, true, &self->conventions, error));
    for (uint32_t feature = 0; feature < self->feature_count; feature++)
        *any |= may_need_origin(self, feature);
    return PGW_OK;
}

static uint32_t bins_of(const pgw_cuts *cuts, uint32_t feature)
{
    return cuts->offsets[feature + 1] - cuts->offsets[feature];
}

static pgw_status list_cuts(const pgw_precision *self, const pgw_cuts *cuts, uint32_t feature,
                            pgw_roundings *list, pgw_error *error)
{
    const float *edges = cuts->values + cuts->offsets[feature];

    for (uint32_t i = 0; i < bins_of(cuts, feature); i++) {
        pgw_rounding entry = {i ? edges[i - 1] : self->features[feature].large.least, 0, INFINITY,
                              -INFINITY};

        PGW_TRY(pgw_roundings_add(self->engine, list, self->max_bin, &entry, error));
    }
    return PGW_OK;
}

/*
 * A heavy float is a cut, or the least of all. So in place of each thinned list, this gives those
 * floats with what the log has of them. `lists` has room for one for each feature.
 */
static pgw_status relist(pgw_precision *self, const pgw_cuts *cuts, pgw_roundings *lists,
                         pgw_error *error)
{
    bool any = false;

    for (uint32_t feature = 0; feature < self->feature_count; feature++) {
        if (self->features[feature].large.state && may_need_origin(self, feature))
            PGW_TRY(list_cuts(self, cuts, feature, &lists[feature], error));
        any |= lists[feature].count;
    }
    for (const pgw_remainder *entry; any;) {
        PGW_TRY(pgw_next_remainder(self->engine, &self->log, UINT64_MAX, &entry, error));
        if (!entry)
            break;
        if (pgw_roundings_find(&lists[entry->feature], entry->number.value))
            PGW_TRY(pgw_roundings_add(self->engine, &lists[entry->feature], self->max_bin,
                                      PGW_ROUNDING_OF(entry->number, 1), error));
    }
    self->log.read_count = 0;
    for (uint32_t feature = 0; feature < self->feature_count; feature++)
        if (lists[feature].count)
            PGW_TRY(pgw_roundings_pool(self->engine, &lists[feature], self->max_bin, error));
    return PGW_OK;
}

static void keep_heavy(pgw_roundings *large, uint64_t entries, uint32_t max_bin)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < large->count; i++)
        if (large->list[i].rows * max_bin >= HEAVY_BINS * entries)
            large->list[kept++] = large->list[i];
    large->count = kept;
}

/* What is known of one feature's values, rising. */
typedef struct outline {
    pgw_number *values;
    uint32_t count;
    uint32_t unlisted_count;
} outline;

static int compare_numbers(const void *a, const void *b)
{
    long double one = pgw_exact(*(const pgw_number *)a);
    long double other = pgw_exact(*(const pgw_number *)b);

    return (one > other) - (one < other);
}

static void add_unlisted(outline *known, float value)
{
    known->values[known->count++] = (pgw_number){.value = value};
    known->unlisted_count++;
}

/* Cuts are values, but the lowest value is none. It is taken to be as near as it can be. */
static void draw_outline(const pgw_roundings *large, const float *cuts, uint32_t cut_count,
                         outline *known)
{
    *known = (outline){.values = known->values};
    if (cut_count && large->list[0].value >= cuts[0]) {
        float below = cuts[0] == truncf(cuts[0]) ? cuts[0] - 1 : nextafterf(cuts[0], -INFINITY);

        add_unlisted(known, pgw_is_large(cuts[0]) ? 0 : below);
    }
    for (uint32_t i = 0; i < cut_count; i++)
        if (!pgw_roundings_find(large, cuts[i]))
            add_unlisted(known, cuts[i]);
    for (const pgw_rounding *at = large->list; at < large->list + large->count; at++) {
        known->values[known->count++] = least_of(at, 0);
        if (at->most != at->least)
            known->values[known->count++] = most_of(at, 0);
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
static double best_origin(const pgw_roundings *large, const outline *known)
{
    uint32_t most = count_distinct(known, 0);
    double best = 0;

    for (uint32_t i = 0; i <= large->count && most < known->count; i++) {
        double origin = i < large->count ? whole_part(least_of(&large->list[i], 0))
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
static pgw_status check_rest(const pgw_roundings *large, const pgw_origin_facts *facts,
                             uint32_t feature, const outline *known, double origin,
                             pgw_error *error)
{
    merges rest = find_merges(large, origin);

    if (!rest.first)
        return PGW_OK;

    pgw_number one = least_of(rest.first, 0), other = most_of(rest.first, 0);

    if (4 * rest.count < large->count + known->unlisted_count ||
        2 * known->count > facts->cuts->max_bin || large->count >= FLOATS_MIN) {
        pgw_warn_of_merge(facts->schema, feature, one, other,
                          "split it into two columns or use `categorical`");
        return PGW_OK;
    }
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "column %s has values so far apart, and others so close together, that "
                    "float32 would merge such as %s and %s; give it to `categorical`, split it "
                    "into two columns, or give any value that stands for none to `missing`",
                    pgw_feature_title(facts->schema, feature).text, pgw_spell_number(one).text,
                    pgw_spell_number(other).text);
}

/* Whether the values that are not large are a few whole numbers, such as 0. */
static bool suits_packed_days(const float *cuts, uint32_t count)
{
    uint32_t small = 0;

    for (; small < count && !pgw_is_large(cuts[small]); small++)
        if ((float)(cuts[small] - PACKED_DAY_ORIGIN) + PACKED_DAY_ORIGIN != cuts[small])
            return false;
    return small < FLOATS_MIN;
}

/* Whether each of a feature's listed floats could have had a bin, among the earlier rows too. */
static bool has_bins_to_spare(const pgw_roundings *large, const pgw_origin_facts *facts,
                              uint32_t feature)
{
    uint32_t bins = bins_of(facts->cuts, feature);
    uint32_t max_bin = facts->cuts->max_bin;

    if (large->state != PGW_LIST_WHOLE)
        return false;
    if (facts->old_entries && facts->old_entries[feature])
        return facts->old_cuts && bins_of(facts->old_cuts, feature) + 2 * bins <= max_bin;
    return bins < max_bin || bins <= large->count;
}

/* Sets `*is_needed` if much is lost without another origin, and refuses if there can be none. */
static pgw_status check_extension(const pgw_precision *self, const pgw_origin_facts *facts,
                                  uint32_t feature, const pgw_roundings *large, uint64_t entries,
                                  bool *is_needed, pgw_error *error)
{
    double origin = pgw_origin_of(self, feature);
    merges lost = find_merges(large, 0);

    *is_needed = 2 * lost.rows > facts->entries[feature] || MERGE_RARITY * lost.rows >= entries;
    if (!lost.first || (*is_needed && origin == 0 && !facts->old_entries))
        return PGW_OK;

    pgw_number one = least_of(lost.first, origin), other = most_of(lost.first, origin);

    if (!*is_needed) {
        pgw_warn_of_merge(facts->schema, feature, one, other, "ingest all the rows anew");
        return PGW_OK;
    }
    return PGW_FAIL(
        error, PGW_ERR_INPUT,
        "column %s has values, such as %s and %s, that float32 would merge, and the "
        "earlier rows rule out the origin that would part them: ingest all the rows anew",
        pgw_feature_title(facts->schema, feature).text, pgw_spell_number(one).text,
        pgw_spell_number(other).text);
}

/* Leaves `*origin` 0 unless the feature gains one. `large` is its whole list, or relist's. */
static pgw_status choose_origin(const pgw_precision *self, const pgw_origin_facts *facts,
                                uint32_t feature, pgw_roundings *large, outline *known,
                                double *origin, pgw_error *error)
{
    const pgw_roundings *all = &self->features[feature].large;
    const float *edges = facts->cuts->values + facts->cuts->offsets[feature];
    uint32_t cut_count = bins_of(facts->cuts, feature) - 1;
    uint64_t earlier = facts->old_entries ? facts->old_entries[feature] : 0;
    uint64_t entries = earlier + facts->entries[feature];
    bool has_bins = has_bins_to_spare(all, facts, feature);
    bool is_needed = true;

    if (!has_bins)
        keep_heavy(large, entries, self->max_bin);
    if (pgw_origin_of(self, feature) != 0 || (facts->old_entries ? earlier : facts->extends))
        PGW_TRY(check_extension(self, facts, feature, large, entries, &is_needed, error));
    if (is_needed && has_packed_days(all) && suits_packed_days(edges, cut_count))
        *origin = PACKED_DAY_ORIGIN;
    if (!is_needed || *origin != 0 || large->count == 0)
        return PGW_OK;
    draw_outline(large, edges, cut_count, known);
    *origin = has_bins && known->unlisted_count == 0 && is_crowded(self, feature)
                  ? whole_part(known->values[0])
                  : best_origin(large, known);
    return check_rest(large, facts, feature, known, *origin, error);
}

static pgw_status choose_origins(pgw_precision *self, const pgw_origin_facts *facts,
                                 pgw_roundings *lists, bool *chosen, pgw_error *error)
{
    PGW_AUTO(pgw_free) pgw_number *room = NULL;

    PGW_TRY(pgw_alloc(self->engine, &room, self->max_bin, 3 * sizeof *room, what, error));
    PGW_TRY(relist(self, facts->cuts, lists, error));
    for (uint32_t feature = 0; feature < self->feature_count; feature++) {
        pgw_roundings *own = &self->features[feature].large;
        pgw_feature_convention convention = {
            .type = pgw_convention_of(&self->conventions, feature).type};

        if (may_need_origin(self, feature))
            PGW_TRY(choose_origin(self, facts, feature, own->state ? &lists[feature] : own,
                                  &(outline){.values = room}, &convention.origin, error));
        chosen[feature] = convention.origin != 0;
        if (chosen[feature])
            PGW_TRY(
                pgw_conventions_set(self->engine, &self->conventions, feature, convention, error));
    }
    return PGW_OK;
}

pgw_status pgw_choose_origins(pgw_precision *self, const pgw_origin_facts *facts, bool *chosen,
                              pgw_error *error)
{
    pgw_roundings *lists;

    PGW_TRY(pgw_alloc(self->engine, &lists, self->feature_count, sizeof *lists, what, error));

    pgw_status status = choose_origins(self, facts, lists, chosen, error);

    for (uint32_t feature = 0; feature < self->feature_count; feature++)
        pgw_roundings_clear(&lists[feature]);
    pgw_free(lists);
    return status;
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
