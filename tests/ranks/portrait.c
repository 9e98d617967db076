#include "ranks/portrait.h"

#include "dataset/table/recoding.h"

#include <math.h>
#include <stdlib.h>

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return pgw_hash(text, text ? strlen(text) + 1 : 0, seed);
}

static uint64_t hash_common(const pgw_info *info)
{
    uint64_t counts[] = {info->features,
                         info->all_rows,
                         info->all_groups,
                         info->all_entries,
                         info->targets,
                         info->has_weights,
                         info->cuts ? info->cuts->fingerprint : 0,
                         pgw_hash_names(info->schema, 0)};
    float ranges[] = {info->label_min, info->label_max, info->weight_max};
    uint64_t hash = pgw_hash(counts, sizeof counts, pgw_hash(ranges, sizeof ranges, 0));

    hash = pgw_hash(info->all_feature_entries, info->features * sizeof(uint64_t), hash);
    hash = pgw_hash(info->feature_weights,
                    info->feature_weights ? info->features * sizeof(float) : 0, hash);
    return hash_text(pgw_schema_label(info->schema),
                     hash_text(pgw_schema_conventions(info->schema), hash));
}

static uint64_t hash_row(const pgw_info *info, const pgw_page *page, uint32_t row, uint64_t qid)
{
    float fields[] = {page->labels ? page->labels[row] : 0, page->weights ? page->weights[row] : 0};
    uint64_t hash = pgw_hash(fields, sizeof fields, info->rank_base_row + page->base_row + row);

    for (uint32_t feature = 0; feature < info->features; feature++) {
        float value = info->cuts ? (float)pgw_page_bin(page, row, feature)
                                 : fmaxf(pgw_page_value(page, row, feature), -INFINITY);

        hash = pgw_hash(&value, sizeof value, hash);
    }
    return pgw_hash(&qid, sizeof qid, hash);
}

portrait take_portrait(pgw_dataset *dataset)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    pgw_iter_options options = {info->cuts ? PGW_KIND_GHIST : PGW_KIND_SPARSE, .labels = true,
                                .weights = true, .groups = true};
    portrait taken = {hash_common(info), 0, calloc(info->rows + 1, sizeof(uint64_t))};
    pgw_iter *iter;

    ASSERT_OK(pgw_iter_open(dataset, &options, &iter, &test_error));
    for (const pgw_page *page;;) {
        ASSERT_OK(pgw_iter_next(iter, &page, &test_error));
        if (!page)
            break;
        for (uint32_t row = 0, group = 0; row < page->rows; row++) {
            group += page->groups.count && row == page->groups.offsets[group + 1];
            if (pgw_is_selected(page->selected, row))
                taken.by_row[taken.rows++] =
                    hash_row(info, page, row, page->groups.count ? page->groups.ids[group] : 0);
        }
    }
    pgw_iter_close(iter);
    ck_assert_uint_eq(taken.rows, info->rows);
    return taken;
}

void free_portrait(portrait *taken)
{
    free(taken->by_row);
}

void check_share(pgw_dataset *share, const portrait *whole)
{
    const pgw_info *info = pgw_dataset_info(share);
    portrait own = take_portrait(share);
    int64_t rows = (int64_t)own.rows;

    ASSERT_OK(pgw_allreduce(info->engine, &rows, 1, PGW_REDUCE_SUM, "a test", &test_error));
    ck_assert_uint_eq(rows, whole->rows);
    ck_assert_uint_eq(own.common, whole->common);
    ck_assert_uint_le(info->rows_before + own.rows, whole->rows);
    for (uint64_t row = 0; row < own.rows; row++)
        ASSERT(own.by_row[row] == whole->by_row[info->rows_before + row], "rank %u, row %zu",
               pgw_rank(info->engine), (size_t)row);
    free_portrait(&own);
    pgw_dataset_close(share);
}

float_table make_floats(uint32_t rows, uint32_t features, bool weighted)
{
    float_table table = {rows, features, malloc(sizeof(float) * rows * features),
                         malloc(sizeof(float) * rows),
                         weighted ? malloc(sizeof(float) * rows) : NULL};
    uint64_t state = features;

    for (uint32_t row = 0; row < rows; row++) {
        float drift = (float)row / (float)rows;

        for (uint32_t feature = 0; feature < features; feature++) {
            float value = (float)test_uniform(&state) + 3 * drift - 2;

            if (feature % 8 == 1)
                value = roundf(value * 200);
            if (feature % 8 == 2 && test_random(&state) % 16)
                value = NAN;
            table.values[(size_t)row * features + feature] = value;
        }
        table.labels[row] = drift - 0.5F;
        if (weighted)
            table.weights[row] = row % 7 ? (float)test_uniform(&state) * powf(1e4F, drift) : 0;
    }
    return table;
}

void free_floats(float_table *table)
{
    free(table->values);
    free(table->labels);
    free(table->weights);
}

pgw_dataset *build_floats(pgw_engine *engine, const float_table *table, uint32_t begin,
                          uint32_t end)
{
    pgw_batch batch = {.rows = end - begin,
                       .features = table->features,
                       .values = table->values + (size_t)begin * table->features,
                       .labels = table->labels + begin,
                       .weights = table->weights ? table->weights + begin : NULL};
    pgw_build_options options = {.page_rows = 2000};
    pgw_dataset *dataset;
    pgw_writer *writer;

    ASSERT_OK(pgw_writer_open(engine, NULL, &options, &writer, &test_error));
    if (begin < end)
        ASSERT_OK(pgw_writer_push(writer, &batch, &test_error));
    ASSERT_OK(pgw_writer_finish(writer, &dataset, &test_error));
    pgw_writer_close(writer);
    return dataset;
}
