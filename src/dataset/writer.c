/* Opening a writer, and finishing its cache. */
#include "dataset/writer.h"

#include "dataset/append.h"
#include "input/columns/origins.h"

#include <errno.h>
#include <unistd.h>

static pgw_status conflict(const char *text, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s", text);
}

static pgw_status check_reference(const pgw_build_options *options, pgw_error *error)
{
    const pgw_info *reference = &options->reference->info;

    if (!reference->cuts)
        return conflict("the reference has no cuts", error);
    if (options->schema && options->schema != reference->schema)
        return conflict("give a schema or a reference, not both", error);
    if (options->cuts)
        return conflict("give cuts or a reference, not both", error);
    if (options->max_bin && options->max_bin != reference->cuts->max_bin)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "max_bin is %u, but the reference's is %u",
                        options->max_bin, reference->cuts->max_bin);
    return PGW_OK;
}

pgw_status pgw_check_build_options(const char *path, pgw_build_options *options, pgw_error *error)
{
    PGW_TRY(pgw_check_reserved(options->reserved, sizeof options->reserved, error));
    if (options->extends && (!options->schema || options->reference || options->cuts))
        return conflict("extends goes with a schema, and with neither cuts nor a reference", error);
    if (options->reference)
        PGW_TRY(check_reference(options, error));
    if (options->cuts && (options->max_bin || options->raw_only))
        return conflict("given cuts go with neither max_bin nor raw_only", error);
    if (options->page_rows > PGW_PAGE_ROWS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a page has at most %u rows", PGW_PAGE_ROWS_MAX);
    if (options->kind && options->kind != PGW_KIND_GHIST && options->kind != PGW_KIND_ELLPACK)
        return conflict("a build makes GHist or Ellpack pages", error);
    if (options->raw_only && options->no_raw)
        return conflict("raw_only and no_raw together would leave no pages", error);
    if (options->in_memory && path)
        return conflict("a dataset in memory has no path", error);
    return pgw_check_max_bin(&options->max_bin, error);
}

pgw_status pgw_writer_create(pgw_engine *engine, pgw_writer **writer, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, writer, 1, sizeof **writer, "a writer", error));
    (*writer)->engine = (*writer)->precision.engine = engine;
    return PGW_OK;
}

static void release_options(pgw_writer *self)
{
    pgw_dataset_close(self->options.reference);
    pgw_schema_release((pgw_schema *)self->options.schema);
}

