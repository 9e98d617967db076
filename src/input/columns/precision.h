/*
 * What float32 takes from a source's values. Pages hold float32, so readers note the remainders
 * that are wanted here, for four ends:
 *
 * 1. A feature's large values stay apart. Unless they are scattered over very many floats, they are
 *    listed, and their remainders are kept. When all rows have been read, origins.c gives the
 *    feature an origin if that helps. One that has an origin already has all its differences
 * listed.
 * 2. Labels that float32 would flatten are refused.
 * 3. Bare numbers that cannot be the seconds of a feature's dates or times are refused.
 * 4. Long fractions that float32 merges, in the leading rows, get a warning.
 */
#ifndef PGW_INPUT_COLUMNS_PRECISION_H
#define PGW_INPUT_COLUMNS_PRECISION_H

#include "input/columns/conventions.h"
#include "input/columns/remainders.h"

#define PGW_SAMPLED_CELLS 32768

typedef struct pgw_feature_precision {
    pgw_roundings large;

    /* Of bare numbers for dates: whether one is past 1970, and one that looks like a day, or 0. */
    bool has_seconds;
    float day;
} pgw_feature_precision;

/* Zeroed wants nothing. Threads may read it together while none changes it. */
typedef struct pgw_precision {
    pgw_engine *engine;
    pgw_conventions conventions; /* for the features' origins and types */
    uint64_t rows;               /* before the batch that is being read */
    bool checks_seconds;         /* the source has bare numbers, whatever the features' types */

    uint32_t max_bin; /* 0 if large values are not listed */
    pgw_feature_precision *features;
    uint32_t feature_count; /* up to the last of which anything has been noted */
    pgw_remainder_log log;

    bool watches_labels;
    pgw_roundings labels;

    bool samples;
    pgw_remainders sample;
} pgw_precision;

static inline double pgw_origin_of(const pgw_precision *self, uint32_t feature)
{
    return pgw_convention_of(&self->conventions, feature).origin;
}

/* Whether a row of the batch being read is among the leading ones. */
static inline bool pgw_is_sampled(const pgw_precision *self, uint32_t features, uint64_t row)
{
    return self->samples && (self->rows + row + 1) * features <= PGW_SAMPLED_CELLS;
}

static inline bool pgw_is_label_or_bound(uint32_t target)
{
    return target == PGW_LABEL || target == PGW_LOWER_BOUND || target == PGW_UPPER_BOUND;
}

static inline bool pgw_lists_large(const pgw_precision *self, uint32_t feature)
{
    return self->max_bin && (feature >= self->feature_count ||
                             self->features[feature].large.state != PGW_LIST_DROPPED);
}

static inline bool pgw_checks_seconds(const pgw_precision *self, uint32_t feature)
{
    return self->checks_seconds &&
           pgw_is_temporal(pgw_convention_of(&self->conventions, feature).type);
}

/* Notes the number that a row has for a target, if that is wanted. Any thread may. */
PGW_CHECKED pgw_status pgw_precision_note(const pgw_precision *self, pgw_remainders *noted,
                                          uint64_t row, uint32_t target, pgw_number number,
                                          bool is_sampled, pgw_error *error);

/* Takes what has been noted of the batch being read, and empties `noted`. Rows must not fall. */
PGW_CHECKED pgw_status pgw_precision_take(pgw_precision *self, pgw_remainders *noted,
                                          uint32_t features, pgw_error *error);

/* Makes room for the state of so many features. */
PGW_CHECKED pgw_status pgw_precision_widen(pgw_precision *self, uint32_t features,
                                           pgw_error *error);

/* Follows each batch. `rows` counts it too. */
PGW_CHECKED pgw_status pgw_precision_advance(pgw_precision *self, const pgw_plain_batch *batch,
                                             uint64_t rows, pgw_error *error);

/* Collective. Follows the last batch, and gives the refusals of 2 and 3 that need all rows. */
PGW_CHECKED pgw_status pgw_precision_check(pgw_precision *self, pgw_error *error);

/* Gives the warning of 4, and stops sampling. */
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
