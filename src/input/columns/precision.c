#include "input/columns/precision.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>

/* Labels may be rounded by this part of their range. */
#define LABEL_TOLERANCE 0.01

/* Flattened labels make a few hundred floats at most, even with some far ones beside them. */
#define LABEL_FLOATS_MAX 512

/* One label in this many, at either end, may be far from the rest without hiding their loss. */
#define OUTLIER_RARITY 100
#define OUTLIER_ROWS_MIN 8

/* Doubles that differ by less than this part of themselves differ by the noise of arithmetic. */
#define DOUBLE_NOISE 1e-12

/* Some of many long fractions merge by chance. One in this many is more than chance. */
#define MERGE_RARITY 20
#define MERGE_WARNINGS_MAX 8

/* Past the year 9999. More is a count of milliseconds, or of something finer. */
#define SECONDS_MAX 2.6e11F

/* Counts of days and days written as 20240131 are less, and as seconds would fall around 1970. */
#define DAYS_MAX 3e7F
#define QUARTER_HOUR 900 /* divides midnight in every time zone */

static const char what[] = "keeping large values exact";

static bool doubts_seconds(const pgw_precision *self, uint32_t feature, float value)
{
    return fabsf(value) > SECONDS_MAX ||
           (pgw_convention_of(&self->conventions, feature).type == PGW_CELLS_DATES &&
            !(feature < self->feature_count && self->features[feature].has_seconds));
}

/* A source of float32 may have merged its large values already, but an origin merges others. */
static bool is_listed(const pgw_precision *self, uint32_t feature, pgw_number number)
{
    return pgw_lists_large(self, feature) &&
           (pgw_origin_of(self, feature) != 0 || (pgw_is_large(number.value) && !number.is_single));
}

pgw_status pgw_precision_note(const pgw_precision *self, pgw_remainders *noted, uint64_t row,
                              uint32_t target, pgw_number number, bool is_sampled, pgw_error *error)
{
    if (!isfinite(number.value))
        return PGW_OK;
    if (target >= PGW_FEATURES_MAX)
        return self->watches_labels && pgw_is_label_or_bound(target)
                   ? pgw_roundings_add(self->engine, &noted->labels, LABEL_FLOATS_MAX,
                                       PGW_ROUNDING_OF(number, 0), error)
                   : PGW_OK;
    if (is_listed(self, target, number) || (is_sampled && number.remainder != 0) ||
        (pgw_checks_seconds(self, target) && doubts_seconds(self, target, number.value)))
        return pgw_remainders_add(self->engine, noted, &(pgw_remainder){row, target, number},
                                  error);
    return PGW_OK;
}

pgw_status pgw_precision_widen(pgw_precision *self, uint32_t features, pgw_error *error)
{
    if (features <= self->feature_count)
        return PGW_OK;
    PGW_TRY(pgw_grow(self->engine, &self->features, features, sizeof *self->features, what, error));
    self->feature_count = features;
    return PGW_OK;
}

static pgw_status take_seconds(pgw_precision *self, pgw_remainder entry, pgw_error *error)
{
    pgw_cell_type type = pgw_convention_of(&self->conventions, entry.feature).type;
    float value = entry.number.value;

    if (fabsf(value) > SECONDS_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "row %" PRIu64 ", feature %u: it had %s in training, which bare numbers "
                        "give as seconds, and %s is too many",
                        (uint64_t)entry.row, (uint32_t)entry.feature, pgw_cell_type_name(type),
                        pgw_spell_number(entry.number).text);
    PGW_TRY(pgw_precision_widen(self, entry.feature + 1, error));

    pgw_feature_precision *feature = &self->features[entry.feature];

    feature->has_seconds |= type != PGW_CELLS_DATES || fabsf(value) > DAYS_MAX;
    if (!feature->has_seconds && feature->day == 0 && fmodf(value, QUARTER_HOUR) != 0)
        feature->day = value;
    return PGW_OK;
}

static pgw_status take_listed(pgw_precision *self, pgw_remainder *entry, pgw_error *error)
{
    double origin = pgw_origin_of(self, entry->feature);

    if (origin != 0)
        entry->number = pgw_number_of(pgw_exact(entry->number) - origin);
    PGW_TRY(pgw_precision_widen(self, entry->feature + 1, error));
    PGW_TRY(pgw_roundings_add(self->engine, &self->features[entry->feature].large, self->max_bin,
                              PGW_ROUNDING_OF(entry->number, 1), error));
    return entry->number.remainder != 0 ? pgw_log_remainder(self->engine, &self->log, entry, error)
                                        : PGW_OK;
}

pgw_status pgw_precision_take(pgw_precision *self, pgw_remainders *noted, uint32_t features,
                              pgw_error *error)
{
    PGW_TRY(
        pgw_roundings_merge(self->engine, &self->labels, LABEL_FLOATS_MAX, &noted->labels, error));
    pgw_roundings_clear(&noted->labels);
    PGW_TRY(pgw_remainders_sort_by_row(self->engine, noted, error));
    for (uint64_t i = 0; i < noted->count; i++) {
        pgw_remainder *entry = &noted->list[i];
        bool is_sampled = pgw_is_sampled(self, features, entry->row) &&
                          entry->number.remainder != 0 && !pgw_is_large(entry->number.value);

        entry->row += self->rows;
        if (pgw_checks_seconds(self, entry->feature))
            PGW_TRY(take_seconds(self, *entry, error));
        if (is_sampled)
            PGW_TRY(pgw_remainders_add(self->engine, &self->sample, entry, error));
        if (is_listed(self, entry->feature, entry->number))
            PGW_TRY(take_listed(self, entry, error));
    }
    noted->count = 0;
    return PGW_OK;
}

