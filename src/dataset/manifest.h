/*
 * A cache is a set of parts, whose bytes never change, and a manifest that lists them. Every part
 * has an index file that describes it, and those that hold pages have a file of pages too, to which
 * an append adds.
 * docs/cache-format.md has the layouts.
 */
#ifndef PGW_DATASET_MANIFEST_H
#define PGW_DATASET_MANIFEST_H

#include "pager/files.h"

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

#define PGW_LISTINGS_MAX 256

/* Far from wrapping around, where a change would take the published files for its own debris. */
#define PGW_GENERATION_MAX (UINT64_C(1) << 63)

typedef struct pgw_manifest {
    uint64_t generation;
    bool has_origins; /* which a reader of format 1 would not take off */
    uint32_t count;
    pgw_listing listings[PGW_LISTINGS_MAX]; /* a dataset opens with the first cuts listed */
} pgw_manifest;

PGW_CHECKED pgw_status pgw_manifest_read(const pgw_directory *directory, pgw_manifest *manifest,
                                         pgw_error *error);

/* Leaves a synced file, ready to be published. */
PGW_CHECKED pgw_status pgw_manifest_write(const pgw_directory *directory, pgw_manifest *manifest,
                                          pgw_error *error);

/* The part's listing, or NULL. A `max_bin` of 0 finds the first of any. */
const pgw_listing *pgw_manifest_find(const pgw_manifest *manifest, pgw_part part, uint32_t max_bin);

bool pgw_manifest_has(const pgw_manifest *manifest, const pgw_listing *listing);

/* Whether a writer has since replaced or dropped the part, so that its files may be gone. */
bool pgw_listing_is_outdated(const pgw_directory *directory, const pgw_listing *listing);

/* Whether a writer has published since `manifest` was read, and so may have removed its files. */
bool pgw_manifest_is_outdated(const pgw_directory *directory, const pgw_manifest *manifest);

/* Lists a part in the place of the one that it replaces, or else last. False if there is no room.
 */
bool pgw_manifest_put(pgw_manifest *manifest, const pgw_listing *listing);
void pgw_manifest_remove(pgw_manifest *manifest, pgw_part part, uint32_t max_bin);

typedef struct pgw_file_name {
    char text[64];
} pgw_file_name;

/* `suffix` is "index" or "pages". */
pgw_file_name pgw_part_file(pgw_part part, uint64_t generation, const char *suffix);

static inline pgw_file_name pgw_index_file(const pgw_listing *listing)
{
    return pgw_part_file(listing->part, listing->generation, "index");
}

static inline pgw_file_name pgw_pages_file(const pgw_listing *listing)
{
    return pgw_part_file(listing->part, listing->pages_generation, "pages");
}

#endif
