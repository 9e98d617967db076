/* The files that a list of inputs stands for, in reading order. */
#ifndef PGW_INPUT_SOURCE_SHARDS_H
#define PGW_INPUT_SOURCE_SHARDS_H

#include "base/engine.h"

/* What an input file was when it was read. Caches store this. */
typedef struct pgw_shard {
    /* Its stamp, from before it was opened. No program can set `changed_ns`. */
    uint64_t size; /* 0 for a pipe */
    uint64_t inode;
    uint64_t modified_ns;
    uint64_t changed_ns;

    uint32_t is_stream;  /* a pipe or standard input, which cannot be read again */
    uint32_t is_settled; /* its times were old enough that any later write must change them */
    uint64_t content;    /* a hash of its bytes after gzip; 0 until they are read */
    uint64_t rows;
} pgw_shard;

static_assert(sizeof(pgw_shard) == 56, "part of the file format");

typedef struct pgw_shards {
    char **paths; /* "-" is standard input */
    pgw_shard *files;
    size_t count;
    uint64_t bytes; /* of the regular files */
    bool has_pipe;  /* so that `bytes` is not the total */
} pgw_shards;

/*
 * `shards` starts zeroed, and must be cleared even after a failure. Reads no file, and refuses one
 * that the inputs have twice.
 */
PGW_CHECKED pgw_status pgw_shards_list(pgw_engine *engine, const char *const *inputs,
                                       pgw_shards *shards, pgw_error *error);
PGW_CHECKED pgw_status pgw_shards_add(pgw_engine *engine, pgw_shards *shards, const char *path,
                                      pgw_shard file, pgw_error *error);
void pgw_shards_clear(pgw_shards *shards);

/* Refuses a file that has been written to since it was listed. */
PGW_CHECKED pgw_status pgw_shards_check_unchanged(const pgw_shards *shards, pgw_error *error);

typedef struct pgw_shard_run {
    size_t begin;
    size_t end;
    uint64_t bytes;
} pgw_shard_run;

/*
 * A rank's shards. The runs follow one another, the largest has as few bytes as it can, and no rank
 * is left without a shard if there are enough.
 */
pgw_shard_run pgw_shards_deal(const pgw_shards *shards, uint32_t rank, uint32_t ranks);

/* Gives this rank its run, once all are known to have listed the same files. Collective. */
PGW_CHECKED pgw_status pgw_shards_share(pgw_engine *engine, const pgw_shards *shards,
                                        pgw_shard_run *own, pgw_error *error);

/* Reads a file for its `content` alone. */
PGW_CHECKED pgw_status pgw_shard_hash(pgw_engine *engine, const char *path, pgw_shard *file,
                                      pgw_error *error);

/* Whether a file begins with all that `old` was read with, if that was not gzip, and goes on. */
PGW_CHECKED pgw_status pgw_shard_has_grown(pgw_engine *engine, const char *path,
                                           const pgw_shard *file, const pgw_shard *old, bool *grown,
                                           pgw_error *error);

/*
 * Whether listed file number `at` has the contents that `old` was read with. It is read, for its
 * hash alone, only where the stamps leave that in doubt.
 */
PGW_CHECKED pgw_status pgw_shard_is_same(pgw_engine *engine, pgw_shards *shards, size_t at,
                                         const pgw_shard *old, bool *same, pgw_error *error);

#endif
