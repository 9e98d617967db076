/*
 * Prediction. forest.h compiles the trees, matching.h turns the data's rows into keys,
 * predict_rows.h takes a row's keys down a tree, and device.h does that on a GPU. predict.c plans
 * the memory and drives them; evaluate.h scores what it gives.
 *
 * 1. A row's leaves are summed in tree order, so no budget, thread count or device changes a bit.
 * 2. Neither all the trees nor all the rows need be in memory.
 * 3. Bins stand in for raw values only where they send every row the same way.
 */
#ifndef PGW_BOOST_PREDICT_PREDICT_H
#define PGW_BOOST_PREDICT_PREDICT_H

#include <pagewood/boost.h>

/* About the least that pgw_predict needs, for trees of the usual sizes. */
uint64_t pgw_prediction_bytes(const pgw_model *model, const pgw_info *data);

/* For a model that was trained with base margins, and rows that have none. */
pgw_status pgw_refuse_lacking_margins(pgw_error *error);

#endif
