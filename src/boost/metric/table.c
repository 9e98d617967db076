/*
 * The table of metrics, and how names choose from it. A new metric is a file that defines
 * pgw_NAME_metric, listed in meson.build, and a line here.
 */
#include "math/decimal.h"
#include "metric/type.h"
#include "objective/metadata.h"
#include "objective/tweedie.h"

#include <pagewood/options.h>
#include <stdlib.h>

/* clang-format off */
#define METRIC_TABLE(X) \
    X(rmse)             \
    X(rmsle)            \
    X(mae)              \
    X(mape)             \
    X(mphe)             \
    X(quantile)         \
    X(logloss)          \
    X(error)            \
    X(mlogloss)         \
    X(merror)           \
    X(auc)              \
    X(aucpr)            \
    X(ndcg)             \
    X(map)              \
    X(aft_nloglik)      \
    X(poisson_nloglik)  \
    X(gamma_deviance)   \
    X(gamma_nloglik)    \
    X(tweedie_nloglik)
/* clang-format on */

#define DECLARE(name) extern const pgw_metric_type pgw_##name##_metric;
#define ADDRESS(name) &pgw_##name##_metric,

METRIC_TABLE(DECLARE)

static const pgw_metric_type *const table[] = {METRIC_TABLE(ADDRESS)};

#define METRICS (sizeof table / sizeof(void *))

const char *pgw_metric_name_at(size_t place)
{
    for (size_t i = 0; i < METRICS; i++) {
        const char *long_form = table[i]->by_group ? table[i]->by_group : table[i]->by_power;

        if (place-- == 0)
            return table[i]->name;
        if (long_form && place-- == 0)
            return long_form;
    }
    return NULL;
}

static bool suits(const pgw_metric_type *type, const pgw_objective *objective)
{
    for (const char *const *own = objective->metrics; *own; own++)
        if (strcmp(*own, type->name) == 0)
            return true;
    if (type->of_log_mean)
        return objective->task == PGW_REGRESSION && objective->link == PGW_LOG_LINK;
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

/* Likewise "@" and a power. */
static const char *parse_power(const char *text, pgw_metric_spec *spec)
{
    char *end;

    if (text[0] != '@' || text[1] != '1')
        return text;
    spec->power = (float)strtod_l(text + 1, &end, pgw_c_locale());
    return spec->power >= 1 && spec->power <= PGW_TWEEDIE_POWER_MAX ? end : text;
}

static bool parse_name(const char *name, const pgw_loss *loss, pgw_metric_spec *spec)
{
    for (size_t i = 0; i < METRICS; i++) {
        size_t length = strlen(table[i]->name);

        if (strncmp(name, table[i]->name, length) != 0)
            continue;

        const char *rest = name + length;

        *spec = (pgw_metric_spec){.type = table[i], .power = loss->parameters.tweedie_power};
        snprintf(spec->name, sizeof spec->name, "%s", name);
        if (table[i]->by_group)
            rest = parse_ranking(rest, spec);
        else if (table[i]->by_power)
            rest = parse_power(rest, spec);
        if (*rest == '\0')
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

static pgw_status parse_names(const char *const *names, const pgw_loss *loss, pgw_metric_list *list,
                              pgw_error *error)
{
    const pgw_objective *objective = loss->objective;

    for (list->count = 0; *names; names++, list->count++) {
        pgw_metric_spec *spec = &list->items[list->count];

        if (list->count == PGW_METRICS_MAX)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are more metrics than the limit of %d",
                            PGW_METRICS_MAX);
        if (!parse_name(*names, loss, spec))
            return refuse_unknown(*names, error);
        if (!suits(spec->type, objective))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the metric %s does not suit the objective %s",
                            spec->name, objective->name);
        if (loss->parameters.quantiles.count > 1 && !spec->type->several_quantiles)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT,
                            "the metric %s does not suit several quantiles", spec->name);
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
    char power[PGW_DECIMAL_BYTES];

    if (names && *names)
        return parse_names(names, loss, list, error);
    PGW_TRY(parse_names(loss->objective->metrics, loss, list, error));

    /* By default, the places that count are those that training pairs, and the power is its own. */
    for (pgw_metric_spec *spec = list->items; spec < list->items + list->count; spec++) {
        if (spec->type->by_group && !rank->mean) {
            spec->top = rank->pairs;
            snprintf(spec->name, sizeof spec->name, "%s@%u", spec->type->name, spec->top);
        } else if (spec->type->by_power) {
            snprintf(spec->name, sizeof spec->name, "%s@%s", spec->type->name,
                     pgw_print_decimal(spec->power, power));
        }
    }
    return PGW_OK;
}

/* NULL if the data can be scored, or else what it needs. */
static const char *lack_of(const pgw_metric_type *type, const pgw_loss *loss, const pgw_info *data)
{
    bool shared = pgw_outputs_share_label(loss);

    if (type->by_bounds && data->has_lower_bounds && data->has_upper_bounds)
        return NULL;
    if (!data->has_labels)
        return type->by_bounds ? "label bounds, whose columns are named when it is read" : "labels";
    if (data->targets != (shared ? 1 : loss->outputs))
        return shared ? "one label for each row" : "a label for each output";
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

pgw_status pgw_metrics_check_rows(const pgw_metric_list *list, const pgw_loss *loss,
                                  const pgw_dataset *dataset, const char *role,
                                  const pgw_page *page, pgw_error *error)
{
    pgw_scored rows = {.labels = page->labels, .targets = 1, .task = loss->objective->task};
    char place[PGW_PLACE_BYTES];
    const char *fault;

    for (const pgw_metric_spec *spec = list->items; spec < list->items + list->count; spec++)
        for (uint32_t row = 0; spec->type->check_label && row < page->rows; row++)
            if (pgw_is_selected(page->selected, row) &&
                (fault = spec->type->check_label(label_of(&rows, row))))
                return PGW_FAIL(error, PGW_ERR_INPUT,
                                "%s has the label %g, but the metric %s needs %s",
                                pgw_place_row(dataset, role, page->base_row + row, place),
                                label_of(&rows, row), spec->name, fault);
    return PGW_OK;
}
