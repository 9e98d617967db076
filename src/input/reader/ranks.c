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
