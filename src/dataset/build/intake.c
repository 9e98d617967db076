#include "dataset/build/intake.h"

#include "dataset/table/pieces.h"
#include "input/columns/binding.h"

#include <inttypes.h>

pgw_status pgw_intake_begin(pgw_intake *self, pgw_error *error)
{
    const pgw_build *build = self->build;
    const pgw_build_options *options = &build->options;
    bool makes_cuts = !options->reference && !build->given_cuts.offsets && !options->raw_only;
    pgw_precision *precision = &self->precision;

    self->has_read_source = false;
    pgw_precision_clear(precision);
    precision->max_bin = makes_cuts           ? options->max_bin
                         : build->appended_to ? build->appended_to->cuts.max_bin
                                              : 0;
    precision->log.cache = build->change.directory.in_memory ? NULL : build->change.directory.path;
    precision->samples = makes_cuts;
    precision->watches_labels = !options->raw_only && !options->reference;
    return pgw_conventions_load(build->engine, options->schema, true, &precision->conventions,
                                error);
}

void pgw_intake_end_pass(pgw_intake *self)
{
    pgw_batches_close(self->batches);
    pgw_arrow_close(self->arrow);
    pgw_page_builder_clear(&self->builder);
    self->batches = NULL;
    self->arrow = NULL;
}

void pgw_intake_begin_pass(pgw_intake *self, pgw_page_sink sink)
{
    pgw_intake_end_pass(self);
    self->pushes = self->precision.rows = 0;
    self->builder = pgw_page_builder_of(self->engine, self->build->options.page_rows, sink);
    self->builder.counts_entries = !self->has_read_source;
}

pgw_status pgw_intake_progress(const pgw_intake *self, pgw_error *error)
{
    if (self->has_read_source)
        return PGW_OK;
    return pgw_progress(self->engine, "reading rows", pgw_intake_rows(self), 0, error);
}

/* The data may add names and categories to a schema, but not to a reference's. */
static pgw_status begin_schema(pgw_intake *self, const pgw_batch *batch, pgw_error *error)
{
    const pgw_schema *given = self->build->options.schema;
    pgw_schema **schema = &self->build->dataset->schema;

    if (batch->features == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 " has no features", self->pushes);
    if (self->build->options.reference)
        *schema = pgw_schema_retain(given);
    else if (given)
        PGW_TRY(pgw_schema_copy(self->engine, given, schema, error));
    else
        PGW_TRY(pgw_schema_create(self->engine, batch->features, schema, error));

    bool takes_names = batch->names && !self->build->options.reference &&
                       !self->build->appended_to && (*schema)->names.count == 0 &&
                       batch->features == (*schema)->features;

    for (uint32_t feature = 0; takes_names && feature < batch->features; feature++) {
        if (!batch->names[feature])
            return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 " has no name for feature %u",
                            self->pushes, feature);
        if (pgw_schema_find(*schema, batch->names[feature]) != PGW_NONE)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "batch %" PRIu64 " has two features named \"%.200s\"", self->pushes,
                            batch->names[feature]);
        PGW_TRY(pgw_schema_add_name(*schema, batch->names[feature], error));
    }
    PGW_TRY(pgw_check_schema(*schema, error));
    return pgw_build_take_cuts(self->build, error);
}

pgw_status pgw_intake_add_rows(void *intake, const pgw_plain_batch *batch, pgw_error *error)
{
    pgw_intake *self = intake;

    if (self->build->options.needs_labels && !batch->labels && !batch->lower_bounds &&
        !batch->upper_bounds)
        return pgw_refuse_unlabeled("the data", error);
    PGW_TRY(pgw_page_builder_add(&self->builder, batch, error));
    return pgw_precision_advance(&self->precision, batch, pgw_intake_rows(self), error);
}

pgw_intent pgw_intake_intent(pgw_intake *self, bool labeled)
{
    bool extends = pgw_build_extends(self->build);
    bool labels_wanted = !self->build->options.raw_only || labeled || extends;

    return (pgw_intent){
        .expected = self->build->options.schema,
        .labels_wanted = labels_wanted,
        .has_all_classes = labels_wanted && !extends,
        .needs_labels = self->build->options.needs_labels,
        .extends = extends,
        .entries = self->build->appended_to ? self->build->appended_to->table->entries : NULL,
        .precision = &self->precision};
}

/* One batch or stream may be all of the data, so progress cannot wait for its end. */
static pgw_status add_chunk(void *intake, const pgw_plain_batch *chunk, pgw_error *error)
{
    PGW_TRY(pgw_intake_progress(intake, error));
    return pgw_intake_add_rows(intake, chunk, error);
}

static pgw_status both_ways(pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a writer takes batches or Arrow streams, not both");
}

pgw_status pgw_intake_push(pgw_intake *self, const pgw_batch *batch, size_t size, pgw_error *error)
{
    pgw_dataset *dataset = self->build->dataset;
    pgw_batch given;

    PGW_TRY(pgw_take_options(&given, sizeof given, batch, size, error));
    if (self->arrow)
        return both_ways(error);
    if (!self->batches)
        PGW_TRY(pgw_batches_open(self->engine, &self->precision, add_chunk, self, &self->batches,
                                 error));
    if (self->build->appended_to)
        pgw_batches_number_groups(self->batches, self->build->appended_to->info.groups);
    if (!dataset->schema && given.rows > 0)
        PGW_TRY(begin_schema(self, &given, error));
    self->builder.schema = dataset->schema;
    self->builder.counts_categories =
        !self->has_read_source &&
        (self->amends || !(dataset->bins || self->build->options.reference));
    return pgw_batches_push(self->batches, &given,
                            self->narrow_schema ? self->narrow_schema : dataset->schema,
                            self->amends, error);
}

static pgw_status begin_stream(pgw_intake *self, pgw_error *error)
{
    if (self->amends)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "an amendment takes batches, not Arrow streams");
    if (self->batches)
        return both_ways(error);
    if (self->arrow)
        return PGW_OK;
    /* A reference's codes are known, so a name can have its own as soon as it is met. */
    if (self->build->options.reference && !self->build->dataset->schema) {
        self->build->dataset->schema = pgw_schema_retain(self->build->options.schema);
        PGW_TRY(pgw_build_take_cuts(self->build, error));
    }
    return pgw_arrow_open(self->engine, pgw_intake_intent(self, false), add_chunk, self,
                          &self->arrow, error);
}

pgw_status pgw_intake_push_arrow(pgw_intake *self, struct ArrowArrayStream *stream,
                                 const pgw_arrow_options *options, size_t size, pgw_error *error)
{
    pgw_arrow_options given;
    pgw_status status = pgw_take_options(&given, sizeof given, options, size, error);

    if (status == PGW_OK)
        status = pgw_check_reserved(given.reserved, sizeof given.reserved, error);
    if (status == PGW_OK)
        status = begin_stream(self, error);
    if (status == PGW_OK)
        return pgw_arrow_push(self->arrow, stream, &given, error);
    pgw_arrow_discard(stream);
    return status;
}
