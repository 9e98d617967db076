/*
 * Parallel parsing of text, in rounds. The calling thread cuts the source into chunks of whole
 * records while the others parse those already cut. Then it alone settles and pushes each chunk.
 * Only settling may change shared state or fail, and it goes in file order, so neither the result
 * nor the error depends on the number of threads or the size of chunks.
 */
#ifndef PGW_INPUT_READER_CHUNKS_H
#define PGW_INPUT_READER_CHUNKS_H

#include "input/reader/reader.h"

/* The arrays are budgeted, grown by the grammar as it needs them, and kept from round to round. */
typedef struct pgw_chunk {
    char *text;
    size_t length;
    uint64_t lines;

    /* `parse` starts here, and moves it on. If its arrays fill early, it is called again. */
    size_t parsed;
    size_t placed;         /* the start of the last row whose line is known, or 0 */
    uint64_t placed_lines; /* before that */

    uint32_t rows;
    uint32_t dropped_rows;
    uint32_t dropped_values; /* of an append, whose features the cache lacks */
    uint32_t features;
    uint32_t *starts; /* of each row in the text */
    float *values;
    uint64_t *offsets;
    uint32_t *indices;
    pgw_role_arrays roles;
    pgw_remainders noted;

    void *notes; /* whatever else `parse` leaves for `settle` */
    uint32_t note_count;

    bool plus_labels; /* for the interpreter's conventions */

    /* Of delimited text. */
    uint32_t empty_rows; /* that gave no row; if they can give one, those after the last record */
    const char *after_rows; /* where those lie */
    uint32_t short_rows;
    const char *first_short_row;
    const char *last_row;

    pgw_error error;      /* why `parse` stopped */
    const char *error_at; /* if not NULL, the message is to follow the file and line of this byte */
} pgw_chunk;

typedef struct pgw_grammar {
    pgw_splitter splitter;
    /* Runs on any thread, writes only to the chunk, and describes a failure there. */
    pgw_status (*parse)(const void *context, pgw_chunk *chunk);
    pgw_status (*settle)(void *context, pgw_chunk *chunk, pgw_error *error);
    void *context;
} pgw_grammar;

typedef struct pgw_chunks {
    pgw_chunk *list;
    uint32_t count;
    size_t bytes_each;
} pgw_chunks;

/* Plans for the chunks and their rows to take at most `memory_bytes`. */
PGW_CHECKED pgw_status pgw_chunks_init(pgw_engine *engine, pgw_chunks *chunks,
                                       uint64_t memory_bytes, pgw_error *error);
void pgw_chunks_clear(pgw_chunks *chunks);

/* Parses and pushes the rest of the reader's current source. */
PGW_CHECKED pgw_status pgw_chunks_read(pgw_chunks *chunks, pgw_reader *reader,
                                       const pgw_grammar *grammar, pgw_error *error);

/* Grows one of a chunk's arrays. */
static inline pgw_status pgw_chunk_grow(pgw_engine *engine, pgw_chunk *chunk, void *array,
                                        uint64_t count, uint64_t size)
{
    return pgw_grow(engine, array, count, size, "the rows being parsed", &chunk->error);
}

/* The line of a byte of the chunk being settled. */
static inline uint64_t pgw_chunk_line(const pgw_reader *reader, const pgw_chunk *chunk,
                                      const char *at)
{
    return reader->source->line + pgw_count_lines(span_between(chunk->text, at));
}

#endif
