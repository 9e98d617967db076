#include "dataset/build/writer.h"

#include "dataset/binning/cuts.h"
#include "dataset/build/build.h"
#include "dataset/build/groups.h"
#include "dataset/build/origins.h"
#include "dataset/build/review.h"
#include "dataset/table/pieces.h"
#include "input/columns/origins.h"
#include "input/columns/union.h"

pgw_status pgw_writer_create(pgw_engine *engine, pgw_writer **writer, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, writer, 1, sizeof **writer, "a writer", error));

    pgw_writer *self = *writer;
    self->build.engine = self->intake.engine = self->intake.precision.engine = engine;
    self->pull.writer = self;
    self->pages.build = self->intake.build = &self->build;
    self->replay =
        (pgw_replay){.intake = &self->intake, &self->pull, .recodings = &self->pages.recodings};
    self->forecast = (pgw_forecast){.page = &self->intake.builder.page};
    return PGW_OK;
}

static pgw_status take_page(void *writer, const pgw_raw_page *page, pgw_error *error)
{
    pgw_writer *self = writer;

    PGW_TRY(pgw_require_room_to_build(self->build.engine, error));
    if (page->shape.index == 0)
        PGW_TRY(pgw_page_writer_begin(&self->pages, page, self->pull.reset != NULL, error));
    PGW_TRY(pgw_page_writer_add(&self->pages, page, pgw_intake_names(&self->intake), error));
    return self->pages.route == PGW_ROUTE_REPLAYED ? pgw_replay_note(&self->replay, page, error)
                                                   : PGW_OK;
}

static pgw_status end_loan(void *writer, pgw_error *error)
{
    return pgw_page_queue_end_loan(&((pgw_writer *)writer)->pages.queue, error);
}

pgw_status pgw_writer_begin(pgw_writer *self, pgw_build_options options, pgw_error *error)
{
    PGW_TRY(pgw_build_begin(&self->build, options, error));
    self->replay.dataset = self->build.dataset;
    self->replay.table = self->build.dataset->table;
    PGW_TRY(pgw_intake_begin(&self->intake, error));
    pgw_intake_begin_pass(&self->intake, (pgw_page_sink){take_page, end_loan, self});
    pgw_forecast_begin(&self->forecast, options.raw_only ? 0 : options.max_bin,
                       self->build.change.directory.in_memory);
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

    pgw_build *build = &(*writer)->build;
    PGW_TRY(pgw_joint_begin(&(*writer)->joint, engine, path, &given, &build->change, error));
    PGW_TRY(pgw_writer_begin(*writer, given, error));
    PGW_TRY(pgw_joint_mark_share(engine, &build->given_cuts, build->dataset->table, error));
    if (!build->change.replaces || given.force)
        return PGW_OK;
    return pgw_refuse_loss(engine, build->change.directory.path, error);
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
    pgw_intake_end_pass(&self->intake);
    pgw_precision_clear(&self->intake.precision);
    pgw_dataset_close(self->build.dataset);
    self->build.dataset = NULL;
    pgw_change_end(&self->build.change);
    if (self->edit.close)
        self->edit.close(self->edit.context);
    self->edit = (pgw_edit){0};
    return pgw_joint_end(&self->joint, self->build.engine, status, error);
}

void pgw_writer_explain(const pgw_writer *self, pgw_status status, pgw_error *error)
{
    if (status == PGW_ERR_BUDGET && self->build.dataset && !self->intake.has_read_source)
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
    if (!writer || pgw_is_inherited(writer->build.engine))
        return;

    pgw_error reason = {PGW_ERR_CANCELLED, "its writer was closed before it had finished"};
    pgw_status abandoned = pgw_writer_settle(writer, reason.status, &reason);

    (void)abandoned;
    pgw_build_clear(&writer->build);
    pgw_schema_release(writer->intake.narrow_schema);
    pgw_replay_clear(&writer->replay);
    pgw_free(writer);
}

pgw_status pgw_writer_check_idle(const pgw_writer *self, pgw_error *error)
{
    PGW_TRY(pgw_refuse_inherited(self->build.engine, error));
    if (!self->build.dataset)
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
    bool from_arrow = self->joint.from_arrow;

    if (found)
        self->replay.names_hash = pgw_hash_names(found, 0);
    PGW_TRY(pgw_joint_agree_on_names(&self->joint, &self->intake, self->build.options.reference,
                                     self->build.dataset, &found, error));
    if (self->intake.arrow && self->intake.builder.page.fields.has_rows)
        PGW_TRY(pgw_arrow_summarize(self->intake.arrow, error));
    if (found && from_arrow && pgw_rank_count(self->build.engine) > 1)
        PGW_TRY(pgw_share_conventions(found, self->joint.first_with_rows, error));
    if (found)
        PGW_TRY(pgw_settle_names(self->build.dataset, &self->build.options, self->build.appended_to,
                                 found, !from_arrow, &self->pages.recodings, error));
    return self->build.dataset->bins ? PGW_OK : pgw_build_take_cuts(&self->build, error);
}

