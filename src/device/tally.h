/* The sketch's passes on a device: counting long columns into leaves, and collecting short ones. */
#ifndef PGW_DEVICE_TALLY_H
#define PGW_DEVICE_TALLY_H

#include "sketch/leaves.h"

#include <pagewood/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a pass does with one column. Zeroed is nothing. */
typedef struct pgw_tally {
    uint64_t offset;      /* in the arena, of its tables; or of its keys, and then their weights */
    uint32_t size;        /* its leaves, or the most keys */
    uint32_t collected;   /* the keys met so far */
    uint32_t range_count; /* 0 in a first pass */
    uint16_t route_shift;
    bool counted;
} pgw_tally;

/*
 * Where a counted column's tables are in the arena. They are those of a pgw_counter, but a leaf's
 * extremes are apart from its sum: every value writes a sum, and nearly all only read extremes.
 */
typedef struct pgw_tally_extents {
    uint64_t route;
    uint64_t ranges;
    uint64_t extremes; /* max_key << 32 | inverse_min_key */
    uint64_t sums;
    uint64_t carries;
    uint64_t end;
} pgw_tally_extents;

PGW_ANYWHERE pgw_tally_extents pgw_tally_extents_of(const pgw_tally *tally, bool weighted)
{
    uint64_t array_bytes = tally->size * sizeof(uint64_t);
    pgw_tally_extents at;

    at.route = tally->offset;
    at.ranges = at.route + (PGW_PREFIXES + 2) * sizeof(uint32_t);
    at.extremes = at.ranges + tally->range_count * sizeof(pgw_key_range);
    at.sums = at.extremes + array_bytes;
    at.carries = at.sums + array_bytes;
    at.end = at.carries + (weighted ? array_bytes : 0);
    return at;
}

typedef struct pgw_tally_pass {
    uint8_t *arena; /* starts with a tally for each feature of the pass */
    uint32_t feature_begin;
    uint32_t feature_end;
    int top_exponent;
    bool weighted;
    bool previewing; /* only prefixes are counted, in the routes of first passes */
    uint32_t processors;
    pgw_stream stream;
} pgw_tally_pass;

typedef struct pgw_tally_table {
    pgw_status (*add)(const pgw_tally_pass *pass, const pgw_page *page, pgw_error *error);
} pgw_tally_table;

extern const pgw_tally_table pgw_cuda_tally;

#ifdef __cplusplus
}
#endif

#endif
