#include "dataset/edit/arrivals.h"

#include "dataset/table/dataset.h"

#include <fnmatch.h>
#include <sys/stat.h>

#define NOWHERE SIZE_MAX

typedef struct comparison {
    pgw_engine *engine;
    const pgw_dataset *dataset;
    const char *const *origins;
    pgw_shards inputs;
    pgw_shards old;  /* the cache's files, by the absolute paths that they would have now */
    size_t *sources; /* for each input, the old file that it is, or NOWHERE */
    bool *found;     /* for each old file, whether an input is that */
    size_t known;    /* inputs that are old files */
} comparison;

static const char what[] = "the list of input files";

/* Looks from `start` on, since the files of a folder come in the order that they had. */
static pgw_status match_input(comparison *self, size_t at, size_t start, pgw_error *error)
{
    pgw_path path = pgw_path_absolute(self->inputs.paths[at]);

    self->sources[at] = NOWHERE;
    for (size_t step = 0; step < self->old.count; step++) {
        size_t old = (start + step) % self->old.count;
        bool same;

        if (self->found[old] || self->old.files[old].size != self->inputs.files[at].size ||
            pgw_partitions_differ(self->dataset, self->old.paths[old], path.text))
            continue;
        PGW_TRY(pgw_shard_is_same(self->engine, &self->inputs, at, &self->old.files[old], &same,
                                  error));
        if (same) {
            self->found[old] = true;
            self->sources[at] = old;
            self->known++;
            break;
        }
    }
    return PGW_OK;
}

/* Of two absolute paths, cuts off the files' names, and the folders with which both then end. */
static void keep_difference(pgw_path *a, pgw_path *b)
{
    *strrchr(a->text, '/') = *strrchr(b->text, '/') = '\0';
    for (char *own, *other; (own = strrchr(a->text, '/')) && (other = strrchr(b->text, '/')) &&
                            strcmp(own, other) == 0;)
        *own = *other = '\0';
}

/* An old file that is found elsewhere shows where its folder has moved. */
static pgw_status follow_move(comparison *self, size_t at, pgw_error *error)
{
    pgw_path from = pgw_path_absolute(self->old.paths[self->sources[at]]);
    pgw_path to = pgw_path_absolute(self->inputs.paths[at]);

    keep_difference(&from, &to);
    for (size_t old = 0; old < self->old.count; old++) {
        const char *below = pgw_path_below(self->old.paths[old], from.text);
        char *moved;

        if (!below)
            continue;
        PGW_TRY(pgw_copy_text(self->engine, &moved, pgw_path_join(to.text, below).text, error));
        pgw_free(self->old.paths[old]);
        self->old.paths[old] = moved;
    }
    return PGW_OK;
}

static pgw_status match(comparison *self, const pgw_shards *old, pgw_error *error)
{
    size_t last = NOWHERE; /* input that is an old file with rows */
    bool stayed = false;   /* whether any such is where it was */

    for (size_t i = 0; i < old->count; i++)
        if (!old->files[i].is_stream)
            PGW_TRY(pgw_shards_add(self->engine, &self->old, pgw_path_absolute(old->paths[i]).text,
                                   old->files[i], error));
    PGW_TRY(pgw_alloc(self->engine, &self->found, self->old.count, sizeof(bool), what, error));
    PGW_TRY(
        pgw_alloc(self->engine, &self->sources, self->inputs.count, sizeof(size_t), what, error));
    for (size_t at = 0; at < self->inputs.count; at++) {
        PGW_TRY(match_input(self, at, last == NOWHERE ? 0 : self->sources[last] + 1, error));
        if (self->sources[at] == NOWHERE || self->old.files[self->sources[at]].rows == 0)
            continue;
        last = at;
        stayed |= strcmp(self->old.paths[self->sources[at]],
                         pgw_path_absolute(self->inputs.paths[at]).text) == 0;
    }
    return last == NOWHERE || stayed ? PGW_OK : follow_move(self, last, error);
}

static bool is_folder_or_pattern(const char *origin)
{
    struct stat file;

    return strcmp(origin, "-") != 0 && (stat(origin, &file) != 0 || S_ISDIR(file.st_mode));
}

static bool has_folder_or_pattern(const char *const *origins)
{
    while (*origins && !is_folder_or_pattern(*origins))
        origins++;
    return *origins != NULL;
}

static bool origin_covers(const char *origin, const char *path)
{
    pgw_path pattern = pgw_path_absolute(origin);
    int flags = FNM_NOESCAPE | FNM_LEADING_DIR | (strstr(origin, "**") ? 0 : FNM_PATHNAME);

    return pgw_path_below(path, pattern.text) || fnmatch(pattern.text, path, flags) == 0;
}

