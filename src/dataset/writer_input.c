/* The ways into a writer. Each turns its input into plain batches for the cutter. */
#include "dataset/writer.h"

#include "input/columns/binding.h"
#include "input/columns/union.h"
#include "input/input.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

void pgw_writer_end_pass(pgw_writer *self)
{
    pgw_batches_close(self->batches);
    pgw_arrow_close(self->arrow);
    pgw_cutter_clear(&self->cutter);
    pgw_device_free(self->engine, self->device_block);
    self->device_block = NULL;
    self->batches = NULL;
    self->arrow = NULL;
}

static pgw_status end_loan(void *writer, pgw_error *error)
{
    return pgw_held_end_loan(&((pgw_writer *)writer)->held, error);
}

void pgw_writer_begin_pass(pgw_writer *self,
                           pgw_status (*take_page)(void *, const pgw_cutter *, pgw_error *))
{
    pgw_writer_end_pass(self);
    self->pushes = self->precision.rows = 0;
    self->cutter = (pgw_cutter){.engine = self->engine,
                                .page_rows = self->options.page_rows,
                                .counts_entries = !self->source_ended,
                                .take_page = take_page,
                                .end_loan = end_loan,
                                .context = self};
}

/* The data may add names and categories to a schema, but not to a reference's. */
static pgw_status begin_schema(pgw_writer *self, const pgw_batch *batch, pgw_error *error)
{
    const pgw_schema *given = self->options.schema;
    pgw_schema **schema = &self->dataset->schema;

    if (batch->features == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 " has no features", self->pushes);
    if (self->options.reference)
        *schema = pgw_schema_retain(given);
    else if (given)
        PGW_TRY(pgw_schema_copy(self->engine, given, schema, error));
    else
        PGW_TRY(pgw_schema_create(self->engine, batch->features, schema, error));

    bool takes_names = batch->names && !self->options.reference && !self->appending &&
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
    return pgw_writer_take_cuts(self, error);
}

static pgw_status add_rows(void *writer, const pgw_plain_batch *batch, pgw_error *error)
{
    pgw_writer *self = writer;
    pgw_cutter *cutter = &self->cutter;
    const pgw_set_facts *labels = &cutter->facts[pgw_field_of(PGW_PART_LABEL)];

    if (self->options.needs_labels && !batch->labels && !batch->lower_bounds &&
        !batch->upper_bounds)
        return pgw_refuse_unlabeled("the data", error);
    PGW_TRY(pgw_cutter_add(cutter, batch, error));
    pgw_precision_advance(&self->precision, cutter->base_row + cutter->rows, labels->least,
                          labels->most);
    return PGW_OK;
}

static pgw_intent intent_of(pgw_writer *self, bool labeled)
{
    bool extends = self->appending || self->options.extends;
    bool labels_wanted = !self->options.raw_only || labeled || extends;

    return (pgw_intent){.expected = self->options.schema,
                        .labels_wanted = labels_wanted,
                        .has_all_classes = labels_wanted && !extends,
                        .needs_labels = self->options.needs_labels,
                        .extends = extends,
                        .entries = self->appending ? self->appending->old->table->entries : NULL,
                        .precision = &self->precision};
}

/* One batch or stream may be all of the data, so progress cannot wait for its end. */
static pgw_status add_chunk(void *writer, const pgw_plain_batch *chunk, pgw_error *error)
{
    pgw_writer *self = writer;
    pgw_cutter *cutter = &self->cutter;

    if (!self->source_ended)
        PGW_TRY(
            pgw_progress(self->engine, "reading rows", cutter->base_row + cutter->rows, 0, error));
    return add_rows(self, chunk, error);
}

static pgw_status both_ways(pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a writer takes batches or Arrow streams, not both");
}

static pgw_status push_batch(pgw_writer *self, const pgw_batch *batch, size_t size,
                             pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    pgw_batch given;

    PGW_TRY(pgw_take_options(&given, sizeof given, batch, size, error));
    if (self->arrow)
        return both_ways(error);
    if (!self->batches)
        PGW_TRY(pgw_batches_open(self->engine, &self->precision, add_chunk, self, &self->batches,
                                 error));
    if (self->appending)
        pgw_batches_number_groups(self->batches, self->appending->old->info.groups);
    if (!dataset->schema && given.rows > 0)
        PGW_TRY(begin_schema(self, &given, error));
    self->cutter.schema = dataset->schema;
    self->cutter.counts_categories =
        !self->source_ended && (self->amended || !(dataset->bins || self->options.reference));
    return pgw_batches_push(self->batches, &given,
                            self->narrow_schema ? self->narrow_schema : dataset->schema,
                            self->amended != NULL, error);
}

