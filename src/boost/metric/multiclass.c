/* mlogloss and merror, of several classes. */
#include "metric/type.h"

static inline double mlogloss_of(const pgw_scored *rows, uint32_t row)
{
    float peak;
    double sum = exp_sum_of(rows, row, &peak);

    return pgw_log(sum) + peak - margin_of(rows, row, (uint32_t)label_of(rows, row));
}

PGW_DEFINE_MEAN(add_mlogloss, mlogloss_of)

const pgw_metric_type pgw_mlogloss_metric = {
    .name = "mlogloss",
    .tasks = PGW_MULTICLASS,
    .add_to_mean = add_mlogloss,
};

static inline double merror_of(const pgw_scored *rows, uint32_t row)
{
    return (uint32_t)label_of(rows, row) != likeliest_of(rows, row);
}

PGW_DEFINE_MEAN(add_merror, merror_of)

const pgw_metric_type pgw_merror_metric = {
    .name = "merror",
    .tasks = PGW_MULTICLASS,
    .add_to_mean = add_merror,
};
