/*
 * Adding rows to a finished dataset. The writer builds them as a table of their own, in scratch,
 * where they are checked and binned. Then each part's new pages go behind its old ones, in the same
 * file, and the part gets a new index. No old page is read or written.
 */
#include "dataset/binning/cuts.h"
#include "dataset/binning/derive.h"
#include "dataset/build/groups.h"
#include "dataset/build/settings.h"
#include "dataset/build/writer.h"
#include "dataset/edit/arrivals.h"
#include "dataset/edit/drift.h"
#include "dataset/edit/repeats.h"
#include "dataset/format/open.h"
#include "dataset/format/share.h"
#include "input/columns/caseless.h"

#include <inttypes.h>
#include <math.h>

static const char what[] = "appending";

typedef struct appending {
    pgw_dataset *old;
    pgw_change change; /* the writer's own does not last */
    bool force;
} appending;

/* A field that has been dropped from the cache is dropped from the new rows too. */
static pgw_status match_fields(const pgw_dataset *old, pgw_dataset *added, pgw_error *error)
{
    const pgw_info *cache = pgw_dataset_info(old);
    const pgw_info *rows = pgw_dataset_info(added);

    if (rows->features != cache->features)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the new rows have %u features, but the cache has %u",
                        rows->features, cache->features);
    if (rows->rows > PGW_ROWS_MAX - cache->rows)
        return PGW_FAIL(error, PGW_ERR_INPUT, "there are more rows than the limit of 2^40");
    for (pgw_part part = PGW_PART_LABEL; part < PGW_PAGED_PARTS; part++) {
        uint32_t had = pgw_dataset_facts(old, part).width;
        uint32_t has = pgw_dataset_facts(added, part).width;

        if (!had && pgw_dataset_table(old)->history.built_parts >> part & 1)
            pgw_dataset_put(added, part, NULL, NULL);
        else if (!had != !has)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the new rows %s the field \"%s\", which the cache %s",
                            has ? "have" : "lack", pgw_part_names[part], has ? "lacks" : "has");
        else if (had != has)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "the new rows have %u values of \"%s\" each, but the cache has %u", has,
                            pgw_part_names[part], had);
    }
    pgw_dataset_describe(added);
    return PGW_OK;
}

static pgw_status join_tables(pgw_engine *engine, const pgw_table *old, const pgw_table *added,
                              pgw_table *whole, pgw_error *error)
{
    whole->directory = old->directory;
    whole->id = old->id;
    whole->features = old->features;
    whole->page_rows = old->page_rows;
    whole->pages = old->pages + added->pages;
    PGW_TRY(pgw_alloc(engine, &whole->entries, old->features, sizeof(uint64_t), what, error));
    PGW_TRY(pgw_alloc(engine, &whole->base_rows, whole->pages + 1, sizeof(uint64_t),
                      "the page index", error));
    for (uint32_t feature = 0; feature < old->features; feature++)
        whole->entries[feature] = old->entries[feature] + added->entries[feature];
    memcpy(whole->base_rows, old->base_rows, old->pages * sizeof(uint64_t));
    for (uint64_t page = 0; page <= added->pages; page++)
        whole->base_rows[old->pages + page] = old->base_rows[old->pages] + added->base_rows[page];
    return pgw_history_copy(engine, &old->history, &whole->history, error);
}

/* Makes a dataset of all that has no pages and follows no cuts. The caller always closes it. */
static pgw_status join_descriptions(appending *self, pgw_dataset *added, pgw_dataset **whole,
                                    pgw_error *error)
{
    const pgw_info *old = pgw_dataset_info(self->old);
    const pgw_info *rows = pgw_dataset_info(added);
    const float *weights = rows->feature_weights ? rows->feature_weights : old->feature_weights;
    PGW_AUTO(pgw_table_release) pgw_table *table = NULL;
    float *copy = NULL;

    PGW_TRY(pgw_table_create(old->engine, &table, error));
    PGW_TRY(join_tables(old->engine, pgw_dataset_table(self->old), pgw_dataset_table(added), table,
                        error));
    PGW_TRY(pgw_enter_load(self->old, added, self->force, &table->history, error));
    for (uint32_t i = 0; i < rows->schema->dictionary_count; i++) {
        const pgw_dictionary *now = &rows->schema->dictionaries[i];
        const pgw_dictionary *then = pgw_schema_dictionary(old->schema, now->feature);

        if (then && now->names.count > then->names.count)
            PGW_TRY(pgw_history_add_unsorted(old->engine, &table->history, now->feature, error));
    }
    PGW_TRY(pgw_dataset_create(table, whole, error));
    if (weights)
        PGW_TRY(
            pgw_copy_array(old->engine, &copy, weights, old->features, sizeof *copy, what, error));
    pgw_dataset_put_weights(*whole, copy);
    pgw_dataset_put_schema(*whole, rows->schema);
    return PGW_OK;
}

