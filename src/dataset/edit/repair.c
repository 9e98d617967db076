/*
 * Making damaged parts again. Whatever follows cuts is a function of the raw pages, and each such
 * part is replaced by a change of its own, so a repair that is cut short keeps what it has done.
 * Only cuts from before an append are not; they give way to fresh ones, together with their pages.
 */
#include "dataset/edit/repair.h"

#include "dataset/binning/cuts.h"
#include "dataset/binning/derive.h"
#include "dataset/format/index.h"
#include "dataset/format/open.h"

/* Ingest reads no page, so it would take the cache to be up to date. */
#define REBUILD "Build the cache again, with `force`"

typedef struct repairer {
    pgw_inspection *inspection;
    pgw_error first; /* of the reasons why damage remains */
    uint32_t recut;  /* the max_bin whose cuts were last made afresh, or 0 */
} repairer;

/* `obstacle` is NULL for a part that was repaired. */
static void report(repairer *self, const pgw_listing *listing, const char *obstacle)
{
    const pgw_verify_options *options = self->inspection->options;
    const char *path = self->inspection->directory->path;
    const char *name = pgw_part_names[listing->part];
    pgw_error outcome;

    if (obstacle)
        pgw_error_set(&outcome, PGW_ERR_DAMAGED, "the \"%s\" of %s cannot be repaired: %s", name,
                      path, obstacle);
    else
        pgw_error_set(&outcome, PGW_OK, "rebuilt the \"%s\" of %s for max_bin %u%s", name, path,
                      listing->max_bin,
                      listing->max_bin == self->recut ? ", with fresh cuts from all of its rows"
                                                      : "");
    if (self->first.status == PGW_OK)
        self->first = outcome;
    if (options->on_repair)
        options->on_repair(options->context,
                           &(pgw_repair){name, listing->max_bin, !obstacle, outcome.message});
}

/* Why the sound parts in `dataset` are not enough to make this one from, or NULL. */
static const char *obstacle_to(const pgw_inspection *inspection, const pgw_dataset *dataset,
                               const pgw_listing *listing)
{
    const pgw_listing *weights = pgw_manifest_find(&inspection->manifest, PGW_PART_WEIGHT, 0);

    if (listing->part == PGW_PART_SPARSE)
        return "only the source has it. " REBUILD ", or drop this part if the cache opens";
    if (!pgw_part_follows_cuts(listing->part))
        return "only the source has it. " REBUILD;
    if (inspection->blind)
        return "that needs a sound table and schema";
    if (listing->part == PGW_PART_CUTS && pgw_dataset_table(dataset)->share.ranks)
        return "they come from the rows of all ranks. " REBUILD;
    if (listing->part != PGW_PART_CUTS && !pgw_dataset_bins(dataset))
        return "that needs sound cuts";
    if (!pgw_has_features(dataset))
        return "the raw pages are damaged too, or were dropped or never kept";
    if (listing->part == PGW_PART_CUTS && weights && pgw_is_damaged(inspection, weights))
        return "that needs sound weights";
    return NULL;
}

/*
 * The binned pages depend on the very cuts that were lost, so a new build is the remedy where the
 * rows give others. But it may be none for appended rows, whose source could be gone.
 */
static pgw_status remake_cuts(repairer *self, pgw_change *change, pgw_dataset *dataset,
                              const pgw_listing *lost, const char **obstacle, pgw_error *error)
{
    pgw_feed feed = pgw_stored_feed(dataset, PGW_KIND_SPARSE);

    PGW_TRY(pgw_make_cuts(dataset, &feed, lost->max_bin, error));
    PGW_TRY(pgw_change_put(change, dataset, PGW_PART_CUTS, error));
    if (pgw_dataset_listing(dataset, PGW_PART_CUTS).checksum == lost->checksum)
        return pgw_change_publish(change, error);
    if (pgw_dataset_table(dataset)->history.load_count > 1) {
        self->recut = lost->max_bin;
        pgw_manifest_remove(&change->manifest, PGW_PART_HITS, lost->max_bin);
        PGW_TRY(pgw_remake_kinds(change, dataset, NULL, error));
        return pgw_change_publish(change, error);
    }
    *obstacle = "its rows give other cuts, as they do if the cuts were taken from elsewhere or "
                "the weights have changed. " REBUILD;
    pgw_dataset_put_bins(dataset, NULL);
    return PGW_OK;
}

