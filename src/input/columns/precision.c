#include "input/columns/precision.h"

#include <float.h>
#include <inttypes.h>
#include <pagewood/ranks.h>
#include <stdlib.h>

/* Labels may be rounded by this part of their range. */
#define LABEL_TOLERANCE 0.01

/* Doubles that differ by less than this part of themselves differ by the noise of arithmetic. */
#define DOUBLE_NOISE 1e-12

/* Some of many long fractions merge by chance. One in this many is more than chance. */
#define MERGE_RARITY 20
#define MERGE_WARNINGS_MAX 8

/* Past the year 9999. More is a count of milliseconds, or of something finer. */
#define SECONDS_MAX 2.6e11F

static const char what[] = "keeping large values exact";

pgw_status pgw_precision_note(const pgw_precision *self, pgw_remainders *noted, uint64_t row,
                              uint32_t target, pgw_number number, bool is_sampled, pgw_error *error)
{
    if (target == PGW_LABEL && self->watches_labels)
        pgw_label_remainders_add(&noted->labels, number.remainder);
    if (target >= PGW_FEATURES_MAX)
        return PGW_OK;
    if (pgw_is_large(number.value) ? !pgw_wants_large(self, target)
                                   : !is_sampled || number.remainder == 0)
        return PGW_OK;
    return pgw_remainders_add(self->engine, noted, (pgw_remainder){row, target, number}, error);
}

