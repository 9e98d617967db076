/* aft-nloglik: the negative log-likelihood of survival times. */
#include "metric/type.h"
#include "objective/aft.h"

static inline double aft_nloglik_of(const pgw_scored *rows, uint32_t row)
{
    return pgw_aft_loss(rows->loss->parameters.aft,
                        pgw_bounds_or_labels(rows->page->lower_bounds, rows->labels)[row],
                        pgw_bounds_or_labels(rows->page->upper_bounds, rows->labels)[row],
                        rows->margins[row]);
}

PGW_DEFINE_MEAN(add_aft_nloglik, aft_nloglik_of)

const pgw_metric_type pgw_aft_nloglik_metric = {
    .name = "aft-nloglik",
    .by_bounds = true,
    .add_to_mean = add_aft_nloglik,
};
