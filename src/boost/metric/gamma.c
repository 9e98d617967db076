/* gamma-deviance and gamma-nloglik, of an amount whose mean is e^margin. */
#include "metric/type.h"

static const char *check_label(float label)
{
    return label > 0 ? NULL : "labels above 0";
}

static inline double gamma_nloglik_of(const pgw_scored *rows, uint32_t row)
{
    double log_mean = log_mean_of(rows, row);

    return label_of(rows, row) * pgw_exp_double(-log_mean) + log_mean;
}

PGW_DEFINE_MEAN(add_gamma_nloglik, gamma_nloglik_of)

const pgw_metric_type pgw_gamma_nloglik_metric = {
    .name = "gamma-nloglik",
    .of_log_mean = true,
    .check_label = check_label,
    .add_to_mean = add_gamma_nloglik,
};

static inline double gamma_deviance_of(const pgw_scored *rows, uint32_t row)
{
    return 2 * (gamma_nloglik_of(rows, row) - pgw_log(label_of(rows, row)) - 1);
}

PGW_DEFINE_MEAN(add_gamma_deviance, gamma_deviance_of)

const pgw_metric_type pgw_gamma_deviance_metric = {
    .name = "gamma-deviance",
    .of_log_mean = true,
    .check_label = check_label,
    .add_to_mean = add_gamma_deviance,
};