static uint32_t position_of(const pgw_large_values *large, float value)
{
    uint32_t low = 0;

    for (uint32_t high = large->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (large->list[middle].value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

pgw_status pgw_precision_list(pgw_precision *self, uint32_t feature, pgw_large_value value,
                              pgw_error *error)
{
    PGW_TRY(pgw_grow(self->engine, &self->large, feature + 1, sizeof(void *), what, error));
    self->large_count = MAX(self->large_count, feature + 1);

    pgw_large_values **place = &self->large[feature];
    uint32_t count = *place ? (*place)->count : 0;
    uint32_t at = *place ? position_of(*place, value.value) : 0;

    if (at < count && (*place)->list[at].value == value.value) {
        (*place)->list[at].least = fmin((*place)->list[at].least, value.least);
        (*place)->list[at].most = fmax((*place)->list[at].most, value.most);
        return PGW_OK;
    }
    if (count == self->max_bin && pgw_is_packed_day(value.value) &&
        pgw_has_only_packed_days(*place))
        return PGW_OK;
    if (count == self->max_bin) {
        pgw_free(*place);
        PGW_TRY(pgw_alloc(self->engine, place, 1, sizeof **place, what, error));
    } else {
        PGW_TRY(pgw_grow(self->engine, place, 1, sizeof **place + (count + 1) * sizeof value, what,
                         error));
        memmove(&(*place)->list[at + 1], &(*place)->list[at], (count - at) * sizeof value);
        (*place)->list[at] = value;
    }
    (*place)->count = count + 1;
    return PGW_OK;
}

static pgw_status take_large(pgw_precision *self, pgw_remainder entry, pgw_error *error)
{
    pgw_feature_convention convention = pgw_convention_of(&self->conventions, entry.feature);
    pgw_number number = entry.number;

    if (self->checks_seconds && pgw_is_temporal(convention.type) &&
        fabsf(number.value) > SECONDS_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "row %" PRIu64 ", feature %u: it had %s in training, which bare numbers "
                        "give as seconds, and %s is too many",
                        (uint64_t)entry.row, (uint32_t)entry.feature,
                        pgw_cell_type_name(convention.type), pgw_spell_number(number).text);
    if (!pgw_lists_large(self, entry.feature) || number.is_single)
        return PGW_OK;
    PGW_TRY(pgw_precision_list(self, entry.feature,
                               (pgw_large_value){number.value, number.remainder, number.remainder},
                               error));
    return self->log.is_kept && number.remainder != 0
               ? pgw_log_remainder(self->engine, &self->log, entry, error)
               : PGW_OK;
}

pgw_status pgw_precision_take(pgw_precision *self, pgw_remainders *noted, uint32_t features,
                              pgw_error *error)
{
    if (noted->labels.any) {
        pgw_label_remainders_add(&self->labels, noted->labels.least);
        pgw_label_remainders_add(&self->labels, noted->labels.most);
    }
    pgw_remainders_sort_by_row(noted);
    for (uint64_t i = 0; i < noted->count; i++) {
        pgw_remainder entry = noted->list[i];
        bool is_sampled = pgw_is_sampled(self, features, entry.row);

        entry.row += self->rows;
        if (pgw_is_large(entry.number.value))
            PGW_TRY(take_large(self, entry, error));
        else if (is_sampled)
            PGW_TRY(pgw_remainders_add(self->engine, &self->sample, entry, error));
    }
    *noted = (pgw_remainders){.list = noted->list};
    return PGW_OK;
}

void pgw_precision_advance(pgw_precision *self, uint64_t rows, float least_label, float most_label)
{
    /* No two remainders differ by more than this. More labels only widen the range. */
    double step = fmaxf(fmaxf(-least_label, most_label) * FLT_EPSILON, FLT_TRUE_MIN);

    self->rows = rows;
    if (step < LABEL_TOLERANCE * ((double)most_label - least_label))
        self->watches_labels = false;
}

/* A number of the same order as the double, and back. */
static int64_t rank_of_bits(int64_t bits)
{
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

pgw_status pgw_precision_check_labels(pgw_precision *self, float least, float most,
                                      pgw_error *error)
{
    const pgw_label_remainders *own = &self->labels;
    union {
        double numbers[2];
        int64_t ranks[2];
    } all = {{own->any ? -own->least : -INFINITY, own->any ? own->most : -INFINITY}};

    for (int i = 0; i < 2; i++)
        all.ranks[i] = rank_of_bits(all.ranks[i]);
    PGW_TRY(pgw_allreduce(self->engine, all.ranks, 2, PGW_REDUCE_MAX, "the labels", error));
    for (int i = 0; i < 2; i++)
        all.ranks[i] = rank_of_bits(all.ranks[i]);

    double lost = all.numbers[0] + all.numbers[1];
    double size = fmaxf(-least, most);

    if (!(lost > 0) || lost < fmin(1, DOUBLE_NOISE * size) ||
        lost < LABEL_TOLERANCE * ((double)most - least))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "float32 would flatten the labels, which differ by too little for their size "
                    "of %s: %s first",
                    pgw_format_float((float)size).text,
                    size < FLT_MIN ? "multiply them by a constant"
                                   : "subtract a constant from them");
}

pgw_quoted pgw_feature_title(const pgw_schema *schema, uint32_t feature)
{
    const char *name = pgw_schema_name(schema, feature);

    return name ? pgw_quote(span_of(name)) : pgw_format_number(feature);
}

void pgw_warn_of_merge(const pgw_schema *schema, uint32_t feature, pgw_number one, pgw_number other,
                       const char *remedy)
{
    pgw_warn(schema->engine,
             "column %s has values that float32 cannot tell apart, such as %s and %s; if the "
             "difference matters, %s",
             pgw_feature_title(schema, feature).text, pgw_spell_number(one).text,
             pgw_spell_number(other).text, remedy);
}

static int compare_values(const void *a, const void *b)
{
    const pgw_remainder *one = a;
    const pgw_remainder *other = b;
    long double difference = pgw_exact(one->number) - pgw_exact(other->number);

    if (one->feature != other->feature)
        return one->feature < other->feature ? -1 : 1;
    return (difference > 0) - (difference < 0);
}

/* The first of a feature's sorted values that merges with the next, if too many do; or NULL. */
static const pgw_remainder *find_merges(const pgw_remainder *begin, const pgw_remainder *end)
{
    const pgw_remainder *first = NULL;
    uint64_t distinct = 1;
    uint64_t merged = 0;

    for (const pgw_remainder *at = begin; at + 1 < end; at++) {
        long double exact = pgw_exact(at->number);

        if (pgw_exact(at[1].number) - exact <= DOUBLE_NOISE * fabsl(exact))
            continue;
        distinct++;
        if (at->number.value == at[1].number.value && merged++ == 0)
            first = at;
    }
    return merged * MERGE_RARITY >= distinct ? first : NULL;
}

void pgw_precision_end_sample(pgw_precision *self, const pgw_schema *schema)
{
    const pgw_remainder *list = self->sample.list;
    uint64_t count = self->sample.count;
    uint32_t warnings = 0;

    if (count)
        qsort(self->sample.list, count, sizeof *list, compare_values);
    for (uint64_t begin = 0, end = 0; begin < count && warnings < MERGE_WARNINGS_MAX; begin = end) {
        while (end < count && list[end].feature == list[begin].feature)
            end++;

        const pgw_remainder *merge = find_merges(list + begin, list + end);

        warnings += merge != NULL;
        if (merge)
            pgw_warn_of_merge(schema, merge->feature, merge[0].number, merge[1].number,
                              "subtract an offset or use `categorical`");
    }
    self->samples = false;
    pgw_remainders_clear(&self->sample);
}

void pgw_precision_end(pgw_precision *self)
{
    for (uint32_t feature = 0; feature < self->large_count; feature++)
        pgw_free(self->large[feature]);
    pgw_free(self->large);
    pgw_remainder_log_clear(&self->log);
    pgw_remainders_clear(&self->sample);
    *self = (pgw_precision){self->engine, .conventions = self->conventions};
}

void pgw_precision_clear(pgw_precision *self)
{
    pgw_precision_end(self);
    pgw_conventions_clear(&self->conventions);
}
