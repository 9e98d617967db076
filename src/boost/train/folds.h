/* Dealing a dataset's rows to folds, as pairs of views. */
#ifndef PGW_BOOST_TRAIN_FOLDS_H
#define PGW_BOOST_TRAIN_FOLDS_H

#include <pagewood/boost.h>

/*
 * Collective. Fills each array with options->folds views, which the caller closes even after a
 * failure. `options` have been checked.
 */
PGW_CHECKED pgw_status pgw_deal_folds(pgw_dataset *dataset, const pgw_cv_options *options,
                                      pgw_dataset **training_sets, pgw_dataset **valid_sets,
                                      pgw_error *error);

/* Refuses positions that mean other features in a fold, which lacks one, than in the whole. */
PGW_CHECKED pgw_status pgw_check_fold_constraints(const pgw_train_options *options,
                                                  const pgw_info *whole, const pgw_info *fold,
                                                  pgw_error *error);

#endif
