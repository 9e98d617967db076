#include "dataset/binning/derive.h"

#include "dataset/binning/cuts.h"
#include "dataset/binning/page_binner.h"
#include "dataset/format/index.h"
#include "dataset/format/open.h"
#include "pages/convert.h"

#include <math.h>

/* Finds a part that someone has published for the dataset's cuts since it was opened. */
static bool find_published(const pgw_dataset *dataset, pgw_part part, pgw_listing *listing)
{
    pgw_manifest manifest;
    const pgw_listing *found = pgw_dataset_reread(dataset, &manifest) &&
                                       pgw_manifest_has_part(&manifest, dataset, PGW_PART_CUTS)
                                   ? pgw_manifest_find(&manifest, part, pgw_max_bin_of(dataset))
                                   : NULL;

    if (found)
        *listing = *found;
    return found && found->generation != pgw_dataset_listing(dataset, part).generation;
}

static pgw_status publish_part(pgw_change *change, pgw_dataset *dataset, pgw_part part,
                               pgw_error *error)
{
    PGW_TRY(pgw_change_put(change, dataset, part, error));
    return pgw_change_publish(change, error);
}

static void report_made(const pgw_change *change, const char *what)
{
    const pgw_directory *directory = &change->directory;

    if (change->lasting)
        pgw_report(directory->engine, PGW_LEVEL_INFO, "added %s to %s", what, directory->path);
    else if (*directory->path && !directory->in_memory)
        pgw_report(directory->engine, PGW_LEVEL_INFO,
                   "%s is read-only, in use by a writer or replaced, so its new %s will not last",
                   directory->path, what);
}

static bool is_as_asked(const pgw_dataset *dataset, pgw_kind kind,
                        const pgw_prepare_options *options)
{
    const pgw_page_set *set = pgw_dataset_set(dataset, (pgw_part)kind);

    return set && (!options->in_memory || pgw_store_in_memory(set->store)) &&
           (set->part != PGW_PART_COLUMNS || options->sparse_threshold == 0 ||
            options->sparse_threshold == set->facts.sparse_threshold);
}

pgw_status pgw_make_kind(pgw_change *change, pgw_dataset *dataset, pgw_kind kind,
                         double sparse_threshold, pgw_error *error)
{
    if (!pgw_has_features(dataset))
        return PGW_FAIL(error, PGW_ERR_DAMAGED, "%s is damaged: no pages hold its features",
                        pgw_dataset_table(dataset)->directory.path);

    pgw_feed feed = pgw_best_feed(dataset);

    PGW_TRY(pgw_make_pages(change, dataset, &feed, kind, sparse_threshold, error));
    return publish_part(change, dataset, (pgw_part)kind, error);
}

pgw_status pgw_remake_kinds(pgw_change *change, pgw_dataset *dataset, const pgw_dataset *old,
                            pgw_error *error)
{
    for (pgw_part part = PGW_PART_GHIST; part <= PGW_PART_ELLPACK; part++) {
        const pgw_listing *listed =
            pgw_manifest_find(&change->before, part, pgw_max_bin_of(dataset));
        const pgw_page_set *set = change->lasting || !old ? NULL : pgw_dataset_set(old, part);

        if (!listed && !set)
            continue;

        pgw_feed feed = pgw_best_feed(dataset);
        double threshold = set ? set->facts.sparse_threshold
                               : pgw_listed_sparse_threshold(&change->directory, listed);
        PGW_TRY(pgw_make_pages(change, dataset, &feed, pgw_kind_of(part), threshold, error));
        PGW_TRY(pgw_change_put(change, dataset, part, error));
    }
    return PGW_OK;
}

static pgw_status add_kind(pgw_dataset *dataset, pgw_kind kind, const pgw_prepare_options *options,
                           pgw_error *error)
{
    static const char *const names[] = {[PGW_KIND_GHIST] = "GHist pages",
                                        [PGW_KIND_COLUMNS] = "column pages",
                                        [PGW_KIND_ELLPACK] = "Ellpack pages"};
    const pgw_page_set *old = pgw_dataset_set(dataset, (pgw_part)kind);
    double threshold = options->sparse_threshold;
    PGW_CLEANUP(pgw_change_end) pgw_change change = {0};

    if (kind != PGW_KIND_COLUMNS)
        threshold = 0;
    else if (threshold == 0)
        threshold = old ? old->facts.sparse_threshold : PGW_SPARSE_THRESHOLD;
    pgw_change_add(&change, dataset, true, options->in_memory);
    PGW_TRY(pgw_make_kind(&change, dataset, kind, threshold, error));
    report_made(&change, names[kind]);
    return PGW_OK;
}

