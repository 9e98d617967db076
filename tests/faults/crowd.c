#include "faults/crowd.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define FEATURES 12

matrix crowd_matrix;
table crowd_table;

static void write_csv(const matrix *data)
{
    FILE *file = fopen("data.csv", "w");

    ck_assert_ptr_nonnull(file);
    for (uint32_t row = 0; row < data->rows; row++) {
        fprintf(file, "%.9g", data->labels[row]);
        for (const float *at = matrix_row(data, row); at < matrix_row(data, row + 1); at++)
            fprintf(file, isnan(*at) ? "," : ",%.9g", *at);
        fputc('\n', file);
    }
    ck_assert_int_eq(fclose(file), 0);
}

void crowd_begin(uint32_t rows)
{
    crowd_matrix = mixed_data(rows, FEATURES, PGW_LOGISTIC, false, 1);
    crowd_table = (table){rows, FEATURES, crowd_matrix.values, crowd_matrix.labels, NULL};
    write_cache(&crowd_matrix, "cache", CROWD_PAGE_ROWS, 0);
    write_csv(&crowd_matrix);
}

pgw_status crowd_ingest(pgw_engine *engine, const char *path, pgw_dataset **dataset)
{
    pgw_file_options reading = {.header = PGW_HEADER_ABSENT, .label = "0", .encoding = "LATIN1"};

    return pgw_ingest(engine, (const char *[]){"data.csv", NULL}, &reading, path,
                      &(pgw_build_options){.page_rows = CROWD_PAGE_ROWS, .force = true}, dataset,
                      &test_error);
}

/* Through a descriptor, since a child's exit would move a stream that a thread was reading. */
uint64_t hash_of_model(const pgw_model *model)
{
    char path[] = "model-XXXXXX";
    char bytes[4096];
    uint64_t hash = 0;

    close(mkstemp(path));
    ASSERT_OK(pgw_model_save(model, path, &test_error));

    int fd = open(path, O_RDONLY);

    for (ssize_t length; (length = read(fd, bytes, sizeof bytes)) > 0;)
        hash = pgw_hash(bytes, (size_t)length, hash);
    ASSERT(hash != 0 && close(fd) == 0 && unlink(path) == 0, "cannot read %s", path);
    return hash;
}

static pgw_status hash_rows(void *hash, uint64_t base_row, uint32_t rows, const float *values,
                            pgw_error *error)
{
    (void)error;
    for (uint32_t row = 0; row < rows; row++)
        *(uint64_t *)hash += pgw_hash(&values[row], sizeof *values, base_row + row);
    return PGW_OK;
}

pgw_status hash_predictions(const pgw_model *model, pgw_dataset *dataset, uint64_t *hash)
{
    *hash = 0;
    return pgw_predict(model, dataset, &(pgw_predict_options){false, hash_rows, .context = hash},
                       &test_error);
}

pgw_status try_training(pgw_dataset *dataset, pgw_train_options options, uint64_t *hash)
{
    pgw_model *model;

    PGW_TRY(pgw_train(dataset, &options, &model, &test_error));
    *hash = hash_of_model(model);
    pgw_model_close(model);
    return PGW_OK;
}

uint64_t hash_of_training(pgw_dataset *dataset, pgw_train_options options)
{
    uint64_t hash = 0;

    ASSERT_OK(try_training(dataset, options, &hash));
    return hash;
}

static pthread_barrier_t start_line;
static pthread_t threads[32];
static size_t thread_count;

static void *run_task(void *argument)
{
    const task *self = argument;

    pthread_barrier_wait(&start_line);
    self->run(self->variant);
    /* libomp 14, which the build for ThreadSanitizer has, aborts if a leader ends before others. */
    pthread_barrier_wait(&start_line);
    return NULL;
}

void crowd_start(task *tasks, size_t count)
{
    ASSERT(count <= LENGTH_OF(threads), "too many tasks");
    thread_count = count;
    pthread_barrier_init(&start_line, NULL, (unsigned)count);
    for (size_t i = 0; i < count; i++)
        ASSERT(pthread_create(&threads[i], NULL, run_task, &tasks[i]) == 0, "no thread");
}

void crowd_join(void)
{
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&start_line);
}
