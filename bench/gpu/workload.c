/* The generated table, which stays on the device, and the datasets that are made of it. */
#include "bench.h"

#include <math.h>
#include <string.h>

#define COPY_BYTES_MAX (1024 * MIB)

static const char what[] = "the workload";

static pgw_status push_batch(workload *self, uint32_t number, pgw_writer *writer, pgw_error *error)
{
    uint64_t first = number * self->batch_rows;
    pgw_batch batch = {.rows = self->batch_rows,
                       .features = FEATURES,
                       .values = self->values + first * FEATURES,
                       .labels = self->labels + first,
                       .maybe_on_device = true};

    return pgw_writer_push(writer, &batch, error);
}

static pgw_status next_batch(void *context, pgw_writer *writer, bool *more, pgw_error *error)
{
    workload *self = context;

    *more = self->next_batch < BATCHES;
    return *more ? push_batch(self, self->next_batch++, writer, error) : PGW_OK;
}

static pgw_status rewind_batches(void *context, pgw_error *error)
{
    (void)error;
    ((workload *)context)->next_batch = 0;
    return PGW_OK;
}

static pgw_status keep_cuts(workload *self, const pgw_cuts *cuts, pgw_error *error)
{
    uint32_t *offsets;
    float *values;

    PGW_TRY(pgw_alloc(self->engine, &offsets, FEATURES + 1 + cuts->offsets[FEATURES],
                      sizeof *offsets, what, error));
    values = (float *)(offsets + FEATURES + 1);
    self->cuts = *cuts;
    self->cuts.offsets = memcpy(offsets, cuts->offsets, (FEATURES + 1) * sizeof *offsets);
    self->cuts.values = memcpy(values, cuts->values, offsets[FEATURES] * sizeof *values);
    return PGW_OK;
}

pgw_status workload_build(workload *self, pgw_engine *engine, const char *path,
                          pgw_dataset **dataset, double *seconds, pgw_error *error)
{
    pgw_build_options options = {.page_rows = self->page_rows,
                                 .cuts = self->cuts.offsets && !seconds ? &self->cuts : NULL,
                                 .kind = PGW_KIND_ELLPACK,
                                 .no_raw = true,
                                 .in_memory = !path};
    double start = seconds_now();
    pgw_writer *writer;

    self->next_batch = 0;
    PGW_TRY(pgw_writer_open(engine, path, &options, &writer, error));

    pgw_status status = pgw_writer_pull(writer, next_batch, rewind_batches, self, error);

    if (status == PGW_OK)
        status = pgw_writer_finish(writer, dataset, error);
    pgw_writer_close(writer);
    PGW_TRY(status);
    PGW_TRY(wait_for_device(error));
    if (seconds)
        *seconds = seconds_now() - start;
    return self->cuts.offsets ? PGW_OK : keep_cuts(self, pgw_dataset_info(*dataset)->cuts, error);
}

static pgw_status hold_out(workload *self, pgw_error *error)
{
    pgw_build_options options = {.raw_only = true, .in_memory = true};
    pgw_writer *writer;

    PGW_TRY(pgw_alloc(self->engine, &self->held_out_labels, self->batch_rows, sizeof(float), what,
                      error));
    PGW_TRY(pgw_device_read(self->engine, NULL, self->held_out_labels,
                            self->labels + BATCHES * self->batch_rows,
                            self->batch_rows * sizeof(float), error));
    PGW_TRY(pgw_writer_open(self->engine, NULL, &options, &writer, error));

    pgw_status status = push_batch(self, BATCHES, writer, error);

    if (status == PGW_OK)
        status = pgw_writer_finish(writer, &self->held_out, error);
    pgw_writer_close(writer);
    return status;
}

/* This overwrites the start of the values. */
static pgw_status time_link(workload *self, uint64_t value_bytes, pgw_error *error)
{
    uint64_t bytes = value_bytes < COPY_BYTES_MAX ? value_bytes : COPY_BYTES_MAX;
    void *host;

    PGW_TRY(pgw_alloc(self->engine, &host, bytes, 1, what, error));

    pgw_status status = measure_copies(self->values, host, bytes, &self->copy_rate, error);

    pgw_free(host);
    return status;
}

pgw_status workload_open(workload *self, uint64_t rows, uint32_t page_rows, pgw_error *error)
{
    uint64_t all_rows = rows / BATCHES * (BATCHES + 1);
    uint64_t row_bytes = FEATURES * sizeof(float);
    pgw_engine_options options = {.device = PGW_DEVICE_CUDA,
                                  .device_memory_bytes = all_rows * row_bytes * 9 / 8 + 512 * MIB};

    *self = (workload){.batch_rows = rows / BATCHES, .page_rows = page_rows};
    PGW_TRY(pgw_engine_open(&options, &self->engine, error));
    PGW_TRY(pgw_device_reserve(self->engine, &self->values, all_rows, row_bytes, what, error));
    PGW_TRY(pgw_device_reserve(self->engine, &self->labels, all_rows, sizeof(float), what, error));
    PGW_TRY(time_link(self, all_rows * row_bytes, error));
    PGW_TRY(generate_rows(all_rows, self->values, self->labels, error));
    PGW_TRY(wait_for_device(error));
    return hold_out(self, error);
}

void workload_close(workload *self)
{
    pgw_dataset_close(self->held_out);
    pgw_free(self->held_out_labels);
    pgw_free((void *)self->cuts.offsets);
    pgw_device_free(self->engine, self->values);
    pgw_device_free(self->engine, self->labels);
    pgw_engine_close(self->engine);
}

typedef struct score {
    const float *labels;
    double sum;
} score;

static pgw_status add_losses(void *context, uint64_t base_row, uint32_t rows, const float *margins,
                             pgw_error *error)
{
    score *self = context;

    (void)error;
    for (uint32_t row = 0; row < rows; row++)
        self->sum += log1pf(expf(self->labels[base_row + row] > 0 ? -margins[row] : margins[row]));
    return PGW_OK;
}

pgw_status workload_score(workload *self, const char *path, double *loss, pgw_error *error)
{
    score losses = {.labels = self->held_out_labels};
    pgw_predict_options options = {.margins = true, .on_rows = add_losses, .context = &losses};
    pgw_model *model;

    PGW_TRY(pgw_model_load(self->engine, path, &model, error));

    pgw_status status = pgw_predict(model, self->held_out, &options, error);

    pgw_model_close(model);
    *loss = losses.sum / (double)self->batch_rows;
    return status;
}
