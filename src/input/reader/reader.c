#include "input/reader/reader.h"

#include "input/columns/summary.h"
#include "input/columns/union.h"

#include <inttypes.h>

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
        {"PAR1\x15", "a Parquet file; read it with Pagewood's Python package, or export it as CSV"},
        {"ARROW1", "an Arrow file; read it with Pagewood's Python package, or export it as CSV"},
        {"\xD0\xCF\x11\xE0", "an .xls workbook; export it as CSV"},
        {"{\"", "JSON; export it as CSV"},
        {"{\n", "JSON; export it as CSV"},
        {"[{", "JSON; export it as CSV"},
        {"[\n", "JSON; export it as CSV"},
        {"<!DOCTYPE", "a web page, not a table"},
        {"PK\x03\x04", "a zip, .npz or .xlsx archive; unpack it, or export it as CSV"},
        {"\x28\xB5\x2F\xFD", "zstd data; pipe it through zstdcat"},
        {"\xFD\x37zXZ", "xz data; pipe it through xzcat"},
        {"BZh91AY", "bzip2 data; pipe it through bzcat"},
        {"\xFF\xFE", "UTF-16 text; read it with `encoding` UTF-16"},
        {"\xFE\xFF", "UTF-16 text; read it with `encoding` UTF-16"},
    };
    pgw_span start = pgw_source_ahead(source);

    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        if (span_starts_with(start, span_of(kinds[i].magic)))
            return PGW_FAIL(error, PGW_ERR_INPUT, "%s is %s", source->name, kinds[i].advice);

    const char *nul = memchr(start.text, '\0', start.length);

    if (nul)
        return PGW_FAIL(error, PGW_ERR_INPUT,
                        "%s is neither UTF-8 text nor a .npy array: line %" PRIu64
                        " has a NUL byte; `encoding` names any other encoding",
                        source->name, pgw_source_line(source, (size_t)(nul - start.text) + 1));
    return PGW_OK;
}

/* Consumes a byte-order mark, the lines above `first_line` and blank ones. Gives what follows. */
static pgw_status skip_to_text(pgw_source *source, uint32_t first_line, pgw_span *lines,
                               pgw_error *error)
{
    size_t skipped;

    if (span_starts_with(pgw_source_ahead(source), span_of(PGW_BYTE_ORDER_MARK)))
        pgw_source_consume(source, strlen(PGW_BYTE_ORDER_MARK));
    do {
        PGW_TRY(pgw_source_peek(source, (pgw_splitter){0}, 0, PGW_SNIFF_BYTES, lines, error));
        skipped = 0;
        for (pgw_span rest = *lines; rest.length; source->line++) {
            pgw_span line = pgw_take_line(&rest);

            if (source->line >= first_line && span_trimmed(line).length)
                break;
            source->empty_rows +=
                source->line >= first_line && memchr(line.text, '\t', line.length);
            skipped = lines->length - rest.length;
        }
        pgw_source_consume(source, skipped);
    } while (skipped);
    return PGW_OK;
}

/* Gives PGW_FORMAT_AUTO for a source with nothing in it. */
static pgw_status detect_format(const pgw_reader *reader, pgw_source *source, pgw_format *format,
                                pgw_error *error)
{
    pgw_span lines;

    *format = PGW_FORMAT_AUTO;
    PGW_TRY(pgw_source_fill(source, MAGIC_BYTES, error));
    if (reader->tests.is_npy(pgw_source_ahead(source))) {
        *format = PGW_FORMAT_NPY;
        return PGW_OK;
    }
    PGW_TRY(refuse_foreign(source, error));
    PGW_TRY(skip_to_text(source, reader->options->first_line, &lines, error));
    if (lines.length)
        *format = reader->tests.is_libsvm(lines) ? PGW_FORMAT_LIBSVM : PGW_FORMAT_CSV;
    return PGW_OK;
}

static pgw_status accept_format(pgw_reader *reader, const pgw_source *source, pgw_format found,
                                pgw_error *error)
{
    bool forced = reader->options->format != PGW_FORMAT_AUTO;
    bool both_text = found != PGW_FORMAT_NPY && reader->format != PGW_FORMAT_NPY;

    /* Only a table has a delimiter. */
    if (both_text && reader->options->delimiter && !forced)
        found = PGW_FORMAT_CSV;
    if (reader->format == PGW_FORMAT_AUTO)
        reader->format = found;
    /* A LIBSVM shard whose rows have no entries looks like a table of one column. */
    if (found == reader->format || (both_text && (forced || found == PGW_FORMAT_CSV)))
        return PGW_OK;
    return PGW_FAIL(error, PGW_ERR_INPUT, "%s is %s, but %s %s", source->name, format_names[found],
                    forced ? "`format` asks for" : "the first file is",
                    format_names[reader->format]);
}

