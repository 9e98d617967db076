#include "input/arrays/arrow.h"

#include "input/arrays/arrow_column.h"
#include "input/columns/summary.h"
#include "input/columns/union.h"

static const char what[] = "converting an Arrow stream";

struct pgw_arrow {
    pgw_batch_sink *sink;
    void *context;
    pgw_arrow_header header;
    pgw_arrow_chunk chunk;
    uint64_t batches;
};

pgw_status pgw_arrow_open(pgw_engine *engine, pgw_intent intent, pgw_batch_sink *sink,
                          void *context, pgw_arrow **arrow, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, arrow, 1, sizeof **arrow, what, error));
    **arrow = (pgw_arrow){sink, context, .header = {.engine = engine, .intent = intent}};
    return PGW_OK;
}

void pgw_arrow_close(pgw_arrow *arrow)
{
    if (!arrow)
        return;
    pgw_arrow_header_clear(&arrow->header);
    pgw_role_arrays_clear(&arrow->chunk.roles);
    pgw_remainders_clear(&arrow->chunk.noted);
    pgw_free(arrow->chunk.values);
    pgw_free(arrow->chunk.places);
    pgw_free(arrow->chunk.column);
    pgw_free(arrow);
}

pgw_schema *pgw_arrow_schema(const pgw_arrow *arrow)
{
    return arrow->header.interpreter.schema;
}

pgw_status pgw_arrow_end(pgw_engine *engine, pgw_arrow *arrow, uint32_t features, pgw_error *error)
{
    pgw_interpreter *interpreter = arrow ? &arrow->header.interpreter : NULL;

    if (pgw_rank_count(engine) > 1)
        PGW_TRY(pgw_pool_interpreters(engine, interpreter, features, error));
    return interpreter ? pgw_remember_types(interpreter, error) : PGW_OK;
}

pgw_status pgw_arrow_summarize(pgw_arrow *arrow, pgw_error *error)
{
    PGW_TRY(pgw_remember_digits(&arrow->header.interpreter, error));
    return pgw_summarize(&arrow->header.interpreter, &arrow->header.first, error);
}

void pgw_arrow_discard(struct ArrowArrayStream *stream)
{
    if (stream && stream->release)
        stream->release(stream);
}

/* Makes room for a chunk of at most `*rows`, and says how many it holds. */
static pgw_status reserve_chunk(pgw_arrow *self, uint64_t *rows, pgw_error *error)
{
    pgw_engine *engine = self->header.engine;
    pgw_arrow_chunk *chunk = &self->chunk;
    const uint32_t *widths = self->header.binding->widths;
    uint64_t features = pgw_arrow_schema(self)->features;
    uint64_t row_bytes = (features + 3) * sizeof(float);

    for (uint32_t role = 0; role < PGW_ROLES; role++)
        row_bytes += widths[role] * sizeof(float);
    *rows = MIN(*rows, MAX(1, PGW_CHUNK_BYTES / row_bytes));

    PGW_TRY(pgw_role_arrays_grow(engine, &chunk->roles, widths, *rows, error));
    PGW_TRY(pgw_grow(engine, &chunk->places, *rows, sizeof(uint32_t), what, error));
    PGW_TRY(pgw_grow(engine, &chunk->column, *rows, sizeof(float), what, error));
    return pgw_grow(engine, &chunk->values, *rows * features, sizeof(float), what, error);
}

/* Numbers the rows that are kept, and counts them. */
static pgw_status place_rows(pgw_arrow *self, pgw_arrow_slice slice, uint64_t *kept,
                             pgw_error *error)
{
    const pgw_binding *binding = self->header.binding;
    pgw_interpreter *interpreter = &self->header.interpreter;
    uint32_t *places = memset(self->chunk.places, 0, slice.rows * sizeof *places);

    for (slice.column = 0; slice.column < binding->names.count; slice.column++)
        if (interpreter->drop_unlabeled && binding->targets[slice.column] == PGW_LABEL)
            PGW_TRY(pgw_arrow_drop_unlabeled(&slice, error));
    for (size_t row = 0; row < slice.rows; row++)
        if (places[row] != PGW_NONE)
            places[row] = (uint32_t)(*kept)++;
    interpreter->dropped_rows += slice.rows - *kept;
    return PGW_OK;
}

