/* The bytes of one file or pipe, inflated if they are gzip. */
#ifndef PGW_INPUT_SOURCE_BYTE_STREAM_H
#define PGW_INPUT_SOURCE_BYTE_STREAM_H

#include "base/engine.h"

/* Progress through all the streams of one input, in bytes as they are stored. */
typedef struct pgw_meter {
    uint64_t done;
    uint64_t total;
} pgw_meter;

typedef struct pgw_byte_stream pgw_byte_stream;

/*
 * "-" is standard input, and `name` is for messages. The arguments must outlive the stream, which
 * must be closed even after a failure.
 */
PGW_CHECKED pgw_status pgw_byte_stream_open(pgw_engine *engine, const char *path, const char *name,
                                            pgw_meter *meter, pgw_byte_stream **stream,
                                            pgw_error *error);
void pgw_byte_stream_close(pgw_byte_stream *stream);

/*
 * Gives fewer than `size` bytes only at the end, or before a fault. It fails only if it is
 * cancelled, so that the caller can use what came before a fault.
 */
PGW_CHECKED pgw_status pgw_byte_stream_read(pgw_byte_stream *stream, void *bytes, size_t size,
                                            size_t *got, pgw_error *error);

/* After a short read: fails unless the stream was whole. */
PGW_CHECKED pgw_status pgw_byte_stream_check_end(const pgw_byte_stream *stream, pgw_error *error);

#endif
