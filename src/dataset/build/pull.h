/* A source that is the caller's callbacks, which push to the writer. */
#ifndef PGW_DATASET_BUILD_PULL_H
#define PGW_DATASET_BUILD_PULL_H

#include "dataset/build/intake.h"

typedef struct pgw_pull {
    pgw_writer *writer;
    pgw_source_next *next; /* NULL unless pgw_writer_pull runs, as is `reset` */
    pgw_source_reset *reset;
    void *context;
    pgw_error failure; /* of a push; it is reported even if the callback does not */
} pgw_pull;

/* Calls `next` until the source has no more, after `reset` if the pass is not the first. */
PGW_CHECKED pgw_status pgw_pull_drain(pgw_pull *pull, const pgw_intake *intake, pgw_error *error);

#endif