static pgw_status grow_part(pgw_change *change, const pgw_dataset *old, const pgw_dataset *added,
                            pgw_dataset *whole, pgw_part part, pgw_error *error)
{
    const pgw_page_set *head = pgw_dataset_set(old, part);
    const pgw_page_set *tail = pgw_dataset_set(added, part);
    pgw_listing listing = pgw_dataset_listing(old, part);
    pgw_page_set *set;
    pgw_status status = pgw_change_grow_set(change, whole, head, &listing, &set, error);

    pgw_dataset_put(whole, part, set, NULL);
    PGW_TRY(status);
    set->facts = head->facts;
    set->facts.least = fminf(head->facts.least, tail->facts.least);
    set->facts.most = fmaxf(head->facts.most, tail->facts.most);
    set->facts.groups += tail->facts.groups;
    PGW_TRY(
        pgw_recodings_copy(pgw_dataset_engine(whole), &head->recodings, &set->recodings, error));
    if (set->store->pages == 0) {
        set->recodings.plain_pages = 0;
        PGW_TRY(pgw_copy_pages(head, set, NULL, NULL, what, error));
    }
    PGW_TRY(pgw_copy_pages(tail, set, NULL, NULL, what, error));
    return pgw_change_put(change, whole, part, error);
}

/* `whole` is a copy without bins, which gets those of `old`, and gives them to `added`. */
static pgw_status grow_bins(pgw_change *change, const pgw_dataset *old, pgw_dataset *added,
                            pgw_dataset *whole, pgw_error *error)
{
    pgw_change scratch = {.directory = pgw_dataset_table(added)->directory};
    uint32_t max_bin = pgw_max_bin_of(old);
    PGW_AUTO(pgw_bins_release) pgw_bins *bins = NULL;

    PGW_TRY(pgw_widen_cuts(pgw_dataset_engine(whole), pgw_dataset_info(whole)->schema,
                           pgw_binning_of(old), &bins, error));
    pgw_dataset_put_bins(whole, bins);
    pgw_dataset_put_bins(added, bins);
    pgw_change_next_cuts(change);
    PGW_TRY(pgw_change_put(change, whole, PGW_PART_CUTS, error));
    pgw_manifest_remove(&change->manifest, PGW_PART_HITS, max_bin);
    for (pgw_kind kind = PGW_KIND_GHIST; kind <= PGW_KIND_ELLPACK; kind++) {
        pgw_part part = (pgw_part)kind;

        if (!pgw_dataset_set(old, part)) {
            /* If it is listed, it is damaged. */
            pgw_manifest_remove(&change->manifest, part, max_bin);
            continue;
        }
        PGW_TRY(pgw_make_kind(&scratch, added, kind, pgw_dataset_facts(old, part).sparse_threshold,
                              error));
        PGW_TRY(grow_part(change, old, added, whole, part, error));
    }
    return PGW_OK;
}

/* Gives the whole with the cuts of `max_bin`, and all their pages, as the cache has them now. */
static pgw_status grow_cuts(appending *self, pgw_dataset *added, pgw_dataset *whole,
                            uint32_t max_bin, pgw_dataset **binned, pgw_error *error)
{
    pgw_dataset *old = self->old;
    pgw_status status;

    if (self->change.lasting) {
        pgw_dataset_put_bins(old, NULL);
        PGW_TRY(pgw_dataset_load_bins(old, &self->change.before, max_bin, error));
    }
    PGW_TRY(pgw_dataset_copy(whole, binned, error));
    status = grow_bins(&self->change, old, added, *binned, error);
    pgw_dataset_put_bins(added, NULL);
    return pgw_dataset_settle(binned, status);
}

