#include "input/reader/chunks.h"

#include <inttypes.h>

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* so that a small file has many chunks */
#define CHUNK_BYTES_MIN 16
#else
#define CHUNK_BYTES_MIN (16 * KIB)
#endif
#define CHUNK_BYTES_MAX (256 * KIB) /* with its rows, within a core's cache */
#define CHUNKS_PER_THREAD 4         /* so that little of a round is spent waiting for the last */
#define EXPANSION 5                 /* at worst, each byte is a delimiter and yields a float */

pgw_status pgw_chunks_init(pgw_engine *engine, pgw_chunks *chunks, uint64_t memory_bytes,
                           pgw_error *error)
{
    uint64_t text_bytes = memory_bytes / EXPANSION;
    uint64_t wanted = (uint64_t)CHUNKS_PER_THREAD * engine->options.threads;
    uint64_t count = MAX(MIN(wanted, text_bytes / CHUNK_BYTES_MIN), 1);

    PGW_TRY(pgw_alloc(engine, &chunks->list, count, sizeof(pgw_chunk), "the parser", error));
    chunks->count = (uint32_t)count;
    chunks->bytes_each = MAX(MIN(text_bytes / count, CHUNK_BYTES_MAX), CHUNK_BYTES_MIN);
    return PGW_OK;
}

static void clear_chunk(pgw_chunk *chunk)
{
    pgw_free(chunk->text);
    pgw_free(chunk->starts);
    pgw_free(chunk->values);
    pgw_free(chunk->offsets);
    pgw_free(chunk->indices);
    pgw_role_arrays_clear(&chunk->roles);
    pgw_remainders_clear(&chunk->noted);
    pgw_free(chunk->notes);
    *chunk = (pgw_chunk){0};
}

void pgw_chunks_clear(pgw_chunks *chunks)
{
    for (uint32_t i = 0; i < chunks->count; i++)
        clear_chunk(&chunks->list[i]);
    pgw_free(chunks->list);
    *chunks = (pgw_chunks){0};
}

/* Moves the source's next records into the chunk, which stays empty at the end of the source. */
static pgw_status cut(pgw_source *source, pgw_splitter splitter, size_t bytes, pgw_chunk *chunk,
                      pgw_error *error)
{
    pgw_span records;

    chunk->length = chunk->parsed = chunk->placed = chunk->placed_lines = 0;
    PGW_TRY(pgw_source_peek(source, splitter, 0, bytes, &records, error));
    PGW_TRY(pgw_grow(source->engine, &chunk->text, records.length, 1, "the parser", error));
    memcpy(chunk->text, records.text, records.length);
    chunk->length = records.length;
    pgw_source_consume(source, records.length);
    return PGW_OK;
}

static void parse(const pgw_grammar *grammar, pgw_chunk *chunk)
{
    if (chunk->parsed == 0)
        chunk->lines = pgw_count_lines((pgw_span){chunk->text, chunk->length});
    chunk->rows = chunk->dropped_rows = chunk->dropped_values = 0;
    chunk->features = chunk->note_count = 0;
    chunk->error_at = NULL;
    chunk->error.status = grammar->parse(grammar->context, chunk);
}

/* Starts a task for each chunk of a round, and gives their number: 0 at the end of the source. */
static pgw_status start_round(pgw_chunks *chunks, pgw_source *source, const pgw_grammar *grammar,
                              uint32_t *count, pgw_error *error)
{
    /* Long records make large chunks, and then there are fewer. */
    for (uint64_t bytes = 0;
         *count < chunks->count && bytes < chunks->count * chunks->bytes_each;) {
        pgw_chunk *chunk = &chunks->list[*count];
        pgw_status status = cut(source, grammar->splitter, chunks->bytes_each, chunk, error);

        /* A fault in the source recurs in the next round, when the lines before it are counted. */
        if (status != PGW_OK &&
            ((status != PGW_ERR_INPUT && status != PGW_ERR_BUDGET) || *count == 0))
            return status;
        if (chunk->length == 0)
            break;
        bytes += chunk->length;
        ++*count;
#pragma omp task
        parse(grammar, chunk);
    }
    return PGW_OK;
}

static pgw_status place_rows(const pgw_reader *reader, pgw_chunk *chunk, pgw_error *error)
{
    uint64_t line = reader->source->line;

    if (chunk->rows == chunk->lines)
        return pgw_reader_place(reader, line, chunk->rows, error);
    for (uint32_t row = 0; row < chunk->rows; row++) {
        chunk->placed_lines += pgw_count_lines(
            span_between(chunk->text + chunk->placed, chunk->text + chunk->starts[row]));
        chunk->placed = chunk->starts[row];
        PGW_TRY(pgw_reader_place(reader, line + chunk->placed_lines, 1, error));
    }
    return PGW_OK;
}

static pgw_status deliver(pgw_reader *reader, const pgw_grammar *grammar, pgw_chunk *chunk,
                          pgw_error *error)
{
    if (chunk->error_at)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s, line %" PRIu64 "%s", reader->source->name,
                        pgw_chunk_line(reader, chunk, chunk->error_at), chunk->error.message);
    if (chunk->error.status != PGW_OK)
        return pgw_error_copy(error, &chunk->error);
    PGW_TRY(grammar->settle(grammar->context, chunk, error));
    if (pgw_reader_wants_places(reader))
        PGW_TRY(place_rows(reader, chunk, error));
    reader->interpreter.conventions.plus_labels |= chunk->plus_labels;
    reader->interpreter.dropped_rows += chunk->dropped_rows;

    pgw_plain_batch batch = {.rows = chunk->rows,
                             .features = chunk->features,
                             .values = chunk->values,
                             .offsets = chunk->offsets,
                             .indices = chunk->indices};

    return pgw_reader_push(reader, &batch, &chunk->roles, &chunk->noted, error);
}

pgw_status pgw_chunks_read(pgw_chunks *chunks, pgw_reader *reader, const pgw_grammar *grammar,
                           pgw_error *error)
{
    for (;;) {
        pgw_status status = PGW_OK;
        uint32_t count = 0;

        /* The master reads, because the progress callback belongs on the calling thread. */
#pragma omp parallel num_threads(pgw_team(reader->engine, reader->engine->options.threads))
#pragma omp master
        status = start_round(chunks, reader->source, grammar, &count, error);

        if (status != PGW_OK || count == 0)
            return status;
        for (pgw_chunk *chunk = chunks->list; chunk < chunks->list + count; chunk++) {
            PGW_TRY(deliver(reader, grammar, chunk, error));
            while (chunk->parsed < chunk->length) {
                parse(grammar, chunk);
                PGW_TRY(deliver(reader, grammar, chunk, error));
                PGW_TRY(pgw_reader_poll(reader, error));
            }
            reader->source->line += chunk->lines;
            if (chunk->length > chunks->bytes_each)
                clear_chunk(chunk); /* or each in turn could grow to the longest record */
        }
    }
}
