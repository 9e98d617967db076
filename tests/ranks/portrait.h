/* All that a dataset shows, hashed, so that each rank's share can be held against one process's. */
#ifndef PGW_TESTS_RANKS_PORTRAIT_H
#define PGW_TESTS_RANKS_PORTRAIT_H

#include "support/ranks.h"

typedef struct portrait {
    uint64_t common; /* schema, cuts, ranges and totals */
    uint64_t rows;
    uint64_t *by_row; /* number in the table, bins or values, label, weight and qid */
} portrait;

portrait take_portrait(pgw_dataset *dataset);
void free_portrait(portrait *taken);

/* Collective. Requires the ranks' rows to be those of `whole`, and closes the share. */
void check_share(pgw_dataset *share, const portrait *whole);

/* A table of floats, a label and a weight, which ranks push in parts. */
typedef struct float_table {
    uint32_t rows;
    uint32_t features;
    float *values;
    float *labels;
    float *weights; /* NULL for none */
} float_table;

/* Columns drift along the rows; some have ties, and some are short enough to be collected. */
float_table make_floats(uint32_t rows, uint32_t features, bool weighted);
void free_floats(float_table *table);
pgw_dataset *build_floats(pgw_engine *engine, const float_table *table, uint32_t begin,
                          uint32_t end);

#endif
