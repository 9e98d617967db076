/*
 * Two tiny caches in the working directory, which between them have every form of page. Their files
 * can be replaced by any bytes, with all the checksums that lead there made right.
 */
#ifndef PGW_TESTS_FUZZ_FORGERY_H
#define PGW_TESTS_FUZZ_FORGERY_H

#include "dataset/format/index.h"
#include "dataset/format/manifest.h"
#include "dataset/table/pieces.h"

#define FORGERIES 2

typedef struct span {
    const uint8_t *bytes;
    size_t size;
} span;

typedef struct forgery {
    const char *path;
    pgw_directory directory; /* locked, so that what readers make goes to scratch */
    pgw_dataset *dataset;    /* as it was built */
    pgw_manifest manifest;
    span manifest_body; /* all but its checksum */
    span indexes[PGW_PARTS];
    span pages[PGW_PAGED_PARTS];
} forgery;

void forgeries_make(pgw_engine *engine, forgery forgeries[FORGERIES]);
void forgery_close(forgery *self);

/* The bytes are from malloc. */
span span_read(const char *path);
void span_write(const char *path, span content);

void forgery_put_manifest(const forgery *self, span body);
void forgery_put_index(const forgery *self, pgw_part part, span index);

/* A block of the first page, as the file has it. `size` is what it decodes to. */
span forgery_block(const forgery *self, pgw_part part, uint32_t block);
void forgery_put_block(const forgery *self, pgw_part part, uint32_t block, span stored,
                       uint32_t size);

/* Undoes any of those for a part. */
void forgery_restore(const forgery *self, pgw_part part);

#endif
