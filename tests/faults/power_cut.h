/*
 * What a disk may hold after a loss of power. The changes to a directory tree are recorded, and the
 * tree can then be put back as it might be had the power failed at any moment of the record.
 *
 * Only what POSIX promises is kept: a file's bytes once the file is synced, and a name's making,
 * renaming or removal once its directory is. Each other change is kept or lost by itself, whatever
 * its order, and bytes may be torn. A rename is atomic.
 *
 * Files are seen by looking at them, so it does not matter which calls write them. The program
 * wraps the functions in `power_cut_wraps`, and no sync reaches the real disk.
 */
#ifndef PGW_TESTS_FAULTS_POWER_CUT_H
#define PGW_TESTS_FAULTS_POWER_CUT_H

#include "support/support.h"

/* Takes what is below `root` to be durable, and starts the record. */
void record_begin(const char *root);

/* Makes the first sync after the next rename fail with EIO. */
void record_fail_sync_after_rename(void);

/* Returns the number of moments: one before each wrapped call, and one now. */
uint32_t record_end(void);
void record_free(void);

typedef enum fate {
    FATE_KEPT,
    FATE_LOST,
    FATE_TORN, /* any length from the synced one on, and any sectors of it; a name is lost */
} fate;

#define UNSYNCED_MAX 128

typedef struct power_cut {
    uint32_t moment;
    uint8_t fates[UNSYNCED_MAX]; /* of the changes that are not synced at that moment */
    uint64_t seed;               /* for tearing */
} power_cut;

uint32_t count_unsynced(uint32_t moment);

/* The same for any two cuts that leave the same tree. */
uint64_t power_cut_hash(const power_cut *cut);

/* Replaces all that is below the root. */
void power_cut_apply(const power_cut *cut);

/* What it loses, for messages. Valid until the next call. */
const char *power_cut_describe(const power_cut *cut);

#endif
