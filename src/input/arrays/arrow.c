#include "input/arrays/arrow.h"

#include "input/arrays/arrow_column.h"

static const char what[] = "converting an Arrow stream";

struct pgw_arrow {
    pgw_batch_sink *sink;
    void *context;
    pgw_arrow_roles roles;
    uint64_t batches;

    /* One chunk of rows. */
    float *values;
    float *metadata[PGW_FLOAT_ROLES];
    uint64_t *qids;
    float *memo;
};

pgw_status pgw_arrow_open(pgw_engine *engine, const pgw_schema *expected, pgw_batch_sink *sink,
                          void *context, pgw_arrow **arrow, pgw_error *error)
{
    PGW_TRY(pgw_alloc(engine, arrow, 1, sizeof **arrow, what, error));
    **arrow = (pgw_arrow){sink, context, .roles = {.engine = engine, .expected = expected}};
    return PGW_OK;
}

void pgw_arrow_close(pgw_arrow *arrow)
{
    if (!arrow)
        return;
    pgw_arrow_roles_clear(&arrow->roles);
    for (pgw_field_role role = 0; role < PGW_FLOAT_ROLES; role++)
        pgw_free(arrow->metadata[role]);
    pgw_free(arrow->values);
    pgw_free(arrow->qids);
    pgw_free(arrow->memo);
    pgw_free(arrow);
}

pgw_schema *pgw_arrow_schema(const pgw_arrow *arrow)
{
    return arrow->roles.schema;
}

void pgw_arrow_discard(struct ArrowArrayStream *stream)
{
    if (stream && stream->release)
        stream->release(stream);
}

/* Makes room for a chunk of at most `*rows`, and says how many it holds. */
static pgw_status reserve_chunk(pgw_arrow *self, uint64_t *rows, pgw_error *error)
{
    const pgw_arrow_roles *roles = &self->roles;
    pgw_engine *engine = roles->engine;
    uint64_t row_bytes = sizeof *self->qids + (roles->schema->features + 1) * sizeof(float);

    for (pgw_field_role role = 0; role < PGW_FLOAT_ROLES; role++)
        row_bytes += roles->widths[role] * sizeof(float);
    *rows = MIN(*rows, MAX(1, PGW_CHUNK_BYTES / row_bytes));

    for (pgw_field_role role = 0; role < PGW_FLOAT_ROLES; role++)
        PGW_TRY(pgw_grow(engine, &self->metadata[role], *rows * roles->widths[role], sizeof(float),
                         what, error));
    PGW_TRY(pgw_grow(engine, &self->qids, *rows, sizeof(uint64_t), what, error));
    PGW_TRY(pgw_grow(engine, &self->memo, *rows, sizeof(float), what, error));
    return pgw_grow(engine, &self->values, *rows * roles->schema->features, sizeof(float), what,
                    error);
}

static pgw_status read_column(pgw_arrow *self, pgw_arrow_slice slice, pgw_error *error)
{
    const pgw_arrow_column *column = &self->roles.columns[slice.column];

    if (column->use == PGW_USE_NONE)
        return PGW_OK;
    if (column->use == PGW_USE_FEATURE)
        return pgw_arrow_read_floats(&slice, self->values + column->place,
                                     self->roles.schema->features, self->memo, error);
    if (column->role == PGW_ROLE_QID)
        return pgw_arrow_read_qids(&slice, self->qids, error);
    slice.missing = NULL;
    return pgw_arrow_read_floats(&slice, self->metadata[column->role] + column->place,
                                 self->roles.widths[column->role], self->memo, error);
}

