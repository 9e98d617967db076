/* Generated tables, datasets built from them, and checks that the two agree. */
#ifndef PGW_TESTS_DATASET_FIXTURE_H
#define PGW_TESTS_DATASET_FIXTURE_H

#include "support/support.h"

/* Dense, by row, with NaN for missing. Labels are the rows' numbers. */
typedef struct table {
    uint64_t rows;
    uint32_t features;
    float *values;
    float *labels;
    float *weights; /* or NULL */
} table;

/* Uniform noise, of which about the share `missing` is NaN. */
table table_noise(uint64_t rows, uint32_t features, double missing);

/* Columns of many kinds in turn: smooth, constant, few values, one heavy value, rare, empty. */
table table_mixed(uint64_t rows, uint32_t features, double missing);

/* Adds weights from 1e-8 to 1e8, and some of zero. */
void table_weigh(table *data);
void table_free(table *data);

/* How a table becomes a dataset. Zeroed is one dense batch into a temporary cache. */
typedef struct recipe {
    const char *path;
    pgw_build_options options;
    uint64_t batch_rows;
    bool csr;           /* with each row's features in falling order */
    bool empty_batches; /* around every other one */
} recipe;

pgw_status push_table(pgw_writer *writer, const table *data, recipe how);
pgw_status try_build(pgw_engine *engine, const table *data, recipe how, pgw_dataset **dataset);
pgw_dataset *build(pgw_engine *engine, const table *data, recipe how);

/* Builds with an engine of its own, and closes both. */
void build_cache(const table *data, recipe how);

/* Takes the address, since the call that gives `status` may be what opens the dataset. */
static inline pgw_status close_after(pgw_status status, pgw_dataset **dataset)
{
    pgw_dataset_close(*dataset);
    return status;
}

int count_files(const char *path);
pgw_dataset *open_cache(pgw_engine *engine, const char *path);
pgw_iter *open_iter(pgw_dataset *dataset, pgw_iter_options options);
const pgw_page *next_page(pgw_iter *iter);
pgw_stats stats_of(pgw_engine *engine);

/* Walks one pass, and returns what it added to the counts of fetches, hits and bytes. */
pgw_stats measure_pass(pgw_engine *engine, pgw_iter *iter);

/* Compares every cell of a page, and the metadata that it has. Binned pages need the `cuts`. */
void check_page(const pgw_page *page, const table *data, const pgw_cuts *cuts);

/* The same for all pages of every kind, whose rows must be contiguous. */
void check_dataset(pgw_dataset *dataset, const table *data);

#endif
