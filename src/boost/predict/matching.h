/* Finds a model's features and categories in a dataset, and turns its rows into keys. */
#ifndef PGW_BOOST_PREDICT_MATCHING_H
#define PGW_BOOST_PREDICT_MATCHING_H

#include "predict/forest.h"

/* Ends a refusal of a cache that was built without the model. */
#define PGW_READ_AGAIN "give its source instead, or ingest that with the training set as reference"

/* Counts the model's missing numbers that the data was built without, and gives up to the most. */
uint32_t pgw_forgotten_numbers(const pgw_schema *model, const pgw_schema *data,
                               double forgotten[PGW_FORGOTTEN_MAX]);

/* Refuses a feature of the data whose values are of another kind than the model's `number` had. */
PGW_CHECKED pgw_status pgw_check_kind(const pgw_schema *model, uint32_t number,
                                      const pgw_info *data, uint32_t feature, pgw_error *error);

/*
 * Matches the data's features and categories to the model's, and gives the forest its shifts. Close
 * it, even after a failure.
 */
PGW_CHECKED pgw_status pgw_matching_open(pgw_matching *matching, pgw_forest *forest,
                                         const pgw_info *data, pgw_error *error);
void pgw_matching_close(pgw_matching *matching);

/* Refuses data whose bins do not tell which way each of the model's numeric splits sends a row. */
PGW_CHECKED pgw_status pgw_matching_check_cuts(const pgw_matching *matching, pgw_forest *forest,
                                               const pgw_info *data, pgw_error *error);

/* Writes a row's keys over zeros; and restores the zeros, at a cost that follows the entries. */
void pgw_matching_fill(const pgw_matching *matching, const pgw_sparse *page, uint32_t row,
                       uint32_t *keys);
void pgw_matching_clear(const pgw_matching *matching, const pgw_sparse *page, uint32_t row,
                        uint32_t *keys);

#endif
