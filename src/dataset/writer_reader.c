/* Files that the caller's own reader pushes. The history notes them as it does any others. */
#include "dataset/writer.h"

#include <pagewood/ranks.h>

typedef struct file_source {
    const pgw_file_options *options;
    pgw_shards *shards;
    size_t next;
} file_source;

static pgw_status push_file(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    file_source *self = context;
    const pgw_cutter *cutter = &writer->cutter;
    uint64_t rows_before = cutter->base_row + cutter->rows;

    *more = self->next < self->shards->count;
    if (!*more)
        return PGW_OK;

    const char *path = self->shards->paths[self->next];
    pgw_shard *file = &self->shards->files[self->next++];

    /* The hash comes first, so that a file which changes in between is never taken as up to date.
     */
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

    if (pgw_rank_count(self->engine) > 1)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "several ranks cannot share files of this format");
    PGW_TRY(pgw_shards_list(self->engine, inputs, source.shards, error));
    return pgw_writer_pull_unsettled(self, push_file, NULL, &source, error);
}
