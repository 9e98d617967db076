#include "sketch/counter.h"

#include <math.h>

#define RUN_VALUES 128

static const char what[] = "the sketch";

/* Enough that a leaf is about half a cell, if the preview is like the rest. */
static uint32_t first_pass_leaves(uint64_t entries, uint32_t max_bin)
{
    return PGW_PREFIXES + (uint32_t)MIN(56 * (uint64_t)max_bin, entries);
}

uint64_t pgw_counter_bytes(uint64_t entries, uint32_t max_bin, bool weighted)
{
    return first_pass_leaves(entries, max_bin) *
               (sizeof(pgw_leaf) + (weighted ? sizeof(uint64_t) : 0)) +
           PGW_PREFIXES * sizeof(uint32_t) + 16 * KIB;
}

static uint32_t leaves_of(const pgw_key_range *range)
{
    return (range->max_key >> range->shift) - (range->min_key >> range->shift) + 1;
}

/* Returns how many leaves the ranges have. */
static uint64_t lay_out_ranges(pgw_counter *counter)
{
    uint64_t leaves = 0;

    for (uint32_t i = 0; i < counter->bucket_count; i++) {
        const pgw_bucket *bucket = &counter->buckets[i];
        pgw_key_range range = {bucket->min_key, bucket->max_key, 31, 0};

        if (bucket->wanted_parts == 0)
            continue;
        /* The first and last leaf may be mostly outside the bucket, so one is not counted. */
        while (range.shift > 0 && leaves_of(&range) <= bucket->wanted_parts)
            range.shift--;
        range.first_leaf = (uint32_t)leaves - (range.min_key >> range.shift);
        leaves += leaves_of(&range);
        counter->ranges[counter->range_count++] = range;
    }
    return leaves;
}

static void lay_out_route(pgw_counter *counter)
{
    const pgw_key_range *ranges = counter->ranges;
    pgw_key_range all = {ranges[0].min_key, ranges[counter->range_count - 1].max_key, 0, 0};
    uint32_t range = 0;

    while ((all.max_key >> all.shift) - (all.min_key >> all.shift) >= PGW_PREFIXES)
        all.shift++;
    counter->route_shift = all.shift;
    for (uint32_t i = 0; i <= PGW_PREFIXES; i++) {
        uint64_t key = ((uint64_t)(all.min_key >> all.shift) + i) << all.shift;

        while (range + 1 < counter->range_count && ranges[range].max_key < key)
            range++;
        counter->route[i] = range;
    }
}

static void drop_tables(pgw_counter *counter)
{
    pgw_free(counter->ranges);
    pgw_free(counter->route);
    pgw_free(counter->leaves);
    pgw_free(counter->carries);
    *counter = (pgw_counter){.buckets = counter->buckets, .bucket_count = counter->bucket_count};
}

static pgw_status make_ranges(pgw_engine *engine, pgw_counter *counter, pgw_error *error)
{
    uint32_t ranges = 0;

    for (uint32_t i = 0; i < counter->bucket_count; i++)
        ranges += counter->buckets[i].wanted_parts > 0;
    PGW_TRY(pgw_alloc(engine, &counter->ranges, ranges, sizeof(pgw_key_range), what, error));
    counter->leaf_count = (uint32_t)lay_out_ranges(counter);
    lay_out_route(counter);
    return PGW_OK;
}

static pgw_status make_tables(pgw_engine *engine, pgw_counter *counter, uint32_t first_leaves,
                              bool weighted, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, &counter->route, PGW_PREFIXES + 1, sizeof(uint32_t), what, error));
    counter->leaf_count = first_leaves;
    if (counter->buckets)
        PGW_TRY(make_ranges(engine, counter, error));
    /* One more leaf takes the keys that are in no range. */
    if (weighted)
        PGW_TRY(pgw_alloc(engine, &counter->carries, counter->leaf_count + 1, sizeof(uint64_t),
                          what, error));
    return pgw_alloc(engine, &counter->leaves, counter->leaf_count + 1, sizeof(pgw_leaf), what,
                     error);
}

pgw_status pgw_counter_begin_pass(pgw_engine *engine, pgw_counter *counter, uint64_t entries,
                                  uint32_t max_bin, bool weighted, pgw_error *error)
{
    if (counter->leaves)
        return PGW_OK;

    pgw_status status =
        make_tables(engine, counter, first_pass_leaves(entries, max_bin), weighted, error);

    if (status != PGW_OK)
        drop_tables(counter);
    return status;
}

void pgw_counter_preview(pgw_counter *counter, pgw_values column)
{
    for (uint32_t i = 0; i < column.count; i++)
        if (!isnan(column.values[i]))
            counter->route[pgw_key_of(column.values[i]) >> PGW_SUFFIX_BITS]++;
}

/* A generous estimate of a prefix's share of the values, from its count in the preview. */
static uint64_t estimate(uint32_t seen)
{
    return seen + (uint64_t)(2 * sqrt(seen));
}