/* The caller holds pgw_derived.making. */
static pgw_status prepare(pgw_dataset *dataset, pgw_kind kind, const pgw_prepare_options *options,
                          pgw_error *error)
{
    pgw_listing listing;

    /* If a writer removes it meanwhile, or it is damaged, it is made again. */
    if (!is_as_asked(dataset, kind, options) && !options->in_memory &&
        find_published(dataset, (pgw_part)kind, &listing) &&
        pgw_index_read(dataset, &listing, error) == PGW_ERR_BUDGET)
        return PGW_ERR_BUDGET;
    return is_as_asked(dataset, kind, options) ? PGW_OK : add_kind(dataset, kind, options, error);
}

static void share_with_view(pgw_dataset *base, pgw_dataset *view, pgw_part part)
{
    pgw_listing listing = pgw_dataset_listing(base, part);

    if (pgw_dataset_set(view, part) != pgw_dataset_set(base, part))
        pgw_dataset_put(view, part, pgw_dataset_store(base, part)->context, &listing);
}

pgw_status pgw_dataset_prepare_sized(pgw_dataset *dataset, pgw_kind kind,
                                     const pgw_prepare_options *options, size_t size,
                                     pgw_error *error)
{
    pgw_prepare_options given;

    PGW_TRY(pgw_refuse_inherited(pgw_dataset_engine(dataset), error));
    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    if (!pgw_part_is_binned((pgw_part)kind))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "only binned pages are made on request");
    if (isnan(given.sparse_threshold) || given.sparse_threshold > 1)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "sparse_threshold must be at most 1");
    PGW_TRY(pgw_require_cuts(dataset, error));

    /* While this is held, neither a view's pages of the kind nor its base's can be replaced. */
    pgw_dataset *base = pgw_dataset_base(dataset);
    pthread_mutex_lock(&pgw_dataset_derived(base)->making);
    pgw_status status = prepare(base, kind, &given, error);
    if (status == PGW_OK)
        share_with_view(base, dataset, (pgw_part)kind);
    pthread_mutex_unlock(&pgw_dataset_derived(base)->making);
    return status;
}

typedef struct counting {
    pgw_engine *engine;
    const pgw_binning *binning;
    uint64_t *counts;
} counting;

/* Threads share out stripes, so that no two count one feature. */
static pgw_status count_window(void *context, const pgw_window *window, pgw_error *error)
{
    const counting *self = context;
    const pgw_binning *binning = self->binning;
    uint32_t threads = MIN(self->engine->options.threads, binning->stripes);

    (void)error;
#pragma omp parallel for num_threads(pgw_team(self->engine, threads))
    for (uint64_t i = 0; i < threads; i++)
        for (uint32_t page = 0; page < window->count; page++)
            pgw_count_hits(
                window->pages[page], binning->stripe_starts[i * binning->stripes / threads],
                binning->stripe_starts[(i + 1) * binning->stripes / threads], self->counts);
    return PGW_OK;
}

pgw_status pgw_make_hits(pgw_dataset *dataset, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    const pgw_binning *binning = pgw_binning_of(dataset);
    PGW_AUTO(pgw_free) uint64_t *counts = NULL;

    if (pgw_best_feed(dataset).kind == PGW_KIND_SPARSE)
        PGW_TRY(prepare(dataset, PGW_KIND_GHIST, &(pgw_prepare_options){0}, error));
    PGW_TRY(pgw_alloc(engine, &counts, binning->cuts.offsets[binning->cuts.features],
                      sizeof *counts, "hit counts", error));
    PGW_TRY(pgw_walk(dataset, (pgw_iter_options){.kind = pgw_best_feed(dataset).kind},
                     2 * engine->options.threads, "counting", count_window,
                     &(counting){engine, binning, counts}, error));
    pgw_dataset_derived(dataset)->hits = pgw_steal(&counts);
    return PGW_OK;
}

static pgw_status add_hits(pgw_dataset *dataset, pgw_error *error)
{
    PGW_CLEANUP(pgw_change_end) pgw_change change = {0};

    PGW_TRY(pgw_make_hits(dataset, error));
    pgw_change_add(&change, dataset, true, false);
    return publish_part(&change, dataset, PGW_PART_HITS, error);
}

