/* Files: building a cache from them, reusing one that is up to date, and appending them to one. */
#include "dataset/append.h"
#include "dataset/share.h"
#include "dataset/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* What is known of the cache that is in the way of a build. */
typedef struct review {
    pgw_engine *engine;
    pgw_settings settings; /* of the build */
    pgw_shards inputs;
    pgw_manifest manifest;
    pgw_dataset *old; /* has only the table; NULL unless that could be read */
    pgw_error why;    /* only the message: why it is rebuilt */
} review;

#define EXPLAIN(self, ...) pgw_error_set(&(self)->why, PGW_OK, __VA_ARGS__)

static void clear(review *self)
{
    pgw_settings_clear(&self->settings);
    pgw_shards_clear(&self->inputs);
    pgw_dataset_close(self->old);
    self->old = NULL;
}

static bool is_stale(const review *self)
{
    return *self->why.message;
}

/*
 * Damage is a reason to rebuild. A failure of the host says nothing of what would be lost, and a
 * newer release's cache may have appended rows.
 */
static pgw_status note_unreadable(review *self, const pgw_error *cause, pgw_error *error)
{
    if (cause->status == PGW_ERR_VERSION)
        return PGW_FAIL(error, PGW_ERR_VERSION, "%s. --force replaces it", cause->message);
    if (cause->status != PGW_ERR_DAMAGED && cause->status != PGW_ERR_FOREIGN)
        return pgw_error_copy(error, cause);
    EXPLAIN(self, "the old one could not be read");
    return PGW_OK;
}

static pgw_status read_table(review *self, const char *path, pgw_error *error)
{
    PGW_TRY(pgw_dataset_create(self->engine, &self->old, error));

    pgw_directory *directory = &self->old->table->directory;

    if (!realpath(path, directory->path))
        return PGW_FAIL_ERRNO(error, errno, "cannot open %s", path);
    PGW_TRY(pgw_manifest_read(directory, &self->manifest, error));
    PGW_TRY(
        pgw_index_read(self->old, pgw_manifest_find(&self->manifest, PGW_PART_TABLE, 0), error));
    for (const pgw_listing *at = self->manifest.listings;
         at < self->manifest.listings + self->manifest.count; at++)
        self->old->listings[at->part] = *at;
    pgw_dataset_describe_listings(self->old);
    return PGW_OK;
}

static bool is_same_path(const char *path, const char *other)
{
    return strcmp(pgw_path_absolute(path).text, pgw_path_absolute(other).text) == 0;
}

static bool has_path(const pgw_shards *shards, const char *path)
{
    for (size_t i = 0; i < shards->count; i++)
        if (is_same_path(shards->paths[i], path))
            return true;
    return false;
}

/* Says how the inputs differ from the old ones, as they first do at position `at`. */
static void explain_inputs(review *self, const pgw_shards *old, size_t at)
{
    const char *now = at < self->inputs.count ? self->inputs.paths[at] : NULL;
    const char *before = at < old->count ? old->paths[at] : NULL;

    if (now && self->inputs.files[at].is_stream)
        EXPLAIN(self, "%s can be read only once, and so not compared",
                strcmp(now, "-") == 0 ? "standard input" : now);
    else if (before && old->files[at].is_stream)
        EXPLAIN(self, "the old one was read from a pipe or standard input");
    else if (now && before && is_same_path(now, before))
        EXPLAIN(self, "%s has changed", now);
    else if (now && !has_path(old, now))
        EXPLAIN(self, "%s is a new input", now);
    else if (before && !has_path(&self->inputs, before))
        EXPLAIN(self, "%s is no longer an input", pgw_path_shown(before));
    else
        EXPLAIN(self, "the inputs come in another order, or another number of times");
}

/* Files count by their contents, so they may be moved, copied or touched. A rank sees to its own.
 */
static pgw_status compare_inputs(review *self, pgw_error *error)
{
    const pgw_shards *old = &self->old->table->history.shards;
    bool as_many = old->count == self->inputs.count;
    pgw_shard_run own =
        pgw_shards_deal(&self->inputs, pgw_rank(self->engine), pgw_rank_count(self->engine));
    size_t at = 0;

    for (bool same = true; at < MIN(old->count, self->inputs.count); at++) {
        if (as_many && at >= own.begin && at < own.end)
            PGW_TRY(
                pgw_shard_is_same(self->engine, &self->inputs, at, &old->files[at], &same, error));
        else if (!as_many)
            same = is_same_path(old->paths[at], self->inputs.paths[at]);
        if (!same)
            break;
    }
    if (!as_many || at < old->count)
        explain_inputs(self, old, at);
    return PGW_OK;
}

