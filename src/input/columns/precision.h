/*
 * What float32 takes from a source's values. Pages hold float32, so readers note the remainders
 * that are wanted here, for three ends:
 *
 * 1. A feature's large values stay apart. While it has so few of them that each could have a bin,
 *    they are listed, and their remainders are kept. When all rows have been read, origins.c gives
 *    the feature an origin if that helps. Both follow from the set of the values, and so from
 *    neither their order nor their batches.
 * 2. Labels that float32 would flatten are refused.
 * 3. Long fractions that it merges, in the leading rows, get a warning.
 */
#ifndef PGW_INPUT_COLUMNS_PRECISION_H
#define PGW_INPUT_COLUMNS_PRECISION_H

#include "input/columns/conventions.h"
#include "input/columns/remainders.h"

#define PGW_SAMPLED_CELLS 32768

/* One float32, and the extreme remainders of the values that became it. */
typedef struct pgw_large_value {
    float value;
    double least;
    double most;
} pgw_large_value;

/*
 * Days written as 20240131 are common, and come in any number. They all get one origin, which keeps
 * them and all smaller whole numbers exact, and so a list that is full of them ignores further
 * ones.
 */
#define PGW_PACKED_DAY_ORIGIN 1e7

static inline bool pgw_is_packed_day(float value)
{
    return value > 19000000 && value < 21000000;
}

typedef struct pgw_large_values {
    uint32_t count;         /* above max_bin: too many, and the list is dropped */
    pgw_large_value list[]; /* rising */
} pgw_large_values;

/* Zeroed wants nothing. Threads may read it together while none changes it. */
typedef struct pgw_precision {
    pgw_engine *engine;
    pgw_conventions conventions; /* for the features' origins and types */
    uint64_t rows;               /* before the batch that is being read */
    bool checks_seconds;         /* the source has bare numbers, whatever the features' types */

    uint32_t max_bin;         /* 0 if large values are not listed */
    pgw_large_values **large; /* by feature, NULL for one that has none */
    uint32_t large_count;
    pgw_remainder_log log;

    bool watches_labels;
    pgw_label_remainders labels;

    bool samples;
    pgw_remainders sample;
} pgw_precision;

static inline bool pgw_has_only_packed_days(const pgw_large_values *large)
{
    return pgw_is_packed_day(large->list[0].value) &&
           pgw_is_packed_day(large->list[large->count - 1].value);
}

static inline double pgw_origin_of(const pgw_precision *self, uint32_t feature)
{
    return pgw_convention_of(&self->conventions, feature).origin;
}

/* Whether a row of the batch being read is among the leading ones. */
static inline bool pgw_is_sampled(const pgw_precision *self, uint32_t features, uint64_t row)
{
    return self->samples && (self->rows + row + 1) * features <= PGW_SAMPLED_CELLS;
}

static inline bool pgw_lists_large(const pgw_precision *self, uint32_t feature)
{
    return self->max_bin && pgw_origin_of(self, feature) == 0 &&
           (feature >= self->large_count || !self->large[feature] ||
            self->large[feature]->count <= self->max_bin);
}

static inline bool pgw_wants_large(const pgw_precision *self, uint32_t feature)
{
    return pgw_lists_large(self, feature) ||
           (self->checks_seconds &&
            pgw_is_temporal(pgw_convention_of(&self->conventions, feature).type));
}

/* Notes the number that a row has for a target, if that is wanted. Any thread may. */
PGW_CHECKED pgw_status pgw_precision_note(const pgw_precision *self, pgw_remainders *noted,
                                          uint64_t row, uint32_t target, pgw_number number,
                                          bool is_sampled, pgw_error *error);

/* Takes what has been noted of the batch being read, and empties `noted`. Rows must not fall. */
PGW_CHECKED pgw_status pgw_precision_take(pgw_precision *self, pgw_remainders *noted,
                                          uint32_t features, pgw_error *error);

/* Adds to the list of a feature, which pgw_lists_large must allow. */
PGW_CHECKED pgw_status pgw_precision_list(pgw_precision *self, uint32_t feature,
                                          pgw_large_value value, pgw_error *error);

/* Follows each batch, with the rows so far and the extremes of their labels. */
void pgw_precision_advance(pgw_precision *self, uint64_t rows, float least_label, float most_label);

/* Collective. Follows the last batch, with the extremes of all ranks' labels. */
PGW_CHECKED pgw_status pgw_precision_check_labels(pgw_precision *self, float least, float most,
                                                  pgw_error *error);

/* Gives the warning of 3, and stops sampling. */
void pgw_precision_end_sample(pgw_precision *self, const pgw_schema *schema);

/* For messages: a feature's name in quotes, or its number if it has none. */
pgw_quoted pgw_feature_title(const pgw_schema *schema, uint32_t feature);

/* Warns that float32 makes one value of two. */
void pgw_warn_of_merge(const pgw_schema *schema, uint32_t feature, pgw_number one, pgw_number other,
                       const char *remedy);

/* Stops listing and sampling, and keeps the origins. */
void pgw_precision_end(pgw_precision *self);
void pgw_precision_clear(pgw_precision *self);

#endif
