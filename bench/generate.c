/*
 * Streams generated rows into a temporary cache and trains on them, to try row and cell counts
 * that no file at hand has. Only the last rows have a label of 1, so a count or an offset that
 * wraps at 32 bits loses the signal. The other values repeat, which keeps the cache small.
 */
#include <pagewood/boost.h>
#include <pagewood/writer.h>

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SIGNAL_ROWS UINT64_C(1000)
#define BATCH_CELLS (UINT32_C(1) << 18)
#define PLAIN_VALUES 2    /* a row without signal has only values below this */
#define SIGNAL_VALUE 7.0F /* a row with signal has this in its last column */
#define TOLERANCE 0.01F

typedef struct table {
    uint64_t rows;
    uint32_t columns;
    uint64_t rows_predicted;
} table;

static bool has_signal(const table *shape, uint64_t row)
{
    return row >= shape->rows - SIGNAL_ROWS;
}

static void fill_rows(const table *shape, uint64_t base_row, uint64_t rows, float *values,
                      float *labels)
{
    for (uint64_t row = 0; row < rows; row++, values += shape->columns) {
        bool signal = has_signal(shape, base_row + row);

        for (uint32_t column = 0; column < shape->columns; column++)
            values[column] = (float)((base_row + row + column) % PLAIN_VALUES);
        if (signal)
            values[shape->columns - 1] = SIGNAL_VALUE;
        labels[row] = signal ? 1.0F : 0.0F;
    }
}

static pgw_status build(pgw_engine *engine, const table *shape, pgw_dataset **dataset,
                        pgw_error *error)
{
    uint64_t batch_rows = BATCH_CELLS / shape->columns + 1;
    pgw_writer *writer;
    float *values;

    PGW_TRY(pgw_alloc(engine, &values, batch_rows * (shape->columns + 1), sizeof *values,
                      "a generated batch", error));

    float *labels = values + batch_rows * shape->columns;
    pgw_batch batch = {.features = shape->columns, .values = values, .labels = labels};
    pgw_status status = pgw_writer_open(engine, NULL, NULL, &writer, error);

    for (uint64_t row = 0; status == PGW_OK && row < shape->rows; row += batch.rows) {
        batch.rows = shape->rows - row < batch_rows ? shape->rows - row : batch_rows;
        fill_rows(shape, row, batch.rows, values, labels);
        status = pgw_writer_push(writer, &batch, error);
    }
    pgw_free(values);
    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, error);
    pgw_writer_close(writer);
    return status;
}

static pgw_status check_count(const char *what, uint64_t found, uint64_t expected, pgw_error *error)
{
    if (found != expected)
        return PGW_FAIL(error, PGW_ERR_INPUT, "%s: %" PRIu64 ", but should be %" PRIu64, what,
                        found, expected);
    return PGW_OK;
}

static pgw_status check_predictions(void *context, uint64_t base_row, uint32_t rows,
                                    const float *values, pgw_error *error)
{
    table *shape = context;

    PGW_TRY(check_count("base row", base_row, shape->rows_predicted, error));
    for (uint32_t row = 0; row < rows; row++) {
        float label = has_signal(shape, base_row + row) ? 1.0F : 0.0F;

        if (!(fabsf(values[row] - label) <= TOLERANCE))
            return PGW_FAIL(error, PGW_ERR_INPUT, "row %" PRIu64 " has label %g but prediction %g",
                            base_row + row, label, values[row]);
    }
    shape->rows_predicted += rows;
    return PGW_OK;
}

static pgw_status train_and_check(pgw_dataset *dataset, table *shape, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(dataset);
    pgw_predict_options prediction = {.on_rows = check_predictions, .context = shape};
    pgw_train_options training;
    pgw_model *model;

    PGW_TRY(check_count("rows", info->rows, shape->rows, error));
    PGW_TRY(check_count("entries", info->entries, shape->rows * shape->columns, error));

    pgw_train_defaults(&training);
    training.rounds = 2;
    training.max_depth = 2;
    training.eta = 1;
    PGW_TRY(pgw_train(dataset, &training, &model, error));

    pgw_status status = pgw_predict(model, dataset, &prediction, error);

    pgw_model_close(model);
    PGW_TRY(status);
    return check_count("rows predicted", shape->rows_predicted, shape->rows, error);
}

static bool parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *count)
{
    char *end;

    errno = 0;
    *count = strtoull(text, &end, 10);
    return errno == 0 && *end == '\0' && *count >= least && *count <= most;
}

int main(int argc, char **argv)
{
    uint64_t rows, columns, budget_mib;

    if (argc != 5 || !parse_count(argv[1], 2 * SIGNAL_ROWS, UINT64_MAX / PGW_FEATURES_MAX, &rows) ||
        !parse_count(argv[2], 1, PGW_FEATURES_MAX, &columns) ||
        !parse_count(argv[3], 1, UINT64_MAX >> 20, &budget_mib)) {
        fprintf(stderr, "usage: generate ROWS COLUMNS BUDGET_MIB SCRATCH_DIR\n");
        fprintf(stderr, "ROWS is at least %" PRIu64 "\n", 2 * SIGNAL_ROWS);
        return 2;
    }

    table shape = {.rows = rows, .columns = (uint32_t)columns};
    pgw_engine_options options = {.memory_bytes = budget_mib << 20, .scratch_dir = argv[4]};
    pgw_engine *engine;
    pgw_dataset *dataset = NULL;
    pgw_error error;
    pgw_status status = pgw_engine_open(&options, &engine, &error);

    if (status == PGW_OK)
        status = build(engine, &shape, &dataset, &error);
    if (status == PGW_OK)
        status = train_and_check(dataset, &shape, &error);
    pgw_dataset_close(dataset);
    pgw_engine_close(engine);
    if (status != PGW_OK) {
        fprintf(stderr, "generate: %s\n", error.message);
        return EXIT_FAILURE;
    }
    printf("%" PRIu64 " rows and %" PRIu64 " entries counted; the last rows were learned\n", rows,
           rows * columns);
    return EXIT_SUCCESS;
}
