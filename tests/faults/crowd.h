/* What the tests of threads and forks share: a cache, its right answers, and threads to use it. */
#ifndef PGW_TESTS_FAULTS_CROWD_H
#define PGW_TESTS_FAULTS_CROWD_H

#include "boost/fixtures.h"
#include "dataset/fixture.h"

#define CROWD_PAGE_ROWS 512

/* The rows of "cache", in the forms that the two sets of fixtures take. */
extern matrix crowd_matrix;
extern table crowd_table;

/* Makes those, the cache, and the same rows as "data.csv". */
void crowd_begin(uint32_t rows);

/* Ingests "data.csv", whose categories are plain numbers. `path` may be NULL. */
pgw_status crowd_ingest(pgw_engine *engine, const char *path, pgw_dataset **dataset);

/* Hashes of a model's file, and of its predictions. Any thread may ask. */
uint64_t hash_of_model(const pgw_model *model);
pgw_status hash_predictions(const pgw_model *model, pgw_dataset *dataset, uint64_t *hash);

/* Trains, and gives the hash of the model. */
pgw_status try_training(pgw_dataset *dataset, pgw_train_options options, uint64_t *hash);
uint64_t hash_of_training(pgw_dataset *dataset, pgw_train_options options);

typedef struct task {
    void (*run)(uint32_t variant);
    uint32_t variant;
} task;

/* Gives each task a thread, and lets them all go at once. */
void crowd_start(task *tasks, size_t count);
void crowd_join(void);

#endif
