#include "dataset/format/open.h"

#include "dataset/format/index.h"
#include "dataset/format/share.h"

/*
 * Loads the listed parts of `max_bin` (0: those that follow no cuts) that a dataset opens with.
 * Damaged binned pages are left out if there are others to make them from.
 */
static pgw_status load_parts(pgw_dataset *dataset, const pgw_manifest *manifest, uint32_t max_bin,
                             pgw_error *error)
{
    pgw_error cause = {0};
    pgw_error left_out = {0};

    for (const pgw_part *part = pgw_part_order; *part != PGW_PART_HITS; part++) {
        const pgw_listing *listing = pgw_manifest_find(manifest, *part, max_bin);

        if (!listing || listing->max_bin != max_bin ||
            pgw_index_read(dataset, listing, &cause) == PGW_OK)
            continue;
        if (cause.status != PGW_ERR_DAMAGED || max_bin == 0 ||
            pgw_listing_is_outdated(&pgw_dataset_table(dataset)->directory, listing))
            return pgw_error_copy(error, &cause);
        if (*part == PGW_PART_CUTS)
            return PGW_FAIL(error, PGW_ERR_DAMAGED, "%s; " PGW_REMEDY, cause.message);
        left_out = cause;
        pgw_warn(pgw_dataset_engine(dataset), "%s; those pages are left out, and " PGW_REMEDY,
                 cause.message);
    }
    return left_out.status && !pgw_has_features(dataset) ? pgw_error_copy(error, &left_out)
                                                         : PGW_OK;
}

static uint64_t bytes_to_load(const pgw_manifest *manifest, uint32_t max_bin)
{
    uint64_t bytes = 0;

    for (const pgw_listing *at = manifest->listings; at < manifest->listings + manifest->count;
         at++)
        if (at->max_bin == max_bin && at->part != PGW_PART_HITS)
            bytes += at->memory_bytes + 16 * KIB;
    return bytes;
}

/* Nobody opens a cache only to have it open, so a refusal allows for training or prediction too. */
static pgw_status require_to_load(pgw_engine *engine, uint64_t bytes, pgw_error *error)
{
    if (pgw_require(engine, bytes, "a cache", error) == PGW_OK)
        return PGW_OK;
    return pgw_budget_refuse(engine, 2 * bytes + PGW_BUILD_BYTES_MIN,
                             "using a cache with these names, cuts and pages", error);
}

pgw_status pgw_dataset_load_bins(pgw_dataset *dataset, const pgw_manifest *manifest,
                                 uint32_t max_bin, pgw_error *error)
{
    PGW_TRY(require_to_load(pgw_dataset_engine(dataset), bytes_to_load(manifest, max_bin), error));
    return load_parts(dataset, manifest, max_bin, error);
}

pgw_status pgw_require_listed(pgw_engine *engine, const pgw_manifest *manifest, pgw_error *error)
{
    const pgw_listing *cuts = pgw_manifest_find(manifest, PGW_PART_CUTS, 0);
    uint64_t bytes =
        bytes_to_load(manifest, 0) + (cuts ? bytes_to_load(manifest, cuts->max_bin) : 0);

    return require_to_load(engine, bytes, error);
}

static pgw_status load(pgw_dataset *dataset, pgw_table *table, const char *path,
                       pgw_manifest *manifest, pgw_error *error)
{
    pgw_engine *engine = table->directory.engine;
    pgw_path own;

    PGW_TRY(pgw_share_find(engine, path, &own, error));
    PGW_TRY(pgw_directory_open(engine, own.text, &table->directory, error));
    PGW_TRY(pgw_manifest_open(&table->directory, manifest, error));
    PGW_TRY(pgw_require_listed(engine, manifest, error));
    PGW_TRY(load_parts(dataset, manifest, 0, error));
    PGW_TRY(pgw_share_check(table, path, error));

    const pgw_listing *cuts = pgw_manifest_find(manifest, PGW_PART_CUTS, 0);

    return cuts ? load_parts(dataset, manifest, cuts->max_bin, error) : PGW_OK;
}

pgw_status pgw_share_open(pgw_engine *engine, const char *path, pgw_dataset **dataset,
                          pgw_table **table, pgw_error *error)
{
    *dataset = NULL;
    if (!path)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "opening a cache needs its path");
    for (;;) {
        PGW_AUTO(pgw_table_release) pgw_table *read = NULL;
        pgw_manifest manifest = {0};

        PGW_TRY(pgw_table_create(engine, &read, error));
        PGW_TRY(pgw_dataset_create(read, dataset, error));
        *table = read;

        pgw_status status = load(*dataset, read, path, &manifest, error);
        bool replaced =
            status == PGW_ERR_DAMAGED && pgw_manifest_is_outdated(&read->directory, &manifest);

        status = pgw_dataset_settle(dataset, status);
        if (!replaced)
            return status;
    }
}

pgw_status pgw_dataset_open(pgw_engine *engine, const char *path, pgw_dataset **dataset,
                            pgw_error *error)
{
    pgw_ranks_begin(engine);

    pgw_table *table;
    pgw_status status = pgw_share_open(engine, path, dataset, &table, error);

    if (status == PGW_OK)
        status = pgw_share_join(*dataset, table, error);
    return pgw_dataset_settle(dataset, pgw_ranks_end(engine, status, "opening a cache", error));
}

bool pgw_manifest_has_part(const pgw_manifest *manifest, const pgw_dataset *dataset, pgw_part part)
{
    pgw_listing listing = pgw_dataset_listing(dataset, part);

    return pgw_manifest_has(manifest, &listing);
}

bool pgw_dataset_reread(const pgw_dataset *dataset, pgw_manifest *manifest)
{
    const pgw_directory *directory = &pgw_dataset_table(dataset)->directory;

    return *directory->path && pgw_manifest_read(directory, manifest, NULL) == PGW_OK &&
           pgw_manifest_has_part(manifest, dataset, PGW_PART_TABLE);
}

bool pgw_manifest_is_as_seen(const pgw_manifest *manifest, const pgw_dataset *dataset)
{
    for (pgw_part part = 0; part < PGW_PARTS; part++) {
        if (pgw_part_follows_cuts(part))
            continue;
        if (pgw_dataset_listing(dataset, part).generation
                ? !pgw_manifest_has_part(manifest, dataset, part)
                : pgw_manifest_find(manifest, part, 0) != NULL)
            return false;
    }
    return true;
}
