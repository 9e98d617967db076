/*
 * Reading files as one of several ranks. Each looks at the leading records of the whole input, as a
 * single process would, and so finds the same format, columns and types. It then reads only its own
 * shards. What those alone have shown is pooled at the end.
 */
#include "input/reader.h"

#include "input/columns/union.h"

static const char what[] = "the types of columns";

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

/* A column that is empty in the leading records is typed by its first value on each rank. */
static pgw_status pool_types(pgw_reader *reader, pgw_reading *readings, int64_t *types,
                             pgw_error *error)
{
    uint32_t features = reader->schema->features;

    for (uint32_t feature = 0; feature < features; feature++)
        types[feature] = readings[feature].type;
    PGW_TRY(pgw_allreduce(reader->engine, types, features, PGW_REDUCE_MAX, what, error));
    for (uint32_t feature = 0; feature < features; feature++) {
        const char *name = pgw_schema_name(reader->schema, feature);

        if (readings[feature].type != PGW_CELLS_UNKNOWN && readings[feature].type != types[feature])
            return PGW_FAIL(error, PGW_ERR_INPUT,
                            "column %s is empty in the leading records, and its values differ in "
                            "type from rank to rank; settle it with --categorical or --ignore",
                            pgw_quote(span_of(name ? name : "")).text);
        readings[feature].type = (uint8_t)types[feature];
    }
    return PGW_OK;
}

pgw_status pgw_reader_pool(pgw_reader *reader, pgw_reading *readings, pgw_error *error)
{
    pgw_engine *engine = reader->engine;
    int64_t sums[] = {(int64_t)reader->rows, (int64_t)reader->dropped_rows,
                      reader->conventions.plus_labels};
    int64_t features = reader->schema->features;

    if (pgw_rank_count(engine) == 1)
        return PGW_OK;
    PGW_TRY(pgw_allreduce(engine, sums, LENGTH_OF(sums), PGW_REDUCE_SUM, "the rows read", error));
    PGW_TRY(pgw_allreduce(engine, &features, 1, PGW_REDUCE_MAX, "the number of columns", error));
    reader->rows = (uint64_t)sums[0];
    reader->dropped_rows = (uint64_t)sums[1];
    reader->conventions.plus_labels = sums[2] > 0;
    reader->schema->features = (uint32_t)features;
    if (readings) {
        int64_t *types;

        PGW_TRY(pgw_alloc(engine, &types, reader->schema->features, sizeof *types, what, error));

        pgw_status status = pool_types(reader, readings, types, error);

        pgw_free(types);
        PGW_TRY(status);
    }
    return pgw_unite_categories(reader->schema, NULL, error);
}
