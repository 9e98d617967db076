/* A JSON report that waits in a scratch file until the command has succeeded. */
#include "cli.h"

#include <unistd.h>

static ssize_t append(void *context, const char *bytes, size_t size)
{
    cli_job *job = context;
    cli_report *report = &job->report;

    if (report->failure.status != PGW_OK ||
        pgw_scratch_write(job->engine, report->fd, bytes, size, report->size, &report->failure) !=
            PGW_OK)
        return 0;
    report->size += size;
    return (ssize_t)size;
}

pgw_status report_begin(cli_job *job, pgw_emitter *json, pgw_error *error)
{
    *json = (pgw_emitter){0};
    if (!job->options.json)
        return PGW_OK;
    PGW_TRY(pgw_scratch_open(job->engine, &job->report.fd, error));
    json->file = fopencookie(job, "w", (cookie_io_functions_t){.write = append});
    if (!json->file) {
        close(job->report.fd);
        return PGW_FAIL(error, PGW_ERR_MEMORY, "the system has no memory for the report");
    }
    pgw_emit_open(json, NULL, '{');
    return PGW_OK;
}

static pgw_status print_report(cli_job *job, pgw_emitter *json, pgw_error *error)
{
    const cli_report *report = &job->report;
    char buffer[BUFSIZ];

    pgw_emit_close(json, '}');
    fflush(json->file);
    if (report->failure.status != PGW_OK)
        return PGW_FAIL(error, report->failure.status, "%s", report->failure.message);
    console_erase_bar();
    for (uint64_t done = 0; done < report->size; done += sizeof buffer) {
        size_t size = report->size - done < sizeof buffer ? report->size - done : sizeof buffer;

        PGW_TRY(pgw_scratch_read(job->engine, report->fd, buffer, size, done, error));
        fwrite(buffer, 1, size, stdout);
    }
    return PGW_OK;
}

pgw_status report_finish(cli_job *job, pgw_emitter *json, pgw_status status, pgw_error *error)
{
    if (!json->file)
        return status;
    if (status == PGW_OK)
        status = print_report(job, json, error);
    fclose(json->file);
    close(job->report.fd);
    return status;
}
