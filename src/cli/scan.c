/* pagewood scan: passes that only fetch and check pages, the floor under a pass of training. */
#include "cli.h"

#include <pagewood/device.h>

#include <sys/param.h>

#define WINDOW_PAGES_PER_THREAD 4
#define WINDOWS_PER_BUDGET 30 /* what a window holds is not resident */

static bool on_device(const cli_job *job)
{
    return job->options.engine.device == PGW_DEVICE_CUDA;
}

static pgw_status walk_pass(cli_job *job, pgw_iter *iter, uint32_t pass, uint64_t window_rows,
                            pgw_error *error)
{
    uint64_t rows = pgw_dataset_info(job->dataset)->table_rows;
    pgw_window window;

    for (;;) {
        PGW_TRY(pgw_iter_next_window(iter, window_rows, &window, error));
        if (window.count == 0)
            return on_device(job) ? pgw_stream_wait(job->engine, NULL, error) : PGW_OK;
        PGW_TRY(pgw_progress(job->engine, "scanning rows", pass * rows + window.pages[0]->base_row,
                             job->options.passes * rows, error));
    }
}

/* A tier's four columns. */
static void print_tier(uint64_t bytes, double seconds, const uint64_t *fetches,
                       const uint64_t *hits)
{
    printf(" %10s %10s %10s %10s", format_bytes(bytes).text,
           format_bytes((uint64_t)((double)bytes / seconds)).text,
           format_count(sum_kinds(fetches)).text, format_count(sum_kinds(hits)).text);
}

static void print_heading(bool with_device)
{
    printf("%4s %10s %10s %10s %10s %10s %10s", "pass", "seconds", "stalled", "read", "a second",
           "fetches", "hits");
    if (with_device)
        printf(" %10s %10s %10s %10s", "to device", "a second", "fetches", "hits");
    putchar('\n');
}

static void report_pass(pgw_emitter *json, uint32_t pass, double seconds, const pgw_stats *stats)
{
    if (json->file) {
        pgw_emit_open(json, NULL, '{');
        emit_double(json, "seconds", seconds);
        emit_traffic(json, stats);
        pgw_emit_close(json, '}');
        return;
    }
    console_erase_bar();
    if (pass == 0)
        print_heading(stats->device == PGW_DEVICE_CUDA);
    printf("%4u %10.3f %10.3f", pass + 1, seconds, (double)stats->stall_ns / 1e9);
    print_tier(stats->bytes_read, seconds, stats->fetches, stats->hits);
    if (stats->device == PGW_DEVICE_CUDA)
        print_tier(stats->bytes_to_device, seconds, stats->device_fetches, stats->device_hits);
    putchar('\n');
    fflush(stdout);
}

static pgw_status size_windows(const cli_job *job, uint64_t *rows, pgw_error *error)
{
    const pgw_info *info = pgw_dataset_info(job->dataset);
    uint64_t page_bytes = info->page_bytes_max[job->options.kind];
    uint64_t pages_max = pgw_available(job->engine) / WINDOWS_PER_BUDGET / (page_bytes + 1);
    pgw_stats stats;

    /* An iterator on the device sizes its windows by the copies that they need. */
    pgw_engine_stats(job->engine, &stats);
    *rows = on_device(job)
                ? UINT64_MAX
                : MIN(WINDOW_PAGES_PER_THREAD * stats.threads, pages_max) * info->page_rows_max;

    /* The page that is refused first need not be the largest. */
    PGW_TRY(pgw_require(job->engine, page_bytes, "a page", error));
    return on_device(job) ? pgw_device_require(job->engine, page_bytes, "a page", error) : PGW_OK;
}

static pgw_status scan(cli_job *job, pgw_iter *iter, pgw_emitter *json, pgw_error *error)
{
    uint64_t window_rows;
    pgw_stats stats;

    PGW_TRY(size_windows(job, &window_rows, error));
    if (json->file) {
        pgw_emit_text(json, "kind", kind_name(job->options.kind));
        pgw_emit_open(json, "passes", '[');
    }
    for (uint32_t pass = 0; pass < job->options.passes; pass++) {
        double start = monotonic_seconds();

        pgw_engine_stats(job->engine, &stats);
        PGW_TRY(walk_pass(job, iter, pass, window_rows, error));
        stats = counters_since(job->engine, &stats);
        report_pass(json, pass, monotonic_seconds() - start, &stats);
    }
    pgw_engine_stats(job->engine, &stats);
    if (json->file) {
        pgw_emit_close(json, ']');
        emit_engine(json, &stats);
    } else if (!job->options.quiet) {
        printf("%s reads through %s; peak memory %s of a %s budget\n",
               stats.direct ? "direct" : "buffered", io_name(stats.io),
               format_bytes(stats.peak_bytes).text, format_bytes(stats.budget_bytes).text);
        print_device(job->engine, &stats);
    }
    return PGW_OK;
}

pgw_status run_scan(cli_job *job, pgw_error *error)
{
    pgw_iter_options walk = {.kind = job->options.kind,
                             .last_pass = job->options.passes == 1,
                             .on_device = on_device(job)};
    pgw_iter *iter;
    pgw_emitter json;
    pgw_status status;

    PGW_TRY(pgw_dataset_open(job->engine, job->options.arguments.items[0], &job->dataset, error));
    PGW_TRY(apply_views(job, error));
    PGW_TRY(report_begin(job, &json, error));
    status = pgw_iter_open(job->dataset, &walk, &iter, error);
    if (status == PGW_OK)
        status = scan(job, iter, &json, error);
    pgw_iter_close(iter);
    return report_finish(job, &json, status, error);
}
