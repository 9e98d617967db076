/* The parts of a dataset, and how a manifest lists one. */
#ifndef PGW_DATASET_TABLE_PARTS_H
#define PGW_DATASET_TABLE_PARTS_H

#include "base/common.h"

#include <assert.h>

/* These numbers are stored. The first four are those of the kinds of page. */
typedef enum pgw_part {
    PGW_PART_SPARSE,
    PGW_PART_GHIST,
    PGW_PART_COLUMNS,
    PGW_PART_ELLPACK,
    PGW_PART_LABEL,
    PGW_PART_WEIGHT,
    PGW_PART_BASE_MARGIN,
    PGW_PART_LOWER_BOUND,
    PGW_PART_UPPER_BOUND,
    PGW_PART_QID,
    PGW_PART_FEATURE_WEIGHTS, /* from here on, parts have no pages */
    PGW_PART_TABLE,
    PGW_PART_SCHEMA,
    PGW_PART_CUTS,
    PGW_PART_HITS,
    PGW_PARTS,
} pgw_part;

#define PGW_PAGED_PARTS PGW_PART_FEATURE_WEIGHTS
#define PGW_FIELDS (PGW_PAGED_PARTS - PGW_PART_LABEL) /* paged metadata, counted from the label */
#define PGW_FLOAT_FIELDS (PGW_FIELDS - 1)

extern const char *const pgw_part_names[PGW_PARTS];

/* Loading a part needs only some of those before it. */
extern const pgw_part pgw_part_order[PGW_PARTS];

static inline uint32_t pgw_field_of(pgw_part part)
{
    return part - PGW_PART_LABEL;
}

static inline pgw_kind pgw_kind_of(pgw_part part)
{
    return MIN((pgw_kind)part, PGW_KIND_METADATA);
}

static inline bool pgw_part_is_binned(pgw_part part)
{
    return part >= PGW_PART_GHIST && part <= PGW_PART_ELLPACK;
}

/* A cache may have these once for each max_bin. */
static inline bool pgw_part_follows_cuts(pgw_part part)
{
    return pgw_part_is_binned(part) || part == PGW_PART_CUTS || part == PGW_PART_HITS;
}

/* A part's entry in the manifest. All zero for one that is in no manifest. */
typedef struct pgw_listing {
    uint32_t part;
    uint32_t max_bin;      /* 0 unless the part follows cuts */
    uint64_t generation;   /* of the manifest that first had it; it is in the index file's name */
    uint64_t checksum;     /* of the index file */
    uint64_t memory_bytes; /* that loading the index takes */

    /* Both 0 for a part without pages. */
    uint64_t pages_generation; /* in their file's name; earlier than the index's after an append */
    uint64_t pages_bytes;
} pgw_listing;

static_assert(sizeof(pgw_listing) == 48, "part of the file format");

#endif