/* Opens the next source that is not empty, if any. `link` ends the queue, which owns it. */
static pgw_status open_next(pgw_reader *reader, pgw_source **link, pgw_error *error)
{
    while (reader->shards_opened < reader->shards_end) {
        const char *path = reader->shards.paths[reader->shards_opened++];
        pgw_format found;

        PGW_TRY(pgw_source_open(reader->engine, path, reader->options->encoding, &reader->meter,
                                link, error));
        (*link)->shard = reader->shards_opened - 1;
        PGW_TRY(detect_format(reader, *link, &found, error));
        if (found != PGW_FORMAT_AUTO)
            return accept_format(reader, *link, found, error);
        reader->shards.files[(*link)->shard].content = (*link)->content;
        pgw_source_close(*link);
        *link = NULL;
    }
    return PGW_OK;
}

static pgw_status check_options(const pgw_file_options *options, pgw_error *error)
{
    if ((unsigned)options->format > PGW_FORMAT_NPY ||
        (unsigned)options->header > PGW_HEADER_ABSENT ||
        (unsigned)options->decimal > PGW_DECIMAL_COMMA ||
        (unsigned)options->date_order > PGW_DATE_ORDER_YMD)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                        "the format, header, decimal or date_order option is out of range");
    /* Letters, digits and the like could lie within a number. */
    if (options->delimiter && !strchr("\t\x01\x1F !$%&*,/:;=@\\^|~", options->delimiter))
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "%s cannot be a delimiter",
                        pgw_quote((pgw_span){&options->delimiter, 1}).text);
    return PGW_OK;
}

static pgw_column_options column_options_of(const pgw_file_options *options)
{
    return (pgw_column_options){
        {pgw_one_column(&options->label), pgw_one_column(&options->weight),
         pgw_one_column(&options->label_lower_bound), pgw_one_column(&options->label_upper_bound),
         pgw_one_column(&options->base_margin), pgw_one_column(&options->qid)},
        options->ignore,
        options->categorical,
        options->missing,
        options->not_missing,
        .drop_unlabeled = options->drop_unlabeled};
}

pgw_status pgw_reader_open(pgw_engine *engine, const pgw_input *input, pgw_format_tests tests,
                           pgw_reader *reader, pgw_error *error)
{
    const pgw_file_options *options = input->options;

    *reader = (pgw_reader){engine,         input,
                           options,        column_options_of(options),
                           .tests = tests, .format = options->format};
    PGW_TRY(check_options(options, error));
    PGW_TRY(pgw_interpreter_open(engine, input->intent, &reader->column_options, false,
                                 &reader->interpreter, error));
    PGW_TRY(pgw_shards_list(engine, input->paths, &reader->shards, error));
    reader->shards_end = reader->shards.count;
    PGW_TRY(pgw_shards_share(engine, &reader->shards, &reader->own, error));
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
    pgw_shards_clear(&reader->shards);
    pgw_interpreter_close(&reader->interpreter);
}

pgw_status pgw_reader_bind(pgw_reader *reader, pgw_binding *columns, pgw_error *error)
{
    char **names = reader->input->role_columns;

    PGW_TRY(pgw_bind(&reader->interpreter, &reader->column_options, NULL, columns, error));
    for (uint32_t i = 0; names && columns->has_header && i < columns->names.count; i++)
        if (columns->targets[i] >= PGW_QID && columns->targets[i] <= PGW_LABEL)
            PGW_TRY(pgw_copy_text(reader->engine, &names[pgw_role_number(columns->targets[i])],
                                  pgw_column_name(columns, i).text, error));
    return PGW_OK;
}

pgw_status pgw_reader_push(pgw_reader *reader, pgw_plain_batch *batch, const pgw_role_arrays *roles,
                           pgw_remainders *noted, pgw_error *error)
{
    pgw_role_arrays_lend(roles, batch);
    batch->first_row = reader->interpreter.rows;
    PGW_TRY(pgw_finish_batch(&reader->interpreter, batch, noted, error));
    return batch->rows ? reader->input->push(reader->input->context, batch, error) : PGW_OK;
}

/* Collective. Makes the interpreter's findings those of all the rows. */
static pgw_status pool_findings(pgw_reader *reader, pgw_error *error)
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

pgw_status pgw_reader_finish(pgw_reader *reader, const pgw_binding *columns, pgw_error *error)
{
    PGW_TRY(pool_findings(reader, error));
    PGW_TRY(pgw_remember_types(&reader->interpreter, error));
    return pgw_summarize(&reader->interpreter, columns, error);
}

pgw_status pgw_reader_poll(pgw_reader *reader, pgw_error *error)
{
    return pgw_progress(reader->engine, "reading", reader->meter.done, reader->meter.total, error);
}

pgw_status pgw_reader_look_past(pgw_reader *reader, pgw_source *source, pgw_error *error)
{
    return source->next ? PGW_OK : open_next(reader, &source->next, error);
}

pgw_status pgw_reader_advance(pgw_reader *reader, pgw_error *error)
{
    pgw_shard *shard = &reader->shards.files[reader->source->shard];

    shard->content = reader->source->content;
    shard->rows = reader->interpreter.rows - reader->earlier_rows;
    reader->earlier_rows = reader->interpreter.rows;
    close_current(reader);
    return reader->source ? PGW_OK : open_next(reader, &reader->source, error);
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
    return reader->source ? PGW_OK : open_next(reader, &reader->source, error);
}
