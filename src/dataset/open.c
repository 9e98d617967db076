/* Opening a cache, and checking all of it. */
#include "dataset/dataset.h"

/* Loads the listed parts of `max_bin` (0: those that follow no cuts) that a dataset opens with. */
static pgw_status load_parts(pgw_dataset *dataset, const pgw_manifest *manifest, uint32_t max_bin,
                             pgw_error *error)
{
    /* Each needs those before it. */
    static const pgw_part order[] = {
        PGW_PART_TABLE,       PGW_PART_SCHEMA,      PGW_PART_FEATURE_WEIGHTS,
        PGW_PART_SPARSE,      PGW_PART_LABEL,       PGW_PART_WEIGHT,
        PGW_PART_BASE_MARGIN, PGW_PART_LOWER_BOUND, PGW_PART_UPPER_BOUND,
        PGW_PART_QID,         PGW_PART_CUTS,        PGW_PART_GHIST,
        PGW_PART_COLUMNS,     PGW_PART_ELLPACK,
    };

    for (size_t i = 0; i < LENGTH_OF(order); i++) {
        const pgw_listing *listing = pgw_manifest_find(manifest, order[i], max_bin);

        if (listing && listing->max_bin == max_bin)
            PGW_TRY(pgw_index_read(dataset, listing, error));
    }
    return PGW_OK;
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

static const char what[] = "the cache's names, cuts and page index";

pgw_status pgw_dataset_load_bins(pgw_dataset *dataset, const pgw_manifest *manifest,
                                 uint32_t max_bin, pgw_error *error)
{
    PGW_TRY(pgw_require(dataset->info.engine, bytes_to_load(manifest, max_bin), what, error));
    return load_parts(dataset, manifest, max_bin, error);
}

static pgw_status load(pgw_dataset *dataset, const char *path, pgw_manifest *manifest,
                       pgw_error *error)
{
    pgw_engine *engine = dataset->info.engine;

    PGW_TRY(pgw_directory_open(engine, path, &dataset->table->directory, error));
    PGW_TRY(pgw_manifest_read(&dataset->table->directory, manifest, error));

    const pgw_listing *cuts = pgw_manifest_find(manifest, PGW_PART_CUTS, 0);
    uint64_t bytes =
        bytes_to_load(manifest, 0) + (cuts ? bytes_to_load(manifest, cuts->max_bin) : 0);

    PGW_TRY(pgw_require(engine, bytes, what, error));
    PGW_TRY(load_parts(dataset, manifest, 0, error));
    return cuts ? load_parts(dataset, manifest, cuts->max_bin, error) : PGW_OK;
}

pgw_status pgw_dataset_open(pgw_engine *engine, const char *path, pgw_dataset **dataset,
                            pgw_error *error)
{
    *dataset = NULL;
    if (!path)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "opening a cache needs its path");
    for (;;) {
        pgw_manifest manifest = {0};

        PGW_TRY(pgw_dataset_create(engine, dataset, error));

        pgw_status status = load(*dataset, path, &manifest, error);
        /* A writer may have replaced the files between our reading their names and opening them. */
        uint64_t generation = manifest.generation;
        bool replaced =
            status == PGW_ERR_DAMAGED && generation > 0 &&
            pgw_manifest_read(&(*dataset)->table->directory, &manifest, NULL) == PGW_OK &&
            manifest.generation > generation;

        status = pgw_dataset_settle(dataset, status);
        if (!replaced)
            return status;
    }
}

bool pgw_dataset_reread(const pgw_dataset *dataset, pgw_manifest *manifest)
{
    const pgw_directory *directory = &dataset->table->directory;

    return *directory->path && pgw_manifest_read(directory, manifest, NULL) == PGW_OK &&
           pgw_manifest_has(manifest, &dataset->listings[PGW_PART_TABLE]);
}

static pgw_status verify_kind(pgw_dataset *dataset, pgw_kind kind, pgw_error *error)
{
    bool all = kind == PGW_KIND_METADATA;
    pgw_iter_options options = {kind, all, all, all, all, all, .transient = true};
    bool present = false;

    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++) {
        pgw_store *store = pgw_kind_of(part) == kind ? pgw_dataset_store(dataset, part) : NULL;

        if (store)
            pgw_store_forget(store);
        present |= store != NULL;
        pgw_store_release(store);
    }
    return present ? pgw_walk(dataset, options, 2 * dataset->info.engine->options.threads,
                              "verifying", NULL, NULL, error)
                   : PGW_OK;
}

/* The binned pages of `max_bin` that the cache has, and the dataset does not. */
static pgw_status verify_others(pgw_dataset *dataset, const pgw_manifest *manifest,
                                uint32_t max_bin, pgw_error *error)
{
    pgw_dataset *other;

    PGW_TRY(pgw_dataset_copy(dataset, &other, error));

    bool same_cuts = other->bins && other->cuts.max_bin == max_bin &&
                     pgw_manifest_has(manifest, &other->listings[PGW_PART_CUTS]);
    pgw_status status = PGW_OK;

    if (!same_cuts)
        status = pgw_index_read(other, pgw_manifest_find(manifest, PGW_PART_CUTS, max_bin), error);
    for (pgw_part part = PGW_PART_GHIST; part <= PGW_PART_ELLPACK && status == PGW_OK; part++) {
        const pgw_listing *listing = pgw_manifest_find(manifest, part, max_bin);

        if (!listing || listing->generation == other->listings[part].generation)
            continue;
        status = pgw_index_read(other, listing, error);
        if (status == PGW_OK)
            status = verify_kind(other, pgw_kind_of(part), error);
    }
    pgw_dataset_close(other);
    return status;
}

static pgw_status verify_listed(pgw_dataset *dataset, const pgw_manifest *manifest,
                                pgw_error *error)
{
    for (const pgw_listing *at = manifest->listings; at < manifest->listings + manifest->count;
         at++) {
        PGW_TRY(pgw_index_check(&dataset->table->directory, at, error));
        if (at->part == PGW_PART_CUTS)
            PGW_TRY(verify_others(dataset, manifest, at->max_bin, error));
    }
    return PGW_OK;
}

pgw_status pgw_dataset_verify(pgw_dataset *dataset, pgw_error *error)
{
    pgw_status status = PGW_OK;
    pgw_manifest manifest;

    PGW_TRY(pgw_refuse_inherited(dataset->info.engine, error));
    for (pgw_kind kind = 0; kind <= PGW_KIND_METADATA; kind++)
        PGW_TRY(verify_kind(dataset, kind, error));

    /* A file that is missing is damage only if the manifest that lists it is still the newest. */
    for (uint64_t tried = 0; pgw_dataset_reread(dataset, &manifest); tried = manifest.generation) {
        if (manifest.generation == tried)
            return status;
        status = verify_listed(dataset, &manifest, error);
        if (status != PGW_ERR_DAMAGED)
            return status;
    }
    return PGW_OK;
}
