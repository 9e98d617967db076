#include "dataset/format/change.h"

#include "dataset/format/index.h"
#include "dataset/format/open.h"
#include "input/columns/conventions.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Whether `name` is one that a part's file could have. */
static bool parse_name(const char *name, pgw_listing *listing)
{
    const char *dash = strchr(name, '-');

    listing->generation = dash ? strtoull(dash + 1, NULL, 10) : 0;
    for (listing->part = 0; listing->part < PGW_PARTS; listing->part++) {
        pgw_file_name index = pgw_part_file(listing->part, listing->generation, "index");
        pgw_file_name pages = pgw_part_file(listing->part, listing->generation, "pages");

        if (strcmp(name, index.text) == 0 ||
            strcmp(name, pgw_piece_path("", pages.text, pgw_piece_in(name)).text + 1) == 0)
            return true;
    }
    return false;
}

/* begin() has moved the generation past every file that was there before. */
static bool is_own(const pgw_change *change, const pgw_listing *file)
{
    return file->generation >= change->first_generation &&
           file->generation <= change->manifest.generation;
}

static bool lists_file(const pgw_manifest *manifest, const pgw_listing *file, const char *name)
{
    for (const pgw_listing *at = manifest->listings; at < manifest->listings + manifest->count;
         at++)
        if (at->part == file->part &&
            (strstr(name, ".pages") ? at->pages_generation : at->generation) == file->generation)
            return true;
    return false;
}

static bool is_unpublished(void *context, const char *name)
{
    pgw_listing file;

    return parse_name(name, &file) && is_own(context, &file);
}

/* Left by a change that was killed before it had published. */
static bool is_abandoned(void *context, const char *name)
{
    const pgw_change *change = context;
    pgw_listing file;

    return parse_name(name, &file) && file.generation > change->manifest.generation &&
           pgw_directory_may_have_written(&change->directory, name);
}

