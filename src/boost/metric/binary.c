/* logloss and error, of two classes. */
#include "metric/type.h"

static inline double logloss_of(const pgw_scored *rows, uint32_t row)
{
    float margin = rows->margins[row];
    double label = label_of(rows, row);

    return pgw_log(1.0 + pgw_exp(-fabsf(margin))) + MAX(margin, 0) - label * margin;
}

PGW_DEFINE_MEAN(add_logloss, logloss_of)

const pgw_metric_type pgw_logloss_metric = {
    .name = "logloss",
    .tasks = PGW_BINARY,
    .add_to_mean = add_logloss,
};

static inline double error_of(const pgw_scored *rows, uint32_t row)
{
    double label = label_of(rows, row);

    return rows->margins[row] > 0 ? 1 - label : label;
}

PGW_DEFINE_MEAN(add_error, error_of)

const pgw_metric_type pgw_error_metric = {
    .name = "error",
    .tasks = PGW_BINARY,
    .add_to_mean = add_error,
};