/* What can be made again on request, and other cuts than the first, change no answer. */
static void compare_parts(review *self)
{
    const pgw_history *history = &self->old->table->history;
    uint64_t generation = self->old->listings[PGW_PART_TABLE].generation;

    for (pgw_part part = 0; part < PGW_PARTS && !is_stale(self); part++) {
        const pgw_listing *listing = pgw_manifest_find(&self->manifest, part, 0);
        bool built = history->built_parts >> part & 1;

        if (pgw_part_follows_cuts(part) && part != PGW_PART_CUTS)
            continue;
        if (built && !listing)
            EXPLAIN(self, "its \"%s\" has been dropped", pgw_part_names[part]);
        else if (listing && listing->generation != generation)
            EXPLAIN(self, "its \"%s\" has been changed since it was built", pgw_part_names[part]);
    }
}

/* Counts the appended rows that are in none of the inputs, and names a file that they came from. */
static pgw_status find_lost_rows(review *self, uint64_t *rows, const char **file, pgw_error *error)
{
    const pgw_history *history = &self->old->table->history;

    *rows = pgw_appended_rows(history);
    for (size_t old = history->loads[0].shards; old < history->shards.count; old++) {
        const pgw_shard *shard = &history->shards.files[old];
        bool found = shard->rows == 0;

        for (size_t at = 0; at < self->inputs.count && !found; at++)
            if (self->inputs.files[at].size == shard->size &&
                !pgw_partitions_differ(NULL, history->shards.paths[old], self->inputs.paths[at]))
                PGW_TRY(pgw_shard_is_same(self->engine, &self->inputs, at, shard, &found, error));
        if (found)
            *rows -= MIN(*rows, shard->rows);
        else if (!*file)
            *file = pgw_path_shown(history->shards.paths[old]);
    }
    return PGW_OK;
}

/* Only `force` replaces what the cache has and the inputs, if there are any, do not. */
static pgw_status refuse_loss(review *self, pgw_error *error)
{
    const char *file = NULL;
    uint64_t rows;

    if (self->old->info.amended)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "rebuilding %s would lose the fields or names that it has been amended "
                        "with: use it as it is, or --force to replace it",
                        self->old->table->directory.path);
    PGW_TRY(find_lost_rows(self, &rows, &file, error));
    if (rows == 0)
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "rebuilding %s would lose %" PRIu64 " appended rows%s%s: use --append to add "
                    "to it, or --force to replace it",
                    self->old->table->directory.path, rows, file ? ", such as those of " : "",
                    file ? file : "");
}

pgw_status pgw_writer_refuse_loss(pgw_writer *writer, pgw_error *error)
{
    if (!writer->change.replaces || writer->options.force)
        return PGW_OK;

    review self = {.engine = writer->engine};
    pgw_error cause;
    pgw_status status = read_table(&self, writer->change.directory.path, &cause) == PGW_OK
                            ? refuse_loss(&self, error)
                            : note_unreadable(&self, &cause, error);

    clear(&self);
    return status;
}

static pgw_status judge(review *self, const char *const *inputs, pgw_error *error)
{
    const pgw_history *history = &self->old->table->history;
    const pgw_rank_share *share = &self->old->table->share;

    PGW_TRY(pgw_shards_list(self->engine, inputs, &self->inputs, error));
    PGW_TRY(refuse_loss(self, error));
    if (history->load_count > 1)
        EXPLAIN(self, "rows have been appended to it, which the inputs have too");
    else if (history->shards.count == 0)
        EXPLAIN(self, "the old one was not built from files");
    else if (MAX(share->ranks, 1) != pgw_rank_count(self->engine) ||
             share->rank != pgw_rank(self->engine))
        EXPLAIN(self, "the old one was the share of rank %u among %u", share->rank,
                MAX(share->ranks, 1));
    else if (history->alteration)
        EXPLAIN(self, "it has been cut afresh since it was built");
    else if (!pgw_settings_differ(&history->settings, &self->settings, &self->why))
        compare_parts(self);
    return is_stale(self) ? PGW_OK : compare_inputs(self, error);
}

