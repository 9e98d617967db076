/* The verify command. Damage is printed as it is found, and the JSON report even if some is left.
 */
#include "cli.h"

typedef struct findings {
    pgw_emitter json; /* without a file, unless --json is given */
    bool quiet;
    uint64_t faults;
    uint64_t repairs; /* tried */
    uint64_t failed_repairs;
    bool any_damage; /* on any rank */
} findings;

static void on_damage(void *context, const pgw_damage *damage)
{
    findings *self = context;
    pgw_emitter *json = &self->json;

    self->faults++;
    console_report("damage", damage->message);
    if (!json->file)
        return;
    pgw_emit_open(json, NULL, '{');
    pgw_emit_text(json, "file", damage->file);
    if (damage->pages) {
        emit_integer(json, "first_page", damage->first_page);
        emit_integer(json, "pages", damage->pages);
    }
    pgw_emit_text(json, "message", with_flags(damage->message).message);
    pgw_emit_close(json, '}');
}

static void begin_repairs(pgw_emitter *json)
{
    pgw_emit_close(json, ']');
    pgw_emit_open(json, "repairs", '[');
}

static void on_repair(void *context, const pgw_repair *repair)
{
    findings *self = context;
    pgw_emitter *json = &self->json;

    self->repairs++;
    self->failed_repairs += !repair->repaired;
    if (!repair->repaired || !self->quiet)
        console_report("repair", repair->message);
    if (!json->file)
        return;
    if (self->repairs == 1)
        begin_repairs(json);
    pgw_emit_open(json, NULL, '{');
    pgw_emit_text(json, "part", repair->part);
    emit_integer(json, "max_bin", repair->max_bin);
    emit_bool(json, "repaired", repair->repaired);
    pgw_emit_text(json, "message", with_flags(repair->message).message);
    pgw_emit_close(json, '}');
}

/* `info` is NULL for a cache that is still damaged. */
static void emit_verdict(findings *self, const pgw_info *info, double seconds)
{
    pgw_emitter *json = &self->json;

    if (self->repairs == 0)
        begin_repairs(json);
    pgw_emit_close(json, ']');
    emit_bool(json, "ok", info != NULL);
    if (info) {
        emit_integer(json, "pages", info->pages);
        emit_kinds(json, "bytes", info->disk_bytes);
    }
    emit_double(json, "seconds", seconds);
}

/* A rank that has found damage waits for the others, whose checks its failure would cut short. */
static pgw_status wait_for_ranks(pgw_engine *engine, findings *self, pgw_status status,
                                 pgw_error *error)
{
    int64_t damaged = self->faults > 0;

    self->any_damage = damaged;
    if (status != PGW_OK && (!damaged || status == PGW_ERR_CANCELLED))
        return status;
    PGW_TRY(pgw_allreduce(engine, &damaged, 1, PGW_REDUCE_MAX, "verifying a cache", error));
    self->any_damage = damaged;
    return status;
}

/* Every fault has been printed, so the last word only sums up. */
static pgw_status sum_up(const findings *self, const cli_options *options, pgw_status status,
                         pgw_error *error)
{
    const char *path = options->arguments.items[0];

    if (status != PGW_ERR_DAMAGED || self->faults == 0)
        return status;
    if (!options->repair)
        return PGW_FAIL(error, status,
                        "%s has %s fault%s. --repair rebuilds binned pages and cuts from sound raw "
                        "pages; all else must be ingested again",
                        path, format_count(self->faults).text, self->faults == 1 ? "" : "s");
    return self->failed_repairs ? PGW_FAIL(error, status, "%s is still damaged", path) : status;
}

pgw_status run_verify(cli_job *job, pgw_error *error)
{
    const cli_options *options = &job->options;
    const char *path = options->arguments.items[0];
    findings self = {.quiet = options->quiet};
    pgw_info total;

    PGW_TRY(report_begin(job, &self.json, error));
    if (self.json.file)
        pgw_emit_open(&self.json, "damage", '[');

    pgw_verify_options wanted = {on_damage, on_repair, &self, .repair = options->repair};
    pgw_status status = pgw_cache_verify(job->engine, path, &wanted, error);

    status = wait_for_ranks(job->engine, &self, status, error);
    if (status == PGW_OK)
        status = pgw_dataset_open(job->engine, path, &job->dataset, error);
    if (status == PGW_OK)
        status = total_info(job->dataset, &total, error);

    const pgw_info *info = status == PGW_OK ? &total : NULL;
    double seconds = monotonic_seconds() - job->start_seconds;

    console_erase_bar();
    if (self.json.file) {
        emit_verdict(&self, info, seconds);
        PGW_TRY(report_finish(job, &self.json, self.any_damage ? PGW_OK : status, error));
    } else if (info && !options->quiet) {
        print_escaped(stdout, path);
        printf(" is %s: checked %s in %s\n", self.any_damage ? "repaired" : "sound",
               format_bytes(sum_kinds(info->disk_bytes)).text, format_seconds(seconds).text);
    }
    return sum_up(&self, options, status, error);
}
