#include "device/tier_fixture.h"

#include "device/runtime.h"

#include <stdlib.h>

/* Drawing and sketching every row would be slow, so they repeat, out of step with the pages. */
pgw_dataset *build_noise(pgw_engine *engine, const char *path, uint64_t rows, uint32_t features,
                         double missing)
{
    table sample = table_noise(601, features, missing);
    table data = table_noise(rows, 1, 0);
    pgw_build_options options = {
        .page_rows = PAGE_ROWS, .kind = PGW_KIND_ELLPACK, .in_memory = true};
    pgw_dataset *reference = build(engine, &sample, (recipe){.options = options});

    free(data.values);
    data.features = features;
    data.values = malloc(rows * features * sizeof(float));
    for (uint64_t row = 0; row < rows; row++)
        memcpy(data.values + row * features, sample.values + row % sample.rows * features,
               features * sizeof(float));
    table_weigh(&data);
    options.reference = reference;
    options.in_memory = !path;

    pgw_dataset *dataset = build(engine, &data, (recipe){path, .options = options});

    pgw_dataset_close(reference);
    table_free(&sample);
    table_free(&data);
    return dataset;
}

void make_cache(uint64_t rows, uint32_t features, double missing)
{
    pgw_engine *engine = test_engine(256 * MIB);

    pgw_dataset_close(build_noise(engine, "cache", rows, features, missing));
    test_engine_close(engine);
}

void queue_copy(void *to, const void *from, uint64_t bytes, pgw_stream stream)
{
    ASSERT(pgw_cuda_runtime.copy(to, from, bytes, stream) == 0, "a copy failed");
}

transcript open_transcript(uint64_t bytes)
{
    transcript self = {test_device_engine(16 * MIB, 2 * bytes), NULL, malloc(bytes), 0};

    ASSERT_OK(pgw_device_reserve(self.engine, &self.device, bytes, 1, "a test", &test_error));
    return self;
}

void expect(transcript *self, pgw_stream stream, const void *device, const void *host,
            uint64_t bytes)
{
    queue_copy(self->device + self->size, device, bytes, stream);
    memcpy(self->expected + self->size, host, bytes);
    self->size += bytes;
}

void check_transcript(transcript *self, pgw_stream stream)
{
    uint8_t *found = test_from_device(self->engine, stream, self->device, self->size);

    ck_assert_uint_gt(self->size, 0);
    ck_assert(memcmp(found, self->expected, self->size) == 0);
    free(found);
    free(self->expected);
    pgw_device_free(self->engine, self->device);
    test_device_engine_close(self->engine);
}
