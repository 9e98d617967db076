/* Exact weighted quantiles of the training set's labels, in memory that the rows do not bear on. */
#ifndef PGW_BOOST_TRAIN_LABEL_QUANTILES_H
#define PGW_BOOST_TRAIN_LABEL_QUANTILES_H

#include "common/config.h"

/*
 * Collective. Each value is the least label that has the share `alpha` of the weight at or below
 * it. The alphas rise, and some weight is above 0.
 */
PGW_CHECKED pgw_status pgw_find_label_quantiles(const pgw_config *config, const float *alphas,
                                                uint32_t count, float *values, pgw_error *error);

#endif
