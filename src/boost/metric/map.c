/* map: the mean, over a query group's relevant rows, of the precision down to each. */
#include "metric/type.h"

static double average_precision(const pgw_scored *rows, const uint32_t *group)
{
    const uint64_t *ranking = rank_group(rows, rows->margins, group);
    double precisions = 0;
    uint32_t hits = 0;

    for (uint32_t place = 0; place < group[1] - group[0]; place++) {
        if (label_of(rows, (uint32_t)ranking[place]) == 0)
            continue;
        hits++;
        if (place < rows->spec->top)
            precisions += hits / (place + 1.0);
    }
    return hits > 0 ? precisions / MIN(hits, rows->spec->top) : !rows->spec->minus;
}

static void add_map(const pgw_scored *rows, pgw_mean *mean)
{
    pgw_add_group_scores(rows, average_precision, mean);
}

static const char *check_label(float label)
{
    return label == 0 || label == 1 ? NULL : "the labels 0 and 1";
}

const pgw_metric_type pgw_map_metric = {
    .name = "map",
    .tasks = PGW_ANY_TASK & ~PGW_MULTICLASS,
    .higher_is_better = true,
    .by_group = "map@K",
    .check_label = check_label,
    .add_to_mean = add_map,
};
