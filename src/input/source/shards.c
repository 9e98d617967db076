#include "input/source/shards.h"

#include "input/source/source.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pagewood/ranks.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)

/* The coarsest steps of file times: where they have fractions of a second, and where not (FAT). */
#define TICK_NS (SECOND_NS / 50)
#define COARSE_TICK_NS (2 * SECOND_NS + TICK_NS)

/* A file this large takes longer to hash than a tick does to pass. */
#define LARGE_FILE_BYTES (32 * MIB)

static const char what[] = "the list of input files";

static pgw_status examine(const char *path, struct stat *file, pgw_error *error)
{
    if ((strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, file) : stat(path, file)) != 0)
        return PGW_FAIL_ERRNO(error, errno, "cannot read %s", path);
    return PGW_OK;
}

pgw_status pgw_shards_add(pgw_engine *engine, pgw_shards *shards, const char *path, pgw_shard file,
                          pgw_error *error)
{
    PGW_TRY(pgw_grow(engine, &shards->paths, shards->count + 1, sizeof(char *), what, error));
    PGW_TRY(pgw_grow(engine, &shards->files, shards->count + 1, sizeof file, what, error));
    PGW_TRY(pgw_copy_text(engine, &shards->paths[shards->count], path, error));
    shards->files[shards->count++] = file;
    return PGW_OK;
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

/* A write within the tick of the last one leaves a file's times as they are. */
static bool settle(const struct stat *file)
{
    int64_t tick = file->st_ctim.tv_nsec ? TICK_NS : COARSE_TICK_NS;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);

    int64_t age = (int64_t)(nanoseconds(now) - nanoseconds(file->st_ctim));

    if (age >= tick)
        return true;
    return age >= 0 && tick == TICK_NS && (uint64_t)file->st_size >= LARGE_FILE_BYTES &&
           nanosleep(&(struct timespec){.tv_nsec = tick - age}, NULL) == 0;
}

/*
 * Writes through a memory mapping that exists already need not move the file's times. The kernel
 * refuses a read lease while there is one, or any other writer.
 */
static bool is_open_for_writing(const char *path)
{
    int fd = pgw_open_withheld(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC, 0);

    if (fd < 0)
        return false;

    /* A writer that comes just now raises a signal, and this one is ignored by default. */
    bool refused =
        fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;

    pgw_close_withheld(fd);
    return refused;
}

static pgw_status add_file(pgw_engine *engine, pgw_shards *shards, const char *path,
                           const struct stat *file, pgw_error *error)
{
    pgw_shard shard = {S_ISREG(file->st_mode) ? (uint64_t)file->st_size : 0, file->st_ino,
                       nanoseconds(file->st_mtim), nanoseconds(file->st_ctim),
                       .is_stream = !S_ISREG(file->st_mode) || strcmp(path, "-") == 0};

    /* Files that the kernel makes up as they are read have a size of 0. */
    shard.is_settled =
        !shard.is_stream && shard.size > 0 && settle(file) && !is_open_for_writing(path);
    shards->bytes += shard.size;
    shards->has_pipe |= !S_ISREG(file->st_mode);
    return pgw_shards_add(engine, shards, path, shard, error);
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

static int compare_stamps(const void *a, const void *b, void *files)
{
    const pgw_shard *all = files;

    return memcmp(&all[*(const size_t *)a], &all[*(const size_t *)b],
                  offsetof(pgw_shard, is_stream));
}

/* Inputs overlap where a folder and one of its files are both given, or a link and its target. */
static pgw_status refuse_overlap(pgw_engine *engine, const pgw_shards *shards, pgw_error *error)
{
    size_t count = 0;
    PGW_AUTO(pgw_free) size_t *order = NULL;

    PGW_TRY(pgw_alloc(engine, &order, shards->count, sizeof *order, what, error));
    for (size_t at = 0; at < shards->count; at++)
        if (!shards->files[at].is_stream && shards->files[at].size > 0)
            order[count++] = at;
    qsort_r(order, count, sizeof *order, compare_stamps, shards->files);
    for (size_t i = 1; i < count; i++)
        if (compare_stamps(&order[i - 1], &order[i], shards->files) == 0)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "%s has the same contents as %s, being the same file: its rows "
                            "would be read twice",
                            shards->paths[MAX(order[i - 1], order[i])],
                            shards->paths[MIN(order[i - 1], order[i])]);
    return PGW_OK;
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
    return refuse_overlap(engine, shards, error);
}