pgw_status pgw_writer_end_source(pgw_writer *self, pgw_schema *found, pgw_error *error)
{
    pgw_dataset *dataset = self->build.dataset;
    const pgw_raw_page *page = &self->intake.builder.page;

    self->forecast.share_read = 1;
    self->forecast.expected_rows = pgw_intake_rows(&self->intake);
    PGW_TRY(pgw_require_room_to_build(self->build.engine, error));
    PGW_TRY(pgw_collect_entries(page, dataset->table, error));
    PGW_TRY(pgw_page_builder_end(&self->intake.builder, error));
    PGW_TRY(
        pgw_joint_agree_on_rows(&self->joint, &self->intake, &self->pages, dataset->table, error));
    if (page->shape.features == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has no features");
    if (self->intake.batches)
        PGW_TRY(pgw_batches_end(self->intake.batches, &dataset->feature_weights, error));
    PGW_TRY(pgw_writer_end_pages(self, error));
    if (self->joint.from_arrow)
        PGW_TRY(pgw_arrow_end(self->build.engine, page->fields.has_rows ? self->intake.arrow : NULL,
                              page->shape.features, error));
    if (self->intake.arrow)
        found = pgw_arrow_schema(self->intake.arrow);
    PGW_TRY(end_names(self, found, error));
    pgw_intake_end_pass(&self->intake);
    self->intake.has_read_source = true;
    pgw_dataset_describe(dataset);
    pgw_precision_end_sample(&self->intake.precision, dataset->schema);
    PGW_TRY(pgw_check_groups(dataset, page->fields.qids, error));
    return pgw_settle_origins(&self->build, &self->intake.precision,
                              self->pages.route == PGW_ROUTE_REPLAYED ? &self->replay : NULL,
                              error);
}

static pgw_status make_parts(pgw_writer *self, pgw_error *error)
{
    pgw_dataset *dataset = self->build.dataset;
    const pgw_build_options *options = &self->build.options;
    pgw_history *history = &dataset->table->history;

    if (!self->intake.has_read_source)
        PGW_TRY(pgw_writer_end_source(self, NULL, error));
    if (self->pages.route == PGW_ROUTE_REPLAYED || !dataset->bins)
        history->cut_rows = dataset->info.rows;
    if (self->pages.route == PGW_ROUTE_STORED && !options->raw_only) {
        pgw_feed feed = pgw_stored_feed(dataset, PGW_KIND_SPARSE);

        PGW_TRY(pgw_bin_feed(&self->build.change, dataset, &feed, options->max_bin,
                             self->pages.kind, error));
    }
    if (history->cut_rows && dataset->bins)
        pgw_warn_of_crowded_cuts(dataset->schema, &dataset->cuts);
    if (options->no_raw)
        pgw_dataset_put(dataset, PGW_PART_SPARSE, NULL, NULL);
    if (history->load_count == 0) {
        history->built_parts = pgw_build_parts(&self->build);
        PGW_TRY(pgw_history_add_load(self->build.engine, history,
                                     (pgw_load){.rows = dataset->info.rows}, error));
    }
    pgw_dataset_describe(dataset);
    return pgw_build_put_all(&self->build, error);
}

pgw_status pgw_writer_finish_build(pgw_writer *self, pgw_error *error)
{
    PGW_TRY(make_parts(self, error));

    /* No share is published before all are whole. */
    if (self->joint.is_under_way)
        PGW_TRY(pgw_allreduce(self->build.engine, NULL, 0, PGW_REDUCE_SUM, "publishing a cache",
                              error));
    PGW_TRY(pgw_change_publish(&self->build.change, error));

    const char *why = self->build.dataset->info.why_rebuilt;
    if (self->build.change.replaces)
        pgw_report(self->build.engine, PGW_LEVEL_INFO, "rebuilt the cache at %s: %s",
                   self->build.change.directory.path,
                   why ? why : "a build always reads its source anew");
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
        *dataset = pgw_dataset_retain(writer->build.dataset);
    status = stop(writer, status, error);
    if (status != PGW_OK)
        pgw_dataset_close(pgw_steal(dataset));
    return status;
}