/* Shares out the first pass's leaves among the prefixes, a power of two to each. */
void pgw_counter_shape(pgw_counter *counter)
{
    uint64_t spare_leaves = counter->leaf_count - PGW_PREFIXES;
    uint64_t total = 1;
    uint32_t first = 0;

    for (uint32_t prefix = 0; prefix < PGW_PREFIXES; prefix++)
        total += estimate(counter->route[prefix]);
    for (uint32_t prefix = 0; prefix < PGW_PREFIXES; prefix++) {
        uint64_t share = estimate(counter->route[prefix]) * spare_leaves / total + 1;
        uint32_t bits = MIN(bit_length(share) - 1, PGW_SUFFIX_BITS);

        counter->route[prefix] = first << PGW_SHIFT_BITS | (PGW_SUFFIX_BITS - bits);
        first += 1U << bits;
    }
    counter->shaped = true;
}

/*
 * Finds the leaves of a run of values before it adds to any. With a hundred columns' leaves in
 * turn, most are out of cache, and this way their misses overlap.
 */
static void find_leaves(const pgw_counter *shared, const float *restrict values, size_t count,
                        uint32_t *restrict keys, uint32_t *restrict leaves)
{
    const pgw_counter counter = *shared; /* a copy, which the stores cannot alias */

    for (size_t i = 0; i < count; i++)
        keys[i] = pgw_key_or_zero(values[i]);
    for (size_t i = 0; !counter.ranges && i < count; i++) {
        leaves[i] = pgw_leaf_in_shape(counter.route[keys[i] >> PGW_SUFFIX_BITS], keys[i]);
        __builtin_prefetch(&counter.leaves[leaves[i]]);
    }
    for (size_t i = 0; counter.ranges && i < count; i++) {
        leaves[i] = pgw_leaf_in_ranges(counter.ranges, counter.route, counter.route_shift, keys[i],
                                       counter.leaf_count);
        __builtin_prefetch(&counter.leaves[leaves[i]]);
    }
}

void pgw_counter_add(pgw_counter *counter, pgw_isa isa, pgw_values column, pgw_row_weights weights)
{
    pgw_leaf *all = counter->leaves;
    uint32_t keys[RUN_VALUES];
    uint32_t leaves[RUN_VALUES];

    if (pgw_counter_wants_preview(counter))
        pgw_counter_shape(counter);
    if (!counter->ranges && !weights.weights) {
        PGW_OF_ISA(pgw_count_, isa)(counter->route, column.values, column.count, all);
        return;
    }
    for (uint32_t done = 0; done < column.count; done += RUN_VALUES) {
        uint32_t count = MIN(column.count - done, RUN_VALUES);

        find_leaves(counter, column.values + done, count, keys, leaves);
        if (!weights.weights) {
            for (uint32_t i = 0; i < count; i++)
                pgw_leaf_add(&all[leaves[i]], keys[i], 1);
            continue;
        }
        for (uint32_t i = 0; i < count; i++) {
            uint32_t row = column.rows ? column.rows[done + i] : done + i;
            pgw_weight weight = pgw_integer_weight(weights.weights[row], weights.top_exponent);
            pgw_leaf *into = &all[leaves[i]];

            if (weight == 0)
                continue;
            pgw_leaf_add(into, keys[i], (uint64_t)weight);
            counter->carries[leaves[i]] +=
                (uint64_t)(weight >> 64) + (into->weight < (uint64_t)weight);
        }
    }
}

typedef struct bucket_list {
    pgw_bucket *buckets;
    uint32_t count;
} bucket_list;

static void append(bucket_list *list, pgw_weight weight, uint32_t min_key, uint32_t max_key)
{
    list->buckets[list->count] = (pgw_bucket){
        .end = pgw_bucket_start(list->buckets, list->count) + weight, min_key, max_key};
    list->count++;
}

static void append_leaves(bucket_list *list, const pgw_counter *counter, uint32_t first,
                          uint32_t count)
{
    for (uint32_t i = first; i < first + count; i++) {
        const pgw_leaf *from = &counter->leaves[i];
        pgw_weight weight = counter->carries ? (pgw_weight)counter->carries[i] << 64 | from->weight
                                             : (pgw_weight)from->weight << PGW_WEIGHT_TOP_BIT;

        if (from->max_key != 0)
            append(list, weight, ~from->inverse_min_key, from->max_key);
    }
}

pgw_status pgw_counter_end_pass(pgw_engine *engine, pgw_counter *counter, pgw_error *error)
{
    const pgw_key_range *range = counter->ranges;
    uint64_t most = counter->bucket_count;
    bucket_list list = {0};

    if (!counter->leaves)
        return PGW_OK;
    for (uint32_t i = 0; i < counter->leaf_count; i++)
        most += counter->leaves[i].max_key != 0; /* no finite value has the key 0 */
    PGW_TRY(pgw_alloc(engine, &list.buckets, most, sizeof(pgw_bucket), what, error));

    if (counter->bucket_count == 0)
        append_leaves(&list, counter, 0, counter->leaf_count);
    for (uint32_t i = 0; i < counter->bucket_count; i++) {
        const pgw_bucket *old = &counter->buckets[i];

        if (old->wanted_parts) {
            append_leaves(&list, counter, range->first_leaf + (range->min_key >> range->shift),
                          leaves_of(range));
            range++;
        } else {
            append(&list, old->end - pgw_bucket_start(counter->buckets, i), old->min_key,
                   old->max_key);
        }
    }
    pgw_counter_clear(counter);
    counter->buckets = list.buckets;
    counter->bucket_count = list.count;
    return PGW_OK;
}

void pgw_counter_clear(pgw_counter *counter)
{
    drop_tables(counter);
    pgw_free(counter->buckets);
    *counter = (pgw_counter){0};
}
