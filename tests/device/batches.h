/* A source of batches that can be pushed from either side, and a comparison of what they build. */
#ifndef PGW_TESTS_DEVICE_BATCHES_H
#define PGW_TESTS_DEVICE_BATCHES_H

#include "dataset/fixture.h"
#include "dataset/table/pieces.h"
#include "device/device.h"

#define BATCHES_MAX 16
#define FIELDS_MAX 8

/* Which arrays are pushed from the device. */
enum {
    ON_HOST,
    VALUES_ON_DEVICE,
    FIELDS_ON_DEVICE,
    ON_DEVICE
};

/* All arrays of its batches lie in `arena`. */
typedef struct source {
    uint8_t *arena;
    size_t used;
    uint32_t count;
    pgw_batch batches[BATCHES_MAX];
    pgw_field fields[BATCHES_MAX][FIELDS_MAX];

    /* Unless NULL, a byte of the arena that changes before the second pass. */
    uint8_t *fickle;
} source;

source *source_create(void);
void source_free(source *self);

/* Zeroed bytes of the arena, aligned to 16; and a copy there. */
void *source_take(source *self, size_t bytes);
void *source_copy(source *self, const void *from, size_t bytes);

pgw_batch *source_add(source *self, pgw_batch batch);
void source_add_field(source *self, pgw_field field); /* to the last batch */

/* Adds rows of a table, with their labels and weights. Odd CSR rows have falling features. */
pgw_batch *source_add_rows(source *self, const table *data, uint64_t first, uint64_t rows,
                           bool csr);

/*
 * Pulls the source into the writer, and finishes and closes that. Arrays on the device are filled
 * by work that is still queued at each push, and are wiped as soon as that returns.
 */
pgw_status source_pour(source *self, int sides, pgw_writer *writer, pgw_dataset **dataset);
pgw_status source_build(source *self, int sides, pgw_engine *engine, const char *path,
                        pgw_build_options options, pgw_dataset **dataset);

/* Compares the bytes of all pages, and all that is known of the tables. */
void assert_same_datasets(pgw_dataset *a, pgw_dataset *b);

#endif