static pgw_status check_open(const pgw_writer *self, pgw_error *error)
{
    PGW_TRY(pgw_refuse_inherited(self->engine, error));
    if (!self->dataset || self->failure.status != PGW_OK)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the writer has already failed or finished");
    if (self->source_ended && !self->next)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the writer has already read a whole source");
    return PGW_OK;
}

/* Inside pgw_writer_pull, what has been made so far is still in use further up the stack. */
static pgw_status end_push(pgw_writer *self, pgw_status status, pgw_error *error)
{
    self->pushes++;
    if (status == PGW_OK)
        status = pgw_ranks_beat(self->engine, &self->failure);
    if (status == PGW_OK)
        return PGW_OK;
    self->failure.status = status;
    if (status == PGW_ERR_BUDGET)
        pgw_writer_explain_shortage(self, &self->failure);
    pgw_error_copy(error, &self->failure);
    return self->next ? status : pgw_writer_settle(self, status, error);
}

pgw_status pgw_writer_push_sized(pgw_writer *writer, const pgw_batch *batch, size_t size,
                                 pgw_error *error)
{
    PGW_TRY(check_open(writer, error));
    return end_push(writer, push_batch(writer, batch, size, &writer->failure), error);
}

static pgw_status begin_stream(pgw_writer *self, pgw_error *error)
{
    if (self->amended)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "an amendment takes batches, not Arrow streams");
    if (self->batches)
        return both_ways(error);
    if (self->arrow)
        return PGW_OK;
    /* A reference's codes are known, so a name can have its own as soon as it is met. */
    if (self->options.reference && !self->dataset->schema) {
        self->dataset->schema = pgw_schema_retain(self->options.schema);
        PGW_TRY(pgw_writer_take_cuts(self, error));
    }
    return pgw_arrow_open(self->engine, intent_of(self, false), add_chunk, self, &self->arrow,
                          error);
}

pgw_status pgw_writer_push_arrow_sized(pgw_writer *writer, struct ArrowArrayStream *stream,
                                       const pgw_arrow_options *options, size_t size,
                                       pgw_error *error)
{
    pgw_arrow_options given;
    pgw_status status = check_open(writer, error);

    if (status != PGW_OK) {
        pgw_arrow_discard(stream);
        return status;
    }
    status = pgw_take_options(&given, sizeof given, options, size, &writer->failure);
    if (status == PGW_OK)
        status = pgw_check_reserved(given.reserved, sizeof given.reserved, &writer->failure);
    if (status == PGW_OK)
        status = begin_stream(writer, &writer->failure);
    if (status == PGW_OK)
        status = pgw_arrow_push(writer->arrow, stream, &given, &writer->failure);
    else
        pgw_arrow_discard(stream);
    return end_push(writer, status, error);
}

static void describe_classes(pgw_page_set *labels)
{
    const pgw_recoding *classes = labels->recodings.list;

    labels->facts.least = INFINITY;
    labels->facts.most = -INFINITY;
    for (uint32_t i = 0; i < classes->count; i++) {
        labels->facts.least = fminf(labels->facts.least, classes->codes[i]);
        labels->facts.most = fmaxf(labels->facts.most, classes->codes[i]);
    }
}

/* Cuts from elsewhere gain no categories, so that a validation set still matches its reference. */
static bool adds_names(const pgw_writer *self)
{
    return self->appending ? self->appending->old->table->history.cut_rows > 0
                           : self->options.extends;
}