/* The result has the cuts that the old dataset had, if the cache does, and otherwise its first. */
static pgw_status grow_all_cuts(appending *self, pgw_dataset *added, pgw_dataset *whole,
                                pgw_dataset **result, pgw_error *error)
{
    uint32_t own = pgw_max_bin_of(self->old);
    uint32_t max_bins[PGW_LISTINGS_MAX];
    uint32_t count = pgw_change_list_cuts(&self->change, self->old, max_bins);

    for (uint32_t i = 0; i < count; i++) {
        pgw_dataset *binned;

        PGW_TRY(grow_cuts(self, added, whole, max_bins[i], &binned, error));
        if (i == 0 || max_bins[i] == own) {
            pgw_dataset_close(*result);
            *result = pgw_dataset_retain(binned);
        }
        pgw_dataset_close(binned);
    }
    if (count == 0)
        *result = pgw_dataset_retain(whole);
    return PGW_OK;
}

static pgw_status grow(appending *self, pgw_dataset *added, pgw_dataset *whole,
                       pgw_dataset **result, pgw_error *error)
{
    pgw_change *change = &self->change;

    /* Groups come first, so that little has been written if a qid is not new. */
    for (pgw_part part = PGW_PAGED_PARTS; part-- > 0;) {
        if (pgw_part_is_binned(part) || !pgw_dataset_set(self->old, part))
            continue;
        PGW_TRY(grow_part(change, self->old, added, whole, part, error));
        pgw_dataset_describe(whole);
        if (part == PGW_PART_QID)
            PGW_TRY(pgw_check_groups(whole, (pgw_qid_run){.fall = true}, error));
    }
    pgw_dataset_describe(whole);
    for (pgw_part part = PGW_PART_FEATURE_WEIGHTS; part <= PGW_PART_SCHEMA; part++)
        if (part != PGW_PART_FEATURE_WEIGHTS || pgw_dataset_info(whole)->feature_weights)
            PGW_TRY(pgw_change_put(change, whole, part, error));
    PGW_TRY(grow_all_cuts(self, added, whole, result, error));
    return pgw_change_publish(change, error);
}

static void report_new_names(const pgw_schema *old, const pgw_schema *now)
{
    uint32_t categories = 0;
    uint32_t classes =
        pgw_schema_categories(now, PGW_LABEL) - pgw_schema_categories(old, PGW_LABEL);

    for (uint32_t i = 0; i < now->dictionary_count; i++)
        categories +=
            now->dictionaries[i].count - pgw_schema_categories(old, now->dictionaries[i].feature);
    if (categories > classes)
        pgw_report(now->engine, PGW_LEVEL_INFO, "new categories: %u", categories - classes);
    if (classes > 0)
        pgw_report(now->engine, PGW_LEVEL_INFO, "new classes: %u", classes);
}

/* Names one new category or class that is more likely an old one, spelled another way. */
static pgw_status warn_of_spelling(const pgw_schema *old, const pgw_schema *now, pgw_error *error)
{
    for (uint32_t i = 0; i < now->dictionary_count; i++) {
        const pgw_names *names = &now->dictionaries[i].names;
        uint32_t had = pgw_schema_categories(old, now->dictionaries[i].feature);
        uint32_t pair[2];

        if (names->count <= had || names->count > PGW_ALIKE_NAMES_MAX)
            continue;
        PGW_TRY(pgw_find_alike_names(now->engine, names, pair, error));
        if (pair[0] == pair[1] || MAX(pair[0], pair[1]) < had)
            continue;
        pgw_warn(now->engine, "the new name %s looks like %s, but is another category",
                 pgw_quote(pgw_name_span(names, MAX(pair[0], pair[1]))).text,
                 pgw_quote(pgw_name_span(names, MIN(pair[0], pair[1]))).text);
        break;
    }
    return PGW_OK;
}

