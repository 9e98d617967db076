/* What each objective asks of a dataset's metadata: as a whole, and row by row. */
#ifndef PGW_BOOST_OBJECTIVE_METADATA_H
#define PGW_BOOST_OBJECTIVE_METADATA_H

#include "rows/rows.h"

/* `valid` may be NULL. */
PGW_CHECKED pgw_status pgw_check_metadata(const pgw_info *info, const pgw_info *valid,
                                          const pgw_train_options *options, pgw_error *error);

/* `role` is "training" or "validation". */
PGW_CHECKED pgw_status pgw_check_rows(const pgw_loss *loss, const pgw_dataset *dataset,
                                      const char *role, const pgw_page *page, pgw_error *error);

/* For messages: the row's file and line, or else its number. Returns `place`. */
const char *pgw_place_row(const pgw_dataset *dataset, const char *role, uint64_t row,
                          char place[PGW_PLACE_BYTES]);

#endif