static bool is_unlisted(void *context, const char *name)
{
    const pgw_change *change = context;
    pgw_listing file;

    return parse_name(name, &file) && !lists_file(&change->manifest, &file, name) &&
           (is_own(change, &file) || lists_file(&change->before, &file, name) ||
            pgw_directory_may_have_written(&change->directory, name));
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

/* Takes back what an append that did not finish has added to the published files. */
static void undo_growth(const pgw_change *change)
{
    const pgw_manifest *before = &change->before;
    bool undone = before->count > 0;

    for (const pgw_listing *at = before->listings; at < before->listings + before->count; at++)
        if (at->part < PGW_PAGED_PARTS)
            undone &= pgw_directory_trim(&change->directory, pgw_pages_file(at).text,
                                         before->striping, at->pages_bytes);
    if (undone)
        pgw_directory_end_growth(&change->directory);
}

/* With the lock held: removes what a killed change left, and takes a generation no file has. */
static void begin(pgw_change *change)
{
    change->lasting = true;
    change->before = change->manifest;
    if (pgw_directory_is_growing(&change->directory))
        undo_growth(change);
    pgw_directory_sweep(&change->directory, is_abandoned, change);
    pgw_directory_sweep(&change->directory, pass_generation, &change->manifest);
    change->first_generation = ++change->manifest.generation;
}

static pgw_status use_disks(pgw_change *change, const char *const *names, pgw_error *error)
{
    pgw_directory *directory = &change->directory;

    PGW_TRY(pgw_disks_choose(names, &directory->disks, error));
    return pgw_disks_check(directory->engine, &directory->disks, directory->path, error);
}

pgw_status pgw_change_build(pgw_change *change, pgw_engine *engine, const char *path,
                            const char *const *disks, bool in_memory, pgw_error *error)
{
    *change = (pgw_change){.directory = {.engine = engine, .in_memory = in_memory, .lock_fd = -1}};
    PGW_TRY(pgw_turn_take_alone(engine, &change->turn, error));
    if (in_memory)
        return PGW_OK;
    if (!path)
        return use_disks(change, disks, error);
    PGW_TRY(pgw_directory_lock(engine, path, &change->directory, error));
    change->replaces = pgw_directory_has_manifest(&change->directory);
    /* A manifest that cannot be read may yet be sound, so no file that it could list is touched. */
    if (change->replaces &&
        pgw_manifest_read(&change->directory, &change->manifest, NULL) != PGW_OK) {
        change->manifest.count = 0;
        pgw_directory_sweep(&change->directory, pass_generation, &change->manifest);
    }
    begin(change);
    change->manifest.count = 0;
    return use_disks(change, disks, error);
}

void pgw_change_add(pgw_change *change, const pgw_dataset *dataset, bool for_cuts, bool in_memory)
{
    *change = (pgw_change){.directory = pgw_dataset_table(dataset)->directory};
    change->directory.in_memory |= in_memory;
    if (in_memory || !*change->directory.path ||
        pgw_directory_lock_again(&change->directory, NULL) != PGW_OK)
        return;
    /* Cuts come with their first pages, so up to two parts are added. */
    if (pgw_dataset_reread(dataset, &change->manifest) &&
        change->manifest.count + 2 <= PGW_LISTINGS_MAX - PGW_PARTS &&
        (!for_cuts || pgw_manifest_has_part(&change->manifest, dataset, PGW_PART_CUTS)))
        begin(change);
    else
        pgw_directory_unlock(&change->directory);
}

static pgw_status lock_as_seen(pgw_change *change, const pgw_dataset *dataset, pgw_error *error)
{
    PGW_TRY(pgw_directory_lock_again(&change->directory, error));

    pgw_status status = pgw_manifest_read(&change->directory, &change->manifest, error);

    if (status == PGW_OK && !pgw_manifest_is_as_seen(&change->manifest, dataset))
        status = PGW_FAIL(error, PGW_ERR_LOCKED,
                          "%s has changed since this dataset was opened: open it again",
                          change->directory.path);
    if (status == PGW_OK)
        begin(change);
    else
        pgw_directory_unlock(&change->directory);
    return status;
}

pgw_status pgw_change_amend(pgw_change *change, const pgw_dataset *dataset, pgw_error *error)
{
    *change = (pgw_change){.directory = pgw_dataset_table(dataset)->directory};
    PGW_TRY(pgw_turn_take_alone(pgw_dataset_engine(dataset), &change->turn, error));

    pgw_status status = *change->directory.path ? lock_as_seen(change, dataset, error) : PGW_OK;

    if (status != PGW_OK)
        pgw_change_end(change);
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

    PGW_TRY(pgw_set_open(pgw_dataset_table(dataset), pgw_binning_of(dataset), part,
                         &change->directory, change->lasting ? name.text : NULL, PGW_ACCESS_CREATE,
                         set, error));
    (*set)->generation = change->manifest.generation;
    return PGW_OK;
}

pgw_status pgw_change_grow_set(pgw_change *change, const pgw_dataset *dataset,
                               const pgw_page_set *old, const pgw_listing *listing,
                               pgw_page_set **set, pgw_error *error)
{
    const pgw_directory *directory = &change->directory;
    const pgw_store *store = old->store;
    pgw_file_name name = pgw_pages_file(listing);

    *set = NULL;
    if (!change->lasting || !pgw_directory_owns(directory, name.text) ||
        !pgw_directory_trim(directory, name.text, store->file.striping, store->file_bytes))
        return pgw_change_open_set(change, dataset, old->part, set, error);
    if (!change->grows) {
        change->grows = true;
        PGW_TRY(pgw_directory_begin_growth(directory, error));
    }
    PGW_TRY(pgw_set_open(pgw_dataset_table(dataset), pgw_binning_of(dataset), old->part, directory,
                         name.text, PGW_ACCESS_GROW, set, error));
    (*set)->generation = listing->pages_generation;
    PGW_TRY(pgw_store_reserve((*set)->store, pgw_dataset_table(dataset)->pages, error));
    memcpy((*set)->store->blocks, store->blocks,
           store->pages * store->blocks_per_page * sizeof(pgw_block));
    return pgw_store_load_index((*set)->store, store->pages, error);
}

uint32_t pgw_change_list_cuts(const pgw_change *change, const pgw_dataset *dataset,
                              uint32_t max_bins[PGW_LISTINGS_MAX])
{
    uint32_t count = 0;

    if (!change->lasting && pgw_dataset_bins(dataset))
        max_bins[count++] = pgw_max_bin_of(dataset);
    for (uint32_t i = 0; i < change->before.count; i++)
        if (change->before.listings[i].part == PGW_PART_CUTS)
            max_bins[count++] = change->before.listings[i].max_bin;
    return count;
}

void pgw_change_next_cuts(pgw_change *change)
{
    change->manifest.generation++;
}

pgw_status pgw_change_put(pgw_change *change, pgw_dataset *dataset, pgw_part part, pgw_error *error)
{
    pgw_manifest *manifest = &change->manifest;
    pgw_listing listing = {0};

    if (part < PGW_PAGED_PARTS)
        PGW_TRY(pgw_store_flush(pgw_dataset_set(dataset, part)->store, change->lasting, error));
    if (part == PGW_PART_SCHEMA)
        manifest->has_origins = pgw_hash_origins(pgw_dataset_info(dataset)->schema, 0) != 0;
    if (change->lasting) {
        PGW_TRY(pgw_index_write(dataset, part, manifest->generation, &listing, error));
        if (!pgw_manifest_put(manifest, &listing))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s has too many parts", change->directory.path);
    }
    pgw_dataset_list(dataset, part, listing);
    return PGW_OK;
}

pgw_status pgw_change_publish(pgw_change *change, pgw_error *error)
{
    PGW_TRACE_SCOPE(change->directory.engine, "publish", -1);
    bool visible;

    if (!change->lasting)
        return PGW_OK;
    change->manifest.striping = change->directory.disks.striping;
    PGW_TRY(pgw_manifest_write(&change->directory, &change->manifest, error));

    pgw_status status = pgw_directory_publish(&change->directory, &visible, error);

    /* Readers see the new files now. The old ones stay unless a crash cannot bring them back. */
    if (!visible)
        return status;

    /* No file that a build or an append lists can be longer than it says. */
    bool exact = change->grows || change->replaces;

    if (status == PGW_OK)
        pgw_directory_sweep(&change->directory, is_unlisted, change);
    if (status == PGW_OK && exact)
        pgw_directory_end_growth(&change->directory);
    change->first_generation = change->manifest.generation + 1;
    change->grows = false;
    return status;
}

pgw_status pgw_change_remove(pgw_engine *engine, const char *path, pgw_error *error)
{
    pgw_change change = {.first_generation = UINT64_MAX};
    pgw_directory *directory = &change.directory;
    pgw_error cause;

    PGW_TRY(pgw_directory_lock(engine, path, directory, error));

    pgw_status status = pgw_manifest_read(directory, &change.before, &cause);

    if (status != PGW_OK)
        change.before.count = 0;
    status = status == PGW_OK || status == PGW_ERR_DAMAGED ? pgw_directory_retract(directory, error)
                                                           : pgw_error_copy(error, &cause);
    if (status == PGW_OK) {
        pgw_directory_sweep(directory, is_unlisted, &change);
        pgw_directory_end_growth(directory);
    }
    pgw_directory_unlock(directory);
    PGW_TRY(status);
    if (pgw_has_cache_files(directory->path))
        return PGW_FAIL(error, PGW_ERR_IO, "cannot remove all the files of %s", directory->path);
    if (rmdir(directory->path) != 0 && errno == ENOTEMPTY)
        pgw_warn(engine, "%s has other files than the cache's, which stay", directory->path);
    return PGW_OK;
}

void pgw_change_tidy(const pgw_dataset *dataset, const pgw_manifest *manifest)
{
    const pgw_directory *directory = &pgw_dataset_table(dataset)->directory;
    pgw_change change = {*directory, .first_generation = UINT64_MAX, .manifest = *manifest};

    /* To take the lock for nothing could turn a writer away. */
    if (!pgw_directory_has_any(directory, is_unlisted, &change) &&
        !pgw_directory_is_growing(directory))
        return;
    pgw_change_add(&change, dataset, false, false);
    /* Until the manifest's name is synced, a crash could bring back one that lists them. */
    if (change.lasting && pgw_sync_names(dirfd(change.directory.listing)) == 0)
        pgw_directory_sweep(&change.directory, is_unlisted, &change);
    pgw_change_end(&change);
}

void pgw_change_end(pgw_change *change)
{
    pgw_turn_end(change->directory.engine, change->turn);
    change->turn = NULL;
    if (!change->lasting)
        return;
    pgw_directory_sweep(&change->directory, is_unpublished, change);
    if (change->grows)
        undo_growth(change);
    pgw_directory_unlock(&change->directory);
    change->lasting = false;
}

pgw_status pgw_changed_meanwhile(const char *path, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_LOCKED, "%s has changed while it was checked: try again", path);
}
