/* A model on a dataset that it was not trained on, page by page. */
#ifndef PGW_BOOST_EVALUATE_H
#define PGW_BOOST_EVALUATE_H

#include "model/model.h"

/* Refuses data whose labels number the classes otherwise than the model does. */
PGW_CHECKED pgw_status pgw_check_classes(const pgw_model *model, const pgw_info *data,
                                         pgw_error *error);

/* Warns if the model knew censored times, and the data has only labels, which are exact ones. */
void pgw_warn_of_lost_bounds(const pgw_model *model, const pgw_info *data);

/*
 * Predicts into the row state PGW_STATE_MARGINS of the pages that `iter` gives from `dataset`.
 * Each output has an array of the padded rows.
 */
PGW_CHECKED pgw_status pgw_predict_into_state(const pgw_model *model, pgw_dataset *dataset,
                                              pgw_iter *iter, pgw_error *error);

#endif
