#include "dataset/build/writer.h"

#include "dataset/binning/cuts.h"
#include "dataset/build/categories.h"
#include "dataset/build/groups.h"
#include "dataset/build/origins.h"
#include "dataset/build/review.h"
#include "dataset/build/settings.h"
#include "input/columns/origins.h"
#include "input/columns/union.h"

#include <errno.h>
#include <unistd.h>

pgw_status pgw_writer_create(pgw_engine *engine, pgw_writer **writer, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, writer, 1, sizeof **writer, "a writer", error));

    pgw_writer *self = *writer;
    self->engine = self->intake.engine = self->intake.precision.engine = engine;
    self->pull.writer = self;
    self->change.directory.engine = engine;
    self->intake.options = self->pages.options = &self->options;
    self->pages.change = &self->change;
    self->replay =
        (pgw_replay){.intake = &self->intake, &self->pull, .recodings = &self->pages.recodings};
    self->forecast = (pgw_forecast){.page = &self->intake.builder.page};
    return PGW_OK;
}

/* Gives the dataset the schema and any cuts that the intake has. */
static void put_columns(pgw_writer *self)
{
    pgw_dataset_put_schema(self->dataset, self->intake.schema);
    if (self->intake.bins != pgw_dataset_bins(self->dataset))
        pgw_dataset_put_bins(self->dataset, self->intake.bins);
}

static pgw_status take_page(void *writer, const pgw_raw_page *page, pgw_error *error)
{
    pgw_writer *self = writer;

    PGW_TRY(pgw_require_room_to_build(self->engine, error));
    if (page->shape.index == 0) {
        if (self->intake.bins)
            put_columns(self);
        PGW_TRY(pgw_page_writer_begin(&self->pages, page, self->pull.reset != NULL, error));
    }
    PGW_TRY(pgw_page_writer_add(&self->pages, page, pgw_intake_names(&self->intake), error));
    return self->pages.route == PGW_ROUTE_REPLAYED ? pgw_replay_note(&self->replay, page, error)
                                                   : PGW_OK;
}

static pgw_status end_loan(void *writer, pgw_error *error)
{
    return pgw_page_queue_end_loan(&((pgw_writer *)writer)->pages.queue, error);
}

static void release_options(pgw_writer *self)
{
    pgw_dataset_close(self->options.reference);
    pgw_schema_release((pgw_schema *)self->options.schema);
}

