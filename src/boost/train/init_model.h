/*
 * Training on from an initial model. Its trees are copied as they are, so the result keeps its
 * numbers for features and categories, and new trees are renumbered where the data has others.
 *
 * Its thresholds need not be the data's cuts, so the margins come from prediction. That is by the
 * result's schema, not the initial one: a category that the data brings is then no longer missing
 * to the old trees, and training sees what later predictions will.
 */
#ifndef PGW_BOOST_TRAIN_INIT_MODEL_H
#define PGW_BOOST_TRAIN_INIT_MODEL_H

#include "rows/margins.h"
#include "tree/numbering.h"

/* Each does nothing without an options.init_model. The first checks it against the options. */
PGW_CHECKED pgw_status pgw_check_init_model(const pgw_train_options *options, pgw_error *error);

/* Checks it against the data, and fits to it a configuration that has yet to be completed. */
PGW_CHECKED pgw_status pgw_admit_init_model(pgw_config *config, pgw_numbering *numbering,
                                            pgw_error *error);

/* Gives the new model its schema and its trees. */
PGW_CHECKED pgw_status pgw_inherit_init_model(const pgw_config *config,
                                              const pgw_numbering *numbering, pgw_model *model,
                                              pgw_error *error);

/* These find the bounds and the margins that a model's trees give, whatever their thresholds. */
PGW_CHECKED pgw_status pgw_bound_margins(const pgw_model *model, pgw_margin_range *ranges,
                                         pgw_error *error);
PGW_CHECKED pgw_status pgw_predict_margins(const pgw_model *model, pgw_dataset *dataset,
                                           pgw_row_set *set, pgw_error *error);

#endif