static pgw_status changed_meanwhile(const char *path, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_LOCKED, "%s has changed while it was checked: try again", path);
}

static pgw_status reuse(review *self, const char *path, const pgw_build_options *options,
                        pgw_dataset **dataset, pgw_error *error)
{
    bool on_device = self->engine->options.device == PGW_DEVICE_CUDA;
    pgw_kind kind = options->kind ? options->kind : on_device ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;

    PGW_TRY(pgw_share_open(self->engine, path, dataset, error));
    if (!pgw_manifest_is_as_seen(&self->manifest, *dataset))
        return changed_meanwhile(path, error);
    pgw_change_tidy(*dataset, &self->manifest);
    return options->raw_only ? PGW_OK : pgw_dataset_prepare(*dataset, kind, NULL, error);
}

/* Gives the cache at `path` if it is up to date. That takes no lock, so it may be read-only. */
static pgw_status try_reuse(review *self, const char *const *inputs,
                            const pgw_file_options *reading, const char *path,
                            pgw_build_options options, pgw_dataset **dataset, pgw_error *error)
{
    pgw_error cause;
    pgw_path own;

    PGW_TRY(pgw_refuse_inherited(self->engine, error));
    if (!pgw_share_exists(self->engine, path, &own))
        return PGW_OK;
    PGW_TRY(pgw_check_build_options(path, &options, error));
    PGW_TRY(pgw_settings_of(self->engine, reading, &options, &self->settings, error));
    if (read_table(self, own.text, &cause) != PGW_OK)
        return note_unreadable(self, &cause, error);
    PGW_TRY(judge(self, inputs, error));
    if (is_stale(self) ||
        pgw_dataset_settle(dataset, reuse(self, path, &options, dataset, &cause)) == PGW_OK)
        return PGW_OK;
    return note_unreadable(self, &cause, error);
}

/* All ranks reuse their shares, or all build, for the reason of the first that must. */
static pgw_status agree_on_reuse(review *self, pgw_dataset **dataset, pgw_error *error)
{
    static const char what[] = "whether to reuse the cache";
    pgw_engine *engine = self->engine;
    uint64_t build = *dataset ? (*dataset)->table->share.build : 0;
    uint32_t first;

    PGW_TRY(pgw_broadcast(engine, 0, &build, sizeof build, what, error));
    if (*dataset && build != (*dataset)->table->share.build)
        EXPLAIN(self, "its shares were from different builds");
    else if (!*dataset && !is_stale(self) && pgw_rank_count(engine) > 1)
        EXPLAIN(self, "rank %u had no share of it", pgw_rank(engine));
    PGW_TRY(pgw_ranks_first(engine, !*dataset || is_stale(self), &first, what, error));
    if (!*dataset || first < pgw_rank_count(engine)) {
        pgw_dataset_close(*dataset);
        *dataset = NULL;
        return pgw_broadcast(engine, first, &self->why, sizeof self->why, what, error);
    }
    PGW_TRY(pgw_share_join(*dataset, error));
    (*dataset)->info.reused = true;
    pgw_report(engine, PGW_LEVEL_INFO, "%s is up to date, and is reused",
               (*dataset)->table->directory.path);
    return PGW_OK;
}

static pgw_status read_and_note(pgw_writer *writer, const char *const *inputs,
                                const pgw_file_options *reading, pgw_error *error)
{
    PGW_TRY(pgw_writer_read_files(writer, inputs, reading, error));
    PGW_TRY(pgw_shards_check_unchanged(&writer->dataset->table->history.shards, error));
    return pgw_history_anchor(writer->engine, &writer->dataset->table->history, error);
}

