#include "input/arrays/gathered.h"

#include <stdio.h>
#include <stdlib.h>

gathering gathered;

/* Makes room for a batch's rows, of `row_bytes`, and returns where they go. */
static void *extend(void *pointer, uint64_t rows, size_t row_bytes)
{
    char *bytes;

    memcpy(&bytes, pointer, sizeof bytes);
    bytes = realloc(bytes, (gathered.rows + rows) * row_bytes + 1);
    ASSERT(bytes, "no memory");
    memcpy(pointer, &bytes, sizeof bytes);
    return bytes + gathered.rows * row_bytes;
}

static void append(void *pointer, const void *from, uint64_t rows, size_t row_bytes)
{
    ASSERT((uintptr_t)from % sizeof(float) == 0, "an array is not aligned");
    if (from)
        memcpy(extend(pointer, rows, row_bytes), from, rows * row_bytes);
}

static void append_csr(const pgw_plain_batch *batch)
{
    float *values = extend(&gathered.values, batch->rows, batch->features * sizeof(float));

    for (uint64_t i = 0; i < batch->rows * batch->features; i++)
        values[i] = NAN;
    for (uint64_t row = 0; row < batch->rows; row++) {
        for (uint64_t at = batch->offsets[row]; at < batch->offsets[row + 1]; at++) {
            ASSERT(batch->indices[at] < batch->features, "an index is out of range");
            values[row * batch->features + batch->indices[at]] = batch->values[at];
        }
    }
}

static pgw_status gather(void *context, const pgw_plain_batch *batch, pgw_error *error)
{
    const pgw_plain_batch *last = &gathered.last;
    bool goes_on = gathered.chunks++ && batch->number == last->number;
    uint64_t rows = batch->rows;
    uint64_t bytes = batch->offsets ? 8 * batch->offsets[rows] : 4 * rows * batch->features;

    (void)context;
    (void)error;
    ASSERT(rows > 0, "a chunk is empty");
    ASSERT(batch->first_row == (goes_on ? last->first_row + last->rows : 0), "rows are skipped");
    if (batch->offsets)
        append_csr(batch);
    else
        append(&gathered.values, batch->values, rows, batch->features * sizeof(float));
    append(&gathered.labels, batch->labels, rows, batch->targets * sizeof(float));
    append(&gathered.weights, batch->weights, rows, sizeof(float));
    append(&gathered.base_margins, batch->base_margins, rows, batch->margin_width * sizeof(float));
    append(&gathered.lower_bounds, batch->lower_bounds, rows, sizeof(float));
    append(&gathered.upper_bounds, batch->upper_bounds, rows, sizeof(float));
    append(&gathered.qids, batch->qids, rows, sizeof(uint64_t));
    gathered.rows += rows;
    gathered.chunk_bytes_max = MAX(gathered.chunk_bytes_max, bytes);
    gathered.last = *batch;
    return PGW_OK;
}

void gather_start(uint32_t features, const char *const *names, bool expected)
{
    gather_end();
    gathered.engine = test_engine(16 * MIB);
    ASSERT_OK(pgw_schema_create(gathered.engine, features, &gathered.schema, &test_error));
    for (; names && *names; names++)
        ASSERT_OK(pgw_schema_add_name(gathered.schema, *names, &test_error));
    static pgw_precision precision; /* which wants nothing */

    ASSERT_OK(pgw_batches_open(gathered.engine, &precision, gather, NULL, &gathered.batches,
                               &test_error));
    ASSERT_OK(pgw_arrow_open(gathered.engine,
                             (pgw_intent){.expected = expected ? gathered.schema : NULL}, gather,
                             NULL, &gathered.arrow, &test_error));
}

void gather_end(void)
{
    void *arrays[] = {gathered.values,      gathered.labels,       gathered.weights,
                      gathered.qids,        gathered.base_margins, gathered.lower_bounds,
                      gathered.upper_bounds};

    for (size_t i = 0; i < LENGTH_OF(arrays); i++)
        free(arrays[i]);
    pgw_arrow_close(gathered.arrow);
    pgw_batches_close(gathered.batches);
    pgw_schema_release(gathered.schema);
    if (gathered.engine)
        test_engine_close(gathered.engine);
    gathered = (gathering){0};
}

pgw_status push_batch(pgw_batch batch)
{
    return pgw_batches_push(gathered.batches, &batch, gathered.schema, false, &test_error);
}

const char *floats_text(const float *values, size_t count)
{
    static char text[1024];
    size_t used = 0;

    text[0] = '\0';
    for (size_t i = 0; i < count; i++) {
        ASSERT(used + 32 < sizeof text, "too many values for a text");
        used += (size_t)snprintf(text + used, sizeof text - used, "%s", i ? "," : "");
        if (!isnan(values[i]))
            used += (size_t)snprintf(text + used, sizeof text - used, "%g", values[i]);
    }
    return text;
}

void assert_same_floats(const float *found, const float *wanted, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ASSERT(found[i] == wanted[i] || (isnan(found[i]) && isnan(wanted[i])),
               "value %zu is %g, not %g", i, found[i], wanted[i]);
}

size_t store_number(void *cell, pgw_type type, double value)
{
    static const size_t sizes[] = {4, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8};

    if (type == PGW_TYPE_FLOAT64)
        memcpy(cell, &value, sizeof value);
    else if (type <= PGW_TYPE_FLOAT32)
        memcpy(cell, &(float){(float)value}, sizeof(float));
    else
        memcpy(cell, &(int64_t){(int64_t)value}, sizes[type]);
    return sizes[type];
}
