/* The metrics' names, and the objectives and the data that each suits. */
#include "metric/metric.h"

#include <pagewood/plumbing.h>
#include <stdlib.h>

#define RELEVANCE_MAX 31 /* as in XGBoost: the gain is 2^label - 1 */

static const char *const measure_names[PGW_MEASURES] = {
    [PGW_RMSE] = "rmse",
    [PGW_MAE] = "mae",
    [PGW_LOGLOSS] = "logloss",
    [PGW_MLOGLOSS] = "mlogloss",
    [PGW_ERROR] = "error",
    [PGW_MERROR] = "merror",
    [PGW_AUC] = "auc",
    [PGW_NDCG] = "ndcg",
    [PGW_AFT_NLOGLIK] = "aft-nloglik",
    [PGW_POISSON_NLOGLIK] = "poisson-nloglik",
};

static bool suits(pgw_measure measure, pgw_objective objective)
{
    switch (measure) {
    case PGW_LOGLOSS:
    case PGW_ERROR:
        return objective == PGW_LOGISTIC;
    case PGW_MLOGLOSS:
    case PGW_MERROR:
        return objective == PGW_SOFTPROB;
    case PGW_AUC:
        /* A ranking's margins are not comparable from group to group. */
        return !pgw_is_ranking(objective) && objective != PGW_AFT;
    case PGW_AFT_NLOGLIK:
        return objective == PGW_AFT;
    case PGW_POISSON_NLOGLIK:
        return objective == PGW_POISSON;
    default:
        return objective != PGW_SOFTPROB;
    }
}

/* Reads what may follow "ndcg": "@" and a number, and then "-". Returns the rest. */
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
    for (pgw_measure measure = 0; measure < PGW_MEASURES; measure++) {
        size_t length = strlen(measure_names[measure]);

        if (strncmp(name, measure_names[measure], length) != 0)
            continue;
        *spec = (pgw_metric_spec){.measure = measure};
        snprintf(spec->name, sizeof spec->name, "%s", name);
        return *(measure == PGW_NDCG ? parse_ranking(name + length, spec) : name + length) == '\0';
    }
    return false;
}

static pgw_status parse_names(const char *const *names, pgw_objective objective,
                              pgw_metric_list *list, pgw_error *error)
{
    for (list->count = 0; *names; names++, list->count++) {
        pgw_metric_spec *spec = &list->items[list->count];

        if (list->count == PGW_METRICS_MAX)
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "there are more metrics than the limit of %d",
                            PGW_METRICS_MAX);
        if (!parse_name(*names, spec))
            return PGW_FAIL(
                error, PGW_ERR_ARGUMENT,
                "unknown metric \"%s\": the nearest is %s. Choose from rmse, mae, logloss, error, "
                "mlogloss, merror, auc, ndcg, ndcg@K, aft-nloglik and poisson-nloglik",
                *names, pgw_nearest_name(*names, measure_names, PGW_MEASURES));
        if (!suits(spec->measure, objective))
            return PGW_FAIL(error, PGW_ERR_ARGUMENT, "the metric %s does not suit the objective %s",
                            spec->name, pgw_objective_name(objective));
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
    char ndcg[sizeof list->items->name];

    snprintf(ndcg, sizeof ndcg, rank->mean ? "ndcg" : "ndcg@%u", rank->pairs);

    /* The last of each is XGBoost's default. */
    const char *const defaults[PGW_OBJECTIVES][3] = {
        [PGW_SQUARED_ERROR] = {"rmse"},
        [PGW_LOGISTIC] = {"error", "logloss"},
        [PGW_SOFTPROB] = {"merror", "mlogloss"},
        [PGW_POISSON] = {"poisson-nloglik"},
        [PGW_RANK_NDCG] = {ndcg},
        [PGW_RANK_PAIRWISE] = {ndcg},
        [PGW_AFT] = {"aft-nloglik"},
    };

    return parse_names(names && *names ? names : defaults[loss->objective], loss->objective, list,
                       error);
}

/* NULL if the labels are in the range that the metric can take, or else that range. */
static const char *range_lacked(pgw_measure measure, const pgw_loss *loss, const pgw_info *data)
{
    bool from_zero = data->label_min >= 0;

    /* These objectives ask no less, and pgw_check_rows can name the row at fault. */
    if (loss->objective == PGW_SOFTPROB || loss->objective == PGW_LOGISTIC)
        return NULL;
    if (measure == PGW_AUC)
        return from_zero && data->label_max <= 1 ? NULL : "labels from 0 to 1";
    if (measure == PGW_NDCG && loss->parameters.rank.exp_gain)
        return from_zero && data->label_max <= RELEVANCE_MAX
                   ? NULL
                   : "labels from 0 to 31, unless the model has ndcg_exp_gain false";
    if (measure == PGW_NDCG || measure == PGW_POISSON_NLOGLIK)
        return from_zero ? NULL : "labels that are not negative";
    return NULL;
}

/* NULL if the data can be scored, or else what it needs. */
static const char *lack_of(pgw_measure measure, const pgw_loss *loss, const pgw_info *data)
{
    bool classes = loss->objective == PGW_SOFTPROB;

    if (measure == PGW_AFT_NLOGLIK && data->has_lower_bounds && data->has_upper_bounds)
        return NULL;
    if (!data->has_labels)
        return measure == PGW_AFT_NLOGLIK ? "label bounds, whose columns are named when it is read"
                                          : "labels";
    if (data->targets != (classes ? 1 : loss->outputs))
        return classes ? "one label for each row" : "a label for each output";
    if (data->targets > 1 && measure >= PGW_AUC)
        return "one label for each row";
    if (measure == PGW_NDCG && data->all_groups == 0)
        return "query groups, whose column of qids is named when it is read";
    if (measure == PGW_AUC && data->label_min == data->label_max)
        return "rows of two classes";
    return range_lacked(measure, loss, data);
}

pgw_status pgw_metrics_check(const pgw_metric_list *list, const pgw_loss *loss,
                             const pgw_info *data, const char *role, pgw_error *error)
{
    for (const pgw_metric_spec *spec = list->items; spec < list->items + list->count; spec++) {
        const char *lack = lack_of(spec->measure, loss, data);

        if (lack)
            return PGW_FAIL(error, PGW_ERR_INPUT, "the metric %s cannot score %s: it needs %s",
                            spec->name, role, lack);
    }
    return PGW_OK;
}

bool pgw_metrics_include(const pgw_metric_list *list, pgw_measure measure)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i].measure == measure)
            return true;
    return false;
}
