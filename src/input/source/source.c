#include "input/source/source.h"

#include <errno.h>
#include <inttypes.h>

/*
 * Reads grow from the least to the most, so that a small file takes little. The most stays in the
 * processor's cache. Caches store a hash that is chained by read, so both are part of their format.
 */
#define READ_BYTES_MIN KIB
#define READ_BYTES_MAX (256 * KIB)

static const char what[] = "the lines of an input file";

pgw_status pgw_source_open(pgw_engine *engine, const char *path, const char *encoding,
                           pgw_meter *meter, pgw_source **source, pgw_error *error)
{
    bool standard = strcmp(path, "-") == 0;

    PGW_TRY(pgw_alloc(engine, source, 1, sizeof **source, what, error));
    **source = (pgw_source){.engine = engine,
                            .meter = meter,
                            .name = standard ? "standard input" : path,
                            .hashed_bytes_max = UINT64_MAX,
                            .line = 1};
    if (encoding) {
        (*source)->decoder = pgw_iconv_open("UTF-8", encoding);
        if ((*source)->decoder == (iconv_t)-1 && errno != EINVAL)
            return PGW_FAIL_ERRNO(error, errno, "cannot decode %s", (*source)->name);
        if ((*source)->decoder == (iconv_t)-1)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "there is no encoding %s; `iconv -l` lists them",
                            pgw_quote(span_of(encoding)).text);
        (*source)->encoding = encoding;
    }
    return pgw_byte_stream_open(engine, path, (*source)->name, meter, &(*source)->file, error);
}

/* Many small files may be held in memory at once, so each keeps no more than its text. */
static void end_reading(pgw_source *source)
{
    pgw_byte_stream_close(source->file);
    if (source->encoding)
        pgw_iconv_close(source->decoder);
    pgw_free(source->encoded);
    source->file = NULL;
    source->encoding = source->encoded = NULL;
}

void pgw_source_close(pgw_source *source)
{
    if (!source)
        return;
    end_reading(source);
    pgw_free(source->buffer);
    pgw_free(source);
}

/* The stream remembers a fault, so this gives the same one however often it is reached. */
static pgw_status finish(pgw_source *source, pgw_error *error)
{
    PGW_TRY(pgw_byte_stream_check_end(source->file, error));
    source->undecodable = source->encoded_length > 0;
    if (source->undecodable)
        return PGW_OK;
    end_reading(source);
    return PGW_OK;
}

/* One byte more than is asked, for a last line that lacks its end. */
static pgw_status make_room(pgw_source *source, size_t bytes, pgw_error *error)
{
    if (source->begin) {
        memmove(source->buffer, source->buffer + source->begin, source->end - source->begin);
        source->end -= source->begin;
        source->begin = 0;
    }
    return pgw_grow(source->engine, &source->buffer, source->end + bytes + 1, 1, what, error);
}

/* Moves the whole characters of `encoded` to the buffer. */
static pgw_status decode(pgw_source *source, bool last, pgw_error *error)
{
    const size_t character_bytes_max = 16; /* that iconv makes of one */
    char *in = source->encoded;
    int failure = E2BIG;

    while (failure == E2BIG) {
        size_t room = source->encoded_length + 2 * character_bytes_max;

        PGW_TRY(make_room(source, room, error));

        char *out = source->buffer + source->end;
        size_t result = iconv(source->decoder, &in, &source->encoded_length, &out, &room);

        /* Some decoders hold a letter back, in case an accent follows. */
        if (result != (size_t)-1 && last)
            result = iconv(source->decoder, NULL, NULL, &out, &room);
        failure = result == (size_t)-1 ? errno : 0;
        source->end = (size_t)(out - source->buffer);
    }
    memmove(source->encoded, in, source->encoded_length);
    source->undecodable = failure == EILSEQ;
    return PGW_OK;
}

/* The sizes of reads depend on nothing but the file, so neither does the point of a failure,
 * nor the hash. */
static pgw_status read_more(pgw_source *source, pgw_error *error)
{
    size_t size = MIN(MAX(source->read_bytes, READ_BYTES_MIN), READ_BYTES_MAX);
    char **bytes = source->encoding ? &source->encoded : &source->buffer;
    size_t *length = source->encoding ? &source->encoded_length : &source->end;

    if (source->undecodable)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s, line %" PRIu64 ": the text is not %s; name the right `encoding`",
                        source->name, pgw_source_line(source, source->end - source->begin),
                        source->encoding);
    if (source->encoding)
        PGW_TRY(pgw_grow(source->engine, bytes, *length + size, 1, what, error));
    else
        PGW_TRY(make_room(source, size, error));

    uint64_t metered = source->meter->done;
    size_t got;

    PGW_TRY(pgw_byte_stream_read(source->file, *bytes + *length, size, &got, error));
    if (got > 0 && source->read_bytes < source->hashed_bytes_max)
        source->content =
            pgw_hash(*bytes + *length, MIN(got, source->hashed_bytes_max - source->read_bytes),
                     source->content);
    *length += got;
    source->read_bytes += got;
    source->metered_bytes += source->meter->done - metered;
    if (source->encoding)
        PGW_TRY(decode(source, got < size, error));
    return got < size ? finish(source, error) : PGW_OK;
}

pgw_status pgw_source_fill(pgw_source *source, size_t bytes, pgw_error *error)
{
    while (source->file && source->end - source->begin < bytes)
        PGW_TRY(read_more(source, error));
    return PGW_OK;
}

pgw_status pgw_source_peek(pgw_source *source, pgw_splitter splitter, size_t offset, size_t bytes,
                           pgw_span *records, pgw_error *error)
{
    for (size_t asked = bytes;; bytes = MIN(2 * bytes, PGW_RECORD_BYTES_MAX)) {
        pgw_status status = pgw_source_fill(source, offset + bytes + 1, error);

        if (status == PGW_ERR_BUDGET && bytes > asked)
            return PGW_FAIL(error, status,
                            "%s, line %" PRIu64 ": the record is longer than the memory budget "
                            "allows; is a quote left open?",
                            source->name, pgw_source_line(source, offset));
        if (status != PGW_OK && status != PGW_ERR_INPUT)
            return status;
        if (!source->file && source->end > source->begin && source->buffer[source->end - 1] != '\n')
            source->buffer[source->end++] = '\n';

        pgw_span ahead = pgw_source_ahead(source);

        *records = (pgw_span){ahead.text + offset, MIN(ahead.length - offset, bytes)};
        if (!source->file && offset + records->length == ahead.length)
            return PGW_OK;
        records->length = splitter.whole_records
                              ? splitter.whole_records(splitter.context, *records)
                              : pgw_whole_lines(*records);
        if (records->length)
            return PGW_OK;
        if (status != PGW_OK && ahead.length - offset <= bytes)
            return status;
        if (bytes == PGW_RECORD_BYTES_MAX)
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "%s, line %" PRIu64 ": the record is longer than the limit of %" PRIu64
                            " MiB; is a quote left open?",
                            source->name, pgw_source_line(source, offset),
                            PGW_RECORD_BYTES_MAX / MIB);
    }
}
