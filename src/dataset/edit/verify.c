/*
 * Checking every byte of a cache, and going on past damage. Parts are loaded as they would be for a
 * dataset. One that needs a damaged table, schema or cuts is checked blind: by its checksums alone.
 */
#include "dataset/edit/repair.h"
#include "dataset/format/index.h"
#include "dataset/format/open.h"
#include "dataset/format/share.h"

#include <inttypes.h>

/* Whether a failure is a file's, rather than of the host, the budget or the caller. */
static bool is_fault(const pgw_error *cause)
{
    return cause->status == PGW_ERR_DAMAGED ||
           (cause->status == PGW_ERR_IO && !pgw_error_is_shortage(cause));
}

static void report(pgw_inspection *self, pgw_damage damage, const pgw_error *fault)
{
    damage.message = fault->message;
    if (self->first.status == PGW_OK)
        self->first = *fault;
    if (self->options->on_damage)
        self->options->on_damage(self->options->context, &damage);
}

/* The pages of one file, being checked. Damaged ones are reported a run at a time. */
typedef struct page_check {
    pgw_inspection *inspection;
    pgw_store *store;
    bool damaged;
    pgw_damage run;
    pgw_error fault; /* of the run's first page */

    pgw_pin pins[PGW_WINDOW_PAGES_MAX];
    bool failed[PGW_WINDOW_PAGES_MAX];
    uint8_t **blocks; /* behind the pins */
} page_check;

static void end_run(page_check *self)
{
    pgw_error fault = self->fault;

    if (self->run.pages == 0)
        return;
    if (self->run.pages > 1)
        pgw_error_set(&fault, fault.status, "%s (the first of %" PRIu64 " bad pages in a row)",
                      self->fault.message, self->run.pages);
    report(self->inspection, self->run, &fault);
    self->run.pages = 0;
    self->damaged = true;
}

static pgw_status settle_pin(void *context, uint64_t i, uint32_t thread, pgw_error *error)
{
    page_check *self = context;

    (void)thread, (void)error;
    self->failed[i] = pgw_pin_settle(&self->pins[i], NULL) != PGW_OK;
    return PGW_OK;
}

/* A page that begins a run is settled again, for its message. */
static void judge_pin(page_check *self, uint32_t i)
{
    if (!self->failed[i]) {
        end_run(self);
    } else if (self->run.pages > 0) {
        self->run.pages++;
    } else if (pgw_pin_settle(&self->pins[i], &self->fault) != PGW_OK) {
        self->run.first_page = self->pins[i].page;
        self->run.pages = 1;
    }
}

/* Checks up to `most` pages from `*page` on, as memory allows, and moves past them. */
static pgw_status check_window(page_check *self, uint64_t *page, uint32_t most, pgw_error *error)
{
    pgw_store *store = self->store;
    pgw_status status = PGW_OK;
    uint32_t count = 0;

    for (; count < most && *page < store->pages; count++, ++*page) {
        self->pins[count] =
            (pgw_pin){store, *page, self->blocks + (size_t)count * store->blocks_per_page};
        status = pgw_pin_acquire(&self->pins[count], NULL, error);
        if (status != PGW_OK)
            break;
    }
    if (status == PGW_OK || (status == PGW_ERR_BUDGET && count > 0))
        status = pgw_parallel(pgw_store_engine(store), UINT32_MAX, count, settle_pin, self, error);
    for (uint32_t i = 0; i < count; i++) {
        if (status == PGW_OK)
            judge_pin(self, i);
        pgw_pin_release(&self->pins[i], PGW_RELEASE_FOR_GOOD);
    }
    return status;
}

/* An append may be writing there, or have been killed; or it has since published, or given up. */
static bool has_excess(const pgw_inspection *inspection, const pgw_page_set *set,
                       const pgw_listing *listing, pgw_error *fault)
{
    const pgw_directory *directory = inspection->directory;

    return pgw_set_check_length(set, true, fault) != PGW_OK &&
           !pgw_directory_is_growing(directory) && !pgw_listing_is_outdated(directory, listing) &&
           pgw_set_check_length(set, true, fault) != PGW_OK;
}

