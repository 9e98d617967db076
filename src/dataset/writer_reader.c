/* Files that the caller's own reader pushes. The history notes them as it does any others. */
#include "dataset/writer.h"

typedef struct file_source {
    const pgw_file_options *options;
    pgw_shards *shards;
    pgw_shard_run rest; /* of this rank's */
} file_source;

static pgw_status push_file(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    file_source *self = context;
    const pgw_cutter *cutter = &writer->cutter;
    uint64_t rows_before = cutter->base_row + cutter->rows;

    *more = self->rest.begin < self->rest.end;
    if (!*more)
        return self->options->read(self->options->read_context, writer, NULL, self->options, error);

    const char *path = self->shards->paths[self->rest.begin];
    pgw_shard *file = &self->shards->files[self->rest.begin++];

    /* The hash comes first, so a file that changes in between is never taken as up to date. */
    if (!file->is_stream && (writer->change.lasting || writer->appending))
        PGW_TRY(pgw_shard_hash(writer->engine, path, file, error));
    PGW_TRY(self->options->read(self->options->read_context, writer, path, self->options, error));
    file->rows = cutter->base_row + cutter->rows - rows_before;
    return PGW_OK;
}

pgw_status pgw_writer_read_by_caller(pgw_writer *self, const char *const *inputs,
                                     const pgw_file_options *options, pgw_error *error)
{
    file_source source = {options, .shards = &self->dataset->table->history.shards};

    PGW_TRY(pgw_shards_list(self->engine, inputs, source.shards, error));
    PGW_TRY(pgw_shards_share(self->engine, source.shards, &source.rest, error));
    return pgw_writer_pull_unsettled(self, push_file, NULL, &source, error);
}
