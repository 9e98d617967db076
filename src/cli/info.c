/* pagewood info: what each feature takes, and the budgets that training needs. */
#include "cli.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define FEATURES_SHOWN 40 /* unless in JSON */

/* What takes work to find out about a cache. */
typedef struct findings {
    const pgw_info *info;
    pgw_kind kind;   /* of the pages that `bytes` is for */
    uint64_t *bytes; /* by feature; NULL if they are not known */
    bool sampled;

    pgw_train_options train;
    pgw_budgets budgets;
    pgw_error unplanned; /* why there are no budgets, unless its status is PGW_OK */
} findings;

static const char *type_of(const pgw_info *info, uint32_t feature)
{
    return pgw_schema_is_categorical(info->schema, feature) ? "categorical" : "numeric";
}

static uint32_t bins_of(const pgw_cuts *cuts, uint32_t feature)
{
    return cuts->offsets[feature + 1] - cuts->offsets[feature];
}

static double missing_share(const pgw_info *info, uint32_t feature)
{
    return (double)(info->rows - info->feature_entries[feature]) / (double)info->rows;
}

/* Only none and all are shown as 0% and 100%. */
static figure format_share(double share)
{
    figure shown;

    if (share > 0 && share < 0.001)
        return (figure){"<0.1%"};
    if (share > 0.999 && share < 1)
        return (figure){">99.9%"};
    snprintf(shown.text, sizeof shown.text, "%.*f%%", share > 0 && share < 1, 100 * share);
    return shown;
}

static void print_features(const findings *found)
{
    const pgw_info *info = found->info;

    printf("\n%7s  %-11s  %7s  %9s  %10s  %s\n", "feature", "type", "missing", "bins", "bytes",
           "name");
    for (uint32_t feature = 0; feature < info->features && feature < FEATURES_SHOWN; feature++) {
        const char *name = pgw_schema_name(info->schema, feature);

        printf("%7u  %-11s  %7s  %9s  %10s  ", feature, type_of(info, feature),
               format_share(missing_share(info, feature)).text,
               info->cuts ? format_count(bins_of(info->cuts, feature)).text : "-",
               found->bytes ? format_bytes(found->bytes[feature]).text : "-");
        print_escaped(stdout, name ? name : "-");
        putchar('\n');
    }
    if (info->features > FEATURES_SHOWN)
        printf("and %s more, which --json lists\n",
               format_count(info->features - FEATURES_SHOWN).text);
    if (found->bytes)
        printf("Bytes are those in the %s pages%s.\n", kind_name(found->kind),
               found->sampled ? ", from a sample of them" : "");
}

/* Rounded up, and as --memory takes it. */
static void print_budget(const char *title, uint64_t least, uint64_t resident)
{
    const uint64_t mib = 1 << 20;

    printf("%-10s%" PRIu64 "M at the least; %" PRIu64 "M keeps every page resident\n", title,
           (least + mib - 1) / mib, (resident + mib - 1) / mib);
}

static void print_budgets(const findings *found, uint32_t threads)
{
    const pgw_budgets *budgets = &found->budgets;

    fputs("training  ", stdout);
    if (found->unplanned.status != PGW_OK) {
        fputs("has no budgets to show: ", stdout);
        print_escaped(stdout, with_flags(found->unplanned.message).message);
        putchar('\n');
        return;
    }
    printf("%s to depth %u, on %u thread%s\n", found->train.objective, found->train.max_depth,
           threads, threads == 1 ? "" : "s");
    print_budget("memory", budgets->least_bytes, budgets->resident_bytes);
    if (budgets->device_least_bytes)
        print_budget("device", budgets->device_least_bytes, budgets->device_resident_bytes);
}

static void emit_budgets(pgw_emitter *json, const findings *found, uint32_t threads)
{
    const pgw_budgets *budgets = &found->budgets;

    pgw_emit_open(json, "training", '{');
    pgw_emit_text(json, "objective", found->train.objective);
    emit_integer(json, "threads", threads);
    if (found->unplanned.status != PGW_OK) {
        pgw_emit_text(json, "error", with_flags(found->unplanned.message).message);
    } else {
        emit_integer(json, "least_bytes", budgets->least_bytes);
        emit_integer(json, "resident_bytes", budgets->resident_bytes);
        emit_integer(json, "device_least_bytes", budgets->device_least_bytes);
        emit_integer(json, "device_resident_bytes", budgets->device_resident_bytes);
    }
    pgw_emit_close(json, '}');
}

static void emit_known(pgw_emitter *json, const char *key, bool known, uint64_t value)
{
    if (known)
        emit_integer(json, key, value);
    else
        pgw_emit_text(json, key, NULL);
}

static pgw_status emit_features(pgw_emitter *json, const findings *found, pgw_error *error)
{
    const pgw_info *info = found->info;

    pgw_emit_text(json, "column_bytes_kind", found->bytes ? kind_name(found->kind) : NULL);
    emit_bool(json, "column_bytes_sampled", found->bytes && found->sampled);
    pgw_emit_open(json, "columns", '[');
    for (uint32_t feature = 0; feature < info->features && !ferror(json->file); feature++) {
        if (feature % 4096 == 0)
            PGW_TRY(pgw_progress(info->engine, "printing columns", feature, info->features, error));
        pgw_emit_open(json, NULL, '{');
        pgw_emit_text(json, "name", pgw_schema_name(info->schema, feature));
        pgw_emit_text(json, "type", type_of(info, feature));
        emit_double(json, "missing", missing_share(info, feature));
        emit_known(json, "bins", info->cuts, info->cuts ? bins_of(info->cuts, feature) : 0);
        emit_known(json, "bytes", found->bytes, found->bytes ? found->bytes[feature] : 0);
        pgw_emit_close(json, '}');
    }
    pgw_emit_close(json, ']');
    return PGW_OK;
}

