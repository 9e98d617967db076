/* Judging the cache in the way of a build: whether it is up to date, and what would be lost. */
#ifndef PGW_DATASET_BUILD_REVIEW_H
#define PGW_DATASET_BUILD_REVIEW_H

#include "dataset/format/manifest.h"
#include "dataset/table/table.h"

#include <pagewood/files.h>

/* The caller sets the engine and zeroes the rest. */
typedef struct pgw_review {
    pgw_engine *engine;
    pgw_settings settings; /* of the build */
    pgw_shards inputs;
    pgw_manifest manifest;
    pgw_table *old;   /* NULL unless there is a cache */
    pgw_table *table; /* that of the dataset that is reused */
    pgw_error why;    /* only the message: why it is rebuilt */
} pgw_review;

void pgw_review_clear(pgw_review *review);

static inline bool pgw_review_is_stale(const pgw_review *review)
{
    return *review->why.message;
}

/* Collective. Gives the cache at `path` if all ranks find it up to date, and otherwise NULL. */
PGW_CHECKED pgw_status pgw_review_cache(pgw_review *review, const char *const *inputs,
                                        const pgw_file_options *reading, const char *path,
                                        const pgw_build_options *options, pgw_dataset **dataset,
                                        pgw_error *error);

/* Refuses to replace the cache at `path` if that would lose appended rows or amendments. */
PGW_CHECKED pgw_status pgw_refuse_loss(pgw_engine *engine, const char *path, pgw_error *error);

#endif
