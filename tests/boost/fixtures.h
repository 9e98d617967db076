/* What the trainer's tests share: data to learn from, and ways to train on it. */
#ifndef PGW_TESTS_BOOST_FIXTURES_H
#define PGW_TESTS_BOOST_FIXTURES_H

#include "pages/matrix.h"

#include "boost/model/model.h"
#include "support/objectives.h"

#define CLASSES 3
#define QUANTILES "0.1,0.5,0.8" /* as many, and what options_for asks of reg:quantileerror */
#define PLENTY (512 * MIB)

/*
 * At least 8 features, all of which bear on the labels: 2 has missing values, 3 has 3 categories,
 * 4 has 20, 5 is rare, and 6 tells only by being there. The rest are normal.
 */
matrix mixed_data(uint32_t rows, uint32_t features, test_objective objective, bool weighted,
                  uint64_t seed);

/* Each value is present once in 50 times. The labels are for regression. */
matrix sparse_data(uint32_t rows, uint32_t features);

pgw_train_options options_for(test_objective objective, uint32_t rounds, uint32_t max_depth);

/* Sets parameters by name, from pairs of texts up to a NULL. */
void set_parameters(pgw_train_options *options, const char *const *pairs);

/* The child of a split that a row with these values goes to. */
uint32_t child_for(const pgw_tree *tree, const pgw_node *split, const float *row);

/* Builds a cache at `path`, with an engine of its own. */
void write_cache(const matrix *data, const char *path, uint32_t page_rows, uint32_t batch_rows);

/* What a run of training left. */
typedef struct outcome {
    uint64_t file_hash;
    uint64_t trees_hash; /* leaves out what the file says of the options and the data */
    uint32_t passes_min; /* of a round */
    uint32_t passes_max;
    uint64_t first_bytes_read; /* by the first round */
    uint64_t last_bytes_read;  /* by the last round */
    uint64_t bytes_written;
    uint64_t bytes_excerpted;
} outcome;

/* Also asserts that the budget held, and that nothing stays charged. */
outcome train_cache(const char *path, pgw_train_options options, pgw_engine_options machine);

/* The same on a view of the cache, unless that is NULL. */
outcome train_view(const char *path, const pgw_view_options *view, pgw_train_options options,
                   pgw_engine_options machine);

/* The budget that training asks for when it refuses one that only just opens the cache. */
uint64_t least_budget(const char *path, pgw_train_options options, uint32_t threads);

/* A model in use, with the engine and the dataset that it was trained on. */
typedef struct trained {
    pgw_engine *engine;
    pgw_dataset *dataset;
    pgw_model *model;
    uint64_t position;
    pgw_tree tree;
} trained;

trained trained_on(const matrix *data, pgw_train_options options);
const pgw_tree *trained_next_tree(trained *self); /* NULL after the last */
void trained_close(trained *self);

/* Each row's outputs, for free(). */
float *predictions(const pgw_model *model, pgw_dataset *dataset, bool margins);

#endif
