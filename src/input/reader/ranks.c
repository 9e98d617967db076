/*
 * Reading files as one of several ranks. Each looks at the leading records of the whole input, as a
 * single process would, and so finds the same format, columns and types. It then reads only its own
 * shards. What those alone have shown is pooled at the end.
 */
#include "input/reader/reader.h"

#include "input/columns/union.h"

pgw_status pgw_reader_deal(pgw_reader *reader, pgw_error *error)
{
    reader->shards_end = reader->shards.count;
    return pgw_shards_share(reader->engine, &reader->shards, &reader->own, error);
}

bool pgw_reader_owns(const pgw_reader *reader, const pgw_source *source)
{
    return pgw_rank_count(reader->engine) == 1 ||
           (source->shard >= reader->own.begin && source->shard < reader->own.end);
}

pgw_status pgw_reader_keep_own(pgw_reader *reader, pgw_error *error)
{
    if (pgw_rank_count(reader->engine) == 1)
        return PGW_OK;
    for (pgw_source **link = &reader->source; *link;) {
        pgw_source *source = *link;

        if (pgw_reader_owns(reader, source)) {
            link = &source->next;
            continue;
        }
        *link = source->next;
        reader->meter.done -= source->metered_bytes;
        pgw_source_close(source);
    }
    reader->meter.total = reader->own.bytes;
    reader->shards_opened = MAX(reader->shards_opened, reader->own.begin);
    reader->shards_end = reader->own.end;
    return reader->source ? PGW_OK : pgw_reader_open_next(reader, &reader->source, error);
}

pgw_status pgw_reader_pool(pgw_reader *reader, pgw_error *error)
{
    pgw_engine *engine = reader->engine;
    pgw_interpreter *interpreter = &reader->interpreter;
    int64_t features = interpreter->schema->features;

    if (pgw_rank_count(engine) == 1)
        return PGW_OK;
    PGW_TRY(pgw_allreduce(engine, &features, 1, PGW_REDUCE_MAX, "the number of columns", error));
    interpreter->schema->features = (uint32_t)features;
    PGW_TRY(pgw_pool_interpreters(engine, interpreter,
                                  interpreter->readings ? (uint32_t)features : 0, error));
    return pgw_unite_categories(interpreter->schema, NULL, error);
}
