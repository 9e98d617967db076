/*
 * Binning without raw pages on disk, where the cuts are not known. The first pass only counts and
 * hashes its pages, and the source is replayed for the sketch and for the binning. No page of a
 * later pass is used unless it has the hash that it had in the first.
 */
#ifndef PGW_DATASET_BUILD_REPLAY_H
#define PGW_DATASET_BUILD_REPLAY_H

#include "dataset/binning/feed.h"
#include "dataset/build/pull.h"
#include "dataset/raw/page_queue.h"

typedef struct pgw_replay {
    const pgw_dataset *dataset;
    pgw_table *table; /* the dataset's, whose entries it may count again */
    pgw_intake *intake;
    pgw_pull *pull;
    const pgw_recodings *recodings;

    /* Of the first pass. */
    struct pgw_page_hashes *page_hashes;
    uint64_t names_hash;
    uint64_t page_bytes_max;
    uint64_t field_bytes_max;
    bool on_device; /* whether it had its values there */

    /* Of a later one. */
    const char *stage; /* for progress */
    pgw_page_queue queue;
} pgw_replay;

/* Takes a page of the first pass. */
PGW_CHECKED pgw_status pgw_replay_note(pgw_replay *replay, const pgw_raw_page *page,
                                       pgw_error *error);
/* Replays the source to hash its values anew, once they have origins. */
PGW_CHECKED pgw_status pgw_replay_note_again(pgw_replay *replay, pgw_error *error);
pgw_feed pgw_replay_feed(pgw_replay *replay);
void pgw_replay_clear(pgw_replay *replay);

#endif