pgw_status pgw_writer_begin(pgw_writer *self, pgw_build_options options, pgw_error *error)
{
    if (options.reference)
        options.schema = pgw_dataset_retain(options.reference)->schema;
    if (options.schema)
        pgw_schema_retain(options.schema);
    release_options(self);
    self->options = options;
    self->options.cuts = NULL;
    if (options.cuts)
        PGW_TRY(pgw_copy_cuts(self->engine, options.cuts, &self->given_cuts, error));
    pgw_precision_clear(&self->precision);
    pgw_writer_begin_precision(self, !options.reference && !options.cuts && !options.raw_only);
    PGW_TRY(pgw_conventions_load(self->engine, options.schema, true, &self->precision.conventions,
                                 error));
    PGW_TRY(pgw_dataset_create(self->engine, &self->dataset, error));

    pgw_table *table = self->dataset->table;

    table->directory = self->change.directory;
    table->directory.lock_fd = -1;
    table->directory.listing = NULL;
    table->directory.created = false;
    table->page_rows = options.page_rows;
    if (getentropy(&table->id, sizeof table->id) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot get a random number for the cache");
    self->source_ended = false;
    self->name_bytes_before = self->engine->name_bytes;
    self->committed_before = self->engine->options.memory_bytes - pgw_available(self->engine);
    pgw_writer_begin_pass(self, pgw_writer_take_page);
    return PGW_OK;
}

static pgw_status open_writer(pgw_engine *engine, const char *path,
                              const pgw_build_options *options, size_t size, pgw_writer **writer,
                              pgw_error *error)
{
    pgw_build_options given;

    PGW_TRY(pgw_take_options(&given, sizeof given, options, size, error));
    PGW_TRY(pgw_check_build_options(path, &given, error));
    PGW_TRY(pgw_require_room_to_look(engine, error));
    PGW_TRY(pgw_writer_create(engine, writer, error));
    (*writer)->is_joint = true;
    PGW_TRY(pgw_writer_begin_share(*writer, path, given, error));
    return pgw_writer_refuse_loss(*writer, error);
}

pgw_status pgw_writer_open_sized(pgw_engine *engine, const char *path,
                                 const pgw_build_options *options, size_t size, pgw_writer **writer,
                                 pgw_error *error)
{
    *writer = NULL;
    pgw_ranks_begin(engine);

    pgw_status status = open_writer(engine, path, options, size, writer, error);

    if (!*writer)
        return pgw_ranks_end(engine, status, "starting a build", error);
    status = pgw_writer_settle(*writer, status, error);
    if (status != PGW_OK) {
        pgw_writer_close(*writer);
        *writer = NULL;
    }
    return status;
}

static void let_go(pgw_writer *self)
{
    pgw_status abandoned = pgw_end_direct(self, PGW_ERR_CANCELLED, NULL);

    (void)abandoned;
    pgw_writer_end_pass(self);
    pgw_recodings_clear(&self->recodings);
    pgw_precision_clear(&self->precision);
    pgw_dataset_close(self->dataset);
    self->dataset = NULL;
    pgw_change_end(&self->change);
    if (self->appending) {
        pgw_change_end(&self->appending->change);
        pgw_dataset_close(self->appending->old);
        pgw_free(self->appending);
        self->appending = NULL;
    }
}

pgw_status pgw_writer_settle(pgw_writer *self, pgw_status status, pgw_error *error)
{
    if (status == PGW_OK)
        return PGW_OK;
    if (status == PGW_ERR_BUDGET)
        pgw_writer_explain_shortage(self, error);
    let_go(self);
    return pgw_writer_part(self, status, error);
}

void pgw_writer_expect_rows(pgw_writer *writer, uint64_t rows)
{
    writer->expected_rows = rows;
}

void pgw_writer_close(pgw_writer *writer)
{
    if (!writer || pgw_is_inherited(writer->engine))
        return;

    pgw_error reason = {PGW_ERR_CANCELLED, "its writer was closed before it had finished"};
    pgw_status abandoned = pgw_writer_settle(writer, reason.status, &reason);

    (void)abandoned;
    release_options(writer);
    pgw_free(writer->new_directory);
    pgw_schema_release(writer->narrow_schema);
    pgw_dataset_close(writer->amended);
    pgw_free((void *)writer->given_cuts.offsets);
    pgw_free((void *)writer->given_cuts.values);
    pgw_free(writer->page_hashes);
    pgw_free(writer);
}

pgw_status pgw_writer_check_idle(const pgw_writer *self, pgw_error *error)
{
    PGW_TRY(pgw_refuse_inherited(self->engine, error));
    if (!self->dataset)
        return conflict("the writer has already failed or finished", error);
    return self->next ? conflict("a source's callback may only push to its writer", error) : PGW_OK;
}

pgw_status pgw_check_schema(const pgw_schema *schema, pgw_error *error)
{
    if (schema->names.count && schema->names.count != schema->features)
        return conflict("the schema names only some of its features", error);
    return PGW_OK;
}

pgw_status pgw_writer_take_cuts(pgw_writer *self, pgw_error *error)
{
    if (self->given_cuts.offsets)
        return pgw_adopt_cuts(self->dataset, &self->given_cuts, error);
    if (self->options.reference && !self->options.raw_only)
        return pgw_borrow_cuts(self->dataset, self->options.reference, error);
    return PGW_OK;
}

static bool has_part(const pgw_dataset *dataset, pgw_part part)
{
    if (part < PGW_PAGED_PARTS)
        return dataset->sets[part];
    if (part == PGW_PART_FEATURE_WEIGHTS)
        return dataset->feature_weights;
    return part == PGW_PART_CUTS ? dataset->bins != NULL : part != PGW_PART_HITS;
}

static uint32_t parts_of(const pgw_dataset *dataset)
{
    uint32_t parts = 0;

    for (pgw_part part = 0; part < PGW_PARTS; part++)
        parts |= (uint32_t)has_part(dataset, part) << part;
    return parts;
}

pgw_status pgw_writer_put_all(pgw_writer *self, pgw_error *error)
{
    for (pgw_part part = 0; part < PGW_PARTS; part++)
        if (has_part(self->dataset, part))
            PGW_TRY(pgw_change_put(&self->change, self->dataset, part, error));
    return PGW_OK;
}

static pgw_status finish_build(pgw_writer *self, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    const pgw_build_options *options = &self->options;
    pgw_history *history = &dataset->table->history;

    if (!self->source_ended)
        PGW_TRY(pgw_writer_end_source(self, NULL, error));
    if (self->route == PGW_ROUTE_REPLAYED || !dataset->bins)
        history->cut_rows = dataset->info.rows;
    if (self->route == PGW_ROUTE_STORED && !options->raw_only) {
        pgw_feed feed = pgw_stored_feed(dataset, PGW_KIND_SPARSE);

        PGW_TRY(
            pgw_bin_feed(&self->change, dataset, &feed, options->max_bin, options->kind, error));
    }
    if (history->cut_rows && dataset->bins)
        pgw_warn_of_crowded_cuts(dataset->schema, &dataset->cuts);
    if (options->no_raw)
        pgw_dataset_put(dataset, PGW_PART_SPARSE, NULL, NULL);
    if (history->load_count == 0) {
        history->built_parts = parts_of(dataset);
        PGW_TRY(pgw_history_add_load(self->engine, history, (pgw_load){.rows = dataset->info.rows},
                                     error));
    }
    pgw_dataset_describe(dataset);
    return pgw_writer_put_all(self, error);
}

static pgw_status finish(pgw_writer *self, pgw_error *error)
{
    if (self->appending)
        return pgw_end_append(self, error);
    if (self->amended)
        PGW_TRY(pgw_end_amendment(self, error));
    if (!self->amended)
        PGW_TRY(finish_build(self, error));
    /* No share is published before all are whole. */
    if (self->is_joint)
        PGW_TRY(pgw_allreduce(self->engine, NULL, 0, PGW_REDUCE_SUM, "publishing a cache", error));
    PGW_TRY(pgw_change_publish(&self->change, error));

    const char *why = self->dataset->info.why_rebuilt;

    if (self->change.replaces)
        pgw_report(self->engine, PGW_LEVEL_INFO, "rebuilt the cache at %s: %s",
                   self->change.directory.path, why ? why : "a build always reads its source anew");
    return PGW_OK;
}

pgw_status pgw_writer_finish(pgw_writer *writer, pgw_dataset **dataset, pgw_error *error)
{
    *dataset = NULL;
    PGW_TRY(pgw_writer_check_idle(writer, error));

    pgw_status status = finish(writer, error);

    if (status == PGW_OK)
        *dataset = pgw_dataset_retain(writer->dataset);
    else if (status == PGW_ERR_BUDGET)
        pgw_writer_explain_shortage(writer, error);
    let_go(writer);
    status = pgw_writer_part(writer, status, error);
    if (status != PGW_OK) {
        pgw_dataset_close(*dataset);
        *dataset = NULL;
    }
    return status;
}
