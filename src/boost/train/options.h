/* Training's options: what they ask of an initial model, the metrics and the data. */
#ifndef PGW_BOOST_TRAIN_OPTIONS_H
#define PGW_BOOST_TRAIN_OPTIONS_H

#include "common/config.h"

/* `given` may be NULL. */
PGW_CHECKED pgw_status pgw_take_train_options(pgw_train_options *options,
                                              const pgw_train_options *given, size_t size,
                                              pgw_error *error);
PGW_CHECKED pgw_status pgw_check_data(const pgw_config *config, pgw_error *error);

#endif
