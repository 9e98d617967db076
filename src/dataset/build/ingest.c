/*
 * Building a cache from files, through Pagewood's readers or the caller's own, or reusing one that
 * is up to date.
 */
#include "dataset/build/review.h"
#include "dataset/build/settings.h"
#include "dataset/build/writer.h"
#include "input/reader/input.h"

typedef struct file_source {
    const pgw_file_options *options;
    pgw_shards *shards;
    pgw_shard_run rest; /* of this rank's */
} file_source;

static pgw_status push_file(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    file_source *self = context;

    uint64_t rows_before = pgw_intake_rows(&writer->intake);

    *more = self->rest.begin < self->rest.end;
    if (!*more)
        return self->options->read(self->options->read_context, writer, NULL, self->options, error);

    const char *path = self->shards->paths[self->rest.begin];
    pgw_shard *file = &self->shards->files[self->rest.begin++];

    /* The hash comes first, so a file that changes in between is never taken as up to date. */
    if (!file->is_stream && (writer->change.lasting || writer->intake.appended_to))
        PGW_TRY(pgw_shard_hash(writer->engine, path, file, error));
    PGW_TRY(self->options->read(self->options->read_context, writer, path, self->options, error));
    file->rows = pgw_intake_rows(&writer->intake) - rows_before;
    return PGW_OK;
}

static pgw_status read_by_caller(pgw_writer *self, const char *const *inputs,
                                 const pgw_file_options *options, pgw_error *error)
{
    file_source source = {options, .shards = &self->table->history.shards};

    PGW_TRY(pgw_shards_list(self->engine, inputs, source.shards, error));
    PGW_TRY(pgw_shards_share(self->engine, source.shards, &source.rest, error));
    return pgw_writer_pull_unsettled(self, push_file, NULL, &source, error);
}

/* `*found` is the caller's to release, even after a failure. */
static pgw_status read_input(pgw_writer *self, pgw_input input, pgw_schema **found,
                             pgw_error *error)
{
    pgw_settings *settings = &self->table->history.settings;
    char *names[PGW_ROLES] = {0};

    input.role_columns = names;

    pgw_status status = pgw_input_read(self->engine, &input, found, error);

    if (status == PGW_OK)
        status = pgw_settings_name_columns(self->engine, settings, names, error);
    for (uint32_t i = 0; i < PGW_ROLES; i++)
        pgw_free(names[i]);
    return status;
}

static pgw_status read_files(pgw_writer *self, const char *const *inputs,
                             const pgw_file_options *options, pgw_error *error)
{
    const pgw_engine_options *limits = &self->engine->options;
    pgw_input input = {
        .paths = inputs,
        .options = options,
        .intent = pgw_intake_intent(&self->intake, options->labeled),
        .memory_bytes =
            MAX(3 * MIB, MIN(pgw_available(self->engine) / 5, 4 * MIB * limits->threads)),
        .push = pgw_intake_add_rows,
        .context = &self->intake,
        .places = &self->table->places,
        .shards = &self->table->history.shards,
        .share_read = &self->forecast.share_read,
    };
    PGW_AUTO(pgw_schema_release) pgw_schema *found = NULL;

    if (!inputs || !inputs[0])
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no inputs");
    if (options->read)
        return read_by_caller(self, inputs, options, error);
    PGW_TRY(read_input(self, input, &found, error));
    if (input.places->rows == 0 && pgw_rank_count(self->engine) == 1 && !inputs[1] &&
        strcmp(inputs[0], "-") != 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has no rows", inputs[0]);
    return pgw_writer_end_source(self, found, error);
}

pgw_status pgw_writer_read_files(pgw_writer *writer, const char *const *inputs,
                                 const pgw_file_options *reading, pgw_error *error)
{
    PGW_TRY(read_files(writer, inputs, reading, error));
    PGW_TRY(pgw_shards_check_unchanged(&writer->table->history.shards, error));
    return pgw_history_anchor(writer->engine, &writer->table->history, error);
}

static pgw_status read_reviewed(pgw_review *self, pgw_writer *writer, const char *const *inputs,
                                const pgw_file_options *reading, pgw_build_options options,
                                pgw_error *error)
{
    pgw_settings *settings = &writer->table->history.settings;
    const pgw_listing *schema = pgw_manifest_find(&writer->change.before, PGW_PART_SCHEMA, 0);
    char *why = NULL;

    /* An append or an amendment before the lock was taken would have listed the schema anew. */
    if (schema && self->old && !pgw_manifest_has(&self->manifest, schema))
        return pgw_changed_meanwhile(writer->change.directory.path, error);
    pgw_review_clear(self);
    if (writer->change.replaces && pgw_review_is_stale(self))
        PGW_TRY(pgw_copy_text(self->engine, &why, self->why.message, error));
    pgw_dataset_note_ingest(writer->dataset, false, why);
    options.max_bin = writer->options.max_bin;
    PGW_TRY(pgw_settings_of(self->engine, reading, &options, settings, error));

    uint64_t choices = pgw_settings_hash_reading(settings);

    PGW_TRY(pgw_ranks_compare(self->engine, &choices, sizeof choices,
                              "their options for reading files", error));
    return pgw_writer_read_files(writer, inputs, reading, error);
}

static pgw_status ingest(pgw_engine *engine, const char *const *inputs,
                         const pgw_file_options *reading, const char *path,
                         const pgw_build_options *options, pgw_dataset **dataset, pgw_error *error)
{
    PGW_CLEANUP(pgw_review_clear) pgw_review review = {.engine = engine};
    PGW_AUTO(pgw_writer_close) pgw_writer *writer = NULL;
    pgw_build_options reviewed = *options;

    PGW_TRY(pgw_review_cache(&review, inputs, reading, path, options, dataset, error));
    if (*dataset)
        return PGW_OK;
    reviewed.force = true; /* the writer cannot see that the inputs have the appended rows */
    PGW_TRY(pgw_writer_open(engine, path, &reviewed, &writer, error));
    PGW_TRY(pgw_writer_settle(
        writer, read_reviewed(&review, writer, inputs, reading, *options, error), error));
    return pgw_writer_finish(writer, dataset, error);
}

pgw_status pgw_ingest_sized(pgw_engine *engine, const char *const *inputs,
                            const pgw_file_options *file_options, size_t file_size,
                            const char *path, const pgw_build_options *options, size_t size,
                            pgw_dataset **dataset, pgw_error *error)
{
    pgw_file_options reading;
    pgw_build_options building;

    *dataset = NULL;
    pgw_ranks_begin(engine);

    pgw_status status = pgw_take_options(&reading, sizeof reading, file_options, file_size, error);

    if (status == PGW_OK)
        status = pgw_take_options(&building, sizeof building, options, size, error);
    if (status == PGW_OK)
        status = ingest(engine, inputs, &reading, path, &building, dataset, error);
    return pgw_dataset_settle(dataset, pgw_ranks_end(engine, status, "an ingest", error));
}
