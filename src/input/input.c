#include "input/reader/reader.h"

static pgw_status read_sources(pgw_reader *reader, pgw_error *error)
{
    if (reader->input->places)
        reader->input->places->unit = reader->format == PGW_FORMAT_NPY ? "row" : "line";
    reader->interpreter.precision->checks_seconds = reader->format != PGW_FORMAT_CSV;
    switch (reader->format) {
    case PGW_FORMAT_NPY:
        return pgw_read_npy(reader, error);
    case PGW_FORMAT_LIBSVM:
        return pgw_read_libsvm(reader, error);
    default:
        return pgw_read_csv(reader, error);
    }
}

pgw_status pgw_input_read(pgw_engine *engine, const pgw_input *input, pgw_schema **schema,
                          pgw_error *error)
{
    PGW_TRACE_SCOPE(engine, "read the source", -1);
    pgw_format_tests tests = {pgw_looks_like_npy, pgw_looks_like_libsvm};
    pgw_reader reader;
    pgw_status status = pgw_reader_open(engine, input, tests, &reader, error);

    *schema = NULL;
    if (status == PGW_OK)
        status = read_sources(&reader, error);
    if (status == PGW_OK)
        *schema = pgw_schema_retain(reader.interpreter.schema);
    if (status == PGW_OK && input->shards) {
        *input->shards = reader.shards;
        reader.shards = (pgw_shards){0};
    }
    if (input->share_read && reader.meter.total) {
        uint64_t buffered = MIN(input->memory_bytes, reader.meter.done / 2);

        *input->share_read = (double)(reader.meter.done - buffered) / (double)reader.meter.total;
    }
    pgw_reader_close(&reader);
    return status;
}