static pgw_status append(appending *self, pgw_dataset *added, pgw_dataset **result,
                         pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(added);
    const pgw_schema *old = pgw_dataset_info(self->old)->schema;
    const pgw_info *rows = pgw_dataset_info(added);
    const char *path = self->change.directory.path;
    PGW_AUTO(pgw_dataset_close) pgw_dataset *whole = NULL;
    pgw_error drift = {0};

    PGW_TRY(match_fields(self->old, added, error));
    PGW_TRY(join_descriptions(self, added, &whole, error));
    PGW_TRY(warn_of_spelling(old, rows->schema, error));
    if (pgw_dataset_bins(self->old))
        PGW_TRY(pgw_measure_drift(self->old, added, &drift, error));
    PGW_TRY(grow(self, added, whole, result, error));
    pgw_report(engine, PGW_LEVEL_INFO, "appended %" PRIu64 " rows to %s", rows->rows,
               *path ? path : "the dataset");
    report_new_names(old, rows->schema);
    if (*drift.message)
        pgw_warn(engine, "%s", drift.message);
    return PGW_OK;
}

static pgw_status finish(void *context, pgw_writer *writer, pgw_error *error)
{
    pgw_dataset *result = NULL;

    if (!writer->intake.has_read_source)
        PGW_TRY(pgw_writer_end_source(writer, NULL, error));

    pgw_status status = append(context, writer->dataset, &result, error);

    pgw_dataset_close(writer->dataset);
    writer->dataset = result;
    return status;
}

static void close_appending(void *context)
{
    appending *self = context;

    pgw_change_end(&self->change);
    pgw_dataset_close(self->old);
    pgw_free(self);
}

pgw_status pgw_writer_append_sized(pgw_dataset *dataset, const pgw_append_options *options,
                                   size_t size, pgw_writer **opened, pgw_error *error)
{
    pgw_engine *engine = pgw_dataset_engine(dataset);
    pgw_build_options building = {.page_rows = pgw_dataset_table(dataset)->page_rows,
                                  .schema = pgw_dataset_info(dataset)->schema,
                                  .raw_only = true};
    PGW_AUTO(pgw_writer_close) pgw_writer *writer = NULL;
    pgw_append_options given;
    appending *self;

    *opened = NULL;
    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    PGW_TRY(pgw_refuse_view(dataset, "be appended to", error));
    PGW_TRY(pgw_refuse_share(pgw_dataset_table(dataset), "be appended to", error));
    if (engine->options.memory_bytes < PGW_BUILD_BYTES_MIN)
        return pgw_budget_refuse_total(engine, PGW_BUILD_BYTES_MIN, what, error);
    PGW_TRY(pgw_writer_create(engine, &writer, error));
    PGW_TRY(pgw_alloc(engine, &self, 1, sizeof(appending), "a writer", error));
    writer->edit = (pgw_edit){finish, close_appending, self};
    self->force = given.force;
    PGW_TRY(pgw_change_amend(&self->change, dataset, error));
    PGW_TRY(pgw_dataset_copy(dataset, &self->old, error));
    writer->intake.appended_to = self->old;
    writer->change.directory = pgw_dataset_table(dataset)->directory;
    PGW_TRY(pgw_writer_begin(writer, building, error));
    *opened = pgw_steal(&writer);
    return PGW_OK;
}

pgw_status pgw_append_sized(pgw_dataset *dataset, const char *const *inputs,
                            const pgw_file_options *file_options, size_t file_size,
                            const pgw_append_options *options, size_t size, pgw_dataset **appended,
                            pgw_error *error)
{
    pgw_file_options reading;
    pgw_append_options how;
    PGW_AUTO(pgw_free) const char **arrivals = NULL;
    PGW_AUTO(pgw_free) const char **ignored = NULL;
    PGW_AUTO(pgw_writer_close) pgw_writer *writer = NULL;

    *appended = NULL;
    PGW_TRY(pgw_take_options(&reading, sizeof reading, file_options, file_size, error));
    PGW_TRY(pgw_take_options(&how, sizeof how, options, size, error));
    PGW_TRY(pgw_writer_append(dataset, &how, &writer, error));
    if (!how.force)
        PGW_TRY(pgw_find_arrivals(dataset, inputs, how.origins, &arrivals, error));
    if (arrivals && !*arrivals) {
        *appended = pgw_dataset_retain(dataset);
        return PGW_OK;
    }
    PGW_TRY(pgw_settings_inherit(writer->engine, &pgw_dataset_table(dataset)->history.settings,
                                 &reading, &ignored, error));
    PGW_TRY(pgw_writer_read_files(writer, arrivals ? arrivals : inputs, &reading, error));
    return pgw_writer_finish(writer, appended, error);
}