static pgw_status list_label(pgw_precision *self, float label, uint64_t rows, bool is_bound,
                             pgw_error *error)
{
    /* A bound that is 0 or infinite says only that there is none. */
    if (rows == 0 || (is_bound && (!isfinite(label) || label == 0)))
        return PGW_OK;
    return pgw_roundings_add(self->engine, &self->labels, LABEL_FLOATS_MAX,
                             &(pgw_rounding){label, rows, INFINITY, -INFINITY}, error);
}

/* Classes are counted for all rows, so that is done in a small hash table in front of the list. */
static pgw_status count_labels(pgw_precision *self, const pgw_plain_batch *batch,
                               const float *labels, uint32_t width, pgw_error *error)
{
    const float *weights = batch->weights;
    bool is_bound = labels != batch->labels;
    uint64_t counts[256] = {0};
    union {
        float value;
        uint32_t bits;
    } label, recent[256] = {{0}};

    for (uint64_t i = 0, count = labels ? batch->rows * width : 0; i < count; i++) {
        label.value = labels[i];

        /* Neighbouring rows have different slots, so that neither waits for the other's count. */
        uint8_t slot = (uint8_t)((label.bits * 0x9e3779b1U >> 24) + i % 4);

        if (recent[slot].bits != label.bits) {
            PGW_TRY(list_label(self, recent[slot].value, counts[slot], is_bound, error));
            if (self->labels.state != PGW_LIST_WHOLE)
                return PGW_OK;
            recent[slot] = label;
            counts[slot] = 0;
        }
        counts[slot] += !weights || weights[width == 1 ? i : i / width] != 0;
    }
    for (uint32_t slot = 0; labels && slot < 256; slot++)
        PGW_TRY(list_label(self, recent[slot].value, counts[slot], is_bound, error));
    return PGW_OK;
}

pgw_status pgw_precision_advance(pgw_precision *self, const pgw_plain_batch *batch, uint64_t rows,
                                 pgw_error *error)
{
    self->rows = rows;
    if (!self->watches_labels)
        return PGW_OK;
    PGW_TRY(count_labels(self, batch, batch->labels, MAX(1, batch->targets), error));
    PGW_TRY(count_labels(self, batch, batch->lower_bounds, 1, error));
    PGW_TRY(count_labels(self, batch, batch->upper_bounds, 1, error));
    self->watches_labels = self->labels.state == PGW_LIST_WHOLE;
    return PGW_OK;
}

/* Judges the labels but for `trimmed` of all `rows` at either end. */
static pgw_status check_labels(const pgw_roundings *labels, uint64_t rows, uint64_t trimmed,
                               pgw_error *error)
{
    double least = INFINITY, most = -INFINITY;
    float low = INFINITY, high = -INFINITY;
    uint64_t below = 0;

    for (uint32_t i = 0; i < labels->count; below += labels->list[i++].rows) {
        pgw_rounding at = labels->list[i];

        if (at.rows == 0 || below + at.rows <= trimmed || below >= rows - trimmed)
            continue;
        low = MIN(low, at.value);
        high = at.value;
        least = MIN(least, at.least);
        most = MAX(most, at.most);
    }

    double lost = most - least;
    double size = fmaxf(-low, high);

    if (!(lost > 0) || lost < fmin(1, DOUBLE_NOISE * size) ||
        lost < LABEL_TOLERANCE * ((double)high - low))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "float32 would flatten the labels or their bounds, which differ by too little "
                    "for their size of %s: %s first",
                    pgw_format_float((float)size).text,
                    size < FLT_MIN ? "multiply them by a constant"
                                   : "subtract a constant from them");
}

pgw_status pgw_precision_check(pgw_precision *self, pgw_error *error)
{
    uint64_t rows = 0;

    for (uint32_t feature = 0; feature < self->feature_count; feature++)
        if (!self->features[feature].has_seconds && self->features[feature].day != 0)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "feature %u had dates in training, which bare numbers give as seconds "
                            "since 1970, but it has only such as %.9g, which look like days: "
                            "convert them to seconds, or give dates in a table",
                            feature, self->features[feature].day);
    PGW_TRY(pgw_roundings_pool(self->engine, &self->labels, LABEL_FLOATS_MAX, error));
    if (self->labels.state != PGW_LIST_WHOLE)
        return PGW_OK;
    for (uint32_t i = 0; i < self->labels.count; i++)
        rows += self->labels.list[i].rows;
    PGW_TRY(check_labels(&self->labels, rows, 0, error));
    return rows < OUTLIER_ROWS_MIN
               ? PGW_OK
               : check_labels(&self->labels, rows, MAX(1, rows / OUTLIER_RARITY), error);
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
    for (uint32_t feature = 0; feature < self->feature_count; feature++)
        pgw_roundings_clear(&self->features[feature].large);
    pgw_free(self->features);
    pgw_roundings_clear(&self->labels);
    pgw_remainder_log_clear(&self->log);
    pgw_remainders_clear(&self->sample);
    *self = (pgw_precision){self->engine, .conventions = self->conventions};
}

void pgw_precision_clear(pgw_precision *self)
{
    pgw_precision_end(self);
    pgw_conventions_clear(&self->conventions);
}