/* Files and Arrow streams give names, whose codes are known only now. */
static pgw_status settle_names(pgw_writer *self, pgw_schema *found, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    const pgw_schema *expected = self->options.schema;
    pgw_page_set *labels = dataset->sets[PGW_PART_LABEL];
    pgw_page_set *raw = dataset->sets[PGW_PART_SPARSE];
    bool extends = self->appending || self->options.extends;
    pgw_settling how = {.fills = expected && !self->options.reference && !extends &&
                                 pgw_leaves_categories_open(expected),
                        .strict_classes = !self->options.raw_only || self->appending,
                        .is_text = !self->from_arrow,
                        .keeps_zeros = extends && !self->from_arrow};
    pgw_recodings classes = {0};

    if (how.fills || extends)
        PGW_TRY(pgw_schema_copy(self->engine, expected, &dataset->schema, error));
    else if (!dataset->schema)
        dataset->schema = pgw_schema_retain(expected ? expected : found);
    if (self->options.extends) {
        PGW_TRY(pgw_schema_set_roles(dataset->schema, found->label, found->weight, error));
        PGW_TRY(pgw_schema_set_conventions(dataset->schema, found->conventions, error));
    }
    if (self->appending)
        PGW_TRY(pgw_conventions_fill_types(found, self->appending->old->table->entries,
                                           dataset->schema, error));
    if (adds_names(self))
        PGW_TRY(pgw_extend_categories(dataset->schema, found, how, error));
    how.expected = expected ? dataset->schema : NULL;

    pgw_status status = pgw_settle_categories(found, how, raw ? &raw->recodings : &self->recodings,
                                              labels ? &labels->recodings : &classes, error);

    pgw_recodings_clear(&classes);
    PGW_TRY(status);
    if (labels && labels->recodings.count)
        describe_classes(labels);
    return dataset->bins ? PGW_OK : pgw_writer_take_cuts(self, error);
}

/* `found` is NULL for batches, and where a rank has had no stream. */
static pgw_status end_names(pgw_writer *self, pgw_schema *found, pgw_error *error)
{
    if (found)
        self->names_hash = pgw_hash_names(pgw_schema_retain(found), 0);

    pgw_status status = pgw_writer_agree_on_names(self, &found, error);

    if (status == PGW_OK && self->arrow && self->cutter.has_rows)
        status = pgw_arrow_summarize(self->arrow, error);
    if (status == PGW_OK && self->from_arrow && found && pgw_rank_count(self->engine) > 1)
        status = pgw_share_conventions(found, self->first_with_rows, error);
    if (status == PGW_OK && found)
        status = settle_names(self, found, error);
    pgw_schema_release(found);
    return status;
}