static pgw_status read_files(review *self, pgw_writer *writer, const char *const *inputs,
                             const pgw_file_options *reading, pgw_build_options options,
                             pgw_error *error)
{
    pgw_settings *settings = &writer->dataset->table->history.settings;
    const pgw_listing *schema = pgw_manifest_find(&writer->change.before, PGW_PART_SCHEMA, 0);

    /* An append or an amendment before the lock was taken would have listed the schema anew. */
    if (schema && self->old && !pgw_manifest_has(&self->manifest, schema))
        return changed_meanwhile(writer->change.directory.path, error);
    clear(self);
    if (writer->change.replaces && is_stale(self))
        PGW_TRY(pgw_copy_text(self->engine, (char **)&writer->dataset->info.why_rebuilt,
                              self->why.message, error));
    options.max_bin = writer->options.max_bin;
    PGW_TRY(pgw_settings_of(self->engine, reading, &options, settings, error));

    uint64_t choices = pgw_settings_hash_reading(settings);

    PGW_TRY(pgw_ranks_compare(self->engine, &choices, sizeof choices,
                              "their options for reading files", error));
    return read_and_note(writer, inputs, reading, error);
}

static pgw_status ingest(review *self, const char *const *inputs, const pgw_file_options *reading,
                         const char *path, const pgw_build_options *options, pgw_dataset **dataset,
                         pgw_error *error)
{
    pgw_build_options reviewed = *options;
    pgw_writer *writer;

    if (options->force)
        EXPLAIN(self, "that was forced");
    else if (path)
        PGW_TRY(try_reuse(self, inputs, reading, path, *options, dataset, error));
    PGW_TRY(agree_on_reuse(self, dataset, error));
    if (*dataset)
        return PGW_OK;
    reviewed.force = true; /* the writer cannot see that the inputs have the appended rows */
    PGW_TRY(pgw_writer_open(self->engine, path, &reviewed, &writer, error));

    pgw_status status = pgw_writer_settle(
        writer, read_files(self, writer, inputs, reading, *options, error), error);

    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, error);
    pgw_writer_close(writer);
    return status;
}

pgw_status pgw_ingest_sized(pgw_engine *engine, const char *const *inputs,
                            const pgw_file_options *file_options, size_t file_size,
                            const char *path, const pgw_build_options *options, size_t size,
                            pgw_dataset **dataset, pgw_error *error)
{
    review self = {.engine = engine};
    pgw_file_options reading;
    pgw_build_options building;

    *dataset = NULL;
    pgw_ranks_begin(engine);

    pgw_status status = pgw_take_options(&reading, sizeof reading, file_options, file_size, error);

    if (status == PGW_OK)
        status = pgw_take_options(&building, sizeof building, options, size, error);
    if (status == PGW_OK)
        status = ingest(&self, inputs, &reading, path, &building, dataset, error);
    clear(&self);
    return pgw_dataset_settle(dataset, pgw_ranks_end(engine, status, "an ingest", error));
}

static pgw_status append_files(pgw_writer *writer, const char *const *files,
                               pgw_file_options reading, pgw_dataset **appended, pgw_error *error)
{
    const pgw_settings *settings = &writer->appending->old->table->history.settings;
    const char **ignored = NULL;
    pgw_status status = pgw_settings_inherit(writer->engine, settings, &reading, &ignored, error);

    if (status == PGW_OK)
        status = read_and_note(writer, files, &reading, error);
    if (status == PGW_OK)
        status = pgw_writer_finish(writer, appended, error);
    pgw_free(ignored);
    return status;
}

pgw_status pgw_append_sized(pgw_dataset *dataset, const char *const *inputs,
                            const pgw_file_options *file_options, size_t file_size,
                            const pgw_append_options *options, size_t size, pgw_dataset **appended,
                            pgw_error *error)
{
    pgw_file_options reading;
    pgw_append_options how;
    const char **arrivals = NULL;
    pgw_writer *writer;

    *appended = NULL;
    PGW_TRY(pgw_take_options(&reading, sizeof reading, file_options, file_size, error));
    PGW_TRY(pgw_take_options(&how, sizeof how, options, size, error));
    PGW_TRY(pgw_writer_append(dataset, &how, &writer, error));

    pgw_status status =
        how.force ? PGW_OK : pgw_find_arrivals(dataset, inputs, how.origins, &arrivals, error);

    if (status == PGW_OK && arrivals && !*arrivals)
        *appended = pgw_dataset_retain(dataset);
    else if (status == PGW_OK)
        status = append_files(writer, arrivals ? arrivals : inputs, reading, appended, error);
    pgw_writer_close(writer);
    pgw_free(arrivals);
    return status;
}
