/* A training's loss: its outputs and its formula. */
#ifndef PGW_BOOST_COMMON_LOSS_H
#define PGW_BOOST_COMMON_LOSS_H

#include "objective/objective.h"

/* `options` have been checked. Refuses data that the objective cannot take. */
PGW_CHECKED pgw_status pgw_choose_loss(const pgw_info *info, const pgw_train_options *options,
                                       pgw_loss *loss, pgw_error *error);

#endif