static pgw_status check_pages(pgw_inspection *inspection, const pgw_page_set *set, const char *file,
                              bool *damaged, pgw_error *error)
{
    pgw_store *store = set->store;
    pgw_engine *engine = pgw_store_engine(store);
    uint64_t page_bytes = pgw_set_largest_page(set) + store->blocks_per_page * sizeof(uint8_t *);
    uint64_t fitting = 2 * pgw_pager_queue_bytes(engine) / page_bytes;
    uint32_t window = (uint32_t)MAX(1, MIN(MIN(fitting, store->pages), PGW_WINDOW_PAGES_MAX));
    page_check self = {inspection, store, .run.file = file};
    pgw_status status = pgw_alloc(engine, &self.blocks, (uint64_t)window * store->blocks_per_page,
                                  sizeof *self.blocks, "pages", error);

    pgw_store_forget(store);
    for (uint64_t page = 0; status == PGW_OK && page < store->pages;) {
        status = check_window(&self, &page, window, error);
        if (status == PGW_OK)
            status = pgw_progress(engine, "verifying", page, store->pages, error);
    }
    end_run(&self);
    pgw_free(self.blocks);
    *damaged = self.damaged;
    return status;
}

/* Takes in what came of opening one of a part's files. Fails only if that is not the file's fault.
 */
static pgw_status note(pgw_inspection *self, const pgw_listing *listing, pgw_file_name name,
                       pgw_status status, const pgw_error *cause, pgw_error *error)
{
    if (status == PGW_OK)
        return PGW_OK;
    if (!is_fault(cause))
        return pgw_error_copy(error, cause);
    self->damaged[listing - self->manifest.listings] = true;
    if (pgw_listing_is_outdated(self->directory, listing))
        self->outdated = true;
    else
        report(self, (pgw_damage){.file = name.text}, cause);
    return PGW_OK;
}

static pgw_status inspect_set(pgw_inspection *self, pgw_dataset *dataset,
                              const pgw_listing *listing, bool blind, pgw_error *error)
{
    const pgw_directory *directory = self->directory;
    pgw_file_name name = pgw_pages_file(listing);
    bool *damaged = &self->damaged[listing - self->manifest.listings];
    PGW_AUTO(pgw_set_release) pgw_page_set *set = NULL;
    pgw_store *store;
    pgw_error cause;

    /* Each file is first tried by itself, so that neither's fault hides the other's. */
    pgw_status status = pgw_index_check(directory, listing, NULL, &cause);

    PGW_TRY(note(self, listing, pgw_index_file(listing), status, &cause, error));
    status = pgw_directory_store(directory, name.text, PGW_KIND_METADATA, PGW_ACCESS_READ, 1,
                                 &store, &cause);
    pgw_store_release(store);
    PGW_TRY(note(self, listing, name, status, &cause, error));
    if (*damaged)
        return PGW_OK;
    status = pgw_index_open_set(dataset, listing, blind, &set, &cause);
    if (status != PGW_OK)
        return note(self, listing, pgw_index_file(listing), status, &cause, error);

    set->store->remedy = NULL;
    PGW_TRY(check_pages(self, set, name.text, damaged, error));
    if (has_excess(self, set, listing, &cause)) {
        report(self, (pgw_damage){.file = name.text}, &cause);
        *damaged = true;
    }
    if (!*damaged && !blind)
        pgw_dataset_put(dataset, listing->part, pgw_steal(&set), listing);
    return PGW_OK;
}

/* Gives the dataset the sound parts of `max_bin` (0: that follow no cuts), unless it goes blind. */
static pgw_status inspect_parts(pgw_inspection *self, pgw_dataset *dataset, uint32_t max_bin,
                                bool *blind, pgw_error *error)
{
    for (uint32_t i = 0; i < PGW_PARTS; i++) {
        pgw_part part = pgw_part_order[i];
        const pgw_listing *listing = pgw_manifest_find(&self->manifest, part, max_bin);
        pgw_error cause;

        if (!listing || listing->max_bin != max_bin)
            continue;
        if (part < PGW_PAGED_PARTS) {
            PGW_TRY(inspect_set(self, dataset, listing, *blind, error));
            continue;
        }

        pgw_status status = *blind ? pgw_index_check(self->directory, listing, NULL, &cause)
                                   : pgw_index_read(dataset, listing, &cause);

        PGW_TRY(note(self, listing, pgw_index_file(listing), status, &cause, error));
        *blind |= status != PGW_OK && part != PGW_PART_FEATURE_WEIGHTS;
    }
    return PGW_OK;
}

static pgw_status inspect_bins(pgw_inspection *self, uint32_t max_bin, pgw_error *error)
{
    bool blind = self->blind;
    PGW_AUTO(pgw_dataset_close) pgw_dataset *binned = NULL;

    if (!blind)
        PGW_TRY(pgw_dataset_copy(self->base, &binned, error));
    return inspect_parts(self, blind ? self->base : binned, max_bin, &blind, error);
}

