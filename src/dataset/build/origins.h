/*
 * Giving origins to the features whose large values float32 has merged; see columns/precision.h.
 * That shows only when all rows have been read and rounded. It is rare, so the build then goes
 * back: it writes its raw pages again with the remainders that were kept, or replays its source.
 */
#ifndef PGW_DATASET_BUILD_ORIGINS_H
#define PGW_DATASET_BUILD_ORIGINS_H

#include "dataset/build/page_writer.h"
#include "dataset/build/replay.h"

/* Collective. Follows the first pass. `replay` is NULL unless the source is replayed. */
PGW_CHECKED pgw_status pgw_settle_origins(pgw_intake *intake, pgw_page_writer *pages,
                                          pgw_replay *replay, pgw_error *error);

#endif