/* The sink would refuse these too, but could not name the column. */
static pgw_status check_finite(const pgw_arrow *self, pgw_arrow_slice slice, pgw_error *error)
{
    const pgw_arrow_roles *roles = &self->roles;
    size_t features = roles->schema->features;
    size_t at = pgw_find_infinity(self->values, slice.rows * features);

    if (at == slice.rows * features)
        return PGW_OK;

    const char *name = pgw_names_get(&roles->feature_names, (uint32_t)(at % features));

    slice.column = pgw_names_find(&roles->header.names, name, strlen(name));
    return pgw_arrow_refuse(&slice, at / features,
                            "the value is infinite, or too large for a 32-bit float", error);
}

static const float *field_of(const pgw_arrow *self, pgw_field_role role)
{
    return self->roles.widths[role] ? self->metadata[role] : NULL;
}

static pgw_status push_chunk(pgw_arrow *self, pgw_arrow_slice slice, pgw_error *error)
{
    const pgw_arrow_roles *roles = &self->roles;
    pgw_plain_batch chunk = {
        .rows = slice.rows,
        .features = roles->schema->features,
        .values = self->values,
        .labels = field_of(self, PGW_ROLE_LABEL),
        .weights = field_of(self, PGW_ROLE_WEIGHT),
        .base_margins = field_of(self, PGW_ROLE_BASE_MARGIN),
        .lower_bounds = field_of(self, PGW_ROLE_LOWER_BOUND),
        .upper_bounds = field_of(self, PGW_ROLE_UPPER_BOUND),
        .qids = roles->widths[PGW_ROLE_QID] ? self->qids : NULL,
        .targets = roles->widths[PGW_ROLE_LABEL],
        .margin_width = roles->widths[PGW_ROLE_BASE_MARGIN],
        .number = slice.number,
        .first_row = slice.first_row,
    };

    for (slice.column = 0; slice.column < roles->header.names.count; slice.column++)
        PGW_TRY(read_column(self, slice, error));
    PGW_TRY(check_finite(self, slice, error));
    return self->sink(self->context, &chunk, error);
}

static bool is_whole(const pgw_arrow_column *column, const struct ArrowArray *array, int64_t length)
{
    if (!column->encoded)
        return pgw_arrow_is_whole(&column->type, array, length);
    return pgw_arrow_is_whole(&column->code_type, array, length) &&
           pgw_arrow_is_whole(&column->type, array->dictionary, 0);
}

static pgw_status check_shape(const pgw_arrow_roles *roles, const struct ArrowArray *batch,
                              uint64_t number, pgw_error *error)
{
    uint32_t columns = roles->header.names.count;
    int64_t end;

    if (batch->n_children != columns)
        return PGW_FAIL_BATCH(error, number, " has %" PRId64 " columns, not %" PRIu32,
                              batch->n_children, columns);
    if (batch->length < 0 || batch->offset < 0 ||
        __builtin_add_overflow(batch->offset, batch->length, &end))
        return PGW_FAIL_BATCH(error, number, " has an impossible length or offset");
    for (uint32_t i = 0; i < columns; i++)
        if (roles->columns[i].use != PGW_USE_NONE &&
            !is_whole(&roles->columns[i], batch->children[i], end))
            return PGW_FAIL_BATCH(error, number,
                                  ", column %s: it is shorter than the batch, or lacks a buffer",
                                  pgw_quote(pgw_column_name(&roles->header, i)).text);
    return PGW_OK;
}

static pgw_status push_batch(pgw_arrow *self, const struct ArrowArray *batch, const double *missing,
                             pgw_error *error)
{
    pgw_arrow_slice slice = {&self->roles, batch, self->batches++, .missing = missing};
    uint64_t rows = (uint64_t)batch->length;
    uint64_t step = rows;

    if (rows == 0)
        return PGW_OK;
    PGW_TRY(check_shape(&self->roles, batch, slice.number, error));
    PGW_TRY(reserve_chunk(self, &step, error));
    for (; slice.first_row < rows; slice.first_row += step) {
        slice.rows = MIN(step, rows - slice.first_row);
        PGW_TRY(push_chunk(self, slice, error));
    }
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

    pgw_status status = pgw_arrow_bind(&self->roles, &schema, options, error);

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
