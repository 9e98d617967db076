/* Building a cache from batches or from files, and publishing it. */
#include "dataset/writer.h"

#include "input/input.h"

#include <inttypes.h>
#include <math.h>

#define DEFAULT_MAX_BIN 256

static pgw_status settle_options(pgw_build_options *options, pgw_error *error)
{
    const pgw_info *reference = options->reference ? &options->reference->info : NULL;

    if (options->max_bin == 1 || options->max_bin > PGW_MAX_BIN_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "max_bin must be from 2 to %u", PGW_MAX_BIN_MAX);
    if (options->page_rows > PGW_PAGE_ROWS_MAX)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a page has at most %u rows", PGW_PAGE_ROWS_MAX);
    if (reference && !reference->cuts)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the reference has no cuts");
    if (reference && options->schema && options->schema != reference->schema)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "give a schema or a reference, not both");
    if (reference && options->max_bin && options->max_bin != reference->cuts->max_bin)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "max_bin is %u, but the reference's is %u",
                        options->max_bin, reference->cuts->max_bin);
    if (reference)
        options->schema = reference->schema;
    if (options->max_bin == 0)
        options->max_bin = DEFAULT_MAX_BIN;
    return PGW_OK;
}

static pgw_status start_dataset(pgw_writer *self, const char *path, pgw_error *error)
{
    PGW_TRY(pgw_dataset_create(self->engine, &self->dataset, error));

    pgw_dataset *dataset = self->dataset;

    dataset->info.label_min = INFINITY;
    dataset->info.label_max = -INFINITY;
    if (!path)
        return pgw_directory_open(self->engine, NULL, &dataset->directory, error);
    PGW_TRY(pgw_directory_lock(self->engine, path, &dataset->directory, error));
    pgw_directory_begin(&dataset->directory, pgw_manifest_generation(&dataset->directory) + 1);
    return PGW_OK;
}

pgw_status pgw_writer_open_sized(pgw_engine *engine, const char *path,
                                 const pgw_build_options *options, size_t size, pgw_writer **writer,
                                 pgw_error *error)
{
    pgw_build_options settled;
    pgw_status status;

    *writer = NULL;
    PGW_TRY(pgw_take_options(&settled, sizeof settled, options, size, error));
    PGW_TRY(settle_options(&settled, error));
    if (engine->options.memory_bytes < PGW_BUILD_BYTES_MIN)
        return pgw_budget_refuse_total(engine, PGW_BUILD_BYTES_MIN, "building a cache", error);
    PGW_TRY(pgw_alloc(engine, writer, 1, sizeof **writer, "a writer", error));
    (*writer)->engine = engine;
    (*writer)->options = settled;
    if (settled.schema)
        pgw_schema_retain(settled.schema);
    if (settled.reference)
        pgw_dataset_retain(settled.reference);
    status = start_dataset(*writer, path, error);
    if (status != PGW_OK) {
        pgw_writer_close(*writer);
        *writer = NULL;
    }
    return status;
}

void pgw_writer_close(pgw_writer *writer)
{
    if (!writer)
        return;
    pgw_writer_free_staging(writer);
    pgw_dataset_close(writer->dataset);
    pgw_dataset_close(writer->options.reference);
    pgw_schema_release((pgw_schema *)writer->options.schema);
    pgw_free(writer);
}

static pgw_status bad_batch(const pgw_writer *self, const char *cause, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 " %s", self->batches, cause);
}

/* The first rows decide which files the cache has. Later ones may only widen it. */
static pgw_status add_batch(void *context, const pgw_plain_batch *batch, pgw_error *error)
{
    pgw_writer *self = context;
    pgw_dataset *dataset = self->dataset;
    pgw_info *info = &dataset->info;

    if (batch->rows == 0)
        return PGW_OK;
    if (batch->features > PGW_FEATURES_MAX)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%u features are more than the limit of %u",
                        batch->features, PGW_FEATURES_MAX);
    if (batch->features == 0 && !batch->offsets)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has no features");
    if (!dataset->stores[PGW_KIND_SPARSE]) {
        info->has_labels = batch->labels != NULL;
        info->has_weights = batch->weights != NULL;
        PGW_TRY(pgw_dataset_add_store(dataset, PGW_KIND_SPARSE, true, error));
        PGW_TRY(pgw_dataset_add_store(dataset, PGW_KIND_METADATA, true, error));
    }
    if (info->has_labels != (batch->labels != NULL))
        return bad_batch(self,
                         batch->labels ? "has labels, and earlier ones had none"
                                       : "lacks the labels that earlier ones had",
                         error);
    if (info->has_weights != (batch->weights != NULL))
        return bad_batch(self,
                         batch->weights ? "has weights, and earlier ones had none"
                                        : "lacks the weights that earlier ones had",
                         error);
    info->features = MAX(info->features, batch->features);
    PGW_TRY(pgw_grow(self->engine, &dataset->entries, info->features, sizeof(uint64_t),
                     "counting each feature's values", error));
    return pgw_writer_add_rows(self, batch, error);
}

