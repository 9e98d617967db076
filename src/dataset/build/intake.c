#include "dataset/build/intake.h"

#include "dataset/binning/cuts.h"
#include "input/columns/binding.h"

#include <inttypes.h>

pgw_status pgw_check_schema(const pgw_schema *schema, pgw_error *error)
{
    if (schema->names.count && schema->names.count != schema->features)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the schema names only some of its features");
    return PGW_OK;
}

pgw_status pgw_intake_begin(pgw_intake *self, const pgw_directory *directory, pgw_error *error)
{
    const pgw_build_options *options = self->options;
    bool makes_cuts = !options->reference && !options->cuts && !options->raw_only;
    pgw_precision *precision = &self->precision;

    pgw_intake_clear(self);
    self->has_read_source = false;
    if (options->cuts)
        PGW_TRY(pgw_copy_cuts(self->engine, options->cuts, &self->given_cuts, error));
    precision->max_bin = makes_cuts          ? options->max_bin
                         : self->appended_to ? pgw_max_bin_of(self->appended_to)
                                             : 0;
    precision->log.cache = directory->in_memory ? NULL : directory->path;
    precision->samples = makes_cuts;
    precision->watches_labels = !options->raw_only && !options->reference;
    return pgw_conventions_load(self->engine, options->schema, true, &precision->conventions,
                                error);
}

void pgw_intake_clear(pgw_intake *self)
{
    pgw_intake_end_pass(self);
    pgw_precision_clear(&self->precision);
    pgw_schema_release(pgw_steal(&self->schema));
    pgw_schema_release(pgw_steal(&self->narrow_schema));
    pgw_free(pgw_steal(&self->given_cuts.offsets));
    pgw_free(pgw_steal(&self->given_cuts.values));
    pgw_bins_release(pgw_steal(&self->bins));
    pgw_free(pgw_steal(&self->feature_weights));
}

pgw_status pgw_intake_own_schema(pgw_intake *self, pgw_error *error)
{
    PGW_AUTO(pgw_schema_release) pgw_schema *shared = pgw_steal(&self->schema);

    return pgw_schema_copy(self->engine, shared, &self->schema, error);
}

pgw_status pgw_intake_take_cuts(pgw_intake *self, pgw_error *error)
{
    const pgw_dataset *reference = self->options->reference;

    if (reference && !self->options->raw_only && !self->bins)
        return pgw_borrow_cuts(self->engine, self->schema, pgw_dataset_bins(reference), &self->bins,
                               error);
    if (!self->given_cuts.offsets)
        return PGW_OK;
    if (self->schema->references > 1)
        PGW_TRY(pgw_intake_own_schema(self, error));
    return pgw_adopt_cuts(self->engine, self->schema, &self->given_cuts, &self->bins, error);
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
    self->builder = pgw_page_builder_of(self->engine, self->options->page_rows, sink);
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
    const pgw_schema *given = self->options->schema;
    pgw_schema **schema = &self->schema;

    if (batch->features == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 " has no features", self->pushes);
    if (self->options->reference)
        *schema = pgw_schema_retain(given);
    else if (given)
        PGW_TRY(pgw_schema_copy(self->engine, given, schema, error));
    else
        PGW_TRY(pgw_schema_create(self->engine, batch->features, schema, error));

    bool takes_names = batch->names && !self->options->reference && !self->appended_to &&
                       (*schema)->names.count == 0 && batch->features == (*schema)->features;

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
    return pgw_intake_take_cuts(self, error);
}

pgw_status pgw_intake_add_rows(void *intake, const pgw_plain_batch *batch, pgw_error *error)
{
    pgw_intake *self = intake;

    if (self->options->needs_labels && !batch->labels && !batch->lower_bounds &&
        !batch->upper_bounds)
        return pgw_refuse_unlabeled("the data", error);
    PGW_TRY(pgw_page_builder_add(&self->builder, batch, error));
    return pgw_precision_advance(&self->precision, batch, pgw_intake_rows(self), error);
}

pgw_intent pgw_intake_intent(pgw_intake *self, bool labeled)
{
    bool extends = pgw_intake_extends(self);
    bool labels_wanted = !self->options->raw_only || labeled || extends;

    return (pgw_intent){.expected = self->options->schema,
                        .labels_wanted = labels_wanted,
                        .has_all_classes = labels_wanted && !extends,
                        .needs_labels = self->options->needs_labels,
                        .extends = extends,
                        .entries = self->appended_to ? pgw_dataset_table(self->appended_to)->entries
                                                     : NULL,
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
    pgw_batch given;

    PGW_TRY(pgw_take_options(&given, sizeof given, batch, size, error));
    if (self->arrow)
        return both_ways(error);
    if (!self->batches)
        PGW_TRY(pgw_batches_open(self->engine, &self->precision, add_chunk, self, &self->batches,
                                 error));
    if (self->appended_to)
        pgw_batches_number_groups(self->batches, pgw_dataset_info(self->appended_to)->groups);
    if (!self->schema && given.rows > 0)
        PGW_TRY(begin_schema(self, &given, error));
    self->builder.schema = self->schema;
    self->builder.counts_categories =
        !self->has_read_source && (self->amends || !(self->bins || self->options->reference));
    return pgw_batches_push(self->batches, &given,
                            self->narrow_schema ? self->narrow_schema : self->schema, self->amends,
                            error);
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
    if (self->options->reference && !self->schema) {
        self->schema = pgw_schema_retain(self->options->schema);
        PGW_TRY(pgw_intake_take_cuts(self, error));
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
