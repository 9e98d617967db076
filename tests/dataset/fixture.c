#include "dataset/fixture.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (!memory)
        abort();
    return memory;
}

table table_noise(uint64_t rows, uint32_t features, double missing)
{
    table data = {rows, features, allocate(rows * features, sizeof(float)),
                  allocate(rows, sizeof(float)), NULL};
    uint64_t seed = rows;

    for (uint64_t i = 0; i < rows * features; i++) {
        bool absent = missing > 0 && test_uniform(&seed) < missing;

        data.values[i] = absent ? NAN : (float)test_uniform(&seed);
    }
    for (uint64_t row = 0; row < rows; row++)
        data.labels[row] = (float)row;
    return data;
}

table table_mixed(uint64_t rows, uint32_t features, double missing)
{
    table data = table_noise(rows, features, missing);

    for (uint64_t i = 0; i < rows * features; i++) {
        float u = data.values[i];
        float kinds[] = {floorf(u * 11),   logf(u) * 1e6F,      3,   roundf(u),      u - 0.5F,
                         u < 0.7F ? 0 : u, u < 0.02F ? u : NAN, NAN, floorf(u * 300)};

        if (!isnan(u))
            data.values[i] = kinds[i % features % LENGTH_OF(kinds)];
    }
    return data;
}

void table_weigh(table *data)
{
    uint64_t seed = 2;

    data->weights = allocate(data->rows, sizeof(float));
    for (uint64_t row = 0; row < data->rows; row++)
        data->weights[row] = row % 50 ? (float)pow(10, 16 * test_uniform(&seed) - 8) : 0;
}

void table_free(table *data)
{
    free(data->values);
    free(data->labels);
    free(data->weights);
}

static pgw_status push_as_csr(pgw_writer *writer, pgw_batch batch)
{
    uint64_t *offsets = allocate(batch.rows + 1, sizeof *offsets);
    uint32_t *indices = allocate(batch.rows * batch.features, sizeof *indices);
    float *values = allocate(batch.rows * batch.features, sizeof *values);
    uint64_t count = 0;

    for (uint64_t row = 0; row < batch.rows; row++) {
        for (uint32_t feature = batch.features; feature-- > 0;) {
            indices[count] = feature;
            values[count] = ((const float *)batch.values)[row * batch.features + feature];
            count += !isnan(values[count]);
        }
        offsets[row + 1] = count;
    }
    batch.offsets = offsets;
    batch.indices = indices;
    batch.values = values;

    pgw_status status = pgw_writer_push(writer, &batch, &test_error);

    free(offsets);
    free(indices);
    free(values);
    return status;
}

pgw_status push_table(pgw_writer *writer, const table *data, recipe how)
{
    uint64_t step = how.batch_rows ? how.batch_rows : data->rows;

    for (uint64_t first = 0;; first += step) {
        if (how.empty_batches)
            PGW_TRY(pgw_writer_push(writer, &(pgw_batch){0}, &test_error));
        if (first >= data->rows)
            return PGW_OK;

        pgw_batch batch = {.rows = MIN(step, data->rows - first),
                           .features = data->features,
                           .values = data->values + first * data->features,
                           .labels = data->labels + first,
                           .weights = data->weights ? data->weights + first : NULL};

        PGW_TRY(how.csr ? push_as_csr(writer, batch)
                        : pgw_writer_push(writer, &batch, &test_error));
    }
}

pgw_status try_build(pgw_engine *engine, const table *data, recipe how, pgw_dataset **dataset)
{
    pgw_writer *writer;

    *dataset = NULL;
    PGW_TRY(pgw_writer_open(engine, how.path, &how.options, &writer, &test_error));

    pgw_status status = push_table(writer, data, how);

    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, &test_error);
    pgw_writer_close(writer);
    return status;
}

pgw_dataset *build(pgw_engine *engine, const table *data, recipe how)
{
    pgw_dataset *dataset;

    ASSERT_OK(try_build(engine, data, how, &dataset));
    return dataset;
}

void build_cache(const table *data, recipe how)
{
    pgw_engine *engine = test_engine(128 * MIB);

    pgw_dataset_close(build(engine, data, how));
    test_engine_close(engine);
}

