/* rmse and mae: how far predictions are from labels. */
#include "metric/type.h"

static inline double rmse_of(const pgw_scored *rows, uint32_t row)
{
    double residual = residual_of(rows, row);

    return residual * residual;
}

PGW_DEFINE_MEAN(add_rmse, rmse_of)

const pgw_metric_type pgw_rmse_metric = {
    .name = "rmse",
    .tasks = PGW_ANY_TASK & ~PGW_MULTICLASS,
    .several_targets = true,
    .finish = sqrt,
    .add_to_mean = add_rmse,
};

static inline double mae_of(const pgw_scored *rows, uint32_t row)
{
    return fabs(residual_of(rows, row));
}

PGW_DEFINE_MEAN(add_mae, mae_of)

const pgw_metric_type pgw_mae_metric = {
    .name = "mae",
    .tasks = PGW_ANY_TASK & ~PGW_MULTICLASS,
    .several_targets = true,
    .add_to_mean = add_mae,
};
