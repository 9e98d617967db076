/* Small caches that between them use every way of storing a page, and what their pages must hold.
 */
#ifndef PGW_TESTS_FAULTS_SPECIMENS_H
#define PGW_TESTS_FAULTS_SPECIMENS_H

#include "dataset/fixture.h"

#define SPECIMEN_PAGES_MAX 24
#define SPECIMEN_BLOCKS_MAX 8
#define SPECIMEN_FEATURES_MAX 200

enum {
    SPECIMEN_MIXED,      /* many pages, each smaller than the disk's unit */
    SPECIMEN_COMPRESSED, /* in lz4, with labels of a bit each */
    SPECIMEN_STRIPED,    /* several blocks to a binned page; no raw pages */
    SPECIMENS,
};

typedef struct specimen {
    table data;
    recipe how;
    uint64_t pages;
    uint64_t loading_bytes[PGW_KIND_SLOTS]; /* pgw_info.page_bytes_max */
    uint32_t blocks_per_page[PGW_KIND_METADATA];
    struct specimen_block {
        uint8_t *bytes;
        uint32_t size;
    } blocks[PGW_KIND_METADATA][SPECIMEN_PAGES_MAX][SPECIMEN_BLOCKS_MAX];
} specimen;

/* Builds its cache with every kind of page, and checks each cell against the table. */
void specimen_make(specimen *self, pgw_engine *engine, int which);
void specimen_free(specimen *self);

/* Compares every byte of a page that `options` asked for, but for row state. */
void specimen_check(const specimen *self, const pgw_page *page, const pgw_iter_options *options);

#endif
