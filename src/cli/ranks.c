/* A command on several ranks. All run it, and rank 0 alone prints and writes its results. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RELAYED_BYTES (1 << 20)

pgw_status compare_commands(const cli_job *job, const char *name, pgw_error *error)
{
    const text_list lists[] = {job->options.arguments, job->options.shared_words};
    char *text = NULL;
    size_t size = 0;

    if (pgw_rank_count(job->engine) == 1)
        return PGW_OK;

    FILE *line = open_memstream(&text, &size);

    for (size_t list = 0; line && list < sizeof lists / sizeof *lists; list++)
        for (size_t i = 0; i < lists[list].count; i++)
            fprintf(line, "%s%c", lists[list].items[i], '\0');

    pgw_status status =
        line && fputs(name, line) >= 0 && fflush(line) == 0
            ? pgw_ranks_compare(job->engine, text, size, "their commands or options", error)
            : PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for the command line");

    if (line)
        fclose(line);
    free(text);
    return status;
}

pgw_status end_joint_command(pgw_engine *engine, pgw_status status, pgw_error *error)
{
    status = pgw_ranks_end(engine, status, "the end of the command", error);

    /* They may explain a failure. */
    pgw_status relayed = console_relay_warnings(engine, status == PGW_OK ? error : NULL);

    return status == PGW_OK ? relayed : status;
}

pgw_status stand_aside(const pgw_collective *ranks, pgw_status status, pgw_error *error)
{
    pgw_engine *engine;

    if (!ranks)
        return status;

    pgw_error own = *error;

    PGW_TRY(pgw_engine_open(&(pgw_engine_options){.collective = ranks}, &engine, error));
    *error = own;
    pgw_ranks_begin(engine);
    status = end_joint_command(engine, status, error);
    pgw_engine_close(engine);
    return status;
}

pgw_status total_info(const pgw_dataset *dataset, pgw_info *total, pgw_error *error)
{
    static const char what[] = "the size of the cache";
    int64_t sums[PGW_KIND_SLOTS + 1];

    *total = *pgw_dataset_info(dataset);
    memcpy(sums, total->disk_bytes, sizeof total->disk_bytes);
    sums[PGW_KIND_SLOTS] = (int64_t)total->pages;

    int64_t page_rows = total->page_rows_max;

    PGW_TRY(pgw_allreduce(total->engine, sums, PGW_KIND_SLOTS + 1, PGW_REDUCE_SUM, what, error));
    PGW_TRY(pgw_allreduce(total->engine, &page_rows, 1, PGW_REDUCE_MAX, what, error));
    memcpy(total->disk_bytes, sums, sizeof total->disk_bytes);
    total->pages = (uint64_t)sums[PGW_KIND_SLOTS];
    total->page_rows_max = (uint32_t)page_rows;
    total->rows = total->all_rows;
    total->groups = total->all_groups;
    total->entries = total->all_entries;
    total->feature_entries = total->all_feature_entries;
    return PGW_OK;
}

/* The predictions of a rank other than 0, in a scratch file until its turn. */
typedef struct relay {
    pgw_engine *engine;
    uint64_t row_bytes;
    uint64_t rows;
    int fd;
} relay;

static void close_relay(const relay *self)
{
    if (self->fd >= 0)
        close(self->fd);
}

static pgw_status keep_rows(void *context, uint64_t base_row, uint32_t rows, const float *values,
                            pgw_error *error)
{
    relay *self = context;
    uint64_t offset = self->rows * self->row_bytes;

    (void)base_row;
    self->rows += rows;
    return pgw_scratch_write(self->engine, self->fd, values, rows * self->row_bytes, offset, error);
}

static pgw_status relay_rows(const relay *self, const pgw_predict_options *options,
                             pgw_error *error)
{
    static const char what[] = "predictions";
    pgw_engine *engine = self->engine;
    uint64_t base_row = self->rows;
    uint64_t rows_max = RELAYED_BYTES / self->row_bytes + 1;
    PGW_AUTO(pgw_free) float *values = NULL;

    PGW_TRY(pgw_alloc(engine, &values, rows_max, self->row_bytes, what, error));
    for (uint32_t from = 1; from < pgw_rank_count(engine); from++) {
        uint64_t rows = self->rows;

        PGW_TRY(pgw_broadcast(engine, from, &rows, sizeof rows, what, error));
        for (uint64_t done = 0, count; done < rows; done += count, base_row += count) {
            count = rows - done < rows_max ? rows - done : rows_max;
            if (pgw_rank(engine) == from)
                PGW_TRY(pgw_scratch_read(engine, self->fd, values, count * self->row_bytes,
                                         done * self->row_bytes, error));
            PGW_TRY(pgw_broadcast(engine, from, values, count * self->row_bytes, what, error));
            if (pgw_rank(engine) == 0)
                PGW_TRY(
                    options->on_rows(options->context, base_row, (uint32_t)count, values, error));
            PGW_TRY(pgw_progress(engine, "collecting predictions", base_row, 0, error));
        }
    }
    return PGW_OK;
}

pgw_status predict_in_order(cli_job *job, const pgw_predict_options *options, pgw_error *error)
{
    uint64_t row_bytes = pgw_prediction_width(job->model, options->margins) * sizeof(float);
    PGW_CLEANUP(close_relay) relay self = {job->engine, row_bytes, .fd = -1};
    pgw_predict_options own = *options;

    if (pgw_rank(job->engine) == 0) {
        self.rows = pgw_dataset_info(job->dataset)->rows;
    } else {
        PGW_TRY(pgw_scratch_open(job->engine, &self.fd, error));
        own.on_rows = keep_rows;
        own.context = &self;
    }
    PGW_TRY(pgw_predict(job->model, job->dataset, &own, error));
    return pgw_rank_count(job->engine) > 1 ? relay_rows(&self, options, error) : PGW_OK;
}
