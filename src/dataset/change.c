#include "dataset/change.h"

#include <stdio.h>
#include <stdlib.h>

/* Whether `name` is one that a part's file could have. */
static bool parse_name(const char *name, pgw_listing *listing)
{
    const char *dash = strchr(name, '-');

    listing->generation = dash ? strtoull(dash + 1, NULL, 10) : 0;
    for (listing->part = 0; listing->part < PGW_PARTS; listing->part++) {
        pgw_file_name index = pgw_part_file(listing->part, listing->generation, "index");
        pgw_file_name pages = pgw_part_file(listing->part, listing->generation, "pages");

        if (strcmp(name, index.text) == 0 || strcmp(name, pages.text) == 0)
            return true;
    }
    return false;
}

static bool is_unpublished(void *context, const char *name)
{
    const pgw_change *change = context;
    pgw_listing file;

    return parse_name(name, &file) && file.generation >= change->first_generation;
}

static bool is_unlisted(void *context, const char *name)
{
    const pgw_manifest *manifest = context;
    pgw_listing file;

    if (!parse_name(name, &file))
        return false;
    for (uint32_t i = 0; i < manifest->count; i++)
        if (manifest->listings[i].part == file.part &&
            manifest->listings[i].generation == file.generation)
            return false;
    return true;
}

/* Removes nothing, but moves the manifest's generation past that of the file. */
static bool pass_generation(void *context, const char *name)
{
    pgw_manifest *manifest = context;
    pgw_listing file;

    if (parse_name(name, &file) && file.generation < PGW_GENERATION_MAX / 2)
        manifest->generation = MAX(manifest->generation, file.generation);
    return false;
}

/* With the lock held: takes the next generation, and removes what a killed change left of it. */
static void begin(pgw_change *change)
{
    change->lasting = true;
    change->first_generation = ++change->manifest.generation;
    pgw_directory_sweep(&change->directory, is_unpublished, change);
}

static void examine_predecessor(pgw_change *change)
{
    pgw_predecessor *old = &change->predecessor;
    pgw_manifest *manifest = &change->manifest;

    old->exists = true;
    /* A manifest that cannot be read may yet be sound, so no file that it could list is touched. */
    if (pgw_manifest_read(&change->directory, manifest, NULL) != PGW_OK) {
        pgw_directory_sweep(&change->directory, pass_generation, manifest);
        return;
    }

    const pgw_listing *table = pgw_manifest_find(manifest, PGW_PART_TABLE, 0);
    const pgw_listing *cuts = pgw_manifest_find(manifest, PGW_PART_CUTS, 0);

    old->max_bin = cuts ? cuts->max_bin : 0;
    old->readable =
        pgw_index_source(&change->directory, table, &old->source_fingerprint, NULL) == PGW_OK;
}

pgw_status pgw_change_build(pgw_change *change, pgw_engine *engine, const char *path,
                            bool in_memory, pgw_error *error)
{
    *change = (pgw_change){.directory = {.engine = engine, .in_memory = in_memory, .lock_fd = -1}};
    if (in_memory)
        return PGW_OK;
    if (!path)
        return pgw_directory_open(engine, NULL, &change->directory, error);
    PGW_TRY(pgw_directory_lock(engine, path, &change->directory, error));
    if (pgw_directory_has_manifest(&change->directory))
        examine_predecessor(change);
    change->manifest.count = 0;
    begin(change);
    return PGW_OK;
}

void pgw_change_add(pgw_change *change, const pgw_dataset *dataset, bool for_cuts, bool in_memory)
{
    *change = (pgw_change){.directory = dataset->table->directory};
    change->directory.in_memory |= in_memory;
    if (in_memory || !*change->directory.path ||
        pgw_directory_lock_again(&change->directory, NULL) != PGW_OK)
        return;
    /* Cuts come with their first pages, so up to two parts are added. */
    if (pgw_dataset_reread(dataset, &change->manifest) &&
        change->manifest.count + 2 <= PGW_LISTINGS_MAX - PGW_PARTS &&
        (!for_cuts || pgw_manifest_has(&change->manifest, &dataset->listings[PGW_PART_CUTS])))
        begin(change);
    else
        pgw_directory_unlock(&change->directory);
}