static pgw_path common_folder(const pgw_shards *files)
{
    pgw_path folder = pgw_path_absolute(files->paths[0]);

    for (size_t at = 0; at < files->count; at++) {
        pgw_path path = pgw_path_absolute(files->paths[at]);

        while (*folder.text && !pgw_path_below(path.text, folder.text))
            *strrchr(folder.text, '/') = '\0';
    }
    return folder;
}

static pgw_status refuse(const char *path, const char *fate, pgw_error *error)
{
    return PGW_FAIL(error, PGW_ERR_INPUT,
                    "%s has %s since its rows went into the cache, so nothing was appended; ingest "
                    "all the files anew, or append only the new ones by name",
                    pgw_path_shown(path), fate);
}

static pgw_status refuse_changed(const comparison *self, pgw_error *error)
{
    for (size_t at = 0; at < self->inputs.count; at++) {
        if (self->sources[at] != NOWHERE)
            continue;

        pgw_path path = pgw_path_absolute(self->inputs.paths[at]);

        for (size_t old = 0; old < self->old.count; old++)
            if (!self->found[old] && self->old.files[old].rows > 0 &&
                strcmp(self->old.paths[old], path.text) == 0)
                return refuse(path.text, "changed", error);
    }
    return PGW_OK;
}

/* A shell's pattern is not seen, but it gives old files again, and then stands for their folder. */
static pgw_status refuse_vanished(const comparison *self, bool has_listing, pgw_error *error)
{
    pgw_path folder = common_folder(&self->inputs);

    for (size_t old = 0; old < self->old.count; old++) {
        const char *path = self->old.paths[old];
        struct stat file;

        if (self->found[old] || self->old.files[old].rows == 0 ||
            (stat(path, &file) == 0 && file.st_size > 0))
            continue;

        bool covered = !has_listing && self->known > 0 && pgw_path_below(path, folder.text);

        for (const char *const *origin = self->origins; *origin && !covered; origin++)
            covered = origin_covers(*origin, path);
        if (covered)
            return refuse(path, "vanished", error);
    }
    return PGW_OK;
}

/* Makes one block: the pointers, which end with NULL, and then the paths. */
static pgw_status list_new(const comparison *self, const char ***list, pgw_error *error)
{
    size_t count = self->inputs.count - self->known;
    size_t size = (count + 1) * sizeof(char *);

    for (size_t at = 0; at < self->inputs.count; at++)
        size += self->sources[at] == NOWHERE ? strlen(self->inputs.paths[at]) + 1 : 0;
    PGW_TRY(pgw_alloc(self->engine, list, size, 1, what, error));

    const char **next = *list;
    char *text = (char *)(next + count + 1);

    for (size_t at = 0; at < self->inputs.count; at++) {
        if (self->sources[at] != NOWHERE)
            continue;
        *next++ = text;
        text = stpcpy(text, self->inputs.paths[at]) + 1;
    }
    return PGW_OK;
}

static void clear(comparison *self)
{
    pgw_shards_clear(&self->inputs);
    pgw_shards_clear(&self->old);
    pgw_free(self->sources);
    pgw_free(self->found);
}

pgw_status pgw_find_arrivals(pgw_dataset *old, const char *const *inputs,
                             const char *const *origins, const char ***arrivals, pgw_error *error)
{
    PGW_CLEANUP(clear)
    comparison state = {pgw_dataset_engine(old), old, .origins = origins ? origins : inputs};
    comparison *self = &state;

    PGW_TRY(pgw_shards_list(self->engine, inputs, &self->inputs, error));
    PGW_TRY(match(self, &pgw_dataset_table(old)->history.shards, error));

    bool has_listing = has_folder_or_pattern(self->origins);

    if (!has_listing && self->known == self->inputs.count)
        return PGW_FAIL(
            error, PGW_ERR_INPUT,
            "%s is in the cache already, from %s, so nothing was appended; `force` takes it anyway",
            self->inputs.paths[0], pgw_path_shown(self->old.paths[self->sources[0]]));
    /* A file that is named by itself is judged by its rows, once they have been read. */
    if (has_listing || self->inputs.count > 1) {
        PGW_TRY(refuse_changed(self, error));
        PGW_TRY(refuse_vanished(self, has_listing, error));
    }
    if (self->known > 0)
        pgw_report(self->engine, PGW_LEVEL_INFO, "new files: %zu of %zu",
                   self->inputs.count - self->known, self->inputs.count);
    return list_new(self, arrivals, error);
}
