#include "device/batches.h"

#include "dataset/scan/page.h"
#include "device/runtime.h"

#include <math.h>
#include <stdlib.h>

#define ARENA_BYTES (128 * MIB)

source *source_create(void)
{
    source *self = calloc(1, sizeof *self);

    self->arena = calloc(1, ARENA_BYTES);
    return self;
}

void source_free(source *self)
{
    free(self->arena);
    free(self);
}

void *source_take(source *self, size_t bytes)
{
    uint8_t *start = self->arena + self->used;

    self->used += round_up(bytes + 1, 16);
    ASSERT(self->used <= ARENA_BYTES, "the arena is full");
    return start;
}

void *source_copy(source *self, const void *from, size_t bytes)
{
    return memcpy(source_take(self, bytes), from, bytes);
}

pgw_batch *source_add(source *self, pgw_batch batch)
{
    ASSERT(self->count < BATCHES_MAX, "too many batches");
    batch.fields = self->fields[self->count];
    self->batches[self->count] = batch;
    return &self->batches[self->count++];
}

void source_add_field(source *self, pgw_field field)
{
    self->fields[self->count - 1][self->batches[self->count - 1].field_count++] = field;
}

static void make_csr(source *self, pgw_batch *batch, const float *cells)
{
    int32_t *offsets = source_take(self, (batch->rows + 1) * sizeof *offsets);
    int64_t *indices = source_take(self, (batch->rows * batch->features + 3) * sizeof *indices);
    float *values = source_take(self, (batch->rows * batch->features + 3) * sizeof *values);
    int32_t count = offsets[0] = 3;

    for (uint64_t row = 0; row < batch->rows; row++) {
        for (uint32_t i = 0; i < batch->features; i++) {
            indices[count] = row % 2 ? batch->features - 1 - i : i;
            values[count] = cells[row * batch->features + (uint64_t)indices[count]];
            count += !isnan(values[count]) || (row + i) % 11 == 0;
        }
        offsets[row + 1] = count;
    }
    batch->offsets = offsets;
    batch->offset_type = PGW_TYPE_INT32;
    batch->indices = indices;
    batch->index_type = PGW_TYPE_INT64;
    batch->values = values;
}

pgw_batch *source_add_rows(source *self, const table *data, uint64_t first, uint64_t rows, bool csr)
{
    const float *cells = data->values + first * data->features;
    pgw_batch *batch = source_add(self, (pgw_batch){rows, .features = data->features});

    if (csr)
        make_csr(self, batch, cells);
    else
        batch->values = source_copy(self, cells, rows * data->features * sizeof(float));
    batch->labels = source_copy(self, data->labels + first, rows * sizeof(float));
    if (data->weights)
        batch->weights = source_copy(self, data->weights + first, rows * sizeof(float));
    return batch;
}

/* The caller's side of a build. Its device memory is outside the budget under test. */
typedef struct producer {
    source *source;
    int sides;
    uint32_t next;
    pgw_engine *engine;
    pgw_stream stream;
    pgw_stream wiping;
    uint8_t *original;
    uint8_t *live;
} producer;

static const void *place(const producer *self, const void *array, int side)
{
    if (!array || !(self->sides & side))
        return array;
    return self->live + ((const uint8_t *)array - self->source->arena);
}

static pgw_status push_next(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    producer *self = context;
    pgw_field fields[FIELDS_MAX];

    *more = self->next < self->source->count;
    if (!*more)
        return PGW_OK;

    pgw_batch batch = self->source->batches[self->next++];

    if (self->sides == ON_HOST)
        return pgw_writer_push(writer, &batch, error);
    for (uint32_t i = 0; i < batch.field_count; i++) {
        fields[i] = batch.fields[i];
        fields[i].values = place(self, fields[i].values, FIELDS_ON_DEVICE);
    }
    batch.fields = fields;
    batch.labels = place(self, batch.labels, FIELDS_ON_DEVICE);
    batch.weights = place(self, batch.weights, FIELDS_ON_DEVICE);
    batch.values = place(self, batch.values, VALUES_ON_DEVICE);
    batch.offsets = place(self, batch.offsets, VALUES_ON_DEVICE);
    batch.indices = place(self, batch.indices, VALUES_ON_DEVICE);
    batch.mask = place(self, batch.mask, VALUES_ON_DEVICE);
    batch.maybe_on_device = true;
    batch.stream = self->stream;
    ck_assert(!pgw_cuda_runtime.copy(self->live, self->original, self->source->used, self->stream));

    pgw_status status = pgw_writer_push(writer, &batch, error);

    /* A batch with nothing on the device has not waited for the copy. */
    ASSERT_OK(pgw_stream_wait(self->engine, self->stream, &test_error));
    ck_assert(!pgw_cuda_runtime.zero(self->live, self->source->used, self->wiping));
    ASSERT_OK(pgw_stream_wait(self->engine, self->wiping, &test_error));
    return status;
}

