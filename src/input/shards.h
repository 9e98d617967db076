/* The files that a list of inputs stands for, in reading order. */
#ifndef PGW_INPUT_SHARDS_H
#define PGW_INPUT_SHARDS_H

#include "base/engine.h"

typedef struct pgw_shards {
    char **paths; /* "-" is standard input */
    size_t count;
    uint64_t bytes;       /* of the regular files */
    bool has_pipe;        /* so that `bytes` is not the total */
    uint64_t fingerprint; /* of names, sizes and times */
} pgw_shards;

/* `shards` starts zeroed, and must be cleared even after a failure. Opens no file. */
PGW_CHECKED pgw_status pgw_shards_list(pgw_engine *engine, const char *const *inputs,
                                       pgw_shards *shards, pgw_error *error);
void pgw_shards_clear(pgw_shards *shards);

#endif
