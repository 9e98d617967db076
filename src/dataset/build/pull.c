#include "dataset/build/pull.h"

#include <inttypes.h>

/* A callback's failure is passed on as it is, and given words if it has none. */
static pgw_status pass_on(const pgw_pull *self, const pgw_intake *intake, pgw_status status,
                          pgw_error *said, pgw_error *error)
{
    if (status == PGW_OK && self->failure.status != PGW_OK)
        return pgw_error_copy(error, &self->failure);
    if (status == PGW_OK)
        return PGW_OK;
    if (said->message[0] == '\0' && self->failure.status != PGW_OK)
        *said = self->failure;
    else if (said->message[0] == '\0')
        pgw_error_set(said, status, "the source failed at batch %" PRIu64, intake->pushes);
    said->status = status;
    return pgw_error_copy(error, said);
}

pgw_status pgw_pull_drain(pgw_pull *self, const pgw_intake *intake, pgw_error *error)
{
    PGW_TRACE_SCOPE(intake->engine, "read the source", -1);
    pgw_error said = {0};

    if (intake->has_read_source)
        PGW_TRY(pass_on(self, intake, self->reset(self->context, &said), &said, error));
    for (bool more = true; more;) {
        PGW_TRY(pgw_intake_progress(intake, error));
        said.message[0] = '\0';
        PGW_TRY(pass_on(self, intake, self->next(self->context, self->writer, &more, &said), &said,
                        error));
    }
    return PGW_OK;
}