pgw_status pgw_dataset_hit_counts(pgw_dataset *dataset, const uint64_t **counts, pgw_error *error)
{
    pgw_derived *own = pgw_dataset_derived(dataset);
    pgw_listing listing;
    pgw_status status = PGW_OK;

    *counts = NULL;
    PGW_TRY(pgw_refuse_view(dataset, "give hit counts", error));
    PGW_TRY(pgw_refuse_inherited(pgw_dataset_engine(dataset), error));
    PGW_TRY(pgw_require_cuts(dataset, error));
    pthread_mutex_lock(&own->making);
    if (!own->hits && (!find_published(dataset, PGW_PART_HITS, &listing) ||
                       pgw_index_read(dataset, &listing, NULL) != PGW_OK))
        status = own->hits ? PGW_OK : add_hits(dataset, error);
    if (status == PGW_OK)
        *counts = own->hits;
    pthread_mutex_unlock(&own->making);
    return status;
}

static pgw_status make_bins(pgw_change *change, pgw_dataset *dataset, uint32_t max_bin,
                            pgw_error *error)
{
    pgw_feed feed = pgw_stored_feed(dataset, PGW_KIND_SPARSE);
    pgw_kind kind = feed.on_device ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;

    PGW_TRY(pgw_bin_feed(change, dataset, &feed, max_bin, kind, error));
    PGW_TRY(pgw_change_put(change, dataset, PGW_PART_CUTS, error));
    PGW_TRY(publish_part(change, dataset, (pgw_part)kind, error));
    report_made(change, feed.on_device ? "cuts and Ellpack pages" : "cuts and GHist pages");
    return PGW_OK;
}

/* Leaves the dataset without bins if the cache has none of `max_bin`. */
static pgw_status load_published(pgw_dataset *dataset, uint32_t max_bin, pgw_error *error)
{
    pgw_manifest manifest;

    pgw_dataset_put_bins(dataset, NULL);
    while (pgw_dataset_reread(dataset, &manifest) &&
           pgw_manifest_find(&manifest, PGW_PART_CUTS, max_bin)) {
        pgw_status status = pgw_dataset_load_bins(dataset, &manifest, max_bin, error);

        if (status != PGW_ERR_DAMAGED ||
            !pgw_manifest_is_outdated(&pgw_dataset_table(dataset)->directory, &manifest))
            return status;
        pgw_dataset_put_bins(dataset, NULL);
    }
    return PGW_OK;
}

static pgw_status rebin(pgw_dataset *dataset, uint32_t max_bin, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    PGW_CLEANUP(pgw_change_end) pgw_change change = {0};
    uint32_t lacking;

    PGW_TRY(pgw_ranks_compare(engine, &max_bin, sizeof max_bin, "max_bin", error));
    PGW_TRY(load_published(dataset, max_bin, error));
    /* The sketch needs all ranks, if one needs the sketch. */
    PGW_TRY(pgw_ranks_first(engine, !pgw_dataset_bins(dataset), &lacking, "finding cuts", error));
    if (lacking == pgw_rank_count(engine))
        return PGW_OK;
    pgw_dataset_put_bins(dataset, NULL);
    if (!pgw_has_raw_pages(dataset))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "cuts of max_bin %u need the raw pages, which were dropped or never kept",
                        max_bin);
    pgw_change_add(&change, dataset, false, false);
    /* Another process has just published such cuts, and its pages depend on them. */
    if (change.lasting && pgw_manifest_find(&change.manifest, PGW_PART_CUTS, max_bin))
        pgw_change_end(&change);
    return make_bins(&change, dataset, max_bin, error);
}

pgw_status pgw_dataset_rebin(pgw_dataset *dataset, uint32_t max_bin, pgw_dataset **rebinned,
                             pgw_error *error)
{
    *rebinned = NULL;
    PGW_TRY(pgw_check_max_bin(&max_bin, error));
    if (pgw_max_bin_of(dataset) == max_bin) {
        *rebinned = pgw_dataset_retain(dataset);
        return PGW_OK;
    }
    if (pgw_dataset_base(dataset) != dataset) {
        PGW_AUTO(pgw_dataset_close) pgw_dataset *base = NULL;

        PGW_TRY(pgw_dataset_rebin(pgw_dataset_base(dataset), max_bin, &base, error));
        return pgw_make_view(base, pgw_dataset_choice(dataset),
                             pgw_dataset_info(dataset)->selected_features, rebinned, error);
    }
    pgw_ranks_begin(pgw_dataset_engine(dataset));

    pgw_status status = pgw_dataset_copy(dataset, rebinned, error);

    if (status == PGW_OK)
        status = rebin(*rebinned, max_bin, error);
    return pgw_dataset_settle(
        rebinned, pgw_ranks_end(pgw_dataset_engine(dataset), status, "making cuts", error));
}