pgw_status pgw_shards_check_unchanged(const pgw_shards *shards, pgw_error *error)
{
    for (size_t at = 0; at < shards->count; at++) {
        const pgw_shard *before = &shards->files[at];
        struct stat now;

        if (!before->is_stream && before->size > 0 && stat(shards->paths[at], &now) == 0 &&
            ((uint64_t)now.st_size != before->size ||
             nanoseconds(now.st_mtim) != before->modified_ns))
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "%s has changed while the inputs were read: try again once it is whole",
                            shards->paths[at]);
    }
    return PGW_OK;
}

void pgw_shards_clear(pgw_shards *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        pgw_free(shards->paths[i]);
    pgw_free(shards->paths);
    pgw_free(shards->files);
    *shards = (pgw_shards){0};
}

/* Each rank in turn takes what fits in `bytes_max`, but leaves a shard for each later one. */
static pgw_shard_run deal_within(const pgw_shards *shards, uint32_t rank, uint32_t ranks,
                                 uint64_t bytes_max)
{
    pgw_shard_run run = {0};

    for (uint32_t taker = 0; taker <= rank; taker++) {
        run = (pgw_shard_run){run.end, run.end, 0};
        while (run.end < shards->count && run.bytes + shards->files[run.end].size <= bytes_max &&
               (run.end == run.begin || shards->count - run.end >= ranks - taker))
            run.bytes += shards->files[run.end++].size;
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

pgw_status pgw_shards_share(pgw_engine *engine, const pgw_shards *shards, pgw_shard_run *own,
                            pgw_error *error)
{
    uint32_t ranks = pgw_rank_count(engine);
    uint64_t hash = 0;

    *own = pgw_shards_deal(shards, pgw_rank(engine), ranks);
    if (ranks == 1)
        return PGW_OK;
    for (size_t i = 0; i < shards->count; i++) {
        if (shards->has_pipe || strcmp(shards->paths[i], "-") == 0)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "several ranks can share files, but not standard input or a pipe");
        hash = pgw_hash(shards->paths[i], strlen(shards->paths[i]), hash + shards->files[i].size);
    }
    PGW_TRY(pgw_ranks_compare(engine, &hash, sizeof hash, "the names or sizes of the input files",
                              error));
    if (shards->count < ranks && pgw_rank(engine) == 0)
        pgw_warn(engine,
                 "there %s %zu input %s for %u ranks, so some have no rows: a file is never split",
                 shards->count == 1 ? "is" : "are", shards->count,
                 shards->count == 1 ? "file" : "files", ranks);
    return PGW_OK;
}

/* The hash that a file would have if it ended after at most `bytes_max`. */
static pgw_status hash_start(pgw_engine *engine, const char *path, uint64_t size,
                             uint64_t bytes_max, uint64_t *content, pgw_error *error)
{
    pgw_meter meter = {.total = size};
    pgw_source *source;
    pgw_status status = pgw_source_open(engine, path, NULL, &meter, &source, error);

    while (status == PGW_OK && source->file && source->read_bytes < bytes_max) {
        source->hashed_bytes_max = bytes_max;
        status = pgw_source_fill(source, 1, error);
        pgw_source_consume(source, pgw_source_ahead(source).length);
    }
    if (status == PGW_OK)
        *content = source->content;
    pgw_source_close(source);
    return status;
}

pgw_status pgw_shard_hash(pgw_engine *engine, const char *path, pgw_shard *file, pgw_error *error)
{
    return hash_start(engine, path, file->size, UINT64_MAX, &file->content, error);
}

pgw_status pgw_shard_has_grown(pgw_engine *engine, const char *path, const pgw_shard *file,
                               const pgw_shard *old, bool *grown, pgw_error *error)
{
    uint64_t start;

    *grown = false;
    if (file->is_stream || old->is_stream || file->size <= old->size)
        return PGW_OK;
    PGW_TRY(hash_start(engine, path, file->size, old->size, &start, error));
    *grown = start == old->content;
    return PGW_OK;
}

pgw_status pgw_shard_is_same(pgw_engine *engine, pgw_shards *shards, size_t at,
                             const pgw_shard *old, bool *same, pgw_error *error)
{
    pgw_shard *file = &shards->files[at];
    bool same_stamp = file->inode == old->inode && file->modified_ns == old->modified_ns &&
                      file->changed_ns == old->changed_ns;

    /* A temporary cache has no hash of the files that its caller read. */
    *same = !file->is_stream && !old->is_stream && file->size == old->size;
    if (!*same || (same_stamp && (old->is_settled || (old->content == 0 && old->size > 0))))
        return PGW_OK;
    if (file->content == 0)
        PGW_TRY(pgw_shard_hash(engine, shards->paths[at], file, error));
    *same = file->content == old->content;
    return PGW_OK;
}
