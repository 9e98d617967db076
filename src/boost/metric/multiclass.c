/* mlogloss and merror, of several classes. */
#include "metric/type.h"

static inline double mlogloss_of(const pgw_scored *rows, uint32_t row)
{
    float peak;
    double sum = exp_sum_of(rows, row, &peak);

    return pgw_log(sum) + peak - margin_of(rows, row, (uint32_t)label_of(rows, row));
}

static void add_mlogloss(const pgw_scored *rows, pgw_mean *mean)
{
    pgw_add_row_losses(rows, mlogloss_of, mean);
}

const pgw_metric_type pgw_mlogloss_metric = {
    .name = "mlogloss",
    .tasks = PGW_MULTICLASS,
    .add_to_mean = add_mlogloss,
};

static inline double merror_of(const pgw_scored *rows, uint32_t row)
{
    return (uint32_t)label_of(rows, row) != likeliest_of(rows, row);
}

static void add_merror(const pgw_scored *rows, pgw_mean *mean)
{
    pgw_add_row_losses(rows, merror_of, mean);
}

const pgw_metric_type pgw_merror_metric = {
    .name = "merror",
    .tasks = PGW_MULTICLASS,
    .add_to_mean = add_merror,
};