static pgw_status push(pgw_writer *self, const pgw_plain_batch *batch, pgw_error *error)
{
    const pgw_schema *given = self->options.schema;
    pgw_dataset *dataset = self->dataset;

    if (batch->rows == 0)
        return PGW_OK;
    if ((!batch->values || (batch->offsets && !batch->indices)) &&
        (!batch->offsets || batch->offsets[batch->rows] != batch->offsets[0]))
        return bad_batch(self, "lacks its values or indices", error);

    /* The data may add to a schema's categories, but not to a reference's. */
    if (!dataset->schema && self->options.reference)
        dataset->schema = pgw_schema_retain(given);
    else if (!dataset->schema && given)
        PGW_TRY(pgw_schema_copy(self->engine, given, &dataset->schema, error));
    else if (!dataset->schema)
        PGW_TRY(pgw_schema_create(self->engine, batch->features, &dataset->schema, error));

    if (dataset->schema->names.count && dataset->schema->names.count != dataset->schema->features)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the schema names only some of its features");
    if (batch->features != dataset->schema->features)
        return PGW_FAIL(error, PGW_ERR_INPUT, "batch %" PRIu64 " has %u features, not %u",
                        self->batches, batch->features, dataset->schema->features);
    return add_batch(self, batch, error);
}

static pgw_status spent(pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the writer has already failed or finished");
}

static void give_up(pgw_writer *self)
{
    pgw_dataset_close(self->dataset);
    self->dataset = NULL;
}

pgw_status pgw_writer_push_sized(pgw_writer *writer, const pgw_batch *batch, size_t size,
                                 pgw_error *error)
{
    if (!writer->dataset)
        return spent(error);

    pgw_batch given;

    PGW_TRY(pgw_take_options(&given, sizeof given, batch, size, error));

    pgw_plain_batch plain = {given.rows,
                             given.features,
                             given.values,
                             given.offsets,
                             given.indices,
                             .labels = given.labels,
                             .weights = given.weights};
    pgw_status status = push(writer, &plain, error);

    writer->batches++;
    if (status != PGW_OK)
        give_up(writer);
    return status;
}

static pgw_status flush_stores(pgw_dataset *dataset, bool durable, pgw_error *error)
{
    for (pgw_kind kind = 0; kind < PGW_STORED_KINDS; kind++)
        if (dataset->stores[kind])
            PGW_TRY(pgw_store_flush(dataset->stores[kind], durable, error));
    return PGW_OK;
}

static pgw_status finish(pgw_writer *self, pgw_error *error)
{
    pgw_dataset *dataset = self->dataset;
    bool lasting = *dataset->directory.path != '\0';

    PGW_TRY(pgw_writer_end_rows(self, error));
    if (dataset->info.rows == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has no rows");
    if (dataset->info.features == 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "the data has no features");
    PGW_TRY(flush_stores(dataset, false, error));
    pgw_dataset_describe(dataset);
    if (!self->options.raw_only)
        PGW_TRY(pgw_build_bins(dataset, self->options.max_bin, self->options.reference, error));
    PGW_TRY(flush_stores(dataset, lasting, error));
    pgw_dataset_describe(dataset);
    if (!lasting)
        return PGW_OK;
    PGW_TRY(pgw_manifest_write(dataset, error));
    return pgw_directory_publish(&dataset->directory, error);
}

pgw_status pgw_writer_finish(pgw_writer *writer, pgw_dataset **dataset, pgw_error *error)
{
    *dataset = NULL;
    if (!writer->dataset)
        return spent(error);

    pgw_status status = finish(writer, error);

    if (status == PGW_OK)
        *dataset = pgw_dataset_retain(writer->dataset);
    give_up(writer);
    return status;
}

static pgw_status read_files(pgw_writer *self, const char *const *inputs,
                             const pgw_file_options *options, pgw_error *error)
{
    const pgw_engine_options *limits = &self->engine->options;
    pgw_input input = {
        .paths = inputs,
        .options = options,
        .expected = self->options.schema,
        .labels_wanted = !self->options.raw_only,
        .memory_bytes =
            MAX(3 * MIB, MIN(pgw_available(self->engine) / 5, 4 * MIB * limits->threads)),
        .push = add_batch,
        .context = self,
    };
    pgw_schema *found;
    pgw_status status;

    if (!inputs || !inputs[0])
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no inputs");
    PGW_TRY(
        pgw_input_read(self->engine, &input, &found, &self->dataset->source_fingerprint, error));
    status = pgw_writer_end_rows(self, error);
    if (status == PGW_OK)
        status =
            pgw_settle_categories(self->dataset, found, input.expected, input.labels_wanted, error);
    pgw_schema_release(found);
    return status;
}

pgw_status pgw_ingest_sized(pgw_engine *engine, const char *const *inputs,
                            const pgw_file_options *file_options, size_t file_size,
                            const char *path, const pgw_build_options *options, size_t size,
                            pgw_dataset **dataset, pgw_error *error)
{
    pgw_file_options reading;
    pgw_writer *writer;
    pgw_status status;

    *dataset = NULL;
    PGW_TRY(pgw_take_options(&reading, sizeof reading, file_options, file_size, error));
    PGW_TRY(pgw_writer_open_sized(engine, path, options, size, &writer, error));
    status = read_files(writer, inputs, &reading, error);
    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, error);
    pgw_writer_close(writer);
    return status;
}
