/*
 * A back end that behaves as badly as a disk may. It has no thread: a request stays pending until
 * disk_complete_one picks it, so its seed decides everything. The bytes are in real files.
 *
 * It fails the test if a request is not aligned, or if a buffer changes while it is being written.
 */
#ifndef PGW_TESTS_FAULTS_SIMULATED_DISK_H
#define PGW_TESTS_FAULTS_SIMULATED_DISK_H

#include "support/support.h"

#include "pager/io/io.h"

typedef enum disk_fault {
    DISK_SHORT,
    DISK_EINTR,
    DISK_EAGAIN,
    DISK_EINVAL, /* O_DIRECT is refused late */
    DISK_EIO,
    DISK_ENOSPC,  /* of writes only */
    DISK_GARBLED, /* of reads only: one bit is wrong, and nothing says so */
    DISK_FAULTS,
} disk_fault;

#define DISK_PENDING_MAX 1024

/* Arrays of two are for reads and for writes. */
typedef struct simulated_disk {
    pgw_io_backend backend;
    uint64_t random;
    double chances[2][DISK_FAULTS];

    /* Answers in place of chance: the most bytes to move, or a negative errno. The last repeats. */
    const int64_t *script;
    uint32_t script_length;

    uint64_t faults[2][DISK_FAULTS];
    uint64_t completions;
    uint64_t overtakings;
    uint64_t trace; /* a hash of every request and its result, in order */

    uint32_t pending_count;
    struct disk_pending {
        pgw_request *request;
        uint64_t hash; /* of the bytes to write */
    } pending[DISK_PENDING_MAX];
} simulated_disk;

/* It has no faults until it is given chances or a script. */
void disk_init(simulated_disk *disk, uint64_t seed);

/* Carries out any pending request, and runs its callback. False if there is none. */
bool disk_complete_one(simulated_disk *disk);

#endif
