#include "dataset/build/review.h"

#include "dataset/build/settings.h"
#include "dataset/format/change.h"
#include "dataset/format/index.h"
#include "dataset/format/open.h"
#include "dataset/format/share.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define EXPLAIN(self, ...) pgw_error_set(&(self)->why, PGW_OK, __VA_ARGS__)

void pgw_review_clear(pgw_review *self)
{
    pgw_settings_clear(&self->settings);
    pgw_shards_clear(&self->inputs);
    pgw_table_release(pgw_steal(&self->old));
}

/*
 * Damage is a reason to rebuild. A failure of the host says nothing of what would be lost, and a
 * newer release's cache may have appended rows.
 */
static pgw_status note_unreadable(pgw_review *self, const pgw_error *cause, pgw_error *error)
{
    if (cause->status == PGW_ERR_VERSION)
        return PGW_FAIL(error, PGW_ERR_VERSION, "%s. `force` replaces it", cause->message);
    if (cause->status != PGW_ERR_DAMAGED && cause->status != PGW_ERR_FOREIGN)
        return pgw_error_copy(error, cause);
    EXPLAIN(self, "the old one could not be read");
    return PGW_OK;
}

static pgw_status read_table(pgw_review *self, const char *path, pgw_error *error)
{
    PGW_TRY(pgw_table_create(self->engine, &self->old, error));

    pgw_directory *directory = &self->old->directory;

    if (!realpath(path, directory->path))
        return PGW_FAIL_ERRNO(error, errno, "cannot open %s", path);
    PGW_TRY(pgw_manifest_open(directory, &self->manifest, error));
    return pgw_index_read_table(self->old, pgw_manifest_find(&self->manifest, PGW_PART_TABLE, 0),
                                error);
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
static void explain_inputs(pgw_review *self, const pgw_shards *old, size_t at)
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
static pgw_status compare_inputs(pgw_review *self, pgw_error *error)
{
    const pgw_shards *old = &self->old->history.shards;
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
static void compare_parts(pgw_review *self)
{
    const pgw_history *history = &self->old->history;
    uint64_t generation = pgw_manifest_find(&self->manifest, PGW_PART_TABLE, 0)->generation;

    for (pgw_part part = 0; part < PGW_PARTS && !pgw_review_is_stale(self); part++) {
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
static pgw_status find_lost_rows(pgw_review *self, uint64_t *rows, const char **file,
                                 pgw_error *error)
{
    const pgw_history *history = &self->old->history;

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
static pgw_status refuse_loss(pgw_review *self, pgw_error *error)
{
    pgw_listing listings[PGW_PARTS] = {0};
    const char *file = NULL;
    uint64_t rows;

    for (uint32_t i = 0; i < self->manifest.count; i++)
        listings[self->manifest.listings[i].part] = self->manifest.listings[i];
    if (pgw_is_amended(&self->old->history, listings))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "rebuilding %s would lose the fields or names that it has been amended "
                        "with: use it as it is, or `force` to replace it",
                        self->old->directory.path);
    PGW_TRY(find_lost_rows(self, &rows, &file, error));
    if (rows == 0)
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "rebuilding %s would lose %" PRIu64 " appended rows%s%s: use `append` to add "
                    "to it, or `force` to replace it",
                    self->old->directory.path, rows, file ? ", such as those of " : "",
                    file ? file : "");
}

pgw_status pgw_refuse_loss(pgw_engine *engine, const char *path, pgw_error *error)
{
    PGW_CLEANUP(pgw_review_clear) pgw_review self = {.engine = engine};
    pgw_error cause;

    if (read_table(&self, path, &cause) != PGW_OK)
        return note_unreadable(&self, &cause, error);
    return refuse_loss(&self, error);
}

static pgw_status judge(pgw_review *self, const char *const *inputs, const char *const *disks,
                        pgw_error *error)
{
    const pgw_history *history = &self->old->history;
    const pgw_rank_share *share = &self->old->share;
    const pgw_disks *old = &self->old->directory.disks;
    pgw_disks wanted;

    PGW_TRY(pgw_disks_choose(disks, &wanted, error));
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
    else if (old->striping.last_piece != wanted.striping.last_piece ||
             memcmp(old->directories, wanted.directories, sizeof wanted.directories) != 0)
        EXPLAIN(self, "the old one had other `disks`");
    else if (!pgw_settings_differ(&history->settings, &self->settings, &self->why))
        compare_parts(self);
    return pgw_review_is_stale(self) ? PGW_OK : compare_inputs(self, error);
}

static pgw_status reuse(pgw_review *self, const char *path, const pgw_build_options *options,
                        pgw_dataset **dataset, pgw_error *error)
{
    bool on_device = self->engine->options.device == PGW_DEVICE_CUDA;
    pgw_kind kind = options->kind ? options->kind : on_device ? PGW_KIND_ELLPACK : PGW_KIND_GHIST;

    PGW_TRY(pgw_share_open(self->engine, path, dataset, &self->table, error));
    if (!pgw_manifest_is_as_seen(&self->manifest, *dataset))
        return pgw_changed_meanwhile(path, error);
    pgw_change_tidy(*dataset, &self->manifest);
    return options->raw_only ? PGW_OK : pgw_dataset_prepare(*dataset, kind, NULL, error);
}

/* Gives the cache at `path` if it is up to date. That takes no lock, so it may be read-only. */
static pgw_status try_reuse(pgw_review *self, const char *const *inputs,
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
    PGW_TRY(judge(self, inputs, options.disks, error));
    if (pgw_review_is_stale(self) ||
        pgw_dataset_settle(dataset, reuse(self, path, &options, dataset, &cause)) == PGW_OK)
        return PGW_OK;
    return note_unreadable(self, &cause, error);
}

/* All ranks reuse their shares, or all build, for the reason of the first that must. */
static pgw_status agree_on_reuse(pgw_review *self, pgw_dataset **dataset, pgw_error *error)
{
    static const char what[] = "whether to reuse the cache";
    pgw_engine *engine = self->engine;
    uint64_t build = *dataset ? self->table->share.build : 0;
    uint32_t first;

    PGW_TRY(pgw_broadcast(engine, 0, &build, sizeof build, what, error));
    if (*dataset && build != self->table->share.build)
        EXPLAIN(self, "its shares were from different builds");
    else if (!*dataset && !pgw_review_is_stale(self) && pgw_rank_count(engine) > 1)
        EXPLAIN(self, "rank %u had no share of it", pgw_rank(engine));
    PGW_TRY(pgw_ranks_first(engine, !*dataset || pgw_review_is_stale(self), &first, what, error));
    if (!*dataset || first < pgw_rank_count(engine)) {
        pgw_dataset_close(*dataset);
        *dataset = NULL;
        return pgw_broadcast(engine, first, &self->why, sizeof self->why, what, error);
    }
    PGW_TRY(pgw_share_join(*dataset, self->table, error));
    pgw_dataset_note_ingest(*dataset, true, NULL);
    pgw_report(engine, PGW_LEVEL_INFO, "%s is up to date, and is reused",
               self->table->directory.path);
    return PGW_OK;
}

pgw_status pgw_review_cache(pgw_review *self, const char *const *inputs,
                            const pgw_file_options *reading, const char *path,
                            const pgw_build_options *options, pgw_dataset **dataset,
                            pgw_error *error)
{
    if (options->force)
        EXPLAIN(self, "that was forced");
    else if (path)
        PGW_TRY(try_reuse(self, inputs, reading, path, *options, dataset, error));
    return agree_on_reuse(self, dataset, error);
}
