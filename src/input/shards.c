#include "input/shards.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static pgw_status examine(const char *path, struct stat *file, pgw_error *error)
{
    if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, file) : stat(path, file)) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot read %s", path);
    return PGW_OK;
}

static pgw_status add_file(pgw_engine *engine, pgw_shards *shards, const char *path,
                           const struct stat *file, pgw_error *error)
{
    int64_t identity[] = {file->st_size, file->st_mtim.tv_sec, file->st_mtim.tv_nsec};

    PGW_TRY(pgw_grow(engine, &shards->paths, shards->count + 1, sizeof(char *),
                     "the list of input files", error));
    PGW_TRY(pgw_grow(engine, &shards->sizes, shards->count + 1, sizeof(uint64_t),
                     "the list of input files", error));
    PGW_TRY(pgw_copy_text(engine, &shards->paths[shards->count], path, error));
    shards->count++;
    if (S_ISREG(file->st_mode))
        shards->bytes += shards->sizes[shards->count - 1] = (uint64_t)file->st_size;
    else
        shards->has_pipe = true;
    shards->fingerprint = pgw_hash(path, strlen(path), shards->fingerprint);
    shards->fingerprint = pgw_hash(identity, sizeof identity, shards->fingerprint);
    return PGW_OK;
}

static pgw_status add_entry(pgw_engine *engine, pgw_shards *shards, const char *folder,
                            const char *name, pgw_error *error)
{
    char path[PATH_MAX + NAME_MAX + 1];
    struct stat file;

    snprintf(path, sizeof path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
             name);
    PGW_TRY(examine(path, &file, error));
    if (S_ISDIR(file.st_mode))
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s is a folder within a folder of shards; name each folder to be read",
                        path);
    return add_file(engine, shards, path, &file, error);
}

/* Hadoop's convention: _SUCCESS, _metadata and .part-0.crc are not data. Windows hides the rest. */
static int is_shard(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_name[0] != '_' &&
           strncmp(entry->d_name, "~$", 2) != 0 && strcmp(entry->d_name, "Thumbs.db") != 0 &&
           strcmp(entry->d_name, "desktop.ini") != 0;
}

static pgw_status add_folder(pgw_engine *engine, pgw_shards *shards, const char *folder,
                             pgw_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_shard, versionsort);
    pgw_status status = PGW_OK;

    if (count < 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot list %s", folder);
    if (count == 0)
        status = PGW_FAIL(error, PGW_ERR_INPUT, "the folder %s has no data files", folder);
    for (int i = 0; i < count; i++) {
        if (status == PGW_OK)
            status = add_entry(engine, shards, folder, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

pgw_status pgw_shards_list(pgw_engine *engine, const char *const *inputs, pgw_shards *shards,
                           pgw_error *error)
{
    if (!inputs || !*inputs)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "no input was given");
    for (; *inputs; inputs++) {
        struct stat file;

        PGW_TRY(examine(*inputs, &file, error));
        if (S_ISDIR(file.st_mode))
            PGW_TRY(add_folder(engine, shards, *inputs, error));
        else
            PGW_TRY(add_file(engine, shards, *inputs, &file, error));
    }
    return PGW_OK;
}

void pgw_shards_clear(pgw_shards *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        pgw_free(shards->paths[i]);
    pgw_free(shards->paths);
    pgw_free(shards->sizes);
    *shards = (pgw_shards){0};
}

/* Each rank in turn takes what fits in `bytes_max`, but leaves a shard for each later one. */
static pgw_shard_run deal_within(const pgw_shards *shards, uint32_t rank, uint32_t ranks,
                                 uint64_t bytes_max)
{
    pgw_shard_run run = {0};

    for (uint32_t taker = 0; taker <= rank; taker++) {
        run = (pgw_shard_run){run.end, run.end, 0};
        while (run.end < shards->count && run.bytes + shards->sizes[run.end] <= bytes_max &&
               (run.end == run.begin || shards->count - run.end >= ranks - taker))
            run.bytes += shards->sizes[run.end++];
    }
    return run;
}

pgw_shard_run pgw_shards_deal(const pgw_shards *shards, uint32_t rank, uint32_t ranks)
{
    uint64_t least = 0;

    for (uint64_t enough = shards->bytes; least < enough;) {
        uint64_t middle = least + (enough - least) / 2;

        if (deal_within(shards, ranks - 1, ranks, middle).end == shards->count)
            enough = middle;
        else
            least = middle + 1;
    }
    return deal_within(shards, rank, ranks, least);
}