static pgw_status push_chunk(pgw_arrow *self, pgw_arrow_slice slice, pgw_error *error)
{
    const pgw_binding *binding = self->header.binding;
    pgw_role_arrays roles = self->chunk.roles;
    pgw_plain_batch batch = {
        .features = pgw_arrow_schema(self)->features,
        .values = self->chunk.values,
        .targets = binding->widths[pgw_role_number(PGW_LABEL)],
        .margin_width = binding->widths[pgw_role_number(PGW_BASE_MARGIN)],
        .number = slice.number,
        .first_row = slice.first_row,
    };

    /* An earlier stream may have had roles that this one lacks. The sink refuses that. */
    for (uint32_t role = 0; role < LENGTH_OF(roles.floats); role++)
        roles.floats[role] = binding->widths[role] ? roles.floats[role] : NULL;
    roles.qids = pgw_binding_has(binding, PGW_QID) ? roles.qids : NULL;
    pgw_role_arrays_lend(&roles, &batch);

    PGW_TRY(place_rows(self, slice, &batch.rows, error));
    if (batch.rows == 0)
        return PGW_OK;
    for (slice.column = 0; slice.column < binding->names.count; slice.column++)
        if (binding->targets[slice.column] != PGW_NONE)
            PGW_TRY(pgw_arrow_read_column(&slice, error));
    PGW_TRY(pgw_finish_batch(&self->header.interpreter, &batch, &self->chunk.noted, error));
    return self->sink(self->context, &batch, error);
}

static bool is_whole(const pgw_arrow_column *column, const struct ArrowArray *array, int64_t length)
{
    if (!column->encoded)
        return pgw_arrow_is_whole(&column->type, array, length);
    return pgw_arrow_is_whole(&column->code_type, array, length) &&
           pgw_arrow_is_whole(&column->type, array->dictionary, 0);
}

static pgw_status check_shape(const pgw_arrow_header *header, const struct ArrowArray *batch,
                              uint64_t number, pgw_error *error)
{
    uint32_t columns = header->binding->names.count;
    int64_t end;

    if (batch->n_children != columns)
        return PGW_FAIL_BATCH(error, number, " has %" PRId64 " columns, not %" PRIu32,
                              batch->n_children, columns);
    if (batch->length < 0 || batch->offset < 0 ||
        __builtin_add_overflow(batch->offset, batch->length, &end))
        return PGW_FAIL_BATCH(error, number, " has an impossible length or offset");
    for (uint32_t i = 0; i < columns; i++)
        if (header->binding->targets[i] != PGW_NONE &&
            !is_whole(&header->columns[i], batch->children[i], end))
            return PGW_FAIL_BATCH(error, number,
                                  ", column %s: it is shorter than the batch, or lacks a buffer",
                                  pgw_quote(pgw_column_name(header->binding, i)).text);
    return PGW_OK;
}

static pgw_status push_batch(pgw_arrow *self, const struct ArrowArray *batch, const double *missing,
                             pgw_error *error)
{
    pgw_arrow_slice slice = {&self->header, &self->chunk, batch, self->batches++,
                             .missing = missing};
    uint64_t rows = (uint64_t)batch->length;
    uint64_t step = rows;

    if (rows == 0)
        return PGW_OK;
    PGW_TRY(check_shape(&self->header, batch, slice.number, error));
    PGW_TRY(reserve_chunk(self, &step, error));
    for (; slice.first_row < rows; slice.first_row += step) {
        slice.rows = MIN(step, rows - slice.first_row);
        PGW_TRY(push_chunk(self, slice, error));
    }
    self->header.first_row += rows;
    return PGW_OK;
}

static pgw_status stream_failed(const pgw_arrow *self, struct ArrowArrayStream *stream, int code,
                                pgw_error *error)
{
    const char *text = stream->get_last_error(stream);

    if (!text)
        return PGW_FAIL_ERRNO(error, code, "batch %" PRIu64 ": the Arrow stream failed",
                              self->batches);
    return PGW_FAIL(error, PGW_ERR_IO, "batch %" PRIu64 ": the Arrow stream failed: %s",
                    self->batches, text);
}

static pgw_status read_stream(pgw_arrow *self, struct ArrowArrayStream *stream,
                              const pgw_arrow_options *options, pgw_error *error)
{
    struct ArrowSchema schema;
    int code = stream->get_schema(stream, &schema);

    if (code != 0)
        return stream_failed(self, stream, code, error);

    pgw_status status = pgw_arrow_bind(&self->header, &schema, options, error);

    schema.release(&schema);
    while (status == PGW_OK) {
        struct ArrowArray batch;

        code = stream->get_next(stream, &batch);
        if (code != 0)
            return stream_failed(self, stream, code, error);
        if (!batch.release)
            break;
        status = push_batch(self, &batch, options->missing, error);
        batch.release(&batch);
    }
    return status;
}

pgw_status pgw_arrow_push(pgw_arrow *arrow, struct ArrowArrayStream *stream,
                          const pgw_arrow_options *options, pgw_error *error)
{
    if (!stream || !stream->release)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the Arrow stream has already been released");

    pgw_status status = read_stream(arrow, stream, options, error);

    pgw_arrow_discard(stream);
    return status;
}
