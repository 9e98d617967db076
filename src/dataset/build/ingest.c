/* Building a cache from files, or reusing one that is up to date. */
#include "dataset/build/review.h"
#include "dataset/build/settings.h"
#include "dataset/build/writer.h"
#include "dataset/table/pieces.h"

static pgw_status read_files(pgw_review *self, pgw_writer *writer, const char *const *inputs,
                             const pgw_file_options *reading, pgw_build_options options,
                             pgw_error *error)
{
    pgw_settings *settings = &writer->build.dataset->table->history.settings;
    const pgw_listing *schema = pgw_manifest_find(&writer->build.change.before, PGW_PART_SCHEMA, 0);

    /* An append or an amendment before the lock was taken would have listed the schema anew. */
    if (schema && self->old && !pgw_manifest_has(&self->manifest, schema))
        return pgw_changed_meanwhile(writer->build.change.directory.path, error);
    pgw_review_clear(self);
    if (writer->build.change.replaces && pgw_review_is_stale(self))
        PGW_TRY(pgw_copy_text(self->engine, (char **)&writer->build.dataset->info.why_rebuilt,
                              self->why.message, error));
    options.max_bin = writer->build.options.max_bin;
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
    PGW_TRY(pgw_writer_settle(writer, read_files(&review, writer, inputs, reading, *options, error),
                              error));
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
