/* tweedie-nloglik: minus the log-likelihood of an amount, but for terms without the prediction. */
#include "metric/type.h"

static inline double tweedie_nloglik_of(const pgw_scored *rows, uint32_t row)
{
    double power = rows->spec->power;
    double log_mean = log_mean_of(rows, row);
    /* At 1, the limit without its infinite constant. */
    double natural = power == 1 ? log_mean : pgw_exp_double((1 - power) * log_mean) / (1 - power);

    return pgw_exp_double((2 - power) * log_mean) / (2 - power) - label_of(rows, row) * natural;
}

PGW_DEFINE_MEAN(add_tweedie_nloglik, tweedie_nloglik_of)

static const char *check_label(float label)
{
    return label >= 0 ? NULL : "labels that are not negative";
}

const pgw_metric_type pgw_tweedie_nloglik_metric = {
    .name = "tweedie-nloglik",
    .of_log_mean = true,
    .by_power = "tweedie-nloglik@P",
    .check_label = check_label,
    .add_to_mean = add_tweedie_nloglik,
};
