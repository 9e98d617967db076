/*
 * The table of metrics, and how names choose from it. A new metric is a file that defines
 * pgw_NAME_metric, listed in meson.build, and a line here.
 */
#include "metric/type.h"

#include <pagewood/options.h>
#include <stdlib.h>

/* clang-format off */
#define METRIC_TABLE(X) \
    X(rmse)             \
    X(mae)              \
    X(logloss)          \
    X(error)            \
    X(mlogloss)         \
    X(merror)           \
    X(auc)              \
    X(ndcg)             \
    X(aft_nloglik)      \
    X(poisson_nloglik)
/* clang-format on */

#define DECLARE(name) extern const pgw_metric_type pgw_##name##_metric;
#define ADDRESS(name) &pgw_##name##_metric,

METRIC_TABLE(DECLARE)

static const pgw_metric_type *const table[] = {METRIC_TABLE(ADDRESS)};

#define METRICS (sizeof table / sizeof(void *))

const char *pgw_metric_name_at(size_t place)
{
    for (size_t i = 0; i < METRICS; i++) {
        if (place-- == 0)
            return table[i]->name;
        if (table[i]->by_group && place-- == 0)
            return table[i]->by_group;
    }
    return NULL;
}

static bool suits(const pgw_metric_type *type, const pgw_objective *objective)
{
    for (const char *const *own = objective->metrics; *own; own++)
        if (strcmp(*own, type->name) == 0)
            return true;
    return type->tasks & objective->task;
}

/* Reads what may follow the name of a metric by group: "@" and a number, and then "-". Returns the
 * rest. */
static const char *parse_ranking(const char *text, pgw_metric_spec *spec)
{
    spec->top = UINT32_MAX;
    if (text[0] == '@' && text[1] >= '1' && text[1] <= '9') {
        char *end;
        unsigned long long top = strtoull(text + 1, &end, 10);

        if (top > UINT32_MAX)
            return text;
        spec->top = (uint32_t)top;
        text = end;
    }
    spec->minus = *text == '-';
    return text + spec->minus;
}

static bool parse_name(const char *name, pgw_metric_spec *spec)
{
    for (size_t i = 0; i < METRICS; i++) {
        size_t length = strlen(table[i]->name);

        if (strncmp(name, table[i]->name, length) != 0)
            continue;
        *spec = (pgw_metric_spec){.type = table[i]};
        snprintf(spec->name, sizeof spec->name, "%s", name);
        if (*(table[i]->by_group ? parse_ranking(name + length, spec) : name + length) == '\0')
            return true;
    }
    return false;
}

static pgw_status refuse_unknown(const char *name, pgw_error *error)
{
    const char *names[METRICS];
    char choices[PGW_CHOICES_BYTES];

    for (size_t i = 0; i < METRICS; i++)
        names[i] = table[i]->name;
    return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                    "unknown metric \"%s\": the nearest is %s. Choose from %s", name,
                    pgw_nearest_name(name, names, METRICS),
                    pgw_list_choices(pgw_metric_name_at, "and", choices));
}

static pgw_status parse_names(const char *const *names, const pgw_objective *objective,
                              pgw_metric_list *list, pgw_error *error)
{
    for (list->count = 0; *names; names++, list->count++) {
        pgw_metric_spec *spec = &list->items[list->count];

        if (list->count == PGW_METRICS_MAX)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are more metrics than the limit of %d",
                            PGW_METRICS_MAX);
        if (!parse_name(*names, spec))
            return refuse_unknown(*names, error);
        if (!suits(spec->type, objective))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the metric %s does not suit the objective %s",
                            spec->name, objective->name);
        for (const pgw_metric_spec *earlier = list->items; earlier < spec; earlier++)
            if (strcmp(earlier->name, spec->name) == 0)
                return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the metric %s is named twice",
                                spec->name);
    }
    return PGW_OK;
}

pgw_status pgw_metrics_parse(const char *const *names, const pgw_loss *loss, pgw_metric_list *list,
                             pgw_error *error)
{
    const pgw_lambdarank *rank = &loss->parameters.rank;

    if (names && *names)
        return parse_names(names, loss->objective, list, error);
    PGW_TRY(parse_names(loss->objective->metrics, loss->objective, list, error));

    /* By default, the places that count are those that training pairs. */
    for (pgw_metric_spec *spec = list->items; spec < list->items + list->count; spec++) {
        if (spec->type->by_group && !rank->mean) {
            spec->top = rank->pairs;
            snprintf(spec->name, sizeof spec->name, "%s@%u", spec->type->name, spec->top);
        }
    }
    return PGW_OK;
}

/* NULL if the data can be scored, or else what it needs. */
static const char *lack_of(const pgw_metric_type *type, const pgw_loss *loss, const pgw_info *data)
{
    bool classes = loss->objective->task == PGW_MULTICLASS;

    if (type->by_bounds && data->has_lower_bounds && data->has_upper_bounds)
        return NULL;
    if (!data->has_labels)
        return type->by_bounds ? "label bounds, whose columns are named when it is read" : "labels";
    if (data->targets != (classes ? 1 : loss->outputs))
        return classes ? "one label for each row" : "a label for each output";
    if (data->targets > 1 && !type->several_targets)
        return "one label for each row";
    if (type->by_group && data->all_groups == 0)
        return "query groups, whose column of qids is named when it is read";
    return type->check_labels ? type->check_labels(loss, data) : NULL;
}

pgw_status pgw_metrics_check(const pgw_metric_list *list, const pgw_loss *loss,
                             const pgw_info *data, const char *role, pgw_error *error)
{
    for (const pgw_metric_spec *spec = list->items; spec < list->items + list->count; spec++) {
        const char *lack = lack_of(spec->type, loss, data);

        if (lack)
            return PGW_FAIL(error, PGW_ERR_INPUT, "the metric %s cannot score %s: it needs %s",
                            spec->name, role, lack);
    }
    return PGW_OK;
}