/* A damaged page or a small budget leaves the bytes unknown, and the rest is still worth showing.
 */
static pgw_status measure_features(cli_job *job, findings *found, pgw_error *error)
{
    const pgw_info *info = found->info;
    bool on_device = job->options.engine.device != PGW_DEVICE_CPU;

    found->kind =
        info->disk_bytes[PGW_KIND_ELLPACK] && (on_device || !info->disk_bytes[PGW_KIND_GHIST])
            ? PGW_KIND_ELLPACK
            : PGW_KIND_GHIST;
    if (!info->disk_bytes[found->kind])
        return PGW_OK;

    pgw_status status = pgw_alloc(job->engine, &found->bytes, info->features, sizeof *found->bytes,
                                  "the columns' bytes", error);

    if (status == PGW_OK && pgw_dataset_info(job->dataset)->rows > 0)
        status = pgw_dataset_feature_bytes(job->dataset, found->kind, found->bytes, &found->sampled,
                                           error);
    if (status != PGW_ERR_BUDGET && status != PGW_ERR_DAMAGED)
        return status;
    pgw_report(job->engine, PGW_LEVEL_WARNING, "the columns' bytes are not shown: %s",
               error->message);
    pgw_free(pgw_steal(&found->bytes));
    return PGW_OK;
}

/* The columns' bytes are those of all ranks, and the budgets are enough for any. */
static pgw_status pool_findings(findings *found, pgw_error *error)
{
    static const char what[] = "the description of the cache";
    pgw_engine *engine = found->info->engine;
    int64_t flags[] = {!found->bytes, found->sampled};

    PGW_TRY(pgw_allreduce(engine, (int64_t *)&found->budgets,
                          sizeof found->budgets / sizeof(int64_t), PGW_REDUCE_MAX, what, error));
    PGW_TRY(pgw_allreduce(engine, flags, 2, PGW_REDUCE_MAX, what, error));
    found->sampled = flags[1];
    if (!flags[0])
        return pgw_allreduce(engine, (int64_t *)found->bytes, found->info->features, PGW_REDUCE_SUM,
                             what, error);
    pgw_free(pgw_steal(&found->bytes));
    return PGW_OK;
}

static pgw_status show(const cli_job *job, const findings *found, pgw_error *error)
{
    pgw_emitter json = {.file = stdout};
    pgw_stats stats;

    pgw_engine_stats(job->engine, &stats);
    console_disable_bar();
    if (!job->options.json) {
        print_summary(found->info);
        print_budgets(found, stats.threads);
        print_features(found);
        return PGW_OK;
    }
    pgw_emit_open(&json, NULL, '{');
    emit_info(&json, found->info);
    emit_budgets(&json, found, stats.threads);
    PGW_TRY(emit_features(&json, found, error));
    pgw_emit_close(&json, '}');
    return PGW_OK;
}

/* The default, unless it would refuse these labels. */
static const char *likely_objective(const pgw_info *info)
{
    if (pgw_schema_category(info->schema, PGW_LABEL, 0))
        return pgw_schema_categories(info->schema, PGW_LABEL) > 2 ? "multi:softprob"
                                                                  : "binary:logistic";
    return !info->has_labels && info->has_lower_bounds && info->has_upper_bounds
               ? "survival:aft"
               : "reg:squarederror";
}

/* Opens what train would, and nothing else yet, since all that the engine holds counts. */
static pgw_status plan_training(cli_job *job, findings *found, pgw_error *error)
{
    const cli_options *options = &job->options;

    for (const named_data *set = options->sets; set < options->sets + options->set_count; set++)
        if (set->paths.count > 1 || !pgw_is_cache(set->paths.items[0]))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "for info, --valid must be one cache, as must each --valid-set");
    name_valid_sets(job);
    PGW_TRY(open_cached_sets(job, error));
    PGW_TRY(pgw_dataset_open(job->engine, options->arguments.items[0], &job->dataset, error));
    PGW_TRY(apply_views(job, error));

    found->train = options->train;
    found->train.valid = job->companion;
    if (strcmp(found->train.objective, "reg:squarederror") == 0)
        found->train.objective = likely_objective(pgw_dataset_info(job->dataset));
    /* A cache that cannot be trained on is still described. */
    found->unplanned.status =
        pgw_train_budgets(job->dataset, &found->train, &found->budgets, &found->unplanned);
    if (isnan(options->holdout) && !options->rows && !options->features.count)
        return PGW_OK;
    /* What is described is the whole table. */
    pgw_dataset_close(job->companion);
    pgw_dataset_close(job->dataset);
    job->companion = NULL;
    return pgw_dataset_open(job->engine, options->arguments.items[0], &job->dataset, error);
}

pgw_status run_info(cli_job *job, pgw_error *error)
{
    pgw_info total;
    findings found = {.info = &total};

    PGW_TRY(check_training_options(job, error));
    PGW_TRY(plan_training(job, &found, error));
    PGW_TRY(total_info(job->dataset, &total, error));

    pgw_status status = measure_features(job, &found, error);

    if (status == PGW_OK)
        status = pool_findings(&found, error);
    if (status == PGW_OK)
        status = show(job, &found, error);
    pgw_free(found.bytes);
    return status;
}