pgw_status pgw_writer_end_source(pgw_writer *self, pgw_schema *found, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;

    self->share_read = 1;
    self->expected_rows = self->cutter.base_row + self->cutter.rows;
    PGW_TRY(pgw_require_room_to_build(self, error));
    PGW_TRY(pgw_writer_collect_entries(self, error));
    PGW_TRY(pgw_cutter_end(&self->cutter, error));
    PGW_TRY(pgw_writer_agree_on_rows(self, error));
    if (self->cutter.features == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has no features");
    if (self->batches)
        PGW_TRY(pgw_batches_end(self->batches, &dataset->feature_weights, error));
    PGW_TRY(pgw_writer_end_pages(self, error));
    if (self->from_arrow)
        PGW_TRY(pgw_arrow_end(self->engine, self->cutter.has_rows ? self->arrow : NULL,
                              self->cutter.features, error));
    if (self->arrow)
        found = pgw_arrow_schema(self->arrow);
    PGW_TRY(end_names(self, found, error));
    pgw_writer_end_pass(self);
    self->source_ended = true;
    pgw_dataset_describe(dataset);
    pgw_precision_end_sample(&self->precision, dataset->schema);
    PGW_TRY(pgw_check_groups(dataset, pgw_cutter_qids(&self->cutter), error));
    return pgw_writer_settle_origins(self, error);
}

/* A callback's failure is passed on as it is, and given words if it has none. */
static pgw_status pass_on(const pgw_writer *self, pgw_status status, pgw_error *said,
                          pgw_error *error)
{
    if (status == PGW_OK && self->failure.status != PGW_OK)
        return pgw_error_copy(error, &self->failure);
    if (status == PGW_OK)
        return PGW_OK;
    if (said->message[0] == '\0' && self->failure.status != PGW_OK)
        *said = self->failure;
    else if (said->message[0] == '\0')
        pgw_error_set(said, status, "the source failed at batch %" PRIu64, self->pushes);
    said->status = status;
    return pgw_error_copy(error, said);
}

pgw_status pgw_writer_drain(pgw_writer *self, pgw_error *error)
{
    PGW_TRACE_SCOPE(self->engine, "read the source", -1);
    pgw_error said = {0};

    if (self->source_ended)
        PGW_TRY(pass_on(self, self->reset(self->source, &said), &said, error));
    for (bool more = true; more;) {
        const pgw_cutter *cutter = &self->cutter;

        if (!self->source_ended)
            PGW_TRY(pgw_progress(self->engine, "reading rows", cutter->base_row + cutter->rows, 0,
                                 error));
        said.message[0] = '\0';
        PGW_TRY(pass_on(self, self->next(self->source, self, &more, &said), &said, error));
    }
    return PGW_OK;
}

static pgw_status pull(pgw_writer *self, pgw_error *error)
{
    const pgw_build_options *options = &self->options;

    /* A source that is replayed gives its remainders again. */
    self->precision.log.is_kept &= !(options->no_raw && self->reset);
    PGW_TRY(pgw_writer_drain(self, error));
    if (self->amended)
        return PGW_OK;
    PGW_TRY(pgw_writer_end_source(self, NULL, error));
    if (self->route != PGW_ROUTE_REPLAYED)
        return PGW_OK;

    pgw_feed feed = pgw_replayed_feed(self);

    return pgw_bin_feed(&self->change, self->dataset, &feed, options->max_bin, options->kind,
                        error);
}

pgw_status pgw_writer_pull_unsettled(pgw_writer *self, pgw_source_next *next,
                                     pgw_source_reset *reset, void *context, pgw_error *error)
{
    self->next = next;
    self->reset = reset;
    self->source = context;

    pgw_status status = pull(self, error);

    self->next = NULL;
    self->reset = NULL;
    return status;
}

pgw_status pgw_writer_pull(pgw_writer *writer, pgw_source_next *next, pgw_source_reset *reset,
                           void *context, pgw_error *error)
{
    PGW_TRY(pgw_writer_check_idle(writer, error));
    if (!next || writer->pushes > 0 || writer->source_ended)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a source needs `next`, and a writer that is new");
    return pgw_writer_settle(writer, pgw_writer_pull_unsettled(writer, next, reset, context, error),
                             error);
}

/* `*found` is the caller's to release, even after a failure. */
static pgw_status read_input(pgw_writer *self, pgw_input input, pgw_schema **found,
                             pgw_error *error)
{
    pgw_settings *settings = &self->dataset->table->history.settings;
    char *names[PGW_ROLES] = {0};

    input.role_columns = names;

    pgw_status status = pgw_input_read(self->engine, &input, found, error);

    if (status == PGW_OK)
        status = pgw_settings_name_columns(self->engine, settings, names, error);
    for (uint32_t i = 0; i < PGW_ROLES; i++)
        pgw_free(names[i]);
    return status;
}

pgw_status pgw_writer_read_files(pgw_writer *self, const char *const *inputs,
                                 const pgw_file_options *options, pgw_error *error)
{
    const pgw_engine_options *limits = &self->engine->options;
    pgw_input input = {
        .paths = inputs,
        .options = options,
        .intent = intent_of(self, options->labeled),
        .memory_bytes =
            MAX(3 * MIB, MIN(pgw_available(self->engine) / 5, 4 * MIB * limits->threads)),
        .push = add_rows,
        .context = self,
        .places = &self->dataset->table->places,
        .shards = &self->dataset->table->history.shards,
        .share_read = &self->share_read,
    };
    pgw_schema *found;

    if (!inputs || !inputs[0])
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no inputs");
    if (options->read)
        return pgw_writer_read_by_caller(self, inputs, options, error);

    pgw_status status = read_input(self, input, &found, error);

    if (status == PGW_OK && input.places->rows == 0 && pgw_rank_count(self->engine) == 1 &&
        !inputs[1] && strcmp(inputs[0], "-") != 0)
        status = PGW_FAIL(error, PGW_ERR_INPUT, "%s has no rows", inputs[0]);
    if (status == PGW_OK)
        status = pgw_writer_end_source(self, found, error);
    pgw_schema_release(found);
    return status;
}
