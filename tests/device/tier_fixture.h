/* Tables to walk on a device, and a record of what queued work finds there. */
#ifndef PGW_TESTS_DEVICE_TIER_FIXTURE_H
#define PGW_TESTS_DEVICE_TIER_FIXTURE_H

#include "dataset/fixture.h"
#include "device/device.h"

#define PAGE_ROWS 1024

/* Weighted Ellpack pages, in memory if `path` is NULL. */
pgw_dataset *build_noise(pgw_engine *engine, const char *path, uint64_t rows, uint32_t features,
                         double missing);

/* The same, left at "cache". */
void make_cache(uint64_t rows, uint32_t features, double missing);

void queue_copy(void *to, const void *from, uint64_t bytes, pgw_stream stream);

/* Device memory outside the budget under test, which the caller's queued work writes to. */
typedef struct transcript {
    pgw_engine *engine;
    uint8_t *device;
    uint8_t *expected;
    uint64_t size;
} transcript;

transcript open_transcript(uint64_t bytes);

/* Queues a copy of the bytes at `device`, which must then equal those now at `host`. */
void expect(transcript *self, pgw_stream stream, const void *device, const void *host,
            uint64_t bytes);

/* Waits for the copies, compares them and closes the transcript. */
void check_transcript(transcript *self, pgw_stream stream);

#endif
