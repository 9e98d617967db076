/* What an objective asks of a dataset's metadata: as a whole, and row by row. */
#ifndef PGW_BOOST_OBJECTIVE_METADATA_H
#define PGW_BOOST_OBJECTIVE_METADATA_H

#include "objective/objective.h"

static inline bool pgw_has_bounds(const pgw_info *data)
{
    return data->has_lower_bounds || data->has_upper_bounds;
}

/* `valid` may be NULL. `options` have been checked. */
PGW_CHECKED pgw_status pgw_check_metadata(const pgw_info *info, const pgw_info *valid,
                                          const pgw_train_options *options, pgw_error *error);

/* Refuses the first row that the objective cannot take. `role` is as in "the training set". */
PGW_CHECKED pgw_status pgw_check_rows(const pgw_loss *loss, const pgw_dataset *dataset,
                                      const char *role, const pgw_page *page, pgw_error *error);

/* Names a row for a message, by its file and line if those are known. Returns `place`. */
const char *pgw_place_row(const pgw_dataset *dataset, const char *role, uint64_t row,
                          char place[PGW_PLACE_BYTES]);

#endif
