/* poisson-nloglik: the negative log-likelihood of a count whose mean is e^margin. */
#include "metric/type.h"

/* Far beyond any count, and low enough for a weighted loss to be finite. */
#define MARGIN_MAX 200.0

/* The logarithm of count!, for any count from 0, by Stirling's series. */
static double log_factorial(double count)
{
    double x = count + 1;
    double skipped = 1;

    for (int step = 0; step < 16 && x < 16; step++)
        skipped *= x++;

    double r = 1 / (x * x);
    double series = (1.0 / 12 - r * (1.0 / 360 - r * (1.0 / 1260 - r / 1680))) / x;

    return (x - 0.5) * pgw_log(x) - x + PGW_LOG_ROOT_TWO_PI + series - pgw_log(skipped);
}

/* Its terms are as large as the count and all but cancel, so each needs a double's digits. */
static inline double poisson_nloglik_of(const pgw_scored *rows, uint32_t row)
{
    float count = label_of(rows, row);
    double log_mean = fmin((double)rows->margins[row], MARGIN_MAX);

    return log_factorial(count) + pgw_exp_double(log_mean) - count * log_mean;
}

PGW_DEFINE_MEAN(add_poisson_nloglik, poisson_nloglik_of)

static const char *check_labels(const pgw_loss *loss, const pgw_info *data)
{
    (void)loss;
    return data->label_min >= 0 ? NULL : "labels that are not negative";
}

const pgw_metric_type pgw_poisson_nloglik_metric = {
    .name = "poisson-nloglik",
    .of_log_mean = true,
    .check_labels = check_labels,
    .add_to_mean = add_poisson_nloglik,
};