/* The manifest has every other checksum, so nothing can be checked without it. */
static pgw_status inspect_manifest(pgw_inspection *self, pgw_error *error)
{
    pgw_error cause;

    if (pgw_manifest_open(self->directory, &self->manifest, &cause) == PGW_OK)
        return PGW_OK;
    if (!is_fault(&cause))
        return pgw_error_copy(error, &cause);
    report(self, (pgw_damage){.file = PGW_MANIFEST_NAME}, &cause);
    if (!self->options->repair)
        return pgw_error_copy(error, &cause);
    return PGW_FAIL(error, cause.status,
                    "%s cannot be repaired without its manifest: build it again from the source",
                    self->directory->path);
}

static pgw_status inspect(pgw_inspection *self, const pgw_directory *directory, pgw_error *error)
{
    const pgw_manifest *manifest = &self->manifest;
    PGW_AUTO(pgw_table_release) pgw_table *table = NULL;

    PGW_TRY(pgw_table_create(directory->engine, &table, error));
    PGW_TRY(pgw_dataset_create(table, &self->base, error));
    table->directory = *directory;
    self->directory = &table->directory;
    PGW_TRY(inspect_manifest(self, error));
    PGW_TRY(pgw_require_listed(directory->engine, manifest, error));
    PGW_TRY(inspect_parts(self, self->base, 0, &self->blind, error));
    for (const pgw_listing *at = manifest->listings; at < manifest->listings + manifest->count;
         at++)
        if (at->part == PGW_PART_CUTS)
            PGW_TRY(inspect_bins(self, at->max_bin, error));
    return PGW_OK;
}

static pgw_status verify(const pgw_directory *directory, const pgw_verify_options *options,
                         pgw_error *error)
{
    for (;;) {
        pgw_inspection self = {.options = options};
        pgw_status status = inspect(&self, directory, error);
        bool damaged = self.first.status != PGW_OK;

        if (status == PGW_OK && damaged)
            status = options->repair ? pgw_repair_parts(&self, error)
                                     : pgw_error_copy(error, &self.first);
        pgw_dataset_close(self.base);
        /* What took the place of an outdated part has not been checked yet. */
        if (status != PGW_OK || damaged || !self.outdated)
            return status;
    }
}

pgw_status pgw_cache_verify_sized(pgw_engine *engine, const char *path,
                                  const pgw_verify_options *options, size_t size, pgw_error *error)
{
    pgw_verify_options given;
    pgw_directory directory;
    pgw_path own;

    PGW_TRY(pgw_refuse_inherited(engine, error));
    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    if (!path)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "verifying a cache needs its path");
    PGW_TRY(pgw_share_find(engine, path, &own, error));
    if (strcmp(own.text, path) != 0 && !pgw_share_exists(engine, path, &own))
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "%s was built by other ranks than these: verify it with pagewood-mpi and as many",
            path);
    PGW_TRY(pgw_directory_open(engine, own.text, &directory, error));
    return verify(&directory, &given, error);
}

/* Checks the dataset's pages of a part, unless a file may lack them or `self` has them listed. */
static pgw_status check_unlisted(pgw_inspection *self, pgw_dataset *dataset, pgw_part part,
                                 pgw_error *error)
{
    PGW_AUTO(pgw_store_release) pgw_store *store = pgw_dataset_store(dataset, part);
    pgw_listing listing = pgw_dataset_listing(dataset, part);
    bool damaged;

    if (!store || pgw_store_in_memory(store) || store->writes_late ||
        pgw_manifest_has(&self->manifest, &listing))
        return PGW_OK;
    return check_pages(self, store->context, store->path, &damaged, error);
}

pgw_status pgw_dataset_verify(pgw_dataset *dataset, pgw_error *error)
{
    const pgw_directory *directory = &pgw_dataset_table(dataset)->directory;
    pgw_inspection self = {.options = &(pgw_verify_options){0}};

    PGW_TRY(pgw_refuse_inherited(pgw_dataset_engine(dataset), error));
    if (pgw_dataset_listing(dataset, PGW_PART_TABLE).generation && pgw_is_cache(directory->path)) {
        PGW_TRY(pgw_manifest_read(directory, &self.manifest, error));
        if (pgw_manifest_has_part(&self.manifest, dataset, PGW_PART_TABLE))
            PGW_TRY(verify(directory, self.options, error));
        else
            self.manifest.count = 0;
    }
    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++)
        PGW_TRY(check_unlisted(&self, dataset, part, error));
    return self.first.status == PGW_OK ? PGW_OK : pgw_error_copy(error, &self.first);
}
