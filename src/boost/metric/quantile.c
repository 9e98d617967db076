/* quantile: the pinball loss of the predicted quantiles, as a mean over those. */
#include "metric/type.h"

static inline double quantile_of(const pgw_scored *rows, uint32_t row)
{
    const pgw_quantiles *quantiles = &rows->loss->parameters.quantiles;
    float predictions[PGW_QUANTILES_MAX];
    double sum = 0;

    for (uint32_t i = 0; i < quantiles->count; i++)
        predictions[i] = margin_of(rows, row, i);
    pgw_transform_row(rows->link, predictions, quantiles->count);
    for (uint32_t i = 0; i < quantiles->count; i++) {
        double excess = (double)label_of(rows, row) - predictions[i];

        sum += excess * (quantiles->alphas[i] - (excess < 0 ? 1.0 : 0));
    }
    return sum / quantiles->count;
}

PGW_DEFINE_MEAN(add_quantile, quantile_of)

const pgw_metric_type pgw_quantile_metric = {
    .name = "quantile",
    .several_quantiles = true,
    .add_to_mean = add_quantile,
};
