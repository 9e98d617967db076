#include "input/reader.h"

#define MAGIC_BYTES 16

static const char *const format_names[] = {
    [PGW_FORMAT_CSV] = "delimited text",
    [PGW_FORMAT_LIBSVM] = "LIBSVM text",
    [PGW_FORMAT_NPY] = "a .npy array",
};

/* Files that people bring and that would otherwise fail as garbled text. */
static pgw_status refuse_foreign(const pgw_source *source, pgw_error *error)
{
    static const struct {
        const char *magic;
        const char *advice;
    } kinds[] = {
        {"PAR1\x15", "a Parquet file; export it as CSV or .npy"},
        {"PK\x03\x04", "a zip, .npz or .xlsx archive; unpack it, or export it as CSV"},
        {"\x28\xB5\x2F\xFD", "zstd data; pipe it through zstdcat"},
        {"\xFD\x37zXZ", "xz data; pipe it through xzcat"},
        {"BZh91AY", "bzip2 data; pipe it through bzcat"},
        {"\xFF\xFE", "UTF-16 text; convert it to UTF-8, with iconv for example"},
        {"\xFE\xFF", "UTF-16 text; convert it to UTF-8, with iconv for example"},
    };
    pgw_span start = pgw_source_ahead(source);

    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        if (span_starts_with(start, span_of(kinds[i].magic)))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s is %s", source->name, kinds[i].advice);
    if (memchr(start.text, '\0', start.length))
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s is neither UTF-8 text nor a .npy array",
                        source->name);
    return PGW_OK;
}

/* Consumes a byte-order mark and blank lines, and gives the lines that follow. */
static pgw_status skip_to_text(pgw_source *source, pgw_span *lines, pgw_error *error)
{
    pgw_span mark = span_of("\xEF\xBB\xBF");
    size_t blank;

    if (span_starts_with(pgw_source_ahead(source), mark))
        pgw_source_consume(source, mark.length);
    do {
        PGW_TRY(pgw_source_peek(source, (pgw_cutter){0}, 0, PGW_SNIFF_BYTES, lines, error));
        blank = 0;
        for (size_t i = 0; i < lines->length; i++) {
            if (is_line_end(lines->text[i]))
                blank = i + 1;
            else if (lines->text[i] != ' ')
                break;
        }
        source->line = pgw_source_line(source, blank);
        pgw_source_consume(source, blank);
    } while (blank);
    return PGW_OK;
}

/* Gives PGW_FORMAT_AUTO for a source with nothing in it. */
static pgw_status detect_format(pgw_source *source, pgw_format *format, pgw_error *error)
{
    pgw_span lines;

    *format = PGW_FORMAT_AUTO;
    PGW_TRY(pgw_source_fill(source, MAGIC_BYTES, error));
    if (pgw_looks_like_npy(pgw_source_ahead(source))) {
        *format = PGW_FORMAT_NPY;
        return PGW_OK;
    }
    PGW_TRY(refuse_foreign(source, error));
    PGW_TRY(skip_to_text(source, &lines, error));
    if (lines.length)
        *format = pgw_looks_like_libsvm(lines) ? PGW_FORMAT_LIBSVM : PGW_FORMAT_CSV;
    return PGW_OK;
}

static pgw_status accept_format(pgw_reader *reader, const pgw_source *source, pgw_format found,
                                pgw_error *error)
{
    bool forced = reader->options->format != PGW_FORMAT_AUTO;
    bool both_text = found != PGW_FORMAT_NPY && reader->format != PGW_FORMAT_NPY;

    if (reader->format == PGW_FORMAT_AUTO)
        reader->format = found;
    /* A LIBSVM shard whose rows have no entries looks like a table of one column. */
    if (found == reader->format || (both_text && (forced || found == PGW_FORMAT_CSV)))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s is %s, but %s %s", source->name, format_names[found],
                    forced ? "--format asks for" : "the first file is",
                    format_names[reader->format]);
}

/* `link` is the end of the queue, which owns the source from the start. */
static pgw_status open_next(pgw_reader *reader, pgw_source **link, pgw_error *error)
{
    while (reader->shards_opened < reader->shards.count) {
        const char *path = reader->shards.paths[reader->shards_opened++];
        pgw_format found;

        PGW_TRY(pgw_source_open(reader->engine, path, &reader->meter, link, error));
        PGW_TRY(detect_format(*link, &found, error));
        if (found != PGW_FORMAT_AUTO)
            return accept_format(reader, *link, found, error);
        pgw_source_close(*link);
        *link = NULL;
    }
    return PGW_OK;
}

pgw_status pgw_reader_open(pgw_engine *engine, const pgw_input *input, pgw_reader *reader,
                           pgw_error *error)
{
    const pgw_file_options *options = input->options;

    *reader = (pgw_reader){
        .engine = engine, .input = input, .options = options, .format = options->format};
    if ((unsigned)options->format > PGW_FORMAT_NPY || (unsigned)options->header > PGW_HEADER_ABSENT)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the format or header option is out of range");
    PGW_TRY(pgw_missing_init(engine, &reader->missing, options->missing, error));
    PGW_TRY(pgw_shards_list(engine, input->paths, &reader->shards, error));
    reader->meter.total = reader->shards.has_pipe ? 0 : reader->shards.bytes;
    PGW_TRY(open_next(reader, &reader->source, error));
    if (!reader->source)
        return PGW_FAIL(error, PGW_ERR_INPUT, "there are no rows: %s is empty",
                        input->paths[1] || strcmp(input->paths[0], "-") == 0 ? "the input"
                                                                             : input->paths[0]);
    return PGW_OK;
}

static void close_current(pgw_reader *reader)
{
    pgw_source *source = reader->source;

    reader->source = source->next;
    pgw_source_close(source);
}

void pgw_reader_close(pgw_reader *reader)
{
    while (reader->source)
        close_current(reader);
    pgw_schema_release(reader->schema);
    pgw_shards_clear(&reader->shards);
    pgw_missing_clear(&reader->missing);
}

pgw_status pgw_reader_look_past(pgw_reader *reader, pgw_source *source, pgw_error *error)
{
    return source->next ? PGW_OK : open_next(reader, &source->next, error);
}

pgw_status pgw_reader_advance(pgw_reader *reader, pgw_error *error)
{
    close_current(reader);
    return reader->source ? PGW_OK : open_next(reader, &reader->source, error);
}

pgw_status pgw_reader_adopt_expected(pgw_reader *reader, pgw_error *error)
{
    const pgw_schema *expected = reader->input->expected;

    PGW_TRY(pgw_schema_create(reader->engine, expected->features, &reader->schema, error));
    for (uint32_t i = 0; i < expected->names.count; i++)
        PGW_TRY(pgw_schema_add_name(reader->schema, pgw_schema_name(expected, i), error));
    for (uint32_t i = 0; i < expected->dictionary_count; i++)
        PGW_TRY(pgw_schema_set_categorical(reader->schema, expected->dictionaries[i].feature, 0,
                                           error));
    return PGW_OK;
}