int count_files(const char *path)
{
    DIR *listing = opendir(path);
    int count = 0;

    for (struct dirent *entry; listing && (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    if (listing)
        closedir(listing);
    return count;
}

pgw_dataset *open_cache(pgw_engine *engine, const char *path)
{
    pgw_dataset *dataset;

    ASSERT_OK(pgw_dataset_open(engine, path, &dataset, &test_error));
    return dataset;
}

pgw_iter *open_iter(pgw_dataset *dataset, pgw_iter_options options)
{
    pgw_iter *iter;

    ASSERT_OK(pgw_iter_open(dataset, &options, &iter, &test_error));
    return iter;
}

const pgw_page *next_page(pgw_iter *iter)
{
    const pgw_page *page;

    ASSERT_OK(pgw_iter_next(iter, &page, &test_error));
    return page;
}

pgw_stats stats_of(pgw_engine *engine)
{
    pgw_stats stats;

    pgw_engine_stats(engine, &stats);
    return stats;
}

pgw_stats measure_pass(pgw_engine *engine, pgw_iter *iter)
{
    pgw_stats before = stats_of(engine);

    while (next_page(iter))
        continue;

    pgw_stats added = stats_of(engine);

    for (int kind = 0; kind < PGW_KIND_SLOTS; kind++) {
        added.fetches[kind] -= before.fetches[kind];
        added.hits[kind] -= before.hits[kind];
    }
    added.bytes_read -= before.bytes_read;
    added.bytes_written -= before.bytes_written;
    return added;
}

static bool bin_holds(const pgw_cuts *cuts, uint32_t feature, uint32_t bin, float value)
{
    const float *edges = cuts->values + cuts->offsets[feature];

    if (isnan(value))
        return bin == PGW_NONE;
    return bin < cuts->offsets[feature + 1] - cuts->offsets[feature] && value < edges[bin] &&
           (bin == 0 || value >= edges[bin - 1]);
}

static void check_feature(const pgw_page *page, uint32_t feature, const table *data,
                          const pgw_cuts *cuts)
{
    for (uint32_t row = 0; row < page->rows; row++) {
        float value = data->values[(page->base_row + row) * data->features + feature];
        bool right;

        if (page->kind != PGW_KIND_SPARSE) {
            right = bin_holds(cuts, feature, pgw_page_bin(page, row, feature), value);
        } else {
            float found = pgw_page_value(page, row, feature);

            right = isnan(value) ? isnan(found) : found == value;
        }
        ASSERT(right, "kind %u, row %ju, feature %u does not hold %g", page->kind,
               page->base_row + row, feature, value);
    }
}

void check_page(const pgw_page *page, const table *data, const pgw_cuts *cuts)
{
    size_t size = page->rows * sizeof(float);

    ASSERT(page->base_row + page->rows <= data->rows, "page %ju has extra rows", page->index);
    for (uint32_t feature = 0; page->kind != PGW_KIND_METADATA && feature < data->features;
         feature++)
        check_feature(page, feature, data, cuts);
    ASSERT(!page->labels || memcmp(page->labels, data->labels + page->base_row, size) == 0,
           "page %ju has wrong labels", page->index);
    ASSERT(!page->weights || memcmp(page->weights, data->weights + page->base_row, size) == 0,
           "page %ju has wrong weights", page->index);
}

void check_dataset(pgw_dataset *dataset, const table *data)
{
    const pgw_info *info = pgw_dataset_info(dataset);

    ck_assert_uint_eq(info->rows, data->rows);
    ck_assert_uint_eq(info->features, data->features);
    for (pgw_kind kind = 0; kind <= PGW_KIND_METADATA; kind++) {
        if (kind != PGW_KIND_METADATA && !info->memory_bytes[kind])
            continue;

        pgw_iter *iter =
            open_iter(dataset, (pgw_iter_options){.kind = kind, .labels = true, .weights = true});
        uint64_t rows = 0;

        for (const pgw_page *page; (page = next_page(iter)); rows += page->rows) {
            ASSERT(page->kind == kind && page->base_row == rows, "row %ju is misplaced", rows);
            ASSERT(page->labels && !page->weights == !data->weights, "metadata is lacking");
            check_page(page, data, info->cuts);
        }
        ck_assert_uint_eq(rows, data->rows);
        pgw_iter_close(iter);
    }
}
