/*
 * One file or pipe, plain or gzip, read once from start to end. Parsers may look ahead as far as
 * they like, which is how a pipe has its format and column types found without being read twice.
 * The bytes do not depend on how the reads fall, and damage or a change of the file is an error,
 * never an early end.
 */
#ifndef PGW_INPUT_SOURCE_SOURCE_H
#define PGW_INPUT_SOURCE_SOURCE_H

#include "input/source/byte_stream.h"
#include "input/source/text.h"

#define PGW_RECORD_BYTES_MAX (64 * MIB)

typedef struct pgw_source {
    pgw_engine *engine;
    pgw_meter *meter;
    const char *name;      /* for messages */
    pgw_byte_stream *file; /* NULL once it has been read to its end */
    uint64_t read_bytes;   /* after decompression */
    uint64_t content;      /* a hash of those bytes, as far as `hashed_bytes_max` */
    uint64_t hashed_bytes_max;
    uint64_t metered_bytes;

    const char *encoding; /* NULL for UTF-8, which needs none of the next four */
    iconv_t decoder;
    char *encoded; /* what was read and is not yet decoded */
    size_t encoded_length;
    bool undecodable; /* `encoded` begins with bytes that are no character */

    char *buffer; /* the bytes from begin to end have been read and not consumed */
    size_t begin;
    size_t end;
    uint64_t line; /* from 1; whoever consumes text adds its lines once they are parsed */

    size_t shard;            /* its place in the reader's list */
    bool at_table;           /* whatever stood above its table has been consumed */
    uint64_t empty_rows;     /* of delimiters alone, that stood directly above its table */
    struct pgw_source *next; /* for the reader's queue */
} pgw_source;

/*
 * Text in an `encoding` other than NULL comes out as UTF-8. The arguments must outlive the source,
 * which must be closed even after a failure.
 */
PGW_CHECKED pgw_status pgw_source_open(pgw_engine *engine, const char *path, const char *encoding,
                                       pgw_meter *meter, pgw_source **source, pgw_error *error);
void pgw_source_close(pgw_source *source);

/* Reads until `bytes` lie ahead or the source ends. Moves the bytes that lay ahead before. */
PGW_CHECKED pgw_status pgw_source_fill(pgw_source *source, size_t bytes, pgw_error *error);

static inline pgw_span pgw_source_ahead(const pgw_source *source)
{
    return (pgw_span){source->buffer + source->begin, source->end - source->begin};
}

static inline void pgw_source_consume(pgw_source *source, size_t bytes)
{
    source->begin += bytes;
}

/* The line of the byte that lies `offset` ahead. */
static inline uint64_t pgw_source_line(const pgw_source *source, size_t offset)
{
    return source->line + pgw_count_lines((pgw_span){pgw_source_ahead(source).text, offset});
}

/* Finds where records end. One with no function takes every line for a record. */
typedef struct pgw_splitter {
    size_t (*whole_records)(const void *context, pgw_span text); /* their length */
    const void *context;
} pgw_splitter;

/*
 * Gives about `bytes` of whole records, from `offset` ahead: at least one unless the source has
 * ended. They finish with a line end even if the file does not, so scans need no other bound.
 * A failure to read is held back until the records before it have been given.
 */
PGW_CHECKED pgw_status pgw_source_peek(pgw_source *source, pgw_splitter splitter, size_t offset,
                                       size_t bytes, pgw_span *records, pgw_error *error);

#endif
