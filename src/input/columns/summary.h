/* The refusals, warnings and notes that need all of a source's rows. */
#ifndef PGW_INPUT_COLUMNS_SUMMARY_H
#define PGW_INPUT_COLUMNS_SUMMARY_H

#include "input/columns/binding.h"

/* Gives the interpreter's schema the conventions of what was read. */
PGW_CHECKED pgw_status pgw_remember_types(pgw_interpreter *interpreter, pgw_error *error);

/*
 * For a typed source, once its schema has all categories. Adds which of those that look like
 * integers were text, for programs that match a data frame's categories by type.
 */
PGW_CHECKED pgw_status pgw_remember_digits(pgw_interpreter *interpreter, pgw_error *error);

/*
 * Checks the columns of text, and reports what each column was taken to be. `columns` is NULL for a
 * format that has none.
 */
PGW_CHECKED pgw_status pgw_summarize(pgw_interpreter *interpreter, const pgw_binding *columns,
                                     pgw_error *error);

/* The one of those warnings that can explain why the budget ran out. */
void pgw_warn_of_identifiers(pgw_interpreter *interpreter);

#endif