static pgw_status begin_dataset(pgw_writer *self, pgw_error *error)
{
    PGW_AUTO(pgw_table_release) pgw_table *table = NULL;

    PGW_TRY(pgw_table_create(self->engine, &table, error));
    table->directory = self->change.directory;
    table->directory.lock_fd = -1;
    table->directory.listing = NULL;
    table->directory.created = false;
    table->page_rows = self->options.page_rows;
    if (getentropy(&table->id, sizeof table->id) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot get a random number for the cache");
    PGW_TRY(pgw_dataset_create(table, &self->dataset, error));
    self->table = self->replay.table = table;
    self->replay.dataset = self->dataset;
    self->pages = (pgw_page_writer){&self->options, &self->change, self->dataset, .table = table};
    return PGW_OK;
}

pgw_status pgw_writer_begin(pgw_writer *self, pgw_build_options options, pgw_error *error)
{
    if (options.reference)
        options.schema = pgw_dataset_info(pgw_dataset_retain(options.reference))->schema;
    if (options.schema)
        pgw_schema_retain(options.schema);
    release_options(self);
    self->options = options;
    PGW_TRY(pgw_intake_begin(&self->intake, &self->change.directory, error));
    self->options.cuts = NULL;
    PGW_TRY(begin_dataset(self, error));
    pgw_intake_begin_pass(&self->intake, (pgw_page_sink){take_page, end_loan, self});
    pgw_forecast_begin(&self->forecast, options.raw_only ? 0 : options.max_bin,
                       self->change.directory.in_memory);
    return PGW_OK;
}

pgw_status pgw_writer_begin_anew(pgw_writer *self, const pgw_dataset *source,
                                 pgw_build_options options, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(source);

    options.page_rows = pgw_dataset_table(source)->page_rows;
    pgw_change_start_over(&self->change);
    PGW_TRY(pgw_writer_begin(self, options, error));
    if (info->feature_weights)
        PGW_TRY(pgw_copy_array(self->engine, &self->intake.feature_weights, info->feature_weights,
                               info->features, sizeof(float), "the feature weights", error));
    return pgw_history_copy(self->engine, &pgw_dataset_table(source)->history,
                            &self->table->history, error);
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

    pgw_writer *self = *writer;
    PGW_TRY(pgw_joint_begin(&self->joint, engine, path, &given, &self->change, error));
    PGW_TRY(pgw_writer_begin(self, given, error));
    PGW_TRY(pgw_joint_mark_share(engine, &self->intake.given_cuts, self->table, error));
    if (!self->change.replaces || given.force)
        return PGW_OK;
    return pgw_refuse_loss(engine, self->change.directory.path, error);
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
    if (status != PGW_OK)
        pgw_writer_close(pgw_steal(writer));
    return status;
}

/* Lets go of all that the writer was making, and returns the outcome of all ranks. */
static pgw_status stop(pgw_writer *self, pgw_status status, pgw_error *error)
{
    pgw_writer_explain(self, status, error);
    pgw_page_writer_clear(&self->pages);
    pgw_intake_clear(&self->intake);
    pgw_dataset_close(pgw_steal(&self->dataset));
    pgw_change_end(&self->change);
    if (self->edit.close)
        self->edit.close(self->edit.context);
    self->edit = (pgw_edit){0};
    return pgw_joint_end(&self->joint, self->engine, status, error);
}

void pgw_writer_explain(const pgw_writer *self, pgw_status status, pgw_error *error)
{
    if (status == PGW_ERR_BUDGET && self->dataset && !self->intake.has_read_source)
        pgw_explain_shortage(&self->forecast, error);
}

pgw_status pgw_writer_settle(pgw_writer *self, pgw_status status, pgw_error *error)
{
    return status == PGW_OK ? PGW_OK : stop(self, status, error);
}

void pgw_writer_expect_rows(pgw_writer *writer, uint64_t rows)
{
    writer->forecast.expected_rows = rows;
}

void pgw_writer_close(pgw_writer *writer)
{
    if (!writer || pgw_is_inherited(writer->engine))
        return;

    pgw_error reason = {PGW_ERR_CANCELLED, "its writer was closed before it had finished"};
    pgw_status abandoned = pgw_writer_settle(writer, reason.status, &reason);

    (void)abandoned;
    release_options(writer);
    pgw_replay_clear(&writer->replay);
    pgw_free(writer);
}

pgw_status pgw_writer_check_idle(const pgw_writer *self, pgw_error *error)
{
    PGW_TRY(pgw_refuse_inherited(self->engine, error));
    if (!self->dataset)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the writer has already failed or finished");
    if (self->pull.next)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a source's callback may only push to its writer");
    return PGW_OK;
}

pgw_status pgw_writer_end_pages(pgw_writer *self, pgw_error *error)
{
    PGW_TRY(pgw_precision_check(&self->intake.precision, error));
    return pgw_page_writer_end(&self->pages, &self->intake.builder.page.fields, error);
}

/* `names` is NULL for batches, and where a rank has had no stream. */
static pgw_status end_names(pgw_writer *self, pgw_schema *names, pgw_error *error)
{
    PGW_AUTO(pgw_schema_release) pgw_schema *found = names ? pgw_schema_retain(names) : NULL;
    pgw_page_set *raw = self->pages.sets[PGW_PART_SPARSE];
    bool from_arrow = self->joint.from_arrow;

    if (found)
        self->replay.names_hash = pgw_hash_names(found, 0);
    PGW_TRY(pgw_joint_agree_on_names(&self->joint, &self->intake, self->table, &found, error));
    if (self->intake.arrow && self->intake.builder.page.fields.has_rows)
        PGW_TRY(pgw_arrow_summarize(self->intake.arrow, error));
    if (found && from_arrow && pgw_rank_count(self->engine) > 1)
        PGW_TRY(pgw_share_conventions(found, self->joint.first_with_rows, error));
    if (found)
        PGW_TRY(pgw_settle_names(&self->options, self->intake.appended_to, found, !from_arrow,
                                 &self->intake.schema,
                                 raw ? &raw->recodings : &self->pages.recodings,
                                 self->pages.sets[PGW_PART_LABEL], error));
    PGW_TRY(pgw_intake_take_cuts(&self->intake, error));
    put_columns(self);
    pgw_dataset_put_weights(self->dataset, pgw_steal(&self->intake.feature_weights));
    return PGW_OK;
}

pgw_status pgw_writer_end_source(pgw_writer *self, pgw_schema *found, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    const pgw_raw_page *page = &self->intake.builder.page;

    self->forecast.share_read = 1;
    self->forecast.expected_rows = pgw_intake_rows(&self->intake);
    PGW_TRY(pgw_require_room_to_build(self->engine, error));
    PGW_TRY(pgw_collect_entries(page, self->table, error));
    PGW_TRY(pgw_page_builder_end(&self->intake.builder, error));
    PGW_TRY(pgw_joint_agree_on_rows(&self->joint, &self->intake, &self->pages, self->table, error));
    if (page->shape.features == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has no features");
    if (self->intake.batches)
        PGW_TRY(pgw_batches_end(self->intake.batches, &self->intake.feature_weights, error));
    PGW_TRY(pgw_writer_end_pages(self, error));
    if (self->joint.from_arrow)
        PGW_TRY(pgw_arrow_end(self->engine, page->fields.has_rows ? self->intake.arrow : NULL,
                              page->shape.features, error));
    if (self->intake.arrow)
        found = pgw_arrow_schema(self->intake.arrow);
    PGW_TRY(end_names(self, found, error));
    pgw_intake_end_pass(&self->intake);
    self->intake.has_read_source = true;
    pgw_dataset_describe(dataset);
    pgw_precision_end_sample(&self->intake.precision, self->intake.schema);
    PGW_TRY(pgw_check_groups(dataset, page->fields.qids, error));
    return pgw_settle_origins(&self->intake, &self->pages,
                              self->pages.route == PGW_ROUTE_REPLAYED ? &self->replay : NULL,
                              error);
}

/* A bit for each part that the dataset has. */
static uint32_t parts_of(const pgw_dataset *dataset)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    uint32_t parts = 1U << PGW_PART_TABLE | 1U << PGW_PART_SCHEMA |
                     (uint32_t)(info->cuts != NULL) << PGW_PART_CUTS |
                     (uint32_t)(info->feature_weights != NULL) << PGW_PART_FEATURE_WEIGHTS;

    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++)
        parts |= (uint32_t)(pgw_dataset_set(dataset, part) != NULL) << part;
    return parts;
}

