/*
 * The fuzz targets for what Pagewood itself writes. An input stands in for one piece of a forgery,
 * and has the checksums that lead to it recomputed.
 *
 *     manifest   u8 forgery, then the file without its checksum
 *     index      u8 forgery, u8 part, then the file
 *     page       u8 forgery, u8 part, u8 block, u16 size once decoded (0: it is not compressed),
 *                then that block of the first page
 *     model      the file, whose record is given the right digest before training resumes from it
 */
#ifndef PGW_TESTS_FUZZ_READERS_H
#define PGW_TESTS_FUZZ_READERS_H

#include "forgery.h"

typedef struct reader_target {
    const char *name;

    /* Returns the first failure of a reader or a consumer, and aborts if any breaks a promise. */
    pgw_status (*read)(span input, pgw_error *error);

    /* Gives sound inputs, of every piece that the forgeries have. */
    void (*sample)(void (*take)(span input));

    bool is_text;
} reader_target;

enum {
    READER_MANIFEST,
    READER_INDEX,
    READER_PAGE,
    READER_MODEL,
    READER_TARGETS,
};

extern const reader_target reader_targets[READER_TARGETS];

/* Makes the forgeries, in the working directory. */
void readers_open(void);
void readers_close(void);
const forgery *readers_forgery(int number);

#endif
