/* Reads files of any supported format, once, and turns them into batches. */
#ifndef PGW_INPUT_READER_INPUT_H
#define PGW_INPUT_READER_INPUT_H

#include "input/columns/interpreter.h"
#include "input/source/places.h"
#include "input/source/shards.h"

#include <pagewood/files.h>

typedef struct pgw_input {
    const char *const *paths;        /* ends with NULL */
    const pgw_file_options *options; /* not NULL */
    pgw_intent intent;

    uint64_t memory_bytes; /* for buffers, at least 3 MiB; names and very long lines are extra */

    /*
     * Takes the rows in source order, on the calling thread. Values are finite or NaN, labels are
     * finite, weights are not negative, and CSR indices rise. Categories and classes are numbered
     * in any order, as the schema that pgw_input_read returns has them. Every batch has weights or
     * none does. `features` may grow from one CSR batch to the next.
     */
    pgw_batch_sink *push;
    void *context;
    pgw_places *places;  /* NULL, or zeroed to gain the place of each row */
    pgw_shards *shards;  /* NULL, or zeroed to gain the files that were read */
    char **role_columns; /* NULL, or a NULL for each role, to gain its column's name in a header */
    double *share_read;  /* NULL, or to gain the least share of the bytes that was parsed, or 0 */
} pgw_input;

/* On success the caller owns `schema`, in which every categorical feature has names. */
PGW_CHECKED pgw_status pgw_input_read(pgw_engine *engine, const pgw_input *input,
                                      pgw_schema **schema, pgw_error *error);

#endif
