/*
 * One call of pgw_input_read: the queue of sources, and what the formats have in common. Rows come
 * in the order of the files. Neither they nor the error depend on the threads or the budget.
 *
 * Each of several ranks looks at the leading records of the whole input, as a single process would,
 * and so finds the same format, columns and types. It then reads only its own shards. What those
 * alone have shown is pooled at the end.
 */
#ifndef PGW_INPUT_READER_READER_H
#define PGW_INPUT_READER_READER_H

#include "input/columns/binding.h"
#include "input/reader/input.h"
#include "input/source/source.h"

/* How much of a text file is looked at to tell its format, its delimiter and its header. */
#define PGW_SNIFF_BYTES (64 * KIB)

/* These tell a format from a file's first bytes, or whole lines. */
typedef struct pgw_format_tests {
    bool (*is_npy)(pgw_span start);
    bool (*is_libsvm)(pgw_span lines);
} pgw_format_tests;

typedef struct pgw_reader {
    pgw_engine *engine;
    const pgw_input *input;
    const pgw_file_options *options;
    pgw_column_options column_options; /* those of `options` */
    pgw_interpreter interpreter;       /* whose schema the format makes */
    pgw_format_tests tests;
    pgw_format format; /* known once there is a source */

    pgw_shards shards;
    size_t shards_opened;
    size_t shards_end; /* none is opened from here on */
    pgw_shard_run own; /* with several ranks, this one's */
    pgw_meter meter;
    pgw_source *source; /* being read, or NULL at the end; any opened ahead are linked behind it */

    uint64_t earlier_rows; /* of the sources before the current one */
} pgw_reader;

/* Opens the first source that is not empty. The reader must be closed even after a failure. */
PGW_CHECKED pgw_status pgw_reader_open(pgw_engine *engine, const pgw_input *input,
                                       pgw_format_tests tests, pgw_reader *reader,
                                       pgw_error *error);
void pgw_reader_close(pgw_reader *reader);

/* Makes source->next the source that follows, or NULL if there is none. Empty ones are skipped. */
PGW_CHECKED pgw_status pgw_reader_look_past(pgw_reader *reader, pgw_source *source,
                                            pgw_error *error);

/* Closes the current source, and makes the next one current. */
PGW_CHECKED pgw_status pgw_reader_advance(pgw_reader *reader, pgw_error *error);

static inline bool pgw_reader_wants_places(const pgw_reader *reader)
{
    return reader->input->places && !reader->input->places->is_full;
}

/* Notes that the next `rows` to be pushed lie in the current source, from `line` on. */
static inline pgw_status pgw_reader_place(const pgw_reader *reader, uint64_t line, uint64_t rows,
                                          pgw_error *error)
{
    return pgw_places_add(reader->engine, reader->input->places, reader->source->name, line, rows,
                          error);
}

/* Binds the first table, and makes the schema. */
PGW_CHECKED pgw_status pgw_reader_bind(pgw_reader *reader, pgw_binding *columns, pgw_error *error);

/* Completes a batch with its roles, takes what was noted of it, and pushes it unless it is empty.
 */
PGW_CHECKED pgw_status pgw_reader_push(pgw_reader *reader, pgw_plain_batch *batch,
                                       const pgw_role_arrays *roles, pgw_remainders *noted,
                                       pgw_error *error);

/* Collective. Follows the last row. `columns` is NULL for a format that has none. */
PGW_CHECKED pgw_status pgw_reader_finish(pgw_reader *reader, const pgw_binding *columns,
                                         pgw_error *error);

/* Lets the caller cancel, during long work that reads nothing. */
PGW_CHECKED pgw_status pgw_reader_poll(pgw_reader *reader, pgw_error *error);

bool pgw_reader_owns(const pgw_reader *reader, const pgw_source *source);

/* Once columns and types are known, goes on to this rank's shards. There may then be no source. */
PGW_CHECKED pgw_status pgw_reader_keep_own(pgw_reader *reader, pgw_error *error);

/* The formats. Each reads all the sources. */
PGW_CHECKED pgw_status pgw_read_csv(pgw_reader *reader, pgw_error *error);
PGW_CHECKED pgw_status pgw_read_libsvm(pgw_reader *reader, pgw_error *error);
PGW_CHECKED pgw_status pgw_read_npy(pgw_reader *reader, pgw_error *error);

/* These tell a format from a file's first bytes, or whole lines. */
bool pgw_looks_like_npy(pgw_span start);
bool pgw_looks_like_libsvm(pgw_span lines);

#endif