static pgw_status remake(repairer *self, pgw_change *change, pgw_dataset *dataset,
                         const pgw_listing *lost, const char **obstacle, pgw_error *error)
{
    if (!pgw_manifest_has(&change->manifest, lost) ||
        (pgw_dataset_bins(dataset) &&
         !pgw_manifest_has_part(&change->manifest, dataset, PGW_PART_CUTS)))
        return pgw_changed_meanwhile(change->directory.path, error);
    if (lost->part == PGW_PART_CUTS)
        return remake_cuts(self, change, dataset, lost, obstacle, error);
    if (lost->part != PGW_PART_HITS)
        return pgw_make_kind(change, dataset, pgw_kind_of(lost->part),
                             pgw_listed_sparse_threshold(&change->directory, lost), error);
    PGW_TRY(pgw_make_hits(dataset, error));
    PGW_TRY(pgw_change_put(change, dataset, PGW_PART_HITS, error));
    return pgw_change_publish(change, error);
}

/* Fails only for reasons other than the cache's damage. */
static pgw_status repair_part(repairer *self, pgw_dataset *dataset, const pgw_listing *listing,
                              pgw_error *error)
{
    const char *obstacle = obstacle_to(self->inspection, dataset, listing);

    if (!obstacle && listing->max_bin != self->recut) {
        PGW_CLEANUP(pgw_change_end) pgw_change change = {0};

        PGW_TRY(pgw_change_amend(&change, dataset, error));
        PGW_TRY(remake(self, &change, dataset, listing, &obstacle, error));
    }
    report(self, listing, obstacle);
    return PGW_OK;
}

/* Cuts come first. Then every sound kind is loaded, since any may serve as the source. */
static pgw_status repair_bins(repairer *self, const pgw_listing *cuts, pgw_error *error)
{
    const pgw_inspection *inspection = self->inspection;
    PGW_AUTO(pgw_dataset_close) pgw_dataset *dataset = NULL;

    PGW_TRY(pgw_dataset_copy(inspection->base, &dataset, error));
    PGW_TRY(pgw_is_damaged(inspection, cuts) ? repair_part(self, dataset, cuts, error)
                                             : pgw_index_read(dataset, cuts, error));
    for (pgw_part part = PGW_PART_GHIST; pgw_dataset_bins(dataset) && part <= PGW_PART_ELLPACK;
         part++) {
        const pgw_listing *listing = pgw_manifest_find(&inspection->manifest, part, cuts->max_bin);

        if (listing && !pgw_is_damaged(inspection, listing) && cuts->max_bin != self->recut)
            PGW_TRY(pgw_index_read(dataset, listing, error));
    }
    for (pgw_part part = 0; part < PGW_PARTS; part++) {
        const pgw_listing *listing = pgw_manifest_find(&inspection->manifest, part, cuts->max_bin);

        if (listing && listing != cuts && pgw_is_damaged(inspection, listing))
            PGW_TRY(repair_part(self, dataset, listing, error));
    }
    return PGW_OK;
}

pgw_status pgw_repair_parts(pgw_inspection *inspection, pgw_error *error)
{
    const pgw_listing *listings = inspection->manifest.listings;
    const pgw_listing *end = listings + inspection->manifest.count;
    repairer self = {.inspection = inspection};

    if (inspection->outdated)
        return pgw_changed_meanwhile(inspection->directory->path, error);
    for (const pgw_listing *at = listings; at < end; at++) {
        /* A change asks for the cache as the dataset saw it, damaged parts and all. */
        if (at->max_bin == 0)
            pgw_dataset_list(inspection->base, at->part, *at);
        if (pgw_is_damaged(inspection, at) && (at->max_bin == 0 || inspection->blind))
            report(&self, at, obstacle_to(inspection, inspection->base, at));
    }
    for (const pgw_listing *at = listings; at < end && !inspection->blind; at++)
        if (at->part == PGW_PART_CUTS)
            PGW_TRY(repair_bins(&self, at, error));
    return self.first.status == PGW_OK ? PGW_OK : pgw_error_copy(error, &self.first);
}
