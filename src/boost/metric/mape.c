/* mape: the absolute error as a share of the label. */
#include "metric/type.h"

static inline double mape_of(const pgw_scored *rows, uint32_t row)
{
    return fabs(residual_of(rows, row) / label_of(rows, row));
}

PGW_DEFINE_MEAN(add_mape, mape_of)

static const char *check_label(float label)
{
    return label == 0 ? "labels other than 0" : NULL;
}

const pgw_metric_type pgw_mape_metric = {
    .name = "mape",
    .tasks = PGW_ANY_TASK & ~PGW_MULTICLASS,
    .check_label = check_label,
    .add_to_mean = add_mape,
};
