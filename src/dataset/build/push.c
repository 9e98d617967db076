/* The ways into a writer that the caller drives: batches, Arrow streams and callbacks. */
#include "dataset/binning/cuts.h"
#include "dataset/build/writer.h"

static pgw_status check_open(const pgw_writer *self, pgw_error *error)
{
    PGW_TRY(pgw_refuse_inherited(self->engine, error));
    if (!self->dataset || self->pull.failure.status != PGW_OK)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the writer has already failed or finished");
    if (self->intake.has_read_source && !self->pull.next)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the writer has already read a whole source");
    return PGW_OK;
}

/* Inside pgw_writer_pull, what has been made so far is still in use further up the stack. */
static pgw_status end_push(pgw_writer *self, pgw_status status, pgw_error *error)
{
    self->intake.pushes++;
    if (status == PGW_OK)
        status = pgw_ranks_beat(self->engine, &self->pull.failure);
    if (status == PGW_OK)
        return PGW_OK;
    self->pull.failure.status = status;
    pgw_writer_explain(self, status, &self->pull.failure);
    pgw_error_copy(error, &self->pull.failure);
    return self->pull.next ? status : pgw_writer_settle(self, status, error);
}

pgw_status pgw_writer_push_sized(pgw_writer *writer, const pgw_batch *batch, size_t size,
                                 pgw_error *error)
{
    PGW_TRY(check_open(writer, error));
    return end_push(writer, pgw_intake_push(&writer->intake, batch, size, &writer->pull.failure),
                    error);
}

pgw_status pgw_writer_push_arrow_sized(pgw_writer *writer, struct ArrowArrayStream *stream,
                                       const pgw_arrow_options *options, size_t size,
                                       pgw_error *error)
{

    pgw_status status = check_open(writer, error);

    if (status != PGW_OK) {
        pgw_arrow_discard(stream);
        return status;
    }
    status = pgw_intake_push_arrow(&writer->intake, stream, options, size, &writer->pull.failure);
    return end_push(writer, status, error);
}

static pgw_status pull(pgw_writer *self, pgw_error *error)
{
    PGW_TRY(pgw_pull_drain(&self->pull, &self->intake, error));
    if (self->intake.amends)
        return PGW_OK;
    PGW_TRY(pgw_writer_end_source(self, NULL, error));
    if (self->pages.route != PGW_ROUTE_REPLAYED)
        return PGW_OK;

    pgw_feed feed = pgw_replay_feed(&self->replay);

    return pgw_bin_feed(&self->change, self->dataset, &feed, self->options.max_bin,
                        self->pages.kind, error);
}

pgw_status pgw_writer_pull_unsettled(pgw_writer *self, pgw_source_next *next,
                                     pgw_source_reset *reset, void *context, pgw_error *error)
{
    self->pull.next = next;
    self->pull.reset = reset;
    self->pull.context = context;

    pgw_status status = pull(self, error);

    self->pull.next = NULL;
    self->pull.reset = NULL;
    return status;
}

pgw_status pgw_writer_pull(pgw_writer *writer, pgw_source_next *next, pgw_source_reset *reset,
                           void *context, pgw_error *error)
{
    PGW_TRY(pgw_writer_check_idle(writer, error));
    if (!next || writer->intake.pushes > 0 || writer->intake.has_read_source)
        return PGW_FAIL(error, PGW_ERR_ARGUMENT, "a source needs `next`, and a writer that is new");
    return pgw_writer_settle(writer, pgw_writer_pull_unsettled(writer, next, reset, context, error),
                             error);
}
