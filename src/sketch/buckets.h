/*
 * The cuts of one column, as an exact function of its multiset of (value, weight).
 *
 *  1. A value is heavy if its weight is at least the weight of all values that are not heavy,
 *     divided by the bins that heavy values leave over. Each heavy value gets one bin. With no more
 *     distinct values than bins, all are heavy.
 *  2. The other values form runs between the heavy ones. The bins left over go, one at a time, to
 *     the heaviest run that has none, and then to the run with the most weight for each bin. A run
 *     that gets none joins the heavy value before it, or at the start the one after.
 *  3. A run of weight w and n bins wants cuts at ranks w k / n. The cell of such a rank is the
 *     largest set of the run's values that share a key prefix, hold the rank, and weigh at most
 *     w / 16n; failing that, the one value there. The cut is at the cell's nearer end, so it is
 *     within 1/32 of a bin of the rank unless a single value is in the way.
 *
 * The function needs only buckets, which are the values that share some key prefix, and says which
 * are too coarse to settle it. How they were counted cannot show in the result.
 */
#ifndef PGW_SKETCH_BUCKETS_H
#define PGW_SKETCH_BUCKETS_H

#include "base/common.h"

/* Weights are integers, with the largest in [2^79, 2^80): exact for a range of 2^56. */
__extension__ typedef unsigned __int128 pgw_weight;
#define PGW_WEIGHT_TOP_BIT 79

/* Keys rise with values, and -0 has the key of 0. */
PGW_ANYWHERE uint32_t pgw_key_of(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);

    uint32_t negative = -(bits >> 31);

    return 0x80000000U + (((bits & 0x7fffffffU) ^ negative) - negative);
}

static inline float pgw_value_of(uint32_t key)
{
    uint32_t bits = key >= 0x80000000U ? key - 0x80000000U : (0x80000000U - key) | 0x80000000U;
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

typedef struct pgw_bucket {
    pgw_weight end; /* the weight of this bucket and all before it */
    uint32_t min_key;
    uint32_t max_key;
    uint32_t wanted_parts; /* if it is too coarse, about how many parts it should be counted in */
    bool heavy;
} pgw_bucket;

static inline pgw_weight pgw_bucket_start(const pgw_bucket *buckets, uint32_t at)
{
    return at ? buckets[at - 1].end : 0;
}

typedef struct pgw_bucket_run {
    pgw_weight weight;
    pgw_weight load; /* for each bin */
    uint32_t begin;
    uint32_t end;
    uint32_t bins;
} pgw_bucket_run;

/*
 * Writes the thresholds between a column's bins and returns how many there are, or else sets
 * wanted_parts in some buckets and returns UINT32_MAX. The buckets rise and have weight. `runs`
 * and `thresholds` have room for the lesser of `count` and `max_bin`.
 */
uint32_t pgw_cut_buckets(pgw_bucket *buckets, uint32_t count, uint32_t max_bin,
                         pgw_bucket_run *runs, float *thresholds);

#endif