pgw_status pgw_writer_put_all(pgw_writer *self, pgw_error *error)
{
    for (pgw_part part = 0; part < PGW_PARTS; part++)
        if (parts_of(self->dataset) >> part & 1)
            PGW_TRY(pgw_change_put(&self->change, self->dataset, part, error));
    return PGW_OK;
}

static pgw_status make_parts(pgw_writer *self, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    const pgw_info *info = pgw_dataset_info(dataset);
    const pgw_build_options *options = &self->options;
    pgw_history *history = &self->table->history;

    if (!self->intake.has_read_source)
        PGW_TRY(pgw_writer_end_source(self, NULL, error));
    if (self->pages.route == PGW_ROUTE_REPLAYED || !info->cuts)
        history->cut_rows = info->rows;
    if (self->pages.route == PGW_ROUTE_STORED && !options->raw_only) {
        pgw_feed feed = pgw_stored_feed(dataset, PGW_KIND_SPARSE);

        PGW_TRY(
            pgw_bin_feed(&self->change, dataset, &feed, options->max_bin, self->pages.kind, error));
    }
    if (history->cut_rows && info->cuts)
        pgw_warn_of_crowded_cuts(info->schema, info->cuts);
    if (options->no_raw)
        pgw_dataset_put(dataset, PGW_PART_SPARSE, NULL, NULL);
    if (history->load_count == 0) {
        history->built_parts = parts_of(dataset);
        PGW_TRY(pgw_history_add_load(self->engine, history, (pgw_load){.rows = info->rows}, error));
    }
    pgw_dataset_describe(dataset);
    return pgw_writer_put_all(self, error);
}

pgw_status pgw_writer_finish_build(pgw_writer *self, pgw_error *error)
{
    PGW_TRY(make_parts(self, error));

    /* No share is published before all are whole. */
    if (self->joint.is_under_way)
        PGW_TRY(pgw_allreduce(self->engine, NULL, 0, PGW_REDUCE_SUM, "publishing a cache", error));
    PGW_TRY(pgw_change_publish(&self->change, error));

    const char *why = pgw_dataset_info(self->dataset)->why_rebuilt;
    if (self->change.replaces)
        pgw_report(self->engine, PGW_LEVEL_INFO, "rebuilt the cache at %s: %s",
                   self->change.directory.path, why ? why : "a build always reads its source anew");
    return PGW_OK;
}

pgw_status pgw_writer_finish(pgw_writer *writer, pgw_dataset **dataset, pgw_error *error)
{
    *dataset = NULL;
    PGW_TRY(pgw_writer_check_idle(writer, error));

    pgw_status status = writer->edit.finish
                            ? writer->edit.finish(writer->edit.context, writer, error)
                            : pgw_writer_finish_build(writer, error);

    if (status == PGW_OK)
        *dataset = pgw_dataset_retain(writer->dataset);
    status = stop(writer, status, error);
    if (status != PGW_OK)
        pgw_dataset_close(pgw_steal(dataset));
    return status;
}
