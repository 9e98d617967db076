/* pagewood importance */
#include "cli.h"

#include <stdlib.h>

/* By falling total gain, and then by feature. */
static int compare_features(const void *a, const void *b)
{
    const pgw_importance *one = *(const pgw_importance *const *)a;
    const pgw_importance *other = *(const pgw_importance *const *)b;

    if (one->total_gain != other->total_gain)
        return one->total_gain < other->total_gain ? 1 : -1;
    return (one > other) - (one < other);
}

static void emit_feature(pgw_emitter *json, uint32_t feature, const char *name,
                         const pgw_importance *scores)
{
    pgw_emit_open(json, NULL, '{');
    emit_integer(json, "feature", feature);
    pgw_emit_text(json, "name", name);
    emit_integer(json, "weight", scores->weight);
    emit_double(json, "gain", scores->gain);
    emit_double(json, "cover", scores->cover);
    emit_double(json, "total_gain", scores->total_gain);
    emit_double(json, "total_cover", scores->total_cover);
    pgw_emit_close(json, '}');
}

/* The name comes last, where its width cannot disturb the columns. */
static void print_feature(uint32_t feature, const char *name, const pgw_importance *scores)
{
    printf("%8s %12.6g %12.6g %12.6g %12.6g  ", format_count(scores->weight).text, scores->gain,
           scores->cover, scores->total_gain, scores->total_cover);
    if (name)
        print_escaped(stdout, name);
    else
        printf("f%u", feature);
    putchar('\n');
}

static void print_features(const cli_job *job, const pgw_importance *scores,
                           const pgw_importance **used)
{
    const pgw_schema *schema = pgw_model_schema(job->model);
    pgw_emitter json = {.file = stdout};
    uint32_t count = 0;

    for (uint32_t feature = 0; feature < pgw_schema_features(schema); feature++)
        if (scores[feature].weight > 0)
            used[count++] = &scores[feature];
    qsort(used, count, sizeof(pgw_importance *), compare_features);

    console_erase_bar();
    if (job->options.json) {
        pgw_emit_open(&json, NULL, '{');
        pgw_emit_open(&json, "features", '[');
    } else {
        puts("  weight         gain        cover   total_gain  total_cover  feature");
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t feature = (uint32_t)(used[i] - scores);

        if (job->options.json)
            emit_feature(&json, feature, pgw_schema_name(schema, feature), used[i]);
        else
            print_feature(feature, pgw_schema_name(schema, feature), used[i]);
    }
    if (job->options.json) {
        pgw_emit_close(&json, ']');
        pgw_emit_close(&json, '}');
    }
}

pgw_status run_importance(cli_job *job, pgw_error *error)
{
    PGW_AUTO(pgw_free) pgw_importance *scores = NULL;
    PGW_AUTO(pgw_free) const pgw_importance **used = NULL;

    PGW_TRY(pgw_model_load(job->engine, job->options.arguments.items[0], &job->model, error));

    uint32_t features = pgw_schema_features(pgw_model_schema(job->model));

    PGW_TRY(pgw_require(job->engine,
                        features * (sizeof *scores + sizeof(pgw_importance *)) + (1 << 19),
                        "importance", error));
    PGW_TRY(pgw_alloc(job->engine, &scores, features, sizeof *scores, "importance", error));
    PGW_TRY(pgw_alloc(job->engine, &used, features, sizeof(pgw_importance *), "importance", error));
    PGW_TRY(pgw_model_importance(job->model, scores, error));
    print_features(job, scores, used);
    return PGW_OK;
}
