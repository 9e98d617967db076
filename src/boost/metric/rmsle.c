/* rmsle: how far log(1 + prediction) is from log(1 + label). */
#include "metric/type.h"
#include "objective/squared_log_error.h"

static inline double rmsle_of(const pgw_scored *rows, uint32_t row)
{
    double miss = pgw_log(pgw_one_plus(prediction_of(rows, row)) / (1.0 + label_of(rows, row)));

    return miss * miss;
}

PGW_DEFINE_MEAN(add_rmsle, rmsle_of)

static const char *check_label(float label)
{
    return label > -1 ? NULL : "labels above -1";
}

const pgw_metric_type pgw_rmsle_metric = {
    .name = "rmsle",
    .tasks = PGW_ANY_TASK & ~PGW_MULTICLASS,
    .check_label = check_label,
    .finish = sqrt,
    .add_to_mean = add_rmsle,
};
