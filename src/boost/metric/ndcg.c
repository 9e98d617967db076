/* ndcg: the discounted gain of each query group, as a share of the best that its labels allow. */
#include "metric/type.h"
#include "objective/ranking.h"

static double gain_of(const pgw_scored *rows, double label)
{
    double whole = floor(label);

    if (!rows->loss->parameters.rank.exp_gain)
        return label;
    return ldexp(pgw_exp_double((label - whole) * M_LN2), (int)whole) - 1;
}

/* The discounted gain of a group in falling order of `values`. */
static double gain_by(const pgw_scored *rows, const float *values, const uint32_t *group)
{
    uint32_t count = group[1] - group[0];
    const uint64_t *ranking = rank_group(rows, values, group);
    double gain = 0;

    for (uint32_t place = 0; place < MIN(count, rows->spec->top); place++) {
        float label = label_of(rows, (uint32_t)ranking[place]);

        if (label > 0)
            gain += gain_of(rows, label) / pgw_log(place + 2.0);
    }
    return gain;
}

static double ndcg_of(const pgw_scored *rows, const uint32_t *group)
{
    double ideal = gain_by(rows, rows->page->labels, group);

    return ideal > 0 ? gain_by(rows, rows->margins, group) / ideal : !rows->spec->minus;
}

static void add_ndcg(const pgw_scored *rows, pgw_mean *mean)
{
    pgw_add_group_scores(rows, ndcg_of, mean);
}

static const char *check_labels(const pgw_loss *loss, const pgw_info *data)
{
    /* That task asks no less, and pgw_check_rows can name the row at fault. */
    if (loss->objective->task == PGW_BINARY)
        return NULL;
    if (loss->parameters.rank.exp_gain &&
        !(data->label_min >= 0 && data->label_max <= PGW_RELEVANCE_MAX))
        return "labels from 0 to 31, unless the model has ndcg_exp_gain false";
    return data->label_min >= 0 ? NULL : "labels that are not negative";
}

const pgw_metric_type pgw_ndcg_metric = {
    .name = "ndcg",
    .tasks = PGW_ANY_TASK & ~PGW_MULTICLASS,
    .higher_is_better = true,
    .by_group = "ndcg@K",
    .check_labels = check_labels,
    .add_to_mean = add_ndcg,
};
