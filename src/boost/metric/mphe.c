/* mphe: the pseudo-Huber error, with the model's huber_slope. */
#include "metric/type.h"

/* slope^2 (sqrt(1 + x^2) - 1), in a form that keeps its digits for a small x. */
static inline double mphe_of(const pgw_scored *rows, uint32_t row)
{
    double residual = residual_of(rows, row);
    double x = residual / rows->loss->parameters.huber_slope;

    return residual * residual / (1 + sqrt(1 + x * x));
}

PGW_DEFINE_MEAN(add_mphe, mphe_of)

const pgw_metric_type pgw_mphe_metric = {
    .name = "mphe",
    .tasks = PGW_ANY_TASK & ~PGW_MULTICLASS,
    .several_targets = true,
    .add_to_mean = add_mphe,
};