/* What follows cuts is left out: others may add it at any time, and it changes no answer. */
static bool is_as_seen(const pgw_manifest *manifest, const pgw_dataset *dataset)
{
    for (pgw_part part = 0; part < PGW_PARTS; part++) {
        if (pgw_part_follows_cuts(part))
            continue;
        if (dataset->listings[part].generation
                ? !pgw_manifest_has(manifest, &dataset->listings[part])
                : pgw_manifest_find(manifest, part, 0) != NULL)
            return false;
    }
    return true;
}

pgw_status pgw_change_amend(pgw_change *change, const pgw_dataset *dataset, pgw_error *error)
{
    *change = (pgw_change){.directory = dataset->table->directory};
    if (!*change->directory.path)
        return PGW_OK;
    PGW_TRY(pgw_directory_lock_again(&change->directory, error));

    pgw_status status = pgw_manifest_read(&change->directory, &change->manifest, error);

    if (status == PGW_OK && !is_as_seen(&change->manifest, dataset))
        status = PGW_FAIL(error, PGW_ERR_LOCKED,
                          "%s has changed since this dataset was opened: open it again",
                          change->directory.path);
    if (status == PGW_OK)
        begin(change);
    else
        pgw_directory_unlock(&change->directory);
    return status;
}

void pgw_change_start_over(pgw_change *change)
{
    change->manifest.generation++;
    change->manifest.count = 0;
}

pgw_status pgw_change_open_set(const pgw_change *change, const pgw_dataset *dataset, pgw_part part,
                               pgw_page_set **set, pgw_error *error)
{
    pgw_file_name name = pgw_part_file(part, change->manifest.generation, "pages");

    return pgw_set_open(dataset, part, &change->directory, change->lasting ? name.text : NULL, true,
                        set, error);
}

pgw_status pgw_change_put(pgw_change *change, pgw_dataset *dataset, pgw_part part, pgw_error *error)
{
    pgw_manifest *manifest = &change->manifest;
    pgw_listing listing = {0};

    if (part < PGW_PAGED_PARTS)
        PGW_TRY(pgw_store_flush(dataset->sets[part]->store, change->lasting, error));
    if (change->lasting) {
        PGW_TRY(pgw_index_write(dataset, part, manifest->generation, &listing, error));
        if (!pgw_manifest_put(manifest, &listing))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s has too many parts", change->directory.path);
    }
    pthread_mutex_lock(&dataset->lock);
    dataset->listings[part] = listing;
    pthread_mutex_unlock(&dataset->lock);
    return PGW_OK;
}

pgw_status pgw_change_publish(pgw_change *change, pgw_error *error)
{
    PGW_TRACE_SCOPE(change->directory.engine, "publish", -1);
    bool visible;

    if (!change->lasting)
        return PGW_OK;
    PGW_TRY(pgw_manifest_write(&change->directory, &change->manifest, error));

    pgw_status status = pgw_directory_publish(&change->directory, &visible, error);

    /* Readers see the new files now. The old ones stay unless a crash cannot bring them back. */
    if (visible)
        change->first_generation = change->manifest.generation + 1;
    if (status == PGW_OK)
        pgw_directory_sweep(&change->directory, is_unlisted, &change->manifest);
    return status;
}

/* Only a source of files has a fingerprint. */
static const char *compare_sources(const pgw_predecessor *old, uint64_t fingerprint)
{
    if (!old->readable)
        return "the old one could not be read";
    if (!old->source_fingerprint || !fingerprint)
        return "a build always reads its source anew";
    return old->source_fingerprint == fingerprint
               ? "the inputs' names, sizes and times are the same"
               : "the inputs, or the options for reading them, have changed";
}

void pgw_change_announce(const pgw_change *change, const pgw_dataset *dataset)
{
    const pgw_predecessor *old = &change->predecessor;
    uint32_t max_bin = dataset->bins ? dataset->cuts.max_bin : 0;
    char bins[64] = "";

    if (!old->exists)
        return;
    if (old->max_bin && max_bin && old->max_bin != max_bin)
        snprintf(bins, sizeof bins, "max_bin was %u and is now %u; ", old->max_bin, max_bin);
    pgw_report(change->directory.engine, PGW_LEVEL_INFO, "rebuilt the cache at %s: %s%s",
               change->directory.path, bins,
               compare_sources(old, dataset->table->source_fingerprint));
}

void pgw_change_end(pgw_change *change)
{
    if (!change->lasting)
        return;
    if (!pgw_directory_has_manifest(&change->directory))
        change->first_generation = 0;
    pgw_directory_sweep(&change->directory, is_unpublished, change);
    pgw_directory_unlock(&change->directory);
    change->lasting = false;
}
