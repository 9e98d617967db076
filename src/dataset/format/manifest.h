/*
 * A cache on disk: reading it, and changing it. docs/cache-format.md has the layouts.
 *
 * A cache is a set of parts and a manifest that lists them. Every part has an index file that
 * describes it, and those that hold pages have a file of pages too.
 *
 * 1. Published bytes never change. An append adds behind them; all else writes new files.
 * 2. The rename of a manifest is the only commit, and all that it lists is synced first.
 * 3. Readers take no lock. One that finds a file gone looks for a newer manifest before it
 *    reports damage.
 * 4. Nothing that was read is used before its checksum and its bounds have been checked.
 */
#ifndef PGW_DATASET_FORMAT_MANIFEST_H
#define PGW_DATASET_FORMAT_MANIFEST_H

#include "dataset/table/parts.h"
#include "pager/files.h"

#define PGW_LISTINGS_MAX 256

/* Far from wrapping around, where a change would take the published files for its own debris. */
#define PGW_GENERATION_MAX (UINT64_C(1) << 63)

typedef struct pgw_manifest {
    uint64_t generation;
    bool has_origins; /* which a reader of format 1 would not take off */
    pgw_striping striping;
    uint32_t count;
    pgw_listing listings[PGW_LISTINGS_MAX]; /* a dataset opens with the first cuts listed */
} pgw_manifest;

PGW_CHECKED pgw_status pgw_manifest_read(const pgw_directory *directory, pgw_manifest *manifest,
                                         pgw_error *error);

/* Also tells the directory its disks, which any file of pages needs to be opened. */
PGW_CHECKED pgw_status pgw_manifest_open(pgw_directory *directory, pgw_manifest *manifest,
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
