/* Files as a writer's source, through Pagewood's readers or the caller's own. */
#include "dataset/build/settings.h"
#include "dataset/build/writer.h"
#include "dataset/table/pieces.h"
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
    if (!file->is_stream && (writer->build.change.lasting || writer->build.appended_to))
        PGW_TRY(pgw_shard_hash(writer->build.engine, path, file, error));
    PGW_TRY(self->options->read(self->options->read_context, writer, path, self->options, error));
    file->rows = pgw_intake_rows(&writer->intake) - rows_before;
    return PGW_OK;
}

static pgw_status read_by_caller(pgw_writer *self, const char *const *inputs,
                                 const pgw_file_options *options, pgw_error *error)
{
    file_source source = {options, .shards = &self->build.dataset->table->history.shards};

    PGW_TRY(pgw_shards_list(self->build.engine, inputs, source.shards, error));
    PGW_TRY(pgw_shards_share(self->build.engine, source.shards, &source.rest, error));
    return pgw_writer_pull_unsettled(self, push_file, NULL, &source, error);
}

/* `*found` is the caller's to release, even after a failure. */
static pgw_status read_input(pgw_writer *self, pgw_input input, pgw_schema **found,
                             pgw_error *error)
{
    pgw_settings *settings = &self->build.dataset->table->history.settings;
    char *names[PGW_ROLES] = {0};

    input.role_columns = names;

    pgw_status status = pgw_input_read(self->build.engine, &input, found, error);

    if (status == PGW_OK)
        status = pgw_settings_name_columns(self->build.engine, settings, names, error);
    for (uint32_t i = 0; i < PGW_ROLES; i++)
        pgw_free(names[i]);
    return status;
}

static pgw_status read_files(pgw_writer *self, const char *const *inputs,
                             const pgw_file_options *options, pgw_error *error)
{
    const pgw_engine_options *limits = &self->build.engine->options;
    pgw_input input = {
        .paths = inputs,
        .options = options,
        .intent = pgw_intake_intent(&self->intake, options->labeled),
        .memory_bytes =
            MAX(3 * MIB, MIN(pgw_available(self->build.engine) / 5, 4 * MIB * limits->threads)),
        .push = pgw_intake_add_rows,
        .context = &self->intake,
        .places = &self->build.dataset->table->places,
        .shards = &self->build.dataset->table->history.shards,
        .share_read = &self->forecast.share_read,
    };
    PGW_AUTO(pgw_schema_release) pgw_schema *found = NULL;

    if (!inputs || !inputs[0])
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are no inputs");
    if (options->read)
        return read_by_caller(self, inputs, options, error);
    PGW_TRY(read_input(self, input, &found, error));
    if (input.places->rows == 0 && pgw_rank_count(self->build.engine) == 1 && !inputs[1] &&
        strcmp(inputs[0], "-") != 0)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s has no rows", inputs[0]);
    return pgw_writer_end_source(self, found, error);
}

pgw_status pgw_writer_read_files(pgw_writer *writer, const char *const *inputs,
                                 const pgw_file_options *reading, pgw_error *error)
{
    PGW_TRY(read_files(writer, inputs, reading, error));
    PGW_TRY(pgw_shards_check_unchanged(&writer->build.dataset->table->history.shards, error));
    return pgw_history_anchor(writer->build.engine, &writer->build.dataset->table->history, error);
}
