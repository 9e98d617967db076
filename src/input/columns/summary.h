/* What the user is told once everything has been read. */
#ifndef PGW_INPUT_COLUMNS_SUMMARY_H
#define PGW_INPUT_COLUMNS_SUMMARY_H

#include "input/columns/binding.h"
#include "input/columns/cells.h"

/*
 * Gives the warnings that needed all rows, and reports what each column was taken to be. `columns`
 * is NULL for a format that has none, and `readings` for one that has only numbers.
 */
PGW_CHECKED pgw_status pgw_summarize(pgw_reader *reader, const pgw_binding *columns,
                                     const pgw_reading *readings, pgw_error *error);

/* The one of those warnings that can explain why the budget ran out. */
void pgw_warn_of_identifiers(pgw_reader *reader, const pgw_binding *columns,
                             const pgw_reading *readings);

#endif