static pgw_status start_again(void *context, pgw_error *error)
{
    producer *self = context;
    const source *from = self->source;

    self->next = 0;
    if (!from->fickle || self->sides == ON_HOST)
        return PGW_OK;
    return pgw_device_write(self->engine, self->stream,
                            self->original + (from->fickle - from->arena),
                            &(uint8_t){*from->fickle ^ 1}, 1, error);
}

pgw_status source_pour(source *self, int sides, pgw_writer *writer, pgw_dataset **dataset)
{
    producer caller = {self, .sides = sides};

    if (sides != ON_HOST) {
        caller.engine = test_device_engine(16 * MIB, 3 * ARENA_BYTES);
        caller.original = test_to_device(caller.engine, self->arena, self->used);
        ASSERT_OK(pgw_device_reserve(caller.engine, &caller.live, self->used, 1, "", &test_error));
        ASSERT_OK(pgw_stream_open(caller.engine, &caller.stream, &test_error));
        ASSERT_OK(pgw_stream_open(caller.engine, &caller.wiping, &test_error));
    }

    pgw_status status = pgw_writer_pull(writer, push_next, start_again, &caller, &test_error);

    *dataset = NULL;
    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, &test_error);
    pgw_writer_close(writer);
    if (sides != ON_HOST) {
        pgw_device_free(caller.engine, caller.original);
        pgw_device_free(caller.engine, caller.live);
        pgw_stream_close(caller.engine, caller.stream);
        pgw_stream_close(caller.engine, caller.wiping);
        test_device_engine_close(caller.engine);
    }
    return status;
}

pgw_status source_build(source *self, int sides, pgw_engine *engine, const char *path,
                        pgw_build_options options, pgw_dataset **dataset)
{
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_open(engine, path, &options, &writer, &test_error));
    return source_pour(self, sides, writer, dataset);
}

static pgw_pin pin_page(pgw_store *store, uint64_t page)
{
    pgw_pin pin = {store, page, calloc(store->blocks_per_page, sizeof(uint8_t *))};

    ASSERT_OK(pgw_store_recall(store, page, false, &test_error));
    ASSERT_OK(pgw_pin_acquire(&pin, NULL, &test_error));
    ASSERT_OK(pgw_pin_settle(&pin, &test_error));
    return pin;
}

static void assert_same_sets(const pgw_page_set *a, const pgw_page_set *b)
{
    uint32_t blocks = a->store->blocks_per_page;

    ck_assert_mem_eq(&a->facts, &b->facts, sizeof a->facts);
    ck_assert_uint_eq(blocks, b->store->blocks_per_page);
    for (uint64_t page = 0; page < a->store->pages; page++) {
        pgw_pin pins[] = {pin_page(a->store, page), pin_page(b->store, page)};

        for (uint32_t i = 0; i < blocks; i++) {
            uint32_t size = a->store->blocks[page * blocks + i].size;

            ASSERT(size == b->store->blocks[page * blocks + i].size &&
                       memcmp(pins[0].blocks[i], pins[1].blocks[i], size) == 0,
                   "part %d differs in page %d", (int)a->part, (int)page);
        }
        for (size_t i = 0; i < LENGTH_OF(pins); i++) {
            pgw_pin_release(&pins[i], PGW_RELEASE_READ);
            free(pins[i].blocks);
        }
    }
}

static void assert_same_bytes(const void *a, const void *b, size_t bytes, const char *what)
{
    ASSERT(!a == !b && (!a || memcmp(a, b, bytes) == 0), "the %s differ", what);
}

void assert_same_datasets(pgw_dataset *a, pgw_dataset *b)
{
    const pgw_table *rows = a->table;

    ck_assert_uint_eq(rows->pages, b->table->pages);
    ck_assert_uint_eq(rows->features, b->table->features);
    assert_same_bytes(rows->base_rows, b->table->base_rows, (rows->pages + 1) * 8, "pages' rows");
    assert_same_bytes(rows->entries, b->table->entries, rows->features * sizeof(uint64_t),
                      "entries");
    assert_same_bytes(a->feature_weights, b->feature_weights, rows->features * sizeof(float),
                      "feature weights");
    ck_assert_uint_eq(a->cuts.fingerprint, b->cuts.fingerprint);
    for (uint32_t feature = 0; feature < rows->features; feature++)
        ASSERT(pgw_schema_categories(a->schema, feature) ==
                   pgw_schema_categories(b->schema, feature),
               "the categories of feature %u differ", feature);
    for (pgw_part part = 0; part < PGW_PAGED_PARTS; part++) {
        ASSERT(!a->sets[part] == !b->sets[part], "only one has part %d", (int)part);
        if (a->sets[part])
            assert_same_sets(a->sets[part], b->sets[part]);
    }
}
