/* The files that a list of inputs stands for, in reading order. */
#ifndef PGW_INPUT_SHARDS_H
#define PGW_INPUT_SHARDS_H

#include "base/engine.h"

typedef struct pgw_shards {
    char **paths;    /* "-" is standard input */
    uint64_t *sizes; /* 0 for a pipe */
    size_t count;
    uint64_t bytes;       /* of the regular files */
    bool has_pipe;        /* so that `bytes` is not the total */
    uint64_t fingerprint; /* of names, sizes and times */
} pgw_shards;

/* `shards` starts zeroed, and must be cleared even after a failure. Opens no file. */
PGW_CHECKED pgw_status pgw_shards_list(pgw_engine *engine, const char *const *inputs,
                                       pgw_shards *shards, pgw_error *error);
void pgw_shards_clear(pgw_shards *shards);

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

#endif
